"""Strategies and peer libraries under the simulated judge: quality, tokens and latency.

Every figure is simulated. The main systems run through their real SDKs against a loopback server.
The parameter sweeps call the same judge directly, which gives the same orders much faster.
"""

import asyncio
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import kendalltau

from eval.common import (
    PEERS_PYTHON,
    REPOSITORY_ROOT,
    create_argument_parser,
    install_peers,
    print_table,
)
from eval.provider import MockProviderServer, ReceivedPrompt, count_tokens
from eval.simulator import PROFILES, SimulatedJudge, compute_grade_scale, run_simulation
from eval.testbeds import compute_ndcg, format_paired_difference, load_testbed
from llmrank import Client, Query, Reply, Request, Reranker
from llmrank.core.logits import logit
from llmrank.files.trec import read_run
from llmrank.local_models import DEFAULT_CROSS_ENCODER
from llmrank.providers.hosted import Connection
from llmrank.providers.openai import OpenAIClient
from llmrank.stages.scoring import Scorer
from llmrank.strategies import (
    FullOrder,
    GradedHeats,
    Heapsort,
    Heats,
    Sliding,
    Strategy,
    Swiss,
    Task,
)

parser = create_argument_parser(
    __doc__, ["quality", "latency", "methods", "others", "robustness", "overhead"]
)
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--timed-queries", type=int, default=12)
parser.add_argument("--systems", nargs="+", help="only systems whose names have these suffixes")
ARGS = parser.parse_args()
DATASETS = ("dl19", "dl21")


@dataclass(frozen=True, eq=False)
class Topic:
    """A query, with the human grades and MiniLM logits of its candidates by document id."""

    query: Query
    grades: dict[str, int]
    logits: dict[str, float]
    dataset: str

    @property
    def docids(self) -> list[str]:
        return [document.id for document in self.query.documents]

    @property
    def texts(self) -> list[str]:
        """The passages, each prefixed with its index so that the server can identify it."""
        return [f"d{index} {document.text}" for index, document in enumerate(self.query.documents)]


Case = tuple[Topic, str, int]  # with a judge profile and a seed
TimedOrder = tuple[list[int], float]  # candidate indices, best first, and the latency in seconds


@cache
def load_topics(dataset: str, first_stage: str = "bm25") -> list[Topic]:
    queries, qrels = load_testbed(ARGS.data, dataset, first_stage)
    if first_stage == "bm25":
        logits = read_run(ARGS.data / dataset / "runs" / "minilm.trec")
    else:
        logits = {
            qid: {hit.id: logit(hit.score) for hit in ranking}
            for qid, ranking in zip(qrels, load_cross_encoder().rerank_many(queries), strict=True)
        }
    return [Topic(query, qrels[query.id], logits[query.id], dataset) for query in queries]


@cache
def load_cross_encoder() -> Reranker:
    return Reranker(DEFAULT_CROSS_ENCODER).warm_up()


@cache
def get_judge(topic: Topic, profile: str, seed: int) -> SimulatedJudge:
    grade_scale = get_grade_scale(topic.dataset, profile, seed)
    return SimulatedJudge(profile, seed, topic.query.id, topic.grades, topic.logits, grade_scale)


@cache
def get_grade_scale(dataset: str, profile: str, seed: int) -> tuple[float, float]:
    return compute_grade_scale(
        [
            SimulatedJudge(profile, seed, topic.query.id, topic.grades, topic.logits)
            for topic in load_topics(dataset)
        ]
    )


# ---- Over HTTP


class JudgeHandler:
    """Answers the mock server's prompts. A request's model name holds its index in `cases`."""

    def __init__(self, cases: list[Case], simulates_latency: bool) -> None:
        self._cases, self._simulates_latency = cases, simulates_latency
        self.passage_count = 0

    async def __call__(self, prompt: ReceivedPrompt) -> str:
        topic, profile, seed = self._cases[int(prompt.body["model"].removeprefix("case"))]
        window = [topic.query.documents[int(text.split()[0][1:])].id for text in prompt.passages]
        reply = prompt.format_ranking(*get_judge(topic, profile, seed).judge_window(window))
        self.passage_count += len(window)
        if self._simulates_latency:
            await asyncio.sleep(
                0.4 + 20e-6 * count_tokens(prompt.text) + 0.01 * count_tokens(reply)
            )
        return reply


class MemoizedCrossEncoder(Scorer):
    """The real cross-encoder's logits, computed once for all seeds of a query."""

    logits_by_query: dict[str, list[float]] = {}

    async def score(self, context, usage):
        if context.query not in self.logits_by_query:
            result = await load_cross_encoder().run(context)
            estimates = sorted(zip(result.order, result.relevance, strict=True))
            self.logits_by_query[context.query] = [logit(estimate) for _, estimate in estimates]
        return self.logits_by_query[context.query]


