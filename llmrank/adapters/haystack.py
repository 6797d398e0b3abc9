"""A Haystack component."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from inspect import Parameter, Signature, signature
from typing import Any, TypeVar

from llmrank.adapters import (
    ADAPTER_OPTION_TYPES,
    check_adapter_options,
    get_evidence_metadata,
    get_status_metadata,
    resolve_options,
)
from llmrank.config import RerankerConfig
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError, check_option_names
from llmrank.core.option_types import check_option_type
from llmrank.core.ranking import Hit, Ranking
from llmrank.core.secrets import contains_secret
from llmrank.reranker import Reranker
from llmrank.stages.base import Stage

require_extra("haystack", "haystack")

from haystack import Document, component, default_to_dict

Method = TypeVar("Method", bound=Callable[..., object])

# Haystack does not connect an output of type `list[str]` to an input of type `Sequence[str]`.
_SOCKET_TYPES = {
    name: list[str] | None if option_type == Sequence[str] | None else option_type
    for name, option_type in ADAPTER_OPTION_TYPES.items()
}
_OPTION_PARAMETERS = [
    Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=option_type)
    for name, option_type in _SOCKET_TYPES.items()
]
_INIT_OPTIONS = Signature(_OPTION_PARAMETERS)
# `fields` describes the documents' schema, and is not an input of one run.
_RUN_OPTIONS = Signature([option for option in _OPTION_PARAMETERS if option.name != "fields"])


def _add_option_sockets(method: Method) -> Method:
    """Replace `*args, **kwargs` in the signature from which Haystack derives its input sockets."""
    *parameters, _args, _kwargs = signature(method).parameters.values()
    vars(method)["__signature__"] = Signature([*parameters, *_RUN_OPTIONS.parameters.values()])
    return method


@component
class LLMRankRanker:
    """Reranks Haystack documents.

    Args:
        reranker: A reranker, or a model name. A pipeline can be serialized only with a name.
        top_k: How many documents to return. By default, all.
        min_score: As in `rerank`.
        options: More arguments of `Reranker`.
        *args: The other per-query options of `rerank`, in the order of `QueryOptions`.
        **kwargs: The same options, by name. `trace` is not supported.

    Raises:
        InputError: An argument is unknown or invalid.
    """

    def __init__(
        self,
        reranker: Stage | str = "local",
        top_k: int | None = None,
        min_score: float | None = None,
        options: dict[str, Any] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        check_option_names(kwargs, ["reranker", "options", *ADAPTER_OPTION_TYPES])
        check_option_type("reranker", reranker, "str | Stage")
        check_option_type("options", options, "Mapping | None")
        self._model, self._reranker_options = reranker, options or {}
        check_option_names(self._reranker_options, RerankerConfig.get_specs().keys() - {"model"})
        RerankerConfig(reranker, **self._reranker_options)  # validates the values
        arguments = _INIT_OPTIONS.bind(top_k, min_score, *args, **kwargs).arguments
        check_adapter_options(arguments)
        vars(self).update(dict.fromkeys(ADAPTER_OPTION_TYPES) | arguments)

    @cached_property
    def reranker(self) -> Stage:
        """The reranker, which is built on first use."""
        return Reranker(self._model, **self._reranker_options)

    def warm_up(self) -> None:
        """Download and load the models. Raises `FatalError` if that fails."""
        self.reranker.warm_up()

    def to_dict(self) -> dict[str, Any]:
        """Return the component's serialized form.

        Raises:
            InputError: `reranker` is not a name, `fields` is a function, or `options` has a secret.
        """
        query_options = resolve_options(self)
        has_function = any(map(callable, query_options.values()))
        if (
            not isinstance(self._model, str)
            or has_function
            or contains_secret(self._reranker_options)
        ):
            raise InputError(
                "to serialize a pipeline, `reranker` must be a model name, `fields` must not be a "
                "function, and keys and passwords must be in the environment, not in `options`"
            )
        return default_to_dict(
            self, reranker=self._model, options=self._reranker_options, **query_options
        )

    @component.output_types(documents=list[Document])
    @_add_option_sockets
    def run(
        self, query: str, documents: list[Document], *args: Any, **kwargs: Any
    ) -> dict[str, list[Document]]:
        """Order `documents` by their relevance to `query`.

        Args:
            query: The query's text.
            documents: The candidates. They are not modified.
            *args: `top_k` and the per-query options except `fields`, for this call only.
            **kwargs: The same options, by name.

        Returns:
            Under the key "documents", copies of the documents, best first, with new scores. With
            evidence, the content is the excerpt, and `meta` has `rerank_spans`.

        Raises:
            InputError: An argument is invalid.
            RerankError: A judgment failed, or the result is empty while documents are unjudged.
        """
        options = _resolve_run_options(self, args, kwargs)
        ranking = self.reranker.rerank(query, _fill_missing_content(documents), **options)
        return _build_output(documents, ranking)

    @component.output_types(documents=list[Document])
    @_add_option_sockets
    async def run_async(
        self, query: str, documents: list[Document], *args: Any, **kwargs: Any
    ) -> dict[str, list[Document]]:
        """Like `run`, with the same arguments, result and errors, but async."""
        options = _resolve_run_options(self, args, kwargs)
        ranking = await self.reranker.arerank(query, _fill_missing_content(documents), **options)
        return _build_output(documents, ranking)


def _resolve_run_options(
    ranker: LLMRankRanker, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    check_option_names(kwargs, _RUN_OPTIONS.parameters)
    return resolve_options(ranker, **_RUN_OPTIONS.bind(*args, **kwargs).arguments)


def _fill_missing_content(documents: list[Document]) -> list[Document]:
    return [
        replace(document, content="") if document.content is None else document
        for document in documents
    ]


def _build_output(documents: list[Document], ranking: Ranking) -> dict[str, list[Document]]:
    status_metadata = get_status_metadata(ranking)

    def copy_document(hit: Hit) -> Document:
        document = documents[hit.index]
        content = document.content if hit.excerpt is None else hit.excerpt
        meta = document.meta | status_metadata | get_evidence_metadata(hit)
        return replace(document, content=content, score=hit.score, meta=meta)

    return {"documents": list(map(copy_document, ranking))}
