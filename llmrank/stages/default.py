"""The reranker that needs no API key: small cross-encoders, selected by the text's language.

English text goes through two passes. The first fuses MiniLM's logit with an embedding similarity
and the input order. Those two get most weight where the logit is low, which is typical of long
queries, code and scientific text. The second pass adds a stronger cross-encoder on the best
candidates. A document goes to a multilingual cross-encoder instead if it, or the query, is not in
English. All passes give relevance logits on one scale, with no per-query normalization.

A long list is first screened by a much smaller cross-encoder. If that finds enough clearly relevant
documents to fill the top, MiniLM scores only those near the top, and no embedding is computed.

default_formula.py has the formulas. The input order informs the ranking, and never an estimate.
"""

from collections.abc import Iterator
from dataclasses import astuple, replace
from statistics import fmean

import numpy as np

from llmrank.backends import hub
from llmrank.backends.languages import load_language_detector
from llmrank.core.context import DEFAULT_TOP_K, QueryContext
from llmrank.core.errors import FatalError, JudgementError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.status import HitStatus, StageReport, Status
from llmrank.core.threads import AsyncOnce, run_in_new_thread
from llmrank.core.usage import Usage
from llmrank.stages.base import Stage
from llmrank.stages.default_formula import SHIPPED_PARAMETERS, LocalDefaultParameters, Signals
from llmrank.stages.default_passes import FusionScorer, PassScorer
from llmrank.stages.on_demand import OnDemandModel
from llmrank.stages.result import StageResult
from llmrank.stages.text_checks import (
    check_readable,
    find_foreign_documents,
    get_passages,
)

# Increasing it discards stored results, including those of paid jobs that have this prefilter.
_FINGERPRINT_VERSION = 1
_SECOND_PASS_DEPTH = 16
_LONG_PASSAGE_CHARACTERS = 500
_CLEAR_RELEVANCE_LOGIT = 0.0  # TinyBERT's
_SCREENING_MARGIN = 5.0  # in TinyBERT's logits, below the last document of the top


