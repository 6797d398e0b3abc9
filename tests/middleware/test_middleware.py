"""Each middleware alone, on virtual time."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from llmrank import JudgementError, Reply, Reranker, TransientError
from llmrank.core.context import JobScope
from llmrank.core.deadline import QueryDeadline
from llmrank.core.errors import ContextLengthExceededError, RequestRejectedError
from llmrank.core.trace import Trace
from llmrank.middleware import retry
from llmrank.middleware.adapt import adapt_request
from llmrank.middleware.breaker import CircuitBreaker
from llmrank.middleware.cache import Cache
from llmrank.middleware.dedupe import Deduplicator
from llmrank.middleware.hedge import Hedge
from llmrank.middleware.rate import RateLimiter
from llmrank.middleware.retry import Retry
from llmrank.middleware.timeout import Timeout
from llmrank.middleware.trace import trace_call
from llmrank.middleware.truncation import TruncationCheck
from llmrank.providers.openai import OpenAIClient
from tests.helpers import THREE_PASSAGES, make_mock_reranker
from tests.middleware.helpers import (
    VALID_REPLY,
    FakeNextHandler,
    make_call,
    make_calls,
    send_call,
    send_concurrently,
    send_sequentially,
)
from tests.middleware.virtual_time import FakeClient

UNAVAILABLE = TransientError("unavailable", status=503)
RATE_LIMITED = TransientError("rate limited", status=429)
TIMED_OUT = TransientError("timed out", timed_out=True)


class FakeStore(dict):
    def put(self, key, model, answer):
        self[key] = answer

    def __bool__(self):
        return True


def get_send_intervals(handler):
    return [later - earlier for earlier, later in pairwise(handler.send_times)]


def test_cache_stores_only_valid_responses():
    handler = FakeNextHandler(Reply("invalid"))
    error, *replies = send_sequentially(Cache(FakeStore()), handler, *make_calls(3))
    assert isinstance(error, JudgementError)
    assert replies == [VALID_REPLY] * 2
    assert len(handler.calls) == 2


def test_cache_validates_response_without_store():
    outcome = send_call(Cache(None), FakeNextHandler(Reply("invalid")), make_call())
    assert isinstance(outcome, JudgementError)


def test_cache_validates_stored_responses():
    store, handler = FakeStore(), FakeNextHandler()
    send_call(Cache(store), handler, make_call())
    store.update(dict.fromkeys(store, '{"text": "invalid"}'))
    assert send_call(Cache(store), handler, make_call()) == VALID_REPLY
    assert len(handler.calls) == 2


def test_cache_stores_nothing_in_dry_run():
    send_call(Cache(store := FakeStore()), FakeNextHandler(), make_call(job=JobScope(dry_run=True)))
    assert store == {}


def test_deduplicator_shares_response_or_error():
    handler = FakeNextHandler(error := JudgementError("failed"))
    outcomes = send_concurrently(Deduplicator(), handler, *map(make_call, "aabb"))
    assert outcomes == [error, error, VALID_REPLY, VALID_REPLY]
    assert len(handler.calls) == 2


def test_retry_counts_retries_until_success():
    call = make_call()
    assert send_call(Retry(2), FakeNextHandler(UNAVAILABLE, UNAVAILABLE), call) == VALID_REPLY
    assert call.usage.retries == 2
    assert call.record.retries == 2


@pytest.mark.parametrize("max_retries", [0, 1, 4])
def test_retry_raises_last_error_after_max_retries(max_retries):
    errors = [TransientError(str(index)) for index in range(9)]
    outcome = send_call(Retry(max_retries), FakeNextHandler(*errors), make_call())
    assert outcome is errors[max_retries]


@pytest.mark.parametrize("earlier_errors", [[], [UNAVAILABLE]])
def test_retry_limits_attempts_to_transient_errors(earlier_errors):
    handler = FakeNextHandler(*earlier_errors, error := JudgementError("permanent"))
    assert send_call(Retry(4), handler, make_call()) is error


def test_retry_backs_off_exponentially_with_jitter(monkeypatch):
    monkeypatch.setattr(retry, "INITIAL_BACKOFF_SECONDS", 0.5)
    handler, rng_state = FakeNextHandler(*[UNAVAILABLE] * 8), random.getstate()
    send_call(Retry(8), handler, make_call())
    backoffs = [0.5, 1, 2, 4, 8, 16, 20, 20]
    for interval, backoff in zip(get_send_intervals(handler), backoffs, strict=True):
        assert backoff / 2 <= interval <= backoff + 1e-3
    assert random.getstate() == rng_state


@pytest.mark.parametrize(("retry_after", "expected_intervals"), [(120, [120]), (121, [])])
def test_retry_honors_retry_after_up_to_limit(retry_after, expected_intervals):
    handler = FakeNextHandler(TransientError("", retry_after=retry_after))
    send_call(Retry(4), handler, make_call())
    assert get_send_intervals(handler) == pytest.approx(expected_intervals, abs=0.3)


@pytest.mark.parametrize(
    ("error", "expected_retries"), [(RATE_LIMITED, 6), (TIMED_OUT, 6), (UNAVAILABLE, 2)]
)
def test_retry_triples_limit_under_overload(error, expected_retries):
    handler, calls = FakeNextHandler(error, VALID_REPLY, *[error] * 9), make_calls(2)
    send_concurrently(Retry(2), handler, *calls)
    assert calls[0].usage.retries == expected_retries


@pytest.mark.parametrize("error", [TIMED_OUT, TransientError("", retry_after=5)])
def test_retry_defers_to_fallback_when_too_slow(error):
    call = make_call(has_fallback=True, deadline=QueryDeadline(1))
    assert send_call(Retry(4), FakeNextHandler(error), call) is error


def test_timeout_raises_billed_transient_error(virtual_time):
    handler = FakeNextHandler(9.0)
    error, seconds = virtual_time.run_timed(send_call, Timeout(2), handler, make_call())
    assert error.timed_out
    assert error.billed
    assert seconds == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(("time_budget", "expected_concurrency"), [(None, 2), (9, 5)])
def test_rate_limiter_allows_burst_only_under_time_budget(time_budget, expected_concurrency):
    handler = FakeNextHandler(*[0.01] * 6)
    send_concurrently(
        RateLimiter(2, 5, 60), handler, *make_calls(6, deadline=QueryDeadline(time_budget))
    )
    assert handler.max_in_flight_count == expected_concurrency


@pytest.mark.parametrize("worker_count", [1, 3])
def test_rate_limiter_paces_calls_evenly_in_fifo_order(worker_count):
    handler, calls = FakeNextHandler(), [make_call(str(index)) for index in range(6)]
    send_concurrently(RateLimiter(8, 8, 60, rpm=60, worker_count=worker_count), handler, *calls)
    assert get_send_intervals(handler)[1:] == pytest.approx([worker_count / 0.98] * 4, abs=1e-3)
    assert [call.request.prompt for call in handler.calls] == list("012345")


def test_rate_limiter_pauses_for_retry_after_following_three_429s():
    handler = FakeNextHandler(*[TransientError("", status=429, retry_after=7)] * 3)
    send_sequentially(RateLimiter(8, 8, 60), handler, *make_calls(4))
    assert get_send_intervals(handler) == pytest.approx([0, 0, 7], abs=1e-3)


@pytest.mark.parametrize(("error", "expected_concurrency"), [(RATE_LIMITED, 6), (TIMED_OUT, 4)])
def test_rate_limiter_decreases_concurrency_after_overload(error, expected_concurrency):
    limiter, handler = RateLimiter(8, 8, 60), FakeNextHandler(*[0.01] * 8)
    send_concurrently(limiter, FakeNextHandler(*[error] * 8), *make_calls(8))
    send_concurrently(limiter, handler, *make_calls(8))
    assert handler.max_in_flight_count == expected_concurrency
    assert limiter.is_saturated()


def test_adapt_request_resends_only_after_profile_change():
    unrecognized_error = RequestRejectedError("", "unrecognized")
    handler = FakeNextHandler(
        RequestRejectedError("", "max_tokens must be at most 64"), unrecognized_error
    )
    call = make_call(client=OpenAIClient("openai", "m"))
    assert send_call(adapt_request, handler, call) is unrecognized_error
    assert [call.request.max_tokens for call in handler.calls] == [100, 64]


def test_truncation_check_detects_low_token_count():
    handler = FakeNextHandler(Reply("", 2010), Reply("", 900))
    outcomes = send_sequentially(TruncationCheck(), handler, *make_calls(2, prompt="word " * 2000))
    assert list(map(type, outcomes)) == [Reply, ContextLengthExceededError]


def test_trace_call_records_failures():
    trace, handler = Trace(), FakeNextHandler(JudgementError("failed"))
    send_sequentially(trace_call, handler, make_call("a", trace=trace), make_call("b", trace=trace))
    assert {record.prompt: record.error for record in trace} == {"a": "failed", "b": None}


def test_breaker_rejects_only_calls_with_fallback():
    breaker, handler = CircuitBreaker(), FakeNextHandler(*[UNAVAILABLE] * 4)
    send_sequentially(breaker, handler, *make_calls(5, has_fallback=True))
    assert len(handler.calls) == 3
    assert send_call(breaker, handler, make_call()) is UNAVAILABLE


def test_breaker_counts_failed_queries_not_calls():
    handler = FakeNextHandler(*[UNAVAILABLE] * 5)
    calls = make_calls(5, has_fallback=True, deadline=QueryDeadline())
    assert send_sequentially(CircuitBreaker(), handler, *calls) == [UNAVAILABLE] * 5


def test_breaker_closes_after_background_probe(virtual_time):
    breaker, handler = CircuitBreaker(), FakeNextHandler(*[UNAVAILABLE] * 3, 0.5)
    send_sequentially(breaker, handler, *make_calls(3, has_fallback=True))
    virtual_time.advance_time(1)
    assert "is down" in str(send_call(breaker, handler, make_call(has_fallback=True)))
    virtual_time.advance_time(0.6)
    assert send_call(breaker, handler, make_call(has_fallback=True)) == VALID_REPLY


@pytest.mark.parametrize(
    ("is_interactive", "is_saturated", "expected_hedges"),
    [(True, False, 1), (False, False, 0), (True, True, 0)],
)
def test_hedge_requires_interactive_call_and_capacity(
    is_interactive, is_saturated, expected_hedges
):
    handler = FakeNextHandler(*[0.0] * 14, 0.9)
    calls = make_calls(15, is_interactive=is_interactive)
    assert send_sequentially(Hedge(lambda: is_saturated), handler, *calls) == [VALID_REPLY] * 15
    assert calls[-1].usage.hedges == expected_hedges


def test_hedge_sends_at_most_three_attempts_at_latency_threshold():
    handler = FakeNextHandler(*[1.0] * 50, *[60.0] * 9)
    send_sequentially(Hedge(lambda: False), handler, *make_calls(51, is_interactive=True))
    assert get_send_intervals(handler)[50:] == pytest.approx([1.7, 1.7], abs=1e-3)


def test_hedge_limits_fraction_of_calls():
    handler, calls = FakeNextHandler(*[0.05] * 20, *[0.2] * 20), make_calls(30, is_interactive=True)
    send_sequentially(Hedge(lambda: False), handler, *calls)
    assert sum(call.usage.hedges for call in calls) == 2


def test_user_middleware_can_replace_request(provider):
    async def set_system_message(call, send):
        return await send(replace(call, request=replace(call.request, system="custom")))

    make_mock_reranker(provider, middleware=[set_system_message]).rerank("q", THREE_PASSAGES)
    assert provider.prompts[0].body["messages"][0]["content"] == "custom"


def test_user_middleware_receives_each_attempt():
    client, attempts = FakeClient(latency=lambda call_index, _: 60 * (call_index == 0)), []

    async def collect_attempt(call, send):
        attempts.append(call.attempt)
        return await send(call)

    Reranker(client, timeout=5, middleware=[collect_attempt]).rerank("q", THREE_PASSAGES)
    assert len(client.send_times) == 2
    assert [attempt.sent_at for attempt in attempts] == client.send_times
