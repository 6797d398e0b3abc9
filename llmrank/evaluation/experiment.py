"""The steps of a comparison: read the runs, pool the results, and score them."""

import logging
import re
from collections.abc import Mapping, Sequence
from math import inf

from llmrank.core.documents import Query
from llmrank.core.errors import InputError, check_count
from llmrank.core.ranking import Ranking
from llmrank.evaluation.grades import (
    MAX_MODEL_GRADE,
    Grades,
    normalize_whitespace,
    rekey_by_query_id,
)
from llmrank.evaluation.measures import Gain, check_gain, check_overlap, parse_cutoff, score_system
from llmrank.evaluation.results import ComparisonResults
from llmrank.evaluation.statistics import MIN_HUMAN_QUERY_COUNT
from llmrank.files.candidates import read_queries
from llmrank.files.ids import align_ids, match_id
from llmrank.files.pooling import (
    DEFAULT_POOL_DEPTH,
    Pool,
    SystemRun,
    TextStore,
    build_pool,
    read_system_run,
)
from llmrank.files.sources import Source
from llmrank.files.trec import Qrels, read_qrels
from llmrank.stages.base import Stage

INPUT_ORDER_NAME = "input order"

logger = logging.getLogger("llmrank")


class Experiment:
    """One comparison. The constructor validates every input, before any call is paid for.

    Args:
        systems: As in `compare`.
        qrels: As in `compare`.
        candidates: As in `compare`.
        measures: As in `compare`.
        gain: As in `compare`.
        baseline: As in `compare`.
        has_judge: Whether a judge will grade the pool.
        depth: As in `compare`.
        correct_bias: As in `compare`.
        queries: As in `compare`.
        corpus: As in `compare`.
        with_documents: Whether to keep the runs' document texts, for a judge or a report.

    Attributes:
        rerankers: The systems that are rerankers, by name. Their results go to `add_rankings`.
        candidates: The queries that they rank.
        human_qrels: The human grades of the queries that are scored, under those queries' ids.

    Raises:
        InputError: An argument or an input file is invalid.
    """

    def __init__(
        self,
        systems: Mapping[str, Stage | Source],
        qrels: Source | None,
        candidates: Source | None = None,
        *,
        measures: Sequence[str],
        gain: Gain = "linear",
        baseline: str | None = None,
        has_judge: bool = False,
        depth: int | None = None,
        correct_bias: bool = True,
        queries: Source | None = None,
        corpus: Source | None = None,
        with_documents: bool = True,
    ) -> None:
        if qrels is None and not has_judge:
            raise InputError("`qrels` is required when there is no `judge`")
        check_gain(gain)
        check_count("depth", 1 if depth is None else depth)
        self._measures = [measures] if isinstance(measures, str) else list(dict.fromkeys(measures))
        cutoffs = [parse_cutoff(measure) for measure in self._measures]
        if not cutoffs:
            raise InputError(f"`measures` must name at least one measure, not {measures!r}")
        self._depth = depth or max(filter(None, cutoffs), default=DEFAULT_POOL_DEPTH)
        self._gain, self._corpus = gain, corpus
        self._texts = TextStore(queries)
        self.human_qrels = {} if qrels is None else read_qrels(qrels)
        self.candidates = [] if candidates is None else self._read_candidates(candidates, has_judge)
        if candidates is not None:
            systems = {INPUT_ORDER_NAME: self.candidates, **systems}
        self.rerankers = {
            name: system for name, system in systems.items() if isinstance(system, Stage)
        }
        if self.rerankers and candidates is None:
            raise InputError(f"`candidates` is required for the rerankers {list(self.rerankers)}")
        self._baseline = baseline or next(iter(systems), "")
        if self._baseline not in systems:
            raise InputError(f"`baseline` must be one of {list(systems)}, not {self._baseline!r}")
        self._systems = {
            name: SystemRun({})
            if isinstance(system, Stage)
            else read_system_run(
                system, self._texts, with_documents and system is not self.candidates
            )
            for name, system in systems.items()
        }
        self._qids = self._select_qids(has_judge)
        self._check_runs(has_judge)
        has_human_sample = MIN_HUMAN_QUERY_COUNT <= len(self.human_qrels) < len(self._qids)
        self._corrects_bias = has_judge and correct_bias and has_human_sample
        if has_judge and self.rerankers:
            # This raises if a run lacks texts, before the rerankers are paid for.
            self.list_queries_to_grade()
        self._usage: dict[str, Mapping[str, float]] = {}
        for measure, cutoff in zip(self._measures, cutoffs, strict=True):
            if has_judge and (cutoff or inf) > self._depth:
                logger.warning("%s uses ungraded results below depth=%d", measure, self._depth)

    def add_rankings(
        self, name: str, rankings: Mapping[str, Ranking], usage: Mapping[str, float]
    ) -> None:
        """Set the `rankings` of the reranker `name`, by query id, and its `usage` per query."""
        self._systems[name] = read_system_run(rankings, TextStore(), with_documents=False)
        self._usage[name] = usage

    def list_queries_to_grade(self) -> list[Query]:
        """Return the queries with their pooled documents that have no human grade.

        The bias correction compares the judge with the qrels, so it includes graded documents too.

        Raises:
            InputError: A pooled query or document has no text, or has conflicting texts.
        """
        pool, excluded = self._build_pool(), {} if self._corrects_bias else self.human_qrels
        self._texts.load_missing_texts(pool, self._corpus)
        unjudged = {
            qid: [docid for docid in pool[qid] if docid not in excluded.get(qid, ())]
            for qid in pool
        }
        return self._texts.build_queries(
            {qid: docids for qid, docids in unjudged.items() if docids}
        )

    def compute_results(
        self,
        model_grades: Qrels | None = None,
        judge_name: str | None = None,
        max_model_grade: int = MAX_MODEL_GRADE,
    ) -> ComparisonResults:
        """Score every system.

        Args:
            model_grades: The judge's grades for `list_queries_to_grade()`, if there is a judge.
            judge_name: The name of the judge's model.
            max_model_grade: The top of the judge's scale.

        Returns:
            The scores, with the runs, grades and texts that they were computed from.

        Raises:
            InputError: A measure cannot be computed.
        """
        if model_grades is None and self._corpus is not None:
            self._texts.load_missing_texts(self._build_pool(), self._corpus)
        model_qrels = (
            {} if model_grades is None else {qid: model_grades.get(qid, {}) for qid in self._qids}
        )
        grades = Grades(self.human_qrels, model_qrels, judge_name, max_model_grade)
        return ComparisonResults(
            systems=self._systems,
            scores={
                name: score_system(grades.merged, system, self._measures, self._gain, name)
                for name, system in self._systems.items()
            },
            judge_scores={
                name: score_system(
                    grades.rescaled_model, system, self._measures, self._gain, name, quiet=True
                )
                for name, system in self._systems.items()
                if self._corrects_bias
            },
            baseline=self._baseline,
            grades=grades,
            texts=self._texts,
            depth=self._depth,
            pool={} if model_grades is None else self._build_pool(),
            usage=self._usage,
            self_judged=[
                name
                for name, system in self._systems.items()
                if judge_name and _mentions_model([name, *system.tags], judge_name)
            ],
        )

    def _read_candidates(self, candidates: Source, has_judge: bool) -> list[Query]:
        """Return the queries of `candidates` that can be scored, and store their texts."""
        queries = []
        judged_texts = set(map(normalize_whitespace, self.human_qrels))
        for query in read_queries(candidates):
            if (
                has_judge
                or match_id(query.id, self.human_qrels) in self.human_qrels
                or normalize_whitespace(query.text) in judged_texts
            ):
                self._texts.add_query(query)
                queries.append(query)
        if not queries:
            raise InputError("no query id of `candidates` is in the qrels")
        return queries

    def _select_qids(self, has_judge: bool) -> list[str]:
        """Return the ids of the queries to score, and restrict the human qrels to them."""
        self.human_qrels = rekey_by_query_id(self.human_qrels, self._texts.queries)
        for system in reversed(self._systems.values()):  # the first one's spelling prevails
            self.human_qrels = align_ids(self.human_qrels, system.run)
        for name, system in self._systems.items():  # two runs may spell one id differently
            if name != INPUT_ORDER_NAME and not has_judge:
                system.run = align_ids(system.run, self.human_qrels)
        if not (has_judge or self.candidates):
            return list(self.human_qrels)
        runs = [system.run for system in self._systems.values()]
        qids = dict.fromkeys(
            [query.id for query in self.candidates] or (qid for run in runs for qid in run)
        )
        common_qrels = {qid: self.human_qrels[qid] for qid in qids if qid in self.human_qrels}
        if self.human_qrels and not common_qrels:
            raise InputError("no query id of the runs is in the qrels")
        if len(common_qrels) < len(self.human_qrels):
            logger.warning(
                "using the %d of %d judged queries that have candidates",
                len(common_qrels),
                len(self.human_qrels),
            )
        if common_qrels:  # if no document id matched, every result would count as unjudged
            merged_run = {
                qid: {docid: 0.0 for run in runs for docid in run.get(qid, ())}
                for qid in common_qrels
            }
            check_overlap(common_qrels, merged_run, "the runs")
        self.human_qrels = common_qrels
        return list(qids if has_judge else common_qrels)

    def _check_runs(self, has_judge: bool) -> None:
        """Raise `InputError` if no query id of a run, or no document id, can get a grade."""
        candidate_run = self._systems[INPUT_ORDER_NAME].run if self.candidates else {}
        for name, system in self._systems.items():
            if name in self.rerankers:
                continue
            if has_judge:
                other_run = system.run
            else:  # a threshold may leave a run only candidates that the qrels lack
                other_run = {} if name == INPUT_ORDER_NAME else candidate_run
            known_docids = {
                qid: [*self.human_qrels.get(qid, ()), *other_run.get(qid, ())] for qid in self._qids
            }
            check_overlap(known_docids, system.run, name)

    def _build_pool(self) -> Pool:
        return build_pool(list(self._systems.values()), self._qids, self._depth)


def _mentions_model(system_names: Sequence[str], model_name: str) -> bool:
    """Return whether one of `system_names` contains `model_name`, ignoring its provider."""
    base_name = re.escape(model_name.split(":", 1)[-1].rsplit("/", 1)[-1])
    pattern = rf"(?<![a-z0-9]){base_name}(?![a-z0-9]|\.\d|-(mini|nano)\b)"
    return any(re.search(pattern, str(name), re.IGNORECASE) for name in system_names)
