"""A calibrated reranker behind the server."""

import pytest

from llmrank import Reranker, calibrate
from tests.calibration.helpers import PASSAGES, RelevanceScorer, make_judged_queries


@pytest.fixture(scope="module")
def calibration():
    """A worth of 7 or more is relevant."""
    return calibrate(Reranker(RelevanceScorer(scale=0.01)), *make_judged_queries())


@pytest.mark.parametrize("key", ["documents", "texts"])
def test_min_score_applies_to_calibrated_scores(create_client, calibration, key):
    client = create_client(Reranker(RelevanceScorer(scale=0.01), calibration=calibration))
    body = client.post("/rerank", json={"query": "q", key: PASSAGES, "min_score": 0.5}).json()
    results = body if key == "texts" else body["results"]
    assert [PASSAGES[result["index"]] for result in results] == ["worth 9", "worth 8", "worth 7"]
