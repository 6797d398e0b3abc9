"""Profile overrides that follow from a model's name.

The facts are those of the model profiles in pydantic-ai 2.85, which verifies them against the APIs.
"""

import re
from dataclasses import replace
from typing import Any

from llmrank.core.profile import ModelProfile
from llmrank.providers.registry import PROVIDERS

_ALWAYS_REASONS = {"reasoning": ("low",), "always_reasons": True}
_STARTS_AT_MINIMAL = {"reasoning": ("minimal", "low"), "always_reasons": True}

# Every pattern that matches "provider:model" applies, and later ones take precedence.
MODEL_FAMILIES: dict[str, dict[str, Any]] = {
    r"^azure:": {"samples_while_reasoning": False},
    # OpenAI
    r"[:/](gpt-[5-9]|o\d)": {"reasoning": ("none", "low"), "samples_while_reasoning": False},
    r"^\w+:gpt-(5\.[6-9]|[6-9])": {"cache_opt_out": True},
    r"[:/]gpt-5(-|$)": _STARTS_AT_MINIMAL,
    r"gpt-6(\.\d)?-astra|gpt-6\.\d-sol|gpt-oss|[:/]o\d": _ALWAYS_REASONS,
    r"gpt-5\.\d-(chat|pro)": {"reasoning": ("medium",), "always_reasons": True},
    r"gpt-5-pro": {"reasoning": ("high",)},
    r"[:/]gpt-([34]|5-chat)": {"reasoning": (), "always_reasons": False},
    r"[:/]gpt-(3|4(-|$)|4o-2024-05)": {"schema": "never"},
    r":ft:": {"schema_bounds": False},
    # Anthropic
    r"claude|^(anthropic|bedrock|vertex):": {"schema_bounds": False},
    r"claude-(\w+-5|opus-4[-.][78])": {"temperature": False},
    r"claude-(fable|mythos|opus-5[-.][56]|sonnet-5[-.]6)": _ALWAYS_REASONS,
    r"claude-sonnet-5[-.]5": {"disabled_thinking_type": "between_tools"},
    r"claude-(3|(sonnet|opus)-4(-[02]|@|$))|^bedrock:.*claude-(fable|opus-4-1)": {
        "schema": "never"
    },
    # Google. Its API routes gemini-2.5-flash to a model that cannot disable reasoning.
    r"gemini-[12]\.0|gemini-1\.5": {"reasoning": ()},
    r"gemini-([3-9]|helium)|^(gemini|openai):(models/)?gemini-2\.5-flash$": _STARTS_AT_MINIMAL,
    r"gemini-([\d.]+-pro|3\.[78]-flash|4-)": _ALWAYS_REASONS,
    # Open weights
    r"qwen-?3|deepseek-(v3\.[1-9]|v[4-9]|flash)": {"reasoning": ("none",)},
    r"deepseek-(r1|reasoner)|qwq|-thinking": {"reasoning": (), "always_reasons": True},
    r"gemma-?[12]?(-|:|$)": {"system_role": False},
    r"^groq:.*(gpt-oss|qwen3\.[68]|muse-spark)": {"schema": "always"},
    r"^vllm:(?!.*qwen).*(mistral|mixtral|ministral|devstral|pixtral)": {"reasoning": ()},
}
# The models whose every request parameter `MODEL_FAMILIES` gets right.
_VERIFIED_MODEL_PATTERN = re.compile(
    r"(gpt-(5\.[1245]|5\.4-(mini|nano)|5\.6-(luna|terra|sol)|6-(luna|sol|astra)|6\.1-(sol|terra)"
    r"|6\.2-(sol|astra)|6\.3-astra)"
    r"|claude-(haiku-[45]-5|(sonnet|opus)-(4-6|5|5-[56])|opus-4-[578]|(fable|mythos)-5(-[12])?))"
    r"(-20[\d-]+)?"
)


def get_known_profile(provider_name: str, model: str, is_official: bool) -> ModelProfile:
    """Return the profile of `model` at `provider_name`, whose own server it is if `is_official`."""
    provider = PROVIDERS[provider_name]
    profile = provider.profile
    if provider.has_compatible_servers and not is_official:
        default = ModelProfile()
        profile = replace(
            profile,
            context=default.context,
            max_tokens_fields=default.max_tokens_fields,  # Ollama ignores the newer name
            truncates_silently=True,
        )
    for pattern, overrides in MODEL_FAMILIES.items():
        if re.search(pattern, f"{provider_name}:{model}".lower()):
            profile = replace(profile, **overrides)
    return profile


def is_verified_model(model: str) -> bool:
    """Return whether the known profile of the OpenAI or Anthropic `model` needs no correction."""
    return bool(_VERIFIED_MODEL_PATTERN.fullmatch(model))


def set_reasoning_efforts(profile: ModelProfile, efforts: tuple[str, ...]) -> ModelProfile:
    """Return `profile` with `efforts`, and without the parameters that their first one excludes."""
    profile = replace(profile, reasoning=efforts)
    if efforts[:1] in ((), ("none",)):
        return profile
    if not profile.samples_while_reasoning:
        profile = replace(profile, temperature=False, top_logprobs=0)
    return replace(profile, always_reasons=True)
