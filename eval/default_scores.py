"""The scores of the local default's models on the benchmark sets, cached by query and passage."""

import hashlib
import json
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from eval.testbeds import load_testbed
from llmrank import Query
from llmrank.core.context import QueryContext
from llmrank.core.environment import get_cache_directory
from llmrank.core.loop import run_blocking
from llmrank.core.usage import Usage
from llmrank.files.trec import Qrels
from llmrank.stages.default import LocalDefault
from llmrank.stages.default_formula import SHIPPED_PARAMETERS, Signals

DEFAULT_SCORES_PATH = get_cache_directory() / "default-scores.jsonl"
DATASETS = [
    *("dl19", "dl21", "dl23", "noveleval", "antique", "cranfield", "scifact", "cosqa", "esci"),
    *("acord", "locomo", "xquad-en", "arguana", "books", "relic", "trials"),
    *("cmrc-zh", "xquad-de", "xquad-ru"),
]

_ScoreFunction = Callable[[QueryContext, Usage], Awaitable[Sequence[float]]]


def sample_queries(data_directory: Path, dataset: str, count: int) -> tuple[list[Query], Qrels]:
    """Return a seeded sample of `count` queries that have a relevant document, and their qrels.

    `dataset` is NAME or NAME:FIRST_STAGE. Empty candidates, which no model scores, are left out.
    """
    name, _, first_stage = dataset.partition(":")
    queries, qrels = load_testbed(data_directory, name, first_stage or "bm25", range(10_000))
    queries = [query for query in queries if any(grade > 0 for grade in qrels[query.id].values())]
    random.Random(0).shuffle(queries)
    is_tool = name.startswith("tools")  # these files hold the definitions as rendered text
    return [
        replace(
            q, documents=[replace(d, is_tool=is_tool) for d in q.documents if d.passage.strip()]
        )
        for q in queries[:count]
    ], qrels


class RawScorer:
    """Runs the local default, and caches its models' scores in the JSONL file `cache_path`."""

    def __init__(self, cache_path: Path) -> None:
        stage = self._stage = LocalDefault(screen=True).warm_up()
        self._fingerprint = stage.get_fingerprint().to_json()  # it names the checkpoints
        self._cache_path = cache_path
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        lines = cache_path.read_text().splitlines() if cache_path.exists() else []
        self._scores = dict(map(json.loads, lines))
        for scorer in (*stage.get_child_stages(), stage.multilingual_pass):
            models = scorer.get_child_stages()
            for model, name in zip(models, scorer.signal_names, strict=True):
                score = partial(self._get_scores, name, model.score_without_checks)
                model.score_without_checks = score

    def score_query(self, query: Query, ranks_all: bool = False) -> Signals:
        """Return the signals of `query`, with no screening if `ranks_all`.

        The shipped parameters select the second pass's input.
        """
        context = self._stage.create_submission(query.text, query.documents).context
        return run_blocking(self._stage.collect_signals(replace(context, ranks_all=ranks_all)))[1]

    async def _get_scores(
        self, name: str, score: _ScoreFunction, context: QueryContext, usage: Usage
    ) -> list[float]:
        keys = [self._compute_key(name, context.query, doc.passage) for doc in context.documents]
        if missing := [index for index, key in enumerate(keys) if key not in self._scores]:
            scores = await score(context.select_documents(missing), usage)
            entries = {keys[index]: float(s) for index, s in zip(missing, scores, strict=True)}
            self._scores |= entries
            with self._cache_path.open("a") as cache_file:
                cache_file.writelines(json.dumps(entry) + "\n" for entry in entries.items())
        return [self._scores[key] for key in keys]

    def _compute_key(self, signal_name: str, query: str, passage: str) -> str:
        texts = json.dumps([self._fingerprint, signal_name, query, passage])
        return hashlib.sha256(texts.encode()).hexdigest()[:24]


def load_default_rankings(
    data_directory: Path, dataset: str, scores_path: Path, max_queries: int
) -> dict[str, list[tuple[str, float]]]:
    """Return `Reranker()`'s document ids and estimates, best first, for a sample of queries."""
    scorer, rankings = RawScorer(scores_path), {}
    for query in sample_queries(data_directory, dataset, max_queries)[0]:
        signals = scorer.score_query(query)
        estimates = SHIPPED_PARAMETERS.compute_estimates(signals)
        order = SHIPPED_PARAMETERS.compute_order(signals, is_banded=True)
        rankings[query.id] = [(query.documents[i].id, float(estimates[i])) for i in order]
    return rankings