def run_llmrank(url: str, cases: list[Case], is_timed: bool, **options: Any) -> list[TimedOrder]:
    client, results = OpenAIClient("openai", "case0", Connection(url, context=128_000)), []
    cross_encoder = load_cross_encoder()  # loading blocks, which a stage must not do
    if "prefilter" in options:
        options["prefilter_model"] = cross_encoder if is_timed else MemoizedCrossEncoder()
    ranker = Reranker(client, passage_tokens=4096, **options)  # truncation must not save tokens
    for case_index, (topic, _, _) in enumerate(cases):
        client.model, start_time = f"case{case_index}", time.perf_counter()
        ranking = ranker.rerank(topic.query.text, topic.texts, top_k=10)
        results.append(([hit.index for hit in ranking], time.perf_counter() - start_time))
    return results


def run_peer(name: str, url: str, cases: list[Case], is_timed: bool) -> list[TimedOrder]:
    rows = [
        {"model": f"case{case_index}", "query": topic.query.text, "texts": topic.texts}
        for case_index, (topic, _, _) in enumerate(cases)
    ]
    with tempfile.TemporaryDirectory() as temporary_directory:
        cases_path = Path(temporary_directory, "cases.json")
        cases_path.write_text(json.dumps(rows))
        command = [
            PEERS_PYTHON,
            REPOSITORY_ROOT / "eval" / "peers" / "hosted.py",
            name,
            url,
            cases_path,
        ]
        process = subprocess.run(command, cwd=temporary_directory, capture_output=True, text=True)
        if process.returncode:
            raise SystemExit(process.stderr[-3000:])
        return json.loads(cases_path.with_suffix(".out").read_text())


SYSTEMS: dict[str, Callable[[str, list[Case], bool], list[TimedOrder]]] = {
    "llmrank": run_llmrank,
    "llmrank, groupwise": partial(run_llmrank, method="groupwise"),
    "llmrank, heats": partial(run_llmrank, method="heats"),
    "llmrank, prefilter=40": partial(run_llmrank, prefilter=40),
    "llmrank, effort=low": partial(run_llmrank, effort="low"),
    "llmrank, effort=high": partial(run_llmrank, effort="high"),
    "BlitzRank": partial(run_peer, "blitzrank"),
    "RankLLM, sliding": partial(run_peer, "rank-llm"),
}
if ARGS.systems:
    SYSTEMS = {name: run for name, run in SYSTEMS.items() if name.endswith(tuple(ARGS.systems))}
# The systems whose orders `run_simulation` reproduces without HTTP.
EQUIVALENT_STRATEGIES = {
    "llmrank": GradedHeats(),
    "llmrank, groupwise": GradedHeats(final=False),
    "llmrank, heats": Heats(),
    "llmrank, effort=low": GradedHeats(effort="low"),
    "llmrank, effort=high": GradedHeats(effort="high"),
    "RankLLM, sliding": Sliding(),
}


def run_over_http(
    system: str, cases: list[Case], is_timed: bool
) -> tuple[list[TimedOrder], list[float]]:
    """Return each case's result, and the mean calls, passages, input tokens and output tokens."""
    handler = JudgeHandler(cases, is_timed)
    with MockProviderServer(handler, keep_prompts=False) as server:
        results = SYSTEMS[system](server.url, cases, is_timed)
    totals = server.calls, handler.passage_count, server.input_tokens, server.output_tokens
    return results, [total / len(cases) for total in totals]


def benchmark_quality() -> None:
    def generate_rows(dataset: str) -> Iterator[list[object]]:
        baselines = [simulate_dataset(Sliding(), dataset, profile)[0] for profile in PROFILES]
        means = [f"{fmean(baseline):.4f}" for baseline in baselines]
        yield ["Sliding window (nDCG@10)", 9, 180, "", "", *means]
        cases = [
            (topic, profile, seed)
            for profile in PROFILES
            for topic in load_topics(dataset)
            for seed in range(ARGS.seeds)
        ]
        for system in (name for name in SYSTEMS if name not in EQUIVALENT_STRATEGIES):
            results, (call_count, *other_counts) = run_over_http(system, cases, is_timed=False)
            values = [
                compute_ndcg([topic.docids[index] for index in order], topic.grades)
                for (topic, _, _), (order, _) in zip(cases, results, strict=True)
            ]
            by_profile = np.reshape(values, (len(PROFILES), -1, ARGS.seeds)).mean(axis=2)
            usage_cells = [f"{call_count:.1f}", *(f"{count:,.0f}" for count in other_counts)]
            yield [system, *usage_cells, *map(format_paired_difference, by_profile, baselines)]

    header = ["System", "Calls", "Passages", "Input tokens", "Output tokens", *PROFILES]
    for dataset in DATASETS:
        title = f"{dataset}: nDCG@10 against the sliding window (simulated)"
        print_table(title, header, generate_rows(dataset))


