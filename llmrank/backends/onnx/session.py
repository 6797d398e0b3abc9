"""Inference with ONNX Runtime. This module never imports torch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]
# A text's token ids, and the model's second input: token type ids, or an export's attention mask.
ModelInput = tuple[Sequence[int], Sequence[int]]


def get_cpu_count() -> int:
    """Return the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def import_onnxruntime() -> Any:
    """Return the onnxruntime module, with its telemetry off unless the user has turned it on."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def create_inference_session(path: Path) -> Any:
    """Return an ONNX Runtime session for the model at `path`, which runs in the calling thread.

    It has no thread pool, so callers can run one input per core, and a fork loses no threads.
    """
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        path,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # several times slower than unfused
    )


class OnnxSession:
    """The ONNX model at `path`, which takes one unpadded input at a time."""

    def __init__(self, path: Path) -> None:
        self._session = create_inference_session(path)
        self._input_names = [node.name for node in self._session.get_inputs()]

    def __call__(self, model_input: ModelInput) -> FloatArray:
        """Return the model's first output for `model_input`."""
        return self.compute_outputs(model_input)[0]

    def compute_outputs(self, model_input: ModelInput) -> list[FloatArray]:
        """Return all of the model's outputs for `model_input`."""
        arrays = np.array(model_input, np.int64)[:, None]
        feed = dict(zip(self._input_names, arrays, strict=False))  # an unused second may be absent
        return cast(list[FloatArray], self._session.run(None, feed))
