"""Splitting a text into chunks, each with the headings that it is under."""

import re
from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

_MAX_HEADING_CHARACTERS = 200  # a longer heading counts as content, and is truncated in a path
_CONTENT_PATTERN = re.compile(r"[^\s`~|:>*_=#-]")  # not a fence, a rule or a table's border


class Chunk(NamedTuple):
    """A part of a file.

    Attributes:
        text: Its content.
        headings: The headings of the section where its content starts, outermost first.
        preceding_headings: Those of `headings` that precede `text`, with the headings of any
            empty sections directly before it.
    """

    text: str
    headings: tuple[str, ...] = ()
    preceding_headings: tuple[str, ...] = ()


class _Heading(NamedTuple):
    offset: int
    level: int
    text: str


def split_plain_text(text: str, chunk_size: int) -> list[Chunk]:
    """Return the non-blank chunks of `text`, of at most `chunk_size` characters each."""
    from semantic_text_splitter import TextSplitter

    chunks = TextSplitter(chunk_size, trim=False).chunks(text)
    return [Chunk(_trim_chunk(chunk)) for chunk in chunks if chunk.strip()]


def split_markdown(text: str, chunk_size: int) -> list[Chunk]:
    """Return the chunks of `text` that have more than headings and code fences.

    Each has at most `chunk_size` characters.
    """
    from semantic_text_splitter import MarkdownSplitter

    headings, content = _parse_structure(text)
    chunks: list[Chunk] = []
    path: list[_Heading] = []
    heading_count = previous_end = 0
    for start, chunk in MarkdownSplitter(chunk_size, trim=False).chunk_indices(text):
        if not (first_content := _CONTENT_PATTERN.search(content, start, start + len(chunk))):
            continue
        next_count = bisect_left(headings, (first_content.end(),))
        new_headings, heading_count = headings[heading_count:next_count], next_count
        for heading in new_headings:
            path = [*(parent for parent in path if parent.level < heading.level), heading]
        omitted = [heading for heading in new_headings if heading.offset >= previous_end]
        preceding = [heading for heading in sorted({*path, *omitted}) if heading.offset < start]
        chunks.append(
            Chunk(
                _trim_chunk(chunk),
                tuple(heading.text for heading in path),
                tuple(heading.text for heading in preceding),
            )
        )
        previous_end = start + len(chunk)
    return chunks


def _parse_structure(text: str) -> tuple[list[_Heading], str]:
    """Return the headings of `text`, and `text` with its headings and opening fences blanked."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    line_offsets = list(accumulate((len(line) + 1 for line in lines), initial=0))
    tokens = MarkdownIt().disable("inline").parse(text)
    headings = []
    for index, token in enumerate(tokens):
        if token.type not in ("fence", "heading_open") or token.map is None:
            continue
        first_line, end_line = token.map
        if token.type == "fence":
            end_line = first_line + 1
        elif heading := " ".join(tokens[index + 1].content.split())[:_MAX_HEADING_CHARACTERS]:
            headings.append(_Heading(line_offsets[first_line], int(token.tag[1]), heading))
        if line_offsets[end_line] - line_offsets[first_line] <= _MAX_HEADING_CHARACTERS:
            lines[first_line:end_line] = [" " * len(line) for line in lines[first_line:end_line]]
    return headings, "\n".join(lines)


def _trim_chunk(chunk: str) -> str:
    """Strip whitespace, except the indentation of the first line."""
    return re.sub(r"\A\s*\n", "", chunk).rstrip()
