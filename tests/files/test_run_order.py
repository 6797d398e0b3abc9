"""Runs whose columns give conflicting orders."""

import json
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

from llmrank import InputError, evaluate, pool, read_queries, reading
from llmrank.cli import app

DOCIDS = "abcde"
CORPUS = {docid: f"text {docid}" for docid in DOCIDS}
TOPICS = {"1": "why"}
DISTANCE_ROWS = [
    {"qid": "1", "docid": docid, "rank": rank, "score": rank / 10}
    for rank, docid in enumerate(DOCIDS, 1)
]
DISTANCE_RUNS = {
    "run.trec": "".join("{qid} Q0 {docid} {rank} {score} x\n".format(**r) for r in DISTANCE_ROWS),
    "colbert.tsv": "".join("{qid}\t{docid}\t{rank}\t{score}\n".format(**r) for r in DISTANCE_ROWS),
    "run.csv": pd.DataFrame(DISTANCE_ROWS).to_csv(),
    "sorted_by_score.csv": pd.DataFrame(DISTANCE_ROWS[::-1]).astype({"rank": float}).to_csv(),
    "no_rank.csv": pd.DataFrame(DISTANCE_ROWS).drop(columns="rank").to_csv(),
    "pairs.json": json.dumps({"1": [[row["docid"], row["score"]] for row in DISTANCE_ROWS]}),
    "parallel_lists.jsonl": json.dumps(
        {"qid": 1, "doc_ids": list(DOCIDS), "scores": [row["score"] for row in DISTANCE_ROWS]}
    ),
    "rows.json": json.dumps(DISTANCE_ROWS),
    "list.jsonl": json.dumps(
        {"qid": 1, "hits": [{"id": row["docid"], "score": row["score"]} for row in DISTANCE_ROWS]}
    ),
}


def find_top_docid_by_evaluate(run):
    return next(docid for docid in DOCIDS if evaluate({"1": {docid: 1}}, run, ["P@1"])["P@1"])


def find_top_docid_by_pool(run):
    return next(pool([run, run], 1, queries=TOPICS, corpus=CORPUS)).documents[0].id


def find_top_docid_by_read_queries(run):
    return next(read_queries(run, TOPICS, CORPUS)).documents[0].id


def follow_each_suggested_option(find_top_docid, run):
    """Return the top document under each option that the error names."""
    with pytest.raises(InputError) as error:
        find_top_docid(run)
    top_docids = []
    for role, name in re.findall(r"--column (\w+)=(\w*)", str(error.value)):
        with reading(columns={role: name or None}):
            top_docids.append(find_top_docid(run))
    return top_docids


def make_run(**columns):
    return pd.DataFrame({"qid": "1", "docid": list(DOCIDS), **columns})


each_consumer = pytest.mark.parametrize(
    "find_top_docid",
    [find_top_docid_by_evaluate, find_top_docid_by_pool, find_top_docid_by_read_queries],
)


@each_consumer
@pytest.mark.parametrize("name", DISTANCE_RUNS)
def test_distance_run_error_names_both_orders(tmp_path, name, find_top_docid):
    (tmp_path / name).write_text(DISTANCE_RUNS[name])
    assert follow_each_suggested_option(find_top_docid, tmp_path / name) == ["a", "e"]


def test_distance_selected_as_score_is_rejected():
    run = make_run(rank=range(5), distance=range(5))
    with reading(columns={"score": "distance"}), pytest.raises(InputError, match="increase"):
        find_top_docid_by_pool(run)


def test_one_reversed_query_among_many_is_rejected():
    rows = [
        {"qid": qid, "docid": rank, "rank": rank, "score": rank if qid == 3 else -rank}
        for qid in range(5)
        for rank in range(12)
    ]
    with pytest.raises(InputError, match="row 37: scores increase with rank in query 3"):
        evaluate({"0": {"0": 1}}, rows)


