"""OpenAI's chat format, which most providers and servers implement, and its Decisions API."""

import re
from itertools import accumulate, compress, dropwhile
from math import exp, log
from typing import Any
from urllib.parse import urlsplit

from llmrank.core.errors import TransientError
from llmrank.core.operations import (
    DecisionRequest,
    Operation,
    Reply,
    Request,
    Response,
    ScoreRequest,
    Scores,
)
from llmrank.providers.connection_pool import SDKClient
from llmrank.providers.discovery import discover_profile
from llmrank.providers.hosted import Hosted
from llmrank.providers.redaction import redact_error_text
from llmrank.providers.refusals import find_content_filter_reason
from llmrank.providers.registry import JsonObject

_ANSWER_KEY_PATTERN = re.compile(r'\s*\{\s*"answer"\s*:')  # precedes a label in a structured reply


class OpenAIClient(Hosted):
    """A model behind the Chat Completions API or the Decisions API."""

    library = "openai"

    @property
    def url(self) -> str | None:
        """The base URL, or None for the SDK's default."""
        url = self.endpoint.base_url or self.provider.url
        if url and self.provider.url and not urlsplit(url).path.strip("/"):  # it has only a host
            return url.rstrip("/") + urlsplit(self.provider.url).path
        return url

    def _load_resources(self) -> None:
        super()._load_resources()
        if not self.provider.domains and self.url:
            self.profile = discover_profile(self, self.url.rstrip("/").removesuffix("/v1"))

    def _create_sdk(self) -> SDKClient:
        from openai import AsyncOpenAI

        sdk = AsyncOpenAI(base_url=self.url, api_key=self._get_api_key(), **self._get_sdk_options())
        if not (self.provider.has_compatible_servers and self.endpoint.is_trusted):
            sdk.organization = sdk.project = None  # the SDK reads them from OPENAI_ variables
        return sdk

    async def _post_request(self, request: Operation, body: JsonObject) -> Any:
        path = "/decisions" if isinstance(request, DecisionRequest) else "/chat/completions"
        return await self.call_api("post", path, prompt=request.text, body=body)

    def _build_base_body(self, request: Operation) -> JsonObject:
        assert not isinstance(request, ScoreRequest)
        body = (
            _build_decision_body(request)
            if isinstance(request, DecisionRequest)
            else self._build_chat_body(request)
        )
        if self.profile.cache_opt_out:  # a window is sent once, so never cache it
            body["prompt_cache_options"] = {"mode": "explicit"}
        return {"model": self.model, **body}

    def _build_chat_body(self, request: Request) -> JsonObject:
        profile = self.profile
        chat_request = request if profile.system_role else Request(request.text.strip())
        body: JsonObject = {
            "messages": chat_request.messages,
            profile.max_tokens_fields[0]: request.max_tokens,
        }
        if profile.temperature:
            body["temperature"] = 0
        if request.labels and profile.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": profile.top_logprobs}
        if profile.reasoning:
            body |= self.provider.build_reasoning_fields(profile.reasoning[0])
        if schema := self._get_schema(request):
            json_schema = {"name": "answer", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        return body

    def _parse_body(self, request: Operation, response: JsonObject) -> Response:
        usage = response.get("usage") or {}
        if not isinstance(request, Request):
            levels = tuple(map(_compute_expected_level, response["answers"]))
            return Scores(levels, **_parse_token_counts(usage, "input", "output"))
        token_counts = _parse_token_counts(usage, "prompt", "completion")
        [choice, *_] = response.get("choices") or [{}]
        finish_reason = choice.get("finish_reason")
        # OpenRouter has the upstream provider's own reason in a second field.
        if reason := find_content_filter_reason(finish_reason, choice.get("native_finish_reason")):
            return Reply(refusal=reason, **token_counts)
        self._raise_embedded_error(request, response, choice)
        message = choice["message"]
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        # After reasoning, the first tokens' probabilities belong to the reasoning, not the answer.
        has_reasoning = (
            message.get("reasoning") or message.get("reasoning_content") or "<think>" in content
        )
        logprobs = {} if has_reasoning else choice.get("logprobs") or {}
        return Reply(
            content,
            logprobs=_extract_label_logprobs(request.labels, logprobs),
            truncated=finish_reason == "length",
            refusal=message.get("refusal")
            and redact_error_text(self.redact_secrets(message["refusal"]), request.text),
            **token_counts,
        )

    def _raise_embedded_error(
        self, request: Request, response: JsonObject, choice: JsonObject
    ) -> None:
        """A gateway that has already sent status 200 can only report a failure in the body."""
        error = response.get("error") or choice.get("error")
        finish_reason = choice.get("finish_reason")
        if error or finish_reason in ("error", "abort", "insufficient_system_resource"):
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and code >= 400 else 502
            exception = self.create_http_error(status, error or finish_reason, prompt=request.text)
            if isinstance(exception, TransientError):
                exception.billed = True
            raise exception


def _build_decision_body(request: DecisionRequest) -> JsonObject:
    levels = [{"label": label} for label in request.levels]
    return {
        "input": f"{request.system}\n\n{request.prompt}".strip(),
        "questions": [
            {"type": "score", "instructions": question, "levels": levels}
            for question in request.questions
        ],
    }


def _parse_token_counts(usage: JsonObject, input_prefix: str, output_prefix: str) -> JsonObject:
    details = usage.get(f"{input_prefix}_tokens_details") or {}
    input_tokens = int(usage.get(f"{input_prefix}_tokens") or 0)
    # Gemini counts reasoning tokens only in the total.
    non_input_tokens = int(usage.get("total_tokens") or 0) - input_tokens
    return {
        "input_tokens": input_tokens,
        "output_tokens": max(int(usage.get(f"{output_prefix}_tokens") or 0), non_input_tokens),
        "cache_read_tokens": int(details.get("cached_tokens") or 0),
        "cache_write_tokens": int(details.get("cache_write_tokens") or 0),
    }


def _extract_label_logprobs(
    labels: tuple[str, ...], logprobs: JsonObject
) -> dict[str, float] | None:
    """Return the log-probabilities of `labels` at the reply's first word, if it is a label."""
    labels_by_word = {label.casefold(): label for label in labels}

    def normalize_token(entry: JsonObject) -> str:
        return re.sub(r"\W", "", entry["token"]).casefold()

    entries = logprobs.get("content") or []
    if key_match := _ANSWER_KEY_PATTERN.match("".join(entry["token"] for entry in entries[:12])):
        end_offsets = accumulate(len(entry["token"]) for entry in entries)
        entries = list(compress(entries, (offset > key_match.end() for offset in end_offsets)))
    tokens = dropwhile(lambda entry: not normalize_token(entry), entries)
    first_token, next_token = next(tokens, None), next(tokens, None)
    if first_token is None or normalize_token(first_token) not in labels_by_word:
        return None
    if next_token and first_token["token"][-1].isalnum() and next_token["token"][:1].isalnum():
        return None  # "No" was only the start of "Nothing"
    probabilities: dict[str, float] = {}
    alternatives = {
        entry["token"]: entry for entry in [first_token, *(first_token.get("top_logprobs") or [])]
    }
    for entry in alternatives.values():
        if (label := labels_by_word.get(normalize_token(entry))) and not entry["logprob"] < -700:
            probabilities[label] = probabilities.get(label, 0.0) + exp(entry["logprob"])
    return {label: log(probability) for label, probability in probabilities.items()} or None


def _compute_expected_level(answer: JsonObject) -> float | None:
    if answer["type"] == "refusal":
        return None
    levels = answer.get("probabilities") or []
    total = sum(level["probability"] for level in levels)
    if not total:
        return float(answer["score"])
    return float(sum(level["value"] * level["probability"] for level in levels) / total)
