"""Resolution of a model's files: in a directory, in the Hugging Face cache, or by download."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

from llmrank.core.environment import limit_hub_timeouts
from llmrank.core.errors import FatalError, InputError, LLMRankError
from llmrank.core.threads import start_thread

DEFAULT_LLM = "google/flan-t5-large"
DEFAULT_CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SCREENING_CROSS_ENCODER = "cross-encoder/ms-marco-TinyBERT-L2-v2"
SECOND_CROSS_ENCODER = "mixedbread-ai/mxbai-rerank-xsmall-v1"
MULTILINGUAL_CROSS_ENCODER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_CONFIG_PATTERNS = ["*.json", "*.jinja", "*.metadata", "*.model", "*.txt"]
_WEIGHT_PATTERNS = ["*.safetensors", "pytorch_model*.bin"]  # in order of preference
# Each entry is a set of files that suffices.
_VOCABULARY_PATTERNS = ["tokenizer.json", "vocab.txt", "vocab.json merges.txt", "*.model", "*.spm"]
_VOCABULARY_PATTERNS += ["*.tiktoken", "tekken.json"]
_LISTING_TIMEOUT_SECONDS = 5
_OTHER_RUNTIME_PATTERNS = ["onnx/*", "openvino/*", "coreml/*", "original/*", "consolidated*"]


@dataclass(frozen=True)
class Checkpoint:
    """A model's files and their metadata. Reading them imports no model code.

    Attributes:
        name: The Hugging Face model name or the path that the user passed.
        directory: The local directory that holds the files.
        trust_remote_code: Whether the Python code that the checkpoint includes may run.
    """

    name: str
    directory: Path
    trust_remote_code: bool = False

    @classmethod
    def find(cls, name: str, trust_remote_code: bool = False) -> Self:
        """Return the checkpoint `name`, downloading it if needed, or raise `FatalError`."""
        return cls(
            name, resolve_model_directory(name, include_code=trust_remote_code), trust_remote_code
        )

    @cached_property
    def fingerprint(self) -> str:
        """A string that changes whenever the model does. It is part of stored keys."""
        suffix = "-own-code" if self.trust_remote_code else ""
        return compute_model_fingerprint(self.directory) + suffix

    @cached_property
    def key(self) -> str:
        """The cache key of loaded and exported copies, which survives renaming the directory."""
        if self.directory.parent.name == "snapshots":
            return self.fingerprint
        module_weights = sorted(self.directory.glob("*/model.safetensors"))
        paths = [*_list_model_files(self.directory), *module_weights]
        file_stats = [(path.name, path.stat()) for path in paths]
        file_versions = [
            (name, stat_result.st_ino, stat_result.st_size, stat_result.st_mtime_ns)
            for name, stat_result in file_stats
            if name != "llmrank.json"  # a student's training record
        ]
        return _compute_digest([file_versions, self.trust_remote_code])

    @cached_property
    def config(self) -> dict[str, Any]:
        """The content of config.json."""
        return self.read_json("config.json")

    @property
    def architecture(self) -> str:
        """The name of the transformers class that saved the model, or ""."""
        return str((self.config.get("architectures") or [""])[0])

    @property
    def generates_text(self) -> bool:
        """Whether the model is a causal or seq2seq language model."""
        return self.architecture.endswith(("CausalLM", "ConditionalGeneration", "LMHeadModel"))

    @property
    def has_scoring_modules(self) -> bool:
        """Whether sentence-transformers saved the model as a cross-encoder, with a scoring head."""
        metadata = self.read_json("config_sentence_transformers.json")
        return metadata.get("model_type") == "CrossEncoder"

    @property
    def has_modular_head(self) -> bool:
        """Whether the model is an encoder whose scoring head is sentence-transformers modules."""
        module_count = len(self.read_json("modules.json"))
        return self.has_scoring_modules and module_count > 1 and not self.generates_text

    @property
    def outputs_logits(self) -> bool:
        """Whether the scores are log-odds. A modular head's are only if it ends in a sigmoid."""
        activation = self.read_json("config_sentence_transformers.json").get("activation_fn")
        return not self.has_modular_head or str(activation).endswith("Sigmoid")

    @property
    def processing_options(self) -> dict[str, dict[str, Any]]:
        """The non-empty `processing_kwargs` that sentence-transformers applies to each input."""
        options = self.read_json("sentence_bert_config.json").get("processing_kwargs") or {}
        return {
            key: options[key] for key in ("text", "common", "chat_template") if options.get(key)
        }

    def read_json(self, filename: str) -> dict[str, Any]:
        """Return the content of the model's JSON file `filename`, or {} if it is absent."""
        path = self.directory / filename
        return json.loads(path.read_bytes()) if path.exists() else {}

    def read_model_card(self) -> str:
        """Return the model's README.md, which a Hub model downloads on demand, or ""."""
        path = self.directory / "README.md"
        if not path.exists() and self.directory.parent.name == "snapshots":
            from huggingface_hub import hf_hub_download

            limit_hub_timeouts()
            path = Path(hf_hub_download(self.name, path.name, revision=self.directory.name))
        return path.read_text("utf-8") if path.exists() else ""

    def check_remote_code(self, *auto_classes: str) -> None:
        """Raise `InputError` if the checkpoint has untrusted code for any of `auto_classes`.

        transformers would otherwise substitute its own class, whose scores would be wrong.
        """
        if self.config.get("auto_map", {}).keys() & auto_classes and not self.trust_remote_code:
            raise InputError(
                f"model {self.name} requires the Python code that it includes. If you trust its "
                "authors, pass trust_remote_code=True, or --trust-remote-code on the command line"
            )


