"""A job's record of the requests that it has queued, and of the batches that hold them."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from llmrank.core.errors import (
    ContentFilterError,
    ContextLengthExceededError,
    ForbiddenError,
    JudgementError,
    LLMRankError,
)
from llmrank.core.keys import dump_request, load_request
from llmrank.core.operations import Request
from llmrank.jobs.state import JobState

_MAX_ATTEMPTS = 4  # batches in which one request may fail or expire
_IS_QUEUED = "batch IS NULL AND reply IS NULL AND error IS NULL"
# The stored prefixes of the errors that a judge recovers from. A replay raises the first class.
_ERROR_CLASSES_BY_PREFIX: dict[str, tuple[type[LLMRankError], ...]] = {
    "content_filter: ": (ContentFilterError, ForbiddenError),
    "context_length: ": (ContextLengthExceededError,),
}


class Batch(NamedTuple):
    """A batch that was, or is about to be, submitted.

    Attributes:
        token: llmrank's own identifier, which exists before the submission.
        id: The provider's identifier, or None until it has been received.
        client_identity: The identity of the client that the requests are for.
        created_at: The Unix time just before the submission.
        request_count: The number of requests.
    """

    token: str
    id: str | None
    client_identity: str
    created_at: float
    request_count: int


class BatchStore:
    """The batch tables of a job's `state`. A request's `key` is that of its cached answer.

    A queued request enters an open batch, and leaves it with a reply or an error, or is requeued.
    """

    def __init__(self, state: JobState) -> None:
        self._state, self._execute = state, state.database.execute

    def get_outcome(self, key: str) -> str | LLMRankError | None:
        """Return the stored reply or the error of the request `key`, or None if it has neither."""
        rows = self._execute("SELECT reply, error FROM requests WHERE key = ?", [key])
        reply, cause = next(rows, (None, None))
        return reply or (_load_error(cause) if cause else None)

    def queue_request(self, key: str, client_identity: str, request: Request) -> None:
        """Queue `request` under `key`, for the next batch of `client_identity`, unless it is."""
        self._execute(
            "INSERT OR IGNORE INTO requests (key, model, request, bound) VALUES (?, ?, ?, 0)",
            (key, client_identity, dump_request(request)),
        )

    def iter_queued(self, client_identity: str, max_count: int) -> Iterator[tuple[str, Request]]:
        """Yield up to `max_count` queued requests of `client_identity`, with their keys."""
        statement = f"SELECT key, request FROM requests WHERE model = ? AND {_IS_QUEUED} LIMIT ?"
        rows = self._execute(statement, (client_identity, max_count))
        return ((key, load_request(request_json)) for key, request_json in rows)

    def has_queued(self) -> bool:
        """Return whether any request is queued."""
        return bool(self._execute(f"SELECT 1 FROM requests WHERE {_IS_QUEUED}").fetchone())

    def delete_queued(self) -> None:
        """Delete the queued requests."""
        self._execute(f"DELETE FROM requests WHERE {_IS_QUEUED}")

    def delete_unbatched(self) -> None:
        """Delete every request that is not in an open batch, with its reply or error."""
        self._execute("DELETE FROM requests WHERE batch IS NULL")

    def open_batch(
        self, token: str, client_identity: str, keys: list[str], reserved_cost: float
    ) -> None:
        """Move the requests `keys` into the new batch `token`, which holds `reserved_cost`."""
        row = token, client_identity, time.time(), len(keys), reserved_cost
        self._execute("INSERT INTO batches VALUES (?, NULL, ?, ?, ?, ?)", row)
        self._state.database.executemany(
            "UPDATE requests SET batch = ? WHERE key = ?", ((token, key) for key in keys)
        )

    def set_batch_id(self, token: str, batch_id: str) -> None:
        """Record the provider's `batch_id` for the batch `token`."""
        self._execute("UPDATE batches SET id = ? WHERE token = ?", (batch_id, token))

    def get_batch_ids(self) -> set[str]:
        """Return the provider's ids of all the job's batches, open or closed."""
        return {row[0] for row in self._execute("SELECT id FROM batches")}

    def list_open_batches(self) -> list[Batch]:
        """Return the batches whose results have not been collected."""
        rows = self._execute("SELECT token, id, model, created, size FROM batches WHERE size > 0")
        return list(map(Batch._make, rows))

    def iter_batch_requests(self, token: str) -> Iterator[Request]:
        """Yield the unanswered requests of the batch `token`."""
        rows = self._execute("SELECT request FROM requests WHERE batch = ?", [token])
        return (load_request(request_json) for (request_json,) in rows)

    def get_unanswered_request(self, token: str, key: str) -> Request | None:
        """Return the request `key` if it still awaits its result from the batch `token`."""
        statement = "SELECT request FROM requests WHERE key = ? AND batch = ?"
        row = self._execute(statement, (key, token)).fetchone()
        return load_request(row[0]) if row else None

    def store_reply(self, key: str, reply: str, cost: float | None) -> None:
        """Store the `reply` to the request `key`, and add its `cost` to the ledger."""
        with self._state.begin_transaction():
            statement = "UPDATE requests SET batch = NULL, request = '', reply = ? WHERE key = ?"
            self._execute(statement, (reply, key))
            self._state.ledger.settle_cost(0.0, cost)

    def store_error(self, key: str, error: LLMRankError) -> None:
        """Record that the request `key` failed permanently, with `error`."""
        prefixes = _ERROR_CLASSES_BY_PREFIX.items()
        prefix = next((prefix for prefix, classes in prefixes if isinstance(error, classes)), "")
        cause = f"{prefix}{error}"
        self._execute("UPDATE requests SET batch = NULL, error = ? WHERE key = ?", (cause, key))

    def close_batch(self, token: str, was_attempted: bool) -> None:
        """Requeue the unanswered requests of the batch `token`, and release its reservation.

        If the provider ran it, `was_attempted` counts it toward each request's attempt limit.
        """
        cause = f"the request failed or expired in {_MAX_ATTEMPTS} batches"
        [(reserved_cost,)] = self._execute("SELECT reserved FROM batches WHERE token = ?", [token])
        with self._state.begin_transaction():
            self._execute("UPDATE batches SET size = 0, reserved = 0 WHERE token = ?", [token])
            self._execute(
                "UPDATE requests SET batch = NULL, tries = tries + ?1, "
                "error = CASE WHEN tries + ?1 >= ?2 THEN ?3 END WHERE batch = ?4",
                (was_attempted, _MAX_ATTEMPTS, cause, token),
            )
        # After the commit: a shared ledger is another file, and must never be credited twice.
        self._state.ledger.settle_cost(reserved_cost, 0.0)


def _load_error(cause: str) -> LLMRankError:
    for prefix, (error_class, *_) in _ERROR_CLASSES_BY_PREFIX.items():
        if cause.startswith(prefix):
            return error_class(cause.removeprefix(prefix))
    return JudgementError(cause)
