"""Each family of rerankers, as a tiny random model, against its authors' scoring method.

The long prompts here replace the real ones, which llmrank reads from the authors' files.
"""

import shutil

import pytest
import torch
import yaml
from transformers import AutoModelForSequenceClassification

from llmrank import InputError, Request, Reranker
from llmrank.backends.hub import Checkpoint, resolve_model_directory
from llmrank.backends.language_model import LanguageModel
from llmrank.core.logits import logit
from llmrank.stages.cross_encoder import CrossEncoder
from tests.backends.conftest import set_precision
from tests.backends.texts import DOCUMENTS, QUERY
from tests.backends.tiny_models import compute_next_logits, save_language_model
from tests.helpers import FLAN, SMOL

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("float32")]

PROMPT_PREFIX = "<|im_start|>system\nSay yes if the Document fits.<|im_end|>\n<|im_start|>user\n"
PROMPT_SUFFIX = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
RERANK_TEMPLATE = (
    "{%- set system = messages | selectattr('role', 'eq', 'system') | map(attribute='content') -%}"
    + PROMPT_PREFIX
    + "<Instruct>: {{ system | first | default('Find answers') }}\n"
    "<Query>: {{ (messages | selectattr('role', 'eq', 'query') | first).content }}\n"
    "<Document>: {{ (messages | selectattr('role', 'eq', 'document') | first).content }}"
    "{{ " + repr(PROMPT_SUFFIX) + " }}"
)


def get_logits(ranking):
    return [logit(hit.score) for hit in sorted(ranking, key=lambda hit: hit.index)]


def encode_qwen_prompt(tokenizer, instruction, text):
    body = f"<Instruct>: {instruction or 'Find answers'}\n<Query>: {QUERY}\n<Document>: {text}"
    parts = PROMPT_PREFIX, body, PROMPT_SUFFIX
    return [token for part in parts for token in tokenizer.encode(part)]


@pytest.mark.parametrize("provider", ["hf", "cross-encoder"])
@pytest.mark.parametrize("instruction", [None, "Prefer fruit."])
def test_qwen3_reranker_scores_yes_against_no(tmp_path, provider, instruction):
    model, tokenizer = save_language_model(tmp_path, "qwen3", SMOL)
    (tmp_path / "chat_template.jinja").write_text(RERANK_TEMPLATE)
    no_id, yes_id = tokenizer.convert_tokens_to_ids(["no", "yes"])
    documents = [*DOCUMENTS, "word " * 700 + "and the end"]  # not chunked at 512 tokens
    prompts = [encode_qwen_prompt(tokenizer, instruction, text) for text in documents]
    rows = [compute_next_logits(model, prompt) for prompt in prompts]
    expected = pytest.approx([float(row[yes_id] - row[no_id]) for row in rows], abs=1e-3)
    name = f"{provider}:{tmp_path}"
    assert get_logits(Reranker(name, instruction=instruction).rerank(QUERY, documents)) == expected
    assert get_logits(Reranker(name).rerank(QUERY, documents, instruction=instruction)) == expected


def test_qwen3_classifier_uses_rerank_template(tmp_path):
    model, tokenizer = save_language_model(
        tmp_path, "qwen3", SMOL, AutoModelForSequenceClassification, num_labels=1, pad_token_id=2
    )
    with pytest.raises(InputError, match="prompt that it was trained on"):
        Reranker(f"cross-encoder:{tmp_path}").warm_up()
    (tmp_path / "chat_template.jinja").write_text(RERANK_TEMPLATE)
    prompts = [encode_qwen_prompt(tokenizer, "Prefer fruit.", text) for text in DOCUMENTS]
    expected = [model(torch.tensor([prompt])).logits.item() for prompt in prompts]
    ranker = Reranker(f"cross-encoder:{tmp_path}", instruction="Prefer fruit.")
    assert get_logits(ranker.rerank(QUERY, DOCUMENTS)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("provider", ["hf", "cross-encoder"])
def test_bge_gemma_reads_prompt_from_model_card(tmp_path, provider):
    directory, question = tmp_path / "bge-reranker-v2-gemma", "Does B answer A, 'Yes' or 'No'?"
    model, tokenizer = save_language_model(directory, "gemma", SMOL)
    with pytest.raises(InputError, match="prompt that it was trained on"):
        Reranker(f"{provider}:{directory}").warm_up()
    (directory / "README.md").write_text(f'if prompt is None:\n    prompt = "{question}"\n')
    encode, newline = tokenizer.encode, tokenizer.encode("\n")
    prefix = [tokenizer.bos_token_id, *encode(f"A: {QUERY}"), *newline]
    prompts = [[*prefix, *encode(f"B: {text}"), *newline, *encode(question)] for text in DOCUMENTS]
    expected = [float(compute_next_logits(model, prompt)[encode("Yes")[0]]) for prompt in prompts]
    ranking = Reranker(f"{provider}:{directory}").rerank(QUERY, DOCUMENTS)
    assert get_logits(ranking) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("model_type", "tokenizer_model"), [("llama", SMOL), ("t5", FLAN)])
