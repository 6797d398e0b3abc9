"""Matching column and field names to roles. An ambiguous match raises `InputError`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from llmrank.core.documents import replace_surrogates
from llmrank.core.errors import InputError
from llmrank.files.options import get_read_options

# A user's record, whose keys and values may have any type.
Fields = dict[Any, Any]
FieldMapping = Mapping[Any, Any]

_ID_NAME_PATTERN = re.compile(
    r"(id|identifier|^key|_key|sku)$"
    r"|^(doc|document|passage|item|product|query|question)_?(nr|no|num|number|name|ref|code|idx)?$"
)
_NON_ID_NAME_PATTERN = re.compile(
    r"(^|_)(bid|grid|hybrid|(in)?valid|(un)?paid|void)$|(^|_)(pos|positive|neg|negative)s?\d*_"
)
# It excludes 1,234, where the comma may be a thousands separator.
_DECIMAL_COMMA_PATTERN = re.compile(r"-?(?![1-9]\d{0,2},\d{3}$)\d+,\d+(e[-+]?\d+)?", re.I)
_MISSING_VALUES = {"", "-", "n/a", "na", "#n/a", "nan", "<na>", "none", "null"}


@lru_cache(maxsize=4096)
def to_snake_case(name: str) -> str:
    """Return `name` in snake case: `Query ID`, `query-id` and `queryId` become `query_id`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def normalize_name(name: str) -> str:
    """Return `name` in a form where `query_id` equals `queryid`, but `_id` differs from `id`."""
    snake_name = to_snake_case(name)
    return snake_name[:1] + snake_name[1:].replace("_", "")


@lru_cache(maxsize=4096)
def split_name(name: object) -> tuple[str, ...]:
    """Return the lowercase words of `name`, without its digits and punctuation."""
    return tuple(re.findall("[a-z]+", to_snake_case(str(name))))


class Column:
    """A column role and the names that identify it.

    Attributes:
        role: The role, as `--column ROLE=NAME` spells it.
        alias_tiers: Groups of space-separated names, in decreasing order of priority.
    """

    def __init__(self, role: str, *alias_tiers: str) -> None:
        self.role, self.alias_tiers = role, alias_tiers

    def __iter__(self) -> Iterator[str]:
        """Yield every alias, and then the name that the user configured, if any."""
        yield from " ".join(self.alias_tiers).split()
        if configured_name := get_read_options().columns.get(self.role):
            yield configured_name

    def find_key(self, fields: FieldMapping) -> str | None:
        """Return the key of `fields` that has this role, or None.

        Raises:
            InputError: Two keys of equal priority match, and their values differ.
        """
        options = get_read_options()
        configured_name = options.columns.get(self.role)
        keys = _match_keys(self, tuple(fields), configured_name)
        if not keys:
            return None
        if configured_name and self.is_configured_key(keys[0]):
            options.matched_roles.add(self.role)
        for other_key in keys[1:]:
            if str(fields[other_key]) != str(fields[keys[0]]):
                raise InputError(
                    f"both {keys[0]!r} and {other_key!r} could be the {self.role}. Select one "
                    f"with --column {self.role}={keys[0]} or --column {self.role}={other_key}"
                )
        return keys[0]

    def is_configured_key(self, key: str | None) -> bool:
        """Return whether the user selected `key` for this role by its name."""
        name = get_read_options().columns.get(self.role)
        return bool(key and name and normalize_name(key) == normalize_name(name))

    def pop_value(self, fields: Fields) -> Any:
        """Remove and return the value of `fields` that has this role, or return None.

        Raises:
            InputError: Two keys of equal priority match, and their values differ.
        """
        key = self.find_key(fields)
        return None if key is None else fields.pop(key)


@lru_cache(maxsize=1024)
def _match_keys(column: Column, keys: tuple[object, ...], configured_name: str | None) -> list[str]:
    """Return the `keys` in the first tier that has any. The role's exact name wins its tier."""
    if configured_name == "":  # other files of the same command may still have ids
        return [column.role] if column.role in keys and column.role.endswith("id") else []
    for names in (
        [configured_name] if configured_name else [],
        *map(str.split, column.alias_tiers),
    ):
        aliases = set(map(normalize_name, names))
        if matches := [
            key for key in keys if isinstance(key, str) and normalize_name(key) in aliases
        ]:
            return [key for key in matches if key.lower() == column.role][:1] or matches
    return []


_QID_NAMES = "qid query_id qno query_no query_num query_number question_id"
_TOPIC_NAMES = "topic_id topic_no topic_num topic_number"
_QUERY_NAMES = "query query_text", "question question_text search_query search_term anchor"

