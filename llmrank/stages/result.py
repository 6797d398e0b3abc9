"""What a stage returns, and the ranking that the caller gets from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from llmrank.calibration.grades import GradeMapping
from llmrank.core.context import QueryContext
from llmrank.core.deadline import TimeBudgetExceededError
from llmrank.core.errors import FatalError, RerankError
from llmrank.core.ranking import Hit, Ranking, make_scores_strictly_decreasing
from llmrank.core.status import HitStatus, StageReport, StageReportMixin, Status
from llmrank.core.trace import Trace
from llmrank.core.usage import Usage

T = TypeVar("T")

_STATUSES_WITH_ESTIMATE = (HitStatus.JUDGED, HitStatus.EMPTY)


@dataclass(frozen=True)
class StageResult(StageReportMixin):
    """A stage's order of a query's documents.

    Attributes:
        order: The index of every document, best first.
        relevance: The score of each entry of `order`, if the scores are estimates. It is 0 for a
            document that has none.
        settled: How many leading ranks the model's answers decide.
        stages: A report for each stage that ran.
        usage: The calls, tokens and cost.
        statuses: By document index, each status other than JUDGED.
        grade_scale: The grades that evenly spaced estimates stand for, if the stage grades.
        prompt_hash: The hash of the LLM's prompt template, if there was one.
        failure: The error that the caller gets, or None if there is none or it was accepted.
        estimates: By document index, the models' estimates. By default they are the `relevance` of
            the judged and the empty documents.
        weights: By document index, the factor that `Boost` applied to the estimate.
        raw_scores: By document index, the scores of a scorer that gives no estimates.
        grade_mapping: If set, it converts estimates to grades in place of `grade_scale`.
        is_fallback: Whether the estimates are those of a model that replaced the intended one.
    """

    order: list[int]
    relevance: list[float] | None = None
    settled: int = 0
    stages: tuple[StageReport, ...] = ()
    usage: Usage = field(default_factory=Usage)
    statuses: Mapping[int, HitStatus] = field(default_factory=dict)
    grade_scale: tuple[int, ...] = ()
    prompt_hash: str | None = None
    failure: type[RerankError] | None = None
    estimates: Mapping[int, float] | None = None
    weights: Mapping[int, float] = field(default_factory=dict)
    raw_scores: Mapping[int, float] | None = None
    grade_mapping: GradeMapping | None = None
    is_fallback: bool = False

    @classmethod
    def failed(cls, size: int, model: str, method: str, error: Exception, usage: Usage) -> Self:
        """Return the result of a stage that judged none of its `size` documents because of `error`.

        `model` and `method` name the stage, and `usage` is what it consumed.
        """
        status = Status.OUT_OF_TIME if isinstance(error, TimeBudgetExceededError) else Status.LOST
        return cls(
            list(range(size)),
            stages=(StageReport(model, method, status, (str(error),)),),
            usage=usage,
            statuses=dict.fromkeys(range(size), HitStatus.UNJUDGED),
            failure=type(error) if isinstance(error, FatalError) else RerankError,
        )

    def get_estimates(self) -> Mapping[int, float] | None:
        """Return the estimate of each document that has one, or None if the stages only rank."""
        if self.estimates is not None or self.relevance is None:
            return self.estimates
        return {
            index: estimate
            for index, estimate in zip(self.order, self.relevance, strict=True)
            if self.statuses.get(index, HitStatus.JUDGED) in _STATUSES_WITH_ESTIMATE
        }

    def is_judged(self, index: int) -> bool:
        """Return whether an answer of the last stage covers the document at `index`."""
        return self.statuses.get(index, HitStatus.JUDGED).is_judged

    def get_grade_mapping(self) -> GradeMapping | None:
        """Return the function from an estimate to a grade, or None if the stage does not grade."""
        if self.grade_mapping or not self.grade_scale:
            return self.grade_mapping
        return GradeMapping.from_scale(self.grade_scale)

    def expand_subset(self, indices: Sequence[int], tail_statuses: dict[int, HitStatus]) -> Self:
        """Return this result for a subset, whose documents have `indices` in a longer list.

        The documents in `tail_statuses` follow it, with those statuses and a score of 0.
        """
        order = [*(indices[index] for index in self.order), *tail_statuses]
        relevance = None if self.relevance is None else self.relevance + [0.0] * len(tail_statuses)
        estimates = None
        if self.estimates is not None:
            estimates = _map_indices(self.estimates, indices) | {
                index: 0.0 for index, status in tail_statuses.items() if status is HitStatus.EMPTY
            }
        return replace(
            self,
            order=order,
            relevance=relevance,
            statuses=_map_indices(self.statuses, indices) | tail_statuses,
            estimates=estimates,
            weights=_map_indices(self.weights, indices),
            raw_scores=self.raw_scores and _map_indices(self.raw_scores, indices),
        )


def _map_indices(values: Mapping[int, T], indices: Sequence[int]) -> dict[int, T]:
    return {indices[index]: value for index, value in values.items()}


def build_ranking(
    result: StageResult, context: QueryContext, originals: Sequence[object]
) -> Ranking:
    """Return `result` as the caller's ranking, after the limit and the threshold of `context`.

    `originals` are the caller's document objects. Raises `RerankError`, which holds the ranking, if
    the result has a failure, or has no estimates for the threshold.
    """
    size, relevance = len(result.order), result.relevance
    scores = make_scores_strictly_decreasing(size, relevance and relevance[: context.limit])
    grade_mapping, estimates = result.get_grade_mapping(), result.get_estimates()
    hits = []
    for rank, index in enumerate(result.order[: context.limit]):
        document, status = context.documents[index], result.statuses.get(index, HitStatus.JUDGED)
        estimate = estimates.get(index) if estimates else None
        grade = None if estimate is None or not grade_mapping else grade_mapping.get_grade(estimate)
        score = 0.0 if rank == size - 1 and status is HitStatus.EMPTY else scores[rank]
        details = dict(document.metadata), status, estimate, grade, originals[index]
        weight = result.weights.get(index, 1.0)
        hits.append(Hit(index, document.id, document.text, score, *details, weight))
    ranking = Ranking(
        context.query,
        hits,
        "rank" if relevance is None else "relevance",
        replace(result.usage),  # calls that were abandoned may still add to the original
        result.stages,
        result.prompt_hash,
        min(result.settled, len(hits)),
        max(grade_mapping.grades) if grade_mapping else None,
        Trace(map(replace, context.policy.trace or ())),
    )
    if result.failure:
        raise result.failure("; ".join(result.problems[:3]), ranking)
    if context.options.min_score is None:
        return ranking
    if hits and estimates is None:
        cause = result.problems[-1] if result.problems else f"{result.method} only ranks"
        raise RerankError(f"there are no relevance estimates for min_score: {cause}", ranking)
    if ranking.status is Status.UNREFINED and result.weights:  # the model had no threshold
        return ranking.above(context.options.min_score)
    return ranking.filter_hits(context.options.min_score)
