"""The backends that can run each task, and the rule that selects one.

Each task has a reference backend, which runs the model with sentence-transformers or transformers.
An accelerator replaces it only if it supports the checkpoint and the device, and loads without an
error. Loading includes a parity check against the reference, so a library release that breaks an
accelerator costs speed, not correctness.

To add an accelerator, write a class with the interface of the task's reference backend, whose
constructor calls `parity.check_parity`, and list it in `ACCELERATORS`.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from llmrank.backends import hardware
from llmrank.backends.hub import Checkpoint
from llmrank.backends.model_families import has_rerank_template
from llmrank.core.errors import LLMRankError

Task = Literal["cross-encoder", "embedder", "token-embedder", "language-model"]

BERT_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")  # one layer structure
PACKED_MODEL_TYPES = (*BERT_MODEL_TYPES, "modernbert")

logger = logging.getLogger("llmrank")


class Accelerator(NamedTuple):
    """A faster implementation of a task.

    Attributes:
        name: Identifies it in the warning about a fallback.
        task: The task whose reference backend it replaces.
        entry_point: Its class, as "module:name". The constructor takes a checkpoint and a device.
            The module is imported on first use, because importing torch takes seconds.
        supports: Returns whether to try it on a checkpoint and a device. It reads no weights.
    """

    name: str
    task: Task
    entry_point: str
    supports: Callable[[Checkpoint, str | None], bool]


def _is_onnx_candidate(checkpoint: Checkpoint, device: str | None) -> bool:
    """The ONNX backends that tokenize without sentence-transformers cannot apply its options."""
    return hardware.runs_on_cpu(device) and not checkpoint.processing_options


def _is_cpu_t5(checkpoint: Checkpoint, device: str | None) -> bool:
    is_t5 = checkpoint.config.get("model_type") == "t5" and "auto_map" not in checkpoint.config
    return is_t5 and hardware.select_device(device).type == "cpu"


def _runs_on_cuda(checkpoint: Checkpoint, device: str | None) -> bool:
    return not hardware.runs_on_cpu(device) and hardware.select_device(device).type == "cuda"


REFERENCES: dict[Task, str] = {
    "cross-encoder": "llmrank.backends.cross_encoder.torch_backend:TorchBackend",
    "embedder": "llmrank.backends.embedder:TorchEmbeddingBackend",
    "token-embedder": "llmrank.backends.late_interaction:TorchTokenBackend",
    "language-model": "llmrank.backends.transformers_backend:TransformersBackend",
}
ACCELERATORS = (  # in order of preference
    Accelerator(
        "onnx",
        "cross-encoder",
        "llmrank.backends.cross_encoder.onnx_backend:OnnxBackend",
        lambda checkpoint, device: (
            _is_onnx_candidate(checkpoint, device) and not has_rerank_template(checkpoint)
        ),
    ),
    Accelerator(
        "half-precision",
        "cross-encoder",
        "llmrank.backends.cross_encoder.gpu_backend:HalfBackend",
        _runs_on_cuda,
    ),
    Accelerator(
        "onnx",
        "embedder",
        "llmrank.backends.embedder:OnnxEmbeddingBackend",
        lambda checkpoint, device: (
            _is_onnx_candidate(checkpoint, device)
            and checkpoint.config.get("model_type") in BERT_MODEL_TYPES
        ),
    ),
    Accelerator(
        "onnx",
        "token-embedder",
        "llmrank.backends.late_interaction:OnnxTokenBackend",
        lambda checkpoint, device: (
            hardware.runs_on_cpu(device)
            and checkpoint.config.get("model_type") in (*BERT_MODEL_TYPES, "deberta-v2")
        ),
    ),
    Accelerator(
        "int8-t5",
        "language-model",
        "llmrank.backends.t5:Int8T5Backend",
        lambda checkpoint, device: _is_cpu_t5(checkpoint, device) and hardware.prefers_int8(),
    ),
    Accelerator("packed-t5", "language-model", "llmrank.backends.t5:PackedT5Backend", _is_cpu_t5),
)


def load_backend(
    task: Task, checkpoint: Checkpoint, device: str | None, accelerate: bool = True
) -> Any:
    """Return the first accelerator for `task` that works, or else the reference backend.

    Args:
        task: What the model is used for. It determines the interface of the result.
        checkpoint: The model's files.
        device: A torch device, or None to select one automatically.
        accelerate: Whether to try the accelerators.

    Raises:
        InputError: The checkpoint cannot perform `task`. Any other exception comes from the
            reference backend's library.
    """
    for accelerator in ACCELERATORS if accelerate else ():
        with fall_back_on_error(accelerator.name, checkpoint.name):
            if accelerator.task == task and accelerator.supports(checkpoint, device):
                return resolve_name(accelerator.entry_point)(checkpoint, device)
    return resolve_name(REFERENCES[task])(checkpoint, device)


@contextmanager
def fall_back_on_error(accelerator_name: str, model_name: str) -> Iterator[None]:
    """Suppress the block's exception, and log a warning with `accelerator_name` and `model_name`.

    An `LLMRankError` propagates: it rejects the model itself, as every other backend would.
    """
    try:
        yield
    except LLMRankError:
        raise
    except Exception as error:
        message = "%s runs without the %s backend, and so more slowly: %.300s"
        logger.warning(message, model_name, accelerator_name, error)
