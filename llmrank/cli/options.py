"""Groups of options that several commands share."""

import inspect
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial, wraps
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from llmrank.config import RerankerConfig
from llmrank.core.errors import InputError

if TYPE_CHECKING:
    from llmrank.reranker import Reranker

Command = Callable[..., None]

Input = Annotated[
    str,
    Argument(
        metavar="IN",
        help="Queries with candidates: JSON, CSV, Excel, Parquet, a TREC run, hf:DATASET, or -.",
    ),
]
Queries = Annotated[str | None, Option(help="The queries' texts, for a TREC run.")]
Corpus = Annotated[
    str | None,
    Option(help="For a TREC run, its documents: a file or a directory."),
]
TopK = Annotated[
    int | None, Option("--top-k", "-k", help="Keep only the best K of each query. By default, all.")
]


# The command-line type for a declared type. Any other is read as a string.
_TYPES_BY_ANNOTATION = {"int": int, "float": float, "bool": bool, "Sequence[str]": list[str]}
# The options whose command-line form differs: the type, and `Option`'s flags and keywords.
_CUSTOM_FORMS: dict[str, tuple[Any, tuple[str, ...], dict[str, Any]]] = {
    "model": (str, ("--model", "-m"), {}),
    "fields": (list[str], ("--fields",), {"metavar": "NAME,..."}),
    "extra_body": (str, (), {"metavar": "JSON"}),
    "extra_headers": (list[str], (), {"metavar": "'NAME: VALUE'"}),
    "cache": (bool, ("--cache/--no-cache",), {"show_default": "on, but off for serve"}),
    "trust_remote_code": (bool, ("--trust-remote-code",), {}),
    "record": (str, (), {"metavar": "DIRECTORY"}),
    "prices": (tuple[float, float], (), {"metavar": "IN OUT"}),
}


def create_reranker_group(
    *excluded_names: str, labeling: bool = False
) -> Callable[..., dict[str, Any]]:
    """Create an option group from the fields of `RerankerConfig`.

    Args:
        *excluded_names: The options that do not apply to the command.
        labeling: Whether to keep only the options that are declared `applies_to_labeling`.

    Returns:
        A group for `add_option_groups`, whose result is the keyword arguments of `Reranker`.
    """

    def parse_options(**values: Any) -> dict[str, Any]:
        return {
            name: _PARSERS[name](value) if name in _PARSERS else value
            for name, value in values.items()
            if value not in (None, [])
        }

    parameters = []
    for field in sorted(fields(RerankerConfig), key=lambda field: field.name != "model"):
        name, spec = field.name, field.metadata["spec"]
        if (
            spec.exposed
            and name not in excluded_names
            and (spec.applies_to_labeling or not labeling)
        ):
            plain_type = _TYPES_BY_ANNOTATION.get(str(field.type).removesuffix(" | None"), str)
            value_type, flags, keywords = _CUSTOM_FORMS.get(name, (plain_type, (), {}))
            option = Option(
                *flags, help=spec.help_text, rich_help_panel=spec.help_panel, **keywords
            )
            default = {"model": "local", "cache": None}.get(name, field.default)
            annotation = Annotated[value_type | None, option]  # type: ignore[valid-type]
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
    vars(parse_options)["__signature__"] = inspect.Signature(parameters)
    return parse_options


def _parse_json_object(text: str, flag: str = "--extra-body") -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    # The value is not quoted, because it may contain a credential.
    raise InputError(f'{flag} takes a JSON object, such as \'{{"name": "value"}}\'')


def _parse_headers(arguments: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for argument in arguments:
        if argument.lstrip().startswith("{"):
            headers |= _parse_json_object(argument, "--extra-headers")
        elif match := re.fullmatch(r"\s*([\w-]+)\s*[:=]\s*(.*)", argument):
            headers[match[1]] = match[2]
        else:
            raise InputError("--extra-headers takes 'NAME: VALUE', once for each header")
    return headers


_PARSERS: dict[str, Callable[[Any], object]] = {
    "fields": lambda arguments: [name.strip() for name in ",".join(arguments).split(",")],
    "extra_body": _parse_json_object,
    "extra_headers": _parse_headers,
}


def create_job_reranker(reranker_options: dict[str, Any]) -> "Reranker":
    """Return a `Reranker` with `reranker_options`, and with the answer cache on by default."""
    from llmrank import Reranker

    return Reranker(**{"cache": True, **reranker_options})


_JobOption = partial(Option, rich_help_panel="Job")


def collect_job_options(
    max_cost: Annotated[
        float | None, _JobOption(help="A hard cap, in US dollars. By default, none.")
    ] = None,
    dry_run: Annotated[
        bool, _JobOption("--dry-run", help="Estimate the cost, and make no call.")
    ] = False,
    batch: Annotated[
        bool, _JobOption("--batch", help="Use the provider's Batch API, at half price.")
    ] = False,
    workers: Annotated[
        int | None, _JobOption(help="Run on Ray with this many workers, not in this process.")
    ] = None,
) -> dict[str, Any]:
    """Return `max_cost`, `dry_run`, `batch` and `workers` as the keyword arguments of a job."""
    return dict(locals())


def add_option_groups(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Return a decorator that adds groups of options to a command.

    Args:
        **groups: Functions whose parameters are typer options. The options replace the command's
            parameter of the same name as the group, which receives the function's result.
    """

    def decorate_command(command: Command) -> Command:
        group_parameters = {
            name: inspect.signature(group).parameters for name, group in groups.items()
        }

        @wraps(command)
        def run_command(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(**{key: values.pop(key) for key in group_parameters[name]})
            command(**values)

        parameters = [
            parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for source in (inspect.signature(command).parameters, *group_parameters.values())
            for parameter in source.values()
            if parameter.name not in groups
        ]
        vars(run_command)["__signature__"] = inspect.Signature(parameters)
        run_command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return run_command

    return decorate_command


OutputOption = partial(Option, "--output", "-o")
Output = Annotated[Path, OutputOption(help="The file to write.")]
