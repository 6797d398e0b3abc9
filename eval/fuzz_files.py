"""Fuzz the file readers. Each may raise only `InputError`, and must finish within the timeout.

    pip install atheris
    python -m eval.fuzz_files CORPUS_DIRECTORY -max_total_time=600

Other arguments go to libFuzzer. An input's first byte selects the reader, its second selects the
file name, and the rest is the file's content.
"""

import logging
import random
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["llmrank"], enable_loader_override=False):
    from llmrank import InputError, pool, read_queries, reading
    from llmrank.files import html_pages  # noqa: F401 (otherwise imported lazily, uninstrumented)
    from llmrank.files.labels import export_qrels
    from llmrank.files.records import read_records
    from llmrank.files.texts import read_corpus, read_topics
    from llmrank.files.training_sets import TRAINING_HEADERS, parse_training_record
    from llmrank.files.trec import read_qrels, read_run

TEXTS = {"1": "why", "a": "moon", "b": "crabs"}
READERS = {
    "candidates": lambda path: list(read_queries(path)),
    "run": read_run,
    "joined_run": lambda path: list(read_queries(path, TEXTS, TEXTS)),
    "pool": lambda path: list(pool([path, path], 1)),
    "single_pool": lambda path: list(pool([path], 1)),
    "qrels": read_qrels,
    "corpus": lambda path: list(read_corpus(path)),
    "topics": read_topics,
    "labels": lambda path: export_qrels(path, path.with_name(".qrels")),
    "training": lambda path: [
        parse_training_record(record, 0) for _, record in read_records(path, *TRAINING_HEADERS)
    ],
    "directory": lambda path: list(read_corpus(path.parent)),
}
DIRECTORY_SEEDS = [
    (
        "a.md",
        "---\ntitle: T\n---\n# A\n\nB\n===\n\n```py\n" + "x = 1\n" * 12 + "```\n> ## é\n|a|\n|-|",
    ),
    (
        "a.html",
        '<meta charset="latin1"><title>T</title><nav><a>x</a><h1>é</h1><ol start="2"><li>&#233;'
        '</ol><table><tr><td colspan="2">a</table><![CDATA[x]]><pre>b</pre><p hidden>c',
    ),
    ("a.py", "# coding: latin-1\nx = 1\n"),
]
FILE_SEEDS = [
    ("a.jsonl", '{"qid":1,"query":"q","candidates":[{"docid":"a","text":"t","score":1,"rank":1}]}'),
    ("a.jsonl", '{"query":"q","pos":["a"],"neg":["b"],"pos_scores":[1],"neg_scores":[0.5]}'),
    ("a.jsonl", '{"query":"q","docs":["a","b"],"labels":[1,0]}\n{"qid":1,"doc_ids":["a"]}'),
    ("a.jsonl", '{"_id":"a","title":"t","text":"\\ud800","metadata":{}}'),
    (
        "a.jsonl",
        '{"format":"llmrank-labels","version":1,"qid":"1","query":"q","score_kind":"rank","model":'
        '"m","candidates":[{"docid":"a","text":"t","score":1,"judged":true,"grade":2}]}',
    ),
    ("a.json", '{"1":{"a":1,"b":2},"2":["a"],"3":[["a",1]]}'),
    ("a.json", '{"judgmentRatings":[{"query":"q","ratings":[{"docId":"a","rating":"0.5"}]}]}'),
    (
        "a.csv",
        'T\nqid,query,docid,text,rank,score,ce_score\n1.0,q,a,"t\n""",1,2,1\n1.0,q,b,t,2,1,2\n',
    ),
    ("a.csv", "query,pos,negative_1,scores\nq,\"['a' 'b']\",\"[{'text': 'c'}]\",[1. 2. 3.]\n"),
    ("a.tsv", "1\ta\twhy so\ttext\n1\tb\twhy so\tmore\n"),
    ("a.tsv", "1\twhy\n2\thow\n"),
    ("a.trec", "1 Q0 a 1 2.5 x\n1 Q0 b 2 1.5 x\n"),
    ("a.trec", "1 0 a 1\n1 0 b 0\n"),
    ("a.tsv", "1\ta\t1\n1\tb\t2\n"),
    ("a.xml", '<topic number="1"><query><![CDATA[a]]>&#233;</query></topic><top><num>2<title>b'),
]
FILE_NAMES = list(dict.fromkeys(name for name, _ in [*FILE_SEEDS, *DIRECTORY_SEEDS]))


TOKEN_PATTERN = re.compile(rb'"[^"]*"|<[^<>]*>|[\w.]+')
TOKENS = sorted(
    {
        token
        for _, content in [*FILE_SEEDS, *DIRECTORY_SEEDS]
        for token in TOKEN_PATTERN.findall(content.encode())
    }
)
EDGE_VALUES = [b"", b"null", b"true", b"[]", b"{}", b"[[1]]", b'""', b"NaN", b"1e999", b"9" * 400]


def mutate_input(data: bytes, max_size: int, seed: int) -> bytes:
    """Usually replace a whole token, since a changed byte rarely leaves JSON valid."""
    rng = random.Random(seed)
    matches = list(TOKEN_PATTERN.finditer(data, 2))
    if not matches or rng.random() < 0.4:
        return atheris.Mutate(data, max_size)
    start, end = rng.choice(matches).span()
    return (data[:start] + rng.choice(rng.choice([TOKENS, EDGE_VALUES])) + data[end:])[:max_size]


def read_input(data: bytes) -> None:
    if len(data) < 2:
        return
    reader = list(READERS.values())[data[0] % len(READERS)]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, FILE_NAMES[data[1] % len(FILE_NAMES)])
        path.write_bytes(data[2:])
        with suppress(InputError), reading(chunk_size=50):
            reader(path)


def write_seeds(corpus_directory: Path) -> None:
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for reader_index, reader_name in enumerate(READERS):
        seeds = DIRECTORY_SEEDS if reader_name == "directory" else FILE_SEEDS
        for seed_index, (name, content) in enumerate(seeds):
            data = bytes([reader_index, FILE_NAMES.index(name)]) + content.encode()
            (corpus_directory / f"{reader_name}-{seed_index}").write_bytes(data)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    write_seeds(Path(sys.argv[1]))
    atheris.Setup(
        [sys.argv[0], "-timeout=10", "-max_len=4096", *sys.argv[1:]],
        read_input,
        custom_mutator=mutate_input,
    )
    atheris.Fuzz()
