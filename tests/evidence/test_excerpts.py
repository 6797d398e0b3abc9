"""`evidence=True`, by word overlap and with the real models."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evidence.samples import (
    CODE,
    LANGUAGE_SAMPLES,
    MANUAL,
    PARIS,
    TABLE_HEADER,
    TIMEOUT_ROW,
    TRIVIA,
    InputOrder,
    get_excerpts,
    texts,
)
from tests.helpers import make_mock_reranker


@pytest.fixture(params=["word_overlap", pytest.param("model", marks=pytest.mark.model)])
def ranker(request):
    if request.param == "word_overlap":
        request.getfixturevalue("word_overlap")
        return InputOrder()
    return request.getfixturevalue("model_ranker")


@pytest.fixture(scope="module")
def model_ranker():
    """One reranker for the module, which keeps the models loaded."""
    return InputOrder()


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("What is the capital of France?", TRIVIA, PARIS),
        ("what is the default timeout?", MANUAL, f"## Options\n\n{TABLE_HEADER}\n{TIMEOUT_ROW}"),
        (
            "how do I retry requests?",
            MANUAL,
            f"## Retries\n\nTo retry failed requests, pass a policy:\n\n{CODE}",
        ),
        (
            "which formats are supported?",
            MANUAL,
            f"## Options\n\n{MANUAL[MANUAL.index('The supported') : -1]}",
        ),
        ("is the client safe for threads?", MANUAL, MANUAL[: MANUAL.index(" The logo")]),
        *(
            (query, text.format(answer), answer)
            for query, answer, text in LANGUAGE_SAMPLES.values()
        ),
    ],
    ids=["sentence", "row", "code", "list", "pronoun", *LANGUAGE_SAMPLES],
)
def test_excerpt_is_answer_with_its_context(ranker, query, text, expected):
    ranking = ranker.rerank(query, [text], evidence=True)
    assert ranking.problems == ()
    assert ranking[0].excerpt == expected


@pytest.mark.model
def test_model_finds_answer_that_shares_no_word(model_ranker):
    answer = "The automobile costs twenty thousand dollars."
    documents = [f"Bananas grow in Ecuador. Dogs bark at night. {answer} Snow fell on Tuesday."]
    assert model_ranker.rerank("car price", documents, evidence=True)[0].excerpt == answer


def test_hosted_reranker_makes_no_call_for_evidence(word_overlap, provider):
    documents, ranker = [f"worth 1. {TRIVIA}", "worth 0"], make_mock_reranker(provider)
    ranking = ranker.rerank("capital of France", documents, evidence=True)
    assert ranking[0].excerpt == PARIS
    assert ranking.usage.calls == ranker.rerank("capital of France", documents).usage.calls


def test_spans_index_text_without_title_or_fields(word_overlap):
    documents = [{"title": "Facts", "text": TRIVIA, "year": 1999}]
    for fields in (None, ["year", "text"]):
        hit = InputOrder().rerank("capital of France", documents, evidence=True, fields=fields)[0]
        assert hit.spans == [(TRIVIA.index(PARIS), TRIVIA.index(PARIS) + len(PARIS))]


def test_document_keeps_evidence_for_each_subquery_that_it_answers(word_overlap):
    subqueries = ["capital of France", "loyal dogs", "safe for threads"]
    excerpts = get_excerpts("all", [TRIVIA, MANUAL], subqueries=subqueries)
    assert excerpts[0] == f"{PARIS} Dogs are loyal animals."


def test_answer_is_found_in_longest_document(word_overlap):
    filler = (
        "Nothing happens here, and the day goes by as every other day has gone by.\n\n" * 32_000
    )
    assert get_excerpts("capital of France", [f"{filler}{TRIVIA}\n\n{filler}"]) == [PARIS]


def test_region_of_long_document_does_not_start_inside_code(word_overlap, monkeypatch):
    monkeypatch.setattr("llmrank.stages.evidence._MAX_READ_CHARACTERS", 0)
    code = "```\n" + "x = 1\n\n" * 400 + "```"
    text = "Filler.\n\n" * 500 + f"{code}\n\n{TRIVIA}\n\n" + "Filler.\n\n" * 500
    assert get_excerpts("capital of France", [text]) == [PARIS]


@pytest.mark.usefixtures("word_overlap")
@given(st.lists(texts, min_size=1, max_size=3))
def test_spans_are_sorted_disjoint_and_form_excerpt(documents):
    ranking = InputOrder().rerank("the cat", documents, evidence=True)
    assert len(ranking) == len(documents)
    for hit in ranking:
        offsets = [offset for span in hit.spans for offset in span]
        assert offsets == sorted(set(offsets) & set(range(len(hit.text) + 1)))
        assert hit.excerpt.split() == " ".join(hit.text[a:b] for a, b in hit.spans).split()
        assert bool(hit.excerpt.strip()) == bool(hit.text.strip())
