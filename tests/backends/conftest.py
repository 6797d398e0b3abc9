import pytest

from llmrank.backends import hardware
from llmrank.backends.hardware import prefers_int8


def set_precision(monkeypatch, precision):
    """Make language models load in "float32", "bfloat16" or "int8", whatever this CPU prefers."""
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: precision == "bfloat16")
    monkeypatch.setattr(hardware, "prefers_int8", lambda: precision == "int8")
    if precision == "int8" and not prefers_int8():
        pytest.skip("int8 needs an x86 CPU")


@pytest.fixture
def float32(monkeypatch):
    set_precision(monkeypatch, "float32")


@pytest.fixture
def int8(monkeypatch):
    set_precision(monkeypatch, "int8")


@pytest.fixture
def cache_directory(monkeypatch, tmp_path):
    """An empty cache, in place of the converted models that the session shares."""
    monkeypatch.setenv("LLMRANK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
