"""Fitting a document with several fields into a size limit, so that short fields stay whole.

A limit has any unit, such as tokens or characters. The caller's `measure` function defines it.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import Self

Measure = Callable[[str], int]
Split = Callable[[str, int], Sequence[str]]

_SHORT_FIELD_CHARACTERS = 200
_MAX_CHARACTERS_PER_UNIT = 32  # a longer text cannot fit, and is not measured


class FieldText(str):
    """A passage that records the fields that it was rendered from.

    Attributes:
        fields: Each field's label, such as "price: ", and its value, in the passage's order.
            The value of a nested object is a `FieldText` too.
    """

    fields: Sequence[tuple[str, str]]

    def __new__(cls, text: str, fields: Sequence[tuple[str, str]] = ()) -> Self:
        """Return `text`, with its `fields` attached."""
        passage = super().__new__(cls, text)
        passage.fields = fields
        return passage


def truncate_fields(
    text: str,
    limit: int,
    measure: Measure = len,
    truncate: Callable[[str, int], str] = lambda value, limit: value[:limit],
) -> str:
    """Return `text` with its long fields truncated, so that it measures at most `limit`.

    `truncate(value, limit)` shortens one value. A `text` that fits, or that is not a `FieldText`,
    is returned unchanged.
    """
    return split_fields(text, limit, measure, lambda value, size: [truncate(value, size)])[0]


def split_fields(text: str, limit: int, measure: Measure, split: Split) -> list[str]:
    """Return `text` as chunks that each measure at most `limit`, and each hold the short fields.

    `split(value, limit)` returns the chunks of one long value. A `text` that fits, or that is not a
    `FieldText`, is returned as the only chunk.
    """
    if not isinstance(text, FieldText) or _measure_up_to(text, limit, measure) <= limit:
        return [text]
    budget = limit
    while budget > 0:
        columns = _split_long_fields(text.fields, budget, measure, split)
        chunks = [
            "\n".join(column[index % len(column)] for column in columns).strip()
            for index in range(max(map(len, columns), default=1))
        ]
        # Token counts are not additive, so the joined text can exceed the sum of its parts.
        excess = max(map(measure, chunks)) - limit
        if excess <= 0 and chunks[0]:
            return chunks
        budget -= excess if excess > 0 else budget
    return list(split(str(text), limit))


def move_long_fields_last(text: str) -> str:
    """Return `text` with its short fields first, for a server that truncates at an unknown length.

    A `text` that is not a `FieldText` is returned unchanged.
    """
    if not isinstance(text, FieldText):
        return text
    fields = sorted(
        ((label, move_long_fields_last(value)) for label, value in text.fields),
        key=lambda field: max(len(field[1]), _SHORT_FIELD_CHARACTERS),
    )
    if fields == list(text.fields):
        return text
    return FieldText("\n".join(label + value for label, value in fields), fields)


def _measure_up_to(text: str, limit: int, measure: Measure) -> float:
    return inf if len(text) > _MAX_CHARACTERS_PER_UNIT * limit else measure(text)


def _split_long_fields(
    fields: Sequence[tuple[str, str]], budget: int, measure: Measure, split: Split
) -> list[list[str]]:
    """Return the labelled chunks of each field that gets a part of `budget`.

    Fields are taken in ascending size. One stays whole if it is short and fits, or if it is within
    an equal share of the remaining budget. The others are split into chunks of that share.
    """
    sizes = [_measure_up_to(label + value, budget, measure) + 1 for label, value in fields]
    columns: dict[int, list[str]] = {}
    for done_count, index in enumerate(sorted(range(len(fields)), key=sizes.__getitem__)):
        label, value = fields[index]
        share = budget // (len(fields) - done_count)
        if sizes[index] <= (budget if len(value) <= _SHORT_FIELD_CHARACTERS else share):
            columns[index] = [label + value]
            budget -= int(sizes[index])
        elif (limit := share - measure(label) - 1) > 0:
            is_nested = isinstance(value, FieldText)
            chunks = (
                split_fields(value, limit, measure, split) if is_nested else split(value, limit)
            )
            columns[index] = [label + chunk for chunk in chunks]
            budget -= share
    return [columns[index] for index in sorted(columns)]
