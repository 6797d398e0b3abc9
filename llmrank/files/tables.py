"""Parsing tables from delimited text and from workbook sheets."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, takewhile, tee
from pathlib import Path

from llmrank.core.errors import InputError
from llmrank.files.columns import normalize_name, to_snake_case
from llmrank.files.options import Layout, get_read_options
from llmrank.files.sources import MAX_LINE_CHARACTERS, FilePath, Record, get_suffix, peek_items

# For each required column, its aliases or a predicate on its name.
HeaderSpec = Sequence[Iterable[str] | Callable[[str], bool]]
_NumberedRow = tuple[int, list[str]]  # a 1-based line number, and the cells
_Grid = list[list[str]]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAX_HEADER_ROW_NUMBER = 20  # title rows may precede the header
_DELIMITERS = "\t,;|"


def parse_text_table(
    stream: Iterator[str], source_name: str, header_specs: Sequence[HeaderSpec]
) -> tuple[Iterator[Record] | None, Iterator[str]]:
    """Detect the delimiter and the header of a table, and parse its rows lazily.

    Args:
        stream: The lines of the file.
        source_name: The name of the file, for locations.
        header_specs: The accepted headers, in order of priority.

    Returns:
        The records, or None if no header matches; and an iterator that, in the second case, still
        yields every line.

    Raises:
        InputError: During iteration, if the header or a row is malformed.
    """
    head, stream = peek_items(stream, _MAX_HEADER_ROW_NUMBER)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    grids = {
        delimiter: [_split_line(line, delimiter) for line in head] for delimiter in _DELIMITERS
    }
    for header_spec in header_specs:
        if header_numbers := _find_headers(grids, header_spec):
            delimiter, header_number = min(header_numbers.items(), key=lambda item: item[1])
            header, body = grids[delimiter][header_number - 1], islice(stream, header_number, None)
            rows = _parse_delimited_rows(body, source_name, delimiter, len(header), header_number)
            return _build_records(rows, header, f"{source_name}, line", header_number), stream
    return None, stream


def parse_headerless_table(
    stream: Iterator[str], source_name: str, layout: Layout
) -> Iterator[Record]:
    """Yield the rows of the delimited text in `stream`, keyed by the roles in `layout`.

    Raises:
        InputError: A row is malformed. The message names `source_name` and the line.
    """
    head, stream = peek_items(stream, _MAX_HEADER_ROW_NUMBER)
    delimiter = _detect_delimiter(head, len(layout)) or "\t"
    header = [f"_{index}" if role == "_" else role for index, role in enumerate(layout)]
    rows = _parse_delimited_rows(stream, source_name, delimiter, len(layout), 0)
    for location, fields in _build_records(rows, header, f"{source_name}, line", 0):
        yield location, {role: cell for role, cell in fields.items() if role in layout}


def split_sample_rows(head: Sequence[str], column_count: int) -> list[list[str]]:
    """Return the rows of `head` that have `column_count` cells, or none if the first has not."""
    delimiter = _detect_delimiter(head, column_count)
    rows = (_trim_empty_cells(_split_line(line, delimiter)) for line in head) if delimiter else ()
    return [row for row in rows if len(row) == column_count]


def read_workbook_table(
    path: FilePath, header_specs: Sequence[HeaderSpec]
) -> tuple[Iterator[Record] | None, Iterator[str]]:
    """Read the one sheet of a workbook that has an accepted header.

    Args:
        path: The workbook.
        header_specs: The accepted headers, in order of priority.

    Returns:
        The records and an empty iterator. If no header matches, None and the rows of the only
        non-empty sheet as tab-separated lines.

    Raises:
        InputError: The workbook cannot be read, or the sheet is absent or ambiguous.
    """
    sheets = {name: grid for name, grid in _read_sheets(path).items() if any(map(any, grid))}
    for header_spec in header_specs:
        if header_numbers := _find_headers(sheets, header_spec):
            name = _get_only_sheet(path, list(header_numbers))
            grid, header_number = sheets[name], header_numbers[name]
            rows = enumerate(grid[header_number:], header_number + 1)
            header, location_prefix = grid[header_number - 1], f"{path}, sheet {name}, row"
            return _build_records(rows, header, location_prefix, header_number), iter(())
    grid = sheets[_get_only_sheet(path, list(sheets))] if sheets else []
    return None, ("\t".join(re.sub(r"[\t\r\n]+", " ", cell) for cell in row) + "\n" for row in grid)


def unquote_cell(cell: str) -> str:
    """Return `cell` without CSV quoting, or unchanged if quotes do not enclose all of it."""
    match = re.fullmatch(r'"((?:[^"]|"")*+)"', cell)
    return match[1].replace('""', '"') if match else cell


def _read_sheets(path: FilePath) -> dict[str, _Grid]:
    import python_calamine as calamine

    def read_grid(sheet_name: str) -> _Grid:
        supports_merged_cells = get_suffix(path) != ".ods"
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=supports_merged_cells)
        rows = [  # a workbook stores the integer 7 as 7.0
            [str(cell).removesuffix(".0" if isinstance(cell, float) else "") for cell in row]
            for row in sheet.to_python(skip_empty_area=False)
        ]
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if supports_merged_cells else ():
            for row in rows[top + 1 : bottom + 1]:  # a query's cell may span its documents' rows
                row[left : left + 1] = rows[top][left : left + 1]
        return rows

    try:
        with calamine.load_workbook(Path(path).expanduser()) as workbook:
            selected, names = get_read_options().sheet, workbook.sheet_names
            if selected and selected not in names and len(names) > 1:
                raise InputError(f"{path}: `sheet` must be one of {names}, not {selected!r}")
            return {name: read_grid(name) for name in ([selected] if selected in names else names)}
    except (OSError, calamine.CalamineError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _get_only_sheet(path: FilePath, sheet_names: list[str]) -> str:
    if len(sheet_names) > 1:
        raise InputError(f"{path} has the sheets {sheet_names}. Select one with --sheet")
    return sheet_names[0]


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])


def _trim_empty_cells(cells: list[str]) -> list[str]:
    """Return `cells` without its trailing blank cells."""
    return cells[: max((end for end, cell in enumerate(cells, 1) if cell.strip()), default=0)]


def _detect_delimiter(head: Sequence[str], column_count: int) -> str | None:
    first_line = next((line for line in head if line.strip()), "")
    return next(
        (
            delimiter
            for delimiter in _DELIMITERS
            if len(_trim_empty_cells(_split_line(first_line, delimiter))) == column_count
        ),
        None,
    )


def _find_headers(grids: dict[str, _Grid], header_spec: HeaderSpec) -> dict[str, int]:
    """Return the 1-based header row number of each of the `grids` that has a matching header.

    A single column name could also be a cell's text. So if `header_spec` has only one column, the
    header must have more cells than every row above it.
    """
    predicates = [
        column if callable(column) else partial(_is_alias, set(map(normalize_name, column)))
        for column in header_spec
    ]
    header_numbers = {}
    for key, grid in grids.items():
        max_cell_count = 0
        for row_number, cells in enumerate(grid[:_MAX_HEADER_ROW_NUMBER], 1):
            names = [cell for cell in cells if cell.strip() and len(cell) < 100]
            if all(any(map(predicate, names)) for predicate in predicates) and (
                len(predicates) > 1 or len(names) > max_cell_count
            ):
                header_numbers[key] = row_number
                break
            max_cell_count = max(max_cell_count, sum(bool(cell.strip()) for cell in cells))
    return header_numbers


def _is_alias(normalized_aliases: set[str], name: str) -> bool:
    return normalize_name(name) in normalized_aliases


def _parse_delimited_rows(
    stream: Iterator[str], source_name: str, delimiter: str, column_count: int, line_offset: int
) -> Iterator[_NumberedRow]:
    """Yield the rows of `stream`, which starts after `line_offset` lines of the file.

    A quoted cell may span lines, as in standard CSV. But many programs never quote, so a quote may
    not extend from one complete row into the next. In tab-separated text such a quote is literal.
    With other delimiters it raises `InputError`.
    """

    def is_complete_row(line: str) -> bool:
        return line.count(delimiter) == column_count - 1 and line[0] != delimiter

    def may_continue_row(row_line: str, line: str) -> bool:
        """Prose contains commas, so outside TSV a new row must also have a similar first cell."""
        first_cells = line.partition(delimiter)[0], row_line.partition(delimiter)[0]
        are_similar = first_cells[0] == first_cells[1] or (
            column_count > 2 and all(map(str.isdecimal, first_cells))
        )
        is_new_row = is_complete_row(line) and (delimiter == "\t" or are_similar)
        return not (is_new_row and is_complete_row(row_line))

    line_number = line_offset + 1
    while (line := next(stream, None)) is not None:
        stream, lookahead = tee(stream)
        row_lines = chain([line], takewhile(partial(may_continue_row, line), lookahead))
        reader = csv.reader(row_lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        may_have_literal_quote = delimiter == "\t" and '"' in line and is_complete_row(line)
        try:
            cells, line_count = next(reader), reader.line_num
        except csv.Error as error:
            if not may_have_literal_quote:
                raise InputError(
                    f"{source_name}, line {line_number}: a quote is misplaced or unclosed ({error})"
                ) from None
            cells = []
        if may_have_literal_quote and len(cells) != column_count:
            cells, line_count = list(map(unquote_cell, line.rstrip("\r\n").split("\t"))), 1
        yield line_number, cells
        line_number += line_count
        for _ in range(line_count - 1):
            next(stream)


def _build_records(
    rows: Iterable[_NumberedRow], header: list[str], location_prefix: str, header_number: int
) -> Iterator[tuple[str, dict[str, str]]]:
    """Key the cells of `rows` by `header`, skipping blank rows and repetitions of the header."""
    header = [cell.strip() for cell in header]
    column_names = [to_snake_case(name) for name in header if name]
    if len(set(column_names)) < len(column_names):
        raise InputError(
            f"{location_prefix} {header_number}: two columns have the same name, "
            f"{Counter(column_names).most_common(1)[0][0]!r}"
        )
    for row_number, cells in rows:
        if not "".join(cells).strip() or [cell.strip() for cell in cells] == header:
            continue
        location = f"{location_prefix} {row_number}"
        if any(header[len(cells) :]) or "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{location}: the row has {len(cells)} cells, but the header has {len(header)}"
            )
        yield location, {key: cell for key, cell in zip(header, cells, strict=False) if key}
