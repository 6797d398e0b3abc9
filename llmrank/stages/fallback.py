"""The stage that applies the `fallback` option."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from llmrank.core.concurrency import cancel_and_wait
from llmrank.core.context import QueryContext
from llmrank.core.errors import BudgetError, LLMRankError
from llmrank.core.loop import get_time
from llmrank.core.status import StageReport, Status
from llmrank.core.usage import Usage
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.stages.base import Stage
from llmrank.stages.nesting import run_nested_stage
from llmrank.stages.result import StageResult
from llmrank.stages.wrapper import WrapperStage


class FallbackStage(WrapperStage):
    """If `primary` fails on a query, `fallback` ranks it instead, with the status `replaced`.

    Under a time budget, `fallback` starts early enough to finish, unless `primary` has judged
    every candidate by then. `primary` continues concurrently, and is preferred if it succeeds.

    `fallback` is not a child stage: it is loaded when it is first needed, and it is part of no
    stored key, since its result is never stored as final.
    """

    def __init__(self, primary: Stage, fallback: Stage) -> None:
        super().__init__(primary)
        self._fallback = fallback
        self._fallback_latency: float | None = None  # a decaying maximum, in seconds

    def get_clients(self) -> list[ClientPipeline]:
        """Return the clients of the primary stage, and then those of the fallback."""
        return super().get_clients() + self._fallback.get_clients()

    def iter_stages(self) -> Iterator[Stage]:
        """Yield this stage and its descendants, and then the fallback and its descendants."""
        yield from super().iter_stages()
        yield from self._fallback.iter_stages()

    async def run(self, context: QueryContext) -> StageResult:
        """Return the primary stage's result for `context`, or the fallback's if that failed."""
        deadline, first_pass_done = context.deadline, asyncio.Event()
        policy = replace(context.policy, has_fallback=True)
        primary_context = replace(context, policy=policy, first_pass_done=first_pass_done)
        primary_task = asyncio.ensure_future(self._stage.run(primary_context))
        early_tasks: list[asyncio.Task[StageResult]] = []  # the fallback, if it started early
        try:
            if deadline.time_budget:
                reserved_seconds = self._compute_reserved_seconds(deadline.time_budget)
                timeout = deadline.remaining_budget_seconds - reserved_seconds
                await asyncio.wait([primary_task], timeout=timeout)
                if not (primary_task.done() or first_pass_done.is_set()):
                    early_tasks.append(asyncio.ensure_future(self._run_fallback(context)))
            result = await primary_task
            is_out_of_time = result.failure is None and result.status is Status.OUT_OF_TIME
            if result.failure not in (None, BudgetError) or (is_out_of_time and early_tasks):
                fallback_run = early_tasks[0] if early_tasks else self._run_fallback(context)
                return _merge_fallback_result(result, await fallback_run)
            usage = sum((task.result().usage for task in early_tasks if task.done()), result.usage)
            if context.policy.job:
                await cancel_and_wait(early_tasks)
            deadline.cancel_in_background(early_tasks)
            return replace(result, usage=usage)
        except BaseException:
            await cancel_and_wait([primary_task, *early_tasks])
            raise

    def _compute_reserved_seconds(self, time_budget: float) -> float:
        """Return how much of `time_budget` to reserve for the fallback."""
        if self._fallback_latency is None:
            return time_budget / 2
        return min(max(1.5 * self._fallback_latency + 0.05, 0.2 * time_budget), 0.8 * time_budget)

    async def _run_fallback(self, context: QueryContext) -> StageResult:
        started_at, min_score = get_time(), context.options.min_score
        try:
            if min_score is not None and not self._fallback.supports_threshold:
                raise LLMRankError(
                    f"it only ranks, and has no relevance estimates for min_score={min_score}"
                )
            context = context.replace_policy(is_fallback=True)
            result = await run_nested_stage(self._fallback, context)
        except LLMRankError as error:
            document_count = len(context.documents)
            return StageResult.failed(document_count, repr(self._fallback), "", error, Usage())
        # A run that its caller's budget ended gives only a lower bound of the latency.
        decay = 1.0 if result.status is Status.OUT_OF_TIME else 0.8
        self._fallback_latency = max(get_time() - started_at, decay * (self._fallback_latency or 0))
        return result


def _merge_fallback_result(primary: StageResult, fallback: StageResult) -> StageResult:
    """Return `fallback` if it is usable, or else `primary`, with the usage and problems of both."""
    usage = primary.usage + fallback.usage
    if fallback.failure or (fallback.incomplete and not primary.failure):
        *earlier_reports, last_report = primary.stages
        problems = (*last_report.problems, f"the fallback failed: {fallback.problems[0]}")
        failure = BudgetError if fallback.failure is BudgetError else primary.failure
        reports = (*earlier_reports, replace(last_report, problems=problems))
        return replace(primary, stages=reports, usage=usage, failure=failure)
    problem = f"{fallback.model} took over from {primary.model}: {primary.problems[0]}"
    primary_report = StageReport(primary.model, primary.method, Status.REPLACED, (problem,))
    return replace(
        fallback, stages=(primary_report, *fallback.stages), usage=usage, is_fallback=True
    )
