"""Options for reading files whose encoding or columns cannot be detected."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TypeVar

from llmrank.core.errors import InputError, check_count

T = TypeVar("T")

Layout = tuple[str, ...]  # the role of each column of a headerless file; "_" skips a column

COLUMN_ROLES = ("qid", "query", "docid", "text", "title", "rank", "score", "relevance")
DEFAULT_CHUNK_SIZE = 1000


@dataclass(frozen=True)
class ReadOptions:
    """The validated arguments of `reading`.

    Attributes:
        encodings: Encodings by file name or glob pattern. The key "" is the default.
        columns: Column names by role. The name "" means that no column has the role.
        layouts: Column layouts for headerless files.
        sheet: The workbook sheet to read, or None to detect it.
        chunk_size: The maximum number of characters in a chunk.
        matched_roles: The roles of `columns` that have matched a column in some file.
    """

    encodings: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    layouts: tuple[Layout, ...] = ()
    sheet: str | None = None
    chunk_size: int = DEFAULT_CHUNK_SIZE
    matched_roles: set[str] = field(default_factory=set)

    def find_layout(self, required: Iterable[str], optional: Iterable[str]) -> Layout | None:
        """Return the first layout of all `required` roles and any `optional` ones, or None."""
        min_roles, max_roles = set(required), {*required, *optional, "_"}
        return next((roles for roles in self.layouts if min_roles <= set(roles) <= max_roles), None)


_DEFAULT_OPTIONS = ReadOptions()
_current_options = ContextVar("read_options", default=_DEFAULT_OPTIONS)


def get_read_options() -> ReadOptions:
    """Return the options of the innermost `reading` block, or the defaults outside one."""
    return _current_options.get()


@contextmanager
def reading(
    *,
    encoding: str | Mapping[str, str] | None = None,
    columns: Mapping[str, str | None] | None = None,
    layout: str | Iterable[str] = (),
    sheet: str | None = None,
    chunk_size: int = DEFAULT_CHUNK_SIZE,
) -> Iterator[ReadOptions]:
    """Set the options for every file that llmrank opens inside the `with` block.

    Args:
        encoding: The encoding of tables and text, such as "cp1252", or encodings by file name.
        columns: Column or field names by role, such as {"docid": "sku"}. None means that no
            column has the role.
        layout: The column roles of a headerless file, such as "qid,docid,score", or several
            such layouts. `_` skips a column.
        sheet: The sheet to read, if several sheets of a workbook have the required columns.
        chunk_size: The maximum number of characters in a chunk of a directory's documents.

    Yields:
        The validated options.

    Raises:
        InputError: An encoding or a role is unknown, or `chunk_size` is below 50.
    """
    check_count("chunk_size", chunk_size, 50)
    encodings = {"": encoding} if isinstance(encoding, str) else dict(encoding or {})
    for codec_name in encodings.values():
        try:
            "a".encode(codec_name)
        except LookupError:
            raise InputError(
                f"`encoding` must be a text encoding, such as cp1252 or utf-16, not {codec_name!r}"
            ) from None
    column_names = {role: name or "" for role, name in (columns or {}).items()}
    layouts = tuple(
        tuple(spec.replace(",", " ").split())
        for spec in ([layout] if isinstance(layout, str) else layout)
    )
    for role in (*column_names, *(role for roles in layouts for role in roles if role != "_")):
        if role not in COLUMN_ROLES:
            raise InputError(
                f"a role in `columns` or `layout` must be one of {', '.join(COLUMN_ROLES)}, "
                f"not {role!r}"
            )
    options = ReadOptions(encodings, column_names, layouts, sheet, chunk_size)
    token = _current_options.set(options)
    try:
        yield options
    finally:
        _current_options.reset(token)


def bind_read_options(stream: Iterator[T]) -> Iterator[T]:
    """Return `stream` bound to the current options, even if it is consumed outside their block."""
    context = copy_context()

    def iterate_in_context() -> Iterator[T]:
        with suppress(StopIteration):
            while True:
                yield context.run(next, stream)

    return iterate_in_context()
