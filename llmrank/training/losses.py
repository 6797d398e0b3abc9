"""Ranking losses over one query's list, from the student's logits and the teacher's targets."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss, softplus

from llmrank.training.examples import GRADE_LOGIT_RANGE

_POINTWISE_WEIGHT = 0.3


class Targets(NamedTuple):
    """The teacher's `gains` (0 to 1) and `logits`, best first, and whether the list `is_graded`."""

    gains: Tensor
    logits: Tensor
    is_graded: bool


def compute_graded_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return ListNet on the gains of `targets`, plus a pointwise term that calibrates `scores`.

    A softmax emphasizes the top of a list, whereas pairwise losses also fit the teacher's noise at
    lower ranks. Targets that are not graded get plain ListNet.
    """
    if not targets.is_graded:
        return compute_listnet_loss(scores, targets)
    listwise_loss = cross_entropy(scores, (GRADE_LOGIT_RANGE * targets.gains).softmax(0))
    return listwise_loss + _POINTWISE_WEIGHT * binary_cross_entropy_with_logits(
        scores, targets.gains
    )


def compute_ranknet_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return the mean logistic loss of `scores` on the pairs that `targets` orders.

    Burges et al., 2005.
    """
    return _compute_pairwise_loss(scores, _compute_margins(targets.logits).clamp(min=0).sign())


def compute_lambdarank_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return the pairwise loss of `scores`, weighted by a swap's change in DCG under `targets`.

    Burges, 2010.
    """
    discounts = 1 / torch.log2(scores.argsort(descending=True).argsort() + 2)
    gain_margins = _compute_margins(2 ** (3 * targets.gains)).clamp(min=0)
    return _compute_pairwise_loss(scores, gain_margins * _compute_margins(discounts).abs())


def compute_listnet_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return the cross-entropy between the top-one distributions of `scores` and `targets`.

    Cao et al., 2007.
    """
    return cross_entropy(scores, targets.logits.softmax(0))


def compute_listmle_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return the mean negative log-likelihood of the order of `targets`, given `scores`.

    Xia et al., 2008.
    """
    return (scores.flip(0).logcumsumexp(0).flip(0) - scores).mean()


def compute_adr_mse_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return the discounted squared error of the smoothed ranks of `scores`, against `targets`.

    Schlatt et al., 2025.
    """
    ranks = (-_compute_margins(scores)).sigmoid().sum(1) + 0.5
    target_ranks = (-_compute_margins(targets.logits)).sign().add(1).div(2).sum(1) + 0.5
    return ((ranks - target_ranks) ** 2 / torch.log2(target_ranks + 1)).mean()


def compute_margin_mse_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return the mean squared error between the pairwise margins of `scores` and `targets`.

    Hofstätter et al., 2020.
    """
    return mse_loss(_compute_margins(scores), _compute_margins(targets.logits))


def compute_pointwise_loss(scores: Tensor, targets: Targets) -> Tensor:
    """Return the binary cross-entropy between `scores` and the probabilities of `targets`."""
    return binary_cross_entropy_with_logits(scores, targets.logits.sigmoid())


def _compute_pairwise_loss(scores: Tensor, pair_weights: Tensor) -> Tensor:
    total_loss = (softplus(-_compute_margins(scores)) * pair_weights).sum()
    return total_loss / pair_weights.sum().clamp(min=1e-6)


def _compute_margins(values: Tensor) -> Tensor:
    """Return the matrix of `values[i] - values[j]`."""
    return values[:, None] - values


LOSS_FUNCTIONS: dict[str, Callable[[Tensor, Targets], Tensor]] = {
    "graded": compute_graded_loss,
    "listnet": compute_listnet_loss,
    "ranknet": compute_ranknet_loss,
    "lambdarank": compute_lambdarank_loss,
    "listmle": compute_listmle_loss,
    "adr-mse": compute_adr_mse_loss,
    "margin-mse": compute_margin_mse_loss,
    "pointwise": compute_pointwise_loss,
}
