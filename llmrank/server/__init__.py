"""A reranker behind the rerank endpoint of Cohere, Jina and TEI, or behind an MCP tool."""

from llmrank.core.environment import require_extra

require_extra("serve", "fastapi", "uvicorn", "prometheus_client")

from llmrank.server.app import create_app, serve  # noqa: E402
from llmrank.server.service import ServerLimits  # noqa: E402

__all__ = ["ServerLimits", "create_app", "serve"]
