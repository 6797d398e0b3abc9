"""Models that were used before a fork, as under `gunicorn --preload`."""

import multiprocessing
import os

import pytest
import torch

from llmrank import Reranker
from llmrank.core.threads import start_thread
from llmrank.stages.embedding import MMR, ColBERT
from tests.backends.texts import DOCUMENTS, QUERY
from tests.helpers import FLAN, MINILM

pytestmark = pytest.mark.model

RERANKER_FACTORIES = {
    "cross-encoder": lambda: Reranker(MINILM),
    "flan-t5": lambda: Reranker(FLAN, method="yes-no"),
    "ColBERT": ColBERT,
    "MMR": MMR,
}
inherited_state = {}


def rerank_query(query):
    ranking = inherited_state["ranker"].rerank(query, [*DOCUMENTS, f"All about {query}."])
    return [(hit.index, hit.score) for hit in ranking]


def get_torch_thread_count():
    return start_thread(torch.get_num_threads).result()  # models run in worker threads


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.parametrize("name", RERANKER_FACTORIES)
def test_forked_child_reproduces_parent_scores(name, monkeypatch, request):
    """The scores are exactly equal at equal thread counts.

    A child uses one torch thread, and no BLAS library guarantees the same rounding for another
    count. So the parent runs on its thread pool before the fork, and on the child's count after.
    """
    monkeypatch.setitem(inherited_state, "ranker", RERANKER_FACTORIES[name]())
    queries = [QUERY, "yellow fruit", "how a bike moves", "pedals"]
    rerank_query("a first query")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        child_results = pool.map_async(rerank_query, queries).get(120)
        child_thread_count = pool.apply(get_torch_thread_count)
    if "OMP_NUM_THREADS" not in os.environ:
        assert child_thread_count == 1
    parent_thread_count = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(parent_thread_count))
    torch.set_num_threads(child_thread_count)
    assert child_results == list(map(rerank_query, queries))
