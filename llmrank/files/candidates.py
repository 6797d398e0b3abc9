"""Queries with their candidates, streamed from any of the supported layouts."""

import pickle
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

from llmrank.core.documents import MAX_CANDIDATES, Document, Query, validate_query
from llmrank.core.errors import InputError
from llmrank.core.options import validate_subqueries
from llmrank.files.columns import (
    CANDIDATES,
    DOCID,
    QID,
    QUERY,
    QUERY_RECORD_ID,
    RANK,
    TEXT,
    Fields,
    check_id_column,
    copy_fields,
    is_missing_value,
    parse_number,
)
from llmrank.files.ids import get_alternate_id, match_id
from llmrank.files.label_files import is_recorded
from llmrank.files.list_cells import parse_list
from llmrank.files.options import bind_read_options, get_read_options
from llmrank.files.records import read_records
from llmrank.files.run_order import sort_by_configured_column
from llmrank.files.sources import (
    Record,
    Source,
    annotate_error_location,
    get_source_name,
    is_path,
    peek_items,
)
from llmrank.files.tables import parse_headerless_table, split_sample_rows
from llmrank.files.texts import (
    ID_SAMPLE_SIZE,
    has_queries,
    parse_document,
    pop_candidates,
    pop_query,
    read_corpus,
    read_topics,
    resolve_id,
)
from llmrank.files.training_sets import (
    LABELS,
    TRAINING_HEADERS,
    hash_passage,
    is_training_record,
    parse_graded_documents,
    parse_number_list,
)
from llmrank.files.trec import read_run_entries

_SPREADSHEET_ERROR_PATTERN = re.compile(r"#?n/a|nan|#[A-Z/0]+[!?]", re.IGNORECASE)
_MIN_SORTED_RECORD_COUNT = 5  # fewer could be sorted by a good first stage
_MS_MARCO_LAYOUT = ("qid", "docid", "query", "text")


def read_queries(
    source: Source, queries: Source | None = None, corpus: Source | None = None
) -> Iterator[Query]:
    """Stream queries with their candidates.

    Args:
        source: One record per query, one row per candidate, or a run. It may be a path,
            `hf:NAME`, a DataFrame or an iterable.
        queries: The query texts of a run. The default is the queries that `corpus` includes.
        corpus: The document texts of a run. Setting it means that `source` is a run.

    Returns:
        An iterator over the queries, in order of first appearance. All ids are strings.

    Raises:
        InputError: A run lacks `queries` or `corpus`, or an input is unreadable, ambiguous or
            invalid. Most errors in the content are raised during iteration.
    """
    if queries is None and corpus is None:
        stream = read_records(
            source, [QUERY, TEXT], *TRAINING_HEADERS, parse_headerless=_parse_headerless_candidates
        )
        if is_recorded(source):
            stream = map(_restore_input_order, stream)
        return bind_read_options(_parse_queries(stream))
    if corpus is None:
        raise InputError(
            f"`corpus` is required when `queries` is set (queries={get_source_name(queries)}, "
            "corpus=None)"
        )
    if queries is None and is_path(corpus) and not has_queries(corpus):
        raise InputError(
            "`queries` is required when `corpus` includes no queries "
            f"(corpus={get_source_name(corpus)})"
        )
    return bind_read_options(
        _join_run_with_texts(source, corpus if queries is None else queries, corpus)
    )


def _restore_input_order(record: Record) -> Record:
    """Put recorded candidates in the first stage's order, since the LLM's reveals the labels."""
    location, fields = record[0], copy_fields(record[1])
    with suppress(KeyError, TypeError):  # a file that `label` wrote earlier has no `input_rank`
        fields["candidates"] = sorted(fields["candidates"], key=itemgetter("input_rank"))
    return location, fields


def _parse_headerless_candidates(stream: Iterator[str], source_name: str) -> Iterator[Record]:
    head, stream = peek_items(stream, ID_SAMPLE_SIZE)
    layout = get_read_options().find_layout(
        ["query", "text"], ["qid", "docid", "title", "rank", "score"]
    )
    if layout or _is_ms_marco(split_sample_rows(head, len(_MS_MARCO_LAYOUT))):
        return parse_headerless_table(stream, source_name, layout or _MS_MARCO_LAYOUT)
    raise InputError(
        f"{source_name}, line 1: expected JSON, or a table whose header has 'query' and 'text'. "
        "Specify other columns with --column text=NAME, or those of a headerless table with "
        "--layout qid,query,docid,text. A TREC run requires --queries and --corpus"
    )


def _is_ms_marco(rows: list[list[str]]) -> bool:
    """Return whether `rows` have two ids and two texts, and the first id fixes the first text."""
    if not rows or not all(len(row[0].split()) == len(row[1].split()) == 1 for row in rows):
        return False
    qids, queries = {row[0] for row in rows}, {(row[0], row[2]) for row in rows}
    has_query_texts = any(" " in row[2] for row in rows) or len(qids) < len(rows)
    has_unknown_header = rows[0][0].isalpha() and rows[-1][0][-1].isdigit()
    return len(queries) == len(qids) and has_query_texts and not has_unknown_header


