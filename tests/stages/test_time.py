"""Deadlines, time budgets, stragglers and outages, on virtual time. eval/live.py measures speed."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import llmrank
from llmrank import Reranker, RerankError, TransientError
from llmrank.core.tokens import HeuristicTokenizer
from tests.helpers import THREE_PASSAGES, get_ranked_indices, make_passages, parse_relevance
from tests.middleware.virtual_time import FakeClient, virtual_time  # noqa: F401

HANG_SECONDS = 10_000


@pytest.fixture
def runtime(request):
    return request.getfixturevalue("virtual_time")


def approx_seconds(seconds):
    """Allow for the slot of 3 ms by which a time budget may end early."""
    return pytest.approx(seconds, abs=0.004)


def hang_if(predicate):
    """Return a latency function that hangs on the calls whose index satisfies `predicate`."""
    return lambda call_index, prompt: HANG_SECONDS if predicate(call_index) else 0.1


async def answer_as_fallback(request):
    return '{"3":9,"2":5,"1":1}'


class HangingScorer(llmrank.Scorer):
    """Scores only the first slice of the documents."""

    async def score(self, context, usage):
        await asyncio.sleep(HANG_SECONDS * (context.get_position(0) > 0))
        return [parse_relevance(document.text) for document in context.documents]


def test_deadline_runs_concurrently_for_identical_queries(runtime):
    reranker = Reranker(FakeClient(HANG_SECONDS), deadline=0.5, on_error="keep")
    _, seconds = runtime.run_timed(reranker.rerank_many, [("q", THREE_PASSAGES)] * 8)
    assert seconds == approx_seconds(0.5)


def test_deadline_applies_to_nested_reranker(runtime):
    with pytest.raises(RerankError, match=r"deadline of 0\.1 s"):
        Reranker(Reranker(FakeClient(3)), deadline=0.1).rerank("q", THREE_PASSAGES)


def test_deadline_applies_to_cascade(runtime):
    cascade = llmrank.Cascade([Reranker(FakeClient(2)), HangingScorer()])
    with pytest.raises(RerankError, match="deadline"):
        Reranker(cascade, deadline=0.1).rerank("q", THREE_PASSAGES)


def test_deadline_includes_retry_backoff(runtime):
    client = FakeClient(0, TransientError("rate limited", retry_after=30))
    with pytest.raises(RerankError, match="deadline of 1 s"):
        Reranker(client, deadline=1).rerank("q", THREE_PASSAGES)
    assert len(client.send_times) == 1


def test_deadline_excludes_time_in_queues(runtime):
    reranker = Reranker(FakeClient(), rpm=30, method="grade", deadline=0.5)
    ranking, seconds = runtime.run_timed(reranker.rerank, "q", THREE_PASSAGES)
    assert ranking.status == "complete"
    assert seconds > 4


def test_small_query_completes_while_long_documents_are_truncated():
    truncation_started, small_query_done = threading.Event(), threading.Event()

    class BlockingTokenizer(HeuristicTokenizer):
        def count(self, text):
            if "filler" in text:
                truncation_started.set()
                assert threading.current_thread().name != "llmrank-loop"
                small_query_done.wait()
            return super().count(text)

    client = FakeClient(0)
    client.tokenizer = BlockingTokenizer()
    reranker = Reranker(client)
    long_documents = [f"Some filler text, {passage}. " * 2000 for passage in THREE_PASSAGES]
    with ThreadPoolExecutor() as executor:
        large_query = executor.submit(reranker.rerank, "filler", long_documents)
        try:
            assert truncation_started.wait(60)
            assert get_ranked_indices(reranker.rerank("q", THREE_PASSAGES)) == [1, 0, 2]
            assert not large_query.done()
        finally:
            small_query_done.set()
    assert large_query.result().status == "complete"


def test_time_budget_returns_unrefined_ranking_when_final_round_is_late(runtime):
    reranker = Reranker(FakeClient(hang_if(lambda call_index: call_index >= 5)))
    ranking, seconds = runtime.run_timed(reranker.rerank, "q", make_passages(100), time_budget=1)
    assert ranking.status == "unrefined"
    assert not ranking.degraded
    assert ranking.score_kind == "relevance"
    assert parse_relevance(ranking[0].text) > 90
    assert seconds == approx_seconds(1)


def test_rerank_marks_timed_out_window_unjudged(runtime):
    client = FakeClient(hang_if(lambda call_index: call_index == 0))
    ranking = Reranker(client).rerank("q", make_passages(100), time_budget=1.5)
    assert ranking.status == "out_of_time"
    assert ranking.degraded
    assert len(client.send_times) == 9  # five windows, the final round and three follow-ups
    assert sum(not hit.judged for hit in ranking) == 20


def test_rerank_starts_final_round_before_straggler_and_uses_its_answer(runtime):
    def get_latency(call_index, prompt):
        return 0.8 if prompt.expects_grades and "worth 99" in prompt.passages else 0.1

    ranking = Reranker(FakeClient(get_latency)).rerank(
        "q", make_passages(100), time_budget=9, trace=True
    )
    assert ranking.status == "complete"
    assert ranking.usage.lost == 0
    assert ranking.trace[5].started == approx_seconds(0.16)
    assert 99 in [parse_relevance(hit.text) for hit in ranking[:10]]


def test_time_budget_raises_when_nothing_is_judged(runtime):
    with pytest.raises(RerankError, match="time budget"):
        Reranker(FakeClient(HANG_SECONDS), time_budget=0.3).rerank("q", THREE_PASSAGES)


def test_fallback_ranks_within_time_budget(runtime):
    reranker = Reranker(FakeClient(HANG_SECONDS), fallback=answer_as_fallback)
    ranking, seconds = runtime.run_timed(
        reranker.rerank, "q", THREE_PASSAGES, min_score=0.5, time_budget=1
    )
    assert get_ranked_indices(ranking) == [2, 1]
    assert ranking.status == "replaced"
    assert seconds == approx_seconds(1)


def test_fallback_result_is_discarded_when_primary_finishes_in_time(runtime):
    fallback_client = FakeClient()
    ranking = Reranker(FakeClient(0.8), fallback=fallback_client).rerank(
        "q", THREE_PASSAGES, time_budget=1
    )
    assert ranking.status == "complete"
    assert len(fallback_client.send_times) == 1
    assert ranking.usage.calls == 2


def test_time_budget_keeps_prefilter_order_when_model_is_late(runtime):
    prefilter = Reranker(answer_as_fallback)
    reranker = Reranker(FakeClient(HANG_SECONDS), prefilter=2, prefilter_model=prefilter)
    ranking = reranker.rerank("q", THREE_PASSAGES, time_budget=0.5)
    assert get_ranked_indices(ranking) == [2, 1, 0]
    assert ranking.degraded
    assert not ranking[0].judged


def test_time_budget_includes_time_in_queues(runtime):
    reranker = Reranker(FakeClient(), rpm=30, method="grade")
    ranking, seconds = runtime.run_timed(reranker.rerank, "q", THREE_PASSAGES, time_budget=0.7)
    assert [hit.judged for hit in ranking] == [True, False, False]
    assert seconds == approx_seconds(0.7)


def test_time_budget_returns_partial_scorer_result(runtime):
    ranking = HangingScorer().rerank("q", make_passages(50), time_budget=0.3)
    assert ranking.status == "out_of_time"
    assert sum(hit.judged for hit in ranking) == 16


@pytest.mark.parametrize(
    ("latency", "error", "options"),
    [
        pytest.param(0, TransientError("unavailable", status=503), {}, id="errors"),
        pytest.param(HANG_SECONDS, None, {"timeout": 0.3}, id="timeouts"),
        pytest.param(HANG_SECONDS, None, {"time_budget": 0.3}, id="expired budgets"),
    ],
)
def test_breaker_uses_fallback_immediately_until_provider_recovers(
    runtime, latency, error, options
):
    client = FakeClient(latency, error)
    reranker = Reranker(client, fallback=answer_as_fallback, **options)
    for index in range(3):
        reranker.rerank(f"first {index}", THREE_PASSAGES)
    runtime.advance_time(0.1)  # abandoned calls are cancelled after a delay
    client.send_times.clear()
    for index in range(10):
        ranking, seconds = runtime.run_timed(reranker.rerank, f"later {index}", THREE_PASSAGES)
        assert ranking.degraded
        assert seconds == approx_seconds(0)
    assert client.send_times == []
    client.latency, client.error = 0.1, None
    runtime.advance_time(1)
    assert reranker.rerank("probe", THREE_PASSAGES).degraded
    runtime.advance_time(0.2)
    assert not reranker.rerank("recovered", THREE_PASSAGES).degraded


def test_hedge_applies_to_interactive_queries_but_not_jobs(runtime, tmp_path):
    client = FakeClient(hang_if(lambda call_index: call_index == 40))
    reranker = Reranker(client, timeout=20)
    usages = [reranker.rerank(f"q{index}", THREE_PASSAGES).usage for index in range(41)]
    assert usages[-1].hedges == 1
    assert usages[-1].calls == 2
    assert usages[-1].retries == 0
    client.send_times.clear()
    client.latency = lambda call_index, prompt: 5 if call_index == 30 else 0.1
    queries = [(f"job {index}", THREE_PASSAGES) for index in range(40)]
    assert llmrank.label(reranker, queries, tmp_path / "labels.jsonl").usage.calls == 40


def test_breaker_opens_for_every_caller_when_probes_time_out(runtime):
    client = FakeClient(HANG_SECONDS)
    reranker = Reranker(client, fallback=answer_as_fallback, timeout=20)
    for index in range(30):
        reranker.rerank(f"short {index}", THREE_PASSAGES, time_budget=0.3)
        runtime.advance_time(1)
    assert "is down" in reranker.rerank("no budget", THREE_PASSAGES).problems[0]


def test_duplicate_call_is_retried_beyond_first_callers_time_budget(runtime):
    def get_latency(call_index, prompt):
        client.error = None if call_index else TransientError("busy", status=503, retry_after=5)
        return 0.1

    async def rank_concurrently():
        budgets = (1, None)
        return await asyncio.gather(
            *(reranker.arerank("q", THREE_PASSAGES, time_budget=budget) for budget in budgets)
        )

    client = FakeClient(get_latency)
    reranker = Reranker(client, fallback=answer_as_fallback)
    rankings = runtime.loop.run_until_complete(rank_concurrently())
    assert [ranking.status for ranking in rankings] == ["replaced", "complete"]
