"""The per-query options of a reranker that runs inside another."""

from collections.abc import Collection

from llmrank.core.context import QueryContext
from llmrank.core.errors import InputError
from llmrank.core.options import QueryOptions
from llmrank.stages.base import Stage
from llmrank.stages.result import StageResult


def check_nested_options(
    stage: Stage, role: str, outer_options: QueryOptions | None = None, exempt: Collection[str] = ()
) -> None:
    """Raise `InputError` if `stage` has a per-query option that it could not apply when nested.

    A nested stage receives the query's options. It applies its own `time_budget` as well, and its
    own `instruction` if the query has none. Any other option must equal the outer reranker's.

    Args:
        stage: The nested stage.
        role: Describes its use in the error, such as "a fallback".
        outer_options: The defaults of the reranker that contains it, if that has any.
        exempt: The names of the options that the caller applies itself.
    """
    outer_values = outer_options.get_explicit_values() if outer_options else {}
    for name, value in stage.default_options.get_explicit_values().items():
        is_applied = name == "time_budget" or (name == "instruction" and name not in outer_values)
        if not (is_applied or name in exempt or value == outer_values.get(name)):
            raise InputError(
                f"{name} applies to a whole query, so {role} cannot have its own: "
                f"move {name} from {stage} to the outer reranker"
            )


async def run_nested_stage(stage: Stage, context: QueryContext) -> StageResult:
    """Run `stage` on `context`, under its own `time_budget` if that ends before the query's."""
    time_budget, deadline = stage.default_options.time_budget, context.deadline
    if time_budget and time_budget < deadline.remaining_budget_seconds:
        context = context.replace_policy(deadline=deadline.apply_time_budget(time_budget))
    return await stage.run(context)
