"""Which turns of a chat query each kind of model reads."""

import pytest

from llmrank import InputError
from tests.helpers import THREE_PASSAGES, make_mock_reranker

PASSWORD_CHAT = [
    {"role": "user", "content": "How do I reset my password?"},
    {"role": "assistant", "content": "Use the login page. Anything else?"},
]
TASK, RESULT = "Fix the failing deploy", "TLS certificate expired"
IMAGE_PART = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}


@pytest.fixture
def get_scorer_query(provider):
    """Return a function that gives the query that a rerank API receives for some messages."""

    def get_query(messages):
        provider.answer = lambda prompt: {"results": [{"index": 0, "relevance_score": 0.9}]}
        make_mock_reranker(provider, "cohere:m").rerank(messages, ["a"])
        return provider.prompts[-1].body["query"]

    return get_query


@pytest.mark.parametrize(
    "message",
    [
        "When is the office open?",
        "Thanks! And when is the office open?",
        "That worked, thanks. When is the office open?",
        "I have another question: when is the office open?",
        "One more thing, when is the office open?",
        "I need a copy of my invoice",
        "Refund policy",
        "How long does it take to ship to Norway?",
        "Wann ist das Büro geöffnet?",
        "Когда открыт офис?",
        "办公室什么时候开门?",
        "Milloin toimisto on auki tänään?",
    ],
)
def test_self_contained_message_is_whole_query(get_scorer_query, message):
    assert get_scorer_query([*PASSWORD_CHAT, ("user", message)]) == message


@pytest.mark.parametrize(
    "message",
    [
        "And on Android?",
        "Can I do that on my phone?",
        "Just one.",
        "What if I forgot my email too?",
        "I did that. Now what?",
        "Wie viel kostet das?",
        "那冬天呢?",
    ],
)
def test_follow_up_includes_previous_message(get_scorer_query, message):
    expected = f"{message} How do I reset my password?"
    assert get_scorer_query([*PASSWORD_CHAT, ("user", message)]) == expected


def test_answer_to_question_includes_previous_message(get_scorer_query):
    messages = [
        ("user", "Show me tents"),
        ("assistant", "For which use?"),
        ("user", "Alpine trips"),
    ]
    assert get_scorer_query(messages) == "Alpine trips Show me tents"


def test_chain_of_follow_ups_includes_topic(get_scorer_query):
    questions = "Where is the office?", "How do I reset my password?", "And on Android?", "Why?"
    query = get_scorer_query([("user", question) for question in questions])
    assert query == "Why? And on Android? How do I reset my password?"


@pytest.mark.parametrize(
    "later_messages",
    [
        [
            {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
            {"role": "tool", "content": RESULT},
        ],
        [{"role": "assistant", "content": RESULT}],
        [{"role": "user", "content": [{"type": "tool_result", "content": RESULT}]}],
        [{"type": "function_call_output", "call_id": "1", "output": RESULT}],
        [{"role": "user", "parts": [{"functionResponse": {"response": {"error": RESULT}}}]}],
        [{"role": "user", "content": [{"toolResult": {"content": [{"text": RESULT}]}}]}],
        [{"role": "tool", "content": "step finished\n" * 500 + RESULT}],
        [{"type": "tool", "content": RESULT}],
        [{"type": "web_search_call"}, {"type": "custom_tool_call_output", "output": RESULT}],
        [{"role": "tool", "content": [{"type": "document", "document": {"data": RESULT}}]}],
        [{"role": "tool", "content": {"cache": {}, "image": "nginx", "error": RESULT}}],
        [{"role": "tool", "content": {"type": "profile", "error": RESULT}}],
    ],
    ids=[
        *("openai", "assistant", "anthropic", "responses", "gemini", "bedrock", "long-log"),
        *("langchain-json", "built-in-tool", "cohere", "ambiguous-keys", "ambiguous-type"),
    ],
)
def test_turns_after_last_user_message_are_read(provider, get_scorer_query, later_messages):
    messages = [{"role": "user", "content": TASK}, *later_messages]
    make_mock_reranker(provider).rerank(messages, THREE_PASSAGES)
    assert RESULT in provider.prompts[0].text
    assert RESULT in get_scorer_query(messages)


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "text", "text": TASK}, IMAGE_PART]},
        {"content": [TASK, {"type": "input_audio", "input_audio": {"data": "AAAA"}}]},
        {"content": [TASK, {"type": "input_file", "filename": "a.pdf", "file_id": "1"}]},
        {"content": [TASK, {"type": "tool_result", "content": [IMAGE_PART]}]},
        {"content": [{"text": TASK}, {"document": {"format": "pdf"}}]},
        {"content": TASK, "images": ["AAAA"]},
    ],
    ids=["image", "audio", "file", "tool-result", "bedrock", "ollama"],
)
def test_media_part_is_rejected(provider, fields):
    with pytest.raises(InputError, match="only text is supported"):
        make_mock_reranker(provider).rerank([{"role": "user", **fields}], THREE_PASSAGES)


def create_langchain_messages():
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    call = AIMessage("", tool_calls=[{"name": "deploy", "args": {}, "id": "1"}])
    chat = [HumanMessage(TASK), call, ToolMessage(RESULT, tool_call_id="1")]
    return chat, HumanMessage([TASK, IMAGE_PART])


def create_llama_index_messages():
    from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock

    chat = [ChatMessage(TASK), ChatMessage(RESULT, role="tool")]
    return chat, ChatMessage([TextBlock(text=TASK), ImageBlock(url="https://example.com/a.png")])


def create_haystack_messages():
    from haystack.dataclasses import ChatMessage, ImageContent, ToolCall

    call = ToolCall("deploy", {})
    chat = [
        ChatMessage.from_user(TASK),
        ChatMessage.from_assistant(tool_calls=[call]),
        ChatMessage.from_tool(RESULT, call),
    ]
    image = ImageContent("AAAA", "image/png", validation=False)
    return chat, ChatMessage.from_user(content_parts=[TASK, image])


@pytest.mark.parametrize(
    "create_messages",
    [create_langchain_messages, create_llama_index_messages, create_haystack_messages],
)
def test_framework_messages_are_read_or_rejected(get_scorer_query, create_messages):
    chat, image_message = create_messages()
    assert get_scorer_query(chat) == f"{TASK} {RESULT}"
    with pytest.raises(InputError, match="only text is supported"):
        get_scorer_query([image_message])
