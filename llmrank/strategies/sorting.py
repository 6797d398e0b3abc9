"""Comparison sorts with a model as the comparator. They are exact under a consistent judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, Literal

from llmrank.core.errors import InputError, check_count
from llmrank.strategies.base import (
    Answer,
    Outcome,
    Question,
    QuestionKind,
    Rounds,
    Task,
    check_choice,
)

_MAX_ROUND_ROBIN_SIZE = 300  # 89,700 calls


@dataclass(frozen=True)
class RoundRobin:
    """Compare every pair of candidates in both presentation orders.

    Source: PRP-Allpair (Qin et al., 2023). n candidates take n(n-1) calls in one round, so it suits
    short lists. `Swiss` suits long ones.

    Attributes:
        aggregate: "wins" scores a candidate by its wins minus its losses. "bradley-terry" scores it
            by its fitted Bradley-Terry strength.

    Raises:
        InputError: `aggregate` is neither of those, or a task has more than 300 candidates.
    """

    aggregate: Literal["wins", "bradley-terry"] = "wins"
    asks: ClassVar[QuestionKind] = "pick"

    def __post_init__(self) -> None:
        check_choice("aggregate", self.aggregate, ("wins", "bradley-terry"))

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield one round with every ordered pair of `task`."""
        if task.size > _MAX_ROUND_ROBIN_SIZE:
            raise InputError(
                f"method='round-robin' takes at most {_MAX_ROUND_ROBIN_SIZE} candidates, "
                f"not {task.size}: use method='swiss' or a prefilter"
            )
        pairs = list(combinations(range(task.size), 2))
        questions = [question for pair in pairs for question in _create_pair_questions(*pair)]
        answers = (yield questions) if questions else []
        wins = [[0.0] * task.size for _ in range(task.size)]  # a tie is half a win for both
        for (a, b), forward, backward in zip(pairs, answers[::2], answers[1::2], strict=True):
            if forward and backward:
                wins[a][b] = (1 + _compute_preference(a, [forward, backward])) / 2
                wins[b][a] = 1 - wins[a][b]
        scores = _count_net_wins(wins) if self.aggregate == "wins" else _fit_bradley_terry(wins)
        return Outcome(sorted(range(task.size), key=lambda index: -scores[index]), task.size)


@dataclass(frozen=True)
class Heapsort:
    """A binary heapsort that stops at `top_k`, and compares each pair in both orders.

    Source: PRP-Sorting (Qin et al., 2023). The top k of n take O(n + k log n) sequential
    comparisons: about 500 calls in 250 rounds for 10 of 100. `Swiss` needs 12 rounds.
    """

    asks: ClassVar[QuestionKind] = "pick"

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield one round for each comparison that the heapsort of `task` needs."""
        return _sort_heap(task, 2, _PairwiseComparisonCache().select_best)


@dataclass(frozen=True)
class Bubble:
    """`top_k` bubble sort passes, each of which moves the best remaining candidate to the top.

    Source: PRP-Sliding (Qin et al., 2023). The top k of n take up to kn sequential comparisons,
    each of two calls. Use it to reproduce published results. `Swiss` needs 12 rounds.
    """

    asks: ClassVar[QuestionKind] = "pick"

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield one round for each new pair of adjacent candidates of `task`."""
        order, top_k = list(range(task.size)), min(task.top_k, task.size)
        comparisons = _PairwiseComparisonCache()
        for target_rank in range(top_k):
            for rank in range(task.size - 1, target_rank, -1):
                upper, lower = order[rank - 1 : rank + 1]
                if (yield from comparisons.select_best([upper, lower])) == lower:
                    order[rank - 1 : rank + 1] = lower, upper
        return Outcome(order, top_k)


