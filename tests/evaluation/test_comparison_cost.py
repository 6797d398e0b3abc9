"""`compare`'s cost cap, and the cost, latency and missing queries that it reports."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from eval.provider import MockError
from llmrank import BudgetError, InputError, compare, evaluate, rerank_file
from llmrank.cli import app
from tests.helpers import (
    answer_as_oracle,
    answer_with_relevance_grades,
    make_mock_reranker,
    write_queries,
)

QUERY_COUNT = 6
QRELS = {f"q{index}": {"d4": 2, "d3": 1} for index in range(QUERY_COUNT)}
PRICES = (0, 1)  # US dollars per million tokens. Only output is billed, so reservations are tight.


@pytest.fixture
def candidates_path(tmp_path):
    return write_queries(tmp_path / "in.jsonl", QUERY_COUNT)


def make_priced_reranker(provider, model="openai:m", **options):
    return make_mock_reranker(provider, model, prices=PRICES, **options)


def get_spent_cost(provider):
    return provider.output_tokens / 1e6


def fail_primary_model(prompt):
    return MockError(400) if prompt.body["model"] == "broken" else answer_as_oracle(prompt)


def test_max_cost_covers_all_systems(provider, candidates_path):
    systems = {name: make_priced_reranker(provider, f"openai:{name}") for name in "abcdefgh"}
    with pytest.raises(BudgetError, match=r"cap of \$0.0006"):
        compare(systems, QRELS, candidates_path, max_cost=0.0006)
    assert 0 < get_spent_cost(provider) <= 0.0006


@pytest.mark.parametrize("on_error", ["raise", "keep"])
def test_max_cost_covers_fallback(provider, candidates_path, on_error):
    provider.answer = fail_primary_model
    options = {"prices": (0, 0), "fallback": make_priced_reranker(provider), "on_error": on_error}
    systems = {"llm": make_mock_reranker(provider, "openai:broken", **options)}
    with pytest.raises(BudgetError):
        compare(systems, QRELS, candidates_path, max_cost=0)
    assert get_spent_cost(provider) == 0


def test_max_cost_is_shared_with_judge(provider, candidates_path):
    systems = {name: make_priced_reranker(provider, f"openai:{name}") for name in "abc"}
    compare(systems, QRELS, candidates_path)
    max_cost, provider.output_tokens = 1.25 * get_spent_cost(provider), 0
    judge = make_priced_reranker(provider, "openai:judge")
    with pytest.raises(BudgetError):
        compare(systems, None, candidates_path, judge=judge, max_cost=max_cost)
    assert get_spent_cost(provider) <= max_cost


def test_stopped_comparison_resumes_without_paying_twice(provider, candidates_path):
    def compare_systems(max_cost):
        systems = {name: make_priced_reranker(provider, method="grade") for name in "ab"}
        return compare(systems, QRELS, candidates_path, max_cost=max_cost)

    expected = compare_systems(None)
    call_count, max_cost = provider.calls, 0.75 * get_spent_cost(provider)
    provider.calls = provider.output_tokens = 0
    for _ in range(2):
        with pytest.raises(BudgetError):
            compare_systems(max_cost)
    assert 0 < get_spent_cost(provider) <= max_cost
    resumed = compare_systems(None)
    assert provider.calls == call_count
    assert resumed["cost"].dropna().to_dict() == pytest.approx(expected["cost"].dropna().to_dict())
    compare_systems(1)
    assert provider.calls == 2 * call_count  # a finished comparison keeps no answers


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cost": 1}, "no known price"),
        ({"max_cost": -1}, "max_cost must be"),
        ({"batch": True}, "requires a `judge`"),
    ],
)
def test_compare_rejects_option_that_it_cannot_apply(provider, candidates_path, options, message):
    with pytest.raises(InputError, match=message):
        compare(
            {"llm": make_mock_reranker(provider, "openai:m")}, QRELS, candidates_path, **options
        )
    assert provider.calls == 0


def test_compare_rejects_unmatched_run_before_any_call(provider, candidates_path):
    systems = {"llm": make_mock_reranker(provider), "run": {"q0": ["D4"]}}
    with pytest.raises(InputError, match="no document id of run"):
        compare(systems, QRELS, candidates_path)
    assert provider.calls == 0


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("evaluate qrels.json in.jsonl", "--instruction strict"),
        ("evaluate qrels.json in.jsonl", "--depth 3"),
        ("evaluate qrels.json in.jsonl", "--max-cost 0"),
        ("distill labels.jsonl -o student", "--instruction strict"),
        ("distill --queries absent.jsonl -o student", "--count 5"),
        ("distill --queries absent.jsonl -o student", "--depth 5"),
    ],
)
def test_command_rejects_unused_option(candidates_path, monkeypatch, command, option):
    monkeypatch.chdir(candidates_path.parent)
    candidates_path.with_name("qrels.json").write_text(json.dumps(QRELS))
    with pytest.raises(InputError, match=f"^{option.split()[0]} "):
        CliRunner().invoke(app, f"{command} {option}".split(), catch_exceptions=False)


@pytest.mark.parametrize("cached_count", [1, QUERY_COUNT])
def test_cached_answers_count_at_their_price(provider, candidates_path, tmp_path, cached_count):
    cold = compare({"llm": make_mock_reranker(provider)}, QRELS, candidates_path).loc["llm"]
    systems = {"llm": make_mock_reranker(provider, cache=True)}
    compare(systems, QRELS, write_queries(tmp_path / "cached.jsonl", cached_count))
    warm = compare(systems, QRELS, candidates_path).loc["llm"]
    assert warm["cost"] == pytest.approx(cold["cost"])
    assert warm["tokens"] == cold["tokens"]
    assert warm["cached"] == pytest.approx(cached_count / QUERY_COUNT)
    assert pd.isna(warm["seconds"])


@pytest.mark.parametrize(("min_score", "empty_count"), [(0.5, 1), (0.99, QUERY_COUNT)])
def test_empty_result_scores_zero_and_is_not_missing(
    provider, candidates_path, tmp_path, min_score, empty_count
):
    def grade_passages(prompt):
        grades = [8 * (text == "worth 4") for text in prompt.passages]
        order = sorted(range(len(grades)), key=lambda index: -grades[index])
        return prompt.format_ranking([] if "question 0" in prompt.text else order, grades)

    provider.answer, reranker = grade_passages, make_mock_reranker(provider, min_score=min_score)
    table = compare({"llm": reranker}, QRELS, candidates_path, measures=["RR@10"])
    assert table.loc["llm", "missing"] == 0
    assert table.loc["llm", "RR@10"] == pytest.approx(1 - empty_count / QUERY_COUNT)
    assert compare(table.rankings, QRELS, candidates_path).loc["llm", "missing"] == 0
    rerank_file(reranker, candidates_path, tmp_path / "run.jsonl")
    assert evaluate(QRELS, tmp_path / "run.jsonl").missing == []


def test_threshold_may_leave_only_unjudged_results(provider, candidates_path):
    provider.answer = answer_with_relevance_grades
    qrels = {qid: {"d0": 1} for qid in QRELS}
    table = compare({"llm": make_mock_reranker(provider, min_score=0.4)}, qrels, candidates_path)
    assert table.loc["llm", "nDCG@10"] == 0
    assert compare(table.rankings, qrels, candidates_path).loc["llm", "nDCG@10"] == 0