def benchmark_latency() -> None:
    cases = [(topic, "medium", 0) for topic in load_topics("dl21")[: ARGS.timed_queries + 1]]

    def create_row(system: str) -> list[object]:
        results, (_, _, *token_counts) = run_over_http(system, cases, is_timed=True)
        if strategy := EQUIVALENT_STRATEGIES.get(system):
            for case, (order, _) in zip(cases, results, strict=True):
                expected = run_simulation(
                    strategy, Task(100, max_results=10), get_judge(*case), case[0].docids
                )
                assert order[:10] == expected.outcome.order[:10], f"{system} differs over HTTP"
        latencies = [seconds for _, seconds in results[1:]]  # the first query is a warm-up
        return [
            system,
            *(f"{value:.2f}" for value in (fmean(latencies), *np.percentile(latencies, [50, 90]))),
            *(f"{count:,.0f}" for count in token_counts),
        ]

    header = ["System", "Mean s", "p50", "p90", "Input tokens", "Output tokens"]
    print_table("Latency (simulated)", header, map(create_row, SYSTEMS))


# ---- Without HTTP


@cache
def pad_topic(topic: Topic, size: int) -> Topic:
    """Pad `topic` to `size` with irrelevant candidates, whose logits repeat its 50 lowest."""
    lowest_logits = sorted(topic.logits.values())[:50]
    padding = {f"pad{index}": lowest_logits[index % 50] for index in range(size - 100)}
    return replace(topic, logits=topic.logits | padding)


def apply_condition(topic: Topic, condition: str, seed: int) -> tuple[Topic, list[str]]:
    """Return the topic, and its document ids in the input order that `condition` describes."""
    docids = topic.docids
    if condition.endswith("candidates"):
        topic = pad_topic(topic, size := int(condition.split()[0]))
        padding = [docid for docid in topic.logits if docid.startswith("pad")]
        return topic, (docids + padding)[:size]
    if condition.startswith("best"):
        positions = range(2, 100, 5) if "fifth" in condition else next(Heats()(Task(100)))[2].items
        best = set(sorted(docids, key=lambda docid: -topic.grades.get(docid, 0))[:20])
        best_docids = (docid for docid in docids if docid in best)
        other_docids = (docid for docid in docids if docid not in best)
        return topic, [
            next(best_docids if position in positions else other_docids) for position in range(100)
        ]
    shuffled = random.Random(seed).sample(docids, len(docids))
    return topic, {"shuffled": shuffled, "reversed": docids[::-1]}.get(condition, docids)


@cache
def simulate_dataset(
    strategy: Strategy, dataset: str, profile: str, condition: str = ""
) -> tuple[list[float], str]:
    """Return nDCG@k or Kendall's tau by query, and the mean rounds, calls and passages as text."""
    top_k = int(condition[2:]) if condition.startswith("k=") else 10
    values_by_query, costs = [], []
    for original_topic in load_topics(dataset, "splade" if condition == "SPLADE" else "bm25"):
        values_by_seed = []
        for seed in range(2 if condition == "1000 candidates" else ARGS.seeds):
            topic, docids = apply_condition(original_topic, condition, seed)
            judge, task = (
                get_judge(topic, profile, seed),
                Task(len(docids), top_k, max_results=top_k),
            )
            if condition == "prefilter" and isinstance(strategy, GradedHeats):
                docids = sorted(docids, key=topic.logits.__getitem__, reverse=True)[:40]
                task = Task(40, top_k, [topic.logits[docid] for docid in docids], max_results=top_k)
            if condition == "tau" and isinstance(strategy, GradedHeats):  # as `label` does
                task = Task(100, 100, judge_all=True)
            result = run_simulation(strategy, task, judge, docids)
            order = [docids[index] for index in result.outcome.order]
            values_by_seed.append(
                kendalltau(range(100), [-judge.utility[docid] for docid in order]).statistic
                if condition == "tau"
                else compute_ndcg(order, topic.grades, top_k)
            )
            costs.append((result.round_count, result.call_count, result.passage_count))
        values_by_query.append(fmean(values_by_seed))
    return values_by_query, " / ".join(f"{mean:.4g}" for mean in np.mean(costs, axis=0).round(1))


COMPARISON_HEADER = ["Rounds / calls / passages", "The baseline's", *PROFILES]


