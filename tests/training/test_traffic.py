"""Training on recorded traffic, and on several sources at once."""

import json

import pytest

from llmrank import distill
from llmrank.core.documents import Document, Query
from llmrank.training.readers import read_examples
from llmrank.training.validation_split import create_validation_split
from llmrank.training.variants import find_variants
from tests.helpers import make_mock_reranker, run_cli
from tests.training.color_task import compute_relevance, make_labels, make_qrels, make_queries


def write_labels(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def make_recorded_labels(score_kind):
    states = [("unread", 0), ("outranked", 0), ("judged", 0.9), ("judged", 0.6), ("outranked", 0)]
    candidates = [
        {"docid": str(rank), "text": f"{state} {rank}", "score": score, "input_rank": rank}
        | {"judged": state == "judged", "outranked": state == "outranked"}
        for rank, (state, score) in enumerate(states)
    ]
    return [make_labels()[0] | {"candidates": candidates, "score_kind": score_kind}]


@pytest.mark.parametrize(
    ("score_kind", "expected_gains"),
    [("relevance", [0.9, 0.6, 0.3, 0.3]), ("rank", [1, 1 / 2, 1 / 3, 1 / 3])],
)
def test_unnamed_passages_tie_below_named_ones(score_kind, expected_gains):
    [example] = read_examples(make_recorded_labels(score_kind))
    assert example.passages == ["judged 2", "judged 3", "outranked 1", "outranked 4"]
    assert example.gains == expected_gains
    assert example.input_ranks == [2, 3, 1, 4, 0]
    assert len(read_examples(make_recorded_labels(score_kind), depth=3)[0].logits) == 3


def test_unnamed_passage_stays_above_grade_0():
    [row] = make_recorded_labels("relevance")
    row["candidates"][0]["judged"] = True
    assert read_examples([row])[0].gains == [0.9, 0.6, 0.3, 0.3, 0]


def test_read_examples_merges_files_directories_and_qrels(tmp_path):
    labels = make_labels()
    write_labels(tmp_path / "week" / "a.jsonl", labels[:10])
    write_labels(tmp_path / "week" / "b.jsonl", labels[10:20])
    (qrels_path := tmp_path / "model.qrels").write_text(
        "".join(f"40 0 {docid} {grade}\n" for docid, grade in make_qrels()["40"].items())
    )
    sources = [
        tmp_path / "week",
        str(write_labels(tmp_path / "c.jsonl", labels[15:30])),
        qrels_path,
    ]
    examples = read_examples(sources, queries=iter(make_queries()))
    assert sorted(int(example.query.id) for example in examples) == [*range(30), 40]


def test_read_examples_keeps_latest_judgment_of_repeated_query():
    [example] = read_examples([make_labels()[0], make_labels(lambda text: len(text) / 20)[0]])
    assert max(example.gains) < 0.7


@pytest.mark.parametrize(
    ("text", "passages", "is_variant"),
    [
        ("Please, how do I reset my routers?", "abx", True),
        ("reset my router", "abc", True),
        ("how do i reset my printer", "abc", False),
        ("router", "abc", False),
        ("please how do i reset my router", "axy", False),
    ],
)
def test_find_variants_needs_words_and_candidates(text, passages, is_variant):
    reference = Query("1", "how do i reset my router", list(map(Document, "abc")))
    query = Query("2", text, list(map(Document, passages)))
    assert find_variants([query], [reference]) == [{0} if is_variant else set()]


def test_split_keeps_variants_on_one_side():
    labels = [
        row | {"query": prefix + row["query"]}
        for row in make_labels()
        for prefix in ("", "please ")
    ]
    examples, validation_set = create_validation_split(read_examples(labels), None, None)
    held_out_ids = [query.id for query in validation_set.queries]
    assert len(set(held_out_ids)) == len(held_out_ids)
    assert not {example.query.id for example in examples}.intersection(held_out_ids)


def test_calibration_includes_held_out_queries_with_no_answer():
    labels = make_labels()[:40] + make_labels(lambda text: 0)[40:]
    _, validation_set = create_validation_split(read_examples(labels), None, None)
    _, examples = validation_set.select_calibration_examples()
    assert any(not any(example.gains) for example in examples)
    assert all(example.is_informative for example in validation_set.examples)


@pytest.mark.model
@pytest.mark.usefixtures("skip_plot")
def test_distill_learns_from_recorded_traffic_without_calls(provider, training_options, tmp_path):
    def answer_prompt(prompt):
        grades = [round(9 * compute_relevance(passage)) for passage in prompt.passages]
        return prompt.format_ranking(sorted(range(len(grades)), key=lambda i: -grades[i]), grades)

    provider.answer = answer_prompt
    ranker = make_mock_reranker(provider, record=tmp_path / "traffic")
    for row in make_queries():
        ranker.rerank(row["query"], [candidate["text"] for candidate in row["candidates"]], top_k=2)
    call_count = provider.calls
    result = distill(tmp_path / "traffic", tmp_path / "student", max_drop=0.1, **training_options)
    assert provider.calls == call_count
    assert result.recommended
    assert result.may_replace_teacher


def test_distill_command_rejects_max_drop_for_corpus(tmp_path):
    process = run_cli("distill", "--corpus", "docs", "-o", "out", "--max-drop", "0", cwd=tmp_path)
    assert "--max-drop needs real queries" in process.stderr
