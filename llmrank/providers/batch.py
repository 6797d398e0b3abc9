"""The providers' Batch APIs, behind one interface."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Container, Iterator
from datetime import datetime

from llmrank.core.client import Client
from llmrank.core.errors import FatalError, InputError
from llmrank.providers.hosted import Hosted
from llmrank.providers.registry import JsonObject

BatchResult = tuple[str, int, object]  # a request's key, its HTTP status, and the response's body

_MAX_CLOCK_SKEW_SECONDS = 300
_OPENAI_ENDPOINT = "/v1/chat/completions"
_ANTHROPIC_ERROR_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class BatchRejectedError(FatalError):
    """The provider ran none of a batch."""


class QueueFullError(BatchRejectedError):
    """The batch would have exceeded the account's limit on queued tokens."""


class BatchAPI(ABC):
    """The Batch API of `client`'s provider. Its calls raise the errors of `Hosted.call_sdk`.

    Attributes:
        max_request_count: The maximum number of requests in one batch.
        max_bytes: The maximum size of one batch.
        path: The URL path of the batches.
    """

    max_request_count: int
    max_bytes = 50_000_000  # an upload is held in memory. OpenAI allows 200 MB, and Anthropic 256.
    path: str

    def __init__(self, client: Hosted) -> None:
        self.client = client

    @abstractmethod
    def encode_request(self, key: str, body: JsonObject) -> bytes:
        """Return the line of a batch that sends `body`, and whose result will carry `key`."""

    @abstractmethod
    async def submit_batch(self, lines: list[bytes], token: str) -> str:
        """Submit the batch of `lines`, tagged with the unique `token`, and return its id."""

    @abstractmethod
    async def find_batch(
        self, token: str, since: float, size: int, known_ids: Container[str]
    ) -> str | None:
        """Return the id of a batch that was submitted just before a crash, or None.

        Args:
            token: The token that was passed to `submit_batch`.
            since: The Unix time just before the submission.
            size: The number of requests in the batch.
            known_ids: The ids of batches that are already accounted for.
        """

    @abstractmethod
    async def fetch_results(self, batch_id: str) -> AsyncIterator[BatchResult] | None:
        """Return the results of `batch_id`, or None while it is running.

        Expired and cancelled requests have no result.

        Raises:
            BatchRejectedError: The provider ran none of the batch.
        """

    async def _list_batches(self, cursor_parameter: str) -> AsyncIterator[JsonObject]:
        """Yield the account's batches, newest first."""
        query: JsonObject = {"limit": 100}
        while page := await self.client.call_api("get", self.path, query=query):
            for batch in page["data"]:
                yield batch
            if not page.get("has_more"):
                return
            query[cursor_parameter] = page["data"][-1]["id"]

    async def _download_rows(self, path: str) -> Iterator[JsonObject]:
        content = await self.client.call_api("get", path, bytes)
        return (json.loads(line) for line in io.BytesIO(content) if line.strip())


