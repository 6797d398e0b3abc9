"""A model's capabilities, limits and defaults."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelProfile:
    """What a model accepts, and the defaults that suit it.

    `providers/profiles.py` lists the known model families, and
    `providers/capability_detection.py` corrects a profile from a server's errors.

    Attributes:
        context: The context length: the tokens of the prompt and the reply together.
        overhead: The tokens that the chat template and a format reminder add to a prompt.
        max_output_tokens: The highest output token limit that the model accepts, if it has one.
        max_tokens_fields: The body fields that may hold the output token limit. The first is sent.
        reasoning: The reasoning efforts that it may accept, lowest first. The first is sent.
        always_reasons: Whether it generates reasoning tokens even at the lowest effort.
        samples_while_reasoning: Whether `temperature` and `top_logprobs` apply when it reasons.
        disabled_thinking_type: For Claude, the `thinking.type` that means the effort "none".
        top_logprobs: How many token probabilities it returns. 0 if it returns none.
        temperature: Whether it accepts a temperature.
        system_role: Whether it accepts a system message.
        schema: Whether requests are sent with a JSON schema for the reply.
        cache_opt_out: Whether it charges for prompt caching unless the request opts out.
        truncates_silently: Whether it may drop input beyond its context length, and still answer.
        max_documents_per_request: For a rerank API, the maximum number of documents in one call.
        logits: Whether a rerank API's scores are logits rather than probabilities.
        method: The default ranking method.
        prompt_style: The prefix of the packaged prompts that suit it better than the general ones.
        passage_tokens: The default token limit for one passage.
        concurrency: The default maximum number of calls in flight.
        timeout: The default timeout of one call, in seconds.
        deadline: The default time limit of one query, in seconds.
        self_hosted: Whether it runs on the user's hardware, where a hedged call only adds load.
        in_process: Whether it runs in this process.
    """

    context: int = 8192
    overhead: int = 64
    max_output_tokens: int | None = None
    max_tokens_fields: tuple[str, ...] = ("max_tokens", "max_completion_tokens")

    reasoning: tuple[str, ...] = ()
    always_reasons: bool = False
    samples_while_reasoning: bool = True
    disabled_thinking_type: str = "disabled"
    top_logprobs: int = 20
    temperature: bool = True
    system_role: bool = True
    schema: Literal["always", "never"] = "never"
    schema_bounds: bool = True
    cache_opt_out: bool = False
    truncates_silently: bool = False

    max_documents_per_request: int = 1000
    logits: bool = False

    method: str = "graded"
    prompt_style: str = ""
    passage_tokens: int = 512
    concurrency: int = 32
    timeout: float = 60.0
    deadline: float = 600.0
    self_hosted: bool = False
    in_process: bool = False


# A model in this process cannot hang, but its calls queue for the CPU.
IN_PROCESS_PROFILE = ModelProfile(
    method="fused",
    passage_tokens=256,
    concurrency=256,
    timeout=3600,
    deadline=86_400,
    self_hosted=True,
    in_process=True,
)
