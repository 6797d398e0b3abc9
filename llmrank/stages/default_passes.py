"""The passes of the local default. Each runs its models on some documents, and fills `Signals`."""

from collections.abc import Sequence

from llmrank.backends import hub
from llmrank.core.context import QueryContext
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.usage import Usage
from llmrank.stages.base import Stage
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.default_formula import Signals
from llmrank.stages.result import StageResult
from llmrank.stages.scoring import Scorer
from llmrank.stages.similarity import PassageSimilarity

_Features = tuple[float, ...]  # a value for each of a pass's `signal_names`


class PassScorer(Scorer):
    """One pass of a cross-encoder over some of the documents.

    Args:
        model: The cross-encoder's name.
        device: The device that runs it, or None to select one.
        method_name: What `Ranking.method` shows.
        signal_names: The fields of `Signals` that it fills.
    """

    def __init__(
        self, model: str, device: str | None, method_name: str, *signal_names: str
    ) -> None:
        self.cross_encoder = CrossEncoder(model, device)
        self.name, self.method_name = self.cross_encoder.name, method_name
        self.signal_names = signal_names

    def get_child_stages(self) -> list[Stage]:
        """Return the cross-encoder."""
        return [self.cross_encoder]

    def get_fingerprint(self) -> Fingerprint:
        """Return the models of the pass."""
        models = [stage.get_fingerprint() for stage in self.get_child_stages()]
        return Fingerprint("local-pass", {"models": models})

    async def score(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Return the cross-encoder's logit for each document."""
        return await self.cross_encoder.score_without_checks(context, usage)

    async def run_pass(
        self, context: QueryContext, indices: list[int], signals: Signals
    ) -> StageResult:
        """Fill `signals` for the documents at `indices` that finish in time. Return a report."""
        rows, result = await self.collect_scores(
            context.select_documents(indices), self._compute_features
        )
        for name, values in zip(self.signal_names, zip(*rows, strict=True), strict=False):
            getattr(signals, name)[indices[: len(rows)]] = values
        return result

    async def _compute_features(self, context: QueryContext, usage: Usage) -> list[_Features]:
        return list(zip(await self._score_chunk(context, usage)))


class FusionScorer(PassScorer):
    """The first pass over English text, which adds an embedding similarity to the features."""

    def __init__(self, device: str | None) -> None:
        super().__init__(hub.DEFAULT_CROSS_ENCODER, device, "Blend", "first_logits", "similarities")
        self.embedder = PassageSimilarity(hub.DEFAULT_EMBEDDER, device)

    def get_child_stages(self) -> list[Stage]:
        """Return the cross-encoder and the embedding model."""
        return [self.cross_encoder, self.embedder]

    async def _compute_features(self, context: QueryContext, usage: Usage) -> list[_Features]:
        logits = await self._score_chunk(context, usage)
        similarities = await self.embedder.score_without_checks(context, usage)
        return list(zip(logits, similarities, strict=True))
