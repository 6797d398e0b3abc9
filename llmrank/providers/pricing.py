"""The list prices of hosted models, from genai-prices."""

from typing import Any

from llmrank.core.operations import Response
from llmrank.providers.registry import PROVIDERS, Provider


def get_pricing_id(provider: Provider, host: str) -> str | None:
    """Return the id in genai-prices of the provider that owns `host`, or else of `provider`."""
    owners = (owner for owner in (provider, *PROVIDERS.values()) if owner.owns_host(host))
    return next(owners, provider).pricing_id


def compute_list_price(pricing_id: str, model: str, reply: Response, batch: bool) -> float | None:
    """Return the US dollars for the tokens of `reply`, or None if `model` has no listed price.

    Args:
        pricing_id: The provider's id in genai-prices.
        model: The model's name at that provider.
        reply: A response, with token counts.
        batch: Whether the Batch API's prices apply.
    """
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=max(reply.input_tokens, reply.cache_read_tokens + reply.cache_write_tokens),
        output_tokens=reply.output_tokens,
        cache_read_tokens=reply.cache_read_tokens,
        cache_write_tokens=reply.cache_write_tokens,
    )
    context: Any = {"processing": "batch"} if batch else None
    try:
        price = calc_price(usage, model, provider_id=pricing_id, price_context=context)
    except LookupError:
        return None
    return float(price.total_price)
