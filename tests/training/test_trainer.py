"""The student's forward pass, the losses and the training loop.

torch and the modules that need it are imported inside the tests, so that collection stays fast.
"""

from itertools import count

import pytest

from llmrank import InputError
from llmrank.training.config import LOSS_NAMES, TrainingConfig
from llmrank.training.readers import read_examples
from tests.training.color_task import compute_relevance, make_labels

pytestmark = pytest.mark.model

PAIRS = [("which hat lasts", "a red hat"), ("which van", "a blue van " * 9), ("cup", "pink")]


def load_cpu_student(model_directory):
    from llmrank.training.student import load_student

    return load_student(model_directory, "cpu", 0)


@pytest.fixture
def student(base_directory):
    return load_cpu_student(base_directory)


@pytest.fixture
def run_training(tmp_path):
    """A function that trains `student` on `labels`, and returns the losses."""
    from llmrank.training.trainer import train_student

    run_numbers = count()
    return lambda student, labels, **options: (
        train_student(
            student,
            read_examples(labels),
            TrainingConfig(**options),
            tmp_path / f"{next(run_numbers)}.pt",
        ).losses
    )


@pytest.mark.parametrize("model_type", ["bert", "xlm-roberta", "deberta-v2", "electra"])
def test_student_matches_reference_scores_and_gradients(create_tiny_model, model_type, monkeypatch):
    import torch

    monkeypatch.setattr("llmrank.training.student.has_bfloat16", lambda device: False)
    student = load_cpu_student(create_tiny_model(model_type, type_vocab_size=2))
    parameters = student.get_trainable_parameters()

    def compute_gradient(scores):
        gradients = torch.autograd.grad(scores[0] - scores[1], list(parameters.values()))
        return torch.cat([gradient.flatten() for gradient in gradients])

    expected_scores = student.model(student.model.preprocess(PAIRS))["scores"].view(-1)
    scores = student(PAIRS)
    assert scores.tolist() == pytest.approx(expected_scores.tolist(), abs=0.02)
    expected_gradient = compute_gradient(expected_scores)
    assert torch.cosine_similarity(compute_gradient(scores), expected_gradient, dim=0) > 0.999
    assert [name for name in parameters if ".layer.0." in name or "word_emb" in name] == []


def test_packed_student_runs_frozen_layers_once_per_pair(student, monkeypatch):
    run_layers, calls = student._encoder.run_layers, []

    def record_call(hidden, layout, indices, *arguments):
        pair_count = len(layout.lengths) - 1  # the last sequence is padding
        calls.append(("trainable" if indices.start else "frozen", pair_count))
        return run_layers(hidden, layout, indices, *arguments)

    monkeypatch.setattr(student._encoder, "run_layers", record_call)
    assert student(PAIRS).tolist() == student(PAIRS).tolist()
    assert calls == [("frozen", 3), ("trainable", 3), ("trainable", 3)]


@pytest.mark.parametrize(
    ("model_type", "expected"), [("bert", True), ("camembert", True), ("deberta-v2", False)]
)
def test_load_student_packs_only_supported_layers(create_tiny_model, caplog, model_type, expected):
    from llmrank.training.student import PackedStudent

    assert isinstance(load_cpu_student(create_tiny_model(model_type)), PackedStudent) is expected
    assert "packed-encoder" not in caplog.text


@pytest.mark.parametrize("attend", [None, lambda projections, *_: projections[0].flatten(1)])
def test_load_student_falls_back_when_packed_forward_pass_fails_or_disagrees(
    base_directory, monkeypatch, caplog, attend
):
    from llmrank.training.student import PackedStudent, Student

    assert type(load_cpu_student(base_directory)) is PackedStudent
    monkeypatch.setattr("llmrank.backends.packed.encoder.attend_packed", attend)
    assert type(load_cpu_student(base_directory)) is Student
    assert "without the packed-encoder backend" in caplog.text


def test_student_truncates_long_text_and_escapes_special_tokens(student):
    pairs = [
        ("hat " * 900, "a red hat " * 9000),
        ("hat", "red [SEP] hat"),
        ("hat", "red [ SEP] hat"),
    ]
    long_text_score, special_token_score, escaped_score = student(pairs).tolist()
    assert abs(long_text_score) < 100
    assert special_token_score == escaped_score


@pytest.mark.parametrize("loss_name", LOSS_NAMES)
@pytest.mark.parametrize("is_graded", [True, False])
def test_loss_converges_to_teacher_order(loss_name, is_graded):
    import torch

    from llmrank.training.losses import LOSS_FUNCTIONS, Targets

    targets = Targets(torch.tensor([1, 0.6, 0.3, 0]), torch.tensor([3, 0.4, -0.8, -3]), is_graded)
    scores = torch.tensor([-1.0, 0.0, 0.5, 1.0], requires_grad=True)
    optimizer = torch.optim.Adam([scores], 0.2)
    for _ in range(500):
        optimizer.zero_grad()
        LOSS_FUNCTIONS[loss_name](scores, targets).backward()
        optimizer.step()
    assert scores.argsort(descending=True).tolist() == [0, 1, 2, 3]


def test_graded_loss_calibrates_scores(base_directory, run_training):
    """Lower grades in the same order give lower scores."""

    def train_and_score(grade_scale):
        student = load_cpu_student(base_directory)
        labels = make_labels(lambda text: grade_scale * compute_relevance(text))
        run_training(student, labels, epochs=3, learning_rate=0.01)
        return student([("which hat", "a red hat")]).sigmoid().item()

    assert train_and_score(1) > train_and_score(0.3) + 0.15


def test_train_student_supports_fractional_epochs(student, run_training):
    steps_per_epoch = len(run_training(student, make_labels(), epochs=1))
    assert len(run_training(student, make_labels(), epochs=0.5)) == (steps_per_epoch + 1) // 2


def test_train_student_raises_on_divergence(student, run_training):
    with pytest.raises(InputError, match="diverged"):
        run_training(student, make_labels(), learning_rate=1e30)
