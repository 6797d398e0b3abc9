"""The figures in a comparison's table, plots and report: their range, and their precision."""

from itertools import pairwise

import pytest

from llmrank import compare
from llmrank.evaluation.plots import plot_tradeoffs

QRELS = {qid: {"a": 1, "b": 1} for qid in "12345"}
GOOD_RUN = {qid: ["a", "b"] for qid in QRELS} | {"5": ["x", "y", "z", "a"]}


@pytest.fixture(scope="module")
def table():
    """A comparison with long names, whose costs per query are near $0.0003."""
    names = [f"cross-encoder:cross-encoder/ms-marco-MiniLM-L{depth}-v2" for depth in (6, 12)]
    usage = {"calls": [1.0, 1.0], "cost": [0.000281, 0.000324], "seconds": [0.5, 0.6]}
    return compare(dict.fromkeys(names, GOOD_RUN), QRELS).assign(**usage)


def test_interval_stays_within_range_of_measure(table):
    assert table["high"].tolist() == [1, 1]


def test_interval_of_count_may_exceed_one():
    assert compare({"run": GOOD_RUN}, QRELS, measures=["NumRet"])["high"].item() > 2.4


def test_report_shows_cost_per_thousand_queries(table):
    html = table.report().html
    for expected_text in ("US dollars per 1,000 queries", ">0.281<", ">0.324<"):
        assert expected_text in html


def test_cost_ticks_do_not_overlap(table):
    figure = plot_tradeoffs(table)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
