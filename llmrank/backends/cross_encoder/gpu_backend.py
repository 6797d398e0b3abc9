"""The accelerator that runs a cross-encoder in half precision, with a float32 head."""

from contextlib import suppress

import torch
from torch import nn

from llmrank.backends import parity
from llmrank.backends.cross_encoder.backend import TextPair
from llmrank.backends.cross_encoder.torch_backend import TorchBackend
from llmrank.backends.hub import Checkpoint

_DTYPES = torch.float16, torch.bfloat16  # the first is more precise, but some models overflow it
_PARITY_TOLERANCE = 0.05


class HalfBackend(TorchBackend):
    """A `CrossEncoderBackend` that runs any `checkpoint` on `device` with sentence-transformers.

    Raises:
        UnsupportedModelError: No half precision reproduces the float32 scores.
    """

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        super().__init__(checkpoint, device)
        pairs = [TextPair(*pair) for pair in parity.CHECK_PAIRS]
        expected = self.score(pairs)
        float32_weights = {
            weight: weight.data for weight in self.model.model.base_model.parameters()
        }
        for layer in self.model.modules():
            if isinstance(layer, nn.Linear | nn.LayerNorm) and layer.weight not in float32_weights:
                layer.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
        for dtype in _DTYPES:
            for weight, values in float32_weights.items():  # buffers, such as RoPE's, stay exact
                weight.data = values.to(dtype)
            with suppress(parity.UnsupportedModelError):
                parity.check_parity(self.score(pairs), expected, _PARITY_TOLERANCE)
                self.kind = str(dtype).replace(".", "-")
                return
        raise parity.UnsupportedModelError("half precision does not reproduce its float32 scores")
