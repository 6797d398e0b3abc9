"""Cross-encoders whose head is sentence-transformers modules, as in the Ettin rerankers."""

from pathlib import Path

import onnx
import pytest
import sentence_transformers
import torch

from llmrank import InputError, Reranker, RerankError
from llmrank.backends import parity
from llmrank.backends.cross_encoder import onnx_backend
from llmrank.backends.cross_encoder.backend import TextPair
from llmrank.backends.onnx import quantizer
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.training.student import PackedStudent, load_student
from tests.backends.texts import DOCUMENTS, QUERY
from tests.backends.tiny_models import save_modular_cross_encoder

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ettin")
    return save_modular_cross_encoder(directory, num_hidden_layers=4, local_attention=16)


def predict_scores(model, pairs):
    reference = sentence_transformers.CrossEncoder(model, device="cpu")
    return reference.predict([pair[:2] for pair in pairs], batch_size=1).tolist()


@pytest.mark.parametrize(
    ("model_type", "pooling"), [("modernbert", "cls"), ("modernbert", "mean"), ("bert", "cls")]
)
def test_float32_onnx_model_matches_sentence_transformers(
    monkeypatch, tmp_path, model_type, pooling
):
    monkeypatch.setattr(quantizer, "PLANS", quantizer.PLANS[-1:])
    model = save_modular_cross_encoder(tmp_path, model_type, pooling, local_attention=16)
    backend = CrossEncoder(model, "cpu").warm_up().backend
    words = " ".join(parity.PASSAGES).lower().split()
    vocabulary = [word for word in words if backend.tokenizer.count(word) == 1] * 3
    # With the query and the special tokens, these lengths surround the block size of 256.
    pairs = [TextPair("bread", " ".join(vocabulary[:count])) for count in (0, 5, 252, 253, 400)]
    assert backend.kind == "onnx-float32"
    assert backend.score(pairs) == pytest.approx(predict_scores(model, pairs), abs=1e-3)


def test_int8_model_keeps_its_head_in_float32(monkeypatch, tmp_path, cache_directory):
    monkeypatch.setattr(onnx_backend, "_PARITY_TOLERANCE", 1)
    model = save_modular_cross_encoder(tmp_path, num_hidden_layers=2)
    assert CrossEncoder(model, "cpu").warm_up().backend.kind == "onnx-int8"
    graph = onnx.load(next(cache_directory.rglob("model.onnx")), load_external_data=False).graph
    products = [node.op_type for node in graph.node if node.op_type.endswith("MatMul")]
    # Four products in each layer, of which the last three see one token, and two in the head.
    assert products == ["DynamicQuantizeMatMul"] * 5 + ["MatMul"] * 5


def test_long_document_is_read_whole(monkeypatch, cache_directory, model):
    monkeypatch.setattr(quantizer, "PLANS", quantizer.PLANS[-1:])
    ranker = CrossEncoder(model, "cpu").warm_up()
    documents = [" ".join(parity.PASSAGES * 5), DOCUMENTS[0]]
    scores = {}

    def record_scores(pairs):
        scores.update(zip(pairs, ranker.backend.score(pairs), strict=True))
        return [scores[pair] for pair in pairs]

    monkeypatch.setattr(ranker.model._scoring_batcher, "_process_batch", record_scores)
    ranker.rerank(QUERY, documents)
    assert ranker.backend.max_length == 8192
    assert {pair.passage for pair in scores} == set(documents)
    assert list(scores.values()) == pytest.approx(predict_scores(model, scores), abs=1e-3)


def test_scores_serve_no_threshold(model):
    ranker = Reranker(f"cross-encoder:{model}")
    with pytest.raises(InputError, match="calibrate"):
        ranker.rerank(QUERY, DOCUMENTS, min_score=0.5)
    assert [hit.relevance for hit in ranker.rerank(QUERY, DOCUMENTS)] == [None] * len(DOCUMENTS)


def test_hub_model_serves_no_threshold_once_its_files_are_known(monkeypatch, model):
    monkeypatch.setattr("llmrank.stages.cross_encoder.expects_logits", lambda model: True)
    with pytest.raises(RerankError, match="no relevance estimates"):
        Reranker(f"cross-encoder:{model}").rerank(QUERY, DOCUMENTS, min_score=0.5)


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_student_is_packed_and_matches_reference_gradients(monkeypatch, tmp_path, pooling):
    model = save_modular_cross_encoder(
        tmp_path, pooling=pooling, num_hidden_layers=4, local_attention=16
    )
    monkeypatch.setattr("llmrank.training.student.has_bfloat16", lambda device: False)
    student, pairs = load_student(Path(model), "cpu", 0), parity.CALIBRATION_PAIRS[:4]
    parameters = list(student.get_trainable_parameters().values())
    gradients = [
        torch.cat([part.flatten() for part in torch.autograd.grad(scores.var(), parameters)])
        for scores in (student(pairs), student.model(student.model.preprocess(pairs))["scores"])
    ]
    assert type(student) is PackedStudent
    assert torch.cosine_similarity(*gradients, dim=0) > 0.999


def test_student_estimates_relevance_only_after_rescaling(tmp_path, model):
    student = load_student(Path(model), "cpu", 0)
    student.save_model(tmp_path / "base")
    student.rescale_logits(0.5, -4.0)
    student.save_model(tmp_path / "student")
    assert not CrossEncoder(str(tmp_path / "base")).estimates_relevance
    assert CrossEncoder(str(tmp_path / "student")).estimates_relevance
