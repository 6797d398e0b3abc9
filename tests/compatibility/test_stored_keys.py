"""Golden values from commit 7744885. If one changes, users lose answers that they paid for."""

import json
from importlib.resources import files

import pytest

from llmrank import Reply, Request, Reranker
from llmrank.core.keys import (
    compute_answer_key,
    dump_request,
    dump_response,
    load_request,
    load_response,
)
from llmrank.core.operations import DecisionRequest, ScoreRequest, Scores
from llmrank.judges.templates import load_template
from llmrank.strategies import METHODS
from tests.compatibility.samples import scenarios

DEFAULT_REQUEST_JSON = json.loads(
    '{"prompt": "p", "system": "", "max_tokens": 256, "labels": [], "lead_in": "", '
    '"permutation": null, "questions": []}'
)
PROMPT_HASHES = {
    "decisions": "3ef51854dbcf0d5b",
    "expansions": "5dfbee0186c07d9f",
    "final": "1b2694f1bd90c61c",
    "grade": "be42b760732204b7",
    "grades": "142972b28f96f60c",
    "order": "27db1d926734b3f1",
    "pick": "12a1394dc6050cab",
    "queries": "8a5488d94750b814",
    "rankzephyr": "aed20629781832bf",
    "rewrites": "a04e406e9c43172c",
    "summaries": "d343466d82317f5e",
    "t5-duo": "8c088625caed457d",
    "t5-pick": "cdb3ca391f4336f5",
    "t5-yes-no": "108f80d2ff2285e1",
    "yes-no": "78f5182426e6e830",
}
METHOD_DESCRIPTIONS = {
    "graded": "GradedHeats(window=20, effort='medium', final=True)",
    "groupwise": "GradedHeats(window=20, effort='medium', final=False)",
    "listwise": "Heats(window=20, effort='medium', first_token=False)",
    "heats": "Heats(window=20, effort='medium', first_token=False)",
    "full": "FullOrder(window=20, effort='medium', first_token=False)",
    "sliding": "Sliding(window=20, step=10, passes=1, first_token=False)",
    "first-token": "Heats(window=20, effort='medium', first_token=True)",
    "pairwise": "Swiss(effort='medium')",
    "swiss": "Swiss(effort='medium')",
    "round-robin": "RoundRobin(aggregate='wins')",
    "heapsort": "Heapsort()",
    "bubble": "Bubble()",
    "setwise": "Setwise(children=3)",
    "pointwise": "Pointwise(scale='yes-no', fuse=False)",
    "yes-no": "Pointwise(scale='yes-no', fuse=False)",
    "fused": "Pointwise(scale='yes-no', fuse=True)",
    "grade": "Pointwise(scale='grade', fuse=False)",
    "decisions": "Pointwise(scale='decisions', fuse=False)",
}


@pytest.mark.parametrize(
    ("operation", "expected_key"),
    [
        (Request("p"), "c3cbca67c5da99e561c71231df85172ac7b4f7f5369e717604bc9cfeb6b266c6"),
        (
            Request("café", "s", 32),
            "742f61ccff558d7f8bb8a1b13401100f2200c45724383780db292d1badb1c0e2",
        ),
        (
            Request("p", labels=("Yes", "No"), lead_in="["),
            "37238216acbc75b1b22c70cad384a67a41ce9c01d002237d1878f52aada3c709",
        ),
        (
            Request("p", permutation=(20, 10)),
            "b6445f923e7b857e212dfbeb389267a35a14a9b4d3af39714b05b1bab627d615",
        ),
        (
            Request("p", grades=(20, 5)),
            "05fb7f7629405d2344b52d702d489ec3609edfc0f1d0cdaba84262a474ba015d",
        ),
        (
            Request("p", second_try=True),
            "c3cbca67c5da99e561c71231df85172ac7b4f7f5369e717604bc9cfeb6b266c6",
        ),
        (
            DecisionRequest("p", "s", ("a?", "b?"), ("0", "1")),
            "0ca81b4d3eda022b7d6a719f0929557287c027e85dbb993fe369c250381909c6",
        ),
        (
            ScoreRequest("q", ("a", "b")),
            "af6f98743277c4aab9f00a61bfe01205d8455db674472bc5c186bfcfc0ac0e3c",
        ),
    ],
)
def test_answer_key_is_stable(operation, expected_key):
    assert compute_answer_key("openai:m 0123", operation) == expected_key


