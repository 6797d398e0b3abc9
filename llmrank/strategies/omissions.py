"""Follow-up questions about the candidates that a graded answer had no slot for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from llmrank.strategies.base import Answer, Outcome, Question, Task
from llmrank.strategies.heats import partition_into_windows


class Omissions:
    """An upper bound on the grade of each candidate of `task`, and the follow-ups that it requires.

    A follow-up window is no random sample, so its grades do not enter the ratings, whose drift
    correction assumes one. They are merged into the outcome by value.

    Args:
        task: The strategy's input.
        window_size: The maximum number of candidates in one follow-up question.
        unread_candidates: The candidates that no regular question presents.
    """

    def __init__(self, task: Task, window_size: int, unread_candidates: Iterable[int]) -> None:
        self._window_size, self._has_threshold = window_size, task.min_score is not None
        self._result_count = task.max_results or task.next_depth
        self._bounds = dict.fromkeys(unread_candidates, 1.0)
        # Those that get no follow-up. Low effort skips some, unless the caller takes all.
        self._excluded = set(self._bounds) if self._result_count else set()
        self._follow_up_grades: dict[int, float] = {}
        self._follow_up_ranks: dict[int, int] = {}

    def add_round(self, questions: Sequence[Question], answers: Sequence[Answer | None]) -> None:
        """Lower the bounds of the candidates that the `answers` to regular `questions` omit."""
        for question, answer in zip(questions, answers, strict=True):
            if answer and (bound := answer.get_omitted_bound(question)) is not None:
                for index in set(question.items).difference(answer.order):
                    if bound <= self._bounds.get(index, bound):
                        self._bounds[index] = bound

    def create_follow_ups(self, grades: Mapping[int, float]) -> list[Question]:
        """Return questions about the ungraded candidates that could be among the caller's results.

        Such a candidate's bound exceeds the last of the `grades` that the caller would take. Each
        candidate is asked about once, since a follow-up has a slot for all of its window.
        """
        if self._has_threshold:  # the regular questions had a slot for every possible result
            return []
        cutoff, known_grades = 0.0, {**self._follow_up_grades, **grades}
        if self._result_count and self._result_count <= len(known_grades):
            cutoff = sorted(known_grades.values())[-self._result_count]
        unknown = {index for index, bound in self._bounds.items() if bound > cutoff}
        candidates = sorted(unknown.difference(grades, self._excluded))
        self._excluded.update(candidates)
        return [
            Question(tuple(window), len(window), requires_exact_count=False, min_grade=1)
            for window in partition_into_windows(candidates, self._window_size, seed=0)
        ]

    def add_follow_ups(
        self, questions: Sequence[Question], answers: Sequence[Answer | None]
    ) -> None:
        """Record the `answers` to the follow-up `questions`.

        A grade is capped at its bound: a judge is more generous where the best are absent.
        """
        for question, answer in zip(questions, answers, strict=True):
            if answer and answer.get_omitted_bound(question) is not None:
                for rank, index in enumerate(answer.order):
                    self._follow_up_grades[index] = min(answer.values[rank], self._bounds[index])
                    self._follow_up_ranks[index] = rank
                self._bounds.update(dict.fromkeys(question.items, 0.0))

    def merge_outcome(self, outcome: Outcome, grades: Mapping[int, float]) -> Outcome:
        """Return `outcome` with the follow-up grades of the candidates that `grades` lacks.

        Such a candidate follows those with an equal estimate. No rank is settled that a candidate
        with an unknown grade could take.
        """
        if (relevance := outcome.relevance) is None:
            return outcome
        added = {
            index: grade
            for index, grade in self._follow_up_grades.items()
            if grade and index not in grades
        }
        max_bound = max(map(self._bounds.__getitem__, self._bounds.keys() - grades), default=0)
        if max_bound:
            certain_count = sum(grade >= max_bound for grade in (*grades.values(), *added.values()))
            outcome = replace(outcome, settled=min(outcome.settled, certain_count))
        if not added:
            return outcome
        estimates = dict(zip(outcome.order, relevance, strict=True)) | added
        order = sorted(
            outcome.order,
            key=lambda index: (
                -estimates[index],
                self._follow_up_ranks[index] if index in added else -1,
            ),
        )
        return Outcome(order, outcome.settled, [estimates[index] for index in order])
