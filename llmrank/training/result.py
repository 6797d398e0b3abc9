"""The result of a distillation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from llmrank.stages.fusion import Fusion
from llmrank.training.replacement import TeacherComparison, select_min_depth
from llmrank.training.report import MEASURE_DESCRIPTIONS, format_report
from llmrank.training.validation import (
    CalibrationTarget,
    ValidationMetrics,
    ValidationSet,
    VerdictBasis,
)
from llmrank.training.verdict import Difference, Verdict, is_above_random

SelectedModel = Literal["student", "base", "earlier student"]


@dataclass(frozen=True)
class Distilled:
    """The result of a distillation. `str()` of it is a report with a recommendation.

    Attributes:
        path: The output directory.
        holds: The model in `path`: "student", "base" or "earlier student".
        verdict: The new student against the base: "better", "worse", or "not shown" if the
            difference is not significant.
        basis: The ground truth of the verdict: the user's "qrels", the "sources" of generated
            queries, or "agreement" with the teacher.
        difference: The student's gain over the base, with its confidence interval.
        base: The name of the model that the student was compared with.
        base_score: The base's mean score on the held-out queries.
        student_score: The student's mean score on them.
        teacher_score: The teacher's mean score, if it labelled held-out queries that have qrels.
        base_seconds: The base's median latency per held-out query.
        student_seconds: The student's median latency, measured alternately with the base's.
        teacher_cost: The cost of the labels in US dollars, if it is known.
        default_score: The mean score of `Reranker()`, unless its models could not be loaded.
        default_seconds: Its median latency.
        default_difference: The student's gain over it.
        earlier_difference: The student's gain over the earlier student in `path`, if there was one,
            on the held-out queries that neither was trained on.
        teacher_comparisons: The model in `path` against the teacher, alone and as its prefilter.
            It is empty if the teacher did not rank the held-out queries.
        fusion: What the student adds to its cross-encoder's logit, if anything.
        cross_encoder_score: The student's mean score without `fusion`, if it has one.
        calibration: What the student's scores estimate: the teacher's "grades", the "qrels" of the
            held-out queries, or the reciprocals of the teacher's "ranks".
        max_drop: The loss in nDCG@10 against the teacher that the caller accepts.
    """

    path: Path
    holds: SelectedModel
    verdict: Verdict
    basis: VerdictBasis
    difference: Difference
    base: str
    base_score: float
    student_score: float
    teacher_score: float | None
    base_seconds: float
    student_seconds: float
    teacher_cost: float | None
    default_score: float | None = None
    default_seconds: float | None = None
    default_difference: Difference | None = None
    earlier_difference: Difference | None = None
    teacher_comparisons: tuple[TeacherComparison, ...] = ()
    fusion: Fusion | None = None
    cross_encoder_score: float | None = None
    calibration: CalibrationTarget | None = None
    max_drop: float | None = None

    @classmethod
    def from_metrics(
        cls,
        path: Path,
        validation_set: ValidationSet,
        base_name: str,
        base_metrics: ValidationMetrics,
        student_metrics: ValidationMetrics,
        default_metrics: ValidationMetrics | None,
    ) -> Self:
        """Return the result of comparing a student with two baselines, with `holds="student"`.

        Args:
            path: The output directory.
            validation_set: The data on which all were evaluated.
            base_name: The name of the model that the student is compared with.
            base_metrics: That model's metrics.
            student_metrics: The student's metrics.
            default_metrics: The metrics of `Reranker()`, if it could be run.
        """
        difference = Difference.from_scores(student_metrics.scores, base_metrics.scores)
        verdict = difference.verdict
        if (
            verdict == "better"
            and student_metrics.agreements
            and not is_above_random(student_metrics.agreements)
        ):
            verdict = "not shown"
        return cls(
            path=path,
            holds="student",
            verdict=verdict,
            basis=validation_set.basis,
            difference=difference,
            base=base_name,
            base_score=base_metrics.mean_score,
            student_score=student_metrics.mean_score,
            teacher_score=validation_set.compute_teacher_score(),
            base_seconds=base_metrics.median_seconds,
            student_seconds=student_metrics.median_seconds,
            teacher_cost=None,
            default_score=default_metrics.mean_score if default_metrics else None,
            default_seconds=default_metrics.median_seconds if default_metrics else None,
            default_difference=Difference.from_scores(
                student_metrics.scores, default_metrics.scores
            )
            if default_metrics
            else None,
        )

    @property
    def measure(self) -> str:
        """A description of the metric behind the scores."""
        return MEASURE_DESCRIPTIONS[self.basis]

    @property
    def recommended(self) -> bool:
        """Whether `path` holds a new student that beats its base, and `Reranker()` does not win."""
        loses_to_default = self.default_difference and self.default_difference.verdict == "worse"
        return self.verdict == "better" and self.holds == "student" and not loses_to_default

    @property
    def teacher_difference(self) -> Difference | None:
        """The gain in nDCG@10 of the model in `path` over the teacher. It is usually below 0."""
        return self.teacher_comparisons[0].difference if self.teacher_comparisons else None

    @property
    def may_replace_teacher(self) -> bool | None:
        """Whether the model in `path` is shown to lose at most `max_drop`, if that is set."""
        if self.max_drop is None:
            return None
        return any(alone.is_within(self.max_drop) for alone in self.teacher_comparisons[:1])

    @property
    def prefilter(self) -> TeacherComparison | None:
        """The least `depth` that the teacher must reorder for the loss to be within `max_drop`."""
        if self.max_drop is None:
            return None
        return select_min_depth(self.teacher_comparisons, self.max_drop)

    def __str__(self) -> str:
        """Return the summary, followed by a recommendation."""
        return format_report(self)
