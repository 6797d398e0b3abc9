"""`Ratings` against the exact posterior of its model, and `GradedHeats` under scripted grades."""

import numpy as np
import pytest

from llmrank.strategies import Answer, GradedHeats, Question, Task
from llmrank.strategies.ratings import Ratings
from tests.strategies.helpers import run_strategy

WINDOW_NOISE, WINDOW_POSITION_BIAS = 0.4, 0.4


@pytest.mark.parametrize(
    "judgments",
    [
        [((0, 1, 2, 3), (2, 0, 3, 1))],
        [((0, 1, 2, 3, 4), (3, 1))],
        [((0, 1, 2), (1, 2, 0)), ((2, 3, 4), (2,)), ((1, 3, 4), (4, 1))],
    ],
)
def test_ratings_match_rejection_sampled_posterior(judgments):
    ratings, rng = Ratings(Task(5, prior=[0.0] * 5)), np.random.default_rng(0)
    utilities = rng.normal(size=(2_000_000, 5))
    for window, order in judgments:
        ratings.add_round([Question(window, len(order))], [Answer(order)])
        noise = WINDOW_NOISE * rng.normal(size=(len(utilities), len(window)))
        observed = utilities[:, window] + noise
        observed -= WINDOW_POSITION_BIAS * np.arange(len(window)) / len(window)
        sampled_orders = np.array(window)[np.argsort(-observed, axis=1)[:, : len(order)]]
        utilities = utilities[(sampled_orders == order).all(axis=1)]
    tolerance = 0.05 * len(judgments)  # earlier factors are updated once, not until convergence
    assert ratings._means == pytest.approx(utilities.mean(axis=0).tolist(), abs=tolerance)
    assert ratings._variances == pytest.approx(utilities.var(axis=0).tolist(), abs=0.07)


def make_grading_judge(grades, get_drift=lambda question: 0):
    def answer_question(question):
        order = sorted(question.items, key=lambda index: -grades[index])[: question.keep]
        values = (min(max(round(grades[index] + get_drift(question)), 0), 9) / 9 for index in order)
        return Answer(tuple(order), () if question.asks else tuple(values))

    return answer_question


def get_first_round_windows():
    return [question.items for question in next(GradedHeats()(Task(100)))]


def test_graded_heats_runs_rescue_round_for_dominant_window():
    dominant = get_first_round_windows()[2]
    grades = [
        6 + dominant.index(index) / 10 if index in dominant else 4 + index / 100
        for index in range(100)
    ]
    outcome, rounds = run_strategy(GradedHeats(), Task(100), make_grading_judge(grades))
    assert outcome.order[:10] == list(dominant[::-1][:10])
    assert len(rounds) == 3


@pytest.mark.parametrize("relevant", [[], [17], [17, 40]])
def test_graded_heats_skips_final_round_when_grades_are_decisive(relevant):
    grades = [9 - 5 * relevant.index(index) if index in relevant else 0 for index in range(100)]
    outcome, rounds = run_strategy(GradedHeats(), Task(100), make_grading_judge(grades))
    assert outcome.order[: len(relevant)] == relevant
    assert len(rounds) == 1


def test_graded_heats_breaks_grade_ties_by_prior():
    task = Task(100, prior=[-index / 10 for index in range(100)])
    outcome, _ = run_strategy(GradedHeats(final=False), task, make_grading_judge([7] * 100))
    assert outcome.order[:10] == list(range(10))


def test_graded_heats_corrects_for_call_drift():
    windows = get_first_round_windows()
    grades = [0.0] * 100
    for window in windows:
        for offset, index in enumerate(window[-6:]):
            grades[index] = 2 + offset
    judge = make_grading_judge(grades, lambda question: 2 * (question.items == windows[0]))
    outcome, _ = run_strategy(GradedHeats(final=False), Task(100, prior=[0.0] * 100), judge)
    assert outcome.order.index(windows[1][-1]) < outcome.order.index(windows[0][-3])
    assert outcome.relevance == sorted(outcome.relevance, reverse=True)
