"""Comparing systems with a judge: GPT-4o's recorded grades against NIST's, on TREC DL.

A loopback server replays the grades to the real grading job. GPT-4o graded only the pairs that NIST
judged, so every system is restricted to those. The other parts time the report and `evaluate`.
"""

import json
import logging
import os
import random
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean

import ir_measures
import numpy as np
from ir_measures import AP, RR, Judged, P, R, nDCG
from scipy import stats

from eval.common import create_argument_parser, print_table, time_call
from eval.provider import MockProviderServer, ReceivedPrompt
from llmrank import Query, Reranker, compare, evaluate, read_queries
from llmrank.evaluation.statistics import compute_ppi_weight, estimate_mean, estimate_ppi_mean
from llmrank.files.trec import Qrels, Run, read_qrels, read_run

RankedIds = dict[str, list[str]]  # document ids by query id, best first

_RRF_K = 60
_OTHER_JUDGES = ("gpt-4", "claude-3-haiku", "claude-3-opus", "llama-3-70b")
_CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def build_systems(directory: Path, nist_qrels: Qrels) -> dict[str, RankedIds]:
    """Return the recorded runs in `directory`, and systems derived from them without a model."""

    def read_ranked_ids(path: Path) -> RankedIds:
        return {
            qid: sorted(scores, key=scores.get, reverse=True)
            for qid, scores in read_run(path).items()
        }

    def rerank_bm25(scores: Run, depth: int = 100) -> RankedIds:
        return {
            qid: sorted(docids[:depth], key=lambda docid: -scores.get(qid, {}).get(docid, 0))
            + docids[depth:]
            for qid, docids in systems["BM25"].items()
        }

    def fuse_systems(*names: str) -> RankedIds:
        fused_scores = {qid: Counter() for qid in nist_qrels}
        for qid, name in product(nist_qrels, names):
            for rank, docid in enumerate(systems[name][qid], 1):
                fused_scores[qid][docid] += 1 / (_RRF_K + rank)
        return {
            qid: [docid for docid, _ in scores.most_common()]
            for qid, scores in fused_scores.items()
        }

    def extract_words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))

    systems = {
        "BM25": read_ranked_ids(directory / "bm25.jsonl"),
        "SPLADE": read_ranked_ids(directory / "splade.jsonl"),
    }
    minilm_run = read_run(directory / "runs" / "minilm.trec")
    systems |= {"MiniLM": rerank_bm25(minilm_run), "MiniLM, top 20": rerank_bm25(minilm_run, 20)}
    systems["Word overlap"] = rerank_bm25(
        {
            query.id: {
                document.id: len(extract_words(query.text) & extract_words(document.text))
                for document in query.documents
            }
            for query in read_queries(directory / "bm25.jsonl")
        }
    )
    for pair in (("BM25", "SPLADE"), ("BM25", "MiniLM"), ("SPLADE", "MiniLM")):
        systems[" + ".join(pair)] = fuse_systems(*pair)
    systems |= {
        path.stem: read_ranked_ids(path) for path in sorted(directory.glob("runs/gpt-*.trec"))
    }
    for name in _OTHER_JUDGES:
        if (path := directory / "judges" / f"{name}.qrels").exists():
            systems[f"by {name}'s grades"] = rerank_bm25(read_qrels(path))
    return {
        name: {
            qid: [docid for docid in ranked_ids[qid] if docid in nist_qrels[qid]][:10]
            for qid in nist_qrels
        }
        for name, ranked_ids in systems.items()
    }


class GradeReplay:
    """Answers prompts with recorded `grades`. Each of its `texts` is an id, for the lookup."""

    def __init__(self, grades: Qrels) -> None:
        self.grades, self.pair_counts = grades, Counter()
        self.texts = {
            "queries": {qid: f"topic {qid}" for qid in grades},
            "corpus": {docid: docid for docids in grades.values() for docid in docids},
        }

    def __call__(self, prompt: ReceivedPrompt) -> str:
        qid = re.search(r"topic (\d+)", prompt.text)[1]
        self.pair_counts.update((qid, docid) for docid in prompt.passages)
        grades = [self.grades[qid][docid] for docid in prompt.passages]
        if not prompt.labels:
            return str(grades[0])
        ranked = sorted(zip(prompt.labels, grades, strict=True), key=lambda pair: -pair[1])
        return json.dumps({label: 3 * grade for label, grade in ranked})


