"""Direct export of the encoders of BERT, RoBERTa and DeBERTa-v3."""

from typing import Any

import torch

from llmrank.backends.onnx.builder import CONTRIB_DOMAIN, OnnxGraphBuilder

_SLICE_END = 2**62  # beyond the end of any axis


def add_encoder(graph: OnnxGraphBuilder, model: Any, first_token_only: bool) -> str:
    """Add the encoder `model` to `graph`. With `first_token_only`, it outputs one hidden state."""
    length = graph.add_op("Shape", "ids", start=1)
    is_deberta = model.config.model_type == "deberta-v2"
    relative_attention = _RelativeAttention(graph, model, length) if is_deberta else None
    hidden = _add_embeddings(graph, model, length)
    for layer in model.encoder.layer:
        attention = layer.attention.self
        query_layer, key_layer, value_layer = (
            getattr(attention, f"{name}_proj" if is_deberta else name)
            for name in ("query", "key", "value")
        )
        is_single_query = first_token_only and layer is model.encoder.layer[-1]
        if is_single_query:
            key, value = graph.add_projections(hidden, key_layer, value_layer)
            hidden = graph.add_first_token(hidden)
            query = graph.add_linear(hidden, query_layer)
        else:
            query, key, value = graph.add_projections(hidden, query_layer, key_layer, value_layer)
        bias, scale = "", None
        if relative_attention:
            bias = relative_attention.add_bias(attention, query, key, is_single_query)
            scale = relative_attention.scale
        attended = graph.add_attention(
            [query, key, value], attention.num_attention_heads, bias, scale
        )
        hidden = _add_output_block(graph, attended, hidden, layer.attention.output)
        intermediate = graph.add_gelu(graph.add_linear(hidden, layer.intermediate.dense))
        hidden = _add_output_block(graph, intermediate, hidden, layer.output)
    return hidden


def _add_embeddings(graph: OnnxGraphBuilder, model: Any, length: str) -> str:
    embeddings, config = model.embeddings, model.config
    hidden = graph.add_op("Gather", embeddings.word_embeddings.weight, "ids")
    if embeddings.position_embeddings is not None:
        offset = 0 if config.model_type in ("bert", "deberta-v2") else config.pad_token_id + 1
        positions = graph.add_op(
            "Slice", embeddings.position_embeddings.weight[offset:], [0], length
        )
        hidden = graph.add_op("Add", hidden, positions)
    if embeddings.token_type_embeddings is not None:
        token_types = graph.add_op("Gather", embeddings.token_type_embeddings.weight, "types")
        hidden = graph.add_op("Add", hidden, token_types)
    return graph.add_layer_norm(hidden, embeddings.LayerNorm)


def _add_output_block(graph: OnnxGraphBuilder, hidden: str, residual: str, block: Any) -> str:
    summed = graph.add_op("Add", graph.add_linear(hidden, block.dense), residual)
    return graph.add_layer_norm(summed, block.LayerNorm)


class _RelativeAttention:
    """DeBERTa's attention between content and relative position (He et al., 2021).

    Only the 2n distances that occur in a text of n tokens are multiplied. Reshaping the [n, 2n]
    products into rows of 2n - 1 aligns them by token with no gather: the "skewing" of Huang et
    al. (2018).
    """

    def __init__(self, graph: OnnxGraphBuilder, model: Any, length: str) -> None:
        self._graph, self._length = graph, length
        self._head_count = model.config.num_attention_heads
        self.scale = (3 * model.config.hidden_size / self._head_count) ** -0.5
        self._embeddings = model.encoder.get_rel_embedding()
        max_length, span = model.config.max_position_embeddings, len(self._embeddings) // 2
        pair_buckets = model.encoder.get_rel_pos(torch.zeros(1, max_length + 1, 1))[0]
        # The bucket of each distance, from -max_length upwards.
        buckets = torch.cat([pair_buckets[0, 1:].flip(0), pair_buckets[:-1, 0]])
        bounds = [graph.add_op(op_type, [max_length], length) for op_type in ("Sub", "Add")]
        # Column n + j - i of the products of token i belongs to token j.
        self._query_rows, self._key_rows = (
            graph.add_op("Slice", rows.clamp(0, 2 * span - 1), *bounds)
            for rows in (span - buckets, span + buckets)
        )
        row_length = graph.add_op("Sub", graph.add_op("Add", length, length), [1])
        self._skewed_shape = graph.add_op("Concat", [0, 0, -1], row_length, axis=0)

    def add_bias(self, attention: Any, query: str, key: str, first_token_only: bool) -> str:
        graph = self._graph
        by_query = self._add_products(query, attention.key_proj, self._query_rows)
        by_key = self._add_skew(self._add_products(key, attention.query_proj, self._key_rows))
        if first_token_only:
            by_query = graph.add_op("Slice", by_query, self._length, [_SLICE_END], [3])
            by_key = graph.add_op("Slice", by_key, [0], [1], [3])
        else:
            by_query = self._add_skew(by_query)
        return graph.add_op("Add", by_query, graph.add_op("Transpose", by_key, perm=[0, 1, 3, 2]))

    def _add_products(self, content: str, projection: torch.nn.Linear, rows: str) -> str:
        graph, head_count = self._graph, self._head_count
        table = projection(self._embeddings).unflatten(1, (head_count, -1)).transpose(0, 1)
        by_head = graph.add_op("Reshape", content, [0, 0, head_count, -1])
        return graph.add_op(
            "FusedMatMul",
            graph.add_op("Transpose", by_head, perm=[0, 2, 1, 3]),
            graph.add_op("Gather", self.scale * table, rows, axis=1),
            transB=1,
            domain=CONTRIB_DOMAIN,
        )

    def _add_skew(self, products: str) -> str:
        add_op, length = self._graph.add_op, self._length
        shifted = add_op(
            "Slice", add_op("Reshape", products, [0, 0, -1]), length, [_SLICE_END], [2]
        )
        return add_op("Slice", add_op("Reshape", shifted, self._skewed_shape), [0], length, [3])
