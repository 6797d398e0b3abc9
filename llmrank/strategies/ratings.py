"""One Gaussian posterior per candidate, fitted to every answer.

The model is Thurstone's: a judge observes each candidate's utility with Gaussian noise and a bias
towards early positions, and sorts by the result. The posteriors are updated by expectation
propagation, as in TrueSkill (Herbrich et al., 2006).
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from math import erfc, exp, pi, sqrt
from statistics import NormalDist, fmean

from llmrank.strategies.base import Answer, Question, Task
from llmrank.strategies.parameters import RATING

_MAX_PROPAGATION_PASSES = 4
_MIN_MARGIN = -20.0  # erfc underflows far below this
_SQRT_2, _SQRT_2_OVER_PI = sqrt(2), sqrt(2 / pi)

_Judgment = tuple[tuple[int, ...], Answer]  # a window in presentation order, and its answer


def standardize_prior(task: Task) -> Sequence[float]:
    """Return the z-scores of `task.prior`, or without one the normal scores of the input order."""
    if not task.prior:
        return compute_normal_scores(task.size)
    mean = fmean(task.prior)
    stdev = sqrt(fmean((score - mean) ** 2 for score in task.prior)) or 1.0
    return [(score - mean) / stdev for score in task.prior]


@lru_cache(maxsize=64)
def compute_normal_scores(size: int) -> tuple[float, ...]:
    """Return the approximate order statistics of `size` standard normal draws, largest first."""
    return tuple(-NormalDist().inv_cdf((rank + 0.5) / size) for rank in range(size))


class _AnswerFactor:
    """The `answer` to a `window`, as a factor of the posterior.

    Attributes:
        window: The candidate indices, in presentation order.
        order: The same indices, best first.
        constraints: The (higher, lower) pairs of ranks in `order` that the answer asserts.
        messages: The factor's (precision, precision * mean) term for each element of `order`.
    """

    def __init__(self, window: tuple[int, ...], answer: Answer) -> None:
        self.window, self.order = window, answer.completed(window)
        last_listed = len(answer.order) - 1
        self.constraints = [(min(rank - 1, last_listed), rank) for rank in range(1, len(window))]
        self.messages = [(0.0, 0.0)] * len(window)


class Ratings:
    """The posterior utility of each candidate of `task`. An abstention changes nothing."""

    def __init__(self, task: Task) -> None:
        self._prior_logits, self._prior = task.prior, standardize_prior(task)
        self._is_labeling = task.judge_all
        self._prior_weight: float | None = None  # fitted to the first answers
        self._means = [0.0] * task.size
        self._variances = [1.0] * task.size
        self._factors: list[_AnswerFactor] = []
        self._losers_by_winner: dict[int, set[int]] = defaultdict(set)
        self._losers: set[int] = set()
        self._pair_bias, self._pair_bias_precision = 0.0, RATING.pair_bias_precision

    def add_round(self, questions: Sequence[Question], answers: Sequence[Answer | None]) -> None:
        """Update the posteriors with the `answers` to one round of `questions`."""
        judgments = [
            (question.items, answer)
            for question, answer in zip(questions, answers, strict=True)
            if answer
        ]
        self._fit_prior_weight(judgments)
        self._update_pair_bias([judgment for judgment in judgments if len(judgment[0]) == 2])
        earlier_factors = list(self._factors)
        for window, answer in judgments:
            self._factors.append(factor := _AnswerFactor(window, answer))
            self._update_posterior(factor)
            self._record_wins(window, answer)
        # An earlier factor's messages depend on what has since been learned about its candidates.
        updated_candidates = {index for window, _ in judgments for index in window}
        for factor in reversed(earlier_factors):
            if not updated_candidates.isdisjoint(factor.order):
                self._update_posterior(factor)

    def sort_candidates(self, indices: Iterable[int], ucb_coefficient: float = 0.0) -> list[int]:
        """Return `indices` by descending rating plus `ucb_coefficient` standard deviations.

        Undefeated candidates come first, so that no prior can demote the judge's first choice.
        """
        weight = self._prior_weight or 0.0
        ratings = {
            index: self._means[index]
            + weight * self._prior[index]
            + ucb_coefficient * sqrt(self._variances[index])
            for index in sorted(indices)
        }
        ranked = sorted(ratings, key=ratings.__getitem__, reverse=True)
        return sorted(ranked, key=self._find_leaders().__contains__, reverse=True)

    def compute_final_order(self) -> list[int]:
        """Return all indices in a topological order of the answers, with ties broken by rating.

        If the answers contain a cycle, the order is by rating alone.
        """
        ranked = self.sort_candidates(range(len(self._means)))
        ranks = {index: rank for rank, index in enumerate(ranked)}
        in_degree = dict(Counter(chain.from_iterable(self._losers_by_winner.values())))
        ready_ranks = [rank for rank, index in enumerate(ranked) if index not in in_degree]
        order = []
        while ready_ranks:
            order.append(ranked[heapq.heappop(ready_ranks)])
            for loser in self._losers_by_winner.get(order[-1], ()):
                in_degree[loser] -= 1
                if not in_degree[loser]:
                    heapq.heappush(ready_ranks, ranks[loser])
        return order if len(order) == len(ranked) else ranked

    def count_settled_ranks(self, order: Sequence[int], cutoff: int) -> int:
        """Return how many of the first `cutoff` ranks of `order` no later candidate could take.

        A candidate could take any rank after all the candidates that beat it. Labels are the
        fitted order, so all `cutoff` ranks count for them.
        """
        if self._is_labeling:
            return cutoff
        best_ranks = dict.fromkeys(order, 0)
        for rank, winner in enumerate(order):
            best_ranks.update(dict.fromkeys(self._losers_by_winner.get(winner, ()), rank + 1))
        open_ranks = (best_ranks[i] for rank, i in enumerate(order) if best_ranks[i] < rank)
        return min([cutoff, *open_ranks])

    def find_runners_up(self, leaders: Sequence[int], opponent: int) -> set[int]:
        """Return the candidates that have lost only to `leaders`, and have never met `opponent`.

        There are none while `opponent` is undefeated, since `leaders` then lead only by rating.
        """
        runners_up = self._losers.difference(leaders) if opponent in self._losers else set()
        for factor in self._factors:
            others = [index for index in factor.order if index not in leaders]
            runners_up.difference_update(others if opponent in others else others[1:])
        return runners_up

    def _find_leaders(self) -> set[int]:
        """Return the candidates that precede all others, whatever their ratings."""
        return self._losers_by_winner.keys() - self._losers

    def _record_wins(self, window: tuple[int, ...], answer: Answer) -> None:
        for winner, loser in pairwise(answer.order):
            self._losers_by_winner[winner].add(loser)
        if omitted := set(window).difference(answer.order):
            self._losers_by_winner[answer.order[-1]] |= omitted
        self._losers.update(answer.order[1:], omitted)

    def _fit_prior_weight(self, judgments: list[_Judgment]) -> None:
        """Regress the first `judgments` on the prior, so an uninformative order gets no weight."""
        if not judgments or self._prior_weight is not None:
            return
        variance = RATING.agreement_precision
        covariance = RATING.initial_agreement * variance
        for window, answer in judgments:
            utilities, listed_count = compute_normal_scores(len(window)), len(answer.order)
            omitted_utility = fmean(utilities[listed_count:] or [0.0])
            prior_mean = fmean([self._prior[index] for index in window])
            for rank, index in enumerate(answer.completed(window)):
                deviation = self._prior[index] - prior_mean
                utility = utilities[rank] if rank < listed_count else omitted_utility
                covariance += deviation * utility
                variance += deviation * deviation
        agreement = covariance / variance
        self._means = [agreement * score for score in self._prior]
        gain, max_confidence = (
            (RATING.pair_agreement_gain, RATING.max_pair_confidence)
            if len(judgments[0][0]) == 2
            else (RATING.window_agreement_gain, 1.0)
        )
        confidence = min(max(gain * agreement, 0.0), max_confidence)
        self._prior_weight = (
            RATING.order_weight * confidence if self._prior_logits is None else RATING.score_weight
        )

    def _update_pair_bias(self, judgments: list[_Judgment]) -> None:
        """Take one Newton step on the utility advantage of the first position in a pair."""
        gradient = 0.0
        for (first, second), answer in judgments:
            stdev = sqrt(
                self._variances[first] + self._variances[second] + 2 * RATING.pair_noise**2
            )
            margin = (self._means[first] - self._means[second] + self._pair_bias) / stdev
            sign = 1 if answer.order[0] == first else -1
            mean_correction, variance_correction = compute_truncated_normal_moments(sign * margin)
            gradient += sign * mean_correction / stdev
            self._pair_bias_precision += variance_correction / stdev**2
        self._pair_bias += gradient / self._pair_bias_precision

    def _update_posterior(self, factor: _AnswerFactor) -> None:
        """Replace the messages of `factor` with ones that are consistent with the other factors."""
        window, order = factor.window, factor.order
        bias_per_position, noise = RATING.window_position_bias / len(window), RATING.window_noise
        if len(window) == 2:
            bias_per_position, noise = self._pair_bias, RATING.pair_noise
        # Both hold (mean, variance) pairs. A cavity is a posterior without this factor's message.
        cavities, observed_utilities = [], []
        for index, (precision, weighted_mean) in zip(order, factor.messages, strict=True):
            variance = 1 / (1 / self._variances[index] - precision)
            mean = (self._means[index] / self._variances[index] - weighted_mean) * variance
            cavities.append((mean, variance))
            observed_utilities.append(
                (mean - bias_per_position * window.index(index), variance + noise**2)
            )
        for rank, after in enumerate(_condition_on_order(observed_utilities, factor.constraints)):
            (mean, variance), before = cavities[rank], observed_utilities[rank]
            gain, index = variance / before[1], order[rank]
            self._means[index] = new_mean = mean + gain * (after[0] - before[0])
            self._variances[index] = new_variance = variance + gain * gain * (after[1] - before[1])
            factor.messages[rank] = (
                1 / new_variance - 1 / variance,
                new_mean / new_variance - mean / variance,
            )


def _condition_on_order(
    gaussians: list[tuple[float, float]], constraints: list[tuple[int, int]]
) -> list[tuple[float, float]]:
    """Return each (mean, variance) of `gaussians`, given every (higher, lower) of `constraints`.

    It works in natural parameters: `pi_` is a precision, and `tau_` is a precision times a mean.
    """
    precisions = [1 / variance for _, variance in gaussians]
    weighted_means = [mean / variance for mean, variance in gaussians]
    messages = [(0.0, 0.0, 0.0, 0.0)] * len(constraints)
    update_order = list(enumerate(constraints))
    for _ in range(min(_MAX_PROPAGATION_PASSES, len(constraints))):
        update_order.reverse()
        for constraint_index, (high, low) in update_order:
            # The cavities: both distributions without this constraint's previous message.
            message = messages[constraint_index]
            pi_high, tau_high = precisions[high] - message[0], weighted_means[high] - message[1]
            pi_low, tau_low = precisions[low] - message[2], weighted_means[low] - message[3]
            variance = 1 / pi_high + 1 / pi_low
            stdev = sqrt(variance)
            mean_correction, variance_correction = compute_truncated_normal_moments(
                (tau_high / pi_high - tau_low / pi_low) / stdev
            )
            gain_high = 1 / (1 - variance_correction / (variance * pi_high))
            gain_low = 1 / (1 - variance_correction / (variance * pi_low))
            precisions[high], precisions[low] = pi_high * gain_high, pi_low * gain_low
            weighted_means[high] = (tau_high + mean_correction / stdev) * gain_high
            weighted_means[low] = (tau_low - mean_correction / stdev) * gain_low
            messages[constraint_index] = (
                precisions[high] - pi_high,
                weighted_means[high] - tau_high,
                precisions[low] - pi_low,
                weighted_means[low] - tau_low,
            )
    return [
        (weighted_mean / precision, 1 / precision)
        for weighted_mean, precision in zip(weighted_means, precisions, strict=True)
    ]


def compute_truncated_normal_moments(standardized_margin: float) -> tuple[float, float]:
    """Return TrueSkill's v and w for N(`standardized_margin`, 1), truncated to positive values.

    They are the increase of the mean and the decrease of the variance.
    """
    margin = standardized_margin if standardized_margin > _MIN_MARGIN else _MIN_MARGIN
    mean_correction = exp(-margin * margin / 2) * _SQRT_2_OVER_PI / erfc(-margin / _SQRT_2)
    return mean_correction, mean_correction * (mean_correction + margin)
