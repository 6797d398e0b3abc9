"""Every built-in strategy, under consistent, noisy, cyclic and abstaining judges."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmrank import InputError
from llmrank.strategies import (
    Answer,
    Bubble,
    FullOrder,
    GradedHeats,
    Heapsort,
    Heats,
    Pointwise,
    RoundRobin,
    Setwise,
    Sliding,
    Swiss,
    Task,
)
from tests.strategies.helpers import run_strategy


def make_oracle_judge(utilities, strategy=None):
    def answer_question(question):
        order = sorted(question.items, key=lambda index: -utilities[index])
        if isinstance(strategy, Pointwise):
            return Answer(tuple(order), tuple(utilities[index] / len(utilities) for index in order))
        return Answer(tuple(order[: question.keep]))

    return answer_question


def make_faulty_judge(fault, seed):
    rng = random.Random(seed)

    def answer_question(question):
        if fault == "always-abstains" or (fault == "sometimes-abstains" and rng.random() < 0.4):
            return None
        items = rng.sample(question.items, len(question.items))
        if fault == "cyclic":  # a beats b if a - b is 1 modulo 3
            items.sort(key=lambda a: -sum((a - b) % 3 == 1 for b in question.items))
        order = items[: rng.randint(1, len(items))]
        return Answer(tuple(order), tuple(sorted((rng.random() for _ in order), reverse=True)))

    return answer_question


def make_permutation(size, seed):
    return random.Random(seed).sample(range(size), size)


def sort_by_utility(utilities):
    return sorted(range(len(utilities)), key=lambda index: -utilities[index])


def get_window_sizes(rounds):
    return [len(question.items) for questions in rounds for question in questions]


efforts = st.sampled_from(["low", "medium", "high"])
window_sizes = st.integers(2, 25)
sliding_strategies = window_sizes.flatmap(
    lambda size: st.builds(Sliding, st.just(size), st.integers(1, size), st.integers(1, 2))
)
exact_strategies = st.one_of(
    st.sampled_from([Heapsort(), Bubble(), RoundRobin(), RoundRobin("bradley-terry"), Pointwise()]),
    st.builds(Setwise, st.integers(2, 9)),
)
all_strategies = st.one_of(
    sliding_strategies,
    exact_strategies,
    st.builds(Heats, window_sizes, efforts),
    st.builds(GradedHeats, window_sizes, efforts, st.booleans()),
    st.builds(FullOrder, window_sizes, efforts),
    st.builds(Swiss, efforts),
    st.sampled_from([Pointwise(fuse=True), Pointwise("decisions")]),
)


@settings(max_examples=500)
@given(
    all_strategies,
    st.integers(0, 70),
    st.integers(1, 80),
    st.sampled_from(["noisy", "cyclic", "sometimes-abstains", "always-abstains"]),
    st.integers(0, 99),
)
def test_strategy_returns_deterministic_permutation(strategy, size, top_k, fault, seed):
    prior = sorted(make_permutation(size, seed), reverse=True) if seed % 2 else None
    task = Task(size, top_k, prior)
    outcome, rounds = run_strategy(strategy, task, make_faulty_judge(fault, seed))
    repeated_outcome, _ = run_strategy(strategy, task, make_faulty_judge(fault, seed))
    assert sorted(outcome.order) == list(range(size))
    assert outcome == repeated_outcome
    assert max(get_window_sizes(rounds), default=0) <= getattr(strategy, "window", 100)
    if fault == "always-abstains":
        assert outcome.order == list(range(size))


@given(exact_strategies, st.integers(1, 50), st.integers(1, 50), st.integers(0, 99))
def test_exact_strategy_finds_true_top_k(strategy, size, top_k, seed):
    utilities = make_permutation(size, seed)
    outcome, _ = run_strategy(strategy, Task(size, top_k), make_oracle_judge(utilities, strategy))
    assert outcome.order[:top_k] == sort_by_utility(utilities)[:top_k]


@given(sliding_strategies, st.integers(2, 120), st.integers(0, 99))
def test_sliding_judges_all_candidates_and_settles_overlap(strategy, size, seed):
    utilities = make_permutation(size, seed)
    outcome, rounds = run_strategy(strategy, Task(size), make_oracle_judge(utilities))
    unjudged = set(range(size)) - {index for [question] in rounds for index in question.items}
    # Without overlap, the last window may hold candidate 0 alone, which needs no call.
    assert unjudged <= ({0} if strategy.step == strategy.window else set())
    assert outcome.order[: outcome.settled] == sort_by_utility(utilities)[: outcome.settled]


@pytest.mark.parametrize(
    "strategy", [Sliding(), Heats(), Heats(effort="high"), Swiss(), GradedHeats()]
)
@pytest.mark.parametrize("size", [5, 21, 25, 101, 1000])
@pytest.mark.parametrize("has_prior", [False, True])
def test_strategy_ranks_undefeated_candidate_first_despite_prior(strategy, size, has_prior):
    utilities = [*range(size - 1, 0, -1), size]
    prior = [*range(size - 1, 0, -1), -1000] if has_prior else None
    outcome, _ = run_strategy(strategy, Task(size, 10, prior), make_oracle_judge(utilities))
    assert outcome.order[0] == size - 1


@pytest.mark.parametrize(
    ("strategy_class", "parameter", "value"),
    [
        (Sliding, "step", 0),
        (Sliding, "step", 21),
        (Sliding, "step", 2.5),
        (Sliding, "window", 1),
        (Heats, "effort", "extreme"),
        (GradedHeats, "effort", "extreme"),
        (Swiss, "effort", "extreme"),
        (Pointwise, "scale", "percent"),
        (RoundRobin, "aggregate", "elo"),
    ],
)
def test_constructor_error_names_invalid_parameter_and_value(strategy_class, parameter, value):
    with pytest.raises(InputError, match=f"^{parameter} must .*{value}"):
        strategy_class(**{parameter: value})


@pytest.mark.parametrize(
    ("strategy", "size", "round_count", "max_call_count", "max_passage_count"),
    [
        (Sliding(), 100, 9, 9, 180),
        (Heats(), 100, 2, 6, 120),
        (Heats(), 40, 2, 3, 60),
        (Heats(), 20, 1, 1, 20),
        (Heats(), 1000, 3, 58, 1160),
        (FullOrder(), 100, 2, 10, 200),
        (Swiss(), 100, 12, 250, 500),
    ],
)
def test_strategy_stays_within_documented_cost(
    strategy, size, round_count, max_call_count, max_passage_count
):
    _, rounds = run_strategy(strategy, Task(size), make_oracle_judge(make_permutation(size, 1)))
    assert len(rounds) == round_count
    assert sum(map(len, rounds)) <= max_call_count
    assert sum(get_window_sizes(rounds)) <= max_passage_count


def test_full_order_accepts_empty_task_at_high_effort():
    outcome, _ = run_strategy(FullOrder(effort="high"), Task(0), make_oracle_judge([]))
    assert outcome.order == []


def test_heats_requests_only_candidates_that_can_advance():
    judge = make_oracle_judge(make_permutation(100, 0))
    _, (first_round, [final_question]) = run_strategy(Heats(), Task(100, 1), judge)
    assert {question.keep for question in first_round} == {4}
    assert final_question.keep == 1


@pytest.mark.parametrize("window_index", range(5))
def test_heats_finds_top_ten_in_single_window(window_index):
    best_ten = next(Heats()(Task(100)))[window_index].items[::2]
    utilities = [
        utility + 100 * (index in best_ten)
        for index, utility in enumerate(make_permutation(100, window_index))
    ]
    outcome, rounds = run_strategy(Heats(), Task(100), make_oracle_judge(utilities))
    assert outcome.order[:10] == sort_by_utility(utilities)[:10]
    assert len(rounds) == 2


@pytest.mark.parametrize(
    "strategy", [Heats(), Heats(first_token=True), FullOrder(), Sliding(), Setwise()], ids=repr
)
@pytest.mark.parametrize(("size", "top_k"), [(45, 10), (100, 10), (100, 20), (200, 10)])
@pytest.mark.parametrize("selection", [slice(10, None), slice(None, None, 2)])
def test_strategy_finds_all_relevant_candidates_of_one_window(strategy, size, top_k, selection):
    relevant = set(next(Heats()(Task(size)))[1].items[selection])
    judge = make_oracle_judge([index in relevant for index in range(size)])
    outcome, _ = run_strategy(strategy, Task(size, top_k), judge)
    assert relevant <= set(outcome.order[:top_k])


def test_high_effort_heats_finds_all_relevant_candidates_of_one_window():
    relevant = next(Heats()(Task(100)))[1].items[10:]
    judge = make_oracle_judge([index in relevant for index in range(100)])
    outcome, _ = run_strategy(Heats(effort="high"), Task(100), judge)
    assert set(outcome.order[:10]) == set(relevant)


@pytest.mark.parametrize("strategy", [Heats(), FullOrder(), Swiss()], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_settled_ranks_are_exact_under_consistent_judge(strategy, seed):
    utilities = make_permutation(100, seed)
    outcome, _ = run_strategy(strategy, Task(100), make_oracle_judge(utilities))
    assert outcome.order[: outcome.settled] == sort_by_utility(utilities)[: outcome.settled]


@pytest.mark.parametrize("strategy", [Heapsort(), Bubble(), RoundRobin()])
def test_pairwise_sort_keeps_input_order_under_pure_position_bias(strategy):
    outcome, _ = run_strategy(strategy, Task(9, 9), lambda question: Answer(question.items[1:]))
    assert outcome.order == list(range(9))


def test_swiss_corrects_position_bias_in_probabilities():
    utilities = make_permutation(100, 3)

    def answer_question(question):
        first, second = question.items
        probability = 0.8 + (utilities[first] - utilities[second]) / 1000
        return Answer((first, second), (probability, 1 - probability))

    outcome, _ = run_strategy(Swiss(), Task(100), answer_question)
    assert sum(utilities[index] >= 80 for index in outcome.order[:10]) >= 8
