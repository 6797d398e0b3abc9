"""Stages in sequence."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from llmrank.core.context import QueryContext
from llmrank.core.errors import InputError, RerankError, check_count
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.logits import logit
from llmrank.core.options import QueryOptions
from llmrank.core.ranking import passes_threshold
from llmrank.core.status import HitStatus, Status
from llmrank.stages.base import Stage
from llmrank.stages.nesting import check_nested_options, run_nested_stage
from llmrank.stages.result import StageResult


class Cascade(Stage):
    """Rerankers in sequence, each of which reorders the best documents of the previous one.

    The previous stage's scores are a stage's prior. The documents below its depth keep their order,
    and are marked as dropped. A hit's relevance comes from the last stage that estimates it, so a
    document that this stage did not read has none. Stages after it, which only rank, receive only
    the documents that pass `min_score`.

    Args:
        stages: Rerankers, or (reranker, depth) pairs. With no depth, a stage reads all documents.

    Raises:
        InputError: A stage or a depth is invalid, a stage needs estimates that it would not get, or
            it has a per-query option other than `instruction`, `time_budget` and `trace`.
    """

    def __init__(self, stages: Sequence[Stage | tuple[Stage, int | None]]) -> None:
        self._stages = [stage if isinstance(stage, tuple) else (stage, None) for stage in stages]
        if not self._stages or not all(isinstance(stage, Stage) for stage, _ in self._stages):
            raise InputError("stages must be a list of rerankers or (reranker, depth) pairs")
        for stage, depth in self._stages:
            check_count("a stage's depth", 1 if depth is None else depth)
            check_nested_options(stage, "a stage of a cascade", exempt=["trace"])
        children = self.get_child_stages()
        for previous, stage in pairwise(children):
            if stage.needs_estimates and not previous.estimates_relevance:
                raise InputError(f"{stage} needs relevance estimates, and {previous} only ranks")
        if any(stage.default_options.trace for stage in children):
            self.default_options = QueryOptions(trace=True)

    def __repr__(self) -> str:
        return f"Cascade({self.get_child_stages()})"

    def get_child_stages(self) -> list[Stage]:
        """Return the stages, in order."""
        return [stage for stage, _ in self._stages]

    def get_fingerprint(self) -> Fingerprint:
        """Return each stage's fingerprint and depth."""
        stages = [(stage.get_fingerprint(), depth) for stage, depth in self._stages]
        return Fingerprint("cascade", {"stages": stages})

    @property
    def estimates_relevance(self) -> bool:
        """Whether the last stage estimates relevance."""
        return self._stages[-1][0].estimates_relevance

    @property
    def supports_threshold(self) -> bool:
        """Whether a stage supplies the hits' relevance."""
        return self._stages[self._find_threshold_index()][0].supports_threshold

    def _find_threshold_index(self) -> int:
        """Return the index of the last stage that supports a threshold, or of the last stage."""
        stages = enumerate(self.get_child_stages())
        indices = (index for index, stage in stages if stage.supports_threshold)
        return max(indices, default=len(self._stages) - 1)

    async def run(self, context: QueryContext) -> StageResult:
        """Run the stages on `context` in order, and stop at the first that fails."""
        result, prior = StageResult(list(range(len(context.documents)))), context.prior
        threshold_index, min_score = self._find_threshold_index(), context.options.min_score
        for stage_index, (stage, depth) in enumerate(self._stages):
            only_ranks = stage_index > threshold_index
            indices = _select_passing(result, min_score if only_ranks else None)[:depth]
            stage_context = replace(context, prior=prior).select_documents(indices)
            if stage_index != threshold_index:
                stage_context = stage_context.replace_options(min_score=None)
            if stage_index + 1 < len(self._stages):  # optimize the cutoff that the next stage reads
                next_depth = self._stages[stage_index + 1][1]
                stage_context = replace(stage_context, top_k=next_depth or context.top_k)
                if next_depth and stage_index == threshold_index:  # every hit shows its estimate
                    next_depth = context.limit and max(next_depth, context.limit)
                stage_context = replace(stage_context, limit=None, next_depth=next_depth)
            head = await run_nested_stage(stage, stage_context)
            previous, result = result, _merge_results(result, head, indices)
            if only_ranks or (head.weights and head.estimates is None):
                result = _carry_estimates(previous, result)
            if result.failure:
                break
            prior = None
            if result.relevance:
                rows = sorted(zip(result.order, result.relevance, strict=True))
                prior = [logit(estimate) for _, estimate in rows]
        return result


class PrefilterCascade(Cascade):
    """A prefilter and a model. The prefilter's estimates never stand in for the model's."""

    def _find_threshold_index(self) -> int:
        return len(self._stages) - 1


def _select_passing(result: StageResult, min_score: float | None) -> list[int]:
    """Return the order of `result`, without the documents that are known to fail `min_score`."""
    if min_score is None or (estimates := result.get_estimates()) is None:
        return result.order
    return [
        index
        for index in result.order
        if passes_threshold(estimates.get(index), result.weights.get(index, 1.0), min_score)
    ]


def _merge_results(previous: StageResult, head: StageResult, indices: list[int]) -> StageResult:
    """Return the order that `head` gives to `indices`, followed by the rest of `previous`."""
    selected = set(indices)
    tail_statuses = {
        index: HitStatus.EMPTY
        if previous.statuses.get(index) is HitStatus.EMPTY
        else HitStatus.DROPPED
        for index in previous.order
        if index not in selected
    }
    # If time ran out, an earlier stage's order is the best ranking so far.
    keeps_previous_order = (
        previous.stages and head.failure is RerankError and head.status is Status.OUT_OF_TIME
    )
    return replace(
        head.expand_subset(indices, tail_statuses),
        stages=previous.stages + head.stages,
        prompt_hash=head.prompt_hash or previous.prompt_hash,
        usage=previous.usage + head.usage,
        failure=None if keeps_previous_order else head.failure,
    )


def _carry_estimates(previous: StageResult, result: StageResult) -> StageResult:
    """Return `result` with the estimates of `previous`, which its stage reordered or weighted."""
    if (estimates := previous.get_estimates()) is None:
        return result
    statuses = {
        index: status
        for index, status in previous.statuses.items()
        # A document below the depth of `Boost` stays dropped, whatever its estimate could be.
        if index not in estimates and (index in result.weights or not result.weights)
    }
    weights = dict(previous.weights)
    if result.weights:  # a document that `Boost` dropped has a score of 0
        weights = {
            index: weights.get(index, 1.0) * result.weights.get(index, 0.0) for index in estimates
        }
    return replace(
        result,
        estimates=estimates,
        weights=weights,
        statuses={**result.statuses, **statuses},
        is_fallback=previous.is_fallback,
    )
