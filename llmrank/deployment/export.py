"""`export_model`: from a student to a checked Hugging Face directory with an ONNX model."""

import re
from pathlib import Path

from llmrank.backends.hub import Checkpoint, translate_load_errors
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.deployment.model_card import write_model_card
from llmrank.deployment.output_directory import check_output_directory, write_export_atomically
from llmrank.deployment.result import ExportedModel
from llmrank.stages.fusion import Fusion, read_fusion
from llmrank.training.output_directory import StudentRecord, read_record

_HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def export_model(model: str | Path, out: str | Path, *, int8: bool = False) -> ExportedModel:
    """Write a cross-encoder as a Hugging Face directory that includes `onnx/model.onnx`.

    sentence-transformers, fastembed, text-embeddings-inference and llmrank can load the result.
    `out` changes only after the export has reproduced the scores of `model` on sample texts.

    Args:
        model: A student's directory, or any cross-encoder's directory or Hugging Face name. It
            may have the prefix "cross-encoder:".
        out: A directory that is absent, is empty, or holds an earlier export.
        int8: Whether to quantize the ONNX model. The safetensors weights stay in float32.

    Returns:
        The output directory, the measured parity, and what the export omits.

    Raises:
        InputError: `model` is not a transformers classifier with one or two classes, or `out`
            holds other files.
        FatalError: `model` cannot be loaded or traced, or the export fails its parity check.
        MissingExtraError: The `local` extra is not installed.
    """
    require_extra("local", "onnx", "onnxruntime", "onnxscript", "sentence_transformers")
    name = str(model).removeprefix("cross-encoder:")
    if not (name and Path(name).expanduser().is_dir()) and not _HUB_NAME_PATTERN.fullmatch(name):
        raise InputError(
            "`model` must be a cross-encoder's directory, or its Hugging Face name as OWNER/NAME, "
            f"but {name!r} is neither"
        )
    output_directory = Path(out).expanduser()
    check_output_directory(output_directory, name)
    checkpoint = Checkpoint.find(name)
    record = read_record(checkpoint.directory)
    caveats = _list_caveats(record, read_fusion(checkpoint.directory))

    from llmrank.deployment.model_files import write_model_files

    with write_export_atomically(output_directory) as draft_directory:
        with translate_load_errors(name, "export model"):
            max_length, parity = write_model_files(checkpoint, draft_directory, int8)
        result = ExportedModel(output_directory, int8, max_length, parity, caveats)
        write_model_card(draft_directory, result, checkpoint, has_record=record is not None)
    return result


def _list_caveats(record: StudentRecord | None, fusion: Fusion | None) -> tuple[str, ...]:
    """Return a sentence for each way in which the export is not the student of `record`."""
    if fusion:
        caveat = (
            f"The export holds the cross-encoder alone. The student also uses {fusion}, which "
            "cannot go into an ONNX file, so its verdict and scores are not the export's."
        )
        if record and (result := record.result) and result.cross_encoder_score is not None:
            caveat += (
                f" On held-out queries the cross-encoder scores {result.cross_encoder_score:.4f}, "
                f"and the student {result.student_score:.4f}."
            )
        return (caveat,)
    if record and not record.is_student:
        return ("The student gained nothing, so these are its base model's weights.",)
    return ()
