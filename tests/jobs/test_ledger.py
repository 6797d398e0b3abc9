"""The cost ledger, alone and shared by several jobs."""

import pytest

from llmrank import BudgetError, label
from llmrank.core.ledger import open_ledger
from llmrank.jobs.batch_store import BatchStore
from tests.helpers import make_mock_reranker, write_queries


@pytest.fixture
def ledger_path(tmp_path):
    return tmp_path / "ledger.sqlite"


def read_total_cost(ledger_path):
    with open_ledger(ledger_path) as ledger:
        return ledger.total_cost


def test_ledger_rejects_reservation_above_max_cost(ledger_path):
    with open_ledger(ledger_path, max_cost=10) as ledger:
        assert ledger.reserve_cost(6)
        assert not ledger.can_reserve(5)
        assert not ledger.reserve_cost(5)
        ledger.settle_cost(6, 1)
        assert ledger.can_reserve(9)
        assert ledger.total_cost == 1


def test_ledger_counts_unsettled_reservation_of_another_connection(ledger_path):
    with open_ledger(ledger_path, 10) as first, open_ledger(ledger_path, 10) as second:
        assert first.reserve_cost(6)
        assert not second.reserve_cost(6)
    assert read_total_cost(ledger_path) == 6


def test_ledger_admits_free_call_above_max_cost(ledger_path):
    with open_ledger(ledger_path, max_cost=1) as ledger:
        ledger.settle_cost(0, 2)
        assert ledger.can_reserve(0)
        assert ledger.reserve_cost(0)


@pytest.mark.parametrize("batch", [False, True])
def test_ledger_total_is_unknown_after_unpriced_call(provider, tmp_path, ledger_path, batch):
    input_path = write_queries(tmp_path / "in.jsonl", 1)
    reranker = make_mock_reranker(provider, "openai:unpriced")
    label(reranker, input_path, tmp_path / "out.jsonl", ledger_path=ledger_path, batch=batch)
    assert read_total_cost(ledger_path) is None


@pytest.mark.parametrize("batch", [False, True])
def test_shared_ledger_limits_total_of_several_jobs(provider, tmp_path, ledger_path, batch):
    input_path = write_queries(tmp_path / "in.jsonl", 20)
    reranker = make_mock_reranker(provider, prices=(1000, 0))
    options = {"ledger_path": ledger_path, "batch": batch}
    cost = label(reranker, input_path, tmp_path / "first.jsonl", max_cost=99, **options).usage.cost
    assert read_total_cost(ledger_path) == pytest.approx(cost)

    with pytest.raises(BudgetError):
        label(reranker, input_path, tmp_path / "second.jsonl", max_cost=1.8 * cost, **options)
    billed_cost = provider.input_tokens / (2000 if batch else 1000)
    assert cost < billed_cost <= 1.8 * cost
    assert read_total_cost(ledger_path) == pytest.approx(billed_cost)


@pytest.mark.parametrize("failing_method", ["set_batch_id", "store_reply", "close_batch"])
def test_shared_ledger_covers_batch_of_crashed_run(
    provider, input_path, output_path, ledger_path, monkeypatch, failing_method
):
    def raise_error(*arguments, **options):
        raise InterruptedError

    reranker = make_mock_reranker(provider, prices=(1000, 0))
    options = {"ledger_path": ledger_path, "batch": True, "max_cost": 999}
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(BatchStore, failing_method, raise_error)
        label(reranker, input_path, output_path, **options)
    assert read_total_cost(ledger_path) > provider.input_tokens / 2000

    label(reranker, input_path, output_path, **options)
    assert provider.calls == 24
    assert read_total_cost(ledger_path) == pytest.approx(provider.input_tokens / 2000)
