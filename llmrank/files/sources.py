"""Input sources: paths, their decoded lines, and the locations in error messages."""

import gzip
import json
import logging
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any, TextIO, TypeGuard, TypeVar

from llmrank.core.errors import InputError
from llmrank.files.options import get_read_options

T = TypeVar("T")

logger = logging.getLogger("llmrank")

FilePath = str | os.PathLike[str]
Source = FilePath | Iterable[Any]
Record = tuple[str, object]  # a location for error messages, and the content at that location

MAX_LINE_CHARACTERS = 200_000_000
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# Programs write these formats, so a default encoding set for spreadsheet exports skips them.
_UTF8_SUFFIXES = (*JSON_SUFFIXES, ".trec", ".run", ".qrels")
_ESCAPED_BYTE_PATTERN = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" produces


def is_path(source: object) -> TypeGuard[FilePath]:
    """Return whether `source` is a string or a path-like object."""
    return isinstance(source, str | os.PathLike)


def is_directory(source: object) -> TypeGuard[FilePath]:
    """Return whether `source` is the path of an existing directory."""
    return is_path(source) and os.path.isdir(os.path.expanduser(source))


def get_source_name(source: object) -> str:
    """Return the name that messages use for `source`."""
    if not is_path(source):
        return "the input"
    return "standard input" if source == "-" else str(source)


def get_suffix(path: object) -> str:
    """Return the lowercase suffix of `path`, ignoring a final `.gz`."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


@contextmanager
def annotate_error_location(location: str) -> Iterator[None]:
    """Prefix `location` to the message of any `InputError` raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def read_text_lines(path: FilePath, skip_torn_line: bool = False) -> Iterator[str]:
    """Yield the lines of a text file, with their line endings and without a byte-order mark.

    Args:
        path: The file, or "-" for standard input. A `.gz` file is decompressed.
        skip_torn_line: Whether to skip, with a warning, a last line that has no newline and is
            not complete JSON.

    Raises:
        InputError: The file cannot be read or decoded, or a line is too long or contains NUL.
    """
    opener: Callable[..., TextIO] = gzip.open if str(path).lower().endswith(".gz") else open
    target = os.dup(sys.stdin.fileno()) if path == "-" else Path(path).expanduser()
    encoding, line_number = resolve_encoding(path), 0
    try:
        with opener(target, "rt", encoding=encoding, errors="surrogateescape", newline="") as file:
            for line_number, line in enumerate(
                iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1
            ):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{get_source_name(path)}, line {line_number}: "
                        f"the line is longer than {MAX_LINE_CHARACTERS:,} characters"
                    )
                if skip_torn_line and not line.endswith(("\n", "\r")) and not _is_json(line):
                    logger.warning("%s, line %d: skipped an incomplete record", path, line_number)
                    return
                if not line.isascii() and _ESCAPED_BYTE_PATTERN.search(line):
                    raise UnicodeError
                if "\0" in line:
                    raise InputError(
                        f"{get_source_name(path)}, line {line_number}: the line contains a "
                        "NUL character. If the file is UTF-16, pass --encoding utf-16-le"
                    )
                yield line if line_number > 1 else line.removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"{get_source_name(path)}, line {line_number or 1}: "
            f"{_describe_decode_error(path, encoding)}"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def peek_items(stream: Iterator[T], count: int) -> tuple[list[T], Iterator[T]]:
    """Return the first `count` items of `stream`, and an iterator over all of its items."""
    head = list(islice(stream, count))
    return head, chain(head, stream)


def peek_first_line(stream: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Return the first non-blank line of `stream`, stripped, and an iterator over all lines."""
    head = []
    for line in stream:
        head.append(line)
        if line.strip():
            break
    return "".join(head).strip(), chain(head, stream)


def resolve_encoding(path: FilePath) -> str:
    """Return the encoding that the `encoding` option gives `path`, which is UTF-8 by default."""
    encodings = get_read_options().encodings
    for pattern, encoding in encodings.items():
        if pattern and (PurePath(pattern) == PurePath(path) or PurePath(path).match(str(pattern))):
            return encoding
    return "UTF-8" if get_suffix(path) in _UTF8_SUFFIXES else encodings.get("", "UTF-8")


def _describe_decode_error(path: FilePath, encoding: str) -> str:
    if encoding != "UTF-8":
        return (
            f"the text is not valid {encoding}. If the files have different encodings, set each "
            f"one that is not UTF-8, as in --encoding FILE={encoding}"
        )
    file_prefix = f"{PurePath(path).name}=" if get_suffix(path) in _UTF8_SUFFIXES else ""
    return (
        f"the text is not valid UTF-8. Pass --encoding {file_prefix}cp1252 for a CSV file from "
        f"Excel, or --encoding {file_prefix}utf-16 for Unicode text from Excel or PowerShell"
    )
