"""Argument checks, the validation metrics and the significance test. None needs a model."""

import json
import random
from itertools import combinations
from math import inf
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from llmrank import InputError, distill
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER, MULTILINGUAL_CROSS_ENCODER
from llmrank.core.documents import Document, Query
from llmrank.core.logits import logit
from llmrank.training.baseline import select_default_model
from llmrank.training.comparison import should_keep_base
from llmrank.training.examples import TrainingExample
from llmrank.training.result import Distilled
from llmrank.training.split import compute_duplicate_key, select_validation_keys
from llmrank.training.validation import ValidationMetrics, ValidationSet, _compute_agreement
from llmrank.training.verdict import Difference
from tests.training.color_task import make_labels

ENGLISH_PASSAGE = "Bees turn nectar into honey in the hive."


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("thesis.tex", "", "not a student"),
        ("llmrank.json", "{", "damaged"),
        ("llmrank.json", json.dumps({"version": 9}), "newer llmrank"),
    ],
)
def test_distill_rejects_unrecognized_output_directory(tmp_path, file_name, content, message):
    (tmp_path / file_name).write_text(content)
    with pytest.raises(InputError, match=message):
        distill(make_labels(), tmp_path)


@pytest.mark.parametrize(
    ("name", "value"), [("loss", "hinge"), ("epochs", 0), ("learning_rate", inf), ("seed", -1)]
)
def test_distill_names_invalid_option_and_value(tmp_path, name, value):
    with pytest.raises(InputError, match=f"^{name} must be .*, not {value!r}$"):
        distill(make_labels(), tmp_path, **{name: value})


@pytest.mark.parametrize(
    ("query", "passage", "expected_model"),
    [
        ("how do bees make honey", ENGLISH_PASSAGE, DEFAULT_CROSS_ENCODER),
        ("как пчёлы делают мёд", "Пчёлы превращают нектар в мёд.", MULTILINGUAL_CROSS_ENCODER),
        ("蜜蜂怎样酿蜜", ENGLISH_PASSAGE, MULTILINGUAL_CROSS_ENCODER),
    ],
)
def test_select_default_model_matches_language(query, passage, expected_model):
    assert select_default_model([Query("1", query, [Document(passage)])]) == expected_model


def test_difference_interval_matches_paired_t_test():
    rng = random.Random(0)
    scores, baseline_scores = ([rng.random() for _ in range(15)] for _ in range(2))
    difference = Difference.from_scores(scores, baseline_scores)
    expected_interval = stats.ttest_rel(scores, baseline_scores).confidence_interval()
    assert difference.low == pytest.approx(expected_interval.low)
    assert difference.high == pytest.approx(expected_interval.high)
    assert difference.wins + difference.losses == 15


def test_difference_ignores_negligible_gain():
    assert Difference.from_scores([0.5003] * 50, [0.5] * 50).verdict == "not shown"


@given(
    st.lists(st.integers(0, 3), min_size=2).filter(lambda grades: len(set(grades)) > 1),
    st.randoms(),
)
def test_agreement_equals_weighted_fraction_of_concordant_pairs(grades, rng):
    query = Query("1", "q", [Document("")] * len(grades))
    example = TrainingExample(query, [logit(grade / 4) for grade in grades], is_graded=True)
    order = rng.sample(range(len(grades)), len(grades))
    margins = [grades[higher] - grades[lower] for higher, lower in combinations(order, 2)]
    expected = sum(margin for margin in margins if margin > 0) / sum(map(abs, margins))
    assert _compute_agreement(example, order) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("basis", "base_score", "amplitude", "expected"),
    [
        pytest.param("agreement", 0.8, 0.1, False, id="slightly-lower-agreement"),
        pytest.param("agreement", 0.8, 0.0, True, id="lower-on-every-query"),
        pytest.param("agreement", 0.5, 0.1, True, id="random-agreement"),
        pytest.param("qrels", 0.8, 0.1, True, id="slightly-lower-ndcg"),
    ],
)
def test_should_keep_base_tolerates_only_slightly_lower_agreement(
    basis, base_score, amplitude, expected
):
    scores = [base_score - 0.01 + amplitude * (-1) ** index for index in range(20)]
    base_metrics = ValidationMetrics([base_score] * 20, [], 0)
    student_metrics = ValidationMetrics(scores, [], 0)
    validation_set = ValidationSet(basis, [], {}, [])
    result = Distilled.from_metrics(Path(), validation_set, "", base_metrics, student_metrics, None)
    assert should_keep_base(result, student_metrics) == expected
    assert not result.recommended


@pytest.mark.parametrize(("query_count", "expected_count"), [(2, 1), (7, 3), (20, 10)])
def test_validation_keys_cover_ten_queries_or_half(query_count, expected_count):
    queries = [Query(str(index), f"question {index}", []) for index in range(query_count)]
    assert len(select_validation_keys(queries, None)) == expected_count


def test_validation_keys_never_gain_a_trained_query():
    queries = [Query(str(index), f"question {index}", []) for index in range(300)]
    trained_keys = set()
    for query_count in range(20, 301, 20):
        held_out_keys = select_validation_keys(queries[:query_count], None)
        assert not held_out_keys & trained_keys
        keys = {compute_duplicate_key(query.text) for query in queries[:query_count]}
        trained_keys |= keys - held_out_keys


def test_validation_keys_cover_every_query_of_sparse_qrels():
    queries = [Query(str(index), f"question {index}", []) for index in range(200)]
    assert len(select_validation_keys(queries, set(map(str, range(30))))) == 30
