"""Comparing a new student with the alternatives, and selecting the model to keep."""

import logging
from dataclasses import replace
from itertools import compress
from operator import sub
from pathlib import Path

from llmrank.core.errors import FatalError, RerankError
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.training.baseline import load_default_reranker, load_reranker
from llmrank.training.output_directory import StudentRecord, get_evidence, read_record
from llmrank.training.replacement import compare_with_teacher
from llmrank.training.result import Distilled
from llmrank.training.split import compute_query_digest
from llmrank.training.validation import ValidationMetrics, ValidationSet
from llmrank.training.verdict import Difference, is_above_random

_EVIDENCE_LEVELS = (None, "agreement", "sources", "qrels")  # weakest first

logger = logging.getLogger("llmrank")


class StudentComparison:
    """The results of a new student and of its baselines on held-out queries.

    Args:
        validation_set: The held-out data.
        model_directory: The new student.
        baseline_name: The name of the stock cross-encoder to compare it with.
        device: The device that runs the models, or None to select one.
    """

    def __init__(
        self,
        validation_set: ValidationSet,
        model_directory: Path,
        baseline_name: str,
        device: str | None,
    ) -> None:
        self._validation_set, self._model_directory = validation_set, model_directory
        self._baseline_name, self._device = baseline_name, device
        self._base_metrics, self._metrics = validation_set.evaluate_models(
            load_reranker(baseline_name, device), load_reranker(str(model_directory), device)
        )

    @property
    def gains(self) -> list[float]:
        """The student's score minus the baseline's, for each query."""
        return list(map(sub, self._metrics.scores, self._base_metrics.scores))

    def evaluate_cross_encoder(self) -> float:
        """Return the student's mean score without its fusion."""
        cross_encoder = CrossEncoder(str(self._model_directory), self._device, use_fusion=False)
        return self._validation_set.evaluate_models(cross_encoder)[0].mean_score

    def create_result(self, output_directory: Path, can_keep_base: bool) -> Distilled:
        """Return the student's result, with the model that `output_directory` should hold.

        That is the base only if `can_keep_base`, and if there is no earlier student.
        """
        validation_set, metrics = self._validation_set, self._metrics
        result = Distilled.from_metrics(
            output_directory,
            validation_set,
            self._baseline_name,
            self._base_metrics,
            metrics,
            self._evaluate_default(),
        )
        if (earlier_record := read_record(output_directory)) and earlier_record.is_student:
            if (result := self._compare_with_earlier(result, earlier_record)).holds != "student":
                return result
        elif can_keep_base and should_keep_base(result, metrics):
            result, metrics = replace(result, holds="base"), self._base_metrics
        comparisons = compare_with_teacher(validation_set, metrics.orders)
        return replace(result, teacher_comparisons=comparisons)

    def _evaluate_default(self) -> ValidationMetrics | None:
        logger.info("comparing the student with Reranker()")
        try:
            return self._validation_set.evaluate_models(load_default_reranker(self._device))[0]
        except (FatalError, RerankError) as error:
            logger.warning("the student is not compared with Reranker(): %s", error)
            return None

    def _compare_with_earlier(self, result: Distilled, record: StudentRecord) -> Distilled:
        """An earlier student is replaced only by one that scores higher, on evidence no weaker."""
        is_unseen = [
            compute_query_digest(query.text) not in record.training_digests
            for query in self._validation_set.queries
        ]
        if not any(is_unseen):
            logger.warning("the earlier student was trained on every held-out query, so it stays")
            return replace(result, holds="earlier student")
        unseen_set = self._validation_set.select_queries(is_unseen)
        [earlier] = unseen_set.evaluate_models(load_reranker(str(result.path), self._device))
        scores = list(compress(self._metrics.scores, is_unseen))
        difference = Difference.from_scores(scores, earlier.scores)
        result = replace(result, earlier_difference=difference)
        required_levels = _EVIDENCE_LEVELS[_EVIDENCE_LEVELS.index(record.evidence) :]
        is_better = result.difference.gain > 0 and difference.gain > 0
        if is_better and get_evidence(result) in required_levels:
            return result
        comparisons = compare_with_teacher(unseen_set, earlier.orders)
        return replace(result, holds="earlier student", teacher_comparisons=comparisons)


def should_keep_base(result: Distilled, student_metrics: ValidationMetrics) -> bool:
    """Return whether to discard the student. A slightly lower agreement is too weak a reason."""
    if (
        result.basis == "agreement"
        and result.verdict != "worse"
        and is_above_random(student_metrics.scores)
    ):
        return False
    return result.difference.gain <= 0
