"""Cross-encoders, on each backend."""

import gc
import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

from llmrank import FatalError, InputError, Reranker, RerankError
from llmrank.backends import parity
from llmrank.backends.cross_encoder import onnx_backend
from llmrank.backends.cross_encoder.backend import TextPair
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER
from llmrank.backends.onnx import quantizer
from llmrank.backends.onnx.builder import read_weight
from llmrank.stages.cross_encoder import CrossEncoder
from tests.backends.texts import DOCUMENTS, QUERY
from tests.backends.tiny_models import save_classifier
from tests.helpers import FLAN, MINILM, get_ranked_indices, make_mock_reranker

pytestmark = pytest.mark.model

PAIRS = [
    TextPair(*pair) for pair in (*parity.CALIBRATION_PAIRS, (QUERY, " ".join(parity.PASSAGES)))
]
DEBERTA_CONFIG = {
    "relative_attention": True,
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 64,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "pooler_hidden_size": 32,
}


def load_backend(model, backend="auto"):
    return CrossEncoder(model, backend=backend).warm_up().backend


def reload_backend(model):
    gc.collect()  # or the copy in memory would be reused
    return load_backend(model)


def test_onnx_backend_matches_reference():
    pairs = [TextPair(QUERY, text) for text in [*DOCUMENTS, "", "[SEP] Paris [CLS]", "word " * 400]]
    backend = load_backend(DEFAULT_CROSS_ENCODER)
    assert backend.kind == "onnx-int8"
    expected = load_backend(DEFAULT_CROSS_ENCODER, "torch").score(pairs)
    assert backend.score(pairs) == pytest.approx(expected, abs=0.6)  # of a range of 22


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("xlm-roberta", {}),
        ("deberta-v2", DEBERTA_CONFIG),
        ("modernbert", {"pad_token_id": 0, "local_attention": 16, "classifier_pooling": "mean"}),
        ("electra", {}),  # through torch's exporter
    ],
)
def test_float32_onnx_model_is_exact_at_any_length(monkeypatch, tmp_path, model_type, config):
    monkeypatch.setattr(quantizer, "PLANS", quantizer.PLANS[-1:])
    model = save_classifier(tmp_path, model_type, **config)
    backend = load_backend(model)
    assert backend.kind == "onnx-float32"
    assert backend.score(PAIRS) == pytest.approx(
        load_backend(model, "torch").score(PAIRS), abs=1e-3
    )


@pytest.mark.parametrize("plan", quantizer.PLANS[:-1], ids=lambda plan: plan.kind)
def test_quantized_products_do_not_overflow_16_bits(monkeypatch, tmp_path, cache_directory, plan):
    """Without VNNI, x86 saturates at 16 bits. Within this bound, every CPU gives the same sums."""
    monkeypatch.setattr(quantizer, "PLANS", [plan])
    monkeypatch.setattr(onnx_backend, "_PARITY_TOLERANCE", 0.3)
    assert load_backend(save_classifier(tmp_path, "bert")).kind == plan.kind
    path = next(cache_directory.rglob("model.onnx"))
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    matrices = [read_weight(tensor, path) for tensor in tensors if tensor.data_type == tensor.INT8]
    assert 0 < max(2 * 255 * int(np.abs(matrix).max()) for matrix in matrices) < 2**15


@pytest.mark.parametrize(("tolerance", "kind"), [(1e-4, "onnx-float32"), (0, "torch")])
def test_conversion_outside_tolerance_falls_back_once(monkeypatch, tmp_path, tolerance, kind):
    monkeypatch.setattr(onnx_backend, "_PARITY_TOLERANCE", tolerance)
    model = save_classifier(tmp_path, "bert")
    assert load_backend(model).kind == kind
    export_calls = []
    monkeypatch.setattr(onnx_backend, "_export_model", lambda *args: export_calls.append(args))
    assert reload_backend(model).kind == kind
    assert not export_calls


