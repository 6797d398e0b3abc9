"""Direct export of known encoders, to faster graphs than torch's exporter writes.

A single text needs no padding and no mask, and its result never depends on a batch. Where only the
first token is pooled, the last layer is computed for that token alone.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import torch

from llmrank.backends.onnx import bert, modernbert
from llmrank.backends.onnx.builder import OnnxGraphBuilder
from llmrank.backends.parity import UnsupportedModelError
from llmrank.backends.registry import BERT_MODEL_TYPES


def is_supported_architecture(model: Any) -> bool:
    """Return whether this module can export the encoder of `model`, a transformers model."""
    config = model.config
    if not type(model).__module__.startswith("transformers."):  # the checkpoint's custom code
        return False
    if config.model_type == "modernbert":
        return bool(config.hidden_activation == "gelu")
    if config.model_type == "deberta-v2":
        return bool(
            config.hidden_act == "gelu"
            and config.relative_attention
            and getattr(config, "share_att_key", False)
            and set(config.pos_att_type or ()) == {"c2p", "p2c"}
            and model.base_model.encoder.conv is None
            and model.base_model.embeddings.embed_proj is None
        )
    return (
        config.model_type in BERT_MODEL_TYPES
        and config.hidden_act == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )


@torch.no_grad()
def export_encoder(
    model: Any,
    path: Path,
    pooling: Literal["mean", "cls"] | None = None,
    head_layers: Iterable[torch.nn.Module] = (),
) -> None:
    """Write a float32 ONNX model that outputs the last hidden states of `model`, or its logits.

    Args:
        model: A transformers model.
        path: The output file.
        pooling: How to reduce the states to one vector, or None for a vector for each token.
        head_layers: The layers to apply after the pooling.

    Raises:
        UnsupportedModelError: `model` or one of `head_layers` is not supported.
    """
    if not is_supported_architecture(model):
        raise UnsupportedModelError(f"it is a nonstandard {type(model).__name__}")
    graph = OnnxGraphBuilder(path)
    family = modernbert if model.config.model_type == "modernbert" else bert
    states = family.add_encoder(graph, model.base_model, first_token_only=pooling == "cls")
    if pooling:
        states = graph.add_op("ReduceMean", states, [1], keepdims=0)
    graph.save_model(graph.add_layers(states, *head_layers))
