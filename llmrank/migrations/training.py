"""Student records of format 1, and the candidates, split and training key of release 0.2.0.

That key hashed `ascii()` of several dataclasses. Their class and field names are literals here.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any, Literal

from llmrank.core.documents import Query

# A training example's query, logits, whether they are graded, and teacher.
ExampleFields = tuple[Query, Sequence[float], bool, str]
# A validation set's basis, queries, qrels and examples.
ValidationFields = tuple[
    str, Sequence[Query], Mapping[str, Mapping[str, int]], Iterable[ExampleFields]
]

_OPTION_NAMES = ("loss", "epochs", "learning_rate", "seed")


def read_format_1_evidence(result: Mapping[str, Any]) -> Literal["qrels", "agreement"] | None:
    """Return the basis on which the format-1 `result` beat its base model, or None if it did not.

    Format 1 had no verdict, so any gain counts as significant. Without a gain, the directory holds
    the base model. Raises `KeyError` or `TypeError` if `result` is damaged.
    """
    basis: Literal["qrels", "agreement"] = "qrels" if "qrels" in result["measure"] else "agreement"
    return basis if result["best_score"] > result["base_score"] else None


def normalize_legacy_query(text: str) -> str:
    """Return the form of the query `text` by which release 0.2.0 recognized duplicates."""
    return " ".join(text.casefold().split())


def compute_legacy_held_out_count(query_count: int) -> int:
    """Return how many of `query_count` queries release 0.2.0 held out."""
    return min(max(ceil(0.2 * query_count), min(10, query_count // 2)), 200)


def select_legacy_held_out_texts(normalized_texts: Iterable[str], query_count: int) -> set[str]:
    """Return those `normalized_texts` that release 0.2.0 held out, of `query_count` queries."""
    texts = sorted(normalized_texts, key=lambda text: hashlib.sha256(text.encode()).digest())
    return set(texts[: compute_legacy_held_out_count(query_count)])


def select_legacy_candidates(baseline_order: Sequence[int], count: int | None) -> list[int]:
    """Return the indices of the candidates that release 0.2.0 had the teacher label.

    These are the `count`, or else the half and at least four, that the first stage or the baseline
    ranks highest. `baseline_order` holds the index of every candidate, best first.
    """
    best_ranks = {index: min(index, rank) for rank, index in enumerate(baseline_order)}
    count = count or max(ceil(len(baseline_order) / 2), 4)
    return sorted(sorted(baseline_order, key=best_ranks.__getitem__)[:count])


def has_legacy_labelling(job_directory: Path) -> bool:
    """Return whether release 0.2.0 began labelling in `job_directory`, and mark it if it did not.

    Such a directory keeps that release's choice of candidates, which its paid answers cover.
    """
    marker_path = job_directory / "labelling-version-2"
    if (job_directory / "labels.jsonl.job").exists() and not marker_path.exists():
        return True
    job_directory.mkdir(parents=True, exist_ok=True)
    marker_path.touch()
    return False


def compute_legacy_training_key(
    options: Mapping[str, object],
    base_fingerprint: str,
    examples: Iterable[ExampleFields],
    validation_set: ValidationFields,
) -> str | None:
    """Return the key under which release 0.2.0 stored a student and its checkpoints.

    Args:
        options: The training options, by their stored names.
        base_fingerprint: The identity of the base model's files.
        examples: The training examples, in order.
        validation_set: The held-out data.

    Returns:
        The key, or None if that release had other `options`.
    """
    if options.keys() != set(_OPTION_NAMES):
        return None
    arguments = ", ".join(f"{name}={options[name]!a}" for name in _OPTION_NAMES)
    digest = hashlib.sha256(f"Recipe({arguments}){base_fingerprint!a}".encode())
    for example in examples:
        digest.update(_format_example(example).encode())
    basis, queries, qrels, held_out_examples = validation_set
    digest.update(
        f"ValidationSet(basis={basis!a}, queries=[{', '.join(map(_format_query, queries))}], "
        f"qrels={qrels!a}, "
        f"examples=[{', '.join(map(_format_example, held_out_examples))}])".encode()
    )
    return digest.hexdigest()[:16]


def migrate_checkpoints(run_directory: Path, legacy_key: str | None) -> None:
    """Rename the sibling of `run_directory` that is named `legacy_key`, if only that one exists."""
    if legacy_key and run_directory.with_name(legacy_key).exists() and not run_directory.exists():
        run_directory.with_name(legacy_key).rename(run_directory)


def _format_example(example: ExampleFields) -> str:
    query, logits, is_graded, teacher = example
    return (
        f"TrainingExample(query={_format_query(query)}, odds={logits!a}, "
        f"graded={is_graded!a}, teacher={teacher!a})"
    )


def _format_query(query: Query) -> str:
    documents = ", ".join(
        f"Document(text={document.text!a}, id={document.id!a}, metadata={document.metadata!a})"
        for document in query.documents
    )
    return f"Query(id={query.id!a}, text={query.text!a}, documents=[{documents}])"
