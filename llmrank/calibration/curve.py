"""The strictly increasing function from a score to a probability of relevance.

It is Platt scaling (Platt, 1999) with a piecewise linear function of the score's logit in place of
a line. A line fits a cross-encoder equally well, but not grades, whose extreme logits are infinite.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llmrank.calibration.sample import Floats, Sample
from llmrank.core.logits import compute_sigmoids, logit

FOCUS_RANK = 10  # the fit favours the ranks down to this one, and is measured on them
_MAX_TAIL_WEIGHT = 0.1  # of a result below `FOCUS_RANK`
_KNOT_QUANTILES = np.linspace(0.02, 0.98, 6)
_MIN_INCREMENT = 0.01  # in logits, from one knot to the next
_SMOOTHING = 4.0  # the weight of the penalty on unequal increments
_MAX_LOGIT = logit(1.0)
_INVERSE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Curve:
    """The knots of the function: logits of scores as `inputs`, and of probabilities as `outputs`.

    Raises:
        ValueError: The two differ in length, or are not finite and strictly increasing.
    """

    inputs: tuple[float, ...]
    outputs: tuple[float, ...]

    def __post_init__(self) -> None:
        knots = np.array([self.inputs, self.outputs], dtype=float)
        if len(self.inputs) < 2 or not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            raise ValueError("the knots of `curve` must be finite and strictly increasing")

    def compute_probabilities(self, scores: Floats | Sequence[float]) -> Floats:
        """Return the probability of relevance for each of the uncalibrated `scores`."""
        return compute_sigmoids(np.interp(_compute_logits(scores), self.inputs, self.outputs))

    def find_min_score(self, probability: float) -> float:
        """Return an uncalibrated score below which no score reaches `probability`."""
        score = compute_sigmoids(np.interp([logit(probability)], self.outputs, self.inputs))[0]
        return max(float(score) - _INVERSE_TOLERANCE, 0.0)


def fit_curve(sample: Sample, min_grade: int) -> Curve:
    """Fit the probability that a result of `sample` has at least `min_grade`.

    At equal scores, a low-ranked result is less often relevant than a top-ranked one. So those
    below `FOCUS_RANK` have a small weight, which suffices to shape the curve at low scores.
    """
    from scipy.optimize import minimize

    logits, is_relevant = _compute_logits(sample.scores), sample.grades >= min_grade
    is_top = sample.ranks <= FOCUS_RANK
    tail_weight = min(_MAX_TAIL_WEIGHT, max(is_top.sum(), 1) / max((~is_top).sum(), 1))
    weights = np.where(is_top, 1.0, tail_weight)
    positive_weight, negative_weight = weights[is_relevant].sum(), weights[~is_relevant].sum()
    # Both classes count equally in placing the knots, since relevant results may be rare.
    knots = _select_knots(logits, weights / np.where(is_relevant, positive_weight, negative_weight))
    # Platt's targets keep the fit finite where the scores separate the classes.
    targets = np.where(is_relevant, 1 - 1 / (positive_weight + 2), 1 / (negative_weight + 2))
    ramps = np.clip((logits[:, None] - knots[:-1]) / np.diff(knots), 0, 1)

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        """`parameters` are the first output, and the increment to each further one."""
        outputs = parameters[0] + ramps @ parameters[1:]
        deviations = parameters[1:] - parameters[1:].mean()
        residuals = weights * (compute_sigmoids(outputs) - targets)
        log_loss = weights @ (np.logaddexp(0, outputs) - targets * outputs)
        gradient = np.r_[residuals.sum(), residuals @ ramps + _SMOOTHING * deviations]
        return log_loss + _SMOOTHING * deviations @ deviations / 2, gradient

    increment_count = len(knots) - 1
    solution = minimize(
        compute_loss_and_gradient,
        [-increment_count / 2] + [1.0] * increment_count,
        method="SLSQP",  # L-BFGS-B spends most of its time on BLAS threads at this size
        jac=True,
        bounds=[(None, None)] + [(_MIN_INCREMENT, None)] * increment_count,
    )
    return Curve(tuple(knots.tolist()), tuple(np.cumsum(solution.x).tolist()))


def _select_knots(logits: Floats, weights: Floats) -> Floats:
    """Return the distinct weighted quantiles of `logits`, between the two extreme logits."""
    order = np.argsort(logits)
    indices = np.searchsorted(np.cumsum(weights[order]) / weights.sum(), _KNOT_QUANTILES)
    return np.unique(np.r_[-_MAX_LOGIT, logits[order][indices], _MAX_LOGIT].round(6))


def _compute_logits(probabilities: Floats | Sequence[float]) -> Floats:
    return np.array(list(map(logit, np.asarray(probabilities).tolist())))
