"""Dollars for tokens: the user's price, else that in genai-prices' own table. Nothing is fetched."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

from mlebench_ray.attempt.services.gateway.providers import Provider
from mlebench_ray.attempt.services.gateway.tokens import TokenCounts
from mlebench_ray.plan.models import Price, name_of

Tariff = Callable[[TokenCounts], float]


def find_tariff(model: str, provider: Provider, overrides: Iterable[Price]) -> Tariff | None:
    for price in overrides:
        if price.model == model:
            return functools.partial(_at_price, price)
    from genai_prices import Usage, calc_price

    # A host that the table knows has its own prices. Any other is taken to pass calls on to the maker.
    seller: dict[str, Any] = {"provider_api_url": provider.base_url}
    if not _is_known_host(provider.base_url):
        seller = {"provider_id": provider.name}
    with contextlib.suppress(LookupError):
        rates = calc_price(Usage(input_tokens=1, output_tokens=1), name_of(model), **seller).model_price
        if rates.input_mtok is not None and rates.output_mtok is not None:
            return functools.partial(_by_table, name_of(model), seller)
    return None


def _is_known_host(url: str) -> bool:
    from genai_prices.data_snapshot import get_snapshot

    with contextlib.suppress(LookupError):
        return bool(get_snapshot().find_provider(None, None, url))
    return False


def _at_price(price: Price, tokens: TokenCounts) -> float:
    fresh = tokens.input - tokens.cached - tokens.cache_write
    prompt = fresh * price.input + tokens.cached * price.cached + tokens.cache_write * price.cache_write
    return (prompt + tokens.output * price.output) / 1e6


def _by_table(name: str, seller: dict[str, Any], tokens: TokenCounts) -> float:
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h,
        web_searches=tokens.web_searches,
    )
    return float(calc_price(usage, name, price_context=tokens.service, **seller).total_price)
