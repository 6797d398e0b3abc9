"""One caller's short time budget is no provider failure for the other callers."""

import pytest

from tests.helpers import THREE_PASSAGES, delay_responses, make_mock_reranker, wait_until


async def reply_with_grades(request):
    return '{"2":9,"3":5,"1":1}'


@pytest.mark.parametrize("time_budget", [None, 30])
def test_short_budgets_do_not_open_breaker_for_other_callers(provider, time_budget):
    provider.answer = delay_responses(lambda prompt: 60 * ("slow" in prompt.text))
    make_mock_reranker(provider).rerank("warm-up", THREE_PASSAGES)
    reranker = make_mock_reranker(provider, fallback=reply_with_grades, on_error="keep")
    for index in range(3):
        reranker.rerank(f"slow {index}", THREE_PASSAGES, time_budget=0.15)
    wait_until(lambda: provider.in_flight_count == 0)
    assert reranker.rerank("q", THREE_PASSAGES, time_budget=time_budget).status == "complete"
