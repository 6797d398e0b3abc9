"""The packed forward passes of T5 and BERT, and T5's int8 layers, against transformers."""

from types import SimpleNamespace

import pytest
import torch

from llmrank import InputError
from llmrank.backends import t5
from llmrank.backends.hub import Checkpoint
from llmrank.backends.parity import check_parity
from llmrank.backends.registry import load_backend
from llmrank.backends.transformers_backend import TransformersBackend
from tests.backends.conftest import set_precision
from tests.backends.tiny_models import compute_next_logits, save_language_model
from tests.helpers import FLAN

pytestmark = pytest.mark.model

PROMPTS = [list(range(start, start + length)) for start, length in ((50, 5), (70, 19), (90, 40))]
LABELS = list(range(100, 120))


def load_tiny_t5(directory, **overrides):
    """Return the selected backend, and the float32 logits of `LABELS` for `PROMPTS`."""
    model, _ = save_language_model(directory, "t5", FLAN, **overrides)
    expected = torch.stack([compute_next_logits(model, prompt)[LABELS] for prompt in PROMPTS])
    return load_backend("language-model", Checkpoint.find(str(directory)), "cpu"), expected


def assert_exact_logits(backend, expected):
    actual = backend.compute_label_logits(PROMPTS, [], LABELS)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("activation", ["relu", "gated-gelu", "gated-silu"])
def test_packed_t5_matches_transformers(float32, tmp_path, activation):
    backend, expected = load_tiny_t5(tmp_path, feed_forward_proj=activation)
    assert type(backend) is t5.PackedT5Backend
    assert_exact_logits(backend, expected)


@pytest.mark.parametrize(
    ("precision", "backend_class"), [("int8", t5.Int8T5Backend), ("bfloat16", t5.PackedT5Backend)]
)
def test_low_precision_t5_matches_float32(monkeypatch, tmp_path, precision, backend_class):
    set_precision(monkeypatch, precision)
    backend, expected = load_tiny_t5(tmp_path)
    assert type(backend) is backend_class
    check_parity(backend.compute_label_logits(PROMPTS, [], LABELS), expected, tolerance=0.1)


@pytest.mark.parametrize("namespace", ["onednn", "mkldnn"])
def test_int8_t5_falls_back_without_private_torch_operators(
    int8, monkeypatch, tmp_path, caplog, namespace
):
    monkeypatch.setattr(torch.ops, namespace, SimpleNamespace())
    backend, expected = load_tiny_t5(tmp_path)
    assert type(backend) is t5.PackedT5Backend
    assert "without the int8-t5 backend" in caplog.text
    assert_exact_logits(backend, expected)


def test_int8_t5_falls_back_if_torch_operator_changes_result(int8, monkeypatch, tmp_path, caplog):
    multiply = torch.ops.onednn.qlinear_pointwise
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", lambda *args: 2 * multiply(*args))
    backend, expected = load_tiny_t5(tmp_path)
    assert type(backend) is t5.PackedT5Backend
    assert "relative error" in caplog.text
    assert_exact_logits(backend, expected)


def test_packed_t5_falls_back_if_it_disagrees(float32, monkeypatch, tmp_path):
    monkeypatch.setattr(t5, "_run_cross_attention", lambda layer, hidden, states: 0)
    backend, expected = load_tiny_t5(tmp_path)
    assert type(backend) is TransformersBackend
    assert_exact_logits(backend, expected)


def test_t5_without_decoder_weights_is_rejected(tmp_path):
    model, _ = save_language_model(tmp_path, "t5", FLAN)
    (tmp_path / "model.safetensors").unlink()
    weights = {name: tensor for name, tensor in model.state_dict().items() if "decoder" not in name}
    torch.save(weights, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="lacks the weight decoder"):
        load_backend("language-model", Checkpoint.find(str(tmp_path)), "cpu")


def test_t5_cross_attention_is_independent_of_thread_count(request):
    """In float32 this shape rounds by the thread count, and the int8 layers amplify that."""
    thread_count = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(thread_count))
    generator = torch.Generator().manual_seed(0)
    queries, states = (torch.randn(rows, 512, generator=generator) for rows in (6, 33))
    outputs = []
    for count in (1, 2, 3):
        torch.set_num_threads(count)
        outputs.append(t5._attend_to_states(0.05 * queries, states.double()))
    assert torch.equal(outputs[1], outputs[0])
    assert torch.equal(outputs[2], outputs[0])
