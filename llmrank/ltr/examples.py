"""Training examples from LETOR files, from labeled candidates, or from click logs."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress, groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmrank.core.concurrency import run_concurrently
from llmrank.core.context import QueryContext
from llmrank.core.errors import InputError
from llmrank.core.loop import run_blocking
from llmrank.core.usage import Usage
from llmrank.files.candidates import read_queries
from llmrank.files.columns import DOCID, QID, Column, copy_fields, parse_id
from llmrank.files.ids import align_ids
from llmrank.files.labels import read_labels
from llmrank.files.records import read_records
from llmrank.files.sources import Source, annotate_error_location, read_text_lines
from llmrank.files.trec import read_qrels
from llmrank.ltr.features import (
    Feature,
    Features,
    FloatArray,
    compute_feature_matrix,
    normalize_features,
)

MAX_FEATURE_COUNT = 10_000
_POSITION_COLUMN = Column("rank", "position", "rank")
_CLICKED_COLUMN = Column("clicked", "clicked", "click")
_BOOLEANS_BY_TEXT = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}

logger = logging.getLogger("llmrank")


@dataclass(frozen=True)
class Examples:
    """Training data with one row per query-document pair. The rows of a query are contiguous.

    Attributes:
        rows: The feature matrix. NaN is a missing value.
        labels: The label of each row. Higher is better.
        ids: The query id and the document id of each row.
        features: The source of each column, by feature name.
    """

    rows: FloatArray
    labels: FloatArray
    ids: list[tuple[str, str]]
    features: dict[str, Feature] = field(repr=False)

    @property
    def group_sizes(self) -> list[int]:
        """The number of rows of each query."""
        return [len(list(rows)) for _, rows in groupby(qid for qid, _ in self.ids)]

    def select_rows(self, mask: NDArray[np.bool_]) -> "Examples":
        """Return the examples for which `mask` is true."""
        return replace(
            self, rows=self.rows[mask], labels=self.labels[mask], ids=list(compress(self.ids, mask))
        )


def read_letor(path: str | Path, columns: int | None = None) -> Examples:
    """Read training examples in SVMlight format.

    Args:
        path: A file with `qid:` on each line, or with a LightGBM `.query` file beside it.
        columns: The minimum number of features, in case the last ones never occur in the file.

    Returns:
        The examples, grouped by query. Each feature is named by its number.

    Raises:
        InputError: The file is empty or malformed, or does not define the queries.
    """
    parsed_rows = list(_parse_letor_rows(path))
    if not parsed_rows:
        raise InputError(f"{path} contains no examples")
    labels, qids, sparse_rows = zip(*parsed_rows, strict=True)
    if None in qids:
        sizes_path = Path(f"{path}.query")
        sizes = "".join(read_text_lines(sizes_path)).split() if sizes_path.exists() else []
        if not all(map(str.isdecimal, sizes)) or sum(map(int, sizes)) != len(labels):
            raise InputError(
                f"{path} requires qid: on each line, or group sizes in {sizes_path} that sum to "
                f"{len(labels)}"
            )
        qids = tuple(str(index) for index, size in enumerate(sizes) for _ in range(int(size)))
    feature_numbers = {number for values in sparse_rows for number in values}
    first_number = 0 if 0 in feature_numbers else 1
    column_count = max(columns or 1, max(feature_numbers, default=0) + 1 - first_number)
    rows = np.zeros((len(labels), column_count), np.float32)
    for row, values in zip(rows, sparse_rows, strict=True):
        row[[number - first_number for number in values]] = list(values.values())
    group_indices = {qid: index for index, qid in enumerate(dict.fromkeys(qids))}
    order = np.argsort([group_indices[qid] for qid in qids], kind="stable")
    return Examples(
        rows[order],
        np.array(labels)[order],
        [(qids[index], str(index)) for index in order],
        normalize_features([str(first_number + column) for column in range(column_count)]),
    )


def _parse_letor_rows(path: str | Path) -> Iterator[tuple[float, str | None, dict[int, float]]]:
    """Yield each row's label, query id, and values by feature number."""
    for line_number, line in enumerate(read_text_lines(path), 1):
        if tokens := line.partition("#")[0].lower().split():
            try:
                fields = dict(token.split(":") for token in tokens[1:])
                label, qid = float(tokens[0]), fields.pop("qid", None)
                values = {int(number): float(value) for number, value in fields.items()}
                if not (
                    np.isfinite(label)
                    and all(0 <= number <= MAX_FEATURE_COUNT for number in values)
                ):
                    raise ValueError
            except ValueError:
                raise InputError(
                    f"{path}, line {line_number}: expected 'label qid:Q 1:value ...', with at most "
                    f"{MAX_FEATURE_COUNT:,} features"
                ) from None
            yield label, qid, values


