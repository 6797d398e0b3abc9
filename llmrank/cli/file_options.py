"""The options of every command that reads users' files."""

from functools import partial, wraps
from typing import Annotated, Any

from typer import Option

from llmrank.cli.display import print_notice
from llmrank.cli.options import Command, add_option_groups
from llmrank.core.errors import InputError
from llmrank.files.options import COLUMN_ROLES, DEFAULT_CHUNK_SIZE, reading

_FileOption = partial(Option, rich_help_panel="Reading files")


def parse_file_options(
    encoding: Annotated[
        list[str] | None,
        _FileOption(
            metavar="[FILE=]NAME",
            help="The encoding of tables and text, such as cp1252 or utf-16, or of one file.",
            show_default="UTF-8",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        _FileOption(
            metavar="ROLE=NAME",
            help=f"The column or field with a role: {', '.join(COLUMN_ROLES)}. May be repeated.",
            show_default="detected from its name",
        ),
    ] = None,
    layout: Annotated[
        list[str] | None,
        _FileOption(
            metavar="ROLE,...",
            help="The columns of a file with no header, such as qid,docid,score. _ skips one.",
            show_default="the standard formats",
        ),
    ] = None,
    sheet: Annotated[
        str | None,
        _FileOption(
            help="A workbook's sheet.", show_default="the only one with the required columns"
        ),
    ] = None,
    chunk_size: Annotated[
        int, _FileOption(help="The maximum characters in a chunk of a directory's documents.")
    ] = DEFAULT_CHUNK_SIZE,
) -> dict[str, Any]:
    """Convert the values of the command-line options to the keyword arguments of `reading`.

    Args:
        encoding: Entries of the form NAME or FILE=NAME.
        column: Entries of the form ROLE=NAME.
        layout: The comma-separated roles of each headerless file.
        sheet: The name of a workbook's sheet.
        chunk_size: The maximum characters in a chunk.

    Raises:
        InputError: An entry of `column` has no equals sign.
    """
    if malformed_columns := [argument for argument in column or () if "=" not in argument]:
        raise InputError(
            f"--column takes ROLE=NAME, such as docid=sku, not {malformed_columns[0]!r}"
        )
    return {
        "encoding": dict(argument.rpartition("=")[::2] for argument in encoding or ()),
        "columns": dict(argument.split("=", 1) for argument in column or ()),
        "layout": layout or (),
        "sheet": sheet,
        "chunk_size": chunk_size,
    }


def add_file_options(command: Command) -> Command:
    """Return `command` with the file options added. They apply to every file that it reads."""

    @wraps(command)
    def run_command(file_options: dict[str, Any], **values: Any) -> None:
        with reading(**file_options) as options:
            command(**values)
        for role, name in options.columns.items():
            if name and role not in options.matched_roles:
                print_notice(
                    f"warning: --column {role}={name} did nothing, as no file has {name!r}"
                )

    return add_option_groups(file_options=parse_file_options)(run_command)
