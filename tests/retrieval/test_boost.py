import pickle

import pytest

from llmrank import Boost, Cascade, InputError, LLMRankError, Reranker, rerank_file
from llmrank.core.logits import logit
from llmrank.stages.scoring import Scorer
from tests.helpers import get_ranked_indices, make_mock_reranker, parse_relevance


class TenthsScorer(Scorer):
    async def score(self, context, usage):
        return [logit(parse_relevance(document.text) / 10) for document in context.documents]


def make_offers(*bids):
    return [{"text": f"worth {n}", "bid": bid} for n, bid in zip((8, 4, 1), bids, strict=True)]


@pytest.mark.parametrize("weight", ["bid", lambda document: float(document.metadata["bid"])])
def test_score_is_relevance_times_weight(weight):
    ranking = Cascade([TenthsScorer(), Boost(weight)]).rerank("q", make_offers(0.25, "1", 0))
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert [hit.score for hit in ranking] == pytest.approx([0.4, 0.2, 0], abs=1e-6)


def test_large_weights_keep_order_and_cannot_pass_threshold():
    auction = pickle.loads(pickle.dumps(Cascade([TenthsScorer(), Boost("bid")])))
    ranking = auction.rerank("q", make_offers(2, 5, 90))
    assert get_ranked_indices(ranking) == [2, 1, 0]
    assert 1 >= ranking[0].score > ranking[1].score > ranking[2].score
    assert get_ranked_indices(
        auction.rerank("q", make_offers(2, 5, 90), top_k=2, min_score=0.3)
    ) == [1, 0]


def test_dropped_document_stays_last_and_unjudged():
    ranking = Cascade([TenthsScorer(), (TenthsScorer(), 2), Boost("bid")]).rerank(
        "q", make_offers(1, 1, 1e30)
    )
    assert [(hit.index, hit.judged) for hit in ranking] == [(0, True), (1, True), (2, False)]


@pytest.mark.parametrize("bid", [-1, None, "high", float("nan")])
def test_invalid_weight_error_names_document(bid):
    with pytest.raises(InputError, match=r"document 2: Boost\('bid'\) needs a number"):
        Cascade([TenthsScorer(), Boost("bid")]).rerank("q", make_offers(1, 1, bid))


def test_rank_scores_cannot_be_boosted(provider):
    for stages in ([], [make_mock_reranker(provider, method="sliding")]):
        with pytest.raises(LLMRankError, match="estimates"):
            Cascade([*stages, Boost("bid")]).rerank("q", make_offers(1, 1, 1))


def test_boost_in_fallback_is_not_part_of_job_key(tmp_path):
    scorer, queries = TenthsScorer(), [("q", make_offers(1, 1, 1))]
    scorer.name = "tenths"
    rerank_file(Reranker(scorer), queries, tmp_path / "run.jsonl")
    fallback = Cascade([scorer, Boost(lambda document: document.metadata["bid"])])
    report = rerank_file(Reranker(scorer, fallback=fallback), queries, tmp_path / "run.jsonl")
    assert report.resumed == 1
