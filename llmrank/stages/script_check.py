"""The stage that keeps a local language model from ranking documents that it cannot read."""

from llmrank.core.context import QueryContext
from llmrank.core.tokens import HubTokenizer
from llmrank.stages.result import StageResult
from llmrank.stages.text_checks import demote_unreadable_documents
from llmrank.stages.wrapper import WrapperStage


class ScriptCheckStage(WrapperStage):
    """Wraps a local language model's stage, which itself rejects a mostly unreadable list."""

    async def run(self, context: QueryContext) -> StageResult:
        """Rank `context`, with any documents in a script that the model lacks last."""
        result = await self._stage.run(context)
        tokenizer = self.get_clients()[0].client.tokenizer
        if result.failure or not isinstance(tokenizer, HubTokenizer):  # the model is not loaded
            return result
        return await demote_unreadable_documents(result, context, tokenizer)