class OpenAIBatches(BatchAPI):
    """OpenAI's Batch API."""

    max_request_count = 50_000
    path = "/batches"

    def encode_request(self, key: str, body: JsonObject) -> bytes:
        """Return a line of the input file."""
        line = {"custom_id": key, "method": "POST", "url": _OPENAI_ENDPOINT, "body": body}
        return json.dumps(line).encode()

    async def submit_batch(self, lines: list[bytes], token: str) -> str:
        """Upload the input file, and create the batch."""
        upload, headers = ("llmrank.jsonl", b"\n".join(lines)), self.client.connection.extra_headers
        file = await self.client.call_sdk(
            lambda sdk: sdk.files.create(file=upload, purpose="batch", extra_headers=headers)
        )
        body = {
            "input_file_id": file.id,
            "endpoint": _OPENAI_ENDPOINT,
            "completion_window": "24h",
            "metadata": {"llmrank": token},
        }
        return str((await self.client.call_api("post", self.path, body=body))["id"])

    async def find_batch(
        self, token: str, since: float, size: int, known_ids: Container[str]
    ) -> str | None:
        """Match `token` in the batches' metadata."""
        async for batch in self._list_batches("after"):
            if (batch.get("metadata") or {}).get("llmrank") == token:
                return str(batch["id"])
            if batch["created_at"] < since - _MAX_CLOCK_SKEW_SECONDS:
                break
        return None

    async def fetch_results(self, batch_id: str) -> AsyncIterator[BatchResult] | None:
        """Download the output file and the error file."""
        batch = await self.client.call_api("get", f"{self.path}/{batch_id}")
        if batch["status"] == "failed":
            errors = (batch.get("errors") or {}).get("data") or []
            reasons = "; ".join(
                f"{error.get('code')}: {error.get('message')}" for error in errors[:3]
            )
            error_class = (
                QueueFullError if "token_limit_exceeded" in reasons else BatchRejectedError
            )
            raise error_class(f"the batch {batch_id} failed: {self.client.redact_secrets(reasons)}")
        if batch["status"] not in ("completed", "expired", "cancelled"):
            return None
        return self._download_results([batch.get("output_file_id"), batch.get("error_file_id")])

    async def _download_results(self, file_ids: list[str | None]) -> AsyncIterator[BatchResult]:
        for file_id in filter(None, file_ids):
            for row in await self._download_rows(f"/files/{file_id}/content"):
                if response := row.get("response"):
                    yield row["custom_id"], response["status_code"], response.get("body")


class AnthropicBatches(BatchAPI):
    """Anthropic's Message Batches API."""

    max_request_count = 100_000
    path = "/v1/messages/batches"

    def encode_request(self, key: str, body: JsonObject) -> bytes:
        """Return an element of the batch's `requests`."""
        return json.dumps({"custom_id": key, "params": body}).encode()

    async def submit_batch(self, lines: list[bytes], token: str) -> str:
        """Create the batch. The API has no field for `token`."""
        body = {"requests": list(map(json.loads, lines))}
        return str((await self.client.call_api("post", self.path, body=body))["id"])

    async def find_batch(
        self, token: str, since: float, size: int, known_ids: Container[str]
    ) -> str | None:
        """Match by time and size. A wrong match is harmless: only known keys are read."""
        async for batch in self._list_batches("after_id"):
            created_at = datetime.fromisoformat(batch["created_at"]).timestamp()
            if created_at < since - _MAX_CLOCK_SKEW_SECONDS:
                break
            if batch["id"] not in known_ids and sum(batch["request_counts"].values()) == size:
                return str(batch["id"])
        return None

    async def fetch_results(self, batch_id: str) -> AsyncIterator[BatchResult] | None:
        """Download from the batch's `results_url`."""
        batch = await self.client.call_api("get", f"{self.path}/{batch_id}")
        has_ended = batch["processing_status"] == "ended"
        return self._download_results(batch["results_url"]) if has_ended else None

    async def _download_results(self, url: str) -> AsyncIterator[BatchResult]:
        for row in await self._download_rows(url):
            result = row["result"]
            if result["type"] == "succeeded":
                yield row["custom_id"], 200, result["message"]
            elif result["type"] == "errored":
                error = result["error"]["error"]
                yield row["custom_id"], _ANTHROPIC_ERROR_STATUSES.get(error["type"], 500), error


def create_batch_api(client: Client) -> BatchAPI:
    """Return the Batch API of `client`, or raise `InputError` if it has no supported one."""
    api_classes: dict[str, Callable[[Hosted], BatchAPI]] = {
        "openai": OpenAIBatches,
        "anthropic": AnthropicBatches,
    }
    if isinstance(client, Hosted) and (api_class := api_classes.get(client.name.partition(":")[0])):
        return api_class(client)
    raise InputError(
        f"{client.name} has no Batch API that llmrank can use: `batch` needs openai: or anthropic:"
    )
