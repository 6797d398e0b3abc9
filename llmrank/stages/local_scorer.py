"""The base class of the scorers whose model runs in this process."""

from collections.abc import Sequence

from llmrank.core.context import QueryContext
from llmrank.core.environment import require_extra
from llmrank.core.threads import AsyncOnce
from llmrank.core.tokens import HubTokenizer
from llmrank.core.usage import Usage
from llmrank.stages.result import StageResult
from llmrank.stages.scoring import Scorer
from llmrank.stages.text_checks import check_readable, demote_unreadable_documents


class LocalScorer(Scorer):
    """Loads a model once, and keeps it from ranking text in a script that it cannot read.

    Subclasses implement `_load_model`, which sets `tokenizer`, and `score_without_checks`.

    Raises:
        MissingExtraError: The `local` extra is not installed.
    """

    tokenizer: HubTokenizer

    def __init__(self, name: str) -> None:
        require_extra("local", "sentence_transformers", "onnxruntime", "onnx")
        self.name, self._load_once = name, AsyncOnce(self._load_model)

    async def prepare(self) -> None:
        """Load the model. Raises `FatalError` if it cannot be downloaded or loaded."""
        await self._load_once()

    async def load_tokenizer(self) -> HubTokenizer:
        """Like `prepare`, and return the model's tokenizer."""
        await self.prepare()
        return self.tokenizer

    async def score(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Return each document's score. Raises `InputError` for an unsupported script."""
        await check_readable(context, await self.load_tokenizer())
        return await self.score_without_checks(context, usage)

    async def score_without_checks(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Like `score`, for a loaded model that is known to read the texts of `context`."""
        raise NotImplementedError

    def _load_model(self) -> None:
        raise NotImplementedError

    async def _rank_documents(self, context: QueryContext) -> StageResult:
        result = await super()._rank_documents(context)
        if result.failure or not result.order:
            return result
        return await demote_unreadable_documents(result, context, self.tokenizer)
