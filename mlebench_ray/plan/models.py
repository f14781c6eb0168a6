"""Which models an attempt may call, and within which limits."""

from pydantic import BaseModel, ConfigDict

from mlebench_ray.models.prices import Price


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
