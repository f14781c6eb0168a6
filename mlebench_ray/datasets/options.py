"""What a preparation is given and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from mlebench_ray.datasets.layout.manifest import DataManifest
from mlebench_ray.datasets.sources.credentials import Credentials


class PrepareOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str | None = None  # a zip, or a folder of `<id>.zip` or `<id>/raw.zip`, in place of Kaggle
    assets: str | None = None
    skip_verification: bool = False
    keep_raw: bool = False
    force: bool = False
    edition: str = "official"
    credentials: Credentials | None = None  # else the usual ones of the machine that prepares
    kaggle_url: str | None = None


class PrepareResult(BaseModel):
    model_config = ConfigDict(frozen=True)

    competition_id: str
    outcome: Literal["prepared", "skipped"]
    manifest: DataManifest
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class PrepareProgress:
    step: str
    done_bytes: int = 0
    total_bytes: int | None = None


Report = Callable[[PrepareProgress], None]
