"""The supported file formats, and the errors for invalid files."""

import gzip
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from llmrank import InputError, read_queries
from llmrank.files.texts import read_corpus
from llmrank.files.trec import read_qrels, read_run

EXPECTED = [("007", "why", [("01", "a, b"), ("NA", "é")]), ("8", "how", [("01", "a, b")])]
ROWS = [
    {"qid": qid, "query": query, "docid": docid, "text": text}
    for qid, query, documents in EXPECTED
    for docid, text in documents
]
CSV = 'qid,query,docid,text\n007,why,01,"a, b"\n007,why,NA,é\n8,how,01,"a, b"\n'


def format_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read_as_tuples(*sources):
    """Return the result of `read_queries(*sources)` in the form of `EXPECTED`."""
    return [
        (query.id, query.text, [(document.id, document.text) for document in query.documents])
        for query in read_queries(*sources)
    ]


NATIVE_JSONL = format_jsonl(
    {
        "qid": qid,
        "query": query,
        "candidates": [{"docid": docid, "text": text} for docid, text in documents],
    }
    for qid, query, documents in EXPECTED
)
FILE_CONTENTS = {
    "native.jsonl": NATIVE_JSONL,
    "windows.jsonl": "\ufeff\r\n" + NATIVE_JSONL.replace("\n", "\r\n\r\n"),
    "capitals.jsonl": NATIVE_JSONL.replace('"query"', '"Query"').replace('"docid"', '"DocID"'),
    "rankllm.jsonl": format_jsonl(
        {
            "query": {"qid": qid, "text": query},
            "candidates": [
                {"docid": docid, "score": 1, "doc": {"contents": text}} for docid, text in documents
            ],
        }
        for qid, query, documents in EXPECTED
    ),
    "rankgpt.json": json.dumps(
        [
            {
                "query": query,
                "hits": [
                    {"qid": qid, "docid": docid, "content": text} for docid, text in documents
                ],
            }
            for qid, query, documents in EXPECTED
        ],
        indent=1,
    ),
    "rows.jsonl": format_jsonl(ROWS),
    "clean.csv": CSV,
    "excel.csv": "\ufeffExport, June\r\n\r\nQuery ID;Query;Doc-ID;TEXT\r\n007;why;01;a, b\r\n"
    ";;;\r\n8;how;01;a, b\r\n007;why;NA;é\r\n",
    "ranked.tsv": "qid\tquery\tdocid\ttext\trank\n007\twhy\tNA\té\t10\n007\twhy\t01\ta, b\t9\n"
    "8\thow\t01\ta, b\t1\n",
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_read_queries_reads_every_format_plain_and_gzipped(tmp_path, name):
    (tmp_path / name).write_bytes(FILE_CONTENTS[name].encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(FILE_CONTENTS[name].encode()))
    assert read_as_tuples(tmp_path / name) == EXPECTED
    assert read_as_tuples(tmp_path / f"{name}.gz") == EXPECTED


def test_read_queries_reads_dataframes_parquet_and_datasets(tmp_path):
    from datasets import Dataset

    pd.DataFrame(ROWS).to_parquet(tmp_path / "train.parquet")
    assert read_as_tuples(pd.DataFrame(ROWS)) == EXPECTED
    assert read_as_tuples(tmp_path / "train.parquet") == EXPECTED
    assert read_as_tuples(Dataset.from_list(ROWS)) == EXPECTED
    assert read_as_tuples(f"hf:{tmp_path}") == EXPECTED


@pytest.fixture
def run_path(tmp_path):
    path = tmp_path / "run.trec"
    path.write_text("007 Q0 NA 2 1.5 x\n8 Q0 01 1 3 x\n007 Q0 01 1 2 x\n")
    return path


@pytest.fixture
def beir_directory(tmp_path):
    for name, texts in (
        ("queries", {"007": "why", 8: "how"}),
        ("corpus", {"01": "a, b", "NA": "é"}),
    ):
        lines = [json.dumps({"_id": key, "text": text}) for key, text in texts.items()]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    return tmp_path


def test_read_queries_joins_run_with_tsv_files(run_path, tmp_path):
    (tmp_path / "q.tsv").write_text("007\twhy\n8\thow\n")
    (tmp_path / "c.tsv").write_text("01\ta, b\nNA\té\nunused\tz\n")
    assert read_as_tuples(run_path, tmp_path / "q.tsv", tmp_path / "c.tsv") == EXPECTED


def test_read_queries_joins_run_with_beir_directory(run_path, beir_directory):
    assert read_as_tuples(run_path, None, beir_directory) == EXPECTED


def test_read_queries_rejects_document_missing_from_corpus(run_path, beir_directory):
    with pytest.raises(InputError, match="line 1: document NA is not in"):
        read_as_tuples(run_path, beir_directory, {"01": "a"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", NATIVE_JSONL + '{"qid": 1\n', "a.jsonl, line 3: not valid JSON"),
        ("a.jsonl", NATIVE_JSONL + '{"qid": 1}\n', "line 3: a query requires"),
        ("a.jsonl", '{"query": "q", "candidates": [{"docid": 1}]}', "line 1: a document has no"),
        ("a.jsonl", "// exported\n" + NATIVE_JSONL, "line 1: not valid JSON"),
        ("a.jsonl", '{"a":' * 100_000, "too deeply nested"),
        ("a.csv", CSV + "8,how,02,a, b\n", "line 5: the row has 5 cells"),
        ("a.csv", CSV + '8,how,02,"open\n', "line 5: a quote"),
        ("a.csv", CSV + "8,when,02,a\n", "line 5: query 8 has two different texts"),
        ("a.csv", "query,text,Text\nq,a,b\n", "line 1: two columns have the same name, 'text'"),
        ("a.csv", CSV.encode("cp1252"), "line 3: the text is not valid UTF-8"),
        ("a.csv", CSV.encode("utf-16"), "line 1: the text is not valid UTF-8"),
        ("a.trec", "1 Q0 d 1 1 x\n", "--queries and --corpus"),
        ("a.jsonl.gz", gzip.compress(NATIVE_JSONL.encode(), mtime=0)[:-9], "cannot read"),
        ("a.parquet", "not parquet", "cannot read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_read_queries_reports_line_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        read_as_tuples(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        "1 0 007 2\n",
        "\ufeff1\tQ0\t007\t2\r\n\r\n",
        "query-id\tcorpus-id\tscore\n1\t007\t2\n",
        "1,0,007,2",
    ],
)
def test_read_qrels_reads_every_format(tmp_path, content):
    (tmp_path / "qrels").write_text(content)
    assert read_qrels(tmp_path / "qrels") == {"1": {"007": 2}}


@pytest.mark.parametrize("content", ["Export\t\n1\ta\n", "some text\t1\n", "1\ta title\ta text\n"])
def test_read_corpus_rejects_ambiguous_columns(tmp_path, content):
    (tmp_path / "corpus.tsv").write_text(content)
    with pytest.raises(InputError, match=r"line 1: .* header row"):
        list(read_corpus(tmp_path))


JSON_KEYS = st.sampled_from(
    ["qid", "query", "candidates", "docid", "text", "doc", "score", "metadata"]
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(JSON_KEYS, children),
    max_leaves=12,
)
TEXT_FRAGMENTS = st.sampled_from(
    [*',;\t"\n\r {}[]1a', "qid,query,docid,text\n", "qid,docid,score\n", "nan"]
)
ARBITRARY_CONTENTS = st.one_of(
    st.binary(max_size=40),
    st.lists(TEXT_FRAGMENTS, max_size=25).map(lambda fragments: "".join(fragments).encode()),
    st.lists(st.dictionaries(JSON_KEYS, JSON_VALUES), max_size=2).map(
        lambda rows: "\n".join(map(json.dumps, rows)).encode()
    ),
)


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ARBITRARY_CONTENTS)
def test_readers_raise_only_input_error_on_arbitrary_content(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content)
    with suppress(InputError):
        for query in read_queries(path):
            assert all(isinstance(document.text, str) for document in query.documents)
    with suppress(InputError):
        assert all(isinstance(document.id, str) for document in read_corpus(path))
    for reader in (read_run, read_qrels):
        with suppress(InputError):
            assert all(isinstance(qid, str) for qid in reader(path))
