"""Tokenization for BM25, in any script."""

import re
import unicodedata
from collections.abc import Callable, Container
from itertools import pairwise

# `\w` excludes combining marks, which are the vowels of Indic and Southeast Asian scripts.
_MARKS = "".join(
    character
    for character in map(chr, range(0x300, 0x12000))
    if unicodedata.category(character) in ("Mn", "Mc")
)
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARK = rf"(?![\0-\u02ff])[{_MARKS}]"  # the lookahead avoids a linear search of the class
_LETTER = rf"[^\W{_UNSPACED}]"
_TOKEN_PATTERN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}(?:{_LETTER}+|{_MARK})++)")
_CLUSTER_PATTERN = re.compile(rf".(?:(?![\u3400-\u9fff]){_MARK})*")
# The same word is written with and without each of these.
_OPTIONAL_CHARACTER_PATTERN = re.compile(
    "[\u0300-\u036f"  # accents that NFKC cannot compose, such as Russian stress marks
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed"  # Arabic vowel marks and tatweel
    "\u0730-\u074a"  # Syriac points
    "\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]"  # the joiner and variation selectors
    "|\u200c(?<=[\u0900-\u0dff].)"  # the non-joiner, in Indic scripts. In Persian it splits words.
)


def extract_terms(
    text: str, stem_word: Callable[[str], str], stopwords: Container[str]
) -> list[str]:
    """Return the index terms of `text`.

    Args:
        text: A document or a query.
        stem_word: The stemmer, for scripts that separate words.
        stopwords: The case-folded words to omit.

    Returns:
        The stemmed words. Unspaced scripts give each character with its marks, and their bigrams.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    if not text.isascii():  # case folding decomposes some letters
        text = _OPTIONAL_CHARACTER_PATTERN.sub("", unicodedata.normalize("NFC", text))
    terms: list[str] = []
    for unspaced_text, word in _TOKEN_PATTERN.findall(text):
        if unspaced_text:
            clusters = _CLUSTER_PATTERN.findall(unspaced_text)
            terms += [*clusters, *map("".join, pairwise(clusters))]
        elif word not in stopwords:
            terms.append(stem_word(word))
    return terms
