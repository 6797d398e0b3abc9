"""The hosted providers. One with a known wire format needs only an entry here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from llmrank.core.profile import ModelProfile

JsonObject = dict[str, Any]


def _build_effort_fields(effort: str) -> JsonObject:
    return {"reasoning_effort": effort}


def _build_chat_template_fields(effort: str) -> JsonObject:
    fields: JsonObject = {"chat_template_kwargs": {"enable_thinking": effort != "none"}}
    return fields if effort == "none" else fields | _build_effort_fields(effort)


def _build_thinking_fields(effort: str) -> JsonObject:
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "enabled"}} | _build_effort_fields(effort)


@dataclass(frozen=True)
class Provider:
    """An entry of `PROVIDERS`.

    Attributes:
        wire: The wire format, which selects the client class.
        key_variables: The environment variables that may hold the API key, in order of precedence.
        url_variable: The environment variable that overrides `url`.
        url: The default base URL. None if the SDK derives it, or if the user must supply it.
        domains: The provider's own hosts, which receive its key. Empty if it is self-hosted.
        pricing_id: The provider's id in genai-prices.
        profile: What its models accept, before the overrides for a model's family.
        build_reasoning_fields: Returns the body fields that request a reasoning effort.
        has_compatible_servers: Whether other servers implement its wire format, so that its
            limits and its tokenizer apply only on its own domains.
        urls_by_key_prefix: The default base URL for an API key with each prefix, if not `url`.
        cloud_host: The host of a self-hosted server's cloud service, which receives its key.
        rerank_path: The URL path of its rerank API, if it has one.
        rerank_field_names: Its names for the fields of Cohere's rerank body. "" omits a field.
    """

    wire: Literal["openai", "azure", "anthropic", "bedrock", "vertex", "rerank"]
    key_variables: tuple[str, ...]
    url_variable: str
    url: str | None = None
    domains: tuple[str, ...] = ()
    pricing_id: str | None = None
    profile: ModelProfile = field(default_factory=ModelProfile)
    build_reasoning_fields: Callable[[str], JsonObject] = _build_effort_fields
    has_compatible_servers: bool = False
    urls_by_key_prefix: Mapping[str, str] = field(default_factory=dict)
    cloud_host: str | None = None
    rerank_path: str | None = None
    rerank_field_names: Mapping[str, str] = field(default_factory=dict)

    def owns_host(self, host: str) -> bool:
        """Return whether `host` is one of `domains`, or a subdomain of one."""
        return f".{host}".endswith(tuple(f".{domain}" for domain in self.domains))


_LOWEST_EFFORTS = ("none", "minimal", "low")
_CLOUD_PROFILE = ModelProfile(context=128_000)
_OPENAI_PROFILE = ModelProfile(
    context=128_000, max_tokens_fields=("max_completion_tokens", "max_tokens"), schema="always"
)
_CLAUDE_PROFILE = ModelProfile(
    context=128_000, reasoning=("none", "low"), top_logprobs=0, schema="always"
)
# Small models need a schema to follow the output format, and a CPU may take minutes over a window.
_SELF_HOSTED_PROFILE = ModelProfile(
    reasoning=("none",), schema="always", self_hosted=True, timeout=300.0
)

PROVIDERS: dict[str, Provider] = {
    "openai": Provider(
        "openai",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        domains=("api.openai.com",),
        pricing_id="openai",
        profile=_OPENAI_PROFILE,
        has_compatible_servers=True,
    ),
    "azure": Provider(
        "azure",
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        "AZURE_OPENAI_ENDPOINT",
        domains=("azure.com", "azure.us", "azure.cn"),
        pricing_id="azure",
        # A deployment's name does not identify its model.
        profile=replace(_OPENAI_PROFILE, reasoning=_LOWEST_EFFORTS),
        has_compatible_servers=True,
    ),
    "anthropic": Provider(
        "anthropic",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        domains=("api.anthropic.com",),
        pricing_id="anthropic",
        profile=_CLAUDE_PROFILE,
        has_compatible_servers=True,
    ),
    "bedrock": Provider(
        "bedrock",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "ANTHROPIC_BEDROCK_BASE_URL",
        domains=("amazonaws.com", "api.aws"),
        pricing_id="aws",
        profile=_CLAUDE_PROFILE,
    ),
    "vertex": Provider(
        "vertex",
        ("GOOGLE_OAUTH_ACCESS_TOKEN",),
        "ANTHROPIC_VERTEX_BASE_URL",
        domains=("googleapis.com",),
        pricing_id="google",
        profile=_CLAUDE_PROFILE,
    ),
    "gemini": Provider(
        "openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("googleapis.com",),
        "google",
        replace(_CLOUD_PROFILE, reasoning=_LOWEST_EFFORTS, top_logprobs=0, schema="always"),
    ),
    "openrouter": Provider(
        "openai",
        ("OPENROUTER_API_KEY",),
        "OPENROUTER_BASE_URL",
        "https://openrouter.ai/api/v1",
        ("openrouter.ai",),
        "openrouter",
        ModelProfile(context=32_768, reasoning=_LOWEST_EFFORTS, schema="always"),
        build_reasoning_fields=lambda effort: {"reasoning": {"effort": effort}},
    ),
    "deepseek": Provider(
        "openai",
        ("DEEPSEEK_API_KEY",),
        "DEEPSEEK_BASE_URL",
        "https://api.deepseek.com/v1",
        ("api.deepseek.com",),
        "deepseek",
        replace(_CLOUD_PROFILE, reasoning=("none",)),
        build_reasoning_fields=_build_thinking_fields,
    ),
    "groq": Provider(
        "openai",
        ("GROQ_API_KEY",),
        "GROQ_BASE_URL",
        "https://api.groq.com/openai/v1",
        ("api.groq.com",),
        "groq",
        replace(_OPENAI_PROFILE, top_logprobs=0, schema="never"),
    ),
    "ollama": Provider(
        "openai",
        ("OLLAMA_API_KEY",),
        "OLLAMA_HOST",
        "http://127.0.0.1:11434/v1",
        profile=replace(_SELF_HOSTED_PROFILE, context=4096, concurrency=2, truncates_silently=True),
        cloud_host="ollama.com",
    ),
    "vllm": Provider(
        "openai",
        ("VLLM_API_KEY",),
        "VLLM_BASE_URL",
        "http://127.0.0.1:8000/v1",
        profile=_SELF_HOSTED_PROFILE,
        build_reasoning_fields=_build_chat_template_fields,
        rerank_path="/v1/rerank",
    ),
    "llamacpp": Provider(
        "openai",
        ("LLAMA_API_KEY",),
        "LLAMACPP_BASE_URL",
        "http://127.0.0.1:8080/v1",
        profile=replace(_SELF_HOSTED_PROFILE, context=4096, concurrency=2, logits=True),
        build_reasoning_fields=_build_chat_template_fields,
        rerank_path="/v1/rerank",
    ),
    "cohere": Provider(
        "rerank",
        ("CO_API_KEY",),
        "CO_API_URL",
        "https://api.cohere.com",
        ("api.cohere.com", "api.cohere.ai"),
        "cohere",
        rerank_path="/v2/rerank",
    ),
    "voyage": Provider(
        "rerank",
        ("VOYAGE_API_KEY",),
        "VOYAGE_BASE_URL",
        "https://api.voyageai.com",
        ("api.voyageai.com", "ai.mongodb.com"),
        "voyageai",
        urls_by_key_prefix={"al-": "https://ai.mongodb.com"},  # a key from MongoDB Atlas
        rerank_path="/v1/rerank",
        rerank_field_names={"top_n": "top_k"},
    ),
    "jina": Provider(
        "rerank",
        ("JINA_API_KEY",),
        "JINA_BASE_URL",
        "https://api.jina.ai",
        ("api.jina.ai",),
        rerank_path="/v1/rerank",
    ),
    "tei": Provider(
        "rerank",
        ("TEI_API_KEY",),
        "TEI_BASE_URL",
        "http://127.0.0.1:8080",
        profile=ModelProfile(max_documents_per_request=32, self_hosted=True),
        rerank_path="/rerank",
        rerank_field_names={"documents": "texts", "top_n": "", "model": ""},
    ),
}
