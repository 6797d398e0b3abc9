"""Training examples as datasets for other training libraries."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from math import ceil
from typing import TYPE_CHECKING, Literal

from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.core.logits import sigmoid
from llmrank.files.sources import Source, get_source_name
from llmrank.training.examples import TrainingExample
from llmrank.training.readers import read_examples
from llmrank.training.split import is_held_out

if TYPE_CHECKING:
    from datasets import DatasetDict

DatasetShape = Literal["lists", "pairs", "points", "triplets", "flagembedding"]
_DatasetRow = dict[str, object]

_MAX_LIST_SIZE = 8
_MIN_POSITIVE_GAIN = 0.6  # a grade of 2 out of 3, or 6 out of 9
_MAX_NEGATIVE_GAIN = 0.15  # 0 out of 3, or 1 out of 9. A higher grade may be a false negative.
_MAX_NEGATIVE_COUNT = 15
_DUPLICATE_JACCARD_THRESHOLD = 0.8  # over the word sets of two passages

logger = logging.getLogger("llmrank")


def training_data(
    labels: Source,
    shape: DatasetShape = "lists",
    *,
    held_out: float = 0.1,
    queries: Source | None = None,
    corpus: Source | None = None,
    depth: int | None = None,
) -> "DatasetDict":
    """Convert a teacher's labels to a dataset for another training library.

    Args:
        labels: The output of `label`; a training set, such as FlagEmbedding's; or a model's qrels
            or TREC run, with texts from `queries`.
        shape: The columns. For cross-encoders, "lists" has `query`, `docs` and `labels` (log-odds,
            best first); "pairs" has `query`, `positive`, `negative` and `label` (the margin);
            "points" has `query`, `document` and `label` (0 to 1). For embedding models, "triplets"
            has `anchor`, `positive` and `negative`, and "flagembedding" has `query`, `pos` and
            `neg`. Those two require grades.
        held_out: The probability that a query goes to the "test" split. A hash of its text decides,
            so a query and its near-duplicates stay on their side when labels are added.
        queries: With `corpus`, the queries' texts. Without it, queries with their candidates.
        corpus: The documents' texts, if `labels` is qrels or a run.
        depth: How many of each query's top documents to use. The default is 20 for a run, and
            otherwise all that the teacher judged.

    Returns:
        A `datasets.DatasetDict` of "train" and "test", split by query. An empty split is omitted.

    Raises:
        InputError: An argument or an input file is invalid, or `labels` yields no row of `shape`
            for "train".
    """
    require_extra("train", "datasets")
    from datasets import Dataset, DatasetDict

    if shape not in _ROW_BUILDERS:
        raise InputError(f"shape must be one of {', '.join(_ROW_BUILDERS)}, not {shape!r}")
    if not 0 <= held_out < 1:
        raise InputError(f"held_out must be at least 0 and below 1, not {held_out}")
    examples = read_examples(labels, queries, corpus, depth)
    splits: dict[str, list[_DatasetRow]] = {"train": [], "test": []}
    for example in (example for example in examples if example.is_informative):
        split_name = "test" if is_held_out(example.query.text, held_out) else "train"
        splits[split_name] += _ROW_BUILDERS[shape](example)
    if not any(splits.values()):
        raise InputError(
            f"`labels` ({get_source_name(labels)}) yields no rows for shape={shape!r}, which "
            "requires a query with both a relevant and an irrelevant passage. An ordering does "
            "not identify those: label with grades"
        )
    if not splits["train"]:
        raise InputError(
            f"held_out={held_out} leaves no query for 'train': label more queries, or lower it"
        )
    if held_out and not splits["test"]:
        logger.warning(
            "held_out=%g puts no query in 'test', which is omitted: label more queries", held_out
        )
    return DatasetDict({name: Dataset.from_list(rows) for name, rows in splits.items() if rows})


def _build_list_rows(example: TrainingExample) -> Iterator[_DatasetRow]:
    """Split the list into strided sublists, each of which spans it from best to worst."""
    stride, passages = ceil(len(example.logits) / _MAX_LIST_SIZE), example.passages
    for start in range(stride):
        if len(set(logits := example.logits[start::stride])) > 1:
            yield {"query": example.query.text, "docs": passages[start::stride], "labels": logits}


def _build_pair_rows(example: TrainingExample) -> Iterator[_DatasetRow]:
    """Pair each passage with the one that is half the list's length below it."""
    passages, logits = example.passages, example.logits
    for positive_index, negative_index in enumerate(range(len(logits) // 2, len(logits))):
        if (margin := logits[positive_index] - logits[negative_index]) > 0:
            yield {
                "query": example.query.text,
                "positive": passages[positive_index],
                "negative": passages[negative_index],
                "label": margin,
            }


def _build_point_rows(example: TrainingExample) -> Iterator[_DatasetRow]:
    for passage, logit in zip(example.passages, example.logits, strict=True):
        yield {"query": example.query.text, "document": passage, "label": sigmoid(logit)}


def _build_triplet_rows(example: TrainingExample) -> Iterator[_DatasetRow]:
    """Pair each positive with one negative, the hardest first."""
    positives, negatives = _select_positives_and_negatives(example)
    for positive, negative in zip(positives, cycle(negatives)):
        yield {"anchor": example.query.text, "positive": positive, "negative": negative}


def _build_flagembedding_rows(example: TrainingExample) -> Iterator[_DatasetRow]:
    positives, negatives = _select_positives_and_negatives(example)
    if positives and negatives:
        yield {"query": example.query.text, "pos": positives, "neg": negatives}


def _select_positives_and_negatives(example: TrainingExample) -> tuple[list[str], list[str]]:
    """Return the positives, and the hard negatives: retrieved, but graded as irrelevant."""
    gains = example.listed_gains or (example.gains if example.is_graded else [])
    judgments = list(zip(example.passages, gains, example.logits, strict=False))
    positives = {passage: logit for passage, gain, logit in judgments if gain >= _MIN_POSITIVE_GAIN}
    best_logit = max(positives.values(), default=0)
    # A passage that the teacher prefers to every positive is a false negative.
    irrelevant = dict.fromkeys(
        passage
        for passage, gain, logit in judgments
        if gain <= _MAX_NEGATIVE_GAIN and logit <= best_logit
    )
    positive_word_sets = list(map(_extract_words, positives))
    negatives = [
        passage
        for passage in irrelevant
        if not _is_near_duplicate(_extract_words(passage), positive_word_sets)
    ]
    return list(positives), negatives[:_MAX_NEGATIVE_COUNT]


def _extract_words(text: str) -> set[str]:
    return set(text.casefold().split())


def _is_near_duplicate(words: set[str], word_sets: Sequence[set[str]]) -> bool:
    return any(
        len(words & other_words) >= _DUPLICATE_JACCARD_THRESHOLD * len(words | other_words)
        for other_words in word_sets
    )


_ROW_BUILDERS: dict[str, Callable[[TrainingExample], Iterator[_DatasetRow]]] = {
    "lists": _build_list_rows,
    "pairs": _build_pair_rows,
    "points": _build_point_rows,
    "triplets": _build_triplet_rows,
    "flagembedding": _build_flagembedding_rows,
}