def test_language_model_without_known_prompt_is_rejected(tmp_path, model_type, tokenizer_model):
    save_language_model(tmp_path, model_type, tokenizer_model)
    with pytest.raises(InputError, match="prompt that it was trained on"):
        Reranker(f"cross-encoder:{tmp_path}").rerank(QUERY, DOCUMENTS)


def save_legacy_t5(directory):
    """Save a T5 in monoT5's layout: pickled weights, and a SentencePiece file as the tokenizer.

    Return a function that gives the logit of "true" against "false" for a prompt.
    """
    model, tokenizer = save_language_model(directory, "t5", FLAN)
    for path in [*directory.glob("tokenizer*"), directory / "model.safetensors"]:
        path.unlink()
    torch.save(model.state_dict(), directory / "pytorch_model.bin")
    shutil.copy(resolve_model_directory(FLAN.removeprefix("hf:")) / "spiece.model", directory)

    def compute_logit(prompt):
        logits = compute_next_logits(model, tokenizer.encode(prompt))
        return float(logits[tokenizer.encode("true")[0]] - logits[tokenizer.encode("false")[0]])

    return compute_logit


@pytest.mark.parametrize("provider", ["hf", "cross-encoder"])
def test_monot5_scores_true_against_false(tmp_path, provider):
    compute_logit = save_legacy_t5(tmp_path / "monot5-base-msmarco")
    expected = [compute_logit(f"Query: {QUERY} Document: {text} Relevant: ") for text in DOCUMENTS]
    ranking = Reranker(f"{provider}:{tmp_path}/monot5-base-msmarco").rerank(QUERY, DOCUMENTS)
    assert get_logits(ranking) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_torch_backend_runs_monot5_in_float32(monkeypatch, tmp_path, precision):
    set_precision(monkeypatch, precision)
    directory = tmp_path / "monot5-base-msmarco"
    compute_logit = save_legacy_t5(directory)
    expected = [compute_logit(f"Query: {QUERY} Document: {text} Relevant: ") for text in DOCUMENTS]
    default, exact = CrossEncoder(str(directory)), CrossEncoder(str(directory), backend="torch")
    assert get_logits(default.rerank(QUERY, DOCUMENTS)) != pytest.approx(expected, abs=1e-4)
    assert get_logits(exact.rerank(QUERY, DOCUMENTS)) == pytest.approx(expected, abs=1e-4)
    assert default.get_fingerprint().parameters["backend"] == "torch"
    assert exact.get_fingerprint().parameters["backend"] == "torch-float32"


def test_torch_backend_runs_qwen3_reranker_in_float32(monkeypatch, tmp_path):
    set_precision(monkeypatch, "bfloat16")
    model, tokenizer = save_language_model(tmp_path, "qwen3", SMOL)
    (tmp_path / "chat_template.jinja").write_text(RERANK_TEMPLATE)
    no_id, yes_id = tokenizer.convert_tokens_to_ids(["no", "yes"])
    prompts = [encode_qwen_prompt(tokenizer, None, text) for text in DOCUMENTS]
    rows = [compute_next_logits(model, prompt) for prompt in prompts]
    expected = [float(row[yes_id] - row[no_id]) for row in rows]
    ranking = CrossEncoder(str(tmp_path), backend="torch").rerank(QUERY, DOCUMENTS)
    assert get_logits(ranking) == pytest.approx(expected, abs=1e-4)


VISION_SIZES = {"hidden_size": 16, "intermediate_size": 16}
MULTIMODAL_CONFIGS = {  # the vision config, and the text config
    "gemma3": ({"num_hidden_layers": 1, "num_attention_heads": 1}, {"sliding_window": 8}),
    "qwen3_5": (
        {"depth": 1, "num_heads": 1, "out_hidden_size": 32},
        {"layer_types": ["linear_attention", "full_attention"]},
    ),
}


@pytest.mark.parametrize("model_type", MULTIMODAL_CONFIGS)
def test_multimodal_model_uses_nested_text_config(tmp_path, model_type):
    vision_config, text_config = MULTIMODAL_CONFIGS[model_type]
    reference, _ = save_language_model(
        tmp_path,
        model_type,
        SMOL,
        vision_config=VISION_SIZES | vision_config,
        text_config=text_config | {"max_position_embeddings": 3000},
    )
    model = LanguageModel(Checkpoint.find(str(tmp_path)), "cpu")
    assert model.context == 3000
    prompts = sorted(
        (model.encode_request(Request(f"{QUERY} {text}")) for text in DOCUMENTS), key=len
    )
    expected = torch.stack([compute_next_logits(reference, prompt)[[5, 9]] for prompt in prompts])
    actual = model.backend.compute_label_logits(prompts, [], [5, 9])
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)
    for method in ("yes-no", "listwise"):
        assert not Reranker(f"hf:{tmp_path}", method=method).rerank(QUERY, DOCUMENTS).degraded


