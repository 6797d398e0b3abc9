"""The report's tables: a comparison's columns in three groups, each narrow enough for a page."""

from math import floor, log10
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from llmrank.evaluation.plots import COST_QUERY_COUNT

if TYPE_CHECKING:
    from llmrank.evaluation.table import Comparison

Columns = dict[str, list[str]]  # each system's formatted value, by header

_DIFFERENCE_COLUMNS = ("difference", "margin", "p", "wins", "losses")
_USAGE_HEADERS = {
    "cost": f"US dollars per {COST_QUERY_COUNT:,} queries",
    "seconds": "seconds per query",
    "calls": "calls per query",
    "cached": "cached answers per query",
    "tokens": "tokens per query",
}
_HIDDEN_COLUMNS = ("grades", "is_judge")  # the report shows them as a notice and a flag
_USAGE_SIGNIFICANT_DIGITS = 3


class ReportTables(NamedTuple):
    """The columns about `quality`, `differences` from the baseline, and `usage`."""

    quality: Columns
    differences: Columns
    usage: Columns


def format_tables(table: "Comparison") -> ReportTables:
    """Return the columns of `table` that have a value, grouped and formatted."""
    visible = table.drop(columns=list(_HIDDEN_COLUMNS), errors="ignore").dropna(axis=1, how="all")
    leading_columns = [name for name in (table.attrs["measure"], "low", "high") if name in visible]
    tables = ReportTables({}, {}, {})
    for name in dict.fromkeys([*leading_columns, *visible.columns]):
        if name not in _USAGE_HEADERS:
            columns = tables.differences if name in _DIFFERENCE_COLUMNS else tables.quality
            columns[name] = list(map(_format_statistic, visible[name].astype(object)))
    for name, header in _USAGE_HEADERS.items():
        if name in visible:
            scale = COST_QUERY_COUNT if name == "cost" else 1
            tables.usage[header] = _format_usage(scale * visible[name])
    return tables


def _format_statistic(value: object) -> str:
    if not isinstance(value, float) or pd.isna(value):
        return "" if pd.isna(value) else str(value)
    return f"{value:.1e}" if 0 < abs(value) < 0.0001 else f"{value:.4f}"


def _format_usage(values: "pd.Series") -> list[str]:
    """Return `values` with equally many decimals, enough for the smallest one that is above 0."""
    min_value = min(values[values > 0], default=100)
    decimal_count = max(_USAGE_SIGNIFICANT_DIGITS - 1 - floor(log10(min_value)), 0)
    return ["" if pd.isna(value) else f"{value:,.{decimal_count}f}" for value in values]
