"""Loading of T5 one tensor at a time, with optional quantization.

With `from_pretrained`, the memory-mapped float32 checkpoint would stay resident beside its copy.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open

from llmrank.backends.hardware import release_free_memory
from llmrank.backends.quantization import HADAMARD_BLOCK_SIZE, Int8Linear

# The forward pass reads the `weight` of these layers directly.
_UNQUANTIZED_LAYERS = ("EncDecAttention.k", "EncDecAttention.v", "lm_head")
_VOCABULARY_WEIGHTS = ("shared.weight", "lm_head.weight")  # few of their rows are ever read


def load_t5(directory: Path, dtype: torch.dtype, quantize: bool) -> tuple[Any, list[str]]:
    """Load a T5 model on the CPU.

    Args:
        directory: The model's directory.
        dtype: The type of the weights that are not quantized.
        quantize: Whether to replace linear layers with `Int8Linear`.

    Returns:
        The transformers model, and the names of the weights that the checkpoint lacks.
    """
    config = transformers.T5Config.from_pretrained(directory)
    with torch.device("meta"):
        model = transformers.T5ForConditionalGeneration(config)
    required_keys = {name for name, _ in model.named_parameters()} | {"lm_head.weight"}
    for saved_key, tensor in _read_tensors(directory, mmap_vocabulary=dtype is torch.float32):
        key = "shared.weight" if saved_key.endswith("embed_tokens.weight") else saved_key
        if key in required_keys:
            name = key.removesuffix(".weight")
            layer = model.get_submodule(name)
            if (
                quantize
                and isinstance(layer, torch.nn.Linear)
                and not name.endswith(_UNQUANTIZED_LAYERS)
                and layer.in_features % HADAMARD_BLOCK_SIZE == 0
            ):
                model.set_submodule(name, Int8Linear(tensor))
            else:
                layer.weight = torch.nn.Parameter(tensor.to(dtype), requires_grad=False)
            release_free_memory()
    model.encoder.embed_tokens = model.decoder.embed_tokens = model.shared
    if model.lm_head.weight.is_meta:
        model.lm_head.weight = model.shared.weight
    if (directory / "generation_config.json").exists():
        model.generation_config = transformers.GenerationConfig.from_pretrained(directory)
    return model, [name for name, parameter in model.named_parameters() if parameter.is_meta]


def _read_tensors(directory: Path, mmap_vocabulary: bool) -> Iterator[tuple[str, torch.Tensor]]:
    paths = sorted(directory.glob("model*.safetensors"))
    for path in paths:
        with safe_open(path, "pt", backend="pread") as file, safe_open(path, "pt") as mapped_file:
            for key in file.keys():  # noqa: SIM118
                use_mmap = mmap_vocabulary and key in _VOCABULARY_WEIGHTS
                yield key, (mapped_file if use_mmap else file).get_tensor(key)
    for path in [] if paths else sorted(directory.glob("pytorch_model*.bin")):
        yield from torch.load(path, "cpu", weights_only=True).items()
