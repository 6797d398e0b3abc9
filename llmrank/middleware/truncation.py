"""Detection of a server that silently truncates a prompt and still answers, as Ollama does.

The server's tokenizer is unknown, so a low input token count is only a suspicion. A probe decides:
the same prompt with padding, for which only a server that reads everything reports more tokens.
"""

import asyncio
from dataclasses import replace
from math import inf, log2
from string import ascii_letters

from llmrank.core.context import Call, Send
from llmrank.core.errors import ContextLengthExceededError
from llmrank.core.operations import Request, Response
from llmrank.core.profile import ModelProfile

_PROBE_PADDING_TOKENS = 256
_MIN_CONTEXT_TOKENS = 1000  # below this, only a count that is far too low is suspicious
_MAX_PROSE_BYTES_PER_TOKEN = 5.2
_PROSE_BYTES = f"{ascii_letters} ".encode()


class TruncationCheck:
    """Middleware that compares a response's input token count with the size of the prompt.

    It remembers the results of its probes, so a server receives only a few.
    """

    def __init__(self) -> None:
        self._probe_lock = asyncio.Lock()
        self._verified_tokens = self._verified_bytes = 0  # the largest that were read whole
        self._truncated_tokens, self._truncated_bytes = -inf, inf  # of the last truncated prompt

    async def __call__(self, call: Call, send: Send) -> Response:
        """Return the response to `call`. Raise `ContextLengthExceededError` if it was truncated."""
        response, request, profile = await send(call), call.request, call.client.profile
        if not isinstance(request, Request) or profile.in_process:
            return response
        token_count, text = _get_token_count(response), request.text.encode()
        if self._is_known_limit(token_count) or _is_suspicious(token_count, text, profile):
            async with self._probe_lock:
                if await self._is_truncated(call, request, token_count, len(text), send):
                    raise _create_truncation_error(token_count, profile)
        return response

    def _is_known_limit(self, token_count: int) -> bool:
        return abs(token_count - self._truncated_tokens) <= 2

    async def _is_truncated(
        self, call: Call, request: Request, token_count: int, byte_count: int, send: Send
    ) -> bool:
        if self._is_known_limit(token_count) and byte_count >= self._truncated_bytes:
            return True
        if token_count <= self._verified_tokens and byte_count <= self._verified_bytes:
            return False
        # The padding is a prefix, so that no prompt cache can hide the rest from the count.
        padded_prompt = "and " * _PROBE_PADDING_TOKENS + "\n" + request.prompt
        probe = replace(request, prompt=padded_prompt, max_tokens=16)
        try:
            probe_tokens = _get_token_count(await send(replace(call, request=probe)))
        except ContextLengthExceededError:  # this server rejects what it cannot read
            probe_tokens = token_count + _PROBE_PADDING_TOKENS
        if probe_tokens - token_count < _PROBE_PADDING_TOKENS / 2:
            self._truncated_tokens, self._truncated_bytes = token_count, byte_count
            return True
        # The padded prompt may itself have reached the limit, so only less than it is verified.
        self._verified_tokens = max(self._verified_tokens, probe_tokens - 16)
        self._verified_bytes = max(self._verified_bytes, len(probe.text.encode()))
        return False


def _get_token_count(response: Response) -> int:
    """Some gateways leave cached tokens out of the input tokens, which then are the fewer."""
    cached_count = response.cache_read_tokens
    return response.input_tokens + (cached_count if cached_count > response.input_tokens else 0)


def _is_suspicious(token_count: int, text: bytes, profile: ModelProfile) -> bool:
    """Return whether a server with `profile` may have truncated `text` to `token_count` tokens."""
    may_truncate = profile.truncates_silently or profile.self_hosted
    is_long, is_round = token_count >= _MIN_CONTEXT_TOKENS, _is_common_context_length(token_count)
    is_low = token_count < len(text) / _MAX_PROSE_BYTES_PER_TOKEN
    if not (is_low or is_round or (may_truncate and is_long)):
        return False  # most calls end here, without a scan of `text`
    word_count, symbol_count = len(text.split()), len(text.translate(None, _PROSE_BYTES))
    if token_count < 0.8 * word_count + symbol_count / 6 - 80:  # too few for any common tokenizer
        return True
    if token_count > (len(text) + symbol_count) / 2:  # enough even for a very small vocabulary
        return False
    if symbol_count > 0.15 * len(text) or len(text) > 8 * word_count:
        # For code, numbers and other scripts, tokenizers differ by a factor of three.
        return (may_truncate and is_long) or is_round
    # Prose has a predictable count. An ordinary window of it can be round by coincidence.
    is_low = is_low or token_count < 0.95 * (word_count + 0.6 * symbol_count)
    is_round = is_round and (profile.self_hosted or token_count > 2500)
    return is_long and ((is_low or is_round) if may_truncate else (is_low and is_round))


def _is_common_context_length(token_count: int) -> bool:
    return token_count > 500 and (
        token_count % 500 == 0 or abs(token_count - 2 ** round(log2(token_count))) <= 4
    )


def _create_truncation_error(token_count: int, profile: ModelProfile) -> ContextLengthExceededError:
    """The error states `token_count` as the context length, which later prompts then fit."""
    is_half_of_context = abs(2 * token_count - profile.context) <= 16  # as Ollama may keep
    is_context_length = token_count >= _MIN_CONTEXT_TOKENS and not is_half_of_context
    return ContextLengthExceededError(
        f"the server cut the prompt to {token_count} tokens: "
        "increase the server's context length, or set `context` to that length",
        f"context length {token_count}" if is_context_length else "",
    )
