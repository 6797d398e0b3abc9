"""An option that is added to `QueryOptions`, and nowhere else, reaches every interface."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import llmrank
from tests.helpers import write_queries

PROBE_SCRIPT = Path(__file__).with_name("new_option_probe.py")
NEW_DECLARATIONS = """\
    new_count: int | None = declare_option(None, "Ranking", "A number.")
    new_flag: bool = declare_option(False, "Ranking", "A flag.")
    new_texts: Sequence[str] | None = declare_option(None, "Ranking", "Several texts.")

"""
NEW_VALUES = {"new_count": 7, "new_flag": True, "new_texts": ["a", "b"]}
INTERFACES = [
    "rerank",
    "arerank",
    "rerank_many",
    "constructor",
    "command line",
    "server",
    "server default",
    "mcp",
    "mcp default",
    "langchain",
    "langchain call",
    "langchain default",
    "llama_index",
    "llama_index default",
    "haystack",
    "haystack socket",
    "haystack default",
    "haystack serialized",
]


def copy_package_with_new_options(directory):
    """Copy llmrank to `directory`, and add `NEW_DECLARATIONS` to the copy's `QueryOptions`."""
    package_directory = Path(llmrank.__file__).parent
    shutil.copytree(package_directory, directory / "llmrank")
    shutil.copytree(package_directory.parent / "prompts", directory / "prompts")
    options_path = directory / "llmrank" / "core" / "options.py"
    source = options_path.read_text()
    first_method = "    def __post_init__"
    options_path.write_text(source.replace(first_method, NEW_DECLARATIONS + first_method))


@pytest.mark.slow
def test_new_option_reaches_query_context_through_every_interface(provider, tmp_path):
    copy_package_with_new_options(tmp_path)
    write_queries(tmp_path / "in.jsonl", 1)
    process = subprocess.run(
        [sys.executable, PROBE_SCRIPT, provider.url, json.dumps(NEW_VALUES)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == dict.fromkeys(INTERFACES, NEW_VALUES)
