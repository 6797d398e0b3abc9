"""Plots of what `compare` and `calibrate` return, as matplotlib figures for a notebook."""

from io import BytesIO
from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError

require_extra("plot", "matplotlib")

from matplotlib.figure import Figure  # noqa: E402

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from llmrank.calibration.calibration import Calibration

COST_QUERY_COUNT = 1000  # plots and the report show the cost of this many queries
_MAX_LABELED_BAR_COUNT = 60
_MAX_LABEL_WIDTH = 32  # characters per line of a system's name
_MARKERS = "osD^vPX"  # so that overlapping points can be told apart


class Plot(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=110)
        return image.getvalue()


def plot_quality(table: "DataFrame") -> Plot:
    """Return a plot of each system's mean and 95% interval in `table`, a result of `compare`."""
    measure, figure = table.attrs["measure"], Plot((8, 1 + 0.4 * len(table)), layout="constrained")
    axes, row_indices = figure.subplots(), range(len(table))
    axes.errorbar(table[measure], row_indices, xerr=_compute_error_bars(table), fmt="o", capsize=3)
    axes.set_yticks(row_indices, _wrap_names(table), parse_math=False)
    axes.set(xlabel=_format_measure_label(table), ylim=(len(table) - 0.5, -0.5))
    return figure


def plot_tradeoffs(table: "DataFrame") -> Plot:
    """Plot quality against the cost of 1,000 queries, and against latency.

    Args:
        table: A result of `compare`.

    Returns:
        A figure with two subplots. A run has no cost or latency, so it is a horizontal line.
        A reranker whose cost or latency is unknown is absent from that subplot.

    Raises:
        InputError: No system in `table` is a reranker.
    """
    if "seconds" not in table:
        raise InputError("`table` contains only runs: cost and latency require a reranker")
    figure = Plot((8, 3.6 + 0.15 * len(table)), layout="constrained")
    subplots, means = figure.subplots(1, 2, sharey=True), table[table.attrs["measure"]]
    is_run = table.reindex(columns=["calls", "seconds"]).isna().all(axis=1)
    values_by_label = {
        f"US dollars per {COST_QUERY_COUNT:,} queries": COST_QUERY_COUNT * table["cost"],
        "Seconds per query": table["seconds"],
    }
    for axes, (label, values) in zip(subplots, values_by_label.items(), strict=True):
        handles = [
            axes.axhline(means.iloc[index], linestyle="--", color=f"C{index}")
            if is_run.iloc[index]
            else axes.errorbar(
                values.iloc[index],
                means.iloc[index],
                _compute_error_bars(table.iloc[[index]]),
                marker=marker,
                color=f"C{index}",
                linestyle="none",
                fillstyle="none",
            )
            for index, marker in zip(range(len(table)), cycle(_MARKERS))
        ]
        max_value = values.fillna(0).max() or 1
        axes.set(xlabel=label, xlim=(-0.05 * max_value, 1.1 * max_value))
        axes.locator_params("x", nbins=4)
    subplots[0].set_ylabel(_format_measure_label(table))
    legend = figure.legend(handles, _wrap_names(table), loc="outside lower center", ncols=2)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def plot_differences(table: "DataFrame", system: str | None = None) -> Plot:
    """Plot the per-query difference between one system and the baseline.

    Args:
        table: A result of `compare`.
        system: The name of the system. The default is the last row.

    Returns:
        A figure with one bar per query, in decreasing order.

    Raises:
        InputError: `system` is not in `table`.
    """
    system, baseline = system or table.index[-1], table.attrs["baseline"]
    if system not in table.attrs["by_query"]:
        raise InputError(f"`system` must be one of {list(table.index)}, not {system!r}")
    values, baseline_values = (table.attrs["by_query"][name] for name in (system, baseline))
    qids = sorted(values, key=lambda qid: baseline_values[qid] - values[qid])
    deltas = [values[qid] - baseline_values[qid] for qid in qids]
    colors = ["C0" if delta > 0 else "C1" for delta in deltas]
    figure = Plot((8, 3.2), layout="constrained")
    axes, bar_indices = figure.subplots(), range(len(qids))
    if len(qids) <= _MAX_LABELED_BAR_COUNT:
        axes.bar(bar_indices, deltas, color=colors)
        axes.set_xticks(
            bar_indices, [qid[:12] for qid in qids], rotation=90, size=7, parse_math=False
        )
    else:
        axes.vlines(bar_indices, 0, deltas, colors)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set(xlabel="Query", ylabel=f"Difference in\n{_format_measure_label(table)}")
    axes.set_title(f"{system}\nminus {baseline}", size=10, parse_math=False)
    return figure


def plot_reliability(calibration: "Calibration") -> Plot:
    """Plot the share of the top ten results that is relevant, against their predicted probability.

    The probabilities of `calibration` are cross-validated, and each bin has a 95% interval. If the
    reranker gave estimates, the figure shows those too.
    """
    figure = Plot((5, 5), layout="constrained")
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="gray", linestyle="--", linewidth=0.8)
    series = {"Calibrated": calibration.get_top_predictions()}
    if calibration.score_source == "estimate":
        series["Uncalibrated"] = calibration.get_top_predictions(calibrated=False)
    for (name, predictions), marker in zip(series.items(), _MARKERS, strict=False):
        _, probabilities, intervals = zip(*predictions.list_reliability_bins(), strict=True)
        shares, lows, highs = np.array(intervals).T
        label = f"{name}: error {predictions.estimate_calibration_error().value:.3f}"
        error_bars = [shares - lows, highs - shares]
        axes.errorbar(probabilities, shares, error_bars, marker=marker, elinewidth=0.6, label=label)
    limits = (-0.02, 1.02)
    axes.set(xlabel="Predicted probability", ylabel="Share relevant", xlim=limits, ylim=limits)
    axes.set_title(fill(calibration.reranker.name, 2 * _MAX_LABEL_WIDTH), size=9, parse_math=False)
    figure.legend(loc="outside lower center", ncols=2, fontsize=9)
    return figure


def _wrap_names(table: "DataFrame") -> list[str]:
    return [fill(str(name), _MAX_LABEL_WIDTH) for name in table.index]


def _format_measure_label(table: "DataFrame") -> str:
    return f"{table.attrs['measure']}{', model-labelled' if table.attrs.get('grades') else ''}"


def _compute_error_bars(table: "DataFrame") -> list["Series"]:
    means = table[table.attrs["measure"]]
    return [(means - table["low"]).fillna(0), (table["high"] - means).fillna(0)]
