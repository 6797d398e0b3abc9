"""Training-set records: positives and negatives, or a list of texts with a list of labels."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from llmrank.core.documents import Document, Query, validate_query
from llmrank.core.errors import InputError
from llmrank.files.columns import (
    CANDIDATES,
    DOCID,
    GRADE,
    QUERY,
    TEXT,
    Column,
    FieldMapping,
    copy_fields,
    is_missing_value,
    normalize_name,
    parse_number,
    split_name,
)
from llmrank.files.list_cells import parse_list
from llmrank.files.tables import HeaderSpec
from llmrank.files.texts import parse_document, pop_query

LABELS = Column("labels", "labels", "label grades relevances")
SCORES = Column("scores", "scores", "teacher_scores")
_ANSWER = Column("answer", "answer response", "relevant_passages")

_GRADES_BY_WORD = {
    **dict.fromkeys(("pos", "positive", "positives"), 1),
    **dict.fromkeys(("neg", "negs", "negative", "negatives"), 0),
    **dict.fromkeys(("hardneg", "hardnegs", "hardnegative", "hardnegatives"), 0),
}
_SCORE_WORDS = {"score", "scores"}
_ATTRIBUTE_WORD_PATTERN = re.compile(  # `negative_id` describes a document, and is not one
    r"(id|pid|docid|idx|index|indice|count|num|rank|label|title|url|type|tag|source|lang|language"
    r"|len|length|sim|similarity|distance|query|querie|question|prompt|instruction|keyword|reason"
    r"|rationale|explanation|embedding|metadata)(s|es)?"
)
_DOCUMENT_WORD_PATTERN = re.compile(  # the last word of `neg_doc`, but not of `negative_feedback`
    r"(\w|(hard)?neg(ative)?|passage|doc|document|text|answer|response|ctx|context|sample)s?"
)
_NUMBER_PATTERN = re.compile(r"-?[\d.,]+(e[-+]?\d+)?")


class GradedDocument(NamedTuple):
    """A `document` with its unparsed `grade` and teacher's `score`, either of which may be None."""

    document: Document
    grade: Any
    score: Any


class TrainingRecord(NamedTuple):
    """One query of a training set.

    Attributes:
        query: The query, with the ids that `read_queries` gives.
        grades: For each document, 1 or 0, or its integer label. All are 0 if there are none.
        scores: For each document, the teacher's score; or None if the record has none.
    """

    query: Query
    grades: list[int]
    scores: list[float] | None


@lru_cache(maxsize=1024)
def _get_column_grade(name: object) -> int | None:
    """Return 1 if `name` is a column of positives, 0 if of negatives, and otherwise None."""
    words = split_name(name)
    if any(word in _SCORE_WORDS or _ATTRIBUTE_WORD_PATTERN.fullmatch(word) for word in words):
        return None
    return _get_polarity(words)


def _get_polarity(words: tuple[str, ...]) -> int | None:
    return min((_GRADES_BY_WORD[word] for word in words if word in _GRADES_BY_WORD), default=None)


TRAINING_HEADERS: tuple[HeaderSpec, ...] = (
    [QUERY, lambda name: _get_column_grade(name) is not None],
    [QUERY, CANDIDATES],
    [QUERY, [*TEXT, *_ANSWER], [*LABELS, *SCORES]],
)


def is_training_record(fields: FieldMapping) -> bool:
    """Return whether `fields` has positive documents, or a list of texts with labels or scores."""
    return _has_training_names(tuple(fields)) and bool(
        _find_labelled_texts(fields) or _find_document_columns(fields)
    )


@lru_cache(maxsize=1024)
def _has_training_names(keys: tuple[object, ...]) -> bool:
    """Return False for most tables, so that their rows' values need not be inspected."""
    list_names = set(map(normalize_name, (*LABELS, *SCORES)))
    return any(
        normalize_name(str(key)) in list_names or _get_column_grade(key) is not None for key in keys
    )


def _find_labelled_texts(fields: FieldMapping) -> list[str] | None:
    """Return the texts of `fields` that have a parallel list of labels or scores, or None."""
    if not (parse_number_list(fields, LABELS) or parse_number_list(fields, SCORES)):
        return None
    grades_by_key = {key: _get_column_grade(key) for key in fields}
    if 0 in grades_by_key.values():
        return None
    for key in (  # sentence-transformers gives the list the name of the column of positives
        *(column.find_key(fields) for column in (CANDIDATES, TEXT, _ANSWER)),
        *(key for key, grade in grades_by_key.items() if grade),
    ):
        if texts := parse_list(fields.get(key)):
            return texts if all(isinstance(text, str) for text in texts) else None
    return None


def parse_number_list(fields: FieldMapping, column: Column) -> list[Any] | None:
    """Return the value of `column` in `fields` if it is a list of numbers, and otherwise None."""
    values = parse_list(fields.get(column.find_key(fields)))
    is_numeric = values and all(hasattr(value, "__float__") for value in values)
    return values if is_numeric else None


def check_list_length(values: list[Any] | None, name: str, document_count: int) -> list[Any]:
    """Return `values`, or None for each document if it is None or empty.

    Raises:
        InputError: The length of `values`, which is the field `name`, is not `document_count`.
    """
    if values and len(values) != document_count:
        raise InputError(f"{name!r} has {len(values)} values for {document_count} documents")
    return values or [None] * document_count


