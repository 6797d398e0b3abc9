"""The server in this process, with a test client or on a loopback port."""

import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from fastapi.testclient import TestClient

from llmrank.server import ServerLimits, create_app
from tests.helpers import make_mock_reranker, wait_until


@pytest.fixture
def create_test_app(provider):
    """A function that returns a new app, whose reranker is by default the mock provider's."""

    def create_app_with_limits(reranker=None, api_key=None, mcp=False, **limits):
        reranker = reranker or make_mock_reranker(provider)
        return create_app(reranker, api_key, ServerLimits(**limits), mcp=mcp)

    return create_app_with_limits


@pytest.fixture
def create_client(create_test_app):
    """A function that returns a client of a new app. All its requests share one event loop."""

    def create_app_client(*arguments, **options):
        app = create_test_app(*arguments, **options)
        return stack.enter_context(TestClient(app, base_url="http://localhost"))

    with ExitStack() as stack:
        yield create_app_client


@pytest.fixture
def start_server(create_test_app):
    """A function that serves a reranker until the test ends, and returns the server's URL."""

    def start_in_thread(*arguments, **options):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        app = create_test_app(*arguments, **options)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        wait_until(lambda: server.started)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    with ExitStack() as stack:
        yield start_in_thread
