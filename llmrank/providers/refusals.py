"""Recognition of a content filter that answers with status 200."""

import re

from llmrank.core.errors import ContentFilterError
from llmrank.core.operations import Operation, Reply, Request, Response

# The finish reasons of OpenAI, Anthropic, Gemini and Bedrock. Gemini may append a category.
_CONTENT_FILTER_REASON_PATTERN = re.compile(
    r"(content_filter(ed)?|refusal|safety|prohibited_content|blocklist|spii|recitation"
    r"|guardrail_intervened)(: ?\w+)?",
    re.IGNORECASE,
)


def find_content_filter_reason(*finish_reasons: object) -> str | None:
    """Return the first of `finish_reasons` that reports a content filter, or None."""
    reasons = map(str, filter(None, finish_reasons))
    return next(filter(_CONTENT_FILTER_REASON_PATTERN.fullmatch, reasons), None)


def check_not_blocked(model_name: str, request: Operation, response: Response) -> None:
    """Raise `ContentFilterError` if `model_name` withheld its `response` to `request`.

    A refusal in the model's own words counts only when it answers a format retry. Those words are
    not in the message, since they may quote a passage.
    """
    if not (isinstance(response, Reply) and response.refusal):
        return
    if reason := find_content_filter_reason(response.refusal):
        raise ContentFilterError(f"{model_name} refused the prompt (finish reason {reason!r})")
    if isinstance(request, Request) and request.second_try:
        raise ContentFilterError(f"{model_name} refused the prompt and its retry")
