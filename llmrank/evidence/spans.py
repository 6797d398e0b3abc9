"""Character ranges of a text, and the excerpt that they form."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

Span = tuple[int, int]

_MAX_GAP_CHARACTERS = 16  # longer whitespace between two spans is not worth its tokens


def strip_span(text: str, start: int, end: int) -> Span:
    """Return the range from `start` to `end` in `text`, without its surrounding whitespace."""
    content = text[start:end].rstrip()
    end = start + len(content)
    return end - len(content.lstrip()), end


def merge_spans(text: str, spans: Iterable[Span]) -> list[Span]:
    """Return `spans` sorted and disjoint. Neighbours in `text` become one span."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        gap_start = merged[-1][1] if merged else 0
        if (
            merged
            and start - gap_start <= _MAX_GAP_CHARACTERS
            and not text[gap_start:start].strip()
        ):
            merged[-1] = merged[-1][0], max(end, gap_start)
        else:
            merged.append((start, end))
    return merged


def join_spans(text: str, spans: Sequence[Span]) -> str:
    """Return the parts of `text` at the sorted `spans`, separated by whitespace.

    The separator is a space, or as many line breaks, up to two, as `text` has at either end of the
    omitted part. So a table row or a code block still starts its own line.
    """
    parts = [text[start:end] for start, end in spans[:1]]
    for (_, gap_start), (start, end) in pairwise(spans):
        head = text[gap_start : min(start, gap_start + _MAX_GAP_CHARACTERS)]
        tail = text[max(gap_start, start - _MAX_GAP_CHARACTERS) : start]
        margins = head.removesuffix(head.lstrip()), tail.removeprefix(tail.rstrip())
        line_break_count = min(2, max(margin.count("\n") for margin in margins))
        parts += ["\n" * line_break_count or " ", text[start:end]]
    return "".join(parts)
