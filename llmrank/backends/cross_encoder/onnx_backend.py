"""The accelerator that runs a cross-encoder with ONNX Runtime."""

from functools import partial
from pathlib import Path

from llmrank.backends import parity
from llmrank.backends.cross_encoder.backend import TextPair, compute_relevance_logit
from llmrank.backends.hub import Checkpoint
from llmrank.backends.onnx.conversion import (
    ExportSpec,
    TokenizationConfig,
    load_or_export_onnx_model,
    translate_export_errors,
)
from llmrank.backends.onnx.session import ModelInput, get_cpu_count
from llmrank.core.tokens import HubTokenizer

_PARITY_TOLERANCE = 0.05


class OnnxBackend:
    """A `CrossEncoderBackend` for `checkpoint` on a CPU, which scores one pair per core."""

    takes_instruction = False
    batch_characters = 1

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        model = self._model = load_or_export_onnx_model(
            checkpoint.key, checkpoint.name, partial(_export_model, checkpoint)
        )
        self.kind, self.tokenizer = model.kind, model.tokenizer
        self.max_length, self.workers = model.tokenization.max_length, get_cpu_count()

    def score(self, pairs: list[TextPair]) -> list[float]:
        """Return the relevance logit of each of `pairs`."""
        inputs = (_encode_pair(pair, self.tokenizer, self._model.tokenization) for pair in pairs)
        return [compute_relevance_logit(output) for output in map(self._model.session, inputs)]


def _encode_pair(
    pair: TextPair, tokenizer: HubTokenizer, tokenization: TokenizationConfig
) -> ModelInput:
    ids, type_ids = tokenizer.encode_model_input(
        pair.query, pair.passage, limit=tokenization.max_length
    )
    return ids, type_ids if tokenization.uses_token_types else [0] * len(ids)


def _export_model(checkpoint: Checkpoint, path: Path) -> ExportSpec:
    from llmrank.backends.cross_encoder.torch_backend import TorchBackend
    from llmrank.backends.heads import get_scoring_head
    from llmrank.backends.onnx import encoders, export

    reference = TorchBackend(checkpoint, "cpu")
    head = get_scoring_head(reference.model)
    model, tokenizer = reference.model.model, reference.model.tokenizer
    tokenization = TokenizationConfig(
        reference.max_length, tokenizer.unk_token, "token_type_ids" in tokenizer.model_input_names
    )
    calibration_inputs, check_inputs = (
        [_encode_pair(TextPair(*pair), reference.tokenizer, tokenization) for pair in pairs]
        for pairs in (parity.CALIBRATION_PAIRS, parity.CHECK_PAIRS)
    )
    expected = reference.score([TextPair(*pair) for pair in parity.CHECK_PAIRS])
    with translate_export_errors():
        if head and (len(reference.model) > 1 or encoders.is_supported_architecture(model)):
            encoders.export_encoder(model, path, *head)
        else:
            export.export_classifier(
                model, path, calibration_inputs[1], tokenization.uses_token_types
            )
    return ExportSpec(
        reference.tokenizer,
        tokenization,
        calibration_inputs,
        check_inputs,
        lambda outputs: parity.check_parity(
            list(map(compute_relevance_logit, outputs)), expected, _PARITY_TOLERANCE
        ),
        # Other models do without, so that their scores, which key stored results, do not change.
        float32_head=checkpoint.has_modular_head,
    )
