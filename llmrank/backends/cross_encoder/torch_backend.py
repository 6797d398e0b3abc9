"""The reference backend for cross-encoders, which runs them with sentence-transformers."""

from typing import Any

import torch
from sentence_transformers import CrossEncoder
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
)

from llmrank.backends.cross_encoder.backend import TextPair, compute_relevance_logit
from llmrank.backends.hardware import select_device
from llmrank.backends.hub import Checkpoint
from llmrank.backends.model_families import create_unknown_prompt_error, has_rerank_template
from llmrank.core.errors import InputError
from llmrank.core.tokens import HubTokenizer

_MAX_SEQUENCE_LENGTH = 512
_MAX_LONG_SEQUENCE_LENGTH = 8192  # for prompted and modular models, which are trained on long texts
_DECODER_MODEL_TYPES = {*MODEL_FOR_CAUSAL_LM_MAPPING_NAMES} - {*MODEL_FOR_MASKED_LM_MAPPING_NAMES}


class TorchBackend:
    """A `CrossEncoderBackend` that runs `checkpoint` in float32, on any `device`.

    Raises:
        InputError: The model has no scoring head, more than two classes, or an unknown prompt.
    """

    kind = "torch"
    workers = 1

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        name, architecture = checkpoint.name, checkpoint.architecture or "ForSequenceClassification"
        self.takes_instruction = has_rerank_template(checkpoint)
        if not checkpoint.has_scoring_modules:
            if not architecture.endswith("ForSequenceClassification"):
                raise InputError(
                    f"model {name} is a {architecture}, with no trained head for scoring pairs"
                )
            is_decoder = checkpoint.config.get("model_type") in _DECODER_MODEL_TYPES
            if is_decoder and not self.takes_instruction:
                raise create_unknown_prompt_error(checkpoint)
        self.model: Any = CrossEncoder(
            str(checkpoint.directory),
            device=str(select_device(device)),
            trust_remote_code=checkpoint.trust_remote_code,
            model_kwargs={"dtype": torch.float32},
        )
        if self.model.num_labels > 2:
            raise InputError(
                f"model {name} outputs {self.model.num_labels} classes, not a relevance score"
            )
        self.tokenizer = HubTokenizer.from_transformers(self.model.tokenizer, name)
        model_limit = self.model.max_seq_length
        is_long = self.takes_instruction or checkpoint.has_modular_head
        self.max_length: int = min(
            model_limit or _MAX_SEQUENCE_LENGTH,
            _MAX_LONG_SEQUENCE_LENGTH if is_long else _MAX_SEQUENCE_LENGTH,
        )
        if self.takes_instruction:
            self.max_length -= self.model.preprocess([(".", ".")])["input_ids"].shape[1]
        self.runs_on_cpu = self.model.device.type == "cpu"
        self.batch_characters = 3000 if self.runs_on_cpu else 100_000

    def score(self, pairs: list[TextPair]) -> list[float]:
        """Return the relevance logit of each of `pairs`."""
        logits: dict[TextPair, float] = {}
        escape = self.tokenizer.escape_special_tokens
        for instruction in {pair.instruction for pair in pairs}:
            group = [pair for pair in pairs if pair.instruction == instruction]
            outputs = self.model.predict(
                [(escape(pair.query), escape(pair.passage)) for pair in group],
                prompt=escape(instruction) or None,
                batch_size=4 if self.runs_on_cpu else 128,
                activation_fn=torch.nn.Identity(),
                show_progress_bar=False,
            )
            logits.update(zip(group, map(compute_relevance_logit, outputs), strict=True))
        return [logits[pair] for pair in pairs]
