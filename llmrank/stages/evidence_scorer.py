"""Scoring evidence with the cross-encoders of the local default."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from math import isnan

from llmrank.backends import hub
from llmrank.backends.languages import is_non_latin, load_language_detector
from llmrank.core.context import QueryContext
from llmrank.core.deadline import TimeBudgetExceededError
from llmrank.core.environment import require_extra
from llmrank.core.errors import JudgementError
from llmrank.core.status import EVIDENCE_METHOD, StageReport, Status
from llmrank.core.threads import run_in_new_thread
from llmrank.core.usage import Usage
from llmrank.evidence.candidates import Candidate
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.on_demand import OnDemandModel
from llmrank.stages.text_checks import find_foreign_documents

_MAX_INPUT_COUNT = 1_024  # for one ranking; the hits after that keep their scores by word overlap

CandidateLists = list[list[Candidate]]


class EvidenceScorer:
    """Scores each hit's candidates with the English or the multilingual model, on `device`.

    Raises:
        MissingExtraError: The `local` extra is not installed.
    """

    def __init__(self, device: str | None) -> None:
        require_extra("local", "py3langid")
        names = hub.DEFAULT_CROSS_ENCODER, hub.MULTILINGUAL_CROSS_ENCODER
        encoders = [CrossEncoder(name, device) for name in names]
        self._english, self._multilingual = encoders
        self._loaders = {
            encoder: OnDemandModel(encoder, name, preload=False, preload_options="evidence=True")
            for encoder, name in zip(encoders, names, strict=True)
        }

    async def prepare(self) -> None:
        """Load the language detector and the English model. Raises `FatalError`."""
        await run_in_new_thread(load_language_detector)
        await self._english.prepare()

    async def warm_up(self, preload: bool) -> None:
        """Keep later queries from downloading a model. If `preload`, load both now."""
        for loader in self._loaders.values():
            loader.preload = preload
            await loader.prepare()

    async def score_candidates(
        self, candidate_lists: CandidateLists, queries: Sequence[str], context: QueryContext
    ) -> tuple[CandidateLists, list[StageReport]]:
        """Score the `candidate_lists`, one for each document of `context`, for `queries`.

        Returns:
            The lists, and a report for each cause that left some with their scores by word overlap.
        """
        try:
            return await context.deadline.run_with_timeout(
                self._score_by_language(candidate_lists, queries, context)
            )
        except JudgementError as error:
            report = _report_word_overlap(error)
            if isinstance(error, TimeBudgetExceededError):
                report = replace(report, status=Status.UNREFINED)
            return candidate_lists, [report]

    async def _score_by_language(
        self, candidate_lists: CandidateLists, queries: Sequence[str], context: QueryContext
    ) -> tuple[CandidateLists, list[StageReport]]:
        input_counts = [sum(len(unit.inputs) for unit in units) for units in candidate_lists]
        offsets = accumulate(input_counts, initial=0)
        ranks = [
            rank
            for rank, (input_count, offset) in enumerate(zip(input_counts, offsets, strict=False))
            if input_count and offset < _MAX_INPUT_COUNT
        ]
        context = replace(context.select_documents(ranks), query=" ".join(queries))
        english_problem = None
        if not is_non_latin(context.query):
            english_problem = await self._loaders[self._english].load_for_query(context)
        foreign_indices = await find_foreign_documents(
            context, None if english_problem else self._english.load_tokenizer
        )
        foreign_ranks = [ranks[index] for index in sorted(foreign_indices)]
        english_ranks = sorted({*ranks} - {*foreign_ranks})
        foreign_problem = None
        if foreign_ranks:
            foreign_problem = await self._loaders[self._multilingual].load_for_query(context)
        scored_lists, reports = list(candidate_lists), []
        for encoder, encoder_ranks, problem in [
            (self._english, english_ranks, english_problem),
            (self._multilingual, foreign_ranks, foreign_problem),
        ]:
            if encoder_ranks and problem:
                reports.append(_report_word_overlap(problem))
            elif encoder_ranks:
                candidates = [unit for rank in encoder_ranks for unit in candidate_lists[rank]]
                scored = iter(await _apply_model(encoder, candidates, queries))
                for rank in encoder_ranks:
                    scored_lists[rank] = [next(scored) for _ in candidate_lists[rank]]
        return scored_lists, reports


async def _apply_model(
    encoder: CrossEncoder, candidates: Sequence[Candidate], queries: Sequence[str]
) -> list[Candidate]:
    """Return `candidates` with the scores of `encoder`. Raises `JudgementError` if that fails."""
    logits: list[dict[str, float]] = []
    for index, query in enumerate(queries):
        units = (candidate for candidate in candidates if candidate.query_index == index)
        texts = list(dict.fromkeys(text for unit in units for text in unit.inputs))
        query_logits = await encoder.model.score(query, texts, Usage())
        if any(map(isnan, query_logits)):
            raise JudgementError(f"{encoder.name} gave NaN for a sentence's score")
        logits.append(dict(zip(texts, query_logits, strict=True)))
    return [
        candidate.apply_logits([logits[candidate.query_index][text] for text in candidate.inputs])
        for candidate in candidates
    ]


def _report_word_overlap(cause: object) -> StageReport:
    return report_evidence_failure(f"evidence was selected by word overlap alone: {cause}")


def report_evidence_failure(problem: str) -> StageReport:
    """Return a report of `problem` that degrades a ranking, but leaves its judgments complete."""
    return StageReport("word-overlap", EVIDENCE_METHOD, Status.REPLACED, (problem,))