def benchmark_judge(data_directory: Path, resample_count: int = 200) -> None:
    """Measure the judge's agreement with NIST, and the coverage of bias-corrected intervals."""
    agreement_rows, coverage_rows = [], []
    for dataset in ("dl19", "dl21"):
        directory = data_directory / dataset
        nist_qrels = read_qrels(directory / "qrels.txt")
        systems = build_systems(directory, nist_qrels)
        replay = GradeReplay(read_qrels(directory / "judges" / "gpt-4o.qrels"))
        human_table = compare(systems, nist_qrels)
        with MockProviderServer(replay) as server:
            options = {"judge": Reranker("openai:gpt-6-luna", base_url=server.url), **replay.texts}
            # Grading five systems first shows that adding the others repeats no pair.
            compare(dict(list(systems.items())[:5]), None, **options)
            judge_table = compare(systems, None, **options)
            human_means, judge_means = human_table["nDCG@10"], judge_table["nDCG@10"]
            agreement_rows.append(
                [
                    dataset,
                    len(systems),
                    f"{stats.kendalltau(judge_means, human_means).statistic:.3f}",
                    f"{(judge_means - human_means).mean():+.3f}",
                    human_means.between(judge_table["low"], judge_table["high"]).sum(),
                    len(replay.pair_counts),
                    replay.pair_counts.total(),
                    server.calls,
                ]
            )
            for labeled_count in (5, 10, 20):
                cells = _measure_coverage(
                    systems, nist_qrels, human_table, options, labeled_count, resample_count
                )
                bootstrap_coverage = _measure_bootstrap_coverage(
                    human_table, judge_table, labeled_count, 10 * resample_count
                )
                coverage_rows.append([dataset, labeled_count, *cells, f"{bootstrap_coverage:.1%}"])
    header = ["Data", "Systems", "Kendall's tau", "The judge's bias", "Intervals that cover"]
    print_table("The judge alone", [*header, "Pairs", "Times shown", "Calls"], agreement_rows)
    header = ["Data", "Human-judged queries", "Means covered", "Differences covered", "Margin"]
    print_table(
        "Corrected", [*header, "Margin, humans alone", "Covered, new queries"], coverage_rows
    )


def _measure_coverage(
    systems, nist_qrels, human_table, options, labeled_count: int, resample_count: int
) -> list[str]:
    """Sample the queries that keep their human grades. The target is `human_table`."""
    rng = random.Random(0)
    means_covered, differences_covered, ppi_margins, human_margins = [], [], [], []
    for _ in range(resample_count):
        labeled_qids = rng.sample(sorted(nist_qrels), labeled_count)
        ppi_table = compare(systems, {qid: nist_qrels[qid] for qid in labeled_qids}, **options)
        means_covered += list(human_table["nDCG@10"].between(ppi_table["low"], ppi_table["high"]))
        errors = (ppi_table["difference"] - human_table["difference"]).abs()
        differences_covered += list((errors <= ppi_table["margin"])[1:])
        ppi_margins += list(ppi_table["high"] - ppi_table["nDCG@10"])
        for values in human_table.attrs["by_query"].values():
            human_margins.append(estimate_mean([values[qid] for qid in labeled_qids]).margin)
    return [
        *(f"{fmean(is_covered):.1%}" for is_covered in (means_covered, differences_covered)),
        *(f"{fmean(margins):.3f}" for margins in (ppi_margins, human_margins)),
    ]


def _measure_bootstrap_coverage(
    human_table, judge_table, labeled_count: int, resample_count: int
) -> float:
    """Resample all the queries with replacement, which is a stricter test of coverage."""
    qids = list(human_table.attrs["by_query"]["BM25"])
    human_values, judge_values = (
        np.array(
            [[values[qid] for qid in qids] for values in comparison.attrs["by_query"].values()]
        )
        for comparison in (human_table, judge_table)
    )
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(resample_count):
        labeled, unlabeled = np.split(rng.integers(len(qids), size=len(qids)), [labeled_count])
        samples = list(
            zip(
                human_values[:, labeled],
                judge_values[:, labeled],
                judge_values[:, unlabeled],
                strict=True,
            )
        )
        weight = compute_ppi_weight(samples)
        for sample, true_mean in zip(samples, human_values.mean(1), strict=True):
            estimate = estimate_ppi_mean(*sample, weight)
            is_covered.append(abs(estimate.mean - true_mean) <= estimate.margin)
    return fmean(is_covered)


