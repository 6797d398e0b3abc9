"""The formulas that turn the local default's raw scores into estimates and an order.

They work on arrays whose last axis is one query's documents, so eval/fit_default.py applies the
same code to many queries at once.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmrank.core.documents import Document
from llmrank.core.logits import compute_sigmoids

FloatArray = NDArray[np.float64]

_BAND_COUNT = 10
_MAX_TOPICAL_ESTIMATE = 0.59  # within one band, so that the order decides among topical documents
_TOPICAL_SLOPE = 2.0  # of the estimate, for each unit of cosine similarity
_SHORT_QUERY_WORD_COUNT, _LONG_QUERY_WORD_COUNT = 20, 40
_FULL_ORDER_WEIGHT_SIZE = 10  # the shortest list on which the order's weight was fitted
# Linear predictions of a skipped document's scores: MiniLM's logit from TinyBERT's, and the
# similarity from MiniLM's logit.
_SCREENING_SLOPE = 0.9
_SIMILARITY_INTERCEPT, _SIMILARITY_SLOPE = 0.5, 0.025
_REQUEST_PATTERN = re.compile(r"\b(i|me|my|we|our|you|your|please)\b", re.IGNORECASE)


class Signals(NamedTuple):
    """What is known of each document. A score is NaN if its model did not read the document.

    Attributes:
        screening_logits: TinyBERT's logit.
        first_logits: MiniLM's logit.
        similarities: The cosine similarity between the query and the document.
        second_logits: The second cross-encoder's logit.
        multilingual_logits: The multilingual cross-encoder's logit.
        order_scores: The normal score of the document's input rank.
        is_tool: 1 for a tool definition, and otherwise 0.
        has_code: 1 if the document has a backtick, which marks code in Markdown, and otherwise 0.
        is_request: 1 if the query is in the first or second person, and otherwise 0.
        is_long: From 0 for a query of up to 20 words, to 1 for a query of 40 or more.
    """

    screening_logits: FloatArray
    first_logits: FloatArray
    similarities: FloatArray
    second_logits: FloatArray
    multilingual_logits: FloatArray
    order_scores: FloatArray
    is_tool: FloatArray
    has_code: FloatArray
    is_request: FloatArray
    is_long: FloatArray

    @classmethod
    def create(cls, query: str, documents: Sequence[Document]) -> "Signals":
        """Return the signals of `documents` for `query`, before any model has run."""
        size = len(documents)
        word_counts = [_SHORT_QUERY_WORD_COUNT, _LONG_QUERY_WORD_COUNT]
        return cls(
            screening_logits=np.full(size, np.nan),
            first_logits=np.full(size, np.nan),
            similarities=np.full(size, np.nan),
            second_logits=np.full(size, np.nan),
            multilingual_logits=np.full(size, np.nan),
            order_scores=np.array(compute_order_scores(size)),
            is_tool=np.array([document.is_tool for document in documents], float),
            has_code=np.array(["`" in document.passage for document in documents], float),
            is_request=np.full(size, float(bool(_REQUEST_PATTERN.search(query)))),
            is_long=np.full(size, np.interp(len(query.split()), word_counts, [0, 1])),
        )

    def impute_first_pass(self) -> "Signals":
        """Return a copy with predicted first-pass scores for the documents that lack them."""
        logits = _fill_missing(self.first_logits, _SCREENING_SLOPE * self.screening_logits)
        similarities = _SIMILARITY_INTERCEPT + _SIMILARITY_SLOPE * logits
        return self._replace(
            first_logits=logits, similarities=_fill_missing(self.similarities, similarities)
        )


def _fill_missing(values: FloatArray, defaults: FloatArray) -> FloatArray:
    return np.where(np.isnan(values), defaults, values)


@dataclass(frozen=True)
class LocalDefaultParameters:
    """The parameters of the local default's formulas. eval/fit_default.py fits them.

    Attributes:
        gate_midpoint_logit: The MiniLM logit at which the gate is half closed.
        gate_width: The scale of the gate's sigmoid, in MiniLM logits.
        gate_amplitude: The fraction of the similarity and order terms that a closed gate removes.
        similarity_weight: MiniLM logits per unit of cosine similarity.
        similarity_offset: The similarity that adds nothing.
        order_weight: MiniLM logits per unit of the input rank's normal score.
        long_query_order_weight: What a long query adds to `order_weight`.
        tool_order_weight: The `order_weight` of a tool definition.
        first_pass_slope: Converts the fused MiniLM logit to a relevance logit.
        second_pass_model_weight: The weight of the second cross-encoder's logit.
        second_pass_prior_weight: The weight of the first pass's logit in the second pass.
        second_pass_bias: The logit that the second pass adds.
        request_bias: The logit that a request adds to an estimate. The models score those lower.
        code_bias: The same, for a document that has code. If both apply, the larger one counts.
        long_query_similarity: The similarity from which a document is on a long query's topic.
        tool_similarity: The similarity from which a tool is on a query's topic.
        multilingual_slope: Converts the multilingual logit plus the order to a relevance logit.
    """

    gate_midpoint_logit: float
    gate_width: float
    gate_amplitude: float
    similarity_weight: float
    similarity_offset: float
    order_weight: float
    long_query_order_weight: float
    tool_order_weight: float
    first_pass_slope: float
    second_pass_model_weight: float
    second_pass_prior_weight: float
    second_pass_bias: float
    request_bias: float
    code_bias: float
    long_query_similarity: float
    tool_similarity: float
    multilingual_slope: float

    def compute_logits(self, signals: Signals, uses_order: bool = False) -> FloatArray:
        """Return each document's relevance logit, or NaN if no model has scored it.

        With `uses_order`, its input rank counts. Otherwise it has a fixed rank near the top.
        """
        signals = signals.impute_first_pass()
        order_weights = self.order_weight + self.long_query_order_weight * signals.is_long
        order_weights = np.where(signals.is_tool, self.tool_order_weight, order_weights)
        gate = compute_sigmoids((signals.first_logits - self.gate_midpoint_logit) / self.gate_width)
        auxiliary = self.similarity_weight * (signals.similarities - self.similarity_offset)
        auxiliary += order_weights * (signals.order_scores - 1 if uses_order else 0)
        fused = signals.first_logits + (1 - self.gate_amplitude * gate) * auxiliary
        first_pass = self.first_pass_slope * fused
        second_pass = (
            self.second_pass_model_weight * signals.second_logits
            + self.second_pass_prior_weight * first_pass
            + self.second_pass_bias
        )
        multilingual = self.multilingual_slope * (
            signals.multilingual_logits + (signals.order_scores if uses_order else 0.5)
        )
        return _fill_missing(_fill_missing(second_pass, first_pass), multilingual)

    def compute_estimates(self, signals: Signals) -> FloatArray:
        """Return each document's relevance estimate, or NaN if no model has scored it.

        The cross-encoders give low logits to every document of a long query, and to most tools.
        There, a document that is on the query's topic gets at least 0.5.
        """
        thresholds = np.where(signals.is_tool, self.tool_similarity, self.long_query_similarity)
        topical = 0.5 + _TOPICAL_SLOPE * (signals.similarities - thresholds)
        weights = np.maximum(signals.is_tool, signals.is_long)
        floors = weights * np.clip(topical, 0, _MAX_TOPICAL_ESTIMATE)
        biases = np.fmax(self.request_bias * signals.is_request, self.code_bias * signals.has_code)
        is_english = np.isnan(signals.multilingual_logits)
        estimates = compute_sigmoids(self.compute_logits(signals) + biases * is_english)
        return np.where(floors > estimates, floors, estimates)

    def compute_order(self, signals: Signals, is_banded: bool) -> NDArray[np.intp]:
        """Return the documents' indices, best first, and those with no score last.

        If `is_banded`, the input order may swap only documents whose estimates have the same first
        decimal.
        """
        bands = np.floor(self.compute_estimates(signals) * _BAND_COUNT * is_banded)
        return np.lexsort((-self.compute_logits(signals, uses_order=True), -bands))


# A prefilter's order decides the prompts of the next stage, which key answers that users have paid
# for. So these values never change.
PREFILTER_PARAMETERS = LocalDefaultParameters(
    gate_midpoint_logit=3.0,
    gate_width=1.5,
    gate_amplitude=0.9,
    similarity_weight=30.0,
    similarity_offset=0.7,
    order_weight=1.5,
    long_query_order_weight=0.0,
    tool_order_weight=1.5,
    first_pass_slope=0.25,
    second_pass_model_weight=0.45,
    second_pass_prior_weight=0.72,
    second_pass_bias=0.0,
    request_bias=0.0,
    code_bias=0.0,
    long_query_similarity=2.0,  # no similarity reaches these two
    tool_similarity=2.0,
    multilingual_slope=0.7,
)
SHIPPED_PARAMETERS = replace(
    PREFILTER_PARAMETERS,
    long_query_order_weight=3.0,
    tool_order_weight=0.0,
    second_pass_model_weight=0.37,
    request_bias=1.8,
    code_bias=1.2,
    long_query_similarity=0.37,
    tool_similarity=0.33,
)


def compute_order_scores(size: int) -> list[float]:
    """Return the normal score of each of `size` input ranks, largest first.

    The scores of a short list shrink to 0. Otherwise first against second of two would weigh as
    much as 25th against 75th of a hundred, and would overrule the models.
    """
    weight = min(1.0, max(0, size - 2) / (_FULL_ORDER_WEIGHT_SIZE - 2))
    return [weight * NormalDist().inv_cdf(1 - (rank + 0.5) / size) for rank in range(size)]
