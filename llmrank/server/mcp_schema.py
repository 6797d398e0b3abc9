"""The `rerank` tool of the MCP server: its description, its arguments and its result."""

from typing import Any, Self

from pydantic import TypeAdapter

from llmrank.core.documents import replace_surrogates
from llmrank.core.errors import check_option_names
from llmrank.core.options import EXPOSED_OPTION_TYPES, QueryOptions
from llmrank.core.ranking import Hit, Ranking
from llmrank.server.schema import RerankRequest, describe_evidence

TOOL_NAME = "rerank"
TOOL_DESCRIPTION = (
    "Order documents by their relevance to a query, best first. Use it to pick the best of many "
    "search results, passages, records or tool definitions. It does not search: pass the "
    "candidates in `documents`. Results refer to them by index and id, and do not repeat their "
    "text. To get the sentences that answer the query, set `evidence` or `max_context_tokens`."
)

_PREVIEW_CHARACTERS = 80
_SCORE_DIGITS = 3


def _describe_value(json_type: str, description: str, **keywords: object) -> dict[str, Any]:
    return {"type": json_type, "description": description, **keywords}


def _create_option_schemas() -> dict[str, Any]:
    """Return the JSON Schema of each exposed per-query option, without the null alternative."""
    # `fields` may be a function in Python, which JSON cannot hold.
    option_types: dict[str, Any] = {**EXPOSED_OPTION_TYPES, "fields": list[str] | None}
    schemas = {}
    for name, option_type in option_types.items():
        *alternatives, _null = TypeAdapter(option_type).json_schema()["anyOf"]
        schema = alternatives[0] if len(alternatives) == 1 else {"anyOf": alternatives}
        schemas[name] = schema | {"description": QueryOptions.get_specs()[name].help_text}
    return schemas


INPUT_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "query": _describe_value("string", "The question or task, in natural language."),
        "documents": _describe_value(
            "array",
            "The candidates. Each is a string, a tool definition, or an object with a `text` and "
            "an optional `id` and `title`. For other objects, name the keys to read in `fields`.",
            items={"anyOf": [{"type": "string"}, {"type": "object"}]},
        ),
        "top_k": _describe_value("integer", "How many to return. By default, all.", minimum=1),
        **_create_option_schemas(),
    },
    "required": ["query", "documents"],
    "additionalProperties": False,
}

_RESULT_SCHEMA = {
    "type": "object",
    "properties": {
        "index": _describe_value("integer", "The document's position in `documents`, from 0."),
        "id": _describe_value("string", "The document's id, or the tool's name."),
        "score": _describe_value("number", "From 0 to 1. See `score_kind`."),
        "preview": _describe_value("string", "The start of the text, without an id or excerpt."),
        "excerpt": _describe_value("string", "The document's sentences that answer the query."),
        "spans": _describe_value(
            "array",
            "The excerpt's [start, end) offsets in the text, in Unicode code points.",
            items={"type": "array", "items": {"type": "integer"}},
        ),
        "judged": _describe_value("boolean", "Present and false if the model did not judge it."),
    },
    "required": ["index", "score"],
}

OUTPUT_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "results": _describe_value(
            "array",
            "Best first. Empty if no document passed `min_score`.",
            items=_RESULT_SCHEMA,
        ),
        "score_kind": _describe_value(
            "string",
            "Whether the scores estimate relevance, or only restate the ranks.",
            enum=["relevance", "rank"],
        ),
        "degraded": _describe_value(
            "boolean", "Whether a fallback was used, or some documents were not judged."
        ),
        "warnings": _describe_value(
            "array", "Why it is degraded, and other problems.", items={"type": "string"}
        ),
    },
    "required": ["results", "score_kind", "degraded"],
}


class ToolRequest(RerankRequest):
    """The arguments of a tool call. A model can correct an unknown one, so that is an error."""

    @classmethod
    def parse_values(cls, values: dict[str, Any]) -> Self:
        """Return the request that the JSON `values` describe. Raises `InputError`."""
        check_option_names(values, INPUT_SCHEMA["properties"])
        return super().parse_values(values)

    def build_response_body(self, ranking: Ranking, warnings: list[str]) -> object:
        """Return `ranking` and these other `warnings` as JSON that matches `OUTPUT_SCHEMA`."""
        warnings = list(map(replace_surrogates, [*ranking.problems, *warnings]))
        return {
            "results": list(map(_describe_hit, ranking)),
            "score_kind": ranking.score_kind,
            "degraded": ranking.degraded,
        } | ({"warnings": warnings} if warnings else {})


def _describe_hit(hit: Hit) -> dict[str, object]:
    result: dict[str, object] = {"index": hit.index, "score": round(hit.score, _SCORE_DIGITS)}
    if hit.id is not None:
        result["id"] = str(hit.id)
    elif hit.excerpt is None:  # a model cannot reliably count to an index in a long list
        result["preview"] = hit.text[:_PREVIEW_CHARACTERS]
    return result | describe_evidence(hit) | ({} if hit.judged else {"judged": False})
