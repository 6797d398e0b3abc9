"""Tool definitions of OpenAI, Anthropic, MCP and LangChain, rendered as the text to rank."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from llmrank.core.field_paths import get_field

MAX_PARAMETER_COUNT = 30
_MAX_PARAMETER_CHARACTERS = 200
_MAX_SUBSCHEMA_COUNT = 20  # for one parameter

# A LangChain tool has an `input_schema` too, but with the arguments that no model is shown.
_SCHEMA_KEYS = ("tool_call_schema", "input_schema", "inputSchema")
_NAMED_TYPES = ("function", "custom", "namespace")
_DEFINITION_KEYS = {
    *("type", "name", "description", "parameters", "strict", "format", "tools", "environment"),
    *("defer_loading", "allowed_callers", "cache_control"),
}
_VERSION_PATTERN = re.compile(r"_\d{4}_?\d\d_?\d\d$")  # as in `web_search_20250305`
_WORD_BOUNDARY_PATTERN = re.compile(r"[_./-]|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

# The providers' built-in tools have no description. The keys are their types, without a version.
_BUILT_IN_DESCRIPTIONS = {
    tool_type: description
    for tool_types, description in {
        "web_search web_search_preview": "Search the web for news and current information.",
        "web_fetch": "Read the web page or PDF at a URL.",
        "file_search": "Search the uploaded files and documents.",
        "code_interpreter code_execution": "Run Python code to calculate, analyze data or plot.",
        "bash shell local_shell": "Run a command in a terminal.",
        "text_editor apply_patch": "View, create and edit text files and source code.",
        "computer computer_use_preview computer_toolset": "Control a desktop: click and type.",
        "browser_toolset": "Control a web browser: open pages, click and fill in forms.",
        "image_generation": "Draw or edit a picture from a description.",
        "memory": "Remember information, and recall it in later conversations.",
        "clock": "Get the current date and time.",
        "mcp_toolset tool_search programmatic_tool_calling video_read": "",
    }.items()
    for tool_type in tool_types.split()
}


class Tool(NamedTuple):
    """A tool definition, in no provider's format.

    Attributes:
        name: The name by which a model calls it.
        description: What it does, or "".
        schema: The JSON Schema of its parameters, which is not validated.
    """

    name: str
    description: str
    schema: object = None

    def render_text(self) -> str:
        """Return the name as words and the description, and then a line for each parameter."""
        lines = [_join_label(self.name, self.description)]
        for name, subschemas in islice(_walk_parameters(self.schema), MAX_PARAMETER_COUNT):
            line = _join_label(name, _describe_parameter(subschemas))
            lines.append(f"- {line[:_MAX_PARAMETER_CHARACTERS]}")
        return "\n".join(lines)


def parse_tool(item: Any) -> Tool | None:
    """Return the tool that the mapping or object `item` defines, or None if it is no tool.

    A tool has a name and a parameter schema, or a `type` that a provider defines.
    """
    tool_type = _get_string(item, "type")
    nested = get_field(item, tool_type) if tool_type in _NAMED_TYPES else None
    definition = nested if _get_string(nested, "name") else item  # Chat Completions nests it
    name = _get_string(definition, "name", "server_label", "mcp_server_name")
    description = _get_string(definition, "description", "server_description")
    if name and (schema := _find_schema(definition)) is not None:
        return Tool(name, description, schema)
    base_type = _VERSION_PATTERN.sub("", tool_type)
    is_built_in = base_type in _BUILT_IN_DESCRIPTIONS and not description
    if tool_type == "mcp":
        is_tool = bool(_get_string(item, "server_label"))
    elif "_" in tool_type:
        is_tool = is_built_in or (base_type != tool_type and not description)
    else:  # an ordinary record may have a `type` such as "custom" or "memory" too
        has_valid_name = tool_type in _NAMED_TYPES if name else is_built_in
        is_tool = has_valid_name and (definition is nested or _list_keys(item) <= _DEFINITION_KEYS)
    description = description or _BUILT_IN_DESCRIPTIONS.get(base_type, "")
    return Tool(name or tool_type, description) if is_tool else None


def _list_keys(item: object) -> set[str]:
    values = item if isinstance(item, Mapping) else getattr(item, "__dict__", {})
    return {key for key, value in values.items() if value is not None}


def _get_string(item: object, *keys: str) -> str:
    value = get_field(item, *keys)
    return value.strip() if isinstance(value, str) else ""


def _find_schema(item: object) -> Mapping[str, Any] | None:
    """Return the JSON Schema of the parameters of `item`, or None if it has none."""
    schema = get_field(item, *_SCHEMA_KEYS)
    if isinstance(schema, type):  # LangChain's is a model of Pydantic 2 or 1
        schema = get_field(schema, "model_json_schema", "schema")()
    if isinstance(schema, Mapping):
        return schema
    schema = get_field(item, "parameters")  # an ordinary record may have this key too
    is_schema = isinstance(schema, Mapping) and (
        schema.get("type") == "object" or isinstance(schema.get("properties"), Mapping)
    )
    return schema if is_schema else None


def _join_label(name: str, description: str) -> str:
    """Return `name` as lowercase words, which models read better, followed by `description`."""
    words = " ".join(_WORD_BOUNDARY_PATTERN.sub(" ", name).lower().split()) or name
    return f"{words}: {description}" if description else words


def _walk_parameters(root: object) -> Iterator[tuple[str, list[Mapping[str, Any]]]]:
    """Yield the name and the subschemas of each parameter, breadth first, so nested ones last."""
    queue = deque(_collect_subschemas(root, root))
    visited_ids = set()  # a schema may be recursive
    while queue:
        properties = queue.popleft().get("properties")
        if isinstance(properties, Mapping) and id(properties) not in visited_ids:
            visited_ids.add(id(properties))
            for name, schema in properties.items():
                subschemas = _collect_subschemas(schema, root)
                queue.extend(subschemas)
                yield str(name), subschemas


def _collect_subschemas(schema: object, root: object) -> list[Mapping[str, Any]]:
    """Return `schema`, with its alternatives, its array items and what it references in `root`."""
    subschemas = [schema] if isinstance(schema, Mapping) else []
    for subschema in subschemas:  # this also visits those that it appends
        children = [subschema.get("items"), _resolve_reference(subschema.get("$ref"), root)]
        for alternatives in map(subschema.get, ("anyOf", "oneOf", "allOf")):
            children += alternatives[:_MAX_SUBSCHEMA_COUNT] if type(alternatives) is list else []
        subschemas += [child for child in children if isinstance(child, Mapping)]
        if len(subschemas) >= _MAX_SUBSCHEMA_COUNT:
            break
    return subschemas[:_MAX_SUBSCHEMA_COUNT]


def _resolve_reference(reference: object, root: object) -> object:
    """Return the target in `root` of a `reference` such as `#/$defs/Unit`, or None."""
    if not (isinstance(reference, str) and reference.startswith("#/")):
        return None
    section_name, _, name = reference[2:_MAX_PARAMETER_CHARACTERS].partition("/")
    return get_field(get_field(root, section_name), name)


def _describe_parameter(subschemas: list[Mapping[str, Any]]) -> str:
    """Return the first description in `subschemas` on one line, with the allowed values."""
    descriptions = (_get_string(subschema, "description") for subschema in subschemas)
    words = next(filter(None, descriptions), "")[:_MAX_PARAMETER_CHARACTERS].split()
    values = [
        value[:_MAX_PARAMETER_CHARACTERS]
        for subschema in subschemas
        if isinstance(enum := subschema.get("enum"), list)
        for value in enum[:_MAX_SUBSCHEMA_COUNT]
        if isinstance(value, str)
    ]
    return " ".join([*words, f"({', '.join(dict.fromkeys(values))})"] if values else words)
