"""`max_context_tokens`, and the tokenizer that counts it."""

from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmrank import Reranker
from llmrank.core import tokens
from llmrank.core.documents import replace_surrogates
from llmrank.core.tokens import Tokenizer, UpperEstimateTokenizer
from llmrank.stages import evidence
from tests.evidence.samples import (
    CODE,
    MANUAL,
    PARIS,
    TABLE_HEADER,
    TIMEOUT_ROW,
    TRIVIA,
    InputOrder,
    get_excerpts,
    texts,
)

QUERY = "What is the capital of France?"
count_tokens = UpperEstimateTokenizer().count

pytestmark = pytest.mark.usefixtures("word_overlap")


class WordTokenizer(Tokenizer):
    def count(self, text):
        return len(text.split())


@given(
    st.lists(texts, min_size=1, max_size=4),
    st.integers(1, 120),
    st.sampled_from([None, ["cat", "dog"]]),
)
def test_excerpts_never_exceed_budget(documents, max_tokens, subqueries):
    ranking = InputOrder().rerank(
        "the cat", documents, max_context_tokens=max_tokens, subqueries=subqueries
    )
    assert sum(count_tokens(replace_surrogates(hit.excerpt)) for hit in ranking) <= max_tokens
    assert all(hit.excerpt.strip() for hit in ranking)
    assert len(ranking) or ranking.degraded


def test_generous_budget_is_not_padded():
    assert get_excerpts(QUERY, [TRIVIA, MANUAL, "Cats sleep."], max_context_tokens=9999) == [PARIS]


def test_relevant_hit_is_kept_without_word_overlap():
    excerpts = get_excerpts(QUERY, [TRIVIA, "Lutetia.", "Cats."], [3, 2, -3], max_context_tokens=99)
    assert excerpts == [PARIS, "Lutetia."]


def test_better_sentence_outweighs_slightly_better_hit():
    documents = ["Lutetia.", "France has many cheeses and many wines, and exports them.", PARIS]
    max_tokens = count_tokens("Lutetia.") + count_tokens(PARIS) + 3
    excerpts = get_excerpts(QUERY, documents, [3, 2, 1.9], max_context_tokens=max_tokens)
    assert excerpts == ["Lutetia.", PARIS]


@pytest.mark.parametrize("chunk", [f"{PARIS} Cats sleep.", f"{PARIS[9:]} Cats sleep."])
def test_sentence_of_overlapping_chunks_is_kept_once(chunk):
    assert get_excerpts(QUERY, [TRIVIA, chunk], [3, 3], max_context_tokens=999) == [PARIS]


def test_short_sentence_is_kept_under_each_heading():
    documents = ["# Reads\n\nThe timeout is 3.", "# Writes\n\nThe timeout is 3."]
    assert get_excerpts("timeout", documents, max_context_tokens=999) == documents


def test_each_subquery_gets_its_share():
    documents = [f"The capital of France is Paris, says atlas {index}." for index in range(5)]
    subqueries = [QUERY, "what is the default timeout?"]
    excerpts = get_excerpts(
        "both", [*documents, MANUAL], max_context_tokens=120, subqueries=subqueries
    )
    assert excerpts[0] == documents[0]
    assert excerpts[-1].endswith(f"{TABLE_HEADER}\n{TIMEOUT_ROW}")


def test_small_budget_keeps_matching_words_of_best_sentence():
    sentence = (
        "After a long and tiring debate among many people, Paris became the capital of France."
    )
    (excerpt,) = get_excerpts(QUERY, [sentence], max_context_tokens=10)
    assert "capital of France" in excerpt
    assert set(excerpt.split()) <= set(sentence.split())


def test_code_block_that_does_not_fit_gives_way_to_sentence():
    text = f"{CODE}\n\nA retry policy waits."
    assert get_excerpts("retry policy", [text], max_context_tokens=15) == ["A retry policy waits."]


def test_empty_context_is_degraded():
    ranking = InputOrder().rerank("猫", ["猫。"], max_context_tokens=1)
    assert ranking.problems == ("all 1 hits were dropped: max_context_tokens=1 is too small",)
    assert ranking.degraded


def test_ranking_that_min_score_emptied_is_not_degraded():
    ranking = InputOrder([-3]).rerank(QUERY, [TRIVIA], min_score=0.5, max_context_tokens=50)
    assert not ranking.degraded


def test_hits_that_cannot_fit_are_not_read(monkeypatch):
    find_candidates = Mock(wraps=evidence.find_candidates)
    monkeypatch.setattr(evidence, "find_candidates", find_candidates)
    get_excerpts(QUERY, [TRIVIA] * 1000, max_context_tokens=150)
    assert find_candidates.call_count == 10


def test_tokenizer_option_counts_budget(monkeypatch):
    monkeypatch.setattr(evidence, "load_tokenizer", {"words": WordTokenizer()}.get)
    ranker = Reranker(InputOrder(), tokenizer="words", max_context_tokens=len(PARIS.split()))
    assert ranker.rerank(QUERY, [TRIVIA])[0].excerpt == PARIS


def test_unavailable_encoding_is_replaced_by_upper_estimate(monkeypatch, caplog):
    monkeypatch.setattr(tokens, "_load_encoding", lambda name: None)
    ranker = Reranker(InputOrder(), tokenizer="o200k_base", max_context_tokens=20)
    assert count_tokens(ranker.rerank("猫", ["猫" * 99])[0].excerpt) <= 20
    assert "counts an upper estimate" in caplog.text


@pytest.mark.parametrize(
    ("text", "cl100k_count"),
    [
        ("Paris is the capital of France, and lies on the Seine.", 14),
        ("Die Brücke wurde am 3. Mai 1932 eröffnet.", 17),
        ("Волга впадает в Каспийское море.", 19),
        ("熊猫喜欢吃竹子。", 16),
        ("กรุงเทพมหานครเป็นเมืองหลวงของประเทศไทย", 37),
        ("Η Αθήνα είναι η πρωτεύουσα.", 25),
        ("தமிழ் ஒரு மொழி", 19),
        ("😀🎉🦩", 8),
        ("x[i]={k:f(*a)}", 8),
    ],
)
def test_estimate_is_at_least_recorded_count(text, cl100k_count):
    assert cl100k_count <= count_tokens(text) <= 3 * cl100k_count
