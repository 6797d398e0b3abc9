"""Each adapter, inside a real pipeline of its framework."""

import asyncio
import copy
from importlib import import_module

import pytest

from llmrank import InputError
from llmrank.files.labels import read_labels
from tests.helpers import THREE_PASSAGES, make_mock_reranker

# Written by the release at commit 7744885.
SERIALIZED_HAYSTACK_PIPELINE = """
components:
  ranker:
    init_parameters:
      fields:
      - content
      - page
      instruction: Be brief.
      min_score: 0.1
      options:
        retries: 1
      reranker: openai:m
      time_budget: 30.0
      top_k: 2
    type: llmrank.adapters.haystack.LLMRankRanker
connection_type_validation: true
connections: []
max_runs_per_component: 100
metadata: {}
"""


@pytest.fixture
def langchain_documents():
    from langchain_core.documents import Document

    return [
        Document(text, id=f"id{page}", metadata={"page": page})
        for page, text in enumerate(THREE_PASSAGES)
    ]


@pytest.fixture
def llama_index_nodes():
    from llama_index.core.schema import TextNode

    return [
        TextNode(text=text, id_=f"id{page}", metadata={"page": page})
        for page, text in enumerate(THREE_PASSAGES)
    ]


@pytest.fixture
def haystack_documents():
    from haystack import Document

    return [
        Document(f"id{page}", text, meta={"page": page}) for page, text in enumerate(THREE_PASSAGES)
    ]


@pytest.fixture(params=["langchain.LLMRankCompressor", "llama_index.LLMRankPostprocessor"])
def pydantic_adapter_type(request):
    module_name, class_name = request.param.split(".")
    return getattr(import_module(f"llmrank.adapters.{module_name}"), class_name)


def test_langchain_chain_returns_top_documents(provider, langchain_documents):
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.runnables import RunnableLambda, RunnablePassthrough
    from langchain_core.vectorstores import InMemoryVectorStore

    from llmrank.adapters.langchain import LLMRankCompressor

    embedding = DeterministicFakeEmbedding(size=8)
    store = InMemoryVectorStore.from_documents(langchain_documents, embedding)
    compressor = LLMRankCompressor(reranker=make_mock_reranker(provider), top_k=2)

    async def compress_async(inputs):
        return await compressor.acompress_documents(**inputs)

    chain = {"documents": store.as_retriever(), "query": RunnablePassthrough()} | RunnableLambda(
        lambda inputs: compressor.compress_documents(**inputs), compress_async
    )
    for results in (chain.invoke("q"), asyncio.run(chain.ainvoke("q"))):
        assert [document.id for document in results] == ["id1", "id0"]
        assert [document.metadata["page"] for document in results] == [1, 0]
        assert results[0].metadata["relevance_score"] > results[1].metadata["relevance_score"]


def test_langchain_does_not_modify_documents(provider, langchain_documents):
    from llmrank.adapters.langchain import LLMRankCompressor

    originals = copy.deepcopy(langchain_documents)
    compressor = LLMRankCompressor(reranker=make_mock_reranker(provider), top_k=2)
    compressor.compress_documents(langchain_documents, "q")
    assert langchain_documents == originals


def test_langchain_min_score_requires_relevance_estimates(provider, langchain_documents):
    from llmrank.adapters.langchain import LLMRankCompressor

    compressor = LLMRankCompressor(
        reranker=make_mock_reranker(provider, method="listwise"), min_score=0.5
    )
    with pytest.raises(InputError, match="only restate ranks"):
        compressor.compress_documents(langchain_documents, "q")


def test_langchain_min_score_filters_documents(provider, langchain_documents):
    from llmrank.adapters.langchain import LLMRankCompressor

    compressor = LLMRankCompressor(
        reranker=make_mock_reranker(provider, method="grade"), min_score=0.5
    )
    results = compressor.compress_documents(langchain_documents, "q")
    assert [document.id for document in results] == ["id1", "id0"]
    assert compressor.compress_documents(langchain_documents[2:], "q") == []
    assert compressor.compress_documents([], "q") == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("min_score", "high"), ("time_budget", []), ("instruction", 1), ("trace", True), ("top_n", 1)],
)
def test_pydantic_adapter_rejects_invalid_option(provider, pydantic_adapter_type, name, value):
    with pytest.raises(InputError, match=name):
        pydantic_adapter_type(reranker=make_mock_reranker(provider), **{name: value})


@pytest.mark.parametrize("fields", ["text", ["text"], {"text": str}.keys(), str])
def test_pydantic_adapter_accepts_every_form_of_fields(provider, pydantic_adapter_type, fields):
    assert (
        pydantic_adapter_type(reranker=make_mock_reranker(provider), fields=fields).fields is fields
    )


def test_llama_index_query_engine_returns_top_nodes(provider, llama_index_nodes):
    from llama_index.core import MockEmbedding, VectorStoreIndex
    from llama_index.core.llms import MockLLM

    from llmrank.adapters.llama_index import LLMRankPostprocessor

    postprocessor = LLMRankPostprocessor(reranker=make_mock_reranker(provider), top_k=2)
    engine = VectorStoreIndex(llama_index_nodes, embed_model=MockEmbedding(8)).as_query_engine(
        MockLLM(), similarity_top_k=3, node_postprocessors=[postprocessor]
    )
    for response in (engine.query("q"), asyncio.run(engine.aquery("q"))):
        results = response.source_nodes
        assert [node.node_id for node in results] == ["id1", "id0"]
        assert [node.metadata for node in results] == [{"page": 1}, {"page": 0}]
        assert results[0].score > results[1].score


