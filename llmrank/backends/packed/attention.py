"""Attention within each of several sequences, whose tokens are the rows of one tensor."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class Layout(NamedTuple):
    """The division of rows into sequences.

    Attributes:
        lengths: The row count of each sequence.
        offsets: The index of each sequence's first row, and then the total, on the device.
    """

    lengths: list[int]
    offsets: Tensor

    @classmethod
    def from_lengths(cls, lengths: list[int], device: torch.device) -> Self:
        """Return the layout of sequences of `lengths`, for rows on `device`."""
        offsets = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)
        return cls(lengths, offsets.to(device, non_blocking=True))

    def compute_positions(self) -> Tensor:
        """Return the position of each row within its sequence."""
        rows = torch.arange(sum(self.lengths), dtype=torch.int32, device=self.offsets.device)
        return rows - self.offsets[torch.bucketize(rows, self.offsets[1:], right=True)]

    def select_first_rows(self, rows: Tensor) -> tuple[Tensor, "Layout"]:
        """Return the first of `rows` in each sequence, and the layout of those."""
        offsets = torch.arange(len(self.offsets), dtype=torch.int32, device=rows.device)
        return rows[self.offsets[:-1]], Layout([1] * len(self.lengths), offsets)


def attend_packed(
    projections: Sequence[Tensor],
    query_layout: Layout,
    key_layout: Layout,
    radius: int | None = None,
) -> Tensor:
    """Apply attention within each sequence, and return a row for each query.

    Args:
        projections: The queries, the keys and the values, each of shape [rows, heads, head size].
        query_layout: The sequences of the queries.
        key_layout: The sequences of the keys and values.
        radius: How many tokens on each side of its own a query attends to, or None for all. It
            requires equal layouts.
    """
    query = projections[0]
    query_lengths, key_lengths = query_layout.lengths, key_layout.lengths
    masks = (_create_window_mask(length, radius, query.device) for length in key_lengths)
    with torch.autocast(query.device.type, enabled=False):  # float32 is faster at these shapes
        projections = [rows.float() for rows in projections]
        output = attend_each_sequence(projections, query_lengths, key_lengths, masks)
    return output.to(query.dtype)


def attend_each_sequence(
    projections: Sequence[Tensor],
    query_lengths: list[int],
    key_lengths: list[int],
    masks: Iterable[Tensor | None],
    scale: float | None = None,
) -> Tensor:
    """Like `attend_packed`, with one of `masks` for each sequence.

    `scale` is the factor of the attention logits, or None for 1 / sqrt(head size).
    """
    queries, keys, values = (
        rows[None].transpose(1, 2).split(lengths, dim=2)
        for rows, lengths in zip(
            projections, (query_lengths, key_lengths, key_lengths), strict=True
        )
    )
    outputs = [
        scaled_dot_product_attention(query, key, value, mask, scale=scale)
        for query, key, value, mask in zip(queries, keys, values, masks, strict=True)
    ]
    return torch.cat([output[0].transpose(0, 1) for output in outputs]).flatten(1)


def _create_window_mask(length: int, radius: int | None, device: torch.device) -> Tensor | None:
    if radius is None:
        return None
    return torch.ones(length, length, dtype=torch.bool, device=device).triu(-radius).tril(radius)
