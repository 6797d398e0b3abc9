"""Dividing a teacher's examples, and the user's qrels, into training and validation data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from operator import not_

from llmrank.core.documents import Query
from llmrank.core.errors import InputError
from llmrank.files.candidates import read_queries
from llmrank.files.sources import Source, get_source_name
from llmrank.files.trec import Qrels, read_qrels
from llmrank.migrations.training import normalize_legacy_query, select_legacy_held_out_texts
from llmrank.training.examples import TrainingExample
from llmrank.training.split import compute_duplicate_key, is_held_out, select_validation_keys
from llmrank.training.validation import ValidationSet, VerdictBasis
from llmrank.training.variants import find_variants

Split = tuple[list[TrainingExample], ValidationSet]  # the training examples come first


def read_validation_data(
    qrels: Source | None, validation: Source | None
) -> tuple[Qrels | None, list[Query] | None]:
    """Return the grades in `qrels`, and the queries in `validation` that have grades.

    Each is None if its source is. Raises `InputError` if a source is invalid, or if no query of
    `validation` has grades.
    """
    grades = None if qrels is None else read_qrels(qrels)
    if validation is None:
        return grades, None
    if grades is None:
        raise InputError(
            f"`qrels` is required when `validation` ({get_source_name(validation)}) is set"
        )
    queries = [
        query for query in read_queries(validation) if query.id in grades and query.documents
    ]
    if not queries:
        raise InputError(
            f"no query of `validation` ({get_source_name(validation)}) is in `qrels`: "
            "check that their ids match"
        )
    return grades, queries


def create_validation_split(
    examples: list[TrainingExample],
    qrels: Qrels | None,
    validation_queries: list[Query] | None,
    basis: VerdictBasis = "qrels",
    *,
    is_legacy: bool = False,
) -> Split:
    """Split the data for training and validation.

    Args:
        examples: All of the teacher's examples.
        qrels: The ground truth. Without it, the basis is agreement with the teacher.
        validation_queries: The queries to validate on, or None to hold out some of `examples`.
        basis: The basis if there are `qrels`.
        is_legacy: Whether to split as release 0.2.0 did, which let near-duplicates through.

    Returns:
        The training examples, and a validation set that shares no query with them.

    Raises:
        InputError: Either part would be empty, or `qrels` grades no held-out candidate.
    """
    tied_examples = [
        example
        for example in examples
        if example.is_graded and len(set(example.gains)) == 1 and is_held_out(example.query.text)
    ]
    examples = [example for example in examples if example.is_informative]
    if qrels:  # a recorded query may have no id, so qrels may name it by its text
        texts = {example.query.id: example.query.text for example in examples}
        qrels = {qid: qrels[text] for qid, text in texts.items() if text in qrels} | qrels
    compute_key = normalize_legacy_query if is_legacy else compute_duplicate_key
    keyed_examples = [(compute_key(example.query.text), example) for example in examples]
    held_out: list[TrainingExample] = []
    if validation_queries is not None:
        queries = validation_queries
        held_out_keys = {compute_key(query.text) for query in queries}
    else:
        eligible = [
            (key, example)
            for key, example in keyed_examples
            if not qrels or example.query.id in qrels
        ]
        if is_legacy:
            held_out_keys = select_legacy_held_out_texts(dict(eligible), len(examples))
        else:
            held_out_keys = select_validation_keys([example.query for example in examples], qrels)
        # One example for each key, because duplicate queries are not independent samples.
        held_out = [example for key, example in dict(eligible).items() if key in held_out_keys]
        held_out = held_out if is_legacy else _exclude_repeated_variants(held_out)
        queries = [example.query if qrels else example.judged_query for example in held_out]
    examples = [example for key, example in keyed_examples if key not in held_out_keys]
    if not is_legacy:
        variants = find_variants([example.query for example in examples], queries)
        examples = list(compress(examples, map(not_, variants)))
    if not examples:
        raise InputError(
            f"no training query remains after holding out {len(queries)}: label more queries"
        )
    if not qrels:
        return examples, ValidationSet("agreement", queries, {}, held_out, tied_examples)
    if not any(document.id in qrels[query.id] for query in queries for document in query.documents):
        raise InputError(
            "`qrels` grades no candidate of the held-out queries: check that their ids match"
        )
    # The queries are renumbered, because concatenated label files may repeat an id.
    qrels = {str(index): qrels[query.id] for index, query in enumerate(queries)}
    queries = [replace(query, id=str(index)) for index, query in enumerate(queries)]
    return examples, ValidationSet(basis, queries, qrels, held_out, tied_examples)


def _exclude_repeated_variants(examples: list[TrainingExample]) -> list[TrainingExample]:
    """Return `examples` without those that are variants of an earlier one."""
    queries = [example.query for example in examples]
    return [
        examples[index]
        for index, variants in enumerate(find_variants(queries, queries))
        if min(variants, default=index) == index
    ]


def attach_teacher_rankings(
    validation_set: ValidationSet, examples: Sequence[TrainingExample]
) -> ValidationSet:
    """Return those queries of `validation_set` that `examples` rank, each in the teacher's order.

    Queries and documents are matched by their text, because recorded ones may have had no ids.
    Raises `InputError` if there is no match.
    """
    examples_by_key = {compute_duplicate_key(example.query.text): example for example in examples}
    matches = []
    for query in validation_set.queries:
        example = examples_by_key.get(compute_duplicate_key(query.text))
        matches.append(example and _align_example(example, query))
    if not any(matches):
        raise InputError(
            "`max_drop` needs the teacher's ranking of the `validation` queries, with the same "
            "candidates: label them, and add those labels to `labels`"
        )
    matched_examples = list(filter(None, matches))
    return replace(
        validation_set.select_queries(list(map(bool, matches))),
        queries=[example.query for example in matched_examples],
        examples=matched_examples,
    )


def _align_example(example: TrainingExample, query: Query) -> TrainingExample | None:
    """Return `example` with the documents and ids of `query`, or None if their texts differ."""
    passages = [document.passage for document in example.query.documents]
    input_passages = [document.passage for document in query.documents]
    if not example.is_informative or sorted(passages) != sorted(input_passages):
        return None
    ranks_by_passage = defaultdict(list)
    for rank, passage in enumerate(input_passages):
        ranks_by_passage[passage].append(rank)
    input_ranks = [ranks_by_passage[passage].pop(0) for passage in passages]
    documents = [query.documents[rank] for rank in input_ranks]
    return replace(example, query=replace(query, documents=documents), input_ranks=input_ranks)
