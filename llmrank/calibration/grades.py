"""The mapping from a judge's scores to the grades that people give."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from llmrank.calibration.sample import Sample


@dataclass(frozen=True)
class GradeMapping:
    """A step function from a score to a grade.

    Attributes:
        grades: The grades, in increasing order.
        cutoffs: The lowest score of each grade but the first. No score reaches one above 1.

    Raises:
        ValueError: The lengths do not match.
    """

    grades: tuple[int, ...]
    cutoffs: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.cutoffs) != len(self.grades) - 1:
            raise ValueError("`cutoffs` must have one element fewer than `grades`")

    @classmethod
    def from_scale(cls, grades: Sequence[int]) -> Self:
        """Return the mapping to the nearest of `grades`, which stand for evenly spaced scores.

        A score that is halfway between two, to two decimals of a step, gets the higher one.
        """
        step_count = len(grades) - 1
        return cls(tuple(grades), tuple((step + 0.495) / step_count for step in range(step_count)))

    def get_grade(self, score: float) -> int:
        """Return the grade of `score`."""
        return self.grades[bisect_right(self.cutoffs, score)]


def fit_grade_mapping(sample: Sample, max_grade: int) -> GradeMapping:
    """Return the mapping under which each grade is about as frequent as it is in `sample`.

    This is equipercentile equating. Maximizing exact agreement instead would give most results the
    most frequent grade. `max_grade` tops the scale, even if no result has it.
    """
    grades = np.unique(np.r_[0, sample.grades, max_grade])
    scores, counts = np.unique(sample.scores, return_counts=True)
    # Each boundary between distinct scores, and the number of results below it.
    boundaries = np.r_[0.0, (scores[:-1] + scores[1:]) / 2, 2.0]
    counts_below = np.r_[0, np.cumsum(counts)]
    indices = [
        np.abs(counts_below - (sample.grades < grade).sum()).argmin() for grade in grades[1:]
    ]
    return GradeMapping(tuple(grades.tolist()), tuple(boundaries[indices].tolist()))
