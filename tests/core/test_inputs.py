"""The caller's own objects, chat messages, instructions for one call, and traces."""

import logging
from dataclasses import dataclass

import pandas as pd
import pydantic
import pytest

from eval.provider import MockError
from llmrank import InputError, Reranker
from tests.helpers import (
    THREE_PASSAGES,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    script_responses,
)


def test_fields_render_search_hits_and_return_original_objects(provider):
    hits = [
        {"_id": index, "_source": {"name": text, "specs": {"weight": index}, "private": "hidden"}}
        for index, text in enumerate(THREE_PASSAGES)
    ]
    ranking = make_mock_reranker(provider).rerank(
        "q", hits, fields=["_source.name", "_source.specs.weight"]
    )
    assert ranking[0].document is hits[1]
    assert ranking[0].id == 1
    assert provider.prompts[0].passages[1] == "name: worth 3\nspecs.weight: 1"
    assert "hidden" not in provider.prompts[0].text


class Product(pydantic.BaseModel):
    name: str
    price: float | None = None


@dataclass
class Row:
    name: str
    price: float | None = None


@pytest.mark.parametrize("kind", [Product, Row, dict])
@pytest.mark.parametrize("framed", [False, True])
def test_fields_read_models_dataclasses_and_frames(provider, kind, framed):
    items = [
        kind(name=text, price=2.5 if index else None) for index, text in enumerate(THREE_PASSAGES)
    ]
    documents = (
        pd.DataFrame([item if kind is dict else vars(item) for item in items]) if framed else items
    )
    ranking = make_mock_reranker(provider, fields=["name", "price"]).rerank("q", documents)
    assert provider.prompts[0].passages[:2] == ["name: worth 2", "name: worth 3\nprice: 2.5"]
    if framed:
        assert ranking[0].document["name"] == "worth 3"
    else:
        assert ranking[0].document is items[1]


def test_fields_accept_function_and_reject_unknown_name(provider):
    assert get_ranked_indices(
        make_mock_reranker(provider).rerank("q", [2, 3, 1], fields=lambda n: f"worth {n}")
    ) == [
        1,
        0,
        2,
    ]
    with pytest.raises(InputError, match="no document has the field 'nmae'"):
        make_mock_reranker(provider).rerank("q", [{"name": "a"}, {"name": "b"}], fields=["nmae"])


def test_framework_documents_show_only_title_and_text(provider):
    import haystack
    from langchain_core.documents import Document

    from llmrank.adapters.haystack import LLMRankRanker
    from llmrank.adapters.langchain import LLMRankCompressor

    metadata, ranker = {"title": "Heading", "owner": "hidden"}, make_mock_reranker(provider)
    LLMRankCompressor(reranker=ranker).compress_documents(
        [Document(t, metadata=metadata) for t in THREE_PASSAGES], "q"
    )
    LLMRankRanker(ranker).run(
        "q", [haystack.Document(content=t, meta=metadata) for t in THREE_PASSAGES]
    )
    assert [prompt.passages[0] for prompt in provider.prompts] == ["Heading: worth 2"] * 2


def test_adapters_accept_per_call_instruction(provider):
    import haystack
    from langchain_core.documents import Document

    from llmrank.adapters.haystack import LLMRankRanker
    from llmrank.adapters.langchain import LLMRankCompressor

    ranker, documents = (
        make_mock_reranker(provider),
        [Document(text, metadata={"size": 4}) for text in THREE_PASSAGES],
    )
    compressor = LLMRankCompressor(reranker=ranker, fields=["page_content", "size"], time_budget=9)
    compressor.compress_documents(documents, "q", instruction="Be brief.")
    LLMRankRanker(ranker).run(
        "q", [haystack.Document(content=t) for t in THREE_PASSAGES], instruction="Be brief."
    )
    assert all("Be brief." in prompt.text for prompt in provider.prompts)
    assert "size: 4" in provider.prompts[0].text


def test_per_call_instruction_overrides_default(provider):
    ranker = make_mock_reranker(provider, instruction="Usually.")
    first, second = (
        ranker.rerank("q", THREE_PASSAGES, instruction="This time."),
        ranker.rerank("q", THREE_PASSAGES),
    )
    assert [("This time." in p.text, "Usually." in p.text) for p in provider.prompts] == [
        (True, False),
        (False, True),
    ]
    assert first.prompt_hash != second.prompt_hash


def test_chat_messages_are_accepted_as_query(provider):
    messages = [
        {"role": "system", "content": "hidden"},
        {"role": "user", "content": "when is high tide"},
        {"role": "assistant", "content": "At noon."},
        {"role": "user", "content": [{"type": "text", "text": "and in winter?"}]},
    ]
    assert (
        make_mock_reranker(provider).rerank(messages, THREE_PASSAGES).query
        == "and in winter? when is high tide"
    )
    text = provider.prompts[0].text
    assert "Query: and in winter?" in text
    assert "At noon." in text
    assert "hidden" not in text
    with pytest.raises(InputError, match="from the user"):
        make_mock_reranker(provider).rerank(messages[:1], THREE_PASSAGES)


def test_trace_records_each_call(provider, caplog):
    provider.answer = script_responses(MockError(500, "private"), "<b>Hm.</b>")
    with caplog.at_level(logging.INFO, "llmrank"):
        trace = (
            make_mock_reranker(provider, trace=True, concurrency=1)
            .rerank("q", make_passages(40), top_k=10)
            .trace
        )
    assert [call.round for call in trace] == [1, 1, 1, 2]
    assert sum(call.retries for call in trace) == 1
    assert [call.reply for call in trace if call.error] == ["<b>Hm.</b>"]
    assert trace[-1].prompt == provider.prompts[-1].body["messages"][-1]["content"]
    assert "<b>" not in trace._repr_html_()
    assert "retry 1" in caplog.text
    assert "private" not in caplog.text
    assert not make_mock_reranker(provider).rerank("q", THREE_PASSAGES).trace


def test_spans_omit_text_by_default(provider, monkeypatch):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans, tracing = InMemorySpanExporter(), TracerProvider()
    tracing.add_span_processor(export.SimpleSpanProcessor(spans))
    monkeypatch.setattr(
        trace, "get_tracer", lambda name, *arguments, **keywords: tracing.get_tracer(name)
    )
    with tracing.get_tracer("app").start_as_current_span("request"):
        Reranker(lambda request: '{"2":9,"1":5,"3":1}').rerank("q", THREE_PASSAGES)
    call, query, request = spans.get_finished_spans()
    assert call.parent == query.context
    assert query.parent == request.context
    assert call.attributes["gen_ai.operation.name"] == "chat"
    assert call.attributes["gen_ai.usage.input_tokens"] > 0
    assert "worth" not in call.to_json() + query.to_json()
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    Reranker(lambda request: '{"2":9,"1":5,"3":1}').rerank("q", THREE_PASSAGES)
    assert "worth" in spans.get_finished_spans()[3].attributes["gen_ai.input.messages"]
