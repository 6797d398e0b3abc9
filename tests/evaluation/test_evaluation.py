"""`evaluate`, `compare` without a judge, and `diagnose`."""

import json
import math

import pytest
from ir_measures import AP, RR, IPrec, nDCG
from scipy import stats

from eval.provider import MockError
from eval.testbeds import compute_ndcg
from llmrank import InputError, compare, diagnose, evaluate, rerank_file
from llmrank.evaluation.plots import plot_differences, plot_tradeoffs
from llmrank.evaluation.report import write_report
from llmrank.files.trec import read_qrels, read_run
from tests.helpers import answer_as_oracle, make_mock_reranker, run_cli, write_queries

GRADED_QRELS = {"q": dict(zip("abcde", [3, 2, 3, 0, 1], strict=True))}
QUERY_COUNT = 12
QRELS = {f"q{index}": {"d4": 2, "d3": 1} for index in range(QUERY_COUNT)}


@pytest.fixture
def candidates_path(tmp_path):
    """A file with the queries of `QRELS`."""
    return write_queries(tmp_path / "in.jsonl", QUERY_COUNT)


def fail_query_3(prompt):
    return MockError(400) if "question 3" in prompt.text else answer_as_oracle(prompt)


@pytest.mark.parametrize(("gain", "expected"), [("linear", 0.9724), ("exponential", 0.9575)])
def test_evaluate_applies_gain(gain, expected):
    evaluation = evaluate(GRADED_QRELS, {"q": list("abcde")}, ["nDCG@5"], gain)
    assert round(evaluation["nDCG@5"], 4) == expected
    assert f"{gain} gain" in repr(evaluation)


def test_evaluate_scores_missing_query_as_zero():
    evaluation = evaluate({"a": {"d": 1}, "b": {"d": 1}}, {"a": ["d"], "unjudged": ["d"]})
    assert evaluation["nDCG@10"] == 0.5
    assert evaluation["RR@10"] == 0.5
    assert evaluation.missing == ["b"]


@pytest.mark.parametrize(
    ("run", "measure", "message"),
    [
        ({"Q": ["a"]}, "AP", "no query id"),
        ({"q": ["A"]}, "AP", "no document id"),
        ({"q": ["a", "a"]}, "AP", "twice"),
        ({"q": {"a": math.nan}}, "AP", "must be a number"),
        ({"q": ["a"]}, "nDGC@10", "nDGC"),
        ({"q": ["a"]}, "AP(2)", "must be keyword arguments"),
        ({"q": ["a"]}, "AP(rel=)", "AP"),
        ({"q": ["a"]}, "P@0", "cutoff"),
    ],
)
def test_evaluate_rejects_invalid_run_or_measure(run, measure, message):
    with pytest.raises(InputError, match=message):
        evaluate(GRADED_QRELS, run, [measure])


@pytest.mark.parametrize(
    ("run_path", "expected"),
    {
        "dl19/bm25.jsonl": 0.5058,
        "dl19/splade.jsonl": 0.7308,
        "dl19/runs/bm25.trec": 0.5058,
        "dl19/runs/minilm.trec": 0.7267,
        "dl19/runs/gpt-3.5-sliding-1.trec": 0.6799,
        "dl19/runs/gpt-3.5-sliding-2.trec": 0.6737,
        "dl19/runs/gpt-3.5-sliding-3.trec": 0.6827,
        "dl19/runs/gpt-3.5-sliding-4.trec": 0.6938,
        "dl19/runs/gpt-3.5-sliding-5.trec": 0.6868,
        "dl21/bm25.jsonl": 0.4458,
        "dl21/splade.jsonl": 0.6839,
        "dl21/runs/minilm.trec": 0.6555,
        "noveleval/data.json": 0.6503,
    }.items(),
)
def test_evaluate_reproduces_published_ndcg(data, run_path, expected):
    qrels_path = data / run_path.partition("/")[0] / "qrels.txt"
    assert round(evaluate(qrels_path, data / run_path, ["nDCG@10"])["nDCG@10"], 4) == expected


def test_evaluate_reproduces_published_average_precision(data):
    evaluation = evaluate(data / "dl19/qrels.txt", data / "dl19/runs/bm25.trec", ["AP(rel=2)@100"])
    assert round(evaluation["AP(rel=2)@100"], 4) == 0.2476


