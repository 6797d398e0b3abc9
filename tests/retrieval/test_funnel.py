"""First-stage retrieval, and the stages other than LLMs and cross-encoders."""

import pytest

from llmrank import MMR, Cascade, InputError, Reranker, Retriever, evaluate, read_queries
from tests.helpers import MINILM, get_ranked_indices, run_cli

CORPUS = {
    "cat": "A kitten was sleeping on the rug.",
    "car": "Cars need their engines serviced every year.",
    "empty": "",
    "zh": "北京是中国的首都。",
    "zh2": "熊猫喜欢吃竹子。",
}


def test_bm25_stems_english():
    documents = Retriever(CORPUS).search("servicing an engine")
    assert [document.id for document in documents] == ["car"]


def test_bm25_tokenizes_chinese():
    assert Retriever(CORPUS).search("熊猫吃什么")[0].id == "zh2"


@pytest.mark.parametrize("query", ["the", "unheard"], ids=["stopword", "unknown_term"])
def test_bm25_returns_nothing_without_matching_term(query):
    assert Retriever(CORPUS).search(query) == []


@pytest.mark.model
def test_hybrid_search_uses_reciprocal_rank_fusion():
    first, second = Retriever(CORPUS, "hybrid").search("young cat sleeping", 2)
    assert first.id == "cat"
    assert first.metadata["score"] == 2 / 61
    assert second.metadata["score"] == 1 / 62
    assert {"bm25", "dense"} <= first.metadata.keys()


def test_retriever_rejects_duplicate_ids():
    with pytest.raises(InputError, match="2 documents with the id a"):
        Retriever([{"id": "a", "text": "one"}, {"id": "a", "text": "two"}])


@pytest.mark.slow
def test_retrieve_command_reaches_expected_ndcg_on_cranfield(data, tmp_path):
    for name in ("run.trec", "candidates.jsonl"):
        assert (
            run_cli("retrieve", data / "cranfield", "-o", tmp_path / name, "-k", 10).returncode == 0
        )
        ndcg = evaluate(data / "cranfield", tmp_path / name)["nDCG@10"]
        assert ndcg == pytest.approx(0.388, abs=0.001)
    assert len(list(read_queries(tmp_path / "candidates.jsonl"))) == 225


@pytest.mark.model
def test_colbert_ranks_relevant_documents_first():
    documents = ["Bananas are yellow.", "", "Paris is the capital of France.", "France has cheese."]
    ranking = Reranker("colbert:colbert-ir/colbertv2.0").rerank("capital of France", documents)
    assert get_ranked_indices(ranking)[:2] == [2, 3]


@pytest.mark.model
def test_colbert_rejects_cross_encoder_checkpoint():
    with pytest.raises(InputError, match="not a late-interaction"):
        Reranker(MINILM.replace("cross-encoder:", "colbert:")).warm_up()


@pytest.mark.model
def test_mmr_demotes_near_duplicate():
    documents = [
        "Apples are a healthy fruit.",
        "Apples are a healthy fruit!",
        "Kale is one of the healthiest foods that you can eat.",
    ]
    assert get_ranked_indices(MMR(diversity=0).rerank("healthy fruit", documents))[2] == 2
    assert get_ranked_indices(MMR(diversity=0.7).rerank("healthy fruit", documents))[1] == 2
    cascade = Cascade([Reranker(MINILM), MMR(diversity=1)])
    assert get_ranked_indices(cascade.rerank("healthy fruit", documents))[1] == 2
