"""The files of a `record` directory: their names, and the thread that appends to them."""

import logging
import os
import re
import secrets
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import partial
from math import inf
from multiprocessing.util import Finalize
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from llmrank.core.errors import InputError
from llmrank.core.fork import per_process
from llmrank.core.storage import format_json_line

MAX_QUEUED_CHARACTERS = 200_000_000
MAX_REMEMBERED_RECORDS = 100_000
FLUSH_TIMEOUT_SECONDS = 10.0
# The writer shares the GIL with the query, so it starts after the query has returned.
WRITE_DELAY_SECONDS = 0.02
_WARNING_INTERVAL_SECONDS = 60.0

TIMESTAMP_FORMAT = "%Y%m%dT%H%M%S.%fZ"
_NAME_PATTERN = re.compile(r"recorded-(\d{8}T\d{6}\.\d{6}Z)-")

RecordBuilder = Callable[[], dict[str, Any] | None]  # None means that there is nothing to write

logger = logging.getLogger("llmrank")


def parse_recorded_timestamp(path: str | os.PathLike[str]) -> str | None:
    """Return the creation time in the name of `path`, or None if it is not a recorded file."""
    match = _NAME_PATTERN.match(Path(path).name)
    return match[1] if match else None


def create_record_directory(directory: Path) -> None:
    """Create `directory`. Raises `InputError` unless a file can be created in it."""
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"record must be a writable directory, not {directory}: {cause}") from None


class _RecordedFile:
    """This process's file in `directory`. A new one starts each day, or if it is removed."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._path: Path | None = None
        self._date: date | None = None
        self._judged_counts: OrderedDict[int, int] = OrderedDict()  # by `_hash_input`

    def append_records(self, records: Iterable[dict[str, Any]]) -> None:
        """Append those `records` that judge more than any in the file with the same input."""
        path, lines = self._resolve_path(), []
        new_counts: dict[int, int] = {}  # they count only once the write has succeeded
        for record in records:
            key = _hash_input(record)
            known_count = new_counts.get(key) or self._judged_counts.get(key, 0)
            judged_count = sum(candidate["judged"] for candidate in record["candidates"])
            if judged_count > known_count:
                lines.append(format_json_line(record).encode(errors="replace"))
            new_counts[key] = max(judged_count, known_count)
        if lines:
            self._append_bytes(path, b"".join(lines))
        for key, judged_count in new_counts.items():
            self._judged_counts[key] = judged_count
            self._judged_counts.move_to_end(key)
        while len(self._judged_counts) > MAX_REMEMBERED_RECORDS:
            self._judged_counts.popitem(last=False)

    def _resolve_path(self) -> Path:
        now = datetime.now(UTC)
        if not (self._path and self._date == now.date() and self._path.exists()):
            name = f"recorded-{now:{TIMESTAMP_FORMAT}}-{secrets.token_hex(4)}.jsonl"
            self._directory.mkdir(0o700, parents=True, exist_ok=True)
            self._path, self._date = self._directory / name, now.date()
            self._judged_counts.clear()
        return self._path

    def _append_bytes(self, path: Path, data: bytes) -> None:
        """Append all of `data` or none of it, so that only a file's last line can be torn."""
        with open(path, "ab", 0, opener=partial(os.open, mode=0o600)) as file:
            original_size = file.tell()
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                self._path = None  # if the truncation fails too, the next record gets a new file
                file.truncate(original_size)
                self._path = path
                raise


def _hash_input(record: dict[str, Any]) -> int:
    """Hash what the model was asked in `record`, whatever the order of the candidates."""
    passages = frozenset(candidate["text"] for candidate in record["candidates"])
    return hash((passages, *(record[key] for key in ("query", "model", "method", "prompt_hash"))))


@dataclass(frozen=True)
class QueuedRecord:
    """A record that `build` returns, for `directory`.

    Attributes:
        size: Roughly how many characters it keeps in memory.
        queued_at: When it was queued, by `time.monotonic`.
        finished: Completes once the record has been written or dropped.
    """

    directory: Path
    build: RecordBuilder
    size: int
    queued_at: float = field(default_factory=time.monotonic)
    finished: Future[None] = field(default_factory=Future)


