"""`llmrank evaluate`."""

import json
from collections.abc import Iterator
from functools import partial
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from llmrank.cli.display import print_notice, run_with_progress, show_table
from llmrank.cli.options import (
    add_option_groups,
    collect_job_options,
    create_job_reranker,
    create_reranker_group,
)
from llmrank.cli.unused_options import reject_options
from llmrank.core.errors import InputError

if TYPE_CHECKING:
    from llmrank.evaluation.results import ComparisonResults

_MeasureOption = partial(Option, rich_help_panel="Measures")
_ReportOption = partial(Option, rich_help_panel="Output")
_TextOption = partial(Option, rich_help_panel="Texts")
_JudgeOption = partial(Option, rich_help_panel="The judge")

_POOLED_MEASURES = ("nDCG@10", "RR@10", "P@10")  # the others need ranks below the judged pool
_SIGNIFICANCE_LEVEL = 0.05
_NON_JUDGE_OPTION_NAMES = ("model", "prefilter", "prefilter_model", "fallback", "on_error")


@add_option_groups(
    judge_options=create_reranker_group(*_NON_JUDGE_OPTION_NAMES, labeling=True),
    job_options=collect_job_options,
)
def evaluate(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="[QRELS] RUN",
            help="The judgments (TREC qrels, a table, JSON, a BEIR directory or irds:NAME), and "
            "then the runs, of which the first is the baseline. With --judge, runs are enough.",
        ),
    ],
    judge_options: dict[str, Any],
    job_options: dict[str, Any],
    qrels: Annotated[
        str | None,
        _MeasureOption(
            help="The judgments, if every argument is a run.", show_default="the first argument"
        ),
    ] = None,
    measure: Annotated[
        list[str] | None,
        _MeasureOption(
            "--measure",
            "-m",
            help="An ir-measures name. May be repeated. The first is tested for significance.",
            show_default="nDCG@10, RR@10 and P@10, and without a judge AP, R@100 and Judged@10",
        ),
    ] = None,
    gain: Annotated[
        Literal["linear", "exponential"],
        _MeasureOption(help="nDCG's gain: the grade, or 2^grade - 1."),
    ] = "linear",
    per_query: Annotated[
        bool,
        _ReportOption(
            "--per-query", help="Print each query's figures too, the greatest loss first."
        ),
    ] = False,
    as_json: Annotated[
        bool,
        _ReportOption("--json", help="Print {run: {measure: mean}}, not tables."),
    ] = False,
    report: Annotated[
        Path | None,
        _ReportOption(
            help="Write an HTML page, on which each query opens to the runs side by side.",
            show_default="none",
        ),
    ] = None,
    queries: Annotated[
        str | None,
        _TextOption(
            help="The queries' texts, for the judge and the page.",
            show_default="those in JSONL runs",
        ),
    ] = None,
    corpus: Annotated[
        str | None,
        _TextOption(
            help="The documents' texts: a file, a BEIR directory, or a directory of documents.",
            show_default="those in JSONL runs",
        ),
    ] = None,
    judge: Annotated[
        str | None,
        _JudgeOption(
            metavar="MODEL",
            help="A model to grade the runs' top results wherever there are no qrels. The options "
            "of the model and of the job are the judge's.",
            show_default="none",
        ),
    ] = None,
    depth: Annotated[
        int | None,
        _JudgeOption(
            help="How many of each run's results the judge grades.",
            show_default="the measures' cutoff",
        ),
    ] = None,
    correct_bias: Annotated[
        bool,
        _JudgeOption(
            help="Where the qrels cover only some queries, use them to correct the judge's bias."
        ),
    ] = True,
) -> None:
    """Score runs against relevance judgments, or against an LLM judge's grades."""
    from llmrank.core.environment import require_extra
    from llmrank.core.storage import check_output_path
    from llmrank.evaluation.experiment import Experiment
    from llmrank.evaluation.measures import DEFAULT_MEASURES

    has_judge = judge is not None
    if not has_judge:
        reject_options(judge_options | job_options, "requires --judge")
        if not report:
            reject_options({"depth": depth, "corpus": corpus}, "requires --judge or --report")
    if report:
        require_extra("plot", "pandas", "matplotlib")
        check_output_path(report, (".html", ".htm"), *inputs)
    if qrels is None and (not has_judge or _is_qrels(inputs[0])):
        qrels, *inputs = inputs
    if not inputs:
        raise InputError("a run is required: pass qrels and then runs, or runs and --judge")
    uses_file_names = (
        report and not as_json and len({Path(run).name for run in inputs}) == len(inputs)
    )
    experiment = Experiment(
        {Path(run).name if uses_file_names else run: run for run in inputs},
        qrels,
        measures=measure or (_POOLED_MEASURES if has_judge else DEFAULT_MEASURES),
        gain=gain,
        has_judge=has_judge,
        depth=depth,
        correct_bias=correct_bias,
        queries=queries,
        corpus=corpus,
        with_documents=has_judge or bool(report),
    )
    if has_judge:
        from llmrank.evaluation.grading import Grader

        reranker = create_job_reranker({"model": judge, **judge_options})
        grader = Grader(
            reranker, judge_options.get("cache", True), run_with_progress, **job_options
        )
        grades = grader.grade_pool(experiment.list_queries_to_grade())
        if job_options["dry_run"]:
            print_notice(
                "Pairs that are already graded cost nothing, and are left out of the estimate."
            )
            return
        results = experiment.compute_results(grades, grader.model_name, grader.max_grade)
    else:
        results = experiment.compute_results()

    if as_json:
        print(
            json.dumps(
                {run: _build_json_record(results, run, per_query) for run in results.systems}
            )
        )
    else:
        _show_results(results, results.measures[: None if measure else 1] if per_query else [])
    print_notice(f"{len(results.qids):,} judged queries; nDCG has {gain} gain.")
    for notice in results.iter_notes():
        print_notice(notice)
    if report:
        from llmrank.evaluation.table import Comparison

        Comparison.from_results(results, {}).report().save(report)


