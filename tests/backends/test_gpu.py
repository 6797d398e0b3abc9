"""The accelerators for a GPU. Where there is none, they run on the CPU."""

import asyncio
import multiprocessing
from pathlib import Path

import pytest
import torch

from llmrank import InputError, Reranker
from llmrank.backends import parity
from llmrank.backends.batcher import Batcher
from llmrank.backends.cross_encoder.backend import TextPair
from llmrank.backends.cross_encoder.gpu_backend import HalfBackend
from llmrank.backends.cross_encoder.torch_backend import TorchBackend
from llmrank.backends.hub import Checkpoint
from llmrank.core.errors import FatalError, JudgementError
from tests.backends.test_cross_encoder import DEBERTA_CONFIG
from tests.backends.tiny_models import (
    save_classifier,
    save_modular_cross_encoder,
)
from tests.helpers import MINILM, SMOL

pytestmark = pytest.mark.model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PAIRS = [TextPair(*pair) for pair in parity.CALIBRATION_PAIRS]


def find_checkpoint(model):
    return Checkpoint(str(model), Path(model))


def assert_matches_reference(backend_class, model):
    checkpoint = find_checkpoint(model)
    backend, expected = (
        backend_class(checkpoint, DEVICE),
        TorchBackend(checkpoint, "cpu").score(PAIRS),
    )
    assert backend.kind == "torch-float16"
    for count in (len(PAIRS), 1, 9, len(PAIRS)):
        assert backend.score(PAIRS[:count]) == pytest.approx(expected[:count], abs=0.05)


@pytest.mark.parametrize(("model_type", "config"), [("bert", {}), ("deberta-v2", DEBERTA_CONFIG)])
def test_half_precision_classifier_matches_reference(tmp_path, model_type, config):
    assert_matches_reference(HalfBackend, save_classifier(tmp_path, model_type, **config))


def test_half_precision_modular_model_matches_reference(tmp_path):
    assert_matches_reference(HalfBackend, save_modular_cross_encoder(tmp_path, local_attention=16))


def test_backend_that_disagrees_with_reference_is_rejected(monkeypatch, tmp_path):
    monkeypatch.setattr("llmrank.backends.cross_encoder.gpu_backend._PARITY_TOLERANCE", 0)
    with pytest.raises(parity.UnsupportedModelError, match="does not reproduce"):
        HalfBackend(find_checkpoint(save_classifier(tmp_path, "bert")), DEVICE)


def test_batcher_halves_batches_that_run_out_of_memory():
    sizes = []

    def process_batch(items):
        sizes.append(len(items))
        if len(items) > 4 or -1 in items:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return items

    batcher = Batcher(process_batch, lambda item: 1, 16)
    assert asyncio.run(batcher.map(range(24))) == list(range(24))
    assert sizes == [16, 8, 4, 4, 8, 4, 4, 4, 4]
    with pytest.raises(JudgementError, match="out of memory"):
        asyncio.run(batcher.map([1, -1]))


def run_failing_batch(message):
    def process_batch(items):
        raise RuntimeError(message)

    asyncio.run(Batcher(process_batch, len, 1).map(["text"]))


@pytest.mark.parametrize(
    "message",
    ["Cannot re-initialize CUDA in forked subprocess.", "CUDA error: initialization error"],
)
def test_cuda_error_after_fork_names_its_cause(message):
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(FatalError, match="cannot run in a forked child"),
    ):
        pool.apply(run_failing_batch, [message])
    with pytest.raises(JudgementError, match="the local model failed"):
        run_failing_batch(message)


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
@pytest.mark.parametrize("model", [MINILM, SMOL])
def test_missing_device_is_reported(model, device):
    with pytest.raises(InputError, match=f"device='{device}' does not exist.*finds only cpu"):
        Reranker(model, device=device).warm_up()
