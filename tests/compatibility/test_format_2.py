"""What commit 7744885 stored. A change that breaks this needs a migration, not new samples.

In each job, the first of three queries is finished, the second has part of its answers stored
(unless it takes at most one call), and the third is untouched.

Without `top_k`, graded heats now ask follow-up questions, and order the later ranks by grade. That
release never asked those questions, so they are counted apart from the calls that it paid for.
"""

import json
import re

import pytest

from llmrank import BudgetError
from tests.compatibility.samples import (
    FORMAT_2,
    load_expected,
    restore_batches,
    restore_sample,
    scenarios,
)
from tests.helpers import run_cli

EXPECTED_RANKINGS = load_expected("cache")
EXPECTED_JOBS = load_expected("jobs")
EXPECTED_MODEL_JOBS = load_expected("model-jobs")
RECORDED_BACKENDS = load_expected("backends")
EXPECTED_LABELS = load_expected("labels")
EXPECTED_GRADES = load_expected("grades")

# The configurations that rerank with graded heats, and without `top_k` or `min_score`.
GRADED_CONFIGURATIONS = {
    *("default", "method-graded", "method-groupwise", "effort-low", "effort-medium", "effort-high"),
    *("anthropic", "user-client", "instruction", "provider-options", "fields", "token-limits"),
    *("fallback", "fallback-ranked", "deadline", "time-budget", "nested-reranker", "unrefined"),
    *("boost-key", "boost-function", "batch-openai", "batch-anthropic"),
}
UNGRADED_LABEL_JOB = "label.strategy-pointwise.jsonl"  # the release wrote the grade -1 throughout


@pytest.fixture
def simulated_model(simulated_model):
    """The recorded model, whose `call_count` excludes follow-up questions."""
    complete = simulated_model.complete

    def complete_and_discount(text):
        simulated_model.call_count -= "Leave out grades below 1" in text
        return complete(text)

    simulated_model.complete = complete_and_discount
    return simulated_model


@pytest.fixture
def restore_job(tmp_path, server):
    def restore(name):
        """Restore the job `name` with its pending batch, if any, and return its output path."""
        restore_sample(FORMAT_2 / "jobs" / f"{name}.job", tmp_path)
        if (provider_state := FORMAT_2 / "jobs" / f"{name}.provider.json").exists():
            restore_batches(server, **json.loads(provider_state.read_text()))
        return tmp_path / name

    return restore


def count_unpaid_calls(expected):
    return expected["total_call_count"] - expected["paid_call_count"]


def summarize_released_fields(output_path):
    """Summarize a job's output without `input_rank`, which the release's labels did not have."""
    copy_path = output_path.with_name(f"released-{output_path.name}")
    copy_path.write_text(re.sub(r', "input_rank": \d+', "", output_path.read_text()))
    return scenarios.summarize_output(copy_path)


def assert_output_matches(output_path, expected, resumed_count):
    """Compare with the release's output, or where follow-ups change that, with a new job's."""
    summary, (command, name, _) = (
        summarize_released_fields(output_path),
        output_path.name.split("."),
    )
    is_graded = command == "rerank" and name in GRADED_CONFIGURATIONS
    if not (is_graded or output_path.name == UNGRADED_LABEL_JOB):
        assert summary == expected["output"]
        return
    (new_path := output_path.parent / "new" / output_path.name).parent.mkdir()
    scenarios.run_job(new_path)
    stored_count = resumed_count * scenarios.get_configuration(output_path.name).document_count
    docids, stored_docids, new_docids = (
        " ".join(output["orders"]).split()
        for output in (summary, expected["output"], scenarios.summarize_output(new_path))
    )
    assert docids == stored_docids[:stored_count] + new_docids[stored_count:]


def assert_job_resumes(output_path, model, expected, reranker=None):
    report = scenarios.run_job(output_path, reranker=reranker)
    # The release keyed a `Boost` function by its bytecode. Stored answers rebuild those results.
    is_rebuilt = ".boost-function." in output_path.name or output_path.name == UNGRADED_LABEL_JOB
    assert report.resumed == (0 if is_rebuilt else 1)
    assert report.done == 3
    assert model.call_count == count_unpaid_calls(expected)
    assert_output_matches(output_path, expected, report.resumed)


