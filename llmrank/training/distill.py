"""Distillation from existing labels."""

from pathlib import Path
from typing import Unpack

from llmrank.files.sources import Source
from llmrank.training.config import TrainingConfig, TrainingOptions
from llmrank.training.pipeline import DistillationPipeline
from llmrank.training.readers import read_examples
from llmrank.training.result import Distilled
from llmrank.training.validation_split import read_validation_data

# The loss emphasizes the top of a list, so the lower ranks serve only as negatives.
_DEFAULT_RUN_DEPTH = 50


def distill(
    labels: Source,
    out: str | Path,
    *,
    student: str | None = None,
    qrels: Source | None = None,
    validation: Source | None = None,
    max_drop: float | None = None,
    queries: Source | None = None,
    corpus: Source | None = None,
    depth: int | None = None,
    device: str | None = None,
    **options: Unpack[TrainingOptions],
) -> Distilled:
    """Train a cross-encoder on a teacher's labels, and evaluate it on held-out queries.

    An interrupted run resumes from its checkpoint, and a finished run returns its stored result.

    Args:
        labels: Recorded traffic or the output of `label`; a training set, such as FlagEmbedding's;
            or a model's qrels or TREC run, with texts from `queries`. It may also be a list of
            such files and directories.
        out: The output directory. A better student that is already there is kept.
        student: The base model: a cross-encoder, or any encoder, which gets a new scoring head.
            The default is MiniLM, or a multilingual model for text that is not English.
        qrels: Human grades, on which the verdict is then based. They are never trained on.
        validation: Queries with candidates to evaluate against `qrels`, instead of holding out
            labelled queries.
        max_drop: The loss in nDCG@10 against the teacher that is acceptable. The result then says
            whether the student may replace it, or else how many candidates it must still read.
        queries: With `corpus`, the queries' texts. Without it, queries with their candidates.
        corpus: The documents' texts, if `labels` is qrels or a run.
        depth: How many of each query's top documents to train on. The default is 50 for a run,
            and otherwise all that the teacher judged.
        device: The torch device. The default is the best one available.
        **options: `loss`, `epochs`, `learning_rate`, `seed` and `fusion`.

    Returns:
        The verdict on the student, and which model `out` holds.

    Raises:
        InputError: An argument or an input file is invalid, the queries are too few to split,
            `out` exists and holds no student, another process is training it, or training diverged.
        FatalError: The base model cannot be loaded.
    """
    pipeline = DistillationPipeline(out, student, device, TrainingConfig(**options), max_drop)
    examples = read_examples(labels, queries, corpus, depth, _DEFAULT_RUN_DEPTH)
    return pipeline.train_and_evaluate(
        *pipeline.split_examples(examples, *read_validation_data(qrels, validation))
    )
