"""Confidence intervals and significance tests over queries, with a correction for judge bias."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, nan, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

PerQueryValues = NDArray[np.float64]

MIN_HUMAN_QUERY_COUNT = 3  # with fewer, `estimate_ppi_mean` has no degrees of freedom


@dataclass(frozen=True)
class MeanEstimate:
    """An estimated `mean`, with the `standard_error` and `degrees_of_freedom` of Student's t."""

    mean: float
    standard_error: float
    degrees_of_freedom: int

    @property
    def margin(self) -> float:
        """The half-width of the 95% t interval."""
        return self.compute_margin(0.95)

    def compute_margin(self, confidence: float) -> float:
        """Return the half-width of the t interval at level `confidence`, such as 0.95."""
        return float(stdtrit(self.degrees_of_freedom, (1 + confidence) / 2)) * self.standard_error

    @property
    def p_value(self) -> float:
        """The p-value of the two-sided t-test against a mean of 0."""
        error = self.standard_error
        t_statistic = abs(self.mean) / error if error else inf if self.mean else 0.0
        return float(2 * stdtr(self.degrees_of_freedom, -t_statistic))


def estimate_mean(values: PerQueryValues | Sequence[float]) -> MeanEstimate:
    """Return the sample mean of `values`. Its standard error is NaN if there is only one."""
    count = len(values)
    standard_error = float(np.std(values, ddof=1)) / sqrt(count) if count > 1 else nan
    return MeanEstimate(float(np.mean(values)), standard_error, count - 1)


def estimate_ppi_mean(
    labeled_human: PerQueryValues,
    labeled_judge: PerQueryValues,
    unlabeled_judge: PerQueryValues,
    weight: float,
) -> MeanEstimate:
    """Estimate the mean under human grades by prediction-powered inference.

    This is PPI++ (Angelopoulos, Duchi and Zrnic, 2023) with Student's t in place of the normal
    distribution, whose intervals are too narrow for a few queries. It is unbiased for any fixed
    `weight`, if the labeled queries are a random sample.

    Args:
        labeled_human: The values of the queries that have human grades, under those grades.
        labeled_judge: The values of the same queries under the judge's grades.
        unlabeled_judge: The values of the other queries under the judge's grades.
        weight: The weight of the judge's values, from `compute_ppi_weight`.

    Returns:
        The corrected mean with its standard error.
    """
    rectifier = estimate_mean(labeled_human - weight * labeled_judge)
    judge_variance = np.concatenate([labeled_judge, unlabeled_judge]).var(ddof=1)
    return MeanEstimate(
        weight * float(unlabeled_judge.mean()) + rectifier.mean,
        sqrt(weight**2 * judge_variance / len(unlabeled_judge) + rectifier.standard_error**2),
        len(labeled_human) - 2,  # estimating the weight uses one degree of freedom
    )


def compute_ppi_weight(samples: Iterable[Sequence[PerQueryValues]]) -> float:
    """Return the weight from 0 to 1 that minimizes the variance of `estimate_ppi_mean`.

    `samples` has that function's three arrays for each system. All systems share one weight, so
    that the estimated differences between them are additive.
    """
    covariance = variance = 0.0
    for labeled_human, labeled_judge, unlabeled_judge in samples:
        covariance += np.cov(labeled_human, labeled_judge)[0, 1]
        judge_variance = np.concatenate([labeled_judge, unlabeled_judge]).var(ddof=1)
        variance += judge_variance * (1 + len(labeled_human) / len(unlabeled_judge))
    return float(np.clip(covariance / variance, 0, 1)) if variance > 1e-12 else 0.0


def apply_holm_correction(p_values: Mapping[str, float]) -> dict[str, float]:
    """Return `p_values` adjusted for multiple comparisons by Holm's step-down method."""
    names = sorted(p_values, key=p_values.__getitem__)
    scaled = [p_values[name] * (len(names) - index) for index, name in enumerate(names)]
    return dict(zip(names, np.maximum.accumulate(scaled).clip(max=1).tolist(), strict=True))
