"""Fitting the evidence of several hits into one token budget."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from llmrank.core.logits import logit
from llmrank.core.tokens import Tokenizer
from llmrank.evidence.candidates import Candidate
from llmrank.evidence.overlap import compute_overlaps
from llmrank.evidence.selection import MIN_SCORE
from llmrank.evidence.spans import Span, join_spans, merge_spans, strip_span

_RELEVANCE_WEIGHT = 2.0  # unit score for each logit of its hit's relevance
_MIN_RELEVANCE = 0.02  # the lowest and the highest grade are not infinite logits
_PRIORITY_MARGIN = 12.0  # a unit that is further below the best one would be padding
_MIN_DISTINCTIVE_CHARACTERS = 40  # a shorter unit means something else in another context
_SEPARATOR_TOKENS = 2
_MAX_WINDOW_COUNT = 50  # that a truncation chooses from
_WORD_BREAK_PATTERN = re.compile(r"\s+|[，、]")


@dataclass(frozen=True)
class Source:
    """One hit.

    Attributes:
        text: Its text.
        relevance: Its estimated relevance, from 0 to 1.
        evidence: The units that it would keep without a budget.
        candidates: All its scored units, which replace evidence that does not fit.
    """

    text: str
    relevance: float
    evidence: Sequence[Candidate]
    candidates: Sequence[Candidate]


class _Entry(NamedTuple):
    priority: float
    rank: int
    candidate: Candidate
    is_substitute: bool


def fit_budget(
    sources: Sequence[Source], queries: Sequence[str], max_tokens: int, tokenizer: Tokenizer
) -> list[list[Span]]:
    """Return the spans of each of `sources`, whose excerpts have at most `max_tokens` together.

    Each of `queries` first gets its best unit, within an equal share of the budget. The shortest
    goes first, so that the others get what it leaves. Then the query that has used the fewest
    tokens adds its next unit that fits, until none is left.
    """
    context = _Context([source.text for source in sources], max_tokens, tokenizer)
    queues = {
        query: queue
        for index, query in enumerate(queries)
        if (queue := _rank_entries(sources, index))
    }
    used_tokens: dict[str, int] = {}
    for query in sorted(queues, key=lambda query: context.count_tokens(queues[query][0])):
        share = context.remaining_tokens // (len(queues) - len(used_tokens))
        used_tokens[query] = context.add_entry(
            _fit_first_entry(context, queues[query], query, share)
        )
    while pending := [query for query, queue in queues.items() if queue]:
        query = min(pending, key=used_tokens.__getitem__)
        entry = queues[query].popleft()
        if context.has_overflowed or not entry.is_substitute:
            used_tokens[query] += context.add_entry(entry)
    return context.spans


def _rank_entries(sources: Sequence[Source], query_index: int) -> deque[_Entry]:
    """Return the evidence for one query and then its substitutes, best first, without padding.

    The best unit of the first hit leads, because the reranker may be the stronger model. For the
    same reason, a hit that it finds relevant keeps its evidence whatever that scores.
    """
    entries = []
    for rank, source in enumerate(sources):
        relevance = min(max(source.relevance, _MIN_RELEVANCE), 1 - _MIN_RELEVANCE)
        prior = _RELEVANCE_WEIGHT * logit(relevance)
        units = {kept.unit for kept in source.evidence if kept.query_index == query_index}
        entries += [
            _Entry(candidate.score + prior, rank, candidate, candidate.unit not in units)
            for candidate in source.candidates
            if units and candidate.query_index == query_index
        ]
    min_priority = max((entry.priority for entry in entries), default=0) - _PRIORITY_MARGIN
    entries.sort(key=lambda entry: (entry.is_substitute, -entry.priority))
    if first := next((entry for entry in entries if entry.rank == 0), None):
        entries.insert(0, entries.pop(entries.index(first)))
    return deque(
        entry
        for entry in entries
        if entry is entries[0]
        or (sources[entry.rank].relevance >= 0.5 and not entry.is_substitute)
        or (entry.priority > min_priority and entry.candidate.score > MIN_SCORE)
    )


class _Context:
    """The evidence that has been added so far.

    Attributes:
        spans: Those of each of `texts`.
        remaining_tokens: What is left of `max_tokens`.
        has_overflowed: Whether an entry did not fit.
    """

    def __init__(self, texts: Sequence[str], max_tokens: int, tokenizer: Tokenizer) -> None:
        self._texts, self._tokenizer = texts, tokenizer
        self.spans: list[list[Span]] = [[] for _ in texts]
        self.remaining_tokens, self.has_overflowed = max_tokens, False
        self._token_counts = [0] * len(texts)
        self._added_texts: set[str] = set()

    def count_tokens(self, entry: _Entry) -> int:
        """Return the tokens that `entry` would add. The whole excerpt is counted, to be exact."""
        excerpt = join_spans(self._texts[entry.rank], self._merge_entry(entry))
        return self._tokenizer.count(excerpt) - self._token_counts[entry.rank]

    def add_entry(self, entry: _Entry) -> int:
        """Add `entry` if it is new and fits, and return the tokens that this used."""
        text = self._texts[entry.rank]
        parts = [" ".join(text[start:end].split()) for start, end in entry.candidate.spans]
        if not parts[0] or self._is_duplicate(entry, parts):
            return 0
        token_count = self.count_tokens(entry)
        if token_count > self.remaining_tokens:
            self.has_overflowed = True
            return 0
        self.spans[entry.rank] = self._merge_entry(entry)
        self._token_counts[entry.rank] += token_count
        self.remaining_tokens -= token_count
        self._added_texts.update(parts)
        return token_count

    def shorten_entry(self, entry: _Entry, query: str, max_tokens: int) -> _Entry:
        """Return `entry` within `max_tokens`: omit its context, and then truncate its unit."""
        while self.count_tokens(entry) > max_tokens and entry.candidate.unit.context:
            entry = _replace_unit(entry, context=entry.candidate.unit.context[:-1])
        if self.count_tokens(entry) <= max_tokens:
            return entry
        max_tokens = max(0, max_tokens - _SEPARATOR_TOKENS * bool(self.spans[entry.rank]))
        text, span = self._texts[entry.rank], entry.candidate.unit.span
        return _replace_unit(
            entry, span=_truncate_span(text, span, query, max_tokens, self._tokenizer)
        )

    def _merge_entry(self, entry: _Entry) -> list[Span]:
        return merge_spans(self._texts[entry.rank], self.spans[entry.rank] + entry.candidate.spans)

    def _is_duplicate(self, entry: _Entry, parts: list[str]) -> bool:
        if len(parts[0]) < _MIN_DISTINCTIVE_CHARACTERS:
            return self._added_texts.issuperset(parts)
        start, end = entry.candidate.unit.span
        # A chunk may start or end inside a sentence that its neighbour has whole.
        if start <= 1 or end >= len(self._texts[entry.rank]) - 1:
            return any(parts[0] in added_text for added_text in self._added_texts)
        return parts[0] in self._added_texts


def _fit_first_entry(
    context: _Context, queue: Sequence[_Entry], query: str, max_tokens: int
) -> _Entry:
    """Return the first of `queue` that can be shortened to `max_tokens` and remain usable.

    A sentence can. A block must stay whole, with its header or lead-in, unless no entry is usable.
    """
    for entry in queue:
        unit = entry.candidate.unit
        minimal_entry = _replace_unit(entry, context=unit.context[:1])
        if unit.kind == "paragraph" or context.count_tokens(minimal_entry) <= max_tokens:
            return context.shorten_entry(entry, query, max_tokens)
    return context.shorten_entry(queue[0], query, max_tokens)


def _replace_unit(entry: _Entry, **changes: Any) -> _Entry:
    unit = replace(entry.candidate.unit, **changes)
    return entry._replace(candidate=replace(entry.candidate, unit=unit))


def _truncate_span(
    text: str, span: Span, query: str, max_tokens: int, tokenizer: Tokenizer
) -> Span:
    """Return the words of `span` that fit `max_tokens` and overlap most with `query`."""
    starts = [span[0], *(match.end() for match in _WORD_BREAK_PATTERN.finditer(text, *span))]
    windows = []
    for start in starts[:: len(starts) // _MAX_WINDOW_COUNT + 1]:
        end = start + len(tokenizer.truncate_text(text[start : span[1]], max_tokens))
        if end < span[1]:
            word_ends = (
                match.start() for match in _WORD_BREAK_PATTERN.finditer(text, start, end + 1)
            )
            end = max((offset for offset in word_ends if 2 * offset > start + end), default=end)
        # A shorter text may have more tokens.
        while tokenizer.count(text[slice(*strip_span(text, start, end))]) > max_tokens:
            end -= 1
        windows.append(strip_span(text, start, end))
    overlaps = compute_overlaps(query, [text[start:end] for start, end in windows])
    return windows[overlaps.index(max(overlaps))]
