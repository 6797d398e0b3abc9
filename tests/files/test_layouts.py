"""Files whose layout, columns or encoding are ambiguous."""

import csv
import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from llmrank import InputError, evaluate, read_queries, reading
from llmrank.files.texts import read_corpus, read_topics
from llmrank.files.trec import DEGRADED_TAG, read_qrels, read_run, read_run_entries
from tests.files.test_files import CSV, EXPECTED, ROWS, format_jsonl, read_as_tuples
from tests.helpers import run_cli

DOCIDS = "abcdefghijkl"


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes a string, or records as JSON Lines, and returns the path."""

    def write_content(content, name="file.txt", encoding="utf-8"):
        if not isinstance(content, str):
            content, name = format_jsonl(content), "file.jsonl"
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write_content


def read_ranked_docids(source):
    """Return the one-letter document ids of query 1 in the run `source`, best first."""
    scores = read_run(source)["1"]
    return "".join(sorted(scores, key=scores.get, reverse=True))


def format_three_column_run(values):
    return "".join(f"1\t{docid}\t{value}\n" for docid, value in zip(DOCIDS, values, strict=False))


def get_document_texts(query):
    return [document.text for document in query.documents]


@pytest.mark.parametrize(
    ("values", "expected_order"),
    [
        ([71.5, 70.25, 3], "abc"),
        ([0.1, 0.9, 0.5], "bca"),
        ([-1, -2, -3], "abc"),
        ([2.0, 1.0, 0.0], "abc"),
        ([30, 20, 10], "abc"),
        ([3, 3, 0], "bac"),
        ([1, 2, 3], "abc"),
        ([0, 4, 9], "abc"),
        ([2, 3, 1], "cab"),
    ],
)
def test_evaluate_infers_whether_third_column_is_score_or_rank(write_file, values, expected_order):
    qrels = {"1": dict(zip(expected_order, [3, 2, 1], strict=True))}
    assert evaluate(qrels, write_file(format_three_column_run(values)))["nDCG@10"] == 1


@pytest.mark.parametrize("values", [[3, 2, 1], [20, 30, 10], [index / 20 for index in range(12)]])
def test_read_run_requires_layout_for_ambiguous_third_column(write_file, values):
    run = write_file(format_three_column_run(values))
    with pytest.raises(InputError, match=r"line 1: .* --layout qid,docid,score"):
        read_run(run)
    with reading(layout="qid,docid,score"):
        order_by_score = read_ranked_docids(run)
    with reading(layout="qid,docid,rank"):
        assert read_ranked_docids(run) == order_by_score[::-1]
    assert order_by_score[0] == DOCIDS[values.index(max(values))]


def test_evaluate_scores_tevatron_run_like_trec_run(data, write_file):
    rows = map(str.split, (data / "dl19/runs/minilm.trec").read_text().splitlines())
    run = write_file("".join(f"{row[0]}\t{row[2]}\t{row[4]}\n" for row in rows))
    assert round(evaluate(data / "dl19/qrels.txt", run)["nDCG@10"], 4) == 0.7267


def test_read_run_reads_colbert_layout(write_file):
    assert read_ranked_docids(write_file("1\ta\t2\t1.5\n1\tb\t1\t2.5\n")) == "ba"


def test_read_run_keeps_spaces_in_tab_separated_ids(write_file):
    assert read_run(write_file("1\tmy notes.md\t2.5\n")) == {"1": {"my notes.md": 2.5}}


def test_read_run_rejects_qrels(write_file):
    with pytest.raises(InputError, match="look like qrels"):
        read_run(write_file("1 0 a 1\n2 0 b 1\n"))


def test_read_run_requires_name_of_unknown_score_column(write_file):
    run = write_file("qid,docid,bm25\n1,a,1.5\n1,b,2.5\n")
    with pytest.raises(InputError, match="--column score=bm25"):
        read_run(run)
    with reading(columns={"score": "bm25"}):
        assert read_ranked_docids(run) == "ba"


def test_read_run_rejects_partially_scored_query():
    with pytest.raises(InputError, match="b has no score, but other documents"):
        read_run([{"qid": 1, "candidates": [{"docid": "a", "score": -5}, {"docid": "b"}]}])


def test_readers_prefer_pyterrier_docno_to_docid():
    frame = pd.DataFrame(ROWS).rename(columns={"docid": "docno"}).assign(docid=[5, 6, 5], score=1)
    assert read_as_tuples(frame) == EXPECTED
    assert read_as_tuples(frame.set_index(["qid", "docno"])) == EXPECTED
    assert list(read_run(frame)["007"]) == ["01", "NA"]
    assert next(read_corpus(frame)).id == "01"


def test_read_queries_keeps_topic_column_as_metadata(write_file):
    table = write_file("topic,query,text\nsea,why,a\nsky,why,b\nsea,how,c\n")
    first_query, second_query = read_queries(table)
    assert [document.metadata["topic"] for document in first_query.documents] == ["sea", "sky"]
    assert second_query.text == "how"


def test_readers_prefer_id_field_to_topic_field():
    nested = [{"id": "q7", "topic": "sea", "query": "why", "candidates": [{"id": 1, "text": "a"}]}]
    assert [query.id for query in read_queries(nested)] == ["q7"]
    assert list(read_topics(nested)) == ["q7"]
    assert list(read_run(nested)) == ["q7"]


def test_read_qrels_uses_topic_column_as_query_id(write_file):
    assert read_qrels(write_file("topic,docid,grade\n301,a,1\n")) == {"301": {"a": 1}}


def test_read_topics_rejects_ambiguous_numeric_topic_column(write_file):
    with pytest.raises(InputError, match="--column qid=topic"):
        read_topics(write_file("topic,query\n301,why\n302,how\n"))


@pytest.mark.parametrize("row_template", ["q\t{id}\t{text}\n", "q\t{text}\t{id}\n"])
@pytest.mark.parametrize("indices", [[0, 1, 2, 3], [0, 3]])
def test_read_queries_keeps_unbalanced_quotes_in_tsv(write_file, row_template, indices):
    texts = ['"Big screens', '"Yes" he said', 'a 13" one', 'it is 15"']
    header = row_template.format(id="docid", text="text").replace("q", "query", 1)
    body = "".join(row_template.format(id=index, text=texts[index]) for index in indices)
    [query] = read_queries(write_file(header + body))
    assert get_document_texts(query) == [texts[index] for index in indices]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('a",\n', min_size=1), min_size=1, max_size=4), st.sampled_from("\t,;"))
def test_read_queries_round_trips_csv_writer_output(tmp_path, texts, delimiter):
    with (tmp_path / "in.txt").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [["query", "text"], *(["q", text] for text in texts)]
        )
    assert get_document_texts(next(read_queries(tmp_path / "in.txt"))) == texts


@pytest.mark.parametrize("missing_rank", ["", "n/a", "#N/A", None, float("nan")])
def test_read_queries_sorts_unranked_rows_last(missing_rank):
    ranks = {"a": 3, "b": missing_rank, "c": 1, "d": "2"}
    [query] = read_queries([{"query": "q", "text": text, "rank": ranks[text]} for text in ranks])
    assert get_document_texts(query) == list("cdab")


def test_read_queries_rejects_non_numeric_rank(write_file):
    with pytest.raises(InputError, match="line 3: the rank must be a number, not '2nd'"):
        read_as_tuples(write_file("query,text,rank\nq,a,1\nq,b,2nd\n"))


@pytest.mark.parametrize("header", ["q_id,query,did", "Question ID,question,Passage ID"])
def test_read_queries_recognizes_id_column_aliases(write_file, header):
    assert read_as_tuples(write_file(CSV.replace("qid,query,docid", header))) == EXPECTED


@pytest.mark.parametrize(
    ("header", "role", "name"),
    [
        ("searchId,query,docid", "qid", "searchId"),
        ("id,query,docid", "qid", "id"),
        ("qid,query,pmid", "docid", "pmid"),
        ("qid,query,Doc Num", "docid", "Doc Num"),
        ("qid,query,doc", "docid", "doc"),
    ],
)
def test_read_queries_requires_name_of_unknown_id_column(write_file, header, role, name):
    table = write_file(CSV.replace("qid,query,docid", header))
    with pytest.raises(InputError, match=f"--column {role}={name}"):
        read_as_tuples(table)
    with reading(columns={role: name}):
        queries = read_queries(table)
    assert read_as_tuples(queries) == EXPECTED  # consumed outside the block
    with reading(columns={role: None}):
        assert read_as_tuples(table) != EXPECTED


def test_read_queries_ignores_fields_that_are_not_ids():
    candidates = [
        {"text": text, "shop_id": 1, "bid": index, "url": f"/{text}"}
        for index, text in enumerate("ab")
    ]
    assert read_as_tuples([("q", candidates)]) == [("0", "q", [("0", "a"), ("1", "b")])]


def test_read_queries_rejects_repeated_id_when_another_field_is_unique():
    chunks = [{"id": index, "doc_id": "parent", "text": "t"} for index in range(2)]
    with pytest.raises(InputError, match="--column docid=id"):
        read_as_tuples([("q", chunks)])


def test_read_corpus_rejects_two_id_columns(write_file):
    with pytest.raises(InputError, match="both 'doc_id' and 'passage_id' could be the docid"):
        list(read_corpus(write_file("doc_id,passage_id,text\n1,2,t\n")))


def test_read_corpus_rejects_unknown_unique_first_column(write_file):
    with pytest.raises(InputError, match="--column docid=name"):
        list(read_corpus(write_file("name\ttext\nbread\tflour and water\n")))


@pytest.mark.parametrize("indent", [None, 2])
def test_readers_read_json_object_keyed_by_id(write_file, indent):
    nested = {"1": {"a": 1, "b": 2}, "2": {"c": 0}}
    path = write_file(json.dumps(nested, indent=indent), "ranx.json")
    assert read_qrels(path) == nested
    assert read_run(path) == nested
    topics = {"1": "why"}
    assert read_topics(write_file(json.dumps(topics, indent=indent), "q.json")) == topics


def test_read_qrels_skips_ungraded_quepid_rows(write_file, caplog):
    ratings = write_file("query,docid,rating\nstar wars,11,3.0\nstar wars,12,\nrambo,,\n", "q.csv")
    assert read_qrels(ratings) == {"star wars": {"11": 3}}
    assert "2 rows have no grade" in caplog.text


def test_read_qrels_reads_trec_format_despite_json_suffix(write_file):
    assert read_qrels(write_file("1 0 a 2\n", "qrels.json")) == {"1": {"a": 2}}


@pytest.mark.parametrize(
    ("positive_key", "negative_key"), [("pos", "neg"), ("positive", "negative")]
)
def test_readers_read_positives_and_negatives(write_file, positive_key, negative_key):
    source = write_file(
        {
            "query": f"q{index}",
            positive_key: [f"yes {index}"],
            negative_key: [f"no {index}", f"nay {index}"],
        }
        for index in range(30)
    )
    queries, qrels = list(read_queries(source)), read_qrels(source)
    for query in queries:
        grades_by_first_word = {
            document.text.split()[0]: qrels[query.id][document.id] for document in query.documents
        }
        assert grades_by_first_word == {"yes": 1, "no": 0, "nay": 0}
    input_order = {query.id: [document.id for document in query.documents] for query in queries}
    assert evaluate(qrels, input_order)["P@10"] == pytest.approx(0.1)
    assert evaluate(qrels, input_order)["RR@10"] < 0.8  # the order does not leak the grades


@pytest.mark.parametrize(
    ("delimiter", "line_ending"), [("\t", "\n"), ("\t", "\t\r\n"), (";", "\n")]
)
def test_read_queries_detects_ms_marco_layout(write_file, delimiter, line_ending):
    content = "".join(
        delimiter.join([row["qid"], row["docid"], row["query"], row["text"]]) + line_ending
        for row in ROWS
    )
    assert read_as_tuples(write_file(content)) == EXPECTED


def test_read_queries_requires_layout_for_other_headerless_tables(write_file):
    table = write_file("".join("\t".join(row.values()) + "\n" for row in ROWS))
    with pytest.raises(InputError, match="--layout qid,query,docid,text"):
        read_as_tuples(table)
    with reading(layout=["qid,docid,score", "qid,query,docid,text"]):
        assert read_as_tuples(table) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "<top>\n<num> Number: 051\n<title> Topic: R&D\n funds < 5\n"
        "<desc> Description:\nMore\n</top>",
        "<TOP><NUM>51</NUM><TITLE>R&amp;D funds &lt; 5</TITLE><DESC>More</DESC></TOP>",
        '<?xml version="1.0"?>\n<topics><topic number="51" type="x">\n'
        "<query><![CDATA[R&D funds < 5]]>"
        '</query><desc>More</desc><subtopic number="1">no</subtopic></topic></topics>',
    ],
)
def test_read_topics_parses_trec_sgml_and_xml(write_file, content):
    assert read_topics(write_file(content)) == {"51": "R&D funds < 5"}
    with reading(columns={"query": "desc"}):
        assert read_topics(write_file(content)) == {"51": "More"}


@pytest.fixture
def sheet_frame():
    return pd.DataFrame(ROWS).assign(qid=["007", "007", 8])


@pytest.fixture
def workbook_path(tmp_path, sheet_frame):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        pd.DataFrame({"About": ["June's export"]}).to_excel(workbook, sheet_name="Notes")
        sheet_frame.to_excel(workbook, sheet_name="June", startrow=2, startcol=1, index=False)
    return tmp_path / "book.xlsx"


def test_read_queries_selects_only_matching_sheet(workbook_path):
    assert read_as_tuples(workbook_path) == EXPECTED


def test_read_queries_fills_merged_cells(tmp_path, sheet_frame):
    path = tmp_path / "merged.xlsx"
    sheet_frame.set_index(["qid", "query", "docid"]).to_excel(path, merge_cells=True)
    assert read_as_tuples(path) == EXPECTED


def test_read_queries_requires_sheet_when_several_match(workbook_path, sheet_frame):
    invalid_frame = sheet_frame.assign(text=["a", "b", "c"], query=["x", "", "y"])
    with pd.ExcelWriter(workbook_path, mode="a") as workbook:
        invalid_frame.to_excel(workbook, sheet_name="July")
    with pytest.raises(InputError, match=r"'June', 'July'.* --sheet"):
        read_as_tuples(workbook_path)
    with reading(sheet="July"), pytest.raises(InputError, match="sheet July, row 3: the query"):
        read_as_tuples(workbook_path)


def test_read_queries_rejects_invalid_workbook(write_file):
    with pytest.raises(InputError, match="cannot read"):
        read_as_tuples(write_file(CSV, "book.xlsx"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_reading_applies_encoding_to_tables_but_not_json(write_file, encoding):
    csv_path, jsonl_path = write_file(CSV, "in.csv", encoding), write_file(ROWS)
    jsonl_path.write_text(jsonl_path.read_text().replace("\\u00e9", "é"), "utf-8")
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read_as_tuples(csv_path)
    with reading(encoding=encoding):
        assert read_as_tuples(csv_path) == EXPECTED
        assert read_as_tuples(jsonl_path) == EXPECTED
    with reading(encoding={"in.csv": encoding}):
        assert read_as_tuples(csv_path) == EXPECTED
        assert read_as_tuples(write_file(CSV)) == EXPECTED


def test_evaluate_command_applies_read_options(write_file):
    qrels = write_file("qid\tsku\tgrade\n1\té\t1\n", "qrels.txt", "utf-16")
    run = write_file("1 Q0 é 1 1 x\n", "run.trec")
    assert "--encoding" in run_cli("evaluate", qrels, run).stderr
    options = ["--encoding", "utf-16", "--column", "docid=sku", "--column", "text=typo", "--json"]
    process = run_cli("evaluate", qrels, run, *options)
    assert json.loads(process.stdout)[str(run)]["nDCG@10"] == 1
    assert "text=typo did nothing" in process.stderr
    assert "sku" not in process.stderr


@pytest.mark.parametrize(
    "content",
    [
        f"1 Q0 a 1 1 {DEGRADED_TAG}\n",
        [{"qid": 1, "candidates": [{"docid": "a"}], "degraded": True}],
    ],
    ids=["trec", "jsonl"],
)
def test_run_entry_tag_marks_degraded_query(write_file, content):
    assert [entry.tag for entry in read_run_entries(write_file(content))] == [DEGRADED_TAG]


def test_read_run_accepts_decimal_comma(write_file):
    assert read_ranked_docids(write_file("qid;docid;score\n1;a;0,125\n1;b;2,5\n")) == "ba"


def test_read_run_rejects_possible_thousands_separator(write_file):
    with pytest.raises(InputError, match="line 2: the score must be a number, not '1,234'"):
        read_run(write_file("qid;docid;score\n1;a;1,234\n"))


def test_read_queries_rejects_spreadsheet_error_as_query_id(write_file):
    with pytest.raises(InputError, match="line 3: '#N/A' is not a valid query id"):
        read_as_tuples(write_file(CSV.replace("007,why,NA", "#N/A,why,NA")))


@pytest.mark.parametrize("delimiter", ",|")
def test_read_queries_rejects_quote_spanning_csv_rows(write_file, delimiter):
    with pytest.raises(InputError, match="line 2: a quote is misplaced"):
        read_as_tuples(write_file('query,text\nq,"open\nq,b\nq,15"\n'.replace(",", delimiter)))


def test_read_corpus_requires_name_of_unknown_text_column(write_file):
    corpus = write_file("id\tsummary\n1\twhy\n")
    with pytest.raises(InputError, match="--column text=summary"):
        list(read_corpus(corpus))
    with reading(columns={"text": "summary"}):
        [document] = read_corpus(corpus)
    assert document.id == "1"
    assert document.text == "why"


def test_read_run_requires_name_of_unknown_query_id_field():
    with pytest.raises(InputError, match="--column qid=request_id"):
        read_run([{"request_id": 1, "hits": [{"id": "a"}]}])
