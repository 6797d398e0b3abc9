"""Recording behind the server."""

import pytest
from fastapi.testclient import TestClient

from llmrank.files import recorded_files
from llmrank.files.labels import read_labels
from tests.helpers import THREE_PASSAGES, make_mock_reranker, read_jsonl

BODY = {"query": "q", "documents": THREE_PASSAGES}


def test_shutdown_writes_queued_record(create_test_app, provider, tmp_path, monkeypatch):
    monkeypatch.setattr(recorded_files, "WRITE_DELAY_SECONDS", 60)
    app = create_test_app(make_mock_reranker(provider, record=tmp_path))
    with TestClient(app, base_url="http://localhost") as client:
        client.post("/rerank", json=BODY).raise_for_status()
    assert [len(read_jsonl(path)) for path in tmp_path.iterdir()] == [1]


@pytest.mark.parametrize("name", ["record", "record_rate"])
def test_request_cannot_change_recording(create_client, provider, tmp_path, name):
    client = create_client(make_mock_reranker(provider, record=tmp_path / "traffic"))
    client.post("/rerank", json=BODY | {name: {"record": str(tmp_path / "other")}.get(name, 0)})
    assert len(list(read_labels(tmp_path / "traffic"))) == 1
    assert not (tmp_path / "other").exists()
