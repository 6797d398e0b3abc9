"""Integer ids that pandas wrote as floats, such as `1.0`."""

import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from itertools import islice, tee
from typing import Any, TypeVar

from llmrank.files.columns import DOCID, QUERY_RECORD_ID, normalize_name
from llmrank.files.sources import Record

T = TypeVar("T")

_MAX_LOOKAHEAD_ROW_COUNT = 100_000
_INTEGER_PATTERN = re.compile(r"(-?(?:0|[1-9][0-9]*))(\.0)?")
_BLANK_OR_FLOAT_PATTERN = re.compile(r"\s*(?:(-?(?:0|[1-9][0-9]*))\.0\s*)?")


def restore_integer_ids(stream: Iterator[tuple[str, Any]]) -> Iterator[Record]:
    """Yield a table's rows, with `1.0` as `1` in each id column whose ids all have that form.

    A column that also has `2.1` or `1.10` holds real ids, and is unchanged.
    """
    stream, lookahead = tee(stream)
    float_keys = _find_float_id_keys(row for _, row in islice(lookahead, _MAX_LOOKAHEAD_ROW_COUNT))
    del lookahead  # `tee` would buffer every later row for it
    for location, row in stream:
        for key in float_keys:
            if match := _BLANK_OR_FLOAT_PATTERN.fullmatch(row.get(key, "")):
                row[key] = match[1] or ""
        yield location, row


def _find_float_id_keys(rows: Iterator[Mapping[str, str]]) -> list[str]:
    id_names = set(map(normalize_name, (*QUERY_RECORD_ID, *DOCID, "topic")))
    keys: list[str] = []
    for row in rows:
        keys = keys or [key for key in row if normalize_name(key) in id_names]
        keys = [key for key in keys if _BLANK_OR_FLOAT_PATTERN.fullmatch(row.get(key, ""))]
        if not keys:
            break
    return keys


def get_alternate_id(identifier: str) -> str:
    """Return `1` for `1.0`, `1.0` for `1`, and any other `identifier` unchanged."""
    if match := _INTEGER_PATTERN.fullmatch(identifier):
        return match[1] if match[2] else f"{identifier}.0"
    return identifier


def match_id(identifier: str, known_ids: Container[str]) -> str:
    """Return the alternate spelling of `identifier` if `known_ids` has only that one."""
    if identifier not in known_ids and (alternate := get_alternate_id(identifier)) in known_ids:
        return alternate
    return identifier


def align_ids(
    qrels: Mapping[str, Mapping[str, T]], run: Mapping[str, Iterable[str]]
) -> dict[str, dict[str, T]]:
    """Return `qrels` with the spelling of `run`, where one has the id `1` and the other `1.0`.

    Each file is read alone, so `restore_integer_ids` may have changed only one of the two.
    """
    return {
        qid: _align_keys(grades, set(run.get(qid, ())))
        for qid, grades in _align_keys(qrels, run).items()
    }


def _align_keys(values_by_id: Mapping[str, T], target_ids: Collection[str]) -> dict[str, T]:
    if ("." in "".join(values_by_id)) == ("." in "".join(target_ids)):
        return dict(values_by_id)
    return {
        key if get_alternate_id(key) in values_by_id else match_id(key, target_ids): value
        for key, value in values_by_id.items()
    }
