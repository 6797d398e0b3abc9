"""What each framework passes to the answering model when evidence is requested."""

import copy

import pytest

from llmrank import RerankError
from tests.evidence.conftest import word_overlap  # noqa: F401
from tests.helpers import make_mock_reranker

pytestmark = pytest.mark.usefixtures("word_overlap")

QUERY, ANSWER = "what causes tides", "The Moon causes tides, worth 9."
TEXT = f"Crabs hide under rocks. {ANSWER} Gulls nest on cliffs."
SPANS = [[TEXT.index(ANSWER), TEXT.index(" Gulls")]]
OPTIONS = [{"evidence": True}, {"max_context_tokens": 14}]


@pytest.mark.parametrize("options", OPTIONS)
def test_langchain_content_is_the_excerpt(provider, options):
    from langchain_core.documents import Document

    from llmrank.adapters.langchain import LLMRankCompressor

    document = Document(TEXT, metadata={"page": 1})
    compressor = LLMRankCompressor(reranker=make_mock_reranker(provider), **options)
    [result] = compressor.compress_documents([document], QUERY)
    assert result.page_content == ANSWER
    assert result.metadata["rerank_spans"] == SPANS
    assert document == Document(TEXT, metadata={"page": 1})


def test_langchain_budget_that_fits_nothing_raises(provider):
    from langchain_core.documents import Document

    from llmrank.adapters.langchain import LLMRankCompressor

    compressor = LLMRankCompressor(reranker=make_mock_reranker(provider), max_context_tokens=1)
    with pytest.raises(RerankError, match="max_context_tokens=1"):
        compressor.compress_documents([Document("\N{CRAB} worth 9")], QUERY)


def test_langchain_compressor_returns_callable_tools(provider):
    from langchain_core.tools import tool

    from llmrank.adapters.langchain import LLMRankCompressor

    tools = [tool(f"t{n}", description=f"worth {n}")(lambda n=n: n) for n in (1, 2)]
    compressor = LLMRankCompressor(reranker=make_mock_reranker(provider), top_k=1)
    assert [result.invoke({}) for result in compressor.compress_documents(tools, QUERY)] == [2]


@pytest.mark.parametrize("node_type_name", ["TextNode", "Document"])
@pytest.mark.parametrize(
    ("options", "default_options", "expected_prompt"),
    [
        ({"evidence": True}, {}, f"page: 1\n\n{ANSWER}"),
        ({"max_context_tokens": 14}, {}, ANSWER),
        ({}, {"max_context_tokens": 14}, ANSWER),
    ],
)
def test_llama_index_prompt_has_only_budgeted_text(
    provider, node_type_name, options, default_options, expected_prompt
):
    from llama_index.core import schema

    from llmrank.adapters.llama_index import LLMRankPostprocessor

    node = getattr(schema, node_type_name)(text=TEXT, metadata={"page": 1})
    original = copy.deepcopy(node)
    reranker = make_mock_reranker(provider, **default_options)
    [result] = LLMRankPostprocessor(reranker=reranker, **options).postprocess_nodes(
        [schema.NodeWithScore(node=node)], query_str=QUERY
    )
    assert result.get_content(schema.MetadataMode.LLM) == expected_prompt
    assert result.metadata == {"page": 1, "rerank_spans": SPANS}
    assert node == original


def test_haystack_pipeline_passes_subqueries_and_returns_excerpts(provider):
    from haystack import Document, Pipeline, component

    from llmrank.adapters.haystack import LLMRankRanker

    @component
    class QuerySplitter:
        @component.output_types(queries=list[str])
        def run(self, query: str):
            return {"queries": [QUERY]}

    document, pipeline = Document("id0", TEXT), Pipeline()
    pipeline.add_component("splitter", QuerySplitter())
    pipeline.add_component("ranker", LLMRankRanker(make_mock_reranker(provider), evidence=True))
    pipeline.connect("splitter.queries", "ranker.subqueries")
    [result] = pipeline.run({"query": "gulls", "documents": [document]})["ranker"]["documents"]
    assert result.id == "id0"
    assert result.content == ANSWER
    assert result.meta["rerank_spans"] == SPANS
    assert document == Document("id0", TEXT)
