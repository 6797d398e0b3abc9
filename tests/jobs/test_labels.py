"""What `label` writes."""

import pytest

from llmrank import InputError, label
from llmrank.evaluation.agreement import agreement
from llmrank.files.labels import export_qrels
from tests.helpers import make_mock_reranker, parse_relevance, read_jsonl, write_queries


@pytest.mark.slow
def test_labels_are_self_contained_and_load_with_datasets(
    provider, input_path, output_path, tmp_path
):
    from datasets import load_dataset

    report = label(make_mock_reranker(provider), input_path, output_path)
    assert report.done == 6
    assert report.usage.calls == 24
    assert provider.calls == 24
    rows = load_dataset(
        "json", data_files=str(output_path), split="train", cache_dir=str(tmp_path / "hf")
    )
    assert list(rows["qid"]) == [f"q{index}" for index in range(6)]
    row = rows[0]
    assert row["version"] == 1
    assert row["model"] == "openai:gpt-6-luna"
    assert row["method"].startswith("GradedHeats")
    assert len(row["prompt_hash"]) == 16
    assert [parse_relevance(candidate["text"]) for candidate in row["candidates"]][:5] == [
        29,
        28,
        27,
        26,
        25,
    ]
    assert all(candidate["judged"] for candidate in row["candidates"])


def test_grades_export_as_qrels_and_compare_with_reference(provider, output_path, tmp_path):
    label(
        make_mock_reranker(provider, method="grade"),
        write_queries(tmp_path / "in.jsonl", 1, 4),
        output_path,
    )
    export_qrels(output_path, qrels_path := tmp_path / "qrels.txt")
    assert qrels_path.read_text() == "".join(f"q0 0 d{grade} {grade}\n" for grade in (3, 2, 1, 0))
    reference_qrels = {"q0": {"d3": 3, "d2": 1, "d1": 2, "d0": 0}, "other": {"x": 1}}
    statistics = agreement(output_path, reference_qrels)
    assert statistics["queries"] == 1
    assert statistics["exact"] == 0.5
    assert statistics["pairs"] == pytest.approx(5 / 6)
    assert statistics["kappa"] == pytest.approx(1 / 3)


def test_label_marks_unsettled_ranks_unjudged(provider, input_path, output_path):
    label(make_mock_reranker(provider, method="sliding"), input_path, output_path)
    candidates = read_jsonl(output_path)[0]["candidates"]
    assert [candidate["judged"] for candidate in candidates] == [True] * 10 + [False] * 20


@pytest.mark.parametrize("method", ["grade", None])
def test_label_keeps_grades_beyond_top_k(provider, input_path, output_path, method):
    label(make_mock_reranker(provider, method=method), input_path, output_path, top_k=10)
    candidates = read_jsonl(output_path)[0]["candidates"]
    assert all(candidate["grade"] >= 0 for candidate in candidates)
    assert len(candidates) == 30


def test_label_grades_100_candidates_in_10_calls(provider, tmp_path, output_path):
    label(make_mock_reranker(provider), write_queries(tmp_path / "in.jsonl", 1, 100), output_path)
    candidates = read_jsonl(output_path)[0]["candidates"]
    assert provider.calls == 10
    assert all(candidate["judged"] for candidate in candidates)
    assert [candidate["grade"] for candidate in candidates][::33] == [3, 2, 1, 1]


@pytest.mark.parametrize(
    "method", [None, "listwise", pytest.param("pairwise", marks=pytest.mark.slow)]
)
def test_label_warns_if_judge_echoes_presented_order(
    provider, input_path, output_path, method, caplog
):
    report = label(
        make_mock_reranker(provider, "openai:fair", method=method), input_path, output_path
    )
    assert report.usage.lost == 0
    assert "order shown" not in caplog.text
    provider.answer = lambda prompt: prompt.format_ranking(list(range(len(prompt.labels))))
    for _ in range(2):  # the second run has no pending query
        report = label(make_mock_reranker(provider, method=method), input_path, output_path)
        assert "order shown" in report.warnings[0]


@pytest.mark.parametrize("name", ["min_score", "time_budget"])
def test_label_rejects_option_that_skips_judgments(provider, input_path, output_path, name):
    with pytest.raises(InputError, match=f"takes no {name}=0.5"):
        label(make_mock_reranker(provider, **{name: 0.5}), input_path, output_path)
