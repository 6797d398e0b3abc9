"""Fitting a student's fusion to the teacher's judgments of the training queries.

A finished student's scores on its training queries are too good to weigh against other signals. So
the fit uses the scores that it gave each list during the first epoch, before it learned from it.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from llmrank.core.errors import FatalError
from llmrank.evaluation.statistics import estimate_mean
from llmrank.stages.fusion import Fusion, compute_order_score
from llmrank.stages.similarity import PassageSimilarity
from llmrank.training.baseline import score_documents
from llmrank.training.examples import ScoredSublist, TrainingExample
from llmrank.training.verdict import MIN_QUERY_COUNT

_FloatArray = NDArray[np.float64]
_LOGIT, _ORDER, _SIMILARITY = range(3)  # the columns of the features

_UNSETTLED_SUBLIST_COUNT = 20  # until then, the logits have the base's much wider scale
_MAX_SUBLIST_COUNT = 200  # more would only take longer to embed
_CONFIDENCE = 0.9  # two-sided, so a useless signal passes one time in twenty
_MIN_LOSS_REDUCTION = 0.002  # in nats per sublist: a smaller one is not worth a second model
_MIN_LOGIT_WEIGHT = 0.05
_MAX_SORTED_FRACTION = 0.9

logger = logging.getLogger("llmrank")


def fit_fusion(
    sublists: Sequence[ScoredSublist], embedder: str, device: str | None
) -> Fusion | None:
    """Return the fusion of the signals that significantly improve the student, if there are any.

    Args:
        sublists: The student's out-of-sample scores, in the order of training.
        embedder: The name of the embedding model to try.
        device: The device that runs it, or None to select one.
    """
    sublists = sublists[min(len(sublists) // 3, _UNSETTLED_SUBLIST_COUNT) :][-_MAX_SUBLIST_COUNT:]
    if len(sublists) < MIN_QUERY_COUNT:
        return None
    similarities = _compute_similarities(sublists, embedder, device)
    features = np.column_stack(
        [
            [score for sublist in sublists for score in sublist.scores],
            _compute_order_scores(sublists),
            similarities,
        ]
    )
    regression = _ListwiseRegression(sublists, features)
    logit_weight, order_weight, similarity_weight = regression.select_weights().tolist()
    if not (order_weight or similarity_weight):
        return None
    used_embedder = embedder if similarity_weight else None
    return Fusion(logit_weight, order_weight, similarity_weight, embedder=used_embedder)


class _ListwiseRegression:
    """ListNet on a linear function of `features`, which has a row per document of `sublists`."""

    def __init__(self, sublists: Sequence[ScoredSublist], features: _FloatArray) -> None:
        from scipy.special import softmax

        sizes = [len(sublist.indices) for sublist in sublists]
        self._features = np.split(features, np.cumsum(sizes)[:-1])
        self._targets = [
            softmax(np.take(example.listwise_logits, indices)) for example, indices, _ in sublists
        ]

    def select_weights(self) -> _FloatArray:
        """Return the weights, after adding each feature that passes a one-sided score test."""
        columns = [_LOGIT]
        weights, loss = self._fit_columns(columns)
        for column in (_SIMILARITY, _ORDER):
            slope = estimate_mean(-self._compute_losses_and_gradients(weights)[1][:, column])
            if slope.mean > slope.compute_margin(_CONFIDENCE):
                new_weights, new_loss = self._fit_columns([*columns, column])
                if loss - new_loss >= _MIN_LOSS_REDUCTION:
                    columns, weights, loss = [*columns, column], new_weights, new_loss
        return weights

    def _fit_columns(self, columns: Sequence[int]) -> tuple[_FloatArray, float]:
        """Return the best non-negative weights that are 0 outside `columns`, and their loss."""
        from scipy.optimize import minimize

        def compute_mean_loss_and_gradient(weights: _FloatArray) -> tuple[float, _FloatArray]:
            losses, gradients = self._compute_losses_and_gradients(weights)
            return losses.mean(), gradients.mean(0)

        bounds = [(0, None if column in columns else 0) for column in (_ORDER, _SIMILARITY)]
        solution = minimize(
            compute_mean_loss_and_gradient,
            [1.0, 0.0, 0.0],
            method="SLSQP",
            jac=True,
            bounds=[(_MIN_LOGIT_WEIGHT, None), *bounds],
        )
        return solution.x.round(6), solution.fun

    def _compute_losses_and_gradients(
        self, weights: _FloatArray
    ) -> tuple[_FloatArray, _FloatArray]:
        losses, gradients = [], []
        for features, targets in zip(self._features, self._targets, strict=True):
            scores = features @ weights
            log_probabilities = scores - np.logaddexp.reduce(scores)
            losses.append(-targets @ log_probabilities)
            gradients.append((np.exp(log_probabilities) - targets) @ features)
        return np.array(losses), np.array(gradients)


def _compute_similarities(
    sublists: Sequence[ScoredSublist], embedder: str, device: str | None
) -> list[float]:
    """Return the similarity of each document of `sublists`, or zeros if `embedder` cannot load."""
    queries = [
        replace(example.query, documents=[example.query.documents[index] for index in indices])
        for example, indices, _ in sublists
    ]
    try:
        return score_documents(PassageSimilarity(embedder, device), queries)
    except FatalError as error:
        logger.warning("the student is fitted without an embedding similarity: %s", error)
        return [0.0 for query in queries for _ in query.documents]


def _compute_order_scores(sublists: Sequence[ScoredSublist]) -> list[float]:
    """Return the order feature of each document of `sublists`, or 0 where the order is unknown.

    If nearly every list is already in the teacher's order, the file was sorted by its labels. That
    order will not exist in production, so it counts as unknown.
    """
    is_sorted = [_is_sorted_by_label(example) for example, _, _ in sublists if example.input_ranks]
    is_usable = is_sorted and fmean(is_sorted) < _MAX_SORTED_FRACTION
    return [
        compute_order_score(example.input_ranks[index]) if is_usable and example.input_ranks else 0
        for example, indices, _ in sublists
        for index in indices
    ]


def _is_sorted_by_label(example: TrainingExample) -> bool:
    ranked_logits = sorted(zip(example.input_ranks or (), example.logits, strict=False))
    return all(earlier >= later for (_, earlier), (_, later) in pairwise(ranked_logits))
