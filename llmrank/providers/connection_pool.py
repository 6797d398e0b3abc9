"""Many concurrent calls, spread over small connection pools."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

SDKClient = Any  # an OpenAI, Anthropic or httpx client, whose library is imported on first use

_MAX_CALLS_PER_SHARD = 8


class ShardedConnectionPool:
    """Clients from `create_sdk`, each with a small connection pool of its own.

    httpcore scans every connection of a pool on each call, so one large pool is slow.
    """

    def __init__(self, create_sdk: Callable[[], SDKClient]) -> None:
        self._create_sdk = create_sdk
        self._free_slots = [create_sdk()] * _MAX_CALLS_PER_SHARD

    @contextmanager
    def acquire_sdk(self) -> Iterator[SDKClient]:
        """Yield the client that last finished a call, or a new one if all are at capacity."""
        if not self._free_slots:
            self._free_slots += [self._create_sdk()] * _MAX_CALLS_PER_SHARD
        sdk = self._free_slots.pop()
        try:
            yield sdk
        finally:
            self._free_slots.append(sdk)


def create_http_client(client_class: type, **options: object) -> SDKClient:
    """Return a `client_class`, from httpx or httpx2, built with `options`, for one shard.

    It keeps idle connections for a minute, so that an interactive query seldom has to open one.
    """
    [library] = get_base_packages(client_class) & {"httpx", "httpx2"}
    limits = import_module(library).Limits(keepalive_expiry=60, max_connections=None)
    return client_class(verify=_load_ssl_context(), limits=limits, timeout=None, **options)


def get_base_packages(cls: type) -> set[str]:
    """Return the top-level packages that define `cls` and its bases, without importing any."""
    return {base.__module__.partition(".")[0] for base in cls.__mro__}


@cache
def _load_ssl_context() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
