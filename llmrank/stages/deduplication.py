"""The `deduplicate` option, which drops near copies before a model reads them.

A passage is a near copy of an earlier one if their word shingles have a high Jaccard similarity
(Broder, 1997), and they differ in nothing that is likely to change an answer. It is compared only
with the few passages whose bottom-k sketches overlap most with its own, so the time is linear.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from string import punctuation
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from llmrank.core.documents import Document
from llmrank.judges.text import IDEOGRAPHS

_MIN_SIMILARITY = 0.8
_SKETCH_SIZE = 16
_MAX_COMPARISON_COUNT = 4  # for each passage
_MAX_POSTING_COUNT = 32  # for each shingle: one that more passages share is boilerplate
_MIN_QUERY_TERM_LENGTH = 4  # shorter words are mostly function words
_SHINGLE_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], "u8")

# A word, an ideograph, a number with its sign, or a symbol that carries meaning. A word is defined
# by exclusion, because `\w` omits the combining marks of Indic scripts.
_WORD_PATTERN = re.compile(
    rf"[^\s\d{re.escape(punctuation)}\u2000-\u206f\u3000-\u303f«»{IDEOGRAPHS}]+"
    rf"|[{IDEOGRAPHS}]|-?\d+(?:[.,]\d+)*|!=|[<>=+$%]|(?<=\w)#"
)
_NEGATION_PATTERN = re.compile(  # "t" is the end of "isn't"
    r"no|not|t|cannot|never|none|nor|without|nicht|kein\w*|nie|ohne|ne|pas|non|jamais|sans|nunca"
    r"|sin|não|niet|geen|не|нет|без|لا|नहीं|[不没沒無无未非]"
)

_Shingles = NDArray[np.uint64]  # sorted, distinct hashes


def find_distinct_documents(documents: Sequence[Document], query: str) -> list[int]:
    """Return the indices of the `documents` that are not near copies of an earlier one.

    Two documents are distinct if they differ in a word of `query`, and two tools in any word.
    """
    passages = [document.passage for document in documents]
    query_terms = {
        word.casefold()
        for word in _split_words(query)
        if len(word) >= _MIN_QUERY_TERM_LENGTH or not word.isascii()
    }
    distinct: dict[int, _Shingles] = {}
    postings: defaultdict[int, list[int]] = defaultdict(list)
    seen_word_sequences: set[str] = set()
    for index, passage in enumerate(passages):
        words = _split_words(passage)
        word_sequence = " ".join(words).casefold() or passage
        if word_sequence in seen_word_sequences:
            continue
        seen_word_sequences.add(word_sequence)
        shingles = _hash_shingles(word_sequence.split())
        sketch = [
            shingle
            for shingle in shingles[:_SKETCH_SIZE].tolist()
            if len(postings[shingle]) < _MAX_POSTING_COUNT
        ]
        overlaps = Counter(other for shingle in sketch for other in postings[shingle])
        if not documents[index].is_tool and any(
            _compute_jaccard_similarity(shingles, distinct[other]) >= _MIN_SIMILARITY
            and not _differs_in_meaning(words, _split_words(passages[other]), query_terms)
            for other, _ in overlaps.most_common(_MAX_COMPARISON_COUNT)
        ):
            continue
        distinct[index] = shingles
        for shingle in sketch:
            postings[shingle].append(index)
    return list(distinct)


def _split_words(text: str) -> list[str]:
    return _WORD_PATTERN.findall(unicodedata.normalize("NFKC", text))


def _hash_shingles(words: list[str]) -> _Shingles:
    """Return the hashes of each three consecutive `words`, which are the same in every process."""
    word_hashes = np.array([0, *map(crc32, map(str.encode, words)), 0], np.uint64)
    return np.unique(np.convolve(word_hashes, _SHINGLE_MULTIPLIERS, "valid"))


def _compute_jaccard_similarity(first: _Shingles, second: _Shingles) -> float:
    shared_count = len(np.intersect1d(first, second, assume_unique=True))
    return shared_count / (len(first) + len(second) - shared_count)


def _differs_in_meaning(words: list[str], earlier_words: list[str], query_terms: set[str]) -> bool:
    """Return whether `words` could answer a query differently from the similar `earlier_words`.

    That is so if a negation differs, or if `words` has another number, symbol or query term. If
    words were replaced and not only added, a capitalized one counts too, since it may be a name.
    """
    counts, earlier_counts = (Counter(map(str.casefold, text)) for text in (words, earlier_words))
    added, removed = counts - earlier_counts, earlier_counts - counts
    if any(map(_NEGATION_PATTERN.fullmatch, added + removed)):
        return True
    is_replacement = bool(added and removed)
    changed = added + removed if is_replacement else added
    names = {word.casefold() for word in words + earlier_words if not word.islower()}
    return any(
        word in query_terms or not word[0].isalpha() or (is_replacement and word in names)
        for word in changed
    )
