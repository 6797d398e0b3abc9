"""Translations of old job state and spending that the stored samples do not exercise."""

import json
from contextlib import closing

import pytest

from llmrank import label
from llmrank.core.ledger import open_ledger
from llmrank.jobs import state
from llmrank.migrations.jobs import migrate_spending, upgrade_ranking_record
from tests.compatibility.samples import FORMAT_2, restore_sample
from tests.helpers import THREE_PASSAGES, make_mock_reranker

SAMPLE_JOB_COST = 1.694


def migrate_and_read_total(directory):
    migrate_spending(directory, directory / "cost.sqlite")
    with open_ledger(directory / "cost.sqlite") as ledger:
        return ledger.total_cost


def format_2_spending(total, unfinished=None, priced=True):
    return {"version": 2, "total": total, "unfinished": unfinished or {}, "priced": priced}


@pytest.mark.parametrize(
    ("stored", "expected_cost"),
    [(0.75, 0.75), (format_2_spending(0.5), 0.5), (format_2_spending(0.5, priced=False), None)],
)
def test_spending_file_becomes_ledger_total(tmp_path, stored, expected_cost):
    (tmp_path / "cost.json").write_text(json.dumps(stored))
    assert migrate_and_read_total(tmp_path) == expected_cost


@pytest.mark.parametrize(
    ("stored", "expected_cost"),
    [
        (format_2_spending(2 + SAMPLE_JOB_COST, {"labels": SAMPLE_JOB_COST}), 2 + SAMPLE_JOB_COST),
        (format_2_spending(3, {"labels": 1}), 2 + SAMPLE_JOB_COST),
        (0.75, 0.75 + SAMPLE_JOB_COST),
        (None, SAMPLE_JOB_COST),
    ],
    ids=["interrupted", "killed-in-second-run", "format-1", "killed-in-first-run"],
)
def test_unfinished_job_ledger_is_counted_once(tmp_path, stored, expected_cost):
    restore_sample(FORMAT_2 / "labelling.job" / "labels.jsonl.job", tmp_path)
    if stored:
        (tmp_path / "cost.json").write_text(json.dumps(stored))
    assert migrate_and_read_total(tmp_path) == pytest.approx(expected_cost)


def test_spending_is_migrated_once(tmp_path):
    (tmp_path / "cost.json").write_text("0.75")
    migrate_and_read_total(tmp_path)
    with open_ledger(tmp_path / "cost.sqlite") as ledger:
        ledger.settle_cost(0, 1)
    assert migrate_and_read_total(tmp_path) == 1.75


def test_format_1_record_gets_grades_from_scores():
    record = upgrade_ranking_record({"graded": True, "scores": [1.0, 0.666666, 0.666665, 0.0]})
    assert record["grades"] == [3, 2, 2, 0]
    assert record["max_grade"] == 3
    assert record["status"] == "complete"
    assert record["unjudged"] == []


def test_new_job_migrates_no_result_keys(provider, tmp_path, monkeypatch):
    migrations = []
    monkeypatch.setattr(state, "migrate_result_key", lambda *args: migrations.append(args))
    for expected_resumed_count in (0, 1):
        report = label(
            make_mock_reranker(provider), [("question", THREE_PASSAGES)], tmp_path / "out.jsonl"
        )
        assert report.resumed == expected_resumed_count
    assert migrations == []


def test_job_state_releases_lock_if_ledger_cannot_be_opened(tmp_path):
    (ledger_path := tmp_path / "ledger.sqlite").write_bytes(b"corrupt" * 999)
    with pytest.raises(OSError, match="cannot open") as raised:
        state.JobState(tmp_path / "out.job", shared_ledger_path=ledger_path)
    with closing(state.JobState(tmp_path / "out.job")):
        assert str(ledger_path) in str(raised.value)
