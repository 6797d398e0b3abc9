"""A prompt that asks for reasons is not paid for twice."""

import asyncio

import pytest

from eval.provider import MockResponse
from llmrank import InputError, Reranker, label
from llmrank.core.operations import Reply
from tests.helpers import make_mock_reranker, make_passages

REASONS = "It is on the topic, and covers most of it. " * 6


def write_rubric(directory, request, fields=""):
    path = directory / "rubric.toml"
    path.write_text(
        f'kind = "grade"\nlabels = ["0", "1", "2", "3"]\n{fields}\n'
        f'user = "{{{{ query }}}} Passage: {{{{ passage }}}}\\n{request}"'
    )
    return path


def answer_with_reasons(prompt):
    """Give reasons before the grade, unless a format retry says to write nothing else."""
    if "nothing else" in prompt.text:
        return "2"
    is_within_limit = prompt.body["max_tokens"] >= 100
    return f"{REASONS}\nGrade: 2" if is_within_limit else MockResponse(REASONS[:50], "length")


@pytest.mark.parametrize(
    ("request_text", "fields"),
    [("Give a reason, and then the grade.", ""), ("Erst begründen.", "max_tokens = 200")],
)
def test_rubric_with_reasons_takes_one_call_per_pair(provider, tmp_path, request_text, fields):
    provider.answer = answer_with_reasons
    reranker = make_mock_reranker(provider, prompt=write_rubric(tmp_path, request_text, fields))
    reranker.rerank("q", make_passages(4))
    assert provider.calls == 4


def test_limit_that_proved_necessary_is_kept_under_the_same_cache_key(provider, tmp_path):
    provider.answer = answer_with_reasons
    options = {"prompt": write_rubric(tmp_path, "Erst begründen."), "cache": tmp_path / "a.sqlite"}
    reranker = make_mock_reranker(provider, **options)
    reranker.rerank("first", ["a"])
    assert reranker.rerank("second", make_passages(4)).usage.calls == 4
    assert (
        make_mock_reranker(provider, **options).rerank("second", make_passages(4)).usage.calls == 0
    )


class ReasoningModel:
    """A model without structured output, which writes reasons before `answer`."""

    name = "reasoning-model"

    def __init__(self, answer):
        self.answer, self.call_count = answer, 0

    async def __call__(self, request):
        self.call_count += 1
        await asyncio.sleep(0)
        if request.max_tokens < 100:
            return Reply(REASONS[:50], truncated=True)
        return f"{REASONS}\n{self.answer}"


def test_model_without_schema_gets_the_limit_for_reasons(tmp_path):
    model = ReasoningModel("Grade: 2")
    Reranker(model, prompt=write_rubric(tmp_path, "Say why, then grade.")).rerank("q", ["a", "b"])
    assert model.call_count == 2


@pytest.mark.parametrize(("kind", "answer"), [("grades", '{"2":8}'), ("order", "[2] > [1]")])
def test_list_prompt_with_reasons_takes_one_call(tmp_path, kind, answer):
    (tmp_path / "list.toml").write_text(
        f'kind = "{kind}"\n'
        'user = "{{ query }} {% for p in passages %}[{{ p.label }}] {{ p.text }} {% endfor %}'
        'Explain each passage first."'
    )
    model = ReasoningModel(answer)
    Reranker(model, prompt=tmp_path / "list.toml").rerank("q", ["a", "b"])
    assert model.call_count == 1


def test_job_pays_twice_only_for_the_calls_in_flight(tmp_path):
    model = ReasoningModel("Grade: 2")
    reranker = Reranker(model, prompt=write_rubric(tmp_path, "Erst begründen."), concurrency=2)
    label(reranker, [("q", make_passages(20))], tmp_path / "labels.jsonl")
    assert model.call_count == 20 + 2


def test_rubric_without_reasons_keeps_the_low_limit(provider, tmp_path):
    provider.answer = lambda prompt: "2"
    prompt_path = write_rubric(tmp_path, "Write the grade. Do not explain.")
    make_mock_reranker(provider, prompt=prompt_path).rerank("q", ["a"])
    assert provider.prompts[0].body["max_tokens"] == 16


@pytest.mark.parametrize("value", ["0", "true", '"long"'])
def test_invalid_limit_is_refused_by_name(provider, tmp_path, value):
    with pytest.raises(InputError, match="max_tokens must be"):
        make_mock_reranker(provider, prompt=write_rubric(tmp_path, "", f"max_tokens = {value}"))
