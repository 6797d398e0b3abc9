"""What the adapters read, what they reject, and what an empty result means."""

from math import inf, nan

import pytest

from llmrank import InputError, Reranker, RerankError
from llmrank.core.field_paths import get_metadata
from tests.helpers import THREE_PASSAGES, fail_on_text, make_mock_reranker
from tests.middleware.virtual_time import FakeClient, virtual_time  # noqa: F401

DATA_URI = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUg=="


def run_langchain(reranker, texts, metadata=None, **options):
    from langchain_core.documents import Document

    from llmrank.adapters.langchain import LLMRankCompressor

    documents = [Document(text, metadata=metadata or {}) for text in texts]
    return LLMRankCompressor(reranker=reranker, **options).compress_documents(documents, "q")


def run_llama_index(reranker, texts, metadata=None, **options):
    from llama_index.core.schema import TextNode

    nodes = [TextNode(text=text, metadata=metadata or {}) for text in texts]
    return postprocess_nodes(reranker, nodes, **options)


def run_haystack(reranker, texts, metadata=None, **options):
    from haystack import Document

    from llmrank.adapters.haystack import LLMRankRanker

    documents = [Document(content=text, meta=metadata or {}) for text in texts]
    return LLMRankRanker(reranker, **options).run("q", documents)["documents"]


def postprocess_nodes(reranker, nodes, query_bundle=None, **options):
    from llama_index.core.schema import NodeWithScore, QueryBundle

    from llmrank.adapters.llama_index import LLMRankPostprocessor

    return LLMRankPostprocessor(reranker=reranker, **options).postprocess_nodes(
        [NodeWithScore(node=node) for node in nodes], query_bundle or QueryBundle("q")
    )


@pytest.fixture(params=[run_langchain, run_llama_index, run_haystack])
def run_adapter(request):
    return request.param


@pytest.fixture
def offline_reranker():
    return Reranker(lambda request: '{"2":9,"1":5,"3":1}')


@pytest.fixture
def private_nodes():
    from llama_index.core.schema import TextNode

    metadata = {"owner": "SECRET", "title": "SECRET", "page": 4, "vector": "UNEMBEDDED"}
    return [
        TextNode(
            text=text,
            metadata=metadata,
            excluded_llm_metadata_keys=["owner", "title"],
            excluded_embed_metadata_keys=["vector"],
        )
        for text in THREE_PASSAGES
    ]


def test_llama_index_omits_metadata_hidden_from_llm(provider, private_nodes):
    postprocess_nodes(make_mock_reranker(provider), private_nodes)
    assert provider.prompts[0].passages[0] == "page: 4\n\nworth 2"


def test_llama_index_returns_hidden_metadata_to_caller(provider, private_nodes):
    results = postprocess_nodes(make_mock_reranker(provider), private_nodes)
    assert results[0].metadata["owner"] == "SECRET"


@pytest.mark.parametrize(
    "fields",
    [
        None,
        ["text", "owner", "metadata.owner", "node.metadata.owner"],
        ["text", "metadata", "node"],
        lambda node: str(node if isinstance(node, dict) else (node.text, node.metadata)),
    ],
    ids=["default", "names", "parent", "function"],
)
@pytest.mark.parametrize("form", ["node", "scored node", "JSON"])
def test_rerank_omits_metadata_hidden_from_llm(provider, private_nodes, form, fields):
    from llama_index.core.schema import NodeWithScore

    documents = {
        "node": private_nodes,
        "scored node": [NodeWithScore(node=node) for node in private_nodes],
        "JSON": [node.to_dict() for node in private_nodes],
    }[form]
    make_mock_reranker(provider).rerank("q", documents, fields=fields)
    assert "SECRET" not in provider.prompts[0].text


def test_rerank_keeps_hidden_metadata_in_hit(provider, private_nodes):
    ranking = make_mock_reranker(provider).rerank("q", private_nodes, fields=["text", "page"])
    assert ranking[0].metadata == private_nodes[0].metadata


def test_llama_index_keeps_metadata_of_truncated_node(provider):
    texts = [
        f"{'Nothing much is said here at all. ' * 60}{'The q is worth 1 or so, it seems. ' * 90}"
    ] * 2
    run_llama_index(make_mock_reranker(provider), texts, {"price": 5})
    assert provider.prompts[0].passages[0].startswith("price: 5\n")


