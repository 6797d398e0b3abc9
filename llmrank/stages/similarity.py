"""The embedding similarity that is combined with a cross-encoder's logit."""

from collections.abc import Sequence

from llmrank.backends.batcher import Batcher
from llmrank.core.context import QueryContext
from llmrank.core.usage import Usage
from llmrank.judges.text import extract_excerpt
from llmrank.stages.embedding import EmbeddingScorer
from llmrank.stages.text_checks import get_passages

_EXCERPT_THRESHOLD_CHARACTERS = 600  # a longer passage also has its best excerpt embedded
_EXCERPT_TOKENS = 24


class PassageSimilarity(EmbeddingScorer):
    """The cosine similarity between the query and each document, or its closest part.

    One vector represents a long document poorly, so its best excerpt counts if that is closer. So
    does a tool's first line, which is its name and description without the parameters.
    """

    def __init__(self, model: str, device: str | None, trust_remote_code: bool = False) -> None:
        super().__init__(model, device, trust_remote_code)
        self._excerpt_batcher = Batcher(
            self._extract_excerpts, lambda pair: len(pair[1]), 20_000, workers=2
        )

    async def score_without_checks(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        """Return the similarity of each document in `context`."""
        query, passages = context.query, await get_passages(context)
        long_indices = [
            index
            for index, text in enumerate(passages)
            if len(text) > _EXCERPT_THRESHOLD_CHARACTERS
        ]
        parts = await self._excerpt_batcher.map([(query, passages[i]) for i in long_indices])
        tool_indices = [i for i, document in enumerate(context.documents) if document.is_tool]
        parts += [passages[index].partition("\n")[0] for index in tool_indices]
        similarities = list(await self.score_texts(query, passages + parts))
        part_similarities = similarities[len(passages) :]
        for index, similarity in zip(long_indices + tool_indices, part_similarities, strict=True):
            similarities[index] = max(similarities[index], similarity)
        return similarities[: len(passages)]

    def _extract_excerpts(self, pairs: list[tuple[str, str]]) -> list[str]:
        return [
            extract_excerpt(text, query, _EXCERPT_TOKENS, self.tokenizer) for query, text in pairs
        ]