def _parse_queries(stream: Iterator[Record]) -> Iterator[Query]:
    sample, stream = peek_items(stream, ID_SAMPLE_SIZE)
    if not sample:
        return
    (location, first_record), sample_records = sample[0], [record for _, record in sample]
    with annotate_error_location(location):
        is_flat = (
            isinstance(first_record, Mapping)
            and TEXT.find_key(first_record)
            and not CANDIDATES.find_key(first_record)
            and not is_training_record(first_record)
        )
        shuffles = not is_flat and _are_sorted_by_label(sample_records)
        if not is_flat:
            check_id_column(QUERY_RECORD_ID, sample_records)
        elif all(map(_has_text_list, sample_records)):
            raise InputError(
                f"the column {TEXT.find_key(copy_fields(first_record))!r} has a list of texts in "
                "each row. Rename it to 'candidates', or write one row for each document"
            )
        elif QID.find_key(copy_fields(first_record)) is None:
            check_id_column(QID, _collect_query_fields(sample_records))
    del sample, sample_records, first_record
    if is_flat:  # this consumes `stream`
        yield from _group_rows_by_query(stream)
    for position, (location, record) in enumerate(stream):
        with annotate_error_location(location):
            query = (
                _normalize_ids(record)
                if isinstance(record, Query)
                else _parse_nested_record(record, position)
            )
        yield (
            replace(query, documents=sorted(query.documents, key=hash_passage))
            if shuffles
            else query
        )


def _has_text_list(record: object) -> bool:
    fields = copy_fields(record)
    items = parse_list(fields.get(TEXT.find_key(fields)))
    return items is not None and any(isinstance(item, str) for item in items)


def _are_sorted_by_label(records: Iterable[object]) -> bool:
    """Return whether the order of each record's documents reveals their labels."""
    label_lists = [
        labels
        for record in records
        if isinstance(record, Mapping)
        and (labels := parse_number_list(record, LABELS))
        and len(set(labels)) > 1
    ]
    return len(label_lists) >= _MIN_SORTED_RECORD_COUNT and all(
        labels == sorted(labels, reverse=True) for labels in label_lists
    )


def _collect_query_fields(rows: Iterable[object]) -> list[Fields]:
    """Return, for each query text in `rows`, the fields that are equal in all of its rows."""
    rows_by_query = defaultdict(list)
    for fields in map(copy_fields, rows):
        DOCID.pop_value(fields)
        rows_by_query[str(QUERY.pop_value(fields))].append(fields)
    return [
        {
            key: value
            for key, value in first_row.items()
            if all(str(row.get(key)) == str(value) for row in other_rows)
        }
        for first_row, *other_rows in rows_by_query.values()
    ]


def _normalize_ids(query: Query) -> Query:
    """Return `query` with string ids. A caller's ids may be numbers or None."""
    documents = [
        document
        if isinstance(document.id, str)
        else replace(document, id=resolve_id(document.id, position))
        for position, document in enumerate(query.documents)
    ]
    return replace(query, id=str(query.id), documents=documents)


def _parse_nested_record(record: object, position: int) -> Query:
    if isinstance(record, tuple) and len(record) == 2:
        record = {"query": record[0], "candidates": record[1]}
    fields = copy_fields(record)
    candidates: list[Any] | None = (
        [graded.document for graded in parse_graded_documents(fields, with_scores=False)]
        if is_training_record(fields)
        else pop_candidates(fields)
    )
    qid, text = pop_query(fields, candidates or [], position)
    if text is None or candidates is None:
        raise InputError(
            "a query requires non-null 'query' and 'candidates'; "
            f"its fields are {list(copy_fields(record))}"
        )
    check_id_column(DOCID, candidates)
    documents = [parse_document(candidate, index) for index, candidate in enumerate(candidates)]
    query = _build_query(qid, text, sort_by_configured_column(documents, candidates))
    return replace(query, subqueries=_parse_subqueries(fields.get("subqueries")))


def _parse_subqueries(value: Any) -> Sequence[str] | None:
    """Return the list in the field `value`, or None if it is blank. Raises `InputError`."""
    subqueries = parse_list(value)
    if subqueries is None and isinstance(value, str) and value.strip():
        raise InputError(f"subqueries must be a list, not {value!r:.60}")
    return validate_subqueries(subqueries or ())


def _build_query(qid: str, text: str, documents: list[Document]) -> Query:
    if len(documents) > MAX_CANDIDATES:
        raise InputError(
            f"query {qid} has {len(documents):,} candidates, but the limit is {MAX_CANDIDATES:,}"
        )
    return Query(qid, validate_query(text), documents)


