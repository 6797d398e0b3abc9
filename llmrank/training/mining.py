"""Filtering generated queries, and mining hard negatives for them.

A generated query has the id of its source passage: the one that it was generated from.
"""

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from llmrank.core.documents import Document, Query
from llmrank.evaluation.grades import normalize_whitespace
from llmrank.retrieval import Retriever

_RETRIEVAL_DEPTH = 100
_MAX_SOURCE_RANK = 30  # round-trip filter: BM25 must retrieve the source passage this high
_VALIDATION_LIST_SIZE = 16
_MIN_COPIED_CHARACTERS = 60  # consecutive
_VALID_WORD_COUNTS = range(2, 41)
_CONTEXT_REFERENCE_PATTERN = re.compile(
    r"\b(?:the|this|above) (?:passage|text|article|document|paragraph|paper|author|question)\b"
    r"|search engine",
    re.IGNORECASE,
)


def filter_generated_queries(retriever: Retriever, queries: Mapping[str, str]) -> Iterator[Query]:
    """Yield each usable one of `queries` (texts by id), with its results from `retriever`.

    A query is dropped if it is a duplicate, has too few or too many words, refers to "the passage",
    copies its source passage, or does not retrieve it. Duplicate passages are dropped too.
    """
    qid_by_text: dict[str, str] = {}
    for qid, text in queries.items():
        if _is_self_contained(text):
            qid_by_text.setdefault(text.casefold(), qid)
    distinct_queries = {qid: queries[qid] for qid in qid_by_text.values()}
    for query in retriever.search_many(distinct_queries, _RETRIEVAL_DEPTH):
        top_documents = query.documents[:_MAX_SOURCE_RANK]
        source = next((document for document in top_documents if document.id == query.id), None)
        if source is None or _copies_passage(query.text, source.passage):
            continue
        by_passage = {document.passage: document for document in [*query.documents, source]}
        if len(by_passage) > 1:
            yield replace(query, documents=list(by_passage.values()))


def sample_labeling_candidates(query: Query, count: int) -> Query:
    """Return `query` with its source passage and `count - 1` negatives, for the teacher.

    They are shuffled, so that the position does not reveal the source passage.
    """
    rng = random.Random(query.id)
    source, hard_negatives = _split_source_and_negatives(query)
    candidates = [source, *_sample_stratified_negatives(hard_negatives, count - 1, rng)]
    return replace(query, documents=rng.sample(candidates, len(candidates)))


def select_validation_candidates(query: Query) -> Query:
    """Return `query` with its source passage and its hardest negatives, for validation.

    They are not labelled, so a long list costs nothing.
    """
    source, hard_negatives = _split_source_and_negatives(query)
    return replace(query, documents=[source, *hard_negatives[: _VALIDATION_LIST_SIZE - 1]])


def _split_source_and_negatives(query: Query) -> tuple[Document, list[Document]]:
    [source] = (document for document in query.documents if document.id == query.id)
    return source, [document for document in query.documents if document is not source]


def _is_self_contained(text: str) -> bool:
    word_count = len(text.split()) if text.isascii() else len(text) // 4
    return word_count in _VALID_WORD_COUNTS and not _CONTEXT_REFERENCE_PATTERN.search(text)


def _copies_passage(query: str, passage: str) -> bool:
    query, passage = (normalize_whitespace(text.casefold()) for text in (query, passage))
    return any(
        query[start : start + _MIN_COPIED_CHARACTERS] in passage
        for start in range(len(query) - _MIN_COPIED_CHARACTERS + 1)
    )


def _sample_stratified_negatives(
    negatives: list[Document], count: int, rng: random.Random
) -> list[Document]:
    """Sample one from each of `count` rank strata. They widen with rank, so most are hard."""
    if len(negatives) <= count:
        return negatives
    boundaries = [
        stratum + round((len(negatives) - count) * (stratum / count) ** 2.5)
        for stratum in range(count + 1)
    ]
    return [rng.choice(negatives[start:end]) for start, end in pairwise(boundaries)]
