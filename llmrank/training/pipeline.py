"""The steps of a distillation: train a student, evaluate it, and select the model to keep."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from llmrank.backends.hub import compute_model_fingerprint, resolve_model_directory
from llmrank.core.documents import Query
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.files.trec import Qrels
from llmrank.jobs.state import get_job_directory, lock_job_directory
from llmrank.migrations.training import migrate_checkpoints
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.training.baseline import get_first_passages, load_reranker, select_default_model
from llmrank.training.comparison import StudentComparison
from llmrank.training.config import TrainingConfig
from llmrank.training.examples import TrainingExample
from llmrank.training.keys import compute_training_keys
from llmrank.training.output_directory import (
    install_model,
    read_record,
    replace_directory,
    write_record,
)
from llmrank.training.result import Distilled
from llmrank.training.validation import ValidationSet, VerdictBasis
from llmrank.training.validation_split import (
    Split,
    attach_teacher_rankings,
    create_validation_split,
)

logger = logging.getLogger("llmrank")


class DistillationPipeline:
    """One distillation. Its arguments are checked before any work is done or paid for.

    Args:
        out: The output directory.
        base_name: The model to start from, or None for the default cross-encoder.
        device: The torch device, or None for the best one available.
        config: The training options.
        max_drop: The loss in nDCG@10 at which the student may still replace its teacher.

    Attributes:
        output_directory: The absolute path of `out`.
        job_directory: Holds the checkpoints, the labels, and rejected or replaced students.

    Raises:
        InputError: `out` has files but no student, or contains the base model, or `max_drop`
            is out of range.
    """

    def __init__(
        self,
        out: str | Path,
        base_name: str | None,
        device: str | None,
        config: TrainingConfig,
        max_drop: float | None = None,
    ) -> None:
        if max_drop is not None and not 0 <= max_drop <= 1:
            raise InputError(f"max_drop must be from 0 to 1, not {max_drop!r}")
        require_extra("train", "sentence_transformers", "matplotlib")
        self.output_directory = out = Path(out).expanduser().resolve()
        self.job_directory = get_job_directory(out)
        self._device, self._config, self._max_drop = device, config, max_drop
        self._base_name = str(base_name).removeprefix("cross-encoder:") if base_name else None
        if out.exists() and not read_record(out) and (out.is_file() or any(out.iterdir())):
            raise InputError(
                f"`out` ({out}) exists and is not a student directory: use a new or empty directory"
            )
        if self._base_name and any(
            map(resolve_model_directory(self._base_name).is_relative_to, (out, self.job_directory))
        ):
            raise InputError(f"`out` ({out}) would overwrite the base model {self._base_name}")

    def load_baseline(self, queries: Sequence[Query]) -> tuple[str, CrossEncoder]:
        """Return the baseline's name and the loaded baseline.

        It is the base model if that has a scoring head, and otherwise the default for the language
        of `queries`. Raises `InputError` if its tokenizer cannot encode most of their passages.
        """
        name = self._select_baseline_name(queries)
        baseline = load_reranker(name, self._device)
        baseline.tokenizer.check_readable("", get_first_passages(queries))
        return name, baseline

    def split_examples(
        self,
        examples: list[TrainingExample],
        qrels: Qrels | None,
        validation_queries: list[Query] | None,
    ) -> Split:
        """Return `find_legacy_split`, or else `create_validation_split`, of these arguments.

        With `max_drop`, only those `validation_queries` count that the teacher has ranked.
        """
        data = examples, qrels, validation_queries
        training_examples, validation_set = self.find_legacy_split(
            *data
        ) or create_validation_split(*data)
        if self._max_drop is not None and not validation_set.examples:
            validation_set = attach_teacher_rankings(validation_set, examples)
        return training_examples, validation_set

    def find_legacy_split(
        self,
        examples: list[TrainingExample],
        qrels: Qrels | None,
        validation_queries: list[Query] | None,
        basis: VerdictBasis = "qrels",
    ) -> Split | None:
        """Return the split of a run on this data that release 0.2.0 began, if there is one.

        The arguments are those of `create_validation_split`. Such a run keeps its training queries,
        so that its checkpoints stay valid, and their near-duplicates leave its validation set. A
        finished run counts only if there were none, since its stored verdict rests on them.
        """
        runs_directory = self.job_directory / "training"
        if not (runs_directory.exists() or read_record(self.output_directory)):
            return None
        try:
            examples, legacy_set = create_validation_split(
                examples, qrels, validation_queries, basis, is_legacy=True
            )
        except InputError:  # that release rejected the data too
            return None
        validation_set = legacy_set.exclude_duplicates(examples)
        if not validation_set.queries:
            return None
        queries = [example.query for example in examples]
        base_directory = resolve_model_directory(
            self._base_name or self._select_baseline_name(queries)
        )
        compute_keys = partial(
            compute_training_keys, self._config, compute_model_fingerprint(base_directory), examples
        )
        keys = compute_keys(validation_set)
        with lock_job_directory(self.job_directory, "training the student"):
            migrate_checkpoints(runs_directory / keys[0], compute_keys(legacy_set)[1])
            has_started = (runs_directory / keys[0]).exists() or self._find_stored_result(*keys)
        return (examples, validation_set) if has_started else None

    def train_and_evaluate(
        self,
        examples: list[TrainingExample],
        validation_set: ValidationSet,
        teacher_cost: float | None = None,
    ) -> Distilled:
        """Train a student, evaluate it, and leave the best model in the output directory.

        Args:
            examples: The training examples.
            validation_set: The held-out data.
            teacher_cost: The cost of the labels in US dollars, if it is known.

        Returns:
            The student's evaluation. It is the stored one if this run has already finished.

        Raises:
            InputError: The base model does not support the text, training diverged, or another
                process holds the job directory's lock.
        """
        from llmrank.training.fitting import fit_student
        from llmrank.training.model_card import write_model_card
        from llmrank.training.student import load_student

        baseline_name, baseline = self.load_baseline([example.query for example in examples])
        base_name = self._base_name or baseline_name
        base_directory = resolve_model_directory(base_name)
        key, legacy_key = compute_training_keys(
            self._config, compute_model_fingerprint(base_directory), examples, validation_set
        )
        with lock_job_directory(self.job_directory, "training the student"):
            if stored_result := self._find_stored_result(key, legacy_key):
                return replace(stored_result, max_drop=self._max_drop)
            _warn_of_weak_teacher(validation_set, baseline)
            config, device = self._config, self._device
            model_directory = self.job_directory / "training" / key / "student"
            student = fit_student(
                base_directory, (examples, validation_set), config, device, model_directory
            )
            comparison = StudentComparison(validation_set, model_directory, baseline_name, device)
            result = replace(
                comparison.create_result(self.output_directory, base_name == baseline_name),
                teacher_cost=teacher_cost,
                fusion=student.fusion,
                cross_encoder_score=comparison.evaluate_cross_encoder() if student.fusion else None,
                calibration=student.calibration,
                max_drop=self._max_drop,
            )

            def write_metadata(contents: Literal["student", "base"]) -> None:
                write_model_card(
                    model_directory,
                    contents,
                    result,
                    base_name,
                    config,
                    examples,
                    student.losses,
                    comparison.gains,
                )
                write_record(model_directory, contents, key, config, result, examples)

            write_metadata("student")
            if result.holds != "student":
                replace_directory(model_directory, self.job_directory / "rejected")
            if result.holds == "base":
                load_student(base_directory, device, config.seed).save_model(model_directory)
                write_metadata("base")
            if result.holds != "earlier student":
                install_model(
                    model_directory, self.output_directory, self.job_directory / "previous"
                )
            shutil.rmtree(self.job_directory / "training")
        return result

    def _select_baseline_name(self, queries: Sequence[Query]) -> str:
        from llmrank.training.student import has_scoring_head

        if self._base_name and has_scoring_head(resolve_model_directory(self._base_name)):
            return self._base_name
        return select_default_model(queries)

    def _find_stored_result(self, *keys: str | None) -> Distilled | None:
        """Return the result of a finished run that has one of `keys`, if there is one."""
        current, rejected = map(
            read_record, (self.output_directory, self.job_directory / "rejected")
        )
        if current and current.key in keys:
            return current.result
        if current and current.is_student and rejected and rejected.key in keys:
            result = rejected.result
            if result and result.holds != "base":  # or it has not met the current student
                return replace(result, path=self.output_directory, holds="earlier student")
        return None


def _warn_of_weak_teacher(validation_set: ValidationSet, baseline: CrossEncoder) -> None:
    if (teacher_score := validation_set.compute_teacher_score()) is None:
        return
    if teacher_score < (baseline_score := validation_set.evaluate_models(baseline)[0].mean_score):
        logger.warning(
            "the teacher scores %.4f, below the base's %.4f: expect little or no gain",
            teacher_score,
            baseline_score,
        )
