"""The `llmrank` command. Commands import what they need when they run, so `--help` is instant."""

import logging
import os
import sys
from typing import Annotated

import typer

import llmrank
from llmrank.cli import cache, calibrate, evaluate, export, label, rank, retrieve, serve, train
from llmrank.cli.file_options import add_file_options
from llmrank.core.errors import InputError, LLMRankError, MissingExtraError

app = typer.Typer(
    help="Rerank search results with LLMs, and distil their orderings into a cross-encoder.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,  # they would print local variables, including API keys
)
app.command()(add_file_options(retrieve.retrieve))
app.command()(add_file_options(rank.rerank))
app.command()(add_file_options(label.label))
app.command()(label.qrels)
app.command()(add_file_options(train.generate))
app.command()(add_file_options(train.distill))
app.command()(export.export)
app.command()(add_file_options(evaluate.evaluate))
app.command()(add_file_options(calibrate.calibrate))
app.command()(serve.serve)
app.add_typer(cache.app, name="cache")


@app.callback(invoke_without_command=True)
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(llmrank.__version__)
        raise typer.Exit


def main() -> None:
    """Run the command. The exit status is 1 on failure, 2 for invalid input, 130 after Ctrl-C."""
    from llmrank.cli.display import StderrLogHandler, sanitize_text

    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logger = logging.getLogger("llmrank")
    logger.addHandler(StderrLogHandler())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="llmrank")
    except (LLMRankError, OSError) as error:
        print(f"error: {sanitize_text(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | MissingExtraError) else 1)
