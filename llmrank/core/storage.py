"""Atomic file writes and versioned SQLite databases. A crash leaves the old state or the new."""

import gzip
import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from filelock import FileLock

from llmrank.core.errors import InputError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(
        prefix=f".{path.name}.draft-", dir=path.parent, ignore_cleanup_errors=True
    ) as temporary_directory:
        temporary_path = Path(temporary_directory, path.name)
        yield temporary_path
        for file in filter(Path.is_file, [temporary_path, *temporary_path.rglob("*")]):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        temporary_path.replace(path)


def open_text_output(path: Path) -> TextIO:
    """Open `path` for writing UTF-8 text, gzip-compressed if its name ends in .gz."""
    opener: Callable[..., TextIO] = gzip.open if path.suffix == ".gz" else open
    return opener(path, "wt", encoding="utf-8", errors="backslashreplace", newline="\n")


def format_json_line(row: object) -> str:
    """Return `row` as one line of JSON Lines, with its newline."""

    def convert_to_builtin(value: object) -> object:  # arrays, dates and decimals from pandas
        return value.tolist() if hasattr(value, "tolist") else str(value)

    text = json.dumps(row, ensure_ascii=False, default=convert_to_builtin)
    if not text.isascii():  # these would end the line for readers that use splitlines()
        for separator in "\x85\u2028\u2029":
            text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text + "\n"


def check_output_path(out: str | Path, suffixes: tuple[str, ...], *inputs: object) -> None:
    """Raise `InputError` if `out` has none of the `suffixes`, or is one of the `inputs`."""
    if suffixes and not str(out).lower().removesuffix(".gz").endswith(suffixes):
        raise InputError(f"the output's name must end in {' or '.join(suffixes)}, not {out}")
    paths = [Path(path).expanduser() for path in (out, *inputs) if isinstance(path, str | Path)]
    if paths[0].exists() and any(path.exists() and path.samefile(paths[0]) for path in paths[1:]):
        raise InputError(f"the output {out} would overwrite the input")


def open_database(path: Path, schema: str, *migrations: str) -> sqlite3.Connection:
    """Open a SQLite file that processes can share, in autocommit mode, and upgrade its format.

    Args:
        path: The file. It is created if it does not exist.
        schema: The SQL that creates format 1.
        *migrations: The SQL that upgrades each format to the next.

    Raises:
        InputError: A newer release wrote the file.
        OSError: The file cannot be opened.
    """
    steps = (schema, *migrations)
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        # The switch to WAL does not wait for other processes, so it needs a lock.
        with FileLock(path.with_name(f"{path.name}.lock")):
            [(stored_version,)] = database.execute("PRAGMA user_version")
            if stored_version > len(steps):
                raise InputError(f"{path} has format {stored_version}, from a newer llmrank")
            if not stored_version:
                database.execute("PRAGMA journal_mode = WAL")
            for version, step in enumerate(steps[stored_version:], stored_version + 1):
                database.executescript(f"BEGIN; {step}; PRAGMA user_version = {version}; COMMIT")
        database.execute("PRAGMA synchronous = NORMAL")
    except sqlite3.DatabaseError as error:
        database.close()
        raise OSError(f"cannot open {path}: {error}") from error
    return database


@contextmanager
def parse_versioned_json(path: Path, *versions: int) -> Iterator[dict[str, Any]]:
    """Yield the JSON object in `path`, whose "version" is one of `versions`.

    Raises:
        InputError: It has another version, or the file or the block that parses it shows damage.
    """
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["version"]) in versions:
            yield fields
            return
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    raise InputError(f"{path} has format version {version!r}, which requires a newer llmrank")
