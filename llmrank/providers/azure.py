"""Azure OpenAI, at its v1 endpoint or its older one, with a key or with Entra ID."""

import os
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from typing import Any

from llmrank.core.errors import FatalError, InputError
from llmrank.core.fork import per_process
from llmrank.core.operations import Operation, Reply, Response
from llmrank.core.threads import run_in_new_thread
from llmrank.providers.connection_pool import SDKClient
from llmrank.providers.hosted import Connection
from llmrank.providers.openai import OpenAIClient
from llmrank.providers.registry import JsonObject

_DEFAULT_API_VERSION = "2024-10-21"
_ENTRA_ID_SCOPE = "https://cognitiveservices.azure.com/.default"


class AzureClient(OpenAIClient):
    """An Azure OpenAI deployment, whose name is `model`.

    A `base_url` that ends in /openai/v1 selects the v1 endpoint.
    """

    def __init__(self, provider: str, model: str, connection: Connection | None = None) -> None:
        super().__init__(provider, model, connection)
        if not self.endpoint.url:
            raise InputError(f"{self.name} needs base_url or {self.provider.url_variable}")

    def _create_sdk(self) -> SDKClient:
        from openai import AsyncAzureOpenAI, AsyncOpenAI

        must_sign_in = self.endpoint.is_official and not self.endpoint.api_key
        credential = self._get_token_provider() if must_sign_in else self._get_api_key()
        url, options = str(self.endpoint.base_url), self._get_sdk_options()
        if url.rstrip("/").endswith("/openai/v1"):
            sdk = AsyncOpenAI(base_url=url, api_key=credential, **options)
        else:
            is_token = credential == os.environ.get("AZURE_OPENAI_AD_TOKEN", "").strip()
            key_option = "azure_ad_token" if is_token else "api_key"
            options["azure_ad_token_provider" if must_sign_in else key_option] = credential
            api_version = os.environ.get("OPENAI_API_VERSION", _DEFAULT_API_VERSION)
            sdk = AsyncAzureOpenAI(azure_endpoint=url, api_version=api_version, **options)
            if not is_token:
                sdk._azure_ad_token = None  # the SDK reads its variable, whatever the server
        sdk.organization = sdk.project = None  # the SDK reads them from OPENAI_ variables
        return sdk

    def _get_token_provider(self) -> Callable[[], Awaitable[str]]:
        """Return a function that signs in with azure-identity, and returns an Entra ID token."""
        if not (find_spec("azure") and find_spec("azure.identity")):
            raise FatalError(
                f"{self.name} needs a key: set AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN, "
                "or install azure-identity to sign in with Entra ID"
            )
        return lambda: run_in_new_thread(self._identity_token_provider, daemon=True)

    @per_process
    def _identity_token_provider(self) -> Any:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        return get_bearer_token_provider(DefaultAzureCredential(), _ENTRA_ID_SCOPE)

    def _parse_body(self, request: Operation, response: JsonObject) -> Response:
        if self.cost(request, Reply()) is None:  # a deployment's name is arbitrary
            self._served_models[self.model] = response.get("model") or self.model
        return super()._parse_body(request, response)
