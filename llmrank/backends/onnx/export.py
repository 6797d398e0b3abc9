"""Export of any transformers classifier with torch's ONNX exporter."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch

from llmrank.backends.onnx.session import ModelInput

_OPSET_VERSION = 23  # the first with attention and rotary embeddings as single operators


class _LogitsModule(torch.nn.Module):
    def __init__(self, model: Any, uses_token_types: bool) -> None:
        super().__init__()
        self.model, self._uses_token_types = model, uses_token_types

    def forward(self, ids: torch.Tensor, types: torch.Tensor) -> Any:
        optional_inputs = {"token_type_ids": types} if self._uses_token_types else {}
        return self.model(ids, **optional_inputs).logits


def export_classifier(model: Any, path: Path, example: ModelInput, uses_token_types: bool) -> None:
    """Write a float32 ONNX model that outputs the logits of `model`.

    Args:
        model: A transformers model for sequence classification.
        path: The output file.
        example: An input on which to trace the model.
        uses_token_types: Whether the model takes token type ids.
    """
    dynamic_length = {1: torch.export.Dim.DYNAMIC}
    program = trace_module(
        _LogitsModule(model, uses_token_types),
        tuple(torch.tensor([row]) for row in example),
        input_names=["ids", "types"],
        dynamic_shapes=(dynamic_length, dynamic_length),
        opset_version=_OPSET_VERSION,
    )
    program.save(path, external_data=True)


def trace_module(
    module: torch.nn.Module, example: tuple[torch.Tensor, ...], **options: Any
) -> torch.onnx.ONNXProgram:
    """Return `module` traced on `example` by `torch.onnx.export`, which receives `options`."""
    logger = logging.getLogger("torch.onnx")
    previous_level = logger.level
    logger.setLevel(logging.ERROR)  # the exporter's warnings concern only torch's internals
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(module.eval(), example, verbose=False, **options)
    finally:
        logger.setLevel(previous_level)
    assert program
    return program