def test_llama_index_marks_degraded_result_on_copies(provider, llama_index_nodes):
    from llama_index.core.schema import NodeWithScore

    from llmrank.adapters.llama_index import LLMRankPostprocessor

    provider.answer = lambda prompt: "no idea"
    postprocessor = LLMRankPostprocessor(
        reranker=make_mock_reranker(provider, on_error="keep"), top_k=2
    )
    nodes = [NodeWithScore(node=node, score=7) for node in llama_index_nodes]
    assert postprocessor.postprocess_nodes(nodes, query_str="q")[0].metadata["rerank_degraded"]
    assert nodes[0].score == 7
    assert nodes[0].metadata == {"page": 0}


def test_haystack_pipeline_returns_top_documents(provider, haystack_documents):
    from haystack import Pipeline
    from haystack.components.retrievers import InMemoryBM25Retriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    from llmrank.adapters.haystack import LLMRankRanker

    store = InMemoryDocumentStore()
    store.write_documents(haystack_documents)
    pipeline = Pipeline()
    pipeline.add_component("retriever", InMemoryBM25Retriever(store))
    pipeline.add_component(
        "ranker", LLMRankRanker("openai:m", 2, options={"base_url": provider.url})
    )
    pipeline.connect("retriever", "ranker")
    restored_pipeline = Pipeline.loads(pipeline.dumps(), allowed_modules=["llmrank.*"])
    inputs = {"query": "worth"}
    for outputs in (
        pipeline.run(inputs),
        asyncio.run(pipeline.run_async(inputs)),
        restored_pipeline.run(inputs),
    ):
        results = outputs["ranker"]["documents"]
        assert [document.id for document in results] == ["id1", "id0"]
        assert [document.meta for document in results] == [{"page": 1}, {"page": 0}]
        assert results[0].score > results[1].score


def test_haystack_does_not_modify_documents(provider, haystack_documents):
    from llmrank.adapters.haystack import LLMRankRanker

    LLMRankRanker(make_mock_reranker(provider)).run("q", haystack_documents)
    assert haystack_documents[0].score is None


def test_haystack_to_dict_rejects_api_key():
    from llmrank.adapters.haystack import LLMRankRanker

    with pytest.raises(InputError, match="environment"):
        LLMRankRanker("openai:m", options={"api_key": "secret"}).to_dict()


def test_haystack_released_pipeline_matches_positional_arguments():
    from haystack import Pipeline

    from llmrank.adapters.haystack import LLMRankRanker

    pipeline = Pipeline.loads(SERIALIZED_HAYSTACK_PIPELINE, allowed_modules=["llmrank.*"])
    ranker = LLMRankRanker("openai:m", 2, 0.1, {"retries": 1}, 30, "Be brief.", ["content", "page"])
    assert pipeline.get_component("ranker").to_dict() == ranker.to_dict()


def test_haystack_run_accepts_positional_options(provider, haystack_documents):
    from llmrank.adapters.haystack import LLMRankRanker

    outputs = LLMRankRanker(make_mock_reranker(provider)).run(
        "q", haystack_documents, 1, 0.1, 30, "Be brief."
    )
    assert len(outputs["documents"]) == 1
    assert "Be brief." in provider.prompts[0].text


def test_haystack_options_are_typed_input_sockets():
    from haystack import Pipeline

    from llmrank.adapters.haystack import LLMRankRanker

    pipeline = Pipeline()
    pipeline.add_component("ranker", LLMRankRanker("openai:m"))
    sockets = pipeline.inputs()["ranker"]
    assert {name for name in sockets if sockets[name]["is_mandatory"]} == {"query", "documents"}
    assert sockets["top_k"]["type"] == int | None
    assert sockets["time_budget"]["type"] == float | None
    assert sockets.keys().isdisjoint({"fields", "trace"})


@pytest.mark.parametrize("name", ["trace", "top_n"])
def test_haystack_rejects_unknown_option(name):
    from llmrank.adapters.haystack import LLMRankRanker

    with pytest.raises(TypeError, match=name):
        LLMRankRanker("openai:m", **{name: 1})
    with pytest.raises(TypeError, match=name):
        LLMRankRanker("openai:m").run("q", [], **{name: 1})


def test_each_adapter_records_its_query(
    provider, tmp_path, langchain_documents, llama_index_nodes, haystack_documents
):
    from llama_index.core.schema import NodeWithScore

    from llmrank.adapters.haystack import LLMRankRanker
    from llmrank.adapters.langchain import LLMRankCompressor
    from llmrank.adapters.llama_index import LLMRankPostprocessor

    reranker = make_mock_reranker(provider, record=tmp_path)
    nodes = [NodeWithScore(node=node) for node in llama_index_nodes]
    LLMRankCompressor(reranker=reranker).compress_documents(langchain_documents, "first")
    LLMRankPostprocessor(reranker=reranker).postprocess_nodes(nodes, query_str="second")
    LLMRankRanker(reranker).run("third", haystack_documents)
    best_ids = {row["query"]: row["candidates"][0]["docid"] for row in read_labels(tmp_path)}
    assert best_ids == dict.fromkeys(("first", "second", "third"), "id1")
