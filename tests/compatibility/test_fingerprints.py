"""Golden values of the fingerprints, and of the job and grade keys that derive from them.

A failure means that stored results would no longer be found. Add a migration before you change one.
"""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest

from llmrank import MMR, Boost, Cascade, Reranker, Scorer, compare, generate, label, rerank_file
from llmrank.core.answer_cache import AnswerCache
from llmrank.core.fingerprint import Fingerprint
from llmrank.migrations.fingerprints import get_legacy_judge_identity, list_legacy_job_identities
from llmrank.strategies import METHODS, Sliding
from llmrank.strategies.fingerprints import get_strategy_fingerprint
from tests.compatibility.samples import scenarios

DOCUMENTS = [{"id": "a", "text": "relevance 3", "year": 2020}, {"id": "b", "text": "relevance 27"}]
QUERIES = [{"qid": "1", "query": "question", "candidates": DOCUMENTS}]
WINDOW = {"window": 20, "effort": "medium"}
STRATEGY_FINGERPRINTS = {
    "graded": ("graded", WINDOW | {"final": True}),
    "groupwise": ("graded", WINDOW | {"final": False}),
    "listwise": ("heats", WINDOW | {"first_token": False}),
    "heats": ("heats", WINDOW | {"first_token": False}),
    "full": ("full", WINDOW | {"first_token": False}),
    "sliding": ("sliding", {"window": 20, "step": 10, "passes": 1, "first_token": False}),
    "first-token": ("heats", WINDOW | {"first_token": True}),
    "pairwise": ("swiss", {"effort": "medium"}),
    "swiss": ("swiss", {"effort": "medium"}),
    "round-robin": ("round-robin", {"aggregate": "wins"}),
    "heapsort": ("heapsort", {}),
    "bubble": ("bubble", {}),
    "setwise": ("setwise", {"children": 3}),
    "pointwise": ("pointwise", {"scale": "yes-no", "fuse": False}),
    "yes-no": ("pointwise", {"scale": "yes-no", "fuse": False}),
    "fused": ("pointwise", {"scale": "yes-no", "fuse": True}),
    "grade": ("pointwise", {"scale": "grade", "fuse": False}),
    "decisions": ("pointwise", {"scale": "decisions", "fuse": False}),
}


class NamedScorer(Scorer):
    name = "named:v1"


def create_llm(**options):
    return Reranker(scenarios.OPENAI, base_url=scenarios.BASE_URL, **options)


def read_result_keys(output_path):
    with closing(sqlite3.connect(f"{output_path}.job/state.sqlite")) as database:
        return [key.hex()[:16] for (key,) in database.execute("SELECT key FROM results")]


def describe_layout(value):
    """Return the ids and parameter names of a fingerprint, without its machine-specific values."""
    if isinstance(value, list | tuple):
        return [describe_layout(element) for element in value]
    if not isinstance(value, Fingerprint):
        return None
    layout = {name: describe_layout(parameter) for name, parameter in value.parameters.items()}
    return {f"{value.id}/{value.version}": layout}


def test_canonical_json_sorts_parameters_and_accepts_numpy_scalars():
    fingerprint = Fingerprint("outer", {"b": np.int64(2), "a": [Fingerprint("inner", version=3)]})
    assert fingerprint.to_json() == (
        '{"id": "outer", "parameters": {"a": [{"id": "inner", "parameters": {}, "version": 3}], '
        '"b": 2}, "version": 1}'
    )


@pytest.mark.parametrize("method", METHODS)
def test_strategy_fingerprint(method):
    expected = Fingerprint(*STRATEGY_FINGERPRINTS[method])
    assert get_strategy_fingerprint(METHODS[method]()) == expected


def test_subclass_of_built_in_strategy_is_identified_by_its_repr():
    @dataclass(frozen=True)
    class UserSliding(Sliding):
        pass

    expected = Fingerprint("user-strategy", {"repr": repr(UserSliding())})
    assert get_strategy_fingerprint(UserSliding()) == expected


STAGE_DIGESTS = {
    "llm": (create_llm, "be5f93b4b092ec34"),
    "options": (lambda: create_llm(min_score=0.5, instruction="Be strict."), "4360d8c1fd8c6e15"),
    "rerank-api": (
        lambda: Reranker("cohere:rerank", base_url=scenarios.BASE_URL),
        "eca1587b1d230790",
    ),
    "scorer": (NamedScorer, "cd5cc5d1f5b8cae4"),
    "boost-key": (lambda: Boost("year"), "e49e592da028421f"),
    "boost-function": (lambda: Boost(len), "88882dd1d4f73a34"),
    "cascade": (lambda: Cascade([NamedScorer(), (create_llm(), 20)]), "a1d80787474d4b00"),
}


