"""A Swiss-system tournament, in which the comparisons of a round run concurrently."""

from dataclasses import dataclass
from statistics import median
from typing import ClassVar

from llmrank.strategies.base import (
    EFFORTS,
    Answer,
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

_ROUND_COUNTS = {"low": 7, "medium": 12, "high": 24}


@dataclass(frozen=True)
class Swiss:
    """Compare pairs with similar ratings, in a pool that shrinks towards `top_k` each round.

    This is the pairwise default: Swiss-system pairing over `Ratings`. The top 10 of 100 take at
    most 250 calls in 12 rounds. A pair is presented in one order, and the judge's position bias is
    estimated and removed. If the model can order a list, `Heats` needs far fewer calls.

    Attributes:
        effort: "low", "medium" or "high", for 7, 12 or 24 rounds.

    Raises:
        InputError: `effort` is not one of those values.
    """

    effort: Effort = "medium"
    asks: ClassVar[QuestionKind] = "pick"

    def __post_init__(self) -> None:
        check_choice("effort", self.effort, EFFORTS)

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield the rounds of concurrent pairwise comparisons for `task`."""
        ratings, round_count = Ratings(task), _ROUND_COUNTS[self.effort]
        top_k = min(task.top_k, task.size)
        min_pool_size = min(task.size, top_k + max(4, 2 * top_k // 5))
        compared_pairs: set[tuple[int, int]] = set()
        probability_history: list[float] = []
        for round_index in range(round_count):
            decay = TOURNAMENT.pool_decay ** (12 * round_index / round_count)
            pool_size = min_pool_size + round((task.size - min_pool_size) * decay)
            pool = ratings.sort_candidates(range(task.size), TOURNAMENT.ucb_coefficient)[:pool_size]
            pairs = _select_pairs(pool if round_index else _interleave_halves(pool), compared_pairs)
            if pairs:
                compared_pairs.update(pairs)
                questions = [Question(pair) for pair in pairs]
                answers = _remove_position_bias(questions, (yield questions), probability_history)
                ratings.add_round(questions, answers)
        order = ratings.compute_final_order()
        return Outcome(order, ratings.count_settled_ranks(order, top_k))


def _select_pairs(pool: list[int], compared_pairs: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """Pair neighbors in `pool`. A new pair is preferred to the reverse of a compared one."""
    pairs: list[tuple[int, int]] = []
    unpaired = pool[::-1]
    while unpaired:
        candidate = unpaired.pop()
        # The higher-rated one is first in alternate pairs, which separates bias from utility.
        is_reversed = (len(compared_pairs) + len(pairs)) % 2
        options = [
            pair
            for opponent in unpaired[: -TOURNAMENT.max_opponent_distance - 1 : -1]
            for pair in [(candidate, opponent), (opponent, candidate)][:: -1 if is_reversed else 1]
            if pair not in compared_pairs
        ]
        if options:
            pair = min(options, key=lambda pair: pair[::-1] in compared_pairs)
            unpaired.remove(pair[0] if pair[1] == candidate else pair[1])
            pairs.append(pair)
    return pairs


def _interleave_halves(pool: list[int]) -> list[int]:
    """Seed the upper half of `pool` against the lower, which also tests the input order."""
    half = (len(pool) + 1) // 2
    return [pool[rank] for top in range(half) for rank in (top, top + half) if rank < len(pool)]


def _remove_position_bias(
    questions: list[Question], answers: list[Answer | None], history: list[float]
) -> list[Answer | None]:
    """Return `answers`, where a first candidate wins only with a probability above the median.

    `history` holds the first candidates' probabilities from earlier rounds, and is extended in
    place. An answer without probabilities is unchanged.
    """
    probabilities = {
        question: answer.values[answer.order.index(question.items[0])]
        for question, answer in zip(questions, answers, strict=True)
        if answer and len(answer.values) == 2
    }
    history.extend(probabilities.values())
    threshold = median(history) if len(history) >= 20 else 0.5
    # A confident judge's probabilities are near 0 or 1, so their median does not measure its bias.
    # The correction therefore applies only if one position wins at least 70% of the comparisons.
    if 0.3 < sum(probability > 0.5 for probability in history) / max(len(history), 1) < 0.7:
        return answers
    return [
        Answer(question.items[:: 1 if probabilities[question] > threshold else -1])
        if probabilities.get(question, threshold) != threshold
        else answer
        for question, answer in zip(questions, answers, strict=True)
    ]