@pytest.mark.parametrize("name", EXPECTED_RANKINGS)
def test_cache_serves_every_request_type(name, simulated_model, tmp_path):
    ranking = scenarios.rerank_with_cache(name, restore_sample(FORMAT_2 / "answers.sql", tmp_path))
    assert simulated_model.call_count == 0
    if name in GRADED_CONFIGURATIONS:
        relevances = [
            scenarios.parse_relevance(hit.metadata["summary"] if name == "fields" else hit.text)
            for hit in ranking
        ]
        assert [hit.relevance for hit in ranking] == [value // 3 / 9 for value in relevances]
    if name != "effort-low":  # follow-ups now cover the documents that low effort skipped
        depth = 10 if name in GRADED_CONFIGURATIONS else None
        for key, values in scenarios.summarize_ranking(ranking).items():
            assert values.split()[:depth] == EXPECTED_RANKINGS[name][key].split()[:depth]


@pytest.mark.parametrize(
    ("header", "is_cached"), [("X-Api-Key", True), ("X-Team", False)], ids=["credential", "other"]
)
def test_cache_key_ignores_only_credential_headers(header, is_cached, simulated_model, tmp_path):
    cache_path = restore_sample(FORMAT_2 / "answers.sql", tmp_path)
    headers = scenarios.HEADERS | {header: "another-value"}
    scenarios.rerank_with_cache("provider-options", cache_path, extra_headers=headers)
    assert (simulated_model.call_count == 0) is is_cached


@pytest.mark.parametrize("name", EXPECTED_JOBS)
def test_job_resumes_without_repeating_calls(name, restore_job, simulated_model):
    assert_job_resumes(restore_job(name), simulated_model, EXPECTED_JOBS[name])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("rerank.method-listwise.jsonl", {"method": "heats"}),
        ("label.method-listwise.jsonl", {"method": "full"}),
        ("rerank.default.jsonl", {"method": "graded", "effort": "medium"}),
        ("rerank.default.jsonl", {"deadline": 500, "fallback": "openai:backup", "retries": 1}),
        ("rerank.method-pairwise.jsonl", {"method": "swiss"}),
        ("label.method-pointwise.jsonl", {"method": "yes-no"}),
    ],
)
def test_job_resumes_under_equivalent_options(name, options, restore_job, simulated_model):
    reranker = scenarios.create_hosted(**options)
    assert_job_resumes(restore_job(name), simulated_model, EXPECTED_JOBS[name], reranker)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "openai:another-model"},
        {"method": "listwise"},
        {"effort": "high"},
        {"instruction": "Be strict."},
        {"min_score": 0.5},
        {"fields": ["summary"]},
        {"passage_tokens": 64},
        {"reasoning": "low"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_job_discards_results_of_different_options(options, restore_job, simulated_model):
    output_path = restore_job("rerank.default.jsonl")
    assert scenarios.run_job(output_path, reranker=scenarios.create_hosted(**options)).resumed == 0


@pytest.mark.model
@pytest.mark.parametrize("name", EXPECTED_MODEL_JOBS)
def test_job_with_local_model_resumes(name, restore_job, simulated_model):
    """Only the stored query's order is compared, because int8 scores depend on the CPU."""
    from llmrank.stages.cross_encoder import CrossEncoder

    for model_name, recorded_kind in RECORDED_BACKENDS.items():
        if (kind := CrossEncoder(model_name).warm_up().backend.kind) != recorded_kind:
            pytest.skip(f"the sample's keys hash {recorded_kind}, and {model_name} runs as {kind}")
    output_path, expected = restore_job(name), EXPECTED_MODEL_JOBS[name]
    report = scenarios.run_job(output_path)
    assert report.resumed == 1
    assert report.done == 3
    assert simulated_model.call_count == count_unpaid_calls(expected)
    assert scenarios.summarize_output(output_path)["orders"][0] == expected["output"]["orders"][0]


def test_job_finishes_unrefined_result_from_stored_answers(restore_job, simulated_model):
    """The stored query exceeded its `time_budget` after the first round."""
    output_path = restore_job("rerank.unrefined.jsonl")
    expected = EXPECTED_JOBS["rerank.default.jsonl"]
    assert scenarios.run_job(output_path).resumed == 0
    stored_answer_count = load_expected("unrefined-job")["paid_call_count"]
    assert simulated_model.call_count == expected["total_call_count"] - stored_answer_count
    assert_output_matches(output_path, expected, 0)


def test_job_resumes_twice(restore_job, simulated_model):
    """Whatever the first run migrates must still be found by the second."""
    output_path = restore_job("label.default.jsonl")
    scenarios.run_job(output_path)
    simulated_model.call_count = 0
    assert scenarios.run_job(output_path).resumed == 3
    assert simulated_model.call_count == 0


def test_job_keeps_results_of_queries_absent_from_one_run(restore_job, simulated_model, tmp_path):
    output_path = restore_job("label.default.jsonl")
    other_queries = scenarios.create_queries(3, 25)[1:]
    input_path = scenarios.write_jsonl(tmp_path / "other.jsonl", other_queries)
    assert scenarios.label(scenarios.create_hosted(), input_path, output_path).resumed == 0
    assert scenarios.run_job(output_path).resumed == 3


@pytest.mark.slow
def test_cli_resumes_job(restore_job, simulated_model, tmp_path):
    output_path = restore_job("rerank.default.jsonl")
    expected = EXPECTED_JOBS[output_path.name]
    input_path = scenarios.write_jsonl(tmp_path / "input.jsonl", scenarios.create_queries(3, 25))
    options = ["--model", scenarios.OPENAI, "--base-url", scenarios.BASE_URL]
    run_cli("rerank", input_path, "-o", output_path, *options, check=True)
    assert simulated_model.call_count == count_unpaid_calls(expected)
    assert_output_matches(output_path, expected, 1)


def test_job_removes_its_own_partial_output(restore_job, simulated_model, tmp_path):
    partial_path = restore_sample(FORMAT_2 / "jobs" / "rerank.default.partial.jsonl", tmp_path)
    scenarios.run_job(restore_job("rerank.default.jsonl"))
    assert not partial_path.exists()


@pytest.mark.parametrize("command", ["rerank", "label"])
def test_max_cost_counts_stored_ledger(command, restore_job, simulated_model, tmp_path):
    """The stored job has spent more than `max_cost`, which lets a new job make calls."""
    name, max_cost = f"{command}.cost-ledger.jsonl", 1.0
    with pytest.raises(BudgetError):
        scenarios.run_job(restore_job(name), max_cost=max_cost)
    assert simulated_model.call_count == 0
    (tmp_path / "new").mkdir()
    with pytest.raises(BudgetError):
        scenarios.run_job(tmp_path / "new" / name, max_cost=max_cost)
    assert simulated_model.call_count > 0


@pytest.mark.parametrize("name", EXPECTED_GRADES)
def test_judge_reuses_stored_grades(name, simulated_model, tmp_path, monkeypatch):
    cache_directory = restore_sample(FORMAT_2 / "grades" / name, tmp_path)
    monkeypatch.setenv("LLMRANK_CACHE_DIR", str(cache_directory))
    scenarios.compare_with_judge(name, tmp_path, query_count=1)
    assert simulated_model.call_count == 0
    assert scenarios.compare_with_judge(name, tmp_path) == EXPECTED_GRADES[name]["ndcg"]
    assert simulated_model.call_count == count_unpaid_calls(EXPECTED_GRADES[name])


def test_feature_ranker_predicts_stored_scores(tmp_path):
    from llmrank.ltr import from_candidates

    [query] = scenarios.create_queries(1, 6)
    input_path = scenarios.write_jsonl(tmp_path / "input.jsonl", [query])
    examples = from_candidates(input_path, ["clicks"], qrels={"q0": {"d1": 1}})
    predictions = scenarios.load_feature_ranker().predict(examples).tolist()
    assert predictions == pytest.approx(load_expected("features")["predictions"])


@pytest.mark.parametrize("name", EXPECTED_LABELS)
def test_labels_give_same_training_targets(name):
    assert scenarios.summarize_labels(FORMAT_2 / name) == EXPECTED_LABELS[name]
