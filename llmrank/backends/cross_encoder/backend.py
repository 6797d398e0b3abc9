"""The interface of a cross-encoder's backends."""

from typing import NamedTuple, Protocol

from llmrank.backends.onnx.session import FloatArray
from llmrank.core.tokens import HubTokenizer


class TextPair(NamedTuple):
    """A query and a passage to score, with an instruction for a model that takes one."""

    query: str
    passage: str
    instruction: str = ""


class CrossEncoderBackend(Protocol):
    """Runs a cross-encoder.

    Attributes:
        kind: The runtime and precision, such as "onnx-int8" or "torch". It is part of job keys.
        tokenizer: The model's tokenizer.
        max_length: The maximum tokens of query, passage and instruction, including 4 special ones.
        takes_instruction: Whether the model reads a pair's instruction.
        workers: The number of batches that may run concurrently.
        batch_characters: The characters that fill a batch.
    """

    kind: str
    tokenizer: HubTokenizer
    max_length: int
    takes_instruction: bool
    workers: int
    batch_characters: int

    def score(self, pairs: list[TextPair]) -> list[float]:
        """Return the relevance logit of each of `pairs`."""


def compute_relevance_logit(output: FloatArray) -> float:
    """Return the logit of relevance from a classifier's `output`, which has one or two classes."""
    logits = output.ravel()
    return float(logits[0] if len(logits) == 1 else logits[1] - logits[0])
