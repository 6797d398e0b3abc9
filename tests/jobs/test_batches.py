"""Jobs on the providers' Batch APIs."""

import subprocess

import pytest

from eval.provider import MockError
from llmrank import FatalError, JobError, TransientError, label
from llmrank.jobs import batches
from llmrank.providers.batch import AnthropicBatches, OpenAIBatches
from tests.helpers import (
    answer_as_oracle,
    build_cli_command,
    make_mock_reranker,
    read_jsonl,
    script_responses,
)

parametrize_model = pytest.mark.parametrize(
    "model", ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5"]
)


@parametrize_model
def test_batch_job_pools_rounds_at_half_price(provider, input_path, output_path, model):
    expected_path = output_path.with_name("expected.jsonl")
    live_usage = label(make_mock_reranker(provider, model), input_path, expected_path).usage
    batch_usage = label(
        make_mock_reranker(provider, model), input_path, output_path, batch=True
    ).usage
    assert len(provider.batches) == 2
    assert batch_usage.calls == 24
    assert provider.calls == 48
    assert batch_usage.cost == pytest.approx(live_usage.cost / 2)
    assert output_path.read_bytes() == expected_path.read_bytes()


@parametrize_model
def test_batch_job_splits_batches_and_retries_failed_items(
    provider, input_path, output_path, model, monkeypatch
):
    for api_class in (OpenAIBatches, AnthropicBatches):
        monkeypatch.setattr(api_class, "max_request_count", 5)
    answer_unreliably = script_responses(
        MockError(0), MockError(500), "no idea"
    )  # expired, failed, unparsable
    provider.answer = lambda prompt: (
        MockError(400, "too rude") if "question 2" in prompt.text else answer_unreliably(prompt)
    )
    with pytest.raises(JobError, match=r"1 of 6.*too rude"):
        label(make_mock_reranker(provider, model), input_path, output_path, batch=True)
    assert len(provider.batches) > 4

    provider.answer, provider.calls = answer_as_oracle, 0
    label(make_mock_reranker(provider, model), input_path, output_path, batch=True)
    assert provider.calls == 4
    assert len(read_jsonl(output_path)) == 6


def test_batch_job_drops_unsupported_option(provider, input_path, output_path):
    rejection = MockError(400, "Unsupported: 'temperature'")
    provider.answer = lambda prompt: (
        rejection if "temperature" in prompt.body else answer_as_oracle(prompt)
    )
    assert label(make_mock_reranker(provider), input_path, output_path, batch=True).done == 6


@pytest.mark.slow
@parametrize_model
@pytest.mark.parametrize("is_id_received", [True, False])
def test_killed_job_collects_batch_without_resubmitting(
    provider, input_path, output_path, model, is_id_received
):
    base_url = provider.url if model.startswith("openai") else provider.root_url
    options = ["-m", model, "--base-url", base_url, "--batch", "--no-cache"]
    process = subprocess.Popen(
        build_cli_command("label", input_path, "-o", output_path, *options), stderr=subprocess.PIPE
    )
    provider.hold_batches = True
    if is_id_received:
        assert b"submitted the batch" in process.stderr.readline()
        process.kill()
    else:
        provider.on_batch = process.kill
    process.communicate()

    provider.hold_batches, provider.on_batch = False, lambda: None
    label(make_mock_reranker(provider, model), input_path, output_path, batch=True)
    assert len(provider.batches) == 2
    assert provider.calls == 24
    assert len(read_jsonl(output_path)) == 6


def test_lost_submission_response_does_not_duplicate_batch(provider, input_path, output_path):
    faults = [MockError(0)]
    provider.on_batch = lambda: faults and faults.pop()
    label(make_mock_reranker(provider), input_path, output_path, batch=True)
    assert len(provider.batches) == 2
    assert provider.calls == 24


@pytest.fixture
def poll_failures(provider, monkeypatch):
    """A queue of flags, one for each poll: True fails it, and False finds the batch running."""
    failures, poll_batch = [], batches.BatchRunner._poll_batch

    async def poll_unreliably(runner, batch):
        should_fail = failures.pop(0) if failures else None
        if should_fail:
            raise TransientError("the provider is unavailable")
        provider.hold_batches = should_fail is not None
        await poll_batch(runner, batch)

    monkeypatch.setattr(batches, "_INITIAL_DELAY_SECONDS", 1e-7)
    monkeypatch.setattr(batches.BatchRunner, "_poll_batch", poll_unreliably)
    return failures


def test_successful_poll_resets_failure_count(provider, input_path, output_path, poll_failures):
    poll_failures.extend([True] * 12 + [False] + [True] * 12)
    assert label(make_mock_reranker(provider), input_path, output_path, batch=True).done == 6
    assert poll_failures == []


def test_batch_job_stops_after_13_consecutive_failures_and_resumes(
    provider, input_path, output_path, poll_failures
):
    poll_failures.extend([True] * 13)
    with pytest.raises(FatalError, match="unavailable. Run the job again"):
        label(make_mock_reranker(provider), input_path, output_path, batch=True)
    assert poll_failures == []
    assert label(make_mock_reranker(provider), input_path, output_path, batch=True).done == 6
    assert len(provider.batches) == 2
