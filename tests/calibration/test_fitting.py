"""The curve, the grade mapping and the intervals, on simulated samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest

from llmrank.calibration.curve import fit_curve
from llmrank.calibration.grades import GradeMapping, fit_grade_mapping
from llmrank.calibration.metrics import Predictions, estimate_proportion
from llmrank.calibration.sample import Sample

SCORES = st.sampled_from([0.0, 1e-15, 1 / 3, 1 / 3 + 1e-12, 1.0]) | st.floats(0, 1)


def make_sample(scores, grades):
    indices = np.arange(len(scores))
    return Sample(indices // 10, indices % 10 + 1, np.array(scores), np.array(grades, dtype=int))


@settings(max_examples=25)
@given(st.lists(st.tuples(SCORES, st.booleans()), min_size=1, max_size=30), SCORES)
def test_inverse_never_excludes_a_passing_score(results, score):
    curve = fit_curve(make_sample(*zip(*results, strict=True)), min_grade=1)
    assert curve.find_min_score(curve.compute_probabilities([score])[0]) <= score


def test_curve_recovers_probabilities_of_overconfident_logits():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, 4000)
    curve = fit_curve(make_sample(expit(logits), rng.random(4000) < expit(logits / 3 - 1)), 1)
    grid = np.array([-6.0, -2, 0, 2, 6])
    assert curve.compute_probabilities(expit(grid)) == pytest.approx(expit(grid / 3 - 1), abs=0.05)


def test_curve_recovers_probabilities_of_four_grades():
    rng, expected = np.random.default_rng(0), np.array([0.05, 0.1, 0.6, 0.7])
    grades = rng.integers(4, size=4000)
    curve = fit_curve(make_sample(grades / 3, rng.random(4000) < expected[grades]), 1)
    assert curve.compute_probabilities(np.arange(4) / 3) == pytest.approx(expected, abs=0.04)


def test_curve_increases_even_if_relevance_decreases():
    scores = np.linspace(0.01, 0.99, 100)
    curve = fit_curve(make_sample(scores, scores < 0.5), 1)
    assert np.diff(curve.compute_probabilities(scores)).min() > 0


def test_grade_mapping_matches_frequencies_and_keeps_unseen_top_grade():
    mapping = fit_grade_mapping(make_sample([0.1, 0.2, 0.8, 0.9, 1.0], [0, 0, 0, 1, 2]), 4)
    assert [mapping.get_grade(score) for score in (0, 0.8, 0.9, 1)] == [0, 0, 1, 2]
    assert max(mapping.grades) == 4


def test_evenly_spaced_grades_round_half_up():
    mapping = GradeMapping.from_scale((0, 1, 2, 3))
    assert [mapping.get_grade(step / 6) for step in range(7)] == [0, 1, 1, 2, 2, 3, 3]


def test_proportion_of_single_results_has_wilson_interval():
    interval = estimate_proportion(np.arange(400.0) < 300, np.ones(400))
    assert interval[1:] == pytest.approx(binomtest(300, 400).proportion_ci(method="wilson"), 1e-3)


def test_repeating_results_within_queries_does_not_narrow_interval():
    successes, trials = 1.0 * (np.arange(40) < 30), np.ones(40)
    expected = estimate_proportion(successes, trials)
    assert estimate_proportion(50 * successes, 50 * trials) == pytest.approx(expected)


def test_threshold_metrics_count_kept_results_and_empty_queries():
    predictions = Predictions(
        np.array([0, 0, 0, 2, 2, 3]),
        np.array([0.9, 0.5, 0.1, 0.4, 0.3, 0.6]),
        np.array([True, False, True, True, True, False]),
    )
    row = predictions.measure_threshold(0.5)
    assert row.precision.value == pytest.approx(1 / 3)
    assert row.recall.value == pytest.approx(1 / 4)
    assert row.empty.value == pytest.approx(1 / 3)


def test_calibration_error_weights_bins_by_size():
    probabilities, is_relevant = np.array([0.95, 0.95, 0.95, 0.25]), np.array([1, 1, 0, 0]) > 0
    error = Predictions(np.arange(4), probabilities, is_relevant).compute_calibration_error()
    assert error == pytest.approx((0.85 + 0.25) / 4)


def test_estimated_error_includes_sampling_error_of_relevance_rate():
    """Half of 100 queries are relevant, so the rate's mean absolute error is 0.04."""
    predictions = Predictions(np.arange(100), np.full(100, 0.5), np.arange(100) < 50)
    assert predictions.estimate_calibration_error().value == pytest.approx(0.04, abs=0.005)