def parse_graded_documents(fields: FieldMapping, with_scores: bool) -> list[GradedDocument]:
    """Return the documents of the training record `fields`. One with no id gets its position.

    Positives and negatives are shuffled. In file order every positive would come first, and a
    reranker that changed nothing would get a perfect score.

    Args:
        fields: A record for which `is_training_record` is true.
        with_scores: Whether to read the teacher's scores.

    Raises:
        InputError: A document is invalid, or a list of labels or scores has the wrong length.
    """
    if texts := _find_labelled_texts(fields):
        records: list[Any] = texts
        grades = check_list_length(parse_number_list(fields, LABELS), "labels", len(texts))
    else:
        pairs = [
            (record, grade)
            for key, grade in _find_document_columns(fields)
            for record in _parse_document_cell(key, fields[key])
        ]
        records, grades = [record for record, _ in pairs], [grade for _, grade in pairs]
    scores = _find_scores(fields, grades) if with_scores else [None] * len(records)
    graded_documents = [
        GradedDocument(parse_document(record, position), grade, score)
        for position, (record, grade, score) in enumerate(zip(records, grades, scores, strict=True))
    ]
    if not texts:
        graded_documents.sort(key=lambda graded: hash_passage(graded.document))
    return graded_documents


def hash_passage(document: Document) -> bytes:
    """Return the sort key that shuffles `document` reproducibly."""
    return hashlib.sha256(document.passage.encode()).digest()


def parse_training_record(record: object, position: int) -> TrainingRecord | None:
    """Return `record` with its grades and scores, or None if it is not a training record.

    Args:
        record: A record from `read_records`.
        position: The query id to use if `record` has none.

    Raises:
        InputError: The query, a document, a label or a score is invalid.
    """
    if not (isinstance(record, Mapping) and is_training_record(record)):
        return None
    graded_documents = parse_graded_documents(record, with_scores=True)
    qid, text = pop_query(copy_fields(record), [], position)
    labels = [parse_number(graded.grade or 0, "label") for graded in graded_documents]
    scores = None
    if any(graded.score is not None for graded in graded_documents):
        scores = [parse_number(graded.score, "score") for graded in graded_documents]
    if not all(label.is_integer() for label in labels):
        scores, labels = scores or labels, [0] * len(labels)
    query = Query(qid, validate_query(text), [graded.document for graded in graded_documents])
    return TrainingRecord(query, list(map(int, labels)), scores)


def _find_document_columns(fields: FieldMapping) -> list[tuple[str, int]]:
    """Return each key that holds documents with its grade, in the order of positional ids.

    The result is empty if there are no positives, or only numbers: `pos` may be a position.
    """
    columns = [(key, grade) for key in fields if (grade := _get_column_grade(key)) is not None]
    text_grades = {grade for key, grade in columns if not _is_number(fields[key])}
    if not text_grades or fields.get(CANDIDATES.find_key(fields)) is not None:
        return []
    columns = [  # a text in a table may be a number, such as a year
        (key, grade)
        for key, grade in columns
        if isinstance(fields[key], str) or not _is_number(fields[key])
    ]
    columns.sort(key=lambda column: (-column[1], _is_hard_negative_name(column[0])))
    text_key = TEXT.find_key(fields)
    if columns[0][1]:
        return [] if text_key else columns
    positive_key = text_key or _ANSWER.find_key(fields)  # as in `query, answer, negative_1`
    is_candidate_row = (
        _is_number(fields.get(GRADE.find_key(fields)))
        or DOCID.find_key(fields) not in (None, "id")
        or not _DOCUMENT_WORD_PATTERN.fullmatch(split_name(columns[0][0])[-1])
    )
    return [] if positive_key is None or is_candidate_row else [(positive_key, 1), *columns]


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER_PATTERN.fullmatch(value)) or value.lower() in ("true", "false")
    return isinstance(value, int | float) and value == value


def _parse_document_cell(key: str, value: object) -> list[Any]:
    records = parse_list(value)
    if records is None:
        is_text = isinstance(value, str | Mapping)
        records = [value] if (value if is_text else not is_missing_value(value)) else []
    elif isinstance(value, str) and not all(isinstance(item, str | dict) for item in records):
        records = [value] if {"positive", "negative"} & {*split_name(key)} else records  # `[1, 2]`
    if invalid := [
        record for record in records if not isinstance(record, str | Mapping | Document)
    ]:
        raise InputError(f"{key!r} must be a text or a list of texts, but has {invalid[0]!r:.60}")
    return records


def _find_scores(fields: FieldMapping, grades: list[Any]) -> list[Any]:
    """Return the teacher's score, or None, for each document, in the order of `grades`."""
    if (all_scores := parse_number_list(fields, SCORES)) or _find_labelled_texts(fields):
        return check_list_length(all_scores, "scores", len(grades))
    scores_by_grade: dict[int, list[Any]] = {1: [], 0: []}
    for key in sorted(fields, key=_is_hard_negative_name):
        words = split_name(key)
        grade = _get_polarity(words) if _SCORE_WORDS.intersection(words) else None
        if grade is not None and not is_missing_value(fields[key]):
            values = parse_list(fields[key])
            scores_by_grade[grade] += [fields[key]] if values is None else values
    return [
        *check_list_length(scores_by_grade[1], "pos_scores", grades.count(1)),
        *check_list_length(scores_by_grade[0], "neg_scores", grades.count(0)),
    ]


def _is_hard_negative_name(name: object) -> bool:
    return "hard" in str(name).lower()
