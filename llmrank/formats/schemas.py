"""JSON schemas for structured output, within what OpenAI's strict mode and Anthropic accept."""

from collections.abc import Mapping

JsonSchema = dict[str, object]

_BOUND_KEYWORDS = ("minimum", "maximum", "minItems", "maxItems")


def build_object_schema(**properties: JsonSchema) -> JsonSchema:
    """Return the schema of an object that has exactly `properties`, all of them required."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def build_integer_schema(minimum: int, maximum: int) -> JsonSchema:
    """Return the schema of an integer from `minimum` to `maximum`. An enum takes more tokens."""
    return {"type": "integer", "minimum": minimum, "maximum": maximum}


def build_array_schema(items: JsonSchema, min_count: int, max_count: int) -> JsonSchema:
    """Return the schema of an array of `min_count` to `max_count` `items`."""
    lower_bound = {"minItems": min_count} if min_count else {}
    return {"type": "array", "items": items, **lower_bound, "maxItems": max_count}


def remove_bounds(schema: Mapping[str, object]) -> JsonSchema:
    """Return `schema` without the bounds that Anthropic and OpenAI's fine-tuned models reject.

    The prompt states the same bounds, and the parser checks them.
    """
    return {
        keyword: remove_bounds(value) if isinstance(value, Mapping) else value
        for keyword, value in schema.items()
        if keyword not in _BOUND_KEYWORDS
    }
