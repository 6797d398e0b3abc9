"""The stage that applies the `deadline` option."""

from llmrank.core.context import QueryContext
from llmrank.stages.base import Stage
from llmrank.stages.result import StageResult
from llmrank.stages.wrapper import WrapperStage


class DeadlineStage(WrapperStage):
    """Runs `stage` with at most `seconds` of active time per query.

    A fallback wraps this stage, so the fallback starts with its own deadline unused.
    """

    def __init__(self, stage: Stage, seconds: float) -> None:
        super().__init__(stage)
        self._seconds = seconds

    async def run(self, context: QueryContext) -> StageResult:
        """Run the wrapped stage on `context`, under the deadline."""
        deadline = context.deadline.apply_deadline(self._seconds)
        return await self._stage.run(context.replace_policy(deadline=deadline))
