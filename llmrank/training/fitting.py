"""The steps that make a student: training its cross-encoder, fitting a fusion, and calibrating."""

import logging
from pathlib import Path
from typing import NamedTuple

from llmrank.stages.fusion import Fusion, write_fusion
from llmrank.training.baseline import select_embedder
from llmrank.training.calibration import fit_calibration
from llmrank.training.config import TrainingConfig
from llmrank.training.fusion import fit_fusion
from llmrank.training.student import has_scoring_head, load_student
from llmrank.training.trainer import train_student
from llmrank.training.validation import CalibrationTarget
from llmrank.training.validation_split import Split
from llmrank.training.warm_start import create_warm_start_examples, is_embedding_model

_WARM_START_CONFIG = TrainingConfig(loss="listnet", epochs=1)

logger = logging.getLogger("llmrank")


class FittedStudent(NamedTuple):
    """The training `losses` of a saved student, its `fusion`, and its `calibration` target."""

    losses: list[float]
    fusion: Fusion | None
    calibration: CalibrationTarget | None


def fit_student(
    base_directory: Path,
    split: Split,
    config: TrainingConfig,
    device: str | None,
    model_directory: Path,
) -> FittedStudent:
    """Make a student, and save it.

    Args:
        base_directory: The model to start from.
        split: The training examples, and the held-out data, which only the calibration uses.
        config: The training options.
        device: The torch device, or None for the best one available.
        model_directory: Receives the student. Checkpoints are written beside it.

    Raises:
        InputError: The base model does not support the text, or training diverged.
    """
    examples, validation_set = split
    student = load_student(base_directory, device, config.seed)
    student.tokenizer.check_readable("", [example.passages[0] for example in examples[:100]])
    if not has_scoring_head(base_directory) and is_embedding_model(base_directory):
        logger.info("pretraining the new scoring head on the model's own similarity scores")
        train_student(
            student,
            create_warm_start_examples(base_directory, examples, device, config.seed),
            _WARM_START_CONFIG,
            model_directory.with_name("warm-start.pt"),
        )
    logger.info("training on %d queries", len(examples))
    history = train_student(student, examples, config, model_directory.with_name("checkpoint.pt"))
    student.save_model(model_directory)
    fusion, target = None, None
    if config.fusion:
        embedder = select_embedder([example.query for example in examples])
        fusion = fit_fusion(history.unseen_sublists, embedder, device)
    if student.can_rescale_logits:
        target, held_out = validation_set.select_calibration_examples()
        scale, fusion = fit_calibration(model_directory, fusion, held_out, device)
        student.rescale_logits(*scale)
        student.save_model(model_directory)
    write_fusion(model_directory, fusion)
    return FittedStudent(history.losses, fusion, target)
