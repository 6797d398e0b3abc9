"""Language detection, which chooses between the English and the multilingual models."""

import re
from collections.abc import Sequence
from functools import cache
from math import log
from typing import Any

from llmrank.core.environment import require_extra
from llmrank.core.tokens import Tokenizer

# Nigerian Pidgin, and "no linguistic content" such as code or numbers, count as English.
_ENGLISH_CODES = ("en", "pcm", "zxx")
# A few words match one of the detector's 142 languages by chance, so only these are considered.
_COMMON_LATIN_CODES = (
    "ca cs da de es et fi fr hr hu id it lt lv ms nl no pl pt ro sk sl sv sw tr vi"
)
_MAX_SAMPLE_COUNT = 32
_MAX_SAMPLE_CHARACTERS = 300
_NON_ENGLISH_FRACTION = 0.25
_MIN_LIKELIHOOD_RATIO = 30  # of the detected language to English
_MAX_NAME_WORDS = 4  # the detector mistakes a name of this length for a foreign phrase
_MAX_PHRASE_WORDS = 8  # up to this length, it misses many foreign texts
# The evidence that makes a phrase foreign, as a log-likelihood ratio. eval/routing.py tests these.
_MIN_QUERY_EVIDENCE = 3.5
_MIN_PASSAGE_EVIDENCE = 6.0  # a query has many passages, so each needs more
_MIN_TITLE_EVIDENCE = 12.0  # for a passage of capitalized words, which is often a name
_SINGLE_WORD_PENALTY = 2.0

_WORD_PATTERN = re.compile(r"[^\W\d_]+")
_NON_LATIN_PATTERN = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u218f]")
_CODE_PATTERN = re.compile(r"\d|_|\w[./:(<=]+\w|[a-z][A-Z]|[A-Z]{2}")  # identifiers and acronyms


def is_english(texts: Sequence[str]) -> bool:
    """Return whether one English model suits the collection `texts`, judging by a sample.

    It does not if a quarter of them are clearly in another language. A few words rarely identify a
    language, so the concatenated texts are classified too.
    """
    strided_texts = texts[:: len(texts) // _MAX_SAMPLE_COUNT + 1]
    sample = [text[:_MAX_SAMPLE_CHARACTERS] for text in strided_texts if text.strip()]
    return not (
        (sample and sum(map(_is_non_english, sample)) >= _NON_ENGLISH_FRACTION * len(sample))
        or _is_non_english("\n".join(text[:100] for text in sample))
    )


def is_non_latin(text: str) -> bool:
    """Return whether much of the start of `text` is in a script other than Latin."""
    sample = text[:_MAX_SAMPLE_CHARACTERS]
    if sample.isascii():
        return False
    # One character of these scripts carries more than a Latin letter does.
    return 3 * len(_NON_LATIN_PATTERN.findall(sample)) > max(sum(map(str.isalpha, sample)), 3)


def is_foreign_query(
    query: str, tokenizer: Tokenizer | None, english_passages: Sequence[str] = ()
) -> bool:
    """Return whether `query` is in a language other than English.

    Args:
        query: The text to classify.
        tokenizer: An English model's. Its vocabulary helps with a short query.
        english_passages: The query's English candidates. Their words count as English.
    """
    sample = query[:_MAX_SAMPLE_CHARACTERS]
    return _is_foreign(sample, tokenizer, _MIN_QUERY_EVIDENCE, english_passages)


def is_foreign_passage(passage: str, tokenizer: Tokenizer | None) -> bool:
    """Like `is_foreign_query`, for a `passage`. A long one is sampled at three offsets."""
    if len(passage) > _MAX_SAMPLE_CHARACTERS:
        length = _MAX_SAMPLE_CHARACTERS // 3
        starts = (max(0, len(passage) * sixths // 6 - length // 2) for sixths in (1, 3, 5))
        passage = " ".join(passage[start : start + length] for start in starts)
    min_evidence = _MIN_TITLE_EVIDENCE if passage.istitle() else _MIN_PASSAGE_EVIDENCE
    return _is_foreign(passage, tokenizer, min_evidence, ())


def _is_foreign(
    text: str, tokenizer: Tokenizer | None, min_evidence: float, english_passages: Sequence[str]
) -> bool:
    if is_non_latin(text):
        return True
    words = _WORD_PATTERN.findall(text)
    if (tokenizer is None or len(words) > _MAX_NAME_WORDS) and _is_non_english(text):
        return not all(_contains_word(english_passages, word) for word in words)
    if tokenizer is None or len(words) > _MAX_PHRASE_WORDS:
        return False
    return _compute_evidence(text, tokenizer, english_passages) > min_evidence


def _compute_evidence(text: str, tokenizer: Tokenizer, english_passages: Sequence[str]) -> float:
    """Return the evidence that the phrase `text`, without its code, is not in English.

    It starts from the detector's log-likelihood ratio. An unknown word adds 1 for each token that
    it takes beyond the first. A word that is in the vocabulary or in `english_passages` subtracts 1
    for each letter beyond the second, since short words belong to many languages.
    """
    tokens = (token for token in text.split() if not _CODE_PATTERN.search(token))
    phrase = " ".join(text.split() if text.isupper() and " " in text else tokens).lower()
    words = _WORD_PATTERN.findall(phrase)
    unknown_words = [
        word
        for word in words
        if tokenizer.count(word) > 1 and not _contains_word(english_passages, word)
    ]
    if not unknown_words:
        return 0.0
    probabilities = dict(load_language_detector().rank(f" {phrase} "))
    probability = max(probabilities[code] for code in _COMMON_LATIN_CODES.split())
    evidence = log(max(probability, 1e-30) / max(probabilities["en"], 1e-30))
    for word in words:
        evidence += tokenizer.count(word) - 1 if word in unknown_words else -max(len(word) - 2, 0)
    return evidence - _SINGLE_WORD_PENALTY * (len(words) == 1)


def _contains_word(passages: Sequence[str], word: str) -> bool:
    return any(map(re.compile(rf"\b{word}\b", re.IGNORECASE).search, passages))


def _is_non_english(text: str) -> bool:
    probabilities: list[tuple[str, float]] = load_language_detector().rank(text)
    language, probability = probabilities[0]
    threshold = max(0.3, _MIN_LIKELIHOOD_RATIO * dict(probabilities)["en"])
    return language not in _ENGLISH_CODES and probability > threshold


@cache
def load_language_detector() -> Any:
    """Return py3langid's `LanguageIdentifier`, or raise `MissingExtraError` if it is absent."""
    require_extra("local", "py3langid")
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
