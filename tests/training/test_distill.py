"""`distill` on a tiny model: the verdict, and which model the output directory keeps."""

import os
import random
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from llmrank import InputError, Reranker, calibrate, distill
from tests.training.color_task import compute_relevance, make_labels, make_qrels, make_queries

pytestmark = pytest.mark.model

FORMAT_1 = Path(__file__).parents[1] / "format-1"
PASSAGES = ["a blue hat", "a red hat", "a pink hat"]


@pytest.fixture
def proven_student(training_options, tmp_path_factory):
    """The result of a run that is significantly better against qrels. Copy its directory.

    The directory is shared, so only the first use trains. The fixture has function scope so that it
    runs with the isolated cache directory.
    """
    output_directory = tmp_path_factory.getbasetemp() / "proven-student"
    return distill(make_labels(), output_directory, qrels=make_qrels(), **training_options)


def compute_inverted_relevance(text):
    return 1 - compute_relevance(text)


def make_random_scorer(seed):
    rng = random.Random(seed)
    return lambda text: rng.randrange(4) / 3


def rank_passages(model_directory, query="which hat is best", passages=PASSAGES):
    ranking = Reranker(f"cross-encoder:{model_directory}").rerank(query, passages)
    return [hit.index for hit in ranking]


def read_weights(model_directory):
    return (model_directory / "model.safetensors").read_bytes()


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_distill_recommends_and_saves_improved_student(training_options, tmp_path):
    from sentence_transformers import CrossEncoder

    result = distill(make_labels(), tmp_path / "student", **training_options)
    assert result.verdict == "better"
    assert result.basis == "agreement"
    assert result.recommended
    assert 0 < result.difference.low < result.difference.gain < result.difference.high
    assert result.difference.gain == pytest.approx(result.student_score - result.base_score)
    assert result.difference.queries == 12
    assert result.teacher_cost is None
    model_card = (result.path / "README.md").read_text()
    for expected_text in (
        "Verdict: better",
        "is not quality",
        "95% interval",
        "wins",
        "cost: not known",
    ):
        assert expected_text in str(result)
        assert expected_text in model_card
    assert "52 queries" in model_card
    assert "model-labelled" in model_card
    assert (result.path / "training.png").exists()
    assert rank_passages(result.path) == [1, 2, 0]
    pairs = [("which hat is best", passage) for passage in PASSAGES]
    ranking = Reranker(f"cross-encoder:{result.path}").rerank("which hat is best", PASSAGES)
    expected_scores = [hit.score for hit in sorted(ranking, key=lambda hit: hit.index)]
    assert CrossEncoder(str(result.path)).predict(pairs) == pytest.approx(expected_scores, abs=0.02)


def test_distill_applies_umask_to_all_files(training_options, tmp_path):
    original_umask = os.umask(0o027)
    try:
        result = distill(make_labels(), tmp_path / "student", **training_options)
    finally:
        os.umask(original_umask)
    assert {path.stat().st_mode & 0o777 for path in result.path.iterdir()} == {0o640}


