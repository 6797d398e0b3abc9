"""The sliding window of RankGPT."""

from dataclasses import dataclass

from llmrank.core.errors import InputError, check_count
from llmrank.strategies.base import Outcome, Question, QuestionKind, Rounds, Task


@dataclass(frozen=True)
class Sliding:
    """Reorder one window at a time, from the end of the list to its start.

    Source: RankGPT (Sun et al., 2023). A pass over n candidates takes about
    `(n - window) / step + 1` sequential calls, so 100 take 9 calls in 9 rounds, and it moves the
    best `window - step` to the top. Use it to reproduce published results: under simulated judges,
    `Heats` reaches the same quality in 2 rounds.

    Attributes:
        window: The maximum number of candidates in one call.
        step: The number of ranks by which the window advances.
        passes: The number of passes over the list.
        first_token: Whether to derive each order from the label probabilities of the first token.

    Raises:
        InputError: `window` is below 2, `step` or `passes` is below 1, or `step` exceeds `window`.
    """

    window: int = 20
    step: int = 10
    passes: int = 1
    first_token: bool = False

    def __post_init__(self) -> None:
        check_count("window", self.window, 2)
        check_count("step", self.step)
        check_count("passes", self.passes)
        if self.step > self.window:
            raise InputError(
                "step must not exceed window, or candidates would be skipped "
                f"(step={self.step}, window={self.window})"
            )

    @property
    def asks(self) -> QuestionKind:
        """The question kind: "pick" with `first_token`, otherwise "order"."""
        return "pick" if self.first_token else "order"

    def __call__(self, task: Task) -> Rounds[Outcome]:
        """Yield one round for each window position over `task`."""
        order, overlap = list(range(task.size)), self.window - self.step
        for _ in range(self.passes):
            for end in range(task.size, overlap, -self.step) or [task.size]:
                start = max(end - self.window, 0)  # the last window may be shorter
                window = order[start:end]
                if len(window) > 1:
                    [answer] = yield [Question(tuple(window), keep=len(window))]
                    order[start:end] = answer.completed(window) if answer else window
        settled = task.size if task.size <= self.window else min(overlap * self.passes, task.size)
        return Outcome(order, settled)
