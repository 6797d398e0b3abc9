"""The strategy protocol: a generator that yields rounds of questions about candidate indices."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar, get_args

from llmrank.core.errors import InputError

MAX_GRADE = 9  # a question of the kind "grades" is answered on a scale from 0 to this

Effort = Literal["low", "medium", "high"]
EFFORTS = get_args(Effort)
QuestionKind = Literal["order", "pick", "grades", "yes-no", "grade", "decisions"]


@dataclass(frozen=True)
class Task:
    """The input of a strategy: the candidates `0..size-1`, in the previous stage's order.

    Attributes:
        size: The number of candidates.
        top_k: The cutoff that the strategy optimizes.
        prior: The previous reranker's relevance logit for each candidate, if there is one.
        min_score: The caller keeps only candidates with at least this relevance estimate.
        max_results: The number of results that the caller keeps, or None for all of them.
        judge_all: Whether every candidate needs its own judgment, as labels do.
        next_depth: The number of results that a cascade's next stage reads, or None for all.
    """

    size: int
    top_k: int = 10
    prior: Sequence[float] | None = None
    min_score: float | None = None
    max_results: int | None = None
    judge_all: bool = False
    next_depth: int | None = None


@dataclass(frozen=True)
class Question:
    """A request for one judgment, which normally takes one model call.

    Attributes:
        items: The candidate indices, in presentation order.
        keep: The number of best candidates that the answer must list.
        asks: The question kind, if it differs from the strategy's `asks`.
        requires_exact_count: If false, the answer may list fewer than `keep` candidates.
        min_grade: If set, the answer must have grades, and may omit candidates graded below it.
        is_deferrable: Whether the round may end before a slow answer arrives. The strategy then
            repeats the question in its next round, which waits for the same call.
        requires_probabilities: Whether a label must come with its probability, because other
            candidates' labels did.
    """

    items: tuple[int, ...]
    keep: int = 1
    asks: QuestionKind | None = None
    requires_exact_count: bool = True
    min_grade: int | None = None
    is_deferrable: bool = False
    requires_probabilities: bool = False


@dataclass(frozen=True)
class Answer:
    """The judgment of one `Question`.

    Attributes:
        order: Candidate indices, best first. In a comparison, every omitted candidate ranks below
            every listed one.
        values: A probability or a grade in 0..1 for each element of `order`. It may be empty.
        lacks_probabilities: Whether `values` comes from a pointwise label without its probability.
    """

    order: tuple[int, ...]
    values: tuple[float, ...] = ()
    lacks_probabilities: bool = False

    def completed(self, items: Sequence[int]) -> list[int]:
        """Return `order`, followed by the rest of the question's `items` in presentation order."""
        return list(dict.fromkeys((*self.order, *items)))

    def get_omitted_bound(self, question: Question) -> float | None:
        """Return the highest possible grade, in 0..1, of a candidate of `question` that is omitted.

        It is the last grade if the answer fills every slot, and 0 if it leaves one free. It is None
        if the answer has no grades.
        """
        if len(self.values) != len(self.order):
            return None
        return min(self.values, default=0.0) if len(self.order) >= question.keep else 0.0


@dataclass(frozen=True)
class Outcome:
    """The result of a strategy.

    Attributes:
        order: Every candidate index exactly once, best first.
        settled: The number of leading ranks that the answers determine. Later ranks also depend on
            the prior.
        relevance: An estimate in 0..1 for each element of `order`, or None if there are none.
        unfused_estimates: By index, the model's own estimates, if `order` and `relevance` combine
            them with the prior.
    """

    order: list[int]
    settled: int
    relevance: list[float] | None = None
    unfused_estimates: Mapping[int, float] | None = None


T = TypeVar("T")
# Yields a round of independent questions, and receives their answers. None is an abstention.
Rounds = Generator[list[Question], list[Answer | None], T]


class Strategy(Protocol):
    """A ranking algorithm. It does no I/O, and is deterministic, so that a job can replay it."""

    @property
    def asks(self) -> QuestionKind:
        """The default question kind, which selects the prompt and the parser."""

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield the rounds of questions that rank `task`, and return the `Outcome`."""


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Raise `InputError` unless the `value` of the parameter `name` is one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