@pytest.mark.parametrize(
    ("columns", "expected_docid"),
    [
        ({"rank": range(5), "score": [5, 4, 3, 2, 1]}, "a"),
        ({"rank": range(5), "score": [5, 4, 4, 4, 4]}, "a"),
        ({"rank": range(5), "score": 1}, "e"),
        ({"rank": 0, "score": range(5)}, "e"),
        ({"score": range(5)}, "e"),
        ({"rank": range(5), "score": [1, 5, 2, 4, 3]}, "b"),
        ({"rank": range(5), "rerank_score": range(5)}, "e"),
        ({"score": [5, 4, 3, 2, 1], "bm25_score": range(5), "original_rank": [2, 1, 3, 4, 0]}, "a"),
        ({"score": [5, 4, 3, 2, 1], "rerank_score": [9, 8, 7, 6, 5], "distance": range(5)}, "a"),
        ({"score": [5, 4, 3, 2, 1], "max_score": 5, "score_kind": "cosine"}, "a"),
    ],
)
def test_unambiguous_run_is_accepted(columns, expected_docid):
    assert find_top_docid_by_evaluate(make_run(**columns)) == expected_docid


@each_consumer
@pytest.mark.parametrize(
    "columns",
    [
        {"score": [5, 4, 3, 2, 1], "rerank_score": range(5)},
        {"score": [5, 4, 3, 2, 1], "ceScore": [1, 3, 2, 0, 9]},
        {"score": [5, 4, 3, 2, 1], "score_2": [1, 3, 2, 0, 9]},
        {"score": [5, 4, 3, 2, 1], "new_rank": [2, 3, 4, 5, 1]},
        {"score": [5, 4, 3, 2, 1], "rank_after": [2, 3, 4, 5, 1]},
        {"score": [5, 4, 3, 2, 1], "rerank_prob": [0.1, 0.3, 0.2, 0, 0.9]},
        {"score": [5, 4, 3, 2, 1], "prediction": [1, 3, 2, 0, 9]},
        {"score": [5, 4, 3, 2, 1], "bge_reranker": [1, 3, 2, 0, 9]},
        {"llm_score": range(5)},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_second_score_column_error_names_both_columns(columns, find_top_docid):
    run = make_run(rank=range(5), **columns)
    assert follow_each_suggested_option(find_top_docid, run) == ["e", "a"]


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("column", [{"rerank_score": range(5)}, {"new_rank": [5, 4, 3, 2, 1]}])
def test_pool_of_one_run_with_texts_asks_which_column(column, is_nested):
    run = make_run(query="why", text=list(DOCIDS), rank=range(5), **column)
    if is_nested:
        run = [{"query": "why", "candidates": run.to_dict("records")}]
    top_docids = follow_each_suggested_option(lambda run: next(pool([run], 1)).documents[0].id, run)
    assert top_docids == ["e", "a"]


@pytest.mark.parametrize("columns", [{"score": None}, {"rank": "score"}])
def test_order_option_leaves_mapping_unchanged(columns):
    with reading(columns=columns):
        assert find_top_docid_by_evaluate({"1": {"a": 1, "c": 3, "b": 2}}) == "c"


def test_column_name_does_not_apply_to_headerless_run(tmp_path):
    (tmp_path / "run.trec").write_text("1 Q0 a 1 0.9 x\n1 Q0 b 2 0.1 x\n")
    with reading(columns={"rank": "score"}):
        assert find_top_docid_by_evaluate(tmp_path / "run.trec") == "a"


def test_order_by_rank_rejects_constant_ranks():
    with reading(columns={"score": None}), pytest.raises(InputError, match="are all equal"):
        find_top_docid_by_evaluate(make_run(rank=0, score=range(5)))


def test_evaluate_command_accepts_suggested_option(tmp_path):
    (tmp_path / "run.trec").write_text(DISTANCE_RUNS["run.trec"])
    (tmp_path / "qrels.txt").write_text("1 0 a 1\n")
    paths = [str(tmp_path / "qrels.txt"), str(tmp_path / "run.trec")]
    result = CliRunner().invoke(app, ["evaluate", *paths, "--json", "--column", "score="])
    assert json.loads(result.stdout)[paths[1]]["nDCG@10"] == 1
