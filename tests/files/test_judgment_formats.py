"""Qrels in other tools' formats, and ids that pandas wrote as floats."""

import json

import pandas as pd
import pytest

from llmrank import Retriever, evaluate, pool, read_queries

RUN = [{"qid": "q1", "query": "red dress", "hits": [{"id": "d3"}, {"id": "d1"}, {"id": "d2"}]}]


def make_opensearch_list(*ratings):
    # docs.opensearch.org/docs/search-plugins/search-relevance/judgments, "Importing judgments"
    rows = [{"docId": f"d{number}", "rating": rating} for number, rating in enumerate(ratings, 1)]
    return {"type": "IMPORT_JUDGMENT", "judgmentRatings": [{"query": "red dress", "ratings": rows}]}


OPENSEARCH_LIST = make_opensearch_list("1.000", "1.000", "0.000")
QRELS = {
    "id_lists": {"q1": ["d1", "d2"]},
    "id_list_records": [{"qid": "q1", "relevant_docs": ["d1", "d2"]}],
    "id_list_with_text": [{"qid": "q1", "text": "why", "relevant": ["d1", "d2"]}],
    "parallel_lists": [{"query_id": "q1", "doc_ids": ["d1", "d2", "d3"], "labels": [1, 1, 0]}],
    "object_lists": {"q1": [{"id": "d1", "grade": 1}, {"id": "d2", "grade": 1}]},
    "opensearch": OPENSEARCH_LIST,
    "opensearch_with_description": {**OPENSEARCH_LIST, "description": "June", "querySetId": "7"},
    "opensearch_response": {"took": 1, "hits": {"hits": [{"_source": OPENSEARCH_LIST}]}},
    "elasticsearch": {
        "requests": [{"id": "q1", "ratings": [{"_id": f"d{n}", "rating": 1} for n in (1, 2)]}]
    },
    "llama_index": {"queries": {"q1": "why"}, "corpus": {}, "relevant_docs": {"q1": ["d1", "d2"]}},
}


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("name", QRELS)
def test_evaluate_reads_qrels_format(tmp_path, name, is_file):
    (tmp_path / "qrels.json").write_text(json.dumps(QRELS[name], indent=2))
    expected = evaluate({"q1": {"d1": 1, "d2": 1}}, RUN)["nDCG@10"]
    assert evaluate(tmp_path / "qrels.json" if is_file else QRELS[name], RUN)["nDCG@10"] == expected


def test_evaluate_reads_sets_of_relevant_ids():
    assert evaluate({"q1": {"d1", "d2"}}, RUN, ["RR"])["RR"] == 0.5


@pytest.mark.parametrize("column", ["label", "relevant", "is_relevant"])
def test_evaluate_reads_boolean_grades(tmp_path, column):
    (tmp_path / "qrels.csv").write_text(f"qid,docid,{column}\nq1,d3,False\nq1,d1,TRUE\n")
    assert evaluate(tmp_path / "qrels.csv", RUN, ["RR"])["RR"] == 0.5


def test_fractional_opensearch_ratings_keep_their_ratios():
    expected = evaluate({"q1": {"d1": 8, "d2": 2, "d3": 1}}, RUN)["nDCG@10"]
    qrels = make_opensearch_list("1.0", "0.25", "0.125")
    assert evaluate(qrels, RUN)["nDCG@10"] == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"sep": "\t", "header": False, "index": False}])
def test_float_ids_match_integer_ids(tmp_path, options):
    frame = pd.DataFrame({"qid": [1.0, 1.0], "docid": [7.0, 10.0], "grade": [0, 1]})
    frame.to_csv(tmp_path / "qrels.csv", **options)
    assert evaluate(tmp_path / "qrels.csv", {"1": ["7", "10"]}, ["RR"])["RR"] == 0.5


@pytest.mark.parametrize(
    ("docids", "expected"),
    [
        (["1.0", "20.0"], ["1", "20"]),
        (["1.0", "1.10"], ["1.0", "1.10"]),
        (["01.0", "02.0"], ["01.0", "02.0"]),
        (["1.0", "1"], ["1.0", "1"]),
        ([*(f"{number}.0" for number in range(300)), "2.1"], ["0.0", "1.0"]),
    ],
)
def test_id_column_changes_only_if_every_id_is_a_whole_float(tmp_path, docids, expected):
    (tmp_path / "corpus.tsv").write_text("".join(f"{docid}\ttides\n" for docid in docids))
    assert [
        document.id for document in Retriever(tmp_path / "corpus.tsv").documents[:2]
    ] == expected


@pytest.fixture
def version_run(tmp_path):
    (tmp_path / "run.trec").write_text("1.0 Q0 2.0 1 1 x\n")
    return tmp_path / "run.trec"


def test_run_with_only_whole_versions_joins_corpus_of_versions(version_run):
    [query] = read_queries(version_run, {"1.0": "why", "1.1": "how"}, {"2.0": "old", "2.1": "new"})
    assert (query.id, query.documents[0].id) == ("1.0", "2.0")


def test_pool_finds_texts_of_whole_versions(version_run):
    texts = {"queries": {"1.0": "why", "1.1": "how"}, "corpus": {"2.0": "old", "2.1": "new"}}
    assert next(pool([version_run] * 2, **texts)).documents[0].text == "old"


def test_run_with_only_whole_versions_matches_qrels_of_versions(version_run):
    assert evaluate({"1.0": {"2.0": 1, "2.1": 0}}, version_run, ["RR"])["RR"] == 1
