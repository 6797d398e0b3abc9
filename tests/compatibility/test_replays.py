"""Real models' recorded replies on TREC DL19 must give the rankings that commit 7744885 gave."""

import hashlib
import json
from collections import defaultdict

import pytest

from eval.follow_ups import RecordedJudge
from llmrank import evaluate, read_queries
from tests.helpers import make_mock_reranker


def replay_queries(provider, directory, name, minilm_depth=None, top_k=None, **options):
    """Return the ranking of each query. It must send every recorded window, and no other.

    Follow-up questions were never recorded. `RecordedJudge` answers them from GPT-4o's grades.
    """
    reranker = make_mock_reranker(provider, hedge=False, retries=0, **options)
    provider.answer, rankings = (judge := RecordedJudge(directory, name)), {}
    for query_id, query_text, documents in read_candidates(directory, minilm_depth):
        judge.select_query(query_id, documents)
        rankings[query_id] = reranker.rerank(query_text, documents, top_k)
        assert not any(judge.replies.values())
    return rankings


def read_candidates(directory, minilm_depth):
    """Yield each query with BM25's candidates, or with MiniLM's top `minilm_depth` of them."""
    minilm_ids = defaultdict(list)
    for line in (directory / "runs" / "minilm.trec").read_text().splitlines():
        query_id, _, document_id, *_ = line.split()
        minilm_ids[query_id].append(document_id)
    for query in read_queries(directory / "bm25.jsonl"):
        documents = {document.id: document for document in query.documents}
        selected_ids = minilm_ids[query.id][:minilm_depth] if minilm_depth else documents
        yield query.id, query.text, [documents[document_id] for document_id in selected_ids]


def compute_digest(rankings):
    orders = {query_id: [hit.id for hit in ranking] for query_id, ranking in rankings.items()}
    return hashlib.sha256(json.dumps(orders, sort_keys=True).encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("name", "options", "minilm_depth", "expected_ndcg", "expected_digest"),
    [
        (
            "replies/rankvicuna",
            {"method": "sliding", "prompt": "rankzephyr"},
            None,
            0.6682,
            "6d80082279a02384",
        ),
        ("llm-replies/graded", {"top_k": 10}, None, 0.759, "370ff71c0f073a0d"),
        ("llm-replies/sliding", {"method": "sliding"}, None, 0.754, "535a9d7d9d0b3b95"),
        ("llm-replies/minilm-top20", {}, 20, 0.763, "5b25946af5e6678c"),
    ],
    ids=["rankvicuna", "graded", "sliding", "minilm-top20"],
)
def test_replay_reproduces_rankings(
    name, options, minilm_depth, expected_ndcg, expected_digest, provider, data
):
    directory = data / "dl19"
    rankings = replay_queries(provider, directory, name, minilm_depth, **options)
    ndcg = evaluate(directory / "qrels.txt", rankings)["nDCG@10"]
    assert ndcg == pytest.approx(expected_ndcg, abs=5e-4)
    assert compute_digest(rankings) == expected_digest


def test_follow_ups_keep_quality_and_give_every_document_an_estimate(provider, data):
    rankings = replay_queries(provider, data / "dl19", "llm-replies/graded")
    assert evaluate(data / "dl19" / "qrels.txt", rankings)["nDCG@10"] >= 0.755
    assert all(hit.relevance is not None for ranking in rankings.values() for hit in ranking)