@pytest.mark.parametrize("name", STAGE_DIGESTS)
def test_stage_fingerprint(name, server):
    create_stage, expected_digest = STAGE_DIGESTS[name]
    assert create_stage().warm_up().get_fingerprint().compute_digest()[:16] == expected_digest


@pytest.mark.model
def test_local_model_fingerprint_layouts():
    reader = {"cross-encoder/1": {"name": None, "checkpoint": None, "backend": None}}
    embedding = {"name": None, "checkpoint": None, "device": None}
    passes = [
        {"local-pass/1": {"models": [reader, {"embedding/1": embedding}]}},
        {"local-pass/1": {"models": [reader]}},
    ]
    pipeline = {"local-default/1": {"multilingual": None, "passes": passes}}
    default_fingerprint = Reranker().warm_up().get_fingerprint()
    assert describe_layout(default_fingerprint) == {"reranker/1": {"pipeline": pipeline}}
    assert describe_layout(MMR().get_fingerprint()) == {"mmr/1": embedding | {"diversity": None}}


@pytest.mark.parametrize(
    ("job", "expected_key"), [(rerank_file, "ff6434e2ecba4847"), (label, "26077618933096e4")]
)
def test_ranking_job_result_key(job, expected_key, simulated_model, tmp_path):
    job(create_llm(), QUERIES, tmp_path / "output.jsonl", top_k=5)
    assert read_result_keys(tmp_path / "output.jsonl") == [expected_key]


def test_generation_job_result_key(simulated_model, tmp_path):
    generate("queries", create_llm(), DOCUMENTS[:1], tmp_path / "output.jsonl")
    assert read_result_keys(tmp_path / "output.jsonl") == ["0151b34377d9dfb2"]


def test_stored_grade_keys(simulated_model):
    compare({"first": {"1": ["a", "b"]}}, None, QUERIES, judge=create_llm())
    with closing(sqlite3.connect(AnswerCache().path)) as database:
        rows = database.execute("SELECT key, reply FROM answers WHERE length(reply) = 1")
        assert {key.hex()[:16]: grade for key, grade in rows} == {
            "308b7feeb7190e82": "0",
            "91e3bb329c7dbaa3": "3",
        }


@pytest.mark.parametrize(
    "reranker",
    [
        Fingerprint.create_unique(),
        Fingerprint("rerank-api", {"client": "c"}, version=2),
        Fingerprint("rerank-api", {"client": "c", "later_parameter": 1}),
        Fingerprint("reranker", {"pipeline": NamedScorer().get_fingerprint(), "later_option": 1}),
        Fingerprint("scorer", {"name": "n", "calibrated": True, "later_parameter": 1}),
        Fingerprint("boost", {"key": "year", "later_parameter": 1}),
        Fingerprint("boost", {"key": None}),
        Fingerprint("feature-ranker", {"model": "m", "stages": [], "later_parameter": 1}),
        Fingerprint("swiss", {"effort": "medium", "later_parameter": 1}),
    ],
    ids=[
        "unique",
        "version",
        "parameter",
        "option",
        "scorer-parameter",
        "boost-parameter",
        "boost-function",
        "feature-ranker-parameter",
        "strategy-parameter",
    ],
)
def test_what_earlier_releases_could_not_express_has_no_legacy_identity(reranker):
    job = Fingerprint("rerank-job", {"top_k": None, "reranker": reranker})
    assert list_legacy_job_identities(job) == []


def test_job_with_later_parameter_has_no_legacy_identity():
    parameters = {"top_k": None, "reranker": NamedScorer().get_fingerprint(), "later_parameter": 1}
    assert list_legacy_job_identities(Fingerprint("rerank-job", parameters)) == []


def test_exact_legacy_identity_precedes_listwise_identity(server):
    reranker = create_llm(method="heats").warm_up().get_fingerprint()
    job = Fingerprint("rerank-job", {"top_k": None, "reranker": reranker})
    exact_identity, listwise_identity = list_legacy_job_identities(job)
    assert "FullOrder" not in exact_identity
    assert "FullOrder" in listwise_identity


def test_legacy_identity_includes_instruction_unless_pipeline_ends_in_llm(server):
    """Release 0.2.0 omitted it whenever any stage had a client, so two instructions collided."""
    reranker = Reranker(
        "cohere:rerank",
        base_url=scenarios.BASE_URL,
        prefilter=5,
        prefilter_model=create_llm(),
        instruction="Be strict.",
    )
    assert "Be strict." in get_legacy_judge_identity(reranker.warm_up().get_fingerprint())
