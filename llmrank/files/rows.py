"""Flattening runs and qrels of any shape into one row per query and document."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from llmrank.core.documents import Query
from llmrank.core.errors import InputError
from llmrank.core.ranking import Ranking
from llmrank.files.columns import (
    CANDIDATES,
    DOCID,
    GRADE,
    QUERY_KEY,
    QUERY_RECORD_ID,
    TEXT,
    Column,
    FieldMapping,
    Fields,
    check_id_column,
    copy_fields,
    parse_id,
)
from llmrank.files.judgment_lists import unwrap_judgment_list
from llmrank.files.layouts import HeaderlessRow, parse_headerless_rows
from llmrank.files.list_cells import parse_list
from llmrank.files.records import read_records
from llmrank.files.sources import (
    Record,
    Source,
    annotate_error_location,
    get_source_name,
    peek_items,
)
from llmrank.files.texts import ID_SAMPLE_SIZE, pop_candidates, pop_query, resolve_id
from llmrank.files.training_sets import (
    LABELS,
    SCORES,
    TRAINING_HEADERS,
    check_list_length,
    is_training_record,
    parse_graded_documents,
    parse_number_list,
)

_DOCIDS = Column("docids", "doc_ids document_ids passage_ids corpus_ids pids")
_RELEVANT_DOCIDS = Column("relevant_docs", "relevant_docs relevant_ids relevant_doc_ids relevant")


class QueryDocumentRow(NamedTuple):
    """One row of a run or of qrels.

    Attributes:
        location: The file and the line, for error messages.
        qid: The query id.
        docid: The document id, or "" if the row has none.
        fields: The row's other fields.
        query_fields: The query's fields, if the row comes from a query's list of documents.
    """

    location: str
    qid: str
    docid: str
    fields: Fields
    query_fields: Fields | None = None


class ScoredFields(dict[str, Any]):
    """A row's fields whose `score` is not a column, so no option or row order affects it."""


class EmptyQueryRow(QueryDocumentRow):
    """The placeholder for a query that is listed with no documents."""


def read_rows(source: Source, is_run: bool) -> Iterator[QueryDocumentRow]:
    """Yield the rows of `source`, which is a run if `is_run` and otherwise qrels.

    Raises:
        InputError: `source` is unreadable, or a record is ambiguous or invalid.
    """
    if isinstance(source, Mapping):
        location = get_source_name(source)
        yield from _flatten_mapping(unwrap_judgment_list(source, location) or source, location)
        return
    stream = read_records(
        source,
        [QUERY_KEY, DOCID],
        *TRAINING_HEADERS,
        [QUERY_KEY, [*_DOCIDS, *_RELEVANT_DOCIDS]],
        parse_headerless=partial(parse_headerless_rows, is_run=is_run),
    )
    sample, stream = peek_items(stream, ID_SAMPLE_SIZE)
    if sample and isinstance(first_record := sample[0][1], Mapping):
        with annotate_error_location(sample[0][0]):
            if CANDIDATES.find_key(first_record) or is_training_record(first_record):
                check_id_column(QUERY_RECORD_ID, [record for _, record in sample])
            elif not is_run and _is_labelled_pair(first_record):
                check_id_column(DOCID, [first_record])
                stream = _assign_positional_ids(stream)
    for position, (location, record) in enumerate(stream):
        if isinstance(record, HeaderlessRow):
            yield QueryDocumentRow(location, record["qid"], record["docid"], record)
            continue
        try:
            yield from _flatten_record(record, location, position, is_run)
        except InputError as error:
            raise InputError(f"{location}: {error}") from None


def _is_labelled_pair(fields: FieldMapping) -> bool:
    """Return whether `fields` has one text and its grade, but no document id."""
    has_ids = DOCID.find_key(fields) or _DOCIDS.find_key(fields)
    has_grade = (key := GRADE.find_key(fields)) and parse_list(fields[key]) is None
    return bool(TEXT.find_key(fields) and has_grade and not has_ids)


def _assign_positional_ids(stream: Iterator[Record]) -> Iterator[Record]:
    """Give each row the document id that `read_queries` gives it: its position in its query."""
    row_counts: Counter[str] = Counter()
    for location, record in stream:
        fields = copy_fields(record)
        query_key = str(fields.get(QUERY_KEY.find_key(fields))).strip()
        yield location, fields | {"docid": row_counts[query_key]}
        row_counts[query_key] += 1


