"""Rendering selected fields of the caller's objects as the text that a model reads."""

import json
import logging
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from math import inf
from typing import Any, TypeVar

from llmrank.core.errors import InputError, find_nearest_name
from llmrank.core.field_paths import (
    TEXT_KEYS,
    PathReader,
    check_depth,
    get_metadata,
    remove_hidden_metadata,
)
from llmrank.core.media import check_text, check_textless_document
from llmrank.core.truncation import FieldText

T = TypeVar("T")

# Keys or attributes, dotted for nesting, or a function from an object to a text or a mapping.
Fields = str | Sequence[str] | Callable[[Any], object]

MAX_FIELD_COUNT = 1000
MAX_PATH_CHARACTERS = 1000
MAX_PATH_NAMES = 16

_BODY_FIELD_NAMES = ("text", "content", "page_content", "body")  # alone, these need no label
_MAX_FIELD_TEXT_DEPTH = 4  # each level of a `FieldText` holds another copy of the text
_MAX_SUGGESTION_CANDIDATES = 200
_MAX_REPORTED_NAMES = 5

_encode_json = json.JSONEncoder(ensure_ascii=False, default=str).encode

logger = logging.getLogger("llmrank")


class FieldNames(list[str]):
    """The validated, distinct `names` of the `fields` option.

    Args:
        names: A dotted path, or several.
        max_cost: For one query, the limit on the values visited plus the characters rendered.

    Attributes:
        labels: For each name, the text that precedes its value.
        warnings: A message for each name that no document of some query had. Each is logged once.

    Raises:
        InputError: `names` is empty, too long, or has an entry that is not a valid path.
    """

    def __init__(self, names: object, max_cost: float = inf) -> None:
        iterable = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        paths: list[Any] = list(islice(iterable, MAX_FIELD_COUNT + 1))
        if not paths or not all(isinstance(path, str) and path for path in paths):
            raise InputError(
                f"fields must be a list of names, or a function, not {reprlib.repr(names)}"
            )
        if len(paths) > MAX_FIELD_COUNT:
            raise InputError(f"fields has more than {MAX_FIELD_COUNT:,} names")
        for path in paths:
            if len(path) > MAX_PATH_CHARACTERS or path.count(".") >= MAX_PATH_NAMES:
                raise InputError(
                    f"fields: {path!r:.60} has more than {MAX_PATH_NAMES} dotted parts, "
                    f"or {MAX_PATH_CHARACTERS:,} characters"
                )
        super().__init__(dict.fromkeys(paths))
        self.max_cost, self.labels = max_cost, _create_labels(self)
        self.warnings: dict[str, str] = {}


def render_fields(items: Sequence[object], fields: Fields) -> list[str]:
    """Return a text for each of `items`, with a `name: value` line for each of its `fields`.

    A plain string has no fields, and is returned unchanged. A name that no item has is logged.
    Raises `InputError` if `fields` is invalid, selects what is not text, or finds nothing to read.
    """
    if callable(fields):
        return map_documents(lambda item: _render_view(fields(remove_hidden_metadata(item))), items)
    names = fields if isinstance(fields, FieldNames) else FieldNames(fields)
    reader = PathReader(names, names.max_cost)
    found_paths: set[str] = set()

    def render_item(item: object) -> str:
        check_text(item, "it")
        if isinstance(item, str):
            return item
        values = reader.read_values(item)
        found_paths.update(values)
        lines = []
        for path in filter(values.__contains__, names):
            lines.append((names.labels[path], _format_value(values[path], f"the field {path!r}")))
            reader.add_cost(sum(map(len, lines[-1])))
        text = _join_fields(lines)
        if not text and not values.keys().isdisjoint(TEXT_KEYS):
            check_textless_document(item, "it")
        return text

    texts = map_documents(render_item, items)
    missing_paths = [path for path in names if path not in found_paths]
    if missing_paths and (objects := [item for item in items if not isinstance(item, str)]):
        if not any(texts):
            raise InputError(_describe_missing_path(missing_paths[0], objects))
        new_paths = (path for path in missing_paths if path not in names.warnings)
        for path in islice(new_paths, _MAX_REPORTED_NAMES):
            names.warnings[path] = _describe_missing_path(path, objects)
            logger.warning("%s", names.warnings[path])
    return texts


