"""`calibrate`: runs a reranker on judged queries, and fits its scores to their grades."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from llmrank.calibration.calibration import Calibration
from llmrank.calibration.curve import fit_curve
from llmrank.calibration.grades import GradeMapping, fit_grade_mapping
from llmrank.calibration.sample import Floats, Sample
from llmrank.core.documents import Query
from llmrank.core.errors import InputError, RerankError, check_count
from llmrank.core.ranking import Hit, Ranking
from llmrank.core.status import HitStatus, Status
from llmrank.evaluation.agreement import compute_grade_agreement
from llmrank.evaluation.experiment import Experiment
from llmrank.evaluation.grades import Grades, rescale_grade
from llmrank.evaluation.grading import Grader
from llmrank.evaluation.reranking import RerankerRuns
from llmrank.evaluation.score_probe import ScoreProbe
from llmrank.files.sources import Source
from llmrank.files.trec import Qrels
from llmrank.stages.base import Stage
from llmrank.stages.identity import compute_identity

MIN_QUERY_COUNT = 5
_ADVISED_QUERY_COUNT = 30
_MIN_QUERY_COUNT_BY_CLASS = 3  # with a relevant result, and with one that is not
_ORDER_ONLY_NOTE = (
    "This reranker only orders its results, so a probability is the share of relevant results at "
    "that rank. A threshold keeps the same number of results for every query, as top_k does, and "
    "cannot tell when nothing answers. For that, use a cross-encoder or a method that grades."
)

HitsByQuery = dict[str, list[Hit]]

logger = logging.getLogger("llmrank")


def calibrate(
    ranker: Stage,
    qrels: Source | None,
    candidates: Source,
    min_grade: int = 1,
    *,
    judge: Stage | None = None,
    top_k: int | None = None,
    skip_unjudged: bool = False,
    max_cost: float | None = None,
) -> Calibration:
    """Fit the scores of `ranker` to relevance judgments, by ranking each query once.

    Args:
        ranker: Any reranker. Its `instruction` and `fields` apply. Its threshold, time budget,
            fallback, context options and earlier calibration do not.
        qrels: Human grades. They may be None if there is a `judge`.
        candidates: A few dozen typical queries, each with its first stage's results.
        min_grade: The lowest grade that counts as relevant.
        judge: A reranker that grades the results for which `qrels` has no grade.
        top_k: Use only this many of each query's results, which makes a judge cheaper. By default,
            all are used.
        skip_unjudged: Leave out the results that have no grade. By default they count as not
            relevant, which is right for qrels that list only the relevant documents.
        max_cost: A hard limit in US dollars on the calls of `ranker` and `judge`. A run that it
            stops resumes with a higher limit.

    Returns:
        The calibration, which `Reranker(calibration=...)` applies. Printing it shows its report.

    Raises:
        InputError: An argument or an input file is invalid, there are fewer than five queries, or
            almost all results are relevant, or almost none.
        RerankError: `ranker` failed on too many queries, or a fallback replaced `judge`.
        BudgetError: The next call could exceed `max_cost`.
        JobError: `judge` failed on a query.
    """
    if not isinstance(ranker, Stage):
        raise InputError(f"`ranker` must be a Reranker, not {ranker!r:.60}")
    check_count("min_grade", min_grade)
    check_count("top_k", 1 if top_k is None else top_k)
    min_grade, top_k = int(min_grade), top_k and int(top_k)
    grader = None if judge is None else Grader(judge, max_cost=max_cost)
    probe = ScoreProbe(ranker, top_k)
    experiment = Experiment(
        {"ranker": probe}, qrels, candidates, measures=["nDCG@10"], has_judge=grader is not None
    )
    queries, grades = experiment.candidates, Grades(experiment.human_qrels, {}, None)
    if grader:
        grades = replace(grades, judge=grader.model_name, max_model_grade=grader.max_grade)
    _check_inputs(queries, grades, min_grade, skip_unjudged)
    runs = RerankerRuns({"calibration": probe}, queries, max_cost)
    identity = compute_identity(probe.warm_up(), probe.default_options)
    with runs.keep_results_on_error("calibration"):
        runs.rank_queries()
        hits_by_qid = _select_hits(runs.rankings["calibration"], probe, len(queries))
        if grader:
            pool = _list_unjudged(queries, hits_by_qid, grades.human)
            grades = replace(grades, model=grader.grade_pool(pool, runs.remaining_cost))
        sample = _build_sample(hits_by_qid, grades.merged, skip_unjudged)
        _check_sample(sample, min_grade)
    grade_mapping, grade_notes = _select_grade_mapping(
        sample, grades.max_grade, probe.grade_mapping
    )
    notes = [
        *([_ORDER_ONLY_NOTE] if probe.score_source == "rank" else []),
        *_describe_sample(sample, min_grade, len(queries) - len(hits_by_qid)),
        *_describe_grades(hits_by_qid, grades, min_grade, skip_unjudged),
        *grade_notes,
    ]
    return Calibration(
        identity,
        probe.score_source,
        min_grade,
        top_k,
        fit_curve(sample, min_grade),
        grade_mapping,
        sample,
        _predict_held_out(sample, min_grade),
        tuple(notes),
    )


def _check_inputs(
    queries: Sequence[Query], grades: Grades, min_grade: int, skip_unjudged: bool
) -> None:
    """Raise `InputError` for what would stop the fit whatever the rankings are."""
    if len(queries) < MIN_QUERY_COUNT:
        raise InputError(
            f"calibration needs at least {MIN_QUERY_COUNT} judged queries, and should have about "
            f"40, but `candidates` has {len(queries)}"
        )
    if min_grade > grades.max_grade:
        raise InputError(f"min_grade={min_grade} exceeds the highest grade, {grades.max_grade}")
    if grades.judge is None:
        default = None if skip_unjudged else 0
        _check_classes(
            (
                (query.id, grade >= min_grade)
                for query in queries
                for document in query.documents
                if (grade := grades.human.get(query.id, {}).get(document.id, default)) is not None
            ),
            min_grade,
        )


def _check_sample(sample: Sample, min_grade: int) -> None:
    _check_classes(zip(sample.query_indices, sample.grades >= min_grade, strict=True), min_grade)
    if np.ptp(sample.scores) == 0:
        raise InputError("`ranker` gave every result the same score, so there is nothing to fit")


def _check_classes(labels: Iterable[tuple[object, bool]], min_grade: int) -> None:
    """Raise `InputError` unless enough queries have each class in the (query, class) `labels`."""
    query_counts = Counter(is_relevant for _, is_relevant in set(labels))
    for is_relevant, relation in ((True, "at least"), (False, "below")):
        if query_counts[is_relevant] < _MIN_QUERY_COUNT_BY_CLASS:
            raise InputError(
                f"calibration needs relevant and irrelevant results, each in at least "
                f"{_MIN_QUERY_COUNT_BY_CLASS} queries, but {query_counts[is_relevant]} queries "
                f"have a result whose grade is {relation} min_grade={min_grade}"
            )


def _select_hits(
    rankings: Mapping[str, Ranking], probe: ScoreProbe, query_count: int
) -> HitsByQuery:
    """Return the hits of the `rankings` that are fit to calibrate on. Raises `RerankError`."""
    source = probe.sources and probe.score_source
    hits_by_qid = {
        qid: ranking[: probe.result_count]
        for qid, ranking in rankings.items()
        if ranking.status is Status.COMPLETE and probe.sources[ranking.query] == source
    }
    if len(hits_by_qid) < query_count:
        problems = (problem for ranking in rankings.values() for problem in ranking.problems)
        summary = f"`ranker` gave no complete ranking for {query_count - len(hits_by_qid):,} of "
        summary += ": ".join([f"{query_count:,} queries", *list(problems)[:1]])
        if len(hits_by_qid) < MIN_QUERY_COUNT:
            raise RerankError(f"too few queries are left to calibrate on, since {summary}")
        logger.warning("%s", summary)
    return hits_by_qid


def _has_score(hit: Hit) -> bool:
    return hit.relevance is not None and hit.status is not HitStatus.EMPTY


def _list_unjudged(queries: Sequence[Query], hits_by_qid: HitsByQuery, qrels: Qrels) -> list[Query]:
    """Return the `queries` with those of their scored hits that `qrels` lacks, in input order."""
    pool = []
    for query in queries:
        hits = filter(_has_score, hits_by_qid.get(query.id, ()))
        indices = sorted(hit.index for hit in hits if hit.id not in qrels.get(query.id, ()))
        pool.append(replace(query, documents=[query.documents[index] for index in indices]))
    return pool


def _build_sample(hits_by_qid: HitsByQuery, qrels: Qrels, skip_unjudged: bool) -> Sample:
    rows = [
        (query_index, rank, hit.relevance, max(qrels.get(qid, {}).get(hit.id, 0), 0))
        for query_index, (qid, hits) in enumerate(hits_by_qid.items())
        for rank, hit in enumerate(hits, 1)
        if _has_score(hit) and (not skip_unjudged or hit.id in qrels.get(qid, ()))
    ]
    query_indices, ranks, scores, grades = np.array(rows, dtype=float).reshape(-1, 4).T
    return Sample(query_indices.astype(int), ranks.astype(int), scores, grades.astype(int))


def _predict_held_out(sample: Sample, min_grade: int) -> Floats:
    probabilities = np.zeros(len(sample))
    for training_sample, mask in sample.iter_folds():
        curve = fit_curve(training_sample, min_grade)
        probabilities[mask] = curve.compute_probabilities(sample.scores[mask])
    return probabilities


def _select_grade_mapping(
    sample: Sample, max_grade: int, own_mapping: GradeMapping | None
) -> tuple[GradeMapping, list[str]]:
    """Return the mapping for labels, and a note on its agreement with the grades of `sample`.

    A judge keeps its `own_mapping`, scaled to `max_grade`, if a fitted one agrees no better.
    """
    fitted_mapping = fit_grade_mapping(sample, max_grade)
    if own_mapping is None:
        return fitted_mapping, []
    scale = (rescale_grade(g, max_grade, max(own_mapping.grades)) for g in own_mapping.grades)
    own_mapping = replace(own_mapping, grades=tuple(scale))
    own_counts, fitted_counts = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    for training_sample, mask in sample.iter_folds():
        fold_mapping = fit_grade_mapping(training_sample, max_grade)
        for score, grade in zip(sample.scores[mask], sample.grades[mask].tolist(), strict=True):
            own_counts[own_mapping.get_grade(score), grade] += 1
            fitted_counts[fold_mapping.get_grade(score), grade] += 1
    own, fitted = map(compute_grade_agreement, (own_counts, fitted_counts))
    is_better = fitted["kappa"] > own["kappa"]
    note = (
        f"As a judge, its own grades match {own['exact']:.0%} of these (kappa {own['kappa']:.2f}), "
        f"and fitted grades match {fitted['exact']:.0%} (kappa {fitted['kappa']:.2f}). Labels and "
        f"comparisons use {'the fitted grades' if is_better else 'its own grades'}, from 0 to "
        f"{max_grade}."
    )
    return fitted_mapping if is_better else own_mapping, [note]


def _describe_sample(sample: Sample, min_grade: int, failed_count: int) -> Iterator[str]:
    if sample.query_count < _ADVISED_QUERY_COUNT:
        yield f"{sample.query_count} queries are few for a reliable threshold: use about 40."
    if failed_count:
        yield f"{failed_count:,} queries were left out, as their rankings failed or were degraded."
    is_relevant = sample.grades >= min_grade
    if sample.scores[is_relevant].mean() <= sample.scores[~is_relevant].mean():
        yield "Relevant results score no higher than the others, so no threshold is useful."


def _describe_grades(
    hits_by_qid: HitsByQuery, grades: Grades, min_grade: int, skip_unjudged: bool
) -> Iterator[str]:
    if grades.provenance:
        yield f"The grades are {grades.provenance}. The intervals do not allow for its bias."
    graded_hits = [
        (hit, grades.merged.get(qid, {}).get(hit.id))
        for qid, hits in hits_by_qid.items()
        for hit in hits
    ]
    if unjudged_count := sum(grade is None and _has_score(hit) for hit, grade in graded_hits):
        treatment = (
            "were left out."
            if skip_unjudged
            else "count as not relevant. If some are relevant, the probabilities are too low."
        )
        yield f"{unjudged_count:,} results have no grade, and {treatment}"
    if lost_count := sum(
        (grade or 0) >= min_grade and not _has_score(hit) for hit, grade in graded_hits
    ):
        yield (
            f"{lost_count:,} relevant results have no score, as after a prefilter. They pass no "
            "threshold, and recall does not count them."
        )
    if any(hit.weight < 1 for hit, _ in graded_hits):
        yield "The table ignores Boost's weights below 1, which make a threshold stricter."
