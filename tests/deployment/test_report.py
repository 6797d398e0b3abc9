"""The parity measures, and the model card."""

from pathlib import Path

import numpy as np
import pytest

from llmrank.backends.hub import Checkpoint
from llmrank.deployment import ExportedModel
from llmrank.deployment.model_card import write_model_card
from llmrank.deployment.parity import FLOAT32_TOLERANCES, INT8_TOLERANCES, SAMPLE_PAIRS, Parity

TESTS_DIRECTORY = Path(__file__).parents[1]
LOGITS = np.linspace(-20, -10, len(SAMPLE_PAIRS))


def create_card(source_directory, output_directory, has_record=True):
    result = ExportedModel(output_directory, False, 512, Parity(0, 0, 0, 0), ())
    source = Checkpoint(str(source_directory), source_directory)
    write_model_card(output_directory, result, source, has_record)
    return (output_directory / "README.md").read_text()


def swap_logits(first_index, second_index):
    logits = LOGITS.copy()
    logits[[first_index, second_index]] = logits[[second_index, first_index]]
    return logits


def test_parity_detects_swap_of_passages_with_equal_scores():
    parity = Parity.from_logits(swap_logits(0, 2), LOGITS)
    assert parity.max_swap_gap == pytest.approx(0.4 / LOGITS.std())
    assert parity.describe_violations(INT8_TOLERANCES).startswith("max_swap_gap is 0.14")


def test_parity_ignores_swap_between_queries():
    assert SAMPLE_PAIRS[7].query != SAMPLE_PAIRS[8].query
    assert Parity.from_logits(swap_logits(7, 8), LOGITS).max_swap_gap == 0


@pytest.mark.parametrize("tolerances", [FLOAT32_TOLERANCES, INT8_TOLERANCES])
def test_parity_rejects_nan(tolerances):
    parity = Parity.from_logits([np.nan, *LOGITS[1:]], LOGITS)
    assert "is nan" in parity.describe_violations(tolerances)


@pytest.mark.parametrize(
    ("format_name", "verdict"),
    [("format-1", "The student scores 0.6667"), ("format-2", "- Verdict: not shown.")],
)
def test_card_keeps_verdict_and_teacher_of_released_student(format_name, verdict, tmp_path):
    card = create_card(TESTS_DIRECTORY / format_name / "student", tmp_path)
    assert verdict in card
    assert "| Teacher | `openai:gpt-6-luna` |" in card
    assert card.count("library_name") == 1
    assert "training.png" not in card
    assert "FOLDER" not in card


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("Gain over /home/a user/base: +0.1", "Gain over base: +0.1"),
        ("`hf:~/models/llm`, `cross-encoder:../private/m`", "`hf:llm`, `cross-encoder:m`"),
        (r"`C:\Users\me\base`", "`base`"),
        ("`owner/name`, https://example.org/a/b and 1 / 2", None),
    ],
)
def test_card_omits_parent_directories(text, expected_text, tmp_path):
    (tmp_path / "README.md").write_text(text)
    assert f"\n{expected_text or text}\n" in create_card(tmp_path, tmp_path)


def test_card_omits_readme_of_other_model(tmp_path):
    (tmp_path / "README.md").write_text("Private notes")
    assert "Private" not in create_card(tmp_path, tmp_path, has_record=False)
