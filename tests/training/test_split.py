"""Which queries are held out: near-duplicates stay together, and no query changes sides."""

import unicodedata

import pytest

from llmrank import InputError, distill, distill_queries, training_data
from tests.helpers import make_mock_reranker
from tests.training.color_task import make_labels, make_qrels, make_queries

ENDINGS = ("", "?", ".", "!")
VARIANTS = {
    "punctuation": lambda text: f"¿{text.replace(' ', ', ')}?!",
    "quotes": lambda text: f"“{text.upper()}”",
    "hyphens": lambda text: text.replace(" ", "-"),
    "no spaces": lambda text: text.replace(" ", ""),
    "invisible characters": lambda text: text.replace(" ", "\u200b\u00a0"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "no accents": lambda text: text.replace("é", "e"),
    "full width": lambda text: text.replace("w", "\uff57"),
    "word order": lambda text: " ".join(reversed(text.split())),
}


def rewrite_queries(labels, rewrite_text):
    return [row | {"query": rewrite_text(row["query"])} for row in labels]


def repeat_with_endings(labels):
    return [row | {"query": row["query"] + ending} for row in labels for ending in ENDINGS]


def get_test_queries(labels):
    return set(training_data(labels, held_out=0.2)["test"]["query"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_training_data_keeps_near_duplicates_on_one_side(variant):
    labels = rewrite_queries(make_labels(), lambda text: f"café {text}")
    test_queries = get_test_queries(labels + rewrite_queries(labels, VARIANTS[variant]))
    originals = test_queries & {row["query"] for row in labels}
    assert test_queries == originals | set(map(VARIANTS[variant], originals))


@pytest.mark.parametrize("earlier_count", [16, 32])
def test_training_data_keeps_sides_when_labels_are_added(earlier_count):
    earlier_labels = make_labels()[:earlier_count]
    earlier_queries = {row["query"] for row in earlier_labels}
    assert get_test_queries(make_labels()) & earlier_queries == get_test_queries(earlier_labels)


def test_training_data_rejects_split_without_training_query():
    with pytest.raises(InputError, match="leaves no query for 'train'"):
        training_data(make_labels()[:2], held_out=0.999)


def test_training_data_warns_of_empty_test_split(caplog):
    assert list(training_data(make_labels()[:2], held_out=0.001)) == ["train"]
    assert "no query in 'test'" in caplog.text


def test_distill_queries_rejects_too_few_queries_before_any_call(provider, tmp_path):
    with pytest.raises(InputError, match="use more queries"):
        distill_queries(make_mock_reranker(provider), make_queries()[:1], tmp_path / "student")
    assert provider.calls == 0


@pytest.mark.model
def test_distill_holds_out_near_duplicates_together(training_options, tmp_path):
    options = training_options | {"epochs": 0.1}
    result = distill(repeat_with_endings(make_labels()), tmp_path / "student", **options)
    assert result.difference.queries == 12
    assert f"{len(ENDINGS) * (64 - 12)} queries and" in (result.path / "README.md").read_text()


@pytest.mark.model
def test_distill_does_not_train_on_near_duplicates_of_validation(training_options, tmp_path):
    validation = rewrite_queries(make_queries()[:12], VARIANTS["quotes"])
    options = training_options | {"epochs": 0.1, "validation": validation, "qrels": make_qrels()}
    result = distill(make_labels(), tmp_path / "student", **options)
    assert "52 queries and" in (result.path / "README.md").read_text()


@pytest.mark.model
def test_model_card_states_no_latency(training_options, tmp_path):
    result = distill(make_labels(), tmp_path / "student", **training_options | {"epochs": 0.1})
    assert " ms " not in (result.path / "README.md").read_text()
