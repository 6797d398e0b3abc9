"""When the models of evidence are loaded, and what a ranking reports if they are not."""

import asyncio
import pickle
from math import nan

import pytest

from llmrank import FatalError, Reranker
from llmrank.backends import hub
from llmrank.core.status import Status
from llmrank.core.tokens import HeuristicTokenizer
from llmrank.stages import evidence_scorer
from llmrank.stages.base import Stage
from tests.evidence.samples import PARIS, TRIVIA, InputOrder

QUERY = "What is the capital of France?"
MODEL_CHOICE = "Dogs are loyal animals."


class FakeEncoder(Stage):
    """Prefers `MODEL_CHOICE`, and records its loads and its inputs."""

    def __init__(self, name, device):
        self.name, self.model = name, self

    async def prepare(self):
        self.loaded_names.add(self.name)

    async def load_tokenizer(self):
        return HeuristicTokenizer()

    async def score(self, query, texts, usage):
        self.inputs.extend(texts)
        return [20.0 if text == MODEL_CHOICE else -20.0 for text in texts]


@pytest.fixture(autouse=True)
def fake_models(monkeypatch):
    async def find_foreign_documents(context, load_tokenizer):
        return {i for i, document in enumerate(context.documents) if not document.text.isascii()}

    monkeypatch.setattr(FakeEncoder, "loaded_names", set(), raising=False)
    monkeypatch.setattr(FakeEncoder, "inputs", [], raising=False)
    monkeypatch.setattr(evidence_scorer, "CrossEncoder", FakeEncoder)
    monkeypatch.setattr(evidence_scorer, "find_foreign_documents", find_foreign_documents)
    monkeypatch.setattr(evidence_scorer, "load_language_detector", lambda: None)
    monkeypatch.setattr(evidence_scorer, "require_extra", lambda *names: None)
    monkeypatch.setattr(hub, "is_downloaded", lambda name: False)


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        (QUERY, TRIVIA, hub.DEFAULT_CROSS_ENCODER),
        ("猫在哪里", "猫。", hub.MULTILINGUAL_CROSS_ENCODER),
    ],
)
def test_query_loads_only_model_of_its_language(query, text, expected):
    InputOrder().rerank(query, [text], evidence=True)
    assert FakeEncoder.loaded_names == {expected}


def test_warm_up_loads_both_models_for_default_evidence():
    ranker = Reranker(InputOrder(), evidence=True).warm_up()
    assert FakeEncoder.loaded_names == {hub.DEFAULT_CROSS_ENCODER, hub.MULTILINGUAL_CROSS_ENCODER}
    assert ranker.rerank(QUERY, [TRIVIA])[0].excerpt == MODEL_CHOICE


@pytest.mark.parametrize("is_warmed_up", [True, False])
def test_no_download_after_warm_up_or_under_time_budget(is_warmed_up):
    ranker, time_budget = (InputOrder().warm_up(), None) if is_warmed_up else (InputOrder(), 300)
    ranking = ranker.rerank(QUERY, [TRIVIA], evidence=True, time_budget=time_budget)
    assert FakeEncoder.loaded_names == set()
    assert ranking[0].excerpt == PARIS
    assert ranking.status is Status.REPLACED
    assert "build the reranker with evidence=True" in ranking.problems[0]


@pytest.mark.parametrize("method", ["prepare", "score"])
def test_model_failure_gives_degraded_word_overlap(monkeypatch, method):
    async def fail_to_load(self):
        raise FatalError("no network")

    async def score_nan(self, query, texts, usage):
        return [nan] * len(texts)

    monkeypatch.setattr(FakeEncoder, method, fail_to_load if method == "prepare" else score_nan)
    ranking = InputOrder().rerank(QUERY, [TRIVIA], evidence=True)
    assert ranking[0].excerpt == PARIS
    assert ranking.degraded


def test_time_budget_ends_scoring_and_keeps_word_overlap(monkeypatch):
    monkeypatch.setattr(FakeEncoder, "score", lambda *arguments: asyncio.Event().wait())
    ranker = Reranker(InputOrder(), evidence=True).warm_up()
    ranking = ranker.rerank(QUERY, [TRIVIA], time_budget=2)
    assert ranking[0].excerpt == PARIS
    assert ranking.status is Status.UNREFINED
    assert "word overlap" in ranking.problems[0]


def test_hits_after_time_budget_get_first_words():
    ranker = Reranker(InputOrder(), on_error="keep")
    ranking = ranker.rerank(QUERY, [TRIVIA] * 25, evidence=True, time_budget=1e-9)
    assert [hit.excerpt for hit in ranking] == [PARIS] * 20 + [TRIVIA] * 5
    assert any("the last 5 hits" in problem for problem in ranking.problems)


def test_model_inputs_are_bounded():
    documents = [" ".join(f"Fact {i} of text {j} holds." for i in range(50)) for j in range(40)]
    ranking = InputOrder().rerank(QUERY, documents, evidence=True)
    assert len(FakeEncoder.inputs) == 1050
    assert all(hit.excerpt for hit in ranking)


def test_used_stage_can_be_pickled():
    ranker = InputOrder()
    ranker.rerank(QUERY, [TRIVIA], evidence=True)
    restored = pickle.loads(pickle.dumps(ranker))
    assert restored.rerank(QUERY, [TRIVIA], evidence=True)[0].excerpt == MODEL_CHOICE
