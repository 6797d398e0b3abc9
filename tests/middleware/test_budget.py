"""The middleware that meters usage and enforces a cost cap."""

import pytest

from llmrank import BudgetError, Reply, TransientError
from llmrank.core.context import JobScope
from llmrank.core.ledger import open_ledger
from llmrank.middleware.budget import CostLimiter
from llmrank.middleware.meter import meter_usage
from tests.middleware.helpers import (
    VALID_REPLY,
    FakeNextHandler,
    make_call,
    make_calls,
    send_call,
    send_concurrently,
)


@pytest.fixture
def ledger(tmp_path):
    with open_ledger(tmp_path / "ledger.sqlite", max_cost=200) as ledger:
        yield ledger


def test_meter_counts_tokens_that_server_omits():
    call = make_call("some words", job=JobScope())
    send_call(meter_usage, FakeNextHandler(Reply("fine")), call)
    assert call.usage.input_tokens == 4
    assert call.usage.cost == 6
    assert call.policy.job.billed_usage == call.usage


def test_limiter_reserves_worst_case_and_settles_actual_cost(ledger):
    limiter, handler = CostLimiter(ledger), FakeNextHandler()
    outcomes = send_concurrently(limiter, lambda call: meter_usage(call, handler), *make_calls(5))
    assert outcomes[:3] == [VALID_REPLY] * 3
    assert isinstance(outcomes[3], BudgetError)
    assert handler.max_in_flight_count == 1
    assert ledger.total_cost == 36


@pytest.mark.parametrize("is_billed", [True, False])
def test_limiter_keeps_reservation_only_if_failed_call_may_be_billed(ledger, is_billed):
    call, handler = make_call(), FakeNextHandler(TransientError("no response", billed=is_billed))
    reserved_cost = ledger.compute_reservation(call.client, call.request, call.compute_cost)
    send_concurrently(CostLimiter(ledger), handler, call)
    assert reserved_cost > 0
    assert ledger.total_cost == (reserved_cost if is_billed else 0)
