"""A job's directory: its results, its cost ledger, and a working copy of its input."""

import hashlib
import json
import pickle
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout

from llmrank.core.answer_cache import AnswerCache
from llmrank.core.documents import Query
from llmrank.core.errors import InputError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.ledger import CostLedger, open_ledger
from llmrank.core.storage import open_database
from llmrank.jobs.task import StoredRecord
from llmrank.migrations.grades import reopen_ungraded_labels
from llmrank.migrations.jobs import JOB_STATE_MIGRATIONS, list_stored_identities, migrate_result_key

STATE_FILE_NAME = "state.sqlite"
SPOOL_FILE_NAME = "spool.sqlite"  # the pending queries, while the job runs on Ray

_FORMAT_1_SCHEMA = """
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO ledger VALUES (0);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE INDEX requests_by_batch ON requests (batch)"""
# Rebuilt by every run, in SQLite's temporary storage, which a crash cannot leave behind.
_TEMPORARY_SCHEMA = """
CREATE TEMP TABLE input (position INTEGER PRIMARY KEY, qid TEXT UNIQUE, key BLOB, query BLOB);
CREATE TEMP TABLE pending (position INTEGER PRIMARY KEY);
CREATE TEMP TABLE failures (position INTEGER PRIMARY KEY, cause TEXT)"""
_JOB_FILE_PATTERN = r"running|(state|answers|spool)\.sqlite(-wal|-shm|-journal|\.lock)?"
_PAGE_SIZE = 16  # queries


