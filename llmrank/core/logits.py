"""Conversions between probabilities and logits."""

from math import exp, log

import numpy as np
from numpy.typing import NDArray


def sigmoid(value: float) -> float:
    """Return the probability whose logit is `value`."""
    return 1 / (1 + exp(-max(value, -700.0)))


def compute_sigmoids(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Like `sigmoid`, for each of `logits`."""
    exponentials: NDArray[np.float64] = np.exp(-np.maximum(logits, -700.0))
    return np.reciprocal(1 + exponentials)


def logit(probability: float) -> float:
    """Return the log-odds of `probability`, clipped so that 0 and 1 give finite values."""
    return log(max(probability, 1e-12) / max(1 - probability, 1e-12))
