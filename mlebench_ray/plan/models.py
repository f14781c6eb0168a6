"""How models and their prices are named, and what an attempt may do with them."""

import math
import re
from collections.abc import Collection

from pydantic import BaseModel, ConfigDict

PROVIDER_APIS = {"openai": ("chat", "responses"), "anthropic": ("messages",)}
PROVIDERS = tuple(PROVIDER_APIS)
MAX_NAME_LENGTH = 300


def model_id(text: str) -> str:
    """`PROVIDER/NAME`, tidied. The name keeps its case and any further slashes."""
    provider, _, name = (part.strip() for part in text.partition("/"))
    if provider.lower() not in PROVIDERS or not name:
        raise ValueError(
            f"{text!r} is not openai/NAME or anthropic/NAME; "
            "for any other provider, write openai/NAME and export its OPENAI_BASE_URL"
        )
    if len(name) > MAX_NAME_LENGTH or not name.isprintable() or re.search(r"[\s,]", name):
        raise ValueError(f"{name!r:.60} is not a model's name; give one model at a time, without spaces")
    return f"{provider.lower()}/{name}"


def provider_of(model: str) -> str:
    return model.partition("/")[0]


def name_of(model: str) -> str:
    """The name as the provider knows it."""
    return model.partition("/")[2]


def apis_of(model: str, spoken: Collection[str] = ()) -> list[str]:
    """Those of the model's provider, or those of them that an agent is declared to speak."""
    return [api for api in PROVIDER_APIS[provider_of(model)] if api in spoken or not spoken]


class Price(BaseModel):
    """Dollars for a million tokens."""

    model_config = ConfigDict(frozen=True)

    model: str
    input: float
    output: float
    cached: float
    cache_write: float

    @classmethod
    def parse(cls, text: str) -> "Price":
        """From `MODEL=INPUT,OUTPUT[,CACHED[,CACHE_WRITE]]`. A rate that is left out is that of input."""
        model, _, listed = text.rpartition("=")
        try:
            rates = [float(rate.strip().removeprefix("$")) for rate in listed.split(",")]
        except ValueError:
            rates = []
        if not (model and 2 <= len(rates) <= 4 and all(0 <= rate < math.inf for rate in rates)):
            raise ValueError(
                f"{text!r} is not a price; give dollars for a million input and output tokens, "
                "like openai/gpt-4o=2.5,10"
            )
        fresh, output, cached, cache_write = [*rates, rates[0], rates[0]][:4]
        return cls(model=model_id(model), input=fresh, output=output, cached=cached, cache_write=cache_write)


class ModelTerms(BaseModel):
    model_config = ConfigDict(frozen=True)

    model: str | None = None
    aux_models: tuple[str, ...] = ()
    max_cost_usd: float | None = None
    max_tokens: int | None = None
    prices: tuple[Price, ...] = ()  # those that override the table
    provider_tools: bool = False

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model, *self.aux_models) if self.model else ()
