"""Anthropic's Messages API: at Anthropic, and on Amazon Bedrock and Google's Vertex AI."""

import os
from typing import Any

from llmrank.core.environment import require_extra
from llmrank.core.errors import FatalError
from llmrank.core.operations import Operation, Reply, Request
from llmrank.providers.connection_pool import SDKClient
from llmrank.providers.hosted import Hosted
from llmrank.providers.refusals import find_content_filter_reason
from llmrank.providers.registry import JsonObject


class AnthropicClient(Hosted):
    """A model behind the Messages API."""

    library = "anthropic"

    def _create_sdk(self) -> SDKClient:
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(api_key=self._get_api_key(), **self._get_sdk_options())

    def _get_sdk_options(self) -> JsonObject:
        return {"base_url": self.endpoint.base_url, **super()._get_sdk_options()}

    async def _post_request(self, request: Operation, body: JsonObject) -> Any:
        return await self.call_api("post", "/v1/messages", prompt=request.text, body=body)

    def _build_base_body(self, request: Operation) -> JsonObject:
        assert isinstance(request, Request)
        body: JsonObject = {
            "model": self.model,
            "max_tokens": request.max_tokens,
            "messages": [{"role": "user", "content": request.prompt}],
        }
        if request.system:
            body["system"] = request.system
        match self.profile.reasoning:
            case ("none", *_):
                body["thinking"] = {"type": self.profile.disabled_thinking_type}
            case (effort, *_):
                body["output_config"] = {"effort": effort}
                if self.reasoning:
                    body["thinking"] = {"type": "adaptive"}
        if schema := self._get_schema(request):
            body.setdefault("output_config", {})["format"] = {
                "type": "json_schema",
                "schema": schema,
            }
        return body

    def _parse_body(self, request: Operation, response: JsonObject) -> Reply:
        usage, stop_reason = response.get("usage") or {}, response.get("stop_reason")
        cache_read_tokens = int(usage.get("cache_read_input_tokens") or 0)
        cache_write_tokens = int(usage.get("cache_creation_input_tokens") or 0)
        uncached_tokens = int(usage.get("input_tokens") or 0)
        if response.get("amazon-bedrock-guardrailAction") == "INTERVENED":
            stop_reason = "guardrail_intervened"  # the content is the guardrail's fixed message
        is_discarded = stop_reason in ("refusal", "schema_enforcement_failed")
        blocks = [] if is_discarded else response["content"]
        return Reply(
            "".join(block["text"] for block in blocks if block["type"] == "text"),
            input_tokens=uncached_tokens + cache_read_tokens + cache_write_tokens,
            output_tokens=int(usage.get("output_tokens") or 0),
            truncated=stop_reason in ("max_tokens", "model_context_window_exceeded"),
            refusal=find_content_filter_reason(stop_reason),
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
        )


class BedrockClient(AnthropicClient):
    """Claude on Bedrock, with a Bedrock API key, or else with AWS's credentials."""

    def _create_sdk(self) -> SDKClient:
        from anthropic import AsyncAnthropicBedrock

        uses_cloud_credentials = self.endpoint.is_trusted and not self.endpoint.api_key
        if uses_cloud_credentials:
            require_extra("bedrock", "boto3")
        region = os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")
        try:
            return AsyncAnthropicBedrock(
                api_key=None if uses_cloud_credentials else self._get_api_key(),
                aws_region=region or (None if uses_cloud_credentials else "us-east-1"),
                **self._get_sdk_options(),
            )
        except ValueError as error:
            raise FatalError(f"{self.name}: {error}") from None


class VertexClient(AnthropicClient):
    """Claude on Vertex AI, with an access token, or else with application default credentials."""

    def _create_sdk(self) -> SDKClient:
        from anthropic import AsyncAnthropicVertex

        uses_cloud_credentials = self.endpoint.is_trusted and not self.endpoint.api_key
        if uses_cloud_credentials:
            require_extra("vertex", "google", "google.auth")
        project = os.getenv("ANTHROPIC_VERTEX_PROJECT_ID") or os.getenv("GOOGLE_CLOUD_PROJECT")
        region = os.getenv("CLOUD_ML_REGION") or os.getenv("GOOGLE_CLOUD_LOCATION")
        return AsyncAnthropicVertex(
            access_token=None if uses_cloud_credentials else self._get_api_key(),
            region=region or "global",
            **({"project_id": project} if project else {}),
            **self._get_sdk_options(),
        )
