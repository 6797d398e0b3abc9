"""Fitting a fusion and a calibration, and ranking with them."""

import random
import shutil
from math import log

import pytest

from llmrank import Cascade, InputError, Reranker, distill
from llmrank.backends.hub import DEFAULT_EMBEDDER
from llmrank.core.documents import Document, Query
from llmrank.core.logits import logit, sigmoid
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.fusion import FUSION_FILE_NAME, Fusion, read_fusion, write_fusion
from llmrank.stages.similarity import PassageSimilarity
from llmrank.training.baseline import score_documents
from llmrank.training.calibration import fit_calibration, fit_platt_scaling
from llmrank.training.examples import ScoredSublist, TrainingExample
from llmrank.training.fusion import fit_fusion
from llmrank.training.readers import read_examples
from tests.training.color_task import NOUNS, QUERIES, compute_relevance, make_labels

PASSAGES = [f"a red {noun}" for noun in NOUNS] + ["a blue hat", "a pink cup"]


@pytest.fixture
def fit_simulated_fusion(monkeypatch):
    """A function that fits signals of known weights. Each list's true logit is their sum."""
    monkeypatch.setattr("llmrank.training.fusion.PassageSimilarity", lambda *arguments: None)
    monkeypatch.setattr(
        "llmrank.training.fusion.score_documents",
        lambda _, queries: [float(doc.text) for query in queries for doc in query.documents],
    )

    def fit_signals(order_weight, similarity_weight, seed=0, is_sorted=False):
        rng, sublists = random.Random(seed), []
        for _ in range(80):
            rows = []
            for rank in range(8):
                score, similarity = rng.gauss(), rng.random()
                true_logit = score + similarity_weight * similarity - order_weight * log(1 + rank)
                rows.append((true_logit + rng.gauss(0, 0.3), score, similarity, rank))
            logits, scores, similarities, ranks = map(list, zip(*sorted(rows)[::-1], strict=True))
            query = Query("1", "q", [Document(str(value)) for value in similarities])
            ranks = sorted(ranks) if is_sorted else ranks
            example = TrainingExample(query, logits, False, input_ranks=ranks)
            sublists.append(ScoredSublist(example, range(8), scores))
        return fit_fusion(sublists, "embedder", None)

    return fit_signals


def test_fit_fusion_recovers_weights(fit_simulated_fusion):
    fusion = fit_simulated_fusion(order_weight=0.7, similarity_weight=3)
    assert fusion.logit_weight == pytest.approx(1, abs=0.1)
    assert fusion.order_weight == pytest.approx(0.7, abs=0.1)
    assert fusion.similarity_weight == pytest.approx(3, abs=0.2)
    assert fusion.embedder == "embedder"


def test_fit_fusion_omits_useless_embedder(fit_simulated_fusion):
    assert fit_simulated_fusion(order_weight=0.7, similarity_weight=0).embedder is None


@pytest.mark.parametrize("weight", [0, -1])
def test_fit_fusion_returns_none_without_helpful_signal(fit_simulated_fusion, weight):
    assert [fit_simulated_fusion(weight, weight, seed) for seed in range(5)] == [None] * 5


def test_fit_fusion_ignores_input_that_is_sorted_by_label(fit_simulated_fusion):
    assert fit_simulated_fusion(0, 0, is_sorted=True) is None


def test_fit_platt_scaling_recovers_slope_and_intercept():
    logits = [index / 50 - 5 for index in range(500)]
    targets = [sigmoid(0.4 * value - 1) for value in logits]
    assert fit_platt_scaling(logits, targets) == pytest.approx((0.4, -1), abs=0.02)


def test_fit_platt_scaling_never_reverses_order():
    assert fit_platt_scaling([-2, -1, 1, 2] * 50, [1, 1, 0, 0] * 50)[0] > 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "damaged"),
        ('{"version": 1, "bias": NaN}', "not finite"),
        ('{"version": 1, "weight": 2}', "damaged"),
        ('{"version": 2}', "newer llmrank"),
    ],
)
def test_read_fusion_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / FUSION_FILE_NAME).write_text(content)
    with pytest.raises(InputError, match=f"{FUSION_FILE_NAME}.*{message}"):
        read_fusion(tmp_path)


def compute_logits(ranker, passages=PASSAGES, **options):
    ranking = ranker.rerank("which hat is best", passages, **options)
    return [logit(hit.relevance) for hit in sorted(ranking, key=lambda hit: hit.index)]


