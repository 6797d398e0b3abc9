"""`compare` with a judge, and the agreement of labels with qrels."""

import json
import re
from collections import Counter

import pytest
from typer.testing import CliRunner

from eval.judging import GradeReplay, build_systems
from eval.provider import MockError
from llmrank import BudgetError, InputError, JobError, compare, evaluate
from llmrank.cli import app
from llmrank.evaluation.agreement import agreement, confusion, disagreements
from llmrank.evaluation.plots import plot_quality
from llmrank.files.trec import read_qrels
from tests.helpers import (
    answer_as_oracle,
    make_mock_reranker,
    parse_relevance,
    read_jsonl,
    run_cli,
    write_queries,
)

QIDS = [f"q{index}" for index in range(8)]
TEXTS = {
    "queries": {qid: f"question {qid[1:]}" for qid in QIDS},
    "corpus": {f"d{relevance}": f"worth {relevance}" for relevance in range(8)},
}


def make_run(*relevances):
    return {qid: [f"d{relevance}" for relevance in relevances] for qid in QIDS}


RUNS = {"poor": make_run(0, 1, 4), "good": make_run(3, 2, 1)}


def answer_with_grades(prompt):
    """Grade each passage with its relevance modulo 4."""
    grades = [parse_relevance(text) % 4 for text in prompt.passages]
    if not prompt.labels:
        return str(grades[0])
    ranked = sorted(zip(prompt.labels, grades, strict=True), key=lambda pair: -pair[1])
    return json.dumps({label: 3 * grade for label, grade in ranked})


def count_sent_pairs(provider):
    """Return how many prompts contained each (qid, docid)."""
    return Counter(
        (f"q{re.search(r'question (.)', prompt.text)[1]}", f"d{parse_relevance(text)}")
        for prompt in provider.prompts
        for text in prompt.passages
    )


def invoke_cli(command_line):
    return CliRunner().invoke(app, command_line.split(), catch_exceptions=False)


@pytest.fixture(params=[None, "grade"])
def judge(request, provider):
    provider.answer = answer_with_grades
    return make_mock_reranker(provider, method=request.param)


