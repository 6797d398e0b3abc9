"""Distillation: from a teacher's judgments to a cross-encoder."""

from llmrank.training.distill import distill
from llmrank.training.export import training_data
from llmrank.training.labelling import distill_corpus, distill_queries
from llmrank.training.pilot import PilotError
from llmrank.training.result import Distilled

__all__ = [
    "Distilled",
    "PilotError",
    "distill",
    "distill_corpus",
    "distill_queries",
    "training_data",
]
