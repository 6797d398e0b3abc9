"""A student's fusion: its cross-encoder's logit plus a similarity and the first stage's order."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import isfinite, log1p
from pathlib import Path
from typing import Self

from llmrank.core.storage import parse_versioned_json

FUSION_FILE_NAME = "llmrank_fusion.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Fusion:
    """The weights of a linear combination that gives a logit. The field names are stored.

    Attributes:
        logit_weight: The weight of the cross-encoder's logit.
        order_weight: The weight of `compute_order_score`.
        similarity_weight: The weight of the cosine similarity.
        bias: The constant term.
        embedder: The embedding model that gives the similarity, or None if that is not used.
    """

    logit_weight: float = 1.0
    order_weight: float = 0.0
    similarity_weight: float = 0.0
    bias: float = 0.0
    embedder: str | None = None

    def __str__(self) -> str:
        """Return what is added to the cross-encoder."""
        parts = [f"the similarity under {self.embedder}"] if self.embedder else []
        return " and ".join(parts + ["the first stage's order"] * bool(self.order_weight))

    def combine_scores(
        self, logits: Sequence[float], input_ranks: Sequence[int], similarities: Sequence[float]
    ) -> list[float]:
        """Return each document's fused logit. The three sequences have one value per document."""
        return [
            self.logit_weight * logit
            + self.order_weight * compute_order_score(input_rank)
            + self.similarity_weight * similarity
            + self.bias
            for logit, input_rank, similarity in zip(logits, input_ranks, similarities, strict=True)
        ]

    def rescale(self, slope: float, intercept: float) -> Self:
        """Return the fusion whose logit is this one's times `slope`, plus `intercept`."""
        return replace(
            self,
            logit_weight=slope * self.logit_weight,
            order_weight=slope * self.order_weight,
            similarity_weight=slope * self.similarity_weight,
            bias=slope * self.bias + intercept,
        )


def compute_order_score(input_rank: int) -> float:
    """Return the feature of `input_rank`, from 0. It does not depend on the length of the list."""
    return -log1p(input_rank)


def read_fusion(model_directory: Path) -> Fusion | None:
    """Return the fusion in `model_directory`, or None if it has none.

    Raises:
        InputError: The file is damaged, or has a newer format.
    """
    path = model_directory / FUSION_FILE_NAME
    if not path.is_file():
        return None
    with parse_versioned_json(path, _FORMAT_VERSION) as fields:
        del fields["version"]
        fusion = Fusion(**fields)
        if not all(isfinite(value) for name, value in fields.items() if name != "embedder"):
            raise ValueError("a weight is not finite")
    return fusion


def write_fusion(model_directory: Path, fusion: Fusion | None) -> None:
    """Store `fusion` in `model_directory`, or remove the stored one if it is None."""
    path = model_directory / FUSION_FILE_NAME
    if fusion is None:
        path.unlink(missing_ok=True)
    else:
        path.write_text(json.dumps({"version": _FORMAT_VERSION, **asdict(fusion)}, indent=2))