def benchmark_report(data_directory: Path, query_counts: Sequence[int] = (1000, 10_000)) -> None:
    """Time the report in headless Chromium, on DL19's queries repeated to `query_counts`."""
    from playwright.sync_api import sync_playwright

    directory = data_directory / "dl19"
    nist_qrels, queries = (
        read_qrels(directory / "qrels.txt"),
        list(read_queries(directory / "bm25.jsonl")),
    )
    runs = [
        read_run(directory / "runs" / f"{name}.trec") for name in ("minilm", "gpt-3.5-sliding-1")
    ]

    def measure_row(query_count: int) -> list[object]:
        originals = {str(index): queries[index % len(queries)] for index in range(query_count)}
        candidates = [Query(qid, query.text, query.documents) for qid, query in originals.items()]
        systems = {
            str(index): {qid: run[query.id] for qid, query in originals.items()}
            for index, run in enumerate(runs)
        }
        qrels = {qid: nist_qrels[query.id] for qid, query in originals.items()}
        comparison, compare_seconds = time_call(lambda: compare(systems, qrels, candidates))
        path, page = Path(os.environ["LLMRANK_CACHE_DIR"], "report.html"), browser.new_page()
        steps = [
            lambda: comparison.report().save(path),
            lambda: page.goto(path.as_uri()),
            lambda: page.select_option("#sort", "gain"),
            lambda: (page.click("summary"), page.wait_for_selector("li")),
        ]
        durations = [compare_seconds, *(time_call(step)[1] for step in steps)]
        return [
            query_count,
            f"{path.stat().st_size / 1e6:.1f}",
            *(f"{seconds:.2f}" for seconds in durations),
        ]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=_CHROMIUM_FLAGS
        )
        header = ["Queries", "MB", "Compare, s", "Write, s", "Load, s", "Sort, s", "Open, s"]
        print_table(
            "The report, for three systems of 100 results", header, map(measure_row, query_counts)
        )


def benchmark_scoring(data_directory: Path, query_counts: Sequence[int] = (100, 1000)) -> None:
    """Time `evaluate` on synthetic TREC files against ir-measures, which does no validation."""

    def measure_row(query_count: int) -> list[object]:
        run_path, qrels_path = (
            Path(os.environ["LLMRANK_CACHE_DIR"], name) for name in ("run", "qrels")
        )
        qids = range(query_count)
        run_path.write_text(
            "".join(
                f"{qid} Q0 d{rank} {rank} {-rank / 50} x\n" for qid in qids for rank in range(1000)
            )
        )
        qrels_path.write_text(
            "".join(f"{qid} 0 d{7 * index} 1\n" for qid in qids for index in range(20))
        )
        evaluation, seconds = time_call(lambda: evaluate(qrels_path, run_path))
        qrels, run = (
            ir_measures.read_trec_qrels(str(qrels_path)),
            ir_measures.read_trec_run(str(run_path)),
        )
        measures = [nDCG @ 10, AP, RR @ 10, P @ 10, R @ 100, Judged @ 10]
        expected, reference_seconds = time_call(
            lambda: ir_measures.calc_aggregate(measures, qrels, run)
        )
        assert np.allclose(list(evaluation.values()), [expected[measure] for measure in measures])
        return [f"{1000 * query_count:,}", f"{seconds:.2f}", f"{reference_seconds:.2f}"]

    print_table(
        "Scoring a run, in seconds",
        ["Lines", "llmrank", "ir-measures"],
        map(measure_row, query_counts),
    )


BENCHMARKS = {"judging": benchmark_judge, "report": benchmark_report, "scoring": benchmark_scoring}

if __name__ == "__main__":
    args = create_argument_parser(__doc__, list(BENCHMARKS)).parse_args()
    logging.getLogger("llmrank").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as os.environ["LLMRANK_CACHE_DIR"]:
        for part in args.only:
            BENCHMARKS[part](args.data)
