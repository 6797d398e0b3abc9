"""Writing queries with their candidates, as native JSON Lines or as a TREC run."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from llmrank.core.documents import Query
from llmrank.core.ranking import make_scores_strictly_decreasing
from llmrank.core.storage import format_json_line, open_text_output, write_atomically
from llmrank.files.sources import get_suffix
from llmrank.files.trec import check_trec_ids

ScoredIndices = Sequence[tuple[int, float]]  # (document index, score), best first


def format_trec_lines(query: Query, hits: ScoredIndices, tag: str) -> str:
    """Return one TREC run line for each of the `hits` of `query`, with the run tag `tag`."""
    return "".join(
        f"{query.id} Q0 {query.documents[index].id} {rank} {score:.9f} {tag}\n"
        for rank, (index, score) in enumerate(hits, 1)
    )


def format_native_line(
    query: Query,
    hits: ScoredIndices,
    details: Mapping[int, Mapping[str, object]] | None = None,
    **extra_fields: object,
) -> str:
    """Format one query in the native JSON Lines format.

    Args:
        query: The query and its candidates.
        hits: The index and the score of each candidate to write, best first.
        details: Additional fields of the candidates, by index.
        **extra_fields: Additional top-level fields.

    Returns:
        The line, with its newline.
    """
    candidates = []
    for index, score in hits:
        document = query.documents[index]
        entry = {"docid": document.id, "text": document.text, "score": score, "index": index}
        entry |= (details or {}).get(index, {})
        candidates.append(entry | ({"metadata": document.metadata} if document.metadata else {}))
    return format_json_line(
        {"qid": query.id, "query": query.text, "candidates": candidates, **extra_fields}
    )


def write_queries(queries: Iterable[Query], out: str | Path) -> None:
    """Write first-stage results atomically.

    Args:
        queries: The queries, whose documents each have a `score` in their metadata.
        out: The output file. A `.trec` file is a TREC run, whose scores are derived from the
            ranks so that none are tied. Any other file is native JSON Lines.

    Raises:
        InputError: `out` is a TREC run, and an id contains whitespace or is duplicated.
    """
    with write_atomically(Path(out)) as temporary_path, open_text_output(temporary_path) as file:
        for query in queries:
            if get_suffix(out) == ".trec":
                check_trec_ids(query)
                scores = make_scores_strictly_decreasing(len(query.documents), None)
                file.write(format_trec_lines(query, list(enumerate(scores)), "llmrank"))
            else:
                scores = [document.metadata["score"] for document in query.documents]
                file.write(format_native_line(query, list(enumerate(scores))))
