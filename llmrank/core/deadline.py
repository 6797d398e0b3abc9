"""The time limits of a query."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextlib import AbstractContextManager
from functools import cached_property
from math import inf
from typing import Any, TypeVar

from llmrank.core.concurrency import cancel_and_wait, discard_exception
from llmrank.core.errors import JudgementError
from llmrank.core.loop import get_time

T = TypeVar("T")

_CANCEL_DELAY_SECONDS = 0.06  # closing abandoned calls must not delay the results that are due
_EXPIRY_SLOT_SECONDS = 0.003  # CPU time from a query's expiry to its ranking

_reserved_expiry_slots: set[int] = set()


class TimeBudgetExceededError(JudgementError):
    """The query's `time_budget` ended."""


class QueryDeadline:
    """The two time limits of a query: the options `time_budget` and `deadline`.

    The time budget is wall-clock time. The deadline limits active time, which passes only while a
    model has one of the query's calls, or a retry is in backoff. Time in llmrank's own queues is
    not active, so a long job under a rate limit does not time out.

    Args:
        time_budget: Wall-clock seconds, or None for no limit.
        started_at: When the time budget started, by `get_time`. The default is now.
        active_time_limit: Seconds of active time.
    """

    def __init__(
        self,
        time_budget: float | None = None,
        started_at: float | None = None,
        active_time_limit: float = inf,
    ) -> None:
        self.time_budget = time_budget
        self.started_at = get_time() if started_at is None else started_at
        self._budget_ends_at = inf if time_budget is None else self.started_at + time_budget
        self._active_time_limit = self._remaining_active_seconds = active_time_limit
        self._active_count, self._active_since = 0, 0.0
        self._active_timer: asyncio.TimerHandle | None = None

    def apply_time_budget(self, seconds: float) -> QueryDeadline:
        """Return a copy with a time budget of `seconds`, which starts now."""
        return QueryDeadline(seconds, None, self._active_time_limit)

    def apply_deadline(self, seconds: float) -> QueryDeadline:
        """Return limits with the same time budget, and at most `seconds` of active time."""
        if seconds >= self._active_time_limit:
            return self
        return QueryDeadline(self.time_budget, self.started_at, seconds)

    def apply_default_deadline(self, seconds: float) -> QueryDeadline:
        """Apply a model's default deadline of `seconds`, unless the user has set a deadline."""
        return self.apply_deadline(seconds) if self._active_time_limit == inf else self

    @property
    def remaining_budget_seconds(self) -> float:
        """The seconds until the time budget ends: infinite without one, and negative after it."""
        return self._budget_ends_at - get_time()

    @property
    def remaining_seconds(self) -> float:
        """The longest that a call could now take before one of the two limits is reached."""
        return min(self.remaining_budget_seconds, self._remaining_active_seconds)

    @cached_property
    def expired(self) -> asyncio.Future[JudgementError]:
        """A future whose result is the error of the first limit that is reached."""
        expired = asyncio.get_running_loop().create_future()
        if self.remaining_budget_seconds <= 0:
            expired.set_result(self.create_time_budget_error())
        elif self.time_budget is not None:
            self._schedule_expiry(self.time_budget)
        return expired

    def _schedule_expiry(self, time_budget: float) -> None:
        """Expire in a time slot that no other query has, at most a fifth of `time_budget` early.

        Building a ranking takes CPU time, so queries that expired together would return late.
        """
        slot = int(self._budget_ends_at / _EXPIRY_SLOT_SECONDS)
        earliest_slot = (self._budget_ends_at - time_budget / 5) / _EXPIRY_SLOT_SECONDS
        while slot in _reserved_expiry_slots and slot - 1 > earliest_slot:
            slot -= 1
        _reserved_expiry_slots.add(slot)

        def expire_budget() -> None:
            _reserved_expiry_slots.discard(slot)
            self._set_expired(self.create_time_budget_error())

        delay = slot * _EXPIRY_SLOT_SECONDS - get_time()
        asyncio.get_running_loop().call_later(delay, expire_budget)

    def create_time_budget_error(self) -> TimeBudgetExceededError:
        """Return the error that reports the end of the time budget, which must be set."""
        return TimeBudgetExceededError(f"the time budget of {self.time_budget:g} s ended")

    async def run_with_timeout(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Return the result of `coroutine`, or cancel it when a limit is reached.

        Raises:
            TimeBudgetExceededError: The time budget ended first.
            JudgementError: The active time ran out first.
        """
        if self.time_budget is None and self._active_time_limit == inf:
            return await coroutine
        if self.expired.done():
            coroutine.close()
            raise self.expired.result()
        task = asyncio.ensure_future(coroutine)
        futures: list[asyncio.Future[Any]] = [task, self.expired]
        try:
            await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await cancel_and_wait([task])
            raise
        if task.done():
            return task.result()
        self.cancel_in_background([task])
        raise self.expired.result()

    def count_active_time(self) -> AbstractContextManager[None]:
        """Return a context manager whose time counts as active. Overlapping blocks count once."""
        return self  # every attempt enters it, and a generator would be several times slower

    def __enter__(self) -> None:
        self._active_count += 1
        if self._active_count == 1 and self._active_time_limit < inf:
            self._active_since = get_time()
            self._active_timer = asyncio.get_running_loop().call_later(
                self._remaining_active_seconds, self._expire_deadline
            )

    def __exit__(self, *exception_info: object) -> None:
        self._active_count -= 1
        if not self._active_count and self._active_timer:
            self._remaining_active_seconds -= get_time() - self._active_since
            self._active_timer.cancel()

    def _expire_deadline(self) -> None:
        message = f"the query exceeded its deadline of {self._active_time_limit:g} s"
        self._set_expired(JudgementError(message))

    def cancel_in_background(self, tasks: list[asyncio.Task[T]]) -> None:
        """Cancel `tasks` without waiting for them, after the results that are due have returned."""
        remaining_seconds = max(self.remaining_budget_seconds, 0)
        is_result_due = self.expired.done() and remaining_seconds < 1
        delay = _CANCEL_DELAY_SECONDS + remaining_seconds if is_result_due else 0
        for task in tasks:
            task.add_done_callback(discard_exception)
            asyncio.get_running_loop().call_later(delay, task.cancel)

    def _set_expired(self, error: JudgementError) -> None:
        if not self.expired.done():
            self.expired.set_result(error)
