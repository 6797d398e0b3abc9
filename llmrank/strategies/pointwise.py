"""Independent judgments of single candidates, in one round. The scores suit a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Literal

from llmrank.core.logits import logit, sigmoid
from llmrank.strategies.base import Outcome, Question, QuestionKind, Rounds, Task, check_choice
from llmrank.strategies.parameters import FUSION
from llmrank.strategies.ratings import standardize_prior

_DECISIONS_PER_CALL = 100


@dataclass(frozen=True)
class Pointwise:
    """Judge each candidate independently, and sort by the resulting relevance estimates.

    Source: monoT5 (Nogueira et al., 2020) for the yes-no form. n candidates take n calls in one
    round, or one call per 100 with `scale="decisions"`. It suits small models and thresholds. For
    a hosted model, `GradedHeats` gives estimates in far fewer calls.

    Attributes:
        scale: "yes-no", "grade" (0 to 3), or "decisions" (OpenAI's Decisions API).
        fuse: Whether to combine the model's logit with the previous stage's scores, or without
            those with the input order. The input order is ignored under `min_score` and for graded
            labels, because scores that include it are not relevance estimates.

    Raises:
        InputError: `scale` is not one of those values.
    """

    scale: Literal["yes-no", "grade", "decisions"] = "yes-no"
    fuse: bool = False

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, ("yes-no", "grade", "decisions"))

    @property
    def asks(self) -> QuestionKind:
        """The question kind, which is `scale`."""
        return self.scale

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield the questions about each candidate of `task`."""
        estimates: dict[int, float] = {}
        indices = range(task.size)
        batch_size = _DECISIONS_PER_CALL if self.scale == "decisions" else 1
        batches = [tuple(indices[start : start + batch_size]) for start in indices[::batch_size]]
        bare_indices: list[int] = []  # those whose label came without its probability
        while batches:
            answers = yield [Question(batch) for batch in batches]
            for answer in filter(None, answers):
                estimates.update(zip(answer.order, answer.values, strict=True))
                bare_indices += answer.order if answer.lacks_probabilities else ()
            # A candidate that an answer omits is retried in a question of its own.
            answered = [batch for batch, answer in zip(batches, answers, strict=True) if answer]
            batches = [(index,) for batch in answered for index in batch if index not in estimates]
        if 0 < len(bare_indices) < len(estimates):
            # A bare label scores 0 or 1, and would outrank the same label with a probability.
            answers = yield [Question((i,), requires_probabilities=True) for i in bare_indices]
            for index in bare_indices:
                del estimates[index]
            for answer in filter(None, answers):
                estimates.update(zip(answer.order, answer.values, strict=True))
        unfused_estimates = estimates if self.fuse else None
        if self.fuse and task.prior is not None:
            weight = FUSION.prior_logit_weight
            estimates = {
                index: sigmoid((1 - weight) * logit(estimate) + weight * task.prior[index])
                for index, estimate in estimates.items()
            }
        needs_estimates = task.min_score is not None or (task.judge_all and self.scale != "yes-no")
        fuses_order = (
            self.fuse and task.prior is None and not needs_estimates and len(estimates) > 1
        )
        scores = _fuse_input_order(estimates, standardize_prior(task)) if fuses_order else estimates
        order = sorted(indices, key=lambda index: (index not in scores, -scores.get(index, 0)))
        relevance = [estimates.get(index, 0.0) for index in order]
        has_relevance = estimates and not fuses_order
        return Outcome(
            order, len(estimates), relevance if has_relevance else None, unfused_estimates
        )


def _fuse_input_order(estimates: dict[int, float], prior: Sequence[float]) -> dict[int, float]:
    """Return the logits of `estimates` plus `prior`, weighted by their correlation and count."""
    logits = {index: logit(estimate) for index, estimate in estimates.items()}
    mean, stdev = fmean(logits.values()), pstdev(logits.values())
    if not stdev:
        return logits
    agreement = fmean((logits[index] - mean) / stdev * prior[index] for index in logits)
    confidence = (
        min(max(FUSION.agreement_gain * agreement, 0.0), 1.0)
        * len(logits)
        / (len(logits) + FUSION.shrinkage_count)
    )
    return {
        index: value + FUSION.max_order_weight * confidence * stdev * prior[index]
        for index, value in logits.items()
    }
