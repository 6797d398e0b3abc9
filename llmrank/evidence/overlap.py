"""Word overlap between a query and the parts of a document. It needs no model."""

import re
from collections import Counter
from collections.abc import Sequence
from math import fsum, log

from llmrank.evidence.sentences import find_break
from llmrank.evidence.spans import Span
from llmrank.judges.text import extract_terms

_STOP_TERMS = extract_terms(
    "a about an and are as at be by can did do does for from had has have how i if in is it its "
    "many much my of on or should that the their there this to was we were what when where which "
    "who why will with would you your"
)
_STOP_TERM_WEIGHT = 0.1
_MAX_QUERY_TERM_COUNT = 64
_WINDOW_CHARACTERS = 500
_FENCE_PATTERN = re.compile(r"\n {0,3}(?:```|~~~)")


def compute_overlaps(query: str, texts: Sequence[str]) -> list[float]:
    """Return the weighted share of the terms of `query` that each of `texts` has, from 0 to 1."""
    terms = _extract_query_terms(query)
    return _score_matches(terms, [extract_terms(text.replace("_", " ")) & terms for text in texts])


def find_region(text: str, query: str, max_characters: int) -> Span:
    """Return about `max_characters` of `text`, around its best match with `query`.

    It searches for substrings, which is many times faster than splitting `text` into words.
    """
    if len(text) <= max_characters:
        return 0, len(text)
    terms = _extract_query_terms(query)
    offsets = range(0, len(text), _WINDOW_CHARACTERS // 2)
    windows = (text[offset : offset + _WINDOW_CHARACTERS].casefold() for offset in offsets)
    scores = _score_matches(
        terms, [{term for term in terms if term in window} for window in windows]
    )
    center = offsets[scores.index(max(scores))] + _WINDOW_CHARACTERS // 2
    start = min(max(0, center - max_characters // 2), len(text) - max_characters)
    end, margin = start + max_characters, max_characters // 4
    if start:
        start = _find_region_edge(text, max(0, start - margin), start)
        # A region that started inside a code block would take its closing fence for an opening one.
        fence_offsets = [match.start() for match in _FENCE_PATTERN.finditer(f"\n{text[:start]}")]
        if len(fence_offsets) % 2 and start - fence_offsets[-1] < max_characters:
            start = fence_offsets[-1]
    return start, end if end + margin >= len(text) else _find_region_edge(text, end, end + margin)


def _find_region_edge(text: str, min_offset: int, max_offset: int) -> int:
    """Return the start of a paragraph between the offsets, or else the best break there."""
    offset = text.rfind("\n\n", min_offset, max_offset)
    return offset + 2 if offset >= 0 else find_break(text, min_offset, max_offset)


def _extract_query_terms(query: str) -> set[str]:
    """Return the terms of `query`, or a sample of the longest if there are too many."""
    terms = sorted(
        extract_terms(query.replace("_", " ")), key=lambda term: (-len(term), term[::-1])
    )
    return set(terms[:_MAX_QUERY_TERM_COUNT])


def _score_matches(terms: set[str], matches: Sequence[set[str]]) -> list[float]:
    """Return the weight of each set in `matches`, as a share of that of all `terms`.

    A term weighs less if many sets have it, or if it is short, as function words are.
    """
    frequencies = Counter(term for match in matches for term in match)
    weights = {
        term: log(1 + len(matches) / max(frequencies[term], 1))
        * (
            _STOP_TERM_WEIGHT
            if term in _STOP_TERMS
            else min(1, (len(term) + len(term.encode())) / 9)
        )
        for term in terms
    }
    total = fsum(weights.values()) or 1.0
    return [fsum(map(weights.__getitem__, match)) / total for match in matches]
