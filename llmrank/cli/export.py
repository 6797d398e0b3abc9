"""`llmrank export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llmrank.cli.display import print_notice
from llmrank.cli.options import OutputOption


def export(
    model: Annotated[
        str, Argument(help="A student's directory, or any cross-encoder's directory or name.")
    ],
    out: Annotated[
        Path, OutputOption(help="The directory to write. An earlier export in it is replaced.")
    ],
    int8: Annotated[
        bool, Option("--int8", help="Quantize the ONNX model, which is faster on a CPU.")
    ] = False,
) -> None:
    """Export a cross-encoder for sentence-transformers, fastembed and text-embeddings-inference."""
    from llmrank.deployment import export_model

    for line in str(export_model(model, out, int8=int8)).splitlines():
        print_notice(line)
