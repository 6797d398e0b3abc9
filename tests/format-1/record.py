"""How the samples in this folder were written. It runs only against commit d91a8a7.

Usage, from a checkout of that commit: python PATH/record.py FOLDER
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from math import log
from pathlib import Path

from aiohttp import web
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

from eval.common import go_quiet
from eval.provider import Provider, Say
from llmrank import Reranker, distill, label
from llmrank.ltr import FeatureRanker, from_candidates
from tests.helpers import ABC, command, oracle, passages, worth, write_queries

PORT = 18461  # stored keys hold the server's URL


def answer(prompt):
    if "documents" in prompt.body:
        scores = [worth(text) / 4 for text in prompt.body["documents"]]
        return {"results": [{"index": at, "relevance_score": s} for at, s in enumerate(scores)]}
    if "questions" in prompt.body:
        return {"answers": [{"type": "score", "score": worth(text)} for text in prompt.passages]}
    if "Query: short" in prompt.text:
        return "[3]"
    if "Yes or No" in prompt.text and "logprobs" in prompt.body:
        share = worth(prompt.passages[0]) / 4
        return Say("Yes", logprobs={"Yes": log(share), "No": log(1 - share)})
    return oracle(prompt)


def cache(server):
    def ranker(model, **options):
        return Reranker(model, base_url=server.url, cache="answers.sqlite", **options)

    for method in ("heats", "swiss", "yes-no", "grade", "decisions"):
        ranker("openai:gpt-6-luna", method=method).rerank("q", ABC)
    ranker("openai:gpt-6-luna", method="heats").rerank("short", passages(20))
    ranker("openai:gpt-6-luna", method="heats", instruction="Be strict.").rerank("q", ABC)
    ranker("anthropic:claude-haiku-5-5", method="heats").rerank("q", ABC)
    ranker("cohere:rerank").rerank("q", ABC)


def jobs(server):
    write_queries(Path("first.jsonl"), 1, 25)
    write_queries(Path("queries.jsonl"), 3, 25)
    teacher = Reranker("openai:gpt-6-luna", base_url=server.url)
    label(teacher, "first.jsonl", "batch.jsonl")
    server.hold_batches = True
    options = ["-m", "openai:gpt-6-luna", "--base-url", server.url, "--batch", "--no-cache"]
    job = subprocess.Popen(
        command("label", "queries.jsonl", "-o", "batch.jsonl", *options), stderr=subprocess.PIPE
    )
    assert b"submitted the batch" in job.stderr.readline()
    job.kill()
    job.wait()
    files = {name: content.decode() for name, content in server._files.items()}
    Path("batch-at-provider.json").write_text(json.dumps([server.batches, files], indent=1))
    label(teacher, [("short", passages(20))], "short.jsonl")
    grader = Reranker("openai:gpt-6-luna", base_url=server.url, method="grade")
    label(grader, write_queries(Path("graded.jsonl"), 12, 4), "grades.jsonl", keep_state=False)


def students():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "worth", "question", *"0123456789"]
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 32}
    config = BertConfig(vocab_size=17, hidden_size=8, intermediate_size=8, num_labels=1, **sizes)
    BertForSequenceClassification(config).save_pretrained("base")
    vocabulary = {word: at for at, word in enumerate(words)}
    BertTokenizer(vocabulary, model_max_length=32).save_pretrained("base")
    distill("grades.jsonl", "student", student="base", epochs=40, learning_rate=0.02)
    Path("student/training.png").unlink()
    chance = random.Random(0)
    rows = [
        {"qid": q, "query": "q", "docid": d, "text": "t", "clicks": d + chance.random()}
        for q in range(8)
        for d in range(4)
    ]
    qrels = {str(q): {str(d): d for d in range(4)} for q in range(8)}
    examples = from_candidates(rows, ["clicks"], qrels=qrels)
    FeatureRanker.train(examples, min_data_in_leaf=2, num_iterations=3).save("lambdamart.json")
    FeatureRanker.train(examples, "ranksvm").save("ranksvm.json")


def keep(target):
    for database in Path().rglob("*.sqlite"):
        connection = sqlite3.connect(database)
        (target / database.parent).mkdir(exist_ok=True)
        dump = "\n".join([*connection.iterdump(), "PRAGMA user_version = 1;\n"])
        (target / database.with_suffix(".sql")).write_text(dump)
    names = "student", "grades.jsonl", "lambdamart.json", "ranksvm.json", "batch-at-provider.json"
    subprocess.run(["cp", "-r", *names, target], check=True)


go_quiet()
site = web.TCPSite
web.TCPSite = lambda runner, host, port: site(runner, host, PORT)
target = Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory() as scratch, Provider(answer) as server:
    os.chdir(scratch)
    cache(server)
    jobs(server)
    students()
    keep(target)
