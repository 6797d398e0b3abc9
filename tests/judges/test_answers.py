"""Which replies a reranker accepts as answers, and which it rejects."""

from math import log

import pytest

from eval.provider import MockError, MockResponse
from llmrank import FatalError, JobError, RerankError, label
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    fail_on_text,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    parse_relevance,
    read_jsonl,
    script_responses,
)


def make_fixed_reply_reranker(provider, reply, **options):
    provider.answer = lambda prompt: reply
    return make_mock_reranker(provider, **options)


@pytest.mark.parametrize("method", ["heats", "sliding"])
@pytest.mark.parametrize("reply", ["[3]", "[3] > [3] > [3] > [1]", "[4, 2]"])
def test_rerank_retries_short_reply_and_label_rejects_it(provider, tmp_path, method, reply):
    provider.answer = script_responses(reply)
    reranker = make_mock_reranker(provider, method=method, cache=tmp_path / "answers.sqlite")
    assert parse_relevance(reranker.rerank("q", make_passages(20))[0].text) == 19
    assert provider.calls == 2
    provider.answer = lambda prompt: reply
    with pytest.raises(JobError, match="names only"):
        label(reranker, [("other", make_passages(20))], tmp_path / "labels.jsonl")


def test_rerank_settles_only_named_ranks(provider, tmp_path):
    reranker = make_fixed_reply_reranker(provider, "[3]", method="heats")
    ranking = reranker.rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking)[0] == 2
    assert ranking.settled == 1
    assert [hit.judged for hit in ranking] == [True, False, False]
    label(reranker, [("q", THREE_PASSAGES)], tmp_path / "labels.jsonl")
    [row] = read_jsonl(tmp_path / "labels.jsonl")
    assert [candidate["judged"] for candidate in row["candidates"]] == [True, False, False]


@pytest.mark.parametrize("method", [None, "heats"])
@pytest.mark.parametrize(
    "reply",
    [
        "Sorry, I cannot rank these in the form [2] > [1] > [3].",
        "I'm unable to help. The format would be:\n[2] > [1] > [3]",
        "Write only their numbers, in the form [2] > [1] > [3].",
        "No puedo ordenarlos con el formato [2] > [1] > [3].",
        "Send the passages, and I will reply with a list, e.g. [3, 1, 2].",
        "[2] > [1] > [3] is how I would write it, had there been a query.",
        'I can\'t grade these as {"2":9,"1":4}.',
        "<|channel|>analysis<|message|>Perhaps [1] > [2] > [3].<|end|>",
        "[THINK][1] > [2] > [3]",
        "analysisWe could say [1] > [2] > [3]",
    ],
)
def test_rerank_rejects_ranking_that_is_only_mentioned(provider, method, reply):
    with pytest.raises(RerankError):
        make_fixed_reply_reranker(provider, reply, method=method).rerank("q", THREE_PASSAGES)


@pytest.mark.parametrize(
    "reply",
    [
        "<|channel|>analysis<|message|>So [1] > [2] > [3].<|end|><|start|>assistant"
        "<|channel|>final<|message|>[3] > [2]<|return|>",
        "analysisSo [1] > [2] > [3].assistantfinal[3] > [2]",
        "[THINK][1] > [2] > [3][/THINK][3] > [2]",
        "<|channel>thought\n[1] > [2] > [3]<channel|>[3] > [2]",
        "First [1] > [2] > [3]. <answer>[3] > [2]</answer>",
        "A draft: [1] > [2] > [3]. Final answer: [3] > [2]",
        '{"3":9,"2":5,"1":0}',
        '```json\n{"grades": {"1": 0, "2": 5, "3": 9}}\n```',
        '[{"id": 3, "grade": 9}, {"id": 2, "grade": 5}, {"id": 1, "grade": 0}]',
    ],
)
def test_rerank_parses_answer_after_reasoning(provider, reply):
    assert get_ranked_indices(
        make_fixed_reply_reranker(provider, reply, method="heats").rerank("q", THREE_PASSAGES)
    ) == [
        2,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("reply", "grade"),
    [
        ("1. On topic.\n2. Complete.\nGrade: 3", 3),
        (MockResponse("1. On topic.\n2. Complete.\nGrade: 3", logprobs={"1": -0.1, "3": -3}), 3),
        ("Topic: 3\nOverall: 1", 1),
        ("Relevance score: 3\nFinal score: 1", 1),
        ("The grade is 2.", 2),
        ("I would give this passage a 2.", 2),
        ("2.0", 2),
        ("[[2]]", 2),
        ("2/3", 2),
        ("**Grade:** 2 out of 3", 2),
        ('{"explanation": "It gives 1 of the 3 facts.", "grade": 2}', 2),
        ("It covers 1 of 3 points.\n\n2", 2),
        ("1 - on topic, but no answer", 1),
    ],
)
def test_grade_method_parses_final_grade(provider, reply, grade):
    ranking = make_fixed_reply_reranker(provider, reply, method="grade").rerank("q", ["a", "b"])
    assert ranking[0].score == pytest.approx(grade / 3)


