"""The result's contract, through the real OpenAI SDK."""

import asyncio
import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval.provider import MockError, MockResponse, ReceivedPrompt
from llmrank import Cascade, Document, InputError, Reply, Reranker, RerankError
from llmrank.core.ranking import make_scores_strictly_decreasing
from llmrank.strategies import METHODS
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    parse_relevance,
    script_responses,
)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"first-token", "decisions"}))
def test_each_method_ranks_best_passage_first(provider, method):
    ranking = make_mock_reranker(provider, method=method).rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking)[0] == 1
    assert ranking.usage.calls == provider.calls
    assert ranking.usage.input_tokens == provider.input_tokens
    assert not ranking.degraded


def test_default_method_takes_two_rounds_and_reports_cost(provider):
    ranking = make_mock_reranker(provider).rerank("q", make_passages(100), top_k=3)
    usage = ranking.usage
    assert [parse_relevance(hit.text) for hit in ranking] == [99, 98, 97]
    assert usage.calls == 6
    assert usage.rounds == 2
    assert usage.reads == 117
    assert usage.cost == pytest.approx((0.1 * usage.input_tokens + 0.5 * usage.output_tokens) / 1e6)
    assert (
        make_mock_reranker(provider, "openai:unheard-of").rerank("q", THREE_PASSAGES).usage.cost
        is None
    )


def test_rerank_returns_every_document_unchanged(provider):
    provider.answer = lambda prompt: "[3] > [2] > [1]"
    documents = [
        "same",
        {"id": 7, "text": "same", "page": 1, "metadata": {"tags": ["a"]}},
        Document("", "007", {"page": 2}),
        {"docid": "t", "title": "Heading", "content": "body"},
    ]
    before = copy.deepcopy(documents)
    ranking = make_mock_reranker(provider, method="listwise").rerank("q", documents)
    assert [(hit.index, hit.id, hit.text, hit.metadata) for hit in ranking] == [
        (3, "t", "body", {"title": "Heading"}),
        (1, 7, "same", {"page": 1, "tags": ["a"]}),
        (0, None, "same", {}),
        (2, "007", "", {"page": 2}),
    ]
    assert documents == before
    assert provider.prompts[0].passages[2] == "Heading: body"


@pytest.mark.parametrize("method", ["listwise", "pairwise"])
def test_listwise_rerank_of_at_most_one_document_makes_no_call(provider, method):
    ranker = make_mock_reranker(provider, method=method)
    assert get_ranked_indices(ranker.rerank("q", [])) == []
    assert get_ranked_indices(ranker.rerank("q", ["a"])) == [0]
    assert provider.calls == 0


@pytest.mark.parametrize(
    ("query", "documents", "top_k", "message"),
    [
        (" ", THREE_PASSAGES, None, "query"),
        ("q", "text", None, "must be a list"),
        ("q", ["a", None], None, "document 1"),
        ("q", [{"words": "a"}], None, "no 'text'"),
        ("q", THREE_PASSAGES, 0, "top_k"),
        ("q", ["a"] * 10_001, None, "at most 10,000"),
    ],
)
def test_rerank_error_names_invalid_argument(provider, query, documents, top_k, message):
    with pytest.raises(InputError, match=message):
        make_mock_reranker(provider).rerank(query, documents, top_k)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gpt-6-luna", {}, "provider:name"),
        ("openai:m", {"method": "best"}, "one of"),
        ("openai:m", {"method": "sliding", "effort": "high"}, "effort applies"),
        ("openai:m", {"on_error": "ignore"}, "on_error"),
        ("openai:m", {"base_url": "localhost:8000"}, "http"),
        ("openai:m", {"concurrency": 0}, "concurrency"),
        ("anthropic:m", {"method": "first-token"}, "no token probabilities"),
        ("anthropic:m", {"method": "decisions"}, "OpenAI's"),
        ("cohere:m", {"instruction": "x"}, "for LLMs"),
        (None, {"base_url": "http://localhost"}, "hosted model"),
    ],
)
def test_constructor_rejects_invalid_option(model, options, message):
    with pytest.raises(InputError, match=message):
        Reranker(model, **options)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (MockResponse("Nothing here fits, sorry."), "no ranking"),
        (MockResponse(None), "empty"),
        (MockResponse("", "length"), "ran out of tokens"),
        (MockResponse("<think>[2] > [1]"), "reasoning block"),
    ],
)
def test_unparsable_reply_is_retried_once_then_fails(provider, reply, cause):
    provider.answer = lambda prompt: reply
    with pytest.raises(RerankError, match=cause) as error_info:
        make_mock_reranker(provider).rerank("q", THREE_PASSAGES)
    assert provider.calls == 2
    kept_ranking = make_mock_reranker(provider, on_error="keep").rerank("q", THREE_PASSAGES)
    assert kept_ranking.degraded
    assert kept_ranking.hits == error_info.value.ranking.hits
    assert kept_ranking.usage.lost == 1


