"""The options of a training run."""

from dataclasses import dataclass
from math import isfinite
from typing import TypedDict

from llmrank.core.errors import InputError, check_count

# The keys of `losses.LOSS_FUNCTIONS`, repeated so that checking an option does not import torch.
LOSS_NAMES = (
    "graded",
    "listnet",
    "ranknet",
    "lambdarank",
    "listmle",
    "adr-mse",
    "margin-mse",
    "pointwise",
)


class TrainingOptions(TypedDict, total=False):
    """The fields of `TrainingConfig`, as keyword arguments."""

    loss: str
    epochs: float
    learning_rate: float
    seed: int
    fusion: bool


@dataclass(frozen=True)
class TrainingConfig:
    """The options of a training run. Each one is part of the training key.

    Attributes:
        loss: One of `LOSS_NAMES`.
        epochs: The number of passes over the examples, which may be fractional.
        learning_rate: AdamW's peak learning rate.
        seed: Determines the order of the examples, and the initial weights of a new scoring head.
        fusion: Whether the student may use an embedding similarity and the first stage's order.

    Raises:
        InputError: An option is out of range.
    """

    loss: str = "graded"
    epochs: float = 2
    learning_rate: float = 1e-4
    seed: int = 0
    fusion: bool = True

    def __post_init__(self) -> None:
        if self.loss not in LOSS_NAMES:
            raise InputError(f"loss must be one of {', '.join(LOSS_NAMES)}, not {self.loss!r}")
        for name, value in (("epochs", self.epochs), ("learning_rate", self.learning_rate)):
            if not (value > 0 and isfinite(value)):
                raise InputError(f"{name} must be above 0 and finite, not {value!r}")
        check_count("seed", self.seed, 0)

    def to_parameters(self) -> dict[str, str | float]:
        """Return every option by its stored name, for the training key and the student's record."""
        return {
            "loss": self.loss,
            "epochs": self.epochs,
            "learning_rate": self.learning_rate,
            "seed": self.seed,
            **({} if self.fusion else {"fusion": False}),  # the default leaves older keys valid
        }
