"""A cross-encoder's scoring head, as plain torch layers that every accelerator can run."""

from typing import Any, Literal, NamedTuple

from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Pooling
from torch import nn

from llmrank.backends.parity import UnsupportedModelError
from llmrank.backends.registry import BERT_MODEL_TYPES

PoolingMode = Literal["cls", "mean"]


class ScoringHead(NamedTuple):
    """The `pooling` of an encoder's last hidden states, and the `layers` that make logits of it."""

    pooling: PoolingMode
    layers: nn.Sequential


def get_scoring_head(cross_encoder: Any) -> ScoringHead | None:
    """Return the head of a sentence-transformers `cross_encoder`. It shares the model's weights.

    The result is None for a transformers classifier whose head is not known here.

    Raises:
        UnsupportedModelError: The model has a default prompt, or a module that is not known here.
    """
    if cross_encoder.default_prompt_name:
        raise UnsupportedModelError("it has a default prompt")
    _, *modules = cross_encoder
    return _get_modular_head(*modules) if modules else _get_classifier_head(cross_encoder.model)


def _get_modular_head(pooling: Any, *modules: Any) -> ScoringHead:
    if type(pooling) is not Pooling or pooling.pooling_mode not in ("cls", "mean"):
        raise UnsupportedModelError(f"its second module is {pooling}")
    layers = nn.Sequential()
    for module in modules:
        if type(module) is LayerNorm:
            layers.append(module.norm)
        elif type(module) is Dense and not module.use_residual:
            layers.append(module.linear).append(module.activation_function)
        else:
            raise UnsupportedModelError(f"it has the module {module}")
    return ScoringHead(pooling.pooling_mode, layers)


def _get_classifier_head(model: Any) -> ScoringHead | None:
    config = model.config
    if not type(model).__module__.startswith("transformers."):  # the checkpoint's custom code
        return None
    if config.model_type == "modernbert" and config.classifier_activation == "gelu":
        layers = nn.Sequential(model.head.dense, nn.GELU(), model.head.norm, model.classifier)
        return ScoringHead(config.classifier_pooling, layers)
    if config.model_type == "deberta-v2" and config.pooler_hidden_act == "gelu":
        return ScoringHead("cls", nn.Sequential(model.pooler.dense, nn.GELU(), model.classifier))
    if config.model_type == "bert":
        dense, output_layer = model.base_model.pooler.dense, model.classifier
    elif config.model_type in BERT_MODEL_TYPES:
        dense, output_layer = model.classifier.dense, model.classifier.out_proj
    else:
        return None
    return ScoringHead("cls", nn.Sequential(dense, nn.Tanh(), output_layer))
