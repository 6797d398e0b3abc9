"""Rerank APIs: Cohere's, and those like it (Jina, Voyage, TEI, vLLM, llama.cpp, llmrank's own)."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from operator import getitem
from typing import Any, cast
from urllib.parse import urlsplit

from llmrank.core.operations import Operation, ScoreRequest, Scores
from llmrank.providers.connection_pool import SDKClient, create_http_client
from llmrank.providers.discovery import fetch_json
from llmrank.providers.hosted import Hosted
from llmrank.providers.registry import JsonObject

# llama.cpp returns a model's raw output, except that it applies a softmax for Qwen3 rerankers.
_LLAMA_CPP_SCALES = {
    r"qwen.?3": "probability",
    r"bge|bert|minilm|marco|gte-|jina-reranker-v[12]": "logit",
}
# Where a response holds its input tokens, with the billed count first.
_TOKEN_COUNT_PATHS = (
    ("meta", "billed_units", "input_tokens"),
    ("meta", "billed_units", "text_tokens"),
    ("meta", "billed_units", "total_tokens"),
    ("usage", "total_tokens"),
    ("usage", "prompt_tokens"),
    ("usage", "input_tokens"),
    ("meta", "tokens", "input_tokens"),
)


class RerankClient(Hosted):
    """A model behind a rerank API, called over plain HTTP."""

    library = "httpx2"
    _model_file_name = ""  # what llama.cpp has loaded, since it accepts any model name

    def get_score_scale(self, reported_scale: str) -> str | None:
        """Return the scale that `score_scale` or the model's name implies, or None.

        `reported_scale` is that of a response, new or stored. It is "logit" for llama.cpp.
        """
        if self.connection.score_scale or reported_scale != "logit":
            return self.connection.score_scale
        scales = (
            scale
            for name in (self._model_file_name, self.model)
            for pattern, scale in _LLAMA_CPP_SCALES.items()
            if re.search(pattern, name.lower())
        )
        return next(scales, None)

    def _load_resources(self) -> None:
        super()._load_resources()
        if self.profile.logits and not self.connection.score_scale:
            root_url = re.sub(r"(/v[12])?/rerank(ing)?$", "", self._candidate_urls[0])
            with suppress(LookupError, TypeError):
                model_path = fetch_json(self, root_url, "/props")["model_path"]
                self._model_file_name = re.split(r"[/\\]", model_path)[-1]

    def _create_sdk(self) -> SDKClient:
        import httpx2

        return create_http_client(httpx2.AsyncClient, **self.get_http_options())

    @cached_property
    def _candidate_urls(self) -> list[str]:
        """A URL with a rerank path is used unchanged. Otherwise each known path is tried."""
        parts = urlsplit(self.endpoint.base_url or self.provider.url or "")
        base_path = parts.path.rstrip("/")
        if base_path.endswith(("/rerank", "/reranking")):
            paths = [""]
        elif base_path.endswith(("/v1", "/v2")):
            paths = ["/rerank"]
        else:
            paths = [self.provider.rerank_path or "", "/v1/rerank", "/rerank"]
        return [parts._replace(path=base_path + path).geturl() for path in dict.fromkeys(paths)]

    def _build_base_body(self, request: Operation) -> JsonObject:
        assert isinstance(request, ScoreRequest)
        body = {
            "model": self.model,
            "query": request.query,
            "documents": list(request.documents),
            "top_n": len(request.documents),  # some servers give no results without it
        }
        field_names = self.provider.rerank_field_names
        body = {field_names.get(name, name): value for name, value in body.items()}
        body.pop("", None)
        return body | ({"truncate": True} if "texts" in body else {})

    async def _post_request(self, request: Operation, body: JsonObject) -> Any:
        async def post_to_first_route(http_client: SDKClient) -> Any:
            for url in self._candidate_urls:
                response = await http_client.post(url, json=body)
                if response.status_code not in (404, 405):
                    self._candidate_urls = [url]
                    break
            if not response.is_success:
                raise self.create_http_error(
                    response.status_code, response.text, response.headers, request.text
                )
            if response.headers.get("server") == "llama.cpp" and not self.profile.logits:
                self.profile = replace(self.profile, logits=True)
            if not isinstance(response_json := response.json(), list):
                return response_json
            return {  # TEI's format has its metadata in headers
                "results": response_json,
                "usage": {"total_tokens": response.headers.get("x-compute-tokens")},
                "score_kind": response.headers.get("x-llmrank-score-kind"),
            }

        return await self.call_sdk(post_to_first_route, request.text)

    def _parse_body(self, request: Operation, response: Any) -> Scores:
        assert isinstance(request, ScoreRequest)
        results = response["results" if "results" in response else "data"]
        scores = {
            result["index"]: float(result.get("relevance_score", result.get("score")))
            for result in results
        }
        indices = range(len(request.documents))
        if len(results) != len(indices):  # with an extra entry, no index can be trusted
            scores.clear()
        # An llmrank server also reports its kind of score, and whether it is degraded.
        is_rank_scale = response.get("score_kind") == "rank"
        is_degraded = any(entry.get("degraded") for entry in (response, *results))
        warnings = (response.get("meta") or {}).get("warnings") or ["its ranking is degraded"]
        return Scores(
            tuple(map(scores.get, indices)),
            _parse_input_tokens(response),
            scale="rank" if is_rank_scale else "logit" if self.profile.logits else "probability",
            warnings=tuple(map(str, warnings)) if is_degraded else (),
        )


def _parse_input_tokens(response: JsonObject) -> int:
    for path in _TOKEN_COUNT_PATHS:
        with suppress(LookupError, TypeError, ValueError):
            if token_count := int(reduce(getitem, path, cast(Any, response))):
                return token_count
    return 0
