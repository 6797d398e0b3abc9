"""Nothing passes a threshold without an estimate."""

import pytest

from eval.provider import MockError
from llmrank import (
    Cascade,
    Client,
    Hit,
    InputError,
    JobError,
    Ranking,
    Reply,
    Reranker,
    RerankError,
    label,
)
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    answer_with_relevance_grades,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    parse_relevance,
)


def reply_with_order(request):
    return "[3] > [2] > [1]"


@pytest.mark.parametrize(
    "options", [{"on_error": "keep"}, {"fallback": Reranker(reply_with_order, method="heats")}]
)
def test_outage_passes_no_document_over_threshold(provider, options):
    provider.answer = lambda prompt: MockError(500)
    with pytest.raises(RerankError):
        make_mock_reranker(provider, method="grade", **options).rerank(
            "q", THREE_PASSAGES, min_score=0.9
        )


def test_method_without_estimates_rejects_threshold_before_any_call(provider):
    with pytest.raises(InputError, match="only restate ranks"):
        make_mock_reranker(provider, method="heats").rerank("q", make_passages(100), min_score=0.5)
    assert provider.calls == 0


@pytest.mark.parametrize("method", ["yes-no", "grade", "groupwise", None])
def test_single_document_gets_estimate(provider, method):
    provider.answer = lambda prompt: (
        answer_with_relevance_grades(prompt) if prompt.labels else answer_as_oracle(prompt)
    )
    assert make_mock_reranker(provider, method=method).rerank("q", ["worth 0"])[0].score == 0


@pytest.mark.parametrize("verdict", ["Yes", "No"])
def test_prefiltered_document_is_marked_dropped_and_never_passes(provider, verdict):
    accepting_prefilter = Reranker(lambda request: "Yes", method="yes-no")
    provider.answer = lambda prompt: verdict
    ranker = make_mock_reranker(
        provider, method="yes-no", prefilter=2, prefilter_model=accepting_prefilter
    )
    dropped = ranker.rerank("q", THREE_PASSAGES)[2]
    assert dropped.index == 2
    assert dropped.score == 0
    assert not dropped.judged
    assert dropped.status == "dropped"
    assert (
        get_ranked_indices(ranker.rerank("q", THREE_PASSAGES, min_score=0.5))
        == [0, 1][: 2 * (verdict == "Yes")]
    )


def test_default_method_grades_every_passage_that_could_pass(provider):
    provider.answer = answer_with_relevance_grades
    documents = [f"worth {index % 10} of {index}" for index in range(100)]
    ranking = make_mock_reranker(provider).rerank("q", documents, min_score=0.5)
    assert sorted(parse_relevance(hit.text) for hit in ranking) == sorted([5, 6, 7, 8, 9] * 10)
    assert all(hit.score >= 0.5 and hit.judged for hit in ranking)
    assert len(make_mock_reranker(provider, min_score=0.5).rerank("q", documents, top_k=7)) == 7


def test_no_relevant_document_gives_empty_result_in_one_round(provider):
    provider.answer = answer_with_relevance_grades
    documents = [f"worth {index % 3} of {index}" for index in range(60)]
    ranking = make_mock_reranker(provider).rerank("q", documents, min_score=0.5)
    assert len(ranking) == 0
    assert not ranking.degraded
    assert ranking.usage.calls == 3


@pytest.mark.parametrize("min_score", [None, 0.5])
def test_order_in_reply_to_request_for_grades_fails(min_score):
    with pytest.raises(RerankError, match="not grades.*method='listwise'"):
        Reranker(reply_with_order).rerank("q", THREE_PASSAGES, min_score=min_score)


@pytest.mark.parametrize("method", [None, "heats", "grade"])
def test_empty_document_ranks_last_with_zero_score(provider, method):
    ranking = make_mock_reranker(provider, method=method).rerank("q", [" ", "worth 1", "worth 2"])
    assert get_ranked_indices(ranking) == [2, 1, 0]
    assert ranking[-1].score == 0


def test_failed_first_stage_gives_no_labels(provider, tmp_path):
    first = Reranker(
        type("Dead", (), {"name": "dead", "complete": lambda *_: "?"})(), on_error="keep"
    )
    with pytest.raises(JobError):
        label(
            Cascade([first, (make_mock_reranker(provider), 2)]),
            [("q", THREE_PASSAGES)],
            tmp_path / "labels.jsonl",
        )


def test_unnamed_client_cannot_use_cache(tmp_path):
    class UnnamedClient(Client):
        async def complete(self, request):
            return Reply("[1] > [2] > [3]")

    with pytest.raises(InputError, match="name"):
        Reranker(UnnamedClient(), cache=tmp_path / "answers.sqlite").rerank("q", THREE_PASSAGES)


def test_client_subclass_gets_retries_and_fallback():
    class FailingClient(Client):
        name, context, errors = "flaky", 4000, [ValueError(), ConnectionError()]

        async def complete(self, request):
            raise self.errors.pop()

    fallback = Reranker(reply_with_order, method="listwise")
    ranking = Reranker(FailingClient(), fallback=fallback).rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [2, 1, 0]
    assert ranking.usage.retries == 1
    assert ranking.degraded


@pytest.mark.parametrize("options", [{"cache": True}, {"rpm": 10}, {"method": "grade"}])
def test_wrapped_reranker_rejects_inapplicable_option(provider, options):
    with pytest.raises(InputError, match="does not apply"):
        Reranker(make_mock_reranker(provider), **options)


def test_rerank_many_keeps_results_after_input_error(provider):
    ranker = make_mock_reranker(provider, method="round-robin")
    with pytest.raises(InputError, match="query 2") as error_info:
        ranker.rerank_many(
            [
                ("a", THREE_PASSAGES),
                ("b", THREE_PASSAGES),
                ("c", make_passages(301)),
                ("d", THREE_PASSAGES),
            ]
        )
    assert [
        ranking and get_ranked_indices(ranking)[0] for ranking in error_info.value.rankings
    ] == [
        1,
        1,
        None,
        1,
    ]


def test_hit_that_passes_scores_at_least_the_threshold():
    hits = [
        Hit(0, None, "a", 0.52, {}, relevance=0.52),
        Hit(1, None, "b", 0.51, {}, relevance=0.58),
    ]
    assert [hit.score for hit in Ranking("q", hits, "relevance").above(0.55)] == [0.58]
