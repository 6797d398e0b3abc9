"""Recording under failures of the disk, and across threads and processes."""

import multiprocessing
import os
import resource
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from llmrank import Reranker, recording
from llmrank.files import recorded_files
from llmrank.files.label_files import list_label_files
from llmrank.files.labels import read_labels
from llmrank.files.recorded_files import RecordWriter, flush_records
from tests.helpers import THREE_PASSAGES, read_jsonl
from tests.middleware.virtual_time import FakeClient

FORK_CONTEXT = multiprocessing.get_context("fork")


@pytest.fixture
def reranker(tmp_path, monkeypatch):
    """A recording reranker. A record is written only once something waits for it."""
    monkeypatch.setattr(recorded_files, "WRITE_DELAY_SECONDS", 60)
    monkeypatch.setattr(recording, "MAX_WRITER_LAG_SECONDS", 60)
    monkeypatch.setattr(recorded_files, "_process_state", recorded_files._ProcessState())
    return Reranker(FakeClient(latency=0), record=tmp_path / "traffic")


def read_queries(reranker):
    return [record["query"] for record in read_labels(reranker.config.record)]


def read_unflushed_queries(tmp_path):
    paths = tmp_path.glob("traffic/*")
    return [record["query"] for path in paths for record in read_jsonl(path)]


def test_query_returns_before_its_record_is_written(reranker, tmp_path):
    reranker.rerank("q", THREE_PASSAGES)
    assert read_unflushed_queries(tmp_path) == []
    assert read_queries(reranker) == ["q"]


def test_at_most_one_finished_query_lacks_its_record(reranker, tmp_path):
    def rerank_and_count_missing(query):
        reranker.rerank(query, THREE_PASSAGES)
        finished_queries.append(query)
        finished_count = len(finished_queries)
        paths = tmp_path.glob("traffic/*")
        return finished_count - sum(path.read_bytes().count(b"\n") for path in paths)

    finished_queries, queries = [], [f"q{index}" for index in range(64)]
    with ThreadPoolExecutor(16) as executor:
        assert max(executor.map(rerank_and_count_missing, queries)) <= 1
    assert sorted(read_queries(reranker)) == sorted(queries)


def test_only_owner_can_read_records(reranker, tmp_path):
    reranker.rerank("q", THREE_PASSAGES)
    [path] = list_label_files(tmp_path / "traffic")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_deleted_directory_is_created_again(reranker, tmp_path):
    reranker.rerank("q", THREE_PASSAGES)
    flush_records()
    shutil.rmtree(tmp_path / "traffic")
    reranker.rerank("q", THREE_PASSAGES)
    assert read_queries(reranker) == ["q"]


def test_unwritable_directory_is_logged(reranker, tmp_path, caplog):
    (tmp_path / "traffic").rmdir()
    (tmp_path / "traffic").touch()
    for query in "abc":
        reranker.rerank(query, THREE_PASSAGES)
    flush_records()
    assert "dropped records: 3 so far (cannot write to" in caplog.text


def test_stalled_disk_drops_records_and_blocks_no_query(reranker, monkeypatch, caplog):
    disk_recovered, write_batch = threading.Event(), RecordWriter._write_batch
    monkeypatch.setattr(
        RecordWriter, "_write_batch", lambda self: disk_recovered.wait() and write_batch(self)
    )
    monkeypatch.setattr(recording, "MAX_WRITER_LAG_SECONDS", 0.01)
    monkeypatch.setattr(recorded_files, "MAX_QUEUED_CHARACTERS", 1500)
    for query in "abcde":
        reranker.rerank(query, THREE_PASSAGES)
    disk_recovered.set()
    assert read_queries(reranker) == ["a", "b"]
    assert "dropped records: 3 so far (the disk is too slow" in caplog.text


def run_in_forked_process(function):
    process = FORK_CONTEXT.Process(target=function)
    process.start()
    process.join()
    assert process.exitcode == 0


def test_full_disk_leaves_no_partial_line(reranker):
    def rerank_with_file_size_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
        for query in ("before", "long " * 1000, "after"):
            reranker.rerank(query, THREE_PASSAGES)

    run_in_forked_process(rerank_with_file_size_limit)
    assert read_queries(reranker) == ["before", "after"]


def test_forked_worker_writes_only_its_own_records_before_exit(reranker):
    def rerank_and_exit():
        reranker.rerank("child", THREE_PASSAGES)
        os._exit(0)

    reranker.rerank("parent", THREE_PASSAGES)
    run_in_forked_process(rerank_and_exit)
    assert sorted(read_queries(reranker)) == ["child", "parent"]
    assert len(list_label_files(reranker.config.record)) == 2
