"""The stage through which `calibrate` runs a reranker."""

from collections import Counter
from dataclasses import replace
from typing import Any, get_args

from llmrank.calibration.calibration import ScoreSource
from llmrank.calibration.grades import GradeMapping
from llmrank.core.context import DEFAULT_TOP_K, QueryContext
from llmrank.core.options import QueryOptions
from llmrank.core.status import Status
from llmrank.reranker import Reranker
from llmrank.stages.base import Stage
from llmrank.stages.calibrated import extract_scores
from llmrank.stages.result import StageResult
from llmrank.stages.wrapper import WrapperStage

# The options that a pipeline applies itself, and that would change or replace its scores.
_UNUSED_OPTION_NAMES = ("calibration", "fallback", "time_budget")


class ScoreProbe(WrapperStage):
    """Runs `ranker` as a query with a threshold and `top_k` would, and removes no result.

    Each hit's relevance is the value that a calibration reads.

    Attributes:
        sources: By query text, the kind of that value.
        grade_mapping: The ranker's own mapping from estimates to grades, if it grades.
    """

    def __init__(self, ranker: Stage, top_k: int | None) -> None:
        options = ranker.default_options
        if isinstance(ranker, Reranker):
            unset_options: dict[str, Any] = dict.fromkeys(_UNUSED_OPTION_NAMES)
            if unset_options.keys() & ranker.config.get_explicit_values():
                ranker = ranker.from_config(replace(ranker.config, **unset_options))
        super().__init__(ranker)
        self.default_options = QueryOptions(instruction=options.instruction, fields=options.fields)
        self.result_count = top_k
        self.sources: dict[str, ScoreSource] = {}
        self.grade_mapping: GradeMapping | None = None

    @property
    def score_source(self) -> ScoreSource:
        """The kind of value that most queries got."""
        return Counter(self.sources.values()).most_common(1)[0][0]

    async def prepare_all(self) -> None:
        """Load only what every query needs: nothing is timed, so other models load on demand."""
        await self.prepare()

    async def run(self, context: QueryContext) -> StageResult:
        """Return the ranker's result for `context`, with the most informative values it has."""
        context = context.replace_options(min_score=0.0 if self.supports_threshold else None)
        result = await self._stage.run(
            replace(context, top_k=self.result_count or DEFAULT_TOP_K, limit=self.result_count)
        )
        source, scores = next(
            (source, scores)
            for source in get_args(ScoreSource)
            if (scores := extract_scores(result, source)) is not None
        )
        if result.status is Status.COMPLETE:
            self.sources[context.query] = source
            self.grade_mapping = self.grade_mapping or result.get_grade_mapping()
        return replace(result, estimates=scores)
