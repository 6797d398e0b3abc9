"""Paid answers, kept in SQLite under a hash of the call."""

import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from llmrank.core.environment import get_cache_directory
from llmrank.core.storage import open_database

_SCHEMA = """
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID"""

_CORRUPTION_ERROR_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_lock = threading.RLock()
_open_caches: WeakSet["AnswerCache"] = WeakSet()


class AnswerCache:
    """Stored replies, which threads, processes and forks can share. It holds no prompt or API key.

    Args:
        path: The SQLite file. By default it is in llmrank's cache directory.

    Raises:
        InputError: A newer release wrote the file. The methods raise `sqlite3.Error` or `OSError`
            if it cannot be read or written.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = (Path(path).expanduser() if path else get_default_cache_path()).absolute()
        self._database: sqlite3.Connection | None = None
        with suppress(OSError, sqlite3.Error):  # a corrupt cache must not stop ranking
            self._execute("SELECT 1")

    def get(self, key: str) -> str | None:
        """Return the answer stored under the hexadecimal `key`, or None."""
        rows = self._execute("SELECT reply FROM answers WHERE key = ?", bytes.fromhex(key))
        return str(rows[0][0]) if rows else None

    def put(self, key: str, model: str, answer: str) -> None:
        """Store the `answer` of `model` under the hexadecimal `key`, replacing any earlier one."""
        row = bytes.fromhex(key), model, int(time.time()), answer
        self._execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", *row)

    def count_answers(self) -> dict[str, int]:
        """Return the number of stored answers, by model name."""
        return dict(self._execute("SELECT model, count(*) FROM answers GROUP BY model"))

    def clear(self, model: str | None = None) -> int:
        """Delete the answers of `model`, or of every model, and return their count."""
        self._execute("DELETE FROM answers WHERE ?1 IS NULL OR model = ?1", model)
        [(removed_count,)] = self._execute("SELECT changes()")
        self._execute("VACUUM")
        return int(removed_count)

    def close(self) -> None:
        """Close the connection. The next use reopens it."""
        with _lock:
            if self._database:
                self._database.close()
            self._database = None

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with _lock:
            if self._database is None:
                self._database = open_database(self.path, _SCHEMA)
                _open_caches.add(self)
            return self._database.execute(statement, values).fetchall()


def clear_cache(model: str | None = None) -> int | None:
    """Delete the answers of `model`, or of every model, from the default cache.

    Returns their count, or None if the file was corrupt and has been deleted whole. Raises
    `OSError` if the cache cannot be written.
    """
    try:
        with closing(AnswerCache()) as cache:
            return cache.clear(model)
    except (OSError, sqlite3.DatabaseError) as error:
        primary_code = getattr(error.__cause__ or error, "sqlite_errorcode", 0) & 0xFF
        if primary_code not in _CORRUPTION_ERROR_CODES:
            raise OSError(f"cannot clear {get_default_cache_path()}: {error}") from None
    for suffix in ("", "-wal", "-shm"):
        Path(f"{get_default_cache_path()}{suffix}").unlink(missing_ok=True)
    return None


def get_default_cache_path() -> Path:
    """Return the path of the default answer cache."""
    return get_cache_directory() / "answers.sqlite"


def _close_before_fork() -> None:
    """Close every connection, since a child would inherit it without the parent's file locks."""
    _lock.acquire()
    for cache in _open_caches:
        cache.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release
    )
