"""The students and the interrupted distillations that commit 7744885 stored."""

import json

import pytest

from tests.compatibility.samples import FORMAT_2, load_expected, restore_sample, scenarios

pytestmark = pytest.mark.model

EXPECTED = load_expected("training")


@pytest.fixture(autouse=True)
def base_model(tmp_path, monkeypatch):
    """A copy of the base model, at a different path from the recorded one."""
    restore_sample(FORMAT_2 / "snapshots", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def optimizer_steps():
    """A list that gains an item for each step of any torch optimizer."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    steps = []
    with register_optimizer_step_post_hook(lambda optimizer, *_: steps.append(optimizer)):
        yield steps


def load_weights(model_directory):
    import torch
    from safetensors.torch import load_file

    tensors = load_file(model_directory / "model.safetensors")
    names = sorted(name for name in tensors if "classifier" not in name)  # calibration rescales it
    return torch.cat([tensors[name].flatten() for name in names])


def test_distill_returns_stored_result_without_training(tmp_path, optimizer_steps):
    result = scenarios.distill_labels(restore_sample(FORMAT_2 / "student", tmp_path))
    stored = json.loads((FORMAT_2 / "student" / "llmrank.json").read_text())["result"]
    assert len(optimizer_steps) == 0
    for name in ("holds", "verdict", "basis", "base_score", "student_score", "student_seconds"):
        assert getattr(result, name) == stored[name]
    assert result.difference.gain == stored["difference"]["gain"]


def test_distill_resumes_from_checkpoint(tmp_path, optimizer_steps):
    restore_sample(FORMAT_2 / "interrupted.job", tmp_path)
    result = scenarios.distill_labels(tmp_path / "interrupted")
    assert len(optimizer_steps) == EXPECTED["total_step_count"] - EXPECTED["saved_step_count"]
    expected_weights = load_weights(FORMAT_2 / "student")
    training_distance = (expected_weights - load_weights(FORMAT_2 / scenarios.BASE_MODEL)).norm()
    # Not exact: some CPUs train in bfloat16.
    assert (load_weights(result.path) - expected_weights).norm() < 0.25 * training_distance


def test_distill_queries_resumes_labelling_and_spending(tmp_path, simulated_model):
    restore_sample(FORMAT_2 / "labelling.job", tmp_path)
    result = scenarios.distill_with_teacher(tmp_path / "labelling")
    assert simulated_model.call_count == EXPECTED["total_call_count"] - EXPECTED["paid_call_count"]
    assert result.teacher_cost == pytest.approx(EXPECTED["teacher_cost"])