@pytest.mark.parametrize(
    "reply", [MockResponse(None, refusal="I decline"), MockResponse("[1]", "content_filter")]
)
def test_refused_reply_fails(provider, reply):
    provider.answer = lambda prompt: reply
    with pytest.raises(RerankError, match="refused"):
        make_mock_reranker(provider).rerank("q", THREE_PASSAGES)


def test_successful_format_retry_is_not_degraded(provider):
    provider.answer = script_responses("Hmm.")
    ranking = make_mock_reranker(provider).rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert not ranking.degraded
    assert ranking.usage.calls == 2


def test_invalid_ids_are_repaired_and_counted(provider):
    provider.answer = script_responses("[0] > [2] > [7]")
    ranking = make_mock_reranker(provider, method="listwise").rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert ranking.usage.repairs == 4
    assert not ranking.degraded


def test_reasoning_model_keeps_raised_output_limit(provider):
    def answer_with_reasoning(prompt):
        has_reasoning_budget = prompt.body["max_tokens"] > 1000
        return (
            f"<think>{'hm ' * 300}</think>{answer_as_oracle(prompt)}"
            if has_reasoning_budget
            else MockResponse("<think>", "length")
        )

    provider.answer = answer_with_reasoning
    ranker = make_mock_reranker(provider)
    assert [ranker.rerank(query, THREE_PASSAGES).usage.calls for query in "ab"] == [2, 1]


def test_failed_window_leaves_other_windows_ranked(provider):
    provider.answer = lambda prompt: (
        MockError(400) if "worth 0" in prompt.passages else answer_as_oracle(prompt)
    )
    documents = sorted(make_passages(100), key=lambda text: text == "worth 0")
    ranking = make_mock_reranker(provider, on_error="keep").rerank("q", documents)
    assert ranking.usage.lost == 1
    assert len(ranking) == 100
    assert parse_relevance(ranking[0].text) > 95


def test_unparsable_grade_abstains_without_affecting_others(provider, tmp_path):
    prompt = tmp_path / "tenths.toml"
    labels = [str(grade) for grade in range(11)]
    prompt.write_text(
        f'kind="grade"\nlabels={labels}\nuser="{{{{ query }}}} Passage: {{{{ passage }}}}"'
    )
    provider.answer = lambda prompt: prompt.passages[0]
    ranking = make_mock_reranker(provider, prompt=prompt, on_error="keep").rerank(
        "q", ["6", "strong", "2"]
    )
    assert [(hit.text, hit.score) for hit in ranking] == [("6", 0.6), ("2", 0.2), ("strong", 0)]
    assert ranking.degraded
    assert ranking.usage.lost == 1


