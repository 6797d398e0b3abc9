"""Corpora and query sets: BEIR's JSON Lines, `id<TAB>text`, tables, topics and directories."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from llmrank.core.documents import Document, convert_document, validate_query
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.core.tools import parse_tool
from llmrank.files.columns import (
    CANDIDATES,
    DOCID,
    QUERY,
    QUERY_RECORD_ID,
    TEXT,
    TITLE,
    TOPIC_TEXT,
    Column,
    FieldMapping,
    Fields,
    check_id_column,
    copy_fields,
    normalize_name,
    parse_id,
)
from llmrank.files.directories import DOCUMENT_SUFFIXES, read_directory
from llmrank.files.list_cells import parse_list
from llmrank.files.options import bind_read_options, get_read_options
from llmrank.files.records import read_records
from llmrank.files.sources import (
    JSON_SUFFIXES,
    FilePath,
    Record,
    Source,
    annotate_error_location,
    get_suffix,
    is_directory,
    is_path,
    peek_first_line,
    peek_items,
)
from llmrank.files.tables import parse_headerless_table, unquote_cell
from llmrank.files.topics import parse_trec_topics

ID_SAMPLE_SIZE = 100  # the number of records inspected to decide whether a field is an id


def read_corpus(source: Source) -> Iterator[Document]:
    """Stream the documents of a corpus.

    Args:
        source: A file, a BEIR directory, a directory of documents, a dataset, an iterable of
            records, or a mapping of ids to texts.

    Returns:
        An iterator over the documents. A document with no id gets its position as its id.

    Raises:
        InputError: During iteration, if `source` is unreadable, ambiguous or invalid.
    """
    return bind_read_options(_iterate_documents(source))


def _iterate_documents(source: Source) -> Iterator[Document]:
    if is_directory(source) and not _find_beir_file(source, "corpus"):
        yield from read_directory(Path(source).expanduser())
        return
    for position, (location, record) in enumerate(
        _read_text_records(source, "corpus", DOCID, TEXT)
    ):
        with annotate_error_location(location):
            document = parse_document(record, position)
        yield document


def read_topics(source: Source) -> dict[str, str]:
    """Read a set of queries.

    Args:
        source: A file, a BEIR directory, a dataset, an iterable of records or strings, or a
            mapping of ids to texts.

    Returns:
        Query texts by id. A query with no id gets its position as its id.

    Raises:
        InputError: `source` is unreadable, a query has no text, or an id has two texts.
    """
    topics: dict[str, str] = {}
    for position, (location, record) in enumerate(
        _read_text_records(source, "queries", QUERY_RECORD_ID, TOPIC_TEXT)
    ):
        with annotate_error_location(location):
            fields = {"query": record} if isinstance(record, str) else copy_fields(record)
            qid = resolve_id(QUERY_RECORD_ID.pop_value(fields), position)
            if (text := TOPIC_TEXT.pop_value(fields)) is None:
                raise InputError(
                    f"a query has no 'query' among its fields {list(fields)}. "
                    "Select the text field with --column query=NAME"
                )
            if topics.setdefault(qid, validate_query(text)) != validate_query(text):
                raise InputError(f"query {qid} appears twice, with different texts")
    return topics


def has_queries(corpus: Source) -> bool:
    """Return whether `corpus` includes queries, as BEIR directories and `irds:` datasets do."""
    if is_directory(corpus):
        return _find_beir_file(corpus, "queries") is not None
    return isinstance(corpus, str) and corpus.startswith("irds:")


def resolve_id(raw_id: object, position: int) -> str:
    """Return `raw_id` as a string, or `position` if it is None.

    Raises:
        InputError: `raw_id` has an invalid type, or is blank, which indicates missing data.
    """
    if raw_id is None:
        return str(position)
    if (identifier := parse_id(raw_id)) is None:
        raise InputError(f"an id is blank: {raw_id!r:.60}")
    return identifier


def pop_candidates(fields: Fields) -> list[Any] | None:
    """Remove and return the candidates of a query's record, or return None if it has none.

    Raises:
        InputError: The candidates are not a list.
    """
    raw_value = CANDIDATES.pop_value(fields)
    if (candidates := parse_list(raw_value)) is None and raw_value is not None:
        raise InputError(f"'candidates' must be a list, not {raw_value!r:.60}")
    return candidates


def pop_query(fields: Fields, documents: Sequence[object], position: int) -> tuple[str, Any]:
    """Remove the query's id and text from a record that holds one query and its documents.

    Args:
        fields: The record.
        documents: The record's documents, which hold the query id in RankGPT's format.
        position: The id to use if the record has none.

    Returns:
        The id, and the unvalidated text, which is None if it is absent.

    Raises:
        InputError: The id is blank or invalid, or a field name is ambiguous.
    """
    qid, text = QUERY_RECORD_ID.pop_value(fields), QUERY.pop_value(fields)
    if isinstance(text, Mapping):  # RankLLM
        qid, text = text.get("qid", qid), text.get("text")
    if qid is None and documents and isinstance(documents[0], Mapping):  # RankGPT
        qid = documents[0].get("qid")
    return resolve_id(qid, position), text


def parse_document(record: object, position: int) -> Document:
    """Convert a string, a mapping or a `Document` to a `Document` with a string id.

    Args:
        record: The value to convert. A mapping's remaining fields become metadata.
        position: The id to use if `record` has none, and is no tool definition.

    Raises:
        InputError: The text is missing, or the text or the id is invalid.
    """
    if isinstance(record, str | Document):
        document = convert_document(record)
        return replace(document, id=parse_id(document.id) or str(position))
    fields = copy_fields(record)
    docid, text_key = DOCID.pop_value(fields), TEXT.find_key(fields)
    may_be_tool = text_key in (None, "description") and not TEXT.is_configured_key(text_key)
    if tool := (parse_tool(fields) if may_be_tool else None):
        docid, text = tool.name if docid is None else docid, tool.render_text()
    else:
        text = TEXT.pop_value(fields)
    if isinstance(text, Mapping):  # RankLLM nests the document's fields
        nested_fields = dict(text)
        text = TEXT.pop_value(nested_fields)
        fields |= nested_fields
    if text is None:
        raise InputError(
            f"a document has no 'text', or it is null; its fields are {list(copy_fields(record))}. "
            "Select the text field with --column text=NAME"
        )
    if (title := TITLE.pop_value(fields)) is not None:
        fields["title"] = title
    metadata = fields.pop("metadata") if isinstance(fields.get("metadata"), Mapping) else {}
    is_tool = tool is not None or _is_saved_tool(text, metadata)
    return convert_document(
        Document(text, resolve_id(docid, position), {**fields, **metadata}, is_tool=is_tool)
    )


def _is_saved_tool(text: object, metadata: FieldMapping) -> bool:
    """An output of `retrieve` or `rerank` has a tool's `text`, and its definition in `metadata`."""
    if "name" not in metadata and "type" not in metadata:
        return False
    tool = parse_tool({key: metadata[key] for key in metadata.keys() - {"score", "bm25", "dense"}})
    return tool is not None and tool.render_text() == text


