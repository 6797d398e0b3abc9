"""Sentence boundaries, and the sentences that refer to an earlier one."""

import re
from collections.abc import Iterator
from itertools import pairwise

import sentencex

from llmrank.evidence.spans import Span, strip_span

MAX_SENTENCE_CHARACTERS = 600
_PIECE_CHARACTERS = 300  # a longer sentence is split into pieces of at most this length
_WINDOW_CHARACTERS = 4_000  # sentencex takes quadratic time on text that is not ASCII

# The rules for English find the terminators of every script. These two languages also need their
# own abbreviations and ordinals, and are recognized without a language detector.
_LANGUAGE_PATTERNS = {
    "ru": re.compile("[а-я]{3} [а-я]"),
    "de": re.compile(r" (?:und|ist|nicht|wurde|wird|eine?|auf|für|im|zum) "),
}
# Thai has no terminator, and puts a space between sentences, but not between words.
_THAI_BOUNDARY_PATTERN = re.compile(r"(?<=[\u0e01-\u0e4e]{20})\s+(?=[\u0e01-\u0e4e]{10})")
# Each matches up to the last break of one kind. The best kind comes first.
_BREAK_PATTERNS = [
    re.compile(rf".+(?:{separator})", re.DOTALL)
    for separator in (r"[.!?;]\s|[。！？；]", r"\n", r",\s|[，、]", r"\s", ".")
]

_ENGLISH_PRONOUNS = "he|she|it|they|him|her|them|his|its|their|this|these|those|such|the latter"
# These count only as the first word, because many are other words in another language.
_INITIAL_PRONOUNS = (
    "that|both|there|then"
    "|er|sie|es|ihre?|seine?|dies|diese[mnrs]?|dort|dabei|dadurch|damit"  # German
    "|ils?|elles?|cela|ceci|cette|ces|celui|celle"  # French
    # Spanish, Portuguese and Italian
    "|él|ellas?|ellos|est[aeo]s?|sus?|el[ae]s?|isso|isto|ess[aeio]|quest[aeio]|lui|lei"
    "|hij|zij|dit|deze"  # Dutch
)
_RUSSIAN_PRONOUNS = "он[аио]?|его|е[её]|их|ему|ей|эт[аио]|это[тйм]|этого|этих"
_ANAPHOR_PATTERN = re.compile(
    rf"\W*(?:{_INITIAL_PRONOUNS})\b"
    rf"|\W*(?:\w+\W+){{0,3}}(?:{_ENGLISH_PRONOUNS}|{_RUSSIAN_PRONOUNS})\b"
    r"|.{0,6}(?:[他她它牠该該此这這]|其[^他它]|彼[はがのら女]|[そこ][のれ])"
    r"|그[는녀의들것]|이것|이는|เขา|เธอ|มัน|พวกเขา",
    re.IGNORECASE,
)


def split_sentences(text: str, start: int, end: int) -> list[Span]:
    """Return the sentences of the paragraph `text[start:end]`. A line break does not end one.

    A sentence of more than `MAX_SENTENCE_CHARACTERS`, such as text with no punctuation, is split.
    """
    offsets = [start, *_find_boundaries(text, start, end), end]
    return [
        piece
        for span in pairwise(offsets)
        for piece in split_long_span(text, strip_span(text, *span))
    ]


def split_long_span(
    text: str, span: Span, max_characters: int = MAX_SENTENCE_CHARACTERS
) -> Iterator[Span]:
    """Yield `span` of `text` unless it is blank, or short pieces if it exceeds `max_characters`."""
    start, end = span
    limit = _PIECE_CHARACTERS if end - start > max_characters else max_characters
    while start < end:
        cut = end if end - start <= limit else find_break(text, start + limit // 3, start + limit)
        if text[start:cut].strip():
            yield span if (start, cut) == span else strip_span(text, start, cut)
        start = cut


def find_break(text: str, min_offset: int, max_offset: int) -> int:
    """Return the best offset at which to cut `text`, after `min_offset` and up to `max_offset`."""
    matches = (pattern.match(text, min_offset, max_offset) for pattern in _BREAK_PATTERNS)
    return next((match.end() for match in matches if match), max_offset)


def has_anaphor(sentence: str) -> bool:
    """Return whether `sentence` opens with a pronoun or a demonstrative, such as "It" or "This"."""
    return bool(_ANAPHOR_PATTERN.match(sentence[:60]))


def _find_boundaries(text: str, start: int, end: int) -> list[int]:
    """Return the sorted offsets between `start` and `end` at which a sentence of `text` starts."""
    offsets = {match.end() for match in _THAI_BOUNDARY_PATTERN.finditer(text, start, end)}
    while start < end:
        window = re.sub("[\r\n]", " ", text[start : min(end, start + _WINDOW_CHARACTERS)])
        codes = (code for code, pattern in _LANGUAGE_PATTERNS.items() if pattern.search(window))
        sentences = sentencex.get_sentence_boundaries(next(codes, "en"), window)
        window_offsets = [start + sentence["start_index"] for sentence in sentences[1:]]
        offsets.update(window_offsets)
        # The window may have cut its last sentence, so the next window starts with that.
        start += len(window)
        if start < end and window_offsets:
            start = window_offsets[-1]
    return sorted(offsets)