@dataclass(frozen=True)
class Setwise:
    """A heapsort in which one call selects the best of a parent node and its children.

    Source: setwise heapsort (Zhuang et al., 2024). With two children, the top 10 of 100 take about
    125 sequential calls. If the model can order a list, `Heats` needs 2 rounds.

    Attributes:
        children: The number of children per heap node.

    Raises:
        InputError: `children` is below 2.
    """

    children: int = 3
    asks: ClassVar[QuestionKind] = "pick"

    def __post_init__(self) -> None:
        check_count("children", self.children, 2)

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield one round for each sift-down step in the heap of `task`."""

        def select_best(candidates: Sequence[int]) -> Rounds[int]:
            [answer] = yield [Question(tuple(candidates))]
            return answer.order[0] if answer else min(candidates)

        return _sort_heap(task, self.children, select_best)


class _PairwiseComparisonCache:
    """Compares each pair once, in both orders. The input order decides a tie or an abstention."""

    def __init__(self) -> None:
        self._winners: dict[tuple[int, int], int] = {}

    def select_best(self, candidates: Sequence[int]) -> Rounds[int]:
        """Compare each of `candidates` with the best so far, and return the last winner."""
        best = candidates[0]
        for opponent in candidates[1:]:
            a, b = sorted((best, opponent))
            if (a, b) not in self._winners:
                answers = yield _create_pair_questions(a, b)
                self._winners[a, b] = a if _compute_preference(a, answers) >= 0 else b
            best = self._winners[a, b]
        return best


def _create_pair_questions(a: int, b: int) -> list[Question]:
    return [Question((a, b)), Question((b, a))]


def _compute_preference(candidate: int, answers: Sequence[Answer | None]) -> int:
    """Return 1 if `candidate` wins over both orders, -1 if it loses, 0 for a tie or abstention."""
    total_margin = 0.0
    for answer in answers:
        if answer is None:
            return 0  # a win in one order is indistinguishable from position bias
        margin = answer.values[0] - sum(answer.values[1:]) if answer.values else 1.0
        total_margin += margin if answer.order[0] == candidate else -margin
    return (total_margin > 0) - (total_margin < 0)


def _count_net_wins(wins: list[list[float]]) -> list[float]:
    """Return each candidate's wins minus its losses. A tie or an abstention contributes 0."""
    return [sum(wins[index]) - sum(row[index] for row in wins) for index in range(len(wins))]


def _fit_bradley_terry(wins: list[list[float]]) -> list[float]:
    """Return log-strengths, fitted by the MM algorithm (Hunter, 2004).

    Each candidate also ties with a virtual opponent of strength 1, which keeps the fit finite.
    """
    import numpy as np

    win_matrix = np.array(wins).reshape(len(wins), len(wins))
    comparison_counts, strengths = win_matrix + win_matrix.T, np.ones(len(wins))
    for _ in range(200):
        exposure = (comparison_counts / np.add.outer(strengths, strengths)).sum(axis=1)
        strengths = (win_matrix.sum(axis=1) + 0.5) / (exposure + 1 / (strengths + 1))
    return list(map(float, np.log(strengths).round(9)))


def _sort_heap(
    task: Task, child_count: int, select_best: Callable[[Sequence[int]], Rounds[int]]
) -> Rounds[Outcome]:
    """Extract `task.top_k` candidates from a max-heap. The others follow in input order."""
    heap, top_k = list(range(task.size)), min(task.top_k, task.size)

    def sift_down(parent: int) -> Rounds[None]:
        while (first_child := child_count * parent + 1) < len(heap):
            children = heap[first_child : first_child + child_count]
            winner = yield from select_best([heap[parent], *children])
            if winner == heap[parent]:
                return
            child = heap.index(winner, first_child)
            heap[parent], heap[child], parent = winner, heap[parent], child

    for parent in reversed(range(len(heap))):
        yield from sift_down(parent)
    extracted: list[int] = []
    while len(extracted) < top_k:
        heap[0], heap[-1] = heap[-1], heap[0]
        extracted.append(heap.pop())
        if len(extracted) < top_k:
            yield from sift_down(0)
    return Outcome(extracted + sorted(heap), top_k)
