"""Tiny models. torch is imported only by the tests that use them."""

from functools import partial

import pytest

from llmrank.training.baseline import load_reranker
from tests.training.color_task import COLORS, QUERIES


@pytest.fixture(scope="session")
def create_tiny_model(tmp_path_factory):
    """A function that saves an untrained cross-encoder of a `model_type`, and returns its path."""
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification, BertTokenizer

    def create_model(model_type, **config_options):
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", *COLORS]
        tokens += sorted(set(" ".join(QUERIES).split()))
        config = AutoConfig.for_model(
            model_type,
            vocab_size=len(tokens),
            hidden_size=16,
            intermediate_size=32,
            num_attention_heads=2,
            num_hidden_layers=3,
            num_labels=1,
            pad_token_id=0,
            initializer_range=0.2,
            **config_options,
        )
        model_directory = tmp_path_factory.mktemp(model_type)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            AutoModelForSequenceClassification.from_config(config).save_pretrained(model_directory)
        vocabulary = {token: index for index, token in enumerate(tokens)}
        BertTokenizer(vocabulary, model_max_length=64).save_pretrained(model_directory)
        return model_directory

    return create_model


@pytest.fixture(scope="session")
def base_directory(create_tiny_model):
    return create_tiny_model("bert")


@pytest.fixture
def training_options(base_directory):
    """Options with which the tiny base model learns the color task."""
    return {"student": str(base_directory), "learning_rate": 0.01, "epochs": 4}


@pytest.fixture(autouse=True)
def hide_stock_models(request, monkeypatch):
    """Make `Reranker()` and the embedding model unavailable, as they would dominate the time."""
    if request.node.get_closest_marker("model") and "use_stock_models" not in request.fixturenames:
        missing_model = "./missing-model"
        monkeypatch.setattr("llmrank.training.fitting.select_embedder", lambda _: missing_model)
        monkeypatch.setattr(
            "llmrank.training.comparison.load_default_reranker",
            partial(load_reranker, missing_model),
        )


@pytest.fixture
def use_stock_models():
    """Turn off `hide_stock_models`."""


@pytest.fixture
def skip_plot(monkeypatch):
    """Rendering the plot takes longer than training the tiny model."""
    monkeypatch.setattr("llmrank.training.model_card._write_plot", lambda *arguments: None)


@pytest.fixture(autouse=True)
def limit_torch_threads(request):
    """Run a model test on one thread, because more only slow down a model this small."""
    if request.node.get_closest_marker("model"):
        import torch

        request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
        torch.set_num_threads(1)