def _is_qrels(source: str) -> bool:
    """Return whether `source`, the first argument beside a judge, is qrels and not a run.

    A file that parses as both is a run if its values have no ties. Otherwise it is ambiguous,
    which raises `InputError`.
    """
    from llmrank.files.run_order import AmbiguousOrderError
    from llmrank.files.trec import read_qrels, read_run, read_scored_rows

    if source == "-":  # it can be read only once
        return False
    try:
        grades = read_qrels(source).values()
    except InputError:
        return False
    try:
        read_run(source)
    except AmbiguousOrderError:
        raise
    except InputError:
        return True
    if not next(read_scored_rows(source))[0].fields:  # lists of ids
        return False
    if max(map(len, grades)) > 1 and all(
        len(set(query_grades.values())) == len(query_grades) for query_grades in grades
    ):
        return False
    raise InputError(
        f"{source} could be qrels or a run. Pass qrels as --qrels, or put this run after another"
    )


def _build_json_record(results: "ComparisonResults", run: str, per_query: bool) -> dict[str, Any]:
    row = results.rows[run]
    basic_columns = results.measures + (["degraded"] if row["degraded"] else [])
    columns = row if results.grades.judge else basic_columns
    # JSON has no NaN.
    record = {name: None if row[name] != row[name] else row[name] for name in columns}
    return record | ({"by_query": results.scores[run].by_query} if per_query else {})


def _show_results(results: "ComparisonResults", per_query_measures: list[str]) -> None:
    primary_measure, rows = results.measures[0], results.rows
    provenance = f"Grades are {results.grades.provenance}" if results.grades.judge else ""
    if per_query_measures:
        delta_header = ["difference"] if len(rows) > 1 else []
        show_table(
            provenance,
            ("qid", "run", *per_query_measures, *delta_header, "text"),
            _format_query_rows(results, per_query_measures),
        )

    def format_run_name(run: str) -> str:
        flags = [f"{rows[run]['degraded']:,} degraded"] if rows[run]["degraded"] else []
        flags += ["also the judge"] if run in results.self_judged else []
        return f"{run} ({', '.join(flags)})" if flags else run

    mean_rows = [
        (format_run_name(run), *(f"{rows[run][measure]:.4f}" for measure in results.measures))
        for run in rows
    ]
    show_table(provenance, ("run", *results.measures), mean_rows)
    if len(results.qids) > 1 and (len(rows) > 1 or results.grades.judge):
        header = "run", "95% interval", "difference", "p", "wins", "losses"
        test_description = (
            f", against the first run. A * marks p < {_SIGNIFICANCE_LEVEL}, by Holm's method."
        )
        title = primary_measure + (test_description if len(rows) > 1 else "")
        show_table(title, header, [(run, *_format_statistics(row)) for run, row in rows.items()])


def _format_statistics(row: dict[str, Any]) -> list[str]:
    interval = f"{row['low']:.4f} to {row['high']:.4f}"
    if "p" not in row or isnan(row["p"]):
        return [interval, "", "", "", ""]
    p_value = "<0.0001" if row["p"] < 0.0001 else f"{row['p']:.4f}"
    return [
        interval,
        f"{row['difference']:+.4f} ± {row['margin']:.4f}",
        p_value + (" *" if row["p"] < _SIGNIFICANCE_LEVEL else ""),
        str(row["wins"]),
        str(row["losses"]),
    ]


def _format_query_rows(results: "ComparisonResults", measures: list[str]) -> Iterator[list[str]]:
    """Yield rows by the worst per-query delta of any run, or for one run by ascending score."""
    deltas = {
        run: results.get_per_query_deltas(run) for run in results.systems if run != results.baseline
    }
    sort_keys = list(deltas.values()) or [results.get_per_query_values(results.baseline)]
    for qid in sorted(results.qids, key=lambda qid: min(key[qid] for key in sort_keys)):
        for run, scores in results.scores.items():
            values = [f"{scores.by_query[measure][qid]:.4f}" for measure in measures]
            delta_cells = [f"{deltas[run][qid]:+.4f}" if run in deltas else ""] if deltas else []
            yield [qid, run, *values, *delta_cells, results.texts.queries.get(qid, "")]
