"""`llmrank distill` and `llmrank generate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from llmrank.cli.display import print_notice, run_with_progress
from llmrank.cli.options import (
    Output,
    OutputOption,
    add_option_groups,
    collect_job_options,
    create_job_reranker,
    create_reranker_group,
)
from llmrank.cli.unused_options import reject_options
from llmrank.core.errors import InputError

if TYPE_CHECKING:
    from llmrank.training.config import TrainingOptions

_DataOption = partial(Option, rich_help_panel="Training data")
_ValidationOption = partial(Option, rich_help_panel="Validation")
_LabelingOption = partial(Option, rich_help_panel="Labelling, with --model as the teacher")
_TrainingOption = partial(Option, rich_help_panel="Training")


def collect_training_options(
    loss: Annotated[
        str,
        _TrainingOption(
            help="graded, listnet, ranknet, lambdarank, listmle, adr-mse, margin-mse or pointwise."
        ),
    ] = "graded",
    epochs: Annotated[float, _TrainingOption(help="Passes over the labels.")] = 2,
    learning_rate: Annotated[float, _TrainingOption(help="AdamW's peak learning rate.")] = 1e-4,
    seed: Annotated[int, _TrainingOption(help="Seeds the order of the training examples.")] = 0,
    fusion: Annotated[
        bool,
        _TrainingOption(
            help="Add an embedding similarity and the first stage's order, where they help."
        ),
    ] = True,
) -> "TrainingOptions":
    """Return these options as the keyword arguments of `distill`."""
    return {
        "loss": loss,
        "epochs": epochs,
        "learning_rate": learning_rate,
        "seed": seed,
        "fusion": fusion,
    }


@add_option_groups(
    training_options=collect_training_options,
    teacher_options=create_reranker_group(labeling=True),
    job_options=collect_job_options,
)
def distill(
    training_options: "TrainingOptions",
    teacher_options: dict[str, Any],
    job_options: dict[str, Any],
    out: Annotated[
        Path, OutputOption(help="The student's directory. A better student in it is not replaced.")
    ],
    labels: Annotated[
        list[str] | None,
        Argument(
            help="Files or directories: recorded traffic, the output of `llmrank label`, a "
            "training set, or a model's qrels or TREC run. Leave them out to have --model label "
            "--queries or --corpus."
        ),
    ] = None,
    queries: Annotated[
        str | None,
        _DataOption(
            help="Queries with their candidates; or with --corpus, only the queries' texts."
        ),
    ] = None,
    corpus: Annotated[
        str | None,
        _DataOption(
            help="The documents: a file, a BEIR directory, or a directory of Markdown, text, "
            "HTML and source files. Given alone, queries are written for it."
        ),
    ] = None,
    depth: Annotated[
        int | None,
        _DataOption(
            help="How many of a query's top ranks to trust.", show_default="all; 50 of a run"
        ),
    ] = None,
    qrels: Annotated[
        str | None,
        _ValidationOption(
            help="Human grades. They are never trained on.",
            show_default="agreement with the teacher, or generated queries' sources",
        ),
    ] = None,
    validation: Annotated[
        str | None,
        _ValidationOption(
            help="Queries with candidates that --qrels judges.",
            show_default="a fifth of the queries",
        ),
    ] = None,
    max_drop: Annotated[
        float | None,
        _ValidationOption(
            help="Say whether the student may replace its teacher, for at most this loss in "
            "nDCG@10, or else how many candidates the teacher must still read."
        ),
    ] = None,
    candidates: Annotated[
        int | None,
        _LabelingOption(
            help="How many passages the teacher judges for each query.",
            show_default="all of those in --queries; 4 from a corpus alone",
        ),
    ] = None,
    count: Annotated[
        int | None,
        _LabelingOption(help="How many queries to write for a corpus.", show_default="3000"),
    ] = None,
    writer: Annotated[
        str | None, _LabelingOption(help="The model that writes them.", show_default="the teacher")
    ] = None,
    pilot: Annotated[
        bool, _LabelingOption(help="Test the teacher on 60 of them, and stop if it cannot help.")
    ] = True,
    student: Annotated[
        str | None,
        _TrainingOption(
            help="The cross-encoder or encoder to start from.",
            show_default="ms-marco-MiniLM-L6-v2, or a multilingual model for other languages",
        ),
    ] = None,
) -> None:
    """Train a small cross-encoder on an LLM's judgments, and say whether to use it."""
    from llmrank import training

    common_options: dict[str, Any] = {"student": student, "qrels": qrels, "validation": validation}
    common_options |= {"device": teacher_options.get("device"), **training_options}
    labeling_options: dict[str, Any] = {"job": job_options, "run": run_with_progress}
    labeling_options |= {} if candidates is None else {"candidates": candidates}
    if labels or queries:
        reject_options(
            {"count": count, "writer": writer, "no_pilot": not pilot},
            "applies only to --corpus alone, for which queries are written",
        )
        common_options["max_drop"] = max_drop
    else:
        reject_options(
            {"max_drop": max_drop is not None}, "needs real queries: pass labels or --queries"
        )
    if not labels:
        reject_options({"depth": depth}, "applies only to existing labels: use --candidates")
    if labels:
        has_teacher = teacher_options["model"] != "local"
        reject_options(
            teacher_options
            | job_options
            | {"model": has_teacher, "device": None, "candidates": candidates},
            f"does not apply to existing labels ({', '.join(labels)}): omit them to run a teacher",
        )
        result = training.distill(
            labels, out, queries=queries, corpus=corpus, depth=depth, **common_options
        )
    elif queries and not corpus:
        result = training.distill_queries(
            create_job_reranker(teacher_options), queries, out, **labeling_options, **common_options
        )
    elif corpus and not queries:
        teacher = create_job_reranker(teacher_options)
        labeling_options |= {
            **({} if count is None else {"count": count}),
            "pilot": pilot,
            "writer": writer and teacher.create_auxiliary_reranker(writer),
        }
        result = training.distill_corpus(teacher, corpus, out, **labeling_options, **common_options)
    else:
        raise InputError(
            "pass labels, --queries with their candidates, or --corpus alone. "
            "`llmrank retrieve` finds candidates for your queries"
        )
    for line in str(result).splitlines():
        print_notice(line)


_RANKING_OPTION_NAMES = (
    "method",
    "effort",
    "prefilter",
    "prefilter_model",
    "fallback",
    "on_error",
    "fields",
    "passage_tokens",
    "calibration",
)


@add_option_groups(
    reranker_options=create_reranker_group(*_RANKING_OPTION_NAMES, labeling=True),
    job_options=collect_job_options,
)
def generate(
    step: Annotated[
        Literal["queries", "rewrites", "expansions", "summaries"], Argument(help="What to write.")
    ],
    source: Annotated[
        str,
        Argument(
            metavar="IN",
            help="A corpus, for queries and summaries; or queries, for rewrites and expansions.",
        ),
    ],
    reranker_options: dict[str, Any],
    job_options: dict[str, Any],
    out: Output,
    count: Annotated[
        int | None,
        Option(
            help="Take a sample of this many, which a larger count extends.", show_default="all"
        ),
    ] = None,
) -> None:
    """Have an LLM write queries for passages, rewrite or expand queries, or summarise documents."""
    from llmrank.jobs import generation

    prompt_options = {name: reranker_options.pop(name, None) for name in ("prompt", "instruction")}
    run_job = partial(
        generation.generate,
        step,
        create_job_reranker(reranker_options),
        source,
        out,
        count=count,
        **prompt_options,
    )
    run_with_progress(run_job, job_options, "texts")