def test_label_probabilities_give_relevance_estimates(provider):
    def answer_prompt(prompt):
        probability = parse_relevance(prompt.passages[0]) / 4
        return MockResponse(
            "Yes",
            logprobs={
                "Yes": log(probability / 2),
                " yes": log(probability / 2),
                "No": log(1 - probability),
            },
        )

    provider.answer = answer_prompt
    ranking = make_mock_reranker(provider, method="yes-no").rerank("q", THREE_PASSAGES)
    assert [hit.score for hit in ranking] == pytest.approx([0.75, 0.5, 0.25])
    assert get_ranked_indices(ranking.above(0.4)) == [1, 0]


def test_rank_scores_reject_threshold(provider):
    with pytest.raises(InputError, match="only restate ranks"):
        make_mock_reranker(provider, method="listwise").rerank("q", THREE_PASSAGES).above(0.5)


@pytest.mark.parametrize("method", ["yes-no", "heapsort"])
@pytest.mark.parametrize(
    "logprobs", [{"Maybe": -0.1, "Yes": -5, "No": -5}, {"Yes": float("nan"), "1": float("nan")}]
)
def test_unknown_or_nan_label_fails_judgment(provider, method, logprobs):
    provider.answer = lambda prompt: MockResponse("Maybe", logprobs=logprobs)
    with pytest.raises(RerankError):
        make_mock_reranker(provider, method=method).rerank("q", THREE_PASSAGES)


def test_first_token_probabilities_order_window(provider):
    def answer_prompt(prompt):
        pairs = zip(prompt.labels, prompt.passages, strict=True)
        return MockResponse(
            "A", logprobs={label: parse_relevance(text) - 30.0 for label, text in pairs}
        )

    provider.answer = answer_prompt
    ranking = make_mock_reranker(provider, method="first-token").rerank("q", make_passages(20))
    assert [parse_relevance(hit.text) for hit in ranking] == list(range(19, -1, -1))
    provider.answer = lambda prompt: "A"
    with pytest.raises(RerankError, match="no probabilities"):
        make_mock_reranker(provider, method="first-token").rerank("q", make_passages(20))


def test_decisions_grade_list_in_one_call_and_retry_refusal(provider):
    def answer_prompt(prompt):
        assert prompt.path == "/v1/decisions"
        assert len(prompt.body["questions"]) == len(prompt.passages)
        answers = [
            {"type": "refusal"}
            if parse_relevance(text) == 1 and len(prompt.passages) > 1
            else {
                "type": "score",
                "probabilities": [{"value": parse_relevance(text), "probability": 1}],
            }
            for text in prompt.passages
        ]
        return {"answers": answers, "usage": {"input_tokens": 1000, "output_tokens": 50}}

    provider.answer = answer_prompt
    ranking = make_mock_reranker(provider, method="decisions").rerank("q", THREE_PASSAGES)
    assert [hit.score for hit in ranking] == pytest.approx([1, 2 / 3, 1 / 3])
    assert ranking.usage.calls == 2
    assert ranking.score_kind == "relevance"
    assert ranking.usage.cost == pytest.approx(2000 * 0.1 / 1e6)  # output is free


@given(st.lists(st.sampled_from([0.0, 1e-9, 0.5, 1 - 1e-9, 1.0]) | st.floats(0, 1), max_size=200))
def test_scores_are_strictly_decreasing_in_float32(values):
    relevance = sorted(values, reverse=True)
    scores = make_scores_strictly_decreasing(len(values), relevance)
    assert scores == pytest.approx(relevance, abs=1e-4)
    assert all(0 <= score <= 1 for score in scores)
    assert (np.diff(np.array([f"{score:.9f}" for score in scores], np.float32)) < 0).all()


def test_concurrent_reranking_matches_sequential(provider):
    ranker = make_mock_reranker(provider, concurrency=4)
    pairs = [(f"q{seed}", make_passages(45, seed)) for seed in range(12)]
    expected = [ranker.rerank(*pair) for pair in pairs]

    async def rerank_in_event_loop():
        return ranker.rerank(*pairs[0]), await asyncio.gather(*(ranker.arerank(*p) for p in pairs))

    assert ranker.rerank_many(pairs) == expected
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda pair: ranker.rerank(*pair), pairs)) == expected
    for _ in range(2):
        assert asyncio.run(rerank_in_event_loop()) == (expected[0], expected)


