"""Calibrating a student on held-out queries. It is linear in the logit, so no order changes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from llmrank.core.logits import compute_sigmoids
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.fusion import Fusion
from llmrank.stages.similarity import PassageSimilarity
from llmrank.training.baseline import score_documents
from llmrank.training.examples import TrainingExample

_MAX_QUERY_COUNT = 200  # ample for two parameters
_MIN_SLOPE = 0.05
_SLOPE_PENALTY = 0.1  # towards 1. It keeps the fit finite where the logits separate the targets.


def fit_calibration(
    model_directory: Path,
    fusion: Fusion | None,
    examples: Sequence[TrainingExample],
    device: str | None,
) -> tuple[tuple[float, float], Fusion | None]:
    """Fit the student's scores to the gains of `examples`, with and without its fusion.

    Args:
        model_directory: The uncalibrated cross-encoder.
        fusion: Its uncalibrated fusion, if it has one.
        examples: Held-out queries.
        device: The device that runs the models, or None to select one.

    Returns:
        The slope and the intercept that calibrate the cross-encoder alone, and the calibrated
        fusion, which expects the logit after that slope and intercept.
    """
    examples = examples[:_MAX_QUERY_COUNT]
    queries = [example.judged_query for example in examples]
    gains = [gain for example in examples for gain in example.gains]
    logits = score_documents(CrossEncoder(str(model_directory), device, use_fusion=False), queries)
    slope, intercept = fit_platt_scaling(logits, gains)
    if fusion is None:
        return (slope, intercept), None
    similarities = [0.0] * len(logits)
    if fusion.embedder:
        similarities = score_documents(PassageSimilarity(fusion.embedder, device), queries)
    input_ranks = [
        rank for example in examples for rank in example.get_input_ranks()[: len(example.logits)]
    ]
    fused_logits = fusion.combine_scores(logits, input_ranks, similarities)
    fusion = fusion.rescale(*fit_platt_scaling(fused_logits, gains))
    logit_weight = fusion.logit_weight / slope
    bias = fusion.bias - logit_weight * intercept
    return (slope, intercept), replace(fusion, logit_weight=logit_weight, bias=bias)


def fit_platt_scaling(logits: Sequence[float], targets: Sequence[float]) -> tuple[float, float]:
    """Return the positive slope and the intercept under which `logits` best predict `targets`.

    This is Platt scaling (Platt, 1999), with targets anywhere from 0 to 1.
    """
    from scipy.optimize import minimize

    features, expected = np.column_stack([logits, np.ones(len(logits))]), np.array(targets)

    def compute_loss_and_gradient(
        parameters: NDArray[np.float64],
    ) -> tuple[float, NDArray[np.float64]]:
        outputs, deviation = features @ parameters, parameters[0] - 1
        loss = (np.logaddexp(0, outputs) - expected * outputs).sum()
        gradient = (compute_sigmoids(outputs) - expected) @ features
        gradient[0] += 2 * _SLOPE_PENALTY * deviation
        return (loss + _SLOPE_PENALTY * deviation**2) / len(logits), gradient / len(logits)

    bounds = [(_MIN_SLOPE, None), (None, None)]
    solution = minimize(compute_loss_and_gradient, [1, 0], method="SLSQP", jac=True, bounds=bounds)
    return float(solution.x[0]), float(solution.x[1])
