"""Run the tests that need no extra against a wheel, in a new environment.

Usage: python .ci/check_base_tests.py WHEEL CONSTRAINTS [PYTHON]. CI runs it on the oldest
dependency versions that pyproject.toml allows, and on the newest Python.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TEST_PATHS = [
    "tests/cli",
    "tests/middleware",
    "tests/providers/test_conformance.py",
    "tests/providers/test_providers.py",
    "tests/stages/test_rerank_api.py",
    "tests/stages/test_reranker.py",
]
WITHOUT_EXTRAS = "not langchain and not llama_index and not bedrock"


def run_base_tests(wheel: str, constraints_file: str, base_python: str = sys.executable) -> None:
    """Install `wheel` for `base_python` at the versions in `constraints_file`, and test it."""
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run([base_python, "-m", "venv", "--without-pip", directory], check=True)
        python = Path(directory, "bin", "python")
        pip_install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
        requirements = [wheel, "--group", f"{ROOT / 'pyproject.toml'}:test"]
        options = ["--no-compile", "--constraint", constraints_file]
        subprocess.run([*pip_install, *options, *requirements], check=True)
        # The source is not copied, so the tests import the wheel.
        shutil.copy(ROOT / "pyproject.toml", directory)
        for name in ("tests", "eval"):
            shutil.copytree(ROOT / name, Path(directory, name))
        selection = ["-m", "not model", "-k", WITHOUT_EXTRAS, *TEST_PATHS]
        subprocess.run([python, "-m", "pytest", "-q", *selection], cwd=directory, check=True)


if __name__ == "__main__":
    run_base_tests(*sys.argv[1:])
