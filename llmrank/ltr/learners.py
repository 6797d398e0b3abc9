"""The training methods. Each returns its model as JSON data, so that loading unpickles nothing."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from llmrank.ltr.examples import Examples
from llmrank.ltr.features import FloatArray
from llmrank.ltr.network import SerializedModel, create_network_predictor, train_network

_MAX_GRADE = 10  # LightGBM's gain is 2^grade - 1, so labels on a larger scale are bucketed
_BUCKET_COUNT = 5
_MAX_PAIRS_PER_QUERY = 200


def train_booster(
    objective: str, examples: Examples, seed: int, /, **parameters: object
) -> SerializedModel:
    """Return LightGBM trees fitted to `examples`, with `seed` and LightGBM's `parameters`.

    `objective` is "lambdarank", which requires integer grades, or "regression".
    """
    import lightgbm

    labels = _discretize_labels(examples.labels) if objective == "lambdarank" else examples.labels
    booster = lightgbm.train(
        {"verbosity": -1, "deterministic": True, "objective": objective, "seed": seed} | parameters,
        lightgbm.Dataset(examples.rows, labels, group=examples.group_sizes),
    )
    return {
        "trees": booster.model_to_string(),
        "importance": booster.feature_importance("gain").tolist(),
    }


def train_ranksvm(examples: Examples, seed: int, **parameters: object) -> SerializedModel:
    """Return a linear SVM fitted to the feature differences of document pairs in `examples`.

    `seed` determines which pairs are sampled, and `parameters` are those of `LinearSVC`.
    """
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    scaler, rng = StandardScaler().fit(examples.rows), np.random.default_rng(seed)
    rows, query_differences = np.nan_to_num(scaler.transform(examples.rows)), []
    for row_indices in np.split(np.arange(len(rows)), np.cumsum(examples.group_sizes)[:-1]):
        labels = examples.labels[row_indices]
        ordered_pairs = row_indices[np.argwhere(labels[:, None] > labels)]
        pairs = rng.permutation(ordered_pairs)[:_MAX_PAIRS_PER_QUERY]
        query_differences.append(rows[pairs[:, 0]] - rows[pairs[:, 1]])
    differences = np.concatenate(query_differences)
    svm = LinearSVC(**{"C": 0.01, "fit_intercept": False, "random_state": seed, **parameters})
    [weights] = svm.fit(
        np.concatenate([differences, -differences]), np.repeat([1, -1], len(differences))
    ).coef_
    return {
        "weights": np.nan_to_num(weights / scaler.scale_).tolist(),
        "means": np.nan_to_num(scaler.mean_).tolist(),
        "importance": np.abs(weights).tolist(),
    }


LEARNERS: dict[str, Callable[..., SerializedModel]] = {
    "lambdamart": partial(train_booster, "lambdarank"),
    "gbdt": partial(train_booster, "regression"),
    "ranksvm": train_ranksvm,
    "dcn": train_network,
}


def create_predictor(model: SerializedModel) -> Callable[[FloatArray], FloatArray]:
    """Return a function that scores each row of a feature matrix with `model`."""
    if "network" in model:
        return create_network_predictor(model)
    if "weights" in model:  # a missing value is imputed with the mean
        return lambda rows: np.nan_to_num(rows - model["means"]) @ model["weights"]
    import lightgbm

    booster = lightgbm.Booster(model_str=model["trees"])
    return lambda rows: np.asarray(booster.predict(rows))


def _discretize_labels(labels: FloatArray) -> FloatArray:
    """Keep small integer labels, and map any others linearly onto `_BUCKET_COUNT` grades."""
    if (labels == labels.round()).all() and labels.max() <= _MAX_GRADE:
        return labels.clip(min=0)
    return cast(FloatArray, np.rint((_BUCKET_COUNT - 1) * (labels - labels.min()) / np.ptp(labels)))
