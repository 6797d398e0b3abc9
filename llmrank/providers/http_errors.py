"""Classifies a server's HTTP error as one of llmrank's exceptions."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from llmrank.core.errors import (
    ContentFilterError,
    ContextLengthExceededError,
    FatalError,
    ForbiddenError,
    LLMRankError,
    RequestRejectedError,
    TransientError,
)
from llmrank.providers.redaction import redact_error_text, remove_prompt_echo

# The codes of errors that every call will get. Most are from pydantic-ai's _model_errors.py.
_FATAL_ERROR_CODES = (
    *("insufficient_quota", "billing_not_active", "billing_hard_limit_reached"),
    *("credit_balance_exhausted", "exceeded_current_quota_error", "insufficient_balance"),
    *("spend_limit_exceeded", "spend_limit_reached", "usage_limit_exceeded", "usage_limit_reached"),
    *("account_deactivated", "organization_restricted", "invalid_api_key", "api_key_invalid"),
    *("model_decommissioned", "model_not_found", "unsupported_country_region_territory"),
    "failed_precondition",  # Google's, for an unsupported location or disabled billing
)
# The same errors from servers that send no code
_FATAL_ERROR_PATTERN = re.compile(
    r"credit.balance|insufficient (account )?balance|credits are depleted"
    r"|reached your (specified )?(workspace )?api usage limit"
    r"|api.key.(not.valid|invalid|expired)|(invalid|incorrect).api.key"
    r"|location is not supported|unsupported countries|organization has been disabled"
    r"|not a valid model id|model identifier is invalid|model not exist"
)
_CODE_FIELDS = ("code", "type", "status", "reason", "error_code")
_LABELED_FIELDS = ("n_ctx", "loc", "retryDelay")  # their values mean nothing without the key
_INPUT_FIELDS = ("input", "flagged_input", "failed_generation")  # they repeat the prompt or reply
SCHEMA_PATTERN = r"response_format|json.?schema|grammar|structured.output|output_config.format"
_CONTEXT_LENGTH_PATTERN = re.compile(
    r"context[ _](length|window|size)|(prompt|input|text|document)\b.{0,25} too (long|large)"
    r"|max_model_len|too many (input )?tokens|token count .* exceeds|must have less than \d+ tokens"
    r"|max_new_tokens. must be <=|reduce the length of the messages|max size: \d+ tokens"
)
# One request exceeds the account's tokens per minute, so waiting cannot help.
_REQUEST_TOO_LARGE_PATTERN = re.compile(r"request too large .*? (output )?tokens per min")
_CONTENT_FILTER_PATTERN = re.compile(
    r"content.?(filter|policy|management|exists risk)|moderation|flagged|guardrail|invalid_prompt"
    r"|prohibited|inappropriate|responsibleai|(safety|usage) (system|filter|polic)"
    r"|inspection_failed"
)
_NO_ACCESS_PATTERN = re.compile(r"permission|authori[sz]|access|\bkey\b|region|country|credential")
_LONG_PERIOD_PATTERN = re.compile(r"(\bper.|/ ?)(day|week|month)\b|\b(daily|weekly|monthly)\b")
_SHORT_PERIOD_PATTERN = re.compile(r"(\bper.|/ ?)(sec|second|min|minute)\b")
_MAX_QUOTA_RESET_SECONDS = 120  # a quota that resets sooner is only a rate limit
_RETRY_DELAY_PATTERN = re.compile(r"(?:retrydelay|try again in) (\d+(?:\.\d+)?)s\b")
_RATE_LIMIT_HEADERS = {
    "requests": ("x-ratelimit-limit-requests", "anthropic-ratelimit-requests-limit"),
    "tokens": ("x-ratelimit-limit-tokens", "anthropic-ratelimit-input-tokens-limit"),
}


def classify_http_error(
    name: str, status: int, body: object, headers: Mapping[str, str], prompt: str = ""
) -> LLMRankError:
    """Return the exception for an HTTP error. Its class decides whether the call is retried.

    Args:
        name: The model's name, for the message.
        status: The HTTP status.
        body: The response's body, with secrets redacted.
        headers: The response's headers.
        prompt: The text that was sent. What the server quotes of it is neither evidence, nor
            part of the message.
    """
    fields = [(key, value) for key, value in _flatten_json(body) if key not in _INPUT_FIELDS]
    text = " | ".join(
        f"{key} {value}" if key in _LABELED_FIELDS else str(value) for key, value in fields
    )
    message = f"{name} answered {status}: {redact_error_text(text, prompt)}"
    error_text = remove_prompt_echo(text, prompt).lower()
    codes = " ".join(str(value).lower() for key, value in fields if key in _CODE_FIELDS)
    parameter = next((value for key, value in fields if key == "param" and value), None)
    retry_after = _parse_retry_after(headers, error_text)
    if status in (404, 500) and re.search(SCHEMA_PATTERN, error_text):
        return RequestRejectedError(message, error_text, "response_format")
    if (
        status in (401, 402, 404)
        or any(code in codes or code in message for code in _FATAL_ERROR_CODES)
        or _FATAL_ERROR_PATTERN.search(error_text)
        or (status == 429 and _is_quota_exhausted(fields, error_text, retry_after))
    ):
        return FatalError(message)
    too_large_match = _REQUEST_TOO_LARGE_PATTERN.search(error_text)
    if too_large_match and too_large_match[1]:
        return RequestRejectedError(message, error_text, "max_tokens")
    if (
        status == 413  # a proxy's page does not say what is too large
        or too_large_match
        or (status != 429 and _CONTEXT_LENGTH_PATTERN.search(f"{codes} {error_text}"))
    ):
        return ContextLengthExceededError(
            f"{message} (set context to the model's context length)", error_text
        )
    # A gateway may report Gemini's block with a transient status.
    if _CONTENT_FILTER_PATTERN.search(codes) or re.search(r"prohibited.?content", error_text):
        return ContentFilterError(message)
    if status in (408, 409, 429) or (status >= 500 and status != 501):
        return TransientError(
            message, retry_after=retry_after, status=status, limits=_parse_rate_limits(headers)
        )
    if _CONTENT_FILTER_PATTERN.search(error_text):
        return ContentFilterError(message)
    if status == 403 and "logprob" not in error_text:
        return (FatalError if _NO_ACCESS_PATTERN.search(error_text) else ForbiddenError)(message)
    return RequestRejectedError(message, error_text, str(parameter) if parameter else None)


def _flatten_json(body: object, key: str = "", depth: int = 0) -> Iterator[tuple[str, object]]:
    """Yield each scalar in `body` with its key, also from JSON that is nested in a string."""
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if depth < 10 and isinstance(body, Mapping | list):
        children = body.items() if isinstance(body, Mapping) else ((key, child) for child in body)
        for child_key, value in children:
            yield from _flatten_json(value, child_key, depth + 1)
    elif body is not None:
        yield key, body


def _is_quota_exhausted(
    fields: list[tuple[str, object]], error_text: str, retry_after: float | None
) -> bool:
    """Return whether a 429 reports a quota for a day or longer, which no retry can outlast.

    Gemini suggests a short delay even for a daily quota. Groq's and OpenAI's refill continuously.
    """
    if any(key == "quotaId" and "PerDay" in str(value) for key, value in fields):
        return True
    if retry_after is not None and retry_after <= _MAX_QUOTA_RESET_SECONDS:
        return False
    is_rate_limit = _SHORT_PERIOD_PATTERN.search(error_text)
    return bool(_LONG_PERIOD_PATTERN.search(error_text)) and not is_rate_limit


def _parse_rate_limits(headers: Mapping[str, str]) -> dict[str, float]:
    return {
        unit: float(headers[name])
        for unit, names in _RATE_LIMIT_HEADERS.items()
        for name in names
        if headers.get(name, "").isdigit() and int(headers[name])
    }


def _parse_retry_after(headers: Mapping[str, str], error_text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    match = _RETRY_DELAY_PATTERN.search(error_text)
    return float(match[1]) if match else None
