"""Backend selection, and the parity check."""

import math
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest

from llmrank import InputError
from llmrank.backends import registry
from llmrank.backends.hub import Checkpoint
from llmrank.backends.parity import UnsupportedModelError, check_parity
from llmrank.backends.registry import ACCELERATORS, REFERENCES, Accelerator, load_backend

CHECKPOINT = Checkpoint("some/model", Path("absent"))
FAKE_LOADERS = SimpleNamespace(
    reference=lambda checkpoint, device: "reference",
    working=lambda checkpoint, device: "accelerator",
    failing=lambda checkpoint, device: 1 / 0,
    disagreeing=lambda checkpoint, device: check_parity([1, 0], [0, 1], tolerance=0.1),
    rejecting=lambda checkpoint, device: raise_input_error(),
)


def raise_input_error():
    raise InputError("not an embedding model")


def make_accelerator(loader, task="embedder", is_supported=True):
    entry_point = f"{__name__}:FAKE_LOADERS.{loader}"
    return Accelerator(loader, task, entry_point, lambda checkpoint, device: is_supported)


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setitem(REFERENCES, "embedder", f"{__name__}:FAKE_LOADERS.reference")
    return lambda *accelerators: monkeypatch.setattr(registry, "ACCELERATORS", accelerators)


def test_load_backend_selects_first_working_accelerator(register):
    register(
        make_accelerator("failing"), make_accelerator("working"), make_accelerator("rejecting")
    )
    assert load_backend("embedder", CHECKPOINT, None) == "accelerator"


def test_load_backend_skips_accelerators_on_request(register):
    register(make_accelerator("working"))
    assert load_backend("embedder", CHECKPOINT, None, accelerate=False) == "reference"


@pytest.mark.parametrize("options", [{"is_supported": False}, {"task": "cross-encoder"}])
def test_load_backend_skips_inapplicable_accelerator_silently(register, caplog, options):
    register(make_accelerator("working", **options))
    assert load_backend("embedder", CHECKPOINT, None) == "reference"
    assert not caplog.records


@pytest.mark.parametrize("loader", ["failing", "disagreeing", "undefined"])
def test_load_backend_falls_back_with_warning(register, caplog, loader):
    register(make_accelerator(loader))
    assert load_backend("embedder", CHECKPOINT, None) == "reference"
    assert f"some/model runs without the {loader} backend" in caplog.text


def test_load_backend_propagates_input_error(register):
    register(make_accelerator("rejecting"))
    with pytest.raises(InputError, match="not an embedding model"):
        load_backend("embedder", CHECKPOINT, None)


@pytest.mark.parametrize("actual", [[0, 2.3], [0, math.nan], [0, math.inf], [[0, 2]], [0, 2, 4]])
def test_check_parity_rejects_wrong_outputs(actual):
    with pytest.raises(UnsupportedModelError, match="tolerance=0.1"):
        check_parity(actual, [0, 2], tolerance=0.1)


def test_check_parity_accepts_error_within_tolerance():
    check_parity([0, 2.1], [0, 2], tolerance=0.1)


@pytest.mark.model
@pytest.mark.parametrize(
    "entry_point", [*REFERENCES.values(), *(entry.entry_point for entry in ACCELERATORS)]
)
def test_entry_point_resolves_to_class(entry_point):
    assert isinstance(resolve_name(entry_point), type)