class RecordWriter:
    """Builds and writes records in a thread, in order. No method raises, and a loss is logged."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._queue: list[QueuedRecord] = []  # a record stays until it is written
        self._queued_size = self._dropped_count = self._reported_count = 0
        self._has_thread = False
        self._files: dict[Path, _RecordedFile] = {}
        self._is_urgent = False  # whether the write delay is skipped
        self._warned_at, self._drop_cause = -inf, ""

    def submit_record(self, record: QueuedRecord, is_urgent: bool) -> tuple[Future[None], float]:
        """Queue `record`, or drop it if the queue is full.

        Returns:
            A future that completes once all earlier records are written, and if `is_urgent`, this
            one too; and for how many seconds the oldest unwritten record has been queued.
        """
        record.finished.set_running_or_notify_cancel()  # so that no waiter can cancel it
        with self._condition:
            if self._queue and self._queued_size + record.size > MAX_QUEUED_CHARACTERS:
                self._count_drops(1, "the disk is too slow, and the queue is full")
                return _COMPLETED, 0.0
            if not self._start_thread():
                return _COMPLETED, 0.0
            previous = self._queue[-1].finished if self._queue else _COMPLETED
            self._is_urgent = is_urgent or bool(self._queue)
            self._queue.append(record)
            self._queued_size += record.size
            self._condition.notify()
            lag_seconds = record.queued_at - self._queue[0].queued_at
        return record.finished if is_urgent else previous, lag_seconds

    def flush_records(self) -> None:
        """Block until the queued records are written, for at most `FLUSH_TIMEOUT_SECONDS`."""
        with self._condition:
            futures = [record.finished for record in self._queue]
            self._is_urgent = True
            self._condition.notify()
        if unwritten := wait(futures, FLUSH_TIMEOUT_SECONDS).not_done:
            logger.warning("%d records are not written yet: the disk is too slow", len(unwritten))
        with self._condition:
            self._report_drops()

    def _start_thread(self) -> bool:
        if not self._has_thread:
            thread = threading.Thread(target=self._write_queue, name="llmrank-record", daemon=True)
            try:
                thread.start()
            except RuntimeError as error:
                self._count_drops(1, str(error))
                return False
            Finalize(None, self.flush_records, exitpriority=0)  # `atexit`, and in workers too
            self._has_thread = True
        return True

    def _write_queue(self) -> None:
        while True:
            self._write_batch()

    def _write_batch(self) -> None:
        """Write all queued records together: under load, each system call waits for the GIL."""
        with self._condition:
            self._condition.wait_for(lambda: self._queue)
            self._condition.wait_for(lambda: self._is_urgent, WRITE_DELAY_SECONDS)
            batch = list(self._queue)
        records_by_directory = defaultdict(list)
        for record in batch:
            with self._drop_on_error(1, record.directory):
                if fields := record.build():
                    records_by_directory[record.directory].append(fields)
        for directory, records in records_by_directory.items():
            with self._drop_on_error(len(records), directory):
                self._files.setdefault(directory, _RecordedFile(directory)).append_records(records)
        with self._condition:
            del self._queue[: len(batch)]
            self._queued_size -= sum(record.size for record in batch)
        for record in batch:
            record.finished.set_result(None)

    @contextmanager
    def _drop_on_error(self, record_count: int, directory: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # its message could quote a document, unless it is an OSError
            cause = getattr(error, "strerror", None) or type(error).__name__
            with self._condition:
                self._count_drops(record_count, f"cannot write to {directory}: {cause}")

    def _count_drops(self, record_count: int, cause: str) -> None:
        self._dropped_count, self._drop_cause = self._dropped_count + record_count, cause
        if time.monotonic() - self._warned_at >= _WARNING_INTERVAL_SECONDS:
            self._report_drops()

    def _report_drops(self) -> None:
        if self._dropped_count > self._reported_count:
            self._reported_count, self._warned_at = self._dropped_count, time.monotonic()
            logger.warning("dropped records: %d so far (%s)", self._dropped_count, self._drop_cause)


_COMPLETED: Future[None] = Future()
_COMPLETED.set_result(None)


class _ProcessState:
    @per_process
    def writer(self) -> RecordWriter:
        """A forked child has its own, so it writes none of the records that its parent queued."""
        return RecordWriter()


_process_state = _ProcessState()


def get_record_writer() -> RecordWriter:
    """Return this process's writer."""
    return _process_state.writer


def flush_records() -> None:
    """Block until this process's queued records are written."""
    get_record_writer().flush_records()
