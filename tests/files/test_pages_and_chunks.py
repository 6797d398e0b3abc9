"""Encodings and unclosed tags of HTML pages, and the headings of Markdown chunks."""

import pytest

from llmrank import Retriever, reading

PARAGRAPH = "The installer copies every file to the target directory. " * 3
CODE = "".join(f"# step {index}\nrun_step({index})\n" for index in range(30))
GUIDE = (
    f"# Guide\n\n## Install\n\n### Linux\n\n{PARAGRAPH * 3}\n\n```python\n{CODE}```\n\n"
    f"## Deprecated\n\nUpgrade\n-------\n\n{'Back up the database. ' * 30}\n"
)


def read_documents(directory, name, content, **options):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (directory / "zz.txt").write_text("another file")
    with reading(**options):
        return Retriever(directory).documents[:-1]


@pytest.mark.parametrize(
    ("declaration", "encoding", "text"),
    [
        ('<meta charset="ISO-8859-1">', "latin-1", "café"),
        ('<meta charset="windows-1252">', "cp1252", "“café”"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">', "koi8-r", "чай"),
        ('<meta charset="Shift_JIS">', "shift_jis", "お茶"),
        ('<?xml version="1.0" encoding="iso-8859-2"?><html>', "iso-8859-2", "łódź"),
        ("", "utf-16", "café"),
        ('<meta charset="ISO-8859-1">', "utf-8", "café"),
        ('<meta charset="utf-16">', "utf-8", "tea"),
        ('<meta charset="unknown">', "utf-8", "café"),
    ],
)
def test_corpus_decodes_page_by_its_declaration(tmp_path, declaration, encoding, text):
    documents = read_documents(tmp_path, "a.html", f"{declaration}<p>{text}</p>".encode(encoding))
    assert [document.text for document in documents] == [text]


def test_encoding_option_overrides_declaration(tmp_path):
    content = "<meta charset=latin1><p>чай".encode("koi8-r")
    assert read_documents(tmp_path, "a.html", content, encoding="koi8-r")[0].text == "чай"


@pytest.mark.parametrize(
    "html",
    [
        "<body><nav><a href='/'>Home</a><p>Tides rise.</p></body>",
        "<nav>Home<main>Tides rise.</main><nav>Footer</nav>",
        "<nav><ul><li>Home</li></ul><div>Tides rise.</div>",
        "<noscript>Enable scripts<p>Tides rise.",
        "<svg><path d='M0'><p>Tides rise.",
        "<p hidden>Draft<p>Tides rise.",
        "<nav><h2>Menu</h2><p>Home</p></nav><p>Tides rise.",
    ],
)
def test_corpus_keeps_content_after_unclosed_tag(tmp_path, html):
    documents = read_documents(tmp_path, "a.html", html)
    assert [document.text for document in documents] == ["Tides rise."]


@pytest.fixture
def chunks(tmp_path):
    return read_documents(tmp_path, "guide.md", GUIDE, chunk_size=200)


def test_no_chunk_is_only_headings_or_fences(chunks):
    markup = {"", "```", "```python", "-------", "Upgrade"}
    markup |= {"# Guide", "## Install", "### Linux", "## Deprecated"}
    assert [chunk.text for chunk in chunks if set(chunk.text.split("\n")) <= markup] == []


@pytest.mark.parametrize(
    ("word", "expected_title"),
    [
        ("installer", "Guide > Install > Linux"),
        ("run_step", "Guide > Install > Linux"),
        ("database", "Guide > Upgrade"),
    ],
)
def test_chunk_title_is_heading_path(chunks, word, expected_title):
    last_chunk = [chunk for chunk in chunks if word in chunk.text][-1]
    assert last_chunk.metadata["title"] == expected_title


def test_chunk_headings_exclude_closed_sections(chunks):
    paths = {tuple(chunk.metadata.get("headings", ())) for chunk in chunks}
    assert paths == {("Guide", "Install", "Linux"), ("Guide", "Upgrade")}


def test_chunks_keep_every_word(chunks):
    words = " ".join(chunk.passage.replace(":", " ") for chunk in chunks).split()
    assert {word for word in GUIDE.split() if word[0].isalnum()} <= set(words)


def test_chunks_respect_chunk_size(chunks):
    assert max(len(chunk.text) for chunk in chunks) <= 200


@pytest.mark.parametrize(
    "header",
    [
        "---\nsidebar-position: 1\ntitle: Tides\n---\n",
        "---\n# generated\ntitle: Tides\n---\n",
        "# Tides #\n",
    ],
)
def test_chunk_title_is_page_title(tmp_path, header):
    chunks = read_documents(tmp_path, "a.md", f"{header}\n{PARAGRAPH * 3}", chunk_size=200)
    assert {chunk.metadata["title"] for chunk in chunks} == {"Tides"}


def test_html_chunk_title_is_heading_path(tmp_path):
    html = f"<title>Manual</title><h1>Установка</h1><h2>Linux</h2><p>{PARAGRAPH * 3}</p>"
    chunks = read_documents(tmp_path, "a.html", html, chunk_size=200)
    assert chunks[-1].metadata["title"] == "Manual > Установка > Linux"
