"""The requests that a model can receive, and its responses.

`core/keys.py` stores these and derives cache keys from them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Request:
    """A prompt to complete. The response is a `Reply`.

    Attributes:
        prompt: The user message.
        system: The system message, or "".
        max_tokens: The output token limit.
        labels: If set, the answer is one of these. Return their log-probabilities if available.
        lead_in: What a model tends to generate just before a label, such as "[".
        permutation: If set, `(n, k)`: the answer is an order of `k` of the ids 1..`n`.
        grades: If set, `(n, k)`: the answer grades at most `k` of the ids 1..`n`, from 0 to 9.
        second_try: Whether this is a format retry, after a reply that did not parse.
        json_list: Whether the prompt asks for the order as a JSON list, which takes fewer tokens
            than `[2] > [1]`. Only a dry run reads it, so it is neither keyed nor stored.
        schema: If set, the JSON schema of the reply that `prompt` asks for, as compact JSON.
        plain: If set, the same question without a schema or a raised limit, whose key it shares.
        is_rotated: Whether this format retry presents the window's first passage last.
    """

    prompt: str
    system: str = ""
    max_tokens: int = 256
    labels: tuple[str, ...] = ()
    lead_in: str = ""
    permutation: tuple[int, int] | None = None
    grades: tuple[int, int] | None = None
    second_try: bool = False
    json_list: bool = False
    schema: str = ""
    plain: "Request | None" = field(default=None, repr=False)
    is_rotated: bool = False

    @property
    def messages(self) -> list[dict[str, str]]:
        """The request as chat messages."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, {"role": "user", "content": self.prompt}]

    @property
    def text(self) -> str:
        """The model's whole input, for counting tokens."""
        return f"{self.system}\n{self.prompt}"


@dataclass(frozen=True)
class DecisionRequest:
    """Questions about a prompt, for OpenAI's Decisions API. The response is `Scores`.

    Attributes:
        prompt: The user message.
        system: The system message, or "".
        questions: The questions, each of which is answered with one of `levels`.
        levels: The possible answers, worst first.
        max_tokens: The output tokens to reserve under a cost cap.
    """

    prompt: str
    system: str
    questions: tuple[str, ...]
    levels: tuple[str, ...]
    max_tokens: int = 16

    @property
    def text(self) -> str:
        """The model's whole input, for counting tokens."""
        levels = "".join(self.levels)
        questions = (question + levels for question in self.questions)
        return "\n".join([self.system, self.prompt, *questions])


@dataclass(frozen=True)
class ScoreRequest:
    """`documents` to score against a `query`, for a rerank API. The response is `Scores`."""

    query: str
    documents: tuple[str, ...]
    max_tokens: int = 0

    @property
    def text(self) -> str:
        """The model's whole input, for counting tokens."""
        return "\n".join(f"{self.query} {document}" for document in self.documents)


@dataclass(frozen=True)
class Reply:
    """A model's response to a `Request`.

    Attributes:
        text: The generated text.
        input_tokens: The input tokens, including `cache_read_tokens` and `cache_write_tokens`.
            If it is 0, llmrank counts the tokens itself.
        output_tokens: The output tokens, including reasoning.
        logprobs: The log-probability of each of `Request.labels`, if the model reports them.
        truncated: Whether the reply reached the output token limit.
        refusal: Why the provider withheld an answer, if it did.
        cache_read_tokens: The input tokens read from the provider's prompt cache.
        cache_write_tokens: The input tokens written to the provider's prompt cache.
        is_rotated: Set by llmrank from `Request.is_rotated`, since the reply is cached under the
            key of the request that was not rotated.
    """

    text: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    logprobs: Mapping[str, float] | None = None
    truncated: bool = False
    refusal: str | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    is_rotated: bool = False


@dataclass(frozen=True)
class Scores:
    """The response to a `DecisionRequest` or a `ScoreRequest`. Token counts are as in `Reply`.

    Attributes:
        values: The score of each question or document, or None where the model gave none.
        scale: "probability", "logit", or "rank" if the scores only restate an order.
        warnings: The server's reasons for marking its own ranking as degraded.
    """

    values: tuple[float | None, ...]
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    scale: str = "probability"
    warnings: tuple[str, ...] = ()


Operation = Request | DecisionRequest | ScoreRequest
Response = Reply | Scores


def mark_rotation(request: Operation, response: Response) -> Response:
    """Return `response`, with `is_rotated` set if it is a reply to a rotated `request`."""
    if isinstance(request, Request) and request.is_rotated and isinstance(response, Reply):
        return replace(response, is_rotated=True)
    return response
