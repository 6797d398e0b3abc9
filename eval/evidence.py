"""Measures `evidence=True` and `max_context_tokens`, through the public API.

`sentences` measures the evidence that is kept of the right document, `budget` that of ten passages
in one token budget, `languages` other languages, `tokens` the default token count, and `timing` the
time that evidence adds. The parameters were tuned on the even queries of each data set. The odd
ones are held out. With --word-overlap, evidence is selected as in the base install.
"""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple
from unittest.mock import patch

from eval.common import create_argument_parser, print_table, time_call
from eval.testbeds import load_testbed
from llmrank import Document, Hit, Query, Ranking, Reranker, Scorer
from llmrank.core.tokens import TiktokenTokenizer, UpperEstimateTokenizer, load_tokenizer
from llmrank.stages.evidence import EvidenceExtractor

HALVES = {"tuning half": (0,), "held-out half": (1,), "all": (0, 1)}
MIN_COVERAGE = 0.8  # of a gold span's characters, for it to count as kept
BUDGET_TOKENS = 150
TOKENIZERS = ["o200k_base", "cl100k_base", "HuggingFaceTB/SmolLM2-135M-Instruct"]


class Case(NamedTuple):
    half: int
    query: Query
    document: Document
    gold_spans: list[list[int]]


class InputOrder(Scorer):
    """Ranks at no cost. The evidence of a single document does not depend on the reranker."""

    name, calibrated = "input-order", False

    async def score(self, context, usage):
        return [-index for index in range(len(context.documents))]


def load_cases(data_directory: Path, name: str) -> list[Case]:
    """Return a case for each document of the data set `name` that has gold spans."""
    queries = load_testbed(data_directory, name)[0]
    indices = {query.id: index for index, query in enumerate(queries)}
    lines = (data_directory / name / "evidence.jsonl").read_text().splitlines()
    return [
        Case(indices[record["qid"]] % 2, query, document, record["spans"])
        for record in map(json.loads, lines)
        for query in [queries[indices[record["qid"]]]]
        for document in query.documents
        if document.id == record["docid"]
    ]


def compute_gold_share(ranking: Ranking, case: Case) -> float:
    """Return the share of the gold spans of `case` that `ranking` keeps."""
    spans = [span for hit in ranking if hit.id == case.document.id for span in hit.spans]
    return fmean(
        sum(max(0, min(end, gold_end) - max(start, gold_start)) for start, end in spans)
        >= MIN_COVERAGE * (gold_end - gold_start)
        for gold_start, gold_end in case.gold_spans
    )


def compute_text_share(hit: Hit) -> float:
    return sum(end - start for start, end in hit.spans) / len(hit.text)


def summarize_halves(label: str, cases: list[Case], rows: list[tuple]) -> Iterator[list[object]]:
    """Yield the mean of each column of `rows`, for each half of `cases` and for all."""
    for half_name, halves in HALVES.items():
        selected = [row for case, row in zip(cases, rows, strict=True) if case.half in halves]
        means = (f"{fmean(column):.3f}" for column in zip(*selected, strict=True))
        yield [label, half_name, len(selected), *means]


def measure_sentences(data_directory: Path) -> Iterator[list[object]]:
    ranker, tokenizer = InputOrder(), UpperEstimateTokenizer()
    for name in ("xquad-en", "scifact"):
        cases = load_cases(data_directory, name)
        for label in ("evidence=True", "half the tokens"):
            rows = []
            for case in cases:
                half_tokens = tokenizer.count(case.document.text) // 2
                ranking = ranker.rerank(
                    case.query.text,
                    [case.document],
                    evidence=True,
                    max_context_tokens=None if label == "evidence=True" else half_tokens,
                )
                gold_share = compute_gold_share(ranking, case)
                rows.append((gold_share > 0, gold_share, compute_text_share(ranking[0])))
            yield from summarize_halves(f"{name}, {label}", cases, rows)


def measure_budget(data_directory: Path) -> Iterator[list[object]]:
    cases, tokenizer = load_cases(data_directory, "xquad-en"), load_tokenizer("o200k_base")
    for label, ranker, max_tokens in [
        ("Reranker()", Reranker(), BUDGET_TOKENS),
        ("Reranker(tokenizer='o200k_base')", Reranker(tokenizer="o200k_base"), BUDGET_TOKENS),
        ("Reranker()", Reranker(), 4_000),
    ]:
        rows = []
        for case in cases:
            query = case.query
            ranking = ranker.rerank(query.text, query.documents, max_context_tokens=max_tokens)
            token_count = sum(tokenizer.count(hit.excerpt) for hit in ranking)
            rows.append((compute_gold_share(ranking, case), len(ranking), token_count))
        yield from summarize_halves(f"{label}, {max_tokens} tokens", cases, rows)


