"""The local default's order and estimates, by input position, language and chat history."""

import pytest

from llmrank import Reranker
from tests.helpers import get_ranked_indices

pytestmark = pytest.mark.model

QUERY = "how do I reset my password"
ANSWER = "To reset your password, click Forgot password on the login page."
RUSSIAN_ANSWER = "Чтобы сбросить пароль, нажмите «Забыли пароль» на странице входа."
GERMAN_ANSWER = "Um Ihr Passwort zurückzusetzen, klicken Sie auf der Anmeldeseite auf den Link."
OFFICE = "The office is open from 9 to 5 on weekdays."
DISTRACTORS = [f"Bus {number} leaves from the station every hour." for number in range(11)]


@pytest.fixture(scope="module")
def ranker():
    return Reranker()


def get_estimates(ranking):
    return {hit.text: hit.relevance for hit in ranking}


@pytest.mark.parametrize(
    ("query", "documents"),
    [
        ("what causes tides", ["Tide pools shelter crabs.", "The Moon's gravity does."]),
        ("Что вызывает приливы?", ["Крабы живут в лужах.", "Притяжение Луны."]),
    ],
    ids=["English", "Russian"],
)
def test_position_in_short_list_does_not_overrule_models(ranker, query, documents):
    assert get_ranked_indices(ranker.rerank(query, documents)) == [1, 0]


@pytest.mark.parametrize("answer", [RUSSIAN_ANSWER, GERMAN_ANSWER], ids=["Russian", "German"])
def test_foreign_answer_keeps_its_estimate_among_english_documents(ranker, answer):
    ranking = ranker.rerank(QUERY, [*DISTRACTORS, answer], min_score=0.5)
    assert get_estimates(ranking) == get_estimates(ranker.rerank(QUERY, [answer]))


def test_english_answer_keeps_its_estimate_among_foreign_documents(ranker):
    ranking = ranker.rerank(QUERY, ["Кошки любят спать.", "Бананы жёлтые.", ANSWER])
    assert ranking[0].relevance == ranker.rerank(QUERY, [ANSWER])[0].relevance


@pytest.mark.parametrize(
    "query",
    [
        "Passwort vergessen",
        "Passwort Vergessen",
        "Neues Passwort",
        "mot de passe oublié",
        "wachtwoord vergeten",
    ],
)
def test_short_foreign_query_uses_multilingual_model(ranker, query):
    assert ranker.rerank(query, [OFFICE, ANSWER]).method == "Multilingual"


@pytest.mark.parametrize(
    "query", ["forgot password", "kubectl rollout restart", "Rio de Janeiro", "CVE-2021-44228"]
)
def test_short_english_query_uses_english_models(ranker, query):
    assert ranker.rerank(query, [OFFICE, "Nice shoes 😍😍😍"]).method == "Blend > Refinement"


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("plantar fasciitis", "Plantar fasciitis causes pain in the heel."),
        ("was friedrich nietzsche an atheist", "Friedrich Nietzsche was an atheist, he wrote."),
    ],
)
def test_words_of_english_documents_count_as_english(ranker, query, answer):
    assert ranker.rerank(query, [OFFICE, answer]).method == "Blend > Refinement"


def test_names_as_documents_use_english_models(ranker):
    names = ["Katarzyna Kowalski", "Mehmet Yilmaz", "Kimi Räikkönen", "Fettuccine Bolognese"]
    assert ranker.rerank("racing driver", names).method == "Blend > Refinement"


def test_capitalized_foreign_title_uses_multilingual_model(ranker):
    assert ranker.rerank(QUERY, ["Wachtwoord Opnieuw Instellen"]).method == "Multilingual"


@pytest.mark.parametrize("answer", [GERMAN_ANSWER, ANSWER], ids=["German", "English"])
def test_copies_get_equal_estimates(ranker, answer):
    ranking = ranker.rerank(QUERY, [answer] * 50)
    assert len({hit.relevance for hit in ranking}) == 1
    assert ranking[-1].score == pytest.approx(ranking[0].score, abs=1e-4)


def test_input_order_changes_neither_estimates_nor_score_filter(ranker):
    topics = "password", "PIN", "router", "username", "watch", "login details"
    verbs = "Reset", "Change", "Protect", "Remember"
    documents = [f"{verb} your {topic} in Settings." for topic in topics for verb in verbs]
    forward, backward = (ranker.rerank(QUERY, documents[::step]) for step in (1, -1))
    assert get_estimates(forward) == get_estimates(backward)
    assert [hit for hit in backward if hit.score >= 0.5] == backward.above(0.5).hits


def test_self_contained_message_scores_as_it_does_alone(ranker):
    question = "When is the office open?"
    messages = [("user", QUERY), ("assistant", "Use the login page."), ("user", question)]
    expected = get_estimates(ranker.rerank(question, [ANSWER, OFFICE]))
    assert get_estimates(ranker.rerank(messages, [ANSWER, OFFICE])) == expected


def test_tool_that_fits_a_request_passes_the_threshold(ranker):
    schema = {"type": "object", "properties": {"to": {}, "body": {}}}
    tools = [
        {"name": "get_weather", "description": "Get the forecast.", "input_schema": {}},
        {"name": "send_email", "description": "Send an email message.", "input_schema": schema},
    ]
    ranking = ranker.rerank("Send an email to Bob about the budget", tools, min_score=0.5)
    assert [hit.id for hit in ranking] == ["send_email"]
