"""Times llm-rankers with flan-t5-large, in the peers' environment.

Usage: local.py CANDIDATES QUERIES PAIRS. Its last line is the result, as JSON.
"""

import json
import sys
import time
from pathlib import Path

from llmrankers.pairwise import PairwiseLlmRanker
from llmrankers.rankers import SearchResult
from llmrankers.setwise import SetwiseLlmRanker

MODEL = "google/flan-t5-large"
rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]


def time_setwise(ranker, row):
    """Return the seconds for `row` at the published setting: two children, 128 tokens a passage."""
    search_results = [
        SearchResult(candidate["docid"], 0, ranker.truncate(candidate["text"], 128))
        for candidate in row["candidates"]
    ]
    start_time = time.perf_counter()
    ranker.rerank(row["query"], search_results)
    return time.perf_counter() - start_time


ranker = SetwiseLlmRanker(MODEL, None, "cpu", num_child=2, k=10)
setwise_seconds = [time_setwise(ranker, row) for row in rows[: int(sys.argv[2])]]
del ranker

ranker = PairwiseLlmRanker(MODEL, None, "cpu", method="heapsort")
prompts = []
pairwise_seconds = 0.0
for row in rows[: int(sys.argv[3])]:
    pair = [ranker.truncate(candidate["text"], 128) for candidate in row["candidates"][:2]]
    prompts.append(
        [
            ranker.prompt.format(query=row["query"], doc1=first, doc2=second)
            for first, second in (pair, pair[::-1])
        ]
    )
    start_time = time.perf_counter()
    ranker.compare(row["query"], pair)
    pairwise_seconds += time.perf_counter() - start_time
print(json.dumps({"setwise": setwise_seconds, "prompts": prompts, "pairwise": pairwise_seconds}))
