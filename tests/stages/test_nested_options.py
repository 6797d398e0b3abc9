"""A per-query option on a nested reranker, or assigned later, is applied or rejected by name."""

import asyncio

import pytest

from llmrank import Boost, Cascade, InputError, Reranker, Scorer
from llmrank.ltr import from_candidates
from tests.helpers import THREE_PASSAGES

OPTION_VALUES = {"fields": ["name"], "min_score": 0.5, "trace": True, "instruction": "Be strict."}


async def reply_with_grades(request):
    return '{"2":9,"3":5,"1":1}'


async def reply_with_prose(request):
    return "no idea"


async def wait_forever(request):
    await asyncio.Event().wait()


@pytest.mark.parametrize("role", ["fallback", "prefilter_model"])
@pytest.mark.parametrize("name", OPTION_VALUES)
def test_option_that_nested_reranker_cannot_apply_is_rejected(role, name):
    nested = Reranker(reply_with_grades, **{name: OPTION_VALUES[name]})
    with pytest.raises(InputError, match=f"{name} .* {role}"):
        Reranker(reply_with_grades, prefilter=2, instruction="Be lenient.", **{role: nested})


def test_option_of_wrapped_fallback_is_rejected():
    with pytest.raises(InputError, match="fields"):
        Reranker(reply_with_prose, fallback=Reranker(Reranker(reply_with_grades, fields=["name"])))


def test_option_of_feature_reranker_is_rejected():
    features = {"llm": Reranker(reply_with_grades, min_score=0.5)}
    with pytest.raises(InputError, match="min_score"):
        from_candidates([("q", THREE_PASSAGES)], features, qrels={"0": {"0": 1}})


def test_fallback_may_repeat_options_of_outer_reranker():
    options = OPTION_VALUES | {"fields": ["text"]}
    fallback = Reranker(reply_with_grades, **options)
    reranker = Reranker(reply_with_prose, fallback=fallback, **options)
    assert len(reranker.rerank("q", [{"text": text} for text in THREE_PASSAGES])) == 2


@pytest.mark.parametrize("wrap", [lambda stage: stage, Reranker, lambda stage: Cascade([stage])])
def test_trace_of_cascade_stage_is_recorded(wrap):
    cascade = Cascade([Reranker(reply_with_grades, trace=True)])
    assert len(wrap(cascade).rerank("q", THREE_PASSAGES).trace) == 1


def test_time_budget_of_cascade_stage_applies_within_longer_one():
    cascade = Cascade([Reranker(reply_with_grades), Reranker(wait_forever, time_budget=0.01)])
    assert "0.01 s" in cascade.rerank("q", THREE_PASSAGES, time_budget=5).problems[0]


@pytest.mark.parametrize("name", [*OPTION_VALUES, "time_budget", "top_k"])
@pytest.mark.parametrize("wrap", [Reranker, lambda stage: Cascade([stage, Boost("bid")])])
def test_assigned_option_is_rejected(name, wrap):
    with pytest.raises(AttributeError, match=name):
        setattr(wrap(Reranker(reply_with_grades)), name, 1)


def test_user_scorer_may_have_attribute_with_option_name():
    scorer = type("FieldScorer", (Scorer,), {})()
    scorer.fields = ["name"]
    assert scorer.fields == ["name"]
