"""Selecting the column that orders a run, and detecting columns that conflict with it."""

import re
import shlex
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from math import inf
from operator import getitem
from typing import Any, Literal, NamedTuple

from llmrank.core.documents import Document, Query
from llmrank.core.errors import InputError
from llmrank.files.columns import (
    QUERY_KEY,
    RANK,
    SCORE,
    TEXT,
    Fields,
    is_missing_value,
    parse_number,
    split_name,
)
from llmrank.files.layouts import MIN_INCREASE_COUNT, HeaderlessRow
from llmrank.files.options import get_read_options
from llmrank.files.rows import QueryDocumentRow, ScoredFields

_SAMPLE_LENGTH = 200  # the ranks and scores of a query's first 100 rows
_MIN_POSITION_INCREASE_COUNT = 4  # fewer results could be listed in an arbitrary order
_MIN_INCREASE_RATIO = 9  # below it, the ranks are an earlier stage's, and the scores decide

_SCORE_WORD_PATTERN = re.compile(r"scores?|sim(ilarity)?|logit|distance|prob(ability)?|prediction")
_LOWER_IS_BETTER_WORD_PATTERN = re.compile(r"rank|position|distance")
_RERANKER_WORD_PATTERN = re.compile(
    r"re|rerank\w*|ranker|ce|cross\w*|llm|gpt|cohere|colbert|mono\w*|new|final|after|model|teacher"
)
_FIRST_STAGE_WORD_PATTERN = re.compile(
    r"bm|dense|sparse|lexical|vector|first|initial|orig|original|old|prev|previous|before|base"
    r"|retriev\w+"
)


class AmbiguousOrderError(InputError):
    """Two columns of a run give conflicting orders."""


class _Comparison(NamedTuple):
    """Another order of a run's rows, which the selected order must not contradict.

    Attributes:
        kind: "rank" or "position" finds scores that are distances. "column" finds a second score
            or rank with another order. "constant" finds selected ranks that are all equal.
        key: The key of the values that give the other order, or None for the rows' positions.
        score_key: The key of the selected score, or None.
        sign: 1 if a lower value of `key` is better, and otherwise -1.
    """

    kind: Literal["rank", "position", "column", "constant"]
    key: str | None
    score_key: str | None
    sign: int = 1


class _OrderColumns(NamedTuple):
    """The keys of a row's `score` and `rank`, or None, and the `comparisons` that check them."""

    score: str | None
    rank: str | None
    comparisons: Sequence[_Comparison] = ()


class _ScoreChanges(NamedTuple):
    """How often the score increases, decreases or is tied, from one rank to the next."""

    increases: int
    decreases: int
    ties: int


class RunOrder:
    """Derives the scores of one run's rows, and collects the evidence of a conflict."""

    def __init__(self) -> None:
        self._columns_by_keys: dict[tuple[object, ...], _OrderColumns] = {}
        self._first_rows: dict[str, tuple[str, str]] = {}  # the basis and the location, by query
        # For each query, a rank in the other order and a score, alternating.
        self._pairs: defaultdict[_Comparison, defaultdict[str, array[float]]] = defaultdict(
            lambda: defaultdict(lambda: array("d"))
        )

    def compute_score(self, row: QueryDocumentRow, position: int) -> float:
        """Return the score of `row`, or else its negated rank, or else its negated `position`.

        Raises:
            InputError: The value is not a number, or other rows of the query have another basis.
        """
        location, qid, docid, fields, query_fields = row
        if (columns := self._columns_by_keys.get(keys := (type(fields), *fields))) is None:
            columns = self._columns_by_keys[keys] = _select_columns(fields)
        if (raw_value := fields.get(columns.score)) is not None:
            basis, score = "a score", parse_number(raw_value, "score")
        elif (raw_value := fields.get(columns.rank)) is not None:
            basis, score = "only a rank", -parse_number(raw_value, "rank")
        else:
            basis, score = "no score", -float(position)
            if not position and query_fields is None:
                _check_no_numeric_column(fields)
        if (first_basis := self._first_rows.setdefault(qid, (basis, location))[0]) != basis:
            raise InputError(
                f"document {docid} has {basis}, but other documents of query {qid} "
                f"have {first_basis}"
            )
        for comparison in columns.comparisons:
            pairs = self._pairs[comparison][qid]
            # Whole numbers that increase down a table may be sorted grades.
            may_be_grade = comparison.key is None and query_fields is None and score.is_integer()
            if len(pairs) < _SAMPLE_LENGTH and not may_be_grade:
                _append_pair(pairs, fields.get(comparison.key, position), comparison.sign, score)
        return score

    def check_conflicts(self) -> None:
        """Raise `AmbiguousOrderError` if the rows so far could have been ordered another way."""
        for comparison, pairs_by_qid in self._pairs.items():
            changes = {qid: _count_changes(pairs) for qid, pairs in pairs_by_qid.items()}
            if (qid := _find_conflicting_query(changes, comparison)) is not None:
                _, location = self._first_rows[qid]
                raise AmbiguousOrderError(f"{location}: {_describe_conflict(comparison, qid)}")


