"""A reranker that scores documents with a model trained on their features."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from llmrank.core.context import QueryContext
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.storage import write_atomically
from llmrank.core.usage import Usage
from llmrank.files.sources import read_text_lines
from llmrank.ltr.examples import Examples
from llmrank.ltr.features import (
    Feature,
    Features,
    FloatArray,
    compute_feature_matrix,
    normalize_features,
)
from llmrank.ltr.learners import LEARNERS, create_predictor
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.stages.base import Stage
from llmrank.stages.scoring import Scorer

FORMAT_NAME = "llmrank-ltr"
FORMAT_VERSION = 2  # only "dcn" requires it: the other methods still write version 1


class FeatureRanker(Scorer):
    """A learning-to-rank model as a reranker. Create one with `train` or `load`.

    Args:
        serialized: The JSON data that `save` writes.
        features: The source of each feature by name, in the model's column order.
    """

    calibrated = reads_text = False

    def __init__(self, serialized: dict[str, Any], features: dict[str, Feature]) -> None:
        require_extra("ltr", "lightgbm", "sklearn")
        self._serialized, self._features = serialized, features
        self.name = f"ltr:{serialized['method']}"
        self._predict = create_predictor(serialized["model"])
        # These are inputs, not child stages: they never decide the order themselves.
        self._feature_stages = [source for source in features.values() if isinstance(source, Stage)]

    @classmethod
    def train(
        cls, examples: Examples, method: str = "lambdamart", seed: int = 0, **parameters: object
    ) -> Self:
        """Train a model on `examples`.

        Args:
            examples: The training data.
            method: "lambdamart", "gbdt", "ranksvm" or "dcn".
            seed: The random seed.
            **parameters: Those of LightGBM, of `LinearSVC` or of `train_network`, by `method`.

        Returns:
            The trained ranker.

        Raises:
            InputError: `method` is unknown, the labels are constant within every query, or the
                trained model uses no feature.
        """
        require_extra("ltr", "lightgbm", "sklearn")
        if method not in LEARNERS:
            raise InputError(f"`method` must be one of {', '.join(LEARNERS)}, not {method!r}")
        if not any(map(np.ptp, np.split(examples.labels, np.cumsum(examples.group_sizes)[:-1]))):
            raise InputError(
                "`examples` must contain a query whose documents have different labels"
            )
        model = LEARNERS[method](examples, seed, **parameters)
        if not any(model["importance"]):
            raise InputError(
                "every feature has importance 0: add `examples`, or lower `min_data_in_leaf`"
            )
        metadata_keys = {
            name: feature if isinstance(feature, str) else None
            for name, feature in examples.features.items()
        }
        serialized = {
            "format": FORMAT_NAME,
            "version": FORMAT_VERSION if method == "dcn" else 1,
            "method": method,
            "features": metadata_keys,
            "model": model,
        }
        return cls(serialized, examples.features)

    def save(self, path: str | Path) -> None:
        """Write the model to `path` as JSON, atomically."""
        with write_atomically(Path(path)) as temporary_path:
            temporary_path.write_text(json.dumps(self._serialized), "utf-8")

    @classmethod
    def load(cls, path: str | Path, features: Features | None = None) -> Self:
        """Load a model that `save` wrote.

        Args:
            path: The JSON file.
            features: The features of training, under the same names, in any order. They are
                optional if every one is a metadata key.

        Returns:
            The ranker.

        Raises:
            InputError: `path` is not a saved ranker or has a newer format, or the feature names
                differ from those of training.
        """
        try:
            serialized = json.loads("".join(read_text_lines(path)))
            if serialized["format"] != FORMAT_NAME:
                raise KeyError
            if serialized["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {serialized['version']}, from a newer llmrank"
                )
        except (json.JSONDecodeError, KeyError, TypeError):
            raise InputError(f"{path} is not a saved FeatureRanker") from None
        metadata_keys = serialized["features"]
        sources = (
            {name: key for name, key in metadata_keys.items() if key}
            if features is None
            else normalize_features(features)
        )
        if sources.keys() != metadata_keys.keys():
            raise InputError(
                f"{path} was trained on the features {list(metadata_keys)}, but `features` "
                f"has {list(sources)}"
            )
        return cls(serialized, {name: sources[name] for name in metadata_keys})

    @property
    def importance(self) -> dict[str, float]:
        """Each feature's fraction of the total gain, weight or saliency, in decreasing order."""
        values = self._serialized["model"]["importance"]
        fractions = zip(self._features, (value / sum(values) for value in values), strict=True)
        return dict(sorted(fractions, key=lambda entry: -entry[1]))

    def predict(self, examples: Examples) -> FloatArray:
        """Return a score per row of `examples`. Raises `InputError` if their features differ."""
        if list(examples.features) != list(self._features):
            difference = sorted(examples.features.keys() ^ self._features.keys()) or "their order"
            raise InputError(f"the features of `examples` differ from the model's: {difference}")
        return self._predict(examples.rows)

    async def score(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Return the model's score for each document of `context`."""
        return list(
            map(float, self._predict(await compute_feature_matrix(self._features, context, usage)))
        )

    async def prepare(self) -> None:
        """Load the models of the features that are rerankers."""
        for stage in self._feature_stages:
            await stage.prepare()

    def get_clients(self) -> list[ClientPipeline]:
        """Return the clients of the features that are rerankers."""
        return [client for stage in self._feature_stages for client in stage.get_clients()]

    def get_fingerprint(self) -> Fingerprint:
        """Return the model's hash, and the fingerprints of the features that are rerankers."""
        digest = hashlib.sha256(json.dumps(self._serialized).encode()).hexdigest()
        stages = [stage.get_fingerprint() for stage in self._feature_stages]
        return Fingerprint("feature-ranker", {"model": digest, "stages": stages})

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self._serialized, self._features)
