"""The result of an export, and its report."""

from dataclasses import dataclass
from pathlib import Path

from llmrank.deployment.parity import Parity


@dataclass(frozen=True)
class ExportedModel:
    """The result of an export. `str()` of it is a report.

    Attributes:
        path: The output directory.
        int8: Whether the ONNX model is quantized.
        max_length: The number of tokens to which the tokenizer truncates a query with a passage.
        parity: The ONNX model's errors against the original cross-encoder in float32.
        caveats: A sentence for each way in which the export is not the whole student.
    """

    path: Path
    int8: bool
    max_length: int
    parity: Parity
    caveats: tuple[str, ...]

    @property
    def precision(self) -> str:
        """The precision of the ONNX model: "int8" or "float32"."""
        return "int8" if self.int8 else "float32"

    def __str__(self) -> str:
        """Return the output directory, the parity and the caveats, a line for each."""
        heading = (
            f"Exported to {self.path}, with onnx/model.onnx in {self.precision}. "
            "Its README.md says how to load it."
        )
        return "\n".join([heading, str(self.parity), *self.caveats])
