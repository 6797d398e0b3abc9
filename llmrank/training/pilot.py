"""The pilot: a test of the teacher on a few generated queries, before the rest are paid for."""

import logging
from collections.abc import Mapping, Sequence
from statistics import fmean

from llmrank.core.documents import Query
from llmrank.core.errors import LLMRankError
from llmrank.files.labels import read_labels
from llmrank.files.sources import Source
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.training.baseline import rank_documents
from llmrank.training.verdict import MIN_QUERY_COUNT, Difference

PILOT_QUERY_COUNT = 60
_MIN_MRR_GAIN = 0.02
_SATURATED_MRR = 0.95  # above this, a baseline is too close to 1 for a teacher to show that gain

logger = logging.getLogger("llmrank")


class PilotError(LLMRankError):
    """The pilot showed that the teacher is no better than the base."""


def check_teacher(labels: Source, queries: Sequence[Query], baseline: CrossEncoder) -> None:
    """Compare the teacher with the baseline, by the mean reciprocal rank of the source passages.

    Args:
        labels: The teacher's labels for `queries`.
        queries: Generated queries, each with the id of its source passage.
        baseline: The model that the student will be compared with.

    Raises:
        PilotError: The confidence interval rules out a useful gain over `baseline`.
    """
    query_by_id = {query.id: query for query in queries}
    teacher_reciprocal_ranks, baseline_reciprocal_ranks = [], []
    for row in read_labels(labels):
        query = query_by_id[row["qid"]]
        teacher_scores = {candidate["docid"]: candidate["score"] for candidate in row["candidates"]}
        order = rank_documents(baseline, query.text, query.documents)
        baseline_scores = {query.documents[index].id: -rank for rank, index in enumerate(order)}
        teacher_reciprocal_ranks.append(_compute_reciprocal_rank(teacher_scores, query.id))
        baseline_reciprocal_ranks.append(_compute_reciprocal_rank(baseline_scores, query.id))
    difference = Difference.from_scores(teacher_reciprocal_ranks, baseline_reciprocal_ranks)
    summary = (
        f"the mean reciprocal rank of the source passages is {fmean(teacher_reciprocal_ranks):.3f} "
        f"for the teacher and {fmean(baseline_reciprocal_ranks):.3f} for the base: {difference}"
    )
    required_gain = _MIN_MRR_GAIN if fmean(baseline_reciprocal_ranks) < _SATURATED_MRR else 0.0
    if difference.queries >= MIN_QUERY_COUNT and difference.high < required_gain:
        raise PilotError(
            f"stopped after the pilot, as the teacher is no better than the base: {summary}. "
            "Use a stronger teacher, or skip the pilot with --no-pilot (pilot=False)"
        )
    logger.info("pilot: %s", summary)


def _compute_reciprocal_rank(scores: Mapping[str, float], docid: str) -> float:
    """Return the reciprocal rank of `docid`, averaged over the ranks of the scores tied with it."""
    rounded_scores = [round(score, 4) for score in scores.values()]
    document_score = round(scores[docid], 4)
    best_rank = 1 + sum(score > document_score for score in rounded_scores)
    return fmean(1 / (best_rank + offset) for offset in range(rounded_scores.count(document_score)))
