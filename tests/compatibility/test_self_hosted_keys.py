"""What commit 7744885 stored for self-hosted servers: discovered contexts in keys, and scores."""

import json
import sqlite3
from contextlib import closing

import pytest

from llmrank import Reranker, compare, rerank_file
from llmrank.core.answer_cache import AnswerCache
from llmrank.core.keys import compute_answer_key
from llmrank.core.operations import ScoreRequest
from tests.compatibility.samples import FORMAT_2, restore_sample, scenarios

DOCUMENTS = [{"id": "a", "text": "worth 3"}, {"id": "b", "text": "worth 90"}]
QUERIES = [{"qid": "1", "query": "question", "candidates": DOCUMENTS}]
# Recorded with that commit, by the context length that Ollama reported.
RESULT_KEYS = {
    4096: "e395ca00d6e806513c8464debfce2c4d33840334fc554488c27031e3d3d340b7",
    5000: "c1c6c87f1930389d6fa5428b385c0f1c33b57a1d534c7cfb13aef7ddbf2015e1",
    32_768: "fc3037c7dafc297d83c3a67d1511434554c2f95e41d60ad1c3fd042ac90130d8",
}
GRADES_AT_32_768 = {
    "59ed0da4a68df5da7b7d87689ce43f840a193bb6130d8853c638fc4ad09bc1f9": "3",
    "e8cde6c80e10ffc733e0e5758b34a5668cdf2a5da93cf17f3250a551af7844b9": "1",
}


def create_ollama_reranker(server, monkeypatch, context):
    loaded_models = {"models": [{"name": "m:latest", "context_length": context}]}
    monkeypatch.setattr(server, "static_responses", {"/api/ps": loaded_models})
    return Reranker("ollama:m", base_url=scenarios.BASE_URL)


@pytest.mark.parametrize(
    ("stored_context", "current_context"), [(4096, 32_768), (32_768, 4096), (5000, 5000)]
)
def test_job_keyed_by_discovered_context_resumes(
    server, monkeypatch, tmp_path, stored_context, current_context
):
    output_path = tmp_path / "rerank.strategy-graded.jsonl"
    directory = restore_sample(FORMAT_2 / "jobs" / f"{output_path.name}.job", tmp_path)
    with closing(sqlite3.connect(directory / "state.sqlite")) as database, database:
        database.execute(
            "UPDATE results SET key = ?, record = json_set(record, "
            "'$.order', json('[1, 0]'), '$.scores', json('[0.9, 0.2]'))",
            [bytes.fromhex(RESULT_KEYS[stored_context])],
        )
    reranker = create_ollama_reranker(server, monkeypatch, current_context)
    assert rerank_file(reranker, QUERIES, output_path).resumed == 1


def test_grades_keyed_by_discovered_context_are_reused(server, monkeypatch):
    with closing(AnswerCache()) as cache:
        for key, grade in GRADES_AT_32_768.items():
            cache.put(key, "ollama:m", grade)
    judge = create_ollama_reranker(server, monkeypatch, 4096)
    compare({"first": {"1": ["a", "b"]}}, None, QUERIES, judge=judge)
    assert server.calls == 0


@pytest.mark.parametrize(
    ("host", "expected_identity"),
    [("0.0.0.0", "ollama:m 5c8f709fed9075b8"), ("gpu.test:8000", "ollama:m 119bf8aa1f0cbf6f")],
)
def test_ollama_host_keeps_its_identity(monkeypatch, host, expected_identity):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert Reranker("ollama:m").get_clients()[0].client.identity == expected_identity


@pytest.mark.parametrize(
    ("model", "stored_fields", "expected_scores"),
    [
        ("llamacpp:qwen3-reranker", {"text": "[0.9, 0.1]", "scale": "logit"}, [0.9, 0.1]),
        ("llamacpp:m", {"text": "[2, -2]", "scale": "logit"}, [0.881, 0.119]),
        ("cohere:m", {"text": "[2, -2]"}, [0.881, 0.119]),
    ],
)
def test_cached_scores_are_read_on_the_models_scale(server, model, stored_fields, expected_scores):
    reranker = Reranker(model, method="rerank", base_url=scenarios.BASE_URL, cache=True)
    identity = reranker.get_clients()[0].client.identity
    with closing(AnswerCache()) as cache:
        key = compute_answer_key(identity, ScoreRequest("q", ("a", "b")))
        cache.put(key, model, json.dumps(stored_fields))
    scores = [hit.score for hit in reranker.rerank("q", ["a", "b"])]
    assert scores == pytest.approx(expected_scores, abs=1e-3)
