"""The base class of hosted models: the connection, its secrets and its errors."""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from llmrank.core.client import Client
from llmrank.core.errors import (
    FatalError,
    InputError,
    LLMRankError,
    RequestRejectedError,
    TransientError,
)
from llmrank.core.fork import per_process
from llmrank.core.operations import DecisionRequest, Operation, Reply, Request, Response
from llmrank.core.secrets import find_url_secrets, is_credential
from llmrank.core.threads import AsyncOnce
from llmrank.core.tokens import load_tokenizer
from llmrank.formats.schemas import remove_bounds
from llmrank.providers.connection_pool import SDKClient, ShardedConnectionPool, create_http_client
from llmrank.providers.custom import UserSDKClient
from llmrank.providers.endpoint import resolve_endpoint
from llmrank.providers.http_errors import SCHEMA_PATTERN, classify_http_error
from llmrank.providers.identity import select_keyed_values
from llmrank.providers.pricing import compute_list_price, get_pricing_id
from llmrank.providers.profiles import get_known_profile, set_reasoning_efforts
from llmrank.providers.redaction import redact_error_text
from llmrank.providers.registry import PROVIDERS, JsonObject

_REASONING_TOKEN_BUDGETS = {"medium": 8192, "high": 16_384, "xhigh": 32_768, "max": 32_768}
_MAX_TOKENS_FIELDS = ("max_tokens", "max_completion_tokens")
_RESERVED_BODY_FIELDS = ("model", "messages", "stream", "n", "query", "documents", "texts")
_OUTPUT_LIMIT_REACHED_PATTERN = re.compile(
    r"could not finish .* (max_tokens|output limit)|json_validate_failed"
)


@dataclass(frozen=True)
class Connection:
    """The user's options for a hosted model. All but the last are `Reranker` options.

    Attributes:
        base_url: The server's URL.
        api_key: The API key.
        context: The model's context length in tokens.
        tokenizer: The tiktoken encoding or Hugging Face model to count tokens with.
        reasoning: The reasoning effort.
        extra_body: Fields to merge into each request's body.
        extra_headers: Headers to add to each request.
        sdk: The user's own OpenAI or Anthropic client.
        score_scale: For a rerank API, whether its scores are "probability" or "logit".
        is_main_model: False for an auxiliary model, such as a fallback, on another server.
    """

    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    context: int | None = None
    tokenizer: str | None = None
    reasoning: str | None = None
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False)
    extra_headers: Mapping[str, str] | None = field(default=None, repr=False)
    sdk: SDKClient = None
    score_scale: str | None = None
    is_main_model: bool = True


