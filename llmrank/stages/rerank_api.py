"""The stage that calls a hosted rerank API."""

from llmrank.core.context import QueryContext
from llmrank.core.errors import FatalError, JudgementError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.operations import ScoreRequest, Scores
from llmrank.core.status import StageReport, Status
from llmrank.core.usage import Usage
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.providers.rerank_api import RerankClient
from llmrank.stages.client import ClientStage
from llmrank.stages.judgments import Judgments, publish_judgments
from llmrank.stages.rerank_batches import BatchScorer
from llmrank.stages.rerank_scores import (
    convert_score,
    count_non_probabilities,
    detect_scale,
    validate_scores,
)
from llmrank.stages.result import StageResult

_METHOD_NAME = "Remote"  # stored in results, so it never follows the class's name


class RerankAPIStage(ClientStage):
    """Ranks by the scores of the rerank API behind `model`.

    The order is that of the raw scores. All queries convert them on one scale: the one that the
    client knows, or else the one that the first conclusive response shows.
    """

    def __init__(self, model: ClientPipeline) -> None:
        super().__init__(model)
        self.name = model.client.name
        self._detected_scale: str | None = None

    def __repr__(self) -> str:
        return self.name

    def get_fingerprint(self) -> Fingerprint:
        """Return a fingerprint of the client's identity."""
        return Fingerprint("rerank-api", {"client": self.client.identity})

    async def _rank_documents(self, context: QueryContext) -> StageResult:
        usage, document_count = Usage(), len(context.documents)
        reports = [StageReport(self.name, _METHOD_NAME)]
        if not document_count:
            return StageResult([], [], 0, tuple(reports), usage)
        try:
            scores, scale, warnings = await context.deadline.run_with_timeout(
                self._score_documents(context, usage)
            )
        except (JudgementError, FatalError) as error:
            usage.lost += 1
            return StageResult.failed(document_count, self.name, _METHOD_NAME, error, usage)
        order = sorted(range(document_count), key=lambda index: -scores[index])
        relevance = (
            None if scale == "rank" else [convert_score(scores[index], scale) for index in order]
        )
        if scale == "probability" and count_non_probabilities(scores):
            warnings.append(
                f"scores from {min(scores):g} to {max(scores):g} were clipped to 0..1: "
                "set score_scale='logit' if the model returns logits"
            )
        if problems := tuple(f"{self.name}: {warning}" for warning in warnings):
            reports.insert(0, StageReport(self.name, _METHOD_NAME, Status.REPLACED, problems))
        result = StageResult(order, relevance, document_count, tuple(reports), usage)
        publish_judgments(self, Judgments(context, result))
        return result

    async def _score_documents(
        self, context: QueryContext, usage: Usage
    ) -> tuple[list[float], str, list[str]]:
        """Return the score of each document, their scale, and the server's warnings."""
        await self.prepare()
        batches = await BatchScorer(
            self.model, context, usage, self._validate_response
        ).score_documents()
        reported_scale = batches[0].scale
        if reported_scale == "rank" and len(batches) > 1:
            raise JudgementError(
                f"{self.name} only ranks, so {len(context.documents)} documents cannot be "
                f"split into its batches of {len(batches[0].values)}"
            )
        scores = validate_scores(
            [value for batch in batches for value in batch.values],
            [document.passage for document in context.documents],
            self._get_known_scale(reported_scale) or reported_scale,
        )
        if not (scale := self._get_known_scale(reported_scale)):
            scale = detect_scale(scores, reported_scale)
            if not (context.policy.job and context.policy.job.dry_run):  # its scores are synthetic
                self._detected_scale = scale
        warnings = [warning for batch in batches for warning in batch.warnings]
        return scores, scale or "probability", warnings

    def _validate_response(self, request: ScoreRequest, response: Scores) -> None:
        scale = self._get_known_scale(response.scale) or response.scale
        validate_scores(response.values, request.documents, scale)

    def _get_known_scale(self, reported_scale: str) -> str | None:
        """`reported_scale` is stored with a response. Unless it is "rank", it is only a default."""
        assert isinstance(self.client, RerankClient)
        if reported_scale == "rank":
            return "rank"
        return self.client.get_score_scale(reported_scale) or self._detected_scale
