"""Agreement between a model's labels and human grades."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from llmrank.core.errors import InputError
from llmrank.evaluation.grades import (
    MAX_MODEL_GRADE,
    get_max_grade,
    normalize_whitespace,
    rescale_grade,
)
from llmrank.evaluation.measures import check_overlap, score_system
from llmrank.files.ids import align_ids, match_id
from llmrank.files.labels import read_latest_labels
from llmrank.files.pooling import SystemRun
from llmrank.files.sources import Source
from llmrank.files.trec import Qrels, read_qrels


@dataclass(frozen=True)
class LabelComparison:
    """The human grade and the model's label for one query-document pair.

    Attributes:
        qid: The query id.
        docid: The document id.
        human: The grade in the qrels. A negative grade counts as 0.
        grade: The model's grade, or None if its labels are only an ordering.
        max_grade: The maximum of the model's grade scale.
        rank: The document's rank in the model's order, from 1.
        score: The model's score, from 0 to 1.
        query: The query text.
        text: The document text.
    """

    qid: str
    docid: str
    human: int
    grade: int | None
    max_grade: int
    rank: int
    score: float
    query: str
    text: str


def agreement(labels: Source, qrels: Source) -> dict[str, float]:
    """Measure how well `labels` agree with `qrels`, on the pairs that both cover.

    Args:
        labels: The output of `label`.
        qrels: Human grades, keyed by query id or by query text.

    Returns:
        `queries`, the number of common queries; the labels' `nDCG@10`; and `pairs`, the fraction of
        document pairs with different human grades that the labels order correctly. Graded labels
        add `exact`, the fraction of equal grades, and Cohen's `kappa`, both on the scale of
        `qrels`. A statistic that is undefined is omitted.

    Raises:
        InputError: An input is invalid, or the inputs have no query or no document in common.
    """
    human_qrels = read_qrels(qrels)
    max_human_grade, run, common_qrels = get_max_grade(human_qrels), {}, {}
    concordant_total = pair_total = 0
    grade_counts: Counter[tuple[int, int]] = Counter()
    for qid, scores, human_grades, comparisons in _join_labels(labels, human_qrels):
        run[qid], common_qrels[qid] = scores, human_grades
        concordant_count, pair_count = count_descending_pairs(pair.human for pair in comparisons)
        concordant_total, pair_total = concordant_total + concordant_count, pair_total + pair_count
        grade_counts.update(
            (rescale_grade(pair.grade, max_human_grade, pair.max_grade), pair.human)
            for pair in comparisons
            if pair.grade is not None
        )
    check_overlap(common_qrels, run, "`labels`")
    return {
        "queries": len(run),
        **score_system(common_qrels, SystemRun(run), ["nDCG@10"], "linear", "`labels`"),
        **({"pairs": concordant_total / pair_total} if pair_total else {}),
        **(compute_grade_agreement(grade_counts) if grade_counts else {}),
    }


def confusion(labels: Source, qrels: Source) -> dict[int, dict[int, int]]:
    """Compute the confusion matrix of the grades in `labels` against `qrels`.

    Args:
        labels: The output of `label`.
        qrels: Human grades, keyed by query id or by query text.

    Returns:
        Pair counts by human grade and then by model grade. It is empty if `labels` has no grades.

    Raises:
        InputError: An input is invalid, or the inputs have no query in common.
    """
    counts: Counter[tuple[int, int]] = Counter()
    max_grade = 0
    for *_, comparisons in _join_labels(labels, read_qrels(qrels)):
        counts.update((pair.human, pair.grade) for pair in comparisons if pair.grade is not None)
        max_grade = max([max_grade, *(pair.max_grade for pair in comparisons)])
    return {
        human_grade: {grade: counts[human_grade, grade] for grade in range(max_grade + 1)}
        for human_grade in sorted({human_grade for human_grade, _ in counts})
    }


def disagreements(labels: Source, qrels: Source, count: int = 10) -> list[LabelComparison]:
    """Find the query-document pairs on which `labels` and `qrels` differ most.

    A label without a grade disagrees if its score is off by more than half the scale.

    Args:
        labels: The output of `label`.
        qrels: Human grades, keyed by query id or by query text.
        count: The maximum number of pairs to return.

    Returns:
        The pairs, largest disagreement first.

    Raises:
        InputError: An input is invalid, or the inputs have no query in common.
    """
    human_qrels = read_qrels(qrels)
    max_human_grade = get_max_grade(human_qrels)

    def compute_distance(pair: LabelComparison) -> tuple[float, float]:
        score_distance = abs(pair.score - pair.human / max_human_grade)
        if pair.grade is None:
            return score_distance > 0.5, score_distance
        model_grade = rescale_grade(pair.grade, max_human_grade, pair.max_grade)
        return abs(model_grade - pair.human), score_distance

    pairs = (pair for *_, comparisons in _join_labels(labels, human_qrels) for pair in comparisons)
    return heapq.nlargest(
        count, (pair for pair in pairs if compute_distance(pair)[0]), compute_distance
    )


def count_descending_pairs(values: Iterable[float]) -> tuple[int, int]:
    """Return how many pairs of `values` have the greater one first, and how many are unequal."""
    previous_counts: Counter[float] = Counter()
    descending_count = unequal_count = 0
    for value in values:
        descending_count += sum(
            count for previous, count in previous_counts.items() if previous > value
        )
        unequal_count += previous_counts.total() - previous_counts[value]
        previous_counts[value] += 1
    return descending_count, unequal_count


def _join_labels(
    labels: Source, qrels: Qrels
) -> Iterator[tuple[str, dict[str, float], dict[str, int], list[LabelComparison]]]:
    """Yield the id, model scores, human grades and common pairs of each query that both cover."""
    grades_by_text = {normalize_whitespace(key): grades for key, grades in qrels.items()}
    has_common_query = False
    for record in read_latest_labels(labels):
        qid, query, candidates = record["qid"], record["query"], record["candidates"]
        # Recorded estimates have ties, which the order of the list breaks.
        ranked = sorted(candidates, key=lambda candidate: -candidate["score"])
        scores = {candidate["docid"]: -float(rank) for rank, candidate in enumerate(ranked)}
        grades = qrels.get(match_id(qid, qrels)) or grades_by_text.get(normalize_whitespace(query))
        if grades:
            has_common_query = True
            human_grades = align_ids({qid: grades}, {qid: scores})[qid]
            comparisons = [
                LabelComparison(
                    qid=qid,
                    docid=candidate["docid"],
                    human=max(human_grades[candidate["docid"]], 0),
                    grade=candidate["grade"] if candidate.get("grade", -1) >= 0 else None,
                    max_grade=record.get("max_grade", MAX_MODEL_GRADE),
                    rank=rank,
                    score=candidate["score"],
                    query=query,
                    text=candidate["text"],
                )
                for rank, candidate in enumerate(candidates, 1)
                if candidate["judged"] and candidate["docid"] in human_grades
            ]
            yield qid, scores, human_grades, comparisons
    if not has_common_query:
        raise InputError("no query of `labels` is in the qrels, by id or by text")


def compute_grade_agreement(grade_counts: Counter[tuple[int, int]]) -> dict[str, float]:
    """Return `exact` and `kappa`, given the count of each (model grade, human grade)."""
    total = grade_counts.total()
    model_counts, human_counts = map(Counter, zip(*grade_counts.elements(), strict=True))
    observed = sum(grade_counts[grade, grade] for grade in model_counts) / total
    expected = sum(model_counts[grade] * human_counts[grade] for grade in model_counts) / total**2
    return {"exact": observed} | (
        {"kappa": (observed - expected) / (1 - expected)} if expected < 1 else {}
    )