def _flatten_record(
    record: object, location: str, position: int, is_run: bool
) -> Iterable[QueryDocumentRow]:
    if isinstance(record, Query):
        documents: list[Fields] = [
            {"docid": document.id, "text": document.passage} for document in record.documents
        ]
        return _flatten_documents(documents, location, str(record.id), {"query": record.text})
    fields = copy_fields(record._asdict() if hasattr(record, "_asdict") else record)
    if judgments := unwrap_judgment_list(fields, location):
        return _flatten_mapping(judgments, location)
    if is_training_record(fields):
        documents = [
            ScoredFields(
                {"docid": document.id, "text": document.passage}
                | ({} if grade is None else {"relevance": grade})
                | ({} if score is None else {"score": score})
            )
            for document, grade, score in parse_graded_documents(fields, with_scores=is_run)
        ]
    elif CANDIDATES.find_key(fields):
        if (candidates := pop_candidates(fields)) is None:
            raise InputError("'candidates' must be a list, not None")
        documents = _attach_parallel_lists(candidates, fields, is_run)
    else:
        return _flatten_id_record(fields, location, is_run)
    qid, fields["query"] = pop_query(fields, documents, position)
    return _flatten_documents(documents, location, qid, fields)


def _flatten_id_record(fields: Fields, location: str, is_run: bool) -> Iterable[QueryDocumentRow]:
    """Flatten a table's row, a query with a list of document ids, or a whole JSON document."""
    if all(isinstance(value, Mapping | list) for value in fields.values()):  # ranx and BEIR
        return _flatten_mapping(fields, location)
    if (qid := parse_id(fields.get(QUERY_KEY.find_key(fields)))) is None:
        raise InputError(f"'qid' is missing or blank; the row's fields are {list(fields)}")
    docid = DOCID.pop_value(fields)
    if docid is None or isinstance(docid, list):
        if (docids := parse_list(docid or _DOCIDS.pop_value(fields))) is not None:
            documents = _attach_parallel_lists([{"docid": id_} for id_ in docids], fields, is_run)
            return _flatten_documents(documents, location, qid, fields)
        if (docids := parse_list(fields.get(_RELEVANT_DOCIDS.find_key(fields)))) is not None:
            return _flatten_mapping({qid: docids}, location)
    return [QueryDocumentRow(location, qid, parse_id(docid) or "", fields)]


def _attach_parallel_lists(candidates: list[Any], fields: Fields, is_run: bool) -> list[Fields]:
    """Copy `candidates`, each with its item of the list of scores or of labels in `fields`."""
    column, key = (SCORES, "score") if is_run else (LABELS, "label")
    values = check_list_length(parse_number_list(fields, column), column.role, len(candidates))
    return [
        ({} if value is None else {key: value}) | copy_fields(candidate)
        for candidate, value in zip(candidates, values, strict=True)
    ]


def _flatten_documents(
    documents: list[Fields], location: str, qid: str, query_fields: Fields
) -> list[QueryDocumentRow]:
    return [
        QueryDocumentRow(
            location, qid, parse_id(DOCID.pop_value(document)) or "", document, query_fields
        )
        for document in documents
    ] or [EmptyQueryRow(location, qid, "", {}, query_fields)]


def _flatten_mapping(
    results_by_qid: FieldMapping, parent_location: str
) -> Iterator[QueryDocumentRow]:
    """Yield the rows of each query's `Ranking`, mapping of ids to numbers, or list of results."""
    for raw_qid, results in results_by_qid.items():
        qid = resolve_id(raw_qid, 0)
        location = f"{parent_location}, query {qid}"
        if isinstance(results, str) or not isinstance(results, Iterable):
            raise InputError(
                f"the results of query {qid} must be a list or a mapping, not {results!r:.60}"
            )
        if isinstance(results, Ranking):
            yield from _flatten_ranking(results, location, qid)
        else:
            is_list = not isinstance(results, Mapping)
            items = results.items() if isinstance(results, Mapping) else results
            rows = [_parse_result(item, location, qid, is_list) for item in items]
            yield from rows or [EmptyQueryRow(location, qid, "", {})]


def _flatten_ranking(ranking: Ranking, location: str, qid: str) -> list[QueryDocumentRow]:
    query_fields = {"query": ranking.query, "model": ranking.model, "degraded": ranking.degraded}
    return [
        QueryDocumentRow(
            location,
            qid,
            resolve_id(hit.id, hit.index),
            ScoredFields(score=hit.score, text=hit.text, title=hit.metadata.get("title")),
            query_fields,
        )
        for hit in ranking
    ] or [EmptyQueryRow(location, qid, "", {}, query_fields)]


def _parse_result(result: object, location: str, qid: str, is_list: bool) -> QueryDocumentRow:
    """Convert an id, an (id, number) pair or an object. The order matters only if `is_list`."""
    if isinstance(result, Mapping):
        return _flatten_documents([dict(result)], location, qid, {})[0]
    if not (isinstance(result, tuple | list) and len(result) == 2):
        return QueryDocumentRow(location, qid, parse_id(result) or "", {})
    docid, score = parse_id(result[0]) or "", result[1]
    if is_list:
        return QueryDocumentRow(location, qid, docid, {"score": score}, {})
    return QueryDocumentRow(location, qid, docid, ScoredFields(score=score))
