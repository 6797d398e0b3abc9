"""An invalid or misspelt option raises `InputError` that names it, for every declared option."""

import asyncio
import inspect
from math import inf, nan

import numpy as np
import pytest

from llmrank import InputError, Reranker
from llmrank.cli import app
from tests.helpers import THREE_PASSAGES, make_mock_reranker, write_queries

CONSTRUCTOR_OPTIONS = list(inspect.signature(Reranker).parameters)
FLOAT_OPTIONS = [
    name
    for name, parameter in inspect.signature(Reranker).parameters.items()
    if parameter.annotation == "float | None"
]
QUERY_OPTIONS = ["top_k", "min_score", "time_budget", "instruction", "fields", "trace"]
INVALID_VALUES = [inf, -inf, nan, -1, 1e300, b"1", [1.5], [[]]]
CALLS = {
    "rerank": lambda ranker, **options: ranker.rerank("q", THREE_PASSAGES, **options),
    "arerank": lambda ranker, **options: asyncio.run(ranker.arerank("q", ["a"], **options)),
    "rerank_many": lambda ranker, **options: ranker.rerank_many([("q", ["a"])], **options),
}


def misspell_name(name):
    return name[:-1] + name[-1] * 2


def answer_with_grades(request):
    return '{"2":9,"1":5,"3":1}'


@pytest.mark.parametrize("name", CONSTRUCTOR_OPTIONS)
def test_constructor_rejects_invalid_values(name):
    for value in INVALID_VALUES:
        with pytest.raises(InputError, match=f"^{name}"):
            Reranker(**{"model": "openai:m", name: value})


@pytest.mark.parametrize("name", CONSTRUCTOR_OPTIONS)
def test_constructor_names_nearest_option(name):
    with pytest.raises(InputError, match=f"'{misspell_name(name)}'.*'{name}'"):
        Reranker("openai:m", **{misspell_name(name): 1})


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"top_k": 5}, "top_k is an argument of `rerank`"),
        ({"effort": "hgih"}, "effort .* nearest is 'high'"),
        ({"prices": (nan, 1)}, "prices"),
        ({"prices": (1, inf)}, "prices"),
        ({"prices": "12"}, "prices"),
        ({"extra_body": {"temperature": nan}}, "extra_body"),
        ({"hedge": "false"}, "hedge"),
        ({"trust_remote_code": "no"}, "trust_remote_code"),
        ({"timeout": True}, "timeout"),
        ({"timeout": 10**400}, "timeout"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_constructor_rejects_option(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Reranker("openai:m", **options)


@pytest.mark.parametrize("method", CALLS)
@pytest.mark.parametrize("name", QUERY_OPTIONS)
def test_query_rejects_invalid_values(method, name):
    for value in INVALID_VALUES:
        with pytest.raises(InputError, match=f"^{name}"):
            CALLS[method](Reranker(answer_with_grades), **{name: value})


@pytest.mark.parametrize("method", CALLS)
@pytest.mark.parametrize("name", QUERY_OPTIONS)
def test_query_names_nearest_option(method, name):
    with pytest.raises(InputError, match=f"'{misspell_name(name)}'.*'{name}'"):
        CALLS[method](Reranker(answer_with_grades), **{misspell_name(name): 1})


@pytest.mark.parametrize("name", FLOAT_OPTIONS)
def test_command_line_rejects_infinity(provider, tmp_path, name):
    arguments = ["rerank", str(write_queries(tmp_path / "in.jsonl", 1)), "-m", "openai:m"]
    arguments += ["--base-url", provider.url, f"--{name.replace('_', '-')}", "inf"]
    with pytest.raises(InputError, match=f"^{name}"):
        app(arguments, standalone_mode=False)


def test_numpy_numbers_are_accepted(provider):
    reranker = make_mock_reranker(
        provider, retries=np.int64(1), prices=np.array([1.0, 2.0]), hedge=np.False_
    )
    assert len(reranker.rerank("q", THREE_PASSAGES, time_budget=np.float32(60))) == 3


def test_largest_durations_do_not_overflow(provider):
    durations = dict.fromkeys(["time_budget", "timeout", "deadline", "rpm", "tpm"], 1e15)
    assert len(make_mock_reranker(provider, **durations).rerank("q", THREE_PASSAGES)) == 3


def test_option_for_llms_is_described_as_such_to_rerank_api():
    with pytest.raises(InputError, match="sdk is for a hosted LLM"):
        Reranker("cohere:m", sdk=object())


def test_assignment_to_config_raises():
    with pytest.raises(AttributeError, match="config cannot be changed"):
        Reranker("openai:m").config = Reranker("openai:m", min_score=0.5).config
