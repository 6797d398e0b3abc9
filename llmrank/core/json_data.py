"""Converting users' values, such as a document's metadata, to data that JSON can hold."""

from collections.abc import Mapping
from math import isfinite
from typing import Any


def convert_to_json_data(values: Mapping[Any, Any]) -> dict[str, Any]:
    """Return a copy of `values` that strict JSON can hold.

    Arrays become lists, NaN and infinities become None, and other objects become their text.
    """
    return {str(key): _convert_value(value) for key, value in values.items()}


def _convert_value(value: Any) -> Any:
    if hasattr(value, "tolist"):  # a NumPy array or scalar
        value = value.tolist()
    if isinstance(value, Mapping):
        return convert_to_json_data(value)
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_convert_value, value))
    if isinstance(value, float):
        return value if isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
