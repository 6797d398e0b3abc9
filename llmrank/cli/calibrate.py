"""`llmrank calibrate`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from llmrank.cli.display import sanitize_text
from llmrank.cli.options import (
    Corpus,
    Input,
    Output,
    Queries,
    add_option_groups,
    create_job_reranker,
    create_reranker_group,
)

_GradeOption = partial(Option, rich_help_panel="Grades")
_ReportOption = partial(Option, rich_help_panel="Report")


@add_option_groups(reranker_options=create_reranker_group("calibration", "fallback", labeling=True))
def calibrate(
    source: Input,
    reranker_options: dict[str, Any],
    out: Output,
    queries: Queries = None,
    corpus: Corpus = None,
    top_k: Annotated[
        int | None,
        Option("--top-k", "-k", help="Use only the best K results of each query. By default, all."),
    ] = None,
    max_cost: Annotated[
        float | None, Option(help="A hard cap on the model and the judge, in US dollars.")
    ] = None,
    qrels: Annotated[str | None, _GradeOption(help="Human grades.")] = None,
    judge: Annotated[
        str | None,
        _GradeOption(metavar="MODEL", help="A model to grade the results that the qrels lack."),
    ] = None,
    min_grade: Annotated[int, _GradeOption(help="The lowest grade that is relevant.")] = 1,
    skip_unjudged: Annotated[
        bool,
        _GradeOption(
            "--skip-unjudged", help="Leave out results with no grade, which count as not relevant."
        ),
    ] = False,
    recall: Annotated[
        float | None, _ReportOption(help="Print the highest threshold with this recall.")
    ] = None,
    precision: Annotated[
        float | None, _ReportOption(help="Print the lowest threshold with this precision.")
    ] = None,
    plot: Annotated[
        Path | None, _ReportOption(help="Write the reliability plot: .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Fit a model's scores to judged queries, so that --min-score is a probability of relevance."""
    import llmrank
    from llmrank.calibration.calibration import check_target, format_interval
    from llmrank.core.storage import check_output_path
    from llmrank.pipeline import derive_config

    check_output_path(out, (".json",), source, queries, corpus, qrels)
    if plot:
        from llmrank.evaluation.plots import plot_reliability

        check_output_path(plot, (".png", ".svg", ".pdf"))
    if has_target := (recall, precision) != (None, None):
        check_target(recall, precision)
    reranker, judge_reranker = create_job_reranker(reranker_options), None
    if judge is not None:
        config = reranker.config
        judge_config = replace(
            derive_config(config, judge), instruction=config.instruction, fields=config.fields
        )
        judge_reranker = reranker.from_config(judge_config)
    calibration = llmrank.calibrate(
        reranker,
        qrels,
        llmrank.read_queries(source, queries, corpus),
        min_grade,
        judge=judge_reranker,
        top_k=top_k,
        skip_unjudged=skip_unjudged,
        max_cost=max_cost,
    )
    calibration.save(out)
    print("\n".join(map(sanitize_text, repr(calibration).split("\n"))))
    if plot:
        plot.parent.mkdir(parents=True, exist_ok=True)
        plot_reliability(calibration).savefig(plot, dpi=150)
    if has_target:
        row = calibration.measure_threshold(
            calibration.find_threshold(recall=recall, precision=precision)
        )
        print(
            f"\nUse --min-score {row.threshold}: precision {format_interval(row.precision)}, "
            f"recall {format_interval(row.recall)}"
        )
