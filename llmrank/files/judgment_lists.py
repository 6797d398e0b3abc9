"""The judgment lists of OpenSearch, Elasticsearch and LlamaIndex."""

import logging
from collections.abc import Mapping
from typing import Any

from llmrank.core.errors import InputError
from llmrank.files.columns import (
    GRADE,
    FieldMapping,
    Fields,
    copy_fields,
    is_missing_value,
    parse_id,
    parse_number,
)

MAX_GRADE = 1000

_WRAPPER_KEYS = frozenset(("judgmentRatings", "requests", "hits", "_source", "relevant_docs"))

logger = logging.getLogger("llmrank")


def unwrap_judgment_list(fields: FieldMapping, location: str) -> FieldMapping | None:
    """Return each query's judgments by its id or text, or None if `fields` is no judgment list.

    Args:
        fields: A whole JSON document. OpenSearch's may be inside the response that retrieved it.
        location: The location of `fields`, for warnings.

    Raises:
        InputError: The list is malformed, or the response has several lists.
    """
    if _WRAPPER_KEYS.isdisjoint(fields):
        return None
    if isinstance(relevant_docs := fields.get("relevant_docs"), Mapping) and "queries" in fields:
        return relevant_docs  # LlamaIndex
    entries = fields.get("requests")  # Elasticsearch's _rank_eval
    if _are_objects_with_key(entries, "ratings"):
        return _group_ratings(entries, "id")
    hits = fields["hits"].get("hits") if isinstance(fields.get("hits"), Mapping) else [fields]
    sources = [hit["_source"] for hit in hits] if _are_objects_with_key(hits, "_source") else hits
    if not _are_objects_with_key(sources, "judgmentRatings"):
        return None
    if len(sources) > 1:
        raise InputError(f"the response has {len(sources)} judgment lists: retrieve one by its id")
    if not _are_objects_with_key(entries := sources[0]["judgmentRatings"], "ratings"):
        raise InputError("'judgmentRatings' must be a list of objects with 'query' and 'ratings'")
    ratings_by_query = _group_ratings(entries, "query")
    _scale_to_integers([row for rows in ratings_by_query.values() for row in rows], location)
    return ratings_by_query


def _are_objects_with_key(items: Any, key: str) -> bool:
    return (
        isinstance(items, list)
        and bool(items)
        and all(isinstance(item, Mapping) and key in item for item in items)
    )


def _group_ratings(entries: Any, query_key: str) -> dict[str, list[Fields]]:
    ratings_by_query: dict[str, list[Fields]] = {}
    for entry in entries:
        query, ratings = parse_id(entry.get(query_key)), entry["ratings"]
        if query is None or not isinstance(ratings, list):
            raise InputError(f"expected {query_key!r} and a list of 'ratings', not {entry!r:.80}")
        ratings_by_query.setdefault(query, []).extend(map(copy_fields, ratings))
    return ratings_by_query


def _scale_to_integers(rows: list[Fields], location: str) -> None:
    """Multiply fractional ratings by a power of ten, which leaves linear nDCG unchanged."""
    rows = [row for row in rows if not is_missing_value(row.get(GRADE.find_key(row)))]
    ratings = [parse_number(row.get(GRADE.find_key(row)), "rating") for row in rows]
    max_rating, scale = max(map(abs, ratings), default=0), 1
    while (
        max_rating * scale * 10 <= MAX_GRADE
        and scale < MAX_GRADE
        and any(round(rating * scale, 6) % 1 for rating in ratings)
    ):
        scale *= 10
    if scale > 1:
        logger.warning("%s: multiplied the ratings by %d, to get integer grades", location, scale)
        for row, rating in zip(rows, ratings, strict=True):
            row[GRADE.find_key(row)] = round(rating * scale)
