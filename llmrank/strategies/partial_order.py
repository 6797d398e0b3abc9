"""The part of a strategy's order that its answers prove."""

from collections.abc import Iterable, Sequence
from math import comb

from llmrank.strategies.base import Answer, Question


def find_proven_chain(
    order: Sequence[int], settled: int, answers: Iterable[tuple[Question, Answer]]
) -> tuple[list[int], list[int]]:
    """Return a chain of candidates that the `answers` order totally, and those that lie below it.

    A tournament proves only a partial order: the fifth of one window may never have met the tenth
    of the final round. Of the chains in it, this one proves the most pairs.

    Args:
        order: The candidates, best first. It decides between answers that contradict each other.
        settled: How many leading ranks of `order` are known to be decided.
        answers: Each answered question, with its answer.

    Returns:
        The chain, and the candidates that lost to its last member, directly or through others.
        Both are in the order of `order`, and are empty if no pair is proven.
    """
    losers = _collect_losers(order, settled, answers)
    lower_ranks = [0] * len(order)  # for each rank, a bit set of all the ranks that it beats
    for rank in reversed(range(len(order))):
        for loser in losers[rank]:
            lower_ranks[rank] |= lower_ranks[loser] | 1 << loser
    lengths = [1] * len(order)  # of the longest chain that ends at each rank
    predecessors: dict[int, int] = {}
    for rank, loser_ranks in enumerate(losers):
        for loser in loser_ranks:
            if lengths[rank] >= lengths[loser]:
                lengths[loser], predecessors[loser] = lengths[rank] + 1, rank
    pair_counts = [
        comb(length, 2) + length * ranks.bit_count()
        for length, ranks in zip(lengths, lower_ranks, strict=True)
    ]
    if not any(pair_counts):
        return [], []
    last_rank = max(range(len(order)), key=lambda rank: (pair_counts[rank], lengths[rank]))
    chain = [last_rank]
    while chain[-1] in predecessors:
        chain.append(predecessors[chain[-1]])
    below = [index for rank, index in enumerate(order) if lower_ranks[last_rank] >> rank & 1]
    return [order[rank] for rank in reversed(chain)], below


def _collect_losers(
    order: Sequence[int], settled: int, answers: Iterable[tuple[Question, Answer]]
) -> list[set[int]]:
    """Return, for each rank of `order`, the later ranks that it beat directly."""
    ranks = {index: rank for rank, index in enumerate(order)}
    losers: list[set[int]] = [set() for _ in order]
    for rank in range(min(settled, len(order))):
        losers[rank].update(range(rank + 1, len(order))[: 1 if rank + 1 < settled else None])
    for question, answer in answers:
        remaining = {ranks[index] for index in question.items if index in ranks}
        for winner in (ranks[index] for index in answer.order if index in ranks):
            remaining.discard(winner)
            losers[winner].update(rank for rank in remaining if rank > winner)
    return losers
