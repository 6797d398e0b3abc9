"""The units of a document that may answer a query, and their scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean
from typing import Self

from llmrank.evidence.overlap import compute_overlaps, find_region
from llmrank.evidence.spans import Span, merge_spans
from llmrank.evidence.units import Unit, split_units

# Scores are on the scale of MiniLM's logits, where an unrelated sentence has about -11.
_OVERLAP_WEIGHT = 5.0  # beside a model's logit
_OVERLAP_SLOPE, _OVERLAP_OFFSET = 30.0, -13.0  # in place of one
_MAX_CANDIDATE_COUNT = 128  # for each document, shared by the subqueries
_MAX_INPUT_CHARACTERS = 1_500
_RULE_PATTERN = re.compile(r"[-|:=]{3}[-|:= ]*")  # it would cost a token for each character


@dataclass(frozen=True)
class Candidate:
    """A unit, scored for one query.

    Attributes:
        unit: The unit.
        query_index: The index of the subquery, or 0 if there are none.
        inputs: The texts that stand for the unit. Its score is the mean of theirs.
        overlap: Their word overlap with the query, from 0 to 1.
        score: How well it answers the query.
    """

    unit: Unit
    query_index: int
    inputs: Sequence[str] = ()
    overlap: float = 0.0
    score: float = _OVERLAP_OFFSET

    @property
    def spans(self) -> list[Span]:
        """The unit's own span, and those of its context."""
        return [self.unit.span, *self.unit.context]

    def apply_logits(self, logits: Sequence[float]) -> Self:
        """Return a copy that is scored by a model's `logits`, one for each of `inputs`."""
        return replace(self, score=fmean(logits) + _OVERLAP_WEIGHT * self.overlap)


def find_candidates(text: str, queries: Sequence[str], max_characters: int) -> list[Candidate]:
    """Return the units of `text` that overlap most with each of `queries`, scored by that overlap.

    If `text` is longer than `max_characters`, only a region around each query's best match is read.
    """
    region_size = max_characters if len(text) <= max_characters else max_characters // len(queries)
    regions = merge_spans(text, [find_region(text, query, region_size) for query in queries])
    units = [unit for region in regions for unit in split_units(text, region)]
    input_lists = [_create_inputs(text, unit) for unit in units]
    all_inputs = [value for inputs in input_lists for value in inputs]
    candidates: list[Candidate] = []
    for query_index, query in enumerate(queries):
        overlaps, scored = iter(compute_overlaps(query, all_inputs)), []
        for unit, inputs in zip(units, input_lists, strict=True):
            overlap = fmean(islice(overlaps, len(inputs)))
            score = _OVERLAP_SLOPE * overlap + _OVERLAP_OFFSET
            scored.append(Candidate(unit, query_index, inputs, overlap, score))
        scored.sort(key=lambda candidate: -candidate.score)
        candidates += scored[: _MAX_CANDIDATE_COUNT // len(queries)]
    return candidates


def _create_inputs(text: str, unit: Unit) -> list[str]:
    """Return `unit` after its context. A sentence is also read alone, or its context would win."""
    parts = [
        " ".join(_RULE_PATTERN.sub(" ", text[start:end]).split())[:_MAX_INPUT_CHARACTERS]
        for start, end in sorted([*unit.context, unit.span])
    ]
    is_read_alone = unit.context and unit.kind == "paragraph"
    return [" ".join(parts), *(parts[-1:] if is_read_alone else [])]
