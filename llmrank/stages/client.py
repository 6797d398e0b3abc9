"""The base class of the stages that send requests to one model."""

from llmrank.core.context import QueryContext
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.stages.base import Stage
from llmrank.stages.result import StageResult


class ClientStage(Stage):
    """A stage that ranks by sending requests to `model`, a client behind its middleware."""

    def __init__(self, model: ClientPipeline) -> None:
        self.model, self.client = model, model.client

    async def prepare(self) -> None:
        """Prepare the client."""
        await self.client.prepare()

    def get_clients(self) -> list[ClientPipeline]:
        """Return the one model that this stage calls."""
        return [self.model]

    @property
    def max_concurrent_queries(self) -> int:
        """Enough queries in flight to keep the model busy."""
        return 16 if self.client.profile.in_process else 2 * self.model.concurrency

    async def run(self, context: QueryContext) -> StageResult:
        """Rank the documents of `context`, by default under the deadline in the model's profile."""
        deadline = context.deadline.apply_default_deadline(self.client.profile.deadline)
        return await super().run(context.replace_policy(deadline=deadline))
