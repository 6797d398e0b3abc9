"""Language detection, and the check that a model supports a text's script."""

import pytest

from llmrank import InputError, Reranker
from llmrank.backends.languages import is_english
from tests.backends.texts import DOCUMENTS, LATIN_SCRIPT_SAMPLES, NON_LATIN_SAMPLES, QUERY
from tests.helpers import FLAN, MINILM, get_ranked_indices


@pytest.fixture(scope="module", params=[MINILM, FLAN])
def english_reranker(request):
    return Reranker(request.param)


@pytest.mark.model
@pytest.mark.parametrize("language", NON_LATIN_SAMPLES)
def test_named_model_rejects_unsupported_script(english_reranker, language):
    query, *passages = NON_LATIN_SAMPLES[language]
    with pytest.raises(InputError, match="multilingual"):
        english_reranker.rerank(query, passages)
    with pytest.raises(InputError, match="multilingual"):
        english_reranker.rerank(QUERY, passages)


@pytest.mark.model
@pytest.mark.parametrize(
    "query", [f"{QUERY} 🇫🇷 🙂", f"{QUERY} (Франция)", f"{QUERY}, naïvely, in km²"]
)
def test_named_model_accepts_small_fraction_of_other_script(english_reranker, query):
    assert get_ranked_indices(english_reranker.rerank(query, [*DOCUMENTS, "香蕉"]))[0] == 2


@pytest.mark.model
def test_named_model_leaves_unreadable_document_unjudged(english_reranker):
    ranking = english_reranker.rerank(QUERY, [NON_LATIN_SAMPLES["Russian"][2], *DOCUMENTS])
    assert ranking[0].index == 3
    assert ranking[-1].index == 0
    assert ranking[-1].relevance is None
    assert not ranking[-1].judged
    assert ranking.degraded


@pytest.mark.model
def test_named_model_judges_documents_with_few_unknown_characters(english_reranker):
    documents = ["Nice 👍👍👍", "Paris (巴黎) is big.", "A = πr²", DOCUMENTS[2]]
    assert not english_reranker.rerank(QUERY, documents).degraded


@pytest.mark.parametrize(
    "language", [*LATIN_SCRIPT_SAMPLES, *sorted(NON_LATIN_SAMPLES.keys() - {"emoji"})]
)
def test_is_english_rejects_other_languages(language):
    assert not is_english((NON_LATIN_SAMPLES | LATIN_SCRIPT_SAMPLES)[language])


@pytest.mark.parametrize(
    "texts",
    [
        DOCUMENTS,
        [],
        ["", " ", "12345", "SKU-123 A4"],
        ["iPhone 15 Pro Max 256GB", "Nike Air Zoom Pegasus 40", "Red mug, 300 ml"],
        ["def add(a, b):\n    return a + b", "SELECT id FROM users WHERE age > 3"],
        [*DOCUMENTS * 3, "Los plátanos son amarillos."],
    ],
)
def test_is_english_accepts_product_names_and_code(texts):
    assert is_english(texts)