class LocalDefault(Stage):
    """The stage behind `Reranker()`.

    Args:
        device: The device that runs the models, or None to select one.
        refine: Whether English text gets the second pass.
        parameters: The parameters of the scoring formulas.
        banded: Whether the input order may swap only documents whose estimates have the same first
            decimal. Scores carry the order, so this keeps them within that band. A prefilter does
            without, since its scores are not shown, and its order keys the next stage's answers.
        screen: Whether to screen long lists. A prefilter does not, to keep that order unchanged.
    """

    def __init__(
        self,
        device: str | None = None,
        refine: bool = True,
        parameters: LocalDefaultParameters = SHIPPED_PARAMETERS,
        banded: bool = False,
        screen: bool = False,
    ) -> None:
        self.first_pass = FusionScorer(device)
        second_pass = PassScorer(hub.SECOND_CROSS_ENCODER, device, "Refinement", "second_logits")
        self.second_pass = second_pass if refine else None
        screening = PassScorer(hub.SCREENING_CROSS_ENCODER, device, "Screening", "screening_logits")
        self.screening_pass = screening if screen else None
        self._rescoring_pass = PassScorer(
            hub.DEFAULT_CROSS_ENCODER, device, "Rescoring", "first_logits"
        )
        self.multilingual_pass = PassScorer(
            hub.MULTILINGUAL_CROSS_ENCODER, device, "Multilingual", "multilingual_logits"
        )
        self._multilingual_model = OnDemandModel(
            self.multilingual_pass, hub.MULTILINGUAL_CROSS_ENCODER
        )
        self._parameters, self._is_banded = parameters, banded
        self._load_detector = AsyncOnce(load_language_detector)

    def __repr__(self) -> str:
        return "local"

    def get_child_stages(self) -> list[Stage]:
        """Return the English passes, which `prepare` loads."""
        screening = [self.screening_pass, self._rescoring_pass] if self.screening_pass else []
        return [self.first_pass, *filter(None, [self.second_pass]), *screening]

    def iter_stages(self) -> Iterator[Stage]:
        """Yield the multilingual model too, so that `warm_up` loads it."""
        yield from super().iter_stages()
        yield self._multilingual_model

    async def prepare(self) -> None:
        """Load the language detector and the English models."""
        await self._load_detector()
        await super().prepare()

    def get_fingerprint(self) -> Fingerprint:
        """Return the models that score the top, so that screening discards no stored result."""
        passes = [stage.get_fingerprint() for stage in (self.first_pass, self.second_pass) if stage]
        return Fingerprint(
            "local-default",
            {"multilingual": self.multilingual_pass.name, "passes": passes},
            _FINGERPRINT_VERSION,
        )

    def get_scale_id(self) -> str:
        """Return a digest of the formulas' parameters."""
        values = astuple(self._parameters)
        return Fingerprint("local-default-scale", {"values": values}).compute_digest()

    async def find_foreign_documents(self, context: QueryContext) -> set[int]:
        """Return the indices of the documents of `context` that need the multilingual model."""
        await self._load_detector()
        return await find_foreign_documents(context, self.first_pass.cross_encoder.load_tokenizer)

    async def _rank_documents(self, context: QueryContext) -> StageResult:
        try:
            return self._sort_documents(*await self.collect_signals(context))
        except (FatalError, JudgementError) as error:
            return StageResult.failed(len(context.documents), repr(self), "", error, Usage())

    async def collect_signals(self, context: QueryContext) -> tuple[StageResult, Signals]:
        """Run the passes on `context`, and return their reports and the documents' signals.

        Each distinct text is scored once, so that equal texts get equal estimates.

        Raises:
            FatalError: No available model can read the texts.
            JudgementError: The same under a time budget, or the budget ended before any pass.
        """
        passages, first_indices = await get_passages(context), dict[str, int]()
        text_indices = [first_indices.setdefault(text, i) for i, text in enumerate(passages)]
        context = context.replace_options(instruction=None)
        assignments, reports = await context.deadline.run_with_timeout(
            self._assign_passes(context, list(first_indices.values()))
        )
        signals = await run_in_new_thread(Signals.create, context.query, context.documents)
        result = StageResult([], stages=reports)
        english = assignments[0][1] if assignments[0][0] is self.first_pass else []
        depth = max(context.top_k, DEFAULT_TOP_K)
        if self.screening_pass and len(english) > 2 * depth and _may_screen(context, signals):
            report = await self.screening_pass.run_pass(context, english, signals)
            result = _append_report(result, report)
            if contenders := _select_contenders(signals, depth):
                assignments[0], english = (self._rescoring_pass, contenders), contenders
        for scorer, indices in assignments:
            result = _append_report(result, await scorer.run_pass(context, indices, signals))
        has_scores = not np.isnan(self._parameters.compute_logits(signals)).all()
        if has_scores and result.status is Status.OUT_OF_TIME:
            result = replace(result, failure=None)  # another pass has scored some documents
        if (
            self.second_pass
            and not result.incomplete
            and (best := self._select_for_second_pass(english, passages, signals))
        ):
            report = await _run_second_pass(self.second_pass, context, best, signals)
            result = _append_report(result, report)
        return result, Signals(*(values[text_indices] for values in signals))

    async def _assign_passes(
        self, context: QueryContext, indices: list[int]
    ) -> tuple[list[tuple[PassScorer, list[int]]], tuple[StageReport, ...]]:
        """Return each pass with its share of `indices`, and a report if a model is unavailable.

        Raises:
            FatalError: No available model can read the texts.
            JudgementError: The same, under a time budget, where a later query may succeed.
        """
        foreign_indices = await self.find_foreign_documents(context) if indices else set()
        english = [index for index in indices if index not in foreign_indices]
        foreign = [index for index in indices if index in foreign_indices]
        if not foreign:
            return [(self.first_pass, english)], ()
        multilingual = self.multilingual_pass
        if problem := await self._multilingual_model.load_for_query(context):
            readable = await self._select_readable(context, indices)
            if readable:
                problem = f"text in another language was left to English models: {problem}"
                report = StageReport(multilingual.name, "", Status.REPLACED, (problem,))
                return [(self.first_pass, readable)], (report,)
            if problem := await self._multilingual_model.load_for_query(context, is_essential=True):
                error_type = JudgementError if context.deadline.time_budget else FatalError
                raise error_type(f"the English models cannot read this text, and {problem}")
        await check_readable(context, multilingual.cross_encoder.tokenizer)
        return [*([(self.first_pass, english)] if english else []), (multilingual, foreign)], ()

    async def _select_readable(self, context: QueryContext, indices: list[int]) -> list[int]:
        """Return those of `indices` for which MiniLM can encode the document and the query."""
        tokenizer = await self.first_pass.cross_encoder.load_tokenizer()
        documents = context.documents
        if not await run_in_new_thread(tokenizer.can_read, context.query, []):
            return []
        return await run_in_new_thread(
            lambda: [index for index in indices if tokenizer.can_read(documents[index].passage, [])]
        )

    def _select_for_second_pass(
        self, indices: list[int], passages: list[str], signals: Signals
    ) -> list[int]:
        """Return the best of `indices`, or none where the second model is slow and gains nothing.

        That is so for a long query, and for long passages after a screening that filled the top.
        """
        if not indices or signals.is_long[0] == 1:
            return []
        logits = self._parameters.compute_logits(signals)
        # The text breaks ties, so that the input order has no effect on the selection.
        best = sorted(indices, key=lambda i: (-logits[i], passages[i]))[:_SECOND_PASS_DEPTH]
        is_top_filled = np.isnan(signals.similarities).all()
        mean_length = fmean(len(passages[index]) for index in best)
        return [] if is_top_filled and mean_length > _LONG_PASSAGE_CHARACTERS else best

    def _sort_documents(self, result: StageResult, signals: Signals) -> StageResult:
        """Return `result` with the order and the estimates that `signals` give."""
        estimates = self._parameters.compute_estimates(signals)
        unscored = dict.fromkeys(np.flatnonzero(np.isnan(estimates)).tolist(), HitStatus.UNJUDGED)
        order = self._parameters.compute_order(signals, self._is_banded).tolist()
        order = [index for index in order if index not in unscored]
        relevance = None if unscored and not order else estimates[order].tolist()
        settled = 0 if unscored or result.status is Status.OUT_OF_TIME else len(order)
        result = replace(result, order=order, relevance=relevance, settled=settled)
        return result.expand_subset(range(len(estimates)), unscored)


