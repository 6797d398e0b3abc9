"""Embedding models and ColBERT."""

import numpy as np
import pytest

from llmrank.backends import cached_embedder, parity
from llmrank.backends.embedder import Embedder, OnnxEmbeddingBackend, TorchEmbeddingBackend
from llmrank.backends.hub import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER, resolve_model_directory
from llmrank.stages.embedding import MMR, ColBERT
from tests.backends.texts import DOCUMENTS, NON_LATIN_SAMPLES, QUERY
from tests.helpers import get_ranked_indices

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def colbert():
    return ColBERT()


def test_onnx_embedder_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    texts = [*DOCUMENTS, " ".join(parity.PASSAGES * 2)]
    expected = SentenceTransformer(str(resolve_model_directory(DEFAULT_EMBEDDER))).encode(texts)
    embedder = Embedder(DEFAULT_EMBEDDER, "cpu")
    assert type(embedder.backend) is OnnxEmbeddingBackend
    assert np.sum(embedder.embed_documents(texts) * expected, axis=1).min() > 0.99


def test_onnx_embedder_falls_back_if_it_disagrees(monkeypatch, cache_directory, tmp_path):
    from sentence_transformers import SentenceTransformer

    from tests.backends.tiny_models import save_classifier

    monkeypatch.setattr(parity, "_SIMILARITY_TOLERANCE", 0)
    model = save_classifier(tmp_path / "model", "bert")
    expected = SentenceTransformer(model, device="cpu").encode(DOCUMENTS, normalize_embeddings=True)
    embedder = Embedder(model, "cpu")
    assert type(embedder.backend) is TorchEmbeddingBackend
    np.testing.assert_allclose(embedder.embed_documents(DOCUMENTS), expected, atol=1e-6)


def test_onnx_colbert_matches_reference(colbert):
    from llmrank.backends.late_interaction import OnnxTokenBackend, TorchTokenBackend

    backend = colbert.warm_up()._vectors._embedder.backend
    assert type(backend) is OnnxTokenBackend
    actual = np.concatenate(backend.embed_texts(DOCUMENTS, is_query=False))
    expected = np.concatenate(TorchTokenBackend.embed_texts(backend, DOCUMENTS, is_query=False))
    assert np.sum(actual * expected, axis=1).mean() > 0.99


def test_colbert_caches_documents_up_to_byte_limit(colbert, monkeypatch):
    backend, embedded_documents = colbert.warm_up()._vectors._embedder.backend, []
    embed_texts = backend.embed_texts

    def record_documents(texts, is_query):
        embedded_documents.extend([] if is_query else texts)
        return embed_texts(texts, is_query)

    monkeypatch.setattr(backend, "embed_texts", record_documents)
    texts = [f"{text} That is all." for text in DOCUMENTS]
    assert get_ranked_indices(colbert.rerank(QUERY, texts))[0] == 2
    assert get_ranked_indices(colbert.rerank("yellow fruit", texts))[0] == 0
    assert sorted(embedded_documents) == sorted(texts)
    monkeypatch.setattr(cached_embedder, "_MAX_CACHE_BYTES", 0)
    colbert.rerank(QUERY, ["Another text."])
    colbert.rerank(QUERY, texts)
    assert len(embedded_documents) == 7


def test_colbert_leaves_unreadable_document_unjudged(colbert):
    ranking = colbert.rerank(QUERY, [NON_LATIN_SAMPLES["Russian"][2], *DOCUMENTS])
    assert [hit.index for hit in ranking if not hit.judged] == [0]
    assert ranking.degraded


def test_mmr_selects_model_by_language():
    query, irrelevant, relevant = NON_LATIN_SAMPLES["Russian"]
    ranking = MMR(diversity=0.6).rerank(query, [relevant, f"{relevant} Это так.", irrelevant])
    assert get_ranked_indices(ranking)[1] == 2
    assert ranking.model == f"mmr:{MULTILINGUAL_EMBEDDER}"
