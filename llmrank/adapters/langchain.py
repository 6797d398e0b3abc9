"""A LangChain document compressor."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from llmrank.adapters import get_evidence_metadata, get_status_metadata, resolve_options
from llmrank.core.environment import require_extra
from llmrank.core.ranking import Hit, Ranking
from llmrank.stages.base import QueryLike, Stage

require_extra("langchain", "langchain_core")

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document

from llmrank.adapters.options_model import AdapterModel


class LLMRankCompressor(AdapterModel, BaseDocumentCompressor):
    """Reranks LangChain documents.

    Args:
        reranker: The reranker to run.
        top_k: How many documents to return. By default, all.
        **options: The per-query options of `rerank`, except `trace`.

    Raises:
        InputError: An argument is unknown or invalid.
    """

    if TYPE_CHECKING:  # type checkers cannot see the fields of `AdapterModel`

        def __init__(self, *, reranker: Stage, top_k: int | None = None, **options: Any): ...

    def compress_documents(
        self,
        documents: Sequence[Document],
        query: QueryLike,
        callbacks: Callbacks = None,
        **options: Any,
    ) -> list[Document]:
        """Order `documents` by their relevance to `query`.

        Args:
            documents: The candidates. They are not modified.
            query: A string, or a list of chat messages.
            callbacks: Part of LangChain's interface, and unused.
            **options: `top_k` and per-query options that override the compressor's for this call.

        Returns:
            Copies of the documents, best first, with `relevance_score` in their metadata. With
            evidence, the content is the excerpt, and the metadata has `rerank_spans`.

        Raises:
            InputError: An argument is invalid.
            RerankError: A judgment failed, or the result is empty while documents are unjudged.
        """
        ranking = self.reranker.rerank(query, documents, **resolve_options(self, **options))
        return _copy_ranked_documents(ranking)

    async def acompress_documents(
        self,
        documents: Sequence[Document],
        query: QueryLike,
        callbacks: Callbacks = None,
        **options: Any,
    ) -> list[Document]:
        """Like `compress_documents`, with the same arguments, result and errors, but async."""
        ranking = await self.reranker.arerank(query, documents, **resolve_options(self, **options))
        return _copy_ranked_documents(ranking)


def _copy_ranked_documents(ranking: Ranking) -> list[Document]:
    status_metadata = get_status_metadata(ranking)

    def copy_document(hit: Hit) -> Document:
        document: Document = hit.document
        metadata = {**(document.metadata or {}), "relevance_score": hit.score}  # a tool's is None
        content = {} if hit.excerpt is None else {"page_content": hit.excerpt}
        return document.model_copy(
            update={"metadata": metadata | status_metadata | get_evidence_metadata(hit), **content}
        )

    return list(map(copy_document, ranking))