def sort_by_configured_column(documents: list[Document], records: Sequence[Any]) -> list[Document]:
    """Sort `documents` by the score or the rank that the user selected, if `records` all have it.

    A document whose value is missing comes last.

    Raises:
        InputError: A value is not a number.
    """
    for column in (SCORE, RANK):
        if not get_read_options().columns.get(column.role):
            continue
        keys = [column.find_key(record) if isinstance(record, dict) else None for record in records]
        if keys and all(map(column.is_configured_key, keys)):
            sign = 1 if column is RANK else _get_rank_sign(str(keys[0]))
            ranks = [
                inf if is_missing_value(value) else sign * parse_number(value, column.role)
                for value in map(getitem, records, keys)
            ]
            return [documents[index] for index in sorted(range(len(ranks)), key=ranks.__getitem__)]
    return documents


def check_candidate_order(query: Query, source_name: str) -> None:
    """Raise `AmbiguousOrderError` if a reranker's column would reorder the documents of `query`."""
    if "score" in get_read_options().columns or not query.documents:
        return
    for key in filter(_is_reranker_column, query.documents[0].metadata):
        comparison, pairs = _Comparison("column", key, None, _get_rank_sign(key)), array("d")
        for position, document in enumerate(query.documents):
            _append_pair(pairs, document.metadata.get(key), comparison.sign, -position)
        if _count_changes(pairs).increases:
            raise AmbiguousOrderError(f"{source_name}: {_describe_conflict(comparison, query.id)}")


def _select_columns(fields: Fields) -> _OrderColumns:
    configured_names = get_read_options().columns
    is_headerless = isinstance(fields, HeaderlessRow)  # no column can be selected by its name
    if isinstance(fields, ScoredFields) or (is_headerless and not {"score", "rank"} <= {*fields}):
        return _OrderColumns("score", "rank")
    score_key = "score" if is_headerless else SCORE.find_key(fields)
    rank_key = "rank" if is_headerless else RANK.find_key(fields)
    is_score_selected = SCORE.is_configured_key(score_key)
    is_rank_selected = RANK.is_configured_key(rank_key) and not is_score_selected
    if is_rank_selected or configured_names.get("score") == "":
        checks_ranks = rank_key is not None and "score" in fields
        comparisons = [_Comparison("constant", "score", None)] if checks_ranks else []
        return _OrderColumns(None, rank_key, comparisons)
    other_keys = [key for key in fields if key not in (score_key, rank_key)]
    score_like_keys = [key for key in other_keys if _has_word(key, _SCORE_WORD_PATTERN)]
    is_reranked = _is_reranker_column(score_key)
    may_be_first_stage = (score_key or rank_key) and not is_reranked
    comparisons = [
        _Comparison("column", key, score_key, _get_rank_sign(key))
        for key in ([] if is_score_selected else other_keys)
        if _is_reranker_column(key)
        or (may_be_first_stage and key in score_like_keys and not _is_first_stage_column(key))
    ]
    is_rank_stale = is_reranked or (is_score_selected and score_like_keys)
    if score_key and configured_names.get("rank") != "" and not is_rank_stale:
        comparisons.append(_Comparison("rank" if rank_key else "position", rank_key, score_key))
    return _OrderColumns(score_key, rank_key, comparisons)


def _has_word(name: object, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, split_name(name)))


def _is_first_stage_column(name: object) -> bool:
    """Return whether `name` is like `bm25_score` or `old_rank`, but not `bm25_rerank_score`."""
    return _has_word(name, _FIRST_STAGE_WORD_PATTERN) and "rerank" not in split_name(name)


