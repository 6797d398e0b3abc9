"""Splitting a document into the units that an excerpt keeps or omits whole."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from llmrank.evidence.sentences import has_anaphor, split_long_span, split_sentences
from llmrank.evidence.spans import Span, strip_span

MAX_BLOCK_CHARACTERS = 8_000  # a longer code block or table row is split
MAX_ITEM_CHARACTERS = 2_000  # a longer list item is split into its own paragraphs and items
_MAX_HEADING_CHARACTERS = 200  # a longer one is a paragraph above a rule

_LINE_BREAK_PATTERN = re.compile(r"\r\n?|\n")
_BULLET_PATTERN = re.compile(r"^([ \t]*)[•◦▪‣](?= )", re.MULTILINE)
# A field, a turn of a dialogue, or a row of a table whose header is in another chunk.
_RECORD_PATTERN = re.compile(r"^[ \t]*(?:\||[\w\"'.-]{1,40}(?: \w{1,20})?: )", re.MULTILINE)
_SENTENCE_ENDINGS = (".", "!", "?", "。", "！", "？")

BlockKind = Literal["heading", "paragraph", "code", "item", "header", "row"]


@dataclass(frozen=True)
class Unit:
    """A sentence, a list item, a table row or a code block.

    Attributes:
        span: Its location in the text.
        context: What it cannot be understood without, most important first: its table's header,
            its lead-in or its pronoun's antecedent, and then its section's heading.
        kind: "paragraph" for a sentence, or else "code", "item" or "row".
    """

    span: Span
    context: tuple[Span, ...] = ()
    kind: BlockKind = "paragraph"


class _Block(NamedTuple):
    kind: BlockKind
    span: Span


def split_units(text: str, region: Span) -> list[Unit]:
    """Return the units in `region` of `text`, in order. The text is Markdown, or plain text.

    There is at least one unless the region is blank. A heading, a table's header, and a lead-in
    that ends with a colon are only the context of other units.
    """
    units: list[Unit] = []
    heading: tuple[Span, ...] = ()
    header: tuple[Span, ...] = ()
    lead_in: tuple[Span, ...] = ()
    previous_kind = None
    for kind, span in _parse_blocks(text, region):
        if kind == "heading":
            heading, lead_in = (span,), ()
        elif kind == "paragraph":
            previous = units[-1] if previous_kind == "paragraph" else None
            units += _link_sentences(text, _split_paragraph(text, span), previous, heading)
        else:
            if previous_kind == "paragraph":
                sentence = units[-1].span
                has_colon = text.endswith((":", "："), *sentence)
                is_adjacent = text.count("\n", sentence[1], span[0]) < 2
                lead_in = (sentence,) if has_colon or is_adjacent or kind == "code" else ()
                if has_colon:
                    units.pop()
            elif kind != previous_kind and kind != "row":
                lead_in = ()
            if kind == "header":
                header = (span,)
            else:
                context = (*(header if kind == "row" else ()), *lead_in, *heading)
                pieces = split_long_span(text, span, MAX_BLOCK_CHARACTERS)
                units += [Unit(piece, context, kind) for piece in pieces]
        previous_kind = kind
    return units or [Unit(span) for span in split_sentences(text, *region)]


def _link_sentences(
    text: str, spans: list[Span], previous: Unit | None, heading: tuple[Span, ...]
) -> Iterator[Unit]:
    """Yield a unit for each of the sentences `spans`, which follow the sentence `previous`.

    A sentence with an anaphor depends on the one before it. If that has one too, it also depends
    on the first sentence of the chain, which names the subject.
    """
    for span in spans:
        antecedents: tuple[Span, ...] = ()
        if previous and has_anaphor(text[slice(*span)]):
            chain = [earlier for earlier in previous.context if earlier not in heading]
            antecedents = (*chain[:1], previous.span)
        previous = Unit(span, (*antecedents, *heading))
        yield previous


def _split_paragraph(text: str, span: Span) -> list[Span]:
    """Return the sentences of a paragraph. If it consists of records, none spans two of them."""
    start, end = span
    offsets = [start + match.start() for match in _RECORD_PATTERN.finditer(text[start:end])]
    if len(offsets) < 2:
        return split_sentences(text, start, end)
    spans: list[Span] = []
    for record in pairwise([start, *offsets, end]):
        record = strip_span(text, *record)
        is_row = text.startswith("|", *record)
        spans += (
            split_long_span(text, record, MAX_BLOCK_CHARACTERS)
            if is_row
            else split_sentences(text, *record)
        )
    return spans


def _parse_blocks(text: str, region: Span) -> Iterator[_Block]:
    """Yield the Markdown blocks in `region` of `text`, in order. None is blank."""
    from markdown_it import MarkdownIt  # only a query that asks for evidence pays for the import

    parser = MarkdownIt().enable("table").disable(["inline", "html_block", "reference"])
    source = text[slice(*region)]
    line_ends = (region[0] + match.end() for match in _LINE_BREAK_PATTERN.finditer(source))
    line_offsets = [region[0], *line_ends, region[1]]
    next_line = 0
    for token in parser.parse(_BULLET_PATTERN.sub(r"\1-", source)):
        if not token.map or token.map[0] < next_line:
            continue
        # A table's header includes the delimiter row below it.
        first_line, end_line = token.map[0], token.map[1] + (token.type == "thead_open")
        line_start = line_offsets[first_line]
        start, end = strip_span(text, line_start, line_offsets[end_line])
        if start < end and (kind := _classify_block(token.type, text, (start, end))):
            next_line = end_line
            yield _Block(kind, (line_start if kind == "code" else start, end))


def _classify_block(token_type: str, text: str, span: Span) -> BlockKind | None:
    """Return the kind of a block, or None for a container whose children are the blocks."""
    length = span[1] - span[0]
    match token_type:
        case "heading_open" if length <= _MAX_HEADING_CHARACTERS:
            return "heading"
        case "code_block" if text.endswith(_SENTENCE_ENDINGS, *span) and _is_prose(text, span):
            return "paragraph"
        case "fence" | "code_block":
            return "code"
        case "list_item_open" if length <= MAX_ITEM_CHARACTERS:
            return "item"
        case "thead_open":
            return "header"
        case "tr_open":
            return "row"
        case "paragraph_open" | "heading_open":
            return "paragraph"
    return None


def _is_prose(text: str, span: Span) -> bool:
    """Return whether an indented block is prose, as in a plain text that indents its paragraphs."""
    return not re.search(r"[=_{}#$]|\w\(|\s--?\w|\s\.+$", text[slice(*span)])
