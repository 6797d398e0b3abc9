"""Relevance times a weight: recency, authority, or a bid, which gives the expected revenue."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf, nan
from typing import Any

from llmrank.core.context import QueryContext
from llmrank.core.documents import Document
from llmrank.core.errors import InputError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.logits import logit, sigmoid
from llmrank.core.status import HitStatus, StageReport
from llmrank.core.usage import Usage
from llmrank.stages.base import Stage
from llmrank.stages.result import StageResult

_DROPPED_LOGIT = logit(0.0)  # the prior of a document that the previous stage dropped


class Boost(Stage):
    """A cascade's last stage, which orders by the previous stage's relevance times a weight.

    A hit's score is that product, capped at 1, and its relevance remains the model's estimate. A
    threshold must be met by both.

    Args:
        weight: A key of the documents' metadata, or a function of a `Document`. It is 0 or more.

    Raises:
        InputError: `weight` is neither. Ranking raises it if a document's weight is invalid.
    """

    needs_estimates = True

    def __init__(self, weight: str | Callable[[Document], float]) -> None:
        if not (isinstance(weight, str) or callable(weight)):
            raise InputError(f"weight must be a metadata key or a function, not {weight!r:.60}")
        self._weight = weight

    def __repr__(self) -> str:
        return f"Boost({getattr(self._weight, '__name__', self._weight)!r})"

    def get_fingerprint(self) -> Fingerprint:
        """Return the metadata key. A function is identified by `compute_key_inputs` instead."""
        return Fingerprint(
            "boost", {"key": self._weight if isinstance(self._weight, str) else None}
        )

    def compute_key_inputs(self, documents: Sequence[Document]) -> list[float | None]:
        """Return a function's weights, which identify its effect whatever code computed them."""
        if isinstance(self._weight, str):
            return []
        weights: list[float | None] = [None] * len(documents)
        for index, document in enumerate(documents):
            with suppress(Exception):  # `run` raises it, if the document gets that far
                weights[index] = float(self._weight(document))
        return weights

    async def _rank_documents(self, context: QueryContext) -> StageResult:
        prior, method = context.prior or [], repr(self)
        if len(prior) != len(context.documents):
            error = InputError("Boost needs relevance estimates from the stage before it")
            return StageResult.failed(len(context.documents), "boost", method, error, Usage())
        dropped = {
            index: HitStatus.DROPPED
            for index, prior_logit in enumerate(prior)
            if prior_logit <= _DROPPED_LOGIT
        }
        min_logit = logit(context.options.min_score or 0.0)
        weights = {
            index: 0.0
            if index in dropped or prior_logit < min_logit
            else self._get_weight(context.documents[index], context.get_position(index))
            for index, prior_logit in enumerate(prior)
        }
        products = [sigmoid(prior[index]) * weight for index, weight in weights.items()]
        order = sorted(range(len(products)), key=lambda index: -products[index])
        return StageResult(
            order,
            [min(products[index], 1.0) for index in order],
            len(order) - len(dropped),
            (StageReport("boost", method),),
            statuses=dropped,
            weights=weights,
        )

    def _get_weight(self, document: Document, position: int) -> float:
        weight = self._weight
        raw_weight: Any = (
            document.metadata.get(weight) if isinstance(weight, str) else weight(document)
        )
        try:
            number = float(raw_weight)
        except (TypeError, ValueError):
            number = nan
        if not 0 <= number < inf:
            raise InputError(
                f"document {position if document.id is None else document.id}: "
                f"{self} needs a number of 0 or more, not {raw_weight!r:.40}"
            )
        return number
