"""Scoring a run against qrels, with ir-measures."""

import ast
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from math import inf
from statistics import fmean
from typing import TYPE_CHECKING, Literal, cast

from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.evaluation.exponential import MIN_ERR_SCALE, compute_err, compute_exponential_ndcg
from llmrank.evaluation.grades import get_max_grade, rekey_by_query_id
from llmrank.files.ids import align_ids
from llmrank.files.pooling import SystemRun, TextStore, read_system_run
from llmrank.files.sources import Source, get_source_name
from llmrank.files.trec import Qrels, Run, read_qrels

if TYPE_CHECKING:
    from ir_measures import Measure

Gain = Literal["linear", "exponential"]
DEFAULT_MEASURES = ("nDCG@10", "AP", "RR@10", "P@10", "R@100", "Judged@10")
_UNBOUNDED_MEASURE_NAMES = ("NumRel", "NumRet", "BPM")
_MEASURE_PATTERN = re.compile(
    r"(?P<name>\w+)\s*(\((?P<options>[^()]*)\))?\s*(@\s*(?P<cutoff>[\d.]+))?"
)

logger = logging.getLogger("llmrank")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Mapping[str, float]):
    """A mapping from each measure's name to its mean over the judged queries.

    Attributes:
        by_query: The values by measure and then by query id.
        gain: The gain that nDCG used.
        missing: The ids of the judged queries that the run lacks. They score 0, as does a query
            with an empty list of results, which is not missing.
        degraded: The ids of the judged queries that the run marks as degraded.
    """

    by_query: dict[str, dict[str, float]]
    gain: Gain
    missing: list[str]
    degraded: list[str] = field(default_factory=list)

    def __getitem__(self, measure: str) -> float:
        return fmean(self.by_query[measure].values())

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_query)

    def __len__(self) -> int:
        return len(self.by_query)

    def __repr__(self) -> str:
        means = ", ".join(f"{name} {value:.4f}" for name, value in self.items())
        counts = f"{len(self.missing)} queries missing, {len(self.degraded)} degraded"
        return f"Evaluation({means}; {self.gain} gain, {counts})"


def evaluate(
    qrels: Source, run: Source, measures: Sequence[str] = DEFAULT_MEASURES, gain: Gain = "linear"
) -> Evaluation:
    """Score one run against relevance judgments.

    Args:
        qrels: The judgments, in any format that `read_qrels` accepts.
        run: A file, a table, or a mapping from query ids to rankings, scores or lists of ids.
        measures: ir-measures names, such as "nDCG@10" or "AP(rel=2)".
        gain: nDCG's gain: the grade if "linear", as in trec_eval, or 2^grade - 1 if "exponential".

    Returns:
        The mean of each measure, with the per-query values and the missing and degraded queries.

    Raises:
        InputError: An argument is invalid, or `run` has no query id or no document id in `qrels`.
    """
    grades, texts = read_qrels(qrels), TextStore()
    system = read_system_run(run, texts, with_documents=False)
    grades, run_name = rekey_by_query_id(grades, texts.queries), get_source_name(run)
    grades = align_ids(grades, system.run)
    check_overlap(grades, system.run, run_name)
    return score_system(grades, system, measures, gain, run_name)


def score_system(
    qrels: Qrels,
    system: SystemRun,
    measures: Sequence[str],
    gain: Gain,
    run_name: str,
    quiet: bool = False,
) -> Evaluation:
    """Score a run that is already in memory.

    Args:
        qrels: Grades by query id and document id.
        system: The run, with its degraded queries.
        measures: As in `evaluate`.
        gain: As in `evaluate`.
        run_name: The name of the run in warnings.
        quiet: Whether to omit the warnings about degraded and missing queries.

    Returns:
        The values of `measures` for every query of `qrels`.

    Raises:
        InputError: `gain` or a measure is invalid.
    """
    check_gain(gain)
    nonempty_qrels = {qid: grades for qid, grades in qrels.items() if grades}
    docids_by_qid = {
        qid: system.get_top_docids(qid) for qid in nonempty_qrels if system.run.get(qid)
    }
    by_query: dict[str, dict[str, float]] = {}
    for measure_name in [measures] if isinstance(measures, str) else measures:
        with _parse_measure(measure_name) as measure:
            values = _compute_measure(measure, gain, nonempty_qrels, docids_by_qid)
            by_query[measure_name] = dict.fromkeys(qrels, 0.0) | values
    degraded_qids = [qid for qid in qrels if qid in system.degraded]
    missing_qids = [qid for qid in qrels if qid not in system.run]
    if degraded_qids and not quiet:
        logger.warning(
            "%s: %d of %d queries are degraded, by failed judgments or a fallback: %s",
            run_name,
            len(degraded_qids),
            len(qrels),
            _format_qids(degraded_qids),
        )
    if missing_qids and not quiet:
        logger.warning(
            "%s: %d judged queries are missing, and count as 0: %s",
            run_name,
            len(missing_qids),
            _format_qids(missing_qids),
        )
    return Evaluation(by_query, gain, missing_qids, degraded_qids)


