"""The directory of converted models: checksums, listing and removal. It needs no extra."""

import json
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from llmrank.backends.hub import Checkpoint
from llmrank.core.environment import get_cache_directory

_METADATA_FILENAME = "about.json"
_BLOCK_BYTES = 2**20
_DRAFT_MARKER = ".draft-"  # in the name of the temporary directory of `write_atomically`


class CachedModel(NamedTuple):
    """A converted model's `name`, its `directory`, and the `byte_count` of its files."""

    name: str
    directory: Path
    byte_count: int


def get_models_directory() -> Path:
    """Return the directory that holds a subdirectory for each converted model."""
    return get_cache_directory() / "models"


def write_metadata(directory: Path, metadata: dict[str, Any]) -> None:
    """Store `metadata` in `directory`, with a checksum of it and of the other files there."""
    content = {**metadata, "checksum": _compute_checksum(directory, metadata)}
    (directory / _METADATA_FILENAME).write_text(json.dumps(content), "utf-8")


def read_verified_metadata(directory: Path) -> dict[str, Any]:
    """Return the metadata in `directory`, or raise `OSError` if the checksum does not match."""
    metadata: dict[str, Any] = json.loads((directory / _METADATA_FILENAME).read_bytes())
    if metadata.pop("checksum", None) != _compute_checksum(directory, metadata):
        raise OSError(f"the files in {directory} do not match their checksum")
    return metadata


def _compute_checksum(directory: Path, metadata: dict[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(metadata).encode())
    for path in [*sorted(directory.glob("model.*")), directory / "tokenizer.json"]:
        with path.open("rb", buffering=0) as file:
            while block := file.read(_BLOCK_BYTES):
                checksum = zlib.crc32(block, checksum)
    return checksum


def list_cached_models() -> list[CachedModel]:
    """Return the converted models, by name. One whose name is unreadable has its directory's."""
    models = []
    for directory in filter(Path.is_dir, get_models_directory().glob("[!.]*")):
        name = directory.name
        with suppress(OSError, ValueError, KeyError):
            name = json.loads((directory / _METADATA_FILENAME).read_bytes())["name"]
        byte_count = sum(path.stat().st_size for path in directory.iterdir())
        models.append(CachedModel(name, directory, byte_count))
    return sorted(models)


def clear_cached_models(model: str | None = None) -> list[CachedModel]:
    """Remove the conversions of `model`, or all conversions, and return them.

    `model` is a name or a directory, with or without a prefix such as "cross-encoder:".
    """
    remove_abandoned_drafts()
    names = [] if model is None else [model, model.partition(":")[2] or model]
    paths = {Path(name).expanduser().resolve() for name in names}
    # A student is converted before its directory gets its final name, so the key is compared too.
    keys = tuple(Checkpoint("", path).key for path in paths if path.is_dir())
    removed_models = [
        cached_model
        for cached_model in list_cached_models()
        if model is None
        or cached_model.directory.name.startswith(keys)
        or Path(cached_model.name).expanduser().resolve() in paths
    ]
    for cached_model in removed_models:
        with FileLock(f"{cached_model.directory}.lock"):
            remove_model_files(cached_model.directory)
    for path in get_models_directory().glob("*.unsuitable") if model is None else ():
        path.unlink(missing_ok=True)
    return removed_models


def remove_model_files(directory: Path) -> None:
    """Remove the model in `directory`, and its drafts. The caller must hold its lock."""
    for path in (directory, *directory.parent.glob(f".{directory.name}{_DRAFT_MARKER}*")):
        shutil.rmtree(path, ignore_errors=True)


def remove_abandoned_drafts() -> None:
    """Remove the temporary files of killed conversions. A running one holds its model's lock."""
    for path in get_models_directory().glob(f".*{_DRAFT_MARKER}*"):
        lock_path = path.with_name(f"{path.name[1:].partition(_DRAFT_MARKER)[0]}.lock")
        with suppress(OSError), FileLock(lock_path, timeout=0):  # `Timeout` is an `OSError`
            shutil.rmtree(path)
