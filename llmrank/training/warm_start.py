"""Self-distillation of an embedding model's similarity scores into its new scoring head.

A new head is randomly initialized, and an LLM's few thousand labels are too expensive to spend on
lexical matching. The model's embeddings supply those targets at no cost, for any number of pairs.
"""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from llmrank.backends.embedder import Embedder
from llmrank.core.documents import Document, Query
from llmrank.training.examples import TrainingExample

_RANK_STRATA = ((0, 2), (2, 12), (12, 50), (50, 200))  # a list has one passage from each
_LISTS_PER_QUERY = 4
_MAX_LIST_COUNT = 25_000
_SIMILARITY_SCALE = 12.0  # logits per unit of cosine similarity


def is_embedding_model(model_directory: Path) -> bool:
    """Return whether `model_directory` has a sentence-transformers pooling module."""
    return any(model_directory.glob("*_Pooling"))


def create_warm_start_examples(
    model_directory: Path, examples: Sequence[TrainingExample], device: str | None, seed: int
) -> list[TrainingExample]:
    """Return lists of passages whose targets are an embedding model's cosine similarities.

    Args:
        model_directory: The embedding model.
        examples: The source of the queries and the passages. Their targets are not used.
        device: The device that computes the embeddings, or None for the best one available.
        seed: Determines which passages are sampled.
    """
    embedder, rng = Embedder(str(model_directory), device), random.Random(seed)
    examples = examples[: _MAX_LIST_COUNT // _LISTS_PER_QUERY]
    passages = sorted({passage for example in examples for passage in example.passages[:10]})
    passage_vectors = embedder.embed_documents(passages)
    query_texts = [example.query.text for example in examples]
    warm_start_examples = []
    for text, query_vector in zip(query_texts, embedder.embed_queries(query_texts), strict=True):
        similarities = passage_vectors @ query_vector
        order = np.argsort(-similarities)
        for _ in range(_LISTS_PER_QUERY):
            indices = [
                rng.choice(order[start:end]) for start, end in _RANK_STRATA if start < len(order)
            ]
            logits = [_SIMILARITY_SCALE * (float(similarities[index]) - 0.5) for index in indices]
            query = Query("", text, [Document(passages[index]) for index in indices])
            warm_start_examples.append(TrainingExample(query, logits, is_graded=True))
    return warm_start_examples
