"""Whatever can change a job's result changes its key, and nothing else does."""

import subprocess
import sys
from dataclasses import dataclass

import pytest

from llmrank import Boost, Cascade, Reranker, Scorer, rerank_file
from llmrank.config import RerankerConfig
from llmrank.core.options import declare_option
from llmrank.strategies import Outcome, Question
from tests.helpers import (
    THREE_PASSAGES,
    make_mock_reranker,
    parse_relevance,
    read_jsonl,
    write_queries,
)

QUERIES = [("question", THREE_PASSAGES)]


class Ascending(Scorer):
    async def score(self, context, usage):
        return [-parse_relevance(document.text) for document in context.documents]


class Descending(Scorer):
    async def score(self, context, usage):
        return [parse_relevance(document.text) for document in context.documents]


class InstructedScorer(Descending):
    name = "instructed"
    takes_instruction = True


class Constant(Scorer):
    name = "constant"

    async def score(self, context, usage):
        return [0.0] * len(context.documents)


def read_texts(path):
    [row] = read_jsonl(path)
    return [candidate["text"] for candidate in row["candidates"]]


def test_unnamed_scorers_do_not_share_results(tmp_path):
    output_path = tmp_path / "run.jsonl"
    rerank_file(Ascending(), QUERIES, output_path)
    rerank_file(Descending(), QUERIES, output_path)
    assert read_texts(output_path) == ["worth 3", "worth 2", "worth 1"]


def test_strategy_without_repr_does_not_share_results(tmp_path, provider):
    class FixedOrder:
        asks, order = "order", [0, 1, 2]

        def __call__(self, task):
            yield [Question((0, 1, 2), keep=3)]
            return Outcome(self.order, settled=3)

    strategy, output_path = FixedOrder(), tmp_path / "run.jsonl"
    rerank_file(make_mock_reranker(provider, method=strategy), QUERIES, output_path)
    strategy.order = [2, 1, 0]
    rerank_file(make_mock_reranker(provider, method=strategy), QUERIES, output_path)
    assert read_texts(output_path) == THREE_PASSAGES[::-1]


def test_scorer_with_inherited_name_has_its_own_results(tmp_path):
    class Derived(Constant):
        score = Descending.score

    rerank_file(Constant(), QUERIES, output_path := tmp_path / "run.jsonl")
    assert rerank_file(Derived(), QUERIES, output_path).resumed == 0
    assert rerank_file(Derived(), QUERIES, output_path).resumed == 1


def test_named_scorer_resumes(tmp_path):
    rerank_file(Constant(), QUERIES, tmp_path / "run.jsonl")
    assert rerank_file(Constant(), QUERIES, tmp_path / "run.jsonl").resumed == 1


def test_instruction_keys_a_scorer_that_has_an_llm_fallback(tmp_path, provider, monkeypatch):
    monkeypatch.setattr("llmrank.local_models.build_local_stage", lambda *_: InstructedScorer())

    def count_resumed(instruction):
        ranker = Reranker(
            "hf:scorer", instruction=instruction, fallback=make_mock_reranker(provider)
        )
        return rerank_file(ranker, QUERIES, tmp_path / "run.jsonl").resumed

    assert [count_resumed(text) for text in ("Be strict.", "Be lenient.", "Be strict.")] == [
        0,
        0,
        1,
    ]


def test_boost_function_is_keyed_by_its_weights(tmp_path):
    def rerank_with_exponent(exponent):
        boost = Boost(lambda document: parse_relevance(document.text) ** exponent / 10)
        return rerank_file(Cascade([Constant(), boost]), QUERIES, tmp_path / "run.jsonl")

    rerank_with_exponent(1)
    assert rerank_with_exponent(-1).resumed == 0
    assert read_texts(tmp_path / "run.jsonl") == ["worth 1", "worth 2", "worth 3"]


def test_boost_function_resumes_in_another_process(tmp_path):
    program = """
import sys
from llmrank import Boost, Cascade, Scorer, rerank_file

class Constant(Scorer):
    name = "constant"
    async def score(self, context, usage):
        return [0.0] * len(context.documents)

def measure_length(document):
    return len(document.text) / 100

stages = Cascade([Constant(), Boost(lambda document: measure_length(document))])
print(rerank_file(stages, *sys.argv[1:]).resumed)
"""
    paths = write_queries(tmp_path / "queries.jsonl", 2), tmp_path / "run.jsonl"
    command = [sys.executable, "-c", program, *paths]
    assert [int(subprocess.check_output(command)) for _ in range(2)] == [0, 2]


@pytest.mark.parametrize(
    "options",
    [{"retries": 1}, {"rpm": 6000}, {"trace": True}, {"api_key": "rotated"}, {"time_budget": 60}],
    ids=lambda options: next(iter(options)),
)
def test_operational_option_keeps_results(tmp_path, provider, options):
    rerank_file(make_mock_reranker(provider), QUERIES, tmp_path / "run.jsonl")
    assert (
        rerank_file(
            make_mock_reranker(provider, **options), QUERIES, tmp_path / "run.jsonl"
        ).resumed
        == 1
    )


def test_new_option_is_keyed_by_default(tmp_path):
    @dataclass(frozen=True, repr=False)
    class ExtendedConfig(RerankerConfig):
        language: str | None = declare_option(None, "Ranking", "A new option.")

    def count_resumed(language):
        ranker = Reranker.from_config(ExtendedConfig(Constant(), language=language))
        return rerank_file(ranker, QUERIES, tmp_path / "run.jsonl").resumed

    assert [count_resumed(language) for language in (None, "de", None)] == [0, 0, 1]