class JobState:
    """The stored state of a job. A query is addressed by its position in the input.

    A result's key hashes the job's fingerprint and the query's content, so a change to either
    never reuses an old result. The methods raise `sqlite3.Error` if the state cannot be written.

    Args:
        directory: The job's directory. It is created if it does not exist.
        max_cost: The limit of `ledger`, in US dollars.
        shared_ledger_path: A ledger file to use instead of the job's own ledger.
        exclusive: Whether to lock the directory. A process that assists the lock's holder does not.

    Raises:
        InputError: Another process holds the lock, or a newer release wrote the state.
        OSError: The state cannot be opened.
    """

    def __init__(
        self,
        directory: Path,
        max_cost: float | None = None,
        shared_ledger_path: Path | None = None,
        exclusive: bool = True,
    ) -> None:
        self.directory, self.shared_ledger_path = directory, shared_ledger_path
        with ExitStack() as resources:
            if exclusive:
                resources.enter_context(lock_job_directory(directory, "running the job"))
            self.database = open_database(
                directory / STATE_FILE_NAME, _FORMAT_1_SCHEMA, *JOB_STATE_MIGRATIONS
            )
            resources.enter_context(closing(self.database)).executescript(_TEMPORARY_SCHEMA)
            self.ledger = (
                resources.enter_context(open_ledger(shared_ledger_path, max_cost))
                if shared_ledger_path
                else CostLedger(self.database, max_cost)
            )
            self._resources = resources.pop_all()

    @cached_property
    def answers(self) -> AnswerCache:
        """The job's own answer store, for a reranker with no cache."""
        cache = AnswerCache(self.directory / "answers.sqlite")
        return self._resources.enter_context(closing(cache))

    def close(self, delete_files: bool = False) -> None:
        """Close the databases and release the lock. `delete_files` also removes the job's files."""
        self._resources.close()
        if delete_files:
            for path in self.directory.glob("*"):
                if re.fullmatch(_JOB_FILE_PATTERN, path.name):
                    path.unlink()
            with suppress(OSError):  # it also holds files of the user's
                self.directory.rmdir()

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield `database` in a transaction, which is committed unless the block raises."""
        self.database.execute("BEGIN")
        with self.database:
            yield self.database

    def load_input(
        self,
        queries: Iterable[Query],
        fingerprint: Fingerprint,
        get_key_texts: Callable[[Query], list[str]],
    ) -> int:
        """Read the whole input, before anything is paid for, and find the pending queries.

        Args:
            queries: The input.
            fingerprint: The job's. Results that an earlier release stored for it get current keys.
            get_key_texts: Validates a query, and returns what a model reads of its documents.

        Returns:
            The number of queries.

        Raises:
            InputError: A query is invalid, or repeats an id.
        """
        key_prefix = fingerprint.to_json().encode()
        legacy_identities = list_stored_identities(self.database, fingerprint)
        with self.begin_transaction() as database:
            for position, query in enumerate(queries):
                # Metadata is part of the key, because a stage may use it as features.
                metadata = ascii([document.metadata for document in query.documents])
                texts = (query.text, metadata, *get_key_texts(query))
                content = b"".join(b"%d:%s" % (len(text), text.encode()) for text in texts)
                key = hashlib.sha256(key_prefix + content).digest()
                for identity in legacy_identities:
                    migrate_result_key(database, identity, content, key)
                cursor = database.execute(
                    "INSERT OR IGNORE INTO input VALUES (?, ?, ?, ?)",
                    (position, ascii(query.id), key, pickle.dumps(query)),
                )
                if not cursor.rowcount:
                    raise InputError(f"query {position + 1} repeats the id {query.id!r}")
            reopen_ungraded_labels(database, fingerprint)
            database.execute(
                "INSERT INTO pending SELECT position FROM input LEFT JOIN results USING (key) "
                "WHERE final IS NOT 1"
            )
        return int(self.database.execute("SELECT count(*) FROM input").fetchone()[0])

    def count_pending(self) -> int:
        """Return the number of queries that this run has yet to process."""
        return int(self.database.execute("SELECT count(*) FROM pending").fetchone()[0])

    def iter_pending(self) -> Iterator[tuple[int, Query]]:
        """Yield the position and the query of each pending query, in input order."""
        next_position = 0
        while page := self.database.execute(
            "SELECT position, query FROM pending JOIN input USING (position) "
            "WHERE position >= ? ORDER BY position LIMIT ?",
            (next_position, _PAGE_SIZE),
        ).fetchall():
            yield from ((position, pickle.loads(query)) for position, query in page)
            next_position = page[-1][0] + 1

    def get_query(self, position: int) -> Query:
        """Return the query at `position`."""
        [(row,)] = self.database.execute("SELECT query FROM input WHERE position = ?", [position])
        return cast(Query, pickle.loads(row))

    def store_result(self, position: int, record: StoredRecord, is_final: bool) -> None:
        """Store the `record` of the query at `position`. Unless `is_final`, a rerun redoes it."""
        self.database.execute(
            "INSERT OR REPLACE INTO results SELECT key, ?, ? FROM input WHERE position = ?",
            (is_final, json.dumps(record), position),
        )
        self.database.execute("DELETE FROM pending WHERE position = ?", [position])

    def store_failure(self, position: int, cause: str) -> None:
        """Record, for this run only, that the query at `position` failed with `cause`."""
        cause = cause.encode(errors="replace").decode()
        self.database.execute("INSERT OR REPLACE INTO failures VALUES (?, ?)", (position, cause))
        self.database.execute("DELETE FROM pending WHERE position = ?", [position])

    def get_failures(self) -> dict[str, str]:
        """Return the cause of each failure in this run, by query id."""
        rows = self.database.execute(
            "SELECT query, cause FROM failures JOIN input USING (position)"
        )
        return {pickle.loads(query).id: cause for query, cause in rows}

    def iter_results(self) -> Iterator[tuple[Query, StoredRecord]]:
        """Yield each query that is neither pending nor failed with its record, in input order."""
        for query, record in self.database.execute(
            "SELECT query, record FROM input CROSS JOIN results USING (key) WHERE position NOT IN "
            "(SELECT position FROM failures UNION SELECT position FROM pending) ORDER BY position"
        ):
            yield pickle.loads(query), json.loads(record)

    def record_incomplete_output(self, file_name: str, digest: str, query_count: int) -> None:
        """Record that the job wrote `file_name`, with this `digest` and `query_count` queries."""
        self.database.execute(
            "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?)", (file_name, digest, query_count)
        )

    def get_incomplete_output(self, file_name: str) -> tuple[str, int] | None:
        """Return the digest and the query count recorded for `file_name`, or None."""
        statement = "SELECT digest, queries FROM attempts WHERE name = ?"
        return next(self.database.execute(statement, [file_name]), None)

    def count_echoes(self) -> tuple[float, float]:
        """Return how many stored comparisons repeated the presented order, and their total."""
        [(echo_count, comparison_count)] = self.database.execute(
            "SELECT total(json_extract(record, '$.echoes')), "
            "total(json_extract(record, '$.comparisons')) FROM input CROSS JOIN results USING (key)"
        )
        return echo_count, comparison_count


def get_job_directory(out: str | Path) -> Path:
    """Return the directory that holds the state of the job that writes `out`."""
    output_path = Path(out).expanduser()
    return output_path.with_name(f"{output_path.name}.job")


def lock_job_directory(directory: Path, activity: str) -> AbstractContextManager[object]:
    """Create and lock `directory`, and return a context manager that releases the lock.

    Raises `InputError`, which names the holder's `activity`, if another process holds the lock.
    """
    directory.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(directory / "running", thread_local=False).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another process is {activity} in {directory}") from None
