"""Records from any source: JSON Lines, JSON, tables, Parquet, datasets and DataFrames."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, cast

from llmrank.core.environment import limit_hub_timeouts, require_extra
from llmrank.core.errors import InputError
from llmrank.files.columns import Fields, copy_fields
from llmrank.files.ids import restore_integer_ids
from llmrank.files.label_files import is_recorded, list_label_files
from llmrank.files.recorded_files import parse_recorded_timestamp
from llmrank.files.sources import (
    JSON_SUFFIXES,
    FilePath,
    Record,
    Source,
    annotate_error_location,
    get_source_name,
    get_suffix,
    is_path,
    peek_first_line,
    read_text_lines,
)
from llmrank.files.tables import (
    WORKBOOK_SUFFIXES,
    HeaderSpec,
    parse_text_table,
    read_workbook_table,
)

HeaderlessParser = Callable[[Iterator[str], str], Iterator[Record]]  # (lines, source name)

_JSON_START_PATTERN = re.compile(r'\{\s*("|\}|$)|\[\s*(\{|\]|$)')


def read_records(
    source: Source, *header_specs: HeaderSpec, parse_headerless: HeaderlessParser | None = None
) -> Iterator[Record]:
    """Detect the format of `source`, and iterate over its records.

    Args:
        source: A path, `hf:NAME`, a DataFrame or an iterable of records. Recorded traffic, as a
            file or a directory, gives the latest record of each query.
        *header_specs: The headers that a table may have, in order of priority.
        parse_headerless: The parser for text that is not JSON and has none of those headers.

    Returns:
        An iterator over each record's location and content.

    Raises:
        InputError: `source` cannot be read, or its format is invalid or unrecognized.
    """
    if is_recorded(source):
        return _read_latest_records(source)
    source_name, suffix = get_source_name(source), get_suffix(source) if is_path(source) else ""
    if isinstance(source, str) and source.startswith("hf:"):
        source = _load_hub_dataset(source.removeprefix("hf:"))
    elif is_path(source) and suffix == ".parquet":
        source = _read_parquet(source)
    if not is_path(source):
        return (
            (f"{source_name}, row {row_number}", row)
            for row_number, row in enumerate(_iterate_rows(source), 1)
        )
    if suffix in WORKBOOK_SUFFIXES:
        table, stream = read_workbook_table(source, header_specs)
    else:
        first_line, stream = peek_first_line(read_text_lines(source))
        if _JSON_START_PATTERN.match(first_line) or (
            suffix in JSON_SUFFIXES and re.match(r'[{\["/`]', first_line)
        ):
            return _parse_json(first_line, stream, source_name, suffix in (".jsonl", ".ndjson"))
        table, stream = parse_text_table(stream, source_name, header_specs)
    if table is not None:
        return restore_integer_ids(table)
    first_line, stream = peek_first_line(stream)
    if not first_line:
        return iter(())
    if parse_headerless:
        return restore_integer_ids(parse_headerless(stream, source_name))
    required = " and ".join(
        repr(next(iter(column))) for column in header_specs[0] if not callable(column)
    )
    raise InputError(
        f"{source_name}, line 1: expected JSON, or a table whose header has {required}"
    )


def read_label_records(source: Source, *extra_headers: HeaderSpec) -> Iterator[Record]:
    """Iterate over the location and the content of each record of one label file.

    A recorded file's last line is skipped, with a warning, if it is incomplete. `extra_headers`
    are further headers that a table may have. Raises `InputError` as `read_records` does.
    """
    if is_path(source) and parse_recorded_timestamp(source):
        return _parse_json_lines(read_text_lines(source, skip_torn_line=True), str(source))
    return read_records(source, [["format"]], *extra_headers)


def _read_latest_records(source: Source) -> Iterator[Record]:
    """Yield the last record of each `qid` in the recorded `source`, with each `docid` once.

    Traffic repeats both, which a run, qrels and a file of candidates must not.
    """
    paths, location_by_qid = list_label_files(source), {}
    for location, record in chain.from_iterable(map(read_label_records, paths)):
        with annotate_error_location(location):
            location_by_qid[str(copy_fields(record).get("qid"))] = location
    latest_locations = set(location_by_qid.values())
    for location, record in chain.from_iterable(map(read_label_records, paths)):
        if location in latest_locations:
            with annotate_error_location(location):
                fields = _drop_repeated_candidates(copy_fields(record))
            yield location, fields


def _drop_repeated_candidates(fields: Fields) -> Fields:
    if not isinstance(fields.get("candidates"), list):  # the caller reports it
        return fields
    candidates: dict[str, Fields] = {}
    for candidate in map(copy_fields, fields["candidates"]):
        candidates.setdefault(str(candidate.get("docid")), candidate)
    return fields | {"candidates": list(candidates.values())}


def _iterate_rows(source: Any) -> Iterable[object]:
    if hasattr(source, "iter_rows") and hasattr(source, "schema"):  # Polars
        return cast(Iterable[object], source.iter_rows(named=True))
    if not hasattr(source, "itertuples"):  # not pandas
        return cast(Iterable[object], source)
    if index_names := [name for name in source.index.names if name and name not in source.columns]:
        source = source.reset_index(index_names)
    header = list(source.columns)
    return (dict(zip(header, row, strict=True)) for row in source.itertuples(False))


def _parse_json(
    first_line: str, stream: Iterator[str], source_name: str, has_jsonl_suffix: bool
) -> Iterator[Record]:
    is_multiline_object = first_line == "{" or (
        first_line[0] == "{" and first_line[-1] != "}" and not has_jsonl_suffix
    )
    if first_line[0] == "[" or is_multiline_object:  # one JSON document, which consumes `stream`
        content = _decode_json("".join(stream), source_name, 1)
        for item_number, item in enumerate(content if isinstance(content, list) else [content], 1):
            yield f"{source_name}, item {item_number}", item
    yield from _parse_json_lines(stream, source_name)


def _parse_json_lines(stream: Iterator[str], source_name: str) -> Iterator[Record]:
    for line_number, line in enumerate(stream, 1):
        if line.strip():
            yield f"{source_name}, line {line_number}", _decode_json(line, source_name, line_number)


def _decode_json(text: str, source_name: str, start_line: int) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        error_line = start_line + min(error.lineno, text.rstrip().count("\n") + 1) - 1
        raise InputError(f"{source_name}, line {error_line}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{source_name}, line {start_line}: the JSON is too deeply nested, or an integer "
            "has too many digits"
        ) from None


def _read_parquet(path: FilePath) -> Iterator[object]:
    require_extra("data", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        for batch in pyarrow.parquet.ParquetFile(Path(path).expanduser()).iter_batches(1000):
            yield from batch.to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _load_hub_dataset(spec: str) -> Iterable[object]:
    """Stream the dataset `spec`, which is `NAME`, `NAME:SPLIT` or `NAME:CONFIG:SPLIT`."""
    require_extra("data", "datasets")
    import datasets

    limit_hub_timeouts()
    name, *qualifiers = spec.split(":")
    config, split = [None, *(qualifiers or ["train"])][-2:]
    try:
        return cast(
            Iterable[object], datasets.load_dataset(name, config, split=split, streaming=True)
        )
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the dataset {spec}: {error!s:.300}") from None