class Hosted(Client, ABC):
    """A model behind an SDK. Bodies are plain JSON, so single calls and batches share them.

    A subclass implements one wire format. It sets `library`, the module that sends its requests,
    and implements the abstract methods.

    Args:
        provider: A key of `PROVIDERS`.
        model: The model's name at that provider.
        connection: The user's connection options.

    Raises:
        InputError: An option in `connection` is invalid.
    """

    library: ClassVar[str]

    def __init__(self, provider: str, model: str, connection: Connection | None = None) -> None:
        self.provider, self.model, self.name = PROVIDERS[provider], model, f"{provider}:{model}"
        self.connection = connection = connection or Connection()
        self.reasoning, self.extra_body = connection.reasoning, dict(connection.extra_body or {})
        if reserved_fields := [name for name in self.extra_body if name in _RESERVED_BODY_FIELDS]:
            raise InputError(
                f"extra_body cannot set {reserved_fields[0]!r}, which llmrank relies on"
            )
        self._user_sdk = UserSDKClient(connection.sdk) if connection.sdk else None
        self._default_headers = (
            self._user_sdk.default_headers
            if self._user_sdk
            else _read_environment_headers(self.library)
        )
        url = str(connection.sdk.base_url) if connection.sdk else connection.base_url
        self.endpoint = resolve_endpoint(
            self.provider, url, connection.api_key, connection.is_main_model
        )
        profile = get_known_profile(provider, model, self.endpoint.is_official)
        profile = replace(profile, context=connection.context or profile.context)
        if any(re.search(SCHEMA_PATTERN, name) for name in self.extra_body):
            profile = replace(profile, schema="never")  # the user constrains the reply instead
        efforts = (self.reasoning,) if self.reasoning else profile.reasoning
        self.profile = set_reasoning_efforts(profile, efforts)
        self.reasoning_token_budget = _REASONING_TOKEN_BUDGETS.get(
            self.reasoning or "", self.reasoning_token_budget
        )
        self.configured_context = self.profile.context  # before a server reports its own
        self._pricing_id = get_pricing_id(self.provider, self.endpoint.host)
        self._served_models: dict[str, str] = {}  # by deployment, and shared with copies
        self._load_once = AsyncOnce(self._load_resources)

    @cached_property
    def identity(self) -> str:
        """The model, the server and every option that can change an answer: see `identity.py`."""
        headers = select_keyed_values(self._default_headers, is_sdk_default=True)
        headers |= select_keyed_values(self.connection.extra_headers or {}, is_sdk_default=False)
        sdk_query = self._user_sdk.default_query if self._user_sdk else {}
        query = select_keyed_values(sdk_query, is_sdk_default=True)
        options = [self.reasoning, self.extra_body, headers, *filter(None, [query])]
        digest = hashlib.sha256(json.dumps(options, sort_keys=True).encode()).hexdigest()[:16]
        return f"{self.name} {self.endpoint.digest}" + (f" {digest}" if any(options) else "")

    async def prepare(self) -> None:
        """Import the SDK, and load the price list and the tokenizer, once."""
        await self._load_once()

    def _load_resources(self) -> None:
        """Importing an SDK takes up to a second, which must not count towards a call's timeout."""
        import_module(self.library)
        with suppress(FatalError):  # a dry run needs no key
            _ = self._user_sdk or self._connection_pool
        self.cost(Request(""), Reply())
        # On other servers OpenAI's encoding is not the model's, and is not worth a download.
        uses_openai_encoding = self.provider.has_compatible_servers and self.endpoint.is_official
        if name := self.connection.tokenizer or ("o200k_base" if uses_openai_encoding else None):
            self.tokenizer = load_tokenizer(name)

    @per_process
    def _connection_pool(self) -> ShardedConnectionPool:
        return ShardedConnectionPool(self._create_scoped_sdk)

    def _create_scoped_sdk(self) -> SDKClient:
        """Return a new client, without the environment's headers if they are another server's."""
        sdk = self._create_sdk()
        if self._default_headers and not self._owns_environment_headers():
            # The SDKs read their variable for every client, and have no option to prevent that.
            sdk._custom_headers = {
                name: value
                for name, value in sdk._custom_headers.items()
                if self._default_headers.get(name) != value
            }
        return sdk

    def _owns_environment_headers(self) -> bool:
        """They belong to the server in the SDK's URL variable, or else go where its key goes."""
        if self.name.partition(":")[0] != self.library:
            return False
        if variable_url := os.environ.get(self.provider.url_variable):
            return urlsplit(variable_url).netloc == urlsplit(self.endpoint.url or "").netloc
        return self.endpoint.is_trusted

    @abstractmethod
    def _create_sdk(self) -> SDKClient:
        """Return a new async client, for one shard of the connection pool."""

    def _get_sdk_options(self) -> JsonObject:
        """Return the options for any SDK. Retries and timeouts are left to llmrank's middleware."""
        http_client = create_http_client(
            import_module(self.library).DefaultAsyncHttpxClient, auth=self.endpoint.auth
        )
        return {"max_retries": 0, "timeout": None, "http_client": http_client}

    def get_http_options(self) -> JsonObject:
        """Return the headers and authentication for a request that httpx2 sends with no SDK."""
        headers = {
            "Authorization": f"Bearer {self._get_api_key()}",
            **(self.connection.extra_headers or {}),
        }
        return {"headers": headers, "auth": self.endpoint.auth}

    def _get_api_key(self) -> str:
        if self.endpoint.is_official and not self.endpoint.api_key:
            variable = self.provider.key_variables[0]
            raise FatalError(f"{self.name} needs a key: set {variable} or pass api_key")
        return self.endpoint.api_key or "none"

    @abstractmethod
    async def _post_request(self, request: Operation, body: JsonObject) -> Any:
        """Send `body` to the API that serves `request`, and return the response's JSON."""

    @abstractmethod
    def _build_base_body(self, request: Operation) -> JsonObject:
        """Return the JSON body for `request`, without `extra_body`."""

    @abstractmethod
    def _parse_body(self, request: Operation, response: Any) -> Response:
        """Return the response to `request` that the JSON body `response` holds."""

    def _get_schema(self, request: Request) -> JsonObject | None:
        """Return the JSON schema of `request` as the model accepts it, or None to send none."""
        if not request.schema or self.profile.schema == "never":
            return None
        schema: JsonObject = json.loads(request.schema)
        return schema if self.profile.schema_bounds else remove_bounds(schema)

    def apply_output_limit(self, request: Operation) -> Operation:
        """Prefer a limit in `extra_body`: it is the one sent, so the cost cap must reserve it."""
        limits = [self.extra_body[name] for name in _MAX_TOKENS_FIELDS if name in self.extra_body]
        return (
            replace(request, max_tokens=max(limits))
            if limits
            else super().apply_output_limit(request)
        )

    def build_body(self, request: Operation) -> JsonObject:
        """Return the JSON body for `request`, with `extra_body` merged in."""
        body = self._build_base_body(request)
        if any(name in self.extra_body for name in _MAX_TOKENS_FIELDS):
            body = {name: value for name, value in body.items() if name not in _MAX_TOKENS_FIELDS}
        return _merge_recursively(body, self.extra_body)

    async def call_sdk(self, operation: Callable[[SDKClient], Any], prompt: str = "") -> Any:
        """Return the result of `operation(sdk)`, which sends `prompt`.

        Raises:
            LLMRankError: The call failed. The SDK's exception holds the key, so it is not chained.
        """
        try:
            if self._user_sdk:
                return await self._user_sdk.call_sdk(operation)
            with self._connection_pool.acquire_sdk() as sdk:
                return await operation(sdk)
        except LLMRankError:
            raise
        except Exception as error:
            converted_error = self._convert_sdk_error(error, prompt)
        raise converted_error

    async def call_api(
        self,
        method: Literal["get", "post"],
        path: str,
        cast_to: type = object,
        query: JsonObject | None = None,
        prompt: str = "",
        **arguments: object,
    ) -> Any:
        """Return the response to an HTTP request with `extra_headers`. Raises as `call_sdk` does.

        Args:
            method: The HTTP method.
            path: The URL, or its path under the base URL.
            cast_to: `object` for parsed JSON, or `bytes`.
            query: The query parameters.
            prompt: The text that is sent.
            **arguments: Other arguments of the SDK's `method`, such as `body`.
        """
        options = {"headers": dict(self.connection.extra_headers or {}), "params": query or {}}
        return await self.call_sdk(
            lambda sdk: getattr(sdk, method)(path, cast_to=cast_to, options=options, **arguments),
            prompt,
        )

    async def _send_request(self, request: Operation) -> Any:
        """Return a `Reply` for a `Request`, and `Scores` for the other operations."""
        try:
            response = await self._post_request(request, self.build_body(request))
        except RequestRejectedError as error:
            if _OUTPUT_LIMIT_REACHED_PATTERN.search(error.server_message):
                # Reasoning used up the output token limit, and those tokens are billed.
                return Reply("", 0, request.max_tokens, truncated=True)
            raise
        return self.parse_response(request, response)

    complete = decide = score = _send_request

    def parse_response(self, request: Operation, response: object) -> Response:
        """Parse the JSON `response` to `request`, or raise `TransientError` if it is malformed."""
        try:
            return self._parse_body(request, response)
        except (AttributeError, LookupError, TypeError, ValueError):
            text = redact_error_text(self.redact_secrets(response), request.text)
            message = f"{self.name} sent a malformed response: {text:.200}"
            raise TransientError(message, billed=True) from None

    def _convert_sdk_error(self, error: Any, prompt: str) -> LLMRankError:
        if (status := getattr(error, "status_code", None)) is not None:
            body = getattr(error, "body", None) or str(error)
            return self.create_http_error(status, body, error.response.headers, prompt)
        cause = error.__cause__ or error
        detail = f"{type(cause).__name__} {redact_error_text(self.redact_secrets(cause), prompt)}"
        if "credential" in detail.lower():
            return FatalError(f"{self.name} has no valid credentials: {detail}")
        billed = not type(cause).__name__.startswith("Connect")
        return TransientError(f"no reply from {self.name}: {detail}", billed=billed)

    def create_http_error(
        self, status: int, body: object, headers: Mapping[str, str] | None = None, prompt: str = ""
    ) -> LLMRankError:
        """Return the exception for an HTTP error, with secrets redacted.

        `status`, `body`, `headers` and `prompt` are as for `classify_http_error`.
        """
        redacted_body = self.redact_secrets(
            body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
        )
        error = classify_http_error(self.name, status, redacted_body, headers or {}, prompt)
        if status == 401 and not (self.endpoint.api_key or self._user_sdk):
            error.args = (f"{error} (no key was sent: pass api_key or set LLMRANK_API_KEY)",)
        return error

    def redact_secrets(self, value: object) -> str:
        """Return `value` as text, with each of this client's secrets replaced by "[key]"."""
        text = str(value)
        headers = {**self._default_headers, **(self.connection.extra_headers or {})}
        secrets = [self.endpoint.api_key, getattr(self.connection.sdk, "api_key", None)]
        secrets += [
            header_value.rpartition(" ")[2]
            for name, header_value in headers.items()
            if is_credential(name)
        ]
        for secret in (*secrets, *find_url_secrets(self.endpoint.url or "")):
            if isinstance(secret, str) and secret:  # a short dummy key may be part of any word
                pattern = re.escape(secret) if len(secret) > 5 else rf"\b{re.escape(secret)}\b"
                text = re.sub(pattern, "[key]", text)
        return text

    def cost(self, request: Operation, reply: Response, batch: bool = False) -> float | None:
        """Look the model up in genai-prices."""
        if not self.provider.domains:
            return 0.0  # a self-hosted server
        pricing_id = (
            "openai-decisions" if isinstance(request, DecisionRequest) else self._pricing_id
        )
        model = self._served_models.get(self.model, self.model)
        return compute_list_price(pricing_id, model, reply, batch) if pricing_id else None


def _read_environment_headers(library: str) -> dict[str, str]:
    """Return the headers that the SDK `library` reads from the environment."""
    lines = os.environ.get(f"{library.upper()}_CUSTOM_HEADERS", "").split("\n")
    pairs = (line.split(":", 1) for line in lines if ":" in line)
    return {name.strip(): value.strip() for name, value in pairs}


def _merge_recursively(defaults: JsonObject, overrides: Mapping[str, Any]) -> JsonObject:
    """Return `defaults` with `overrides` applied, merging nested objects at any depth."""
    merged_objects = {
        name: _merge_recursively(defaults[name], value)
        for name, value in overrides.items()
        if isinstance(value, Mapping) and isinstance(defaults.get(name), dict)
    }
    return {**defaults, **overrides, **merged_objects}
