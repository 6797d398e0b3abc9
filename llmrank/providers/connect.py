"""Selects the client class for a provider."""

from llmrank.core.errors import InputError
from llmrank.providers.anthropic import AnthropicClient, BedrockClient, VertexClient
from llmrank.providers.azure import AzureClient
from llmrank.providers.connection_pool import get_base_packages
from llmrank.providers.hosted import Connection, Hosted
from llmrank.providers.openai import OpenAIClient
from llmrank.providers.registry import PROVIDERS
from llmrank.providers.rerank_api import RerankClient

_CLIENT_CLASSES: dict[str, type[Hosted]] = {
    "openai": OpenAIClient,
    "azure": AzureClient,
    "anthropic": AnthropicClient,
    "bedrock": BedrockClient,
    "vertex": VertexClient,
    "rerank": RerankClient,
}


def create_hosted_client(
    provider: str, model: str, connection: Connection, rerank: bool = False
) -> Hosted:
    """Return the client for a hosted model. No connection is opened yet.

    Args:
        provider: A key of `PROVIDERS`.
        model: The model's name at that provider.
        connection: The user's connection options.
        rerank: Whether to use the rerank API of a server that also has a chat API.

    Raises:
        InputError: The provider does not support `model`, `rerank` or `connection`.
    """
    entry = PROVIDERS[provider]
    if rerank and not entry.rerank_path:
        raise InputError(f"{provider} has no rerank API, which method='rerank' needs")
    wire = "rerank" if rerank else entry.wire
    if wire in ("bedrock", "vertex") and not any(name in model for name in ("claude", "arn:")):
        raise InputError(
            f"{provider}: serves Claude models. For {model}, use gemini:, or openai: with base_url"
        )
    if (sdk := connection.sdk) is not None:
        is_client = all(hasattr(sdk, name) for name in ("post", "base_url", "with_options"))
        library = _CLIENT_CLASSES[wire].library
        if wire == "rerank" or not is_client or library not in get_base_packages(type(sdk)):
            raise InputError(f"sdk must be a client for {provider}:, not {type(sdk).__name__}")
        if connection.base_url or connection.api_key:
            raise InputError("`sdk` has its own server and key: remove `base_url` and `api_key`")
    return _CLIENT_CLASSES[wire](provider, model, connection)
