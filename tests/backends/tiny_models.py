"""Small models of the real transformers classes, with random weights."""

from functools import cache

import torch
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from eval.shapes import create_modular_cross_encoder
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER, resolve_model_directory

BASE_CONFIG = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
T5_CONFIG = {"d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 2, "num_heads": 2}


@cache
def load_tokenizer(model, **options):
    return AutoTokenizer.from_pretrained(
        resolve_model_directory(model.removeprefix("hf:")), **options
    )


def save_classifier(directory, model_type, **overrides):
    """Save a cross-encoder, and return `directory` as a model name."""
    torch.manual_seed(0)
    options = {**BASE_CONFIG, "vocab_size": 30522, "num_labels": 2, **overrides}
    config = AutoConfig.for_model(model_type, **options)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(directory)
    load_tokenizer(DEFAULT_CROSS_ENCODER, model_max_length=400).save_pretrained(directory)
    return str(directory)


def save_modular_cross_encoder(directory, model_type="modernbert", pooling="cls", **overrides):
    """Save a cross-encoder in the layout of the Ettin rerankers, and return its model name."""
    torch.manual_seed(0)
    options = {**BASE_CONFIG, "vocab_size": 30522, **overrides}
    config = AutoConfig.for_model(model_type, pad_token_id=0, **options)
    AutoModel.from_config(config).save_pretrained(directory / "encoder")
    load_tokenizer(DEFAULT_CROSS_ENCODER, model_max_length=8192).save_pretrained(
        directory / "encoder"
    )
    create_modular_cross_encoder(directory / "encoder", pooling).save_pretrained(
        str(directory / "modular"), create_model_card=False
    )
    return str(directory / "modular")


def save_language_model(
    directory, model_type, tokenizer_model, auto_class=AutoModelForCausalLM, **overrides
):
    """Save a language model with the tokenizer of `tokenizer_model`, and return both."""
    torch.manual_seed(0)
    tokenizer = load_tokenizer(tokenizer_model)
    text_config = {**BASE_CONFIG, "num_key_value_heads": 1, "head_dim": 16}
    text_config |= {"vocab_size": len(tokenizer), **overrides.pop("text_config", {})}
    if model_type == "t5":
        config = AutoConfig.for_model("t5", decoder_start_token_id=0, **T5_CONFIG, **overrides)
        auto_class = AutoModelForSeq2SeqLM
    elif "vision_config" in overrides:
        config = AutoConfig.for_model(model_type, text_config=text_config, **overrides)
        auto_class = AutoModelForImageTextToText
    else:
        config = AutoConfig.for_model(model_type, **text_config, **overrides)
    model = auto_class.from_config(config).eval()
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return model, tokenizer


@torch.inference_mode()
def compute_next_logits(model, prompt_ids, lead_in=()):
    """Return the logits of the token after `lead_in`, from an unbatched forward pass."""
    if model.config.is_encoder_decoder:
        decoder_ids = torch.tensor([[0, *lead_in]])
        return model(torch.tensor([prompt_ids]), decoder_input_ids=decoder_ids).logits[0, -1]
    return model(torch.tensor([[*prompt_ids, *lead_in]])).logits[0, -1]
