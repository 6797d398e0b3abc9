"""Selection of the device, and of the lowest precision that is both fast and safe on it."""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
from functools import cache
from typing import TYPE_CHECKING

from llmrank.core.errors import InputError
from llmrank.core.fork import is_forked_child

if TYPE_CHECKING:
    import torch


def select_device(device: str | None = None) -> torch.device:
    """Return `device` as a torch device, or for None the available accelerator or the CPU.

    Raises:
        InputError: This machine has no such device.
    """
    import torch

    accelerator = torch.accelerator.current_accelerator(True)
    device_names = ["cpu"]
    if accelerator:
        indices = range(torch.accelerator.device_count())
        device_names += [accelerator.type, *(f"{accelerator.type}:{index}" for index in indices)]
    if device and str(device) not in (*device_names, "cpu:0"):
        raise InputError(
            f"device={device!r} does not exist: torch {torch.__version__} finds only "
            f"{', '.join(device_names)}"
        )
    return torch.device(device or accelerator or "cpu")


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error` reports that a GPU ran out of memory. It does not import torch."""
    return "torch" in sys.modules and isinstance(error, sys.modules["torch"].OutOfMemoryError)


def is_cuda_fork_error(error: BaseException) -> bool:
    """Return whether `error` reports that this process inherited a CUDA context by a fork."""
    messages = "re-initialize CUDA", "CUDA error: initialization error"
    return is_forked_child() and any(message in str(error) for message in messages)


def runs_on_cpu(device: str | None) -> bool:
    """Return whether a small encoder runs on the CPU, given the requested `device`.

    For None, int8 on the CPU is preferred to any device but CUDA.
    """
    if device or not shutil.which("nvidia-smi"):  # avoids importing torch, which is slow
        return device in (None, "cpu")
    import torch

    return not torch.cuda.is_available()


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has native bfloat16. float16 is never used: T5 overflows in it."""
    import torch

    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def prefers_int8() -> bool:
    """Return whether the CPU lacks bfloat16, and oneDNN has fast int8 kernels for it."""
    import torch

    return bool(
        not has_bfloat16(torch.device("cpu"))
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and torch.backends.mkldnn.is_available()
    )


def release_free_memory() -> None:
    """Return glibc's fragmented free memory to the system. It can double a loaded model's size."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)


@cache
def limit_threads_after_fork() -> None:
    """Make torch use one thread in forked children, unless `OMP_NUM_THREADS` is set.

    Forked workers share the cores, and a spinning OpenMP thread pool in each slows all of them.
    """
    import torch

    if hasattr(os, "register_at_fork") and "OMP_NUM_THREADS" not in os.environ:
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
