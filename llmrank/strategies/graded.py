"""A tournament whose windows grade their best candidates, so one round already gives estimates."""

from dataclasses import dataclass, replace
from itertools import combinations
from math import ceil, comb, log
from typing import ClassVar

from llmrank.strategies.base import MAX_GRADE, Answer, Outcome, Question, QuestionKind, Rounds, Task
from llmrank.strategies.graded_ratings import GradedRatings
from llmrank.strategies.heats import (
    WindowedStrategy,
    compute_round_sizes,
    partition_into_windows,
    select_initial_candidates,
    split_adjacent_windows,
)
from llmrank.strategies.omissions import Omissions
from llmrank.strategies.parameters import TOURNAMENT


@dataclass(frozen=True)
class GradedHeats(WindowedStrategy):
    """Grade the best few of each window concurrently, then order the best in a final round.

    This is the default for hosted models: an elimination tournament over `GradedRatings`. The top
    10 of 100 take 6 calls in 2 rounds. The final round is skipped if it cannot change the top
    ranks. Concurrently with it, follow-up questions grade the candidates that an answer had no slot
    for, if they could be among the caller's results: without `max_results`, that is all of them. If
    the final round shows that one window dominates, a rescue round orders the rest of that window
    against the top ranks. Labels for 100 candidates take 10 calls in 2 rounds. `Heats` suits models
    that order better than they grade.

    Attributes:
        window: The maximum number of candidates in one call.
        effort: "low" judges only the first 60% of the candidates, if there is a `top_k` and no
            `min_score`. "high" judges each candidate twice per round.
        final: Whether to run the final round. Without it, only follow-ups take a second round.

    Raises:
        InputError: `window` is below 2, or `effort` is not "low", "medium" or "high".
    """

    final: bool = True
    asks: ClassVar[QuestionKind] = "grades"

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield the grading rounds, the final round and any rescue round for `task`."""
        ratings, top_k = GradedRatings(task), min(task.top_k, task.size)
        final_round_size = min(task.size, max(self.window, 2 * top_k))
        active_candidates = select_initial_candidates(
            task, final_round_size, self.effort == "low" and task.min_score is None
        )
        omissions = Omissions(task, self.window, range(len(active_candidates), task.size))
        sizes = compute_round_sizes(len(active_candidates), final_round_size, self.window)
        sizes = sizes if sizes and self.final else [final_round_size]
        for round_number, size in enumerate(sizes, 1):
            questions = self._create_grading_questions(
                task, active_candidates, size, self.final and round_number == len(sizes)
            )
            answers = (yield questions) if questions else []
            ratings.add_round(questions, answers)
            omissions.add_round(questions, answers)
            active_candidates = ratings.sort_candidates(ratings.listed_candidates)[:size]
        deferred = [
            question
            for question, answer in zip(questions, answers, strict=True)
            if question.is_deferrable and not answer
        ]
        order = None
        if self.final and final_round_size > self.window:
            yield from self._run_adjacent_rounds(
                task, ratings, omissions, final_round_size, deferred
            )
        else:
            finals = self._create_final_questions(task, ratings, answers) if self.final else []
            answers = yield from _run_with_follow_ups(ratings, omissions, finals + deferred)
            if finals and answers[0] and not deferred:
                final = replace(finals[0], keep=min(top_k, finals[0].keep))
                order = yield from self._run_rescue_round(ratings, questions, final, answers[0])
        if deferred:  # their answers came too late for the follow-ups of the final round
            yield from _run_with_follow_ups(ratings, omissions, [])
        is_single_window = len(questions) == 1 and task.size <= self.window
        settled = task.size if is_single_window or task.judge_all else top_k
        outcome = ratings.create_outcome(order or ratings.compute_final_order(), settled)
        return omissions.merge_outcome(outcome, ratings.grades)

    def _create_grading_questions(
        self, task: Task, candidates: list[int], advancing_count: int, is_deferrable: bool
    ) -> list[Question]:
        """Return one round over `candidates`, whose answers list at least `advancing_count`."""
        repeats = 2 if self.effort == "high" and len(candidates) > 1 else 1
        windows = [
            window
            for seed in range(repeats)
            for window in partition_into_windows(candidates, self.window, seed)
        ]
        if len(windows) == repeats == 2:
            windows[1].reverse()
        keep = ceil(advancing_count * repeats / max(len(windows), 1))
        keep += TOURNAMENT.extra_keep_count + (not self.final)
        min_grade = None
        if len(windows) == repeats:
            keep = task.max_results or task.size
        if task.min_score is not None:  # list every candidate that could pass the threshold
            keep = max(keep, task.max_results or task.size)
            min_grade = ceil(MAX_GRADE * task.min_score - 1e-9)
        if task.judge_all:
            keep = task.size
        elif (
            not self.final
            and len(windows) > TOURNAMENT.overlap_window_threshold * repeats
            and task.prior is None
        ):
            # Without a final round, an overlapping window judges the first candidates again.
            windows.append(candidates[: self.window])
        return [
            Question(
                tuple(window),
                min(keep, len(window)),
                requires_exact_count=task.judge_all,
                min_grade=min_grade,
                is_deferrable=is_deferrable,
            )
            for window in windows
        ]

    def _create_final_questions(
        self, task: Task, ratings: GradedRatings, answers: list[Answer | None]
    ) -> list[Question]:
        """Return the final round, which is empty if the previous `answers` decide the top ranks."""
        ranked = ratings.sort_candidates(ratings.listed_candidates)
        if task.min_score is not None:
            ranked = [index for index in ranked if ratings.get_grade(index) >= task.min_score]
        finalists = ranked[: max(round(TOURNAMENT.final_window_fraction * self.window), 2)]
        if task.size <= self.window or not _has_close_pair(ratings, finalists, task.top_k, answers):
            return []
        if self.effort == "high":
            both_orders = (sorted(finalists), sorted(finalists, reverse=True))
            return [Question(tuple(window), len(finalists), "order") for window in both_orders]
        return [Question(tuple(sorted(finalists)), min(task.top_k, len(finalists)), "order")]

    def _run_rescue_round(
        self,
        ratings: GradedRatings,
        grading_questions: list[Question],
        final_question: Question,
        final_answer: Answer,
    ) -> Rounds[list[int]]:
        """Return the final order, after one more question if a window dominates `final_answer`.

        A window is dominant if its finalists rank significantly higher than a random subset would.
        The candidates that its answer omitted then compete for the last of the top ranks.
        """
        top, top_k = list(final_answer.order[: final_question.keep]), final_question.keep
        for window in grading_questions:
            omitted = [index for index in window.items if index not in ratings.listed_candidates]
            ranks = [rank for rank, index in enumerate(top) if index in window.items]
            advanced_count = len(set(window.items) & set(final_question.items))
            if not (
                omitted
                and window.keep <= advanced_count < top_k
                and len(ranks) >= max(advanced_count - 1, 1)
            ):
                continue
            p_value = min(
                _compute_hypergeometric_tail(
                    count, rank + 1, advanced_count, len(final_question.items)
                )
                for count, rank in enumerate(ranks, 1)
                if count >= advanced_count - 1
            )
            if len(grading_questions) * p_value < TOURNAMENT.rescue_p_value:
                start = max(
                    min(ranks[-1] + 1, top_k - TOURNAMENT.min_contested_ranks),
                    top_k + len(omitted) - self.window,
                )
                question = Question(
                    tuple(sorted({*top[start:], *omitted})),
                    top_k - start,
                    requires_exact_count=False,
                )
                [answer] = yield [question]
                ratings.add_round([question], [answer])
                new_top = top[:start] + (list(answer.order) if answer else [])
                return list(dict.fromkeys([*new_top, *top, *ratings.compute_final_order()]))
        return ratings.compute_final_order()

    def _run_adjacent_rounds(
        self,
        task: Task,
        ratings: GradedRatings,
        omissions: Omissions,
        finalist_count: int,
        deferred: list[Question],
    ) -> Rounds[None]:
        """Order more finalists than one window holds, in windows of adjacent ratings.

        The first round also repeats the `deferred` questions.
        """
        depth = ceil(log(finalist_count, self.window) - 1e-9)
        depth -= task.judge_all or finalist_count == task.size
        round_count = depth + {"low": -task.judge_all, "medium": 0, "high": 1}[self.effort]
        for round_index in range(max(round_count, 1)):
            finalists = ratings.sort_candidates(ratings.listed_candidates)[:finalist_count]
            windows = (
                split_adjacent_windows(finalists, self.window, round_index)
                if finalists and round_index < round_count
                else []
            )
            questions = [
                Question(tuple(window), len(window), "order")
                for window in windows
                if len(window) > 1
            ]
            questions += deferred if round_index == 0 else []
            yield from _run_with_follow_ups(ratings, omissions, questions)


def _run_with_follow_ups(
    ratings: GradedRatings, omissions: Omissions, questions: list[Question]
) -> Rounds[list[Answer | None]]:
    """Ask `questions` and the pending follow-ups in one round. Return the former's answers."""
    follow_ups = omissions.create_follow_ups(ratings.grades)
    if not (questions or follow_ups):
        return []
    answers = yield questions + follow_ups
    answers, follow_up_answers = answers[: len(questions)], answers[len(questions) :]
    ratings.add_round(questions, answers)
    omissions.add_round(questions, answers)
    omissions.add_follow_ups(follow_ups, follow_up_answers)
    return answers


def _has_close_pair(
    ratings: GradedRatings, finalists: list[int], top_k: int, answers: list[Answer | None]
) -> bool:
    """Return whether one of the `top_k` has a similarly graded finalist in none of its answers."""
    if not ratings.grades:
        return len(finalists) > 1
    compared_groups = [set(answer.order) for answer in answers if answer]
    return any(
        ratings.get_grade(higher) > TOURNAMENT.max_irrelevant_grade
        and abs(ratings.get_grade(higher) - ratings.get_grade(lower))
        < TOURNAMENT.decisive_grade_gap
        and not any({higher, lower} <= group for group in compared_groups)
        for higher, lower in combinations(finalists, 2)
        if higher in finalists[:top_k]
    )


def _compute_hypergeometric_tail(
    min_hits: int, draws: int, successes: int, population: int
) -> float:
    """Return the probability of `min_hits` or more `successes` in `draws` from `population`."""
    combination_count = sum(
        comb(successes, hits) * comb(population - successes, draws - hits)
        for hits in range(min_hits, min(successes, draws) + 1)
    )
    return combination_count / comb(population, min(draws, population))
