"""The measures whose gain is 2^grade - 1: ERR, and nDCG with exponential gain.

ir-measures computes them with TREC's Perl script gdeval, which accepts only numeric query ids and
grades up to 4. These functions use its formulas, for any id and any grade.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import log2

MIN_ERR_SCALE = 4  # gdeval's highest grade, which published ERR figures assume


def compute_err(
    docids: Sequence[str], grades: Mapping[str, int], cutoff: int | None, max_grade: int
) -> float:
    """Return the expected reciprocal rank of the first `cutoff` of `docids`.

    `grades` are those of one query, on a scale whose highest grade is `max_grade`.
    """
    expected_value, reach_probability = 0.0, 1.0
    for rank, docid in enumerate(docids[:cutoff], 1):
        stop_probability = _compute_gain(grades.get(docid, 0), max_grade)
        expected_value += reach_probability * stop_probability / rank
        reach_probability *= 1 - stop_probability
    return expected_value


def compute_exponential_ndcg(
    docids: Sequence[str], grades: Mapping[str, int], cutoff: int | None
) -> float:
    """Return the nDCG of the first `cutoff` of `docids`, or 0 if none of `grades` is positive."""
    max_grade = max([0, *grades.values()])

    def compute_dcg(ranked_grades: Iterable[int]) -> float:
        return sum(
            _compute_gain(grade, max_grade) / log2(rank + 1)
            for rank, grade in enumerate(ranked_grades, 1)
        )

    ideal_dcg = compute_dcg(sorted(grades.values(), reverse=True)[:cutoff])
    dcg = compute_dcg(grades.get(docid, 0) for docid in docids[:cutoff])
    return dcg / ideal_dcg if ideal_dcg else 0.0


def _compute_gain(grade: int, max_grade: int) -> float:
    """Return (2^grade - 1) / 2^max_grade, without overflow. A negative `grade` counts as 0."""
    return 2.0 ** (max(grade, 0) - max_grade) - 2.0**-max_grade
