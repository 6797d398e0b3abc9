"""Optional dependencies, the cache directory, and the settings of model downloads."""

import os
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from llmrank.core.errors import MissingExtraError

_MAX_HUB_TIMEOUT_SECONDS = 24 * 60 * 60


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError`, which names `extra`, if any of `modules` is not installed."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(
                f"this needs {module}, from llmrank's '{extra}' extra. "
                f'In a clone of llmrank, run: pip install ".[{extra}]"'
            )


def get_cache_directory() -> Path:
    """Return the directory in `LLMRANK_CACHE_DIR`, or else the platform's cache directory."""
    return Path(os.environ.get("LLMRANK_CACHE_DIR") or user_cache_path("llmrank")).expanduser()


def limit_hub_timeouts() -> None:
    """Cap huggingface_hub's timeouts at one day, for this process. Call it before any download.

    httpcore2 passes the connect timeout to `selectors`, which raises `OverflowError` above 2**31
    milliseconds (25 days). An `etag_timeout` argument cannot cap it, because huggingface_hub
    lets `HF_HUB_ETAG_TIMEOUT` override that argument.
    """
    from huggingface_hub import constants

    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, name, min(getattr(constants, name), _MAX_HUB_TIMEOUT_SECONDS))
