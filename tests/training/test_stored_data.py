"""Golden values of what training stores. A failure here means that users would train again."""

import json
from dataclasses import fields, replace
from pathlib import Path

import pytest

from llmrank.core.documents import Document, Query
from llmrank.migrations.training import compute_legacy_training_key, migrate_checkpoints
from llmrank.stages.fusion import read_fusion, write_fusion
from llmrank.training.config import TrainingConfig
from llmrank.training.examples import TrainingExample
from llmrank.training.keys import build_training_fingerprint, compute_training_keys
from llmrank.training.output_directory import read_record, write_record
from llmrank.training.validation import ValidationSet

TESTS_DIRECTORY = Path(__file__).parents[1]
DOCUMENTS = [Document('it\'s "thé"\n\ud800', "a", {"title": "蜜蜂", "year": 7}), Document("b")]
RENDERED_DOCUMENT = Document(DOCUMENTS[0].text, "a", DOCUMENTS[0].metadata, "rendered fields")
QUERY = Query("1", "où est l'abeille", DOCUMENTS)
EXAMPLE = TrainingExample(QUERY, [8.0, -0.5], True, "openai:m")
OTHER_EXAMPLE = TrainingExample(Query("2", "other", DOCUMENTS[::-1]), [1e-05], False)
VALIDATION_SET = ValidationSet("qrels", [QUERY], {"1": {"b": 0, "a": 2}}, [EXAMPLE])
RUN = {
    "config": TrainingConfig(),
    "base_fingerprint": "abc123",
    "examples": [EXAMPLE, OTHER_EXAMPLE],
    "validation_set": VALIDATION_SET,
}
CHANGED_OPTIONS = {"loss": "listnet", "epochs": 0.5, "learning_rate": 0.01, "seed": 1}


def compute_key(**changes):
    return compute_training_keys(**RUN | changes)[0]


def change_example(**changes):
    return {"examples": [replace(EXAMPLE, **changes), OTHER_EXAMPLE]}


def change_document(**changes):
    documents = [replace(DOCUMENTS[0], **changes), DOCUMENTS[1]]
    return change_example(query=replace(QUERY, documents=documents))


def change_validation_set(**changes):
    return {"validation_set": replace(VALIDATION_SET, **changes)}


def test_training_fingerprint_matches_golden_json():
    assert json.loads(build_training_fingerprint(**RUN).to_json()) == {
        "id": "training",
        "parameters": {
            "base": "abc123",
            "basis": "qrels",
            "epochs": 2.0,
            "examples": [
                "ad734599d4781913078cdf4bc8c79be19e9bf2d751b721e8b09da15f340b8be6",
                "116027cbe8325f4f229ac51f0a501b55fec1b8894fe0de8ab20783ec28d091ee",
            ],
            "learning_rate": 0.0001,
            "loss": "graded",
            "qrels": [["1", [["a", 2], ["b", 0]]]],
            "seed": 0,
            "validation_examples": [
                "ad734599d4781913078cdf4bc8c79be19e9bf2d751b721e8b09da15f340b8be6"
            ],
            "validation_queries": [
                "bf8922ef4b5b13d8f12f7dfaeb1ad0d90c77c8eb569b679ceb53b229d8a2c70d"
            ],
        },
        "version": 1,
    }


def test_training_key_matches_golden_value():
    assert compute_key() == "e3b3536dc8aef5e5"


@pytest.mark.parametrize("name", [field.name for field in fields(TrainingConfig)])
def test_training_key_depends_on_every_option(name):
    changed_value = (CHANGED_OPTIONS | {"fusion": False})[name]
    assert compute_key(config=TrainingConfig(**{name: changed_value})) != compute_key()


@pytest.mark.parametrize(
    "changes",
    [
        {"base_fingerprint": "def456"},
        {"examples": [OTHER_EXAMPLE, EXAMPLE]},
        change_example(query=replace(QUERY, text="changed")),
        change_example(logits=[8.0, -1.0]),
        change_example(is_graded=False),
        change_example(teacher="changed"),
        change_example(input_ranks=[1, 0]),
        change_document(text="changed"),
        change_document(id="changed"),
        change_document(metadata={"title": "changed"}),
        change_example(query=replace(QUERY, documents=[RENDERED_DOCUMENT, DOCUMENTS[1]])),
        change_validation_set(basis="sources"),
        change_validation_set(queries=[OTHER_EXAMPLE.query]),
        change_validation_set(qrels={"1": {"a": 1, "b": 0}}),
        change_validation_set(examples=[]),
    ],
)
def test_training_key_depends_on_data(changes):
    assert compute_key(**changes) != compute_key()


@pytest.mark.parametrize(
    "changes",
    [
        {"config": TrainingConfig(epochs=2.0)},
        change_document(metadata={"title": "蜜蜂", "unread": object()}),
        change_validation_set(qrels={"1": {"a": 2, "b": 0}}),
    ],
)
def test_training_key_ignores_changes_without_effect(changes):
    assert compute_key(**changes) == compute_key()


@pytest.mark.parametrize(
    ("changes", "expected_key"),
    [
        ({}, "fe825d903bc2ed69"),
        ({"config": TrainingConfig(epochs=2.0)}, "118941b2b7ea4a6e"),
        (change_validation_set(basis="agreement", qrels={}, examples=[]), "0bbceaeef98d17d1"),
    ],
)
def test_legacy_training_key_matches_commit_7744885(changes, expected_key):
    assert compute_training_keys(**RUN | changes)[1] == expected_key


def test_legacy_training_key_is_none_with_newer_option():
    options = CHANGED_OPTIONS | {"batch_size": 32}
    assert compute_legacy_training_key(options, "abc123", [], ("agreement", [], {}, [])) is None


def test_migrate_checkpoints_keeps_current_checkpoint(tmp_path):
    for key in ("legacy", "current"):
        (tmp_path / key).mkdir()
        (tmp_path / key / "checkpoint.pt").write_text(key)
    migrate_checkpoints(tmp_path / "current", "legacy")
    assert (tmp_path / "current" / "checkpoint.pt").read_text() == "current"


def test_write_record_reproduces_stored_sample(tmp_path):
    sample_directory = TESTS_DIRECTORY / "format-3" / "student"
    record = read_record(sample_directory)
    write_record(tmp_path, "student", record.key, TrainingConfig(), record.result, [EXAMPLE])
    write_fusion(tmp_path, read_fusion(sample_directory))
    for path in sample_directory.iterdir():
        assert (tmp_path / path.name).read_text() == path.read_text()


def test_read_record_translates_format_2():
    record = read_record(TESTS_DIRECTORY / "format-2" / "student")
    assert record.is_student
    assert record.result.difference.wins == 6
    assert record.result.fusion is None
    assert "distill into a new directory" in str(replace(record.result, max_drop=0.1))


@pytest.mark.parametrize(
    ("measure", "best_score", "expected_evidence"),
    [
        ("pairwise agreement with the teacher", 0.6, "agreement"),
        ("nDCG@10 against your qrels", 0.6, "qrels"),
        ("nDCG@10 against your qrels", 0.5, None),
    ],
)
def test_read_record_translates_format_1(tmp_path, measure, best_score, expected_evidence):
    result = {"measure": measure, "base_score": 0.5, "best_score": best_score}
    (tmp_path / "llmrank.json").write_text(json.dumps({"version": 1, "key": "k", "result": result}))
    record = read_record(tmp_path)
    assert record.evidence == expected_evidence
    assert record.is_student == (expected_evidence is not None)
