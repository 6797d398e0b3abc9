"""Keys and passwords, kept out of pickles and messages."""

import uuid
from base64 import b64encode
from collections.abc import Callable, Mapping
from multiprocessing.reduction import ForkingPickler
from urllib.parse import parse_qsl, unquote, unquote_plus, urlsplit, urlunsplit

_MIN_UNNAMED_SECRET_LENGTH = 12

# Maps each handle in a pickle to its secret. A worker process inherits it, or receives a copy.
secret_registry: dict[str, str] = {}


class Secret:
    """A `value` that pickles as a handle. A process without the secret unpickles `fallback`.

    Only multiprocessing's own pipes carry the value itself.
    """

    def __init__(self, value: str, fallback: str | None = None) -> None:
        self._value, self._fallback = value, fallback

    def __reduce__(self) -> tuple[Callable[..., str | None], tuple[str, str | None]]:
        handles = (handle for handle, value in secret_registry.items() if value == self._value)
        handle = next(handles, None) or uuid.uuid4().hex
        secret_registry[handle] = self._value
        return _resolve_secret, (handle, self._fallback)


def _resolve_secret(handle: str, fallback: str | None) -> str | None:
    return secret_registry.get(handle, fallback)


ForkingPickler.register(Secret, lambda secret: (str, (secret._value,)))


def is_credential(name: str) -> bool:
    """Return whether the header, query parameter or body field `name` may hold a secret.

    It errs towards True, since it decides what is never stored or logged.
    """
    words = ("auth", "key", "secret", "password", "cookie", "sig", "credential", "jwt")
    return any(word in name.lower() for word in words) or name.lower().endswith(("token", "code"))


def encode_basic_credentials(url: str) -> str | None:
    """Return the user-info of `url` as HTTP Basic credentials, or None if it has none."""
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()


def find_url_secrets(url: str) -> list[str]:
    """Return what to redact of the user-info and query string of `url`, longest first.

    Each text is listed both encoded and decoded. A long value counts as secret under any name.
    """
    parts = urlsplit(url)
    secrets = [parts.password or parts.username, encode_basic_credentials(url), parts.query]
    parameters = [parameter.partition("=")[::2] for parameter in parts.query.split("&")]
    secrets += [
        value
        for name, value in [("", parts.username or ""), *parameters]
        if is_credential(name) or len(value) >= _MIN_UNNAMED_SECRET_LENGTH
    ]
    forms = {
        decode(secret) for secret in secrets if secret for decode in (str, unquote, unquote_plus)
    }
    return sorted(forms, key=len, reverse=True)


def strip_url_secrets(url: str) -> str:
    """Return `url` without its user name, password, query and fragment."""
    parts = urlsplit(url)
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment=""))


def contains_secret(options: Mapping[str, object]) -> bool:
    """Return whether `options`, such as a reranker's, contain a secret at any depth."""
    return any(
        contains_secret(value)
        if isinstance(value, Mapping)
        else isinstance(value, str)
        and (is_credential(name) or "://" in value and _has_url_credentials(value))
        for name, value in options.items()
    )


def _has_url_credentials(url: str) -> bool:
    parts = urlsplit(url)
    has_secret_parameter = any(is_credential(name) for name, _ in parse_qsl(parts.query))
    return bool(parts.password or parts.username) or has_secret_parameter
