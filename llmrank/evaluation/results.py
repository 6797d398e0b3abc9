"""The results of a comparison: each system's statistics, and the data behind them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmrank.evaluation.grades import Grades
from llmrank.evaluation.measures import Evaluation, get_max_value
from llmrank.evaluation.statistics import (
    MeanEstimate,
    PerQueryValues,
    apply_holm_correction,
    compute_ppi_weight,
    estimate_mean,
    estimate_ppi_mean,
)
from llmrank.files.pooling import Pool, SystemRun, TextStore
from llmrank.files.trec import Qrels

ResultRow = dict[str, float | int | str]  # by the column names of `compare`


@dataclass(frozen=True, repr=False)
class ComparisonResults:
    """The scores of a comparison. Its statistics are computed for the first measure.

    Attributes:
        systems: The runs, by system name.
        scores: Each system's scores under the merged grades.
        judge_scores: Each system's scores under the judge's grades alone. It is empty unless the
            judge's bias is corrected.
        baseline: The name of the system that the others are tested against.
        grades: The human grades and the judge's.
        texts: The query and document texts.
        depth: The number of results pooled from each system.
        pool: The pooled document ids. It is empty without a judge.
        usage: The mean usage per query of each system that is a reranker.
        self_judged: The names of the systems that use the judge's model.
    """

    systems: Mapping[str, SystemRun]
    scores: Mapping[str, Evaluation]
    judge_scores: Mapping[str, Evaluation]
    baseline: str
    grades: Grades
    texts: TextStore
    depth: int
    pool: Pool
    usage: Mapping[str, Mapping[str, float]]
    self_judged: Sequence[str]

    @property
    def measures(self) -> list[str]:
        """The names of the measures."""
        return list(self.scores[self.baseline])

    @property
    def qids(self) -> list[str]:
        """The ids of the scored queries."""
        return list(self.get_per_query_values(self.baseline))

    def count_ungraded(self, qrels: Qrels) -> int:
        """Return how many pooled results of the queries in `qrels` have no grade there."""
        return sum(docid not in qrels[qid] for qid in qrels for docid in self.pool.get(qid, ()))

    def get_per_query_values(self, system: str) -> dict[str, float]:
        """Return the first measure of `system`, by query id."""
        return self.scores[system].by_query[self.measures[0]]

    def get_per_query_deltas(self, system: str) -> dict[str, float]:
        """Return the first measure of `system` minus the baseline's, by query id."""
        values, baseline_values = map(self.get_per_query_values, (system, self.baseline))
        return {qid: round(values[qid] - baseline_values[qid], 12) for qid in values}

    @cached_property
    def rows(self) -> dict[str, ResultRow]:
        """The row of `compare` for each system."""
        first_measure = self.measures[0]
        differences = {
            name: self._estimate_measure(first_measure, name, self.baseline)
            for name in self.systems
            if name != self.baseline
        }
        p_values = apply_holm_correction(
            {name: difference.p_value for name, difference in differences.items()}
        )
        rows = {}
        for name in self.systems:
            estimate, scores = self._estimate_measure(first_measure, name), self.scores[name]
            row: ResultRow = {
                **{
                    measure: _clip_value(self._estimate_measure(measure, name).mean, measure)
                    for measure in scores
                },
                "low": _clip_value(estimate.mean - estimate.margin, first_measure),
                "high": _clip_value(estimate.mean + estimate.margin, first_measure),
            }
            if name != self.baseline:
                deltas = self.get_per_query_deltas(name).values()
                row |= {
                    "difference": differences[name].mean,
                    "margin": differences[name].margin,
                    "p": p_values[name],
                    "wins": sum(delta > 0 for delta in deltas),
                    "losses": sum(delta < 0 for delta in deltas),
                }
            row |= {"missing": len(scores.missing), "degraded": len(scores.degraded)}
            row |= self.usage.get(name, {})
            if self.grades.provenance:
                row |= {"is_judge": name in self.self_judged, "grades": self.grades.provenance}
            rows[name] = row
        return rows

    def iter_notes(self) -> Iterator[str]:
        """Yield the caveats about a judge's grades, as sentences for the user."""
        grades, human_query_count = self.grades, len(self.grades.human)
        if grades.judge is None:
            return
        yield (
            f"{grades.model_grade_count:,} grades are model-labelled by {grades.judge}, over the "
            f"top {self.depth} results of every system."
            + (" They apply only to documents that the qrels lack." if human_query_count else "")
        )
        if grades.max_grade != grades.max_model_grade:
            yield (
                f"The judge's grades from 0 to {grades.max_model_grade} were scaled to the qrels' "
                f"0 to {grades.max_grade}."
            )
        if self.judge_scores:
            yield (
                "Means and intervals are corrected for the judge's bias by the "
                f"{human_query_count:,} of {len(self.qids):,} queries that are in the qrels, which "
                "are assumed to be a random sample."
            )
            if unjudged_count := self.count_ungraded(grades.human):
                yield (
                    f"In those queries, {unjudged_count:,} of "
                    f"{sum(len(self.pool[qid]) for qid in grades.human):,} results have no human "
                    "grade, and the judge's bias on them is not corrected."
                )
        elif human_query_count < len(self.qids):
            yield "The intervals account for the sampling of queries, but not for the judge's bias."
        for name in self.self_judged:
            yield f"{name} is also the judge, and a judge tends to favour its own rankings."

    def _estimate_measure(
        self, measure: str, system: str, baseline: str | None = None
    ) -> MeanEstimate:
        """Estimate the mean `measure` of `system`, or its paired difference from `baseline`."""
        samples = self._get_samples(measure, system)
        if baseline is not None:
            sample_pairs = zip(samples, self._get_samples(measure, baseline), strict=True)
            samples = [
                (values - baseline_values).round(12) for values, baseline_values in sample_pairs
            ]
        if not self.judge_scores:
            return estimate_mean(*samples)
        labeled_human, labeled_judge, unlabeled_judge = samples
        return estimate_ppi_mean(
            labeled_human, labeled_judge, unlabeled_judge, self._ppi_weights[measure]
        )

    def _get_samples(self, measure: str, system: str) -> list[PerQueryValues]:
        """Return the array for `estimate_mean`, or the three arrays for `estimate_ppi_mean`."""
        values = np.array(list(self.scores[system].by_query[measure].values()))
        if not self.judge_scores:
            return [values]
        judge_values = np.array(
            [self.judge_scores[system].by_query[measure][qid] for qid in self.qids]
        )
        is_labeled = np.array([qid in self.grades.human for qid in self.qids])
        return [values[is_labeled], judge_values[is_labeled], judge_values[~is_labeled]]

    @cached_property
    def _ppi_weights(self) -> dict[str, float]:
        return {
            measure: compute_ppi_weight(self._get_samples(measure, name) for name in self.systems)
            for measure in self.measures
        }


def _clip_value(value: float, measure: str) -> float:
    """Return `value` within the range of `measure`, which an estimate can exceed."""
    return float(np.clip(value, 0, get_max_value(measure)))