def test_rerank_many_keeps_other_results_after_failure(provider):
    provider.answer = lambda prompt: (
        "?" if "Query: bad" in prompt.text else answer_as_oracle(prompt)
    )
    with pytest.raises(RerankError, match="1 of 3 queries failed; query 1") as error_info:
        make_mock_reranker(provider).rerank_many(
            [(query, THREE_PASSAGES) for query in ("a", "bad", "c")]
        )
    assert [ranking.degraded for ranking in error_info.value.rankings] == [False, True, False]


def rank_by_relevance(request):
    return answer_as_oracle(ReceivedPrompt({"messages": request.messages}))


def test_user_clients_work_sync_and_async():
    class AsyncClient:
        async def complete(self, request):
            self.loop = asyncio.get_running_loop()
            return Reply(rank_by_relevance(request), input_tokens=500, output_tokens=5)

    async def rerank_with_client(client):
        return await Reranker(client).arerank("q", THREE_PASSAGES), asyncio.get_running_loop()

    ranking, loop = asyncio.run(rerank_with_client(client := AsyncClient()))
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert ranking.usage.input_tokens == 500
    assert client.loop == loop
    assert get_ranked_indices(Reranker(rank_by_relevance).rerank("q", THREE_PASSAGES)) == [1, 0, 2]
    with pytest.raises(RerankError, match="ZeroDivisionError"):
        Reranker(lambda request: 1 / 0).rerank("q", THREE_PASSAGES)


@pytest.mark.parametrize("failure", [MockError(500), MockError(401), "no idea"])
def test_fallback_ranks_failed_query_and_marks_it_degraded(provider, failure):
    ranker = make_mock_reranker(provider, fallback=rank_by_relevance)
    assert not ranker.rerank("q", THREE_PASSAGES).degraded
    provider.answer = lambda prompt: failure
    ranking = ranker.rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert ranking.degraded
    assert ranking.model == "rank_by_relevance"
    assert "took over from openai:gpt-6-luna" in ranking.problems[0]
    with pytest.raises(RerankError):
        make_mock_reranker(provider, fallback=lambda request: "?").rerank("q", THREE_PASSAGES)


def test_cascade_reorders_head_and_nests(provider):
    odd_first = make_mock_reranker(provider, method="yes-no")
    cascade = Cascade([odd_first, (Cascade([make_mock_reranker(provider, method="listwise")]), 2)])
    ranking = cascade.rerank("q", [f"worth {value}" for value in (8, 1, 6, 3, 5)])
    assert [parse_relevance(hit.text) for hit in ranking] == [3, 1, 5, 8, 6]
    assert ranking.usage.calls == 6
    assert ranking.usage.rounds == 2
    assert ranking.score_kind == "rank"
    with pytest.raises(RerankError) as error_info:
        Cascade([odd_first, (Reranker(lambda request: "?"), 2)]).rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(error_info.value.ranking) == [1, 2, 0]


def test_blocking_call_inside_stage_raises(provider):
    async def call_blocking_rerank(request):
        return make_mock_reranker(provider).rerank("q", THREE_PASSAGES)

    with pytest.raises(InputError, match="await `arerank`"):
        Reranker(call_blocking_rerank).rerank("q", THREE_PASSAGES)


def test_ranking_html_escapes_text(provider):
    page = make_mock_reranker(provider).rerank("<b>", ["worth 1 <script>", "worth 2"])._repr_html_()
    assert "<script>" not in page
    assert "<b>" not in page
    assert "▲ 1" in page


def test_import_loads_no_sdk_or_torch():
    code = "import sys; from llmrank import *; import llmrank.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "openai", "anthropic", "transformers", "ray", "pandas"} & set(loaded)
