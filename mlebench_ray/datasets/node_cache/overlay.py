"""A corrected edition in a bucket: the few files of its own, laid over those of the official edition."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from mlebench_ray.datasets.layout.packs import PackIndex
from mlebench_ray.datasets.node_cache.cache import Copy
from mlebench_ray.datasets.node_cache.fetch import fill
from mlebench_ray.store import Store


def laid_over(own: PackIndex, official: PackIndex, without: Collection[str]) -> PackIndex:
    """`without` are the official public files that are left out or replaced."""
    whole = tuple(file for file in official.whole if file.name not in without)
    spared = sum(file.size for file in official.whole) - sum(file.size for file in whole)
    return own.model_copy(
        update={
            "file_count": own.file_count + official.file_count,
            "total_bytes": own.total_bytes + official.total_bytes - spared,
            "base": official.model_copy(update={"whole": whole}),
            "without": tuple(sorted(without)),
        }
    )


def fill_layers(
    copy: Copy, folder: Store, official: Store, index: PackIndex, check_stop: Callable[[], None]
) -> None:
    """As `fill`, for an index that may have a base. It can be stopped and run again at any point."""
    if index.base is None:
        fill(copy, folder, index, check_stop)
        return
    own = Copy(copy.folder / "own")
    own.public.mkdir(parents=True, exist_ok=True)
    fill(copy, official, index.base, check_stop)
    fill(own, folder, index, check_stop)
    for name in index.without:
        (copy.public / name).unlink(missing_ok=True)
    for parent in {(copy.public / name).parent for name in index.without}:
        _remove_if_empty(parent, copy.public)
    for walked, _, names in os.walk(own.public):
        target = copy.public / Path(walked).relative_to(own.public)
        target.mkdir(exist_ok=True)
        target.chmod(0o755)
        for name in names:
            (target / name).unlink(missing_ok=True)
            os.link(Path(walked, name), target / name)


def _remove_if_empty(folder: Path, root: Path) -> None:
    while folder != root and folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent
