"""Listwise tournaments whose windows run concurrently, with one rating fitted to all answers."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from math import ceil, comb, log

from llmrank.core.errors import check_count
from llmrank.strategies.base import (
    EFFORTS,
    Effort,
    Outcome,
    Question,
    QuestionKind,
    Rounds,
    Task,
    check_choice,
)
from llmrank.strategies.parameters import TOURNAMENT
from llmrank.strategies.ratings import Ratings


@dataclass(frozen=True)
class WindowedStrategy:
    """Validates the `window` and `effort` of every tournament, and raises `InputError`."""

    window: int = 20
    effort: Effort = "medium"

    def __post_init__(self) -> None:
        check_count("window", self.window, 2)
        check_choice("effort", self.effort, EFFORTS)


@dataclass(frozen=True)
class _ListwiseStrategy(WindowedStrategy):
    """The questions that `Heats` and `FullOrder` share."""

    first_token: bool = False

    @property
    def asks(self) -> QuestionKind:
        """The question kind: "pick" with `first_token`, otherwise "order"."""
        return "pick" if self.first_token else "order"

    def _run_round(self, ratings: Ratings, windows: list[list[int]], keep: int) -> Rounds[None]:
        """Ask for the best `keep` of each of `windows`, and add the answers to `ratings`."""
        questions = [
            Question(tuple(window), min(keep, len(window))) for window in windows if len(window) > 1
        ]
        if questions:
            ratings.add_round(questions, (yield questions))

    def _run_rescue_round(
        self, ratings: Ratings, order: list[int], windows: list[list[int]], top_k: int
    ) -> Rounds[list[int]]:
        """Return `order`, after one more question if one of `windows` holds all its leading ranks.

        That window's other candidates compete for the rest of the `top_k` ranks if it holds
        significantly many, or if one of them has lost only to the leaders, and has never met the
        candidate that follows those.
        """
        for window in map(set, windows):
            leaders = list(takewhile(window.__contains__, order))
            others, keep = order[len(leaders) :], min(top_k - len(leaders), self.window // 2)
            challengers = [index for index in others if index in window] if leaders else []
            if keep <= 0 or not challengers:
                continue
            is_significant = len(windows) ** (1 - len(leaders)) < TOURNAMENT.leading_run_p_value
            if is_significant or window & ratings.find_runners_up(leaders, others[0]):
                items = {*others[:keep], *challengers[: self.window - keep]}
                question = Question(tuple(sorted(items)), keep)
                [answer] = yield [question]
                ratings.add_round([question], [answer])
                winners = answer.order[:keep] if answer else ()
                return list(dict.fromkeys([*leaders, *winners, *others]))
        return order


@dataclass(frozen=True)
class Heats(_ListwiseStrategy):
    """Order disjoint windows concurrently, then order the best-rated candidates in a final round.

    This is the listwise default: an elimination tournament over `Ratings`. The top 10 of 100 take
    6 calls in 2 rounds, and of 1,000 at most 58 calls in 3 rounds. If one window holds the leading
    ranks, a rescue round may add a call. It gives no relevance estimates: use `GradedHeats` for
    those, and `FullOrder` if every rank matters.

    Attributes:
        window: The maximum number of candidates in one call.
        effort: "low" judges only the first 60% of the candidates. "high" adds a round, and judges
            each candidate twice per round.
        first_token: Whether to derive each order from the label probabilities of the first token.

    Raises:
        InputError: `window` is below 2, or `effort` is not "low", "medium" or "high".
    """

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield the elimination rounds and the final round for `task`."""
        ratings, top_k = Ratings(task), min(task.top_k, task.size)
        final_round_size = min(task.size, max(self.window, 2 * top_k))
        initial_candidates = select_initial_candidates(task, final_round_size, self.effort == "low")
        repeats = 2 if self.effort == "high" else 1
        active_candidates, windows = initial_candidates, []
        for size in compute_round_sizes(
            len(initial_candidates), final_round_size, self.window, repeats - 1
        ):
            windows = [
                window
                for seed in range(repeats)
                for window in partition_into_windows(active_candidates, self.window, seed)
            ]
            keep = max(top_k, ceil(size * repeats / len(windows)))
            yield from self._run_round(ratings, windows, keep)
            active_candidates = ratings.sort_candidates(initial_candidates)[:size]
        if final_round_size <= self.window:
            both_orders = [sorted(active_candidates), sorted(active_candidates, reverse=True)]
            keep = top_k if repeats == 1 else final_round_size
            yield from self._run_round(ratings, both_orders[:repeats], keep)
        else:
            for round_index in range(ceil(log(final_round_size, self.window)) + repeats - 1):
                finalists = ratings.sort_candidates(initial_candidates)[:final_round_size]
                split = split_adjacent_windows if round_index or windows else partition_into_windows
                yield from self._run_round(
                    ratings, split(finalists, self.window, round_index), self.window
                )
        order = ratings.compute_final_order()
        if repeats == 1 and final_round_size <= self.window:
            order = _promote_dominant_window(order, set(active_candidates), windows, top_k)
        if windows:  # some candidates were eliminated
            first_windows = partition_into_windows(initial_candidates, self.window, seed=0)
            order = yield from self._run_rescue_round(ratings, order, first_windows, top_k)
        return Outcome(order, ratings.count_settled_ranks(order, top_k))


