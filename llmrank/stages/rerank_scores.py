"""Validates a rerank API's scores, and converts them to relevance estimates on one scale."""

import re
from collections.abc import Sequence
from math import isfinite

from llmrank.core.errors import JudgementError
from llmrank.core.logits import sigmoid

_MAX_PROBABILITY_MAGNITUDE = 1.01  # allows rounding errors, and negative cosine similarities
_SATURATION_MARGIN = 0.01
_MIN_SUSPICIOUS_TIE_SIZE, _MIN_SUSPICIOUS_MAXIMUM_TIE_SIZE = 3, 5
_COMPARED_PREFIX_CHARACTERS = 500  # a server may read no more of a document


def detect_scale(scores: Sequence[float], expected_scale: str) -> str | None:
    """Return "logit" or "probability", whichever `scores` are, or None if they do not show it.

    `expected_scale` is the usual one for the server. Logits span about -10 to 10, so nearly all of
    them lie outside 0..1.
    """
    outlier_count = count_non_probabilities(scores)
    if expected_scale == "logit" and (outlier_count or min(scores) < 0):
        return "logit"
    if 2 * outlier_count > len(scores):
        return "logit"
    return None if outlier_count else "probability"


def count_non_probabilities(scores: Sequence[float]) -> int:
    """Return how many of `scores` cannot be a probability or a cosine similarity."""
    return sum(abs(score) > _MAX_PROBABILITY_MAGNITUDE for score in scores)


def convert_score(score: float, scale: str) -> float:
    """Return the relevance estimate, from 0 to 1, for a `score` on `scale`."""
    return sigmoid(score) if scale == "logit" else min(max(score, 0.0), 1.0)


def validate_scores(
    values: Sequence[float | None], texts: Sequence[str], scale: str
) -> list[float]:
    """Return `values`, the scores on `scale` of `texts`, if they are a judgment.

    One score for several different texts is not, unless it says that all are irrelevant.

    Raises:
        JudgementError: A score is missing or not finite, or all are equal.
    """
    scores = [value for value in values if value is not None and isfinite(value)]
    if len(scores) != len(texts):
        raise JudgementError(
            "the rerank API's response has a document without a score, or an invalid `index`"
        )
    if len(set(scores)) == 1:
        if count_non_probabilities(scores):
            scale = "logit"
        relevance = convert_score(scores[0], scale)
        is_maximum = relevance >= 1 - _SATURATION_MARGIN
        min_size = _MIN_SUSPICIOUS_MAXIMUM_TIE_SIZE if is_maximum else _MIN_SUSPICIOUS_TIE_SIZE
        distinct_count = len(set(map(_normalize_text, texts)))
        if distinct_count >= min_size and (relevance > _SATURATION_MARGIN or scale == "rank"):
            raise JudgementError(
                f"the rerank API gave {distinct_count} different documents the same score, "
                f"{scores[0]:g}: check that the server runs a reranking model"
            )
    return scores


def _normalize_text(text: str) -> str:
    """Return what remains of `text` for a tokenizer that ignores case and spacing."""
    return re.sub(r"\s+", "", text[:_COMPARED_PREFIX_CHARACTERS].casefold())
