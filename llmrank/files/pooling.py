"""The runs of several systems, their query and document texts, and the pool of top results."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest

from llmrank.core.documents import Document, Query, validate_query
from llmrank.core.errors import InputError, check_count
from llmrank.files.candidates import read_queries
from llmrank.files.columns import QUERY, TEXT
from llmrank.files.ids import get_alternate_id
from llmrank.files.layouts import HeaderlessRow
from llmrank.files.rows import QueryDocumentRow
from llmrank.files.run_order import check_candidate_order
from llmrank.files.sources import FilePath, Source, get_source_name
from llmrank.files.texts import has_queries, parse_document, read_corpus, read_topics
from llmrank.files.trec import (
    DEGRADED_TAG,
    Run,
    get_run_tag,
    read_run,
)

DEFAULT_POOL_DEPTH = 10

Pool = dict[str, list[str]]  # document ids by query id


class TextStore:
    """Query and document texts, collected from any source that has them.

    A positional id can refer to different texts in different runs. Such an id is a conflict, and
    cannot be graded unless the queries file or the corpus resolves it.

    Args:
        queries: The query texts, which take precedence over those in runs.

    Attributes:
        queries: Query texts by id.
        documents: Documents by query id and document id.
    """

    def __init__(self, queries: Source | None = None) -> None:
        self.queries = {} if queries is None else read_topics(queries)
        self.documents: dict[tuple[str, str], Document] = {}
        self._explicit_qids = set(self.queries)
        self._conflicts: set[str | tuple[str, str]] = set()

    def add_document(self, qid: str, document: Document) -> None:
        """Store `document` for query `qid`, or record a conflict if its id has another text."""
        stored = self.documents.setdefault((qid, document.id), document)
        if stored is not document and _are_different_texts(stored.passage, document.passage):
            self._conflicts.add((qid, document.id))

    def add_query_text(self, qid: str, text: str) -> None:
        """Store `text` for query `qid`, or record a conflict if another run has another text."""
        if qid not in self._explicit_qids and _are_different_texts(
            self.queries.setdefault(qid, text), text
        ):
            self._conflicts.add(qid)

    def add_query(self, query: Query) -> None:
        """Store the text and the documents of `query`."""
        self.add_query_text(query.id, query.text)
        for document in query.documents:
            self.add_document(query.id, document)

    def load_missing_texts(self, required_ids: Pool, corpus: Source | None) -> None:
        """Load the missing and conflicting texts of `required_ids`, in one pass over `corpus`.

        Raises:
            InputError: `corpus` is unreadable or invalid.
        """
        if corpus is None:
            return
        if required_ids.keys() - self.queries.keys() and has_queries(corpus):
            self.queries = read_topics(corpus) | self.queries
        qids_by_missing_docid: dict[str, list[str]] = {}
        for qid, docids in required_ids.items():
            for docid in docids:
                if (qid, docid) not in self.documents or (qid, docid) in self._conflicts:
                    qids_by_missing_docid.setdefault(docid, []).append(qid)
        for document in read_corpus(corpus) if qids_by_missing_docid else ():
            alternate_id = get_alternate_id(document.id)
            for qid in qids_by_missing_docid.get(alternate_id, ()):
                self.documents.setdefault((qid, alternate_id), replace(document, id=alternate_id))
            for qid in qids_by_missing_docid.get(document.id, ()):
                self.documents[qid, document.id] = document
                self._conflicts.discard((qid, document.id))

    def build_queries(self, required_ids: Pool) -> list[Query]:
        """Return the queries of `required_ids` with their documents.

        Raises:
            InputError: An id has no text, or has conflicting texts.
        """

        def check_text(key: str | tuple[str, str], is_stored: bool, name: str, option: str) -> None:
            if not is_stored or key in self._conflicts:
                problem = "different texts in different runs" if is_stored else "no text"
                raise InputError(f"{name} has {problem}: pass the texts with {option}")

        for qid, docids in required_ids.items():
            if (alternate_qid := get_alternate_id(qid)) in self.queries:
                self.queries.setdefault(qid, self.queries[alternate_qid])
            check_text(qid, qid in self.queries, f"query {qid}", "--queries")
            for docid in docids:
                name = f"document {docid} of query {qid}"
                check_text((qid, docid), (qid, docid) in self.documents, name, "--corpus")
        return [
            Query(qid, self.queries[qid], [self.documents[qid, docid] for docid in docids])
            for qid, docids in required_ids.items()
        ]


@dataclass
class SystemRun:
    """The results of one system.

    Attributes:
        run: Scores by query id and document id.
        degraded: The ids of the queries that are marked as degraded.
        tags: The run tags or model names that identify the system.
    """

    run: Run
    degraded: set[str] = field(default_factory=set)
    tags: set[str] = field(default_factory=set)

    def get_top_docids(self, qid: str, depth: int | None = None) -> list[str]:
        """Return the top `depth` document ids of query `qid`, with ties broken as in trec_eval."""
        scores = self.run.get(qid, {})
        ranked = sorted(zip(scores.values(), scores, strict=True), reverse=True)
        return [docid for _, docid in ranked[:depth]]


def read_system_run(source: Source, texts: TextStore, with_documents: bool = True) -> SystemRun:
    """Read a run and the texts that it contains, in one pass.

    Args:
        source: The run, in any format that `read_run` accepts.
        texts: The store that receives the texts.
        with_documents: Whether to store document texts as well as query texts.

    Returns:
        The run with its tags and its degraded queries. A query with no results has an empty entry.

    Raises:
        InputError: The run is unreadable or invalid. Invalid texts are ignored.
    """
    system, seen_qids = SystemRun({}), set()

    def collect_tag_and_texts(row: QueryDocumentRow) -> None:
        if (tag := get_run_tag(row)) == DEGRADED_TAG:
            system.degraded.add(row.qid)
        elif tag:
            system.tags.add(str(tag))
        if isinstance(row.fields, HeaderlessRow):  # it has no texts
            return
        if row.qid not in seen_qids:
            seen_qids.add(row.qid)
            fields = row.query_fields or row.fields
            with suppress(InputError):  # a run can be scored without its texts
                texts.add_query_text(row.qid, validate_query(fields.get(QUERY.find_key(fields))))
        if with_documents and TEXT.find_key(row.fields):
            with suppress(InputError):
                texts.add_document(row.qid, replace(parse_document(row.fields, 0), id=row.docid))

    system.run = read_run(source, collect_tag_and_texts)
    return system


def build_pool(systems: Sequence[SystemRun], qids: Iterable[str], depth: int) -> Pool:
    """Return the distinct top `depth` document ids of all `systems`, for each of the `qids`.

    The ids are sorted by their best rank and then by id, so the order of `systems` has no effect.
    """
    pooled_ids = {}
    for qid in qids:
        docids_by_rank = zip_longest(*(system.get_top_docids(qid, depth) for system in systems))
        docids = (docid for group in docids_by_rank for docid in sorted(filter(None, group)))
        pooled_ids[qid] = list(dict.fromkeys(docids))
    return pooled_ids


def pool(
    runs: Sequence[Source] | FilePath,
    depth: int | None = None,
    *,
    queries: Source | None = None,
    corpus: Source | None = None,
    limit: int | None = None,
    among: Mapping[str, object] | None = None,
) -> Iterator[Query]:
    """Pool the top results of one or more runs, as input for `label`.

    Args:
        runs: The runs, or the path of a single run.
        depth: The number of results to take from each run per query. The default is every
            candidate of a single run, or the top 10 of each of several runs.
        queries: The query texts, if no run contains them.
        corpus: The document texts, if no run contains them.
        limit: The maximum number of queries, for a pilot. The first ones are taken.
        among: A mapping, such as qrels. Only queries whose id or text is one of its keys are kept.

    Returns:
        An iterator over the queries. A document that several runs retrieve appears once.

    Raises:
        InputError: `depth` or `limit` is not a positive integer, a run is invalid or shares no
            query id with the first, or a text is missing or differs between runs.
    """
    check_count("depth", 1 if depth is None else depth)
    check_count("limit", 1 if limit is None else limit)
    sources = [runs] if isinstance(runs, str | os.PathLike) else list(runs)

    def is_selected(qid: str, text: str | None) -> bool:
        return among is None or qid in among or (text or "").strip() in among

    def truncate_query(query: Query) -> Query:
        if corpus is None and depth is not None and depth < len(query.documents):
            check_candidate_order(query, get_source_name(sources[0]))
        return replace(query, documents=query.documents[:depth])

    if len(sources) == 1:  # a single run is streamed, and requires no ids
        stream = read_queries(sources[0], queries, corpus)
        selected = islice((query for query in stream if is_selected(query.id, query.text)), limit)
        return map(truncate_query, selected)
    texts = TextStore(queries)
    systems = [read_system_run(source, texts) for source in sources]
    for source, system in zip(sources, systems, strict=True):
        if system.run.keys().isdisjoint(systems[0].run):
            raise InputError(
                f"{get_source_name(source)} has no query id in common with "
                f"{get_source_name(sources[0])}"
            )
    qids = dict.fromkeys(qid for system in systems for qid in system.run if system.run[qid])
    selected_qids = islice((qid for qid in qids if is_selected(qid, texts.queries.get(qid))), limit)
    pooled_ids = build_pool(systems, selected_qids, depth or DEFAULT_POOL_DEPTH)
    texts.load_missing_texts(pooled_ids, corpus)
    return iter(texts.build_queries(pooled_ids))


def _are_different_texts(first: str, second: str) -> bool:
    """Compare by word overlap, because indexes space, truncate and escape a text differently."""
    if first == second:
        return False
    first_words, second_words = (
        set(re.findall(r"\w+", text.casefold())) for text in (first, second)
    )
    return len(first_words & second_words) < min(len(first_words), len(second_words)) / 2
