"""The status of each stage and of each document in a result."""

from dataclasses import dataclass
from enum import StrEnum

EVIDENCE_METHOD = "Evidence"  # the `method` of a report on the excerpts, whose step ranks nothing


class Status(StrEnum):
    """A stage's outcome, from best to worst. All but the first two make a ranking degraded."""

    COMPLETE = "complete"
    UNREFINED = "unrefined"  # every candidate was judged, but the time budget cut refinement short
    REPLACED = "replaced"  # it failed, and a fallback ranked the query
    OUT_OF_TIME = "out_of_time"  # the time budget left candidates unjudged
    LOST = "lost"  # judgments failed, or a threshold lacks some


class HitStatus(StrEnum):
    """Whether a model judged a document, or why none did."""

    JUDGED = "judged"  # an answer ranks, grades or scores it
    OUTRANKED = "outranked"  # the model read it, and named others as better
    UNJUDGED = "unjudged"  # no answer covers it
    DROPPED = "dropped"  # an earlier stage kept it from the last one
    REFUSED = "refused"  # the provider's content filter blocked it
    EMPTY = "empty"  # it has no text

    @property
    def is_judged(self) -> bool:
        """Whether the last stage's model read the document, and its answer covers it."""
        return self in (HitStatus.JUDGED, HitStatus.OUTRANKED)


@dataclass(frozen=True)
class StageReport:
    """One stage's `model`, `method` and `status`, and the `problems` that degraded it."""

    model: str
    method: str
    status: Status = Status.COMPLETE
    problems: tuple[str, ...] = ()


class StageReportMixin:
    """A mixin that summarizes the reports in `stages`."""

    stages: tuple[StageReport, ...]

    @property
    def status(self) -> Status:
        """The worst status of any stage."""
        statuses = (stage.status for stage in self.stages)
        return max(statuses, key=list(Status).index, default=Status.COMPLETE)

    @property
    def degraded(self) -> bool:
        """Whether any judgment failed, or came from the fallback."""
        return self.status not in (Status.COMPLETE, Status.UNREFINED)

    @property
    def incomplete(self) -> bool:
        """Whether judgments are missing, and no fallback replaced them."""
        return self.status in (Status.OUT_OF_TIME, Status.LOST)

    @property
    def problems(self) -> tuple[str, ...]:
        """Why judgments failed, or why the fallback was used."""
        return tuple(problem for stage in self.stages for problem in stage.problems)

    @property
    def model(self) -> str:
        """The models that ranked, in order. A fallback replaces the model that failed."""
        return " > ".join(stage.model for stage in self.stages if stage.status != Status.REPLACED)

    @property
    def method(self) -> str:
        """The methods of the stages that ranked, in order."""
        return " > ".join(stage.method for stage in self.stages if stage.status != Status.REPLACED)