def from_candidates(
    candidates: Source,
    features: Features,
    *,
    qrels: Source | None = None,
    labels: Source | None = None,
) -> Examples:
    """Compute `features` for the candidates of each query that has grades.

    With neither `qrels` nor `labels`, every query is used and every label is 0, for `from_clicks`.

    Args:
        candidates: Queries with their documents.
        features: Metadata keys, or a mapping from feature names to metadata keys, rerankers and
            functions of (query, document).
        qrels: Human grades. An unjudged candidate gets the label 0.
        labels: The output of `label`. An unjudged candidate is omitted.

    Returns:
        One example per candidate.

    Raises:
        InputError: Both `qrels` and `labels` are set, no query has grades, or a feature is missing
            or not numeric.
        RerankError: A reranker that is a feature failed.
    """
    if qrels is not None and labels is not None:
        raise InputError("`qrels` and `labels` are mutually exclusive")
    features_by_name = normalize_features(features)
    grades = None if qrels is None else read_qrels(qrels)
    if labels is not None:
        grades = {
            record["qid"]: _convert_labels_to_grades(record) for record in read_labels(labels)
        }
    queries = [query for query in read_queries(candidates) if query.documents]
    if grades is not None:
        docids = {query.id: [document.id for document in query.documents] for query in queries}
        grades = align_ids(grades, docids)
        queries = [query for query in queries if query.id in grades]
    if not queries:
        raise InputError("no query of `candidates` has documents and is in `qrels` or `labels`")
    matrices: dict[int, FloatArray] = {}

    async def compute_query_matrix(index: int) -> None:
        context = QueryContext(queries[index].text, queries[index].documents)
        matrices[index] = await compute_feature_matrix(features_by_name, context, Usage())

    run_blocking(run_concurrently(range(len(queries)), compute_query_matrix, 8))
    ids = [(query.id, document.id) for query in queries for document in query.documents]
    unjudged_label = 0 if labels is None else np.nan
    row_labels = np.array(
        [grades[qid].get(docid, unjudged_label) if grades else 0 for qid, docid in ids], dtype=float
    )
    rows = np.concatenate([matrices[index] for index in sorted(matrices)])
    return Examples(rows, row_labels, ids, features_by_name).select_rows(~np.isnan(row_labels))


def _convert_labels_to_grades(record: dict[str, Any]) -> dict[str, int]:
    """Return grades from 0 to 4. In an ordering, rank 1 gets 4, ranks 2-3 get 3, 4-7 get 2, etc."""
    judged = sorted(
        (candidate for candidate in record["candidates"] if candidate["judged"]),
        key=lambda candidate: -candidate["score"],
    )
    if record["score_kind"] == "relevance":
        return {candidate["docid"]: round(4 * candidate["score"]) for candidate in judged}
    return {
        candidate["docid"]: max(0, 5 - rank.bit_length())
        for rank, candidate in enumerate(judged, 1)
    }


def from_clicks(
    examples: Examples,
    log: Source,
    propensity: Callable[[int], float] = lambda position: 1 / position,
) -> Examples:
    """Relabel `examples` with each document's click rate, by inverse propensity weighting.

    Args:
        examples: The examples to relabel.
        log: One row per impression, with `qid`, `docid`, `position` (from 1) and `clicked`.
        propensity: Returns the probability that a position is examined.

    Returns:
        The examples that have an impression, with labels from 0 to 1.

    Raises:
        InputError: A row or a propensity is invalid, or no impression matches an example.
    """
    impression_counts: Counter[tuple[str, str]] = Counter()
    weighted_clicks: defaultdict[tuple[str, str], float] = defaultdict(float)
    for location, record in read_records(log, [QID, DOCID]):
        with annotate_error_location(location):
            fields = copy_fields(record)
            qid, docid = parse_id(QID.pop_value(fields)), parse_id(DOCID.pop_value(fields))
            if qid is None or docid is None:
                raise InputError(f"an impression requires `qid` and `docid` ({qid=}, {docid=})")
            position = (parse_id(_POSITION_COLUMN.pop_value(fields)) or "").removesuffix(".0")
            clicked = str(_CLICKED_COLUMN.pop_value(fields)).strip().lower()
            if (
                not re.fullmatch(r"0{0,3}[1-9]\d{0,8}", position)
                or clicked not in _BOOLEANS_BY_TEXT
            ):
                raise InputError(
                    "`position` must be an integer from 1, and `clicked` must be 0 or 1 "
                    f"({position=!r:.40}, {clicked=!r:.40})"
                )
            if not 0 < (probability := propensity(int(position))) <= 1:
                raise InputError(f"`propensity({position})` must be in (0, 1], not {probability}")
        impression_counts[qid, docid] += 1
        weighted_clicks[qid, docid] += _BOOLEANS_BY_TEXT[clicked] / probability
    click_rates = np.array(
        [
            weighted_clicks[ids] / impression_counts[ids] if ids in impression_counts else np.nan
            for ids in examples.ids
        ]
    )
    if np.isnan(click_rates).all():
        raise InputError("no (qid, docid) pair of `log` is in `examples`")
    if unmatched_ids := impression_counts.keys() - set(examples.ids):
        logger.warning(
            "skipped %d impressions that match no example, such as %s",
            sum(impression_counts[ids] for ids in unmatched_ids),
            min(unmatched_ids),
        )
    return replace(examples, labels=click_rates.clip(max=1)).select_rows(~np.isnan(click_rates))
