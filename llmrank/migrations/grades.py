"""The grades that earlier releases stored: their keys, and the missing grades."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from llmrank.core.answer_cache import AnswerCache
from llmrank.core.fingerprint import Fingerprint
from llmrank.migrations.fingerprints import get_legacy_judge_identity, list_former_fingerprints

# A pooled pair's query and passage, the judge's other inputs for it, and its current key.
Pair = tuple[str, str, Sequence[float | None], str]


def migrate_grades(
    judge: Fingerprint,
    model_name: str,
    pairs: Sequence[Pair],
    store: AnswerCache,
    job_directory: Path,
) -> None:
    """Make the grades and the unfinished job that earlier releases stored for `pairs` usable.

    Args:
        judge: The judge's fingerprint.
        model_name: The name that `store` files the judge's grades under.
        pairs: The pooled pairs, in order. An empty passage has an empty key.
        store: The stored grades. Each one under an earlier key is copied to its current key.
        job_directory: Where the job that grades `pairs` now keeps its state.
    """
    for prefix, former_keys in _iter_former_keys(judge, pairs):
        for (*_, key), former_key in zip(pairs, former_keys, strict=True):
            if key and (grade := store.get(former_key)) is not None and store.get(key) is None:
                store.put(key, model_name, grade)
        former_name = _compute_hash(prefix, *former_keys)[:24]
        former_directory = job_directory.with_name(f"{former_name}.jsonl.job")
        if former_directory.exists() and not job_directory.exists():
            former_directory.rename(job_directory)


def _iter_former_keys(judge: Fingerprint, pairs: Sequence[Pair]) -> Iterator[tuple[str, list[str]]]:
    """Yield each key prefix that `judge` may have had, with the keys of `pairs` under it."""
    former_judges = list_former_fingerprints(judge)
    for former_judge in former_judges:
        prefix = Fingerprint("stored-grade", {"judge": former_judge}).to_json()
        keys = [
            key and _compute_hash(prefix, query, text, *inputs)
            for query, text, inputs, key in pairs
        ]
        yield prefix, keys
    for prefix in filter(None, map(get_legacy_judge_identity, former_judges or [judge])):
        yield prefix, [key and _compute_hash(prefix, query, text) for query, text, _, key in pairs]


def reopen_ungraded_labels(database: sqlite3.Connection, job: Fingerprint) -> None:
    """If `job` labels, mark the results in its `database` that lack their grades as not final.

    Earlier releases accepted an order in reply to a request for grades, and wrote the grade -1.
    """
    if job.id == "label-job":
        database.execute(
            "UPDATE results SET final = 0 WHERE key IN (SELECT key FROM input) AND "
            "json_extract(record, '$.graded') AND json_extract(record, '$.score_kind') = 'rank'"
        )


def parse_stored_grade(stored_value: str | None) -> int | None:
    """Return the grade in `stored_value`, or None if there is none. Earlier releases stored -1."""
    return None if stored_value is None or int(stored_value) < 0 else int(stored_value)


def _compute_hash(*parts: str | float | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
