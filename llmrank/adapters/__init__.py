"""Rerankers for LangChain, LlamaIndex and Haystack. Each module imports only its own framework."""

from collections.abc import Mapping
from typing import Any

from llmrank.core.errors import RerankError, check_count
from llmrank.core.options import EXPOSED_OPTION_TYPES, QueryOptions
from llmrank.core.ranking import Hit, Ranking
from llmrank.stages.empty_context import check_evidence_kept_hits

# The arguments of `rerank` that every adapter stores as attributes, with their types.
ADAPTER_OPTION_TYPES: dict[str, Any] = {"top_k": int | None, **EXPOSED_OPTION_TYPES}


def check_adapter_options(options: Mapping[str, Any]) -> None:
    """Raise `InputError` if a value of `options`, which are keywords of `rerank`, is invalid."""
    if options.get("top_k") is not None:
        check_count("top_k", options["top_k"])
    QueryOptions().apply_overrides(**{n: value for n, value in options.items() if n != "top_k"})


def resolve_options(adapter: object, **overrides: Any) -> dict[str, Any]:
    """Return the keywords for `rerank`: those of `adapter`, and `overrides` that are not None."""
    explicit_options = {name: value for name, value in overrides.items() if value is not None}
    options = {name: getattr(adapter, name) for name in ADAPTER_OPTION_TYPES}
    return overrides | options | explicit_options  # `rerank` rejects an unknown name even if None


def get_status_metadata(ranking: Ranking) -> dict[str, bool]:
    """Return the status of `ranking` as document metadata: frameworks have none per result.

    Raises `RerankError` if no document is left to carry the status while judgments are missing, or
    because none fits `max_context_tokens`: an empty list means that nothing is relevant.
    """
    check_evidence_kept_hits(ranking)
    if ranking.incomplete and not ranking:
        problems = "; ".join(ranking.problems[:3])
        raise RerankError(f"no judged document passes min_score, but {problems}", ranking)
    return {"rerank_degraded": True} if ranking.flag_incomplete_scores().degraded else {}


def get_evidence_metadata(hit: Hit) -> dict[str, list[list[int]]]:
    """Return the spans of `hit` as document metadata, or {} if evidence was not requested."""
    return {} if hit.spans is None else {"rerank_spans": list(map(list, hit.spans))}
