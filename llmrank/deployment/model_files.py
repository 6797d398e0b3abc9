"""An export's weights, configuration, tokenizer and ONNX model, each checked for parity."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from llmrank.backends.cross_encoder.torch_backend import TorchBackend
from llmrank.backends.hub import Checkpoint
from llmrank.backends.model_families import has_rerank_template
from llmrank.backends.parity import UnsupportedModelError
from llmrank.core.errors import InputError
from llmrank.deployment import onnx_model
from llmrank.deployment.parity import FLOAT32_TOLERANCES, INT8_TOLERANCES, SAMPLE_PAIRS, Parity


def write_model_files(checkpoint: Checkpoint, directory: Path, int8: bool) -> tuple[int, Parity]:
    """Write the cross-encoder `checkpoint` to `directory`, with its ONNX model in `int8` or not.

    Returns:
        The maximum number of tokens in a pair, and the parity of the ONNX model.

    Raises:
        InputError: `checkpoint` is not a plain classifier with one or two classes.
        UnsupportedModelError: A written model does not reproduce `checkpoint`.
    """
    backend = _load_classifier(checkpoint)
    expected_logits = backend.score(SAMPLE_PAIRS)
    _save_classifier(backend.model.model, directory)
    _save_tokenizer(backend.model.tokenizer, backend.max_length, directory)

    backend = TorchBackend(Checkpoint(checkpoint.name, directory), "cpu")
    _check_float32_parity("model.safetensors", backend.score(SAMPLE_PAIRS), expected_logits)
    with TemporaryDirectory(dir=directory.parent) as temporary_directory:
        float32_path = Path(temporary_directory, "float32.onnx")
        onnx_model.trace_classifier(backend.model.model, backend.model.tokenizer, float32_path)
        onnx_model.install_model(float32_path, directory)
        onnx_logits = onnx_model.compute_sample_logits(directory)
        parity = _check_float32_parity("the ONNX model", onnx_logits, expected_logits)
        if int8:
            parity = _quantize_model(float32_path, directory, expected_logits)
    return backend.max_length, parity


def _load_classifier(checkpoint: Checkpoint) -> TorchBackend:
    """Load `checkpoint`, which then truncates and pads its inputs as the export will."""

    def create_error(reason: str) -> InputError:
        return InputError(
            f"model {checkpoint.name} cannot be exported, because it {reason}. Other runtimes "
            "need a plain transformers classifier, such as a student of the default base model"
        )

    if checkpoint.generates_text or has_rerank_template(checkpoint):
        raise create_error("is a language model that needs a prompt")
    if "auto_map" in checkpoint.config:
        raise create_error("requires the Python code that it includes")
    backend = TorchBackend(checkpoint, "cpu")
    model = backend.model
    if len(model) > 1 or model.default_prompt_name or checkpoint.processing_options:
        raise create_error("has sentence-transformers modules, prompts or processing options")
    model.max_seq_length, model.tokenizer.padding_side = backend.max_length, "right"
    return backend


def _save_classifier(model: Any, directory: Path) -> None:
    """Save `model` with one logit, to which sentence-transformers applies a sigmoid."""
    config = model.config
    if config.num_labels == 2:  # fastembed would return the logit of the irrelevant class
        head = [module for module in model.modules() if isinstance(module, torch.nn.Linear)][-1]
        for parameter in head.parameters():
            parameter.data = parameter.data.diff(dim=0)
        config.num_labels, config.problem_type = 1, None
    vars(config).pop("sbert_ce_default_activation_function", None)
    config.sentence_transformers = {"activation_fn": "torch.nn.modules.activation.Sigmoid"}
    model.save_pretrained(directory)


def _save_tokenizer(tokenizer: Any, max_length: int, directory: Path) -> None:
    """Save `tokenizer`, with `max_length` in each file where some runtime looks for it."""
    tokenizer.init_kwargs.pop("max_length", None)  # fastembed prefers it, if it is lower
    tokenizer.backend_tokenizer.enable_truncation(max_length, direction=tokenizer.truncation_side)
    tokenizer.backend_tokenizer.enable_padding(
        pad_id=tokenizer.pad_token_id, pad_token=tokenizer.pad_token
    )
    tokenizer.save_pretrained(directory)
    # text-embeddings-inference reads this file, and not tokenizer_config.json.
    (directory / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": max_length}))


def _check_float32_parity(
    subject: str, actual_logits: Sequence[float], expected_logits: Sequence[float]
) -> Parity:
    parity = Parity.from_logits(actual_logits, expected_logits)
    if violations := parity.describe_violations(FLOAT32_TOLERANCES):
        raise UnsupportedModelError(f"{subject} does not reproduce it: {violations}")
    return parity


def _quantize_model(
    float32_path: Path, directory: Path, expected_logits: Sequence[float]
) -> Parity:
    """Replace the ONNX model with the fastest int8 variant that is within the tolerances."""
    for int8_path in onnx_model.write_int8_variants(float32_path, directory):
        onnx_model.install_model(int8_path, directory)
        parity = Parity.from_logits(onnx_model.compute_sample_logits(directory), expected_logits)
        if not (violations := parity.describe_violations(INT8_TOLERANCES)):
            return parity
    raise UnsupportedModelError(f"in int8, {violations}. Export it without `int8`")
