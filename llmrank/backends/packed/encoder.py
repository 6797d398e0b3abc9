"""The packed forward pass of a cross-encoder, for training.

It calls the model's own transformers submodules, and replaces only the attention between them.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from transformers.models.modernbert.modeling_modernbert import apply_rotary_pos_emb

from llmrank.backends.heads import get_scoring_head
from llmrank.backends.onnx.session import ModelInput
from llmrank.backends.packed.attention import Layout, attend_packed
from llmrank.backends.parity import UnsupportedModelError


def pack_inputs(inputs: Sequence[ModelInput], device: torch.device) -> tuple[Tensor, Layout]:
    """Return the token ids and the type ids of `inputs` as two rows on `device`, and the layout."""
    columns = zip(*inputs, strict=True)
    tokens = np.stack([np.fromiter(chain(*lists), np.int32) for lists in columns])
    layout = Layout.from_lengths([len(ids) for ids, _ in inputs], device)
    return torch.from_numpy(tokens).to(device, non_blocking=True), layout


def create_packed_encoder(cross_encoder: Any) -> "PackedEncoder":
    """Return the forward pass of `cross_encoder`, whose type is one of `PACKED_MODEL_TYPES`."""
    is_modernbert = cross_encoder.model.config.model_type == "modernbert"
    return (_PackedModernBert if is_modernbert else _PackedBert)(cross_encoder)


class PackedEncoder:
    """Runs the layers of `cross_encoder` on hidden states that have a row for each token.

    Attributes:
        model: The transformers encoder, without a head.
        head: Its scoring head.

    Raises:
        UnsupportedModelError: The model's head is not supported.
    """

    def __init__(self, cross_encoder: Any) -> None:
        if not (head := get_scoring_head(cross_encoder)):
            raise UnsupportedModelError("it has a nonstandard head")
        self.model, self.head = cross_encoder.model.base_model, head
        self._uses_token_types = "token_type_ids" in cross_encoder.tokenizer.model_input_names

    def __call__(self, tokens: Tensor, layout: Layout) -> Tensor:
        """Return a row of logits for each sequence, given the result of `pack_inputs`."""
        return self.compute_logits(self.embed_tokens(tokens, layout), layout)

    def embed_tokens(self, tokens: Tensor, layout: Layout) -> Tensor:
        """Return the input of the first layer, given the result of `pack_inputs`."""
        raise NotImplementedError

    def run_layers(
        self, hidden: Tensor, layout: Layout, indices: range, is_pooled: bool = False
    ) -> Tensor:
        """Return the output of the layers at `indices`, for the `hidden` states in `layout`.

        If `is_pooled`, the last of them computes only the first token of each sequence.
        """
        raise NotImplementedError

    def compute_logits(self, hidden: Tensor, layout: Layout, first_layer: int = 0) -> Tensor:
        """Return a row of float32 logits for each sequence, given the input of `first_layer`."""
        indices = range(first_layer, self.model.config.num_hidden_layers)
        is_cls = self.head.pooling == "cls"
        hidden = self.run_layers(hidden, layout, indices, is_cls).float()
        with torch.autocast(hidden.device.type, enabled=False):
            if not is_cls:
                hidden = torch.segment_reduce(hidden, "mean", offsets=layout.offsets, unsafe=True)
            return cast(Tensor, self.head.layers(hidden))


class _PackedBert(PackedEncoder):
    def embed_tokens(self, tokens: Tensor, layout: Layout) -> Tensor:
        config = self.model.config
        first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1
        hidden: Tensor = self.model.embeddings(
            input_ids=tokens[:1],
            token_type_ids=tokens[1:] * self._uses_token_types,
            position_ids=first_position + layout.compute_positions()[None],
        )
        return hidden[0]

    def run_layers(
        self, hidden: Tensor, layout: Layout, indices: range, is_pooled: bool = False
    ) -> Tensor:
        for index in indices:
            layer = self.model.encoder.layer[index]
            attention = layer.attention.self
            rows, row_layout = hidden, layout
            if is_pooled and index == indices[-1]:
                rows, row_layout = layout.select_first_rows(hidden)
            projections = attention.query(rows), attention.key(hidden), attention.value(hidden)
            head_shape = attention.num_attention_heads, -1
            attended = attend_packed(
                [projection.unflatten(1, head_shape) for projection in projections],
                row_layout,
                layout,
            )
            attended = layer.attention.output(attended, rows)
            hidden = layer.output(layer.intermediate(attended), attended)
        return hidden


class _PackedModernBert(PackedEncoder):
    def embed_tokens(self, tokens: Tensor, layout: Layout) -> Tensor:
        return cast(Tensor, self.model.embeddings(tokens[0]))

    def run_layers(
        self, hidden: Tensor, layout: Layout, indices: range, is_pooled: bool = False
    ) -> Tensor:
        config, positions = self.model.config, layout.compute_positions()
        rotations = {
            layer_type: self.model.rotary_emb(hidden, positions, layer_type)
            for layer_type in set(config.layer_types)
        }
        for index in indices:
            layer = self.model.layers[index]
            projections = layer.attn.Wqkv(layer.attn_norm(hidden))
            query, key, value = projections.unflatten(1, (3, -1, layer.attn.head_dim)).unbind(1)
            query, key = apply_rotary_pos_emb(query, key, *rotations[layer.attention_type])
            radius = config.sliding_window if layer.attn.sliding_window else None
            attended = attend_packed([query, key, value], layout, layout, radius)
            if is_pooled and index == indices[-1]:
                hidden, attended = (
                    layout.select_first_rows(rows)[0] for rows in (hidden, attended)
                )
            hidden = hidden + layer.attn.Wo(attended)
            hidden = hidden + layer.mlp(layer.mlp_norm(hidden))
        if indices.stop < config.num_hidden_layers:
            return hidden
        return cast(Tensor, self.model.final_norm(hidden))
