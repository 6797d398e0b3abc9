"""The local LLM, which judges the best candidates of the default pipeline when it is asked for."""

from collections.abc import Iterator
from dataclasses import replace

from llmrank.core.context import QueryContext
from llmrank.core.status import StageReport, Status
from llmrank.core.tokens import UnreadableTextError
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.stages.base import Stage
from llmrank.stages.cascade import Cascade
from llmrank.stages.default import LocalDefault
from llmrank.stages.nesting import run_nested_stage
from llmrank.stages.on_demand import OnDemandModel
from llmrank.stages.result import StageResult
from llmrank.stages.text_checks import find_foreign_documents
from llmrank.stages.wrapper import WrapperStage

_NEGLIGIBLE_RELEVANCE = 0.1


class WithLocalLLM(WrapperStage):
    """The default pipeline. Its LLM reads only English, so `first_stage` alone ranks other text.

    Args:
        first_stage: Ranks every document.
        llm: Reorders the best `depth` of them.
        depth: How many documents the LLM reads.
        always: Run the LLM on every query. Otherwise it runs only for an instruction.
        required: Mark a ranking as degraded if the LLM could not read its text. An instruction
            implies this.
    """

    def __init__(
        self, first_stage: Stage, llm: Stage, depth: int, always: bool, required: bool
    ) -> None:
        self._cascade = Cascade([first_stage, (llm, depth)])
        # The wrapped stage is the one that ranks a query with no instruction.
        super().__init__(self._cascade if always else first_stage)
        self._first_stage, self._llm = first_stage, llm
        self._always_runs, self._is_required = always, required
        self._llm_name = llm.get_clients()[0].client.name
        self._llm_model = OnDemandModel(llm, self._llm_name.removeprefix("hf:"), preload=always)
        self._depth = depth

    def get_clients(self) -> list[ClientPipeline]:
        """Return the clients of both stages, since any query may bring an instruction."""
        return self._cascade.get_clients()

    def iter_stages(self) -> Iterator[Stage]:
        """Yield the LLM's loader too, so that no query downloads the LLM after `warm_up`."""
        yield from super().iter_stages()
        yield self._llm_model

    @property
    def takes_instruction(self) -> bool:
        """Whether the LLM's prompt shows an instruction."""
        return self._llm.takes_instruction

    async def run(self, context: QueryContext) -> StageResult:
        """Rank `context`, with the LLM if it is requested and available, and can read the text."""
        if not (self._always_runs or context.options.instruction):
            return await self._first_stage.run(context)
        first_context = replace(context, top_k=self._depth, limit=None, next_depth=self._depth)
        first_context = first_context.replace_options(min_score=None)
        first = await run_nested_stage(self._first_stage, first_context)
        if first.failure or not first.order:
            return first
        if not (english_first := await self._select_english(context, first)):
            return self._skip_unreadable(context, first)
        if problem := await self._load_llm(context):
            return self._skip_llm(context, first, problem)
        ordered, depth = english_first
        try:
            result = await Cascade([_CompletedStage(ordered), (self._llm, depth)]).run(context)
        except UnreadableTextError:
            return self._skip_unreadable(context, first)
        # A partial result lacks estimates, which a fallback's caller or a threshold depends on.
        needs_estimates = context.policy.is_fallback or context.options.min_score is not None
        if result.status is Status.OUT_OF_TIME and needs_estimates:
            problem = f"{self._llm_name} did not finish within the time budget"
            return self._skip_llm(context, replace(first, usage=result.usage), problem)
        return result

    async def _load_llm(self, context: QueryContext) -> str | None:
        """Return why the LLM is unavailable, or None once it is loaded."""
        if self._llm_model.allows_download(context):
            return None  # the LLM's own stage loads it, and reports a failure
        if context.policy.is_fallback and not (self._always_runs or self._llm_model.is_loaded):
            # Even from disk, gigabytes would slow every other query of an outage.
            return (
                f"{self._llm_name} is not loaded, since the fallback was built with no instruction"
            )
        return await self._llm_model.load_for_query(context)

    async def _select_english(
        self, context: QueryContext, first: StageResult
    ) -> tuple[StageResult, int] | None:
        """Return `first` with the LLM's candidates in front, and their number.

        Irrelevant documents in another language are moved behind them. Returns None if the query,
        or a candidate that may be relevant, is in another language.
        """
        head = context.select_documents(first.order[: self._depth])
        stage = self._first_stage
        find_foreign = (
            stage.find_foreign_documents
            if isinstance(stage, LocalDefault)
            else find_foreign_documents
        )
        foreign_ranks = await find_foreign(head)
        if not foreign_ranks:
            return first, self._depth
        english_count, relevance = len(head.documents) - len(foreign_ranks), first.relevance
        if not (english_count and relevance) or any(
            relevance[rank] >= _NEGLIGIBLE_RELEVANCE for rank in foreign_ranks
        ):
            return None
        ranks = sorted(
            range(len(first.order)), key=lambda r: r >= self._depth or r in foreign_ranks
        )
        order = [first.order[rank] for rank in ranks]
        return replace(first, order=order, relevance=[relevance[r] for r in ranks]), english_count

    def _skip_unreadable(self, context: QueryContext, first: StageResult) -> StageResult:
        if not (self._is_required or context.options.instruction):
            return first
        return self._skip_llm(context, first, f"{self._llm_name} reads only English")

    def _skip_llm(self, context: QueryContext, first: StageResult, cause: str) -> StageResult:
        skipped = "`instruction`" if context.options.instruction else "the LLM's method"
        problem = f"{skipped} was not applied: {cause}"
        report = StageReport(self._llm_name, "", Status.REPLACED, (problem,))
        return replace(first, stages=(report, *first.stages), is_fallback=True)


class _CompletedStage(Stage):
    """Returns `result`, so that a cascade can continue from it."""

    def __init__(self, result: StageResult) -> None:
        self._result = result

    async def run(self, context: QueryContext) -> StageResult:
        return self._result
