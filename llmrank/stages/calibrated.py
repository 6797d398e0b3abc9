"""The stage that applies the `calibration` option."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from math import asinh

from llmrank.calibration.calibration import Calibration, ScoreSource
from llmrank.calibration.grades import GradeMapping
from llmrank.core.context import QueryContext
from llmrank.core.errors import FatalError, InputError, JudgementError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.logits import sigmoid
from llmrank.core.options import QueryOptions
from llmrank.core.status import HitStatus
from llmrank.core.threads import AsyncOnce
from llmrank.core.usage import Usage
from llmrank.stages.base import Stage
from llmrank.stages.cascade import Cascade
from llmrank.stages.fallback import FallbackStage
from llmrank.stages.identity import (
    compute_identity,
    describe_stage,
    hash_query_options,
    list_model_names,
)
from llmrank.stages.result import StageResult
from llmrank.stages.wrapper import WrapperStage

logger = logging.getLogger("llmrank")


class CalibratedStage(WrapperStage):
    """Replaces the estimates of `stage` with the probabilities that `calibration` gives them.

    Raises:
        InputError: `calibration` was fitted to other models. If only their settings or weights
            differ, `prepare` raises it.
    """

    def __init__(self, stage: Stage, calibration: Calibration) -> None:
        super().__init__(stage)
        self.calibration = calibration
        self._is_verified = self._has_warned = False
        self._verify_once = AsyncOnce(self._verify_identity)
        if list_model_names(stage) != calibration.reranker.models:
            raise self._create_mismatch_error()

    def get_fingerprint(self) -> Fingerprint:
        """Return the fingerprints of the wrapped stage and of the calibration."""
        return Fingerprint(
            "calibrated",
            {"stage": super().get_fingerprint(), "calibration": self.calibration.get_fingerprint()},
        )

    async def prepare(self) -> None:
        """Load the models. Raises `InputError` unless the calibration was fitted to them."""
        await super().prepare()
        await self._verify_once()

    @property
    def estimates_relevance(self) -> bool:
        """Whether the scores are probabilities. A rank's probability is only a hit's relevance."""
        source = self.calibration.score_source
        return source == "raw" or (source == "estimate" and self._stage.estimates_relevance)

    @property
    def supports_threshold(self) -> bool:
        """True, whatever the wrapped stage gives."""
        return True

    def check_options(self, options: QueryOptions) -> None:
        """Raise `InputError` for another `instruction` than the calibration's, in `options`.

        Other `fields` may only be other names for the same text, so they cause one warning.
        """
        instruction_hash, fields_hash = hash_query_options(options)
        if self.takes_instruction and instruction_hash != self.calibration.reranker.instruction:
            raise InputError(
                f"instruction={options.instruction!r:.60} changes what is relevant, and the "
                "calibration was not fitted with it: calibrate a reranker that has this instruction"
            )
        if fields_hash != self.calibration.reranker.fields and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "the calibration was fitted with other `fields`, and holds only for similar text"
            )

    async def run(self, context: QueryContext) -> StageResult:
        """Return the wrapped stage's order of `context`, with calibrated estimates."""
        self.check_options(context.options)
        if not self._is_verified:
            try:
                await context.deadline.run_with_timeout(self.prepare())
            except (FatalError, JudgementError) as error:
                name = describe_stage(self._stage)
                return StageResult.failed(len(context.documents), name, "", error, Usage())
        min_score = self._invert_threshold(context.options.min_score)
        result = await self._stage.run(context.replace_options(min_score=min_score))
        source, curve = self.calibration.score_source, self.calibration.curve
        if result.is_fallback or (scores := extract_scores(result, source)) is None:
            return result
        probabilities = curve.compute_probabilities(list(scores.values())).tolist()
        estimates = dict(zip(scores, probabilities, strict=True)) | {
            index: 0.0 for index, status in result.statuses.items() if status is HitStatus.EMPTY
        }
        relevance = None
        if source == "raw" or (source == "estimate" and result.relevance is not None):
            relevance = [
                min(estimates.get(index, 0.0) * result.weights.get(index, 1.0), 1.0)
                for index in result.order
            ]
        is_labeling = context.ranks_all and relevance is not None
        grades = self.calibration.grade_mapping if is_labeling else result.get_grade_mapping()
        return replace(
            result,
            relevance=relevance,
            estimates=estimates,
            grade_mapping=grades and self._calibrate_cutoffs(grades),
        )

    def _invert_threshold(self, min_score: float | None) -> float | None:
        """Return the wrapped stage's threshold, with which it omits nothing that could pass."""
        if min_score is None or self.calibration.score_source != "estimate":
            return None
        inverse = self.calibration.curve.find_min_score(min_score)
        # A fallback among the wrapped stages gets this threshold too, and is not calibrated.
        has_fallback = any(isinstance(stage, FallbackStage) for stage in self.iter_stages())
        return min(inverse, min_score) if has_fallback else inverse

    def _calibrate_cutoffs(self, mapping: GradeMapping) -> GradeMapping:
        """Return the mapping that gives a probability the grade that `mapping` gives its score."""
        probabilities = self.calibration.curve.compute_probabilities(mapping.cutoffs).tolist()
        pairs = zip(mapping.cutoffs, probabilities, strict=True)
        return replace(mapping, cutoffs=tuple(old if old > 1 else new for old, new in pairs))

    def _verify_identity(self) -> None:
        if compute_identity(self._stage, QueryOptions()).digest != self.calibration.reranker.digest:
            raise self._create_mismatch_error()
        self._is_verified = True

    def _create_mismatch_error(self) -> InputError:
        expected, actual = self.calibration.reranker.name, describe_stage(self._stage)
        if expected == actual:
            actual += " with other settings, another prompt or other weights"
        return InputError(
            f"the calibration was fitted to {expected}, and does not apply to {actual}: "
            "run `calibrate` with this reranker"
        )


def find_calibrated_stage(stage: Stage) -> CalibratedStage | None:
    """Return the `CalibratedStage` that `stage` is, or only wraps."""
    while not isinstance(stage, CalibratedStage):
        if isinstance(stage, Cascade) or len(children := stage.get_child_stages()) != 1:
            return None
        stage = children[0]
    return stage


def extract_scores(result: StageResult, source: ScoreSource) -> Mapping[int, float] | None:
    """Return the values from 0 to 1 that a calibration of `source` reads, by document index.

    The result is None if `result` has no such values. A document that no model judged has none.
    """
    if source == "estimate":
        return result.get_estimates()
    if source == "rank":
        scores = {index: 1 / (rank + 1) for rank, index in enumerate(result.order, 1)}
    elif result.raw_scores is None:
        return None
    else:  # asinh keeps large scores distinct, where the sigmoid alone would saturate
        scores = {index: sigmoid(asinh(score)) for index, score in result.raw_scores.items()}
    return {index: score for index, score in scores.items() if result.is_judged(index)}
