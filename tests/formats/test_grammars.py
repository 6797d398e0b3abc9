"""Every token sequence that a grammar allows is a valid answer."""

import json
import random
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from llmrank.backends.hub import resolve_model_directory
from llmrank.core.operations import Request
from llmrank.formats import get_request_format
from tests.helpers import FLAN, SMOL


@pytest.fixture(scope="module", params=[FLAN, SMOL])
def tokenizer(request):
    return AutoTokenizer.from_pretrained(resolve_model_directory(request.param[3:]))


def generate_random_reply(request, tokenizer, seed):
    eos_token_id, rng, token_ids = tokenizer.eos_token_id, random.Random(seed), []
    encode = partial(tokenizer.encode, add_special_tokens=False)
    grammar = get_request_format(request).create_grammar(request, encode, eos_token_id, 0)
    while (token_id := rng.choice(grammar(0, torch.tensor(token_ids)))) != eos_token_id:
        token_ids.append(token_id)
    assert len(token_ids) < grammar.max_token_count
    return grammar.decode_reply(token_ids)


@settings(max_examples=20)
@given(passage_count=st.integers(1, 25), keep_fraction=st.floats(0, 1), seed=st.integers())
def test_grammar_allows_only_complete_answers(tokenizer, passage_count, keep_fraction, seed):
    keep_count = max(1, round(keep_fraction * passage_count))
    shape, valid_ids = (passage_count, keep_count), set(range(1, passage_count + 1))
    order = generate_random_reply(Request("", permutation=shape), tokenizer, seed).split(" > ")
    assert len(order) == keep_count
    assert len({int(label.strip("[]")) for label in order} & valid_ids) == keep_count
    grades = json.loads(generate_random_reply(Request("", grades=shape), tokenizer, seed))
    assert len(set(map(int, grades)) & valid_ids) == keep_count
    assert [*grades.values()] == sorted(grades.values(), reverse=True)
