"""An export's `onnx/model.onnx`: batched, and made of standard operators only."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer

from llmrank.backends.onnx.export import trace_module
from llmrank.backends.onnx.quantizer import PLANS, Quantizer
from llmrank.backends.onnx.session import create_inference_session
from llmrank.backends.parity import CALIBRATION_PAIRS
from llmrank.deployment.parity import SAMPLE_BATCHES

_MODEL_PATH = Path("onnx", "model.onnx")
_INPUT_NAMES = ["input_ids", "attention_mask"]
_OPSET_VERSION, _IR_VERSION = 20, 9  # the first with GELU: servers embed old runtimes
_MAX_INLINE_BYTES = 2e9  # protobuf's limit is 2 GiB
# The others have over twice the error, and their scores depend more on the rest of the batch.
_INT8_PLANS = [plan for plan in PLANS if plan.rotate]


class _PairClassifier(torch.nn.Module):
    """A classifier that derives its token type ids, without which BERT's scores are wrong."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model, self._separator_id = model, tokenizer.sep_token_id
        has_type_embeddings = getattr(model.config, "type_vocab_size", 0) > 1
        type_ids = tokenizer("query", "passage").get("token_type_ids", [])
        self._uses_token_types = has_type_embeddings and any(type_ids)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if self._uses_token_types:  # the passage starts after the first separator
            is_separator = (input_ids == self._separator_id).long()
            inputs["token_type_ids"] = (is_separator.cumsum(1) > is_separator) * attention_mask
        return self.model(**inputs).logits


def trace_classifier(model: Any, tokenizer: Any, path: Path) -> None:
    """Write the transformers classifier `model`, which reads `tokenizer`, to `path` in float32."""
    model.set_attn_implementation("eager")  # the default traces to extra checks for NaN
    example = tokenizer(["a", "a"], ["a a a a", "a"], padding=True, return_tensors="pt")
    dynamic_axes = {0: "batch", 1: "sequence"}
    program = trace_module(
        _PairClassifier(model, tokenizer),
        tuple(example[name] for name in _INPUT_NAMES),
        input_names=_INPUT_NAMES,
        output_names=["logits"],
        dynamic_shapes=(dynamic_axes, dynamic_axes),
        opset_version=_OPSET_VERSION,
    )
    program.model.ir_version = _IR_VERSION
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    program.save(path, external_data=True)


def write_int8_variants(float32_path: Path, directory: Path) -> Iterator[Path]:
    """Yield a path for each quantization of the model at `float32_path`, the fastest first.

    `directory` holds the tokenizer. Each variant overwrites the one before.
    """
    tokenizer = _load_tokenizer(directory)
    encodings = [tokenizer.encode(*pair) for pair in CALIBRATION_PAIRS]
    inputs = [(encoding.ids, encoding.attention_mask) for encoding in encodings]
    quantizer = Quantizer(float32_path, inputs, standard_operators=True)
    path = float32_path.with_name("int8.onnx")
    for plan in _INT8_PLANS:
        quantizer.write_model(plan, path)
        yield path


def install_model(source_path: Path, directory: Path) -> None:
    """Copy the model at `source_path` into the export `directory`, as one file if it fits."""
    model, path = onnx.load(source_path), directory / _MODEL_PATH
    shutil.rmtree(path.parent, ignore_errors=True)
    path.parent.mkdir()
    byte_count = sum(len(tensor.raw_data) for tensor in model.graph.initializer)
    is_large = byte_count > _MAX_INLINE_BYTES
    onnx.save(model, path, save_as_external_data=is_large, location="model.onnx_data")


def compute_sample_logits(directory: Path) -> list[float]:
    """Return the logit of each sample pair, from the ONNX model and tokenizer in `directory`."""
    tokenizer = _load_tokenizer(directory)
    session = create_inference_session(directory / _MODEL_PATH)
    logits = []
    for batch in SAMPLE_BATCHES:
        encodings = tokenizer.encode_batch([(pair.query, pair.passage) for pair in batch])
        rows = [(encoding.ids, encoding.attention_mask) for encoding in encodings]
        feed = dict(zip(_INPUT_NAMES, np.array(rows, np.int64).swapaxes(0, 1), strict=True))
        logits += session.run(["logits"], feed)[0][:, 0].tolist()
    return logits


def _load_tokenizer(directory: Path) -> Tokenizer:
    return Tokenizer.from_file(str(directory / "tokenizer.json"))