def test_benchmark_ndcg_matches_evaluate(data):
    qrels, run = read_qrels(data / "dl19/qrels.txt"), read_run(data / "dl19/runs/bm25.trec")
    benchmark_values = {qid: compute_ndcg(list(run[qid]), qrels[qid]) for qid in qrels}
    assert benchmark_values == pytest.approx(evaluate(qrels, run, ["nDCG@10"]).by_query["nDCG@10"])


def test_evaluate_reads_qrels_from_ir_datasets(tmp_path):
    import ir_datasets
    from ir_datasets.formats import TrecQrels
    from ir_datasets.util import LocalDownload

    (tmp_path / "qrels").write_text("q 0 a 2\n")
    qrels = TrecQrels(LocalDownload(tmp_path / "qrels"), {})
    ir_datasets.registry.register("llmrank-test", ir_datasets.Dataset(qrels))
    assert evaluate("irds:llmrank-test", {"q": ["b", "a"]})["RR@10"] == 0.5


@pytest.mark.parametrize(
    "measure", [nDCG(gains={0: 0, 1: 1, 2: 5, 3: 9}) @ 3, AP(rel=3), IPrec @ 0.5, RR], ids=str
)
def test_evaluate_accepts_ir_measures_objects_and_names(measure):
    run = {"q": {"b": 4.0, "d": 3.0, "a": 2.0}}
    evaluation = evaluate(GRADED_QRELS, run, [measure, str(measure)])
    assert set(evaluation.values()) == {measure.calc_aggregate(GRADED_QRELS, run)}


def test_qrels_keyed_by_query_text_match_queries(candidates_path):
    qrels_by_text = {f"question\u00a0{qid[1:]}": grades for qid, grades in QRELS.items()}
    expected = evaluate(QRELS, candidates_path)["nDCG@10"]
    assert evaluate(qrels_by_text, candidates_path)["nDCG@10"] == expected
    assert compare({}, qrels_by_text, candidates_path)["nDCG@10"].item() == pytest.approx(expected)


def test_compare_reports_quality_statistics_and_usage(provider, candidates_path):
    table = compare(
        {"llm": make_mock_reranker(provider), "same": candidates_path}, QRELS, candidates_path
    )
    row = table.loc["llm"]
    baseline_values = list(table.attrs["by_query"]["input order"].values())
    assert row["nDCG@10"] == 1
    assert row["calls"] == 1
    assert row["losses"] == 0
    assert row["wins"] == sum(value < 1 for value in baseline_values)
    assert row["tokens"] == (provider.input_tokens + provider.output_tokens) / QUERY_COUNT
    uncorrected_p_value = stats.ttest_rel([1] * QUERY_COUNT, baseline_values).pvalue
    assert row["p"] == pytest.approx(2 * uncorrected_p_value)  # Holm's correction for two tests
    assert table.loc["same", "p"] == 1
    interval = stats.ttest_1samp(baseline_values, 0).confidence_interval()
    assert table.loc["input order", "low"] == pytest.approx(interval.low)
    assert table.loc["input order", "high"] == pytest.approx(interval.high)


def test_plots_render_as_png(provider, candidates_path):
    table = compare(
        {"llm": make_mock_reranker(provider), "same": candidates_path}, QRELS, candidates_path
    )
    assert plot_tradeoffs(table)._repr_png_().startswith(b"\x89PNG")
    assert plot_differences(table, "llm")._repr_png_().startswith(b"\x89PNG")


def test_compare_scores_failed_query_as_zero(provider, candidates_path):
    provider.answer = fail_query_3
    row = compare({"llm": make_mock_reranker(provider)}, QRELS, candidates_path).loc["llm"]
    assert row["missing"] == 1
    assert row["nDCG@10"] == pytest.approx(11 / 12)


def test_compare_reuses_its_rankings_without_calls(provider, candidates_path):
    table = compare({"llm": make_mock_reranker(provider)}, QRELS, candidates_path)
    assert table.rankings["llm"]["q0"][0].id == "d4"
    second_table = compare(table.rankings, QRELS, candidates_path)
    assert list(second_table["nDCG@10"]) == list(table["nDCG@10"])
    assert provider.calls == QUERY_COUNT


