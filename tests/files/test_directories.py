"""Reading a directory of documents as a corpus."""

import pytest

from llmrank import InputError, reading
from llmrank.files.texts import read_corpus
from tests.helpers import read_jsonl, run_cli

FILE_CONTENTS = {
    "guide/tides.md": "---\ntitle: 'Tides'\n---\n# The sea\n\nThe Moon pulls the ocean.\n",
    "page.HTML": "<title>Bread</title><style>p {}</style><nav>Home</nav><script>x()</script>"
    "<p>Yeast &amp; <a href='/f'>flour</a></p><p>Knead.</p>",
    "src/add.py": "def add(a, b):\n    return a + b\n",
    "empty.txt": "\n",
    "logo.png": "\0",
    ".env": "KEY=1",
    ".gitignore": "build/\n",
    "build/copy.md": "A copy.",
    "node_modules/x/index.js": "x",
}


@pytest.fixture(params=["unix", "windows"])
def corpus_directory(request, tmp_path):
    for name, text in FILE_CONTENTS.items():
        (path := tmp_path / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        content = "\ufeff" + text.replace("\n", "\r\n") if request.param == "windows" else text
        path.write_bytes(content.encode())
    return tmp_path / "docs"


def test_read_corpus_reads_only_supported_files_inside_directory(corpus_directory, caplog):
    (corpus_directory.parent / "secret.txt").write_text("outside")
    (corpus_directory / "link.txt").symlink_to(corpus_directory.parent / "secret.txt")
    (corpus_directory / "loop").symlink_to(corpus_directory)
    documents = list(read_corpus(corpus_directory))
    assert [document.id for document in documents] == ["guide/tides.md", "page.HTML", "src/add.py"]
    assert [document.metadata["title"] for document in documents] == [
        "Tides",
        "Bread",
        "src/add.py",
    ]
    assert [document.text for document in documents] == [
        "# The sea\n\nThe Moon pulls the ocean.",
        "Yeast & flour\n\nKnead.",
        "def add(a, b):\n    return a + b",
    ]
    assert "skipped 1 files of unsupported types (1 .png)" in caplog.text


def test_read_corpus_splits_long_file_at_headings_without_loss(tmp_path):
    sections = [f"## Part {index}\n\n" + f"Sentence {index}. " * 9 + "End." for index in range(20)]
    (tmp_path / "long.md").write_text("\n\n".join(sections))
    with reading(chunk_size=200):
        chunks = list(read_corpus(tmp_path))
    assert [chunk.text for chunk in chunks] == sections
    assert [chunk.id for chunk in chunks] == [f"long.md#{number}" for number in range(1, 21)]


def test_read_corpus_rejects_empty_directory(tmp_path):
    with pytest.raises(InputError, match=r"neither a corpus\.jsonl, nor Markdown"):
        list(read_corpus(tmp_path))


def test_read_corpus_reports_undecodable_file(tmp_path):
    (tmp_path / "old.txt").write_bytes("café".encode("cp1252"))
    with pytest.raises(InputError, match=r"old\.txt, line 1: .* --encoding"):
        list(read_corpus(tmp_path))


def test_read_corpus_reads_deeply_nested_html_and_per_file_encoding(tmp_path):
    (tmp_path / "old.txt").write_bytes("café".encode("cp1252"))
    (tmp_path / "deep.html").write_text("<div>" * 5000 + "é", "utf-8")
    with reading(encoding={"old.txt": "cp1252"}):
        assert [document.text for document in read_corpus(tmp_path)] == ["é", "café"]


def test_retrieve_command_accepts_directory(corpus_directory, tmp_path):
    (tmp_path / "queries.tsv").write_text("1\twhat pulls the ocean\n")
    process = run_cli("retrieve", corpus_directory, "queries.tsv", "-o", "out.jsonl", cwd=tmp_path)
    assert process.returncode == 0
    assert read_jsonl(tmp_path / "out.jsonl")[0]["candidates"][0]["docid"] == "guide/tides.md"