def _is_reranker_column(name: object) -> bool:
    """Return whether `name` is like `bge_reranker`, `ce_score` or `new_rank`."""
    is_order = (
        _has_word(name, _SCORE_WORD_PATTERN)
        or _has_word(name, _LOWER_IS_BETTER_WORD_PATTERN)
        or str(name).lower().endswith(("rerank", "reranker", "reranked"))
    )
    return is_order and _has_word(name, _RERANKER_WORD_PATTERN) and not _is_first_stage_column(name)


def _get_rank_sign(name: str) -> int:
    """Return 1 if a lower value of the column `name` is better, and otherwise -1."""
    is_rank = _has_word(name, _LOWER_IS_BETTER_WORD_PATTERN) and "score" not in split_name(name)
    return 1 if is_rank else -1


def _append_pair(pairs: "array[float]", raw_value: object, sign: int, score: float) -> None:
    try:
        pairs.extend((sign * parse_number(raw_value, "rank"), score))
    except InputError:  # a value that is not a number is no evidence
        return


def _count_changes(pairs: "array[float]") -> _ScoreChanges:
    rows = sorted(zip(pairs[::2], pairs[1::2], strict=True), key=lambda row: (row[0], -row[1]))
    deltas = [after[1] - before[1] for before, after in pairwise(rows) if before[0] != after[0]]
    increase_count, tie_count = sum(delta > 0 for delta in deltas), deltas.count(0)
    return _ScoreChanges(increase_count, len(deltas) - increase_count - tie_count, tie_count)


def _find_conflicting_query(
    changes_by_qid: dict[str, _ScoreChanges], comparison: _Comparison
) -> str | None:
    """Return a query that shows the conflict of `comparison`, or None if the run has none."""
    increases, decreases, ties = map(sum, zip(*changes_by_qid.values(), strict=True))
    is_conflict_by_kind = {
        "rank": increases > _MIN_INCREASE_RATIO * decreases,
        "position": increases >= _MIN_POSITION_INCREASE_COUNT and not decreases,
        "column": increases or (ties and not decreases),
        "constant": ties and not (increases or decreases),
    }
    if is_conflict_by_kind[comparison.kind]:
        return max(changes_by_qid, key=lambda qid: changes_by_qid[qid].increases)
    reversed_qids = (
        qid
        for qid, changes in changes_by_qid.items()
        if changes.increases >= MIN_INCREASE_COUNT and not changes.decreases
    )
    return None if comparison.kind == "constant" else next(reversed_qids, None)


def _describe_conflict(comparison: _Comparison, qid: str) -> str:
    kind, key, score_key, sign = comparison
    if kind == "constant":
        return (
            f"the ranks of query {qid} are all equal, so this run cannot be read with "
            f"{_format_option('score', None)}"
        )
    if kind == "column":
        current_order = repr(score_key) if score_key else "the rank or the row order"
        return (
            f"{key!r} and {current_order} give query {qid} different orders. To order by "
            f"{key!r}, pass {_format_option('rank' if sign > 0 else 'score', key)}. To order by "
            f"{current_order}, pass {_format_option('score', score_key)}"
        )
    return (
        f"scores increase with {kind} in query {qid}, like distances, so {score_key!r} and the "
        f"{kind} give opposite orders. To order by {kind}, pass {_format_option('score', None)}. "
        f"If a higher score is better, pass {_format_option('rank', None)}"
    )


def _format_option(role: str, name: str | None) -> str:
    argument = shlex.quote(f"{role}={name or ''}")
    return f"--column {argument} (in Python, reading(columns={{{role!r}: {name!r}}}))"


def _check_no_numeric_column(fields: Fields) -> None:
    """Reject the row order as a table's ranking if a column could hold scores or ranks."""
    if "score" in get_read_options().columns or TEXT.find_key(fields) is not None:
        return
    for name, value in fields.items():
        if name != QUERY_KEY.find_key(fields) and re.fullmatch(r"-?[\d.]+(e-?\d+)?", str(value)):
            raise InputError(
                f"no column is named 'score' or 'rank'. If {name!r} is one, pass --column "
                f"score={name} or --column rank={name}. To use the row order, pass --column score="
            )