# In a row that also holds a document, `id` may be the document's.
QID = Column("qid", _QID_NAMES, _TOPIC_NAMES)
# In a record that holds one query, `id` is the query's.
QUERY_RECORD_ID = Column("qid", _QID_NAMES, "id", "_id", f"{_TOPIC_NAMES} num number")
# Runs and qrels may identify a query only by its text, or by TREC's term `topic`.
QUERY_KEY = Column("qid", *QID.alias_tiers, *_QUERY_NAMES, "topic")
QUERY = Column("query", *_QUERY_NAMES)
TOPIC_TEXT = Column("query", *_QUERY_NAMES, "text", "title")
# When `docno` is present, PyTerrier's `docid` is a number internal to its index.
DOCID = Column(
    "docid",
    "docno",
    "docid document_id corpus_id passage_id chunk_id pid did",
    "id",
    "_id",
    "product_id item_id article_id",
)
TEXT = Column(
    "text",
    "text",
    "content contents page_content passage segment body doc_text document_text passage_text",
    "document doc",
    "abstract description",
)
TITLE = Column("title", "title")
CANDIDATES = Column("candidates", "candidates", "hits documents docs passages ctxs")
RANK = Column("rank", "rank")
SCORE = Column("score", "score", "_score relevance_score rerank_score similarity sim")
GRADE = Column(
    "relevance",
    "relevance",
    "rel grade rating judgment judgement",
    "label",
    "score",
    "relevant is_relevant",
)


def check_id_column(
    column: Column, rows: Sequence[Any], first_column_may_be_id: bool = False
) -> None:
    """Check that no unrecognized field appears to hold the ids of `rows`.

    Args:
        column: The id role to check.
        rows: A sample of records. Nothing is checked unless all are mappings.
        first_column_may_be_id: Whether the first field counts as an id whatever its name.

    Raises:
        InputError: `column` is absent or has duplicates, and another field looks like an id.
    """
    is_configured = column.role in get_read_options().columns
    if is_configured or not rows or not all(isinstance(row, Mapping) for row in rows):
        return
    first_row = rows[0]
    key = column.find_key(first_row)
    if key is not None and (key == column.role or _has_unique_values(rows, key)):
        return
    if column is DOCID:  # exclude the names of other roles
        excluded = {*map(normalize_name, (*QID, *QUERY, TEXT.find_key(first_row) or ""))}
    else:
        excluded = {*map(normalize_name, (*DOCID, *TEXT, TOPIC_TEXT.find_key(first_row) or ""))}
        excluded.discard("id")
    for index, name in enumerate(first_row):
        if (
            not isinstance(name, str)
            or normalize_name(name) in excluded
            or not _has_unique_values(rows, name)
        ):
            continue
        snake_name = to_snake_case(name)
        if snake_name == "topic":  # either a TREC topic number or a subject
            is_likely_id = column is not DOCID and str(first_row[name])[-1:].isdigit()
        else:
            is_likely_id = (first_column_may_be_id and index == 0) or bool(
                _ID_NAME_PATTERN.search(snake_name) and not _NON_ID_NAME_PATTERN.search(snake_name)
            )
        if is_likely_id and all(len(str(row[name]).split()) == 1 for row in rows):
            alternative = "use positions as ids" if key is None else f"keep the non-unique {key!r}"
            raise InputError(
                f"the field {name!r} may contain the {'document' if column is DOCID else 'query'} "
                f"ids. If so, pass --column {column.role}={name}. "
                f"To {alternative}, pass --column {column.role}={key or ''}"
            )


def _has_unique_values(rows: Sequence[FieldMapping], key: str) -> bool:
    return len({str(row[key]) for row in rows if row.get(key) is not None}) == len(rows)


def is_missing_value(value: object) -> bool:
    """Return whether `value`, from a numeric column, is blank or a marker such as `n/a`."""
    return str(value).strip().lower() in _MISSING_VALUES


def copy_fields(record: object) -> Fields:
    """Return a shallow copy of `record`, or raise `InputError` if it is not a mapping."""
    if not isinstance(record, dict | Mapping):
        raise InputError(f"a record must be an object with named fields, not {record!r:.60}")
    return dict(record)


def parse_id(value: object) -> str | None:
    """Return `value` as a string id, so that `007` stays `007`, or None if it is blank.

    Raises:
        InputError: `value` is a list, a dict or a bool.
    """
    if isinstance(value, str):
        return (value if value.isascii() else replace_surrogates(value)).strip() or None
    if isinstance(value, float):  # pandas stores integers as floats if any is missing
        return None if value != value else str(value).removesuffix(".0")
    if isinstance(value, list | dict | bool):
        raise InputError(f"an id must be a string or a number, not {value!r:.60}")
    return None if value is None or str(value) == "<NA>" else str(value)


def parse_number(value: Any, field_name: str) -> float:
    """Return `value` as a finite float, or raise an `InputError` that names `field_name`.

    A decimal comma is accepted unless it could be a thousands separator.
    """
    try:
        if (number := float(value)) - number == 0:  # neither NaN nor infinite
            return number
    except (TypeError, ValueError, OverflowError):
        if isinstance(value, str) and _DECIMAL_COMMA_PATTERN.fullmatch(value.strip()):
            return parse_number(value.replace(",", "."), field_name)
    raise InputError(f"the {field_name} must be a number, not {value!r:.40}")
