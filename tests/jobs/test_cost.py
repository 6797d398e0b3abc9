"""Dry runs, and `max_cost`."""

import pytest

from eval.provider import MockError, MockResponse
from llmrank import BudgetError, InputError, label
from tests.helpers import (
    answer_as_oracle,
    make_mock_reranker,
    read_jsonl,
    script_responses,
    write_queries,
)


def test_dry_run_estimates_usage_without_calls(provider, input_path, output_path):
    estimated_usage = label(
        make_mock_reranker(provider), input_path, output_path, dry_run=True
    ).usage
    assert provider.calls == 0
    assert list(output_path.parent.glob("out*")) == []
    actual_usage = label(make_mock_reranker(provider), input_path, output_path).usage
    assert estimated_usage.calls == actual_usage.calls
    assert estimated_usage.cost == pytest.approx(actual_usage.cost, rel=0.3)


def test_dry_run_includes_reasoning_tokens(provider, input_path, output_path):
    reranker = make_mock_reranker(provider, "openai:gpt-6.2-sol")
    report = label(reranker, input_path, output_path, dry_run=True)
    provider.answer = lambda prompt: MockResponse(
        f"<think>{'hm ' * 1500}</think>{answer_as_oracle(prompt)}"
    )
    actual_cost = label(reranker, input_path, output_path).usage.cost
    assert actual_cost / 2 < report.usage.cost < 2 * actual_cost
    assert report.cost_range[0] < actual_cost < report.cost_range[1]


@pytest.mark.parametrize("batch", [False, True])
def test_max_cost_covers_all_runs_and_can_be_raised(provider, input_path, output_path, batch):
    def run_label_job(max_cost):
        reranker = make_mock_reranker(provider, "openai:mine", prices=(200, 200))
        label(reranker, input_path, output_path, max_cost=max_cost, batch=batch)

    for max_cost in (0.45, 0.45, 0.6):
        with pytest.raises(BudgetError):
            run_label_job(max_cost)
        token_count = provider.input_tokens + provider.output_tokens
        assert max_cost / 3 < token_count * (100 if batch else 200) / 1e6 <= max_cost
        assert not output_path.exists()
    run_label_job(max_cost=5)
    assert provider.calls == 24


def test_max_cost_requires_known_price(provider, input_path, output_path):
    with pytest.raises(InputError, match="no known price"):
        label(make_mock_reranker(provider, "openai:mine"), input_path, output_path, max_cost=1)


def test_job_writes_partial_output_at_max_cost(provider, tmp_path, output_path):
    input_path = write_queries(tmp_path / "in.jsonl", 200)
    with pytest.raises(BudgetError, match=r"out\.partial\.jsonl"):
        label(make_mock_reranker(provider, prices=(100, 100)), input_path, output_path, max_cost=1)
    assert provider.calls > 20
    assert len(read_jsonl(output_path.with_name("out.partial.jsonl"))) == provider.calls
    assert not output_path.exists()


@pytest.mark.parametrize(
    "server_message",
    ["max_tokens is too large", "Unsupported parameter: 'max_tokens', 'max_completion_tokens'"],
)
def test_output_token_limit_is_never_removed(provider, input_path, output_path, server_message):
    provider.answer = script_responses(
        MockError(400, server_message), MockError(400, "max_completion_tokens is too large")
    )
    label(make_mock_reranker(provider, concurrency=1), input_path, output_path, max_cost=0.5)
    for prompt in provider.prompts:
        assert prompt.body.keys() & {"max_tokens", "max_completion_tokens"}
