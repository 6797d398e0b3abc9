"""The step that gives a ranking's hits their spans and excerpts."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from llmrank.core.context import QueryContext
from llmrank.core.deadline import QueryDeadline, TimeBudgetExceededError
from llmrank.core.documents import replace_surrogates
from llmrank.core.errors import MissingExtraError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.ranking import Hit, Ranking
from llmrank.core.status import StageReport
from llmrank.core.threads import AsyncOnce, run_in_new_thread
from llmrank.core.tokens import TiktokenTokenizer, Tokenizer, UpperEstimateTokenizer, load_tokenizer
from llmrank.evidence.budget import Source, fit_budget
from llmrank.evidence.candidates import Candidate, find_candidates
from llmrank.evidence.selection import collect_spans, select_evidence
from llmrank.evidence.sentences import split_long_span
from llmrank.evidence.spans import join_spans, strip_span
from llmrank.evidence.units import Unit
from llmrank.stages.evidence_scorer import EvidenceScorer, report_evidence_failure

_FINGERPRINT_VERSION = 1
_MAX_READ_CHARACTERS = 200_000  # of the first hit; the nth gets an nth of it
_MIN_READ_CHARACTERS = 3_000
_READ_CHARACTERS_PER_SECOND = 50_000  # the parser's speed on its slowest input, a long list
_MAX_LATE_HIT_COUNT = 20  # are still read after the time budget, in about a millisecond each
_MIN_HIT_COUNT, _MIN_TOKENS_PER_HIT = 5, 15  # they bound the hits that a token budget considers

logger = logging.getLogger("llmrank")


class EvidenceExtractor:
    """Applies the options `evidence` and `max_context_tokens` to the rankings of one reranker.

    Args:
        device: The device that runs the models, or None to select one.
        tokenizer_name: The tokenizer that counts `max_context_tokens`, or None for an estimate.
    """

    def __init__(self, device: str | None = None, tokenizer_name: str | None = None) -> None:
        self._device, self._tokenizer_name = device, tokenizer_name
        self._tokenizer: Tokenizer = UpperEstimateTokenizer()
        self._load_tokenizer_once = AsyncOnce(self._load_tokenizer)

    def __reduce__(self) -> Any:
        return type(self), (self._device, self._tokenizer_name)

    @cached_property
    def _scorer(self) -> EvidenceScorer | None:
        try:
            return EvidenceScorer(self._device)
        except MissingExtraError:
            return None

    def get_fingerprint(self) -> Fingerprint:
        """Return what decides the excerpts, besides the ranking and the query's options."""
        return Fingerprint(
            "evidence",
            {"models": self._scorer is not None, "tokenizer": self._tokenizer_name},
            _FINGERPRINT_VERSION,
        )

    async def prepare(self) -> None:
        """Load what a query in English needs. It is idempotent.

        Raises:
            InputError: The tokenizer cannot be loaded.
            FatalError: The model cannot be downloaded or loaded.
        """
        await self._load_tokenizer_once()
        if self._scorer:
            await self._scorer.prepare()

    async def warm_up(self, preload: bool) -> None:
        """Keep later queries from downloading a model. If `preload`, load all the models now."""
        await (self.prepare() if preload else self._load_tokenizer_once())
        if self._scorer:
            await self._scorer.warm_up(preload)

    async def attach_evidence(self, ranking: Ranking, context: QueryContext) -> Ranking:
        """Return `ranking` with `spans` and `excerpt` on each hit, for the query `context`.

        With `max_context_tokens`, the hits that get no evidence are dropped. A report is appended
        to the ranking's `stages` only if something was skipped or failed.

        Raises:
            InputError: The tokenizer cannot be loaded.
        """
        max_tokens, hits = context.options.max_context_tokens, ranking.hits
        queries = context.options.subqueries or [context.query]
        if max_tokens is not None:
            hits = [hit for hit in hits if hit.text and not hit.text.isspace()]
            hits = hits[: max(_MIN_HIT_COUNT * len(queries), max_tokens // _MIN_TOKENS_PER_HIT)]
        texts = await run_in_new_thread(lambda: [replace_surrogates(hit.text) for hit in hits])
        candidate_lists, reports = await run_in_new_thread(
            _read_texts, texts, queries, context.deadline
        )
        if self._scorer and any(candidate_lists):
            hit_context = context.select_documents([hit.index for hit in hits])
            candidate_lists, model_reports = await self._scorer.score_candidates(
                candidate_lists, queries, hit_context
            )
            reports += model_reports
        evidence = await run_in_new_thread(select_evidence, texts, candidate_lists)
        if max_tokens is None:
            span_lists = list(map(collect_spans, texts, evidence))
        else:
            sources = list(map(Source, texts, _estimate_relevance(hits), evidence, candidate_lists))
            tokenizer = await self._get_tokenizer(context.deadline)
            span_lists = await run_in_new_thread(
                fit_budget, sources, queries, max_tokens, tokenizer
            )
        kept_hits = [
            replace(hit, spans=spans, excerpt=join_spans(hit.text, spans))
            for hit, spans in zip(hits, span_lists, strict=True)
            if spans or max_tokens is None
        ]
        if ranking.hits and not kept_hits:
            cause = f"max_context_tokens={max_tokens} is too small" if hits else "no hit has text"
            reports.append(
                report_evidence_failure(f"all {len(ranking)} hits were dropped: {cause}")
            )
        settled_indices = {hit.index for hit in ranking[: ranking.settled]}
        settled = sum(hit.index in settled_indices for hit in kept_hits)
        return replace(ranking, hits=kept_hits, settled=settled, stages=(*ranking.stages, *reports))

    def _load_tokenizer(self) -> None:
        if self._tokenizer_name is None:
            return
        tokenizer = load_tokenizer(self._tokenizer_name)
        if isinstance(tokenizer, TiktokenTokenizer) and not tokenizer.is_loaded:
            logger.warning(
                "tokenizer=%r did not load, so max_context_tokens counts an upper estimate",
                self._tokenizer_name,
            )
        else:
            self._tokenizer = tokenizer

    async def _get_tokenizer(self, deadline: QueryDeadline) -> Tokenizer:
        """Return the named tokenizer, or the estimate if it has not loaded within `deadline`."""
        with suppress(TimeBudgetExceededError):
            await deadline.run_with_timeout(self._load_tokenizer_once())
        return self._tokenizer


def _read_texts(
    texts: Sequence[str], queries: Sequence[str], deadline: QueryDeadline
) -> tuple[list[list[Candidate]], list[StageReport]]:
    """Return the candidates of each of `texts`, and a report if `deadline` left any unread."""
    candidate_lists: list[list[Candidate]] = []
    for rank, text in enumerate(texts):
        remaining_seconds = deadline.remaining_budget_seconds
        if remaining_seconds <= 0 and rank >= _MAX_LATE_HIT_COUNT:
            problem = (
                f"{deadline.create_time_budget_error()}, so the excerpts of the last "
                f"{len(texts) - rank} hits are only their first words"
            )
            candidate_lists += map(_take_opening, texts[rank:])
            return candidate_lists, [report_evidence_failure(problem)]
        max_characters = min(
            _MAX_READ_CHARACTERS / (rank + 1), remaining_seconds * _READ_CHARACTERS_PER_SECOND
        )
        candidates = find_candidates(
            text if remaining_seconds > 0 else text[:_MAX_READ_CHARACTERS],
            queries,
            int(max(max_characters, _MIN_READ_CHARACTERS)),
        )
        candidate_lists.append(candidates or _take_opening(text))
    return candidate_lists, []


def _take_opening(text: str) -> list[Candidate]:
    """Return the start of `text` as its only candidate, or none if it is blank."""
    span = next(split_long_span(text, strip_span(text, 0, len(text))), None)
    return [Candidate(Unit(span), query_index=0)] if span else []


def _estimate_relevance(hits: Sequence[Hit]) -> list[float]:
    """Return the estimate of each of `hits`, or for one that has none, a prior from its rank."""
    return [
        1 / (rank + 2) if hit.relevance is None else hit.relevance * hit.weight
        for rank, hit in enumerate(hits)
    ]
