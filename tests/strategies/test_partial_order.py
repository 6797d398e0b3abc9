"""The chain that a strategy's answers prove."""

from hypothesis import given
from hypothesis import strategies as st

from llmrank.strategies import Answer, Question
from llmrank.strategies.partial_order import find_proven_chain


def create_answer(winners, losers=()):
    return Question((*winners, *losers)), Answer(tuple(winners))


def test_chain_omits_candidate_that_never_met_its_end():
    answers = [create_answer([0, 3]), create_answer([0, 1, 2], [4, 5])]
    assert find_proven_chain(range(6), 1, answers) == ([0, 1, 2], [4, 5])


def test_settled_ranks_need_no_answers():
    assert find_proven_chain([2, 0, 1], 3, []) == ([2, 0, 1], [])


def test_no_answers_prove_nothing():
    assert find_proven_chain([0, 1], 0, []) == ([], [])


@given(st.lists(st.lists(st.integers(0, 7), min_size=2, unique=True), max_size=6))
def test_every_claimed_pair_follows_from_answers(windows):
    def beats(winner, loser):
        return any(
            winner < other and (other == loser or beats(other, loser))
            for window in windows
            if winner in window[:2]
            for other in window[window.index(winner) + 1 :]
        )

    answers = [create_answer(window[:2], window[2:]) for window in windows]
    chain, below = find_proven_chain(range(8), 0, answers)
    for rank, winner in enumerate(chain):
        assert all(beats(winner, loser) for loser in [*chain[rank + 1 :], *below])
