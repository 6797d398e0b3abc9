"""The version, the constraints files, and the installed environment's ability to download."""

import re
import tomllib
from pathlib import Path

import pytest
from huggingface_hub import close_session, constants
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import llmrank
from llmrank.backends.hub import resolve_model_directory
from llmrank.core.errors import FatalError
from llmrank.core.tokens import load_tokenizer
from tests.helpers import MINILM

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FLOORS_FILE = ".ci/constraints-floors.txt"
MINILM_REPOSITORY = MINILM.partition(":")[2]


def read_pins(file_name):
    lines = (ROOT / file_name).read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def find_pinned_versions(file_name, requirement):
    """Return the versions of `requirement` in the file: one for each environment marker."""
    prefix = f"{canonicalize_name(requirement.name)}=="
    pins = [pin.split()[0] for pin in read_pins(file_name) if pin.startswith(prefix)]
    return [pin.removeprefix(prefix) for pin in pins]


def test_version_matches_first_changelog_heading():
    first_heading = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert first_heading == llmrank.__version__


@pytest.mark.parametrize(
    "file_name", ["constraints.txt", FLOORS_FILE, "eval/peers/constraints.txt"]
)
def test_constraints_contain_only_public_versions(file_name):
    pin_pattern = re.compile(r"[\w-]+==[\w.]+( ; [^/]+)?")
    assert [pin for pin in read_pins(file_name) if not pin_pattern.fullmatch(pin)] == []


def test_constraints_pin_every_declared_requirement():
    groups = [
        PYPROJECT["build-system"]["requires"],
        PYPROJECT["project"]["dependencies"],
        *PYPROJECT["project"]["optional-dependencies"].values(),
        *PYPROJECT["dependency-groups"].values(),
    ]
    requirements = [Requirement(line) for group in groups for line in group if type(line) is str]
    for requirement in requirements:
        if requirement.name != "llmrank":
            versions = find_pinned_versions("constraints.txt", requirement)
            assert versions, f"{requirement} is not pinned: run `make constraints UPGRADE=`"
            assert list(requirement.specifier.filter(versions)) == versions


def test_floor_constraints_match_declared_floors():
    for line in PYPROJECT["project"]["dependencies"]:
        floor = Requirement(line.replace(">=", "=="))
        assert list(floor.specifier.filter(find_pinned_versions(FLOORS_FILE, floor))), floor


def test_unmarked_test_cannot_load_a_model():
    with pytest.raises(FatalError, match="Hugging Face"):
        resolve_model_directory(MINILM_REPOSITORY)


@pytest.mark.model
@pytest.mark.parametrize("download", [resolve_model_directory, load_tokenizer])
def test_download_succeeds_with_very_large_hub_timeouts(download, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 1_500_000_000)
    close_session()  # only a new connection overflows
    download(MINILM_REPOSITORY)
    assert list(tmp_path.glob("*/snapshots/*/tokenizer.json"))
    assert constants.HF_HUB_ETAG_TIMEOUT * 1000 < 2**31
