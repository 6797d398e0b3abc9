"""The job runner against loopback servers: faults, rate limits, throughput and memory."""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from eval.common import create_argument_parser, print_table, run_with_peak_memory
from eval.provider import MockError, MockProviderServer, ReceivedPrompt, count_tokens

parser = create_argument_parser(__doc__, ["faults", "rate", "throughput", "memory"], data=False)
ARGS = parser.parse_args()
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
WORK_DIRECTORY = Path(TEMPORARY_DIRECTORY.name)
FILLER = "A passage of about the usual length, which says little and is read all the same. " * 4

BARE_SDK_SCRIPT = """
import asyncio, json, sys, openai
async def main(url, bodies):
    client = openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    async def worker():
        for line in bodies:
            await client.chat.completions.create(**json.loads(line))
    await asyncio.gather(*(worker() for _ in range(32)))
asyncio.run(main(sys.argv[1], open(sys.argv[2])))
"""


def write_input(query_count: int, candidate_count: int) -> Path:
    """Write an input file, in which each passage starts with its relevance."""
    path = WORK_DIRECTORY / f"{query_count}x{candidate_count}.jsonl"
    with path.open("w") as file:
        for qid in range(query_count):
            relevances = random.Random(qid).sample(range(candidate_count), candidate_count)
            candidates = [
                {"docid": f"d{relevance}", "text": f"{relevance} {FILLER}"}
                for relevance in relevances
            ]
            print(
                json.dumps({"qid": qid, "query": f"query {qid}", "candidates": candidates}),
                file=file,
            )
    return path


