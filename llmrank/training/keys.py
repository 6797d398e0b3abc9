"""The key of a training run, which names its checkpoints and is stored with its student."""

from collections.abc import Sequence

from llmrank.core.documents import Query
from llmrank.core.fingerprint import Fingerprint
from llmrank.migrations.training import ExampleFields, compute_legacy_training_key
from llmrank.training.config import TrainingConfig
from llmrank.training.examples import TrainingExample
from llmrank.training.validation import ValidationSet


def build_training_fingerprint(
    config: TrainingConfig,
    base_fingerprint: str,
    examples: Sequence[TrainingExample],
    validation_set: ValidationSet,
) -> Fingerprint:
    """Return the identity of everything that decides a student and its verdict.

    The device is left out, so that a run can resume on another one. Each query is reduced to a
    digest, so the fingerprint does not hold a second copy of the passages.

    Args:
        config: The training options.
        base_fingerprint: The identity of the base model's files.
        examples: The training examples, in order.
        validation_set: The held-out data.
    """
    return Fingerprint(
        "training",
        {
            # The command line passes epochs=2.0 where Python passes epochs=2.
            **config.to_parameters() | {"epochs": float(config.epochs)},
            "base": base_fingerprint,
            "examples": list(map(_hash_example, examples)),
            "basis": validation_set.basis,
            "validation_queries": list(map(_hash_query, validation_set.queries)),
            "validation_examples": list(map(_hash_example, validation_set.examples)),
            "qrels": [
                [qid, sorted(grades.items())] for qid, grades in validation_set.qrels.items()
            ],
        },
    )


def compute_training_keys(
    config: TrainingConfig,
    base_fingerprint: str,
    examples: Sequence[TrainingExample],
    validation_set: ValidationSet,
) -> tuple[str, str | None]:
    """Return a run's key, and the key that release 0.2.0 gave the same run, if it had one.

    The parameters are those of `build_training_fingerprint`.
    """
    fingerprint = build_training_fingerprint(config, base_fingerprint, examples, validation_set)
    held_out_examples = map(_get_fields, validation_set.examples)
    return fingerprint.compute_digest()[:16], compute_legacy_training_key(
        config.to_parameters(),
        base_fingerprint,
        map(_get_fields, examples),
        (validation_set.basis, validation_set.queries, validation_set.qrels, held_out_examples),
    )


def _hash_query(query: Query) -> str:
    documents = [[str(document.id), document.passage] for document in query.documents]
    return Fingerprint(
        "training-query", {"id": query.id, "text": query.text, "documents": documents}
    ).compute_digest()


def _hash_example(example: TrainingExample) -> str:
    return Fingerprint(
        "training-example",
        {
            "query": _hash_query(example.query),
            "logits": example.logits,
            "graded": example.is_graded,
            "teacher": example.teacher,
            **({"input_ranks": example.input_ranks} if example.input_ranks else {}),
        },
    ).compute_digest()


def _get_fields(example: TrainingExample) -> ExampleFields:
    return example.query, example.logits, example.is_graded, example.teacher
