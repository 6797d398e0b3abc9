"""Exports of tiny models, in ONNX Runtime and in the runtimes that the model card names."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from typer.testing import CliRunner

from llmrank import FatalError, InputError, Reranker, export_model
from llmrank.cli import app
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.fusion import Fusion, write_fusion

pytestmark = pytest.mark.model

RELEASED_STUDENT = Path(__file__).parents[1] / "format-2" / "student"
QUERY, PASSAGE = "why do tides turn", "The Moon's gravity causes tides."  # as in the model card
PASSAGES = [PASSAGE, "the", "tides turn the moon " * 5]
MAX_LENGTH = 40


def save_classifier(directory, model_type="bert", **overrides):
    """Save a random cross-encoder whose sentence-transformers activation is the identity."""
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", "a", "and", "of", "the", "to"]
    tokens += ["causes", "moon", "tides", "turn", "why"]
    options = {
        "vocab_size": len(tokens),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
        "num_labels": 1,
        "pad_token_id": 0,
        "initializer_range": 0.3,
        "sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity",
    }
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **options | overrides)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(directory)
    vocabulary = {token: index for index, token in enumerate(tokens)}
    BertTokenizer(vocabulary, model_max_length=MAX_LENGTH).save_pretrained(directory)
    return directory


def compute_llmrank_scores(directory, passages=PASSAGES):
    ranking = Reranker(CrossEncoder(str(directory), backend="torch")).rerank(QUERY, passages)
    return [hit.score for hit in sorted(ranking, key=lambda hit: hit.index)]


def load_onnx_model(directory):
    import onnx

    return onnx.load(directory / "onnx" / "model.onnx")


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    """A BERT with two classes, and the record and the card of a student of release 0.3.0."""
    directory = save_classifier(tmp_path_factory.mktemp("student"), num_labels=2)
    for name in ("llmrank.json", "README.md"):
        shutil.copy(RELEASED_STUDENT / name, directory)
    (directory / "notes.txt").write_text("private")
    return directory


@pytest.fixture(scope="module")
def exported(student, tmp_path_factory):
    return export_model(
        f"cross-encoder:{student}", tmp_path_factory.mktemp("out") / "exported"
    ).path


@pytest.fixture(scope="module")
def card_namespaces(exported):
    """The variables that each Python example of the model card leaves, by its heading."""
    card = (exported / "README.md").read_text()
    namespaces = {}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(exported.parent)
        monkeypatch.setenv("FASTEMBED_CACHE_PATH", str(exported.parent / "fastembed"))
        monkeypatch.setenv("LLMRANK_CACHE_DIR", str(exported.parent / "cache"))
        for runtime, code in re.findall(r"### (\S+)[^#]*?```python\n(.*?)```", card, re.DOTALL):
            exec(code, namespaces.setdefault(runtime, {}))
    return namespaces


@pytest.fixture
def reuse_traced_model(exported, monkeypatch):
    """Copy the ONNX model of `student`, since tracing it again takes seconds.

    Its random logits hardly vary, so the int8 tolerances that are relative to them do not apply.
    """
    from llmrank.deployment import model_files, onnx_model

    def copy_model(model, tokenizer, path):
        shutil.copy(exported / "onnx" / "model.onnx", path)

    monkeypatch.setattr(onnx_model, "trace_classifier", copy_model)
    monkeypatch.setattr(model_files, "INT8_TOLERANCES", {"max_score_error": 0.1})


@pytest.mark.parametrize(
    ("runtime", "tolerance"),
    [("sentence-transformers", 1e-4), ("fastembed", 1e-4), ("llmrank", 0.02)],
)
def test_card_example_returns_student_score(student, card_namespaces, runtime, tolerance):
    expected_scores = compute_llmrank_scores(student, [PASSAGE])
    assert list(card_namespaces[runtime]["scores"]) == pytest.approx(expected_scores, abs=tolerance)


def test_fastembed_scores_padded_batch(student, card_namespaces):
    logits = list(card_namespaces["fastembed"]["model"].rerank(QUERY, PASSAGES))
    assert expit(logits) == pytest.approx(compute_llmrank_scores(student), abs=1e-4)


def test_runtimes_truncate_to_the_same_length(exported, card_namespaces):
    pair = QUERY, "the moon " * MAX_LENGTH
    assert card_namespaces["fastembed"]["model"].token_count([pair]) == MAX_LENGTH
    assert card_namespaces["sentence-transformers"]["model"].max_seq_length == MAX_LENGTH
    server_config = json.loads((exported / "sentence_bert_config.json").read_text())
    assert server_config["max_seq_length"] == MAX_LENGTH


def test_export_loads_in_llmrank_with_student_scores(student, exported):
    passages = [*PASSAGES, "the moon " * MAX_LENGTH + "tides turn"]
    expected_scores = compute_llmrank_scores(student, passages)
    assert compute_llmrank_scores(exported, passages) == pytest.approx(expected_scores, abs=1e-5)


def test_onnx_model_has_standard_interface(exported):
    import onnx

    model = load_onnx_model(exported)
    onnx.checker.check_model(model)
    shapes = {
        value.name: [axis.dim_param or axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in (*model.graph.input, *model.graph.output)
    }
    assert shapes == {
        "input_ids": ["batch", "sequence"],
        "attention_mask": ["batch", "sequence"],
        "logits": ["batch", 1],
    }
    assert {node.domain for node in model.graph.node} == {""}


def test_export_contains_no_private_files_or_paths(student, exported):
    paths = [path for path in exported.rglob("*") if path.is_file()]
    assert not {"llmrank.json", "notes.txt"} & {path.name for path in paths}
    for local_path in (student, exported.parent, sys.prefix):
        assert [path for path in paths if str(local_path).encode() in path.read_bytes()] == []


def test_weights_have_the_permissions_of_other_files(exported):
    expected_mode = (exported / "config.json").stat().st_mode
    assert (exported / "model.safetensors").stat().st_mode == expected_mode


def test_command_writes_int8_that_cannot_saturate(student, reuse_traced_model, tmp_path):
    from onnx import numpy_helper

    result = CliRunner().invoke(app, ["export", str(student), "-o", str(tmp_path), "--int8"])
    assert "in int8" in result.output
    graph = load_onnx_model(tmp_path).graph
    assert {node.domain for node in graph.node} == {""}
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    products = [node for node in graph.node if node.op_type == "MatMulInteger"]
    assert len(products) == 6
    peak = max(np.abs(weights[node.input[1]].astype(int)).max() for node in products)
    assert 2 * 255 * peak < 2**15  # x86 without VNNI adds pairs of products in 16 bits


def test_export_reports_omitted_fusion(student, reuse_traced_model, tmp_path):
    directory = shutil.copytree(student, tmp_path / "student")
    write_fusion(directory, Fusion(order_weight=1.0))
    record = json.loads((directory / "llmrank.json").read_text())
    record["result"]["cross_encoder_score"] = 0.75
    (directory / "llmrank.json").write_text(json.dumps(record))
    result = export_model(directory, tmp_path / "out")
    for text in (str(result), (result.path / "README.md").read_text()):
        assert "cross-encoder alone. The student also uses the first stage's order" in text
        assert "the cross-encoder scores 0.7500, and the student 0.9001" in text
    assert compute_llmrank_scores(result.path) == pytest.approx(
        compute_llmrank_scores(student), abs=1e-5
    )


def test_large_model_has_external_weights(student, reuse_traced_model, tmp_path, monkeypatch):
    from llmrank.deployment import onnx_model

    monkeypatch.setattr(onnx_model, "_MAX_INLINE_BYTES", 0)
    export_model(student, tmp_path, int8=True)
    modes = {path.name: path.stat().st_mode for path in (tmp_path / "onnx").iterdir()}
    expected_mode = (tmp_path / "config.json").stat().st_mode
    assert modes == {"model.onnx": expected_mode, "model.onnx_data": expected_mode}


def test_inaccurate_int8_leaves_no_output(student, reuse_traced_model, tmp_path, monkeypatch):
    from llmrank.deployment import model_files

    monkeypatch.setattr(model_files, "INT8_TOLERANCES", {"max_score_error": 1e-9})
    with pytest.raises(FatalError, match=r"in int8, max_score_error is .* without `int8`"):
        export_model(student, tmp_path / "out", int8=True)
    assert list(tmp_path.iterdir()) == []


def test_onnx_model_that_fails_parity_leaves_no_output(reuse_traced_model, tmp_path):
    other_model = save_classifier(tmp_path / "other")
    with pytest.raises(FatalError, match="ONNX model does not reproduce it: max_logit_error"):
        export_model(other_model, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [other_model]


@pytest.mark.parametrize(
    ("model_type", "overrides"),
    [
        ("xlm-roberta", {}),
        ("deberta-v2", {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}),
        ("modernbert", {"layer_types": ["sliding_attention"], "local_attention": 8}),
    ],
)
def test_other_architecture_exports_with_parity(model_type, overrides, tmp_path):
    directory = save_classifier(tmp_path / "model", model_type, **overrides)
    assert export_model(directory, tmp_path / "out").parity.max_score_error < 1e-4


@pytest.mark.parametrize(
    ("file_name", "changes", "message"),
    [
        ("config.json", {"architectures": ["Qwen3ForCausalLM"]}, "needs a prompt"),
        ("config.json", {"auto_map": {"AutoModel": "code.Model"}}, "Python code"),
        (
            "config_sentence_transformers.json",
            {"prompts": {"query": "question"}, "default_prompt_name": "query"},
            "modules, prompts",
        ),
    ],
)
def test_unsupported_model_is_rejected(file_name, changes, message, tmp_path):
    path = shutil.copytree(RELEASED_STUDENT, tmp_path / "model") / file_name
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        export_model(path.parent, tmp_path / "out")