def _may_screen(context: QueryContext, signals: Signals) -> bool:
    """Labels need every rank, and the estimates of tools and long queries need similarities."""
    return not (context.ranks_all or signals.is_tool.any() or signals.is_long.any())


def _select_contenders(signals: Signals, depth: int) -> list[int]:
    """Return the indices of the screened documents that may reach the top `depth`, best first.

    Returns none if fewer than `depth` are clearly relevant: the screening is then unreliable.
    """
    logits = signals.screening_logits
    order = np.argsort(-logits)  # NaN sorts last
    if not (cutoff := logits[order[depth - 1]]) > _CLEAR_RELEVANCE_LOGIT:
        return []
    return [index for index in order.tolist() if logits[index] >= cutoff - _SCREENING_MARGIN]


async def _run_second_pass(
    scorer: PassScorer, context: QueryContext, indices: list[int], signals: Signals
) -> StageResult:
    """Add the scores of all of `indices` to `signals`, or of none, and return the pass's report."""
    result = await scorer.run_pass(context, indices, signals)
    if result.status is not Status.OUT_OF_TIME:
        return result
    signals.second_logits[:] = np.nan  # a part of the pass would favour its documents
    skipped = StageReport(scorer.name, scorer.method_name, Status.UNREFINED)
    return replace(result, stages=(skipped,), failure=None)


def _append_report(result: StageResult, pass_result: StageResult) -> StageResult:
    """Return `result` with the report, the usage and any failure of `pass_result` added."""
    return replace(
        result,
        stages=result.stages + pass_result.stages,
        usage=result.usage + pass_result.usage,
        failure=result.failure or pass_result.failure,
    )
