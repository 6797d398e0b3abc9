"""Options are declared once, and cannot change after construction."""

import copy
import inspect

import pytest

from llmrank import Reranker
from llmrank.config import RerankerConfig
from llmrank.core.options import QueryKeywords, QueryOptions
from tests.helpers import THREE_PASSAGES, make_mock_reranker


def test_typed_keywords_match_query_options():
    assert {"min_score", *QueryKeywords.__annotations__} == QueryOptions.get_specs().keys()


def test_constructor_signature_lists_every_option():
    assert inspect.signature(Reranker).parameters.keys() == RerankerConfig.get_specs().keys()


def test_override_of_none_keeps_default_and_false_replaces_it():
    options = QueryOptions(trace=True, min_score=0.5).apply_overrides(trace=False, min_score=None)
    assert options.get_explicit_values() == {"min_score": 0.5}


def test_unknown_query_option_raises_even_when_none(provider):
    with pytest.raises(TypeError, match="timebudget"):
        make_mock_reranker(provider).rerank("q", THREE_PASSAGES, timebudget=None)


def test_assignment_to_option_raises(provider):
    with pytest.raises(AttributeError, match="min_score cannot be changed"):
        make_mock_reranker(provider).min_score = 0.5


def test_wrapper_inherits_and_overrides_query_defaults(provider):
    wrapper = Reranker(make_mock_reranker(provider, min_score=0.5, trace=True), min_score=0.2)
    assert wrapper.default_options.get_explicit_values() == {"min_score": 0.2, "trace": True}


def test_copy_keeps_api_key_and_repr_omits_it(provider):
    ranker = copy.copy(make_mock_reranker(provider, api_key="sk-hidden"))
    ranker.rerank("q", THREE_PASSAGES)
    assert provider.prompts[0].headers["Authorization"] == "Bearer sk-hidden"
    assert "sk-hidden" not in f"{ranker!r} {ranker.config!r}"
