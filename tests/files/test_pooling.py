"""Pooling the top results of several runs."""

import pytest

from llmrank import InputError, pool

CORPUS = {docid: f"text {docid}" for docid in "abcde"}
TOPICS = {"1": "why", "2": "how"}
FIRST_RUN = {"1": list("abc"), "2": list("ab")}
SECOND_RUN = {"1": list("dae"), "2": list("ba")}


def join_docids(queries):
    return {query.id: "".join(document.id for document in query.documents) for query in queries}


def make_run_with_texts(texts_by_docid):
    hits = [{"id": docid, "text": text} for docid, text in texts_by_docid.items()]
    return [{"qid": 1, "query": "why", "hits": hits}]


@pytest.mark.parametrize("runs", [[FIRST_RUN, SECOND_RUN], [SECOND_RUN, FIRST_RUN]])
def test_pool_is_independent_of_run_order(runs):
    assert join_docids(pool(runs, 2, queries=TOPICS, corpus=CORPUS)) == {"1": "adb", "2": "ab"}


def test_pool_truncates_single_run_to_depth():
    queries = pool([FIRST_RUN], 2, queries=TOPICS, corpus=CORPUS)
    assert join_docids(queries) == {"1": "ab", "2": "ab"}


@pytest.mark.parametrize("runs", [[FIRST_RUN], [FIRST_RUN, SECOND_RUN]])
@pytest.mark.parametrize(("among", "expected_qid"), [(None, "1"), ({"how": 1}, "2")])
def test_pool_applies_limit_after_filter(runs, among, expected_qid):
    queries = pool(runs, queries=TOPICS, corpus=CORPUS, limit=1, among=among)
    assert [query.id for query in queries] == [expected_qid]


def test_pool_takes_missing_texts_from_another_run():
    [query] = pool([{"1": ["e"]}, make_run_with_texts(CORPUS)], 1)
    assert [document.text for document in query.documents] == ["text a", "text e"]


def test_pool_rejects_document_without_text():
    with pytest.raises(InputError, match="document z of query 1 has no text"):
        pool([{"1": ["z"]}, make_run_with_texts(CORPUS)])


def test_pool_rejects_conflicting_texts():
    with pytest.raises(InputError, match="document a of query 1 has different texts"):
        pool([make_run_with_texts(CORPUS), make_run_with_texts({"a": "something else"})])


def test_pool_resolves_conflicting_texts_from_corpus():
    runs = [make_run_with_texts({"a": "one"}), make_run_with_texts({"a": "another"})]
    [query] = pool(runs, corpus=CORPUS)
    assert query.documents[0].text == "text a"


def test_pool_rejects_runs_with_disjoint_query_ids():
    with pytest.raises(InputError, match="no query id in common"):
        pool([make_run_with_texts(CORPUS), {"one": ["a"]}])
