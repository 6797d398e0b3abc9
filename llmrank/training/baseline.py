"""The stock models that a student starts from or is compared with, and how they are run."""

from collections.abc import Sequence

from llmrank.backends import hub
from llmrank.backends.languages import is_english
from llmrank.core.documents import Document, Query
from llmrank.core.loop import run_blocking
from llmrank.core.tokens import UnreadableTextError
from llmrank.core.usage import Usage
from llmrank.reranker import Reranker
from llmrank.stages.base import Stage
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.local_scorer import LocalScorer


def select_default_model(queries: Sequence[Query]) -> str:
    """Return the name of the default cross-encoder for the language of `queries`."""
    return hub.DEFAULT_CROSS_ENCODER if _are_english(queries) else hub.MULTILINGUAL_CROSS_ENCODER


def select_embedder(queries: Sequence[Query]) -> str:
    """Return the name of the default embedding model for the language of `queries`."""
    return hub.DEFAULT_EMBEDDER if _are_english(queries) else hub.MULTILINGUAL_EMBEDDER


def _are_english(queries: Sequence[Query]) -> bool:
    return is_english(get_first_passages(queries)) and is_english([query.text for query in queries])


def load_reranker(model_name: str, device: str | None) -> CrossEncoder:
    """Return the cross-encoder `model_name` on `device`, warmed up so that it can be timed."""
    return CrossEncoder(model_name, device).warm_up()


def load_default_reranker(device: str | None) -> Stage:
    """Return `Reranker()` on `device`, with its English models loaded, or raise `FatalError`."""
    reranker = Reranker(device=device)
    run_blocking(reranker.prepare())
    return reranker


def rank_documents(reranker: Stage, query: str, documents: Sequence[Document]) -> list[int]:
    """Return the indices of `documents`, best first, as `reranker` ranks them for `query`.

    If its tokenizer does not support the text's script, the input order is returned.
    """
    try:
        return [hit.index for hit in reranker.rerank(query, documents)]
    except UnreadableTextError:
        return list(range(len(documents)))


def score_documents(scorer: LocalScorer, queries: Sequence[Query]) -> list[float]:
    """Return the raw score of each document of each of `queries`, or raise `FatalError`."""
    scorer.warm_up()
    scores: list[float] = []
    for query in queries:
        context = scorer.create_submission(query.text, query.documents).context
        scores += run_blocking(scorer.score_without_checks(context, Usage()))
    return scores


def get_first_passages(queries: Sequence[Query]) -> list[str]:
    """Return the first passage of each of `queries`, as a sample of the corpus's language."""
    return [query.documents[0].passage for query in queries]
