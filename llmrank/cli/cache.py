"""`llmrank cache`."""

import sqlite3
from typing import Annotated, Literal

import typer

from llmrank.cli.display import show_table

app = typer.Typer(
    help="Inspect or clear the stored answers and converted models.", no_args_is_help=True
)


@app.command()
def info() -> None:
    """Show the cache's path, and its number of answers for each model, and the converted models."""
    from llmrank.backends.onnx.cache import get_models_directory, list_cached_models
    from llmrank.core.answer_cache import AnswerCache

    cache = AnswerCache()
    try:
        answer_counts = cache.count_answers()
    except (OSError, sqlite3.Error) as error:
        raise OSError(f"{error}. `llmrank cache clear` removes a damaged cache") from None
    byte_count = sum(path.stat().st_size for path in cache.path.parent.glob(f"{cache.path.name}*"))
    print(f"{cache.path}: {sum(answer_counts.values()):,} answers, {byte_count / 1e6:.1f} MB")
    if answer_counts:
        show_table(
            "",
            ("model", "answers"),
            [(model, f"{count:,}") for model, count in answer_counts.items()],
        )
    models = list_cached_models()
    megabytes = sum(model.byte_count for model in models) / 1e6
    print(f"{get_models_directory()}: {len(models):,} converted models, {megabytes:.1f} MB")
    for model in models:
        print(f"{model.byte_count / 1e6:9.1f} MB  {model.name}")


@app.command()
def clear(
    model: Annotated[str | None, typer.Option(help="Only this model's entries.")] = None,
    only: Annotated[
        Literal["answers", "models"] | None,
        typer.Option(help="Only the stored answers, or only the converted models."),
    ] = None,
) -> None:
    """Delete stored answers, which would have to be paid for again, and converted models."""
    from llmrank.backends.onnx.cache import clear_cached_models
    from llmrank.core.answer_cache import clear_cache

    if only != "models":
        removed_count = clear_cache(model)
        print(
            "Removed the cache, which was damaged."
            if removed_count is None
            else f"Removed {removed_count:,} answers."
        )
    if only != "answers":
        models = clear_cached_models(model)
        megabytes = sum(removed.byte_count for removed in models) / 1e6
        print(f"Removed {len(models):,} converted models, {megabytes:.1f} MB.")
