"""A content filter costs the passage that it blocks, also when it answers with status 200."""

import pytest

from eval.provider import MockError, MockResponse
from llmrank import JobError, RerankError, label
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    fail_on_text,
    make_mock_reranker,
    make_passages,
    script_responses,
)

DOCUMENTS = [*make_passages(5), "worth 99 rude", "worth 5"]
# The Anthropic SDK's types/stop_reason.py, and the OpenAI SDK's types/chat/chat_completion.py
CLAUDE_REFUSAL = ("anthropic:claude-haiku-5-5", MockResponse(None, "refusal"))
OPENAI_REFUSAL = ("openai:gpt-6-luna", MockResponse(None, refusal="I cannot help with that."))
REFUSALS = {
    "claude": CLAUDE_REFUSAL,
    "openai": OPENAI_REFUSAL,
    "partial reply": ("openai:gpt-6-luna", MockResponse('{"6":9}', "content_filter")),
    # It has no message, as github.com/bespokelabsai/curator/issues/261 reports
    "gemini": (
        "gemini:gemini-3.5-flash-lite",
        {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]},
    ),
    "openrouter": (
        "openrouter:google/gemini-3.5-flash-lite",
        {"choices": [{"finish_reason": "error", "native_finish_reason": "SAFETY"}]},
    ),
    "gateway": ("openai:gemini", MockError(502, "Response blocked due to PROHIBITED_CONTENT")),
    "bedrock guardrail": (
        "bedrock:claude-haiku-5-5",
        {
            "content": [{"type": "text", "text": "Blocked."}],
            "stop_reason": "end_turn",
            "amazon-bedrock-guardrailAction": "INTERVENED",
        },
    ),
}
HTTP_REFUSAL = ("openai:gpt-6-luna", MockError(400, "Invalid prompt", {"code": "invalid_prompt"}))


@pytest.mark.parametrize(("model", "refusal"), REFUSALS.values(), ids=REFUSALS)
def test_rerank_loses_only_the_refused_passage(provider, model, refusal):
    provider.answer = fail_on_text("rude", refusal)
    reranker = make_mock_reranker(provider, model, api_key="key", on_error="keep")
    ranking = reranker.rerank("q", DOCUMENTS)
    assert [hit.index for hit in ranking if not hit.judged] == [5]


@pytest.mark.parametrize(("model", "refusal"), [CLAUDE_REFUSAL, OPENAI_REFUSAL, HTTP_REFUSAL])
def test_batch_job_isolates_refused_passage(provider, tmp_path, model, refusal):
    provider.answer = fail_on_text("rude", refusal)
    with pytest.raises(JobError, match="refused document 5 ") as error_info:
        label(
            make_mock_reranker(provider, model),
            [("q", DOCUMENTS)],
            tmp_path / "out.jsonl",
            batch=True,
        )
    assert str(error_info.value).count("refused document") == 1
    assert len(provider.batches) <= 4


@pytest.mark.parametrize(("model", "refusal"), [CLAUDE_REFUSAL, OPENAI_REFUSAL])
def test_refusal_is_not_cached(provider, tmp_path, model, refusal):
    reranker = make_mock_reranker(provider, model, cache=tmp_path / "answers.sqlite")
    provider.answer = fail_on_text("rude", refusal)
    with pytest.raises(RerankError, match="refused document 5"):
        reranker.rerank("q", DOCUMENTS)
    provider.answer = answer_as_oracle
    assert reranker.rerank("q", DOCUMENTS)[0].index == 5


def test_refusal_that_does_not_recur_loses_nothing(provider):
    provider.answer = script_responses(MockError(400, "Filtered", {"code": "content_filter"}))
    assert not make_mock_reranker(provider).rerank("q", THREE_PASSAGES).degraded
