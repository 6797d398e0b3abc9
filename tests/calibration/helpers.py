"""Judged queries over passages of `worth` 0 to 9, and scorers that read that value."""

import random

from llmrank import Document, Query, Scorer
from tests.helpers import parse_relevance

PASSAGES = [f"worth {relevance}" for relevance in (3, 9, 0, 7, 5, 8, 1)]


class RelevanceScorer(Scorer):
    """Scores a passage as `scale` times its worth, and counts the queries that it scored."""

    def __init__(self, name="worth", scale=1.0, calibrated=True):
        self.name, self.scale, self.calibrated = name, scale, calibrated
        self.query_count = 0

    async def score(self, context, usage):
        self.query_count += 1
        return [self.scale * parse_relevance(document.text) for document in context.documents]


def make_judged_queries(count=12, get_grade=lambda relevance: int(relevance >= 7)):
    """Return `count` queries with the worths 0 to 9, and qrels that `get_grade` gives them."""
    queries, qrels = [], {}
    for index in range(count):
        relevances = random.Random(index).sample(range(10), 10)
        documents = [Document(f"worth {relevance}", f"d{relevance}") for relevance in relevances]
        queries.append(Query(f"q{index}", f"question {index}", documents))
        qrels[f"q{index}"] = {f"d{relevance}": get_grade(relevance) for relevance in relevances}
    return qrels, queries


def get_relevances(ranking):
    """Return the worth of each hit of `ranking`."""
    return [parse_relevance(hit.text) for hit in ranking]
