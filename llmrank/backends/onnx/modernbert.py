"""Direct export of ModernBERT's encoder, in which time and memory are linear in local layers."""

from typing import Any

import numpy as np
import torch

from llmrank.backends.onnx.builder import CONTRIB_DOMAIN, OnnxGraphBuilder

_MAX_BLOCK_TOKENS = 256
_MASKED_LOGIT = np.array(-1e9, np.float32)


def add_encoder(graph: OnnxGraphBuilder, model: Any, first_token_only: bool) -> str:
    """Add the encoder `model` to `graph`. With `first_token_only`, it outputs one hidden state."""
    attention = _Attention(graph, model)
    embeddings = graph.add_op("Gather", model.embeddings.tok_embeddings.weight, "ids")
    hidden = graph.add_layer_norm(embeddings, model.embeddings.norm)
    for layer in model.layers:
        is_single_query = first_token_only and layer is model.layers[-1]
        projections = graph.add_linear(graph.add_layers(hidden, layer.attn_norm), layer.attn.Wqkv)
        attended = attention.add_attention(projections, layer.attention_type, is_single_query)
        if is_single_query:
            hidden, attended = map(graph.add_first_token, (hidden, attended))
        hidden = graph.add_op("Add", hidden, graph.add_linear(attended, layer.attn.Wo))
        expanded = graph.add_linear(graph.add_layer_norm(hidden, layer.mlp_norm), layer.mlp.Wi)
        values, gates = graph.add_split(expanded, 2)
        gated = graph.add_op("Mul", graph.add_gelu(values), gates)
        hidden = graph.add_op("Add", hidden, graph.add_linear(gated, layer.mlp.Wo))
    return graph.add_layer_norm(hidden, model.final_norm)


class _Attention:
    """Rotary attention. A local layer runs on blocks of queries, each with only its nearby keys."""

    def __init__(self, graph: OnnxGraphBuilder, model: Any) -> None:
        self._graph, config, add_op = graph, model.config, graph.add_op
        self._head_count, self._hidden_size = config.num_attention_heads, config.hidden_size
        positions = torch.arange(config.max_position_embeddings)
        self._rotations = {
            layer_type: [
                graph.add_constant(table.chunk(2, dim=1)[0])  # its second half repeats the first
                for table in model.rotary_emb(torch.empty(0), positions, layer_type)
            ]
            for layer_type in sorted(set(config.layer_types))
        }
        length, radius = add_op("Shape", "ids", start=1), [config.sliding_window]
        last_index = add_op("Sub", length, [1])
        block_count = add_op("Add", add_op("Div", last_index, [_MAX_BLOCK_TOKENS]), [1])
        block_size = add_op("Add", add_op("Div", last_index, block_count), [1])
        key_count = add_op("Min", add_op("Add", block_size, [2 * radius[0]]), length)
        starts = add_op("Mul", add_op("Unsqueeze", self._add_range(block_count), [1]), block_size)
        key_starts = add_op("Max", add_op("Sub", starts, radius), [0])
        key_starts = add_op("Min", key_starts, add_op("Sub", length, key_count))
        query_indices = add_op(
            "Min", add_op("Add", starts, self._add_range(block_size)), last_index
        )
        key_indices = add_op("Add", key_starts, self._add_range(key_count))
        distances = add_op(
            "Sub",
            add_op("Unsqueeze", query_indices, [1, 3]),
            add_op("Unsqueeze", key_indices, [1, 2]),
        )
        is_masked = add_op("Greater", add_op("Abs", distances), radius)
        self._bias = add_op("Where", is_masked, _MASKED_LOGIT, np.zeros_like(_MASKED_LOGIT))
        self._length, self._indices = length, (query_indices, key_indices, key_indices)

    def add_attention(self, projections: str, layer_type: str, first_token_only: bool) -> str:
        graph = self._graph
        *unrotated, value = graph.add_split(projections, 3)
        query, key = (
            graph.add_op(
                "RotaryEmbedding", rows, [0], *self._rotations[layer_type], domain=CONTRIB_DOMAIN
            )
            for rows in unrotated
        )
        if layer_type == "full_attention":
            query = graph.add_first_token(query) if first_token_only else query
            return graph.add_attention([query, key, value], self._head_count)
        blocks = [
            graph.add_op("Gather", graph.add_op("Squeeze", rows, [0]), indices)
            for rows, indices in zip((query, key, value), self._indices, strict=True)
        ]
        attended = graph.add_attention(blocks, self._head_count, self._bias)
        rows = graph.add_op("Reshape", attended, [1, -1, self._hidden_size])
        return graph.add_op("Slice", rows, [0], self._length, [1])

    def _add_range(self, count: str) -> str:
        add_op = self._graph.add_op
        return add_op("Range", np.array(0), add_op("Squeeze", count), np.array(1))
