"""Accelerators that compute T5's label logits on a CPU, without the work that generation needs.

Prompts are packed end to end, so nothing is padded. The decoder attends to the encoder's states
directly, and never projects them to keys and values. Matrix products run in the precision of the
weights; the residual stream and the logits stay in float32.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, scaled_dot_product_attention
from transformers.activations import NewGELUActivation

from llmrank.backends.hub import Checkpoint
from llmrank.backends.packed.attention import attend_each_sequence
from llmrank.backends.parity import check_parity
from llmrank.backends.quantization import Int8Linear, quantize_input
from llmrank.backends.t5_loader import load_t5
from llmrank.backends.transformers_backend import Prompts, TransformersBackend, split_into_batches

_MAX_PACK_TOKENS = 1024  # enough rows for efficient products, few enough to stay in the CPU cache
_ROW_MULTIPLE = 32  # oneDNN compiles and caches a kernel for every input shape
_PROMPT_MULTIPLE = 8  # products of very few rows round differently, which int8 would amplify
_PARITY_TOLERANCE = 0.1  # int8 and bfloat16 rounding give about 0.01 on flan-t5


class PackedT5Backend(TransformersBackend):
    """A `TransformersBackend` for T5 that computes label logits with the packed forward pass.

    Raises:
        UnsupportedModelError: That pass does not reproduce transformers' on the same weights.
    """

    _quantize = False

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        super().__init__(checkpoint, device)
        prompts, labels = [list(range(9, 0, -1)), list(range(20, 0, -1))], list(range(32))
        for lead_in in ([], [3]):
            expected = super().compute_label_logits(prompts, lead_in, labels)
            actual = self.compute_label_logits(prompts, lead_in, labels)
            check_parity(actual, expected, _PARITY_TOLERANCE)

    def _load_model(self, checkpoint: Checkpoint, dtype: torch.dtype) -> tuple[Any, list[str]]:
        return load_t5(checkpoint.directory, dtype, self._quantize)

    @torch.inference_mode()
    def compute_label_logits(
        self, prompts: Prompts, lead_in: list[int], labels: list[int]
    ) -> Tensor:
        """Return the logits of `labels` after `lead_in`, for each of `prompts`."""
        model = self.model
        states = [
            state.double() if state.dtype is torch.float32 else state  # see `_attend_to_states`
            for pack in split_into_batches(prompts, _MAX_PACK_TOKENS, is_padded=False)
            for state in _run_encoder(model.encoder, pack)
        ]
        states += [states[0][:1]] * (-len(states) % _PROMPT_MULTIPLE)
        decoder_ids = [model.config.decoder_start_token_id, *lead_in]
        hidden = _run_decoder(model.decoder, states, decoder_ids)[: len(prompts)]
        if model.config.scale_decoder_outputs:
            hidden *= model.model_dim**-0.5
        # Summed row by row, because a matrix product's rounding would depend on the batch.
        return torch.sum(hidden[:, None] * model.lm_head.weight[labels], dim=-1)


class Int8T5Backend(PackedT5Backend):
    """A `PackedT5Backend` with int8 layers, each of which is checked against its float32 weight."""

    _quantize = True


def _run_encoder(encoder: Any, prompts: Prompts) -> list[Tensor]:
    padding = [0] * (-sum(map(len, prompts)) % _ROW_MULTIPLE)
    sequences = [*prompts, padding] if padding else prompts
    lengths = [len(sequence) for sequence in sequences]
    token_ids = torch.tensor([token for sequence in sequences for token in sequence])
    hidden = encoder.embed_tokens(token_ids).float()
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(max(lengths), max(lengths))
    masks = [bias[..., :length, :length].contiguous() for length in lengths]
    for self_attention, feed_forward in (block.layer for block in encoder.block):
        hidden += _run_self_attention(self_attention, hidden, masks)
        hidden += _run_feed_forward(feed_forward, hidden)
    return list(_apply_norm(encoder.final_layer_norm, hidden).split(lengths)[: len(prompts)])


def _run_decoder(decoder: Any, states: list[Tensor], decoder_ids: list[int]) -> Tensor:
    step_count = len(decoder_ids)
    hidden = decoder.embed_tokens(torch.tensor(decoder_ids * len(states))).float()
    bias = decoder.block[0].layer[0].SelfAttention.compute_bias(step_count, step_count)
    mask = bias + torch.full((step_count, step_count), -torch.inf, dtype=bias.dtype).triu(1)
    for self_attention, cross_attention, feed_forward in (block.layer for block in decoder.block):
        hidden += _run_self_attention(self_attention, hidden, [mask] * len(states))
        hidden += _run_cross_attention(cross_attention, hidden, states)
        hidden += _run_feed_forward(feed_forward, hidden)
    return _apply_norm(
        decoder.final_layer_norm, hidden[step_count - 1 :: step_count], torch.float32
    )


def _run_self_attention(layer: Any, hidden: Tensor, masks: list[Tensor]) -> Any:
    attention, normalized = layer.SelfAttention, _apply_norm(layer.layer_norm, hidden)
    if len(masks) == len(hidden):  # each sequence is one token, which attends only to itself
        return attention.o(attention.v(normalized))
    projections = [
        rows.unflatten(1, (attention.n_heads, -1))
        for rows in _apply_linears(normalized, attention.q, attention.k, attention.v)
    ]
    lengths = [mask.shape[-1] for mask in masks]
    return attention.o(attend_each_sequence(projections, lengths, lengths, masks, 1.0))


def _run_cross_attention(layer: Any, hidden: Tensor, states: list[Tensor]) -> Any:
    """Use q.(K s) = (q K).s to project the few queries q instead of every encoder state s."""
    attention, normalized = layer.EncDecAttention, _apply_norm(layer.layer_norm, hidden)
    (row_count, hidden_size), head_count = hidden.shape, attention.n_heads
    query = attention.q(normalized).view(row_count, head_count, -1).transpose(0, 1)
    projected = (query @ attention.k.weight.view(head_count, -1, hidden_size)).transpose(0, 1)
    pooled = list(map(_attend_to_states, projected.reshape(len(states), -1, hidden_size), states))
    by_head = torch.cat(pooled).view(row_count, head_count, hidden_size).transpose(0, 1)
    attended = by_head @ attention.v.weight.view(head_count, -1, hidden_size).transpose(1, 2)
    return attention.o(attended.transpose(0, 1).reshape(row_count, -1))


def _attend_to_states(queries: Tensor, states: Tensor) -> Tensor:
    """Attend from `queries` to one prompt's encoder `states`, which are bfloat16 or float64.

    For so few rows, the BLAS library chooses its summation order by the thread count. In float32
    that changes the last bit, which the int8 layers that follow amplify to about 0.01 in a score.
    In float64 the difference disappears when the result is rounded to float32.
    """
    if states.dtype is torch.float64:
        return ((queries.double() @ states.T).softmax(dim=-1) @ states).float()
    batched = states[None, None]
    return scaled_dot_product_attention(queries[None, None], batched, batched, scale=1.0)[0, 0]


def _run_feed_forward(layer: Any, hidden: Tensor) -> Any:
    dense, normalized = layer.DenseReluDense, _apply_norm(layer.layer_norm, hidden)
    if hasattr(dense, "wi"):
        return dense.wo(_apply_activation(dense, dense.wi(normalized)))
    gate, value = _apply_linears(normalized, dense.wi_0, dense.wi_1)
    return dense.wo(_apply_activation(dense, gate).mul_(value))


def _apply_activation(dense: Any, hidden: Tensor) -> Any:
    if isinstance(dense.act, NewGELUActivation):
        # The exact GELU is three times as fast, and int8 rounds by more than the two differ.
        return gelu(hidden, approximate="none" if isinstance(dense.wo, Int8Linear) else "tanh")
    return hidden.relu_() if isinstance(dense.act, torch.nn.ReLU) else dense.act(hidden)


def _apply_linears(hidden: Tensor, *layers: torch.nn.Module) -> list[Tensor]:
    shared_input = quantize_input(hidden) if isinstance(layers[0], Int8Linear) else hidden
    return [layer(shared_input) for layer in layers]


def _apply_norm(layer: Any, hidden: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    scale: Tensor = torch.linalg.vector_norm(hidden, dim=-1, keepdim=True)
    scale.square_().div_(hidden.shape[-1]).add_(layer.variance_epsilon).rsqrt_()
    return (hidden * scale).mul_(layer.weight.float()).to(dtype or layer.weight.dtype)
