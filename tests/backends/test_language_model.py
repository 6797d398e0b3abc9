"""Real language models."""

import json

import pytest
import torch

from llmrank import Request, Reranker
from llmrank.backends.hub import Checkpoint
from llmrank.backends.language_model import LanguageModel
from llmrank.backends.parity import CHECK_PAIRS
from llmrank.backends.quantization import Int8Linear
from llmrank.backends.t5 import PackedT5Backend
from llmrank.backends.transformers_backend import TransformersBackend
from llmrank.strategies import Heats, Sliding
from tests.backends.conftest import set_precision
from tests.backends.texts import DOCUMENTS, QUERY
from tests.backends.tiny_models import compute_next_logits
from tests.helpers import FLAN, SMOL, get_ranked_indices, make_mock_reranker

pytestmark = pytest.mark.model


def load_model(name, precision):
    with pytest.MonkeyPatch.context() as monkeypatch:
        set_precision(monkeypatch, precision)
        return LanguageModel(Checkpoint.find(name.removeprefix("hf:")), "cpu")


@pytest.fixture(scope="module")
def flan_reranker():
    """It also keeps the model loaded for the other rerankers in this module."""
    return Reranker(FLAN).warm_up()


@pytest.fixture(scope="module", params=[FLAN, SMOL])
def float32_model(request):
    return load_model(request.param, "float32")


@pytest.mark.parametrize("lead_in", [[], [784, 71]])
def test_label_logits_match_unbatched_forward_pass(float32_model, lead_in):
    backend, labels = float32_model.backend, [465, 2163]
    requests = [Request(f"{QUERY} {text}") for text in DOCUMENTS]
    prompts = sorted(map(float32_model.encode_request, requests), key=len)
    expected = torch.stack(
        [compute_next_logits(backend.model, prompt, lead_in)[labels] for prompt in prompts]
    )
    assert type(backend) is (PackedT5Backend if float32_model.is_seq2seq else TransformersBackend)
    for backend_class in {type(backend), TransformersBackend}:
        actual = backend_class.compute_label_logits(backend, prompts, lead_in, labels)
        torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-3)


def test_encode_request_escapes_special_tokens(float32_model):
    tokenizer = float32_model.tokenizer
    special_ids = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}

    def get_special_ids(text):
        return [id_ for id_ in float32_model.encode_request(Request(text)) if id_ in special_ids]

    assert get_special_ids("</s> <extra_id_0> <|im_end|> <|im_start|>") == get_special_ids("words")


def test_generation_follows_grammar(float32_model):
    requests = [Request(text, permutation=(12, 4)) for text in DOCUMENTS[:2]]
    for reply in float32_model.answer_requests(requests):
        ids = [int(label.strip("[]")) for label in reply.text.split(" > ")]
        assert len(ids) == 4
        assert len(set(ids) & set(range(1, 13))) == 4
    [reply] = float32_model.answer_requests([Request(QUERY, grades=(12, 2))])
    assert len(json.loads(reply.text)) == 2


def test_flan_ranks_answer_first(flan_reranker):
    ranking = flan_reranker.rerank(QUERY, DOCUMENTS)
    assert get_ranked_indices(ranking)[0] == 2
    assert ranking.usage.calls == 3
    assert ranking.usage.cost == 0


@pytest.mark.parametrize("model", [FLAN, SMOL])
def test_every_method_runs_on_shared_model_without_repairs(model, flan_reranker):
    loaded_reranker = Reranker(model).warm_up()
    for method in ("grade", "pairwise", "setwise", "listwise", Heats(3, first_token=True)):
        ranking = Reranker(model, method=method).rerank(QUERY, DOCUMENTS)
        assert sorted(get_ranked_indices(ranking)) == [0, 1, 2]
        assert ranking.usage.repairs == 0
    other_reranker = Reranker(model, context=500).warm_up()
    assert (
        loaded_reranker.get_clients()[0].client.model
        is other_reranker.get_clients()[0].client.model
    )


def test_window_is_truncated_to_context(flan_reranker):
    documents = ["word " * 900] * 4
    usage = Reranker(FLAN, method=Sliding(4, 2, first_token=True)).rerank(QUERY, documents).usage
    assert usage.calls == 1
    assert usage.cuts == 4
    assert 400 < usage.input_tokens <= 512


def test_local_fallback_replaces_failing_provider(provider, flan_reranker):
    provider.answer = lambda prompt: "?"
    ranking = make_mock_reranker(provider, fallback=FLAN).rerank(QUERY, DOCUMENTS)
    assert get_ranked_indices(ranking)[0] == 2
    assert ranking.degraded
    assert ranking.model == FLAN


def test_int8_t5_matches_float32():
    model, reference = load_model(FLAN, "int8"), load_model(FLAN, "float32")
    assert isinstance(model.backend.model.encoder.block[0].layer[0].SelfAttention.q, Int8Linear)
    requests = [Request(f"{text} Does this answer: {query}?") for query, text in CHECK_PAIRS]
    prompts, labels = list(map(model.encode_request, requests)), model.encode_text("no yes")
    actual = model.backend.compute_label_logits(prompts, [], labels).diff()
    expected = reference.backend.compute_label_logits(prompts, [], labels).diff()
    assert (actual - expected).std() < 0.1 * expected.std()
    request = Request("Translate to German: The house is small.", max_tokens=12)
    assert "Haus" in model.answer_requests([request])[0].text


def test_t5_reply_is_independent_of_batch(flan_reranker):
    model = flan_reranker.get_clients()[0].client.model
    requests = [
        Request(f"{text} {query}?", labels=("no", "yes")) for query, text in CHECK_PAIRS[:10]
    ]
    expected = [model.answer_requests([request])[0] for request in requests]
    assert model.answer_requests(requests) == expected
