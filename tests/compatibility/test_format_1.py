"""What the first release stored. A change that breaks this needs a migration, not new samples."""

import json

import pytest

from llmrank import Reranker, label
from tests.compatibility.samples import FORMAT_1, restore_batches, restore_sample, scenarios
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    get_ranked_indices,
    make_passages,
    parse_relevance,
    read_jsonl,
    run_cli,
    write_queries,
)


@pytest.fixture
def sample_directory(tmp_path):
    return restore_sample(FORMAT_1, tmp_path)


@pytest.fixture
def provider(server):
    server.answer = answer_as_oracle
    return server


@pytest.fixture
def pending_batch(sample_directory, provider):
    """The input and output paths of a job with one query finished and two in a pending batch."""
    provider_state = json.loads((sample_directory / "batch-at-provider.json").read_text())
    restore_batches(provider, *provider_state)
    input_path = write_queries(sample_directory / "queries.jsonl", 3, 25)
    return input_path, sample_directory / "batch.jsonl"


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in ("heats", "swiss", "yes-no", "grade", "decisions")),
        {"method": "heats", "instruction": "Be strict."},
        {"model": "anthropic:claude-haiku-5-5", "method": "heats"},
        {"model": "cohere:rerank"},
    ],
    ids=lambda options: "-".join(options.values()),
)
def test_cache_serves_every_request_type(sample_directory, provider, options):
    reranker = scenarios.create_hosted(cache=sample_directory / "answers.sqlite", **options)
    assert get_ranked_indices(reranker.rerank("q", THREE_PASSAGES)) == [1, 0, 2]
    assert provider.calls == 0


def test_cache_ignores_reply_that_names_one_passage(sample_directory, provider):
    reranker = scenarios.create_hosted(cache=sample_directory / "answers.sqlite", method="heats")
    assert parse_relevance(reranker.rerank("short", make_passages(20))[0].text) == 19
    assert provider.calls == 1


def test_job_redoes_result_from_reply_that_names_one_passage(sample_directory, provider):
    output_path = sample_directory / "short.jsonl"
    label(scenarios.create_hosted(), [("short", make_passages(20))], output_path)
    [row] = read_jsonl(output_path)
    assert [parse_relevance(candidate["text"]) for candidate in row["candidates"]] == list(
        range(19, -1, -1)
    )


@pytest.mark.parametrize("method", [None, "listwise", "full"])
def test_batch_job_collects_pending_batch(pending_batch, provider, method):
    input_path, output_path = pending_batch
    report = label(scenarios.create_hosted(method=method), input_path, output_path, batch=True)
    assert report.resumed == 1
    assert report.done == 3
    assert len(provider.batches) == 2
    assert provider.calls == 4  # only the second round of two queries
    assert all(row["method"].startswith("FullOrder") for row in read_jsonl(output_path))


@pytest.mark.model
def test_job_keeps_first_release_default_prefilter(pending_batch, provider):
    """The first release's prefilter was MiniLM alone. A new job gets the current default."""
    input_path, stored_path = pending_batch

    new_path = stored_path.with_name("new.jsonl")
    default = scenarios.create_hosted(prefilter=2)
    minilm = scenarios.create_hosted(prefilter=2, prefilter_model=scenarios.CROSS_ENCODER)
    for output_path in (stored_path, new_path):
        assert label(default, input_path, output_path).resumed == 0
    assert label(minilm, input_path, stored_path).resumed == 3
    assert label(minilm, input_path, new_path).resumed == 0


def test_job_with_user_client_resumes(sample_directory):
    class UnavailableClient:
        name = "recorded"

        def complete(self, request):
            raise AssertionError("every answer is stored")

    output_path = sample_directory / "labels.jsonl"
    report = label(
        Reranker(UnavailableClient()),
        [("first", THREE_PASSAGES), ("second", THREE_PASSAGES)],
        output_path,
    )
    assert report.resumed == 1
    assert report.usage.cached == 1
    expected_records = read_jsonl(sample_directory / "expected.jsonl")
    for record in expected_records:
        for candidate in record["candidates"]:  # format 1 had no `input_rank`
            candidate["input_rank"] = THREE_PASSAGES.index(candidate["text"])
    assert read_jsonl(output_path) == expected_records


def test_labels_export_as_qrels(tmp_path):
    qrels_path = tmp_path / "qrels.txt"
    run_cli("qrels", FORMAT_1 / "grades.jsonl", "-o", qrels_path, check=True)
    lines = qrels_path.read_text().splitlines()
    assert lines[:2] == ["q0 0 d3 3", "q0 0 d2 2"]
    assert len({line.split()[0] for line in lines}) == 12
