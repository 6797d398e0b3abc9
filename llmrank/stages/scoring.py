"""Models that give each document a score, as rerankers."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from math import isnan
from typing import TypeVar

from llmrank.core.context import QueryContext
from llmrank.core.deadline import TimeBudgetExceededError
from llmrank.core.errors import FatalError, JudgementError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.logits import sigmoid
from llmrank.core.status import HitStatus, StageReport, Status
from llmrank.core.usage import Usage
from llmrank.stages.base import Stage
from llmrank.stages.result import StageResult

_CHUNK_DOCUMENT_COUNT = 16

Score = TypeVar("Score")


class Scorer(Stage):
    """A reranker that gives each document a score. Subclasses implement `score`.

    Attributes:
        name: Identifies the scorer in results and in job state. Change it when the scores change.
        method_name: What `Ranking.method` shows. By default it is the name of the class.
        calibrated: Whether each score is that document's logit of relevance, fit for a threshold.
    """

    name = "scorer"
    method_name = ""
    calibrated = True
    _scores_are_ranks = False  # if so, a calibration has only the order to work from

    async def score(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Return a score for each of `context.documents`. Higher is better.

        Args:
            context: The query and its documents.
            usage: Where to add any calls, tokens and cost.

        Raises:
            JudgementError: The scores cannot be computed.
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.name

    def get_fingerprint(self) -> Fingerprint:
        """Return the `name`. Unnamed scorers cannot be told apart, so no result is reused.

        A class that inherits its `name` and overrides `score` is also identified by its own name.
        """
        if self.name == Scorer.name:
            return Fingerprint.create_unique()
        parameters: dict[str, str | bool] = {"name": self.name, "calibrated": self.calibrated}
        owner = next(
            scope for scope in (self, *type(self).__mro__) if {"name", "score"} & vars(scope).keys()
        )
        if "name" not in vars(owner):
            parameters["class"] = type(self).__qualname__
        return Fingerprint("scorer", parameters)

    @property
    def estimates_relevance(self) -> bool:
        """Whether the scores are `calibrated`."""
        return self.calibrated

    async def _rank_documents(self, context: QueryContext) -> StageResult:
        scores, result = await self.collect_scores(context, self._score_chunk)
        if result.failure:
            return result
        size = len(result.order)
        order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        relevance = [sigmoid(scores[index]) for index in order] if self.calibrated else None
        result = replace(
            result,
            order=order,
            relevance=relevance,
            settled=size if len(order) == size else 0,
            raw_scores=None
            if self.calibrated or self._scores_are_ranks
            else dict(enumerate(scores)),
        )
        return result.expand_subset(
            range(size), dict.fromkeys(range(len(order), size), HitStatus.UNJUDGED)
        )

    async def _score_chunk(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Like `score`, but raise `JudgementError` unless each document gets a number."""
        scores = await self.score(context, usage)
        if len(scores) != len(context.documents) or any(map(isnan, scores)):
            raise JudgementError(f"{self.name} gave NaN, or nothing, for a document's score")
        return scores

    async def collect_scores(
        self,
        context: QueryContext,
        score_chunk: Callable[[QueryContext, Usage], Awaitable[Sequence[Score]]],
    ) -> tuple[list[Score], StageResult]:
        """Apply `score_chunk` to the documents of `context`, until its time budget ends.

        Returns:
            The scores of a prefix of the documents, and a result in input order that holds the
            report, the usage and any failure.
        """
        indices, usage = range(len(context.documents)), Usage()
        size, method = len(indices), self.method_name or type(self).__name__
        scores: list[Score] = []

        async def score_chunks() -> None:
            await self.prepare()
            step = (
                _CHUNK_DOCUMENT_COUNT if context.deadline.time_budget and self.calibrated else size
            )
            for start in indices[::step]:
                chunk = context.select_documents(indices[start:][:step]) if step < size else context
                with nullcontext() if self.get_clients() else context.deadline.count_active_time():
                    scores.extend(await score_chunk(chunk, usage))

        report = StageReport(self.name, method)
        try:
            if size:
                await context.deadline.run_with_timeout(score_chunks())
        except (JudgementError, FatalError) as error:
            usage.lost += not isinstance(error, TimeBudgetExceededError)
            if not (scores and isinstance(error, TimeBudgetExceededError)):
                return [], StageResult.failed(size, self.name, method, error, usage)
            problem = f"{error} with {size - len(scores)} of {size} documents unscored"
            report = StageReport(self.name, method, Status.OUT_OF_TIME, (problem,))
        # The copy is unaffected by an abandoned chunk that finishes later.
        return [*scores], StageResult(list(indices), stages=(report,), usage=usage)
