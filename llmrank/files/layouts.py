"""Headerless runs and qrels, whose layout is inferred from the column count and the values."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from llmrank.core.errors import InputError
from llmrank.files.columns import parse_number
from llmrank.files.options import Layout, get_read_options
from llmrank.files.sources import Record, annotate_error_location, peek_items
from llmrank.files.tables import unquote_cell

_SAMPLE_LINE_COUNT = 10_000
MIN_INCREASE_COUNT = 10  # a shorter sequence of unsorted scores could increase at random
_RUN_LAYOUTS: dict[int, Layout] = {  # by column count
    6: ("qid", "_", "docid", "rank", "score", "tag"),
    5: ("qid", "_", "docid", "rank", "score"),
    4: ("qid", "docid", "rank", "score"),  # ColBERT
    3: ("qid", "docid", "score"),  # Tevatron, or MS MARCO with ranks
}
_QRELS_LAYOUTS: dict[int, Layout] = {
    4: ("qid", "_", "docid", "relevance"),
    3: ("qid", "docid", "relevance"),
}


class HeaderlessRow(dict[str, str]):
    """Cells keyed by role, in a format that has no column names."""


def parse_headerless_rows(
    stream: Iterator[str], source_name: str, is_run: bool
) -> Iterator[Record]:
    """Yield a `HeaderlessRow` for each line of `stream`, which is a run or, if not `is_run`, qrels.

    Raises:
        InputError: The layout is ambiguous or inconsistent. The message names `source_name`.
    """
    required, optional = ([], ["rank", "score"]) if is_run else (["relevance"], [])
    user_layout = get_read_options().find_layout(["qid", "docid", *required], optional)
    default_layouts = _RUN_LAYOUTS if is_run else _QRELS_LAYOUTS
    layouts = default_layouts | ({len(user_layout): user_layout} if user_layout else {})

    def split_line(line: str) -> list[str]:
        cells = line.split()
        if len(cells) not in layouts or cells[1] not in ("0", "Q0"):  # ids may contain spaces
            splits = (line.strip(f"{delimiter} \r\n").split(delimiter) for delimiter in "\t;,|")
            cells = next((split for split in splits if len(split) in layouts), cells)
            cells = [cell.strip() for cell in cells] if line.strip("\t;,| \r\n") else []
        return list(map(unquote_cell, cells)) if '"' in line else cells

    def iterate_rows() -> Iterator[tuple[str, list[str]]]:
        layout = None
        for line_number, line in enumerate(stream, 1):
            if (cells := split_line(line)) and line[0] != "#":
                layout = layout or layouts.get(len(cells))
                if layout is None or len(cells) != len(layout):
                    expected = " ".join(layout or next(iter(default_layouts.values())))
                    raise InputError(
                        f"{source_name}, line {line_number}: expected '{expected}', not "
                        f"{line.strip()!r:.80}. Specify other columns with --column, or with "
                        "--layout if the file has no header"
                    )
                yield f"{source_name}, line {line_number}", cells

    sample, rows = peek_items(iterate_rows(), _SAMPLE_LINE_COUNT)
    if not sample:
        return
    first_location, first_cells = sample[0]
    layout = layouts[len(first_cells)]
    if is_run and layout is not user_layout:
        with annotate_error_location(first_location):
            layout = _infer_run_layout([cells for _, cells in sample])
    for location, cells in rows:
        yield location, HeaderlessRow(zip(layout, cells, strict=False))


def _infer_run_layout(rows: list[list[str]]) -> Layout:
    column_count = len(rows[0])
    if column_count == 4 and all(row[1] in ("0", "Q0") for row in rows):
        raise InputError(
            "expected a run, but the rows look like qrels. If they are a run, specify its "
            "columns, as in --layout qid,_,docid,score"
        )
    return (
        ("qid", "docid", _infer_third_column_role(rows))
        if column_count == 3
        else _RUN_LAYOUTS[column_count]
    )


def _infer_third_column_role(rows: list[list[str]]) -> str:
    """Return "rank" or "score". Runs list the best first, so ranks increase and scores decrease."""
    values_by_qid = defaultdict(list)
    for qid, _, cell in rows:
        try:
            values_by_qid[qid].append(parse_number(cell, "score"))
        except InputError:
            return "score"  # the caller rejects this row later, with its line number
    groups = values_by_qid.values()
    values = [value for group in groups for value in group]
    deltas = [current - previous for group in groups for previous, current in pairwise(group)]
    increase_count = sum(delta > 0 for delta in deltas)
    has_decrease = any(delta < 0 for delta in deltas)
    if not all(value >= 0 and value.is_integer() for value in values):
        if has_decrease or increase_count < MIN_INCREASE_COUNT:
            return "score"
        ambiguity = "increases within each query, like a distance"
    else:
        is_rank_like = min(values) <= 1 and all(len(set(group)) == len(group) for group in groups)
        if not has_decrease or (is_rank_like and increase_count):
            return "rank"
        may_be_reversed_ranks = is_rank_like and all(min(group) <= 1 for group in groups)
        if not increase_count and (not may_be_reversed_ranks or "." in rows[0][2]):
            return "score"
        ambiguity = "could contain ranks or scores"
    raise InputError(
        f"the third column {ambiguity}. If higher is better, pass --layout qid,docid,score. "
        "If lower is better, pass --layout qid,docid,rank"
    )
