"""The `record` option, which keeps what a model judged in live queries as labels."""

import asyncio
import hashlib
import multiprocessing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from llmrank.core.context import QueryContext
from llmrank.core.documents import Query, replace_surrogates
from llmrank.core.errors import InputError
from llmrank.core.fork import is_forked_child
from llmrank.core.ranking import make_scores_strictly_decreasing
from llmrank.core.status import HitStatus, Status
from llmrank.files.labels import build_label_record
from llmrank.files.recorded_files import QueuedRecord, create_record_directory, get_record_writer
from llmrank.stages.base import Stage
from llmrank.stages.client import ClientStage
from llmrank.stages.judgments import Judgments, collect_judgments
from llmrank.stages.result import StageResult
from llmrank.stages.wrapper import WrapperStage
from llmrank.strategies.partial_order import find_proven_chain

MAX_WRITER_LAG_SECONDS = 0.25  # no query waits for a writer that is further behind than this
_MAX_HASH_UPDATE_BYTES = 2047  # above it hashlib releases the GIL, which takes up to 5 ms to regain
_OVERHEAD_CHARACTERS = 200  # the memory that a queued candidate takes besides its text


class RecordingStage(WrapperStage):
    """Records the judgments of the last LLM or rerank API in `stage`.

    Args:
        stage: The pipeline, without its fallback.
        directory: Where the label files go. It is created.
        rate: The share of the distinct queries to record.

    Raises:
        InputError: `stage` has no such model, or `directory` is not writable.
    """

    def __init__(self, stage: Stage, directory: Path, rate: float) -> None:
        super().__init__(stage)
        if (teacher := _find_teacher(stage)) is None:
            raise InputError(
                "record keeps the judgments of an LLM or a rerank API, and this reranker has "
                "neither: name one as the model, such as 'openai:NAME'"
            )
        create_record_directory(directory)
        self._teacher, self._directory, self._rate = teacher, directory, rate

    async def run(self, context: QueryContext) -> StageResult:
        """Return the wrapped stage's result for `context`, and queue its record."""
        policy = context.policy
        is_excluded = (
            policy.is_fallback or policy.is_evaluation or (policy.job and policy.job.dry_run)
        )
        if is_excluded or not _is_sampled(context.query, self._rate):
            return await self._stage.run(context)
        with collect_judgments(self._teacher) as collected:
            result = await self._stage.run(context)
        # Such a report means that the model's scores are arbitrary, or are a substitute's.
        replaced_models = {s.model for s in result.stages if s.status is Status.REPLACED}
        if self._teacher.client.name not in replaced_models:
            for judgments in collected:
                await self._submit_judgments(judgments)
        return result

    async def _submit_judgments(self, judgments: Judgments) -> None:
        """Queue the record of `judgments`, and wait until every earlier record is written.

        So at most one finished query lacks its record, and a query waits only in a burst. A worker
        process waits for its own record too: it exits by `os._exit` or by a signal, with no flush.
        """
        context = judgments.context
        instruction = self._teacher.takes_instruction and context.options.instruction
        size = sum(len(doc.text) + _OVERHEAD_CHARACTERS for doc in context.get_input_documents())
        build = partial(_build_record, judgments, instruction or "")
        is_worker = is_forked_child() or multiprocessing.parent_process() is not None
        record = QueuedRecord(self._directory, build, size)
        waits_for_own = is_worker or context.policy.job is not None
        future, lag_seconds = get_record_writer().submit_record(record, waits_for_own)
        remaining_seconds = context.deadline.remaining_budget_seconds
        timeout = min(MAX_WRITER_LAG_SECONDS - lag_seconds, remaining_seconds)
        if timeout > 0 and not future.done():
            await asyncio.wait([asyncio.wrap_future(future)], timeout=timeout)


