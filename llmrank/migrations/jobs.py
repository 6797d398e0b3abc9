"""The earlier formats of job state, and of a distillation's spending."""

import hashlib
import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from llmrank.core.fingerprint import Fingerprint
from llmrank.core.ledger import open_ledger
from llmrank.core.storage import write_atomically
from llmrank.migrations.fingerprints import list_former_fingerprints, list_legacy_job_identities

# Format 1 accepted replies that named almost no passage. Results with that many repairs are
# recomputed from the stored answers, which must then pass the current checks.
_TO_FORMAT_2 = """
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
CREATE TABLE origin AS SELECT
    EXISTS (SELECT 1 FROM results WHERE json_extract(record, '$.method') LIKE '%Heats(%'
        OR json_extract(record, '$.method') LIKE '%FullOrder(%')
    OR EXISTS (SELECT 1 FROM requests
        WHERE json_type(nullif(request, ''), '$.permutation') = 'array')
    AS listwise,
    EXISTS (SELECT 1 FROM results) OR EXISTS (SELECT 1 FROM requests) AS format_1;
UPDATE results SET final = 0 WHERE json_extract(record, '$.repairs') >= 5"""
# Format 2 stored a result that a time budget had cut short as final. Its keys hash the input, so
# they are translated query by query, whenever the job reads that query: see `migrate_result_key`.
_TO_FORMAT_3 = """
UPDATE results SET final = 0 WHERE json_extract(record, '$.status') = 'unrefined';
ALTER TABLE ledger ADD COLUMN is_priced INTEGER NOT NULL DEFAULT 1;
ALTER TABLE origin ADD COLUMN has_legacy_keys INTEGER;
UPDATE origin SET has_legacy_keys = EXISTS (SELECT 1 FROM results)"""
# Up to format 3, a key held the context length that a self-hosted server had reported.
_TO_FORMAT_4 = """
ALTER TABLE origin ADD COLUMN has_discovered_contexts INTEGER;
UPDATE origin SET has_discovered_contexts = EXISTS (SELECT 1 FROM results)"""

JOB_STATE_MIGRATIONS = (_TO_FORMAT_2, _TO_FORMAT_3, _TO_FORMAT_4)
_FORMAT_1_PREFILTER = "cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2"


def get_legacy_defaults(
    database: sqlite3.Connection, explicit_options: Mapping[str, object], is_graded: bool
) -> dict[str, Any]:
    """Return the options whose defaults have changed since a job was started, with the old values.

    Args:
        database: The job's state.
        explicit_options: The options that the user set on the reranker.
        is_graded: Whether the reranker's own LLM now uses the graded method.
    """
    [(is_format_1, is_listwise)] = database.execute("SELECT format_1, listwise FROM origin")
    defaults, names = {}, explicit_options.keys()
    if is_listwise and is_graded and names.isdisjoint({"method", "prompt", "min_score"}):
        defaults["method"] = "listwise"
    if is_format_1 and "prefilter" in names and "prefilter_model" not in names:
        defaults["prefilter_model"] = _FORMAT_1_PREFILTER
    return defaults


def list_stored_identities(database: sqlite3.Connection, job: Fingerprint) -> list[str]:
    """Return the legacy identities of `job`, or none if no earlier release wrote to `database`."""
    [(has_legacy_keys, has_discovered_contexts)] = database.execute(
        "SELECT has_legacy_keys, has_discovered_contexts FROM origin"
    )
    former_jobs = list_former_fingerprints(job) if has_discovered_contexts else []
    identities = [former_job.to_json() for former_job in former_jobs]
    if has_legacy_keys:
        for former_job in former_jobs or [job]:
            identities += list_legacy_job_identities(former_job)
    return identities


def migrate_result_key(
    database: sqlite3.Connection, legacy_identity: str, query_content: bytes, key: bytes
) -> None:
    """Give `key` to the result in `database` for `query_content` under `legacy_identity`."""
    legacy_key = hashlib.sha256(legacy_identity.encode() + query_content).digest()
    database.execute("UPDATE OR IGNORE results SET key = ? WHERE key = ?", (key, legacy_key))


def upgrade_ranking_record(record: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the stored ranking `record`, with the fields that format 1 lacks."""
    defaults: dict[str, Any] = {"status": "complete", "unjudged": []}
    if record["graded"] and "grades" not in record:
        # Format 1 stored grade / 3 as the score, with a small offset that breaks ties.
        grades = [int(round(3 * score, 2) + 0.5) for score in record["scores"]]
        defaults |= {"grades": grades, "max_grade": 3}
    return defaults | record


def migrate_spending(directory: Path, ledger_path: Path) -> None:
    """Create the ledger of a distillation, with all that earlier releases spent on it.

    They kept a total in cost.json, and each unfinished job counted its own spending as well. Only
    the job's count includes its reservations, and the runs that were killed.

    Args:
        directory: The distillation's job directory.
        ledger_path: The ledger to create. Nothing is done if it exists.
    """
    if ledger_path.exists():
        return
    cost_path = directory / "cost.json"
    stored = json.loads(cost_path.read_text("utf-8")) if cost_path.exists() else 0.0
    if not isinstance(stored, dict):  # format 1 is the cost of writing queries
        stored = {"total": stored, "unfinished": {}, "priced": True}
    total_cost = stored["total"]
    for job_name in ("queries", "labels"):
        if (state_path := directory / f"{job_name}.jsonl.job" / "state.sqlite").exists():
            with closing(sqlite3.connect(state_path)) as database:
                [(job_cost,)] = database.execute("SELECT spent FROM ledger")
            total_cost += max(job_cost - stored["unfinished"].get(job_name, 0.0), 0.0)
    with write_atomically(ledger_path) as temporary_path, open_ledger(temporary_path) as ledger:
        ledger.settle_cost(0.0, total_cost)
        ledger.settle_cost(0.0, 0.0 if stored["priced"] else None)
