"""Builds the stages that a `RerankerConfig` describes."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from llmrank import local_models
from llmrank.calibration.calibration import Calibration
from llmrank.config import RerankerConfig
from llmrank.core.answer_cache import AnswerCache
from llmrank.core.client import Client
from llmrank.core.errors import InputError
from llmrank.core.options import ModelKind
from llmrank.middleware.pipeline import ClientPipeline, MiddlewareOptions
from llmrank.providers.connect import create_hosted_client
from llmrank.providers.custom import CustomClient
from llmrank.providers.frameworks import wrap_framework_model
from llmrank.providers.hosted import Connection, Hosted
from llmrank.providers.registry import PROVIDERS
from llmrank.stages.base import Stage
from llmrank.stages.calibrated import CalibratedStage
from llmrank.stages.cascade import PrefilterCascade
from llmrank.stages.deadline import DeadlineStage
from llmrank.stages.default import LocalDefault
from llmrank.stages.default_formula import PREFILTER_PARAMETERS
from llmrank.stages.fallback import FallbackStage
from llmrank.stages.llm import LLMReranker
from llmrank.stages.rerank_api import RerankAPIStage


def build_pipeline(config: RerankerConfig) -> Stage:
    """Return the stages that `config` describes. No model is loaded or called.

    Raises:
        InputError: The model's name is invalid, the model does not support an option, the
            calibration is invalid or was fitted to another model, or `record` is not writable.
    """
    if config.model in (None, "local"):
        pipeline = local_models.build_default_pipeline(
            config, _build_prefilter(config), _build_llm_stage
        )
    else:
        pipeline = _build_model_stage(config)
        if config.prefilter is not None:
            prefilter = _build_prefilter(config) or LocalDefault(
                config.device, refine=False, parameters=PREFILTER_PARAMETERS
            )
            pipeline = PrefilterCascade([prefilter, (pipeline, config.prefilter)])
    if config.calibration is not None:
        pipeline = CalibratedStage(pipeline, Calibration.load(config.calibration))
    if config.record is not None:
        from llmrank.recording import RecordingStage  # it imports the readers of every format

        pipeline = RecordingStage(pipeline, Path(config.record), config.record_rate)
    if config.deadline is not None:
        pipeline = DeadlineStage(pipeline, config.deadline)
    if isinstance(config.fallback, Stage):
        return FallbackStage(pipeline, config.fallback)
    if config.fallback is not None:
        return FallbackStage(pipeline, build_pipeline(derive_config(config, config.fallback)))
    return pipeline


def derive_config(config: RerankerConfig, model: Any) -> RerankerConfig:
    """Return the config of a fallback or a query writer that uses `model` beside `config`'s."""
    provider = _parse_provider(model)
    same_provider = provider in PROVIDERS and provider == _parse_provider(config.model)
    derived = config.create_auxiliary_config(model, same_provider)
    # The default pipeline has an LLM only for an instruction, and `warm_up` must load it.
    return replace(derived, instruction=config.instruction) if model == "local" else derived


def _build_model_stage(config: RerankerConfig) -> Stage:
    model, provider = config.model, _parse_provider(config.model)
    if isinstance(model, Stage):
        config.check_applicability(ModelKind.STAGE)
        return model
    if provider is None:
        config.check_applicability(ModelKind.USER_CLIENT)
        if isinstance(model, Hosted):
            return _build_llm_stage(config, model)
        return _build_llm_stage(config, CustomClient(wrap_framework_model(model), config.context))
    if provider not in PROVIDERS:
        return local_models.build_local_stage(config, _build_llm_stage)
    is_rerank_api = PROVIDERS[provider].wire == "rerank" or config.method == "rerank"
    config.check_applicability(
        ModelKind.RERANK_API if is_rerank_api else ModelKind.HOSTED_LLM,
        exempt=["method"] if config.method == "rerank" else [],
    )
    connection = Connection(
        **_select_options(config, Connection), is_main_model=config.is_main_model
    )
    client = create_hosted_client(provider, model.partition(":")[2], connection, is_rerank_api)
    if is_rerank_api:
        return RerankAPIStage(_wrap_client(config, client))
    return _build_llm_stage(config, client)


def _build_prefilter(config: RerankerConfig) -> Stage | None:
    """Return the stage of `prefilter_model`, or None if that option is not set."""
    model = config.prefilter_model
    if model is None or isinstance(model, Stage):
        return model
    return build_pipeline(config.create_auxiliary_config(model, same_provider=False))


def _build_llm_stage(config: RerankerConfig, client: Client) -> Stage:
    return LLMReranker(
        _wrap_client(config, client),
        config.method,
        config.effort,
        config.prompt,
        config.instruction,
        config.passage_tokens,
    )


def _wrap_client(config: RerankerConfig, client: Client) -> ClientPipeline:
    cache = AnswerCache(None if config.cache is True else config.cache) if config.cache else None
    return ClientPipeline(
        client,
        MiddlewareOptions(**_select_options(config, MiddlewareOptions)),
        cache,
        tuple(config.middleware),
    )


def _select_options(
    config: RerankerConfig, target: type[Connection | MiddlewareOptions]
) -> dict[str, Any]:
    """Return the options of `config` that are also fields of the dataclass `target`."""
    names = {field.name for field in fields(target)} & config.get_specs().keys()
    return {name: getattr(config, name) for name in names}


def _parse_provider(model: object) -> str | None:
    """Return the provider of a "provider:name", or None for a client object and for "local"."""
    if not isinstance(model, str) or model == "local":
        return None
    provider, _, name = model.partition(":")
    known_providers = (*PROVIDERS, *local_models.LOCAL_PROVIDERS)
    if provider not in known_providers or not name:
        raise InputError(
            f"a model is 'provider:name', not {model!r}. The providers are "
            f"{', '.join(known_providers)}. "
            "For any other OpenAI-compatible server, use 'openai:NAME' with base_url"
        )
    return provider
