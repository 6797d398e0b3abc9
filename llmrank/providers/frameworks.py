"""A LangChain or LlamaIndex chat model as a client."""

import hashlib
import json
from typing import Any

from llmrank.core.operations import Reply, Request
from llmrank.core.secrets import is_credential
from llmrank.providers.connection_pool import get_base_packages
from llmrank.providers.refusals import find_content_filter_reason

_TRUNCATION_REASONS = ("length", "max_tokens")


def wrap_framework_model(model: object) -> object:
    """Return an adapter if `model` is a LangChain or LlamaIndex model, and otherwise `model`."""
    packages = get_base_packages(type(model))
    if "langchain_core" in packages:
        return _LangChainAdapter(model)
    return _LlamaIndexAdapter(model) if "llama_index" in packages else model


class _LangChainAdapter:
    def __init__(self, model: Any) -> None:
        self._model, unbound_model = model, getattr(model, "bound", model)
        if hasattr(unbound_model, "_get_llm_string"):  # LangChain's own cache key
            settings = [unbound_model._get_llm_string(), getattr(model, "kwargs", None)]
            self.name = _build_name("langchain", unbound_model, settings)

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply to `request`."""
        message = await self._model.ainvoke(request.messages)
        if isinstance(message, str):
            return Reply(message)
        usage, metadata = message.usage_metadata or {}, message.response_metadata
        stop_reason = metadata.get("finish_reason") or metadata.get("stop_reason")
        return Reply(
            str(message.text),
            usage.get("input_tokens", 0),
            usage.get("output_tokens", 0),
            truncated=stop_reason in _TRUNCATION_REASONS,
            refusal=find_content_filter_reason(stop_reason, metadata.get("stopReason")),
        )


class _LlamaIndexAdapter:
    def __init__(self, model: Any) -> None:
        self._model, self.context = model, max(model.metadata.context_window, 0) or None
        settings = {
            name: value
            for name, value in vars(model).items()
            if isinstance(value, str | int | float | dict) and not is_credential(name)
        }
        self.name = _build_name("llama-index", model, settings)

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply to `request`."""
        from llama_index.core.llms import ChatMessage

        response = await self._model.achat([ChatMessage(**message) for message in request.messages])
        usage = response.additional_kwargs
        [choice, *_] = _get_field(response.raw, "choices") or [response.raw]
        stop_reason = _get_field(choice, "finish_reason") or _get_field(choice, "stop_reason")
        return Reply(
            response.message.content or "",
            usage.get("prompt_tokens", 0),
            usage.get("completion_tokens", 0),
            truncated=stop_reason in _TRUNCATION_REASONS,
            refusal=find_content_filter_reason(stop_reason),
        )


def _get_field(raw_response: object, name: str) -> Any:
    """LlamaIndex keeps the provider's response as a dict, or as the SDK's object."""
    if isinstance(raw_response, dict):
        return raw_response.get(name)
    return getattr(raw_response, name, None)


def _build_name(framework: str, model: object, settings: object) -> str:
    """Return a name that includes a hash of `settings`, since it keys stored answers."""
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()
    return f"{framework}:{name if isinstance(name, str) else type(model).__name__}@{digest[:12]}"
