"""The label format. Users store these files, so every key is fixed here as a literal."""

import json
import os

import pytest

from llmrank import Document, InputError, Query
from llmrank.files.label_files import list_label_files
from llmrank.files.labels import build_label_record, export_qrels, read_labels
from llmrank.training.readers import read_examples

QUERY = Query("q1", "why", [Document("first", "a"), Document("second", "b")])
PASSAGES = ["first", "second"]
JOB_RECORD = {
    "order": [1, 0],
    "scores": [0.7, 0.2],
    "grades": [2, 1],
    "graded": True,
    "max_grade": 4,
    "settled": 1,
    "score_kind": "relevance",
    "model": "openai:model",
    "method": "pointwise",
    "repairs": 5,
    "cuts": 6,
    "prompt_hash": "abc",
    "problems": [],
}
STORED_LINE = (
    '{"format": "llmrank-labels", "version": 1, "qid": "q1", "query": "why", "candidates": ['
    '{"docid": "b", "text": "second", "score": 0.7, "judged": true, "grade": 2}, '
    '{"docid": "a", "text": "first", "score": 0.2, "judged": false, "grade": -1}], '
    '"score_kind": "relevance", "model": "openai:model", "method": "pointwise", "repairs": 5, '
    '"cuts": 6, "prompt_hash": "abc", "fallback": false, "max_grade": 4}'
)
RECORDED_NAME = "recorded-20260102T030405.000006Z-0a1b2c3d.jsonl"


def test_label_record_keeps_stored_keys():
    expected = json.loads(STORED_LINE)
    for candidate, input_rank in zip(expected["candidates"], [1, 0], strict=True):
        candidate["input_rank"] = input_rank
    assert build_label_record(QUERY, PASSAGES, JOB_RECORD) == expected


def test_read_labels_reads_stored_line(tmp_path):
    (tmp_path / "labels.jsonl").write_text(STORED_LINE)
    assert list(read_labels(tmp_path / "labels.jsonl")) == [json.loads(STORED_LINE)]


def test_export_qrels_omits_unjudged_candidates(tmp_path):
    export_qrels([json.loads(STORED_LINE)], tmp_path / "labels.qrels")
    assert (tmp_path / "labels.qrels").read_text() == "q1 0 b 2\n"


def test_list_label_files_returns_oldest_first(tmp_path):
    names = ["z.jsonl.gz", RECORDED_NAME, "a.jsonl"]
    for name in [*names, "notes.txt", ".hidden.jsonl"]:
        (tmp_path / name).touch()
    (tmp_path / "subdirectory.jsonl").mkdir()
    for name, modified_at in zip(names, [1e9, 3e9, 2e9], strict=True):
        os.utime(tmp_path / name, (modified_at, modified_at))
    assert list_label_files(tmp_path) == [tmp_path / name for name in names]


def test_list_label_files_rejects_directory_without_labels(tmp_path):
    with pytest.raises(InputError, match="has no label file"):
        list_label_files(tmp_path)


def test_read_labels_skips_recorded_line_torn_inside_character(tmp_path, caplog):
    line = STORED_LINE.replace("why", "为什么").encode()
    lengths = [1, *range(line.index("为".encode()), line.index(b"candidates")), len(line) - 1]
    for length in lengths:
        (tmp_path / RECORDED_NAME).write_bytes(line + b"\n" + line[:length])
        assert list(read_labels(tmp_path)) == [json.loads(line)]
    assert caplog.text.count("line 2: skipped an incomplete record") == len(lengths)


def test_read_labels_keeps_complete_recorded_line_without_newline(tmp_path):
    (tmp_path / RECORDED_NAME).write_text(STORED_LINE)
    assert list(read_labels(tmp_path)) == [json.loads(STORED_LINE)]


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ('"relevance"', '"Relevance"', "score_kind"),
        ('"grade": 2', '"input_rank": -1', "input_rank"),
        ('"grade": 2', '"input_rank": "1"', "input_rank"),
    ],
)
def test_read_labels_rejects_invalid_value(old, new, field):
    with pytest.raises(InputError, match=f"the field '{field}' must be"):
        list(read_labels([json.loads(STORED_LINE.replace(old, new))]))


def test_read_examples_accepts_input_ranks_as_floats():
    record = build_label_record(QUERY, PASSAGES, JOB_RECORD | {"settled": 2})
    [example] = read_examples([json.loads(json.dumps(record), parse_int=float)])
    assert example.input_ranks == [1, 0]


@pytest.mark.parametrize(
    ("name", "ending"),
    [("labels.jsonl", ""), (RECORDED_NAME, "\n"), (RECORDED_NAME, f"\n{STORED_LINE}\n")],
)
def test_read_labels_rejects_other_damage(tmp_path, name, ending):
    (tmp_path / name).write_text(f"{STORED_LINE}\n{STORED_LINE[:50]}{ending}")
    with pytest.raises(InputError, match=f"{name}, line 2: not valid JSON"):
        list(read_labels(tmp_path))
