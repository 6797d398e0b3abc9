"""What a reranker returns."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from html import escape
from math import isnan
from typing import Any, Literal, Self, overload

from llmrank.core.errors import InputError, is_number
from llmrank.core.json_data import convert_to_json_data
from llmrank.core.status import HitStatus, StageReport, StageReportMixin, Status
from llmrank.core.trace import Trace
from llmrank.core.usage import Usage

_MIN_SCORE_GAP = 2e-7  # survives float32, in which trec_eval reads scores
_UNKNOWN_STATUSES = (HitStatus.OUTRANKED, HitStatus.UNJUDGED)  # no stage excluded these
_HIT_KEYS = (
    *("index", "id", "text", "score", "relevance", "grade", "status", "judged", "metadata"),
    *("spans", "excerpt"),
)
_RANKING_KEYS = (
    *("query", "model", "method", "score_kind", "status", "degraded", "incomplete", "problems"),
    *("settled", "max_grade", "prompt_hash"),
)

logger = logging.getLogger("llmrank")


@dataclass(frozen=True)
class Hit:
    """One ranked document.

    Attributes:
        index: Its position in the input.
        id: Its identifier, if it has one.
        text: Its text.
        score: From 0 to 1. It carries the order.
        metadata: A copy of its other fields.
        status: Whether a model judged it, or why none did.
        relevance: The model's estimate, if it gave one. Thresholds compare against this.
        grade: From 0 to the ranking's `max_grade`, if the model graded it.
        document: The caller's own object.
        weight: The factor by which `Boost` multiplied `relevance`, or 1.
        spans: The (start, end) character offsets of its evidence in `text`, if that was requested.
        excerpt: The text of `spans`, in document order.
    """

    index: int
    id: Any
    text: str
    score: float
    metadata: Mapping[str, Any]
    status: HitStatus = HitStatus.JUDGED
    relevance: float | None = None
    grade: int | None = None
    document: Any = field(default=None, repr=False, compare=False)
    weight: float = field(default=1.0, repr=False)
    spans: list[tuple[int, int]] | None = None
    excerpt: str | None = None

    @property
    def judged(self) -> bool:
        """Whether the last stage's model read it, and its answer covers it."""
        return self.status.is_judged

    def to_dict(self) -> dict[str, Any]:
        """Return the hit as JSON-serializable data, without the caller's `document`."""
        return convert_to_json_data({name: getattr(self, name) for name in _HIT_KEYS})


