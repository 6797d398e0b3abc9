"""The files in a directory of labels. This process's queued records are written first."""

from datetime import UTC, datetime
from pathlib import Path

from llmrank.core.errors import InputError
from llmrank.files.recorded_files import TIMESTAMP_FORMAT, flush_records, parse_recorded_timestamp
from llmrank.files.sources import Source, get_suffix, is_directory, is_path


def is_recorded(source: object) -> bool:
    """Return whether `source` is the path of a recorded file, or of a directory that has one."""
    if is_directory(source):
        flush_records()
        return any(map(parse_recorded_timestamp, Path(source).expanduser().glob("*.jsonl*")))
    return is_path(source) and parse_recorded_timestamp(source) is not None


def list_label_files(source: Source) -> list[Source]:
    """Return the .jsonl and .jsonl.gz files in the directory `source`, oldest first.

    Hidden files and subdirectories are ignored. Any other `source` is returned alone.

    Raises:
        InputError: The directory cannot be read, or has no such file.
    """
    flush_records()
    if not is_directory(source):
        return [source]
    try:
        dated_paths = sorted(
            (_get_timestamp(path), path)
            for path in Path(source).expanduser().iterdir()
            if get_suffix(path) == ".jsonl" and not path.name.startswith(".") and path.is_file()
        )
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    if not dated_paths:
        raise InputError(f"the directory {source} has no label file (*.jsonl or *.jsonl.gz)")
    return [path for _, path in dated_paths]


def _get_timestamp(path: Path) -> str:
    """Return the time in a recorded file's name, which survives a copy, or else its mtime."""
    if timestamp := parse_recorded_timestamp(path):
        return timestamp
    return datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime(TIMESTAMP_FORMAT)
