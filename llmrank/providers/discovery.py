"""Queries a self-hosted server for its context length and its number of slots.

What it reports depends on its hardware and its state, so no stored key holds it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from llmrank.core.client import Client
from llmrank.core.fingerprint import Fingerprint, Parameter
from llmrank.core.profile import ModelProfile
from llmrank.providers.hosted import Hosted

FetchJson = Callable[..., Any]  # `fetch_json`, bound to a client and a root URL

_TIMEOUT_SECONDS = 3
_MODEL_LOAD_TIMEOUT_SECONDS = 300
_OLLAMA_MIN_DEFAULT_CONTEXT = 4096


def fetch_json(
    client: Hosted, root_url: str, path: str, body: object = None, timeout: float = _TIMEOUT_SECONDS
) -> Any:
    """Return the JSON at `root_url` + `path`, or {} if there is none within `timeout` seconds.

    The request has the credentials of `client`, and is a POST if it has a `body`.
    """
    import httpx2

    method, options = "POST" if body else "GET", client.get_http_options()
    with suppress(httpx2.HTTPError, ValueError):
        response = httpx2.request(method, root_url + path, json=body, timeout=timeout, **options)
        return response.raise_for_status().json()
    return {}


def discover_profile(client: Hosted, root_url: str) -> ModelProfile:
    """Return the profile of `client`, with the limits that the server at `root_url` reports.

    `root_url` has no /v1. An explicit `context` takes precedence over the server's.
    """
    limits = {}
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        query_server = _DISCOVERY_FUNCTIONS[client.name.partition(":")[0]]
        limits = query_server(partial(fetch_json, client, root_url), client)
    if client.connection.context:
        limits.pop("context", None)
    return replace(client.profile, **limits)


def create_client_fingerprint(
    fingerprint_id: str, client: Client, initial_context: int, **parameters: Parameter
) -> Fingerprint:
    """Return a fingerprint of `parameters`, and of the identity and configured context of `client`.

    Args:
        fingerprint_id: The fingerprint's id.
        client: The model. Its context is None in the result if only its server knows it.
        initial_context: The context length of the prepared client, before any error lowered it.
        **parameters: The other parameters.
    """
    parameters |= {"client": client.identity, "context": initial_context}
    if not isinstance(client, Hosted):
        return Fingerprint(fingerprint_id, parameters)
    if client.connection.context or client.provider.domains:
        return Fingerprint(fingerprint_id, parameters | {"context": client.configured_context})
    return Fingerprint(
        fingerprint_id, parameters | {"context": None}, discovered_context=initial_context
    )


def _query_llamacpp(fetch: FetchJson, client: Hosted) -> dict[str, Any]:
    properties = fetch("/props")
    context = int(properties["default_generation_settings"]["n_ctx"])  # of one slot
    # One more call than slots is in flight, so that a slot never waits for the next request.
    return {"concurrency": int(properties["total_slots"]) + 1} | (
        {"context": context} if context else {}
    )


def _query_vllm(fetch: FetchJson, client: Hosted) -> dict[str, Any]:
    lengths = {entry["id"]: entry.get("max_model_len") for entry in fetch("/v1/models")["data"]}
    return {"context": int(lengths[client.model])}


def _query_ollama(fetch: FetchJson, client: Hosted) -> dict[str, Any]:
    """Ollama selects the context length by the available VRAM, when it loads a model."""
    if client.connection.context:
        return {}
    if context := _fetch_allocated_context(fetch, client.model):
        return {"context": context}
    model_details = fetch("/api/show", {"model": client.model})
    configured_length = re.search(r"num_ctx\s+(\d+)", model_details.get("parameters") or "")
    if not configured_length:
        fetch("/api/generate", {"model": client.model}, _MODEL_LOAD_TIMEOUT_SECONDS)  # loads it
        if context := _fetch_allocated_context(fetch, client.model):
            return {"context": context}
    trained_lengths = [
        length
        for key, length in model_details.get("model_info", {}).items()
        if key.endswith(".context_length")
    ]
    context = int(configured_length[1]) if configured_length else _OLLAMA_MIN_DEFAULT_CONTEXT
    return {"context": min([context, *trained_lengths])}


def _fetch_allocated_context(fetch: FetchJson, model: str) -> int:
    """Return the context length of Ollama's `model`, or 0 if it is not loaded."""
    names = model.lower(), f"{model.lower()}:latest"
    lengths = (
        int(entry.get("context_length") or 0)
        for entry in fetch("/api/ps")["models"]
        if entry["name"].lower() in names
    )
    return next(lengths, 0)


_DISCOVERY_FUNCTIONS = {"llamacpp": _query_llamacpp, "vllm": _query_vllm, "ollama": _query_ollama}
