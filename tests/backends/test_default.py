"""The local default, `Reranker()`, on its real models."""

import pickle

import numpy as np
import pytest

from eval.default_scores import RawScorer
from llmrank import Document, Query, Reranker, local_models
from llmrank.backends import hub
from llmrank.backends.cross_encoder.model import CrossEncoderModel
from llmrank.core.deadline import TimeBudgetExceededError
from llmrank.core.status import Status
from llmrank.stages.default import LocalDefault
from llmrank.stages.default_formula import PREFILTER_PARAMETERS, SHIPPED_PARAMETERS
from tests.backends.texts import DOCUMENTS, LATIN_SCRIPT_SAMPLES, NON_LATIN_SAMPLES, QUERY
from tests.helpers import FLAN, get_ranked_indices, make_mock_reranker

pytestmark = pytest.mark.model

RUSSIAN_QUERY, *RUSSIAN_DOCUMENTS = NON_LATIN_SAMPLES["Russian"]


@pytest.fixture(scope="module", autouse=True)
def default_ranker():
    """It also keeps the models loaded for the other rerankers in this module."""
    return Reranker()


@pytest.fixture(autouse=True)
def use_small_llm(monkeypatch):
    monkeypatch.setattr(local_models, "DEFAULT_LLM", FLAN)


def test_default_scores_english_with_only_english_encoders(default_ranker, monkeypatch):
    located_models, locate_model = set(), hub.resolve_model_directory

    def record_model(name, **options):
        located_models.add(name)
        return locate_model(name, **options)

    monkeypatch.setattr(hub, "resolve_model_directory", record_model)
    default_ranker.rerank(QUERY, DOCUMENTS)
    ranking = Reranker().rerank(QUERY, [*DOCUMENTS, " "])
    assert located_models == {
        hub.DEFAULT_CROSS_ENCODER,
        hub.DEFAULT_EMBEDDER,
        hub.SECOND_CROSS_ENCODER,
    }
    assert ranking[0].index == 2
    assert ranking[-1].index == 3
    assert ranking.usage.calls == 0
    assert ranking[0].relevance > 0.9
    assert ranking[1].relevance < 0.05
    assert not default_ranker.rerank(QUERY, DOCUMENTS[:2], min_score=0.1)
    assert not default_ranker.rerank(QUERY, [])


def test_default_reports_stored_method_names(default_ranker):
    english = default_ranker.rerank(QUERY, DOCUMENTS)
    russian = default_ranker.rerank(RUSSIAN_QUERY, RUSSIAN_DOCUMENTS)
    assert [stage.method for stage in english.stages] == ["Blend", "Refinement"]
    assert [stage.method for stage in russian.stages] == ["Multilingual"]


def test_min_score_keeps_candidates_beyond_second_pass_depth(default_ranker):
    documents = [f"Paris is the capital of France, says guide {number}." for number in range(25)]
    assert len(default_ranker.rerank(QUERY, [*documents, *DOCUMENTS[:2]], min_score=0.5)) == 25


@pytest.mark.parametrize("sentence_count", [20, 60, 600])
def test_default_finds_answer_at_end_of_long_document(default_ranker, sentence_count):
    padding = "The committee met on Tuesday and then went to lunch. " * sentence_count
    documents = ["France exports wine and cheese.", padding, padding + DOCUMENTS[2]]
    assert default_ranker.rerank(QUERY, documents)[0].index == 2


@pytest.mark.parametrize("language", NON_LATIN_SAMPLES | LATIN_SCRIPT_SAMPLES)
def test_default_ranks_other_languages_with_multilingual_model(default_ranker, language):
    query, *documents = (NON_LATIN_SAMPLES | LATIN_SCRIPT_SAMPLES)[language]
    ranking = default_ranker.rerank(query, documents)
    assert get_ranked_indices(ranking) == [1, 0]
    assert not ranking.degraded
    assert hub.MULTILINGUAL_CROSS_ENCODER in ranking.model
    if language != "emoji":
        assert ranking[0].relevance > 0.2
        assert ranking[1].relevance < 0.2


def test_default_ranks_across_languages(default_ranker):
    assert default_ranker.rerank(RUSSIAN_QUERY, DOCUMENTS)[0].index == 2
    assert default_ranker.rerank(QUERY, [*DOCUMENTS[:2], RUSSIAN_DOCUMENTS[1]])[0].index == 2


