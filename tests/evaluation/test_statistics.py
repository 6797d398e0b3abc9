"""Confidence intervals, Holm's correction and prediction-powered inference."""

import numpy as np
import pytest
from scipy import stats

from llmrank.evaluation.statistics import (
    apply_holm_correction,
    compute_ppi_weight,
    estimate_mean,
    estimate_ppi_mean,
)


def test_estimate_mean_matches_scipy_t_test():
    values = np.array([0.1, 0.4, 0.2, 0.0, 0.5])
    estimate, expected = estimate_mean(values), stats.ttest_1samp(values, 0)
    assert estimate.p_value == pytest.approx(expected.pvalue)
    assert estimate.mean + estimate.margin == pytest.approx(expected.confidence_interval().high)


@pytest.mark.parametrize(("value", "expected_p_value"), [(0.0, 1), (1.0, 0)])
def test_estimate_mean_handles_zero_variance(value, expected_p_value):
    assert estimate_mean(np.full(3, value)).p_value == expected_p_value


def test_holm_correction_is_monotonic():
    adjusted = apply_holm_correction({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.9})
    assert adjusted == pytest.approx({"a": 0.04, "c": 0.09, "b": 0.09, "d": 0.9})


def test_holm_correction_caps_p_values_at_one():
    assert apply_holm_correction({"a": 0.6, "b": 0.7}) == {"a": 1, "b": 1}


def test_holm_correction_propagates_nan():
    adjusted = apply_holm_correction({"a": np.nan, "b": np.nan})
    assert adjusted == pytest.approx({"a": np.nan, "b": np.nan}, nan_ok=True)


@pytest.mark.parametrize(("noise", "max_margin_ratio"), [(0.05, 0.6), (2.0, 1.1)])
def test_ppi_interval_covers_true_mean_with_biased_judge(noise, max_margin_ratio):
    rng, is_covered, ppi_margins, human_margins = np.random.default_rng(0), [], [], []
    for _ in range(500):
        human_values = rng.normal(0.5, 0.2, 200)
        judge_values = human_values + 0.2 + rng.normal(0, noise, 200)
        sample = human_values[:10], judge_values[:10], judge_values[10:]
        estimate = estimate_ppi_mean(*sample, compute_ppi_weight([sample]))
        is_covered.append(abs(estimate.mean - 0.5) <= estimate.margin)
        ppi_margins.append(estimate.margin)
        human_margins.append(estimate_mean(human_values[:10]).margin)
    assert 0.92 < np.mean(is_covered) < 0.99
    assert np.mean(ppi_margins) < max_margin_ratio * np.mean(human_margins)
