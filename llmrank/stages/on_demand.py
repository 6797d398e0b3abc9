"""The loading policy for a model that only some queries need."""

import asyncio
import logging
from math import isfinite

from llmrank.backends import hub
from llmrank.core.context import QueryContext
from llmrank.core.errors import FatalError
from llmrank.core.threads import run_in_new_thread
from llmrank.stages.base import Stage

logger = logging.getLogger("llmrank")


class OnDemandModel(Stage):
    """Loads `stage`, whose model is `model`, when that delays no query that cannot wait.

    It ranks nothing. It is a stage so that its owner can yield it from `iter_stages`, which makes
    `warm_up` load it.

    Args:
        stage: The stage to load.
        model: Its model's name.
        preload: Whether `warm_up` loads it. No query downloads it after `warm_up` in either case.
        preload_options: The reranker's options that set `preload`, for error messages.

    Attributes:
        preload: The argument.
        is_loaded: Whether a load has succeeded.
    """

    def __init__(
        self,
        stage: Stage,
        model: str,
        preload: bool = True,
        preload_options: str = "an `instruction` or effort='high'",
    ) -> None:
        self._stage, self._model, self._preload_options = stage, model, preload_options
        self.preload = preload
        self.is_loaded = self._is_warmed_up = False

    async def prepare(self) -> None:
        """Preload the model. A failure is only logged, because most queries do not need it."""
        self._is_warmed_up = True
        if self.preload and (problem := await self._load_model(None)):
            logger.warning("queries that need %s will be degraded: %s", self._model, problem)

    def allows_download(self, context: QueryContext, is_essential: bool = False) -> bool:
        """Return whether the query `context` may wait for a download of the model.

        It may not after `warm_up`, under a time budget, or in a fallback, unless the model
        `is_essential` to that fallback, which means that no other could answer.
        """
        if self._is_warmed_up or isfinite(context.deadline.remaining_budget_seconds):
            return False
        return is_essential or not context.policy.is_fallback

    async def load_for_query(self, context: QueryContext, is_essential: bool = False) -> str | None:
        """Load the model for the query `context`, and return None, or else why it is unavailable.

        Under a time budget, loading gets half of the remaining time, or all of it if the model
        `is_essential`, and then continues in the background.
        """
        if self.is_loaded:
            return None
        if not (
            self.allows_download(context, is_essential)
            or await run_in_new_thread(hub.is_downloaded, self._model)
        ):
            remedy = "call `warm_up()` before the first query"
            if not self.preload:
                remedy = f"build the reranker with {self._preload_options}, and {remedy}"
            return f"{self._model} is not downloaded: {remedy}"
        timeout = context.deadline.remaining_budget_seconds / 2
        return await self._load_model(timeout if isfinite(timeout) and not is_essential else None)

    async def _load_model(self, timeout: float | None) -> str | None:
        try:
            await asyncio.wait_for(self._stage.prepare(), timeout)
        except TimeoutError:
            return f"{self._model} did not load within the time budget"
        except FatalError as error:
            return str(error)
        self.is_loaded = True
        return None