@contextmanager
def translate_load_errors(name: str, action: str = "load model") -> Iterator[None]:
    """Convert any library's exception in the block, an `action` on `name`, to a `FatalError`."""
    try:
        yield
    except LLMRankError:
        raise
    except Exception as error:
        raise FatalError(f"cannot {action} {name}: {error!s:.300}") from error


def resolve_model_directory(name: str, include_code: bool = False) -> Path:
    """Return a model's local directory. A download prints its size to stderr before it starts.

    Args:
        name: A Hugging Face model name, or a directory.
        include_code: Whether to download the checkpoint's Python files too.

    Raises:
        FatalError: The directory does not exist, the download fails, or a file is missing.
    """
    if Path(name).expanduser().is_dir():
        directory = Path(name).expanduser().resolve()
    elif name.startswith((".", "/", "~")):
        raise FatalError(f"model directory {name} does not exist")
    else:
        directory = _resolve_snapshot(name, include_code)
    if _lacks_vocabulary(directory):
        raise FatalError(
            f"cannot load model {name}: {directory} has no tokenizer files, such as tokenizer.json"
        )
    return directory


def is_downloaded(name: str) -> bool:
    """Return whether the files of the model `name` are on disk. It uses no network."""
    if Path(name).expanduser().is_dir():
        return True
    snapshot = _find_snapshot(name, _CONFIG_PATTERNS)
    return snapshot is not None and not _lacks_vocabulary(snapshot)


def _resolve_snapshot(name: str, include_code: bool) -> Path:
    """Return the cached snapshot of `name`, after downloading whatever it lacks."""
    limit_hub_timeouts()
    patterns = [*_CONFIG_PATTERNS, *(["*.py"] if include_code else [])]
    with translate_load_errors(name, "download the Hugging Face model"):
        snapshot = _find_snapshot(name, patterns)
        if not snapshot or _lacks_vocabulary(snapshot) or _lacks_files(name, snapshot, *patterns):
            return _download_snapshot(name, patterns, snapshot.name if snapshot else None)
    return snapshot


@cache
def _lacks_files(name: str, snapshot: Path, *patterns: str) -> bool:
    """Return whether the Hub lists files of `patterns` that `snapshot` lacks, or False offline.

    huggingface_hub makes that check itself if it has stored the listing, but a cache that was
    filled one file at a time has none.
    """
    if (snapshot.parents[1] / "trees" / f"{snapshot.name}.json").exists():
        return False
    list_files = partial(_fetch_files, name, list(patterns), revision=snapshot.name, dry_run=True)
    with suppress(Exception):
        files = start_thread(list_files, daemon=True).result(_LISTING_TIMEOUT_SECONDS)
        return any(not (snapshot / file.filename).exists() for file in files)
    return False


def _find_snapshot(name: str, patterns: list[str]) -> Path | None:
    """Return the cached snapshot of `name` if it has weights, and no file is known to be absent."""
    for weights in _WEIGHT_PATTERNS:
        with suppress(FileNotFoundError):
            path = Path(_fetch_files(name, [*patterns, weights], local_files_only=True))
            if any(path.glob(weights)):
                return path
    return None


def _download_snapshot(name: str, patterns: list[str], revision: str | None = None) -> Path:
    for weights in _WEIGHT_PATTERNS:
        files = _fetch_files(name, [*patterns, weights], revision=revision, dry_run=True)
        if any(Path(file.filename).match(weights) for file in files):
            if sizes := [file.file_size or 0 for file in files if file.will_download]:
                message = f"Downloading {name} from Hugging Face: {sum(sizes) / 1e6:,.0f} MB"
                print(message, file=sys.stderr)
            return Path(_fetch_files(name, [*patterns, weights], revision=revision))
    raise FatalError(f"model {name} has no PyTorch weights")


def _fetch_files(name: str, patterns: list[str], **options: Any) -> Any:
    from huggingface_hub import snapshot_download

    return snapshot_download(
        name, allow_patterns=patterns, ignore_patterns=_OTHER_RUNTIME_PATTERNS, **options
    )


def _lacks_vocabulary(directory: Path) -> bool:
    """transformers would silently replace an absent vocabulary with one of only special tokens."""
    if (directory / "adapter_config.json").exists():  # the base model may provide it
        return False
    # sentence-transformers may keep the tokenizer in a module's subdirectory.
    find_files = directory.glob if (directory / "config.json").exists() else directory.rglob
    return not any(
        all(any(map(Path.exists, find_files(pattern))) for pattern in patterns.split())
        for patterns in _VOCABULARY_PATTERNS
    )


def compute_model_fingerprint(directory: Path) -> str:
    """Return a string that changes whenever the model in `directory` does."""
    if directory.parent.name == "snapshots":
        return directory.name[:16]  # the commit hash on the Hub
    paths = _list_model_files(directory)
    return _compute_digest(
        [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    )


def _list_model_files(directory: Path) -> list[Path]:
    patterns = *_CONFIG_PATTERNS, *_WEIGHT_PATTERNS
    return sorted(path for pattern in patterns for path in directory.glob(pattern))


def _compute_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
