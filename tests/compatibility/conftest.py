import pytest

from eval.provider import MockProviderServer
from tests.compatibility.samples import scenarios


@pytest.fixture(scope="package")
def shared_server():
    with MockProviderServer(None, keep_prompts=False) as server:
        server.url = scenarios.BASE_URL  # Anthropic's batches name their results by URL
        yield server


@pytest.fixture
def server(shared_server, monkeypatch):
    """The mock server, as the HTTP proxy for the fixed URL that stored keys hash.

    It listens on a free port, so these tests can run in parallel.
    """
    monkeypatch.setenv("http_proxy", shared_server.root_url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    shared_server.calls = 0
    return shared_server


@pytest.fixture
def simulated_model(server, monkeypatch):
    """The model that answered when the format-2 samples were recorded, with no calls counted."""
    model = scenarios.SimulatedModel()
    server.answer = lambda prompt: model.respond(prompt.body)
    monkeypatch.setattr(scenarios.UserClient, "model", model)
    return model
