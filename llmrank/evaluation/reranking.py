"""Running the rerankers of a comparison under one cost cap, and measuring what a query costs."""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from math import nan
from pathlib import Path

from llmrank.backends.cached_embedder import clear_embedding_caches
from llmrank.core.context import AnswerStore, JobScope
from llmrank.core.documents import Query
from llmrank.core.environment import get_cache_directory
from llmrank.core.errors import BudgetError, FatalError, RerankError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.loop import run_blocking
from llmrank.core.ranking import Ranking
from llmrank.core.usage import Usage
from llmrank.jobs.runner import check_max_cost
from llmrank.jobs.state import JobState
from llmrank.middleware.budget import CostLimiter
from llmrank.stages.base import Stage


class RerankerRuns:
    """The rankings of several rerankers for the same queries.

    Under a `max_cost`, each reranker's answers and spending are stored beside the answer cache
    until the task finishes. So a comparison that stopped resumes, and pays for no answer twice.

    Args:
        rerankers: The rerankers, by name.
        queries: The queries with their candidates.
        max_cost: A hard limit in US dollars on all their calls, over all interrupted runs.

    Attributes:
        rankings: The results so far, by reranker name and query id. A failed query has none.
        usage: The mean usage per query of each finished reranker, by column of `compare`.
        remaining_cost: What `rank_queries` left of `max_cost`.

    Raises:
        InputError: `max_cost` is invalid, or a model has no known price.
    """

    def __init__(
        self, rerankers: Mapping[str, Stage], queries: Sequence[Query], max_cost: float | None
    ) -> None:
        self._rerankers, self._queries, self._max_cost = rerankers, queries, max_cost
        self.rankings: dict[str, dict[str, Ranking]] = {}
        self.usage: dict[str, dict[str, float]] = {}
        self.remaining_cost = max_cost
        check_max_cost(
            max_cost, [client for stage in rerankers.values() for client in stage.get_clients()]
        )
        self._directories = {
            name: _get_state_directory(name, reranker, queries)
            for name, reranker in rerankers.items()
            if reranker.get_clients()
        }

    def rank_queries(self) -> None:
        """Rank the queries with each reranker, one at a time, and fill the attributes.

        Raises:
            BudgetError: The next call could exceed `max_cost`.
            RerankError: A reranker failed on every query, or raised a `FatalError`.
        """
        with ExitStack() as resources:
            states = {
                name: resources.enter_context(closing(JobState(directory, exclusive=False)))
                for name, directory in self._directories.items()
                if self._max_cost is not None or directory.exists()
            }
            for name in self._rerankers:
                scope = JobScope()
                if state := states.get(name):
                    others = [other for other in states.values() if other is not state]
                    state.ledger.max_cost = self._compute_remaining_cost(others)
                    scope = JobScope(_EarlierAnswers(state.answers), CostLimiter(state.ledger))
                self._run_reranker(name, scope)
            self.remaining_cost = self._compute_remaining_cost(list(states.values()))

    @contextmanager
    def keep_results_on_error(self, task_name: str) -> Iterator[None]:
        """Enclose all the paid steps of the task `task_name`, and then delete the stored state.

        After an error the state stays, and the error's `systems` attribute holds the rankings.
        """
        try:
            yield
        except BaseException as error:  # Ctrl-C included: paid results are not discarded
            vars(error)["systems"] = self.rankings
            if isinstance(error, BudgetError) and self._max_cost is not None:
                # it names only the part of the cap that was left
                error.args = (
                    f"the next call could take the {task_name} past its cap of "
                    f"${self._max_cost:g}. Raise max_cost and run it again to resume",
                )
            raise
        for directory in self._directories.values():
            shutil.rmtree(directory, ignore_errors=True)

    def _compute_remaining_cost(self, states: Sequence[JobState]) -> float | None:
        if self._max_cost is None:
            return None
        return max(self._max_cost - sum(state.ledger.total_cost or 0.0 for state in states), 0.0)

    def _run_reranker(self, name: str, scope: JobScope) -> None:
        reranker = self._rerankers[name].warm_up()
        clear_embedding_caches()  # another system's embeddings would shorten this one's latency
        rankings = self.rankings[name] = {}
        errors, start_time = [], time.perf_counter()
        for query in self._queries:
            submission = reranker.create_query_submission(query, job=scope)
            # It is interactive, so that its latency is that of `rerank`.
            context = submission.context.replace_policy(is_interactive=True, is_evaluation=True)
            try:
                rankings[query.id] = run_blocking(
                    reranker.execute_submission(replace(submission, context=context))
                )
            except FatalError:
                raise
            except RerankError as error:
                errors.append(error)
        seconds = time.perf_counter() - start_time
        if not rankings:
            raise errors[0]
        failed_rankings = [error.ranking for error in errors if error.ranking is not None]
        usage = sum((ranking.usage for ranking in [*rankings.values(), *failed_rankings]), Usage())
        uncached_usage = usage + scope.reused_usage
        totals = {
            "calls": usage.calls,
            "cached": usage.cached,
            "tokens": uncached_usage.input_tokens + uncached_usage.output_tokens,
            "cost": nan if uncached_usage.cost is None else uncached_usage.cost,
            "seconds": nan if scope.reused_usage.calls else seconds,
        }
        self.usage[name] = {column: total / len(self._queries) for column, total in totals.items()}


class _EarlierAnswers:
    """An `AnswerStore` that writes to `store`, and serves only what earlier runs wrote to it.

    A reranker without a cache then makes the same calls with a `max_cost` as without one.
    """

    def __init__(self, store: AnswerStore) -> None:
        self._store, self._new_keys = store, set[str]()

    def get(self, key: str) -> str | None:
        return None if key in self._new_keys else self._store.get(key)

    def put(self, key: str, model: str, answer: str) -> None:
        self._new_keys.add(key)
        self._store.put(key, model, answer)


def _get_state_directory(name: str, reranker: Stage, queries: Sequence[Query]) -> Path:
    models = [pipeline.client.name for pipeline in reranker.get_clients()]
    fingerprint = Fingerprint(
        "compared-system",
        {"name": str(name), "models": models, "queries": [query.text for query in queries]},
    )
    return get_cache_directory() / "grading" / f"{fingerprint.compute_digest()[:24]}.job"
