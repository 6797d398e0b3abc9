"""The decision that follows a distillation: against the teacher, and against `Reranker()`."""

from dataclasses import replace
from math import log2, nan
from pathlib import Path

import pytest

from llmrank import InputError, distill
from llmrank.core.documents import Document, Query
from llmrank.core.logits import logit
from llmrank.training.examples import TrainingExample
from llmrank.training.readers import read_examples
from llmrank.training.replacement import TeacherComparison, compare_with_teacher, select_min_depth
from llmrank.training.result import Distilled
from llmrank.training.validation import ValidationSet
from llmrank.training.validation_split import attach_teacher_rankings, create_validation_split
from llmrank.training.verdict import Difference
from tests.training.color_task import make_labels, make_qrels, make_queries

QUERY = Query("1", "q", [Document("word", str(index)) for index in range(10)])
EXAMPLE = TrainingExample(QUERY, [logit(1), *[logit(0)] * 9], is_graded=True)
ANSWER_FOURTH = [1, 2, 3, 0, 4, 5, 6, 7, 8, 9]


def make_difference(gain, margin=0.01, query_count=20):
    return Difference(gain, gain - margin, gain + margin, 0, 0, query_count)


def make_comparisons(gain_by_depth):
    return tuple(
        TeacherComparison(depth, depth / 20, make_difference(gain))
        for depth, gain in gain_by_depth.items()
    )


def make_result(**fields):
    scores = 0.5, 0.6, None, 0.1, 0.1, None
    result = Distilled(
        Path("out"), "student", "better", "qrels", make_difference(0.1), "b", *scores
    )
    return replace(result, **fields)


def test_compare_with_teacher_replays_each_depth():
    validation_set = ValidationSet("agreement", [QUERY] * 12, {}, [EXAMPLE] * 12)
    comparisons = compare_with_teacher(validation_set, [ANSWER_FOURTH] * 12)
    gains = {comparison.depth: comparison.difference.gain for comparison in comparisons}
    drop = 1 / log2(5) - 1
    assert gains == pytest.approx({0: drop, 2: drop, 3: drop, 5: 0, 8: 0})
    assert select_min_depth(comparisons, 0.02).depth == 5
    assert select_min_depth(comparisons, 0.02).text_fraction == 0.5


def test_compare_with_teacher_prefers_qrels_to_teacher():
    validation_set = ValidationSet("qrels", [QUERY], {"1": {"1": 1}}, [EXAMPLE])
    [alone, *_] = compare_with_teacher(validation_set, [ANSWER_FOURTH])
    assert alone.difference.gain == pytest.approx(1 - 1 / log2(3))
    assert not alone.is_within(1)  # one query is too few


@pytest.mark.parametrize(
    ("gain_by_depth", "expected_depth"),
    [
        pytest.param({0: 0, 5: -0.1, 10: 0}, 0, id="alone"),
        pytest.param({0: -0.1, 3: 0, 5: -0.1, 10: 0}, 10, id="chance-pass-at-3"),
        pytest.param({0: -0.1, 5: 0, 10: -0.015}, None, id="interval-exceeds-max-drop"),
    ],
)
def test_select_min_depth_needs_every_greater_depth(gain_by_depth, expected_depth):
    comparison = select_min_depth(make_comparisons(gain_by_depth), 0.02)
    assert (comparison and comparison.depth) == expected_depth


@pytest.mark.parametrize(
    ("gain_by_depth", "expected_answer", "expected_text"),
    [
        ({0: -0.005}, True, "The student may replace the teacher"),
        ({0: -0.1, 5: 0}, False, "best 5 candidates, which saves 75% of the text"),
        ({0: -0.1, 5: -0.1}, False, "No prefilter depth"),
    ],
)
def test_report_answers_max_drop(gain_by_depth, expected_answer, expected_text):
    result = make_result(teacher_comparisons=make_comparisons(gain_by_depth))
    assert result.may_replace_teacher is None
    assert replace(result, max_drop=0.02).may_replace_teacher is expected_answer
    assert expected_text in str(replace(result, max_drop=0.02))
    assert ("Use it as" in str(replace(result, max_drop=0.02))) is expected_answer


@pytest.mark.parametrize(
    ("gain", "is_recommended", "expected_text"),
    [
        (0.05, True, "\nUse it as cross-encoder:out"),
        (0.0, True, "not shown to be better than Reranker()"),
        (-0.05, False, "Use Reranker()"),
    ],
)
def test_recommendation_depends_on_default(gain, is_recommended, expected_text):
    result = make_result(default_difference=make_difference(gain))
    assert result.recommended is is_recommended
    assert expected_text in str(result)


@pytest.mark.parametrize("max_drop", [-0.1, 2, nan])
def test_distill_rejects_invalid_max_drop(tmp_path, max_drop):
    with pytest.raises(InputError, match="max_drop must be from 0 to 1"):
        distill(make_labels(), tmp_path, max_drop=max_drop)


def test_attach_teacher_rankings_matches_by_text():
    query = Query("id", "Q?", [Document("b", "second"), Document("a", "first")])
    other_query = Query("other", "unlabelled", query.documents)
    example = TrainingExample(Query("digest", "q", [Document("a"), Document("b")]), [1, 0], False)
    qrels = {"id": {"first": 1}, "other": {"first": 1}}
    validation_set = ValidationSet("qrels", [other_query, query], qrels, [])
    attached = attach_teacher_rankings(validation_set, [example])
    assert attached.compute_teacher_score() == 1
    assert attached.examples[0].input_ranks == [1, 0]
    with pytest.raises(InputError, match="label them"):
        attach_teacher_rankings(validation_set.select_queries([True, False]), [example])


def test_qrels_may_name_recorded_queries_by_text():
    qrels = {row["query"]: make_qrels()[row["qid"]] for row in make_queries()}
    _, validation_set = create_validation_split(read_examples(make_labels()), qrels, None)
    assert validation_set.compute_teacher_score() == 1


@pytest.mark.model
@pytest.mark.usefixtures("skip_plot")
def test_distill_applies_new_max_drop_to_stored_result(training_options, tmp_path):
    options = training_options | {"qrels": make_qrels()}
    result = distill(make_labels(), tmp_path / "student", **options)
    assert result.teacher_difference.gain == pytest.approx(result.student_score - 1)
    modification_time = (result.path / "model.safetensors").stat().st_mtime_ns
    assert distill(make_labels(), result.path, max_drop=0.05, **options).may_replace_teacher
    assert (result.path / "model.safetensors").stat().st_mtime_ns == modification_time


@pytest.mark.model
@pytest.mark.usefixtures("skip_plot")
def test_students_meet_only_on_queries_that_neither_saw(training_options, tmp_path):
    options = training_options | {"epochs": 1}
    distill(make_labels(), tmp_path / "student", **options)
    options |= {"qrels": make_qrels(), "validation": make_queries()[:32]}
    result = distill(make_labels(), tmp_path / "student", **options)
    _, earlier_set = create_validation_split(read_examples(make_labels()), None, None)
    assert result.difference.queries == 32
    assert result.earlier_difference.queries == sum(
        int(query.id) < 32 for query in earlier_set.queries
    )
