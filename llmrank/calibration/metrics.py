"""Precision, recall and calibration error, with intervals whose sampling unit is the query."""

from collections.abc import Callable
from dataclasses import dataclass
from math import floor, nan, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from llmrank.calibration.sample import Floats, Integers, Mask

_INTERVAL_QUANTILE = 0.975  # of a 95% interval's upper end
THRESHOLD_CONFIDENCE = 0.9  # one-sided, that a threshold meets its target on other queries
_MAX_CANDIDATE_COUNT = 200  # of thresholds to search
_BIN_COUNT = 10
_BOOTSTRAP_COUNT = 400


class Interval(NamedTuple):
    """A measured `value`, with the ends of its confidence interval. All are NaN if undefined."""

    value: float
    low: float
    high: float


class ThresholdMetrics(NamedTuple):
    """What `min_score=threshold` does.

    Attributes:
        threshold: The calibrated threshold.
        precision: The share of the kept results that are relevant.
        recall: The share of the relevant results that are kept.
        empty: The share of the queries for which no result is kept.
    """

    threshold: float
    precision: Interval
    recall: Interval
    empty: Interval


class ReliabilityBin(NamedTuple):
    """A bin's `size` in results, their mean `probability`, and the share that is `relevant`."""

    size: int
    probability: float
    relevant: Interval


@dataclass(frozen=True, eq=False)
class Predictions:
    """For each result: the index of its query, its probability, and whether it is relevant."""

    query_indices: Integers
    probabilities: Floats
    is_relevant: Mask

    def measure_threshold(
        self, threshold: float, quantile: float = _INTERVAL_QUANTILE
    ) -> ThresholdMetrics:
        """Return the metrics of `threshold`. Each interval's upper end is at `quantile`."""
        is_kept = self.probabilities >= threshold
        kept_counts = self._sum_by_query(is_kept)
        true_counts = self._sum_by_query(is_kept & self.is_relevant)
        has_results = np.sign(np.bincount(self.query_indices)).astype(float)
        return ThresholdMetrics(
            threshold,
            estimate_proportion(true_counts, kept_counts, quantile),
            estimate_proportion(true_counts, self._sum_by_query(self.is_relevant), quantile),
            estimate_proportion(has_results - np.sign(kept_counts), has_results, quantile),
        )

    def list_thresholds(self, meets_target: Callable[[ThresholdMetrics], bool]) -> list[float]:
        """Return the thresholds whose metrics at `THRESHOLD_CONFIDENCE` satisfy `meets_target`.

        The candidates lie just below the relevant results' probabilities, in increasing order.
        """
        relevant = np.unique(self.probabilities[self.is_relevant])
        indices = np.linspace(0, len(relevant) - 1, min(len(relevant), _MAX_CANDIDATE_COUNT))
        thresholds = map(self._round_threshold, relevant[indices.round().astype(int)])
        return [
            threshold
            for threshold in thresholds
            if meets_target(self.measure_threshold(threshold, THRESHOLD_CONFIDENCE))
        ]

    def list_reliability_bins(self) -> list[ReliabilityBin]:
        """Return those of ten equally wide bins of the probabilities that hold a result."""
        masks = (self._bin_indices == index for index in np.unique(self._bin_indices))
        return [
            ReliabilityBin(
                int(mask.sum()),
                float(self.probabilities[mask].mean()),
                estimate_proportion(
                    self._sum_by_query(mask & self.is_relevant), self._sum_by_query(mask)
                ),
            )
            for mask in masks
        ]

    def compute_calibration_error(self) -> float:
        """Return the expected calibration error of these results, in those bins."""
        return float(np.abs(self._sum_residuals().sum(axis=0)).sum()) / len(self.probabilities)

    def estimate_calibration_error(self) -> Interval:
        """Return the mean and the 95% range of that error over bootstrap samples of the queries.

        Cross-validation alone understates the error on new queries, since every fold shares the
        sample's own rate of relevance. Resampling adds the variation of that rate.
        """
        residuals, counts = self._sum_residuals(), np.bincount(self.query_indices)
        queries, rng = np.flatnonzero(counts), np.random.default_rng(0)
        errors = [
            np.abs(residuals[indices].sum(axis=0)).sum() / counts[indices].sum()
            for indices in (rng.choice(queries, len(queries)) for _ in range(_BOOTSTRAP_COUNT))
        ]
        low, high = np.quantile(errors, [1 - _INTERVAL_QUANTILE, _INTERVAL_QUANTILE]).tolist()
        return Interval(float(np.mean(errors)), low, high)

    def _sum_residuals(self) -> Floats:
        """Return the sum of the probabilities minus the labels, by query and by bin."""
        sums = np.zeros((self.query_indices.max() + 1, _BIN_COUNT))
        residuals = self.probabilities - self.is_relevant
        np.add.at(sums, (self.query_indices, self._bin_indices), residuals)
        return sums

    @property
    def _bin_indices(self) -> Integers:
        return np.minimum((_BIN_COUNT * self.probabilities).astype(np.int64), _BIN_COUNT - 1)

    def _sum_by_query(self, mask: Mask) -> Floats:
        return np.bincount(self.query_indices, mask).astype(float)

    def _round_threshold(self, probability: float) -> float:
        """Return a short decimal between `probability` and the next lower one.

        It is at least a quarter of their gap below `probability`, which tolerates rounding errors.
        """
        lower = float(self.probabilities[self.probabilities < probability].max(initial=0.0))
        upper = float(probability - (probability - lower) / 4)
        decimals = (floor(upper * 10**digits) / 10**digits for digits in range(2, 16))
        return next((value for value in decimals if value > lower), float(probability))


def estimate_proportion(
    successes: Floats, trials: Floats, quantile: float = _INTERVAL_QUANTILE
) -> Interval:
    """Return the pooled proportion of `successes` in `trials`, which are counts by query.

    One query's results are correlated. So this is Wilson's interval, up to `quantile`, with the
    effective sample size that the variance between queries implies (Korn and Graubard, 1998).
    """
    if not (total := float(trials.sum())):
        return Interval(nan, nan, nan)
    value = float(successes.sum()) / total
    size = float(np.count_nonzero(trials))  # where no variance can be measured, one per query
    if 0 < value < 1 and size > 1:
        residuals = successes - value * trials
        variance = float(residuals @ residuals) / total**2 * size / (size - 1)
        size = min(value * (1 - value) / variance, total) if variance else total
    pseudo_count = NormalDist().inv_cdf(quantile) ** 2
    center = size * value + pseudo_count / 2
    margin = sqrt(pseudo_count * (size * value * (1 - value) + pseudo_count / 4))
    low, high = ((center + sign * margin) / (size + pseudo_count) for sign in (-1, 1))
    return Interval(value, max(min(low, value), 0.0), min(max(high, value), 1.0))
