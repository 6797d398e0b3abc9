"""An export's output directory: its manifest, and the replacement of an earlier export."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from llmrank.core.errors import InputError
from llmrank.core.storage import check_output_path, parse_versioned_json, write_atomically

_FORMAT_VERSION = 1
_MANIFEST_FILE_NAME = "llmrank-export.json"


def check_output_directory(output_directory: Path, *inputs: str) -> None:
    """Raise `InputError` unless `output_directory` is absent, empty, or only an earlier export.

    It must also be none of `inputs`, and must not contain the working directory.
    """
    check_output_path(output_directory, (), *inputs)
    if not output_directory.exists():
        return
    if not output_directory.is_dir():
        raise InputError(f"`out` must be a directory, but {output_directory} is a file")
    if Path.cwd().is_relative_to(output_directory.resolve()):
        raise InputError(f"`out` ({output_directory}) must not contain the working directory")
    exported_files = _read_manifest(output_directory)
    for name in _iterate_files(output_directory):
        if name not in exported_files:
            raise InputError(
                f"`out` ({output_directory}) holds {name}, which is not part of an earlier "
                "export. Move that file, or choose another directory"
            )


@contextmanager
def write_export_atomically(output_directory: Path) -> Iterator[Path]:
    """Yield an empty directory, which replaces `output_directory` if the block succeeds.

    Raises:
        InputError: `output_directory` has gained other files in the meantime.
    """
    target = output_directory.resolve()  # a symbolic link stays, and its target is replaced
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{target.name}.draft-", dir=target.parent) as staging:
        new_directory = Path(staging, "new")
        with write_atomically(new_directory) as draft_directory:  # flushes the files to disk
            draft_directory.mkdir()
            yield draft_directory
            _write_manifest(draft_directory)
        check_output_directory(output_directory)
        if target.exists():
            target.rename(Path(staging, "previous"))
        new_directory.rename(target)


def _iterate_files(directory: Path) -> Iterator[str]:
    paths = (path for path in directory.rglob("*") if path.is_symlink() or not path.is_dir())
    return (path.relative_to(directory).as_posix() for path in paths)


def _write_manifest(directory: Path) -> None:
    """List the files of `directory` in its manifest, and give them the manifest's permissions."""
    path = directory / _MANIFEST_FILE_NAME
    files = sorted([*_iterate_files(directory), path.name])
    path.write_text(json.dumps({"version": _FORMAT_VERSION, "files": files}, indent=2), "utf-8")
    for name in files:  # safetensors and onnx ignore the umask, and a server may be another user
        shutil.copymode(path, directory / name)


def _read_manifest(directory: Path) -> set[str]:
    """Return the files that an earlier export wrote to `directory`."""
    path = directory / _MANIFEST_FILE_NAME
    if not path.is_file():
        return set()
    with parse_versioned_json(path, _FORMAT_VERSION) as manifest:
        return set(manifest["files"])
