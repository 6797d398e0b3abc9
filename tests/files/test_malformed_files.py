"""Malformed files give a result or an `InputError`. eval/fuzz_files.py searches for more."""

import json

import pytest

from llmrank import InputError, Retriever, read_queries
from llmrank.files.labels import export_qrels


@pytest.mark.parametrize(
    "html", ["<![x[ y ]]><p>tides", "<meta charset=utf-7><p>tides +2AA-", "<nav>" * 300 + "tides"]
)
def test_corpus_reads_malformed_page(tmp_path, html):
    (tmp_path / "a.html").write_text(html)
    assert Retriever(tmp_path).documents[0].text.startswith("tides")


def test_topics_accept_overlong_character_reference(tmp_path):
    (tmp_path / "topics.xml").write_text(f"<top><num>1<title>tides &#{'9' * 5000};")
    [query] = Retriever({"a": "tides"}).search_many(tmp_path / "topics.xml")
    assert query.text == "tides \ufffd"


def test_run_joins_id_with_lone_surrogate():
    [query] = read_queries({"1": ["\ud800"]}, {"1": "why"}, {"\ud800": "tides"})
    assert query.documents[0].text == "tides"


def test_deeply_nested_field_is_rejected():
    nested = []
    for _ in range(100_000):
        nested = [nested]
    rows = [{"qid": "1", "query": "why", "text": "tides", "nested": nested}]
    with pytest.raises(InputError, match=r"row 1: .* too deeply nested"):
        list(read_queries(rows))


@pytest.mark.parametrize("grade", [None, "high"])
def test_export_qrels_rejects_non_numeric_grade(tmp_path, grade):
    candidate = {"docid": "a", "text": "tides", "score": 1, "judged": True, "grade": grade}
    record = {"format": "llmrank-labels", "version": 1, "qid": "1", "query": "why", "model": "m"}
    record |= {"score_kind": "relevance", "candidates": [candidate]}
    (tmp_path / "labels.jsonl").write_text(json.dumps(record))
    with pytest.raises(InputError, match="query 1: the field 'grade'"):
        export_qrels(tmp_path / "labels.jsonl", tmp_path / "qrels.txt")