@pytest.fixture
def cli_inputs(provider, tmp_path, monkeypatch):
    """Write `RUNS`, `TEXTS` and a qrels file to the working directory, and serve the judge."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    provider.answer = answer_with_grades
    for name, texts in TEXTS.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(texts))
    for name, run in RUNS.items():
        rows = (
            f"{qid} Q0 {docid} {rank} {-rank} x\n"
            for qid in run
            for rank, docid in enumerate(run[qid])
        )
        (tmp_path / name).write_text("".join(rows))
    (tmp_path / "qrels").write_text("q5 0 d3 0\nq5 0 d2 2\nq5 0 d0 1\n")


def test_judge_grades_each_pair_once_when_system_is_added(provider, judge):
    table = compare(RUNS, None, judge=judge, **TEXTS)
    qrels = {qid: {f"d{relevance}": relevance % 4 for relevance in range(5)} for qid in QIDS}
    for name, run in RUNS.items():
        assert table.loc[name, "nDCG@10"] == pytest.approx(evaluate(qrels, run)["nDCG@10"])
    assert provider.calls == len(QIDS) * (5 if judge.config.method else 1)

    identical_judge = make_mock_reranker(provider, method=judge.config.method)
    compare({"added": make_run(7, 3), **RUNS}, None, judge=identical_judge, **TEXTS)
    assert len(count_sent_pairs(provider)) == len(QIDS) * 6
    assert set(count_sent_pairs(provider).values()) == {1}
    assert compare(RUNS, None, judge=judge, **TEXTS).equals(table)


def test_judge_skips_final_round_on_multi_window_pool(provider, tmp_path):
    provider.answer = answer_with_grades
    candidates_path = write_queries(tmp_path / "in.jsonl", 2, size=45)
    table = compare({}, None, candidates_path, judge=make_mock_reranker(provider), depth=45)
    assert provider.calls == 6
    assert count_sent_pairs(provider).total() == 90
    assert table.results.grades.model["q1"] == {
        f"d{relevance}": relevance % 4 for relevance in range(45)
    }


def test_judge_grades_duplicate_passage_once(provider, judge):
    corpus = TEXTS["corpus"] | {"d0": TEXTS["corpus"]["d1"]}
    table = compare(RUNS, None, judge=judge, queries=TEXTS["queries"], corpus=corpus)
    assert count_sent_pairs(provider)["q0", "d1"] == 1
    assert table.results.grades.model["q0"] == {"d0": 1, "d1": 1, "d2": 2, "d3": 3, "d4": 0}


def test_judge_regrades_after_instruction_or_text_changes(provider, judge):
    compare(RUNS, None, judge=judge, **TEXTS)
    strict_judge = make_mock_reranker(
        provider, method=judge.config.method, instruction="Be strict."
    )
    compare(RUNS, None, judge=strict_judge, **TEXTS)
    edited_texts = TEXTS | {"corpus": TEXTS["corpus"] | {"d0": "worth 0, revised", "d4": " "}}
    results = compare(RUNS, None, judge=judge, **edited_texts).results
    assert results.count_ungraded(results.grades.merged) == 0
    pair_counts = count_sent_pairs(provider)
    assert pair_counts["q0", "d0"] == 3  # edited
    assert pair_counts["q0", "d1"] == 2  # unchanged
    assert pair_counts["q0", "d4"] == 2  # now empty, so it needs no call


def test_compare_keeps_rankings_and_grades_after_error(provider, tmp_path):
    candidates_path = write_queries(tmp_path / "in.jsonl", 8)
    judge = make_mock_reranker(provider, "anthropic:claude-haiku-5-5", concurrency=1)
    free_reranker = make_mock_reranker(provider, prices=(0, 0))
    with pytest.raises(BudgetError) as exception_info:
        compare({"llm": free_reranker}, None, candidates_path, judge=judge, max_cost=0)
    systems = exception_info.value.systems
    assert [hit.id for hit in systems["llm"]["q0"]][:2] == ["d4", "d3"]

    provider.answer = lambda prompt: (
        MockError(400) if "question 3" in prompt.text else answer_with_grades(prompt)
    )
    with pytest.raises(JobError, match="1 of 8 queries failed"):
        compare(systems, None, candidates_path, judge=judge)
    provider.answer, provider.prompts = answer_with_grades, []
    assert compare(systems, None, candidates_path, judge=judge).loc["llm", "missing"] == 0
    assert {qid for qid, _ in count_sent_pairs(provider)} == {"q3"}


def test_judge_grades_only_unjudged_documents(provider, judge):
    qrels = {qid: {"d0": 1, "d3": 0, "d1": 0} for qid in QIDS}  # binary, and contrary to the judge
    table = compare(RUNS, qrels, judge=judge, **TEXTS)
    assert {docid for _, docid in count_sent_pairs(provider)} == {"d2", "d4"}
    assert table.results.grades.merged["q0"] == {"d0": 1, "d1": 0, "d2": 1, "d3": 0, "d4": 0}
    assert table["grades"].iloc[0] == "partly model-labelled by openai:gpt-6-luna"


def test_compare_corrects_judge_bias_with_human_sample(provider, judge):
    qrels = {qid: {"d0": 3, "d1": 0, "d2": 0, "d3": 0, "d4": 0} for qid in QIDS[:3]}
    uncorrected = compare(RUNS, qrels, judge=judge, correct_bias=False, **TEXTS)
    assert {qid for qid, _ in count_sent_pairs(provider)} == set(QIDS[3:])
    assert uncorrected.loc["good", "difference"] > 0
    corrected = compare(RUNS, qrels, judge=judge, **TEXTS)
    assert corrected["nDCG@10"].to_dict() == {"poor": 1, "good": 0}
    assert "by the 3 of 8 queries" in " ".join(corrected.results.iter_notes())


def test_compare_warns_of_uncorrected_bias_with_sparse_qrels(judge):
    table = compare(RUNS, {qid: {"d0": 3} for qid in QIDS[:3]}, judge=judge, **TEXTS)
    assert "12 of 15 results have no human grade" in " ".join(table.results.iter_notes())


def test_outputs_attribute_grades_and_flag_judge(provider, tmp_path):
    candidates_path = write_queries(tmp_path / "in.jsonl", 3)
    systems = {
        "same": make_mock_reranker(provider),
        "other": make_mock_reranker(provider, "anthropic:claude-haiku-5-5"),
    }
    table = compare(
        systems, None, candidates_path, judge=make_mock_reranker(provider, method="grade")
    )
    html = table.report().html
    assert table["is_judge"].to_dict() == {"input order": False, "same": True, "other": False}
    assert "model-labelled" in table.to_csv()
    assert "model-labelled" in plot_quality(table).axes[0].get_xlabel()
    assert "model-labelled by openai:gpt-6-luna" in html
    assert "same is also the judge" in html


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"measures": ["nDGC@10"]}, "nDGC"),
        ({"gain": "square"}, "gain"),
        ({"baseline": "absent"}, "baseline"),
        ({"qrels": {"other": {"d1": 1}}}, "no query id"),
        ({"qrels": {"q0": {"D1": 1}}}, "no document id"),
        ({"max_cost": -1}, "max_cost"),
        ({"method": "sliding"}, "must grade"),
    ],
)
def test_compare_validates_arguments_before_any_call(provider, tmp_path, overrides, message):
    options = {"qrels": None, **overrides}
    judge = make_mock_reranker(provider, method=options.pop("method", None))
    candidates_path = write_queries(tmp_path / "in.jsonl", 2)
    with pytest.raises(InputError, match=message):
        compare(
            {"llm": make_mock_reranker(provider)},
            candidates=candidates_path,
            judge=judge,
            **options,
        )
    assert provider.calls == 0


def test_recorded_gpt_4o_grades_rank_systems_like_nist(provider, data):
    nist_qrels = read_qrels(data / "dl19/qrels.txt")
    systems = build_systems(data / "dl19", nist_qrels)
    provider.answer = replay = GradeReplay(read_qrels(data / "dl19/judges/gpt-4o.qrels"))
    judge_means = compare(systems, None, judge=make_mock_reranker(provider), **replay.texts)[
        "nDCG@10"
    ]
    assert len(systems) >= 10
    assert judge_means.corr(compare(systems, nist_qrels)["nDCG@10"], method="kendall") >= 0.8


@pytest.mark.usefixtures("cli_inputs")
def test_evaluate_command_grades_with_judge(provider):
    prefix = "evaluate --judge openai:gpt-6-luna --corpus corpus.json --queries queries.json"
    assert "Estimate for 8 queries" in invoke_cli(f"{prefix} poor good --dry-run").stderr
    assert provider.calls == 0
    assert (
        "Grades are model-labelled by openai:gpt-6-luna" in invoke_cli(f"{prefix} poor good").stdout
    )
    row = json.loads(invoke_cli(f"{prefix} poor good --json").stdout)["good"]
    assert row["nDCG@10"] == 1
    assert row["grades"].startswith("model-labelled")
    assert provider.calls == 8
    stdout_with_qrels = invoke_cli(f"{prefix} qrels poor good").stdout
    assert "partly model-labelled" in stdout_with_qrels
    assert stdout_with_qrels == invoke_cli(f"{prefix} poor good --qrels qrels").stdout


@pytest.mark.usefixtures("cli_inputs")
def test_evaluate_command_requires_texts_for_judge():
    with pytest.raises(InputError, match="query q0 has no text"):
        invoke_cli("evaluate --judge openai:gpt-6-luna poor good")


@pytest.mark.usefixtures("cli_inputs")
def test_evaluate_command_rejects_ambiguous_first_file(tmp_path):
    (tmp_path / "test.tsv").write_text("query-id\tcorpus-id\tscore\nq0\td1\t1\nq0\td2\t1\n")
    with pytest.raises(InputError, match="--qrels"):
        invoke_cli("evaluate --judge openai:gpt-6-luna test.tsv good")


@pytest.mark.usefixtures("cli_inputs")
def test_label_command_pools_runs_and_reports_disagreements(tmp_path, caplog):
    stdout = invoke_cli(
        "label poor good --corpus corpus.json --queries queries.json -m openai:gpt-6-luna "
        "--depth 2 --limit 1 --qrels qrels -o out.jsonl"
    ).stdout
    [record] = read_jsonl(tmp_path / "out.jsonl")
    assert record["qid"] == "q5"
    assert [candidate["grade"] for candidate in record["candidates"]] == [3, 2, 1, 0]
    assert re.search(r"model 3\s+\S+\s+0 +0 +0 +0 +1\s+1 +1 +0 +0 +0\s+2 +0 +0 +1 +0", stdout)
    assert "qrels 0, model 3: q5 question 5\n    d3: worth 3" in stdout
    assert read_qrels("out.jsonl") == {"q5": {f"d{grade}": grade for grade in range(4)}}
    assert "model-labelled by openai:gpt-6-luna" in caplog.text

    binary_qrels = {
        "question 5": {"d3": 0, "d2": 1, "d1": 0, "d0": 0}
    }  # keyed by text, as in Quepid
    assert [pair.docid for pair in disagreements("out.jsonl", binary_qrels)] == ["d3"]
    assert confusion("out.jsonl", binary_qrels)[0] == {0: 1, 1: 1, 2: 0, 3: 1}
    assert agreement("out.jsonl", binary_qrels)["exact"] == 0.75


@pytest.mark.usefixtures("cli_inputs")
def test_label_command_omits_confusion_matrix_for_orderings(provider, tmp_path):
    provider.answer = answer_as_oracle
    write_queries(tmp_path / "in.jsonl", 6)
    options = "-m", "openai:gpt-6-luna", "--method", "full", "--qrels", "qrels"
    stdout = run_cli("label", "in.jsonl", "-o", "out.jsonl", *options).stdout
    assert "Confusion" not in stdout
    assert "qrels 0, model rank 2: q5" in stdout
