"""The significance test between two rankers, from their scores on the same queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean
from typing import Literal, Self

Verdict = Literal["better", "not shown", "worse"]  # "not shown" means not significant

MIN_QUERY_COUNT = 10  # a confidence interval from fewer queries is unreliable
_MIN_DIFFERENCE = 0.002  # a smaller one is attributed to rounding
_RANDOM_AGREEMENT = 0.5
_ABOVE_RANDOM_CONFIDENCE = 0.99


@dataclass(frozen=True)
class Difference:
    """The paired difference between a ranker's per-query scores and a baseline's.

    Attributes:
        gain: The mean difference.
        low: The lower bound of its 95% t interval.
        high: The upper bound of that interval.
        wins: The number of queries on which the ranker scored higher.
        losses: The number on which it scored lower.
        queries: The number of queries.
    """

    gain: float
    low: float
    high: float
    wins: int
    losses: int
    queries: int

    @classmethod
    def from_scores(cls, scores: Sequence[float], baseline_scores: Sequence[float]) -> Self:
        """Return the difference of `scores` from `baseline_scores`, which are paired by query."""
        deltas = [
            round(score - baseline_score, 9)
            for score, baseline_score in zip(scores, baseline_scores, strict=True)
        ]
        mean, margin = fmean(deltas), _compute_margin_of_error(deltas, 0.95)
        wins, losses = sum(delta > 0 for delta in deltas), sum(delta < 0 for delta in deltas)
        return cls(mean, max(mean - margin, -1), min(mean + margin, 1), wins, losses, len(deltas))

    @property
    def verdict(self) -> Verdict:
        """Whether the ranker is significantly "better" or "worse", or else "not shown"."""
        if self.queries < MIN_QUERY_COUNT or abs(self.gain) < _MIN_DIFFERENCE:
            return "not shown"
        return "better" if self.low > 0 else "worse" if self.high < 0 else "not shown"

    def __str__(self) -> str:
        """Return the gain with its interval and its counts."""
        return (
            f"{self.gain:+.4f} (95% interval {self.low:+.4f} to {self.high:+.4f}), with "
            f"{self.wins} wins and {self.losses} losses in {self.queries} queries"
        )


def is_above_random(agreements: Sequence[float]) -> bool:
    """Return whether a student's per-query `agreements` are significantly above a random order's.

    No student can achieve that if its teacher's labels are random.
    """
    margin = _compute_margin_of_error(agreements, _ABOVE_RANDOM_CONFIDENCE)
    return fmean(agreements) - margin > _RANDOM_AGREEMENT


def _compute_margin_of_error(values: Sequence[float], confidence: float) -> float:
    from llmrank.evaluation.statistics import estimate_mean

    return estimate_mean(values).compute_margin(confidence) if len(values) > 1 else inf
