"""What one model judged, before the stages around it calibrate, weight, merge or cut that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from llmrank.core.context import QueryContext
from llmrank.stages.base import Stage
from llmrank.stages.result import StageResult
from llmrank.strategies.base import Answer, Question


@dataclass(frozen=True)
class Judgments:
    """The `result` of one model for its `context`, and for an LLM, the `answers` behind it."""

    context: QueryContext
    result: StageResult
    answers: Sequence[tuple[Question, Answer]] = ()


_collectors: ContextVar[tuple[tuple[Stage, list[Judgments]], ...]] = ContextVar(
    "judgment_collectors", default=()
)


@contextmanager
def collect_judgments(stage: Stage) -> Iterator[list[Judgments]]:
    """Yield a list that receives what `stage` judges in the block, or in a task that it starts."""
    collected: list[Judgments] = []
    token = _collectors.set((*_collectors.get(), (stage, collected)))
    try:
        yield collected
    finally:
        _collectors.reset(token)


def publish_judgments(stage: Stage, judgments: Judgments) -> None:
    """Pass the `judgments` of `stage` to each enclosing `collect_judgments` of that stage."""
    for observed_stage, collected in _collectors.get():
        if observed_stage is stage:
            collected.append(judgments)
