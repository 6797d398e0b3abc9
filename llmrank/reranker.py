"""`Reranker`: a pipeline, together with the config that it was built from."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, Self

from llmrank.config import RerankerConfig
from llmrank.core.context import QueryContext
from llmrank.core.errors import RerankError, UnknownOptionError, check_option_names
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.options import QueryOptions
from llmrank.core.secrets import Secret, is_credential, strip_url_secrets
from llmrank.pipeline import build_pipeline, derive_config
from llmrank.stages.base import Stage
from llmrank.stages.calibrated import find_calibrated_stage
from llmrank.stages.evidence import EvidenceExtractor
from llmrank.stages.nesting import check_nested_options
from llmrank.stages.result import StageResult

P = ParamSpec("P")


def _copy_signature(
    source: Callable[P, object],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """Give an `__init__` the parameters of the class `source`, for type checkers and `help`."""

    def decorate(method: Callable[..., None]) -> Callable[Concatenate[Any, P], None]:
        vars(method)["__wrapped__"] = vars(source)["__init__"]
        return method

    return decorate


class Reranker(Stage):
    """Ranks documents for a query. With no model it runs locally, and needs no key.

    Args:
        model: "provider:name", "local", a client of your own, or another reranker.
        **options: The fields of `llmrank.config.RerankerConfig`, which docs/api.md describes.

    Attributes:
        config: The arguments. They cannot be changed.

    Raises:
        InputError: An option is invalid, or the model does not support it.
    """

    @_copy_signature(RerankerConfig)
    def __init__(self, *model: Any, **options: Any) -> None:
        if "top_k" in options:
            raise UnknownOptionError(
                "top_k is an argument of `rerank`, not of `Reranker`: "
                "call rerank(query, documents, top_k=...)"
            )
        check_option_names(options, [*RerankerConfig.get_specs(), "top_k"])
        if len(model) + ("model" in options) > 1:
            raise UnknownOptionError("`Reranker` takes one model: pass other options by name")
        self._configure(RerankerConfig(*model, **options))

    @classmethod
    def from_config(cls, config: RerankerConfig) -> Self:
        """Return the reranker that `config` describes. Raises `InputError` as `Reranker` does."""
        reranker = cls.__new__(cls)
        reranker._configure(config)
        return reranker

    def _configure(self, config: RerankerConfig) -> None:
        inner = config.model if isinstance(config.model, Stage) else Stage
        values = config.get_explicit_values()
        self.default_options = inner.default_options.apply_overrides(
            **{name: values.get(name) for name in QueryOptions.get_specs()}
        )
        for name in ("fallback", "prefilter_model"):
            if isinstance(values.get(name), Stage):
                check_nested_options(values[name], f"a {name}", self.default_options)
        self.config, self._pipeline = config, build_pipeline(config)
        self._calibrated_stage = find_calibrated_stage(self._pipeline)
        self.check_options(self.default_options)
        if isinstance(config.model, Stage) and config.tokenizer is None:
            self.evidence_extractor = config.model.evidence_extractor
        else:
            self.evidence_extractor = EvidenceExtractor(config.device, config.tokenizer)

    def __repr__(self) -> str:
        return repr(self.config)

    def __setattr__(self, name: str, value: object) -> None:
        if name in RerankerConfig.__dataclass_fields__ or (name == "config" and name in vars(self)):
            raise AttributeError(f"{name} cannot be changed: pass it to a new Reranker")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Callable[..., "Reranker"], tuple[object, ...]]:
        """Pickle secrets as handles, which only this process and its workers can resolve."""
        config, values = self.config, self.config.get_explicit_values()
        if config.calibration is not None and self._calibrated_stage:  # a worker may lack the file
            values["calibration"] = self._calibrated_stage.calibration
        if config.api_key:
            values["api_key"] = Secret(config.api_key)
        if config.base_url and config.base_url != strip_url_secrets(config.base_url):
            values["base_url"] = Secret(config.base_url, strip_url_secrets(config.base_url))
        for name in values.keys() & {"extra_headers", "extra_body"}:
            values[name] = {
                key: Secret(value, "") if isinstance(value, str) and is_credential(key) else value
                for key, value in values[name].items()
            }
        return _restore_reranker, (type(self), type(config), values)

    def __copy__(self) -> Self:
        return self.from_config(self.config)

    async def run(self, context: QueryContext) -> StageResult:
        """Run the pipeline. Inside a cascade, the config's instruction and time budget apply."""
        config, deadline = self.config, context.deadline
        if config.instruction and not context.options.instruction:
            context = context.replace_options(instruction=config.instruction)
        if config.time_budget and deadline.time_budget is None:
            context = context.replace_policy(
                deadline=deadline.apply_time_budget(config.time_budget)
            )
        result = await self._pipeline.run(context)
        keeps_failure = config.on_error == "keep" and result.failure is RerankError
        return replace(result, failure=None) if keeps_failure else result

    def check_options(self, options: QueryOptions) -> None:
        """Raise `InputError` if the pipeline, or its calibration, does not support `options`."""
        super().check_options(options)
        if self._calibrated_stage:
            self._calibrated_stage.check_options(options)

    def get_child_stages(self) -> list[Stage]:
        """Return the pipeline."""
        return [self._pipeline]

    def get_fingerprint(self) -> Fingerprint:
        """Return the pipeline's fingerprint, with every explicit option that is `keyed`."""
        specs, values = self.config.get_specs(), self.config.get_explicit_values()
        options = {name: value for name, value in values.items() if specs[name].keyed}
        return Fingerprint("reranker", {"pipeline": self._pipeline.get_fingerprint(), **options})

    def create_auxiliary_reranker(self, model: str) -> Self:
        """Return a reranker for `model` that inherits this one's options, as a fallback does."""
        return self.from_config(derive_config(self.config, model))


def _restore_reranker(
    reranker_type: type[Reranker], config_type: type[RerankerConfig], values: Mapping[str, Any]
) -> Reranker:
    return reranker_type.from_config(config_type(**values))
