"""Reading a teacher's judgments, and exporting them."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmrank import InputError, label, training_data
from llmrank.training.readers import read_examples
from tests.helpers import make_mock_reranker, write_queries
from tests.training.color_task import compute_relevance, make_labels, make_queries

TEXTS = {"queries": {"1": "q", "2": "r"}, "corpus": {"a": "A", "b": "B", "c": "C"}}


def make_graded_labels(grade_by_text, top_grade=3):
    """Return the labels of one query. A negative grade marks an unjudged passage."""
    candidates = [
        {"docid": str(index), "text": text, "score": grade / top_grade, "judged": grade >= 0}
        for index, (text, grade) in enumerate(grade_by_text.items())
    ]
    return [make_labels()[0] | {"query": "q", "candidates": candidates}]


@pytest.mark.parametrize(("field", "value"), [("text", None), ("score", float("nan"))])
def test_read_examples_reports_line_of_invalid_label(tmp_path, field, value):
    rows, path = make_labels(), tmp_path / "labels.jsonl"
    rows[1]["candidates"][0][field] = value
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    with pytest.raises(InputError, match=f"line 2: the field '{field}'"):
        read_examples(path)


def test_read_examples_reads_format_1_grades():
    examples = read_examples(Path(__file__).parents[1] / "format-1" / "grades.jsonl")
    assert len(examples) == 12
    assert examples[0].is_graded
    assert examples[0].gains == [1.0, 0.667, 0.333, 0.0]


def test_read_examples_omits_unsettled_ranks(provider, tmp_path):
    input_path, labels_path = write_queries(tmp_path / "in.jsonl", 2, 30), tmp_path / "labels.jsonl"
    label(make_mock_reranker(provider, method="sliding"), input_path, labels_path)
    assert [len(example.logits) for example in read_examples(labels_path)] == [10, 10]


def test_read_examples_rejects_labels_with_only_ties(provider, tmp_path):
    input_path, labels_path = write_queries(tmp_path / "in.jsonl", 2, 30), tmp_path / "labels.jsonl"
    provider.answer = lambda prompt: "3"
    label(make_mock_reranker(provider, method="grade"), input_path, labels_path)
    with pytest.raises(InputError, match="two differently judged"):
        read_examples(labels_path)


def test_read_examples_reads_trec_run_without_degraded_queries(tmp_path):
    run_path = tmp_path / "run.trec"
    degraded_lines = "2 Q0 a 1 1 llmrank-degraded\n2 Q0 b 2 0 llmrank-degraded\n"
    run_path.write_text("1 Q0 a 2 -5 x\n1 Q0 b 1 -1 x\n1 Q0 c 3 -9 x\n" + degraded_lines)
    [example] = read_examples(run_path, **TEXTS, depth=2)
    assert example.passages == ["B", "A"]
    assert example.gains == [1, 0.5]
    assert not example.is_graded


def test_read_examples_rejects_run_with_increasing_scores(tmp_path):
    (run_path := tmp_path / "run.trec").write_text("1 Q0 b 1 1 x\n1 Q0 a 2 2 x\n")
    with pytest.raises(InputError, match="scores increase with rank"):
        read_examples(run_path, **TEXTS)


@pytest.mark.parametrize(
    "content",
    [
        "1 0 a 0\n1 0 b 2\n1 0 c 1\n",
        "\ufeff1 0 a 0\r\n\r\n1 0 b 2\r\n1 0 c 1\r\n",
        "query-id\tcorpus-id\tscore\n1\ta\t0\n1\tb\t2\n1\tc\t1\n2\ta\t1\n2\tb\t1\n",
        "qid,docid,relevance\n1,a,0\n1,b,2\n1,c,1\n",
    ],
)
def test_read_examples_reads_qrels_as_grades(tmp_path, content):
    (qrels_path := tmp_path / "judge.txt").write_text(content, "utf-8")
    candidates = [{"docid": docid, "text": docid.upper()} for docid in "abcd"]
    for texts in (TEXTS, {"queries": [{"qid": "1", "query": "q", "candidates": candidates}]}):
        example = read_examples(qrels_path, **texts)[0]
        assert example.passages == ["B", "C", "A"]
        assert example.gains == [1, 0.5, 0]
        assert example.is_graded


def test_read_examples_rejects_qrels_without_matching_candidates(tmp_path):
    (qrels_path := tmp_path / "judge.qrels").write_text("0 0 x 0\n0 0 y 2\n")
    with pytest.raises(InputError, match="judges no candidate"):
        read_examples(qrels_path, make_queries())


@pytest.mark.parametrize(
    "content", ["1 0 a 0\n1 0 b high\n", "qid,docid,relevance\n1,a,#REF!\n1,b,2\n"]
)
def test_read_examples_reports_line_of_invalid_grade(tmp_path, content):
    (qrels_path := tmp_path / "judge.qrels").write_text(content)
    with pytest.raises(InputError, match="line 2"):
        read_examples(qrels_path, **TEXTS)


def test_training_data_splits_cross_encoder_shapes_by_query():
    labels = make_labels(score_kind="rank")
    lists, pairs, points = (training_data(labels, shape) for shape in ("lists", "pairs", "points"))
    test_queries = set(lists["test"]["query"])
    assert test_queries.isdisjoint(lists["train"]["query"])
    assert set(pairs["test"]["query"]) == test_queries
    assert set(points["test"]["query"]) == test_queries
    for row in lists["train"]:
        assert row["labels"] == sorted(row["labels"], reverse=True)
    for row in pairs["train"]:
        assert compute_relevance(row["positive"]) > compute_relevance(row["negative"])
        assert row["label"] > 0
    assert all(0 < value < 1 for value in points["train"]["label"])


def test_training_data_omits_likely_false_negatives():
    answer = "the kettle boils at one hundred degrees"
    labels = make_graded_labels(
        {answer: 3, "good": 2, "partial": 1, f"{answer} too": 0, "hard": 0, "easy": 0, "unseen": -1}
    )
    assert training_data(labels, "triplets", held_out=0)["train"].to_list() == [
        {"anchor": "q", "positive": answer, "negative": "hard"},
        {"anchor": "q", "positive": "good", "negative": "easy"},
    ]
    assert training_data(labels, "flagembedding", held_out=0)["train"].to_list() == [
        {"query": "q", "pos": [answer, "good"], "neg": ["hard", "easy"]}
    ]


@given(st.lists(st.integers(0, 9), max_size=12))
def test_training_data_omits_intermediate_grades_from_triplets(other_grades):
    grades = {f"text{index}": grade for index, grade in enumerate([9, 0, *other_grades])}
    for row in training_data(make_graded_labels(grades, 9), "triplets", held_out=0)["train"]:
        assert grades[row["positive"]] >= 6
        assert grades[row["negative"]] <= 1


def test_training_data_rejects_triplets_from_ordering():
    with pytest.raises(InputError, match="label with grades"):
        training_data(make_labels(score_kind="rank"), "triplets")
