"""Checks of an option's value against the annotation that declares it."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from llmrank.core.errors import InputError, is_number


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


# By the name of a type: its description, and its check. Annotations are read as text, because
# evaluating those of `RerankerConfig` would import every stage.
_TYPE_CHECKS: dict[str, tuple[str, Callable[[object], bool]]] = {
    "None": ("None", lambda value: value is None),
    "bool": ("True or False", lambda value: value is None or _is_boolean(value)),
    "int": ("a whole number", lambda value: is_number(value) and hasattr(value, "__index__")),
    "float": ("a number", is_number),
    "str": ("a string", lambda value: isinstance(value, str)),
    "Literal": ("a string", lambda value: isinstance(value, str)),
    "Effort": ("a string", lambda value: isinstance(value, str)),
    "Path": ("a path", lambda value: isinstance(value, os.PathLike)),
    "Mapping": ("a mapping", lambda value: isinstance(value, Mapping)),
    "Sequence": ("a list", lambda value: isinstance(value, Sequence) and _is_collection(value)),
    "tuple": ("a tuple", _is_collection),
    "Any": ("a string or an object", lambda value: isinstance(value, str) or _is_instance(value)),
    "Fields": ("a list of names", lambda value: True),  # `FieldNames` checks it
}


def check_option_type(name: str, value: object, annotation: str) -> None:
    """Raise `InputError` unless `value`, of the option `name`, matches the text `annotation`.

    The message omits `value`, which may be a secret.
    """
    checks = _parse_annotation(annotation)
    if not any(check(value) for _, check in checks):
        descriptions = " or ".join(text for text, _ in checks if text != "None")
        raise InputError(f"{name} must be {descriptions}, not of type {type(value).__name__}")


@cache
def _parse_annotation(annotation: str) -> list[tuple[str, Callable[[object], bool]]]:
    """A class that is not in `_TYPE_CHECKS` matches any object that is not plain data."""
    names = re.sub(r"\[.*\]", "", annotation).split(" | ")
    return [_TYPE_CHECKS.get(name, (f"a {name} object", _is_instance)) for name in names]


def _is_boolean(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_") or (type(value) is int and value in (0, 1))


def _is_instance(value: object) -> bool:
    return not (is_number(value) or isinstance(value, str | bytes | bool | list | dict | set))
