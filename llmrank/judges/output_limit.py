"""What a model's replies have shown about the output token limit that they need."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakKeyDictionary

from llmrank.core.context import QueryContext
from llmrank.core.fork import per_process
from llmrank.middleware.pipeline import ClientPipeline


class OutputLimitState:
    """The state of one model, which is sent at most `concurrency` calls at once.

    Attributes:
        needs_long_replies: Whether it has lost an answer to the output token limit. If so, its
            first attempts get the format retry's limit.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency, self.needs_long_replies = concurrency, False

    def get_slot(self, context: QueryContext) -> AbstractAsyncContextManager[None]:
        """Return what a question of `context` holds from choosing its limit until its answer.

        A job asks far more questions at once than the model is sent. If they all chose their limit
        at once, each would be truncated and paid for twice. Only a job's live calls wait.
        """
        job, has_time_budget = context.policy.job, context.deadline.time_budget is not None
        return self._slots if job and not (job.transport or has_time_budget) else nullcontext()

    @per_process
    def _slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self._concurrency)


_states: WeakKeyDictionary[ClientPipeline, OutputLimitState] = WeakKeyDictionary()


def get_output_limit_state(model: ClientPipeline) -> OutputLimitState:
    """Return the state that all queries to `model` share."""
    if model not in _states:
        _states[model] = OutputLimitState(model.concurrency)
    return _states[model]
