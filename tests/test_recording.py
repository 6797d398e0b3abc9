"""What `record` stores of a query."""

import pickle

import pytest

from eval.provider import MockError
from llmrank import (
    Boost,
    Cascade,
    InputError,
    Query,
    Reranker,
    Scorer,
    compare,
    label,
    rerank_file,
)
from llmrank.evaluation.agreement import agreement
from llmrank.files.candidates import read_queries
from llmrank.files.labels import export_qrels, read_labels
from llmrank.files.recorded_files import flush_records
from llmrank.files.trec import read_qrels
from tests.helpers import (
    THREE_PASSAGES,
    answer_with_relevance_grades,
    fail_on_text,
    make_mock_reranker,
    make_passages,
    parse_relevance,
    read_jsonl,
    script_responses,
)


class RelevanceScorer(Scorer):
    async def score(self, context, usage):
        return [parse_relevance(document.text) / 10 for document in context.documents]


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "traffic"


@pytest.fixture
def create_reranker(provider, directory):
    return lambda *model, **options: make_mock_reranker(
        provider, *model, record=directory, **options
    )


def read_traffic(directory):
    flush_records()
    return list(read_labels(directory)) if any(directory.iterdir()) else []


def get_column(record, name):
    return [candidate[name] for candidate in record["candidates"]]


def select_relevances(record, flag):
    return [parse_relevance(item["text"]) for item in record["candidates"] if item[flag]]


def test_record_equals_label_with_two_more_fields(create_reranker, provider, directory, tmp_path):
    provider.answer = answer_with_relevance_grades
    documents = [{"id": i, "text": f"worth {i}", "owner": "private"} for i in (3, 9, 6)]
    queries = [Query("q1", "why", documents)]
    create_reranker().rerank_many(queries)
    label_input = [{"qid": "q1", "query": "why", "candidates": documents}]
    label(make_mock_reranker(provider), label_input, tmp_path / "labels.jsonl")
    [expected] = read_jsonl(tmp_path / "labels.jsonl")
    for candidate in expected["candidates"]:
        candidate["outranked"] = False
    assert read_traffic(directory) == [expected | {"instruction": ""}]


def test_missing_ids_are_digests_of_the_texts(create_reranker, directory):
    create_reranker().rerank("q0", ["worth 9"])
    [record] = read_traffic(directory)
    assert record["qid"] == "341c0a3e67c31467"
    assert get_column(record, "docid") == ["c54e56b14a09ecac"]


def test_candidates_beyond_top_k_are_outranked(create_reranker, provider, directory):
    provider.answer = answer_with_relevance_grades
    create_reranker().rerank("q", make_passages(10), top_k=3)
    [record] = read_traffic(directory)
    assert select_relevances(record, "judged") == [9, 8, 7]
    assert sorted(select_relevances(record, "outranked")) == list(range(7))


@pytest.mark.parametrize(
    ("min_score", "expected_grades"), [(None, [3, 0, 0]), (0.1, [3, 0, 0]), (0.7, [3, -1, -1])]
)
def test_omission_is_grade_zero_only_without_higher_threshold(
    create_reranker, provider, directory, min_score, expected_grades
):
    provider.answer = lambda prompt: prompt.format_ranking([1], [0, 9, 0])
    create_reranker().rerank("q", THREE_PASSAGES, min_score=min_score)
    assert get_column(read_traffic(directory)[0], "grade") == expected_grades


@pytest.mark.parametrize("effort", ["low", "medium"])
def test_tournament_records_only_true_pairs(create_reranker, directory, effort):
    create_reranker(method="listwise", effort=effort).rerank("q", make_passages(100))
    [record] = read_traffic(directory)
    judged, outranked = (select_relevances(record, flag) for flag in ("judged", "outranked"))
    assert len(judged) >= 8
    assert len(outranked) >= 40
    assert judged == sorted(judged, reverse=True)
    assert max(outranked) < min(judged)


@pytest.mark.parametrize("is_nested", [False, True])
def test_prefiltered_candidates_keep_their_input_rank(
    create_reranker, provider, directory, is_nested
):
    provider.answer = answer_with_relevance_grades
    if is_nested:
        reranker = Cascade([RelevanceScorer(), (create_reranker(), 2)])
    else:
        reranker = create_reranker(prefilter=2, prefilter_model=RelevanceScorer())
    reranker.rerank("q", ["worth 1", "worth 1", " ", "worth 6", "worth 9"], deduplicate=True)
    [record] = read_traffic(directory)
    assert record["model"] == "openai:gpt-6-luna"
    assert get_column(record, "input_rank") == [4, 3, 0, 1, 2]
    assert get_column(record, "grade") == [3, 2, -1, -1, -1]
    assert not any(get_column(record, "outranked"))


def test_scores_exclude_boost(provider, directory):
    provider.answer = answer_with_relevance_grades
    cascade = Cascade([make_mock_reranker(provider), Boost("bid")])
    documents = [{"text": "worth 3", "bid": 2}, {"text": "worth 9", "bid": 0.1}]
    Reranker(cascade, record=directory).rerank("q", documents)
    assert get_column(read_traffic(directory)[0], "score") == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize("options", [{}, {"prefilter": 3, "prefilter_model": RelevanceScorer()}])
def test_scores_exclude_fusion(create_reranker, directory, options):
    create_reranker(method="fused", **options).rerank("q", THREE_PASSAGES)
    assert get_column(read_traffic(directory)[0], "score") == [1, 1, 0]


