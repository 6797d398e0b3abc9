"""`calibrate`, its report, its thresholds and its file."""

import json

import numpy as np
import pytest
from scipy.special import expit
from typer.testing import CliRunner

from llmrank import (
    BudgetError,
    Calibration,
    Document,
    InputError,
    Query,
    Reranker,
    RerankError,
    calibrate,
)
from llmrank.cli import app
from tests.calibration.helpers import PASSAGES, RelevanceScorer, get_relevances, make_judged_queries
from tests.helpers import answer_with_relevance_grades, make_mock_reranker, read_jsonl

QRELS, QUERIES = make_judged_queries()


@pytest.fixture(scope="module")
def calibration():
    return calibrate(RelevanceScorer(), QRELS, QUERIES)


def test_model_scores_each_query_once():
    scorer = RelevanceScorer()
    calibration = calibrate(Reranker(scorer, min_score=0.99, subqueries=["a", "b"]), QRELS, QUERIES)
    assert scorer.query_count == len(QUERIES)
    assert len(calibration.sample) == 10 * len(QUERIES)


@pytest.mark.parametrize("target", [{"recall": 0.8}, {"precision": 0.8}])
def test_threshold_separates_separable_scores(calibration, target):
    threshold = calibration.find_threshold(**target)
    ranker = Reranker(RelevanceScorer(), calibration=calibration, min_score=threshold)
    assert get_relevances(ranker.rerank("q", PASSAGES)) == [9, 8, 7]


def test_recall_threshold_allows_for_sampling_error():
    """Each of 40 queries has one relevant document, and their worths are 1 to 40."""
    queries = [
        Query(
            str(relevance),
            f"q{relevance}",
            [Document(f"worth {relevance}", "a"), Document("worth 0", "b")],
        )
        for relevance in range(1, 41)
    ]
    scorer = RelevanceScorer(scale=0.1)
    calibration = calibrate(scorer, {query.id: {"a": 1} for query in queries}, queries)
    ranker = Reranker(scorer, calibration=calibration)
    passages = [query.documents[0] for query in queries]
    assert len(ranker.rerank("q", passages, min_score=calibration.find_threshold(recall=0.9))) == 39


def test_threshold_for_top_k_ignores_lower_ranks(calibration):
    ranker = Reranker(RelevanceScorer(), calibration=calibration)
    threshold = calibration.find_threshold(recall=0.8, top_k=2)
    assert get_relevances(ranker.rerank("q", PASSAGES, min_score=threshold)) == [9, 8]


def test_unsupported_recall_gives_zero_with_warning(calibration, caplog):
    assert calibration.find_threshold(recall=0.999) == 0
    assert "only min_score=0" in caplog.text


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({}, "either `recall` or `precision`"),
        ({"recall": 0.9, "precision": 0.9}, "either `recall` or `precision`"),
        ({"recall": 90}, "recall must be"),
        ({"precision": "0.9"}, "precision must be"),
        ({"recall": 0.9, "top_k": 0}, "top_k"),
        ({"precision": 0.999}, "no threshold reaches precision=0.999"),
    ],
)
def test_find_threshold_rejects_invalid_target(calibration, target, message):
    with pytest.raises(InputError, match=message):
        calibration.find_threshold(**target)


def test_report_is_measured_on_held_out_queries():
    """Only in the first query are the worths 5 and 6 relevant, so a fit without it expects less."""
    qrels = QRELS | {"q0": QRELS["q0"] | {"d5": 1, "d6": 1}}
    calibration = calibrate(RelevanceScorer(), qrels, QUERIES)
    sample = calibration.sample
    [index] = np.flatnonzero((sample.query_indices == 0) & np.isclose(sample.scores, expit(6)))
    fitted_probability = calibration.curve.compute_probabilities(sample.scores)[index]
    assert calibration.held_out_probabilities[index] < fitted_probability - 0.02


def test_report_has_metrics_and_caveats(calibration):
    assert "min_score   precision" in repr(calibration)
    assert "12 queries are few" in repr(calibration)
    assert "<th>empty results</th>" in calibration._repr_html_()


def test_html_report_escapes_model_name():
    assert "<i>" not in calibrate(RelevanceScorer("<i>"), QRELS, QUERIES)._repr_html_()


def test_reliability_plot_shows_scores_before_and_after(calibration):
    pytest.importorskip("matplotlib")
    from llmrank.evaluation.plots import plot_reliability

    labels = [text.get_text() for text in plot_reliability(calibration).legends[0].get_texts()]
    assert [label.partition(":")[0] for label in labels] == ["Calibrated", "Uncalibrated"]


@pytest.mark.parametrize(
    ("judged_queries", "options", "message"),
    [
        (make_judged_queries(4), {}, "at least 5 judged queries.*has 4"),
        (
            make_judged_queries(get_grade=lambda relevance: 0),
            {},
            "0 queries .* at least min_grade=1",
        ),
        (make_judged_queries(get_grade=lambda relevance: 2), {}, "0 queries .* below min_grade=1"),
        ((QRELS, QUERIES), {"min_grade": 2}, "min_grade=2 exceeds the highest grade, 1"),
        ((QRELS, QUERIES), {"min_grade": 0}, "min_grade"),
        ((None, QUERIES), {}, "`qrels` is required"),
    ],
)
def test_unusable_input_is_rejected_before_any_call(judged_queries, options, message):
    scorer = RelevanceScorer()
    with pytest.raises(InputError, match=message):
        calibrate(scorer, *judged_queries, **options)
    assert scorer.query_count == 0


