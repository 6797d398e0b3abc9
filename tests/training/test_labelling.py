"""Distillation that calls a teacher: query generation, the pilot, selection and `max_cost`."""

import re
import zlib

import pytest

from eval.provider import MockError
from llmrank import BudgetError, InputError, Reranker, Retriever, distill_corpus, generate
from llmrank.backends.hub import DEFAULT_EMBEDDER
from llmrank.training import PilotError, distill_queries
from llmrank.training.mining import filter_generated_queries, sample_labeling_candidates
from tests.helpers import make_mock_reranker, read_jsonl, run_cli
from tests.training.color_task import (
    COLORS,
    NOUNS,
    QUERIES,
    compute_relevance,
    make_qrels,
    make_queries,
)

CORPUS = {
    f"{color}-{noun}-{verb}": f"a {color} {noun} {verb}"
    for color in COLORS
    for noun in NOUNS
    for verb in ("lasts", "sells")
}
DESCRIPTION_PATTERN = re.compile(r"\w+ \w+ (?:lasts|sells)")


def make_teacher_responder(grade_passage):
    """Return a mock LLM that grades with `grade_passage(query, passage)`, and generates queries.

    For the passage "a red hat lasts", it generates "which red hat lasts".
    """

    def answer_prompt(prompt):
        if not prompt.passages:
            return f"which {DESCRIPTION_PATTERN.search(prompt.text)[0]}"
        return str(grade_passage(re.search(r"which .*", prompt.text)[0], prompt.passages[0]))

    return answer_prompt


def grade_correctly(query, passage):
    return 3 * (DESCRIPTION_PATTERN.search(passage)[0] in query)


def grade_randomly(query, passage):
    return zlib.crc32(f"{query} {passage}".encode()) % 4


def test_filter_generated_queries_drops_unusable_queries_and_duplicate_passages():
    corpus = {noun: f"Facts on the {noun} and other things." for noun in NOUNS}
    corpus["pen"] = "A pen that writes upside down,\n under water and in the vacuum of space"
    queries = {
        "boat": "facts about a boat",
        "kite": "Facts about a boat",
        "hat": "What does the passage say on the hat?",
        "door": "door",
        "pen": f"What is {corpus['pen'].upper()}?",
        "cup": "something else entirely",
    }
    [query] = filter_generated_queries(Retriever(corpus | {"copy": corpus["boat"]}), queries)
    candidate_ids = {document.id for document in sample_labeling_candidates(query, 4).documents}
    assert query.id == "boat"
    assert len(candidate_ids) == 4
    assert "boat" in candidate_ids
    assert "copy" not in candidate_ids


@pytest.mark.parametrize(
    ("step", "expected_text"),
    [("rewrites", "new text"), ("expansions", "old old new text"), ("summaries", "new text")],
)
def test_generate_writes_each_step_with_one_call(provider, tmp_path, step, expected_text):
    provider.answer = lambda prompt: "<think>hm</think> new\ntext"
    for _ in range(2):
        generate(step, make_mock_reranker(provider), {"007": "old"}, tmp_path / "out.jsonl")
    [row] = read_jsonl(tmp_path / "out.jsonl")
    assert row["_id"] == "007"
    assert row["text"] == expected_text
    assert provider.calls == 1


def test_generate_shortens_only_the_text_that_is_rejected(provider, tmp_path):
    def reject_long_prompt(prompt):
        is_rejected = prompt.text.count("wasp") > 1500
        return MockError(400, "prompt is too long") if is_rejected else "a summary"

    provider.answer, llm = reject_long_prompt, make_mock_reranker(provider)
    generate("summaries", llm, {"1": "wasp " * 2000}, tmp_path / "first.jsonl")
    generate("summaries", llm, {"2": "hornet " * 2000}, tmp_path / "second.jsonl")
    assert read_jsonl(tmp_path / "first.jsonl")[0]["text"] == "a summary"
    assert provider.prompts[-1].text.count("hornet") == 2000


@pytest.mark.model
def test_distill_corpus_stops_random_teacher_after_pilot(provider, tmp_path):
    provider.answer = make_teacher_responder(grade_randomly)
    with pytest.raises(PilotError, match="no better than the base"):
        distill_corpus(make_mock_reranker(provider, method="grade"), CORPUS, tmp_path / "student")
    assert provider.calls == 60 * (1 + 4)
    assert not (tmp_path / "student").exists()