def test_comparison_serializes_to_parquet(provider, candidates_path, tmp_path):
    compare({"llm": make_mock_reranker(provider)}, QRELS, candidates_path).to_parquet(
        tmp_path / "out.parquet"
    )
    assert (tmp_path / "out.parquet").exists()


@pytest.mark.slow
@pytest.mark.parametrize("filename", ["run.trec", "run.jsonl"])
def test_degraded_queries_are_counted(provider, candidates_path, tmp_path, filename):
    provider.answer = fail_query_3
    rerank_file(make_mock_reranker(provider, on_error="keep"), candidates_path, tmp_path / filename)
    assert evaluate(QRELS, tmp_path / filename).degraded == ["q3"]
    assert compare({"run": tmp_path / filename}, QRELS)["degraded"].item() == 1
    (tmp_path / "qrels.json").write_text(json.dumps(QRELS))
    process = run_cli("evaluate", "qrels.json", filename, cwd=tmp_path)
    assert "(1 degraded)" in process.stdout
    assert "1 of 12 queries are degraded" in process.stderr


def test_report_is_self_contained_and_escapes_text(tmp_path):
    markup = "<script>$\\x$"
    runs = {"base": {markup: ["x", "d"], "b": ["d"]}, markup: {markup: ["d"], "b": ["d"]}}
    write_report(compare(runs, {markup: {"d": 1}, "b": {"d": 1}}), tmp_path / "out.html")
    html = (tmp_path / "out.html").read_text()
    assert "&lt;script&gt;" in html
    assert markup not in html
    assert html.count("src=") == 2
    assert html.count('src="data:image/png') == 2


@pytest.mark.slow
def test_evaluate_command_writes_report(tmp_path):
    (tmp_path / "qrels").write_text("1 0 d 1\n")
    (tmp_path / "run").write_text("1 Q0 d 1 1 x\n")
    assert run_cli("evaluate", "qrels", "run", "--report", "out.html", cwd=tmp_path).returncode == 0
    assert "1.0000" in (tmp_path / "out.html").read_text()


def test_evaluate_command_prints_significance_and_per_query_values(data):
    run_paths = "runs/bm25.trec", "runs/minilm.trec"
    stdout = run_cli("evaluate", "qrels.txt", *run_paths, "--per-query", cwd=data / "dl19").stdout
    baseline_values, system_values = (
        evaluate(data / "dl19/qrels.txt", data / "dl19" / path).by_query["nDCG@10"]
        for path in run_paths
    )
    t_test = stats.ttest_rel(list(system_values.values()), list(baseline_values.values()))
    assert f"+0.2209 ± {t_test.confidence_interval().high - 0.22086:.3f}" in stdout
    assert "<0.0001 *" in stdout
    largest_loss_qid = min(system_values, key=lambda qid: system_values[qid] - baseline_values[qid])
    assert stdout.splitlines()[2].split()[0] == largest_loss_qid


def test_diagnose_finds_no_bias_in_oracle(provider, tmp_path):
    diagnosis = diagnose(
        make_mock_reranker(provider), write_queries(tmp_path / "in.jsonl", 10, size=20)
    )
    assert diagnosis.consistency == 1
    assert diagnosis.repair_rate == 0
    assert diagnosis.loss_rate == 0
    assert abs(diagnosis.position_bias) < 0.1


def test_diagnose_ranks_documents_below_min_score(provider, tmp_path):
    reranker = make_mock_reranker(provider, min_score=0.99)
    assert diagnose(reranker, write_queries(tmp_path / "in.jsonl", 1)).consistency == 1


def test_diagnose_detects_judge_that_repeats_input_order(provider, tmp_path):
    provider.answer = lambda prompt: " > ".join(f"[{label}]" for label in (*range(1, 20), 2))
    diagnosis = diagnose(
        make_mock_reranker(provider, method="listwise"),
        write_queries(tmp_path / "in.jsonl", 10, size=20),
    )
    assert diagnosis.position_bias == 1
    assert diagnosis.repair_rate == 1
    assert abs(diagnosis.consistency) < 0.1
