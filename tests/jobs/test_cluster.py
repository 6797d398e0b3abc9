"""Jobs on Ray."""

import asyncio
import os
import pickle
import select
import socket
import sqlite3
import threading
import tracemalloc
from contextlib import closing

import pytest

from llmrank import BudgetError, label
from llmrank.core.answer_cache import AnswerCache
from llmrank.core.documents import Document, Query
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.ledger import open_ledger
from llmrank.jobs import cluster
from llmrank.jobs.state import SPOOL_FILE_NAME, JobState
from llmrank.jobs.task import QueryResult
from tests.helpers import answer_as_oracle, make_mock_reranker, write_queries

pytestmark = pytest.mark.slow

API_KEY = "key-that-no-pickle-holds"


@pytest.fixture(scope="module")
def home_directory(tmp_path_factory):
    """One for all tests, because Ray writes its access token there only once in a process."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def loopback_only(monkeypatch, home_directory):
    """Keep Ray from probing cloud metadata servers, and fail if a request tries to leave anyway.

    Ray probes them, even with telemetry off, unless its home directory has a cluster config.
    """
    (home_directory / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    monkeypatch.setenv("HOME", str(home_directory))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as proxy_socket:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy_socket.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        yield
        assert not select.select([proxy_socket], [], [], 0)[0], "a request tried to leave loopback"


@pytest.mark.timeout(900)  # it starts two clusters
def test_job_survives_killed_worker_under_one_max_cost(
    provider, tmp_path, output_path, loopback_only
):
    import psutil

    input_path = write_queries(tmp_path / "in.jsonl", 120)
    expected_path = output_path.with_name("expected.jsonl")
    label(make_mock_reranker(provider), input_path, expected_path)
    killed_workers, done_counts = [], []

    def kill_worker_at_call_40(prompt):
        if provider.calls == 40:
            children = psutil.Process().children(recursive=True)
            worker = next(child for child in children if "_Worker" in " ".join(child.cmdline()))
            worker.kill()
            killed_workers.append(worker)
        return answer_as_oracle(prompt)

    provider.answer, provider.calls, provider.input_tokens = kill_worker_at_call_40, 0, 0
    reranker = make_mock_reranker(provider, concurrency=2, prices=(1000, 0))
    with pytest.raises(BudgetError):
        label(reranker, input_path, output_path, workers=2, max_cost=18)
    assert killed_workers
    assert 12 < provider.input_tokens / 1000 <= 18

    options = {"workers": 2, "progress": lambda report: done_counts.append(report.done)}
    report = label(reranker, input_path, output_path, **options)
    assert output_path.read_bytes() == expected_path.read_bytes()
    assert provider.calls <= 120 + 4  # only calls in flight are repeated
    assert report.resumed > 0
    assert done_counts == list(range(report.resumed, 121))
    assert not (tmp_path / "out.jsonl.job" / SPOOL_FILE_NAME).exists()


@pytest.mark.timeout(600)
def test_worker_receives_api_key_and_stops_if_callback_raises(
    provider, tmp_path, output_path, loopback_only, monkeypatch
):
    pickled_tasks, map_chunks = [], cluster._map_chunks

    def record_pickled_task(task, chunk_count, worker_count, worker_arguments):
        pickled_tasks.append(worker_arguments[0])
        map_chunks(task, chunk_count, worker_count, worker_arguments)

    def raise_once_queue_is_full(report):
        if report.done:
            queue_is_full.wait()
            raise ZeroDivisionError

    def answer_and_signal(prompt):
        if provider.calls > cluster._MAX_QUEUED_RESULTS + 1:
            queue_is_full.set()
        return answer_as_oracle(prompt)

    queue_is_full, provider.answer = threading.Event(), answer_and_signal

    monkeypatch.setattr(cluster, "_map_chunks", record_pickled_task)
    input_path = write_queries(tmp_path / "in.jsonl", 2000)
    reranker = make_mock_reranker(provider, api_key=API_KEY, concurrency=1)
    with pytest.raises(ZeroDivisionError):
        label(reranker, input_path, output_path, workers=1, progress=raise_once_queue_is_full)
    assert provider.calls < 2 * cluster._MAX_QUEUED_RESULTS
    assert provider.prompts[0].headers["authorization"] == f"Bearer {API_KEY}"
    assert API_KEY.encode() not in pickled_tasks[0]


def test_local_cluster_never_probes_cloud_metadata(provider, input_path, output_path, monkeypatch):
    """No cluster starts. Ray's own lookup runs as in its head process, with the probe stubbed."""
    import ray
    from ray._common.usage import usage_lib

    probes = []

    def run_lookup_only(*arguments, **options):
        usage_lib.get_cluster_config_to_report(os.path.expanduser("~/ray_bootstrap_config.yaml"))
        raise InterruptedError

    monkeypatch.setenv("HOME", str(output_path.parent))
    monkeypatch.delenv("PYTHONUSERBASE", raising=False)
    monkeypatch.setattr(
        usage_lib, "get_cloud_from_metadata_requests", lambda: probes.append(1) or ""
    )
    monkeypatch.setattr(ray, "init", run_lookup_only)
    with pytest.raises(InterruptedError):
        label(make_mock_reranker(provider), input_path, output_path, workers=1)
    assert probes == []
    assert os.environ["HOME"] == str(output_path.parent)
    assert "PYTHONUSERBASE" not in os.environ


