"""`Calibration`: what `calibrate` returns, and its file."""

import json
import logging
from dataclasses import asdict, dataclass, fields
from html import escape
from math import isnan
from pathlib import Path
from textwrap import fill
from typing import Any, Literal, Self, get_args

import numpy as np

from llmrank.calibration.curve import FOCUS_RANK, Curve
from llmrank.calibration.grades import GradeMapping
from llmrank.calibration.metrics import (
    THRESHOLD_CONFIDENCE,
    Interval,
    Predictions,
    ThresholdMetrics,
)
from llmrank.calibration.sample import Floats, Sample
from llmrank.core.errors import InputError, check_count, is_number
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.storage import write_atomically

# What is calibrated: relevance estimates, a scorer's other scores, or only ranks.
ScoreSource = Literal["estimate", "raw", "rank"]

FORMAT_NAME, FORMAT_VERSION = "llmrank-calibration", 1
_REPORT_THRESHOLDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_REPORT_HEADER = ("min_score", "precision", "recall", "empty results")
_REPORT_WIDTH = 80

logger = logging.getLogger("llmrank")


@dataclass(frozen=True)
class RerankerIdentity:
    """The reranker that a calibration fits. It is the same on every machine.

    Attributes:
        name: Its models and methods, for messages.
        models: The part of its identity that is known before any model is loaded.
        digest: A hash of everything that decides its scores.
        instruction: A hash of its `instruction` option, or "" without one.
        fields: A hash of its `fields` option, or "" without one.
    """

    name: str
    models: str
    digest: str
    instruction: str
    fields: str


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Maps one reranker's scores to probabilities of relevance. Printing it shows its report.

    Attributes:
        reranker: The reranker that it fits.
        score_source: What the reranker gives: "estimate", "raw" scores, or only a "rank".
        min_grade: The lowest grade that counts as relevant.
        top_k: How many results of each query were judged, or None for all.
        curve: The function from a score to a probability.
        grade_mapping: The function from a score to a grade on the qrels' scale, for labels.
        sample: The scores and grades that both were fitted to.
        held_out_probabilities: For each result of `sample`, its probability under a curve that was
            fitted without its query.
        notes: The caveats of the report.
    """

    reranker: RerankerIdentity
    score_source: ScoreSource
    min_grade: int
    top_k: int | None
    curve: Curve
    grade_mapping: GradeMapping
    sample: Sample
    held_out_probabilities: Floats
    notes: tuple[str, ...]

    def find_threshold(
        self,
        *,
        recall: float | None = None,
        precision: float | None = None,
        top_k: int | None = None,
    ) -> float:
        """Return a `min_score` that meets a target on new queries, with 90% confidence.

        Args:
            recall: The share of the relevant results to keep. The highest such threshold is
                returned. It is 0, with a warning, if the sample is too small to support another.
            precision: The share of the kept results that must be relevant. The lowest such
                threshold is returned.
            top_k: Count only this many results of each query, as `rerank` will. By default, all
                that were judged.

        Raises:
            InputError: Not exactly one target is set, it is not above 0 and at most 1, `top_k` is
                invalid, or no threshold reaches `precision`.
        """
        check_target(recall, precision)
        predictions = self._select_predictions(
            self.curve.compute_probabilities(self.sample.scores), top_k
        )
        basis = f"{THRESHOLD_CONFIDENCE:.0%} confidence on {self.sample.query_count:,} queries"
        if recall is not None:
            if thresholds := predictions.list_thresholds(lambda row: row.recall.low >= recall):
                return thresholds[-1]
            logger.warning("only min_score=0 reaches recall=%g with %s", recall, basis)
            return 0.0
        assert precision is not None
        if thresholds := predictions.list_thresholds(lambda row: row.precision.low >= precision):
            return thresholds[0]
        raise InputError(
            f"no threshold reaches precision={precision:g} with {basis}: lower `precision`, or "
            "calibrate on more queries or with a stronger model"
        )

    def measure_threshold(self, threshold: float, top_k: int | None = None) -> ThresholdMetrics:
        """Return the cross-validated metrics of `threshold`, in the first `top_k` results.

        Raises:
            InputError: `threshold` is not from 0 to 1, or `top_k` is invalid.
        """
        if not (is_number(threshold) and 0 <= threshold <= 1):
            raise InputError(f"threshold runs from 0 to 1, not {threshold!r:.60}")
        predictions = self._select_predictions(self.held_out_probabilities, top_k)
        return predictions.measure_threshold(threshold)

    @property
    def table(self) -> list[ThresholdMetrics]:
        """The cross-validated metrics of each threshold of the report."""
        return list(map(self.measure_threshold, _REPORT_THRESHOLDS))

    def get_top_predictions(self, calibrated: bool = True) -> Predictions:
        """Return the top ten results, with cross-validated probabilities or uncalibrated scores."""
        probabilities = self.held_out_probabilities if calibrated else self.sample.scores
        return self._select_predictions(probabilities, min(self.top_k or FOCUS_RANK, FOCUS_RANK))

    def get_fingerprint(self) -> Fingerprint:
        """Return whatever decides the calibrated scores and grades. It keys stored results."""
        curve, mapping = self.curve, self.grade_mapping
        return Fingerprint(
            "calibration",
            {
                "source": self.score_source,
                "curve": [curve.inputs, curve.outputs],
                "grades": [mapping.grades, mapping.cutoffs],
            },
        )

    def save(self, path: str | Path) -> None:
        """Write the calibration to the JSON file `path`. It holds no key, no text and no id."""
        record = {"format": FORMAT_NAME, "version": FORMAT_VERSION, **asdict(self)}
        with write_atomically(Path(path).expanduser()) as temporary_path:
            temporary_path.write_text(json.dumps(record, default=np.ndarray.tolist) + "\n")

    @classmethod
    def load(cls, source: "str | Path | Calibration") -> "Calibration":
        """Return the calibration in the file `source`, or `source` itself if it is one.

        Raises:
            InputError: The file cannot be read, is not a calibration, or has another version.
        """
        if isinstance(source, Calibration):
            return source
        try:
            return cls._parse_record(json.loads(Path(source).expanduser().read_bytes()))
        except KeyError as error:
            raise InputError(f"calibration: {source} lacks the field {error}") from None
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"calibration: cannot read {source!s:.200}: {error}") from None

    @classmethod
    def _parse_record(cls, record: Any) -> Self:
        if not isinstance(record, dict) or record.get("format") != FORMAT_NAME:
            raise ValueError("it is not the output of `llmrank calibrate`")
        if record["version"] != FORMAT_VERSION:
            raise ValueError(
                f"the field 'version' must be {FORMAT_VERSION}, not {record['version']!r:.60}. "
                "A higher version requires a newer llmrank"
            )
        if record["score_source"] not in get_args(ScoreSource):
            raise ValueError(f"the field 'score_source' must be one of {get_args(ScoreSource)}")
        curve, mapping = record["curve"], record["grade_mapping"]
        columns = [
            np.array(record["sample"][field.name], float if field.name == "scores" else np.int64)
            for field in fields(Sample)
        ]
        probabilities = np.array(record["held_out_probabilities"], float)
        if any(column.shape != (probabilities.size,) for column in columns):
            raise ValueError("the columns of the field 'sample' differ in length")
        return cls(
            RerankerIdentity(**record["reranker"]),
            record["score_source"],
            int(record["min_grade"]),
            record["top_k"] and int(record["top_k"]),
            Curve(tuple(map(float, curve["inputs"])), tuple(map(float, curve["outputs"]))),
            GradeMapping(tuple(map(int, mapping["grades"])), tuple(map(float, mapping["cutoffs"]))),
            Sample(*columns),
            probabilities,
            tuple(map(str, record["notes"])),
        )

    def __repr__(self) -> str:
        title, rows, notes = self._build_report()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        paragraphs = [fill(text, _REPORT_WIDTH, break_on_hyphens=False) for text in (title, *notes)]
        return "\n\n".join([paragraphs[0], "\n".join(lines), *paragraphs[1:]])

    def _repr_html_(self) -> str:
        title, (header, *rows), notes = self._build_report()
        body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
        return (
            f"<div class='tex2jax_ignore mathjax_ignore'><p><b>{escape(title)}</b></p>"
            f"<table><tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>"
            f"{''.join(f'<p>{escape(note)}</p>' for note in notes)}</div>"
        )

    def _build_report(self) -> tuple[str, list[tuple[str, ...]], list[str]]:
        """Return the title, the table with its header, and the notes."""
        scope = f"the top {self.top_k:,} results" if self.top_k else "all results"
        title = (
            f"Calibration of {self.reranker.name}, on {scope} of {self.sample.query_count:,} "
            f"queries. {(self.sample.grades >= self.min_grade).sum():,} of {len(self.sample):,} "
            f"are relevant, with a grade of {self.min_grade} or more."
        )
        rows = [(f"{row.threshold:.2f}", *map(format_interval, row[1:])) for row in self.table]
        error = format_interval(self.get_top_predictions().estimate_calibration_error(), 3)
        if self.score_source == "estimate":
            before = self.get_top_predictions(calibrated=False).estimate_calibration_error()
            error += f", and was {before.value:.3f} before"
        summary = (
            f"The expected calibration error in the top {min(self.top_k or FOCUS_RANK, FOCUS_RANK)}"
            f" is {error}. The figures are cross-validated, with 95% intervals over queries."
        )
        return title, [_REPORT_HEADER, *rows], [summary, *self.notes]

    def _select_predictions(self, probabilities: Floats, top_k: int | None) -> Predictions:
        check_count("top_k", 1 if top_k is None else top_k)
        if top_k and self.top_k and top_k > self.top_k:
            raise InputError(f"top_k must be at most the calibration's {self.top_k}, not {top_k}")
        sample, mask = self.sample, self.sample.ranks <= (top_k or np.inf)
        is_relevant = sample.grades >= self.min_grade
        return Predictions(sample.query_indices[mask], probabilities[mask], is_relevant[mask])


def check_target(recall: float | None, precision: float | None) -> None:
    """Raise `InputError` unless exactly one of `recall` and `precision` is set, and is valid."""
    if (recall is None) == (precision is None):
        raise InputError("a threshold has one target: set either `recall` or `precision`")
    name, target = ("precision", precision) if recall is None else ("recall", recall)
    if not (target and is_number(target) and 0 < target <= 1):
        raise InputError(f"{name} must be above 0 and at most 1, not {target!r:.60}")


def format_interval(interval: Interval, digits: int = 2) -> str:
    """Return `interval` as "value (low to high)" with `digits` decimals, or "-" if undefined."""
    value, low, high = (f"{number:.{digits}f}" for number in interval)
    return "-" if isnan(interval.value) else f"{value} ({low} to {high})"