@pytest.mark.model
def test_distill_corpus_passes_pilot_and_repeats_no_call(provider, training_options, tmp_path):
    provider.answer = make_teacher_responder(grade_correctly)
    teacher = make_mock_reranker(provider, method="grade", prices=(1, 0))
    options = training_options | {"count": 120, "epochs": 1}
    result = distill_corpus(teacher, CORPUS, tmp_path / "student", **options)
    assert result.basis == "sources"
    assert result.difference.queries == 22
    assert "Generated queries are not real ones" in str(result)
    call_count = 120 + (98 + 10) * 4  # of the held-out queries, only the pilot's 10 are labelled
    assert provider.calls == call_count
    assert f"cost: ${result.teacher_cost:.4f}" in str(result)
    assert result.teacher_cost == pytest.approx(provider.input_tokens / 1e6)
    assert distill_corpus(teacher, CORPUS, result.path, **options) == result
    assert provider.calls == call_count
    assert len(read_jsonl(tmp_path / "student.job" / "labels.jsonl")) == 98


@pytest.mark.model
def test_distill_corpus_gives_fusion_no_input_order(
    provider, training_options, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "llmrank.training.pipeline.DistillationPipeline.train_and_evaluate",
        lambda pipeline, examples, *_: examples,
    )
    provider.answer = make_teacher_responder(grade_correctly)
    teacher = make_mock_reranker(provider, method="grade")
    examples = distill_corpus(teacher, CORPUS, tmp_path / "student", count=30, **training_options)
    assert {example.input_ranks for example in examples} == {None}


@pytest.mark.model
def test_distill_corpus_applies_max_cost_across_steps_and_runs(
    provider, training_options, tmp_path
):
    provider.answer = make_teacher_responder(grade_correctly)
    teacher = make_mock_reranker(provider, method="grade", prices=(1, 0))
    for max_cost in (0.002, 0.03, 0.03):
        options = training_options | {"job": {"max_cost": max_cost}}
        with pytest.raises(BudgetError):
            distill_corpus(teacher, CORPUS, tmp_path / "student", **options)
        assert 0.6 * max_cost < provider.input_tokens / 1e6 <= max_cost


def test_distill_corpus_rejects_unmatched_validation_before_any_call(provider, tmp_path):
    options = {"qrels": {"other": {"red": 1}}, "validation": make_queries()}
    with pytest.raises(InputError, match=r"no query of `validation` .* is in `qrels`"):
        distill_corpus(make_mock_reranker(provider), CORPUS, tmp_path / "student", **options)
    assert provider.calls == 0


@pytest.mark.model
def test_distill_queries_labels_subset_and_validates_on_all_candidates(
    provider, training_options, tmp_path
):
    provider.answer = make_teacher_responder(
        lambda query, passage: round(3 * compute_relevance(passage))
    )
    result = distill_queries(
        make_mock_reranker(provider, method="grade"),
        iter(make_queries()),
        tmp_path / "student",
        candidates=3,
        qrels=make_qrels(),
        **training_options,
    )
    assert provider.calls == 3 * len(QUERIES)
    assert result.verdict == "better"
    assert result.student_score > 0.97
    assert result.teacher_score is None
    assert result.teacher_difference is None


@pytest.mark.model
@pytest.mark.usefixtures("skip_plot")
@pytest.mark.parametrize("validation_count", [0, 12])
def test_distill_queries_labels_whole_held_out_lists_for_max_drop(
    provider, training_options, tmp_path, validation_count
):
    provider.answer = make_teacher_responder(
        lambda query, passage: round(3 * compute_relevance(passage))
    )
    queries = make_queries()
    result = distill_queries(
        make_mock_reranker(provider, method="grade"),
        queries[validation_count:],
        tmp_path / "student",
        candidates=3,
        qrels=make_qrels(),
        validation=queries[:validation_count] or None,
        max_drop=0.05,
        **training_options,
    )
    labels = read_jsonl(tmp_path / "student.job" / "labels.jsonl")
    assert sum(len(row["candidates"]) > 3 for row in labels) == 12
    assert result.teacher_difference.queries == 12
    assert result.may_replace_teacher


@pytest.mark.model
def test_distill_command_trains_new_head_from_directory_corpus(provider, tmp_path):
    provider.answer = make_teacher_responder(grade_correctly)
    (tmp_path / "notes").mkdir()
    for docid, text in list(CORPUS.items())[::8]:
        (tmp_path / "notes" / f"{docid}.md").write_text(text)
    teacher_flags = ["-m", "openai:m", "--method", "grade", "--base-url", provider.url]
    student_flags = ["-o", "student", "--student", DEFAULT_EMBEDDER]
    process = run_cli("distill", "--corpus", "notes", *student_flags, *teacher_flags, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert "own similarity" in process.stderr
    assert "Gain over cross-encoder/ms-marco-MiniLM-L6-v2" in process.stderr
    assert "Verdict: better" not in process.stderr
    assert len(Reranker(f"cross-encoder:{tmp_path / 'student'}").rerank("hat", ["a", "b"])) == 2