@pytest.mark.parametrize(
    ("operation", "stored_fields"),
    [
        (Request("p"), {}),
        (Request("café", "s", 32), {"prompt": "café", "system": "s", "max_tokens": 32}),
        (
            Request("p", labels=("Yes", "No"), lead_in="["),
            {"labels": ["Yes", "No"], "lead_in": "["},
        ),
        (Request("p", permutation=(20, 10)), {"permutation": [20, 10]}),
        (Request("p", grades=(20, 5)), {"grades": [20, 5]}),
        (Request("p", second_try=True), {"second_try": True}),
    ],
)
def test_request_json_is_stable(operation, stored_fields):
    stored = DEFAULT_REQUEST_JSON | stored_fields
    assert json.loads(dump_request(operation)) == stored
    assert load_request(json.dumps(stored)) == operation


@pytest.mark.parametrize(
    ("response", "stored"),
    [
        (Reply(), "{}"),
        (Reply("[1]", 7, 2), '{"text": "[1]", "input_tokens": 7, "output_tokens": 2}'),
        (
            Reply("Yes", 7, 2, {"Yes": -0.5}, True, "why", 3, 4),
            '{"text": "Yes", "input_tokens": 7, "output_tokens": 2, "logprobs": {"Yes": -0.5}, '
            '"truncated": true, "refusal": "why", "cache_read_tokens": 3, "cache_write_tokens": 4}',
        ),
        (Scores((0.5, None)), '{"text": "[0.5, null]"}'),
        (
            Scores((1.5,), 7, 2, 3, 4, "logit"),
            '{"input_tokens": 7, "output_tokens": 2, "cache_read_tokens": 3, '
            '"cache_write_tokens": 4, "scale": "logit", "text": "[1.5]"}',
        ),
    ],
)
def test_response_json_is_stable(response, stored):
    operation = Request("p") if isinstance(response, Reply) else ScoreRequest("q", ("a", "b"))
    assert json.loads(dump_response(response)) == json.loads(stored)
    assert load_response(operation, stored) == response


@pytest.mark.parametrize("name", PROMPT_HASHES)
def test_prompt_hash_is_stable(name):
    assert load_template(name).hash() == PROMPT_HASHES[name]


def test_every_packaged_prompt_has_golden_hash():
    file_names = {path.name for path in files("llmrank.prompts").iterdir()}
    prompt_names = {name.removesuffix(".toml") for name in file_names if name.endswith(".toml")}
    assert prompt_names == PROMPT_HASHES.keys()


@pytest.mark.parametrize(
    ("instruction", "expected_hash"),
    [(None, PROMPT_HASHES["grades"]), ("Prefer the café's own pages.", "41539c771ef0190b")],
)
def test_ranking_prompt_hash_is_stable(instruction, expected_hash, simulated_model):
    reranker = scenarios.create_hosted(instruction=instruction)
    assert reranker.rerank("q", ["relevance 1", "relevance 2"]).prompt_hash == expected_hash


@pytest.mark.parametrize(
    ("model", "options", "expected_identity"),
    [
        ("openai:m", {}, "openai:m e3b0c44298fc1c14"),
        ("anthropic:m", {}, "anthropic:m e3b0c44298fc1c14"),
        ("cohere:m", {}, "cohere:m e3b0c44298fc1c14"),
        ("ollama:m", {}, "ollama:m e3b0c44298fc1c14"),
        ("gemini:m", {}, "gemini:m e3b0c44298fc1c14"),
        ("azure:m", {"base_url": "http://127.0.0.1:18461/v1"}, "azure:m 3dd82b5ef1701ca6"),
        ("openai:m", {"base_url": "http://127.0.0.1:18461/v1"}, "openai:m 3dd82b5ef1701ca6"),
        ("openai:m", {"base_url": "http://127.0.0.1:18461/v1/"}, "openai:m 3dd82b5ef1701ca6"),
        ("openai:m", {"reasoning": "low"}, "openai:m e3b0c44298fc1c14 101e3bd4fa01a7ff"),
        (
            "openai:m",
            {"extra_body": {"b": 1, "a": 2}},
            "openai:m e3b0c44298fc1c14 e18fcf5feb7223ad",
        ),
        (
            "openai:m",
            {"extra_headers": {"X-Team": "search"}},
            "openai:m e3b0c44298fc1c14 8e1c811714306419",
        ),
        (
            "openai:m",
            {"extra_headers": {"Authorization": "Bearer x"}, "api_key": "k"},
            "openai:m e3b0c44298fc1c14",
        ),
    ],
)
def test_hosted_client_identity_is_stable(model, options, expected_identity):
    [client_pipeline] = Reranker(model, **options).get_clients()
    assert client_pipeline.client.identity == expected_identity


@pytest.mark.parametrize("method", METHODS)
def test_ranking_method_is_stable(method, simulated_model):
    ranking = scenarios.create_hosted(method=method).rerank("q", ["relevance 1", "relevance 2"])
    assert ranking.method == METHOD_DESCRIPTIONS[method]


def test_rerank_api_method_is_stable(simulated_model):
    assert scenarios.create_hosted("cohere:m").rerank("q", ["relevance 1"]).method == "Remote"
