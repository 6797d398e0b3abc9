"""A result that `time_budget` cut short is provisional, and the next run completes it."""

import asyncio
from pathlib import Path

import pytest

from llmrank import Reranker, rerank_file
from tests.helpers import answer_as_oracle, make_mock_reranker, read_jsonl, run_cli, write_queries
from tests.middleware.virtual_time import FakeClient, virtual_time  # noqa: F401

FIRST_ROUND_CALL_COUNT = 2  # for 30 candidates
TIME_BUDGET_SECONDS = 3


@pytest.fixture
def input_path(tmp_path):
    return write_queries(tmp_path / "in.jsonl", 1, size=30)


def make_stalling_reranker():
    """Return a reranker whose calls after the first round outlast its time budget."""
    client = FakeClient(lambda call_index, prompt: 60 * (call_index >= FIRST_ROUND_CALL_COUNT))
    return Reranker(client, time_budget=TIME_BUDGET_SECONDS)


def rerank_with_cli(provider, input_path, output_path, time_budget=None):
    options = ["-m", "openai:gpt-6-luna", "--base-url", provider.url, "--no-cache"]
    options += ["--time-budget", time_budget] if time_budget else []
    run_cli("rerank", input_path, "-o", output_path, *options, check=True)


def stall_after_first_round(provider):
    provider.calls = 0

    async def answer(prompt):
        if provider.calls > FIRST_ROUND_CALL_COUNT:
            await asyncio.sleep(60)
        return answer_as_oracle(prompt)

    provider.answer = answer


@pytest.mark.usefixtures("virtual_time")
def test_job_completes_unrefined_result_from_stored_answers(input_path, output_path):
    expected_path = output_path.with_name("expected.jsonl")
    total_call_count = rerank_file(Reranker(FakeClient()), input_path, expected_path).usage.calls

    rerank_file(make_stalling_reranker(), input_path, output_path, keep_state=False)
    assert read_jsonl(output_path)[0]["status"] == "unrefined"

    rerank_file(Reranker(client := FakeClient()), input_path, output_path, keep_state=False)
    assert len(client.send_times) == total_call_count - FIRST_ROUND_CALL_COUNT
    assert output_path.read_bytes() == expected_path.read_bytes()
    assert not Path(f"{output_path}.job").exists()


@pytest.mark.slow
def test_cli_completes_unrefined_result_from_stored_answers(provider, input_path, output_path):
    expected_path = output_path.with_name("expected.jsonl")
    rerank_file(make_mock_reranker(provider), input_path, expected_path)
    total_call_count = provider.calls

    stall_after_first_round(provider)
    rerank_with_cli(provider, input_path, output_path, TIME_BUDGET_SECONDS)
    assert read_jsonl(output_path)[0]["status"] == "unrefined"

    provider.answer, provider.calls = answer_as_oracle, 0
    rerank_with_cli(provider, input_path, output_path)
    assert provider.calls == total_call_count - FIRST_ROUND_CALL_COUNT
    assert output_path.read_bytes() == expected_path.read_bytes()
    assert not Path(f"{output_path}.job").exists()


@pytest.mark.usefixtures("virtual_time")
def test_job_never_resumes_unrefined_result(input_path, output_path):
    report = rerank_file(make_stalling_reranker(), input_path, output_path)
    assert rerank_file(Reranker(FakeClient()), input_path, output_path).resumed == 0
    assert read_jsonl(output_path)[0]["status"] == "complete"
    assert report.unrefined == 1
    assert report.degraded == 0


def test_job_resumes_result_completed_within_time_budget(provider, input_path, output_path):
    rerank_file(make_mock_reranker(provider, time_budget=200), input_path, output_path)
    assert rerank_file(make_mock_reranker(provider), input_path, output_path).resumed == 1