def test_onnx_runtime_failure_falls_back_to_reference(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("onnxruntime.InferenceSession", None)
    assert load_backend(save_classifier(tmp_path, "bert")).kind == "torch"
    assert "without the onnx backend" in caplog.text


@pytest.mark.parametrize("filename", ["model.onnx", "model.weights", "about.json"])
def test_corrupt_onnx_model_is_converted_again(cache_directory, tmp_path, filename):
    model = save_classifier(tmp_path / "model", "bert")
    backend = load_backend(model)
    expected_kind, expected_logits = backend.kind, backend.score(PAIRS)
    del backend
    gc.collect()
    path = next(cache_directory.rglob(filename))
    path.write_bytes(bytes(path.stat().st_size))
    backend = load_backend(model)
    assert backend.kind == expected_kind
    assert backend.score(PAIRS) == expected_logits
    assert any(path.read_bytes())


def test_onnx_cache_keeps_stored_names(cache_directory, tmp_path):
    """Models in users' caches were written with these names."""
    load_backend(save_classifier(tmp_path / "model", "bert"))
    [path] = cache_directory.glob("models/*-v2/about.json")
    metadata = json.loads(path.read_text())
    filenames = {file.name for file in path.parent.iterdir()}
    assert filenames == {"about.json", "model.onnx", "model.weights", "tokenizer.json"}
    assert metadata.keys() == {"kind", "reading", "probes", "slack", "name", "checksum"}
    assert metadata["reading"] == {
        "max_length": 400,
        "unknown": "[UNK]",
        "typed": True,
        "query_prefix": "",
        "document_prefix": "",
    }
    assert [plan.kind for plan in quantizer.PLANS] == [
        "onnx-int8",
        "onnx-int8-by-token",
        "onnx-int8-turned",
        "onnx-mostly-int8",
        "onnx-float32",
    ]


def test_conversion_does_not_import_torch_in_caller(cache_directory, tmp_path):
    model = "cross-encoder:" + save_classifier(tmp_path / "model", "bert")
    code = (
        f"import llmrank, sys; llmrank.Reranker({model!r}).rerank('q', ['a']); print(*sys.modules)"
    )
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_rerankers_share_loaded_model_until_files_change(tmp_path):
    model = save_classifier(tmp_path, "bert")
    first, second = (CrossEncoder(model).warm_up() for _ in range(2))
    assert first.model is second.model
    save_classifier(tmp_path, "bert", num_labels=1)
    assert CrossEncoder(model).warm_up().model is not first.model


def test_renamed_directory_reuses_onnx_model(cache_directory, tmp_path):
    load_backend(save_classifier(tmp_path / "temporary", "bert"))
    reload_backend(str((tmp_path / "temporary").rename(tmp_path / "student")))
    assert len(list(cache_directory.rglob("model.onnx"))) == 1


def test_model_without_scoring_head_is_rejected():
    with pytest.raises(InputError, match="no trained head"):
        Reranker("cross-encoder:sentence-transformers/all-MiniLM-L6-v2").warm_up()


def test_missing_model_directory_is_reported():
    with pytest.raises(FatalError, match=r"model directory \./absent does not exist"):
        Reranker("cross-encoder:./absent").rerank(QUERY, DOCUMENTS)


def test_remote_code_runs_only_when_trusted(tmp_path):
    model = save_classifier(tmp_path / "model", "bert", num_labels=1)
    import_marker = tmp_path / "imported"
    (tmp_path / "model" / "custom.py").write_text(
        "import pathlib\n"
        "from transformers import BertForSequenceClassification\n"
        f"pathlib.Path({str(import_marker)!r}).touch()\n"
        "class CustomModel(BertForSequenceClassification):\n"
        "    def forward(self, input_ids, **kwargs):\n"
        "        output = super().forward(input_ids, **kwargs)\n"
        "        output.logits = output.logits + 100\n"
        "        return output\n"
    )
    config_path = tmp_path / "model" / "config.json"
    overrides = {"auto_map": {"AutoModelForSequenceClassification": "custom.CustomModel"}}
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | overrides))
    with pytest.raises(InputError, match="trust_remote_code=True"):
        CrossEncoder(model).warm_up()
    assert not import_marker.exists()
    trusted = CrossEncoder(model, backend="torch", trust_remote_code=True).warm_up()
    assert min(trusted.backend.score(PAIRS)) > 50


@pytest.mark.parametrize("word_count", [600, 60_000])
def test_rerank_finds_answer_at_end_of_long_document(word_count):
    filler = "The committee met on Tuesday and then went to lunch. " * (word_count // 10)
    documents = ["France exports wine and cheese.", filler, filler + DOCUMENTS[2]]
    assert get_ranked_indices(Reranker(MINILM).rerank(QUERY, documents))[0] == 2
    assert get_ranked_indices(Reranker(FLAN, prefilter=3).rerank(QUERY, documents))[0] == 2


@pytest.fixture
def echo_reranker(monkeypatch):
    """A cross-encoder whose logit is the number that the passage spells."""
    ranker = CrossEncoder(DEFAULT_CROSS_ENCODER).warm_up()
    monkeypatch.setattr(
        ranker.model._scoring_batcher,
        "_process_batch",
        lambda pairs: [float(pair.passage) for pair in pairs],
    )
    return ranker


def test_rerank_keeps_high_logits_distinct(echo_reranker):
    ranking = echo_reranker.rerank("q", ["9", "11", "50", "60"])
    assert get_ranked_indices(ranking) == [3, 2, 1, 0]
    assert len({hit.score for hit in ranking}) == 4


def test_rerank_rejects_nan_logit(echo_reranker):
    with pytest.raises(RerankError, match="NaN"):
        echo_reranker.rerank("q", ["1", "nan"])


def test_prefilter_selects_llm_candidates_and_orders_remainder(provider):
    provider.answer = lambda prompt: '{"2":8,"1":3}'
    documents = [*DOCUMENTS, "Lyon is a city in France."]
    prefilter_order = get_ranked_indices(Reranker(MINILM).rerank(QUERY, documents))
    ranking = make_mock_reranker(provider, prefilter=2).rerank(QUERY, documents)
    assert provider.prompts[0].passages == [documents[2], documents[3]]
    assert get_ranked_indices(ranking) == [3, 2, *prefilter_order[2:]]
