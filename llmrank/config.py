"""A reranker's options, each declared once for Python and for the command line."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from llmrank.core.errors import (
    InputError,
    check_count,
    check_positive,
    find_nearest_name,
    is_number,
)
from llmrank.core.options import ModelKind, QueryOptions, declare_option

if TYPE_CHECKING:
    from llmrank.calibration.calibration import Calibration
    from llmrank.core.context import Middleware
    from llmrank.stages.base import Stage
    from llmrank.strategies.base import Effort, Strategy

_REASONING_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_CHOICES = {
    "on_error": ("raise", "keep"),
    "effort": ("low", "medium", "high"),
    "reasoning": _REASONING_EFFORTS,
    "score_scale": ("probability", "logit"),
}
_MIN_COUNTS = {"context": 64, "retries": 0, "concurrency": 1, "prefilter": 1}
_KIND_DESCRIPTIONS = {
    ModelKind.HOSTED_LLM: "a hosted LLM, such as 'openai:NAME'",
    ModelKind.RERANK_API: "a rerank API, such as 'cohere:NAME'",
    ModelKind.HOSTED: "a hosted model, such as 'openai:NAME'",
    ModelKind.LLM: "LLMs",
    ModelKind.CLIENT: "LLMs and rerank APIs",
    ModelKind.NOT_STAGE: "a model's name or a client",
}


@dataclass(frozen=True, eq=False, repr=False)
class RerankerConfig(QueryOptions):
    """The arguments of `Reranker`: the defaults of the per-query options, and all the others.

    Raises:
        InputError: A value has the wrong type or is out of range.
    """

    # Only the main model's server receives LLMRANK_API_KEY.
    is_main_model: ClassVar[bool] = True

    model: Any = declare_option(
        None,
        "Model",
        "PROVIDER:NAME, or local. The providers are openai, azure, anthropic, bedrock, vertex, "
        "gemini, openrouter, deepseek, groq, ollama, vllm, llamacpp, cohere, voyage, jina, tei, "
        "hf, cross-encoder, colbert and ltr.",
        keyed=False,
    )
    _: KW_ONLY
    method: str | Strategy | None = declare_option(
        None,
        "Ranking",
        "graded, groupwise, listwise, heats, full, sliding, first-token, pairwise, swiss, "
        "round-robin, heapsort, bubble, setwise, pointwise, yes-no, fused, grade, decisions, or "
        "rerank for a server's rerank API. By default, the best for the model.",
        ModelKind.LLM,
        keyed=False,
    )
    effort: Effort | None = declare_option(
        None,
        "Ranking",
        "low, medium (the default) or high: fewer calls, or a better ranking. It is not the "
        "model's reasoning effort, which --reasoning sets.",
        ModelKind.LLM,
        keyed=False,
    )
    prefilter: int | None = declare_option(
        None,
        "Ranking",
        "Let a local cross-encoder pick this many candidates for the model.",
        keyed=False,
    )
    prefilter_model: str | Stage | None = declare_option(
        None, "Ranking", "Another model to be the prefilter.", keyed=False
    )
    prompt: str | Path | None = declare_option(
        None,
        "Ranking",
        "A packaged prompt's name, or the path of your own.",
        ModelKind.LLM,
        keyed=False,
    )
    passage_tokens: int | None = declare_option(
        None,
        "Ranking",
        "The maximum tokens read of a passage: 512, or 256 locally.",
        ModelKind.LLM,
        keyed=False,
    )
    calibration: str | Path | Calibration | None = declare_option(
        None,
        "Ranking",
        "A file from `llmrank calibrate`, which turns the scores into probabilities of relevance.",
        keyed=False,
    )
    base_url: str | None = declare_option(
        None,
        "Model",
        "The server, if it is not the provider's. Its key goes in LLMRANK_API_KEY.",
        ModelKind.HOSTED,
        inherited_by="same provider",
        keyed=False,
    )
    api_key: str | None = declare_option(
        None,
        "Model",
        "By default it comes from the environment.",
        ModelKind.HOSTED,
        inherited_by="same provider",
        keyed=False,
        exposed=False,
    )
    sdk: Any = declare_option(
        None,
        "Model",
        "Your own OpenAI or Anthropic client.",
        ModelKind.HOSTED_LLM,
        inherited_by="same provider",
        keyed=False,
        exposed=False,
    )
    reasoning: str | None = declare_option(
        None,
        "Model",
        f"The model's reasoning effort: {', '.join(_REASONING_EFFORTS)}. By default, its lowest.",
        ModelKind.HOSTED_LLM,
        keyed=False,
    )
    extra_body: Mapping[str, Any] | None = declare_option(
        None, "Model", "More fields for each request's body.", ModelKind.HOSTED, keyed=False
    )
    extra_headers: Mapping[str, str] | None = declare_option(
        None,
        "Model",
        "More headers for each request.",
        ModelKind.HOSTED,
        inherited_by="same provider",
        keyed=False,
    )
    context: int | None = declare_option(
        None,
        "Model",
        "The model's context length in tokens, if it is not known.",
        ModelKind.LLM,
        keyed=False,
    )
    tokenizer: str | None = declare_option(
        None,
        "Model",
        "A tiktoken encoding or Hugging Face model to count tokens with: those of a hosted "
        "model's prompts, and max_context_tokens.",
    )
    score_scale: Literal["probability", "logit"] | None = declare_option(
        None,
        "Model",
        "What a rerank API's scores are: probability or logit. By default it is detected.",
        ModelKind.RERANK_API,
    )
    device: str | None = declare_option(
        None,
        "Model",
        "Where local models run, such as cpu or cuda:1.",
        inherited_by="all",
        keyed=False,
    )
    trust_remote_code: bool = declare_option(
        False,
        "Model",
        "Let a Hugging Face model run its own code.",
        inherited_by="all",
        keyed=False,
    )
    fallback: Any = declare_option(
        None, "Failures", "A model that ranks any query on which this one fails.", keyed=False
    )
    on_error: Literal["raise", "keep"] = declare_option(
        "raise", "Failures", "raise, or keep the degraded ranking.", keyed=False
    )
    deadline: float | None = declare_option(
        None,
        "Failures",
        "Seconds of a model's time after which a query fails: 600, or a day locally.",
        inherited_by="same provider",
        keyed=False,
    )
    timeout: float | None = declare_option(
        None,
        "Failures",
        "Seconds for one call: 60, or 300 on a self-hosted server.",
        ModelKind.CLIENT,
        inherited_by="same provider",
        keyed=False,
    )
    retries: int = declare_option(
        4,
        "Failures",
        "How often a call is retried after a transient error.",
        ModelKind.NOT_STAGE,
        inherited_by="all",
        keyed=False,
    )
    hedge: bool = declare_option(
        True,
        "Failures",
        "Send a slow call twice, outside jobs.",
        ModelKind.NOT_STAGE,
        inherited_by="all",
        keyed=False,
        applies_to_labeling=False,
    )
    cache: bool | str | Path = declare_option(
        False,
        "Cost and rate",
        "Store answers, and never pay for one twice.",
        ModelKind.NOT_STAGE,
        inherited_by="all",
        keyed=False,
    )
    concurrency: int | None = declare_option(
        None,
        "Cost and rate",
        "The maximum calls in flight: 32, or a server's slots.",
        ModelKind.CLIENT,
        keyed=False,
    )
    rpm: float | None = declare_option(
        None, "Cost and rate", "The maximum requests a minute.", ModelKind.CLIENT, keyed=False
    )
    tpm: float | None = declare_option(
        None, "Cost and rate", "The maximum tokens a minute.", ModelKind.CLIENT, keyed=False
    )
    prices: tuple[float, float] | None = declare_option(
        None,
        "Cost and rate",
        "US dollars for a million input and output tokens.",
        ModelKind.CLIENT,
        keyed=False,
    )
    middleware: Sequence[Middleware] = declare_option(
        (),
        "Model",
        "Your own `async (call, send)` functions, around each call.",
        ModelKind.CLIENT,
        keyed=False,
        exposed=False,
    )
    record: str | Path | None = declare_option(
        None,
        "Recording",
        "Append what the LLM judges to this directory, as labels. It stores users' text.",
        keyed=False,
        applies_to_labeling=False,
    )
    record_rate: float = declare_option(
        1.0,
        "Recording",
        "The share of the distinct queries to record, from 0 to 1.",
        keyed=False,
        applies_to_labeling=False,
    )

    def __post_init__(self) -> None:
        if type(self.device).__module__ == "torch":  # a `torch.device`
            object.__setattr__(self, "device", str(self.device))
        super().__post_init__()
        if self.prices is not None:
            prices = tuple(self.prices)
            if len(prices) != 2 or not all(is_number(p) and 0 <= p < inf for p in prices):
                raise InputError(
                    "prices must be two amounts, in US dollars for a million input and output "
                    f"tokens, not {self.prices!r:.60}"
                )
            object.__setattr__(self, "prices", prices)
        values = self.get_explicit_values()
        for name, choices in _CHOICES.items():
            if name in values and values[name] not in choices:
                raise InputError(
                    f"{name} is one of {', '.join(choices)}, not {values[name]!r}: "
                    f"the nearest is {find_nearest_name(values[name], choices)!r}"
                )
        for name, minimum in _MIN_COUNTS.items():
            check_count(name, values.get(name, minimum), minimum)
        for name in ("rpm", "tpm", "timeout", "deadline"):
            check_positive(name, values.get(name))
        if not 0 <= self.record_rate <= 1:
            raise InputError(f"record_rate runs from 0 to 1, not {self.record_rate!r:.60}")
        if "record_rate" in values and self.record is None:
            raise InputError("record_rate requires `record`, the directory to record in")
        if self.record == "":
            raise InputError("record must be the path of a directory, not an empty string")
        if self.record is not None:  # a copy or a worker may have another working directory
            object.__setattr__(self, "record", os.path.abspath(os.path.expanduser(self.record)))
        try:
            json.dumps(dict(self.extra_body or {}), allow_nan=False, default=str, skipkeys=True)
        except (ValueError, RecursionError):
            raise InputError("extra_body must be valid JSON, with no NaN or infinity") from None
        if not all(map(callable, self.middleware)):
            raise InputError("middleware must be a list of `async (call, send)` functions")
        if isinstance(self.sdk, str):
            raise InputError("sdk must be an OpenAI or Anthropic client, not of type str")
        for name, value in dict(self.extra_headers or {}).items():
            if not all(
                isinstance(text, str) and text.isascii() and text.isprintable()
                for text in (name, value)
            ):
                raise InputError(f"extra_headers: the header {name!r} must be printable ASCII text")

    def __repr__(self) -> str:
        """List only options that can hold no secret."""
        values = {name: getattr(self, name) for name in ("method", "effort", "prefilter")}
        options = "".join(f", {name}={value!r}" for name, value in values.items() if value)
        return f"Reranker({self.model or 'local'!r}{options})"

    def check_applicability(self, kind: ModelKind, exempt: Collection[str] = ()) -> None:
        """Raise `InputError` if an option is set that a model of this `kind` would ignore.

        The options named in `exempt` are not checked.
        """
        specs = self.get_specs()
        for name in self.get_explicit_values():
            if name not in exempt and kind not in specs[name].applies_to:
                models = _KIND_DESCRIPTIONS.get(specs[name].applies_to, "other kinds of model")
                advice = ": set it where that reranker is built" if kind is ModelKind.STAGE else ""
                raise InputError(
                    f"{name} is for {models}, and does not apply to {self.model or 'local'}{advice}"
                )

    def create_auxiliary_config(self, model: Any, same_provider: bool) -> RerankerConfig:
        """Return the config of a fallback, prefilter or query writer that uses `model`.

        With `same_provider`, it also inherits the server and its key.
        """
        scopes = ("all", "same provider") if same_provider else ("all",)
        specs = self.get_specs()
        inherited = {
            name: value
            for name, value in self.get_explicit_values().items()
            if specs[name].inherited_by in scopes
        }
        return (type(self) if same_provider else _AuxiliaryConfig)(model, **inherited)


class _AuxiliaryConfig(RerankerConfig):
    is_main_model = False
