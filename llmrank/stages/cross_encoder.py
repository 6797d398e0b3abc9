"""A cross-encoder as a reranker."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any, get_args

from llmrank.backends.cross_encoder.backend import CrossEncoderBackend
from llmrank.backends.cross_encoder.model import BackendName, load_cross_encoder
from llmrank.backends.hub import Checkpoint
from llmrank.backends.model_families import detect_model_family, expects_logits
from llmrank.core.context import QueryContext
from llmrank.core.errors import InputError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.usage import Usage
from llmrank.stages.fusion import Fusion, read_fusion
from llmrank.stages.local_scorer import LocalScorer
from llmrank.stages.similarity import PassageSimilarity
from llmrank.stages.text_checks import get_passages


class CrossEncoder(LocalScorer):
    """A cross-encoder. A document that exceeds its context scores as its best overlapping chunk.

    A student's directory may hold a fusion, which adds other signals to the logit.

    Args:
        model: A Hugging Face model's name, or a directory.
        device: Where it runs.
        backend: "auto" for the fastest, or "torch" for the original's exact float32 scores.
        trust_remote_code: Whether it may run its own code.
        use_fusion: Whether to apply the model's fusion, if it has one.

    Raises:
        InputError: `backend` is invalid.
    """

    def __init__(
        self,
        model: str,
        device: str | None = None,
        backend: BackendName = "auto",
        trust_remote_code: bool = False,
        use_fusion: bool = True,
    ) -> None:
        super().__init__(f"cross-encoder:{model}")
        if backend not in get_args(BackendName):
            raise InputError(f"backend is 'auto' or 'torch', not {backend!r}")
        self._arguments = model, device, backend, trust_remote_code, use_fusion
        self.calibrated = expects_logits(model)
        self._fusion: Fusion | None = None
        self._embedder: PassageSimilarity | None = None

    def __reduce__(self) -> Any:
        return type(self), self._arguments

    @property
    def backend(self) -> CrossEncoderBackend:
        """The runtime of the model, once it is loaded."""
        return self.model.backend

    async def prepare(self) -> None:
        """Load the model, and any embedding model of its fusion. Raises `FatalError`."""
        await super().prepare()
        if self._embedder:
            await self._embedder.prepare()

    def get_fingerprint(self) -> Fingerprint:
        """Return the model's name, checkpoint, backend and fusion, which all affect the scores."""
        return Fingerprint(
            "cross-encoder",
            {
                "name": self.name,
                "checkpoint": self._checkpoint_fingerprint,
                "backend": self.backend.kind,
                **({} if self.calibrated else {"calibrated": False}),
                **({"fusion": astuple(self._fusion)} if self._fusion else {}),
            },
        )

    @property
    def takes_instruction(self) -> bool:
        """Whether the model has a chat template, which can show an instruction."""
        return detect_model_family(self._arguments[0]) == "chat-template"

    async def score_without_checks(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Return the logit of each document in `context`."""
        instruction = context.options.instruction if self.backend.takes_instruction else None
        if context.options.instruction and not instruction and self.takes_instruction:
            raise InputError(f"the prompt of {self.name} does not show an instruction")
        passages = await get_passages(context)
        logits = await self.model.score(context.query, passages, usage, instruction or "")
        if not self._fusion:
            return logits
        similarities: Sequence[float] = [0.0] * len(logits)
        if self._embedder:
            similarities = await self._embedder.score_without_checks(context, usage)
        input_ranks = list(map(context.get_position, range(len(logits))))
        return self._fusion.combine_scores(logits, input_ranks, similarities)

    def _load_model(self) -> None:
        model, device, backend, trust_remote_code, use_fusion = self._arguments
        checkpoint = Checkpoint.find(model, trust_remote_code)
        self.model = load_cross_encoder(checkpoint, device, backend)
        self.tokenizer = self.backend.tokenizer
        self._checkpoint_fingerprint = checkpoint.fingerprint
        self.calibrated = checkpoint.outputs_logits
        self._fusion = read_fusion(checkpoint.directory) if use_fusion else None
        if self._fusion and self._fusion.embedder:
            self._embedder = PassageSimilarity(self._fusion.embedder, device)
