"""Stages on embeddings: similarity, late interaction, and diversity."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from llmrank.backends.cached_embedder import CachedEmbedder, EmbedderClass
from llmrank.backends.embedder import Embedder, TokenEmbedder
from llmrank.backends.hub import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER, Checkpoint
from llmrank.backends.onnx.session import FloatArray
from llmrank.core.context import QueryContext
from llmrank.core.errors import FatalError, InputError, JudgementError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.logits import sigmoid
from llmrank.core.status import StageReport, Status
from llmrank.core.threads import run_in_new_thread
from llmrank.core.usage import Usage
from llmrank.stages.base import Stage
from llmrank.stages.local_scorer import LocalScorer
from llmrank.stages.on_demand import OnDemandModel
from llmrank.stages.result import StageResult
from llmrank.stages.text_checks import find_foreign_documents, get_passages


class EmbeddingScorer(LocalScorer):
    """A scorer that compares vectors, by their cosine unless a subclass overrides that.

    Documents' vectors are cached between queries.

    Args:
        model: A Hugging Face model's name, or a directory.
        device: Where it runs.
        trust_remote_code: Whether it may run its own code.
    """

    calibrated = False
    _name_prefix = "similarity"  # it is stored, as part of `name`
    _embedder_class: EmbedderClass = Embedder

    def __init__(self, model: str, device: str | None, trust_remote_code: bool = False) -> None:
        super().__init__(f"{self._name_prefix}:{model}")
        self._model, self._device, self._trust_remote_code = model, device, trust_remote_code

    def __reduce__(self) -> Any:
        return type(self), (self._model, self._device, self._trust_remote_code)

    def get_fingerprint(self) -> Fingerprint:
        """Return the model's name, checkpoint and device, which all affect the scores."""
        checkpoint = Checkpoint.find(self._model, self._trust_remote_code).fingerprint
        return Fingerprint(
            "embedding", {"name": self.name, "checkpoint": checkpoint, "device": self._device}
        )

    async def score_without_checks(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Return the score of each document in `context`."""
        return await self.score_texts(context.query, await get_passages(context), context.prior)

    async def score_texts(
        self, query: str, passages: Sequence[str], prior: Sequence[float] | None = None
    ) -> Sequence[float]:
        """Like `score`, for `passages` that the loaded model is known to read."""
        query_vector, vectors = await self._vectors.embed_query_and_passages(query, passages)
        return await run_in_new_thread(self._score_vectors, query_vector, vectors, prior)

    def _load_model(self) -> None:
        checkpoint = Checkpoint.find(self._model, self._trust_remote_code)
        self._vectors = CachedEmbedder.load(self._embedder_class, checkpoint, self._device)
        self.tokenizer = self._vectors.tokenizer

    def _score_vectors(
        self, query: FloatArray, documents: list[FloatArray], prior: Sequence[float] | None
    ) -> Sequence[float]:
        return [float(query @ document) for document in documents]


class ColBERT(EmbeddingScorer):
    """Late interaction: each query token is scored by its best match among a document's tokens.

    Args:
        model: A Hugging Face model's name, or a directory.
        device: Where it runs.
        trust_remote_code: Whether it may run its own code.
    """

    _name_prefix = "colbert"
    _embedder_class = TokenEmbedder

    def __init__(
        self,
        model: str = "colbert-ir/colbertv2.0",
        device: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        super().__init__(model, device, trust_remote_code)

    def _score_vectors(
        self, query: FloatArray, documents: list[FloatArray], prior: Sequence[float] | None
    ) -> Sequence[float]:
        return [float((query @ tokens.T).max(axis=1, initial=-1).sum()) for tokens in documents]


class MMR(EmbeddingScorer):
    """Maximal marginal relevance (Carbonell and Goldstein, 1998): relevant, and not redundant.

    Relevance is the previous stage's estimate if it gave one, and otherwise cosine similarity.

    Args:
        model: An embedding model's name or directory. By default, the texts' languages select one.
        diversity: From 0 to 1, the weight of the similarity to higher-ranked documents.
        device: Where the model runs.
        trust_remote_code: Whether it may run its own code.

    Raises:
        InputError: `diversity` is out of range.
    """

    _name_prefix = "mmr"
    _scores_are_ranks = True

    def __init__(
        self,
        model: str | None = None,
        diversity: float = 0.5,
        device: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        if not 0 <= diversity <= 1:
            raise InputError(f"diversity runs from 0 to 1, not {diversity}")
        super().__init__(model or DEFAULT_EMBEDDER, device, trust_remote_code)
        self._explicit_model, self._diversity = model, diversity
        self._multilingual = None if model else MMR(MULTILINGUAL_EMBEDDER, diversity, device)
        self._multilingual_model = self._multilingual and OnDemandModel(
            self._multilingual, MULTILINGUAL_EMBEDDER
        )

    def iter_stages(self) -> Iterator[Stage]:
        """Yield the multilingual model too, so that `warm_up` loads it."""
        yield from super().iter_stages()
        yield from filter(None, [self._multilingual_model])

    async def run(self, context: QueryContext) -> StageResult:
        """Order the documents of `context`, with a multilingual model if any text needs one."""
        if not (self._multilingual and self._multilingual_model):
            return await super().run(context)
        try:
            foreign_indices = await context.deadline.run_with_timeout(
                find_foreign_documents(context, self.load_tokenizer)
            )
        except (FatalError, JudgementError) as error:
            return StageResult.failed(len(context.documents), self.name, "MMR", error, Usage())
        if not foreign_indices:
            return await super().run(context)
        if not (problem := await self._multilingual_model.load_for_query(context)):
            return await self._multilingual.run(context)
        result = await super().run(context)
        problem = f"text in another language was left to an English model: {problem}"
        report = StageReport(self._multilingual.name, "", Status.REPLACED, (problem,))
        return replace(result, stages=(report, *result.stages))

    def __reduce__(self) -> Any:
        arguments = self._explicit_model, self._diversity, self._device, self._trust_remote_code
        return type(self), arguments

    def get_fingerprint(self) -> Fingerprint:
        """Return the model's identity, with `diversity`."""
        return Fingerprint(
            "mmr", {**super().get_fingerprint().parameters, "diversity": self._diversity}
        )

    def _score_vectors(
        self, query: FloatArray, documents: list[FloatArray], prior: Sequence[float] | None
    ) -> Sequence[float]:
        diversity, vectors = self._diversity, np.array(documents)
        relevance = vectors @ query if prior is None else np.array(list(map(sigmoid, prior)))
        weighted_relevance, max_similarity = (1 - diversity) * relevance, np.zeros(len(vectors))
        scores = [0.0] * len(vectors)
        for rank in range(len(vectors)):
            best_index = int(np.argmax(weighted_relevance - diversity * max_similarity))
            scores[best_index], weighted_relevance[best_index] = -rank, -np.inf
            max_similarity = np.maximum(max_similarity, vectors @ vectors[best_index])
        return scores
