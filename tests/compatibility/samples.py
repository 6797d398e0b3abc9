"""Access to the samples that earlier releases stored, in tests/format-1/ and tests/format-2/."""

import json
import shutil
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

FORMAT_1 = Path(__file__).parents[1] / "format-1"
FORMAT_2 = Path(__file__).parents[1] / "format-2"

scenarios = import_module("tests.format-2.scenarios")


def restore_sample(source, target_directory):
    """Copy the file or directory `source` into `target_directory`, and return the copy's path.

    Each SQL dump becomes the SQLite database that it was made from.
    """
    target_directory.mkdir(parents=True, exist_ok=True)
    target = target_directory / source.name
    if source.is_dir():
        for path in source.iterdir():
            restore_sample(path, target)
    elif source.suffix == ".sql":
        target = target.with_suffix(".sqlite")
        with closing(sqlite3.connect(target)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {source.read_text()}")
    else:
        shutil.copyfile(source, target)
    return target


def restore_batches(server, batches, files):
    """Give the mock `server` the `batches` and `files` that it held when a job was interrupted."""
    server.batches = batches
    server.files = {file_id: content.encode() for file_id, content in files.items()}


def load_expected(part):
    """Return what uninterrupted runs of the release produced for the samples of `part`."""
    return json.loads((FORMAT_2 / f"{part}.json").read_text())
