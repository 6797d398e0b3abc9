"""Export of a cross-encoder for runtimes other than llmrank."""

from llmrank.deployment.export import export_model
from llmrank.deployment.result import ExportedModel

__all__ = ["ExportedModel", "export_model"]