@pytest.mark.parametrize(
    "reply",
    [
        "Topic: 3\nDetail: 1",
        "1. On topic.\n2. Complete.",
        MockResponse("1. The passage is on the topic and", "length"),
        MockResponse("Topic: 3\nCoverage of the", "length"),
        "2/10",
        "The grade is 2 or 3",
        "0: it is about something else.\n1: it is on the topic.",
    ],
)
def test_grade_method_rejects_ambiguous_grade(provider, reply):
    with pytest.raises(RerankError):
        make_fixed_reply_reranker(provider, reply, method="grade").rerank("q", ["a", "b"])


def test_yes_no_ignores_logprobs_when_first_token_is_not_the_answer(provider):
    reply = MockResponse("No idea, I am afraid", logprobs={"No": log(0.9), "Yes": log(0.1)})
    with pytest.raises(RerankError):
        make_fixed_reply_reranker(provider, reply, method="yes-no").rerank("q", ["a", "b"])


@pytest.mark.parametrize("labels", [["0", "1", "2"], ["1", "2", "3", "4", "5"]])
def test_label_keeps_template_grade_scale(provider, tmp_path, labels):
    prompt_path, output_path = tmp_path / "scale.toml", tmp_path / "labels.jsonl"
    prompt_path.write_text(
        f'kind="grade"\nlabels={labels}\nuser="{{{{ query }}}} Passage: {{{{ passage }}}}"'
    )
    provider.answer = lambda prompt: prompt.passages[0]
    label(make_mock_reranker(provider, prompt=prompt_path), [("q", labels)], output_path)
    assert [
        str(candidate["grade"]) for candidate in read_jsonl(output_path)[0]["candidates"]
    ] == labels[::-1]


CONTENT_FILTER_ERRORS = [
    MockError(400, "The response was filtered", {"code": "content_filter"}),
    MockError(403, "Your input was flagged for violence"),
    MockError(403, body="<html>Blocked by the firewall</html>"),
]


@pytest.mark.parametrize("method", [None, "heats", "sliding", "swiss", "grade"])
@pytest.mark.parametrize("failure", CONTENT_FILTER_ERRORS)
def test_rerank_isolates_blocked_passage(provider, method, failure):
    provider.answer = fail_on_text("rude", failure)
    documents = [*make_passages(7), {"id": "bad", "text": "worth 99 rude"}, "worth 7"]
    with pytest.raises(RerankError, match=r"refused document 7 \(bad\)") as error_info:
        make_mock_reranker(provider, method=method).rerank("q", documents)
    ranking = error_info.value.ranking
    assert [hit.judged for hit in ranking] == [True] * 8 + [False]
    assert ranking[-1].id == "bad"
    assert parse_relevance(ranking[0].text) == (3 if method == "grade" else 7)


def test_rerank_isolates_passage_that_is_refused_in_prose(provider):
    provider.answer = fail_on_text("rude", "I'm sorry, but I can’t help with that.")
    documents = [*make_passages(7), "worth 99 rude"]
    ranking = make_mock_reranker(provider, on_error="keep").rerank("q", documents)
    assert ranking.degraded
    assert [hit.index for hit in ranking if not hit.judged] == [7]


@pytest.mark.parametrize("failure", CONTENT_FILTER_ERRORS)
def test_label_fails_only_the_blocked_query(provider, tmp_path, failure):
    provider.answer, output_path = fail_on_text("rude", failure), tmp_path / "labels.jsonl"
    for _ in range(2):
        with pytest.raises(JobError) as error_info:
            label(
                make_mock_reranker(provider),
                [(query, THREE_PASSAGES) for query in ("a", "rude", "c")],
                output_path,
            )
        assert list(error_info.value.report.failures) == ["1"]
        assert len(read_jsonl(output_path)) == 2


@pytest.mark.parametrize("message", ["Forbidden", "You have no access to this model"])
def test_rerank_treats_403_on_every_request_as_fatal(provider, message):
    with pytest.raises(FatalError):
        make_fixed_reply_reranker(provider, MockError(403, message)).rerank("q", THREE_PASSAGES)
    assert provider.calls <= 2


def test_prompt_preserves_code_and_table_layout(provider):
    code, table = "if a:\n    b()\nx = [1]  # worth 1", "| a | worth 2 |\n|---|---|\n| [2] | 3 |"
    provider.answer = answer_as_oracle
    make_mock_reranker(provider).rerank("q", [code, table])
    assert provider.prompts[0].passages == [code, table]
