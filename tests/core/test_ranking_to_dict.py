"""`Ranking.to_dict` gives strict JSON data, whatever the documents' metadata holds."""

import json
from datetime import date
from math import nan
from uuid import UUID

import numpy as np

from tests.helpers import fail_on_text, make_mock_reranker


def round_trip(ranking):
    return json.loads(json.dumps(ranking.to_dict(), allow_nan=False))


def test_to_dict_converts_ids_and_metadata(provider):
    metadata = {"day": date(2020, 1, 2), "price": nan, 3: np.arange(2), "tags": {"a": ("b",)}}
    ranking = make_mock_reranker(provider).rerank(
        "q", [{"id": UUID(int=1), "text": "worth 99", **metadata}]
    )
    hit = round_trip(ranking)["hits"][0]
    assert hit["id"] == "00000000-0000-0000-0000-000000000001"
    assert hit["metadata"] == {
        "day": "2020-01-02",
        "price": None,
        "3": [0, 1],
        "tags": {"a": ["b"]},
    }
    assert hit["score"] == ranking[0].score


def test_to_dict_equals_its_json_round_trip(provider):
    ranking = make_mock_reranker(provider).rerank("worth", ["worth 99"], evidence=False)
    assert round_trip(ranking) == ranking.to_dict()


def test_to_dict_reports_a_failure(provider):
    provider.answer = fail_on_text("worth")
    ranking = make_mock_reranker(provider, on_error="keep").rerank("q", ["worth 1", "worth 2"])
    values = round_trip(ranking)
    assert values["status"] == "lost"
    assert values["degraded"] is True
    assert values["hits"][0]["judged"] is False
