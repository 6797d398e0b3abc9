"""The contract that every answer format meets."""

import random
from dataclasses import replace
from typing import get_args

import pytest

from llmrank import InputError
from llmrank.core.keys import compute_answer_key, dump_request
from llmrank.core.operations import Request
from llmrank.formats import FORMATS, get_format, get_request_format
from llmrank.judges.templates import load_template
from llmrank.strategies import resolve_strategy
from llmrank.strategies.base import Question, QuestionKind


def test_formats_cover_every_question_kind_and_text():
    assert set(FORMATS) == {*get_args(QuestionKind), "text"}


def test_get_format_names_unknown_kind():
    with pytest.raises(InputError, match="order, pick.* not 'ranking'"):
        get_format("ranking")


@pytest.mark.parametrize("kind", get_args(QuestionKind))
def test_default_method_asks_for_its_own_kind(kind):
    assert resolve_strategy(FORMATS[kind].default_method).asks == kind


@pytest.mark.parametrize("kind", ["order", "pick", "grades", "yes-no", "grade"])
def test_synthetic_reply_parses_without_repairs(kind):
    template, answer_format = load_template(kind), FORMATS[kind]
    items = (7,) if answer_format.is_single_passage else (7, 8, 9)
    question = Question(items, keep=len(items))
    request = answer_format.build_request(template, question, "prompt")
    reply = get_request_format(request).create_synthetic_reply(request, random.Random(0))
    answer, repair_count = answer_format.parse_response(template, question, reply)
    assert sorted(answer.order) == list(items)
    assert repair_count == 0
    assert reply.output_tokens <= request.max_tokens


@pytest.mark.parametrize("prompt", ["Write only their numbers.", "Write them as a JSON list."])
@pytest.mark.parametrize(
    ("prompt_name", "expected_tokens"), [("order", 8), ("rankzephyr", 8), ("final", 4)]
)
def test_synthetic_order_counts_tokens_of_declared_syntax(prompt_name, expected_tokens, prompt):
    template, question = load_template(prompt_name), Question((0, 1), keep=2)
    request = template.answer_format.build_request(template, question, prompt)
    reply = get_request_format(request).create_synthetic_reply(request, random.Random(0))
    assert reply.output_tokens == expected_tokens


def test_json_list_changes_no_stored_key():
    template, request = load_template("final"), Request("p", permutation=(2, 2))
    json_list_request = replace(request, json_list=True)
    assert template.hash() == replace(template, json_list=False).hash()
    assert compute_answer_key("model", json_list_request) == compute_answer_key("model", request)
    assert dump_request(json_list_request) == dump_request(request)
