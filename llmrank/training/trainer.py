"""The training loop, which saves checkpoints and resumes from them."""

import logging
import random
import time
from collections.abc import Sequence
from itertools import islice
from math import ceil
from pathlib import Path
from typing import NamedTuple

import torch

from llmrank.core.errors import InputError
from llmrank.core.storage import write_atomically
from llmrank.training.config import TrainingConfig
from llmrank.training.examples import ScoredSublist, TrainingExample
from llmrank.training.losses import LOSS_FUNCTIONS, Targets
from llmrank.training.student import Student, TextPair

Sublist = tuple[TrainingExample, Sequence[int]]  # an example, and some of its documents' indices
Batch = list[Sublist]

_TARGET_BATCH_SIZE = 16  # query-passage pairs
_WARMUP_FRACTION = 0.1  # of the steps
_CHECKPOINT_INTERVAL_SECONDS = 30

logger = logging.getLogger("llmrank")


class TrainingHistory(NamedTuple):
    """What a training run observed, including the steps before a checkpoint.

    Attributes:
        losses: The loss of each step.
        unseen_sublists: The sublists of the first epoch after the warmup, each with the scores
            that the student gave it before learning from it. So these are out of sample.
    """

    losses: list[float]
    unseen_sublists: list[ScoredSublist]


def train_student(
    student: Student,
    examples: Sequence[TrainingExample],
    config: TrainingConfig,
    checkpoint_path: Path,
) -> TrainingHistory:
    """Train `student` in place.

    Args:
        student: The model to train.
        examples: The training examples.
        config: The training options.
        checkpoint_path: The file for periodic checkpoints. If it exists, training resumes from it.

    Raises:
        InputError: The loss is not finite.
    """
    epochs, parameters = _create_epochs(examples, config), student.get_trainable_parameters()
    batches = [batch for epoch in epochs for batch in epoch]
    del batches[ceil(len(batches) * config.epochs / len(epochs)) :]
    use_fused_kernel = student.device.type in ("cpu", "cuda")
    optimizer = torch.optim.AdamW(parameters.values(), weight_decay=0.0, fused=use_fused_kernel)
    losses: list[float] = []
    scores_by_step: dict[int, list[float]] = {}
    if checkpoint_path.exists():
        state = torch.load(checkpoint_path, student.device)
        student.model.load_state_dict(state["weights"], strict=False)
        optimizer.load_state_dict(state["optimiser"])
        losses, scores_by_step = state["history"], state.get("scores", {})
        logger.info("resuming from step %d of %d", len(losses), len(batches))
    last_save_time = time.monotonic()
    for step in range(len(losses), len(batches)):
        scores = student(_list_pairs(batches[step]))
        if _WARMUP_FRACTION * len(batches) <= step < len(epochs[0]):
            scores_by_step[step] = scores.tolist()
        loss = _compute_batch_loss(scores, batches[step], config.loss)
        if not loss.isfinite():
            raise InputError(
                f"training diverged: try a learning_rate below {config.learning_rate:g}"
            )
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0, foreach=True)
        rate_factor = _compute_learning_rate_factor(step, len(batches))
        optimizer.param_groups[0]["lr"] = config.learning_rate * rate_factor
        optimizer.step()
        losses.append(loss.item())
        is_last_step = step + 1 == len(batches)
        if is_last_step or time.monotonic() - last_save_time >= _CHECKPOINT_INTERVAL_SECONDS:
            logger.info("step %d of %d", step + 1, len(batches))
            # These keys are stored, so their spelling is fixed.
            state = {"weights": parameters, "optimiser": optimizer.state_dict(), "history": losses}
            with write_atomically(checkpoint_path) as temporary_path:
                torch.save(state | {"scores": scores_by_step}, temporary_path)
            last_save_time = time.monotonic()
    unseen_sublists = []
    for step, batch_scores in scores_by_step.items():
        remaining_scores = iter(batch_scores)
        unseen_sublists += [
            ScoredSublist(example, indices, list(islice(remaining_scores, len(indices))))
            for example, indices in batches[step]
        ]
    return TrainingHistory(losses, unseen_sublists)


def _create_epochs(
    examples: Sequence[TrainingExample], config: TrainingConfig
) -> list[list[Batch]]:
    """Return the batches of each epoch. They must be reproducible: a checkpoint indexes them."""
    rng = random.Random(config.seed)
    epochs: list[list[Batch]] = [[] for _ in range(ceil(config.epochs))]
    for batches in epochs:
        sublists = [
            sublist for example in examples for sublist in _split_into_sublists(example, rng)
        ]
        rng.shuffle(sublists)
        pair_count = _TARGET_BATCH_SIZE  # each epoch starts a new batch
        for example, indices in sublists:
            if pair_count >= 0.75 * _TARGET_BATCH_SIZE:
                batches.append([])
                pair_count = 0
            batches[-1].append((example, indices))
            pair_count += len(indices)
    return epochs


def _split_into_sublists(example: TrainingExample, rng: random.Random) -> list[Sublist]:
    """Split a long list into strided sublists, each of which spans it from best to worst.

    A further sublist whose documents are all tied, as where only one is relevant, is left out.
    """
    logits = example.logits
    indices = sorted(range(len(logits)), key=lambda index: (-logits[index], rng.random()))
    stride = max(1, round(len(indices) / _TARGET_BATCH_SIZE))
    first, *others = (indices[start::stride] for start in range(stride))
    others = [sublist for sublist in others if logits[sublist[0]] > logits[sublist[-1]]]
    return [(example, sublist) for sublist in (first, *others)]


def _list_pairs(batch: Batch) -> list[TextPair]:
    return [
        (example.query.text, example.query.documents[index].passage)
        for example, indices in batch
        for index in indices
    ]


def _compute_batch_loss(batch_scores: torch.Tensor, batch: Batch, loss_name: str) -> torch.Tensor:
    scores_by_sublist = batch_scores.split([len(indices) for _, indices in batch])
    losses = []
    for (example, indices), scores in zip(batch, scores_by_sublist, strict=True):
        gains, logits = scores.new_tensor([example.gains, example.logits])[:, indices]
        losses.append(LOSS_FUNCTIONS[loss_name](scores, Targets(gains, logits, example.is_graded)))
    return torch.stack(losses).mean()


def _compute_learning_rate_factor(step: int, step_count: int) -> float:
    """Return the fraction of the peak rate at `step`: linear warmup, then linear decay to 0."""
    return min(
        (step + 1) / (_WARMUP_FRACTION * step_count),
        (step_count - step) / ((1 - _WARMUP_FRACTION) * step_count),
        1.0,
    )
