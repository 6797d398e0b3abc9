"""A deep and cross network (DCN V2; Wang et al., 2021), trained with torch and run with NumPy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf
from operator import itemgetter
from typing import Any, TypeVar, cast

import numpy as np

from llmrank.core.environment import require_extra
from llmrank.core.errors import check_count
from llmrank.ltr.examples import Examples
from llmrank.ltr.features import FloatArray

ArrayT = TypeVar("ArrayT", bound=Any)  # a NumPy array or a torch tensor
SerializedModel = dict[str, Any]  # JSON data. Saved files contain its keys, so they never change.

_BATCH_SIZE = 256
_EVALUATION_INTERVAL_STEPS = 25  # the minimum: a large dataset is evaluated five times per epoch
_EARLY_STOPPING_WINDOW = 6  # evaluations without an improvement of the validation loss
_MIN_IMPROVEMENT = 0.001  # as a fraction of the labels' variance
_VALIDATION_QUERY_STRIDE = 5
_EMA_RATE = 0.02  # the saved weights are an exponential moving average over the steps
_MAX_Z_SCORE = 5.0


def train_network(
    examples: Examples,
    seed: int,
    *,
    layers: int = 2,
    rank: int = 16,
    hidden: int = 128,
    noises: Sequence[float] = (0.2, 1.5),
    learning_rate: float = 0.003,
    steps: int = 50_000,
) -> SerializedModel:
    """Train the network by regression on the labels, with early stopping on every fifth query.

    Args:
        examples: The training data, including the validation queries.
        seed: The seed of the initial weights, the batches and the noise.
        layers: The number of cross layers.
        rank: The rank of each cross layer's weight matrix.
        hidden: The number of units in the hidden layer.
        noises: Standard deviations of Gaussian input noise. Noise prevents overfitting to many weak
            features but degrades a few strong ones, so one network is trained for each value.
        learning_rate: AdamW's learning rate.
        steps: The maximum number of steps for each value of `noises`.

    Returns:
        The checkpoint with the lowest validation loss, its input scaling and feature importance.

    Raises:
        InputError: `layers`, `rank`, `hidden` or `steps` is not a positive integer.
    """
    require_extra("local", "torch")
    import torch

    for name, value in {"layers": layers, "rank": rank, "hidden": hidden, "steps": steps}.items():
        check_count(name, value)
    log_rows, labels = np.ma.masked_invalid(_apply_signed_log1p(examples.rows)), examples.labels
    scaling = {"means": log_rows.mean(0).filled(0), "deviations": log_rows.std(0).filled(0)}
    inputs = torch.tensor(_standardize_rows(examples.rows, scaling), dtype=torch.float32)
    targets = torch.tensor((labels - labels.mean()) / labels.std(), dtype=torch.float32)
    query_indices = torch.tensor(
        np.repeat(np.arange(len(examples.group_sizes)), examples.group_sizes)
    )
    is_validation = (query_indices + 1) % _VALIDATION_QUERY_STRIDE == 0
    training_indices = torch.where(~is_validation)[0]
    validation_indices = torch.where(is_validation)[0] if is_validation.any() else training_indices
    evaluation_interval = min(
        steps, max(_EVALUATION_INTERVAL_STEPS, len(training_indices) // _BATCH_SIZE // 5)
    )
    rng, feature_count = torch.Generator().manual_seed(seed), inputs.shape[1]
    initializers = {  # each weight's shape and initial standard deviation
        "down": ((layers, feature_count, rank), feature_count**-0.5),
        "up": ((layers, rank, feature_count), 0.1 * rank**-0.5),
        "bias": ((layers, feature_count), 0.0),
        "hidden": ((feature_count, hidden), feature_count**-0.5),
        "hidden_bias": ((hidden,), 0.0),
        "cross_out": ((feature_count,), 0.1 * feature_count**-0.5),
        "hidden_out": ((hidden,), 0.1 * hidden**-0.5),
    }

    def compute_loss(
        weights: dict[str, torch.Tensor], indices: torch.Tensor, noise: float
    ) -> torch.Tensor:
        input_noise = noise * torch.randn(len(indices), feature_count, generator=rng)
        residuals = _run_forward_pass(weights, inputs[indices] + input_noise) - targets[indices]
        return residuals.var(correction=0)  # a constant offset does not change a ranking

    def iter_checkpoints(noise: float) -> Iterator[tuple[float, dict[str, torch.Tensor]]]:
        ema_weights = {
            name: std * torch.randn(shape, generator=rng)
            for name, (shape, std) in initializers.items()
        }
        weights = {name: weight.clone().requires_grad_() for name, weight in ema_weights.items()}
        optimizer = torch.optim.AdamW(weights.values(), learning_rate, weight_decay=0.1)
        losses: list[float] = []
        for step in range(1, steps + 1):
            sampled = torch.randint(len(training_indices), [_BATCH_SIZE], generator=rng)
            optimizer.zero_grad()
            compute_loss(weights, training_indices[sampled], noise).backward()
            optimizer.step()
            ema_weights = {
                name: weight.lerp(weights[name].detach(), _EMA_RATE)
                for name, weight in ema_weights.items()
            }
            if step % evaluation_interval == 0:
                losses.append(float(compute_loss(ema_weights, validation_indices, 0.0)))
                yield losses[-1], ema_weights
                best_earlier_loss = min(losses[:-_EARLY_STOPPING_WINDOW], default=inf)
                if min(losses[-_EARLY_STOPPING_WINDOW:]) > best_earlier_loss - _MIN_IMPROVEMENT:
                    return

    _, best_weights = min(
        (checkpoint for noise in noises for checkpoint in iter_checkpoints(noise)),
        key=itemgetter(0),
    )
    sample = inputs[:: len(inputs) // 10_000 + 1].clone().requires_grad_()
    [gradients] = torch.autograd.grad(_run_forward_pass(best_weights, sample).sum(), sample)
    return {
        "network": {name: weight.tolist() for name, weight in best_weights.items()},
        **{name: values.tolist() for name, values in scaling.items()},
        "importance": (gradients * sample).abs().mean(0).tolist(),
    }


def create_network_predictor(model: SerializedModel) -> Callable[[FloatArray], FloatArray]:
    """Return a function that scores each row of a feature matrix with `model`, without torch."""
    weights = {name: np.array(weight) for name, weight in model["network"].items()}
    scaling = {name: np.array(model[name]) for name in ("means", "deviations")}
    return lambda rows: _run_forward_pass(weights, _standardize_rows(rows, scaling))


def _run_forward_pass(weights: Mapping[str, ArrayT], inputs: ArrayT) -> ArrayT:
    """Return a score for each row of `inputs`.

    Each cross layer multiplies `inputs` by a low-rank projection of the previous layer, so `n`
    layers represent products of up to `n + 1` features. One ReLU layer runs in parallel.
    """
    crossed = inputs
    for down, up, bias in zip(weights["down"], weights["up"], weights["bias"], strict=True):
        crossed = inputs * (crossed @ down @ up + bias) + crossed
    hidden = (inputs @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
    return cast(ArrayT, crossed @ weights["cross_out"] + hidden @ weights["hidden_out"])


def _apply_signed_log1p(rows: FloatArray) -> FloatArray:
    """Compress heavy-tailed features such as counts and prices, which a network is sensitive to."""
    return np.sign(rows) * np.log1p(np.abs(rows))


def _standardize_rows(rows: FloatArray, scaling: Mapping[str, FloatArray]) -> FloatArray:
    """Return clipped z-scores. A missing value is 0, as is any value of a constant feature."""
    deviations = np.where(scaling["deviations"] > 1e-6, scaling["deviations"], np.nan)
    z_scores = np.nan_to_num((_apply_signed_log1p(rows) - scaling["means"]) / deviations)
    return z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
