"""Indexes that score every document for a query."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmrank.backends.embedder import Embedder
from llmrank.backends.hub import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from llmrank.backends.languages import is_english
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.retrieval.terms import extract_terms

ScoreArray = NDArray[np.floating[Any]]  # one score per document, in corpus order


class BM25Index:
    """A bm25s index of stemmed words. Unspaced scripts are indexed by characters and bigrams.

    Args:
        passages: The texts to index.
        language: The name of a Snowball stemmer. Only "english" also removes stopwords.

    Raises:
        InputError: `language` has no stemmer, or `passages` contain no terms.
    """

    def __init__(self, passages: list[str], language: str) -> None:
        require_extra("retrieve", "bm25s", "Stemmer")
        import bm25s
        import Stemmer

        if language not in Stemmer.algorithms():
            raise InputError(
                f"`language` must be one of {', '.join(Stemmer.algorithms())}, not {language!r}"
            )
        self._stem_word = Stemmer.Stemmer(language).stemWord
        self._stopwords = set(bm25s.stopwords.STOPWORDS_EN if language == "english" else ())
        vocabulary: dict[str, int] = {}
        term_ids = [
            [vocabulary.setdefault(term, len(vocabulary)) for term in self._extract_terms(passage)]
            for passage in passages
        ]
        if not vocabulary:
            raise InputError(f"`corpus` has no words to index in its {len(passages):,} documents")
        self._index = bm25s.BM25()
        self._index.index((term_ids, vocabulary), show_progress=False)

    def compute_scores(self, queries: list[str]) -> list[ScoreArray]:
        """Return the BM25 scores for each of the `queries`, with -inf if no term matches."""
        term_ids = (self._index.get_tokens_ids(self._extract_terms(query)) for query in queries)
        return [
            np.where(scores > 0, scores, -np.inf)
            for scores in map(self._index.get_scores_from_ids, term_ids)
        ]

    def _extract_terms(self, text: str) -> list[str]:
        return extract_terms(text, self._stem_word, self._stopwords)


class DenseIndex:
    """An embedding index with exact cosine similarity.

    Args:
        passages: The texts to index.
        model: The embedding model, or None to select one by the language of `passages`.
        device: The device for the model, or None to select one automatically.

    Raises:
        InputError: The model's tokenizer does not support the script of `passages`.
    """

    def __init__(self, passages: list[str], model: str | None, device: str | None) -> None:
        model = model or (DEFAULT_EMBEDDER if is_english(passages) else MULTILINGUAL_EMBEDDER)
        self._embedder = Embedder(model, device)
        self._embedder.tokenizer.check_readable("", passages)
        self._embeddings = self._embedder.embed_documents(passages)

    def compute_scores(self, queries: list[str]) -> list[ScoreArray]:
        """Return the cosine similarities for each of the `queries`.

        Raises:
            InputError: The model's tokenizer does not support the script of a query.
        """
        for query in queries:
            self._embedder.tokenizer.check_readable(query, [])
        return list(self._embedder.embed_queries(queries) @ self._embeddings.T)
