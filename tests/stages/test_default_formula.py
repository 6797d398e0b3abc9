"""The local default's formulas, and the script that fits them, on synthetic scores."""

from dataclasses import replace

import numpy as np
import pytest

from eval.fit_default import (
    INITIAL_PARAMETERS,
    RECALL_FLOOR,
    ScoredDataset,
    cross_validate,
    fit_parameters,
)
from eval.testbeds import compute_dcg, compute_ndcg
from llmrank import Document
from llmrank.stages.default_formula import PREFILTER_PARAMETERS, SHIPPED_PARAMETERS, Signals

LONG_QUERY = "word " * 60


def make_signals(rows, query="tides", **document_fields):
    """Return signals from `rows` of MiniLM's logit, the similarity and the second logit."""
    document = Document(**{"text": "text", **document_fields})
    signals = Signals.create(query, [document] * len(rows))
    signals.first_logits[:], signals.similarities[:], signals.second_logits[:] = np.transpose(rows)
    return signals


def make_random_rows(rng, size):
    return rng.normal([-2, 0.45, -1], [5, 0.15, 2], (size, 3))


def estimate(row, query="tides", **document_fields):
    return SHIPPED_PARAMETERS.compute_estimates(make_signals([row], query, **document_fields))[0]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("query", ["tides", "how do I swim", LONG_QUERY])
def test_input_order_changes_no_estimate_and_stays_within_bands(seed, query):
    rows = make_random_rows(np.random.default_rng(seed), 30)
    signals = make_signals(rows, query)
    estimates = SHIPPED_PARAMETERS.compute_estimates(signals)
    reversed_estimates = SHIPPED_PARAMETERS.compute_estimates(make_signals(rows[::-1], query))
    assert estimates == pytest.approx(reversed_estimates[::-1])
    bands = np.floor(10 * estimates[SHIPPED_PARAMETERS.compute_order(signals, True)]).tolist()
    assert bands == sorted(bands, reverse=True)


@pytest.mark.parametrize("fields", [{"query": LONG_QUERY}, {"is_tool": True}])
def test_topical_document_passes_only_where_the_models_are_weak(fields):
    topical, unrelated = (-8, 0.45, -3), (-11, 0.05, -4.5)
    assert 0.5 <= estimate(topical, **fields) < 0.6
    assert estimate(unrelated, **fields) < 0.05
    assert estimate(topical) < 0.1


@pytest.mark.parametrize("fields", [{"query": "How do I swim?"}, {"text": "Call `swim()`."}])
def test_request_or_code_raises_the_estimate(fields):
    assert estimate((0, 0.5, -1), **fields) > estimate((0, 0.5, -1)) + 0.1


def test_long_query_gives_the_input_order_more_weight():
    rows = [(-6, 0.45, -2), *[(-11, 0.1, -5)] * 8, (-3, 0.5, -0.5)]
    assert SHIPPED_PARAMETERS.compute_order(make_signals(rows, LONG_QUERY), True)[0] == 0
    assert SHIPPED_PARAMETERS.compute_order(make_signals(rows), True)[0] == 9


def test_prefilter_keeps_the_logits_that_key_paid_answers():
    signals = make_signals([(3, 0.5, np.nan)] * 2, f"I {LONG_QUERY}", text="`a`", is_tool=True)
    expected_logit = 0.25 * (3 + 0.55 * 30 * (0.5 - 0.7))
    estimates = PREFILTER_PARAMETERS.compute_estimates(signals)
    assert np.log(estimates / (1 - estimates)) == pytest.approx([expected_logit] * 2)
    order_logits = PREFILTER_PARAMETERS.compute_logits(signals, uses_order=True)
    assert order_logits == pytest.approx([expected_logit - 0.25 * 0.55 * 1.5] * 2)


def make_dataset(name, parameters, query="tides", sizes=(8, 10) * 15):
    """Return a data set whose relevant documents are those that pass under `parameters`."""
    rng = np.random.default_rng(0)
    signals = [make_signals(make_random_rows(rng, size), query) for size in sizes]
    grades = [[1 * (value >= 0.5) for value in parameters.compute_estimates(s)] for s in signals]
    ideal_dcgs = [compute_dcg(sorted(values, reverse=True)) or 1 for values in grades]
    unrelated = [make_signals([(-11, 0.0, -5)], query)]
    return ScoredDataset(name, signals, grades, ideal_dcgs, unrelated), signals, grades


def test_measures_match_those_of_each_query():
    dataset, signals, grades = make_dataset("a", replace(INITIAL_PARAMETERS, second_pass_bias=1))
    measures = dataset.measure(INITIAL_PARAMETERS, True)
    top = INITIAL_PARAMETERS.compute_order(signals[0], True)
    assert measures.ndcg_by_query[0] == pytest.approx(compute_ndcg(top, dict(enumerate(grades[0]))))
    passing_count = sum(np.sum(INITIAL_PARAMETERS.compute_estimates(s) >= 0.5) for s in signals)
    assert measures.recall == pytest.approx(passing_count / sum(map(sum, grades)))
    assert measures.precision == 1


def test_fit_raises_a_low_recall():
    dataset = make_dataset("a", replace(INITIAL_PARAMETERS, second_pass_bias=2))[0]
    assert dataset.measure(INITIAL_PARAMETERS, True).recall < 0.4
    assert dataset.measure(fit_parameters([dataset]), True).recall >= RECALL_FLOOR


def test_cross_validation_leaves_out_every_first_stage_of_a_collection(monkeypatch):
    monkeypatch.setattr("eval.fit_default.fit_parameters", lambda sets: [s.name for s in sets])
    datasets = [make_dataset(name, INITIAL_PARAMETERS)[0] for name in ("a", "a:dense", "b")]
    assert list(cross_validate(datasets)) == [["b"], ["b"], ["a", "a:dense"]]
