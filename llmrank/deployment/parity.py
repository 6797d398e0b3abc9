"""The errors of an export against the original cross-encoder, and their tolerances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from llmrank.backends.cross_encoder.backend import TextPair
from llmrank.backends.parity import PASSAGES, QUERIES

# Each batch is padded to its longest pair.
SAMPLE_BATCHES = [
    *([TextPair(query, passage) for passage in PASSAGES] for query in QUERIES),
    [TextPair(QUERIES[0], " ".join(PASSAGES * 3)), TextPair(QUERIES[0], "Yeast.")],  # truncated
    [TextPair(QUERIES[1], "Solar wind.")],
]
SAMPLE_PAIRS = [pair for batch in SAMPLE_BATCHES for pair in batch]

# The upper limits of the fields of `Parity`.
FLOAT32_TOLERANCES = {"max_logit_error": 0.001}
INT8_TOLERANCES = {"max_score_error": 0.1, "relative_error": 0.05, "max_swap_gap": 0.1}


@dataclass(frozen=True)
class Parity:
    """An export's errors on the sample pairs. `str()` of it is a sentence that reports them.

    Attributes:
        max_logit_error: The largest absolute error of a logit.
        max_score_error: The largest absolute error of a score, which is the sigmoid of a logit.
        relative_error: The RMS error of the logits, in standard deviations of the original's.
        max_swap_gap: The largest difference, in that unit, between the original logits of two
            passages of one query that the export orders the other way. It is 0 if none swap.
    """

    max_logit_error: float
    max_score_error: float
    relative_error: float
    max_swap_gap: float

    @classmethod
    def from_logits(cls, actual_logits: Sequence[float], expected_logits: Sequence[float]) -> Self:
        """Compare `actual_logits` with `expected_logits`. Both have one for each sample pair."""
        actual, expected = np.array(actual_logits), np.array(expected_logits)
        queries = np.array([pair.query for pair in SAMPLE_PAIRS])
        is_swapped = (queries[:, None] == queries) & (actual[:, None] < actual)
        standard_deviation = expected.std() + 1e-12
        return cls(
            float(np.abs(actual - expected).max()),
            float(np.abs(expit(actual) - expit(expected)).max()),
            float(np.sqrt(np.mean((actual - expected) ** 2)) / standard_deviation),
            float((expected[:, None] - expected)[is_swapped].max(initial=0) / standard_deviation),
        )

    def describe_violations(self, tolerances: Mapping[str, float]) -> str:
        """Return the fields that exceed their `tolerances` or are NaN, or "" if none does."""
        return ", and ".join(
            f"{name} is {getattr(self, name):.2g}, above its tolerance of {tolerance}"
            for name, tolerance in tolerances.items()
            if not getattr(self, name) <= tolerance
        )

    def __str__(self) -> str:
        order = "no passages swap ranks"
        if self.max_swap_gap:
            order = (
                f"passages swap ranks only if their logits are within {self.max_swap_gap:.2g} "
                "standard deviations"
            )
        return (
            f"Parity with the original cross-encoder, on {len(SAMPLE_PAIRS)} sample pairs in "
            f"padded batches: scores differ by at most {self.max_score_error:.2g}, and {order}."
        )
