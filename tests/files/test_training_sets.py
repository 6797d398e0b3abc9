"""Training sets: any columns of positives and negatives, and lists saved in a table's cells."""

import json

import numpy as np
import pandas as pd
import pytest

from llmrank import InputError, evaluate, read_queries

POSITIVES = ["the Moon's pull", 'a "spring" tide, twice a month']
NEGATIVES = ["crabs\nand [1] kelp", "café", "a long passage about sand " * 4, "back\\slash"]


def read_grades(source):
    """Return each candidate's grade by its text, using `source` as candidates and as qrels."""
    query = next(read_queries(source))
    return {
        document.text: evaluate(source, {query.id: [document.id]}, ["P@1"])["P@1"]
        for document in query.documents
    }


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize(
    "header",
    [
        "anchor,positive,negative_1,negative_2",
        "query,pos,neg1,neg2",
        "Query,Positive 1,Negative 1,Negative 10",
        "question,positive_passage,hard_negative_1,randomNegative",
        "query,pos_doc,negative,negative.1",
        "query,answer,negative_1,negative_2",
        "query,passage,neg_a,neg_b",
        "query,relevant_passages,hard_negatives,negatives",
    ],
)
def test_every_negative_column_is_a_candidate(tmp_path, header, suffix):
    frame = pd.DataFrame([["why", "moon", "crabs", "1969"]], columns=header.split(","))
    path = tmp_path / f"train{suffix}"
    path.write_text(frame.to_csv() if suffix == ".csv" else json.dumps(frame.iloc[0].to_dict()))
    assert read_grades(path) == {"moon": 1, "crabs": 0, "1969": 0}


def test_blank_cells_and_attribute_columns_are_not_candidates():
    row = {"query": "why", "positive_1": "moon", "positive_2": "sun", "negative_1": "crabs"}
    row |= {"negative_2": np.nan, "negative_3": "", "negative_1_id": "x7", "negative_source": "web"}
    assert read_grades(pd.DataFrame([row])) == {"moon": 1, "sun": 1, "crabs": 0}


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        json.dumps,
        np.array,
        lambda texts: list(np.array(texts)),
        lambda texts: repr(np.array(texts)),
        lambda texts: np.array([{"text": text} for text in texts]),
    ],
    ids=["list", "tuple", "json", "array", "numpy_scalars", "array_repr", "array_of_objects"],
)
def test_list_cell_holds_several_candidates(tmp_path, convert, separator):
    frame = pd.DataFrame([{"query": "why", "pos": convert(POSITIVES), "neg": convert(NEGATIVES)}])
    frame.to_csv(tmp_path / "train.csv", sep=separator)
    expected = dict.fromkeys(POSITIVES, 1) | dict.fromkeys(NEGATIVES, 0)
    assert read_grades(tmp_path / "train.csv") == expected


@pytest.mark.parametrize("text", ["[1] Smith, 2004 [2]", "[1] [2]", "[1, 2]", "('tis)", "[sic]"])
def test_bracketed_text_is_one_candidate(text):
    assert read_grades([{"query": "q", "positive": text, "negative": "no"}]) == {text: 1, "no": 0}


def test_truncated_list_cell_is_rejected(tmp_path):
    frame = pd.DataFrame([{"query": "why", "pos": "moon", "neg": np.array(["crabs"] * 1001)}])
    frame.to_csv(tmp_path / "train.csv")
    with pytest.raises(InputError, match=r"train\.csv, line 2: the list .* is truncated"):
        list(read_queries(tmp_path / "train.csv"))


# sentence-transformers' mine_hard_negatives names the list after the column of positives.
@pytest.mark.parametrize("column", ["docs", "answer", "passage", "positive"])
@pytest.mark.parametrize("is_csv", [False, True])
def test_texts_with_labels_serve_as_qrels(tmp_path, column, is_csv):
    frame = pd.DataFrame([{"query": "why", column: ["crabs", "moon"], "labels": np.array([0, 1])}])
    frame.to_csv(tmp_path / "train.csv")
    assert read_grades(tmp_path / "train.csv" if is_csv else frame) == {"crabs": 0, "moon": 1}


def test_labelled_pairs_serve_as_qrels(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("query,passage,label\nwhy,crabs,0\nhow,sun,1\nwhy,moon,1\n")
    candidates = list(read_queries(path))
    assert evaluate(path, candidates, ["RR"]).by_query["RR"] == {"0": 0.5, "1": 1}


def test_labelled_pairs_with_unknown_id_column_are_rejected():
    with pytest.raises(InputError, match="--column docid=sku"):
        evaluate([{"query": "why", "sku": 7, "text": "moon", "label": 1}], {"why": ["0"]})


def test_text_column_of_lists_is_rejected(tmp_path):
    pd.DataFrame([{"query": "why", "text": ["moon", "crabs"]}]).to_csv(tmp_path / "in.csv")
    with pytest.raises(InputError, match="'text' has a list of texts in each row"):
        list(read_queries(tmp_path / "in.csv"))


def test_texts_sorted_by_label_are_shuffled():
    records = [
        {"query": "why", "docs": [f"{word} {index}" for word in "abc"], "labels": [1, 0, 0]}
        for index in range(20)
    ]
    assert {query.documents[0].id for query in read_queries(records)} == {"0", "1", "2"}


def test_wrong_label_count_is_rejected():
    with pytest.raises(InputError, match="'labels' has 1 values for 2 documents"):
        list(read_queries([{"query": "why", "docs": ["a", "b"], "labels": [1]}]))


@pytest.mark.parametrize(
    "scores",
    [
        {"pos_scores": [2.0], "neg_scores": [7.5, -1.0]},
        {"pos_scores": "[2.]", "neg_scores": "[ 7.5 -1. ]"},
        {"scores": [2.0, 7.5, -1.0]},
    ],
)
def test_teacher_scores_order_the_run(scores):
    run = [{"query": "why", "pos": ["moon"], "neg": ["crabs", "sun"], **scores}]
    assert evaluate({"0": {"1": 3, "0": 2, "2": 1}}, run)["nDCG@10"] == 1


@pytest.mark.parametrize("fields", [{"negative_feedback": "slow"}, {"doc_id": "a", "negative": ""}])
def test_table_of_candidates_keeps_negative_column_as_metadata(fields):
    [query] = read_queries([{"query": "why", "text": text, **fields} for text in "ab"])
    assert [document.text for document in query.documents] == ["a", "b"]


def test_numeric_pos_and_neg_columns_are_metadata():
    [query] = read_queries([{"query": "why", "text": "moon", "pos": "0.9", "neg": "0.1"}])
    assert query.documents[0].metadata == {"pos": "0.9", "neg": "0.1"}
