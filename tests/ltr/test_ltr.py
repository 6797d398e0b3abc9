"""Training examples, and training, saving and loading a `FeatureRanker`."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from eval.funnel import compute_mean_ndcg, run_click_experiment
from llmrank import InputError, Reranker, label
from llmrank.core.fingerprint import Fingerprint
from llmrank.ltr import Examples, FeatureRanker, from_candidates, from_clicks, read_letor
from tests.helpers import get_ranked_indices, make_mock_reranker, parse_relevance

FORMAT_1 = Path(__file__).parents[1] / "format-1"
RANKSVM_DIGEST = "ea910062bb273fab8028499bddb80d912017da1e6f79b6e66b2112e42a64060c"
CLICK_LOG_HEADER = "qid,docid,position,clicked\n"


def make_queries(query_count, document_count=40):
    """Return queries whose documents have the features `signal`, their relevance, and `noise`."""
    rng = random.Random(0)
    return [
        (
            f"question {index}",
            [
                {
                    "id": f"d{relevance}",
                    "text": f"worth {relevance}",
                    "signal": relevance,
                    "noise": rng.random(),
                }
                for relevance in rng.sample(range(document_count), document_count)
            ],
        )
        for index in range(query_count)
    ]


def make_product_examples(seed):
    """Return examples whose label depends on the product of the features `a` and `b`."""
    rows = np.random.default_rng(seed).normal(size=(1200, 3))
    ids = [(str(index // 20), str(index)) for index in range(len(rows))]
    labels = np.digitize(rows[:, 0] * rows[:, 1], [0, 0.5, 1]).astype(float)
    rows[::50, 2] = np.nan
    return Examples(rows, labels, ids, {name: name for name in ("a", "b", "noise")})


@pytest.fixture
def unlabeled_examples():
    return from_candidates(make_queries(1, 3), ["signal"])


@pytest.mark.parametrize(
    "method", ["lambdamart", "gbdt", "ranksvm", pytest.param("dcn", marks=pytest.mark.model)]
)
def test_feature_ranker_learns_llm_labels_and_reloads(provider, tmp_path, method):
    labels_path, model_path = tmp_path / "labels.jsonl", tmp_path / "model.json"
    *training_queries, test_query = make_queries(21)
    label(make_mock_reranker(provider, method="listwise"), training_queries, labels_path)
    examples = from_candidates(training_queries, ["noise", "signal"], labels=labels_path)
    assert set(examples.labels) == {0, 1, 2, 3, 4}  # 40 ranks in five buckets
    ranker = FeatureRanker.train(examples, method)
    ranker.save(model_path)
    assert next(iter(ranker.importance)) == "signal"
    assert list(json.loads(model_path.read_text())["features"]) == ["noise", "signal"]
    ranking = Reranker(f"ltr:{model_path}").rerank(*test_query, top_k=5)
    assert get_ranked_indices(ranking) == get_ranked_indices(ranker.rerank(*test_query, top_k=5))
    assert min(parse_relevance(hit.text) for hit in ranking) >= 30


def test_load_matches_reranker_and_function_features_by_name(provider, tmp_path):
    model_path = tmp_path / "model.json"
    features = {
        "llm": make_mock_reranker(provider, method="yes-no"),
        "length": lambda query, document: len(document.text),
    }
    qrels = {str(index): {"d1": 1, "d3": 1} for index in range(5)}
    examples = from_candidates(make_queries(5, 4), features, qrels=qrels)
    FeatureRanker.train(examples, "ranksvm").save(model_path)
    ranker = FeatureRanker.load(model_path, dict(reversed(features.items())))
    ranking = ranker.rerank("q", ["worth 2", "worth 1"])
    assert get_ranked_indices(ranking) == [1, 0]
    assert ranking.usage.calls == 2
    for mismatched_features in (None, ["llm", "size"]):
        with pytest.raises(InputError, match="trained on the features"):
            FeatureRanker.load(model_path, mismatched_features)


def test_from_candidates_rejects_missing_metadata_key():
    with pytest.raises(InputError, match="no feature 'absent'"):
        from_candidates(make_queries(1), ["absent"])


def test_read_letor_groups_rows_by_query(tmp_path):
    path = tmp_path / "train.txt"
    path.write_bytes(b"\xef\xbb\xbf2 qid:a 1:0.5 3:1 # note\r\n\r\n0 qid:b 2:1\r\n1 qid:a 1:2\r\n")
    examples = read_letor(path)
    assert examples.group_sizes == [2, 1]
    assert examples.labels.tolist() == [2, 1, 0]
    assert examples.rows.tolist() == [[0.5, 0, 1], [2, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("content", "message"), [("1 1:1\n", "group sizes"), ("1 qid:1 1:1\n1 qid:1 1=2\n", "line 2")]
)
def test_read_letor_rejects_malformed_file(tmp_path, content, message):
    (tmp_path / "train.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_letor(tmp_path / "train.txt")


def test_from_clicks_weights_by_inverse_propensity(unlabeled_examples):
    log = [
        {"qid": 0, "docid": docid, "position": position, "clicked": index < 2}
        for docid, position in (("d0", 1), ("d1", 4))
        for index in range(10)
    ]
    examples = from_clicks(unlabeled_examples, log)
    labels_by_ids = dict(zip(examples.ids, examples.labels, strict=True))
    assert labels_by_ids == {("0", "d0"): 0.2, ("0", "d1"): 0.8}


def test_from_clicks_warns_of_unmatched_impressions(unlabeled_examples, tmp_path, caplog):
    log_path = tmp_path / "clicks.csv"
    log_path.write_text(CLICK_LOG_HEADER + "0,d0,1.0,1.0\n0,unknown,2.0,0.0\n")
    assert from_clicks(unlabeled_examples, log_path).ids == [("0", "d0")]
    assert "skipped 1 impressions" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,d0,1,1\n,d1,2,0\n", "line 3: an impression requires `qid`"),
        (f"0,d0,{'9' * 5000},1\n", "line 2: `position`"),
    ],
    ids=["missing-qid", "oversized-position"],
)
def test_from_clicks_rejects_invalid_row(unlabeled_examples, tmp_path, rows, message):
    log_path = tmp_path / "clicks.csv"
    log_path.write_text(CLICK_LOG_HEADER + rows)
    with pytest.raises(InputError, match=message):
        from_clicks(unlabeled_examples, log_path)


@pytest.fixture
def letor_splits(data):
    training_set = read_letor(data / "letor" / "rank.train")
    return training_set, read_letor(data / "letor" / "rank.test", len(training_set.features))


@pytest.mark.slow
def test_lambdamart_reproduces_lightgbm_ndcg(letor_splits):
    training_set, test_set = letor_splits
    assert compute_mean_ndcg(FeatureRanker.train(training_set), test_set) == pytest.approx(
        0.736, abs=0.001
    )


@pytest.mark.slow
def test_propensity_weighting_outperforms_unweighted_clicks(letor_splits):
    unweighted_ndcg, weighted_ndcg = run_click_experiment(*letor_splits, seed=0)
    assert weighted_ndcg > unweighted_ndcg


@pytest.mark.model
def test_dcn_learns_feature_product_deterministically():
    training_set, test_set = make_product_examples(0), make_product_examples(1)
    ranker, retrained_ranker = (FeatureRanker.train(training_set, "dcn") for _ in range(2))
    assert compute_mean_ndcg(ranker, test_set) > 0.95
    assert compute_mean_ndcg(FeatureRanker.train(training_set, "ranksvm"), test_set) < 0.6
    assert list(ranker.importance)[-1] == "noise"
    assert ranker.get_fingerprint() == retrained_ranker.get_fingerprint()


@pytest.mark.parametrize("method", ["lambdamart", "ranksvm"])
def test_load_reads_format_1(method):
    documents = [{"text": "t", "clicks": clicks} for clicks in (0.5, 3.5, 2.5)]
    assert get_ranked_indices(Reranker(f"ltr:{FORMAT_1 / method}.json").rerank("q", documents)) == [
        1,
        2,
        0,
    ]


@pytest.mark.parametrize("method", ["lambdamart", "ranksvm"])
def test_load_rejects_newer_format(method, tmp_path):
    serialized = json.loads((FORMAT_1 / f"{method}.json").read_text())
    (tmp_path / "newer.json").write_text(json.dumps(serialized | {"version": 3}))
    with pytest.raises(InputError, match="newer llmrank"):
        FeatureRanker.load(tmp_path / "newer.json")


def test_fingerprint_matches_golden_value():
    fingerprint = FeatureRanker.load(FORMAT_1 / "ranksvm.json").get_fingerprint()
    assert fingerprint == Fingerprint("feature-ranker", {"model": RANKSVM_DIGEST, "stages": []})


def test_fingerprint_includes_reranker_features(provider):
    reranker = make_mock_reranker(provider)
    ranker = FeatureRanker.load(FORMAT_1 / "ranksvm.json", {"clicks": reranker})
    expected_parameters = {"model": RANKSVM_DIGEST, "stages": [reranker.get_fingerprint()]}
    assert ranker.get_fingerprint() == Fingerprint("feature-ranker", expected_parameters)