def test_constant_scores_are_rejected():
    with pytest.raises(InputError, match="the same score"):
        calibrate(RelevanceScorer(scale=0), QRELS, QUERIES)


@pytest.mark.parametrize(("skip_unjudged", "result_count"), [(False, 120), (True, 48)])
def test_unjudged_results_are_irrelevant_or_skipped(skip_unjudged, result_count):
    qrels = {qid: {"d9": 1, "d8": 1, "d7": 1, "d0": 0} for qid in QRELS}
    calibration = calibrate(RelevanceScorer(), qrels, QUERIES, skip_unjudged=skip_unjudged)
    assert len(calibration.sample) == result_count
    assert any(note.startswith("72 results have no grade") for note in calibration.notes)


def test_results_without_estimate_are_reported_and_not_fitted():
    ranker = Reranker(RelevanceScorer(), prefilter=5, prefilter_model=RelevanceScorer("first"))
    calibration = calibrate(ranker, {qid: QRELS[qid] | {"d0": 1} for qid in QRELS}, QUERIES)
    assert len(calibration.sample) == 5 * len(QUERIES)
    assert any(note.startswith("12 relevant results have no score") for note in calibration.notes)


class UnreliableScorer(RelevanceScorer):
    """Fails on the queries whose text contains `failing_text`."""

    failing_text = "question 1"

    async def score(self, context, usage):
        return [] if self.failing_text in context.query else await super().score(context, usage)


@pytest.mark.parametrize("is_nested", [False, True])
def test_fallback_rankings_are_not_fitted(is_nested):
    ranker = Reranker(UnreliableScorer(), fallback=RelevanceScorer("other"))
    calibration = calibrate(Reranker(ranker) if is_nested else ranker, QRELS, QUERIES)
    assert calibration.sample.query_count == 9
    assert any(note.startswith("3 queries were left out") for note in calibration.notes)


def test_too_many_degraded_rankings_raise():
    scorer = UnreliableScorer()
    scorer.failing_text = "question"
    with pytest.raises(RerankError, match="12 of 12 queries: worth gave NaN"):
        calibrate(Reranker(scorer, on_error="keep"), QRELS, QUERIES)


def test_judge_grades_only_top_k_results_without_qrels(provider):
    provider.answer = answer_with_relevance_grades
    calibration = calibrate(
        RelevanceScorer(), None, QUERIES, 3, judge=make_mock_reranker(provider), top_k=4
    )
    assert calibration.sample.grades.tolist() == [3, 3, 2, 2] * len(QUERIES)
    assert "model-labelled by openai:gpt-6-luna" in " ".join(calibration.notes)


def test_max_cost_stops_before_any_call(provider):
    with pytest.raises(BudgetError, match=r"the calibration past its cap of \$0"):
        calibrate(make_mock_reranker(provider), QRELS, QUERIES, max_cost=0)
    assert provider.prompts == []


def test_loaded_calibration_has_same_report_and_threshold(calibration, tmp_path):
    calibration.save(tmp_path / "calibration.json")
    loaded = Calibration.load(tmp_path / "calibration.json")
    assert repr(loaded) == repr(calibration)
    assert loaded.find_threshold(recall=0.8) == calibration.find_threshold(recall=0.8)
    assert loaded.get_fingerprint().to_json() == calibration.get_fingerprint().to_json()


def test_file_holds_no_key_and_no_user_text(provider, tmp_path):
    provider.answer = answer_with_relevance_grades
    ranker = make_mock_reranker(provider, api_key="sk-private", instruction="A private rule.")
    calibrate(ranker, QRELS, QUERIES).save(tmp_path / "calibration.json")
    text = (tmp_path / "calibration.json").read_text()
    assert [
        word for word in ("private", "question", "worth", "127.0", '"q1"') if word in text
    ] == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "other"}, "not the output of `llmrank calibrate`"),
        ({"version": 2}, "newer llmrank"),
        ({"curve": {}}, "lacks the field 'inputs'"),
        ({"curve": {"inputs": [0, 1], "outputs": [1, 0]}}, "strictly increasing"),
        ({"grade_mapping": {"grades": [0, 1], "cutoffs": []}}, "cutoffs"),
        ({"held_out_probabilities": [0.5]}, "differ in length"),
        ({"reranker": None}, "cannot read"),
    ],
)
def test_invalid_file_is_rejected(calibration, tmp_path, changes, message):
    calibration.save(path := tmp_path / "calibration.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        Reranker(RelevanceScorer(), calibration=path)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="calibration: cannot read .*absent.json"):
        Reranker(RelevanceScorer(), calibration=tmp_path / "absent.json")


def test_commands_fit_and_apply_calibration(provider, tmp_path, monkeypatch):
    provider.answer = answer_with_relevance_grades
    monkeypatch.chdir(tmp_path)
    records = (
        {"qid": query.id, "query": query.text, "candidates": [d.text for d in query.documents]}
        for query in QUERIES
    )
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    model = f"--model openai:gpt-6-luna --base-url {provider.url}"
    command = (
        f"calibrate in.jsonl -o c.json --judge openai:judge --min-grade 3 --recall 0.8 {model}"
    )
    output = CliRunner().invoke(app, command, catch_exceptions=False).output
    threshold = output.split("Use --min-score ")[1].partition(":")[0]
    command = f"rerank in.jsonl -o out.jsonl --calibration c.json --min-score {threshold} {model}"
    CliRunner().invoke(app, command, catch_exceptions=False)
    candidates = read_jsonl(tmp_path / "out.jsonl")[0]["candidates"]
    assert [candidate["text"] for candidate in candidates] == ["worth 9", "worth 8"]
