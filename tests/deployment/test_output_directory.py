"""Which directories an export may replace, and what a failure leaves."""

from pathlib import Path

import pytest

from llmrank import InputError, export_model
from llmrank.deployment.output_directory import write_export_atomically

RELEASED_STUDENT = Path(__file__).parents[1] / "format-2" / "student"


def write_export(directory, file_name):
    with write_export_atomically(directory) as draft_directory:
        (draft_directory / "onnx").mkdir()
        (draft_directory / "onnx" / file_name).touch()
    return directory


def list_onnx_files(directory):
    return [path.name for path in (directory / "onnx").iterdir()]


def test_export_replaces_earlier_export(tmp_path):
    out = write_export(write_export(tmp_path / "new" / "out", "first"), "second")
    assert list_onnx_files(out) == ["second"]
    assert list(out.parent.iterdir()) == [out]


def test_export_replaces_target_of_symbolic_link(tmp_path):
    (tmp_path / "link").symlink_to(write_export(tmp_path / "out", "first"))
    write_export(tmp_path / "link", "second")
    assert list_onnx_files(tmp_path / "out") == ["second"]


def test_interrupted_export_keeps_earlier_export(tmp_path):
    out = write_export(tmp_path / "out", "first")
    with pytest.raises(KeyboardInterrupt), write_export_atomically(out):
        raise KeyboardInterrupt
    assert list_onnx_files(out) == ["first"]
    assert list(tmp_path.iterdir()) == [out]


def test_export_keeps_file_that_appears_while_it_runs(tmp_path):
    out = write_export(tmp_path / "out", "first")
    with pytest.raises(InputError, match="holds onnx/notes"), write_export_atomically(out):
        (out / "onnx" / "notes").touch()
    assert sorted(list_onnx_files(out)) == ["first", "notes"]


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("config.json", "{}", r"holds config\.json"),
        ("llmrank-export.json", "[", "is damaged"),
        ("llmrank-export.json", '{"version": 2}', "requires a newer llmrank"),
    ],
)
def test_directory_of_other_files_is_rejected(file_name, content, message, tmp_path):
    (tmp_path / file_name).write_text(content)
    with pytest.raises(InputError, match=message):
        export_model(RELEASED_STUDENT, tmp_path)


def test_source_directory_is_rejected(tmp_path):
    out = write_export(tmp_path / "out", "first")
    with pytest.raises(InputError, match="would overwrite the input"):
        export_model(f"cross-encoder:{out}", out)


def test_file_is_rejected(tmp_path):
    (tmp_path / "model.onnx").touch()
    with pytest.raises(InputError, match="`out` must be a directory"):
        export_model(RELEASED_STUDENT, tmp_path / "model.onnx")


def test_working_directory_is_rejected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="working directory"):
        export_model(RELEASED_STUDENT, ".")


@pytest.mark.parametrize("model", ["", "no-such-student", "./absent", "openai:gpt-6-luna", None])
def test_invalid_model_is_rejected(model, tmp_path):
    with pytest.raises(InputError, match="`model` must be a cross-encoder's directory"):
        export_model(model, tmp_path / "out")