@pytest.mark.parametrize("instruction", [None, "Prefer facts."])
def test_local_fallback_ranks_russian(provider, instruction):
    provider.answer = lambda prompt: "?"
    ranker = make_mock_reranker(provider, fallback="local", instruction=instruction)
    ranking = ranker.rerank(RUSSIAN_QUERY, RUSSIAN_DOCUMENTS)
    assert get_ranked_indices(ranking) == [1, 0]
    assert ranking.status == Status.REPLACED


def test_default_prefilter_ranks_russian(provider):
    provider.answer = lambda prompt: "[1] > [2]"
    irrelevant, relevant = RUSSIAN_DOCUMENTS
    documents = [irrelevant, "У велосипеда два колеса.", "Кошки любят спать.", relevant]
    make_mock_reranker(provider, prefilter=2, method="listwise").rerank(RUSSIAN_QUERY, documents)
    assert provider.prompts[0].passages[0] == relevant


@pytest.mark.parametrize(
    "options", [{"effort": "high"}, {"method": "yes-no"}, {"instruction": "Prefer facts."}]
)
def test_default_uses_llm_when_option_requires_it(options):
    ranker = pickle.loads(pickle.dumps(Reranker(**options)))
    english = ranker.rerank(QUERY, DOCUMENTS)
    assert english[0].index == 2
    assert english.usage.calls == 3
    assert not english.degraded
    russian = ranker.rerank(RUSSIAN_QUERY, RUSSIAN_DOCUMENTS)  # flan-t5 cannot tokenize it
    assert get_ranked_indices(russian) == [1, 0]
    assert russian.degraded == ("effort" not in options)


def test_default_passes_per_query_instruction_to_llm():
    ranking = Reranker().rerank(QUERY, DOCUMENTS, instruction="Prefer facts.", trace=True)
    assert ["Prefer facts." in call.prompt for call in ranking.trace] == [True] * 3


def test_default_returns_first_pass_when_second_pass_times_out(monkeypatch):
    async def exceed_time_budget(*args):
        raise TimeBudgetExceededError("the time budget ended")

    first_pass = Reranker(effort="low").rerank(QUERY, DOCUMENTS)
    ranker = LocalDefault(banded=True)
    monkeypatch.setattr(ranker.second_pass, "score", exceed_time_budget)
    ranking = ranker.rerank(QUERY, DOCUMENTS)
    assert ranking.status == Status.UNREFINED
    assert not ranking.degraded
    assert [hit.score for hit in ranking] == [hit.score for hit in first_pass]


def test_parameters_change_scale_id_and_not_fingerprint():
    shipped, other = LocalDefault(), LocalDefault(parameters=PREFILTER_PARAMETERS)
    assert shipped.get_scale_id() != other.get_scale_id()
    assert shipped.warm_up().get_fingerprint() == other.warm_up().get_fingerprint()


def test_prefilter_has_its_own_fixed_parameters(provider):
    scale_ids = [s.get_scale_id() for s in make_mock_reranker(provider, prefilter=2).iter_stages()]
    assert LocalDefault(parameters=PREFILTER_PARAMETERS).get_scale_id() in scale_ids


def make_query(text, passages):
    documents = [Document(passage, id=f"d{index}") for index, passage in enumerate(passages)]
    return Query(id="q", text=text, documents=documents)


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        (f"Can you tell me: {QUERY}", [f"{text} {n}" for n in range(8) for text in DOCUMENTS]),
        (QUERY, [f"{text} {n}" for n in range(12) for text in DOCUMENTS]),
        (QUERY, [*DOCUMENTS, *RUSSIAN_DOCUMENTS]),
    ],
    ids=["second pass", "screening", "two languages"],
)
def test_fit_script_predicts_default_ranking(default_ranker, tmp_path, text, passages):
    signals = RawScorer(tmp_path / "scores.jsonl").score_query(make_query(text, passages))
    ranking, order = (
        default_ranker.rerank(text, passages),
        SHIPPED_PARAMETERS.compute_order(signals, True),
    )
    assert get_ranked_indices(ranking) == order.tolist()
    estimates = SHIPPED_PARAMETERS.compute_estimates(signals)[order]
    assert [hit.relevance for hit in ranking] == pytest.approx(estimates)


def test_fit_script_reuses_cached_scores(tmp_path, monkeypatch):
    query, cache_path = make_query(QUERY, DOCUMENTS), tmp_path / "scores.jsonl"
    expected = RawScorer(cache_path).score_query(query)
    monkeypatch.delattr(CrossEncoderModel, "score")
    np.testing.assert_array_equal(RawScorer(cache_path).score_query(query), expected)
