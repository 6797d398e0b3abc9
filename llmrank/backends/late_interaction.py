"""The backends of ColBERT models, which give one vector for each token."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from sentence_transformers import MultiVectorEncoder

from llmrank.backends.hardware import runs_on_cpu
from llmrank.backends.hub import Checkpoint
from llmrank.backends.onnx.conversion import (
    ExportSpec,
    TokenizationConfig,
    load_or_export_onnx_model,
)
from llmrank.backends.onnx.encoders import export_encoder
from llmrank.backends.onnx.session import FloatArray, ModelInput, get_cpu_count
from llmrank.backends.parity import PASSAGES, check_similarity_parity
from llmrank.core.errors import InputError
from llmrank.core.fork import per_process
from llmrank.core.tokens import HubTokenizer

_MAX_TEXT_CHARACTERS = 20_000  # limits tokenization; the model reads far fewer

Features = dict[str, Any]  # what the modules of sentence-transformers pass to each other


class TorchTokenBackend:
    """The reference backend, which runs `checkpoint` on `device` with sentence-transformers.

    Raises:
        InputError: `checkpoint` is not a late-interaction model.
    """

    workers, batch_characters = 1, 10_000

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        # sentence-transformers would give any other model a projection with random weights.
        has_modules = (checkpoint.directory / "modules.json").exists()
        if checkpoint.architecture != "HF_ColBERT" and not has_modules:
            raise InputError(f"model {checkpoint.name} is not a late-interaction model")
        self._model: Any = MultiVectorEncoder(
            str(checkpoint.directory),
            device="cpu" if runs_on_cpu(device) else device,
            trust_remote_code=checkpoint.trust_remote_code,
        ).eval()
        self.tokenizer = HubTokenizer.from_transformers(self._model.tokenizer, checkpoint.name)
        self.max_length: int = self._model[0].document_length or self._model.max_seq_length

    @per_process
    def _tokenizer_lock(self) -> threading.Lock:
        """Each call of a transformers tokenizer sets its maximum length, so calls are serial."""
        return threading.Lock()

    def embed_texts(self, texts: Sequence[str], is_query: bool) -> list[FloatArray]:
        """Return the token vectors of each of `texts`."""
        encode = self._model.encode_query if is_query else self._model.encode_document
        texts = [
            self.tokenizer.escape_special_tokens(text[:_MAX_TEXT_CHARACTERS]) for text in texts
        ]
        with self._tokenizer_lock:
            return list(encode(texts, convert_to_numpy=True, show_progress_bar=False))


class OnnxTokenBackend(TorchTokenBackend):
    """Runs the encoder with ONNX Runtime for documents. Queries are few, and stay on torch."""

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        super().__init__(checkpoint, device)
        self._session = load_or_export_onnx_model(
            f"{checkpoint.key}-tokens", checkpoint.name, self._export_model
        ).session
        self.workers, self.batch_characters = get_cpu_count(), 1

    def embed_texts(self, texts: Sequence[str], is_query: bool) -> list[FloatArray]:
        """Return the token vectors of each of `texts`."""
        if is_query:
            return super().embed_texts(texts, is_query)
        return [
            self._project_states(features, self._session(_get_model_input(features)))
            for features in map(self._preprocess_document, texts)
        ]

    def _preprocess_document(self, text: str) -> Features:
        texts = [self.tokenizer.escape_special_tokens(text[:_MAX_TEXT_CHARACTERS])]
        prompt = self._model.prompts.get("document")
        with self._tokenizer_lock:
            return cast(Features, self._model.preprocess(texts, prompt=prompt, task="document"))

    @torch.inference_mode()
    def _project_states(self, features: Features, states: FloatArray) -> FloatArray:
        """Apply the model's projection, mask and normalization to the encoder's `states`."""
        features = {**features, "token_embeddings": torch.from_numpy(states)}
        for module in list(self._model)[1:]:
            features = module(features)
        return cast(
            FloatArray, features["token_embeddings"][features["attention_mask"].bool()].numpy()
        )

    def _export_model(self, path: Path) -> ExportSpec:
        export_encoder(self._model[0].model, path)
        features = list(map(self._preprocess_document, PASSAGES))
        inputs = list(map(_get_model_input, features))
        expected = np.concatenate(super().embed_texts(PASSAGES, is_query=False))
        return ExportSpec(
            self.tokenizer,
            TokenizationConfig(0, None),
            inputs[1::2],
            inputs,
            lambda outputs: check_similarity_parity(
                np.concatenate(list(map(self._project_states, features, outputs))), expected
            ),
        )


def _get_model_input(features: Features) -> ModelInput:
    token_ids = features["input_ids"][0].tolist()
    return token_ids, [0] * len(token_ids)
