"""The contract between llmrank and a model."""

from copy import copy
from dataclasses import replace
from typing import Self

from llmrank.core.errors import InputError
from llmrank.core.operations import (
    DecisionRequest,
    Operation,
    Reply,
    Request,
    Response,
    ScoreRequest,
    Scores,
)
from llmrank.core.profile import ModelProfile
from llmrank.core.tokens import HeuristicTokenizer, Tokenizer


class Client:
    """A model. A subclass implements `complete`, and its attributes describe the model.

    Attributes:
        name: Identifies the model in results, and by default keys its stored answers.
        profile: The model's capabilities, limits and defaults.
        accepted_profile: The last profile with which a call succeeded at once. Middleware sets it.
        tokenizer: Counts tokens, to fit prompts into the context and to estimate costs.
        reasoning_token_budget: The output token limit for a model that reasons.
    """

    name = ""
    profile = ModelProfile()
    accepted_profile: ModelProfile | None = None
    tokenizer: Tokenizer = HeuristicTokenizer()
    reasoning_token_budget = 4096

    @property
    def identity(self) -> str:
        """Everything besides the request that determines a reply. It is part of the cache key.

        Raises:
            InputError: `name` is empty.
        """
        if not self.name:
            raise InputError(f"{type(self).__name__} needs a `name`, which keys its stored answers")
        return self.name

    async def prepare(self) -> None:
        """Load what the first call needs. It runs before every query, so it must be idempotent."""

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply to `request`.

        Raises:
            TransientError: The call failed, and a retry may succeed.
            JudgementError: The call failed, and a retry would fail too.
            FatalError: No call can succeed.
        """
        raise NotImplementedError

    async def decide(self, request: DecisionRequest) -> Scores:
        """Return the expected level for each question of `request`. Raises as `complete` does."""
        raise NotImplementedError

    async def score(self, request: ScoreRequest) -> Scores:
        """Return a score for each document of `request`. Raises as `complete` does."""
        raise NotImplementedError

    def cost(self, request: Operation, reply: Response, batch: bool = False) -> float | None:
        """Return the cost of one call in US dollars, or None if the price is unknown.

        Args:
            request: The request that was sent.
            reply: Its response, with token counts.
            batch: Whether the Batch API's prices apply.
        """
        return 0.0 if self.profile.in_process else None

    def copy_with_profile(self, profile: ModelProfile) -> Self:
        """Return a client that has `profile`, and shares everything else with this one."""
        client = copy(self)
        client.profile = profile
        return client

    def finalize_request(self, request: Operation) -> Operation:
        """Return `request` as it is sent: with its output limit, and plain if no schema applies."""
        if isinstance(request, Request) and request.schema and self.profile.schema == "never":
            request = request.plain or request
        return self.apply_output_limit(request)

    def apply_output_limit(self, request: Operation) -> Operation:
        """Return `request` with the output token limit to send, including any reasoning budget."""
        if not isinstance(request, Request):
            return request
        limit = request.max_tokens
        if self.profile.always_reasons:
            limit = self.compute_reasoning_token_limit(request)
        limit = min(limit, self.profile.max_output_tokens or limit)
        return request if limit == request.max_tokens else replace(request, max_tokens=limit)

    def compute_reasoning_token_limit(self, request: Request) -> int:
        """Return an output token limit for `request` that allows reasoning, within the context."""
        input_tokens = self.profile.overhead + self.tokenizer.count(request.text + request.schema)
        remaining_tokens = self.profile.context - input_tokens
        return max(request.max_tokens, min(self.reasoning_token_budget, remaining_tokens))

    def fill_token_usage(self, request: Operation, reply: Response) -> Response:
        """Return `reply`, with its tokens and those of `request` counted if it reports none."""
        if reply.input_tokens:
            return reply
        output_tokens = self.tokenizer.count(reply.text) if isinstance(reply, Reply) else 0
        return replace(
            reply,
            input_tokens=self.tokenizer.count(request.text),
            output_tokens=reply.output_tokens or output_tokens,
        )