def test_duot5_compares_pair_in_both_orders(tmp_path):
    compute_logit = save_legacy_t5(tmp_path / "duot5-base-msmarco")
    ranking = Reranker(f"hf:{tmp_path}/duot5-base-msmarco", trace=True).rerank(QUERY, DOCUMENTS[:2])
    prompts = [
        f"Query: {QUERY} Document0: {first} Document1: {second} Relevant: "
        for first, second in (DOCUMENTS[:2], DOCUMENTS[1::-1])
    ]
    assert {call.prompt for call in ranking.trace} == set(map(str.strip, prompts))
    assert ranking[0].index == int(compute_logit(prompts[1]) > compute_logit(prompts[0]))


LISTWISE_TEMPLATE = """\
method: "singleturn_listwise"
system_message: "You sort."
prefix: |
  Here are {{num}} texts, marked like []. Sort them for: {{query}}.
body: |
  [{{rank}}] {{candidate}}
suffix: |-
  Query: {{query}}.
  Sort the {{num}} texts.
output_extraction_regex: r"\\[({labels})\\]"
"""


def save_listwise_model(directory, template_name, label_pattern):
    """Return the model, its tokenizer, and a function that encodes RankLLM's prompt."""
    model, tokenizer = save_language_model(directory, "mistral", SMOL)
    with pytest.raises(InputError, match=template_name):
        Reranker(f"hf:{directory}")
    (directory / template_name).write_text(LISTWISE_TEMPLATE.format(labels=label_pattern))
    template = yaml.safe_load((directory / template_name).read_text())

    def encode_prompt(texts, labels):
        variables = {"num": len(texts), "query": QUERY}
        body = "".join(
            template["body"].format(rank=label, candidate=text)
            for label, text in zip(labels, texts, strict=True)
        )
        prompt = (
            template["prefix"].format(**variables) + body + template["suffix"].format(**variables)
        )
        messages = Request(prompt, template["system_message"]).messages
        return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    return model, tokenizer, encode_prompt


def test_rankzephyr_uses_rankllm_template(tmp_path):
    directory = tmp_path / "rank_zephyr_7b_v1_full"
    _, _, encode_prompt = save_listwise_model(directory, "rank_zephyr_template.yaml", "\\d+")
    ranker = Reranker(f"hf:{directory}", trace=True)
    call, client = ranker.rerank(QUERY, DOCUMENTS).trace[0], ranker.get_clients()[0].client
    window = sorted(DOCUMENTS, key=call.prompt.index)
    actual_ids = client.model.encode_request(Request(call.prompt, call.system))
    assert actual_ids == encode_prompt(window, "123")
    assert sorted(call.reply.split(" > ")) == ["[1]", "[2]", "[3]"]
    assert client.profile.context == 4096


def test_first_orders_by_first_token_logits(tmp_path):
    directory = tmp_path / "first_mistral"
    model, tokenizer, encode_prompt = save_listwise_model(
        directory, "rank_zephyr_alpha_template.yaml", "[A-Z]"
    )
    ranking = Reranker(f"hf:{directory}", trace=True).rerank(QUERY, DOCUMENTS)
    [call] = ranking.trace
    window = sorted(DOCUMENTS, key=call.prompt.index)
    logits = compute_next_logits(model, encode_prompt(window, "ABC"), tokenizer.encode("["))
    expected_order = logits[tokenizer.convert_tokens_to_ids(list("ABC"))].argsort(descending=True)
    assert [hit.text for hit in ranking] == [window[index] for index in expected_order]


def test_chat_template_that_drops_user_message_is_rejected(tmp_path):
    save_language_model(tmp_path, "qwen3", SMOL)
    (tmp_path / "chat_template.jinja").write_text(RERANK_TEMPLATE)
    with pytest.raises(InputError, match="drops the user's message"):
        Reranker(f"hf:{tmp_path}", prompt="yes-no").rerank(QUERY, DOCUMENTS)


def test_system_message_is_merged_if_template_rejects_it(tmp_path):
    save_language_model(tmp_path, "gemma", SMOL)
    (tmp_path / "chat_template.jinja").write_text(
        "{{ raise_exception('no') if messages[0].role != 'user' }}{{ messages[0].content }}"
    )
    model = LanguageModel(Checkpoint.find(str(tmp_path)), "cpu")
    expected = model.encode_text("the rules\n\nthe prompt")
    assert model.encode_request(Request("the prompt", "the rules")) == expected


def test_qwen3_reranker_without_rerank_template_is_rejected(tmp_path):
    """The name identifies the family, but a general chat template is not the training prompt."""
    directory = tmp_path / "Qwen3-Reranker-0.6B"
    save_language_model(directory, "qwen3", SMOL)
    with pytest.raises(InputError, match="prompt that it was trained on"):
        Reranker(f"cross-encoder:{directory}").warm_up()
