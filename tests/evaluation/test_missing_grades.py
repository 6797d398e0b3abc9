"""A grade that a judge did not give is never stored or used, and is requested again."""

import json
import sqlite3
from contextlib import closing

import pytest

from llmrank import JobError, compare, label
from llmrank.evaluation.agreement import agreement, confusion
from tests.helpers import make_mock_reranker, parse_relevance, read_jsonl, write_queries

QUERY_COUNT = 5
PERFECT_RUN = {f"q{index}": ["d3", "d2", "d1", "d0"] for index in range(QUERY_COUNT)}


@pytest.fixture
def candidates_path(tmp_path):
    return write_queries(tmp_path / "in.jsonl", QUERY_COUNT, size=4)


@pytest.fixture
def judge(provider):
    provider.answer = answer_with_grades
    return make_mock_reranker(provider)


def answer_with_grades(prompt, max_count=None):
    grades = [3 * parse_relevance(text) for text in prompt.passages]
    order = sorted(range(len(grades)), key=lambda index: -grades[index])
    return prompt.format_ranking(order[:max_count], grades)


def answer_one_query_with_order(prompt):
    return "[3] > [4] > [1] > [2]" if "question 2" in prompt.text else answer_with_grades(prompt)


def execute_sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def test_compare_fails_query_that_judge_only_orders(provider, judge, candidates_path):
    provider.answer = answer_one_query_with_order
    with pytest.raises(JobError, match=r"1 of 5 queries failed, the first \(q2\)"):
        compare({"perfect": PERFECT_RUN}, None, candidates_path, judge=judge)
    provider.answer, provider.calls = answer_with_grades, 0
    table = compare({"perfect": PERFECT_RUN}, None, candidates_path, judge=judge)
    assert table.loc["perfect", "nDCG@10"] == 1
    assert provider.calls == 1


def test_label_fails_query_that_judge_only_orders(provider, judge, candidates_path, tmp_path):
    provider.answer = answer_one_query_with_order
    with pytest.raises(JobError, match="1 of 5 queries failed"):
        label(judge, candidates_path, tmp_path / "labels.jsonl")
    assert [row["qid"] for row in read_jsonl(tmp_path / "labels.jsonl")] == ["q0", "q1", "q3", "q4"]


def test_compare_requests_omitted_grade_again(provider, judge, candidates_path):
    provider.answer = lambda prompt: answer_with_grades(prompt, max_count=2)
    table = compare({"perfect": PERFECT_RUN}, None, candidates_path, judge=judge, measures=["P@4"])
    assert table.loc["perfect", "P@4"] == 0.75


def test_compare_requests_stored_negative_grades_again(
    provider, judge, candidates_path, tmp_path, monkeypatch
):
    monkeypatch.setenv("LLMRANK_CACHE_DIR", str(tmp_path))
    compare({}, None, candidates_path, judge=judge)
    execute_sql(tmp_path / "answers.sqlite", "UPDATE answers SET reply = '-1' WHERE reply = '3'")
    provider.prompts = []
    table = compare({"perfect": PERFECT_RUN}, None, candidates_path, judge=judge, measures=["P@4"])
    assert table.loc["perfect", "P@4"] == 0.75
    assert [prompt.passages for prompt in provider.prompts] == [["worth 3"]] * QUERY_COUNT


def test_label_redoes_only_stored_labels_without_grades(provider, judge, candidates_path, tmp_path):
    labels_path, job_directory = tmp_path / "labels.jsonl", tmp_path / "labels.jsonl.job"
    label(judge, candidates_path, labels_path)
    expected_labels = read_jsonl(labels_path)
    patch = json.dumps({"score_kind": "rank", "grades": [None] * 4})  # what an order used to leave
    update = "UPDATE results SET record = json_patch(record, ?) WHERE rowid = 1"
    execute_sql(job_directory / "state.sqlite", update, patch)
    execute_sql(job_directory / "answers.sqlite", "DELETE FROM answers")
    provider.calls = 0
    label(judge, candidates_path, labels_path)
    assert read_jsonl(labels_path) == expected_labels
    assert provider.calls == 1


def test_agreement_ignores_negative_grades_in_labels(judge, candidates_path, tmp_path):
    label(judge, candidates_path, tmp_path / "labels.jsonl")
    labels = read_jsonl(tmp_path / "labels.jsonl")
    labels[0]["score_kind"] = "rank"
    for candidate in labels[0]["candidates"]:
        candidate["grade"] = -1
    qrels = {qid: {f"d{grade}": grade for grade in range(4)} for qid in PERFECT_RUN}
    assert agreement(labels, qrels)["exact"] == 1
    assert confusion(labels, qrels)[3] == {0: 0, 1: 0, 2: 0, 3: QUERY_COUNT - 1}
