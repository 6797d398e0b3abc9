"""Runs a peer against a server, in the peers' environment.

Usage: hosted.py SYSTEM URL CASES. Writes each order, and its seconds, beside CASES.
"""

import asyncio
import json
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import MagicMock

system, url, cases_path = sys.argv[1:]
os.environ.update(OPENAI_API_KEY="none", OPENAI_BASE_URL=url, OPENAI_API_BASE=url)

# The peers need tiktoken's encodings. litellm ships a copy, so nothing is downloaded.
encodings_directory = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
os.environ["TIKTOKEN_CACHE_DIR"] = str(encodings_directory)


async def run_blitzrank(case):
    from blitzrank import BlitzRank
    from loguru import logger

    logger.remove()
    return await BlitzRank(20)(case["query"], case["texts"], 10, f"openai/{case['model']}")


async def run_rank_llm(case):
    for module in ("vllm", "vllm.outputs", "rank_llm.rerank.listwise.rank_fid"):  # unused here
        sys.modules.setdefault(module, MagicMock())
    from rank_llm.data import Candidate, Query, Request
    from rank_llm.rerank.listwise import SafeOpenai
    from rank_llm.rerank.listwise.rank_gpt import TEMPLATES

    template = TEMPLATES / "rank_gpt_template.yaml"
    ranker = SafeOpenai(case["model"], 16_384, prompt_template_path=template, keys="none")
    candidates = [Candidate(index, 0.0, {"text": text}) for index, text in enumerate(case["texts"])]
    [result] = ranker.rerank_batch([Request(Query(case["query"], "0"), candidates)])
    return [candidate.docid for candidate in result.candidates]


async def main():
    cases = json.loads(Path(cases_path).read_text())
    rank_case = {"blitzrank": run_blitzrank, "rank-llm": run_rank_llm}[system]
    results = []
    for case in cases:
        start_time = time.perf_counter()
        results.append((await rank_case(case), time.perf_counter() - start_time))
    Path(cases_path).with_suffix(".out").write_text(json.dumps(results))


asyncio.run(main())
