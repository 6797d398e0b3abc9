"""Which models `warm_up` loads, and how a query that cannot wait ranks without the others."""

import huggingface_hub
import pytest

from eval.provider import MockError
from llmrank import Reranker, RerankError, local_models
from tests.backends.texts import DOCUMENTS, LATIN_SCRIPT_SAMPLES, NON_LATIN_SAMPLES, QUERY
from tests.helpers import FLAN, make_mock_reranker

pytestmark = pytest.mark.model

GERMAN_QUERY, *GERMAN_DOCUMENTS = LATIN_SCRIPT_SAMPLES["German"]
RUSSIAN_QUERY, *RUSSIAN_DOCUMENTS = NON_LATIN_SAMPLES["Russian"]
TIME_BUDGET = 60


@pytest.fixture(scope="module", autouse=True)
def keep_models_loaded():
    yield (ranker := Reranker().warm_up())
    del ranker


@pytest.fixture
def hide_models(monkeypatch):
    """Return a function that makes models unavailable, and returns the list of their downloads."""
    snapshot_download = huggingface_hub.snapshot_download

    def hide(*name_parts):
        downloads = []

        def download_snapshot(name, **options):
            if not any(part in name for part in name_parts):
                return snapshot_download(name, **options)
            if not options.get("local_files_only"):
                downloads.append(name)
            raise FileNotFoundError(name)

        monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
        return downloads

    return hide


@pytest.fixture
def create_failing_reranker(provider):
    provider.answer = lambda prompt: MockError(503, "unavailable")
    return lambda **options: make_mock_reranker(provider, fallback="local", retries=0, **options)


@pytest.mark.parametrize("time_budget", [None, TIME_BUDGET])
def test_warmed_fallback_reports_unapplied_instruction(
    create_failing_reranker, hide_models, time_budget
):
    downloads = hide_models("flan-t5")
    ranker = create_failing_reranker(time_budget=time_budget, min_score=0.5).warm_up()
    ranking = ranker.rerank(QUERY, DOCUMENTS, instruction="Prefer facts.")
    assert [hit.index for hit in ranking] == [2]
    assert "`instruction` was not applied" in ranking.problems[1]
    assert downloads == []


def test_warmed_fallback_ranks_german_with_no_download(create_failing_reranker, hide_models):
    ranker = create_failing_reranker(time_budget=TIME_BUDGET).warm_up()
    hide_models("mmarco")
    assert ranker.rerank(GERMAN_QUERY, GERMAN_DOCUMENTS).method == "Multilingual"


def test_time_budget_skips_llm_that_is_not_downloaded(hide_models):
    downloads = hide_models("flan-t5")
    ranking = Reranker().rerank(QUERY, DOCUMENTS, instruction="Be brief.", time_budget=TIME_BUDGET)
    assert ranking[0].index == 2
    assert ranking.degraded
    assert downloads == []


def test_warmed_default_reports_instruction_that_needs_download(hide_models):
    downloads = hide_models("flan-t5")
    ranking = Reranker().warm_up().rerank(QUERY, DOCUMENTS, instruction="Prefer facts.")
    assert downloads == []
    assert ranking[0].index == 2
    assert ranking.degraded
    assert "build the reranker with an `instruction`" in ranking.problems[0]


def test_warmed_default_applies_instruction_with_downloaded_llm(monkeypatch):
    monkeypatch.setattr(local_models, "DEFAULT_LLM", FLAN)
    Reranker(FLAN).warm_up()
    ranking = Reranker().warm_up().rerank(QUERY, DOCUMENTS, instruction="Prefer facts.")
    assert ranking.usage.calls == len(DOCUMENTS)


def test_query_does_not_repeat_download_that_failed_in_warm_up(hide_models):
    downloads = hide_models("mmarco")
    ranker = Reranker().warm_up()
    downloads.clear()
    assert ranker.rerank(GERMAN_QUERY, GERMAN_DOCUMENTS).degraded
    assert downloads == []


def test_time_budget_leaves_german_to_english_models(hide_models):
    downloads = hide_models("mmarco")
    ranking = Reranker().rerank(GERMAN_QUERY, GERMAN_DOCUMENTS, time_budget=TIME_BUDGET)
    assert ranking[0].index == 1
    assert ranking.degraded
    assert downloads == []


def test_unreadable_document_is_unjudged_without_multilingual_model(hide_models):
    hide_models("mmarco")
    ranking = Reranker().warm_up().rerank(QUERY, [RUSSIAN_DOCUMENTS[1], *DOCUMENTS])
    assert ranking[-1].index == 0
    assert ranking[-1].relevance is None
    assert ranking.degraded


def test_unreadable_query_fails_without_download_under_time_budget(hide_models):
    downloads = hide_models("mmarco")
    with pytest.raises(RerankError, match="warm_up"):
        Reranker().rerank(RUSSIAN_QUERY, RUSSIAN_DOCUMENTS, time_budget=TIME_BUDGET)
    assert downloads == []


def test_llm_never_reads_foreign_document(monkeypatch):
    monkeypatch.setattr(local_models, "DEFAULT_LLM", FLAN)
    ranker = Reranker(instruction="Prefer facts.", trace=True)
    irrelevant, relevant = (ranker.rerank(QUERY, [text, *DOCUMENTS]) for text in RUSSIAN_DOCUMENTS)
    assert len(irrelevant.trace) == len(DOCUMENTS)
    assert not irrelevant.degraded
    assert len(relevant.trace) == 0
    assert relevant.degraded
