"""The answer cache as middleware, so that no answer is paid for twice."""

import logging
import sqlite3
from contextlib import suppress

from llmrank.core.context import AnswerStore, Call, Send
from llmrank.core.errors import JudgementError
from llmrank.core.keys import compute_answer_key, dump_response, load_response
from llmrank.core.operations import Response, Scores, mark_rotation
from llmrank.core.usage import Usage

logger = logging.getLogger("llmrank")


class Cache:
    """Middleware that validates responses, and keeps them in `store` or else in the job's store.

    Every response is validated once, with or without a store: a new one before it is stored, and a
    stored one before it is served. An I/O error in `store` is logged once, and the call continues.
    An I/O error in a job's store is raised, since that store is the job's state.
    """

    def __init__(self, store: AnswerStore | None) -> None:
        self._store = store
        self._has_warned = False

    async def __call__(self, call: Call, send: Send) -> Response:
        """Return the stored response to `call`, or else send it and store its response."""
        job = call.policy.job
        stores = list(filter(None, (self._store, job.answers if job else None)))
        request = call.original_request or call.request
        key = compute_answer_key(call.client.identity, request) if stores else ""
        for store in stores:
            if response := self._read_response(store, key, call):
                call.mark_cached()
                if job:
                    cost = call.compute_cost(call.request, response)
                    usage = Usage(1, 0, 0, response.input_tokens, response.output_tokens, cost)
                    job.reused_usage.add_in_place(usage)
                return response
        response = mark_rotation(call.request, await send(call))
        call.validate_response(response)
        is_degraded = isinstance(response, Scores) and response.warnings
        if stores and not is_degraded and not (job and job.dry_run):
            self._write_response(stores, key, call.client.name, dump_response(response))
        return response

    def _read_response(self, store: AnswerStore, key: str, call: Call) -> Response | None:
        try:
            serialized_response = store.get(key)
        except (sqlite3.Error, OSError) as error:
            self._handle_store_error(store, error)
            return None
        with suppress(JudgementError, ValueError, TypeError, KeyError):  # invalid, or corrupt
            if serialized_response is not None:
                response = load_response(call.request, serialized_response)
                call.validate_response(response)
                return response
        return None

    def _write_response(
        self, stores: list[AnswerStore], key: str, model: str, serialized_response: str
    ) -> None:
        """Write to the first of `stores` that is writable."""
        for store in stores:
            try:
                return store.put(key, model, serialized_response)
            except (sqlite3.Error, OSError) as error:
                self._handle_store_error(store, error)
        return None

    def _handle_store_error(self, store: AnswerStore, error: Exception) -> None:
        if store is not self._store:
            raise error
        if not self._has_warned:
            logger.warning("continuing without the cache, which cannot be used: %s", error)
        self._has_warned = True
