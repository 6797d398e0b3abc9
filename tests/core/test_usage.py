"""Adding usages."""

from hypothesis import given
from hypothesis import strategies as st

from llmrank.core.usage import Usage


def sum_costs(costs):
    return sum((Usage(cost=cost) for cost in costs), Usage()).cost


@given(st.lists(st.floats(0, 10), max_size=30), st.randoms())
def test_total_cost_does_not_depend_on_reply_order(costs, rng):
    assert sum_costs(rng.sample(costs, len(costs))) == sum_costs(costs)


def test_total_cost_has_no_rounding_residue():
    assert sum_costs([0.1, 0.2]) == 0.3


def test_unknown_cost_makes_total_unknown():
    assert sum_costs([0.1, None, 0.2]) is None