def test_adapter_reads_dotted_and_optional_fields(provider, run_adapter):
    metadata = {"specs": {"grade": "worth 1"}, "type": "faq", "score": 4}
    fields = ["specs.grade", "type", "score", "discount"]
    run_adapter(make_mock_reranker(provider), THREE_PASSAGES, metadata, fields=fields)
    assert provider.prompts[0].passages[0] == "specs.grade: worth 1\ntype: faq\nscore: 4"


def test_adapter_rejects_data_uri(run_adapter, offline_reranker):
    with pytest.raises(InputError, match="document 1.* only text is supported"):
        run_adapter(offline_reranker, ["a", DATA_URI, "b"], {"page": 1})


@pytest.mark.parametrize("fields", [None, ["text"]])
def test_llama_index_rejects_image_node(offline_reranker, fields):
    from llama_index.core.schema import ImageNode

    node = ImageNode(image_path="chart.png", metadata={"page": 1})
    with pytest.raises(InputError, match="only text is supported"):
        postprocess_nodes(offline_reranker, [node], fields=fields)


def test_llama_index_rejects_image_query(offline_reranker, private_nodes):
    from llama_index.core.schema import QueryBundle

    with pytest.raises(InputError, match="only text is supported"):
        postprocess_nodes(offline_reranker, private_nodes, QueryBundle("q", "chart.png"))


@pytest.mark.parametrize("source", ["blob", "file_path"])
def test_haystack_rejects_image_document(offline_reranker, source):
    from haystack import Document
    from haystack.dataclasses import ByteStream

    from llmrank.adapters.haystack import LLMRankRanker

    document = {
        "blob": Document(blob=ByteStream(b"\x89PNG", mime_type="image/png")),
        "file_path": Document(meta={"file_path": "chart.png"}),
    }[source]
    with pytest.raises(InputError, match="only text is supported"):
        LLMRankRanker(offline_reranker).run("q", [document])


@pytest.mark.parametrize("name", ["top_k", "min_score", "time_budget", "instruction", "fields"])
def test_adapter_rejects_invalid_values(run_adapter, offline_reranker, name):
    for value in (inf, nan, True, [1]):
        with pytest.raises(InputError, match=f"^{name}"):
            run_adapter(offline_reranker, THREE_PASSAGES, **{name: value})


def test_adapter_names_nearest_option(run_adapter, offline_reranker):
    with pytest.raises(InputError, match="'top_n'.*'top_k'"):
        run_adapter(offline_reranker, THREE_PASSAGES, top_n=1)


def test_adapter_rejects_reranker_of_wrong_type(run_adapter):
    with pytest.raises(InputError, match="^reranker"):
        run_adapter(5, THREE_PASSAGES)


def test_llama_index_copy_names_nearest_option(offline_reranker):
    from llmrank.adapters.llama_index import LLMRankPostprocessor

    with pytest.raises(InputError, match="'minscore'.*'min_score'"):
        LLMRankPostprocessor(reranker=offline_reranker).model_copy(update={"minscore": 0.5})


def test_haystack_names_nearest_reranker_option():
    from llmrank.adapters.haystack import LLMRankRanker

    with pytest.raises(InputError, match="'retrys'.*'retries'"):
        LLMRankRanker("openai:m", options={"retrys": 1})


@pytest.mark.usefixtures("virtual_time")
def test_empty_result_raises_if_time_budget_left_documents_unjudged(run_adapter):
    model = FakeClient(lambda index, prompt: 3600 * ("worth 3" in prompt.text))
    reranker = Reranker(model, method="grade")
    with pytest.raises(RerankError, match="min_score, but the time budget"):
        run_adapter(reranker, ["worth 0", "worth 3"], min_score=0.5, time_budget=0.3)


@pytest.mark.usefixtures("virtual_time")
def test_result_is_degraded_if_time_budget_left_documents_without_estimate(run_adapter):
    texts = [f"worth {70 + index % 9}, number {index}" for index in range(100)]
    results = run_adapter(Reranker(FakeClient(latency=1)), texts, time_budget=1.5)
    assert get_metadata(results[0])["rerank_degraded"] is True


def test_empty_result_raises_if_judgment_failed(provider, run_adapter):
    provider.answer = fail_on_text("worth 3")
    reranker = make_mock_reranker(provider, method="grade", on_error="keep")
    with pytest.raises(RerankError, match="min_score"):
        run_adapter(reranker, ["worth 0", "worth 3"], min_score=0.5)


def test_empty_result_is_returned_if_every_document_was_judged(provider, run_adapter):
    reranker = make_mock_reranker(provider, method="grade")
    assert run_adapter(reranker, ["worth 0", "worth 4"], min_score=0.5) == []
