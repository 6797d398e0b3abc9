"""A student's model card, and the plot of its training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from matplotlib.figure import Figure

from llmrank.training.config import TrainingConfig
from llmrank.training.examples import TrainingExample
from llmrank.training.report import format_summary_lines
from llmrank.training.result import Distilled

_CARD_TEMPLATE = """---
library_name: sentence-transformers
pipeline_tag: text-ranking
tags: [cross-encoder, reranker, llmrank]
---

# A cross-encoder distilled by llmrank

{contents}

{summary}

| | |
|---|---|
| Base | `{base_name}` |
| Teacher | {teachers} |
| Data | {query_count:,} queries and {passage_count:,} passages, model-labelled by the teacher |
| Settings | {config.loss} loss, {config.epochs:g} epochs, learning rate {config.learning_rate:g}, seed {config.seed} |

![The loss during training, and the gain on each held-out query](training.png)

Load this directory with `llmrank.Reranker("cross-encoder:DIRECTORY")`. For the cross-encoder alone,
use `sentence_transformers.CrossEncoder(DIRECTORY)`, or write an ONNX file with `llmrank export`.
"""  # noqa: E501
_CONTENT_DESCRIPTIONS = {
    "student": "This directory holds the student.",
    "base": "The student gained nothing, so this directory holds the base's own weights.",
}
_LOSS_POINT_COUNT = 50


def write_model_card(
    model_directory: Path,
    contents: Literal["student", "base"],
    result: Distilled,
    base_name: str,
    config: TrainingConfig,
    examples: Sequence[TrainingExample],
    losses: Sequence[float],
    gains: Sequence[float],
) -> None:
    """Write README.md and training.png.

    Args:
        model_directory: The directory that receives both files.
        contents: Whose weights it holds.
        result: The student's evaluation.
        base_name: The model that training started from.
        config: The training options.
        examples: The training examples.
        losses: The loss of each training step.
        gains: The student's score minus the baseline's, for each held-out query.
    """
    card = _CARD_TEMPLATE.format(
        contents=_CONTENT_DESCRIPTIONS[contents],
        summary="\n".join(f"- {line}" for line in format_summary_lines(result)),
        base_name=base_name,
        config=config,
        teachers=", ".join(sorted({f"`{example.teacher}`" for example in examples})),
        query_count=len(examples),
        passage_count=sum(len(example.logits) for example in examples),
    )
    (model_directory / "README.md").write_text(card, "utf-8", "backslashreplace")
    _write_plot(model_directory / "training.png", losses, gains)


def _write_plot(path: Path, losses: Sequence[float], gains: Sequence[float]) -> None:
    figure = Figure((9, 3.2), layout="constrained")
    loss_axes, gain_axes = figure.subplots(1, 2)
    bin_size = max(1, len(losses) // _LOSS_POINT_COUNT)
    starts = range(0, len(losses) - bin_size + 1, bin_size)
    mean_losses = [sum(losses[start : start + bin_size]) / bin_size for start in starts]
    loss_axes.plot(starts, mean_losses, ".-")
    loss_axes.set(title="Training loss", xlabel="Step")
    sorted_gains = sorted(gains, reverse=True)
    colors = ["tab:blue" if gain > 0 else "tab:red" for gain in sorted_gains]
    gain_axes.bar(range(1, len(gains) + 1), sorted_gains, color=colors)
    gain_axes.set(title="Gain over the base", xlabel="Held-out query")
    figure.savefig(path, dpi=100)
