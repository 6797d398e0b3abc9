"""Variants of a query, such as one with "please" in front, which its duplicate key does not match.

A student that has memorized one variant's labels would seem to generalize to the other.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from llmrank.core.documents import Query

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD_PATTERN = re.compile(r"[^\W\u3040-\u9fff]+|\w")


def find_variants(queries: Sequence[Query], references: Sequence[Query]) -> list[set[int]]:
    """Return, for each of `queries`, the indices of its variants in `references`.

    Two queries are variants if one has all the words of the other, apart from a plural "s", and at
    most twice as many, and if they share at least half of the candidates of the shorter list.
    """
    words, reference_words = list(map(_get_words, queries)), list(map(_get_words, references))
    pairs = {
        *_find_supersets(words, reference_words),
        *(pair[::-1] for pair in _find_supersets(reference_words, words)),
    }
    variants: list[set[int]] = [set() for _ in queries]
    for index, reference_index in pairs:
        if _share_candidates(queries[index], references[reference_index]):
            variants[index].add(reference_index)
    return variants


def _get_words(query: Query) -> set[str]:
    return {word.removesuffix("s") for word in _WORD_PATTERN.findall(query.text.casefold())}


def _find_supersets(subsets: list[set[str]], supersets: list[set[str]]) -> list[tuple[int, int]]:
    """Return the index pairs at which the second set contains the first, and at most doubles it."""
    postings = defaultdict(list)
    for index, words in enumerate(supersets):
        for word in words:
            postings[word].append(index)
    return [
        (index, other_index)
        for index, words in enumerate(subsets)
        for other_index in min((postings[word] for word in words), key=len, default=())
        if words <= supersets[other_index] and len(supersets[other_index]) <= 2 * len(words)
    ]


def _share_candidates(query: Query, other_query: Query) -> bool:
    passages, other_passages = (
        {document.passage for document in documents}
        for documents in (query.documents, other_query.documents)
    )
    return 2 * len(passages & other_passages) >= min(len(passages), len(other_passages))
