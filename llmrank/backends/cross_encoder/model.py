"""A loaded cross-encoder, which scores documents of any length for concurrent queries."""

from collections.abc import Sequence
from itertools import islice
from math import isnan, nan
from typing import Literal, cast

from llmrank.backends.batcher import Batcher
from llmrank.backends.cross_encoder.backend import CrossEncoderBackend, TextPair
from llmrank.backends.cross_encoder.chunks import Chunker
from llmrank.backends.hardware import runs_on_cpu
from llmrank.backends.hub import Checkpoint, translate_load_errors
from llmrank.backends.model_cache import get_or_load_model
from llmrank.backends.registry import load_backend
from llmrank.core.threads import run_in_new_thread
from llmrank.core.usage import Usage

BackendName = Literal["auto", "torch"]

_CHUNKING_BATCH_CHARACTERS = 20_000


class CrossEncoderModel:
    """Splits long passages into chunks, and scores the chunks in batches on `backend`."""

    def __init__(self, backend: CrossEncoderBackend) -> None:
        self.backend = backend
        self._scoring_batcher = Batcher(
            backend.score,
            lambda pair: len(pair.query) + len(pair.passage),
            backend.batch_characters,
            backend.workers,
        )
        self._chunking_batcher = Batcher[tuple[Chunker, str], list[str]](
            lambda items: [chunker.split_text(text) for chunker, text in items],
            lambda item: len(item[1]),
            _CHUNKING_BATCH_CHARACTERS,
            workers=2,  # so that one huge document does not block the others
        )

    async def score(
        self, query: str, passages: Sequence[str], usage: Usage, instruction: str = ""
    ) -> list[float]:
        """Return the relevance logit of each passage. A long one scores as its best chunk.

        Args:
            query: The query.
            passages: The texts to score.
            usage: Receives the number of truncations.
            instruction: The instruction, for a backend that takes one.

        Raises:
            InputError: `instruction` exceeds half of the model's maximum length.
            JudgementError: The model failed.
        """
        chunker = await run_in_new_thread(Chunker, self.backend, query, instruction)
        is_short = chunker.fits_without_tokenizing
        long_items = [(chunker, text) for text in passages if not is_short(text)]
        split_passages = iter(await self._chunking_batcher.map(long_items))
        chunk_lists = [[text] if is_short(text) else next(split_passages) for text in passages]
        usage.cuts += len(chunker.truncated_texts)
        pairs = [
            TextPair(chunker.query, chunk, instruction)
            for chunks in chunk_lists
            for chunk in chunks
        ]
        flat_logits = iter(await self._scoring_batcher.map(pairs))
        logit_lists = [list(islice(flat_logits, len(chunks))) for chunks in chunk_lists]
        return [nan if any(map(isnan, logits)) else max(logits) for logits in logit_lists]


def load_cross_encoder(
    checkpoint: Checkpoint, device: str | None, backend: BackendName = "auto"
) -> CrossEncoderModel:
    """Load a cross-encoder, or return the copy that is already loaded.

    Args:
        checkpoint: The model's files.
        device: A torch device, or None to select one automatically.
        backend: "auto" to allow accelerators, or "torch" for the reference backend in float32.

    Raises:
        InputError: The model cannot score pairs, or requires untrusted code.
        FatalError: The model cannot be loaded.
    """
    # With "auto", `device=None` and `device="cpu"` share a copy if they mean the same.
    device_key = "cpu" if backend == "auto" and runs_on_cpu(device) else device
    with translate_load_errors(checkpoint.name):
        checkpoint.check_remote_code("AutoModelForSequenceClassification", "AutoModel")
        return get_or_load_model(
            (CrossEncoderModel, checkpoint.key, device_key, backend),
            lambda: CrossEncoderModel(_create_backend(checkpoint, device, backend)),
        )


def _create_backend(
    checkpoint: Checkpoint, device: str | None, backend: BackendName
) -> CrossEncoderBackend:
    # Only sentence-transformers reproduces every effect of a checkpoint's `processing_kwargs`.
    if checkpoint.generates_text and not (
        checkpoint.has_scoring_modules and checkpoint.processing_options
    ):
        from llmrank.backends.cross_encoder.prompted import PromptedBackend

        return PromptedBackend(checkpoint, device, force_float32=backend == "torch")
    return cast(
        CrossEncoderBackend,
        load_backend("cross-encoder", checkpoint, device, accelerate=backend == "auto"),
    )
