"""`Reranker(calibration=...)`: its scores, thresholds, grades and identity."""

import pickle
import shutil

import pytest

from eval.provider import MockError, MockProviderServer
from llmrank import Boost, Cascade, InputError, Reranker, calibrate, compare, label, rerank_file
from llmrank.core.fingerprint import Fingerprint
from llmrank.stages.default_llm import WithLocalLLM
from llmrank.stages.identity import compute_identity
from tests.calibration.helpers import PASSAGES, RelevanceScorer, get_relevances, make_judged_queries
from tests.helpers import (
    answer_with_relevance_grades,
    make_mock_reranker,
    parse_relevance,
    read_jsonl,
)

QRELS, QUERIES = make_judged_queries(6)


@pytest.fixture(scope="module")
def calibration():
    return calibrate(RelevanceScorer(), QRELS, QUERIES)


@pytest.fixture(scope="module")
def llm_calibration():
    """It is fitted through another server than any test's, to grades from 0 to 4."""
    with MockProviderServer(answer_with_relevance_grades) as server:
        judged_queries = make_judged_queries(6, lambda relevance: max(relevance - 5, 0))
        return calibrate(make_mock_reranker(server), *judged_queries, min_grade=2)


@pytest.fixture
def llm(provider, llm_calibration):
    provider.answer = answer_with_relevance_grades
    return make_mock_reranker(provider, calibration=llm_calibration)


def get_estimates(ranking):
    return [hit.relevance for hit in ranking]


def test_calibration_changes_estimates_and_keeps_order(calibration):
    ranking = Reranker(RelevanceScorer(), calibration=calibration).rerank("q", PASSAGES)
    assert get_relevances(ranking) == [9, 8, 7, 5, 3, 1, 0]
    assert [hit.relevance > 0.5 for hit in ranking] == [True] * 3 + [False] * 4
    assert [hit.score for hit in ranking] == pytest.approx(get_estimates(ranking))


def test_empty_document_keeps_zero_estimate(calibration):
    ranking = Reranker(RelevanceScorer(), calibration=calibration).rerank("q", ["", "worth 0"])
    assert ranking[-1].relevance == 0


@pytest.mark.parametrize("scale", [0.001, 1000])
def test_scorer_without_logits_serves_threshold_once_calibrated(scale):
    scorer = RelevanceScorer(scale=scale, calibrated=False)
    ranker = Reranker(scorer, calibration=calibrate(scorer, QRELS, QUERIES))
    assert get_relevances(ranker.rerank("q", PASSAGES, min_score=0.5)) == [9, 8, 7]
    assert get_relevances(ranker.rerank("q", ["worth 1", "worth 2"], min_score=0.5)) == []
    assert ranker.rerank("q", PASSAGES).score_kind == "relevance"


def test_raw_scores_are_calibrated_behind_prefilter():
    options = {"prefilter": 5, "prefilter_model": RelevanceScorer("first")}
    scorer = RelevanceScorer(calibrated=False)
    calibration = calibrate(Reranker(scorer, **options), QRELS, QUERIES)
    ranker = Reranker(scorer, calibration=calibration, **options)
    assert get_relevances(ranker.rerank("q", ["", *PASSAGES], min_score=0.5)) == [9, 8, 7]


def test_order_only_reranker_is_calibrated_by_rank(provider):
    calibration = calibrate(make_mock_reranker(provider, method="listwise"), QRELS, QUERIES)
    ranker = make_mock_reranker(provider, method="listwise", calibration=calibration)
    ranking = ranker.rerank("q", [f"worth {relevance}" for relevance in range(5)], min_score=0.5)
    assert get_relevances(ranking) == [4, 3, 2]
    assert ranking.score_kind == "rank"
    assert "only orders its results" in calibration.notes[0]


def test_rerank_api_is_calibrated(provider):
    provider.answer = lambda request: {
        "results": [
            {"index": index, "relevance_score": parse_relevance(text) / 1000}
            for index, text in enumerate(request.body["documents"])
        ]
    }
    calibration = calibrate(make_mock_reranker(provider, "cohere:rerank"), QRELS, QUERIES)
    ranker = make_mock_reranker(provider, "cohere:rerank", calibration=calibration)
    assert calibration.score_source == "estimate"
    assert get_relevances(ranker.rerank("q", PASSAGES, min_score=0.5)) == [9, 8, 7]


