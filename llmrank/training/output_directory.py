"""A student's output directory: its record, and the replacement of its model."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from llmrank.core.storage import parse_versioned_json
from llmrank.migrations.training import read_format_1_evidence
from llmrank.stages.fusion import FUSION_FILE_NAME, Fusion
from llmrank.training.config import TrainingConfig
from llmrank.training.examples import TrainingExample
from llmrank.training.replacement import TeacherComparison
from llmrank.training.result import Distilled
from llmrank.training.split import compute_query_digest
from llmrank.training.validation import VerdictBasis
from llmrank.training.verdict import Difference

_FORMAT_VERSION = 3
_RECORD_FILE_NAME = "llmrank.json"
# These are never carried over to a new model, which could load a stale one with its weights.
_MODEL_FILE_PATTERNS = (
    "*.safetensors*",
    "*token*.json",
    "*.model",
    "vocab.*",
    "merges.txt",
    "*.jinja",
    FUSION_FILE_NAME,
)


@dataclass(frozen=True)
class StudentRecord:
    """What llmrank.json says about the model in its directory.

    Attributes:
        key: The key of the training run.
        is_student: Whether the weights are the student's, and not the base model's.
        evidence: The basis on which it was significantly better than its base model, if it was.
        result: Its evaluation. Format 1 has none.
        training_digests: The digests of the queries that it was trained on, from format 3.
    """

    key: str
    is_student: bool
    evidence: VerdictBasis | None
    result: Distilled | None
    training_digests: frozenset[str] = frozenset()


def read_record(model_directory: Path) -> StudentRecord | None:
    """Return the record in `model_directory`, or None if it has none.

    Raises:
        InputError: The record is damaged, or has a newer format.
    """
    path = model_directory / _RECORD_FILE_NAME
    if not path.is_file():
        return None
    with parse_versioned_json(path, 1, 2, _FORMAT_VERSION) as record:
        if record["version"] == 1:
            evidence = read_format_1_evidence(record["result"])
            return StudentRecord(record["key"], evidence is not None, evidence, None)
        result = _parse_result(model_directory, record["result"])  # format 3 only adds fields
        is_student = record.get("contents", result.holds) == "student"
        digests = frozenset(record.get("training_digests", ()))
        return StudentRecord(record["key"], is_student, get_evidence(result), result, digests)


def _parse_result(model_directory: Path, fields: dict[str, Any]) -> Distilled:
    differences = {
        name: Difference(**value)
        for name, value in fields.items()
        if name.endswith("difference") and value
    }
    comparisons = tuple(
        TeacherComparison(**values | {"difference": Difference(**values["difference"])})
        for values in fields.get("teacher_comparisons", ())
    )
    fusion = Fusion(**fields["fusion"]) if fields.get("fusion") else None
    nested_fields: dict[str, Any] = {
        **differences,
        "teacher_comparisons": comparisons,
        "fusion": fusion,
    }
    return Distilled(model_directory, **fields | nested_fields)


def get_evidence(result: Distilled) -> VerdictBasis | None:
    """Return the basis of `result` if its verdict is "better", and otherwise None."""
    return result.basis if result.verdict == "better" else None


def write_record(
    model_directory: Path,
    contents: Literal["student", "base"],
    key: str,
    config: TrainingConfig,
    result: Distilled,
    examples: Sequence[TrainingExample],
) -> None:
    """Write the record of a training run, and give the weight files the record's permissions.

    Args:
        model_directory: The directory that holds the model.
        contents: Whose weights it holds.
        key: The key of the training run.
        config: The training options.
        result: The evaluation. Its public field names are the stored names.
        examples: The training examples. A later student is compared with this one on other queries.
    """
    record = {
        "version": _FORMAT_VERSION,
        "contents": contents,
        "key": key,
        "recipe": config.to_parameters(),
        "result": {name: value for name, value in asdict(result).items() if name != "path"},
        "training_digests": sorted(
            {compute_query_digest(example.query.text) for example in examples}
        ),
    }
    (model_directory / _RECORD_FILE_NAME).write_text(json.dumps(record, indent=2), "utf-8")
    for weights_path in model_directory.rglob("*.safetensors"):  # safetensors ignores the umask
        shutil.copymode(model_directory / _RECORD_FILE_NAME, weights_path)


def install_model(model_directory: Path, output_directory: Path, backup_directory: Path) -> None:
    """Move `model_directory` to `output_directory`, and keep the user's files that are there.

    An earlier model is moved to `backup_directory`. Raises `OSError` if `output_directory` has
    files but no record.
    """
    if read_record(output_directory):
        for path in output_directory.iterdir():
            target = model_directory / path.name
            if not (target.exists() or any(map(path.match, _MODEL_FILE_PATTERNS))):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, target)
        replace_directory(output_directory, backup_directory)
    elif output_directory.exists():
        output_directory.rmdir()  # fails unless it is still empty
    model_directory.rename(output_directory)


def replace_directory(source: Path, target: Path) -> None:
    """Move the directory `source` to `target`, after deleting any existing `target`."""
    shutil.rmtree(target, ignore_errors=True)
    source.rename(target)
