"""A training set's scores, such as FlagEmbedding's `pos_scores`, as a teacher's targets."""

import json

import pandas as pd
import pytest

from llmrank import training_data


def make_record(positive_scores, negative_scores):
    record = {"query": "q", "pos": ["p1", "p2"], "neg": ["n1", "n2"]}
    return record | {"pos_scores": positive_scores, "neg_scores": negative_scores}


def export_rows(records, shape, **options):
    return training_data(records, shape, held_out=0, **options)["train"].to_list()


@pytest.mark.parametrize("has_queries", [False, True])
@pytest.mark.parametrize(
    ("positive_scores", "negative_scores"),
    [([0.4, 0.9], [0.1, 0.6]), ([-1, 9.5], [-11, 2]), ([20, 90], [10, 35]), ([-3, -1], [-4, -2])],
)
def test_scores_decide_order(tmp_path, has_queries, positive_scores, negative_scores):
    (path := tmp_path / "train.jsonl").write_text(
        json.dumps(make_record(positive_scores, negative_scores))
    )
    [row] = export_rows(path, "lists", queries=path if has_queries else None)
    assert row["docs"] == ["p2", "n2", "p1", "n1"]
    assert len(set(row["labels"])) == 4


@pytest.mark.parametrize(
    "labels",
    [
        {"1": ["b", "a"]},
        {"1": {"a": 0, "b": 2}},
        pd.DataFrame({"qid": "1", "docid": ["a", "b"], "score": [0.1, 0.9]}),
    ],
)
def test_runs_and_qrels_are_not_read_as_training_sets(labels):
    [row] = export_rows(labels, "lists", queries={"1": "q"}, corpus={"a": "A", "b": "B"})
    assert row["docs"] == ["B", "A"]


def test_probabilities_are_kept():
    rows = export_rows([make_record([0.4, 0.9], [0.1, 0.6])], "points")
    assert [row["label"] for row in rows] == pytest.approx([0.9, 0.6, 0.4, 0.1])


def test_logits_are_kept():
    [row] = export_rows([make_record([-1, 9.5], [-11, 2])], "lists")
    assert row["labels"] == [9.5, 2, -1, -11]


@pytest.mark.parametrize("scores", [([], []), ([1, 1], [1, 1])])
def test_record_without_distinct_scores_uses_its_grades(scores):
    rows = export_rows([make_record(*scores), make_record([5, 4], [3, -2])], "points")
    assert {row["document"] for row in rows[:4] if row["label"] > 0.5} == {"p1", "p2"}


def test_negative_that_outscores_every_positive_is_omitted():
    rows = export_rows([make_record([70, 80], [95, 60])], "flagembedding")
    assert rows == [{"query": "q", "pos": ["p2", "p1"], "neg": ["n2"]}]