def test_later_cascade_stage_reads_only_calibrated_passing_documents(provider):
    cascade = Cascade([RelevanceScorer(), make_mock_reranker(provider, method="listwise")])
    ranker = Reranker(cascade, calibration=calibrate(cascade, QRELS, QUERIES), trace=True)
    ranking = ranker.rerank("q", PASSAGES, min_score=0.5)
    assert ranking.trace[0].prompt.count("worth") == 3


def test_boost_multiplies_calibrated_estimate():
    cascade = Cascade([RelevanceScorer(), Boost(lambda document: 0.5)])
    ranker = Reranker(cascade, calibration=calibrate(cascade, QRELS, QUERIES))
    hit = ranker.rerank("q", PASSAGES)[0]
    assert hit.score == pytest.approx(hit.relevance / 2)


def test_llm_is_asked_for_grades_that_reach_calibrated_threshold(llm):
    ranking = llm.rerank("q", PASSAGES, min_score=0.5, trace=True)
    assert get_relevances(ranking) == [9, 8, 7]
    assert "Leave out grades below 7." in ranking.trace[0].prompt


def test_threshold_equal_to_estimate_keeps_hit(llm):
    threshold = llm.rerank("q", PASSAGES)[2].relevance
    assert get_relevances(llm.rerank("q", PASSAGES, min_score=threshold)) == [9, 8, 7]


@pytest.mark.parametrize("subqueries", [None, ["a", "b"]])
def test_hit_keeps_models_own_grade(llm, subqueries):
    ranking = llm.rerank("q", PASSAGES, subqueries=subqueries)
    assert [hit.grade for hit in ranking] == [3, 3, 2, 2, 1, 0, 0]


def test_labels_have_grades_on_human_scale(llm, tmp_path):
    label(llm, [("q", PASSAGES)], tmp_path / "labels.jsonl")
    [record] = read_jsonl(tmp_path / "labels.jsonl")
    assert [candidate["grade"] for candidate in record["candidates"]] == [4, 3, 2, 0, 0, 0, 0]
    assert record["max_grade"] == 4


def test_comparison_has_grades_on_human_scale(llm):
    pytest.importorskip("pandas")
    table = compare({}, None, QUERIES[:2], judge=llm)
    expected = {f"d{relevance}": max(relevance - 5, 0) for relevance in range(10)}
    assert table.results.grades.merged["q0"] == expected


def test_judge_keeps_own_grades_if_they_agree(provider):
    provider.answer = answer_with_relevance_grades
    judged_queries = make_judged_queries(6, lambda relevance: round(relevance / 3))
    calibration = calibrate(make_mock_reranker(provider), *judged_queries)
    assert "use its own grades" in calibration.notes[-1]


@pytest.mark.parametrize("is_nested", [False, True])
def test_fallback_scores_are_not_calibrated(provider, llm_calibration, is_nested):
    provider.answer = lambda prompt: MockError(400)
    options = {} if is_nested else {"calibration": llm_calibration}
    ranker = make_mock_reranker(provider, fallback=RelevanceScorer(), **options)
    if is_nested:
        ranker = Reranker(ranker, calibration=llm_calibration)
    expected = get_estimates(RelevanceScorer().rerank("q", PASSAGES))
    assert get_estimates(ranker.rerank("q", PASSAGES)) == expected


def test_first_stage_is_not_calibrated_if_local_llm_is_skipped(llm, monkeypatch):
    async def select_english(stage, context, first):
        return None if context.query == "foreign" else (first, 10)

    monkeypatch.setattr(WithLocalLLM, "_select_english", select_english)
    stage = WithLocalLLM(RelevanceScorer(), llm, depth=10, always=True, required=True)
    ranker = Reranker(stage, calibration=calibrate(stage, QRELS, QUERIES))
    expected = get_estimates(RelevanceScorer().rerank("q", PASSAGES))
    assert get_estimates(ranker.rerank("foreign", PASSAGES)) == expected


def test_other_model_is_refused_at_construction(calibration):
    with pytest.raises(InputError, match="fitted to worth, and does not apply to openai:other"):
        Reranker("openai:other", calibration=calibration)


@pytest.mark.parametrize("options", [{"method": "grade"}, {"reasoning": "high"}])
def test_other_settings_are_refused_before_any_call(provider, llm_calibration, options):
    ranker = make_mock_reranker(provider, calibration=llm_calibration, **options)
    with pytest.raises(InputError, match="fitted to openai:gpt-6-luna by GradedHeats"):
        ranker.rerank("q", PASSAGES)
    assert provider.prompts == []


