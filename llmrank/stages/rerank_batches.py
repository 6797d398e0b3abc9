"""Splits and truncates one query's documents until a rerank API accepts them."""

import re
from collections.abc import Awaitable, Callable
from math import ceil

from llmrank.core.context import QueryContext
from llmrank.core.errors import ContextLengthExceededError, RequestRejectedError
from llmrank.core.operations import Response, ScoreRequest, Scores
from llmrank.core.threads import run_in_new_thread
from llmrank.core.truncation import move_long_fields_last, truncate_fields
from llmrank.core.usage import Usage
from llmrank.middleware.pipeline import ClientPipeline

_SIZE_ERROR_PATTERN = re.compile(
    r"too.(many|large|long|big)|batch size \d+ >"
    r"|(at most|more than|less than|max\w*|limit|exceed\w*)\D{0,40}\d|exceed\w*.{0,40}(limit|max)"
)
_TEXT_UNIT_PATTERN = re.compile(r"token|byte|char|word")
_MIN_TEXT_TOKENS, _MAX_TRUNCATED_TEXT_TOKENS = 32, 12_000
# A longer passage may exceed what the server reads, which then drops its end without an error.
_SELF_HOSTED_SAFE_CHARACTERS, _HOSTED_SAFE_CHARACTERS = 1000, 12_000


class BatchScorer:
    """Scores the documents of one query. The limits that it learns apply to no other query.

    Args:
        model: The client, behind its middleware.
        context: The query.
        usage: Receives the calls, rounds and truncations.
        validate_response: Raises `JudgementError` unless a response answers its request.
    """

    def __init__(
        self,
        model: ClientPipeline,
        context: QueryContext,
        usage: Usage,
        validate_response: Callable[[ScoreRequest, Scores], object],
    ) -> None:
        self.model, self.context, self.usage = model, context, usage
        self._validate_response = validate_response
        self._batch_size = model.client.profile.max_documents_per_request
        self._max_tokens: int | None = None  # of the query, and of each document
        self._accepted_probes: set[ScoreRequest] = set()

    async def score_documents(self) -> list[Scores]:
        """Return the response to each consecutive batch of the documents.

        Raises:
            JudgementError: A call failed, or the server rejects even the smallest request.
            FatalError: No call can succeed.
        """
        passages = [self._reorder_fields(document.passage) for document in self.context.documents]
        query, sent_texts, batches = self.context.query, list[str](), list[Scores]()
        while batch := passages[len(sent_texts) : len(sent_texts) + self._batch_size]:
            request = ScoreRequest(query, await self._truncate_batch(batch))
            try:
                batches.append(await self._send_request(request))
                sent_texts += request.documents
            except RequestRejectedError as error:
                await self._reduce_limits(request, error)
                if (truncated_query := self._truncate_text(query)) != query:
                    # Scores for different query texts are not comparable.
                    query, sent_texts, batches = truncated_query, [], []
        self.usage.cuts += query != self.context.query
        self.usage.cuts += sum(map(str.__ne__, passages, sent_texts))
        return batches

    def _reorder_fields(self, passage: str) -> str:
        is_hosted = not self.model.client.profile.self_hosted
        safe_length = _HOSTED_SAFE_CHARACTERS if is_hosted else _SELF_HOSTED_SAFE_CHARACTERS
        return move_long_fields_last(passage) if len(passage) > safe_length else passage

    async def _truncate_batch(self, passages: list[str]) -> tuple[str, ...]:
        if self._max_tokens is None:
            return tuple(map(str, passages))
        # Tokenizing on the event loop would delay other queries.
        return await run_in_new_thread(lambda: tuple(map(self._truncate_text, passages)))

    def _truncate_text(self, text: str) -> str:
        if self._max_tokens is not None:
            tokenizer = self.model.client.tokenizer
            text = truncate_fields(text, self._max_tokens, tokenizer.count, tokenizer.truncate_text)
            text = tokenizer.truncate_text(text, self._max_tokens)
        return str(text)

    def _send_request(self, request: ScoreRequest) -> Awaitable[Scores]:
        def parse_response(response: Response) -> Scores:
            assert isinstance(response, Scores)
            self._validate_response(request, response)
            return response

        self.usage.rounds += 1
        return self.model.send_request(request, parse_response, self.context, self.usage)

    async def _reduce_limits(self, request: ScoreRequest, error: RequestRejectedError) -> None:
        """Lower the batch size or the token limit, or raise `error` if neither can help.

        Servers word their limits in many ways. So unless `error` states a document count, the
        longest document is sent alone, which shows whether it or the whole request is too large.
        """
        if not _is_size_error(error):
            raise error
        document_count, count_tokens = len(request.documents), self.model.client.tokenizer.count
        if stated_count := _parse_document_limit(error, document_count):
            self._batch_size = stated_count
            return
        longest_text = max(request.documents, key=count_tokens)
        probe = ScoreRequest(request.query, (longest_text,))
        if document_count > 1 and await self._is_accepted(probe):
            self._batch_size = ceil(document_count / 2)
            return
        longest_tokens = max(count_tokens(longest_text), count_tokens(request.query))
        if longest_tokens <= _MIN_TEXT_TOKENS:
            raise error
        self._max_tokens = min(2 * longest_tokens // 3, _MAX_TRUNCATED_TEXT_TOKENS)

    async def _is_accepted(self, probe: ScoreRequest) -> bool:
        if probe not in self._accepted_probes:
            try:
                await self._send_request(probe)
            except RequestRejectedError:
                return False
            self._accepted_probes.add(probe)
        return True


def _is_size_error(error: RequestRejectedError) -> bool:
    is_context_error = isinstance(error, ContextLengthExceededError)
    return is_context_error or bool(_SIZE_ERROR_PATTERN.search(error.server_message))


def _parse_document_limit(error: RequestRejectedError, document_count: int) -> int | None:
    """Return the limit below `document_count` that `error` states for a request, if any."""
    if _TEXT_UNIT_PATTERN.search(error.server_message):
        return None
    stated_counts = re.findall(r"(?:most|than|max\w*|limit)\D{0,30}(\d+)", error.server_message)
    return max((count for count in map(int, stated_counts) if count < document_count), default=None)