def answer_as_oracle(prompt: ReceivedPrompt) -> str:
    relevances = [int(text.partition(" ")[0]) for text in prompt.passages]
    ranked_indices = sorted(range(len(relevances)), key=lambda index: -relevances[index])
    return prompt.format_ranking(
        ranked_indices, [min(relevance // 3, 9) for relevance in relevances]
    )


def build_label_command(
    server: MockProviderServer, input_path: Path, name: str, *options: object
) -> list[str]:
    os.environ["LLMRANK_CACHE_DIR"] = str(WORK_DIRECTORY / f"{name}.cache")
    model = ["--model", "openai:gpt-6-luna", "--base-url", server.url]
    output_path = WORK_DIRECTORY / f"{name}.jsonl"
    command = ["-m", "llmrank", "label", input_path, "-o", output_path, *model, *options]
    return [sys.executable, *map(str, command)]


def measure_faults() -> None:
    input_path, rng = write_input(2000, 25), random.Random(0)
    fault_counts, answer_counts = Counter(), Counter()

    async def answer_unreliably(prompt: ReceivedPrompt) -> object:
        fault = rng.choice(["429", "5xx", "hang", "cut", "garbage"] + [None] * 20)
        fault_counts[fault] += 1
        await asyncio.sleep(5 if fault == "hang" else 0)
        if fault is None:
            answer_counts[prompt.text.partition("Write only")[0]] += 1
            return answer_as_oracle(prompt)
        rate_limit_error = MockError(429, headers={"retry-after-ms": "50"})
        return {"429": rate_limit_error, "5xx": MockError(503), "garbage": "Lovely weather."}.get(
            fault, MockError(0)
        )

    with MockProviderServer(answer_as_oracle, keep_prompts=False) as server:
        subprocess.run(
            build_label_command(server, input_path, "clean"), check=True, capture_output=True
        )
        clean_call_count, server.answer = server.calls, answer_unreliably
        command = build_label_command(server, input_path, "faulty", "--timeout", 0.3)
        for kill_number in range(1, 11):
            process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            while (
                answer_counts.total() < clean_call_count * kill_number / 11.5
                and process.poll() is None
            ):
                time.sleep(0.01)
            process.kill()
            assert process.wait() == -9
        rerun_count = next(
            count
            for count in range(10)
            if not subprocess.run(command, capture_output=True).returncode
        )
    clean_lines, faulty_lines = (
        (WORK_DIRECTORY / f"{name}.jsonl").read_text().splitlines() for name in ("clean", "faulty")
    )
    qids = [json.loads(line)["qid"] for line in faulty_lines]
    call_count = fault_counts.total()
    repeated_count = answer_counts.total() - clean_call_count
    rows = {
        "Calls that met a fault": f"{call_count - fault_counts[None]:,} of {call_count:,}",
        "Reruns for failed queries, after ten kills": rerun_count,
        "Queries lost": 2000 - len(set(qids)),
        "Queries doubled": len(qids) - len(set(qids)),
        "Lines that differ from a clean run": len(set(faulty_lines) - set(clean_lines)),
        "Answers sent twice (in flight at a kill)": f"{repeated_count} of {clean_call_count:,}",
    }
    print_table("Faults", ["2,000 queries", ""], rows.items())
    assert faulty_lines == clean_lines


def measure_rate() -> None:
    def measure_case(case: tuple[str, str, int, bool]) -> list:
        name, unit, limit, is_configured = case
        bucket_level, refilled_at, accepted, rejected_count = limit / 60, time.monotonic(), [], 0

        async def answer_within_limit(prompt: ReceivedPrompt) -> object:
            """Apply a token bucket whose capacity is one second's limit."""
            nonlocal bucket_level, refilled_at, rejected_count
            now = time.monotonic()
            size = 1 if unit == "requests" else count_tokens(prompt.text) + 40
            bucket_level = min(limit / 60, bucket_level + (now - refilled_at) * limit / 60)
            refilled_at = now
            if bucket_level < size:
                rejected_count += 1
                return MockError(
                    429, headers={"retry-after": "1", f"x-ratelimit-limit-{unit}": str(limit)}
                )
            bucket_level -= size
            accepted.append((now, size))
            await asyncio.sleep(0.2)
            return answer_as_oracle(prompt)

        options = [f"--{unit[0]}pm", limit] if is_configured else []
        with MockProviderServer(answer_within_limit, keep_prompts=False) as server:
            subprocess.run(
                build_label_command(server, input_path, name, *options),
                check=True,
                capture_output=True,
            )
        utilization = (
            sum(size for _, size in accepted) / (accepted[-1][0] - accepted[0][0] + 1) * 60 / limit
        )
        return [name, f"{utilization:.1%}", f"{rejected_count / server.calls:.1%}"]

    input_path = write_input(1500, 10)
    cases = [
        ("--rpm 3000", "requests", 3000, True),
        ("--tpm 3000000", "tokens", 3_000_000, True),
        ("3,000 requests, stated only in a 429", "requests", 3000, False),
    ]
    print_table(
        "Rate limits, 1,500 calls", ["Limit", "Share held", "Rejected"], map(measure_case, cases)
    )


def measure_throughput() -> None:
    def time_command(command: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started

    def measure_shape(shape: tuple[int, int]) -> list:
        bodies_path = WORK_DIRECTORY / "bodies.jsonl"
        with MockProviderServer(answer_as_oracle) as server:
            llmrank_seconds = time_command(
                build_label_command(server, write_input(*shape), f"speed{shape[1]}")
            )
            bodies_path.write_text(
                "".join(json.dumps(prompt.body) + "\n" for prompt in server.prompts)
            )
            call_count = server.calls
            sdk_seconds = time_command(
                [sys.executable, "-c", BARE_SDK_SCRIPT, server.url, str(bodies_path)]
            )
        return [
            f"{shape[0]:,} queries of {shape[1]}",
            f"{call_count / sdk_seconds:.0f}",
            f"{call_count / llmrank_seconds:.0f}",
            f"{sdk_seconds / llmrank_seconds:.0%}",
        ]

    header = ["Input", "Bare SDK", "llmrank label", "Share"]
    print_table(
        "Calls a second, whole process", header, map(measure_shape, [(5000, 10), (500, 100)])
    )


def measure_memory() -> None:
    def measure_size(query_count: int) -> list:
        with MockProviderServer(answer_as_oracle, keep_prompts=False) as server:
            command, started = (
                build_label_command(server, write_input(query_count, 5), f"size{query_count}"),
                time.perf_counter(),
            )
            _, peak_mb = run_with_peak_memory(command)
        return [f"{query_count:,}", f"{peak_mb:.0f}", f"{time.perf_counter() - started:.0f}"]

    print_table(
        "Memory, five passages a query",
        ["Queries", "Peak MB", "Seconds"],
        map(measure_size, (10_000, 100_000)),
    )


with TEMPORARY_DIRECTORY:
    for part in ARGS.only:
        globals()[f"measure_{part}"]()