@dataclass(frozen=True)
class FullOrder(_ListwiseStrategy):
    """Order every candidate, as labels require.

    The first round orders stratified windows, and later rounds order windows of candidates with
    adjacent `Ratings`. 100 candidates take 10 calls in 2 rounds. If one window holds the leading
    ranks, a rescue round may add a call. `Heats` is cheaper if only the top ranks matter.

    Attributes:
        window: The maximum number of candidates in one call.
        effort: "low" omits the last of several rounds. "high" doubles the number of rounds.
        first_token: Whether to derive each order from the label probabilities of the first token.

    Raises:
        InputError: `window` is below 2, or `effort` is not "low", "medium" or "high".
    """

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield the rounds that order every candidate of `task`."""
        ratings, indices = Ratings(task), range(task.size)
        depth = max(1, ceil(log(max(task.size, 1), self.window) - 1e-9))
        round_count = {"low": max(1, depth - 1), "medium": depth, "high": 2 * depth}[self.effort]
        for round_index in range(round_count):
            if task.size <= self.window and round_index:
                windows = [list(reversed(indices))]
            else:
                split = split_adjacent_windows if round_index else partition_into_windows
                ranked = ratings.sort_candidates(indices)
                windows = split(ranked, self.window, max(round_index - 1, 0))
            yield from self._run_round(ratings, windows, self.window)
        order = ratings.compute_final_order()
        first_windows = partition_into_windows(indices, self.window, seed=0)
        order = yield from self._run_rescue_round(ratings, order, first_windows, task.top_k)
        return Outcome(order, ratings.count_settled_ranks(order, task.size))


def select_initial_candidates(task: Task, min_count: int, is_low_effort: bool) -> list[int]:
    """Return all indices of `task`, or if `is_low_effort` a prefix of at least `min_count`."""
    fraction = TOURNAMENT.low_effort_fraction if is_low_effort else 1
    return list(range(max(min_count, ceil(task.size * fraction))))


def compute_round_sizes(
    initial_size: int, final_size: int, window_size: int, extra_rounds: int = 0
) -> list[int]:
    """Return the number of candidates that remain after each elimination round.

    Args:
        initial_size: The number of candidates before the first round.
        final_size: The number after the last. There are no rounds unless `initial_size` exceeds it.
        window_size: The maximum number of candidates in one call.
        extra_rounds: The number of rounds beyond the minimum.
    """
    if initial_size <= final_size:
        return []
    max_reduction = max(1.5, TOURNAMENT.reduction_per_window_slot * window_size)
    round_count = ceil(log(initial_size / final_size, max_reduction)) + extra_rounds
    reduction = (initial_size / final_size) ** (1 / round_count)
    sizes = [round(final_size * reduction**remaining) for remaining in reversed(range(round_count))]
    return [size - size % window_size if size > 2 * window_size else size for size in sizes]


def partition_into_windows(
    ranked_indices: Sequence[int], window_size: int, seed: int
) -> list[list[int]]:
    """Partition `ranked_indices` into stratified windows of at most `window_size` candidates.

    Each stratum of consecutive ranks contributes one candidate to each window. The assignment is
    shuffled per stratum with `seed`, so a periodic input order cannot concentrate in one window.
    """
    return [
        sorted([ranked_indices[rank] for rank in ranks])
        for ranks in _partition_ranks(len(ranked_indices), window_size, seed)
    ]


@lru_cache(maxsize=64)
def _partition_ranks(size: int, window_size: int, seed: int) -> Sequence[Sequence[int]]:
    windows: list[list[int]] = [[] for _ in range(ceil(size / window_size))]
    rng = random.Random(seed)
    for start in range(0, size, len(windows) or 1):
        shuffled_windows = sorted(windows, key=lambda _: rng.random())
        for window, rank in zip(shuffled_windows, range(start, size), strict=False):
            window.append(rank)
    return windows


def split_adjacent_windows(
    ranked_indices: Sequence[int], window_size: int, round_index: int
) -> list[list[int]]:
    """Split `ranked_indices` into windows of at most `window_size` consecutive ranks.

    An odd `round_index` offsets the windows by half, so that they span the even rounds' boundaries.
    """
    stride = ceil(len(ranked_indices) / ceil(len(ranked_indices) / window_size))
    starts = range(-(round_index % 2) * (stride // 2), len(ranked_indices), stride)
    return [sorted(ranked_indices[max(start, 0) : start + stride]) for start in starts]


def _promote_dominant_window(
    order: list[int], finalists: set[int], windows: list[list[int]], top_k: int
) -> list[int]:
    """Return `order`, with a dominant window's runners-up directly after its last finalist.

    A window is dominant if its finalists rank significantly higher than a random subset would.
    """
    ranks = {index: rank for rank, index in enumerate(order)}
    for window in windows:
        window_top = sorted(window, key=ranks.__getitem__)[:top_k]
        advanced = [index for index in window_top if index in finalists]
        if not advanced:
            continue
        depth = ranks[advanced[-1]] + 1
        p_value = len(windows) * comb(depth, len(advanced)) / comb(len(finalists), len(advanced))
        if p_value < TOURNAMENT.promotion_p_value:
            promoted = [index for index in window_top if ranks[index] >= depth]
            remaining = [index for index in order[depth:] if index not in promoted]
            return order[:depth] + promoted + remaining
    return order