def test_other_scale_id_is_refused(calibration):
    scorer = RelevanceScorer()
    scorer.get_scale_id = lambda: "refitted"
    with pytest.raises(InputError, match="worth with other settings"):
        Reranker(scorer, calibration=calibration).warm_up()


def test_options_that_keep_scores_are_accepted(provider, llm, llm_calibration):
    fallback = RelevanceScorer()
    fallback.get_scale_id = lambda: "any"
    options = {"min_score": 0.5, "time_budget": 60, "cache": True, "concurrency": 2}
    options |= {"deduplicate": True, "subqueries": ["a"], "fallback": fallback, "api_key": "k"}
    inner = make_mock_reranker(provider, evidence=True, max_context_tokens=99, **options)
    ranker = Reranker(inner, calibration=llm_calibration, evidence=False)
    identity = compute_identity(ranker.config.model, ranker.default_options)
    assert identity == llm_calibration.reranker


class DirectoryScorer(RelevanceScorer):
    """Has the fingerprint of a cross-encoder in `directory` that runs on `backend`."""

    def __init__(self, directory, backend):
        super().__init__(f"cross-encoder:{directory}")
        self._parameters = {"name": self.name, "checkpoint": str(directory), "backend": backend}

    def get_fingerprint(self):
        return Fingerprint("cross-encoder", self._parameters)


def test_model_directory_is_identified_by_weights(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "model.safetensors").write_text("weights")
    calibration = calibrate(DirectoryScorer(tmp_path / "a", "onnx"), QRELS, QUERIES)
    copy = DirectoryScorer(shutil.copytree(tmp_path / "a", tmp_path / "b"), "torch")
    Reranker(copy, calibration=calibration).warm_up()
    (tmp_path / "b" / "model.safetensors").write_text("retrained")
    with pytest.raises(InputError, match="does not apply"):
        Reranker(copy, calibration=calibration).warm_up()


def test_unnamed_scorer_is_identified_by_class():
    calibration = calibrate(RelevanceScorer("scorer"), QRELS, QUERIES)
    assert Reranker(RelevanceScorer("scorer"), calibration=calibration).rerank("q", PASSAGES)
    with pytest.raises(InputError, match="fitted to RelevanceScorer, .* apply to Other"):
        Reranker(type("Other", (RelevanceScorer,), {})("scorer"), calibration=calibration)


def test_other_instruction_is_refused(llm):
    with pytest.raises(InputError, match="instruction='Prefer new ones.' changes what is relevant"):
        llm.rerank("q", PASSAGES, instruction="Prefer new ones.")


def test_fitted_instruction_is_accepted(provider):
    provider.answer = answer_with_relevance_grades
    calibration = calibrate(make_mock_reranker(provider, instruction="Be strict."), QRELS, QUERIES)
    ranker = make_mock_reranker(provider, instruction="Be strict.", calibration=calibration)
    assert get_relevances(ranker.rerank("q", PASSAGES, min_score=0.5)) == [9, 8, 7]


def test_other_fields_warn_once(llm, caplog):
    for _ in range(2):
        llm.rerank("q", [{"body": "worth 3"}], fields=["body"])
    assert caplog.text.count("fitted with other `fields`") == 1


def test_recalibration_ignores_earlier_calibration(calibration):
    again = calibrate(Reranker(RelevanceScorer(), calibration=calibration), QRELS, QUERIES)
    assert again.curve == calibration.curve
    assert again.reranker == calibration.reranker


def test_pickle_does_not_need_file(calibration, tmp_path):
    calibration.save(path := tmp_path / "calibration.json")
    ranker = Reranker(RelevanceScorer(), calibration=path)
    path.unlink()
    restored = pickle.loads(pickle.dumps(ranker))
    assert restored.rerank("q", PASSAGES) == ranker.rerank("q", PASSAGES)


def test_job_key_follows_content_of_file(calibration, tmp_path):
    def count_resumed_queries(calibration, file_name):
        calibration.save(tmp_path / file_name)
        ranker = Reranker(RelevanceScorer(), calibration=tmp_path / file_name)
        return rerank_file(ranker, QUERIES, tmp_path / "out.jsonl").resumed

    other = calibrate(
        RelevanceScorer(), *make_judged_queries(6, lambda relevance: int(relevance > 2))
    )
    count_resumed_queries(calibration, "a.json")
    assert count_resumed_queries(calibration, "b.json") == len(QUERIES)
    assert count_resumed_queries(other, "b.json") == 0
