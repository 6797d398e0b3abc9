"""Incomplete checkpoints, a checkpoint's processing options, and the cache of converted models."""

import gc
import json
import os
import shutil

import huggingface_hub
import pytest
import sentence_transformers
import torch
from filelock import FileLock
from typer.testing import CliRunner

from llmrank import MMR, FatalError, Reranker
from llmrank.cli import app
from tests.backends.texts import DOCUMENTS, QUERY
from tests.backends.tiny_models import save_classifier, save_language_model
from tests.helpers import SMOL

pytestmark = pytest.mark.model

COMMIT_HASH = "a" * 40
TEMPLATE = (
    "{{ (messages | selectattr('role', 'eq', 'query') | first).content }}\n"
    "{{ (messages | selectattr('role', 'eq', 'document') | first).content }}"
    "{% if add_generation_prompt %}\nAnswer:{% endif %}"
)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("student")
    save_classifier(directory, "bert")
    return directory


def compute_estimates(model):
    gc.collect()  # or the copy in memory would be reused
    ranking = Reranker(f"cross-encoder:{model}").rerank(QUERY, DOCUMENTS)
    return [hit.relevance for hit in sorted(ranking, key=lambda hit: hit.index)]


def copy_without(source, target, pattern):
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns(pattern))


@pytest.mark.parametrize(
    "create_stage",
    [lambda path: Reranker(f"cross-encoder:{path}"), lambda path: MMR(str(path))],
    ids=["cross-encoder", "embedder"],
)
def test_directory_without_tokenizer_is_rejected(model_directory, tmp_path, create_stage):
    directory = copy_without(model_directory, tmp_path / "model", "tokenizer*")
    with pytest.raises(FatalError, match="tokenizer"):
        create_stage(directory).warm_up()


@pytest.mark.parametrize("provider", ["hf", "colbert"])
def test_other_models_without_tokenizer_are_rejected(model_directory, tmp_path, provider):
    directory = copy_without(model_directory, tmp_path / "model", "tokenizer*")
    with pytest.raises(FatalError, match="no tokenizer files"):
        Reranker(f"{provider}:{directory}").warm_up()


@pytest.fixture
def create_snapshot(model_directory, tmp_path, monkeypatch):
    """Return a function that caches acme/tiny without some files, as `hf_hub_download` may."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--acme--tiny"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(COMMIT_HASH)
    snapshot = repository / "snapshots" / COMMIT_HASH
    return lambda pattern: copy_without(model_directory, snapshot, pattern)


def test_snapshot_without_tokenizer_is_rejected_offline(create_snapshot):
    create_snapshot("tokenizer*")
    with pytest.raises(FatalError, match="acme/tiny"):
        compute_estimates("acme/tiny")


@pytest.mark.parametrize("filename", ["tokenizer.json", "tokenizer_config.json"])
def test_missing_snapshot_file_is_downloaded(
    create_snapshot, model_directory, monkeypatch, filename
):
    snapshot, snapshot_download = create_snapshot(filename), huggingface_hub.snapshot_download

    def download_snapshot(name, dry_run=False, **options):
        if options.get("local_files_only"):
            return snapshot_download(name, **options)
        if not dry_run:
            return shutil.copytree(model_directory, snapshot, dirs_exist_ok=True)
        return [
            huggingface_hub.DryRunFileInfo(COMMIT_HASH, 1, path.name, str(path), False, True)
            for path in model_directory.iterdir()
        ]

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    compute_estimates("acme/tiny")
    assert (snapshot / filename).exists()


def save_processing_options(directory, options):
    """Save the model again with `options`, and return sentence-transformers' logits for it."""
    sentence_transformers.CrossEncoder(str(directory)).save_pretrained(
        str(directory), create_model_card=False
    )
    path = directory / "sentence_bert_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"processing_kwargs": options}))
    model = sentence_transformers.CrossEncoder(str(directory))
    return model.predict([(QUERY, text) for text in DOCUMENTS], activation_fn=torch.nn.Sigmoid())


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize(
    "options", [{"chat_template": {"add_generation_prompt": True}}, {"text": {"max_length": 12}}]
)
def test_generative_reranker_applies_processing_kwargs(tmp_path, options):
    save_language_model(tmp_path, "qwen3", SMOL)
    (tmp_path / "chat_template.jinja").write_text(TEMPLATE)
    expected = save_processing_options(tmp_path, options)
    assert compute_estimates(tmp_path) == pytest.approx(expected, abs=1e-4)


def test_classifier_applies_processing_kwargs(tmp_path):
    save_classifier(tmp_path, "bert", num_labels=1)
    expected = save_processing_options(tmp_path, {"text": {"max_length": 12}})
    assert compute_estimates(tmp_path) == pytest.approx(expected, abs=1e-4)


def test_overwritten_weights_are_rebuilt(model_directory, cache_directory):
    expected = compute_estimates(model_directory)
    gc.collect()
    [path] = cache_directory.rglob("model.weights")
    original, stat_result = path.read_bytes(), path.stat()
    with path.open("r+b") as file:
        file.seek(len(original) // 2)  # in the embeddings of words that no sample text has
        file.write(b"\x01" * 4096)
    os.utime(path, ns=(stat_result.st_atime_ns, stat_result.st_mtime_ns))
    assert compute_estimates(model_directory) == expected
    assert (path.read_bytes() == original) is True  # a diff of megabytes would be slow


def test_only_abandoned_conversion_is_removed(model_directory, cache_directory):
    abandoned, running = (cache_directory / "models" / f".{key}-v2.draft-x" for key in "ab")
    for directory in (abandoned, running):
        directory.mkdir(parents=True)
        (directory / "float32.onnx").write_bytes(b"partial")
    with FileLock(cache_directory / "models" / "b-v2.lock"):
        compute_estimates(model_directory)
    assert not abandoned.exists()
    assert running.exists()


def run_cache_command(*arguments):
    return CliRunner().invoke(app, ["cache", *arguments], catch_exceptions=False).output


@pytest.mark.parametrize("selects_model", [False, True])
def test_cli_lists_and_clears_converted_model(model_directory, cache_directory, selects_model):
    compute_estimates(model_directory)
    run_cache_command("clear", "--model", "openai:other")
    run_cache_command("clear", "--only", "answers")
    assert str(model_directory) in run_cache_command("info")
    run_cache_command("clear", *(["--model", f"cross-encoder:{model_directory}"] * selects_model))
    assert list(cache_directory.rglob("model.weights")) == []