def measure_languages(data_directory: Path) -> Iterator[list[object]]:
    """These sets have no gold spans, so the answer's location stands in for it where it is known.

    XQuAD's passages are translations, so the English answer's relative offset approximates it.
    """
    ranker = InputOrder()
    english_cases = {case.query.id: case for case in load_cases(data_directory, "xquad-en")}
    for name in ("xquad-de", "xquad-ru", "cmrc-zh"):
        queries, qrels = load_testbed(data_directory, name)
        text_shares, kept = [], []
        for query in queries:
            documents = [document for document in query.documents if document.id in qrels[query.id]]
            for hit in ranker.rerank(query.text, documents, evidence=True):
                text_shares.append(compute_text_share(hit))
                if case := english_cases.get(query.id):
                    offset = fmean(case.gold_spans[0]) / len(case.document.text) * len(hit.text)
                    kept.append(any(start <= offset <= end for start, end in hit.spans))
        kept_share = f"{fmean(kept):.3f} of {len(kept)}" if kept else ""
        yield [name, len(text_shares), f"{fmean(text_shares):.3f}", kept_share]


def measure_tokens(data_directory: Path) -> Iterator[list[object]]:
    estimator, tokenizers = UpperEstimateTokenizer(), list(map(load_tokenizer, TOKENIZERS))
    encodings = [tokenizer for tokenizer in tokenizers if isinstance(tokenizer, TiktokenTokenizer)]
    if not all(encoding.is_loaded for encoding in encodings):
        raise SystemExit("tiktoken's encodings did not load: set TIKTOKEN_CACHE_DIR")
    for name in ("xquad-en", "scifact", "cosqa", "esci", "xquad-de", "xquad-ru", "cmrc-zh"):
        queries = load_testbed(data_directory, name)[0][:50]
        texts = {document.text[:500] for query in queries for document in query.documents}
        ratio_lists = (
            [tokenizer.count(text) / estimator.count(text) for text in texts if text]
            for tokenizer in tokenizers
        )
        yield [name, *(f"{fmean(ratios):.2f}, {max(ratios):.2f}" for ratios in ratio_lists)]


def measure_timing(data_directory: Path) -> Iterator[list[object]]:
    ranker = Reranker(evidence=True).warm_up()
    queries = load_testbed(data_directory, "dl19")[0][::3]
    seconds = {False: [], True: []}
    for index, query in enumerate(queries):
        # The first call caches the documents' embeddings, so that neither timed call pays for them.
        ranker.rerank(query.text, query.documents, top_k=5, evidence=False)
        for evidence in (True, False) if index % 2 else (False, True):
            call = partial(ranker.rerank, query.text, query.documents, top_k=5, evidence=evidence)
            seconds[evidence].append(time_call(call)[1])
    added_share = sum(seconds[True]) / sum(seconds[False]) - 1
    yield [
        len(queries),
        *(f"{median(values):.3f}" for values in seconds.values()),
        f"{added_share:.1%}",
    ]


PARTS = {
    "sentences": (
        measure_sentences,
        ["Data", "Queries", "Count", "Some evidence kept", "Share of evidence", "Share of text"],
    ),
    "budget": (
        measure_budget,
        ["Reranker", "Queries", "Count", "Answer kept", "Hits", "o200k_base tokens"],
    ),
    "languages": (measure_languages, ["Data", "Count", "Share of text", "Answer's offset kept"]),
    "tokens": (measure_tokens, ["Real count over estimate: mean, maximum", *TOKENIZERS]),
    "timing": (measure_timing, ["Queries", "Seconds without", "Seconds with", "Time added"]),
}


def main() -> None:
    parser = create_argument_parser(__doc__, list(PARTS))
    parser.add_argument("--word-overlap", action="store_true", help="use no model for evidence")
    arguments = parser.parse_args()
    with (
        patch.object(EvidenceExtractor, "_scorer", None)
        if arguments.word_overlap
        else nullcontext()
    ):
        for part in arguments.only:
            measure, header = PARTS[part]
            print_table(part, header, measure(arguments.data))


if __name__ == "__main__":
    main()
