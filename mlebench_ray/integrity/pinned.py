"""A competition's texts that are not ours to ship: its description and its list of top notebooks."""

import contextlib
import hashlib

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.catalog.leaderboards import asset_key
from mlebench_ray.datasets.layout.inventory import DESCRIPTION
from mlebench_ray.datasets.layout.manifest import PREPARED
from mlebench_ray.datasets.sources.assets import Unavailable, fetch_asset
from mlebench_ray.documents import read_text
from mlebench_ray.errors import MlebenchError, StoreFault
from mlebench_ray.store import Store


def pinned_text(competition: Competition, name: str, data: Store, assets: str | None) -> str | None:
    """From its own folder, the data folder, or else the reference's repository. None if it has none."""
    if (own := competition.folder / name).is_file():
        return read_text(own)
    if not (sha256 := competition.checksums.assets.get(name)):
        return None
    for key in (asset_key(competition, name), f"{competition.id}/{PREPARED}/{DESCRIPTION}"):
        with contextlib.suppress(FileNotFoundError, StoreFault):
            if hashlib.sha256(content := data.read(key)).hexdigest() == sha256:
                return content.decode()
    try:
        return fetch_asset(competition, name, sha256, assets).decode()
    except Unavailable as cause:
        raise MlebenchError(
            f"Cannot fetch the {name} of {competition.id} ({cause}); go online, or give --assets."
        ) from cause
