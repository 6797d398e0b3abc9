"""A comparison as one self-contained HTML page, for a browser or a notebook."""

import hashlib
from base64 import b64encode
from html import escape
from importlib.resources import files
from pathlib import Path

import jinja2

from llmrank.core.storage import open_text_output, write_atomically
from llmrank.evaluation import plots
from llmrank.evaluation.report_tables import format_tables
from llmrank.evaluation.results import ComparisonResults
from llmrank.evaluation.table import Comparison

_MAX_RESULT_COUNT = 20  # per system and query
_MAX_TEXT_CHARACTERS = 600


class Report:
    """The HTML report of `table`, a result of `compare`.

    Attributes:
        html: The whole page, with its styles, script and images inline.
    """

    def __init__(self, table: Comparison) -> None:
        self.html = _render_page(table)

    def save(self, path: str | Path) -> None:
        """Write the page to `path` atomically, replacing any existing file."""
        with (
            write_atomically(Path(path).expanduser()) as temporary_path,
            open_text_output(temporary_path) as file,
        ):
            file.write(self.html)

    def _repr_html_(self) -> str:
        """Return a sandboxed iframe, so that the page cannot style or script the notebook."""
        attributes = (
            'sandbox="allow-scripts" title="Evaluation" style="width:100%;height:48rem;border:0"'
        )
        return f'<iframe {attributes} srcdoc="{escape(self.html)}"></iframe>'


def write_report(table: Comparison, path: str | Path) -> None:
    """Write the report of `table` to `path`."""
    Report(table).save(path)


def _render_page(table: Comparison) -> str:
    results = table.results
    compared_names = [name for name in table.index if name != results.baseline]
    system_names = [results.baseline, *compared_names]
    template, style, script = (
        files("llmrank.evaluation").joinpath(f"report.{extension}").read_text("utf-8")
        for extension in ("html", "css", "js")
    )
    environment = jinja2.Environment(autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    depth = min(results.depth, _MAX_RESULT_COUNT)
    return environment.from_string(template).render(
        results=results,
        notes=list(results.iter_notes()),
        measure=results.measures[0],
        gain=table.columns.name,
        tables=format_tables(table),
        names=list(table.index),
        quality_image=_encode_data_url(plots.plot_quality(table)),
        tradeoffs_image="seconds" in table and _encode_data_url(plots.plot_tradeoffs(table)),
        delta_images={
            name: _encode_data_url(plots.plot_differences(table, name)) for name in compared_names
        },
        data={
            "systems": list(map(str, system_names)),
            "depth": depth,
            "maxGrade": results.grades.max_grade,
            "queries": [
                _serialize_query(results, system_names, qid, depth) for qid in results.qids
            ],
        },
        style=style,
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _encode_data_url(plot: plots.Plot) -> str:
    return f"data:image/png;base64,{b64encode(plot._repr_png_()).decode()}"


def _serialize_query(
    results: ComparisonResults, system_names: list[str], qid: str, depth: int
) -> dict[str, object]:
    """Return one query for report.js. Each document appears once, with its rank in every system."""
    systems = [results.systems[name] for name in system_names]
    orders = [system.get_top_docids(qid) for system in systems]
    ranks_by_system = [{docid: rank for rank, docid in enumerate(order, 1)} for order in orders]
    grades, human_grades = results.grades.merged[qid], results.grades.human.get(qid, {})

    def serialize_result(docid: str) -> dict[str, object]:
        document = results.texts.documents.get((qid, docid))
        return {
            "id": docid,
            "text": _truncate_text(document.passage if document else ""),
            "grade": grades.get(docid),
            "byModel": docid in grades and docid not in human_grades,
            "ranks": [ranks.get(docid, 0) for ranks in ranks_by_system],  # 0 if not retrieved
        }

    top_docids = dict.fromkeys(docid for order in orders for docid in order[:depth])
    return {
        "id": qid,
        "text": _truncate_text(results.texts.queries.get(qid, "")),
        "values": [round(results.get_per_query_values(name)[qid], 6) for name in system_names],
        "degraded": [qid in system.degraded for system in systems],
        "results": list(map(serialize_result, top_docids)),
    }


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_CHARACTERS else text[:_MAX_TEXT_CHARACTERS] + "…"