@dataclass(frozen=True, repr=False)
class Ranking(StageReportMixin, Sequence[Hit]):
    """A sequence of hits, best first. Their scores lie in 0..1 and are strictly decreasing.

    Attributes:
        query: The query's text.
        hits: The ranked documents.
        score_kind: "relevance" if the scores are estimates, and "rank" if they only restate the
            order.
        usage: The calls, tokens and cost.
        stages: A report for each stage that ran.
        prompt_hash: The hash of the LLM's prompt template, if there was one.
        settled: How many leading ranks the model's answers decide.
        max_grade: The highest possible grade, or None if the model was not asked for grades.
        trace: The calls, if the `trace` option was set.
    """

    query: str
    hits: list[Hit]
    score_kind: Literal["relevance", "rank"] = "rank"
    usage: Usage = field(default_factory=Usage)
    stages: tuple[StageReport, ...] = ()
    prompt_hash: str | None = None
    settled: int = 0
    max_grade: int | None = None
    trace: Trace = field(default_factory=Trace, compare=False)

    def above(self, threshold: float) -> Self:
        """Return a ranking of only the hits whose estimated relevance is at least `threshold`.

        If a hit that could pass has no estimate, because a time budget or low effort left it
        ungraded, the result is marked as degraded and a warning is logged.

        Raises:
            InputError: `threshold` is not a number, or the stages only rank.
        """
        if not is_number(threshold) or isnan(threshold):
            raise InputError(f"threshold must be a number, not {threshold!r:.60}")
        has_estimates = any(hit.relevance is not None for hit in self)
        if self.hits and self.score_kind != "relevance" and not has_estimates:
            raise create_no_estimates_error(self.method)
        return self._flag_missing_estimates(
            f"the threshold {threshold:g}: pass min_score to rerank, which grades every one that "
            "could"
        ).filter_hits(threshold)

    def flag_incomplete_scores(self) -> Self:
        """Return this ranking, marked as degraded if the time budget left a hit without estimate.

        The server and the adapters pass on only scores, so their clients cannot call `above`.
        """
        if self.status is not Status.UNREFINED or self.score_kind != "relevance":
            return self
        return self._flag_missing_estimates("a threshold: the time budget ended first")

    def _flag_missing_estimates(self, threshold_text: str) -> Self:
        indices = {
            hit.index for hit in self if hit.relevance is None and hit.status in _UNKNOWN_STATUSES
        }
        if not indices or self.incomplete or not self.stages:
            return self
        problem = f"{len(indices)} documents have no estimate, and could pass {threshold_text}"
        logger.warning("degraded ranking: %s", problem)
        *earlier_reports, report = self.stages
        is_late = any(stage.status is Status.UNREFINED for stage in self.stages)
        report = replace(
            report,
            status=Status.OUT_OF_TIME if is_late else Status.LOST,
            problems=(*report.problems, problem),
        )
        hits = [
            replace(hit, status=HitStatus.UNJUDGED) if hit.index in indices else hit for hit in self
        ]
        return replace(self, hits=hits, stages=(*earlier_reports, report))

    def filter_hits(self, threshold: float) -> Self:
        """Return a ranking of the hits that pass `threshold`, without the checks of `above`."""
        hits = [hit for hit in self if passes_threshold(hit.relevance, hit.weight, threshold)]
        # A hit that failed may have preceded one that passed, and held its score down.
        if self.score_kind == "relevance" and hits and hits[-1].score < threshold:
            products = [(hit.relevance or 0.0) * hit.weight for hit in hits]
            scores = make_scores_strictly_decreasing(len(hits), products)
            hits = [replace(hit, score=score) for hit, score in zip(hits, scores, strict=True)]
        return replace(self, hits=hits, settled=min(self.settled, len(hits)))

    def to_dict(self) -> dict[str, Any]:
        """Return the hits, the status and the usage as JSON-serializable data."""
        values = {name: getattr(self, name) for name in _RANKING_KEYS}
        return convert_to_json_data(values) | {
            "usage": asdict(self.usage),
            "hits": [hit.to_dict() for hit in self],
        }

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | list[Hit]:
        return self.hits[index]

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def __repr__(self) -> str:
        rows = [
            f"{rank:>3}. {hit.score:.3f}  {hit.index if hit.id is None else hit.id}  "
            f"{hit.excerpt or hit.text!r:.70}"
            for rank, hit in enumerate(self.hits[:10], 1)
        ]
        return "\n".join([f"Ranking of {self._format_caption()}", *rows])

    def _repr_html_(self) -> str:
        rows = []
        for rank, hit in enumerate(self.hits[:100]):
            ranks_gained = hit.index - rank
            arrow = "▲" if ranks_gained > 0 else "▼"
            movement = f"{arrow} {abs(ranks_gained)}" if ranks_gained else ""
            values = (rank + 1, movement, f"{hit.score:.3f}", "" if hit.id is None else hit.id)
            cells = (f"<td style='white-space:nowrap'>{escape(str(v))}</td>" for v in values)
            text = hit.excerpt or hit.text
            text_cell = f"<td style='text-align:left'>{escape(text[:300])}</td>"
            rows.append(f"<tr>{''.join(cells)}{text_cell}</tr>")
        header = "".join(f"<th>{name}</th>" for name in ("Rank", "Moved", "Score", "Id", "Text"))
        return (
            "<table class='tex2jax_ignore mathjax_ignore'>"
            f"<caption>{escape(self._format_caption())}</caption>"
            f"<tr>{header}</tr>{''.join(rows)}</table>"
        )

    def _format_caption(self) -> str:
        warning = f". DEGRADED: {self.problems[0]}" if self.degraded else ""
        if self.status is Status.UNREFINED:
            warning = ". The time budget ended before it was refined"
        return f"{len(self)} for {self.query!r:.200}, by {self.model}: {self.usage}{warning}"


def passes_threshold(estimate: float | None, weight: float, threshold: float) -> bool:
    """Return whether `estimate` reaches `threshold` both before and after a boost by `weight`."""
    return estimate is not None and estimate * min(weight, 1.0) >= threshold


def make_scores_strictly_decreasing(size: int, relevance: Sequence[float] | None) -> list[float]:
    """Return `size` strictly decreasing scores, so that any sort by score keeps the order.

    They follow the `relevance` of each rank, with ties broken, or are evenly spaced without it.
    """
    if relevance is None:
        return [(size - rank) / size for rank in range(size)]
    scores, ceiling = [], 1.0
    for rank, estimate in enumerate(relevance):
        floor = (size - 1 - rank) * _MIN_SCORE_GAP
        scores.append(max(min(estimate, ceiling), floor))
        ceiling = scores[-1] - _MIN_SCORE_GAP
    return scores


def create_no_estimates_error(method: object) -> InputError:
    """Return the error for a threshold on `method`, whose scores only restate ranks."""
    return InputError(
        f"a score threshold needs relevance estimates, and the scores of {method} only restate "
        "ranks: use top_k, calibrate it, or use a method that grades, such as 'groupwise'"
    )