def check_gain(gain: str) -> None:
    """Raise `InputError` unless `gain` is "linear" or "exponential"."""
    if gain not in ("linear", "exponential"):
        raise InputError(f"`gain` must be 'linear' or 'exponential', not {gain!r}")


def check_overlap(qrels: Mapping[str, Collection[str]], run: Run, run_name: str) -> None:
    """Raise `InputError`, naming `run_name`, if `run` has no query or no document in `qrels`."""
    if not run:
        raise InputError(f"{run_name} contains no results")
    if qrels.keys().isdisjoint(run):
        raise InputError(
            f"no query id of {run_name} is in the qrels: for example, "
            f"the run has {next(iter(run))!r} and the qrels have {next(iter(qrels))!r}"
        )
    judged_docids = {docid for grades in qrels.values() for docid in grades}
    if any(run.values()) and all(map(judged_docids.isdisjoint, run.values())):
        raise InputError(
            f"no document id of {run_name} is in the qrels: for example, "
            f"the run has {next(chain(*run.values()))!r} "
            f"and the qrels have {min(judged_docids, default=None)!r}"
        )


def parse_cutoff(measure_name: str) -> int | None:
    """Return the rank cutoff of `measure_name`, or None. Raises `InputError` if it is invalid."""
    with _parse_measure(measure_name) as measure:
        return cast(int | None, measure.params.get("cutoff"))


def get_max_value(measure_name: str) -> float:
    """Return the highest value of `measure_name`: 1, or infinity if it is a count or a total."""
    with _parse_measure(measure_name) as measure:
        return inf if measure.NAME in _UNBOUNDED_MEASURE_NAMES else 1.0


def _compute_measure(
    measure: "Measure", gain: Gain, qrels: Qrels, docids_by_qid: Mapping[str, list[str]]
) -> dict[str, float]:
    """Return `measure` by query id. Every query of `docids_by_qid` has results and grades."""
    cutoff = measure.params.get("cutoff")
    if measure.NAME == "ERR":
        max_grade = max(get_max_grade(qrels), MIN_ERR_SCALE)
        return {
            qid: compute_err(docids, qrels[qid], cutoff, max_grade)
            for qid, docids in docids_by_qid.items()
        }
    if (
        measure.NAME == "nDCG"
        and "gains" not in measure.params
        and (gain == "exponential" or measure["dcg"] == "exp-log2")
    ):
        is_judged_only = measure["judged_only"]
        return {
            qid: compute_exponential_ndcg(
                [docid for docid in docids if docid in qrels[qid]] if is_judged_only else docids,
                qrels[qid],
                cutoff,
            )
            for qid, docids in docids_by_qid.items()
        }
    run = {  # distinct scores, so that all ir-measures backends agree on the order
        qid: dict(zip(reversed(docids), count(0.0), strict=False))
        for qid, docids in docids_by_qid.items()
    }
    return {metric.query_id: metric.value for metric in measure.iter_calc(qrels, run)}


@contextmanager
def _parse_measure(measure_name: str) -> Iterator["Measure"]:
    """Yield the measure, and convert errors in parsing it or in the block to `InputError`.

    ir-measures' own parser fails on Python 3.14 and later.
    """
    require_extra("evaluate", "ir_measures")
    from ir_measures.measures import registry

    try:
        match = _MEASURE_PATTERN.fullmatch(str(measure_name).strip())
        if not match or match["name"] not in registry:
            raise ValueError("expected an ir-measures name, such as nDCG@10 or AP(rel=2)")
        call = cast(ast.Call, ast.parse(f"dict({match['options'] or ''})", mode="eval").body)
        if call.args:
            raise ValueError("its options must be keyword arguments, as in AP(rel=2)")
        options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        measure = registry[match["name"]](**options)
        if match["cutoff"]:
            measure = measure @ ast.literal_eval(match["cutoff"])
        if measure.params.get("cutoff", 1) < 1:
            raise ValueError("its cutoff must be at least 1")
        measure.validate_params()
        yield measure
    except (SyntaxError, ValueError, AssertionError, KeyError, TypeError) as error:
        raise InputError(f"cannot compute the measure {measure_name!r}: {error!s:.200}") from None


def _format_qids(qids: list[str]) -> str:
    return ", ".join(qids[:5]) + (", ..." if qids[5:] else "")
