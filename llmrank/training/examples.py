"""A training example: one query's documents, with a teacher's targets."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from llmrank.core.documents import Query
from llmrank.core.logits import logit, sigmoid
from llmrank.strategies.ratings import compute_normal_scores

GRADE_LOGIT_RANGE = 4.0  # from the lowest grade to the highest, in a listwise loss
_LOGITS_PER_RANK_DEVIATION = 2.0  # scales the standard normal score of a rank
_MAX_LOGIT = 8.0


@dataclass(frozen=True)
class TrainingExample:
    """One query's documents, with the teacher's targets.

    Attributes:
        query: The query. Its documents are sorted best first, with unjudged ones last.
        logits: For each judged document, the log-odds of relevance, or its rank on the same scale.
        is_graded: Whether `logits` estimate relevance, and so are comparable across queries.
        teacher: The teacher's name, for the model card.
        listed_gains: For each judged document of a training set, its grade over the top grade,
            which is 1 for a positive and 0 for a negative.
        input_ranks: For each document, its rank in the first stage, from 0, if that is known.
    """

    query: Query
    logits: list[float]
    is_graded: bool
    teacher: str = ""
    listed_gains: list[float] | None = None
    input_ranks: list[int] | None = None

    @property
    def judged_query(self) -> Query:
        """The query with only its judged documents."""
        return replace(self.query, documents=self.query.documents[: len(self.logits)])

    @property
    def passages(self) -> list[str]:
        """The passages of the judged documents."""
        return [document.passage for document in self.judged_query.documents]

    @property
    def gains(self) -> list[float]:
        """For each judged document, its grade over the top grade, or else its reciprocal rank."""
        if self.is_graded:
            return [round(sigmoid(value), 3) for value in self.logits]
        rank_by_logit: dict[float, int] = {}
        return [
            1 / rank_by_logit.setdefault(value, rank) for rank, value in enumerate(self.logits, 1)
        ]

    @property
    def listwise_logits(self) -> list[float]:
        """The logits whose softmax is the target of the default loss."""
        if self.is_graded:
            return [GRADE_LOGIT_RANGE * gain for gain in self.gains]
        return self.logits

    @property
    def is_informative(self) -> bool:
        """Whether the teacher prefers any document to another."""
        return len(set(self.gains)) > 1

    def get_input_ranks(self) -> list[int]:
        """Return `input_ranks`, or arbitrary ones that do not reveal the teacher's order."""
        return self.input_ranks or create_arbitrary_ranks(len(self.query.documents))


class ScoredSublist(NamedTuple):
    """A model's `scores` for the documents of `example` at `indices`."""

    example: TrainingExample
    indices: Sequence[int]
    scores: list[float]


def create_arbitrary_ranks(count: int) -> list[int]:
    """Return a reproducible permutation of `count` ranks, for documents whose order is unknown."""
    return random.Random(0).sample(range(count), count)


def convert_to_logits(scores: Sequence[float], is_graded: bool, tail_count: int = 0) -> list[float]:
    """Convert decreasing `scores` to logits. Unless `is_graded`, only order and ties count.

    An ordering may end in `tail_count` further documents, which share the mean of their ranks.
    """
    if is_graded:  # rounding restores the ties that a ranking's strictly decreasing scores break
        return [max(-_MAX_LOGIT, min(logit(round(score, 3)), _MAX_LOGIT)) for score in scores]
    normal_scores = compute_normal_scores(len(scores) + tail_count)
    rank_logits = [_LOGITS_PER_RANK_DEVIATION * normal_score for normal_score in normal_scores]
    logit_by_score: dict[float, float] = {}
    logits = list(map(logit_by_score.setdefault, scores, rank_logits))
    return logits + [fmean(rank_logits[len(scores) :] or [0])] * tail_count
