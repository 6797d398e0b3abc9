"""BM25, dense and hybrid retrieval."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from llmrank.core.documents import Document, Query
from llmrank.core.errors import InputError, check_count
from llmrank.files.sources import Source, get_source_name
from llmrank.files.texts import read_corpus, read_topics
from llmrank.retrieval.indexes import BM25Index, DenseIndex, ScoreArray

MAX_DOCUMENT_COUNT = 1_000_000
_RRF_K = 60  # Cormack et al., 2009
_FUSION_DEPTH = 1000
_QUERY_BATCH_SIZE = 32


class Retriever:
    """An in-memory index of up to a million documents. A larger corpus needs a search engine.

    Args:
        corpus: A file, a directory, a dataset, an iterable of records, or a mapping of ids to
            texts.
        method: "bm25", "dense", or "hybrid" for the reciprocal rank fusion of both.
        model: The embedding model. The default depends on the language of the corpus.
        language: The language of BM25's stemmer.
        device: The device for the embedding model. By default it is selected automatically.

    Attributes:
        documents: The documents, in corpus order.

    Raises:
        InputError: `method` or `language` is unknown, or `corpus` is invalid, empty, too large,
            or has duplicate ids.
    """

    def __init__(
        self,
        corpus: Source,
        method: Literal["bm25", "dense", "hybrid"] = "bm25",
        *,
        model: str | None = None,
        language: str = "english",
        device: str | None = None,
    ) -> None:
        if method not in ("bm25", "dense", "hybrid"):
            raise InputError(f"`method` must be 'bm25', 'dense' or 'hybrid', not {method!r}")
        self.documents = list(islice(read_corpus(corpus), MAX_DOCUMENT_COUNT + 1))
        if not 0 < len(self.documents) <= MAX_DOCUMENT_COUNT:
            raise InputError(
                f"`corpus` must have 1 to {MAX_DOCUMENT_COUNT:,} documents, "
                f"but {get_source_name(corpus)} has {'more' if self.documents else 'none'}"
            )
        [(docid, count)] = Counter(document.id for document in self.documents).most_common(1)
        if count > 1:
            raise InputError(f"{get_source_name(corpus)} has {count} documents with the id {docid}")
        self._indexes: dict[str, BM25Index | DenseIndex] = {}
        if method != "dense":
            titled_texts = [
                f"{document.metadata.get('title') or ''} {document.text}"
                for document in self.documents
            ]
            self._indexes["bm25"] = BM25Index(titled_texts, language)
        if method != "bm25":
            passages = [document.passage for document in self.documents]
            self._indexes["dense"] = DenseIndex(passages, model, device)

    def search(self, query: str, top_k: int = 100) -> list[Document]:
        """Retrieve the documents for one query.

        Args:
            query: The query text.
            top_k: The maximum number of documents.

        Returns:
            The documents, best first. Their metadata has the final `score`, and the score of each
            index under `bm25` and `dense`.

        Raises:
            InputError: `query` is invalid, or `top_k` is not a positive integer.
        """
        return next(self.search_many({"0": query}, top_k)).documents

    def search_many(self, queries: Source | Mapping[str, str], top_k: int = 100) -> Iterator[Query]:
        """Retrieve the documents for many queries.

        Args:
            queries: A file of queries, an iterable of them, or a mapping of ids to texts.
            top_k: The maximum number of documents per query.

        Yields:
            Each query with its candidates, as input for `rerank_many`, `rerank_file` or `label`.

        Raises:
            InputError: `queries` is invalid, or `top_k` is not a positive integer.
        """
        check_count("top_k", top_k)
        topics = iter(read_topics(queries).items())
        while batch := dict(islice(topics, _QUERY_BATCH_SIZE)):
            batch_scores = {
                name: index.compute_scores(list(batch.values()))
                for name, index in self._indexes.items()
            }
            for position, (qid, text) in enumerate(batch.items()):
                scores_by_method = {name: scores[position] for name, scores in batch_scores.items()}
                yield Query(qid, text, self._select_top_documents(scores_by_method, top_k))

    def _select_top_documents(
        self, scores_by_method: dict[str, ScoreArray], top_k: int
    ) -> list[Document]:
        [final_scores, *other_scores] = scores_by_method.values()
        if other_scores:  # reciprocal rank fusion
            final_scores = np.zeros(len(self.documents))
            for scores in scores_by_method.values():
                ranked_indices = _find_top_indices(scores, max(top_k, _FUSION_DEPTH))
                final_scores[ranked_indices] += 1 / (_RRF_K + 1 + np.arange(len(ranked_indices)))
        results = []
        for index in _find_top_indices(final_scores, top_k):
            document = self.documents[index]
            method_scores = {
                name: float(scores[index]) if scores[index] > -np.inf else 0.0
                for name, scores in scores_by_method.items()
            }
            metadata = {**document.metadata, **method_scores, "score": float(final_scores[index])}
            results.append(replace(document, metadata=metadata))
        return results


def _find_top_indices(scores: ScoreArray, count: int) -> NDArray[np.intp]:
    """Return the indices of the `count` highest finite `scores`, with ties in corpus order."""
    threshold = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    indices = np.flatnonzero((scores >= threshold) & np.isfinite(scores))
    return indices[np.argsort(-scores[indices], kind="stable")][:count]
