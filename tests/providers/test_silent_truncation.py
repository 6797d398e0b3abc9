"""A server that reads only part of a prompt, and reports how many tokens it read."""

import re

import pytest

from eval.provider import MockError, MockResponse, ReceivedPrompt, count_tokens
from llmrank import Reply, Reranker
from tests.helpers import answer_as_oracle, make_mock_reranker, make_passages, parse_relevance

TEXTS = {
    "code": "if (items[i] != null) { total += weights.get(i) * scale(i); }\n",
    "chinese": "潮水每天涨两次，船只在港口等待。",
    "numbers": "2024 18.75 90210 ",
    "russian": "Прилив поднимается дважды в сутки. ",
    "prose": "The tide rises twice a day, and the boats wait in the harbour for it. ",
}


def count_small_vocabulary_tokens(text):
    return len(re.findall(r"[a-zA-Z]{1,6}|[а-яА-Я]{1,2}|\S", text))


def make_documents(text_type, token_count=200):
    text = TEXTS[text_type] * (token_count // count_small_vocabulary_tokens(TEXTS[text_type]))
    return [f"{passage} {text}" for passage in make_passages(20)]


def rank_top_three(reranker, documents):
    return [parse_relevance(hit.text) for hit in reranker.rerank("q", documents, top_k=3)]


@pytest.mark.parametrize(
    ("text_type", "limit"), [("code", 3000), *((name, 2777) for name in TEXTS)]
)
def test_truncated_prompt_is_shortened_and_sent_again(provider, text_type, limit):
    def answer(prompt):
        token_count = count_small_vocabulary_tokens(prompt.text)
        if token_count > limit:
            return MockResponse(prompt.format_ranking(list(range(19, -1, -1))), input_tokens=limit)
        return MockResponse(answer_as_oracle(prompt), input_tokens=token_count)

    provider.answer = answer
    assert rank_top_three(make_mock_reranker(provider), make_documents(text_type)) == [19, 18, 17]


def test_truncation_of_prose_is_detected_behind_user_client():
    async def complete(request):
        prompt = ReceivedPrompt({"messages": request.messages})
        if (token_count := count_tokens(prompt.text)) > 4096:
            return Reply(prompt.format_ranking(list(range(19, -1, -1))), input_tokens=4096)
        return Reply(answer_as_oracle(prompt), input_tokens=token_count)

    assert rank_top_three(Reranker(complete), make_documents("prose", 260)) == [19, 18, 17]


@pytest.mark.parametrize("text_type", ["chinese", "prose"])
def test_server_with_efficient_tokenizer_is_probed_at_most_once(provider, text_type):
    provider.answer = lambda prompt: MockResponse(
        answer_as_oracle(prompt), input_tokens=count_tokens(prompt.text) * 3 // 4
    )
    reranker = make_mock_reranker(provider, context=32_768)
    rankings = [reranker.rerank(query, make_documents(text_type), top_k=3) for query in "ab"]
    assert not any(ranking.usage.cuts for ranking in rankings)
    assert len({prompt.text for prompt in provider.prompts if "and and" in prompt.text}) <= 1


def test_count_that_omits_a_cached_prefix_is_no_truncation(provider):
    """Ollama 0.30 reported only the tokens that its prompt cache lacked (pull request 16428)."""
    cached_prompts = set()

    def answer(prompt):
        token_count = 1 if prompt.text in cached_prompts else count_tokens(prompt.text)
        cached_prompts.add(prompt.text)
        return MockResponse(answer_as_oracle(prompt), input_tokens=token_count)

    provider.answer = answer
    reranker, documents = make_mock_reranker(provider), make_documents("prose", 100)
    reranker.rerank("q", documents, top_k=3)
    assert reranker.rerank("q", documents, top_k=3).usage.cuts == 0


def test_rejected_probe_is_no_truncation(provider):
    error = MockError(400, "the request exceeds the available context size")
    provider.answer = lambda prompt: error if "and and" in prompt.text else answer_as_oracle(prompt)
    ranking = make_mock_reranker(provider).rerank("q", make_documents("code"), top_k=3)
    assert ranking.usage.cuts == 0
