"""ERR and nDCG with exponential gain, for any ids and grades."""

from math import log2

import pytest

from llmrank import evaluate

NDCG = 'nDCG(dcg="exp-log2")@10'
GRADES = {"a": 3, "b": 0, "c": 4, "d": 1, "e": 2, "spam": -2}
RESULTS = ["b", "a", "unjudged", "spam", "c", "d"]


@pytest.mark.parametrize("qid", ["7", "2024-7", "q7", "007", "why is the sky blue", "蜜蜂"])
@pytest.mark.parametrize(("measure", "expected"), [("ERR@10", 0.4375), (NDCG, 1.0)])
def test_measure_accepts_any_ids(qid, measure, expected):
    evaluation = evaluate({qid: {"a b": 3}}, {qid: ["a b"]}, [measure])
    assert evaluation.by_query[measure] == {qid: expected}


def test_err_keeps_queries_with_equal_suffixes_apart():
    qrels = {"2023-7": {"a": 3}, "2024-7": {"a": 1}}
    evaluation = evaluate(qrels, {qid: ["a"] for qid in qrels}, ["ERR@10"])
    assert evaluation.by_query["ERR@10"] == {"2023-7": 7 / 16, "2024-7": 1 / 16}


@pytest.mark.parametrize(
    ("measure", "expected"),  # as gdeval.pl 1.2a prints them for the query id 7
    [("ERR@10", 0.32458), ("ERR@2", 0.21875), (NDCG, 0.49541), ('nDCG(dcg="exp-log2")@2', 0.22746)],
)
def test_measure_matches_gdeval(measure, expected):
    assert round(evaluate({"q7": GRADES}, {"q7": RESULTS}, [measure])[measure], 5) == expected


@pytest.mark.parametrize(("grade", "expected"), [(5, 31 / 32), (1000, 1.0)])
def test_err_extends_scale_to_highest_grade(grade, expected):
    assert evaluate({"7": {"a": grade}}, {"7": ["a"]}, ["ERR@10"])["ERR@10"] == expected


@pytest.mark.parametrize("grade", [5, 100])
@pytest.mark.parametrize(
    ("measure", "gain"), [(NDCG, "linear"), (NDCG, "exponential"), ("nDCG@10", "exponential")]
)
def test_exponential_ndcg_accepts_high_grades(grade, measure, gain):
    high_gain, low_gain = 2**grade - 1, 2 ** (grade - 1) - 1
    expected = (low_gain + high_gain / log2(3)) / (high_gain + low_gain / log2(3))
    evaluation = evaluate({"7": {"a": grade, "b": grade - 1}}, {"7": ["b", "a"]}, [measure], gain)
    assert evaluation[measure] == pytest.approx(expected)


def test_exponential_ndcg_can_skip_unjudged_results():
    measure = 'nDCG(dcg="exp-log2", judged_only=True)@10'
    assert evaluate({"7": {"a": 2}}, {"7": ["unjudged", "a"]}, [measure])[measure] == 1
