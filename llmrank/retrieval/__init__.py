"""First-stage retrieval from a corpus that fits in memory."""

from llmrank.retrieval.retriever import Retriever

__all__ = ["Retriever"]
