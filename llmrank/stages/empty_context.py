"""The check for interfaces on which an empty list means that nothing is relevant."""

from llmrank.core.errors import RerankError
from llmrank.core.ranking import Ranking
from llmrank.core.status import EVIDENCE_METHOD


def check_evidence_kept_hits(ranking: Ranking) -> None:
    """Raise `RerankError` if `ranking` is empty because no hit fit `max_context_tokens`."""
    if not ranking and ranking.stages and ranking.stages[-1].method == EVIDENCE_METHOD:
        raise RerankError(ranking.problems[-1], ranking)
