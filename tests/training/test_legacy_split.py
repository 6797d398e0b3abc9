"""A run that release 0.2.0 began keeps its training queries, and is never judged on them."""

import pytest

from llmrank import distill
from llmrank.backends.hub import compute_model_fingerprint
from llmrank.training.config import TrainingConfig
from llmrank.training.keys import compute_training_keys
from llmrank.training.readers import read_examples
from llmrank.training.validation_split import create_validation_split
from tests.training.color_task import make_labels

pytestmark = pytest.mark.model


def test_resumed_run_is_not_judged_on_near_duplicates(base_directory, tmp_path):
    labels = make_labels() + [row | {"query": f"{row['query']}?"} for row in make_labels()[:32]]
    examples, legacy_set = create_validation_split(
        read_examples(labels), None, None, is_legacy=True
    )
    _, legacy_key = compute_training_keys(
        TrainingConfig(epochs=0.1), compute_model_fingerprint(base_directory), examples, legacy_set
    )
    (tmp_path / "student.job" / "training" / legacy_key).mkdir(parents=True)
    result = distill(labels, tmp_path / "student", student=str(base_directory), epochs=0.1)
    trained_texts = {example.query.text.rstrip("?") for example in examples}
    unseen_texts = {query.text.rstrip("?") for query in legacy_set.queries} - trained_texts
    assert f"{len(examples)} queries and" in (result.path / "README.md").read_text()
    assert result.difference.queries == len(unseen_texts)
    assert len(unseen_texts) < len(legacy_set.queries)
    assert distill(labels, result.path, student=str(base_directory), epochs=0.1) == result
