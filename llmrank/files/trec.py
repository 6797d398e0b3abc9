"""Runs and qrels, in TREC's formats, as tables, or in JSON."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from math import inf, nan, nextafter
from pathlib import Path
from typing import NamedTuple

from llmrank.core.documents import Query
from llmrank.core.errors import InputError
from llmrank.files.columns import GRADE, is_missing_value, parse_number
from llmrank.files.judgment_lists import MAX_GRADE
from llmrank.files.label_files import is_recorded
from llmrank.files.rows import EmptyQueryRow, QueryDocumentRow, read_rows
from llmrank.files.run_order import RunOrder
from llmrank.files.sources import Source, annotate_error_location, get_source_name, is_directory
from llmrank.files.texts import load_ir_dataset

Qrels = dict[str, dict[str, int]]  # grades by query id and document id
Run = dict[str, dict[str, float]]  # scores by query id and document id

DEGRADED_TAG = "llmrank-degraded"
_GRADES_BY_BOOLEAN = {"true": 1, "false": 0}

logger = logging.getLogger("llmrank")


class RunEntry(NamedTuple):
    """One result of a run.

    Attributes:
        location: The file and the line, for error messages.
        qid: The query id.
        docid: The document id.
        score: The score, or a substitute derived from the rank or the row order.
        tag: The result of `get_run_tag`.
    """

    location: str
    qid: str
    docid: str
    score: float
    tag: object


def read_qrels(source: Source) -> Qrels:
    """Read relevance judgments. A row whose grade is blank counts as unjudged.

    Args:
        source: TREC qrels, a BEIR directory, a table, JSON, a training set, graded labels,
            `irds:NAME`, or a mapping of query ids to grades or to lists of relevant ids.

    Returns:
        Grades by query id and document id. Rows with no query id are keyed by the query text.

    Raises:
        InputError: `source` is unreadable or has no judgments, a row lacks an id, or a grade is
            invalid or contradicts another.
    """
    if is_directory(source) and not is_recorded(source):
        source = Path(source, "qrels", "test.tsv")
    qrels: Qrels = {}
    ungraded_locations, label_models = [], set()
    for row in read_rows(load_ir_dataset(source, "qrels") or source, is_run=False):
        location, qid, docid, fields, query_fields = row
        if isinstance(row, EmptyQueryRow):
            continue
        if query_fields is None:  # a bare id is in a list of relevant documents
            fields, query_fields = fields or {"relevance": 1}, {}
        if is_model_label := "format" in query_fields and "model" in query_fields:  # from `label`
            label_models.add(str(query_fields["model"]))
        with annotate_error_location(location):
            if (grade_key := GRADE.find_key(fields)) is None:
                raise InputError(
                    f"none of the fields {list(fields)} is a grade. "
                    "Select one with --column relevance=NAME"
                )
            if (
                is_missing_value(fields[grade_key])
                or fields.get("judged") is False
                or (is_model_label and fields[grade_key] == -1)
            ):
                ungraded_locations.append(location)
                continue
            if not docid:
                raise InputError(f"'docid' is missing or blank in a row of query {qid}")
            raw_grade = fields[grade_key]
            grade = parse_number(_GRADES_BY_BOOLEAN.get(str(raw_grade).lower(), raw_grade), "grade")
            if grade != int(grade) or abs(grade) > MAX_GRADE:
                raise InputError(f"the grade must be an integer from -1,000 to 1,000, not {grade}")
            if qrels.setdefault(qid, {}).setdefault(docid, int(grade)) != grade:
                raise InputError(
                    f"document {docid} has two different grades for query {qid}: "
                    f"{qrels[qid][docid]} and {int(grade)}"
                )
    if not qrels:
        raise InputError(f"{get_source_name(source)} contains no judgments")
    if label_models:
        logger.warning(
            "%s is model-labelled by %s", get_source_name(source), ", ".join(sorted(label_models))
        )
    if ungraded_locations:
        logger.warning(
            "%d rows have no grade, and count as unjudged. The first is %s",
            len(ungraded_locations),
            ungraded_locations[0],
        )
    return qrels


def read_run(source: Source, on_row: Callable[[QueryDocumentRow], None] | None = None) -> Run:
    """Read a run.

    In a JSON list, tied scores are adjusted to keep the list order. Other ties are left for
    trec_eval's rule to break.

    Args:
        source: A TREC run, a table, JSON, `irds:NAME` or a mapping.
        on_row: A callback for each row, including the placeholder of a query with no results.

    Returns:
        Scores by query id and document id. A query with no results has an empty entry.

    Raises:
        InputError: `source` is unreadable, ambiguous or invalid, or repeats a query's document.
    """
    run: Run = {}
    previous_qid_and_score = None
    for row, score in read_scored_rows(source, with_empty_queries=True):
        if on_row:
            on_row(row)
        location, qid, docid, _, query_fields = row
        scores = run.setdefault(qid, {})
        if docid in scores:
            raise InputError(f"{location}: document {docid} appears twice for query {qid}")
        is_list_tie = query_fields is not None and previous_qid_and_score == (qid, score)
        if docid:
            scores[docid] = (
                nextafter(next(reversed(scores.values())), -inf) if is_list_tie else score
            )
        previous_qid_and_score = qid, score
    return run


def read_run_entries(source: Source) -> Iterator[RunEntry]:
    """Yield each result of the run `source` in file order, or raise `InputError` if invalid."""
    for row, score in read_scored_rows(source):
        yield RunEntry(row.location, row.qid, row.docid, score, get_run_tag(row))


def get_run_tag(row: QueryDocumentRow) -> object:
    """Return the TREC run tag of `row`, the `model` of llmrank's JSON Lines, or None.

    The result is `DEGRADED_TAG` if llmrank marked the query as degraded, in any format.
    """
    fields = row.fields if row.query_fields is None else row.query_fields
    if fields.get("degraded") in (True, "True", "true", "TRUE") or fields.get("fallback") is True:
        return DEGRADED_TAG
    return fields.get("tag") or fields.get("model")


def read_scored_rows(
    source: Source, with_empty_queries: bool = False
) -> Iterator[tuple[QueryDocumentRow, float]]:
    """Yield each row of a run with its score, as `RunOrder` derives it.

    Args:
        source: The run.
        with_empty_queries: Whether to yield an `EmptyQueryRow`, with the score NaN, for each query
            that is listed with no results.

    Raises:
        InputError: A row is invalid, or only some of a query's rows have a score or a rank.
        AmbiguousOrderError: After the last row, if two columns give conflicting orders.
    """
    order = RunOrder()
    for position, row in enumerate(
        read_rows(load_ir_dataset(source, "scoreddocs") or source, is_run=True)
    ):
        try:  # a context manager would add overhead to each of millions of rows
            if not row.docid and not isinstance(row, EmptyQueryRow):
                raise InputError(f"'docid' is missing or blank in a row of query {row.qid}")
            score = order.compute_score(row, position) if row.docid else nan
        except InputError as error:
            raise InputError(f"{row.location}: {error}") from None
        if row.docid or with_empty_queries:
            yield row, score
    order.check_conflicts()


def check_trec_id(identifier: str) -> None:
    """Raise `InputError` unless `identifier` is exactly one whitespace-delimited token."""
    if len(identifier.split()) != 1:
        raise InputError(
            f"an id in a TREC file must be one token without whitespace, not {identifier!r}: "
            "write .jsonl instead"
        )


def check_trec_ids(query: Query) -> None:
    """Raise `InputError` if an id in `query` is duplicated, or is invalid in a TREC file."""
    with annotate_error_location(f"query {query.id}"):
        check_trec_id(query.id)
        for docid, count in Counter(str(document.id) for document in query.documents).items():
            check_trec_id(docid)
            if count > 1:
                raise InputError(
                    f"a TREC file cannot list document {docid} twice: write .jsonl instead"
                )
