import pytest

from tests.helpers import write_queries


@pytest.fixture
def input_path(tmp_path):
    """Six queries with 30 candidates each. Labelling one takes four calls in two rounds."""
    return write_queries(tmp_path / "in.jsonl", 6, size=30)


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.jsonl"