@pytest.mark.usefixtures("skip_plot")
def test_distill_resumes_to_identical_weights(training_options, tmp_path, monkeypatch):
    from llmrank.training import trainer

    uninterrupted = distill(make_labels(), tmp_path / "uninterrupted", **training_options)
    compute_rate_factor, steps = trainer._compute_learning_rate_factor, []

    def interrupt_fifth_step(step, step_count):
        steps.append(step)
        if len(steps) == 5:
            monkeypatch.setattr(trainer, "_CHECKPOINT_INTERVAL_SECONDS", 30)
            raise KeyboardInterrupt
        return compute_rate_factor(step, step_count)

    monkeypatch.setattr(trainer, "_CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(trainer, "_compute_learning_rate_factor", interrupt_fifth_step)
    with pytest.raises(KeyboardInterrupt):
        distill(make_labels(), tmp_path / "resumed", **training_options)
    assert not (tmp_path / "resumed").exists()
    resumed = distill(make_labels(), tmp_path / "resumed", **training_options)
    assert steps[4:6] == [4, 4]
    assert read_weights(resumed.path) == read_weights(uninterrupted.path)
    steps.clear()
    assert distill(make_labels(), resumed.path, **training_options) == resumed
    assert steps == []


def test_distill_rejects_locked_job_directory(training_options, tmp_path):
    (tmp_path / "student.job").mkdir()
    with (
        FileLock(tmp_path / "student.job" / "running"),
        pytest.raises(InputError, match="another process is training"),
    ):
        distill(make_labels(), tmp_path / "student", **training_options)


@pytest.mark.usefixtures("skip_plot")
def test_distill_uses_qrels_only_to_rescale_scores(training_options, tmp_path):
    from safetensors.numpy import load_file

    options = training_options | {"validation": make_queries()[:12]}
    inverted_qrels = {
        qid: {docid: 5 - grade for docid, grade in grades.items()}
        for qid, grades in make_qrels().items()
    }
    correct = distill(make_labels(), tmp_path / "correct", qrels=make_qrels(), **options)
    inverted = distill(make_labels(), tmp_path / "inverted", qrels=inverted_qrels, **options)
    assert correct.verdict == "better"
    assert inverted.verdict == "worse"
    weights, inverted_weights = (
        load_file(directory / "model.safetensors")
        for directory in (correct.path, tmp_path / "inverted.job" / "rejected")
    )
    changed_names = {name for name in weights if (weights[name] != inverted_weights[name]).any()}
    assert changed_names == {"classifier.weight", "classifier.bias"}
    assert rank_passages(tmp_path / "inverted.job" / "rejected") == rank_passages(correct.path)
    assert "52 queries" in (correct.path / "README.md").read_text()


def test_distill_keeps_base_when_qrels_contradict_teacher(
    training_options, base_directory, tmp_path, caplog
):
    labels = make_labels(compute_inverted_relevance)
    result = distill(labels, tmp_path / "student", qrels=make_qrels(), **training_options)
    assert result.verdict == "worse"
    assert result.holds == "base"
    assert not result.recommended
    assert result.teacher_score < result.base_score
    assert "below the base" in caplog.text
    assert "cross-encoder:" not in str(result)
    assert "base's own weights" in (result.path / "README.md").read_text()
    assert read_weights(result.path) == read_weights(base_directory)


def test_distill_verdict_requires_ten_held_out_queries(training_options, tmp_path):
    result = distill(make_labels()[:12], tmp_path / "student", **training_options | {"epochs": 20})
    assert result.difference.queries == 6
    assert result.difference.gain > 0
    assert result.verdict == "not shown"
    assert not result.recommended
    assert "at least 10 held-out queries" in str(result)
    assert "cross-encoder:" not in str(result)


@pytest.mark.usefixtures("skip_plot")
def test_distill_limits_false_positives_with_random_teacher(training_options, tmp_path):
    verdicts = [
        distill(
            make_labels(make_random_scorer(seed)),
            tmp_path / str(seed),
            qrels=make_qrels() if seed % 2 else None,
            **training_options | {"epochs": 1, "seed": seed},
        ).verdict
        for seed in range(20)
    ]
    assert verdicts.count("better") <= 1


@pytest.mark.usefixtures("skip_plot")
@pytest.mark.parametrize(
    ("score_text", "overrides"),
    [
        pytest.param(make_random_scorer(0), {}, id="random-teacher"),
        pytest.param(compute_inverted_relevance, {"qrels": make_qrels()}, id="worse-than-base"),
        pytest.param(compute_inverted_relevance, {}, id="weaker-evidence"),
        pytest.param(compute_relevance, {"qrels": make_qrels(), "epochs": 1}, id="smaller-gain"),
    ],
)
def test_distill_keeps_better_earlier_student(
    proven_student, training_options, tmp_path, score_text, overrides
):
    assert proven_student.recommended
    output_directory = shutil.copytree(proven_student.path, tmp_path / "student")
    labels, options = make_labels(score_text), training_options | overrides
    result = distill(labels, output_directory, **options)
    assert result.holds == "earlier student"
    assert not result.recommended
    assert read_files(output_directory) == read_files(proven_student.path)
    assert "keeps its earlier student" in str(result)
    assert distill(labels, output_directory, **options) == result


@pytest.mark.usefixtures("skip_plot")
def test_distill_replaces_worse_student_and_keeps_user_files(training_options, tmp_path):
    output_directory = tmp_path / "student"
    distill(make_labels(compute_inverted_relevance), output_directory, **training_options)
    earlier_weights = read_weights(output_directory)
    (output_directory / "notes.txt").write_text("user content")
    result = distill(make_labels(), output_directory, qrels=make_qrels(), **training_options)
    assert result.recommended
    assert rank_passages(result.path) == [1, 2, 0]
    assert (result.path / "notes.txt").read_text() == "user content"
    assert read_weights(tmp_path / "student.job" / "previous") == earlier_weights


@pytest.mark.usefixtures("skip_plot")
def test_distill_replaces_format_1_student_only_with_better_one(training_options, tmp_path):
    output_directory = shutil.copytree(FORMAT_1 / "student", tmp_path / "student")
    stored_weights = read_weights(FORMAT_1 / "student")
    assert rank_passages(output_directory, "question 0", ["worth 0", "worth 3"]) == [1, 0]
    result = distill(FORMAT_1 / "grades.jsonl", output_directory, **training_options)
    assert result.holds == "earlier student"
    assert read_weights(output_directory) == stored_weights
    assert distill(make_labels(), output_directory, **training_options).recommended
    assert read_weights(tmp_path / "student.job" / "previous") == stored_weights


def test_distill_tolerates_one_query_in_unsupported_script(training_options, tmp_path):
    queries = make_queries()[:13]
    queries[-1]["query"] = "蜜蜂怎样酿蜜"
    options = training_options | {"qrels": make_qrels(), "validation": queries}
    result = distill(make_labels(), tmp_path / "student", **options)
    assert result.verdict == "better"
    assert result.difference.queries == 13


def test_distill_rejects_corpus_in_unsupported_script(training_options, tmp_path):
    labels = make_labels()
    for row in labels:
        for candidate in row["candidates"]:
            candidate["text"] = "蜜蜂把花蜜酿成蜂蜜"
    with pytest.raises(InputError, match="multilingual"):
        distill(labels, tmp_path / "student", **training_options)


def test_modular_base_serves_threshold_once_distilled_or_calibrated(training_options, tmp_path):
    import torch

    from eval.shapes import create_modular_cross_encoder

    base = tmp_path / "base"
    torch.manual_seed(0)
    create_modular_cross_encoder(training_options["student"]).save_pretrained(str(base))
    result = distill(make_labels(), tmp_path / "student", **training_options | {"student": base})
    hits = Reranker(f"cross-encoder:{result.path}").rerank("which hat is best", PASSAGES)
    assert {hit.text: hit.relevance for hit in hits} == pytest.approx(
        {passage: compute_relevance(passage) for passage in PASSAGES}, abs=0.3
    )

    calibration = calibrate(Reranker(f"cross-encoder:{base}"), make_qrels(), make_queries())
    ranker = Reranker(f"cross-encoder:{base}", calibration=calibration)
    assert all(0 < hit.relevance < 1 for hit in ranker.rerank("which hat", PASSAGES, min_score=0))
