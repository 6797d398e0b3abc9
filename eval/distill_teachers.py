"""The teachers of the distillation benchmarks: a replay of recorded grades, and a simulation."""

import random
import re
from collections.abc import Callable, Sequence
from math import sqrt
from pathlib import Path

from eval.provider import MockProviderServer, ReceivedPrompt
from eval.simulator import PROFILES, SimulatedJudge
from llmrank import Query, Reranker
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER
from llmrank.core.logits import logit
from llmrank.files.trec import Qrels
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.scoring import Scorer


def record_traffic(queries: Sequence[Query], grades: Qrels, directory: Path) -> int:
    """Serve the top ten of each of `queries` with `record=directory`, and return the call count.

    The LLM answers the default method's prompts from `grades`, which run from 0 to 3.
    """
    queries_by_words = {_get_words(query.text): query for query in queries}

    def find_grade(query: Query, text: str) -> int:
        """A long passage reaches the prompt as an excerpt, so its words identify it."""
        words = _get_words(text)
        candidates = [(_get_words(document.passage), document.id) for document in query.documents]
        _, docid = min(candidates, key=lambda pair: (len(words - pair[0]), len(pair[0])))
        return grades[query.id][docid]

    def answer_prompt(prompt: ReceivedPrompt) -> str:
        query_text = re.findall(r"^Query: (.*)", prompt.text, re.MULTILINE)[-1]
        query = queries_by_words[_get_words(query_text)]
        values = [3 * find_grade(query, text) for text in prompt.passages]
        order = sorted(range(len(values)), key=values.__getitem__, reverse=True)
        return prompt.format_ranking(order, values)

    with MockProviderServer(answer_prompt) as provider:
        ranker = Reranker("openai:replay", base_url=provider.url, fallback=None, record=directory)
        for query in queries:
            ranker.rerank(query.text, [document.passage for document in query.documents], top_k=10)
        return provider.calls


def _get_words(text: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z0-9]+", text.lower()))


class SimulatedTeacher(Scorer):
    """The "strong" simulated judge, grading from 0 to 9.

    The documents in `get_relevant_ids(query)` have a true grade of 3, and the others 0.
    """

    name = "the simulated judge"

    def __init__(self, get_relevant_ids: Callable[[str], set[str]]) -> None:
        self._get_relevant_ids = get_relevant_ids
        self._minilm = CrossEncoder(DEFAULT_CROSS_ENCODER)

    async def score(self, context, usage) -> list[float]:
        """Return the logit of each document's simulated grade."""
        docids, profile = [document.id for document in context.documents], PROFILES["strong"]
        logits = dict(zip(docids, await self._minilm.score(context, usage), strict=True))
        true_grades = dict.fromkeys(self._get_relevant_ids(context.query), 3)
        utility = SimulatedJudge("strong", 0, context.query, true_grades, logits).utility
        relevant_fraction = 1 / len(docids)  # a list has about one relevant document
        rng = random.Random(context.query)
        standard_deviation = sqrt(
            profile.logit_weight**2
            + profile.persistent_noise**2
            + 9 * relevant_fraction * (1 - relevant_fraction)
        )
        call_offset = profile.call_noise * rng.gauss()
        observed_utilities = [
            utility[docid]
            + profile.call_noise * rng.gauss()
            - profile.position_bias * index / min(len(docids), 20)
            for index, docid in enumerate(docids)
        ]
        grades = [
            round(1 + 10 / 3 * (value + call_offset - 3 * relevant_fraction) / standard_deviation)
            for value in observed_utilities
        ]
        return [logit(min(max(grade, 0), 9) / 9) for grade in grades]
