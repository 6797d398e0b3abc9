"""`llmrank label` and `llmrank qrels`."""

from functools import partial
from itertools import chain
from pathlib import Path
from shutil import get_terminal_size
from textwrap import fill, indent
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from llmrank.cli.display import print_notice, run_with_progress, sanitize_text, show_table
from llmrank.cli.options import (
    Corpus,
    Output,
    Queries,
    TopK,
    add_option_groups,
    collect_job_options,
    create_job_reranker,
    create_reranker_group,
)
from llmrank.core.errors import InputError

if TYPE_CHECKING:
    from llmrank.files.trec import Qrels

_SELECTION_PANEL, _VALIDATION_PANEL = "What to label", "Checking the labels"
_MAX_EXCERPT_LENGTH = 400  # characters


@add_option_groups(
    reranker_options=create_reranker_group(labeling=True), job_options=collect_job_options
)
def label(
    sources: Annotated[
        list[str],
        Argument(
            metavar="IN",
            help="Queries with candidates: JSONL, JSON, CSV, Excel, Parquet, a TREC run, "
            "hf:DATASET, or -. Several runs are pooled, so that each document is labelled once.",
        ),
    ],
    reranker_options: dict[str, Any],
    job_options: dict[str, Any],
    out: Output,
    top_k: TopK = None,
    queries: Queries = None,
    corpus: Corpus = None,
    depth: Annotated[
        int | None,
        Option(
            help="Label only this many of each run's top results for a query.",
            show_default="all of one run, or 10 of each of several",
            rich_help_panel=_SELECTION_PANEL,
        ),
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            help="For a pilot: label only the first N queries, or the first N that --qrels judges.",
            show_default="all",
            rich_help_panel=_SELECTION_PANEL,
        ),
    ] = None,
    qrels: Annotated[
        str | None,
        Option(
            help="Human grades, to show agreement, a confusion matrix and the worst disagreements.",
            show_default="none",
            rich_help_panel=_VALIDATION_PANEL,
        ),
    ] = None,
    disagreements: Annotated[
        int,
        Option(help="How many disagreements to show.", min=0, rich_help_panel=_VALIDATION_PANEL),
    ] = 10,
) -> None:
    """Have a model order each query's candidates, and grade them from 0 to 3."""
    import llmrank
    from llmrank.core.environment import require_extra
    from llmrank.core.storage import check_output_path
    from llmrank.files.trec import read_qrels

    check_output_path(out, (".jsonl",), *sources, queries, corpus, qrels)
    if qrels:
        require_extra("evaluate", "ir_measures")
    human_qrels = read_qrels(qrels) if qrels else None
    pilot_qrels = human_qrels if limit else None
    pooled_queries = llmrank.pool(
        sources, depth, queries=queries, corpus=corpus, limit=limit, among=pilot_qrels
    )
    if (first_query := next(pooled_queries, None)) is None:
        raise InputError(
            f"no input query is in --qrels {qrels}"
            if pilot_qrels
            else f"the input contains no queries: {', '.join(sources)}"
        )
    all_queries = chain([first_query], pooled_queries)
    run_with_progress(
        partial(
            llmrank.label, create_job_reranker(reranker_options), all_queries, out, top_k=top_k
        ),
        job_options,
    )
    if human_qrels and not job_options["dry_run"]:
        _show_agreement(out, human_qrels, str(qrels), disagreements)


def _show_agreement(
    labels_path: Path, human_qrels: "Qrels", qrels_name: str, max_disagreements: int
) -> None:
    from llmrank.evaluation.agreement import agreement, confusion, disagreements

    if matrix := confusion(labels_path, human_qrels):
        header = ["qrels", *(f"model {grade}" for grade in next(iter(matrix.values())))]
        rows = [[str(grade), *map("{:,}".format, row.values())] for grade, row in matrix.items()]
        show_table(
            f"Confusion matrix: the model-labelled grades against {qrels_name}", header, rows
        )
    if worst_disagreements := disagreements(labels_path, human_qrels, max_disagreements):
        print("The worst disagreements\n")
    for pair in worst_disagreements:
        grade = f"rank {pair.rank}" if pair.grade is None else pair.grade
        query = f"{pair.qid} {pair.query[:_MAX_EXCERPT_LENGTH]}"
        print(sanitize_text(f"qrels {pair.human}, model {grade}: {query}"))
        passage = sanitize_text(f"{pair.docid}: {pair.text[:_MAX_EXCERPT_LENGTH]}")
        print(indent(fill(passage, get_terminal_size().columns - 4), "    "), end="\n\n")
    metrics = agreement(labels_path, human_qrels)
    print_notice(
        f"Agreement with {qrels_name}: "
        + ", ".join(f"{name} {round(value, 4)}" for name, value in metrics.items())
    )


def qrels(
    labels: Annotated[str, Argument(help="Graded labels, from `label` or `--record`.")],
    out: Output,
) -> None:
    """Export graded labels as TREC qrels. Name the file to show that they are model-labelled."""
    from llmrank.core.storage import check_output_path
    from llmrank.files.labels import export_qrels

    check_output_path(out, (), labels)
    export_qrels(labels, out)
