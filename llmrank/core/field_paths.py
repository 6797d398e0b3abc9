"""Reading the values at dotted paths from the caller's objects, in one traversal of each."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from math import inf
from typing import Any

from llmrank.core.errors import InputError

MAX_NESTING_DEPTH = 64
TEXT_KEYS = ("text", "content", "contents", "page_content", "passage", "segment", "body")
_HIDDEN_KEYS_NAME = "excluded_llm_metadata_keys"  # LlamaIndex's list of what no LLM may read

_MISSING = object()


class PathReader:
    """Reads several dotted paths from each document of one query.

    A key may contain dots. In a list, a number selects an element, and a name selects that field of
    every element.

    Args:
        paths: The dotted paths.
        max_cost: The limit on the values visited plus the characters rendered.
    """

    def __init__(self, paths: Sequence[str], max_cost: float = inf) -> None:
        self._paths, self._remaining_cost = set(paths), max_cost
        # By a prefix of the paths, which is "" or ends in a dot: the keys that can follow it, and
        # the paths that start with it.
        self._next_keys: dict[str, set[str]] = defaultdict(set)
        self._descendant_paths: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            names = path.split(".")
            for start in range(len(names)):
                prefix = "".join(f"{name}." for name in names[:start])
                self._descendant_paths[prefix].append(path)
                self._next_keys[prefix].update(
                    ".".join(names[start : end + 1]) for end in range(start, len(names))
                )

    def read_values(self, item: Any) -> dict[str, object]:
        """Return the value at each path that exists in `item`, or else in its metadata.

        Raises `InputError` if `item` is nested too deeply, or `max_cost` is exceeded.
        """
        values = self._read_below(item, "", 0)
        if len(values) == len(self._paths) or not hasattr(item, "keys"):
            return values
        return self._read_below(get_metadata(remove_hidden_metadata(item)), "", 1) | values

    def add_cost(self, cost: int) -> None:
        """Count `cost` against `max_cost`. Raises `InputError` once that is exceeded."""
        self._remaining_cost -= cost
        if self._remaining_cost < 0:
            raise InputError("`fields` selects the same values too many times: name fewer fields")

    def _read_below(
        self, item: Any, prefix: str, depth: int, reads_indices: bool = True
    ) -> dict[str, object]:
        check_depth(depth)
        if item is None:
            return dict.fromkeys(self._descendant_paths[prefix])
        if isinstance(item, str | int | float):
            return {}
        if type(item) is tuple or (not hasattr(item, "keys") and getattr(item, "ndim", None)):
            item = list(item)  # pandas holds a list of a Parquet file as a NumPy array
        values: dict[str, Any] = {}
        for element in item if isinstance(item, list) else ():
            element_values = self._read_below(element, prefix, depth + 1, reads_indices=False)
            self.add_cost(1 + len(element_values))
            for path, value in element_values.items():
                values.setdefault(path, []).append(value)
        if isinstance(item, list) and not reads_indices:
            return values
        children = _find_children(remove_hidden_metadata(item), self._next_keys[prefix])
        for key in sorted(children, key=len):  # a key with dots overrides a nested one
            self.add_cost(1)
            if (path := prefix + key) in self._paths:
                values[path] = children[key]
            if f"{path}." in self._next_keys:
                values |= self._read_below(children[key], f"{path}.", depth + 1)
        return values


def check_depth(depth: int) -> None:
    """Raise `InputError` if `depth` exceeds `MAX_NESTING_DEPTH`."""
    if depth > MAX_NESTING_DEPTH:
        raise InputError(f"`fields` selects a value nested over {MAX_NESTING_DEPTH} levels deep")


def get_field(item: Any, *names: str) -> Any:
    """Return the first key or attribute of `item` among `names` that is not None, or None."""
    is_mapping = isinstance(item, (dict, Mapping))  # the check for `dict` is several times faster
    for name in names:
        if (value := item.get(name) if is_mapping else getattr(item, name, None)) is not None:
            return value
    return None


def get_metadata(item: object) -> Mapping[str, Any]:
    """Return the mapping in which a framework's document keeps its other fields, or {}."""
    metadata = get_field(item, "metadata", "meta")
    return metadata if isinstance(metadata, Mapping) else {}


def get_hidden_keys(item: Any) -> Collection[str]:
    """Return the metadata keys that `item`, a LlamaIndex node or its JSON, hides from LLMs."""
    node = item if hasattr(item, "keys") else getattr(item, "node", item)
    keys = get_field(node, _HIDDEN_KEYS_NAME)
    if keys is None or not isinstance(keys, list | tuple | set | frozenset):
        return ()
    return frozenset(key for key in keys if isinstance(key, str))


def remove_hidden_metadata(item: Any) -> Any:
    """Return `item`, or a copy of it without the metadata that it hides from LLMs."""
    if not ((hidden_keys := get_hidden_keys(item)) and get_metadata(item)):
        return item
    metadata = {key: value for key, value in get_metadata(item).items() if key not in hidden_keys}
    if isinstance(item, Mapping):
        return {**item, "metadata": metadata}
    item = copy(item)
    if hasattr(item, "node"):  # `NodeWithScore.metadata` is that of its node
        vars(item)["node"] = remove_hidden_metadata(item.node)
    else:
        vars(item)["metadata"] = metadata
    return item


def _find_children(item: Any, keys: set[str]) -> dict[str, object]:
    """Return the values of those `keys` that `item` has as an index, a key or an attribute."""
    if isinstance(item, list):
        return {key: item[int(key)] for key in keys.intersection(map(str, range(len(item))))}
    if hasattr(item, "keys"):
        return {key: item[key] for key in keys.intersection(item.keys())}
    return {key: value for key in keys if (value := _get_attribute(item, key)) is not _MISSING}


def _get_attribute(item: object, name: str) -> object:
    """In a document with a text, the user's metadata precedes the framework's own attributes."""
    value = getattr(item, name, _MISSING)
    # LangChain's `type` is the name of the class.
    if callable(value) or (
        name == "type" and hasattr(item, "page_content") and value == "Document"
    ):
        value = _MISSING
    if name not in (metadata := get_metadata(item)):
        return value
    is_document = any(hasattr(item, key) for key in ("node", *TEXT_KEYS))
    is_shadowed = is_document and name not in ("text", "content", "page_content")
    return metadata[name] if is_shadowed or value is _MISSING or value is None else value