@pytest.mark.model
def test_reranker_applies_fusion_at_callers_positions(base_directory, tmp_path):
    model_directory = shutil.copytree(base_directory, tmp_path / "model")
    write_fusion(model_directory, Fusion(2, 0.5, 3, -1, DEFAULT_EMBEDDER))
    query = Query("1", "which hat is best", list(map(Document, PASSAGES)))
    logits = compute_logits(CrossEncoder(str(model_directory), use_fusion=False))
    similarities = score_documents(PassageSimilarity(DEFAULT_EMBEDDER, None), [query])
    expected = [
        2 * logits[rank] - 0.5 * log(1 + rank) + 3 * similarities[rank] - 1
        for rank in range(len(PASSAGES))
    ]
    student = Reranker(f"cross-encoder:{model_directory}")
    cascade = Cascade([Reranker(f"cross-encoder:{base_directory}"), (student, len(PASSAGES))])
    assert compute_logits(student) == pytest.approx(expected, abs=0.02)
    assert compute_logits(student, time_budget=60) == pytest.approx(expected, abs=0.02)
    assert compute_logits(cascade) == pytest.approx(expected, abs=0.02)


@pytest.mark.model
def test_calibrated_fusion_expects_calibrated_logit(base_directory):
    examples, fusion = read_examples(make_labels()), Fusion(logit_weight=2, order_weight=1)
    (slope, intercept), calibrated = fit_calibration(base_directory, fusion, examples, None)
    queries = [example.query for example in examples]
    logits = score_documents(CrossEncoder(str(base_directory)), queries)
    fused_logits = calibrated.combine_scores(
        [slope * value + intercept for value in logits],
        [rank for example in examples for rank in example.get_input_ranks()],
        [0] * len(logits),
    )
    gains = [gain for example in examples for gain in example.gains]
    assert sum(map(sigmoid, fused_logits)) == pytest.approx(sum(gains), rel=0.02)
    assert calibrated.logit_weight * slope / calibrated.order_weight == pytest.approx(2)


@pytest.mark.model
@pytest.mark.usefixtures("skip_plot")
def test_distill_calibrates_scores_that_the_loss_leaves_free(training_options, tmp_path):
    labels = make_labels(lambda text: 0.1 + 0.3 * compute_relevance(text))
    result = distill(labels, tmp_path / "student", loss="ranknet", **training_options)
    assert result.calibration == "grades"
    logits = compute_logits(Reranker(f"cross-encoder:{result.path}"), ["a red hat", "a blue hat"])
    assert list(map(sigmoid, logits)) == pytest.approx([0.4, 0.1], abs=0.06)


def make_order_labels():
    """Return labels that only the first stage's order predicts."""
    rng, labels = random.Random(0), make_labels()
    for row in labels:
        for rank, candidate in enumerate(row["candidates"]):
            candidate.update(input_rank=rank, score=rng.uniform(0.2, 1) / (1 + rank))
    return labels


@pytest.mark.model
@pytest.mark.usefixtures("skip_plot")
def test_distill_ships_fusion_and_later_removes_it(training_options, tmp_path):
    options = training_options | {"epochs": 2, "learning_rate": 0.001}
    result = distill(make_order_labels(), tmp_path / "student", **options)
    assert str(result.fusion) == "the first stage's order"
    assert result.student_score > result.cross_encoder_score + 0.1
    assert read_fusion(result.path) == result.fusion
    assert distill(make_order_labels(), result.path, **options) == result
    assert distill(make_order_labels(), tmp_path / "alone", fusion=False, **options).fusion is None
    assert distill(make_labels(), result.path, **training_options).holds == "student"
    assert read_fusion(result.path) is None


@pytest.mark.model
@pytest.mark.usefixtures("skip_plot", "use_stock_models")
def test_distill_adds_similarity_and_compares_with_default(training_options, tmp_path):
    rng, labels = random.Random(0), make_labels()
    for row, query in zip(labels, QUERIES, strict=True):
        row["candidates"] = [
            {"docid": noun, "text": f"a {noun}", "score": float(noun in query), "judged": True}
            for noun in dict.fromkeys([query.split()[1], *rng.sample(NOUNS, 4)])
        ]
    result = distill(labels, tmp_path / "student", **training_options | {"learning_rate": 1e-4})
    assert result.fusion.embedder == DEFAULT_EMBEDDER
    assert result.student_score > 0.95
    assert result.default_score > 0.95
    assert "The student is not shown to be better than Reranker()" in str(result)
    assert "Gain over Reranker()" in (result.path / "README.md").read_text()