def _find_teacher(stage: Stage) -> ClientStage | None:
    """Return the last stage in `stage` that calls an LLM or a rerank API, fallbacks excluded."""
    if isinstance(stage, ClientStage):
        return stage
    return next(filter(None, map(_find_teacher, reversed(stage.get_child_stages()))), None)


def _is_sampled(query: str, rate: float) -> bool:
    """The prefix makes the sample independent of any other hash of `query`, such as a split's."""
    return int(_compute_digest(f"record_rate:{query}"), 16) < rate * 2**64


def _compute_digest(text: str) -> str:
    """Return 64 bits of the SHA-256 of `text`, in hexadecimal."""
    data, digest = text.encode(errors="replace"), hashlib.sha256()
    for start in range(0, len(data), _MAX_HASH_UPDATE_BYTES):
        digest.update(data[start : start + _MAX_HASH_UPDATE_BYTES])
    return digest.hexdigest()[:16]


def _resolve_id(caller_id: object, text: str) -> str:
    is_missing = caller_id is None or caller_id == ""
    return _compute_digest(text) if is_missing else replace_surrogates(str(caller_id))


def _build_record(judgments: Judgments, instruction: str) -> dict[str, Any] | None:
    """Return one line of a label file, or None if `judgments` has no label for any candidate."""
    context, result = judgments.context, judgments.result
    estimates = _select_estimates(judgments)
    order = result.order
    covered_indices = list(filter(result.is_judged, order))
    if estimates is None:
        judged, outranked = find_proven_chain(covered_indices, result.settled, judgments.answers)
        order = sorted(order, key=lambda index: not result.is_judged(index))
    else:
        judged, outranked = list(estimates), [i for i in covered_indices if i not in estimates]
        if result.relevance is None:  # the order fuses the estimates with the previous stage's
            order = sorted(order, key=lambda index: -estimates.get(index, -1.0))
    if not judged:
        return None
    statuses = dict.fromkeys(map(context.get_position, judged), HitStatus.JUDGED)
    statuses |= dict.fromkeys(map(context.get_position, outranked), HitStatus.OUTRANKED)
    documents = context.get_input_documents()
    positions = list(dict.fromkeys([*map(context.get_position, order), *range(len(documents))]))
    scores = make_scores_strictly_decreasing(len(positions), None)
    if estimates is not None:
        scores = [estimates.get(index, 0.0) for index in order]
        scores += [0.0] * (len(positions) - len(order))
    ranking_fields: dict[str, Any] = {
        "order": positions,
        "scores": scores,
        "score_kind": "rank" if estimates is None else "relevance",
        "graded": False,
        "model": result.model,
        "method": result.method,
        "prompt_hash": result.prompt_hash,
        "repairs": result.usage.repairs,
        "cuts": result.usage.cuts,
        "problems": (),
    }
    if mapping := result.get_grade_mapping():
        grades = [None if estimates is None else mapping.get_grade(score) for score in scores]
        ranking_fields |= {"graded": True, "grades": grades, "max_grade": max(mapping.grades)}
    passages = [document.passage for document in documents]
    identified_documents = [
        replace(document, id=_resolve_id(document.id, passage))
        for document, passage in zip(documents, passages, strict=True)
    ]
    query = Query(_resolve_id(context.query_id, context.query), context.query, identified_documents)
    record = build_label_record(query, passages, ranking_fields, statuses)
    return record | {"instruction": instruction}


def _select_estimates(judgments: Judgments) -> dict[int, float] | None:
    """Return the estimates that the answers state or imply, or None if they only order."""
    result = judgments.result
    if (estimates := result.get_estimates()) is None:
        return None
    # Under `min_score`, an omitted candidate's estimate of 0 means only "below `min_grade`".
    is_thresholded = any((question.min_grade or 0) > 1 for question, _ in judgments.answers)
    return {
        index: estimate
        for index, estimate in estimates.items()
        if not (is_thresholded and result.statuses.get(index) is HitStatus.OUTRANKED)
    }
