"""Executes a strategy: the questions of each round run concurrently, under the query's deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import cast

from llmrank.core.concurrency import cancel_and_wait, discard_exception
from llmrank.core.context import QueryContext
from llmrank.core.deadline import TimeBudgetExceededError
from llmrank.core.errors import JudgementError
from llmrank.core.loop import get_time
from llmrank.core.usage import Usage
from llmrank.stages.coverage import Coverage
from llmrank.strategies.base import Answer, Outcome, Question, Rounds

_MAX_CONSECUTIVE_FAILURES = 3  # failed judgments, after which no further round is paid for
_STRAGGLER_WAIT_FACTOR = 0.6  # the extra wait, as a fraction of the round's median latency
_MIN_STRAGGLER_WAIT_SECONDS = 0.05

_AnswerTask = asyncio.Task[Answer | None]


class StrategyExecutor:
    """Connects a strategy to a judge for one query. A failed judgment becomes an abstention.

    Args:
        request_answer: Asks the judge one question.
        coverage: Receives each question and each answer.
        context: The query.
        usage: Receives the counts of rounds and of failed judgments.

    Attributes:
        problems: The distinct messages of the failed judgments, as an ordered set.
        out_of_time: Whether the time budget stopped the strategy.
    """

    def __init__(
        self,
        request_answer: Callable[[Question], Awaitable[Answer | None]],
        coverage: Coverage,
        context: QueryContext,
        usage: Usage,
    ) -> None:
        self._request_answer, self._coverage, self._usage = request_answer, coverage, usage
        self._context, self._deadline = context, context.deadline
        self.problems: dict[str, None] = {}
        self.out_of_time = self._is_stopped = False
        self._consecutive_failures = 0
        self._tasks: dict[Question, _AnswerTask] = {}
        self._min_latency = 0.0  # in the previous round

    async def execute_strategy(self, rounds: Rounds[Outcome]) -> Outcome:
        """Answer each round of questions that `rounds` yields, and return its outcome.

        Raises:
            FatalError: No call can succeed. The calls in flight are cancelled.
        """
        try:
            questions = next(rounds)
            while True:
                questions = rounds.send(await self._run_round(questions))
        except StopIteration as stop:
            return cast(Outcome, stop.value)
        finally:
            unfinished_tasks = [task for task in self._tasks.values() if not task.done()]
            if self.out_of_time and not self._context.policy.job:
                self._deadline.cancel_in_background(unfinished_tasks)
            elif unfinished_tasks:
                await cancel_and_wait(unfinished_tasks)
            for task in self._tasks.values():
                discard_exception(task)  # only the first error is raised

    async def _run_round(self, questions: list[Question]) -> list[Answer | None]:
        if not questions:
            return []
        self._coverage.record_questions(questions)
        carried_over = {
            question: task for question, task in self._tasks.items() if question.is_deferrable
        }
        has_no_time = self._deadline.remaining_budget_seconds < self._min_latency / 2
        if has_no_time and all(task.done() for task in carried_over.values()):
            self._is_stopped = self.out_of_time = True  # no new call would return in time
        if self._is_stopped:
            self._usage.lost += 0 if self.out_of_time else len(set(questions) - carried_over.keys())
            return [None] * len(questions)
        self._usage.rounds += not carried_over.keys() >= set(questions)
        skips_stragglers = (
            questions[0].is_deferrable
            and questions[0] not in carried_over
            and (self._context.policy.is_interactive or bool(self._deadline.time_budget))
        )
        self._tasks = carried_over
        for question in questions:
            if question not in self._tasks:
                self._tasks[question] = asyncio.ensure_future(self._answer_question(question))
        tasks = [self._tasks[question] for question in questions]
        await self._wait_for_round(set(tasks), skips_stragglers)
        answers = [task.result() if task.done() else None for task in tasks]
        if self._deadline.expired.done() and not all(task.done() for task in tasks):
            self._is_stopped = True
            unanswered_count = sum(not task.done() for task in tasks)
            self._record_failure(self._deadline.expired.result(), unanswered_count)
        self._consecutive_failures = 0 if any(answers) else self._consecutive_failures + len(tasks)
        if self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES and self.problems:
            self._is_stopped = True
        if self._context.first_pass_done and self._coverage.is_complete:
            self._context.first_pass_done.set()
        return answers

    async def _wait_for_round(self, pending: set[_AnswerTask], skips_stragglers: bool) -> None:
        """Wait until all tasks end, one raises, the deadline expires, or only stragglers remain."""
        loop, started_at, task_count = asyncio.get_running_loop(), get_time(), len(pending)
        round_ended: asyncio.Future[None] = loop.create_future()
        straggler_timer: asyncio.TimerHandle | None = None

        def end_round(*_: object) -> None:
            if not round_ended.done():
                round_ended.set_result(None)

        def skip_stragglers() -> None:
            """Without a time budget, a call is a straggler only if it was slow enough to hedge."""
            if self._deadline.time_budget or self._usage.hedges >= len(pending):
                end_round()
            elif not round_ended.done():
                loop.call_later(_MIN_STRAGGLER_WAIT_SECONDS, skip_stragglers)

        def on_task_done(task: _AnswerTask) -> None:
            nonlocal straggler_timer
            latency = get_time() - started_at
            if len(pending) == task_count:
                self._min_latency = latency
            pending.discard(task)
            if not task.cancelled() and (error := task.exception()) and not round_ended.done():
                round_ended.set_exception(error)
            elif not pending:
                end_round()
            elif skips_stragglers and len(pending) <= task_count / 2 and not straggler_timer:
                delay = max(_STRAGGLER_WAIT_FACTOR * latency, _MIN_STRAGGLER_WAIT_SECONDS)
                straggler_timer = loop.call_later(delay, skip_stragglers)

        for task in pending:
            task.add_done_callback(on_task_done)
        self._deadline.expired.add_done_callback(end_round)
        try:
            await round_ended
        finally:
            self._deadline.expired.remove_done_callback(end_round)

    async def _answer_question(self, question: Question) -> Answer | None:
        try:
            answer = await self._request_answer(question)
        except JudgementError as error:
            self._record_failure(error, 1)
            return None
        if answer and not self._is_stopped:
            self._coverage.record_answer(question, answer)
        return answer

    def _record_failure(self, error: JudgementError, judgment_count: int) -> None:
        """Count `judgment_count` judgments as failed, or stop if `error` ended the time budget."""
        if isinstance(error, TimeBudgetExceededError):
            self._is_stopped = self.out_of_time = True
        else:
            self.problems[str(error)] = None
            self._usage.lost += judgment_count