def test_cascade_records_only_its_last_llm(provider, directory):
    stages = [make_mock_reranker(provider, f"openai:{name}") for name in ("first", "last")]
    Reranker(Cascade(stages), record=directory).rerank("q", THREE_PASSAGES)
    assert [record["model"] for record in read_traffic(directory)] == ["openai:last"]


def test_each_subquery_gets_its_own_record(create_reranker, directory):
    create_reranker().rerank_many([Query("q1", "a and b", THREE_PASSAGES, ["a", "b"])])
    records = read_traffic(directory)
    assert sorted(record["query"] for record in records) == ["a", "b"]
    assert len({record["qid"] for record in records}) == 2


def test_repeated_query_is_recorded_again_only_with_new_evidence(create_reranker, directory):
    reranker = create_reranker()
    for options in [{"top_k": 1}, {}, {}, {"top_k": 2}, {"instruction": "Prefer news."}]:
        reranker.rerank("q", THREE_PASSAGES, **options)
    records = read_traffic(directory)
    assert [sum(get_column(record, "judged")) for record in records] == [1, 3, 3]
    assert [record["instruction"] for record in records] == ["", "", "Prefer news."]


def test_rerank_api_scores_are_recorded(create_reranker, provider, directory):
    results = [{"index": 0, "relevance_score": 0.2}, {"index": 1, "relevance_score": 0.9}]
    provider.answer = script_responses({"results": results})
    create_reranker("cohere:m").rerank("q", ["a", "b"])
    assert get_column(read_traffic(directory)[0], "score") == pytest.approx([0.9, 0.2])


def test_failed_window_is_not_a_label(create_reranker, provider, directory):
    provider.answer = fail_on_text("worth 39")
    create_reranker(on_error="keep").rerank("q", make_passages(40))
    judged = select_relevances(read_traffic(directory)[0], "judged")
    assert len(judged) == 20
    assert 39 not in judged


def test_fallback_result_is_not_recorded(create_reranker, provider, directory):
    provider.answer = script_responses(MockError(401))
    ranking = create_reranker(fallback=create_reranker("openai:other")).rerank("q", THREE_PASSAGES)
    assert ranking.model == "openai:other"
    assert read_traffic(directory) == []


def test_dry_run_and_comparison_are_not_recorded(create_reranker, directory, tmp_path):
    reranker, queries = create_reranker().warm_up(), [("q", THREE_PASSAGES)]
    rerank_file(reranker, queries, tmp_path / "run.jsonl", dry_run=True)
    compare({"llm": reranker}, {"0": {"1": 1}}, queries)
    assert read_traffic(directory) == []
    rerank_file(reranker, queries, tmp_path / "run.jsonl")
    assert len(read_traffic(directory)) == 1


def test_record_rate_selects_same_queries_in_every_reranker(provider, tmp_path):
    samples = []
    for directory in (tmp_path / "a", tmp_path / "b"):
        reranker = make_mock_reranker(provider, record=directory, record_rate=0.25)
        reranker.rerank_many([(f"question {index}", ["worth 1"]) for index in range(40)])
        samples.append({record["query"] for record in read_traffic(directory)})
    assert 5 <= len(samples[0]) <= 15
    assert samples[0] == samples[1]


def test_lone_surrogates_are_replaced(create_reranker, directory):
    create_reranker().rerank("q\ud800", [{"id": "d\ud800", "text": "worth 1 \udfff"}])
    [record] = read_traffic(directory)
    assert "".join([record["query"], *get_column(record, "docid")]).encode()


def test_record_leaves_fingerprint_unchanged(create_reranker, provider):
    rerankers = [create_reranker(record_rate=0.5), make_mock_reranker(provider)]
    first, second = (reranker.warm_up().get_fingerprint() for reranker in rerankers)
    assert first.compute_digest() == second.compute_digest()


def test_pickled_reranker_keeps_its_directory(provider, directory, monkeypatch):
    monkeypatch.chdir(directory.parent)
    pickled_reranker = pickle.dumps(make_mock_reranker(provider, record=directory.name))
    monkeypatch.chdir(directory)
    pickle.loads(pickled_reranker).rerank("q", THREE_PASSAGES)
    assert len(read_traffic(directory)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "local", "record": "traffic"}, "LLM or a rerank API"),
        ({"model": RelevanceScorer(), "record": "traffic"}, "LLM or a rerank API"),
        ({"record": __file__}, "must be a writable directory"),
        ({"record": ""}, "empty string"),
        ({"record": True}, "record must be a string or a path"),
        ({"record": "traffic", "record_rate": 10}, "from 0 to 1"),
        ({"record_rate": 0.5}, "requires `record`"),
    ],
)
def test_invalid_options_raise_input_error(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        Reranker(**{"model": "vllm:m"} | options)
    assert list(tmp_path.iterdir()) == []


def test_readers_take_latest_record_of_each_query(create_reranker, provider, directory, tmp_path):
    reranker = create_reranker()
    provider.answer = answer_with_relevance_grades
    for grades in ([9, 0, 0, 0], [6, 9, 9, 3]):
        documents = [
            {"id": docid, "text": f"worth {grade} {docid}"}
            for docid, grade in zip("abcb", grades, strict=True)
        ]
        reranker.rerank_many([Query("q1", "why", documents)])
    expected_qrels = {"q1": {"a": 2, "b": 3, "c": 3}}
    export_qrels(directory, tmp_path / "model.qrels")
    assert read_qrels(tmp_path / "model.qrels") == expected_qrels
    assert read_qrels(directory) == expected_qrels
    assert agreement(directory, {"q1": {"b": 3}})["nDCG@10"] == 1
    [query] = read_queries(directory)
    assert [document.id for document in query.documents] == ["a", "b", "c"]
