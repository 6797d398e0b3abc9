"""Fixtures for every test, the markers of whole paths, and the guard against downloads."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

from eval.common import disable_telemetry
from eval.provider import MockProviderServer
from llmrank.middleware import hedge, retry
from llmrank.providers.registry import PROVIDERS
from tests.helpers import answer_as_oracle

TESTS_DIRECTORY = Path(__file__).parent
# Every test under one of these paths gets the marker.
MARKS_BY_PATH = {
    "backends": pytest.mark.model,
    "formats/test_grammars.py": pytest.mark.model,
    "providers/test_llama_cpp.py": pytest.mark.model,
    "evaluation/test_report.py": pytest.mark.slow,
}
MODEL_TIMEOUT_SECONDS = 900  # includes the first download
CREDENTIAL_PREFIXES = ("OPENAI_", "AZURE_", "ANTHROPIC_", "AWS_", "GOOGLE_")

disable_telemetry()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """Do not import the model tests, and with them torch, only to deselect them."""
    marker = MARKS_BY_PATH.get(Path(os.path.relpath(collection_path, TESTS_DIRECTORY)).as_posix())
    is_deselected = config.option.markexpr == "not model and not slow" and marker is not None
    return is_deselected or None


@pytest.hookimpl(tryfirst=True)  # before `-m` and xdist read the markers
def pytest_collection_modifyitems(items):
    for item in items:
        for path, mark in MARKS_BY_PATH.items():
            if item.path.is_relative_to(TESTS_DIRECTORY / path):
                item.add_marker(mark)
        if item.get_closest_marker("model"):
            item.add_marker(pytest.mark.timeout(MODEL_TIMEOUT_SECONDS))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Hide the Hugging Face Hub and its cache from a test without the `model` marker.

    This is a hook, not a fixture, so that it also covers module and session fixtures.
    """
    if item.get_closest_marker("model"):
        return (yield)
    overrides = {"HF_HUB_OFFLINE": True, "HF_HUB_CACHE": str(TESTS_DIRECTORY / "no-such-cache")}
    with pytest.MonkeyPatch.context() as monkeypatch:
        with suppress(ImportError):  # absent from the base install
            # It reads the environment once, so it must be imported before that is changed.
            from huggingface_hub import constants

            for name, value in overrides.items():
                monkeypatch.setattr(constants, name, value)
        for name, value in overrides.items():
            monkeypatch.setenv(name, str(value))  # for subprocesses
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and not item.get_closest_marker("model") and "Hugging" in report.longreprtext:
        report.sections.append(("hint", "A test that loads a model needs @pytest.mark.model."))
    return report


@pytest.fixture(scope="session")
def exported_models_directory(tmp_path_factory):
    """The cache of ONNX exports, shared by all tests and workers: an export takes seconds."""
    base_directory = tmp_path_factory.getbasetemp()
    is_worker = "PYTEST_XDIST_WORKER" in os.environ
    directory = (base_directory.parent if is_worker else base_directory) / "models"
    directory.mkdir(exist_ok=True)
    return directory


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path_factory, exported_models_directory):
    """Remove real credentials, start with an empty answer cache, and shorten the retry backoff."""
    provider_variables = {"LLMRANK_API_KEY"}
    for provider_spec in PROVIDERS.values():
        provider_variables |= {provider_spec.url_variable, *provider_spec.key_variables}
    for name in list(os.environ):
        if name.startswith(CREDENTIAL_PREFIXES) or name in provider_variables:
            monkeypatch.delenv(name)
    cache_directory = tmp_path_factory.mktemp("cache")
    (cache_directory / "models").symlink_to(exported_models_directory)
    monkeypatch.setenv("LLMRANK_CACHE_DIR", str(cache_directory))
    monkeypatch.setattr(retry, "INITIAL_BACKOFF_SECONDS", 0.002)


@pytest.fixture(autouse=True)
def disable_hedging(monkeypatch):
    """On a busy machine any call can be slow, and its hedge would change the counts of calls.

    The `virtual_time` fixture enables hedging again.
    """
    monkeypatch.setattr(hedge, "_HEDGE_TOKENS_PER_CALL", 0)


@pytest.fixture
def provider():
    """A mock provider on loopback that ranks passages by their stated relevance."""
    with MockProviderServer(answer_as_oracle) as server:
        yield server


@pytest.fixture(scope="session")
def data():
    """The directory of the public benchmark data. The test is skipped if it is absent."""
    default_directory = TESTS_DIRECTORY.parents[1] / "shared" / "data"
    data_directory = Path(os.environ.get("LLMRANK_DATA", default_directory))
    if not data_directory.is_dir():
        pytest.skip(f"no benchmark data in {data_directory}: set LLMRANK_DATA to its directory")
    return data_directory
