"""The int8 weight format that the ONNX and T5 backends share, and an int8 layer for torch.

A few channels of a transformer's activations are hundreds of times larger than the rest. Rotating
inputs and weights by the same Hadamard matrix spreads those outliers over a block of channels, and
leaves the product unchanged (Ashkboos et al., 2024).

This is the only module that calls private torch operators. If a release removes or changes one,
constructing an `Int8Linear` raises, and the registry falls back to the next backend.
"""

from typing import Any

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor

from llmrank.backends.parity import check_parity

HADAMARD_BLOCK_SIZE = 32  # channels that are rotated together
HADAMARD_MATRIX = (hadamard(HADAMARD_BLOCK_SIZE) / HADAMARD_BLOCK_SIZE**0.5).astype(np.float32)

# Without VNNI, x86 adds pairs of products in 16 bits. 2 * 255 * 63 fits there, and 127 would not.
_MAX_QUANTIZED_WEIGHT = 63
_HADAMARD_TENSOR = torch.from_numpy(HADAMARD_MATRIX)
_LAYER_TOLERANCE = 0.1


def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the int8 values of `weight`, which is overwritten, and the scale of each row."""
    scale = weight.abs().amax(dim=1).clamp(min=1e-12) / _MAX_QUANTIZED_WEIGHT
    return weight.div_(scale[:, None]).round_().to(torch.int8), scale


def quantize_input(hidden: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rotated `hidden` as uint8 values with zero point 128, and each token's scale."""
    rotated = _apply_hadamard_rotation(hidden)
    peak = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True))
    scale = peak.clamp_(min=1e-20).div_(127)
    return rotated.div_(scale).add_(128.5).to(torch.uint8), scale


class Int8Linear(torch.nn.Module):
    """A linear layer in int8, for an x86 CPU without bfloat16.

    It needs no calibration. Each token has its own scale, so its output never depends on a batch.

    Args:
        weight: The matrix, whose column count must be a multiple of `HADAMARD_BLOCK_SIZE`.

    Raises:
        UnsupportedModelError: The layer does not reproduce the float32 product on a sample input.
    """

    weight = None  # transformers reads this attribute

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        quantized_values, scale = quantize_weight(_apply_hadamard_rotation(weight.float()))
        packed_values = torch.ops.onednn.qlinear_prepack(quantized_values, None)
        zero_points = torch.zeros(len(weight), dtype=torch.int64)
        # This cancels the input's zero point, which oneDNN would otherwise compute at each call.
        bias = -128 * quantized_values.sum(dim=1) * scale
        self._operands = packed_values, scale, zero_points, bias
        sample = torch.randn(8, weight.shape[1], generator=torch.Generator().manual_seed(0))
        check_parity(self(sample), sample @ weight.float().T, _LAYER_TOLERANCE)

    def forward(self, hidden: Tensor | tuple[Tensor, Tensor]) -> Any:
        """Return the float32 product for `hidden`, or for a result of `quantize_input`."""
        values, scale = hidden if isinstance(hidden, tuple) else quantize_input(hidden)
        return torch.ops.onednn.qlinear_pointwise(
            values, 1.0, 0, *self._operands, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scale)


def _apply_hadamard_rotation(rows: Tensor) -> Tensor:
    """Rotate with oneDNN, which is twice as fast as `torch.matmul` on so narrow a matrix."""
    rotated: Tensor = torch.ops.mkldnn._linear_pointwise(
        rows.reshape(-1, HADAMARD_BLOCK_SIZE), _HADAMARD_TENSOR, None, "none", [], ""
    )
    return rotated.view(rows.shape)
