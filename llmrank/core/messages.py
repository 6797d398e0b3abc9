"""Parsing of chat messages, in the formats of the chat APIs and of the RAG frameworks."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from llmrank.core.errors import InputError
from llmrank.core.field_paths import get_field
from llmrank.core.media import check_text, create_media_error

TOOL_CALL_ROLE = "tool call"

_ROLE_ALIASES = {
    "human": "user",
    **dict.fromkeys(("ai", "model", "chatbot"), "assistant"),
    "function": "tool",
}
_OMITTED_ROLES = ("system", "developer")
_LANGCHAIN_TYPE_PATTERN = re.compile("(?i)(human|ai|system|tool|function)(MessageChunk)?")
# It matches a part's `type`, or the key that wraps the part in the formats that have no `type`.
_PART_KIND_PATTERN = re.compile(
    r"(?P<omitted>\w*thinking|reasoning\w*|cache(Point)?)"
    r"|(?P<call>\w*(tool|function)[_-]?(use|call))"
    r"|(?P<result>\w*(tool|function)[_-]?(result|response|call_output))"
    r"|(?P<media>(\w+_)?(image|audio|video|file|document|inline)(_?(url|data))?)",
    re.IGNORECASE,
)
_MEDIA_FIELDS = ("images", "audio", "files", "attachments")


class Turn(NamedTuple):
    """A text and its speaker's role: "user", "assistant", "tool", "tool call" or a custom one."""

    role: str
    text: str


def parse_messages(messages: Sequence[object]) -> list[Turn]:
    """Return the non-empty turns of `messages`, without system messages and reasoning.

    Raises:
        InputError: A message has no role, or has a part that is not text.
    """
    turns = []
    for index, message in enumerate(messages):
        try:
            parts = list(_parse_message(message, f"a part of query[{index}]"))
        except RecursionError:
            raise InputError(f"the content of query[{index}] is nested too deeply") from None
        for role, group in groupby(parts, lambda part: part.role):
            if text := "\n".join(part.text for part in group).strip():
                turns.append(Turn(role, text))
    return turns


def _parse_message(message: Any, name: str) -> Iterator[Turn]:
    if isinstance(message, tuple | list) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    check_text(message, name)
    role, item_type = get_field(message, "role"), get_field(message, "type")
    if role is None and isinstance(item_type, str):
        if not _LANGCHAIN_TYPE_PATTERN.fullmatch(item_type):  # an item of the Responses API
            yield from _parse_part(message, "assistant", name)
            return
        role = item_type
    if not isinstance(role, str):
        raise InputError(
            f"the query must be a string, or messages with a role and content, not {message!r:.60}"
        )
    role = getattr(role, "value", role).lower().removesuffix("messagechunk")
    if role in _OMITTED_ROLES:
        return
    if any(get_field(message, field) for field in _MEDIA_FIELDS):
        raise create_media_error(name)
    # LlamaIndex's `content` and LangChain's `text` omit media, so the complete field comes first.
    content = get_field(message, "blocks", "parts", "content", "texts", "text", "message")
    yield from _parse_content(content, _ROLE_ALIASES.get(role, role), name)
    for result in get_field(message, "tool_call_results") or ():  # Haystack
        yield from _parse_content(result.result, "tool", name)
    for call in get_field(message, "tool_calls") or ():
        yield _format_tool_call(call)


def _parse_content(content: Any, role: str, name: str) -> Iterator[Turn]:
    """Yield the texts in `content`, which is a string, a part or a list of those."""
    check_text(content, name)
    if isinstance(content, list | tuple):
        for part in content:
            yield from _parse_content(part, role, name)
    elif isinstance(content, str | int | float):
        yield Turn(role, str(content))
    elif content is not None:
        yield from _parse_part(content, role, name)


def _parse_part(part: Any, role: str, name: str) -> Iterator[Turn]:
    declared_type = get_field(part, "type", "block_type")
    kind, body = _classify_part(part, declared_type, role)
    if kind == "omitted" or get_field(part, "thought") is True:
        return
    if kind == "call":
        yield _format_tool_call(body)
    elif kind == "result":
        yield from _parse_content(get_field(body, "content", "output", "response"), "tool", name)
    elif kind == "media" and str(declared_type).lower() != "document":
        raise create_media_error(name)  # `check_text` has already rejected a binary document
    elif kind != "data" and isinstance(text := get_field(part, "text", "refusal"), str):
        yield from _parse_content(text, role, name)
    elif role != "user":  # a structured result, such as that of a provider's own search tool
        yield Turn("tool", _format_value(part))
    else:
        raise InputError(f"{name} has no text, and only text is supported")


def _classify_part(part: Any, declared_type: object, role: str) -> tuple[str | None, Any]:
    """Return the kind of `part`, and `part` unwrapped.

    The kind is a group of `_PART_KIND_PATTERN`, "data" for a tool's own object, or None.
    """
    fields = part if isinstance(part, Mapping) else getattr(part, "__dict__", {})
    if role == "tool" and not declared_type and sum(v is not None for v in fields.values()) > 1:
        return "data", part
    for key, body in ({str(declared_type): part} if declared_type else fields).items():
        match = _PART_KIND_PATTERN.fullmatch(str(key))
        if match and not isinstance(body, str | int | float | None):
            return match.lastgroup, body
    return None, part


def _format_tool_call(call: Any) -> Turn:
    call = get_field(call, "function") or call
    arguments = get_field(call, "arguments", "args", "input", "tool_kwargs") or ""
    return Turn(
        TOOL_CALL_ROLE,
        f"{get_field(call, 'name', 'tool_name', 'toolName')} {_format_value(arguments)}",
    )


def _format_value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
