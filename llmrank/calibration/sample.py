"""The judged results that a calibration is fitted to and measured on."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_FOLD_COUNT = 10


@dataclass(frozen=True, eq=False)
class Sample:
    """Parallel arrays with one element for each result of each query. It holds no text and no id.

    Attributes:
        query_indices: The index of the result's query, from 0.
        ranks: Its rank, from 1.
        scores: Its score before calibration, from 0 to 1.
        grades: Its grade in the qrels, or from the judge.
    """

    query_indices: Integers
    ranks: Integers
    scores: Floats
    grades: Integers

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def query_count(self) -> int:
        """The number of queries that have a result."""
        return len(np.unique(self.query_indices))

    def select_results(self, mask: Mask) -> Self:
        """Return the results for which `mask` is true."""
        return type(self)(*(getattr(self, field.name)[mask] for field in fields(self)))

    def iter_folds(self) -> Iterator[tuple[Self, Mask]]:
        """Yield the training results and the held-out mask of each cross-validation fold.

        A query's results are all in one fold.
        """
        folds = self.query_indices % _FOLD_COUNT
        for fold in np.unique(folds):
            yield self.select_results(folds != fold), folds == fold
