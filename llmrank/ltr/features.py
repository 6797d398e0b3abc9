"""Computing the feature matrix of a query's documents."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from llmrank.core.context import QueryContext
from llmrank.core.documents import Document
from llmrank.core.errors import InputError, JudgementError, RerankError
from llmrank.core.logits import logit
from llmrank.core.usage import Usage
from llmrank.stages.base import Stage
from llmrank.stages.nesting import check_nested_options

# A key of the documents' metadata, a reranker's score, or a function of (query, document).
Feature = str | Stage | Callable[[str, Document], float]
Features = Mapping[str, Feature] | Sequence[str]
FloatArray = NDArray[np.floating]


def normalize_features(features: Features) -> dict[str, Feature]:
    """Return `features` by name.

    Raises:
        InputError: `features` is empty or a single string, or one of its rerankers has a per-query
            option that it could not apply.
    """
    if isinstance(features, str) or not features:
        raise InputError(
            "`features` must be a non-empty list of metadata keys, or a mapping from names to "
            f"sources, not {features!r}"
        )
    if not isinstance(features, Mapping):
        return {key: key for key in features}
    for name, source in features.items():
        if isinstance(source, Stage):
            check_nested_options(source, f"the feature {name!r}")
    return dict(features)


async def compute_feature_matrix(
    features: Mapping[str, Feature], context: QueryContext, usage: Usage
) -> FloatArray:
    """Compute `features` for the documents of one query.

    Args:
        features: The source of each column, by feature name.
        context: The query and its documents.
        usage: Where to add the calls, tokens and cost of features that are rerankers.

    Returns:
        One row per document. A value of None becomes NaN.

    Raises:
        InputError: A document lacks a metadata key, or a value is not numeric.
        RerankError: A reranker's result is degraded.
    """
    columns = [await _compute_column(feature, context, usage) for feature in features.values()]
    try:
        return np.array(columns, dtype=float).T
    except (TypeError, ValueError) as error:
        raise InputError(f"a value of `features` is not a number: {error}") from None


async def _compute_column(feature: Feature, context: QueryContext, usage: Usage) -> list[object]:
    if isinstance(feature, str):
        for document in context.documents:
            if feature not in document.metadata:
                raise InputError(
                    f"document {document.id} has no feature {feature!r} in its metadata"
                )
        return [document.metadata[feature] for document in context.documents]
    if not isinstance(feature, Stage):
        return [feature(context.query, document) for document in context.documents]
    result = await feature.run(
        replace(context, prior=None, ranks_all=True, limit=None).replace_options(min_score=None)
    )
    usage.add_in_place(result.usage)
    if result.problems:  # the model was not trained on a fallback's scores
        error_type = result.failure if result.failure is not RerankError else None
        raise (error_type or JudgementError)(result.problems[0])
    values = map(logit, result.relevance) if result.relevance else range(0, -len(result.order), -1)
    return [value for _, value in sorted(zip(result.order, values, strict=True))]
