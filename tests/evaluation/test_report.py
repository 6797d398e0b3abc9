"""The HTML report, in headless Chromium."""

import os
import random
import shutil

import pytest

from llmrank import Document, Query, compare

MARKUP_TEXT = "</script><img src=x onerror=\"document.title='run'\"> <b>$\\x$ {{ 7 * 7 }}"
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    names = os.environ.get("LLMRANK_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"
    executable_path = next(filter(None, map(shutil.which, names)), None)
    if executable_path is None:
        pytest.skip("no Chromium is on the PATH: install it, or set LLMRANK_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_page(browser, tmp_path):
    """A function that loads HTML. Any script error, console message or request fails the test."""
    page, path, unexpected_events = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", unexpected_events.append)
    page.on("console", unexpected_events.append)
    page.on(
        "request", lambda request: request.url == path.as_uri() or unexpected_events.append(request)
    )

    def load_html(html):
        path.write_text(html, "utf-8")
        page.goto(path.as_uri())
        return page

    yield load_html
    page.close()
    assert unexpected_events == []


@pytest.fixture(scope="module")
def table():
    documents = [Document(f"text of {docid} {MARKUP_TEXT}", docid) for docid in "abc"]
    qrels = {"won": {"c": 2}, "lost": {"a": 3, "b": 0}, "same": {"b": 1}}
    candidates = [Query(qid, f"why {qid} {MARKUP_TEXT}", documents) for qid in qrels]
    systems = {
        "reversed": {qid: list("cba") for qid in qrels},
        MARKUP_TEXT: {"won": list("bac"), "lost": list("abc"), "same": list("ac")},
    }
    return compare(systems, qrels, candidates)


def get_visible_qids(page):
    return [text.strip() for text in page.locator("summary .id").all_inner_texts()]


def test_report_expands_query_to_system_columns(open_page, table):
    page = open_page(table.round(3).report().html)
    assert page.locator("summary").first.inner_text().split()[-3:] == ["1.000", "0.500", "-0.500"]
    page.locator("summary").first.click()
    baseline_column, system_column = (page.locator("section").nth(index) for index in (0, 1))
    assert system_column.locator("h3").inner_text().startswith("reversed: 0.500")
    assert [
        " ".join(text.split()) for text in system_column.locator(".metadata").all_inner_texts()
    ] == [
        "1. ? ▲ 2, from 3 c",
        "2. 0 b",
        "3. 3 ▼ 2, from 1 a",
    ]
    assert baseline_column.bounding_box()["y"] == system_column.bounding_box()["y"]
    assert baseline_column.locator(".text").first.inner_text() == f"text of a {MARKUP_TEXT}"
    assert page.title() == "Evaluation by llmrank"


def test_report_sorts_and_filters_queries(open_page, table):
    page = open_page(table.report().html)
    assert get_visible_qids(page) == ["lost", "same", "won"]
    page.select_option("#sort", "input")
    assert get_visible_qids(page) == ["won", "lost", "same"]
    page.select_option("#sort", "gain")
    assert get_visible_qids(page) == ["won", "same", "lost"]
    page.select_option("#system", label=MARKUP_TEXT)
    assert get_visible_qids(page)[-1] == "same"
    page.fill("#search", "WHY SA")
    assert get_visible_qids(page) == ["same"]
    page.locator("summary").click()
    assert "dropped" in page.locator("section").first.inner_text()
    assert page.title() == "Evaluation by llmrank"


def test_report_renders_in_notebook_iframe(open_page, table):
    page = open_page(f"<meta charset=utf-8>{table.report()._repr_html_()}")
    frame = page.frame_locator("iframe")
    frame.locator("summary").first.click()
    assert frame.locator("section").nth(1).locator("h3").inner_text().startswith("reversed")


@pytest.mark.parametrize("width", [1400, 420])
def test_report_clips_no_column(open_page, table, width):
    usage = {"calls": 6.0, "cached": 0.0, "tokens": 14_000.0, "cost": 0.0003, "seconds": 1.25}
    page = open_page(table.assign(**usage).report().html)
    page.set_viewport_size({"width": width, "height": 900})
    is_clipped = "(element) => element.scrollWidth > element.clientWidth"
    elements = page.locator("html, div:has(> table), .heading > *")
    assert elements.evaluate_all(f"(elements) => elements.filter({is_clipped}).length") == 0


def test_report_paginates_and_renders_results_lazily(open_page):
    rng, docids = random.Random(0), [f"d{index}" for index in range(20)]
    qrels = {str(qid): {"d0": 1} for qid in range(1000)}
    runs = {name: {qid: rng.sample(docids, 20) for qid in qrels} for name in "ab"}
    page = open_page(compare(runs, qrels).report().html)
    assert len(get_visible_qids(page)) == 100
    assert page.locator("li").count() == 0
    page.click("#next-page")
    assert page.inner_text("#count") == "200 of 1000 queries"