def compare_strategies(
    strategy: Strategy, baseline: Strategy, condition: str = "", dataset: str = "dl21"
) -> list[str]:
    """Return the cells of `COMPARISON_HEADER` for `strategy` against `baseline`."""
    results, baseline_results = (
        {profile: simulate_dataset(system, dataset, profile, condition) for profile in PROFILES}
        for system in (strategy, baseline)
    )
    differences = [
        format_paired_difference(results[name][0], baseline_results[name][0]) for name in PROFILES
    ]
    return [results["medium"][1], baseline_results["medium"][1], *differences]


def benchmark_methods() -> None:
    comparisons = {
        "The default, against sliding": (GradedHeats(), Sliding()),
        "The default, against heats": (GradedHeats(), Heats()),
        "groupwise, against sliding": (GradedHeats(final=False), Sliding()),
        "heats, against sliding": (Heats(), Sliding()),
        "effort=low, against sliding": (GradedHeats(effort="low"), Sliding()),
        "effort=high, against two sliding passes": (GradedHeats(effort="high"), Sliding(passes=2)),
    }
    rows = (
        [name, dataset, *compare_strategies(*strategies, dataset=dataset)]
        for name, strategies in comparisons.items()
        for dataset in DATASETS
    )
    print_table("Difference in nDCG@10 (simulated)", ["Method", "Data", *COMPARISON_HEADER], rows)
    row = ["Difference", *compare_strategies(GradedHeats(), Sliding(), "prefilter")]
    title = "The default on MiniLM's best 40, against sliding on all (simulated)"
    print_table(title, ["", *COMPARISON_HEADER], [row])


def benchmark_others() -> None:
    rows = (
        [condition, *compare_strategies(Swiss(), Heapsort(), condition)]
        for condition in ("", "shuffled", "reversed")
    )
    print_table("Swiss against heapsort on DL21 (simulated)", ["Input", *COMPARISON_HEADER], rows)

    def create_tau_row(strategy: Strategy) -> list[object]:
        results = {name: simulate_dataset(strategy, "dl21", name, "tau") for name in PROFILES}
        means = [f"{fmean(values):.3f}" for values, _ in results.values()]
        return [strategy, results["medium"][1], *means]

    strategies = [Sliding(passes=2), GradedHeats()]
    strategies += [FullOrder(effort=effort) for effort in ("low", "medium", "high")]
    header = ["Strategy", COMPARISON_HEADER[0], *PROFILES]
    print_table("Kendall's tau on DL21 (simulated)", header, map(create_tau_row, strategies))


def benchmark_robustness() -> None:
    sizes = [f"{size} candidates" for size in (20, 50, 300, 1000)]
    cutoffs = [f"k={top_k}" for top_k in (1, 5, 20, 50)]
    periodic, adversarial = "best 20 at every fifth position", "best 20 forced into one window"
    conditions = ["shuffled", "reversed", "SPLADE", *sizes, *cutoffs, periodic, adversarial]
    header = ["Input", *COMPARISON_HEADER]
    rows = (
        [condition, *compare_strategies(GradedHeats(), Sliding(), condition)]
        for condition in conditions
    )
    print_table("The default against sliding on DL21, nDCG@k (simulated)", header, rows)
    row = [adversarial, *compare_strategies(GradedHeats(effort="high"), Sliding(), adversarial)]
    print_table("effort=high against sliding on DL21 (simulated)", header, [row])


def benchmark_overhead() -> None:
    class ZeroLatencyClient(Client):
        context = 128_000

        async def complete(self, request: Request) -> Reply:
            size, keep = request.permutation or request.grades
            ids = random.sample(range(1, size + 1), keep)
            answer = ids if request.permutation else {label: random.randint(3, 9) for label in ids}
            return Reply(json.dumps(answer), len(request.prompt) // 4, 40)

        def cost(self, *args):
            return pricing_client.cost(*args)

    def measure_cpu_milliseconds(size: int) -> float:
        topics = load_topics("dl21")[:30]
        inputs = [(topic.query.text, (topic.texts * 100)[:size]) for topic in topics]
        ranker.rerank(*inputs[0])
        start_time = time.process_time()
        for query, texts in inputs:
            ranker.rerank(query, texts, top_k=10)
        return 1000 * (time.process_time() - start_time) / len(inputs)

    pricing_client, ranker = OpenAIClient("openai", "gpt-6-luna"), Reranker(ZeroLatencyClient())
    rows = ([size, f"{measure_cpu_milliseconds(size):.1f}"] for size in (20, 100, 1000, 10_000))
    print_table(
        "llmrank's own CPU time, with a zero-latency client", ["Candidates", "ms per query"], rows
    )


if {"quality", "latency"} & set(ARGS.only):
    install_peers()
for part in ARGS.only:
    globals()[f"benchmark_{part}"]()