def load_ir_dataset(
    source: object, component: Literal["docs", "queries", "qrels", "scoreddocs"]
) -> Iterator[Fields] | None:
    """Return the records of `component` if `source` is `irds:NAME`, and otherwise None.

    Raises:
        InputError: ir_datasets has no such dataset, or the dataset has no `component`.
    """
    if not (isinstance(source, str) and source.startswith("irds:")):
        return None
    require_extra("data", "ir_datasets")
    import ir_datasets

    try:
        items = getattr(ir_datasets.load(source.removeprefix("irds:")), f"{component}_iter")()
    except (KeyError, AttributeError):
        raise InputError(f"ir_datasets has no {component} for {source}") from None
    return (item._asdict() for item in items)


def _find_beir_file(directory: FilePath, stem: Literal["corpus", "queries"]) -> Path | None:
    """Return the file `stem`.* in `directory`, or None. A corpus.md is an ordinary document."""
    excluded_suffixes = DOCUMENT_SUFFIXES - {".txt"} if stem == "corpus" else set()
    files = filter(Path.is_file, Path(directory).expanduser().glob(f"{stem}.*"))
    return min((file for file in files if get_suffix(file) not in excluded_suffixes), default=None)


def _read_text_records(
    source: Source, component: Literal["corpus", "queries"], id_column: Column, text_column: Column
) -> Iterator[Record]:
    source = load_ir_dataset(source, "docs" if component == "corpus" else component) or source
    if is_directory(source):
        if (beir_file := _find_beir_file(source, component)) is None:
            raise InputError(
                f"{source} has no queries.jsonl or queries.tsv: pass the file as `queries`"
            )
        source = beir_file
    if isinstance(source, Mapping):
        return read_records(_flatten_id_mapping(source, id_column))
    parser = partial(_parse_headerless_texts, id_column=id_column, text_column=text_column)
    sample, stream = peek_items(
        read_records(source, [id_column, text_column], [text_column], parse_headerless=parser),
        ID_SAMPLE_SIZE,
    )
    if not sample:
        return stream
    (location, first_record), suffix = sample[0], get_suffix(source) if is_path(source) else None
    with annotate_error_location(location):
        if (  # a single JSON object that maps ids to texts
            suffix == ".json"
            and len(sample) == 1
            and isinstance(first_record, Mapping)
            and id_column.find_key(first_record) is None
            and text_column.find_key(first_record) is None
        ):
            return (
                (f"{source}, id {row[id_column.role]}", row)
                for row in _flatten_id_mapping(first_record, id_column)
            )
        is_table = suffix not in (None, *JSON_SUFFIXES)
        check_id_column(
            id_column, [record for _, record in sample], first_column_may_be_id=is_table
        )
    return stream