def replace_surrogates(text: str) -> str:
    """Return `text` with lone surrogates replaced: JSON can hold them, and tokenizers cannot."""
    if text.isascii() or (valid_text := text.encode(errors="replace").decode()) == text:
        return text
    if not isinstance(text, FieldText):
        return valid_text
    fields = [
        (replace_surrogates(label), replace_surrogates(value)) for label, value in text.fields
    ]
    return FieldText(valid_text, fields)


def map_documents(function: Callable[..., T], *columns: Iterable[object]) -> list[T]:
    """Return `list(map(function, *columns))`. An `InputError` names the index of its document."""
    results: list[T] = []
    try:
        for result in map(function, *columns):
            results.append(result)
    except InputError as error:
        raise InputError(f"document {len(results)}: {error}") from None
    return results


def _create_labels(paths: Sequence[str]) -> dict[str, str]:
    """Omit a search engine's wrapper, such as `_source`, unless two labels would then be equal."""
    short_names = {
        path: (path.startswith("_") and path.partition(".")[2]) or path for path in paths
    }
    if len(paths) == 1 and short_names[paths[0]] in _BODY_FIELD_NAMES:
        return {paths[0]: ""}
    counts = Counter(short_names.values())
    return {
        path: f"{path if counts[name] > 1 or name in short_names else name}: "
        for path, name in short_names.items()
    }


def _render_view(selection: object) -> str:
    """Render the result of a `fields` function."""
    if not isinstance(selection, Mapping):
        return _format_value(selection, "the result of `fields`")
    has_labels = len(selection) != 1 or next(iter(selection)) not in _BODY_FIELD_NAMES
    return _join_fields(
        (f"{name}: " if has_labels else "", _format_value(value, f"the field {name!r}"))
        for name, value in selection.items()
    )


def _join_fields(lines: Iterable[tuple[str, str]]) -> str:
    fields = [(label, value) for label, value in lines if value]
    text = "\n".join(label + value for label, value in fields)
    has_structure = len(fields) > 1 or any(isinstance(value, FieldText) for _, value in fields)
    return FieldText(text, fields) if has_structure else text


def _format_value(value: Any, name: str, depth: int = 0) -> str:
    check_depth(depth)
    check_text(value, name)
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return ", ".join([_format_value(element, name, depth + 1) for element in value])
    if isinstance(value, Mapping):
        return _format_json(dict(value), name, depth)
    return "" if value is None or (isinstance(value, float) and value != value) else str(value)


def _format_json(value: object, name: str, depth: int) -> str:
    """Return `value` as `json.dumps` writes it. The entries of an object become its fields."""
    check_depth(depth)
    check_text(value, name)
    if isinstance(value, list | tuple):
        return f"[{', '.join([_format_json(element, name, depth + 1) for element in value])}]"
    if not isinstance(value, dict):
        return _encode_json(value)
    fields = [
        (_format_json_key(key), _format_json(child, name, depth + 1))
        for key, child in remove_hidden_metadata(value).items()
    ]
    text = "{" + ", ".join(label + child for label, child in fields) + "}"
    return FieldText(text, fields) if depth < _MAX_FIELD_TEXT_DEPTH else text


def _format_json_key(key: object) -> str:
    text = _encode_json(key)
    return (text if text.startswith('"') else _encode_json(text)) + ": "


def _describe_missing_path(path: str, items: Sequence[object]) -> str:
    known_paths = _list_paths(items[:5])
    nearest_path = find_nearest_name(path, known_paths, cutoff=0.5)
    advice = f": the nearest one is {nearest_path!r:.100}" if nearest_path else ""
    return f"fields: no document has the field {path!r:.100}{advice}"


def _list_paths(items: Sequence[object]) -> list[str]:
    """Return the first dotted paths that exist in `items`, breadth first."""
    paths: list[str] = []
    queue: list[tuple[str, Any]] = [("", item) for item in items]
    for prefix, value in queue:
        item = remove_hidden_metadata(value[0] if isinstance(value, list) and value else value)
        if hasattr(item, "keys"):
            children = dict(item)
        else:
            children = {**getattr(item, "__dict__", {}), **get_metadata(item)} if not prefix else {}
        for key, child in islice(children.items(), _MAX_SUGGESTION_CANDIDATES - len(paths)):
            paths.append(f"{prefix}{key}"[:100])
            queue.append((f"{paths[-1]}.", child))
    return paths
