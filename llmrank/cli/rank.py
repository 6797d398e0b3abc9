"""`llmrank rerank`."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from llmrank.cli.display import run_with_progress, show_table, show_trace
from llmrank.cli.options import (
    Corpus,
    Input,
    OutputOption,
    Queries,
    TopK,
    add_option_groups,
    collect_job_options,
    create_job_reranker,
    create_reranker_group,
)
from llmrank.core.errors import InputError

_DEFAULT_PREVIEW_ROW_COUNT = 10


@add_option_groups(reranker_options=create_reranker_group("hedge"), job_options=collect_job_options)
def rerank(
    source: Input,
    reranker_options: dict[str, Any],
    job_options: dict[str, Any],
    out: Annotated[
        Path | None, OutputOption(help="A .jsonl or .trec file. [default: show a table]")
    ] = None,
    top_k: TopK = None,
    queries: Queries = None,
    corpus: Corpus = None,
    explain: Annotated[
        bool, Option("--explain", help="Print each call's prompt and reply. Works with --dry-run.")
    ] = False,
) -> None:
    """Rerank each query's candidates. Run it again to resume."""
    from llmrank import rerank_file

    reranker = create_job_reranker(reranker_options | {"trace": explain})
    run_job = partial(rerank_file, reranker, source, top_k=top_k, queries=queries, corpus=corpus)
    if explain:
        run_job = partial(
            run_job, explain=partial(show_trace, include_replies=not job_options["dry_run"])
        )
    if out:
        run_with_progress(partial(run_job, out), job_options)
        return
    if job_options["batch"]:
        raise InputError("--batch requires --output: the batch ids are saved beside that file")
    with tempfile.TemporaryDirectory() as temporary_directory:
        show_preview = partial(_show_ranking, row_count=top_k or _DEFAULT_PREVIEW_ROW_COUNT)
        run_with_progress(
            partial(run_job, Path(temporary_directory, "run.jsonl"), preview=show_preview),
            job_options,
        )


def _show_ranking(line: str, row_count: int) -> None:
    ranking = json.loads(line)
    title = f"{ranking['qid']}: {ranking['query']}" + (
        "  (DEGRADED)" if ranking["degraded"] else ""
    )
    rows = [
        (
            str(rank),
            str(hit["index"] + 1),
            f"{hit['score']:.3f}",
            hit["docid"],
            hit.get("excerpt") or hit["text"][:500],
        )
        for rank, hit in enumerate(ranking["candidates"][:row_count], 1)
    ]
    show_table(title, ("rank", "was", "score", "docid", "text"), rows)
