"""Models with the layout and the size of published ones that are not downloaded."""

from pathlib import Path
from typing import NamedTuple

import torch
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    LayerNorm,
    Pooling,
    Transformer,
)
from torch import nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from llmrank.backends.hub import MULTILINGUAL_CROSS_ENCODER

PRETRAINED_MODERNBERT = "ibm-granite/granite-embedding-small-english-r2"  # 384 wide, 12 layers


class Shape(NamedTuple):
    """A `config` for the transformers `auto_class`, and a model with a suitable `tokenizer`."""

    auto_class: type
    config: dict[str, object]
    tokenizer: str


def _describe_ettin(width: int, layer_count: int) -> Shape:
    config = {
        "model_type": "modernbert",
        "hidden_size": width,
        "intermediate_size": 3 * width // 2,
        "num_hidden_layers": layer_count,
        "num_attention_heads": width // 32,  # the head size and the theta of PRETRAINED_MODERNBERT
        "global_rope_theta": 80_000,
    }
    return Shape(AutoModel, config, PRETRAINED_MODERNBERT)


SHAPES = {
    "ettin-17m": _describe_ettin(256, 7),
    "ettin-32m": _describe_ettin(384, 10),
    "ettin-150m": _describe_ettin(768, 22),
    "xlm-roberta-large": Shape(
        AutoModelForSequenceClassification,
        {
            "model_type": "xlm-roberta",
            "hidden_size": 1024,
            "intermediate_size": 4096,
            "num_hidden_layers": 24,
            "num_attention_heads": 16,
            "vocab_size": 250_002,
            "max_position_embeddings": 514,
            "num_labels": 1,
        },
        MULTILINGUAL_CROSS_ENCODER,
    ),
    "smollm3-3b": Shape(
        AutoModelForCausalLM,
        {"model_type": "smollm3", "dtype": "bfloat16"},
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ),
}


def save_random_model(shape_name: str, directory: Path, device: str = "cpu") -> None:
    """Write the model `SHAPES[shape_name]` to `directory`, with weights drawn on `device`."""
    shape = SHAPES[shape_name]
    torch.manual_seed(0)
    with torch.device(device):
        model = shape.auto_class.from_config(AutoConfig.for_model(**shape.config))
    model.save_pretrained(directory)
    max_length = min(model.config.max_position_embeddings // 512 * 512, 8192)
    tokenizer = AutoTokenizer.from_pretrained(shape.tokenizer, model_max_length=max_length)
    tokenizer.save_pretrained(directory)
    if shape.auto_class is AutoModel:
        cross_encoder = create_modular_cross_encoder(directory)
        cross_encoder.save_pretrained(str(directory), create_model_card=False)


def create_modular_cross_encoder(encoder_directory: Path, pooling: str = "cls") -> CrossEncoder:
    """Return the encoder in `encoder_directory` under a new head, as the Ettin rerankers have."""
    encoder = Transformer(str(encoder_directory))
    width = encoder.get_embedding_dimension()
    modules = [
        encoder,
        Pooling(width, pooling),
        Dense(width, width, bias=False, activation_function=nn.GELU()),
        LayerNorm(width),
        Dense(width, 1, activation_function=nn.Identity(), module_output_name="scores"),
    ]
    return CrossEncoder(modules=modules, activation_fn=nn.Identity(), device="cpu")