def _flatten_id_mapping(values_by_id: FieldMapping, id_column: Column) -> Iterator[Fields]:
    for key, value in values_by_id.items():
        yield {**(value if isinstance(value, Mapping) else {"text": value}), id_column.role: key}


def _parse_headerless_texts(
    stream: Iterator[str], source_name: str, id_column: Column, text_column: Column
) -> Iterator[Record]:
    first_line, stream = peek_first_line(stream)
    if first_line.startswith("<") and text_column is TOPIC_TEXT:
        return parse_trec_topics(stream, source_name)
    if layout := get_read_options().find_layout([text_column.role], [id_column.role, "title"]):
        return parse_headerless_table(stream, source_name, layout)
    return _parse_id_text_lines(stream, source_name, id_column, text_column)


def _parse_id_text_lines(
    stream: Iterator[str], source_name: str, id_column: Column, text_column: Column
) -> Iterator[Record]:
    numbered_lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
    for row_index, (line_number, line) in enumerate(numbered_lines):
        location = f"{source_name}, line {line_number}"
        key, tab, text = line.rstrip("\r\n").partition("\t")
        key, text = unquote_cell(key), text.rstrip("\t")
        if row_index == 0 and text and normalize_name(key) in map(normalize_name, id_column):
            raise InputError(
                f"{location}: the header has no {text_column.role!r} column. "
                f"Select one, as in --column {text_column.role}={text.split()[-1]}"
            )
        # The first row determines the layout. It may be a title, or have more columns.
        is_ambiguous = row_index == 0 and (not text or "\t" in text)
        if not tab or is_ambiguous or len(key.split()) != 1:
            raise InputError(
                f"{location}: expected an id, a tab and a text, not {line.strip()!r:.60}. Any "
                "other table requires a header row with 'id' and 'text' columns, or "
                f"--layout {id_column.role},{text_column.role} with the columns in file order"
            )
        yield location, {id_column.role: key, text_column.role: unquote_cell(text)}
