"""Which server a provider's calls go to, and which key goes with them."""

import hashlib
import ipaddress
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from llmrank.core.errors import InputError
from llmrank.core.secrets import strip_url_secrets
from llmrank.providers.registry import Provider

_HOST_VARIABLE_PATTERN = re.compile(
    r"(?P<scheme>\w+://|)(?P<user_info>[^/?]*@|)(?P<address>[^/?]*)(?P<path>[^?]*)(?P<query>.*)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Endpoint:
    """A server, and the key to send to it.

    Attributes:
        url: The base URL, which may hold secrets, or None for the provider's default.
        host: The host name in `url`, or "".
        api_key: The key to send, if any.
        is_official: Whether the server is the provider's own.
        is_trusted: Whether the provider's credentials may be sent to it.
        digest: A hash of the URL as the user wrote it, which is part of stored keys.
    """

    url: str | None = field(repr=False)
    host: str
    api_key: str | None = field(repr=False)
    is_official: bool
    is_trusted: bool
    digest: str

    @property
    def base_url(self) -> str | None:
        """The URL without its user-info and query string, which `auth` adds to each request."""
        return self.url and strip_url_secrets(self.url)

    @property
    def auth(self) -> Callable[[Any], Any] | None:
        """The `auth` option of every HTTP client for this server."""
        if not self.url or self.url == self.base_url:
            return None
        from llmrank.providers.url_auth import URLAuth

        return URLAuth(self.url)


def resolve_endpoint(
    provider: Provider, base_url: str | None, api_key: str | None, is_main_model: bool = True
) -> Endpoint:
    """Return the server to call, and the key that may be sent to it.

    The key in the provider's variable goes only to the provider, to loopback, and to the URL in the
    provider's URL variable. LLMRANK_API_KEY goes only to a server configured for the main model.

    Args:
        provider: The registry entry.
        base_url: The user's `base_url`, which overrides the provider's URL variable.
        api_key: The user's `api_key`, which overrides every variable.
        is_main_model: False for an auxiliary model, such as a fallback, on another server.

    Raises:
        InputError: The URL or the key is malformed.
    """
    variable_value = os.environ.get(provider.url_variable) or None
    environment_url = variable_value
    if variable_value and not provider.domains:
        environment_url = _parse_host_variable(provider, variable_value)
    url = base_url or environment_url
    host = _parse_host(url, "base_url" if base_url else provider.url_variable) if url else ""
    is_official = provider.owns_host(host) if url else bool(provider.domains)
    is_cloud_service = host == provider.cloud_host and urlsplit(url or "").scheme == "https"
    is_trusted = is_official or is_cloud_service or url == environment_url or is_loopback(host)
    keys = [os.environ.get(name) for name in provider.key_variables if is_trusted]
    general_key = os.environ.get("LLMRANK_API_KEY") if is_main_model else None
    if base_url and not is_official:
        keys.insert(0, general_key)
    elif base_url or (url and not is_official):
        keys.append(general_key)
    key = next(filter(None, [api_key, *keys]), "").strip()
    if key and not re.fullmatch(r"[ -~]+", key):
        raise InputError("`api_key` must contain only printable ASCII characters")
    if url and provider.wire == "anthropic":
        # With or without /v1 it is one server, and must key the same answers and batches.
        parts = urlsplit(url)
        url = base_url = parts._replace(path=parts.path.rstrip("/").removesuffix("/v1")).geturl()
    digest = _compute_url_digest(provider, base_url or variable_value or "")
    for prefix, key_url in provider.urls_by_key_prefix.items():
        if not url and key.startswith(prefix):
            url, host = key_url, _parse_host(key_url, "url")
    return Endpoint(url, host, key or None, is_official, is_trusted, digest)


def _parse_host(url: str, source: str) -> str:
    """Return the host in `url`. The error names `source`, and omits `url`, which may be secret."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    raise InputError(
        f"{source} must start with http:// or https://, and have a valid host and port. "
        "Percent-encode any /, ?, # or bracket in its password"
    )


def _parse_host_variable(provider: Provider, value: str) -> str:
    """Return the URL in a self-hosted server's variable, by Ollama's rules for OLLAMA_HOST.

    The scheme, the host and the port are each optional, and the server may use the same variable
    for the address that it listens on.
    """
    default_url = urlsplit(provider.url or "")
    match = _HOST_VARIABLE_PATTERN.fullmatch(value.strip().strip("\"'").strip())
    assert match
    scheme, address, path = match["scheme"], match["address"], match["path"].rstrip("/")
    host, port = address, ""
    if address.count(":") == 1 or "]:" in address:  # otherwise a colon is part of an IPv6 address
        host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    with suppress(ValueError):
        if (ip_address := ipaddress.ip_address(host)).is_unspecified:
            host = "127.0.0.1" if ip_address.version == 4 else "::1"
    if not scheme and host.lower() == provider.cloud_host:
        scheme = "https://"
    elif not scheme:
        scheme, port = "http://", port or str(default_url.port)
    if path and provider.cloud_host and not path.endswith(default_url.path):
        path += default_url.path  # in OLLAMA_HOST, a path is the prefix of all the server's routes
    address = (f"[{host}]" if ":" in host else host) + (port and f":{port}")
    return f"{scheme}{match['user_info']}{address}{path}{match['query']}"


def _compute_url_digest(provider: Provider, url: str) -> str:
    """Stored keys hold the result, so it must not follow changes in how `url` is parsed."""
    if url and "://" not in url:
        url = f"http://{url}" + ("" if ":" in url else f":{urlsplit(provider.url or '').port}")
    return hashlib.sha256(url.rstrip("/").encode()).hexdigest()[:16]


def is_loopback(host: str) -> bool:
    """Return whether `host` is "localhost" or a loopback IP address."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