@pytest.mark.timeout(600)
def test_actor_uses_shared_ledger_and_reports_write_error(
    provider, input_path, output_path, tmp_path, loopback_only
):
    answers = AnswerCache(tmp_path / "out.jsonl.job" / "answers.sqlite")
    answers.close()
    with closing(sqlite3.connect(answers.path)) as database:  # every write is an OperationalError
        database.execute("CREATE TRIGGER fail BEFORE INSERT ON answers BEGIN SELECT * FROM x; END")
    ledger_path = tmp_path / "ledger.sqlite"
    with pytest.raises(OSError, match="cannot save the job in .*no such table"):
        label(
            make_mock_reranker(provider),
            input_path,
            output_path,
            workers=1,
            ledger_path=ledger_path,
        )
    with open_ledger(ledger_path) as ledger:
        assert ledger.total_cost > 0


@pytest.fixture
def job_state(tmp_path):
    """A job with 400 pending queries of 50 kB each. The tests that use it start no cluster."""
    queries = (Query(str(index), "query", [Document("x" * 50_000)]) for index in range(400))
    with closing(JobState(tmp_path / "out.job")) as state:
        state.load_input(queries, Fingerprint("test"), lambda query: [])
        yield state


def test_spool_and_actor_hold_no_copy_of_input(job_state):
    pytest.importorskip("ray.cloudpickle")
    tracemalloc.start()
    try:
        chunk_count = cluster._spool_queries(job_state, worker_count=10)
        actor = cluster._JobActor(job_state.directory, None, None)
        positions = [
            row[0] for index in range(chunk_count) for row in actor.get_pending_queries(index)
        ]
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    asyncio.run(actor.close())
    assert positions == list(range(400))
    assert peak_bytes < 400 * 50_000 / 5


def test_spool_replaces_file_of_killed_run(job_state):
    cluster._spool_queries(job_state, worker_count=1)
    job_state.store_result(0, "record", is_final=True)
    cluster._spool_queries(job_state, worker_count=1)
    actor = cluster._JobActor(job_state.directory, None, None)
    _, pickled_query = actor.get_pending_queries(0)[0]
    asyncio.run(actor.close())
    assert pickle.loads(pickled_query).id == "1"


def test_actor_queues_each_result_once_and_blocks_when_full(job_state, monkeypatch):
    monkeypatch.setattr(cluster, "_MAX_QUEUED_RESULTS", 1)
    cluster._spool_queries(job_state, worker_count=1)
    actor = cluster._JobActor(job_state.directory, None, None)

    async def exchange_results():
        await actor.add_result(0, QueryResult("first"))
        await actor.add_result(0, QueryResult("duplicate"))
        blocked_call = asyncio.create_task(actor.add_result(1, QueryResult("second")))
        await asyncio.sleep(0)
        assert not blocked_call.done()
        assert await actor.take_result() == (0, QueryResult("first"))
        assert await actor.take_result() == (1, QueryResult("second"))
        assert actor.get_pending_queries(0)[0][0] == 2
        await actor.close()

    asyncio.run(exchange_results())
