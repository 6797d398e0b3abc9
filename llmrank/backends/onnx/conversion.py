"""One-time conversion of a model to the fastest ONNX model that reproduces it, and its cache."""

import gc
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from llmrank.backends.hardware import release_free_memory
from llmrank.backends.onnx import cache
from llmrank.backends.onnx.session import FloatArray, ModelInput, OnnxSession
from llmrank.backends.parity import UnsupportedModelError
from llmrank.core.storage import write_atomically
from llmrank.core.tokens import HubTokenizer

_FORMAT_VERSION = 2
_EXPORTER_VERSION = 2  # raise it when more models can be exported, so that they are tried again
_LIBRARIES = "torch", "transformers", "onnxruntime"
_PROBE_COUNT = 2  # inputs that run again at each load, to detect an incompatible runtime
_PROBE_TOLERANCE = 0.05  # of the largest output norm, since other CPUs round differently
# The stored names of the fields of `TokenizationConfig`, in order.
_TOKENIZATION_KEYS = "max_length", "unknown", "typed", "query_prefix", "document_prefix"


class TokenizationConfig(NamedTuple):
    """How a text becomes a model's input.

    Attributes:
        max_length: The maximum number of tokens.
        unknown_token: The token for text that is not in the vocabulary.
        uses_token_types: Whether the model takes token type ids.
        query_prefix: The text that precedes a query.
        document_prefix: The text that precedes a document.
    """

    max_length: int
    unknown_token: str | None
    uses_token_types: bool = False
    query_prefix: str = ""
    document_prefix: str = ""


class ExportSpec(NamedTuple):
    """What quantization needs to know about an exported model.

    Attributes:
        tokenizer: The model's tokenizer.
        tokenization: How to apply it.
        calibration_inputs: The inputs on which to measure the range of activations.
        check_inputs: The inputs on which to compare the model with the reference.
        check_parity: Takes the outputs for `check_inputs`, and raises `UnsupportedModelError` if
            they do not reproduce the reference's.
        float32_head: Whether the products after the pooling stay in float32.
    """

    tokenizer: HubTokenizer
    tokenization: TokenizationConfig
    calibration_inputs: Sequence[ModelInput]
    check_inputs: Sequence[ModelInput]
    check_parity: Callable[[list[FloatArray]], None]
    float32_head: bool = False


class OnnxModel:
    """The converted model `name`, in `directory`. Opening it does not import torch.

    Attributes:
        kind: The name of the quantization plan, such as "onnx-int8".
        session: Runs the model.
        tokenizer: The model's tokenizer.
        tokenization: How to apply it.

    Raises:
        UnsupportedModelError: The model no longer gives the outputs that were stored with it.
        OSError: A file is absent, or does not match the checksum.
    """

    def __init__(self, directory: Path, name: str) -> None:
        metadata = cache.read_verified_metadata(directory)
        self.kind: str = metadata["kind"]
        self.tokenization = TokenizationConfig._make(
            metadata["reading"][key] for key in _TOKENIZATION_KEYS
        )
        self.session = OnnxSession(directory / "model.onnx")
        for model_input, expected in metadata["probes"]:
            if not np.linalg.norm(self.session(model_input) - expected) <= metadata["slack"]:
                raise UnsupportedModelError(f"{directory} does not reproduce its stored outputs")
        unknown_token = self.tokenization.unknown_token
        self.tokenizer = HubTokenizer(directory / "tokenizer.json", name, unknown_token)


def load_or_export_onnx_model(
    key: str, name: str, export_model: Callable[[Path], ExportSpec]
) -> OnnxModel:
    """Return a converted model from the cache, converting it first if it is absent or corrupt.

    Args:
        key: The cache key of the model.
        name: The model's name, for messages.
        export_model: Loads the model, and writes it in float32 to the path that it is passed. It
            must be picklable unless torch is already imported.

    Raises:
        UnsupportedModelError: No ONNX model reproduces the reference. This outcome is cached too,
            until the version of the exporter or of a library changes.
        OSError: The cache directory is not writable.
    """
    directory = cache.get_models_directory() / f"{key}-v{_FORMAT_VERSION}"
    cache.remove_abandoned_drafts()
    with suppress(Exception):  # absent or corrupt
        return OnnxModel(directory, name)
    versions = "-".join([str(_EXPORTER_VERSION), *map(version, _LIBRARIES)])
    failure_path = Path(f"{directory}-{versions}.unsuitable")
    if failure_path.exists():
        raise UnsupportedModelError(failure_path.read_text("utf-8"))
    directory.parent.mkdir(parents=True, exist_ok=True)
    if "torch" not in sys.modules and not hasattr(sys, "frozen"):
        _run_in_subprocess(partial(load_or_export_onnx_model, key, name, export_model))
    with FileLock(f"{directory}.lock"):
        with suppress(Exception):  # the subprocess, or another process, has converted it
            return OnnxModel(directory, name)
        cache.remove_model_files(directory)
        try:
            with write_atomically(directory) as temporary_directory:
                _convert_model(export_model, temporary_directory, name)
        except UnsupportedModelError as error:
            failure_path.write_text(str(error), "utf-8")
            raise
    return OnnxModel(directory, name)


@contextmanager
def translate_export_errors() -> Iterator[None]:
    """Convert the block's exceptions to `UnsupportedModelError`, unless they may be transient.

    The exporter and the runtime raise many types for a model that they cannot handle.
    """
    try:
        yield
    except (OSError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise UnsupportedModelError(f"it cannot be exported: {error!s:.200}") from error


def _run_in_subprocess(convert: Callable[[], object]) -> None:
    """Run `convert` in a subprocess, because it takes a gigabyte that a process never releases.

    A failure is ignored: the caller then converts in its own process, which raises the cause.
    """
    code = (
        "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
        "import torch; pickle.load(sys.stdin.buffer)()"
    )
    stdin = pickle.dumps(sys.path) + pickle.dumps(convert)
    subprocess.run(
        [sys.executable, "-P", "-c", code], input=stdin, capture_output=True, check=False
    )


def _convert_model(export_model: Callable[[Path], ExportSpec], directory: Path, name: str) -> None:
    from llmrank.backends.onnx.quantizer import PLANS, Quantizer

    directory.mkdir()
    float32_path, model_path = directory.with_name("float32.onnx"), directory / "model.onnx"
    spec = export_model(float32_path)
    gc.collect()  # frees the reference model
    release_free_memory()
    with translate_export_errors():
        quantizer = Quantizer(float32_path, spec.calibration_inputs, float32_head=spec.float32_head)
    for plan in PLANS:
        quantizer.write_model(plan, model_path)
        outputs = list(map(OnnxSession(model_path), spec.check_inputs))
        with suppress(UnsupportedModelError):
            spec.check_parity(outputs)
            break
    else:
        raise UnsupportedModelError("no ONNX model reproduces the reference's outputs")
    metadata = {
        "name": name,
        "kind": plan.kind,
        "reading": dict(zip(_TOKENIZATION_KEYS, spec.tokenization, strict=True)),
        "probes": [
            [spec.check_inputs[index], outputs[index].tolist()] for index in range(_PROBE_COUNT)
        ],
        "slack": _PROBE_TOLERANCE * float(max(map(np.linalg.norm, outputs))),
    }
    spec.tokenizer.backend.save(str(directory / "tokenizer.json"), pretty=False)
    cache.write_metadata(directory, metadata)
