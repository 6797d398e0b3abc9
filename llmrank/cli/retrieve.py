"""`llmrank retrieve`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from llmrank.cli.display import print_notice
from llmrank.cli.options import OutputOption

_FirstStageOption = partial(Option, rich_help_panel="The first stage")


def retrieve(
    corpus: Annotated[
        str,
        Argument(
            help="A corpus file, a BEIR directory, a directory of Markdown, text, HTML and "
            "source files, hf:NAME or irds:NAME."
        ),
    ],
    out: Annotated[Path, OutputOption(help="A .jsonl file for rerank and label, or a .trec run.")],
    queries: Annotated[
        str | None,
        Argument(help="A file of queries, or TREC topics.", show_default="the corpus's own"),
    ] = None,
    method: Annotated[
        Literal["bm25", "dense", "hybrid"],
        _FirstStageOption(help="Lexical search, embedding search, or their fusion."),
    ] = "bm25",
    top_k: Annotated[
        int,
        _FirstStageOption("--top-k", "-k", help="Candidates for each query."),
    ] = 100,
    model: Annotated[
        str | None,
        _FirstStageOption(
            help="The embedding model, for dense and hybrid.",
            show_default="all-MiniLM-L6-v2, or a multilingual one if the corpus is not English",
        ),
    ] = None,
    language: Annotated[str, _FirstStageOption(help="The language of BM25's stemmer.")] = "english",
    device: Annotated[
        str | None,
        _FirstStageOption(
            help="Where the embedding model runs, such as cpu or cuda:1.",
            show_default="the fastest available",
        ),
    ] = None,
) -> None:
    """Find each query's candidates in a corpus of up to a million documents."""
    from llmrank.core.errors import InputError
    from llmrank.core.storage import check_output_path
    from llmrank.files.output import write_queries
    from llmrank.files.texts import has_queries, read_topics
    from llmrank.retrieval.retriever import Retriever

    check_output_path(out, (".jsonl", ".trec"), corpus, queries)
    if not (queries or has_queries(corpus)):
        raise InputError(f"the queries argument is required: corpus {corpus!r} contains no queries")
    topics = read_topics(queries or corpus)
    retriever = Retriever(corpus, method, model=model, language=language, device=device)
    write_queries(retriever.search_many(topics, top_k), out)
    print_notice(f"{len(topics):,} queries, over {len(retriever.documents):,} documents.")
