"""Builds the stages of local models, and the default pipeline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from llmrank.backends import hub
from llmrank.backends.client import LocalClient
from llmrank.backends.model_families import POINTWISE_FAMILIES, ModelFamily, detect_model_family
from llmrank.config import RerankerConfig
from llmrank.core.client import Client
from llmrank.core.errors import InputError
from llmrank.core.options import ModelKind
from llmrank.judges.templates import load_template
from llmrank.stages.base import Stage
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.default import LocalDefault
from llmrank.stages.default_llm import WithLocalLLM
from llmrank.stages.embedding import ColBERT
from llmrank.stages.script_check import ScriptCheckStage
from llmrank.strategies import resolve_strategy

LOCAL_PROVIDERS = ("hf", "cross-encoder", "colbert", "ltr")
DEFAULT_LLM = f"hf:{hub.DEFAULT_LLM}"
DEFAULT_CROSS_ENCODER = f"cross-encoder:{hub.DEFAULT_CROSS_ENCODER}"
_LLM_DEPTH_BY_EFFORT = {"low": 10, None: 20, "medium": 20, "high": 40}
# Setting any of these adds the LLM to the default pipeline. The first three need it.
_LLM_REQUIRED_OPTIONS = {"method", "prompt", "instruction"}
_LLM_OPTIONS = {"prefilter", "prefilter_model", "context", "passage_tokens", *_LLM_REQUIRED_OPTIONS}

LLMStageBuilder = Callable[[RerankerConfig, Client], Stage]


@dataclass(frozen=True)
class _CheckpointDefaults:
    """The method, prompt and context length that a family of checkpoints was trained with."""

    method: str
    prompt: str  # a packaged prompt's name, or one of RankLLM's files
    context: int


_DEFAULTS_BY_FAMILY: dict[ModelFamily | None, _CheckpointDefaults] = {
    "duot5": _CheckpointDefaults("pairwise", "t5-duo", 512),
    "rankzephyr": _CheckpointDefaults("listwise", "rank_zephyr_template.yaml", 4096),
    "first": _CheckpointDefaults("first-token", "rank_zephyr_alpha_template.yaml", 4096),
}


def build_local_stage(config: RerankerConfig, build_llm_stage: LLMStageBuilder) -> Stage:
    """Return the stage of `config.model`, whose provider is one of `LOCAL_PROVIDERS`.

    `build_llm_stage` wraps a language model's client. Raises `InputError` if the model does not
    support an option.
    """
    provider, _, name = config.model.partition(":")
    if provider == "hf":
        return _build_language_model_stage(name, config, build_llm_stage)
    config.check_applicability(ModelKind.LOCAL_SCORER)
    if provider == "ltr":
        from llmrank.ltr import FeatureRanker

        return FeatureRanker.load(name)
    if provider == "colbert":
        return ColBERT(name, config.device, config.trust_remote_code)
    return CrossEncoder(name, config.device, trust_remote_code=config.trust_remote_code)


def build_default_pipeline(
    config: RerankerConfig, prefilter: Stage | None, build_llm_stage: LLMStageBuilder
) -> Stage:
    """Return the pipeline of the model "local".

    `prefilter` replaces its cross-encoders, and `build_llm_stage` wraps its LLM's client. Raises
    `InputError` if `config` sets an option that only hosted models support.
    """
    config.check_applicability(ModelKind.LOCAL_LLM)
    client = LocalClient(DEFAULT_LLM.removeprefix("hf:"), config.device, config.context)
    explicit_names = config.get_explicit_values().keys()
    return WithLocalLLM(
        prefilter
        or LocalDefault(config.device, refine=config.effort != "low", banded=True, screen=True),
        build_llm_stage(replace(config, effort=None), client),
        depth=config.prefilter or _LLM_DEPTH_BY_EFFORT[config.effort],
        always=config.effort == "high" or bool(explicit_names & _LLM_OPTIONS),
        required=bool(explicit_names & _LLM_REQUIRED_OPTIONS),
    )


def _build_language_model_stage(
    name: str, config: RerankerConfig, build_llm_stage: LLMStageBuilder
) -> Stage:
    family = detect_model_family(name)
    if family in POINTWISE_FAMILIES and config.prompt is None:
        is_pointwise = config.method in ("pointwise", "yes-no")  # which is how a scorer works
        config.check_applicability(ModelKind.LOCAL_SCORER, ["method"] if is_pointwise else [])
        return CrossEncoder(name, config.device, trust_remote_code=config.trust_remote_code)
    config.check_applicability(ModelKind.LOCAL_LLM)
    if defaults := _DEFAULTS_BY_FAMILY.get(family):
        prompt = config.prompt or _find_prompt_file(name, defaults.prompt)
        fits_default_method = load_template(prompt).kind == resolve_strategy(defaults.method).asks
        method = config.method or (defaults.method if fits_default_method else None)
        context_length = config.context or defaults.context
        config = replace(config, prompt=prompt, method=method, context=context_length)
    client = LocalClient(name, config.device, config.context, config.trust_remote_code)
    return ScriptCheckStage(build_llm_stage(config, client))


def _find_prompt_file(model: str, prompt: str) -> str | Path:
    """Look for a YAML `prompt` in the directory `model`, and then in RankLLM's package."""
    if not prompt.endswith(".yaml"):
        return prompt
    package = find_spec("rank_llm")
    package_roots = (package and package.submodule_search_locations) or ()
    paths = [Path(root, "rerank", "prompt_templates", prompt) for root in package_roots]
    for path in (Path(model, prompt).expanduser(), *paths):
        if path.is_file():
            return path
    raise InputError(
        f"{model} needs the prompt that it was trained on, which is {prompt} in RankLLM. Give its "
        "path as prompt, or install the file with: pip install --no-deps rank-llm"
    )
