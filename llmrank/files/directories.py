"""Reading a directory of Markdown, text, HTML and source files as a corpus of chunks."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from llmrank.core.documents import Document, replace_surrogates
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.files.chunks import split_markdown, split_plain_text
from llmrank.files.gitignore import IgnoreRules
from llmrank.files.options import get_read_options
from llmrank.files.sources import annotate_error_location, read_text_lines, resolve_encoding

MAX_FILE_BYTES = 50_000_000

_MARKDOWN_SUFFIXES = {".md", ".markdown", ".mdx", ".qmd", ".rmd"}
_HTML_SUFFIXES = {".html", ".htm", ".xhtml"}
_PLAIN_TEXT_SUFFIXES = set(  # prose, then source code
    re.findall(
        r"\S+",
        """.txt .text .rst .adoc .asciidoc .org .tex
        .bash .c .cc .clj .cpp .cs .css .cu .cxx .dart .erl .ex .exs .go .h .hpp .hs .java .jl
        .js .jsx .kt .lua .m .mjs .ml .php .pl .proto .ps1 .py .pyi .r .rb .rs .scala .sh .sql
        .svelte .swift .ts .tsx .vue .zig""",
    )
)
DOCUMENT_SUFFIXES = _MARKDOWN_SUFFIXES | _HTML_SUFFIXES | _PLAIN_TEXT_SUFFIXES
_EXTENSIONLESS_NAMES = {"readme", "changelog", "license", "makefile", "dockerfile"}
_EXCLUDED_NAME_PATTERN = re.compile(
    r"\..*|node_modules|__pycache__|site-packages|.*\.min\.(js|css)", re.DOTALL
)
_FRONT_MATTER_PATTERN = re.compile(  # comments may precede the first key
    r"\A---[ \t]*\n(?:#[^\n]*\n|\n)*+([\w.-]+:.*?\n)---[ \t]*$", re.DOTALL | re.MULTILINE
)

logger = logging.getLogger("llmrank")


def read_directory(directory: Path) -> Iterator[Document]:
    """Yield the chunks of every supported file under `directory`.

    A file's id is its relative path. If the file is split, its chunks are PATH#1, PATH#2, ...

    Raises:
        InputError: A file is too large or cannot be read, or no file contains any text.
    """
    require_extra("retrieve", "semantic_text_splitter", "markdownify", "pathspec")
    skipped_counts: Counter[str] = Counter()
    has_chunks = False
    try:
        for path in _list_files(directory.resolve()):
            suffix = path.suffix.lower()
            if suffix not in DOCUMENT_SUFFIXES and path.name.lower() not in _EXTENSIONLESS_NAMES:
                skipped_counts[suffix or "no suffix"] += 1
                continue
            for document in _read_chunks(directory / path, replace_surrogates(path.as_posix())):
                has_chunks = True
                yield document
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or directory}: {error.strerror or error}"
        ) from None
    if skipped_counts:
        logger.warning(
            "%s: skipped %d files of unsupported types (%s)",
            directory,
            skipped_counts.total(),
            ", ".join(f"{count:,} {suffix}" for suffix, count in skipped_counts.most_common(6)),
        )
    if not has_chunks:
        raise InputError(
            f"{directory} has neither a corpus.jsonl, nor Markdown, text, HTML or source files "
            "with text that Git does not ignore. To include ignored files, negate their pattern "
            "in a .gitignore in that directory, as in !*.md, or !* for all"
        )


def _list_files(root: Path) -> list[Path]:
    """Return the sorted relative paths to read. A symlink's target must be one of them."""
    files = set(_walk_files(root, IgnoreRules.load_ancestors(root)))
    return sorted(
        file.relative_to(root)
        for file in files
        if os.path.isfile(file) and (not file.is_symlink() or file.resolve() in files)
    )


def _walk_files(directory: Path, parent_rules: IgnoreRules) -> Iterator[Path]:
    """Yield the files and symlinks under `directory` that are neither hidden nor ignored."""
    rules = parent_rules.enter_directory(directory)
    for entry in directory.iterdir():
        if not (_EXCLUDED_NAME_PATTERN.fullmatch(entry.name) or rules.is_ignored(entry)):
            is_leaf = entry.is_symlink() or not entry.is_dir()
            yield from [entry] if is_leaf else _walk_files(entry, rules)


def _read_chunks(file: Path, path: str) -> Iterator[Document]:
    suffix = file.suffix.lower()
    title, text = _read_title_and_text(file, suffix)
    split_text = (
        split_markdown if suffix in _MARKDOWN_SUFFIXES | _HTML_SUFFIXES else split_plain_text
    )
    chunks = split_text(text, get_read_options().chunk_size)
    for chunk_number, chunk in enumerate(chunks, 1):
        full_title = " > ".join(dict.fromkeys([title or path, *chunk.preceding_headings]))
        yield Document(
            chunk.text,
            f"{path}#{chunk_number}" if len(chunks) > 1 else path,
            {"title": full_title, "path": path}
            | ({"headings": list(chunk.headings)} if chunk.headings else {}),
        )


def _read_title_and_text(file: Path, suffix: str) -> tuple[str, str]:
    if (byte_count := file.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(f"{file} has {byte_count:,} bytes, but the limit is {MAX_FILE_BYTES:,}")
    if suffix in _HTML_SUFFIXES:
        from llmrank.files.html_pages import convert_html

        with annotate_error_location(str(file)):
            title, text = convert_html(file.read_bytes(), resolve_encoding(file))
    else:
        title, text = "", re.sub(r"\r\n?", "\n", "".join(read_text_lines(file.absolute())))
    text = replace_surrogates(text).lstrip("\n")
    if suffix not in _MARKDOWN_SUFFIXES | _HTML_SUFFIXES:
        return title, text
    if front_matter := _FRONT_MATTER_PATTERN.match(text):
        title_match = re.search(r"^title:(.*)", front_matter[1], re.MULTILINE)
        title = title_match[1].strip(" \"'") if title_match else ""
        text = text[front_matter.end() :]
    heading = re.match(r"\s*# +(.+?)(?: #+)?$", text, re.MULTILINE)
    return title or (heading[1].strip() if heading else ""), text
