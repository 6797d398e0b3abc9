"""Embedding models, and the backends of those that give one vector for each text."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar, cast

import numpy as np

from llmrank.backends import parity
from llmrank.backends.hub import Checkpoint, translate_load_errors
from llmrank.backends.onnx.conversion import (
    ExportSpec,
    TokenizationConfig,
    load_or_export_onnx_model,
)
from llmrank.backends.onnx.session import FloatArray, ModelInput, get_cpu_count
from llmrank.backends.registry import Task, load_backend
from llmrank.core.environment import require_extra
from llmrank.core.tokens import HubTokenizer
from llmrank.core.truncation import truncate_fields

_RESERVED_TOKENS = 16  # for special tokens and the document prefix

Embeddings = TypeVar("Embeddings", covariant=True)


class EmbeddingBackend(Protocol[Embeddings]):
    """Runs an embedding model. Its attributes mean the same as those of `CrossEncoderBackend`."""

    tokenizer: HubTokenizer
    max_length: int
    workers: int
    batch_characters: int

    def embed_texts(self, texts: Sequence[str], is_query: bool) -> Embeddings:
        """Return the embedding of each of `texts`, as queries if `is_query`, or as documents."""


class BaseEmbedder(Generic[Embeddings]):
    """An embedding model, on the backend that the registry selects.

    Args:
        model: A Hugging Face model name, or a model directory.
        device: A torch device, or None to select one automatically.
        trust_remote_code: Whether to run the Python code that the checkpoint includes.

    Raises:
        MissingExtraError: The `local` extra is not installed.
        InputError: The model is of another kind, or requires untrusted code.
        FatalError: The model cannot be downloaded or loaded.
    """

    _task: ClassVar[Task]

    def __init__(self, model: str, device: str | None, trust_remote_code: bool = False) -> None:
        require_extra("local", "sentence_transformers", "onnxruntime", "onnx")
        checkpoint = Checkpoint.find(model, trust_remote_code)
        with translate_load_errors(model):
            checkpoint.check_remote_code("AutoModel")
            self.backend: EmbeddingBackend[Embeddings] = load_backend(
                self._task, checkpoint, device
            )
        self.tokenizer = self.backend.tokenizer

    def embed_queries(self, texts: Sequence[str]) -> Embeddings:
        """Return the embedding of each query in `texts`."""
        return self.backend.embed_texts(texts, is_query=True)

    def embed_documents(self, texts: Sequence[str]) -> Embeddings:
        """Return the embedding of each document in `texts`. Truncation spares short fields."""
        limit, tokenizer = self.backend.max_length - _RESERVED_TOKENS, self.tokenizer
        texts = [
            truncate_fields(text, limit, tokenizer.count, tokenizer.truncate_text) for text in texts
        ]
        return self.backend.embed_texts(texts, is_query=False)


class Embedder(BaseEmbedder[FloatArray]):
    """Embeds texts as the rows of a matrix, each of unit length."""

    _task = "embedder"


class TokenEmbedder(BaseEmbedder[list[FloatArray]]):
    """Embeds each text as a matrix, with a unit vector for each token."""

    _task = "token-embedder"


class TorchEmbeddingBackend:
    """The reference backend, which runs `checkpoint` on `device` with sentence-transformers."""

    workers, batch_characters = 1, 10_000

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        from sentence_transformers import SentenceTransformer

        self.model: Any = SentenceTransformer(
            str(checkpoint.directory), device=device, trust_remote_code=checkpoint.trust_remote_code
        )
        self.tokenizer = HubTokenizer.from_transformers(self.model.tokenizer, checkpoint.name)
        self.max_length: int = self.model.max_seq_length

    def embed_texts(self, texts: Sequence[str], is_query: bool) -> FloatArray:
        """Return a unit vector for each of `texts`."""
        encode = self.model.encode_query if is_query else self.model.encode_document
        return cast(
            FloatArray, encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        )


class OnnxEmbeddingBackend:
    """Runs `checkpoint`, a BERT-like model, with ONNX Runtime: one text per core at a time."""

    batch_characters = 1

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        self._model = load_or_export_onnx_model(
            f"{checkpoint.key}-vectors", checkpoint.name, partial(_export_model, checkpoint)
        )
        self.tokenizer, self.workers = self._model.tokenizer, get_cpu_count()
        self.max_length = self._model.tokenization.max_length

    def embed_texts(self, texts: Sequence[str], is_query: bool) -> FloatArray:
        """Return a unit vector for each of `texts`."""

        def embed_text(text: str) -> FloatArray:
            model_input = _encode_text(text, is_query, self.tokenizer, self._model.tokenization)
            return self._model.session(model_input)

        if len(texts) == 1:
            return _stack_unit_vectors([embed_text(texts[0])])
        with ThreadPoolExecutor(self.workers) as executor:
            return _stack_unit_vectors(list(executor.map(embed_text, texts)))


def _encode_text(
    text: str, is_query: bool, tokenizer: HubTokenizer, tokenization: TokenizationConfig
) -> ModelInput:
    prefix = tokenization.query_prefix if is_query else tokenization.document_prefix
    return tokenizer.encode_model_input(prefix + text, limit=tokenization.max_length)


def _stack_unit_vectors(outputs: Sequence[FloatArray]) -> FloatArray:
    vectors = np.array([output[0] for output in outputs])
    return cast(FloatArray, vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12))


def _export_model(checkpoint: Checkpoint, path: Path) -> ExportSpec:
    from llmrank.backends.onnx.encoders import export_encoder

    reference = TorchEmbeddingBackend(checkpoint, "cpu")
    model = reference.model.float()
    modules = [type(module).__name__ for module in model]
    is_standard = modules in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
    if not is_standard or model[1].pooling_mode not in ("mean", "cls"):
        raise parity.UnsupportedModelError(f"it has custom modules or pooling: {modules}")
    export_encoder(model[0].model, path, model[1].pooling_mode)
    tokenization = TokenizationConfig(
        model.max_seq_length,
        model.tokenizer.unk_token,
        query_prefix=model.prompts.get("query") or "",
        document_prefix=model.prompts.get("document") or model.prompts.get("passage") or "",
    )
    samples = (parity.QUERIES, True), (parity.PASSAGES, False)
    inputs = [
        _encode_text(text, is_query, reference.tokenizer, tokenization)
        for texts, is_query in samples
        for text in texts
    ]
    expected = np.concatenate([reference.embed_texts(*sample) for sample in samples])
    return ExportSpec(
        reference.tokenizer,
        tokenization,
        inputs[1::2],
        inputs,
        lambda outputs: parity.check_similarity_parity(_stack_unit_vectors(outputs), expected),
    )
