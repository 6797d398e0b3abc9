"""Passages that state their relevance as `worth N`, and mock models that rank by it."""

import asyncio
import json
import random
import re
import subprocess
import sys
import time

from llmrank import Reranker

MINILM = "cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2"
FLAN = "hf:google/flan-t5-small"
SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
THREE_PASSAGES = ["worth 2", "worth 3", "worth 1"]


def parse_relevance(text):
    """Return the relevance that the passage `text` states."""
    return int(re.search(r"worth (\d+)", text)[1])


def make_passages(count, seed=0):
    """Return `count` shuffled passages, with the relevances 0 to `count - 1`."""
    return [f"worth {relevance}" for relevance in random.Random(seed).sample(range(count), count)]


def answer_as_oracle(prompt):
    """Answer a listwise, graded or yes/no `prompt` from the relevance of its passages."""
    relevances = list(map(parse_relevance, prompt.passages))
    if prompt.labels:
        grades = [min(2 + relevance // 13, 9) for relevance in relevances]
        return prompt.format_ranking(_sort_indices(relevances), grades)
    label = str(relevances[0] % 4) if "Grade" in prompt.text else ["No", "Yes"][relevances[0] % 2]
    return prompt.format_label(label)


def answer_with_relevance_grades(prompt):
    """Answer `prompt` with each passage's relevance, which must be 0 to 9, as its grade."""
    relevances = list(map(parse_relevance, prompt.passages))
    return prompt.format_ranking(_sort_indices(relevances), relevances)


def _sort_indices(relevances):
    return sorted(range(len(relevances)), key=lambda index: -relevances[index])


def script_responses(*responses):
    """Return a mock model that sends `responses` in order, and then answers as the oracle."""
    queue = list(responses)
    return lambda prompt: queue.pop(0) if queue else answer_as_oracle(prompt)


def delay_responses(seconds, answer=answer_as_oracle):
    """Return `answer` delayed by `seconds`, which is a number or a function of the prompt."""

    async def answer_after_delay(prompt):
        await asyncio.sleep(seconds(prompt) if callable(seconds) else seconds)
        return answer(prompt)

    return answer_after_delay


def fail_on_text(text, failure="no idea"):
    """Return an oracle that responds with `failure` to each prompt that contains `text`."""
    return lambda prompt: failure if text in prompt.text else answer_as_oracle(prompt)


def make_mock_reranker(provider, model="openai:gpt-6-luna", **options):
    """Return a `Reranker` that calls the mock server `provider`."""
    return Reranker(model, base_url=provider.url, **options)


def get_ranked_indices(ranking):
    """Return the input indices of the hits in `ranking`, best first."""
    return [hit.index for hit in ranking]


def write_queries(path, count, size=5):
    """Write `count` queries with `size` candidates each to the JSONL file `path`, and return it."""
    rows = [
        {
            "qid": f"q{index}",
            "query": f"question {index}",
            "candidates": [
                {"docid": f"d{parse_relevance(text)}", "text": text}
                for text in make_passages(size, index)
            ],
        }
        for index in range(count)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(path):
    """Return the records of the JSONL file `path`."""
    return [json.loads(line) for line in path.read_text().splitlines()]


def build_cli_command(*arguments):
    """Return the argument vector of `llmrank` with `arguments`."""
    return [sys.executable, "-m", "llmrank", *map(str, arguments)]


def run_cli(*arguments, **options):
    """Run `llmrank` with `arguments` in a subprocess. `options` go to `subprocess.run`."""
    return subprocess.run(build_cli_command(*arguments), capture_output=True, text=True, **options)


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until it is true, or fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"{condition} still false after {timeout_seconds} s"
        time.sleep(0.02)
