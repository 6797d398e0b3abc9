"""A synthetic task that a tiny model learns in a second: a passage's color is its relevance."""

import random

COLORS = ["red", "grey", "pink", "green", "white", "blue"]  # most relevant first
NOUNS = "boat hat door cup kite lamp sock van pen tent bike rug vase drum bell sofa".split()  # noqa: SIM905
PREDICATES = ["is best", "to buy", "lasts", "sells"]
QUERIES = [f"which {noun} {predicate}" for predicate in PREDICATES for noun in NOUNS]


def compute_relevance(text):
    """Return the relevance of `text`, from 1 for red down to 0 for blue."""
    [rank] = (rank for rank, color in enumerate(COLORS) if color in text.split())
    return 1 - rank / 5


def make_queries():
    """Return a record for each of `QUERIES`, with four to six candidates."""
    rng, rows = random.Random(0), []
    for qid, query in enumerate(QUERIES):
        colors = rng.sample(COLORS, rng.randint(4, 6))
        candidates = [{"docid": color, "text": f"a {color} {query.split()[1]}"} for color in colors]
        rows.append({"qid": str(qid), "query": query, "candidates": candidates})
    return rows


def make_labels(score_text=compute_relevance, score_kind="relevance"):
    """Return the records that `label` would write for a teacher that scores as `score_text`."""
    rows = make_queries()
    for row in rows:
        row.update(format="llmrank-labels", version=1, score_kind=score_kind, model="colors")
        for candidate in row["candidates"]:
            candidate.update(score=score_text(candidate["text"]), judged=True)
    return rows


def make_qrels():
    """Return the true grades, from 0 to 5."""
    return {
        row["qid"]: {
            candidate["docid"]: round(5 * compute_relevance(candidate["text"]))
            for candidate in row["candidates"]
        }
        for row in make_queries()
    }
