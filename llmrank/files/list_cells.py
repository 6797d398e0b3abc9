"""Lists that JSON, Python or numpy wrote into one cell of a table."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from llmrank.core.errors import InputError

_ESCAPE = r"""\\[\\'"nrtxuU]"""  # those that repr() writes
_STRING = rf"""'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+\""""
_TOKEN_PATTERN = re.compile(
    rf"""\s*+(?:
        (?P<value>{_STRING}|-?\d++\.?+\d*+(?:e[-+]?\d++)?+|None|True|False|nan|[\]}})])
        |(?P<punctuation>,\s*+dtype=[^(),]++|[,:])
        |(?:(?:np\.\w++|array)(?=\())?(?P<opener>[\[{{(])
    )""",
    re.VERBOSE,
)
_TEXT_LIST_START_PATTERN = re.compile(rf"\[(?:{_STRING})(?:,\s*+|\s++)['\"]")


def parse_list(value: Any) -> list[Any] | None:
    """Return `value` as a list, if it is a list, an array or the text of one, and otherwise None.

    Raises:
        InputError: `value` starts as a list of texts, but is truncated or malformed.
    """
    if not isinstance(value, str):
        is_list = isinstance(value, Iterable) and not isinstance(value, Mapping | bytes)
        return list(value) if is_list else None
    text = value.strip()
    if not text.startswith(("[", "(", "array(")):
        return None
    for parse_literal in (json.loads, _parse_repr):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(items := parse_literal(text), list | tuple):
                return list(items)
    if _TEXT_LIST_START_PATTERN.match(text):
        raise InputError(
            f"the list {text!r:.60} is truncated or malformed. numpy omits items from an array of "
            "over 1,000, and Excel truncates long cells: save the data as JSON Lines or Parquet"
        )
    return None


def _parse_repr(text: str) -> object:
    """Evaluate a Python literal, after adding the commas that numpy omits between items."""
    tokens, offset, follows_value = [], 0, False
    while offset < len(text):
        if not (match := _TOKEN_PATTERN.match(text, offset)):
            raise ValueError(f"unexpected text at offset {offset}")
        token = match["value"] or match["opener"] or match["punctuation"]
        if follows_value and not match["punctuation"] and token not in "]})":
            tokens.append(",")
        if not (match["punctuation"] and "dtype" in token):
            tokens.append("None" if token == "nan" else token)
        offset, follows_value = match.end(), bool(match["value"])
    [literal] = ast.literal_eval(f"[{' '.join(tokens)}]")  # `[1] [2]` is not one literal
    return literal
