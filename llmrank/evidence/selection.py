"""The choice of each document's evidence among its scored candidates.

The parameters were tuned on half of the queries that eval/evidence.py measures.
"""

from collections.abc import Iterable, Sequence
from math import exp, inf

from llmrank.evidence.candidates import Candidate
from llmrank.evidence.spans import Span, merge_spans

MIN_SCORE = -10.5  # a unit below it is unrelated to the query
_TIE_MARGIN = 3.0  # a unit that is this close to the best one answers as well
_SUBQUERY_MARGIN = 6.0  # the same for a document, against the best document for a subquery

_TEMPERATURE = 3.2  # converts scores to the probability that a unit is the evidence
_POSITION_WEIGHT = 3.0  # the score from a text's start to its end, where conclusions are
_MIN_PROBABILITY_PER_SHARE = 0.25
_MAX_TEXT_SHARE = 0.6
_MAX_REFERENCE_CHARACTERS = 2_000  # a share of a longer text is measured against this length
_MAX_LIKELY_COUNT = 6
_MAX_UNIT_COUNT = 24


def select_evidence(
    texts: Sequence[str], candidate_lists: Sequence[Sequence[Candidate]]
) -> list[list[Candidate]]:
    """Return the evidence among the candidates of each of `texts`.

    A document keeps evidence for the query that it answers best. It also does for any other that
    it answers, or that no document answers much better.
    """
    group_lists = list(map(_group_by_query, candidate_lists))
    best_scores: dict[int, float] = {}
    for best, *_ in (group for groups in group_lists for group in groups):
        best_scores[best.query_index] = max(best.score, best_scores.get(best.query_index, -inf))

    def answers_query(best: Candidate) -> bool:
        return best.score > max(MIN_SCORE, min(0, best_scores[best.query_index] - _SUBQUERY_MARGIN))

    return [
        [
            candidate
            for group in groups
            if group is groups[0] or answers_query(group[0])
            for candidate in _select_units(text, group)
        ]
        for text, groups in zip(texts, group_lists, strict=True)
    ]


def collect_spans(text: str, candidates: Iterable[Candidate]) -> list[Span]:
    """Return the sorted, disjoint spans of `candidates` in `text`, with their context."""
    return merge_spans(text, [span for candidate in candidates for span in candidate.spans])


def _group_by_query(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Return the `candidates` of each query. The groups and their members are best first."""
    groups: dict[int, list[Candidate]] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        groups.setdefault(candidate.query_index, []).append(candidate)
    return list(groups.values())


def _select_units(text: str, ranked: list[Candidate]) -> list[Candidate]:
    """Return the first of `ranked`, the others that answer, and those that are worth their length.

    A unit is worth its length if the probability that it is the evidence is high enough for the
    share of `text` that it adds.
    """
    best, *others = ranked[:_MAX_UNIT_COUNT]
    min_tied_score = best.score - _TIE_MARGIN
    selected = [best, *(other for other in others if other.score > max(0, min_tied_score))]
    weights = [
        exp(
            (unit.score - best.score + _POSITION_WEIGHT * unit.unit.span[0] / len(text))
            / _TEMPERATURE
        )
        for unit in (best, *others)
    ]

    def compute_share(candidates: list[Candidate]) -> float:
        length = sum(end - start for start, end in collect_spans(text, candidates))
        return length / min(len(text), _MAX_REFERENCE_CHARACTERS)

    for index in sorted(range(len(selected), len(weights)), key=lambda index: -weights[index]):
        candidate, share = ranked[index], compute_share(selected)
        if len(selected) >= _MAX_LIKELY_COUNT or share >= _MAX_TEXT_SHARE:
            break
        # A shared header or lead-in raises the scores of all rows and items, so they need a tie.
        is_sibling = candidate.unit.kind in ("row", "item")
        min_score = max(MIN_SCORE, min_tied_score) if is_sibling else MIN_SCORE
        min_probability = _MIN_PROBABILITY_PER_SHARE * (
            compute_share([*selected, candidate]) - share
        )
        if candidate.score > min_score and weights[index] / sum(weights) > min_probability:
            selected.append(candidate)
    return selected
