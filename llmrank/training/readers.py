"""Reading a teacher's judgments, from labels, a training set, qrels or a run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import inf
from typing import Any, Literal

from llmrank.core.documents import Document, Query
from llmrank.core.errors import InputError, check_count
from llmrank.files.candidates import read_queries
from llmrank.files.columns import GRADE, RANK, SCORE, copy_fields
from llmrank.files.label_files import list_label_files
from llmrank.files.labels import FORMAT_NAME, parse_label_record
from llmrank.files.records import read_label_records
from llmrank.files.run_order import AmbiguousOrderError
from llmrank.files.sources import Source, annotate_error_location, get_source_name, is_path
from llmrank.files.training_sets import (
    TRAINING_HEADERS,
    TrainingRecord,
    parse_training_record,
)
from llmrank.files.trec import (
    DEGRADED_TAG,
    Qrels,
    RunEntry,
    read_qrels,
    read_run_entries,
    read_scored_rows,
)
from llmrank.training.examples import TrainingExample, convert_to_logits

_DEFAULT_RUN_DEPTH = 20

_ScoresByQuery = dict[str, dict[str, float]]


def read_examples(
    labels: Source,
    queries: Source | None = None,
    corpus: Source | None = None,
    depth: int | None = None,
    default_run_depth: int = _DEFAULT_RUN_DEPTH,
) -> list[TrainingExample]:
    """Read a teacher's judgments.

    Args:
        labels: The output of `label` or of `record`, or a training set; or, with `queries` or
            `corpus`, qrels or a TREC run. It may also be a list of such files and directories.
        queries: With `corpus`, the queries' texts. Without it, queries with their candidates.
        corpus: The documents' texts.
        depth: How many of each query's top documents count as judged.
        default_run_depth: The `depth` of a run, if `depth` is None.

    Returns:
        One example per query. If a teacher judged a query's candidates again, the last one counts.

    Raises:
        InputError: `depth` is below 2, a source is invalid, or no example is informative.
    """
    check_count("depth", 2 if depth is None else depth, 2)
    labels = list(labels) if isinstance(labels, Iterator) else labels  # it is read more than once
    sources = [labels]
    if isinstance(labels, list | tuple) and all(map(is_path, labels)):
        sources = list(labels)
        queries, corpus = (
            list(texts) if isinstance(texts, Iterator) else texts for texts in (queries, corpus)
        )
    examples: dict[object, TrainingExample] = {}
    for source in sources:
        for example in _read_source(source, queries, corpus, depth, default_run_depth):
            passages = frozenset(document.passage for document in example.query.documents)
            examples[example.teacher, example.query.id, example.query.text, passages] = example
    if not any(example.is_informative for example in examples.values()):
        raise InputError(
            f"`labels` ({get_source_name(labels)}) has no query with two differently judged "
            "documents"
        )
    return list(examples.values())


def _read_source(
    source: Source,
    queries: Source | None,
    corpus: Source | None,
    depth: int | None,
    default_run_depth: int,
) -> Iterator[TrainingExample]:
    kind = "labels" if queries is None and corpus is None else _detect_source_kind(source)
    if kind == "trec":
        return _read_trec_examples(source, queries, corpus, depth, default_run_depth)
    examples = _read_self_contained_examples(source, depth)
    if kind == "labels":
        return examples
    return _replace_texts(list(examples), queries, corpus, get_source_name(source))


def _detect_source_kind(source: Source) -> Literal["labels", "scored training set", "trec"]:
    """Return how to read `source`. Reading either of the first two as qrels would lose scores."""
    if isinstance(source, str) and source == "-":  # it can be read only once
        return "trec"
    with suppress(InputError):  # qrels and runs have other formats
        records = read_label_records(list_label_files(source)[0], *TRAINING_HEADERS)
        for position, (_, fields) in enumerate(records):
            if (record := parse_training_record(fields, position)) is None:
                return "labels" if copy_fields(fields).get("format") == FORMAT_NAME else "trec"
            if record.scores:
                return "scored training set"
    return "trec"


def _read_self_contained_examples(source: Source, depth: int | None) -> Iterator[TrainingExample]:
    """Yield the examples of label files or of a training set, in one pass over `source`."""
    training_records = []
    records = chain.from_iterable(
        read_label_records(file, *TRAINING_HEADERS) for file in list_label_files(source)
    )
    for position, (location, record) in enumerate(records):
        with annotate_error_location(location):
            if training_record := parse_training_record(record, position):
                training_records.append(training_record)
            else:
                yield _convert_label_record(parse_label_record(record), depth)
    yield from _convert_training_records(training_records, depth, get_source_name(source))


def _convert_label_record(row: Mapping[str, Any], depth: int | None) -> TrainingExample:
    """A passage that the teacher read and did not name lies below those that it named.

    So it gets half of the lowest grade above 0, or else shares the ranks below the ordered ones.
    """
    is_graded = row["score_kind"] == "relevance"
    judged, outranked, unread = (list[Mapping[str, Any]]() for _ in range(3))
    for candidate in sorted(row["candidates"], key=lambda candidate: -candidate["score"]):
        group = outranked if candidate.get("outranked") else unread
        (judged if candidate["judged"] else group).append(candidate)
    if is_graded:
        bound = min((score for candidate in judged if (score := candidate["score"]) > 0), default=0)
        judged += [{**candidate, "score": bound / 2} for candidate in outranked]
        judged, outranked = sorted(judged, key=lambda candidate: -candidate["score"]), []
    scores = [candidate["score"] for candidate in judged][:depth]
    tail_count = len([*judged, *outranked][:depth]) - len(scores)
    candidates = [*judged, *outranked, *unread]
    documents = [Document(candidate["text"], candidate["docid"]) for candidate in candidates]
    input_ranks: list[Any] = [candidate.get("input_rank") for candidate in candidates]
    return TrainingExample(
        Query(row["qid"], row["query"], documents),
        convert_to_logits(scores, is_graded, tail_count),
        is_graded,
        row["model"],
        input_ranks=None if None in input_ranks else list(map(int, input_ranks)),
    )


def _replace_texts(
    examples: Sequence[TrainingExample],
    queries: Source | None,
    corpus: Source | None,
    source_name: str,
) -> Iterator[TrainingExample]:
    """Yield those `examples` that `queries` or `corpus` has texts for, with these texts."""
    ids = {
        example.query.id: {document.id: 0.0 for document in example.query.documents}
        for example in examples
    }
    queries_by_id = {query.id: query for query in _load_texts(ids, queries, corpus, source_name)}
    for example in examples:
        if query := queries_by_id.get(example.query.id):
            by_id = {document.id: document for document in query.documents}
            documents = [by_id.get(document.id, document) for document in example.query.documents]
            yield replace(example, query=replace(query, documents=documents))


def _convert_training_records(
    records: Sequence[TrainingRecord], depth: int | None, source_name: str
) -> Iterator[TrainingExample]:
    """Yield an example for each of `records`, from its scores, or failing those from its grades.

    The range of all the scores decides their meaning: relevance estimates if they lie in 0..1,
    logits if they lie on both sides of 0, and otherwise only an order.
    """
    all_scores = [score for record in records for score in record.scores or ()]
    min_score, max_score = min(all_scores, default=0), max(all_scores, default=0)
    are_estimates = min_score >= 0 and max_score <= 1
    are_logits = min_score < 0 < max_score
    top_grade = max([1, *(grade for record in records for grade in record.grades)])
    for query, grades, scores in records:
        gains = [max(grade, 0) / top_grade for grade in grades]
        is_scored = len(set(scores or ())) > 1
        targets = scores if scores and is_scored else gains
        order = sorted(range(len(targets)), key=targets.__getitem__, reverse=True)
        top_targets = [targets[index] for index in order[:depth]]
        is_graded = are_estimates or not is_scored
        yield TrainingExample(
            replace(query, documents=[query.documents[index] for index in order]),
            top_targets if is_scored and are_logits else convert_to_logits(top_targets, is_graded),
            is_graded,
            f"the training set {source_name}",
            [gains[index] for index in order[:depth]] if any(gains) else None,
        )


def _read_trec_examples(
    source: Source,
    queries: Source | None,
    corpus: Source | None,
    depth: int | None,
    default_run_depth: int,
) -> Iterator[TrainingExample]:
    qrels, entries = _read_qrels_or_run(source)
    scores_by_query: _ScoresByQuery = defaultdict(dict)
    if is_graded := bool(qrels):
        top_grade = max(1, *(grade for grades in qrels.values() for grade in grades.values()))
        for qid, grades in qrels.items():
            scores_by_query[qid] = {
                docid: max(grade, 0) / top_grade for docid, grade in grades.items()
            }
        teacher = f"the qrels {get_source_name(source)}"
    else:
        for entry in entries:
            if entry.docid in scores_by_query[entry.qid]:
                raise InputError(
                    f"{entry.location}: document {entry.docid} appears twice for query {entry.qid}"
                )
            if entry.tag != DEGRADED_TAG:
                scores_by_query[entry.qid][entry.docid] = entry.score
        teacher, depth = f"the run {entries[0].tag or ''}".strip(), depth or default_run_depth
    for query in _load_texts(scores_by_query, queries, corpus, get_source_name(source)):
        scores = scores_by_query[query.id]
        input_scores = [scores.get(document.id, -inf) for document in query.documents]
        ranks = sorted(range(len(input_scores)), key=input_scores.__getitem__, reverse=True)
        documents = [query.documents[rank] for rank in ranks]
        top_scores = [scores[document.id] for document in documents if document.id in scores]
        logits = convert_to_logits(top_scores[:depth], is_graded)
        yield TrainingExample(
            replace(query, documents=documents),
            logits,
            is_graded,
            teacher,
            input_ranks=ranks if corpus is None else None,  # a corpus gives no candidate order
        )


def _read_qrels_or_run(source: Source) -> tuple[Qrels, list[RunEntry]]:
    """Return the qrels and the run entries of `source`, one of which is empty.

    Three columns can be either format, but only grades have ties.
    """
    qrels: Qrels = {}
    qrels_error = ""
    try:
        qrels = read_qrels(source)
    except InputError as error:
        qrels_error = str(error)
    try:
        entries = list(read_run_entries(source))
    except AmbiguousOrderError:
        raise
    except InputError as error:
        if qrels:
            return qrels, []
        raise InputError(f"`labels` is neither a run ({error}) nor qrels ({qrels_error})") from None
    if not entries:
        raise InputError(f"`labels` ({get_source_name(source)}) contains no judgments")
    fields = next(read_scored_rows(source))[0].fields
    if GRADE.find_key(fields) and not (SCORE.find_key(fields) or RANK.find_key(fields)):
        return read_qrels(source), []  # invalid grades must raise, not be read as a run by row
    has_ties = any(len(set(grades.values())) < len(grades) for grades in qrels.values())
    if has_ties and fields and all(entry.tag is None for entry in entries):
        return qrels, []
    return {}, entries


def _load_texts(
    scores_by_query: _ScoresByQuery, queries: Source | None, corpus: Source | None, source_name: str
) -> list[Query]:
    """Return the queries of `scores_by_query`, with their texts and their documents' texts."""
    if queries is None or corpus is not None:
        try:
            return list(read_queries(scores_by_query, queries, corpus))
        except InputError as error:
            raise InputError(f"cannot find the texts of {source_name}: {error}") from None
    judged_queries = [query for query in read_queries(queries) if scores_by_query.get(query.id)]
    if not any(
        document.id in scores_by_query[query.id]
        for query in judged_queries
        for document in query.documents
    ):
        raise InputError(
            f"`labels` ({source_name}) judges no candidate of `queries` "
            f"({get_source_name(queries)}): check that their ids match"
        )
    return judged_queries
