"""Documents and queries, and their conversion from the caller's own objects."""

import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from llmrank.core.errors import InputError
from llmrank.core.field_paths import TEXT_KEYS as TEXT_KEYS
from llmrank.core.field_paths import get_hidden_keys
from llmrank.core.fields import Fields, map_documents, render_fields
from llmrank.core.fields import replace_surrogates as replace_surrogates
from llmrank.core.media import check_text, check_textless_document, is_encoded_media
from llmrank.core.tools import parse_tool

MAX_CANDIDATES = 10_000
MAX_DOCUMENT_CHARACTERS = 5_000_000
MAX_QUERY_CHARACTERS = 100_000

ID_KEYS = ("docno", "docid", "doc_id", "id", "_id", "pid")  # with a docno, docid is internal
_ATTRIBUTE_ALIASES = {"node_id": "id", "meta": "metadata"}  # LlamaIndex's and Haystack's


@dataclass(frozen=True)
class Document:
    """A text to rank.

    Attributes:
        text: Its content.
        id: The caller's identifier for it, if any.
        metadata: Its other fields. A model reads only the `title`, unless `fields` names others.
        rendered_fields: What the `fields` option rendered. It replaces the title and `text`.
        hidden_keys: The keys of `metadata` that no model reads, even if `fields` names them.
        is_tool: Whether it was converted from a tool definition.
    """

    text: str
    id: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    rendered_fields: str | None = field(default=None, repr=False)
    hidden_keys: Collection[str] = field(default=(), repr=False)
    is_tool: bool = field(default=False, repr=False)

    @property
    def excluded_llm_metadata_keys(self) -> Collection[str]:
        """`hidden_keys`, or those that `metadata` lists if it was read from a node's JSON."""
        return self.hidden_keys or get_hidden_keys(self.metadata)

    @property
    def passage(self) -> str:
        """The text that a model reads: `rendered_fields`, or `text` after any separate title."""
        if self.rendered_fields is not None:
            return replace_surrogates(self.rendered_fields)
        title = self.metadata.get("title") if self.metadata else None
        is_separate = isinstance(title, str) and not self.text.startswith(title)
        if is_separate and "title" not in self.excluded_llm_metadata_keys:
            return replace_surrogates(f"{title}: {self.text}")
        return replace_surrogates(self.text)


@dataclass(frozen=True)
class Query:
    """A query's `id` and `text` with its candidate `documents`, as files and jobs hold them.

    Its own `subqueries`, if it has any, take the place of that option.
    """

    id: str
    text: str
    documents: list[Document]
    subqueries: Sequence[str] | None = field(default=None, repr=False)


def validate_query(query: object, name: str = "the query") -> str:
    """Return `query` as valid text.

    Raises `InputError`, which calls it `name`, if it is blank, too long or no string.
    """
    check_text(query, name)
    if not isinstance(query, str) or not query.strip():
        check_textless_document(query, name)
        raise InputError(f"{name} must be a string with some text in it, not {reprlib.repr(query)}")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(f"{name} is longer than {MAX_QUERY_CHARACTERS:,} characters")
    return replace_surrogates(query)


def list_items(items: Iterable[object]) -> list[object]:
    """Return the caller's `items` as a list. The items of a DataFrame are its rows.

    Raises `InputError` if `items` is no collection of documents, or has too many.
    """
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"documents must be a list, not {type(items).__name__}")
    frame: Any = items
    if hasattr(frame, "iterrows"):
        items = (row for _, row in frame.astype(object).iterrows())
    item_list = list(islice(items, MAX_CANDIDATES + 1))
    if len(item_list) > MAX_CANDIDATES:
        raise InputError(f"a query takes at most {MAX_CANDIDATES:,} documents")
    return item_list


def convert_documents(items: Sequence[object], fields: Fields | None = None) -> list[Document]:
    """Return a `Document` for each of `items`. With `fields`, a model reads only those.

    Raises `InputError`, which names the index of the invalid item.
    """
    if fields is None:
        return map_documents(_convert_text_document, items)
    return map_documents(convert_document, items, render_fields(items, fields))


def _convert_text_document(item: object) -> Document:
    """Like `convert_document`, but an item whose content is not text raises `InputError`."""
    if type(item) is str and len(item) <= MAX_DOCUMENT_CHARACTERS and not is_encoded_media(item):
        return Document(item)  # the most common input needs no other check
    try:
        document = convert_document(item)
    except InputError:
        check_textless_document(item, "it")
        raise
    if document.rendered_fields is None:
        check_text(document.text, "its text")
        if not document.text.strip() and not document.passage.strip():
            check_textless_document(document.metadata if item is document else item, "it")
    return document


def convert_document(item: object, rendered_fields: str | None = None) -> Document:
    """Return the string, mapping or object `item` as a `Document` with these `rendered_fields`.

    Raises `InputError` if it has no text, or its text is too long.
    """
    document = item if isinstance(item, Document) else _create_document(item, rendered_fields)
    if rendered_fields is not None:
        document = replace(document, rendered_fields=rendered_fields)
    if not isinstance(document.text, str):
        raise InputError(f"its text must be a string, not {reprlib.repr(document.text)}")
    if max(len(document.text), len(rendered_fields or "")) > MAX_DOCUMENT_CHARACTERS:
        raise InputError(f"it is longer than {MAX_DOCUMENT_CHARACTERS:,} characters")
    return document


def _create_document(item: Any, rendered_fields: str | None) -> Document:
    if isinstance(item, str):
        return Document(item)
    is_mapping = hasattr(item, "keys")  # a pandas row is no `Mapping`
    fields = dict(item) if is_mapping else _read_attributes(item)
    text_key = next(filter(fields.__contains__, TEXT_KEYS), "")
    if tool := (None if text_key else parse_tool(fields if is_mapping else item)):
        fields = {"id": tool.name} | {k: value for k, value in fields.items() if value is not None}
    if rendered_fields is not None and not isinstance(fields.get(text_key), str):
        text = rendered_fields
    elif text_key:
        text = fields.pop(text_key)
    elif tool:
        text = tool.render_text()
    else:
        problem = (
            f"it has no 'text' among its keys {list(fields)[:30]}"
            if is_mapping
            else f"expected a string, a mapping or an object with a text, not {type(item).__name__}"
        )
        raise InputError(f"{problem}: name what to read with `fields`")
    identifier = fields.pop(next(filter(fields.__contains__, ID_KEYS), "id"), None)
    if "metadata" in fields and isinstance(fields["metadata"], Mapping):
        fields.update(fields.pop("metadata"))
    return Document(text, identifier, fields, None, get_hidden_keys(item), tool is not None)


def _read_attributes(item: Any) -> dict[str, Any]:
    """Return the fields of an object, such as a framework's document."""
    if hasattr(item, "node") and hasattr(item.node, "get_content"):  # LlamaIndex's `NodeWithScore`
        item = item.node
    names = (*TEXT_KEYS, *ID_KEYS, "node_id", "title", "metadata", "meta")
    return {
        _ATTRIBUTE_ALIASES.get(name, name): getattr(item, name)
        for name in names
        if hasattr(item, name)
    }