def _open_temporary_database(schema: str) -> closing[sqlite3.Connection]:
    """Open a database that spills to disk, so that sorts and joins use bounded memory."""
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(schema)
    return closing(database)


def _serialize_record(record: object) -> bytes:
    try:
        return pickle.dumps(record)
    except RecursionError:
        raise InputError("a document's fields are too deeply nested") from None


def _group_rows_by_query(stream: Iterator[Record]) -> Iterator[Query]:
    """Yield queries in order of first appearance. A query's rows need not be adjacent."""
    schema = "CREATE TABLE rows (key, location, content); CREATE INDEX by_key ON rows (key)"
    with _open_temporary_database(schema) as database:
        for location, record in stream:
            with annotate_error_location(location):
                fields = copy_fields(record)
                raw_qid, text = QID.pop_value(fields), validate_query(QUERY.pop_value(fields))
                qid = None if raw_qid is None else resolve_id(raw_qid, 0)
                if qid and _SPREADSHEET_ERROR_PATTERN.fullmatch(qid):  # it would split its query
                    raise InputError(f"{qid!r} is not a valid query id")
                row = ascii(qid or text.strip()), location, _serialize_record((qid, text, fields))
                database.execute("INSERT INTO rows VALUES (?, ?, ?)", row)
        keys = database.execute("SELECT key FROM rows GROUP BY key ORDER BY min(rowid)")
        for position, key in enumerate(keys):
            stored_rows = database.execute(
                "SELECT location, content FROM rows WHERE key = ? ORDER BY rowid", key
            )
            yield _merge_rows(
                [(location, *pickle.loads(content)) for location, content in stored_rows], position
            )


def _merge_rows(rows: Sequence[tuple[str, str | None, str, Fields]], query_position: int) -> Query:
    """Build one query from `rows`, sorted by any `rank` column. Rows with no rank come last."""
    (first_location, qid, query_text, _), ranked_documents = rows[0], []
    for position, (location, _, text, fields) in enumerate(rows):
        with annotate_error_location(location):
            if text.strip() != query_text.strip():
                raise InputError(
                    f"query {qid} has two different texts: {query_text!r:.60} and {text!r:.60}"
                )
            raw_rank = fields.get(RANK.find_key(fields))
            rank = inf if is_missing_value(raw_rank) else parse_number(raw_rank, "rank")
            ranked_documents.append((rank, parse_document(fields, position), fields))
    with annotate_error_location(first_location):
        check_id_column(DOCID, [fields for *_, fields in rows])
        _, documents, records = map(
            list, zip(*sorted(ranked_documents, key=itemgetter(0)), strict=True)
        )
        documents = sort_by_configured_column(documents, records)
        return _build_query(qid or str(query_position), query_text, documents)


def _join_run_with_texts(run: Source, queries: Source, corpus: Source) -> Iterator[Query]:
    topics = read_topics(queries)
    schema = """
        CREATE TABLE run (qid, docid, score, location, query_position, UNIQUE (docid, qid));
        CREATE TABLE corpus (docid PRIMARY KEY, content)"""
    with _open_temporary_database(schema) as database:
        query_positions: dict[str, int] = {}
        for location, qid, docid, score, *_ in read_run_entries(run):
            if (qid := match_id(qid, topics)) not in topics:
                raise InputError(f"{location}: query {qid} is not in {get_source_name(queries)}")
            row = qid, docid, score, location, query_positions.setdefault(qid, len(query_positions))
            cursor = database.execute("INSERT OR IGNORE INTO run VALUES (?, ?, ?, ?, ?)", row)
            if not cursor.rowcount:
                raise InputError(f"{location}: document {docid} appears twice for query {qid}")
        for document in read_corpus(corpus):
            spellings = document.id, get_alternate_id(document.id)
            if database.execute("SELECT 1 FROM run WHERE docid IN (?, ?)", spellings).fetchone():
                cursor = database.execute(
                    "INSERT OR IGNORE INTO corpus VALUES (?, ?)",
                    (document.id, _serialize_record(document)),
                )
                if not cursor.rowcount:
                    raise InputError(
                        f"{get_source_name(corpus)} has two documents with the id {document.id}"
                    )
        joined_rows = database.execute(
            "SELECT qid, docid, score, location, content FROM run LEFT JOIN corpus USING (docid) "
            "ORDER BY query_position, score DESC, run.rowid"
        )
        for qid, rows in groupby(joined_rows, itemgetter(0)):
            documents = []
            for _, docid, score, location, content in rows:
                if content is None:
                    [content] = database.execute(
                        "SELECT max(content) FROM corpus WHERE docid = ?", [get_alternate_id(docid)]
                    ).fetchone()
                if content is None:
                    raise InputError(
                        f"{location}: document {docid} is not in {get_source_name(corpus)}"
                    )
                document = pickle.loads(content)
                documents.append(replace(document, metadata={**document.metadata, "score": score}))
            yield _build_query(qid, topics[qid], documents)
