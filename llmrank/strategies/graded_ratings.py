"""Ratings that are fitted to grades as well as to orders."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from math import sqrt
from statistics import fmean

from llmrank.strategies.base import MAX_GRADE, Answer, Outcome, Question, Task
from llmrank.strategies.parameters import GRADING
from llmrank.strategies.ratings import (
    Ratings,
    compute_normal_scores,
    compute_truncated_normal_moments,
)


class GradedRatings(Ratings):
    """`Ratings` of `task` in which a grade is a noisy observation of utility, plus a call's drift.

    The windows are stratified, so when one call grades higher than the others, part of the
    difference is attributed to its drift, and the rest to its sample of candidates.

    Attributes:
        grades: The mean grade, in 0..1, of each candidate that has one.
        listed_candidates: The candidates that at least one answer lists.
    """

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.grades: dict[int, float] = {}
        self.listed_candidates: set[int] = set()
        self._grade_counts = [0] * task.size
        self._query_offset: float | None = None  # the observed utility of an average candidate
        self._ordered_candidates: set[int] = set()  # listed in an answer without grades
        self._has_conflicting_grades = False

    def add_round(self, questions: Sequence[Question], answers: Sequence[Answer | None]) -> None:
        """Update the posteriors with the graded `answers`, and then with those that only order."""
        judgments = [
            (question, answer)
            for question, answer in zip(questions, answers, strict=True)
            if answer and answer.order
        ]
        graded = [(question.items, answer) for question, answer in judgments if answer.values]
        ordered = [(question, answer) for question, answer in judgments if not answer.values]
        self._fit_prior_weight(graded)
        if graded and self._query_offset is None:
            self._query_offset = fmean(_compute_call_offset(*judgment) for judgment in graded)
        for window, answer in graded:
            self._add_grades(window, answer)
        super().add_round([question for question, _ in ordered], [answer for _, answer in ordered])
        self._ordered_candidates.update(*(answer.order for _, answer in ordered))
        self.listed_candidates.update(*(answer.order for _, answer in judgments))

    def get_grade(self, index: int) -> float:
        """Return the mean grade of the candidate `index`, or 0 if it has none."""
        return self.grades.get(index, 0.0)

    def create_outcome(self, order: list[int], settled: int) -> Outcome:
        """Return an `Outcome` of `order` and `settled`, with estimates if all listed are graded.

        Candidates with no positive grade then move to the end. The estimates are the isotonic
        regression of the grades. If no answer contradicts a grade, there is no evidence of noise,
        so `order` only breaks ties and each estimate is the grade itself, except for labels.
        """
        if not self.listed_candidates <= self.grades.keys():
            return Outcome(order, settled)
        grades = dict.fromkeys(order, 0.0) | self.grades
        if self._is_labeling or self._has_contradiction(grades):
            order = sorted(order, key=lambda index: not grades[index])
        else:
            order = sorted(order, key=grades.__getitem__, reverse=True)
        if self._prior_logits:
            self._break_ties_in_place(order, self._prior_logits)
        positive = [index for index in order if grades[index]]
        relevance = _fit_isotonic_decreasing([grades[index] for index in positive])
        # A candidate that is listed with grade 0 still outranks one that is omitted.
        zero = sorted(order[len(positive) :], key=self.listed_candidates.__contains__, reverse=True)
        return Outcome(positive + zero, settled, relevance + [0.0] * len(zero))

    def _find_leaders(self) -> set[int]:
        """Return the undefeated candidates that have the highest grade, once there are grades."""
        if not self.grades:
            return super()._find_leaders()
        max_grade = max(self.grades.values())
        return {index for index, grade in self.grades.items() if grade == max_grade} - self._losers

    def _has_contradiction(self, grades: dict[int, float]) -> bool:
        """Return whether a candidate got two different grades, or lost to a lower grade."""
        return self._has_conflicting_grades or any(
            grades[loser] > grades[winner]
            for winner, losers in self._losers_by_winner.items()
            for loser in losers
        )

    def _add_grades(self, window: tuple[int, ...], answer: Answer) -> None:
        """Apply a Kalman update to each graded candidate, and truncate each omitted one."""
        utilities = _convert_grades_to_utilities(tuple(answer.values))
        observed = dict(zip(answer.order, utilities, strict=True))
        # Candidates with an earlier grade measure the call's drift. Without any, it is estimated.
        residuals = [
            utility - self._means[index]
            for index, utility in observed.items()
            if index in self.grades
        ]
        query_offset = self._query_offset or 0.0
        drift = GRADING.drift_fraction * (_compute_call_offset(window, answer) - query_offset)
        offset = fmean(residuals) if residuals else query_offset + drift
        cutoff, noise_variance = min(observed.values()) - offset, GRADING.noise**2
        for index in window:
            variance = self._variances[index]
            gain = variance / (variance + noise_variance)
            if index in observed:
                self._means[index] += gain * (observed[index] - offset - self._means[index])
                self._variances[index] *= 1 - gain
            else:  # its observed utility is below that of the last listed candidate
                stdev = sqrt(variance + noise_variance)
                mean_correction, variance_correction = compute_truncated_normal_moments(
                    (cutoff - self._means[index]) / stdev
                )
                self._means[index] -= variance / stdev * mean_correction
                self._variances[index] *= 1 - gain * variance_correction
        for index, grade in zip(answer.order, answer.values, strict=True):
            self._has_conflicting_grades |= self.grades.get(index, grade) != grade
            self._grade_counts[index] += 1
            mean_grade = self.get_grade(index)
            self.grades[index] = mean_grade + (grade - mean_grade) / self._grade_counts[index]
        self._record_wins(window, answer)

    def _break_ties_in_place(self, order: list[int], prior: Sequence[float]) -> None:
        """Sort by `prior` the candidates in `order` whose only judgment is the same grade."""
        ranks_by_grade: dict[float, list[int]] = defaultdict(list)
        for rank, index in enumerate(order):
            if self._grade_counts[index] == 1 and index not in self._ordered_candidates:
                ranks_by_grade[self.get_grade(index)].append(rank)
        for ranks in ranks_by_grade.values():
            tied = sorted((order[rank] for rank in ranks), key=lambda index: -prior[index])
            for rank, index in zip(ranks, tied, strict=True):
                order[rank] = index


def _compute_call_offset(window: tuple[int, ...], answer: Answer) -> float:
    """Return the mean utility that `answer` observes, minus that expected for a random `window`."""
    expected_utilities = compute_normal_scores(len(window))[: len(answer.order)]
    return fmean(_convert_grades_to_utilities(tuple(answer.values))) - fmean(expected_utilities)


@lru_cache(maxsize=1024)
def _convert_grades_to_utilities(grades: tuple[float, ...]) -> Sequence[float]:
    """Map non-increasing `grades` to utilities. Equal grades are spread out in their order."""
    utilities: list[float] = []
    bin_width = 1 / MAX_GRADE / GRADING.grade_per_utility
    for grade, group in groupby(grades):
        count, lower_bound = len(list(group)), grade / GRADING.grade_per_utility - bin_width / 2
        for rank in range(count):
            if grade == 1:  # the top bin is unbounded: use an exponential's order statistics
                order_statistic = sum(1 / n for n in range(rank + 1, count + 1))
                excess = GRADING.top_grade_tail_mean * order_statistic
            else:
                excess = bin_width * (count - rank) / (count + 1)
            utilities.append(lower_bound + excess)
    return utilities


def _fit_isotonic_decreasing(values: list[float]) -> list[float]:
    """Return the non-increasing least-squares fit to `values`, by pooling adjacent violators."""
    blocks: list[tuple[float, int]] = []
    for value in values:
        mean, size = value, 1
        while blocks and blocks[-1][0] < mean:
            previous_mean, previous_size = blocks.pop()
            mean = (mean * size + previous_mean * previous_size) / (size + previous_size)
            size += previous_size
        blocks.append((mean, size))
    return [mean for mean, size in blocks for _ in range(size)]
