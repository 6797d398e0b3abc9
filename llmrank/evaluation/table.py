"""The table that `compare` returns."""

from typing import TYPE_CHECKING, Self

import pandas as pd

from llmrank.core.ranking import Ranking
from llmrank.evaluation.results import ComparisonResults

if TYPE_CHECKING:
    from llmrank.evaluation.report import Report

_STATISTIC_COLUMNS = (
    "low",
    "high",
    "difference",
    "margin",
    "p",
    "wins",
    "losses",
    "missing",
    "degraded",
)
_TRAILING_COLUMNS = ("is_judge", "grades")


class Comparison(pd.DataFrame):  # type: ignore[misc]  # pandas ships no type information
    """A DataFrame with one row per system, which keeps the data that it was computed from.

    Attributes:
        results: The scores, runs, grades and texts.
        rankings: The rankings by reranker name and query id. `compare` accepts them as `systems`.
    """

    _metadata = ["results", "rankings"]
    results: ComparisonResults
    rankings: dict[str, dict[str, Ranking]]

    @property
    def _constructor(self) -> type["Comparison"]:
        return Comparison

    @classmethod
    def from_results(
        cls, results: ComparisonResults, rankings: dict[str, dict[str, Ranking]]
    ) -> Self:
        """Return the table of `results`, with `rankings` attached."""
        frame = pd.DataFrame(list(results.rows.values()), list(results.rows))
        other_columns = sorted(frame.columns, key=lambda column: column in _TRAILING_COLUMNS)
        columns = list(dict.fromkeys([*results.measures, *_STATISTIC_COLUMNS, *other_columns]))
        table = cls(frame.reindex(columns=columns).astype({"wins": "Int64", "losses": "Int64"}))
        table.columns.name = f"{results.scores[results.baseline].gain} gain"
        table.attrs = {
            "measure": results.measures[0],
            "baseline": results.baseline,
            "by_query": {name: results.get_per_query_values(name) for name in results.systems},
            "texts": results.texts.queries,
            "grades": results.grades.provenance,
        }
        table.results, table.rankings = results, rankings
        return table

    def report(self) -> "Report":
        """Return the HTML report, which a notebook displays and `save` writes to a file."""
        from llmrank.evaluation.report import Report

        return Report(self)
