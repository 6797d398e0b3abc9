"""What the local default skips on long lists, long documents and long queries."""

import random
from dataclasses import replace

import numpy as np
import pytest

from llmrank import Document, Reranker
from llmrank.core.deadline import TimeBudgetExceededError
from llmrank.core.loop import run_blocking
from llmrank.core.status import Status
from llmrank.stages.default import LocalDefault
from tests.backends.texts import QUERY
from tests.helpers import make_mock_reranker

pytestmark = pytest.mark.model

RELEVANT = [f"Paris is the capital of France, says guide {number}." for number in range(12)]
IRRELEVANT = [f"Platform {number} is closed for repairs." for number in range(20)]
PASSAGES = [*IRRELEVANT, *RELEVANT]


@pytest.fixture(scope="module")
def stage():
    return LocalDefault(banded=True, screen=True).warm_up()


def collect_signals(stage, passages, query=QUERY, **changes):
    context = replace(stage.create_submission(query, passages).context, **changes)
    return run_blocking(stage.collect_signals(context))[1]


def find_scored(values):
    return np.flatnonzero(~np.isnan(values)).tolist()


def test_larger_models_skip_documents_that_screening_rejects(stage):
    signals = collect_signals(stage, PASSAGES)
    assert find_scored(signals.screening_logits) == list(range(32))
    assert find_scored(signals.first_logits) == list(range(20, 32))
    assert find_scored(signals.second_logits) == list(range(20, 32))
    assert find_scored(signals.similarities) == []


@pytest.mark.parametrize("effort", ["low", "medium"])
def test_screened_documents_have_estimates_in_any_input_order(stage, effort):
    ranker = Reranker(effort=effort)
    ranking = ranker.rerank(QUERY, PASSAGES)
    shuffled = ranker.rerank(QUERY, random.Random(0).sample(PASSAGES, len(PASSAGES)))
    assert ranking.method.startswith("Screening > Rescoring")
    assert ranking.status == Status.COMPLETE
    assert {hit.text for hit in ranking if hit.relevance > 0.8} == set(RELEVANT)
    assert {hit.text for hit in ranking if hit.relevance < 0.05} == set(IRRELEVANT)
    assert {h.text: h.relevance for h in shuffled} == {h.text: h.relevance for h in ranking}


@pytest.mark.parametrize(
    ("passages", "changes"),
    [
        (PASSAGES[:29], {}),
        (PASSAGES[-20:], {}),
        (PASSAGES, {"top_k": 13}),
        (PASSAGES, {"ranks_all": True}),
        (PASSAGES, {"query": f"{QUERY} " * 5}),
        ([Document(text, is_tool=True) for text in PASSAGES], {}),
    ],
    ids=["nine relevant", "short list", "larger top_k", "labels", "long query", "tools"],
)
def test_first_pass_scores_every_document_unless_screening_fills_the_top(stage, passages, changes):
    signals = collect_signals(stage, passages, **changes)
    assert find_scored(signals.first_logits) == list(range(len(passages)))
    assert find_scored(signals.similarities) == list(range(len(passages)))


def test_prefilter_does_not_screen(provider):
    provider.answer = lambda prompt: "[1] > [2]"
    ranking = make_mock_reranker(provider, prefilter=2, method="listwise").rerank(QUERY, PASSAGES)
    assert [report.method for report in ranking.stages[:-1]] == ["Blend"]


def test_screening_ranks_when_first_pass_exceeds_time_budget(stage, monkeypatch):
    async def exceed_time_budget(*args):
        raise TimeBudgetExceededError("the time budget ended")

    monkeypatch.setattr(stage._rescoring_pass, "score", exceed_time_budget)
    ranking = stage.rerank(QUERY, PASSAGES)
    assert {hit.text for hit in ranking[:12]} == set(RELEVANT)
    assert ranking.status == Status.OUT_OF_TIME
    assert ranking.degraded


def test_long_query_gets_no_second_pass(stage):
    assert stage.rerank(f"{QUERY} " * 10, RELEVANT[:2]).method == "Blend"


def test_long_passages_get_a_second_pass_unless_screening_fills_the_top(stage):
    passages = [f"{text} " * 12 for text in PASSAGES]
    assert stage.rerank(QUERY, passages).method == "Screening > Rescoring"
    assert stage.rerank(QUERY, passages[:22]).method == "Screening > Blend > Refinement"
