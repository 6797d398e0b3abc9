"""The label format: JSON Lines, with one self-contained query per line."""

from collections.abc import Iterable, Iterator, Mapping
from math import isfinite
from pathlib import Path
from types import UnionType
from typing import Any

from llmrank.core.documents import Query
from llmrank.core.errors import InputError
from llmrank.core.status import HitStatus
from llmrank.core.storage import open_text_output, write_atomically
from llmrank.files.columns import Fields, copy_fields
from llmrank.files.label_files import is_recorded, list_label_files
from llmrank.files.records import read_label_records, read_records
from llmrank.files.sources import Record, Source, annotate_error_location, get_source_name
from llmrank.files.trec import check_trec_id

_FieldTypes = Mapping[str, type | UnionType]

FORMAT_NAME, FORMAT_VERSION = "llmrank-labels", 1
_QUERY_FIELD_TYPES: _FieldTypes = {
    "qid": str,
    "query": str,
    "candidates": Iterable,
    "score_kind": str,
    "model": str,
}
_CANDIDATE_FIELD_TYPES: _FieldTypes = {
    "docid": str,
    "text": str,
    "score": int | float,
    "judged": bool,
}


def build_label_record(
    query: Query,
    passages: list[str],
    job_record: Mapping[str, Any],
    statuses: Mapping[int, HitStatus] | None = None,
) -> dict[str, object]:
    """Build one line of a label file.

    Args:
        query: The query and its candidates.
        passages: The text that the model received for each candidate, in input order.
        job_record: The ranking, as the job state stores it.
        statuses: For a recorded query, by input index, which candidates are judged and which are
            outranked. By default the `settled` leading ranks are judged.

    Returns:
        The line's fields. A field has the same type in every line, which `datasets` requires.
    """
    candidates, scores = [], job_record["scores"]
    grades = job_record["grades"] if job_record["graded"] else [None] * len(scores)
    for rank, (index, score, grade) in enumerate(
        zip(job_record["order"], scores, grades, strict=True)
    ):
        candidate = {"docid": query.documents[index].id, "text": passages[index], "score": score}
        if statuses is None:
            candidate["judged"] = rank < job_record["settled"]
        else:
            candidate["judged"] = statuses.get(index) is HitStatus.JUDGED
            candidate["outranked"] = statuses.get(index) is HitStatus.OUTRANKED
        candidate["input_rank"] = index
        stored_grade = grade if candidate["judged"] and grade is not None else -1
        candidates.append(candidate | ({"grade": stored_grade} if job_record["graded"] else {}))
    return {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "qid": query.id,
        "query": query.text,
        "candidates": candidates,
        **{key: job_record[key] for key in ("score_kind", "model", "method", "repairs", "cuts")},
        "prompt_hash": job_record["prompt_hash"] or "",
        "fallback": bool(job_record["problems"]),
        **({"max_grade": job_record["max_grade"]} if job_record["graded"] else {}),
    }


def read_labels(source: Source) -> Iterator[dict[str, Any]]:
    """Read the output of `label` or of `record`.

    Args:
        source: A label file, a directory of them, or an iterable of records.

    Yields:
        The fields of each query's record.

    Raises:
        InputError: A record has another format, an unsupported version or an invalid field.
    """
    for label_file in list_label_files(source):
        yield from _parse_label_records(read_label_records(label_file))


def read_latest_labels(source: Source) -> Iterator[dict[str, Any]]:
    """Like `read_labels`, but recorded traffic gives only the latest record of each query."""
    if not is_recorded(source):
        return read_labels(source)
    return _parse_label_records(read_records(source))


def _parse_label_records(records: Iterator[Record]) -> Iterator[dict[str, Any]]:
    for location, record in records:
        with annotate_error_location(location):
            row = parse_label_record(record)
        yield row


def parse_label_record(record: object) -> dict[str, Any]:
    """Return the fields of one `record` of a label file.

    Raises:
        InputError: It has another format, an unsupported version or an invalid field.
    """
    row = copy_fields(record)
    if row.get("format") != FORMAT_NAME:
        raise InputError(
            "this is not the output of `llmrank label`: the field 'format' must be "
            f"{FORMAT_NAME!r}, not {row.get('format')!r:.60}"
        )
    if row.get("version") != FORMAT_VERSION:
        raise InputError(
            f"the field 'version' must be {FORMAT_VERSION}, not {row.get('version')!r:.60}. "
            "A higher version requires a newer llmrank"
        )
    _check_field_types(row, _QUERY_FIELD_TYPES)
    if (score_kind := row["score_kind"]) not in ("relevance", "rank"):
        raise InputError(
            f"the field 'score_kind' must be 'relevance' or 'rank', not {score_kind!r:.60}"
        )
    for candidate in map(copy_fields, row["candidates"]):
        _check_field_types(candidate, _CANDIDATE_FIELD_TYPES)
        rank = candidate.get("input_rank")  # earlier releases did not write it
        if rank is not None and not (isinstance(rank, int | float) and rank >= 0 and rank % 1 == 0):
            raise InputError(f"the field 'input_rank' must be a whole number, not {rank!r:.60}")
    return row


def _check_field_types(fields: Fields, expected_types: _FieldTypes) -> None:
    for name, expected_type in expected_types.items():
        value = fields.get(name)
        if not isinstance(value, expected_type) or (
            isinstance(value, float) and not isfinite(value)
        ):
            raise InputError(f"the field {name!r} is missing or invalid: {value!r:.60}")


def export_qrels(labels: Source, out: str | Path) -> None:
    """Write graded labels as TREC qrels, omitting candidates that the model did not grade.

    Args:
        labels: A label file, a directory of them, or an iterable of records.
        out: The output file, which is written atomically.

    Raises:
        InputError: The labels are invalid or have no grades, or an id contains whitespace.
    """
    with write_atomically(Path(out)) as temporary_path, open_text_output(temporary_path) as file:
        for row in read_latest_labels(labels):
            for candidate in row["candidates"]:
                if "grade" not in candidate:
                    raise InputError(
                        f"qrels require grades, but query {row['qid']} in "
                        f"{get_source_name(labels)} has none: label with a `method` that grades"
                    )
                with annotate_error_location(f"{get_source_name(labels)}, query {row['qid']}"):
                    _check_field_types(candidate, {"grade": int | float})
                if candidate["judged"] and candidate["grade"] >= 0:
                    check_trec_id(row["qid"])
                    check_trec_id(candidate["docid"])
                    file.write(f"{row['qid']} 0 {candidate['docid']} {candidate['grade']}\n")
