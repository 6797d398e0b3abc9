"""A LlamaIndex node postprocessor."""

from typing import TYPE_CHECKING, Any

from llmrank.adapters import get_evidence_metadata, get_status_metadata, resolve_options
from llmrank.core.documents import Document
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.core.field_paths import get_hidden_keys, remove_hidden_metadata
from llmrank.core.media import check_text, check_textless_document, create_media_error
from llmrank.core.ranking import Ranking
from llmrank.core.truncation import FieldText
from llmrank.stages.base import Stage

require_extra("llama-index", "llama_index")

from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import BaseNode, MetadataMode, NodeWithScore, QueryBundle

from llmrank.adapters.options_model import AdapterModel


class LLMRankPostprocessor(AdapterModel, BaseNodePostprocessor):
    """Reranks LlamaIndex nodes: `postprocess_nodes` returns them best first, with new scores.

    Unless `fields` is set, the model reads the same content as the embedding model. It never
    reads the metadata in a node's `excluded_llm_metadata_keys`.

    With evidence, a returned node's content is its excerpt, and its metadata has `rerank_spans`.
    With `max_context_tokens`, all its metadata is excluded from the answering model's prompt.

    Args:
        reranker: The reranker to run.
        top_k: How many nodes to return. By default, all.
        **options: The per-query options of `rerank`, except `trace`.

    Raises:
        InputError: An argument is unknown or invalid.
    """

    if TYPE_CHECKING:  # type checkers cannot see the fields of `AdapterModel`

        def __init__(self, *, reranker: Stage, top_k: int | None = None, **options: Any): ...

    @classmethod
    def class_name(cls) -> str:
        """Return the name under which LlamaIndex serializes the postprocessor."""
        return "LLMRankPostprocessor"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        ranking = self.reranker.rerank(**self._build_arguments(nodes, query_bundle))
        return self._reorder_nodes(nodes, ranking)

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        ranking = await self.reranker.arerank(**self._build_arguments(nodes, query_bundle))
        return self._reorder_nodes(nodes, ranking)

    def _build_arguments(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None
    ) -> dict[str, Any]:
        if query_bundle is None:
            raise InputError("reranking requires a query: pass query_str or query_bundle")
        if query_bundle.image_path:
            raise create_media_error("the query's image_path")
        options = resolve_options(self)
        has_fields = options["fields"] or self.reranker.default_options.fields
        documents = [
            scored_node.node if has_fields else _convert_node(scored_node.node, f"document {index}")
            for index, scored_node in enumerate(nodes)
        ]
        return {"query": query_bundle.query_str, "documents": documents, **options}

    def _reorder_nodes(self, nodes: list[NodeWithScore], ranking: Ranking) -> list[NodeWithScore]:
        ranked_nodes, status_metadata = [], get_status_metadata(ranking)
        # LlamaIndex puts a node's metadata in the prompt, where the budget has not counted it.
        has_budget = bool(
            resolve_options(self)["max_context_tokens"]
            or self.reranker.default_options.max_context_tokens
        )
        for hit in ranking:
            node = nodes[hit.index].node
            if added_metadata := status_metadata | get_evidence_metadata(hit):
                node = _copy_node(node, hit.excerpt, added_metadata, has_budget)
            ranked_nodes.append(NodeWithScore(node=node, score=hit.score))
        return ranked_nodes


def _convert_node(node: BaseNode, name: str) -> Document:
    """Return `node`, called `name` in errors, with each visible metadata entry as a field."""
    text = node.get_content(MetadataMode.NONE)
    check_text(text, name)
    if not text.strip():
        check_textless_document(node, name)
    visible_node = remove_hidden_metadata(node)
    fields = [
        (f"{key}: ", str(value))
        for key, value in visible_node.metadata.items()
        if key not in node.excluded_embed_metadata_keys
    ]
    passage = visible_node.get_content(MetadataMode.EMBED)
    if fields and passage != text:
        passage = FieldText(passage, [*fields, ("", text)])
    return Document(text, node.node_id, node.metadata, passage, get_hidden_keys(node))


def _copy_node(
    node: BaseNode, content: str | None, added_metadata: dict[str, Any], hides_metadata: bool
) -> BaseNode:
    """Return a copy of `node` with any new `content`, and `added_metadata` that no model reads."""
    metadata = node.metadata | added_metadata
    hidden_keys = metadata if hides_metadata else added_metadata
    node = node.model_copy(
        update={
            "metadata": metadata,
            "excluded_llm_metadata_keys": [*node.excluded_llm_metadata_keys, *hidden_keys],
            "excluded_embed_metadata_keys": [*node.excluded_embed_metadata_keys, *added_metadata],
        }
    )
    if content is not None:
        node.set_content(content)
    return node
