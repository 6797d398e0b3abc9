"""OpenTelemetry spans for queries and calls, under its semantic conventions for generative AI.

Spans hold no text unless OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT enables that.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from llmrank.core.context import Call, QueryContext, Send
from llmrank.core.operations import Reply, Request, Response
from llmrank.core.ranking import Ranking

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_CAPTURE_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CAPTURE_CONTENT_VALUES = ("true", "span_only", "span_and_event")
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
}


def is_telemetry_enabled() -> bool:
    """Return whether the application has imported OpenTelemetry's SDK, as it must to set it up."""
    return "opentelemetry.sdk.trace" in sys.modules


@contextmanager
def start_query_span(context: QueryContext) -> Iterator[Callable[[Ranking], None]]:
    """Open a span for the query in `context`, and yield a function that records its ranking."""

    def record_ranking(ranking: Ranking) -> None:
        if span:
            span.set_attributes(
                {
                    "llmrank.model": ranking.model,
                    "llmrank.method": ranking.method,
                    "llmrank.status": ranking.status.value,
                    "llmrank.documents": len(context.documents),
                    "llmrank.calls": ranking.usage.calls,
                }
            )

    with _start_span("rerank", "INTERNAL") as span:
        yield record_ranking


async def send_in_span(call: Call, send: Send) -> Response:
    """Pass `call` to `send` inside a client span, and return its response or raise its error."""
    provider, _, model = call.client.name.partition(":")
    operation = "chat" if isinstance(call.request, Request) else "rerank"
    attributes: dict[str, str | int] = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
        "gen_ai.request.model": model or provider,
        "gen_ai.request.max_tokens": call.request.max_tokens,
    }
    with _start_span(f"{operation} {model or provider}", "CLIENT", attributes) as span:
        response = await send(call)
        if span:
            _record_response(span, call, response)
        return response


def _record_response(span: Span, call: Call, response: Response) -> None:
    if not call.record.cached:
        span.set_attribute("gen_ai.usage.input_tokens", response.input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", response.output_tokens)
    for name in ("round", "retries", "hedges", "cached"):
        span.set_attribute(f"llmrank.{name}", getattr(call.record, name))
    captures_content = os.getenv(_CAPTURE_CONTENT_VARIABLE, "").lower() in _CAPTURE_CONTENT_VALUES
    if captures_content and isinstance(call.request, Request):
        span.set_attribute("gen_ai.input.messages", _serialize_messages(call.request.messages))
        if isinstance(response, Reply):
            message = {"role": "assistant", "content": response.text}
            span.set_attribute("gen_ai.output.messages", _serialize_messages([message]))


@contextmanager
def _start_span(
    name: str, kind: str, attributes: Mapping[str, str | int] | None = None
) -> Iterator[Span | None]:
    """Yield a recording span, or None if telemetry is disabled or the span is not sampled."""
    if not is_telemetry_enabled():
        yield None
        return
    from opentelemetry import trace

    # An error's message may quote a document, so only its type is recorded.
    with trace.get_tracer("llmrank").start_as_current_span(
        name,
        kind=trace.SpanKind[kind],
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span if span.is_recording() else None
        except Exception as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(trace.StatusCode.ERROR)
            raise


def _serialize_messages(messages: Iterable[dict[str, str]]) -> str:
    converted_messages = [
        {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}
        for message in messages
    ]
    return json.dumps(converted_messages, ensure_ascii=False)
