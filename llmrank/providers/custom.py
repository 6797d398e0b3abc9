"""The user's own code: a function, an object with `complete`, or a configured SDK."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from llmrank.core.client import Client
from llmrank.core.errors import (
    FatalError,
    InputError,
    JudgementError,
    LLMRankError,
    TransientError,
)
from llmrank.core.loop import caller_loop
from llmrank.core.operations import Operation, Reply, Request, Response
from llmrank.core.threads import run_in_new_thread
from llmrank.providers.connection_pool import SDKClient
from llmrank.providers.http_errors import classify_http_error
from llmrank.providers.redaction import redact_error_text

_TRANSPORT_HEADERS = ("accept", "accept-encoding", "connection", "user-agent")


class CustomClient(Client):
    """Adapts the user's function, or object with `complete(request)`, sync or async.

    Args:
        client: The function or object.
        context: The context length in tokens. By default it is `client.context`, or the profile's.

    Raises:
        InputError: `client` is not callable, and has no `complete` method.
    """

    def __init__(self, client: object, context: int | None = None) -> None:
        self._complete: Any = getattr(client, "complete", client)
        if not callable(self._complete):
            raise InputError(
                f"model must be 'provider:name' or have complete(request), not {client!r}"
            )
        self._subclass = client if isinstance(client, Client) else None
        self._explicit_name = getattr(client, "name", None)
        self.name = self._explicit_name or getattr(client, "__name__", type(client).__name__)
        self._context = context
        self._copy_profile(client)

    @property
    def identity(self) -> str:
        """A `Client` subclass's own identity, or else the explicit `name`."""
        if self._subclass:
            return self._subclass.identity
        if not self._explicit_name:
            raise InputError(f"{self.name} needs a `name` attribute, which keys its stored answers")
        return f"custom:{self.name}"

    async def prepare(self) -> None:
        """Prepare a `Client` subclass, which may change its tokenizer and context length."""
        if self._subclass:
            previous = self._subclass.tokenizer, getattr(self._subclass, "context", None)
            await self._subclass.prepare()
            if previous != (self._subclass.tokenizer, getattr(self._subclass, "context", None)):
                self._copy_profile(self._subclass)

    def _copy_profile(self, client: object) -> None:
        source = self._subclass or self
        context = self._context or getattr(client, "context", None) or source.profile.context
        self.profile, self.tokenizer = replace(source.profile, context=context), source.tokenizer

    def cost(self, request: Operation, reply: Response, batch: bool = False) -> float | None:
        """Only a `Client` subclass has a price."""
        return self._subclass.cost(request, reply, batch) if self._subclass else None

    async def complete(self, request: Request) -> Reply:
        """Call the user's code, and convert its result and its exceptions."""
        try:
            reply = await _call_user_function(self._complete, request)
        except LLMRankError:
            raise
        except Exception as error:
            raise _classify_user_error(self.name, error, request.text) from error
        if not isinstance(reply, Reply | str | None):
            raise InputError(
                f"{self.name} must return a string or a Reply, not {type(reply).__name__}"
            )
        return reply if isinstance(reply, Reply) else Reply(reply or "")


class UserSDKClient:
    """The user's own OpenAI or Anthropic client, `sdk`, sync or async.

    Attributes:
        default_headers: The headers that the user configured on it.
        default_query: The query parameters that the user configured on it.
    """

    def __init__(self, sdk: SDKClient) -> None:
        self._sdk = sdk.with_options(max_retries=0)  # llmrank's own retries would multiply them
        self._is_async = inspect.iscoroutinefunction(sdk.post)
        self._owner_pid: int | None = None
        # The public `default_headers` includes the SDK's version, which must not key the cache.
        headers = {**sdk._client.headers, **sdk._custom_headers}
        self.default_headers: dict[str, str] = {
            name: value
            for name, value in headers.items()
            if isinstance(value, str) and name.lower() not in _TRANSPORT_HEADERS
        }
        query = {**sdk._client.params, **sdk.default_query}
        self.default_query = {name: str(value) for name, value in query.items()}

    async def call_sdk(self, operation: Callable[[SDKClient], Any]) -> Any:
        """Return `operation(sdk)`, or raise `FatalError` if `sdk` was used before a fork."""
        if (self._owner_pid or os.getpid()) != os.getpid():
            raise FatalError(
                "the client in `sdk` was used before a fork, and its connections belong to the "
                "parent: build it, and its reranker, in each worker"
            )
        self._owner_pid = os.getpid()
        if self._is_async:
            return await _await_on_caller_loop(operation(self._sdk))
        return await run_in_new_thread(operation, self._sdk, daemon=True)


async def _call_user_function(function: Callable[[Request], object], request: Request) -> object:
    """Return `function(request)`. A sync function gets a daemon thread, so it cannot block exit."""
    if inspect.iscoroutinefunction(function):
        result: object = function(request)
    else:
        result = await run_in_new_thread(function, request, daemon=True)
    return await _await_on_caller_loop(result) if inspect.isawaitable(result) else result


async def _await_on_caller_loop(pending: Awaitable[object]) -> object:
    async def await_result() -> object:
        return await pending

    if (loop := caller_loop.get()) is None or loop.is_closed():
        return await pending
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(await_result(), loop))


def _classify_user_error(name: str, error: Exception, prompt: str) -> LLMRankError:
    """Classify an SDK's `error` as the HTTP error that it reports, or else by its class names."""
    if isinstance(status := getattr(error, "status_code", None), int):
        headers = getattr(getattr(error, "response", None), "headers", None) or {}
        body = getattr(error, "body", None) or str(error)
        return classify_http_error(name, status, body, headers, prompt)
    message = f"{name} raised {redact_error_text(repr(error), prompt)}"
    class_names = " ".join(cls.__name__ for cls in type(error).__mro__)
    if "Timeout" in class_names or "Connect" in class_names:
        return TransientError(message, billed=True)
    return JudgementError(message)
