"""Ranking algorithms. They operate on candidate indices, and use no text, prompts or I/O."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from llmrank.core.errors import InputError
from llmrank.strategies.base import Answer, Effort, Outcome, Question, Rounds, Strategy, Task
from llmrank.strategies.graded import GradedHeats
from llmrank.strategies.heats import FullOrder, Heats
from llmrank.strategies.pointwise import Pointwise
from llmrank.strategies.sliding import Sliding
from llmrank.strategies.sorting import Bubble, Heapsort, RoundRobin, Setwise
from llmrank.strategies.swiss import Swiss

__all__ = [
    "METHODS",
    "Answer",
    "Bubble",
    "FullOrder",
    "GradedHeats",
    "Heapsort",
    "Heats",
    "Outcome",
    "Pointwise",
    "Question",
    "RoundRobin",
    "Rounds",
    "Setwise",
    "Sliding",
    "Strategy",
    "Swiss",
    "Task",
]

METHODS: dict[str, Callable[[], Strategy]] = {
    "graded": GradedHeats,
    "groupwise": partial(GradedHeats, final=False),
    "listwise": Heats,
    "heats": Heats,
    "full": FullOrder,
    "sliding": Sliding,
    "first-token": partial(Heats, first_token=True),
    "pairwise": Swiss,
    "swiss": Swiss,
    "round-robin": RoundRobin,
    "heapsort": Heapsort,
    "bubble": Bubble,
    "setwise": Setwise,
    "pointwise": Pointwise,
    "yes-no": Pointwise,
    "fused": partial(Pointwise, fuse=True),
    "grade": partial(Pointwise, "grade"),
    "decisions": partial(Pointwise, "decisions"),
}


def resolve_strategy(method: str | Strategy, effort: Effort | None = None) -> Strategy:
    """Return the strategy that `method` selects.

    Args:
        method: A key of `METHODS`, or a strategy instance.
        effort: Replaces the strategy's own `effort`, unless it is None.

    Raises:
        InputError: `method` is neither, `effort` is invalid, or the strategy has no effort levels.
    """
    if isinstance(method, str) and method in METHODS:
        method = METHODS[method]()
    if isinstance(method, str | type) or not hasattr(method, "asks"):
        raise InputError(
            f"method must be a strategy instance or one of {', '.join(METHODS)}, not {method!r}"
        )
    if effort is None:
        return method
    if not isinstance(method, GradedHeats | Heats | FullOrder | Swiss):
        raise InputError(
            "effort applies only to the graded, heats, full and swiss methods "
            f"(effort={effort!r}, method={method})"
        )
    return replace(method, effort=effort)
