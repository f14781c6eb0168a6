"""Giving an attempt its public data as a local folder."""

import contextlib
import os
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.datasets.layout.inventory import DESCRIPTION, digest_of, md5_of
from mlebench_ray.datasets.layout.manifest import (
    PREPARED,
    DataManifest,
    prepare_command,
    read_manifest,
    require_finished,
    require_manifest_of_corrected,
)
from mlebench_ray.datasets.layout.packs import PackIndex, WholeFile, empty_folders, read_index
from mlebench_ray.datasets.node_cache import cache
from mlebench_ray.datasets.node_cache.fetch import DamagedData
from mlebench_ray.datasets.node_cache.overlay import fill_layers
from mlebench_ray.datasets.sources.assets import obfuscated_description
from mlebench_ray.errors import MlebenchError, NodeFault
from mlebench_ray.store import FileInfo, Store
from mlebench_ray.store.locks import locked
from mlebench_ray.units import KIB

# What a file takes on a disk beyond its content, on average: half a block.
BYTES_PER_FILE = 2 * KIB


class StagingStopped(MlebenchError):
    """`stop` was set. What had been fetched is kept for the next call."""


@contextlib.contextmanager
def staged(
    competition: Competition,
    data: Store,
    edition: str = "official",
    stop: threading.Event | None = None,
    *,
    obfuscated: bool = False,
) -> Iterator[Path]:
    """The public data: the folder itself on a disk, else this node's copy, which is not evicted meanwhile.

    If `obfuscated`, a folder of links to those files, with the obfuscated description. Its path does
    not name the competition, since an agent can read where its mounts come from.
    """

    def check_stop() -> None:
        if stop is not None and stop.is_set():
            raise StagingStopped(f"Fetching {competition.id} was stopped.")

    manifest: DataManifest | None
    if competition.has_own_data(edition):
        manifest = require_manifest_of_corrected(competition, data)
    elif (manifest := read_manifest(competition, data)) is None:
        require_finished(competition, data, edition)
    description = obfuscated_description(competition, data) if obfuscated else None
    public = Path(data.locate(f"{competition.data_key(edition)}/{PREPARED}/public"))
    with contextlib.ExitStack() as pin:
        try:
            if not data.is_local or (manifest and manifest.index) or _is_closed_to_sandbox(public):
                public = _cached(competition, data, manifest, pin, check_stop)
            if description is not None:
                try:
                    public = _linked(public, description, pin, check_stop)
                except OSError:  # another disk, or another user's files: only a copy can be linked
                    public = _cached(competition, data, manifest, pin, check_stop)
                    public = _linked(public, description, pin, check_stop)
        except DamagedData as damage:
            command = prepare_command(competition, data, edition)
            raise DamagedData(f"{competition.id} in {data}: {damage}; run `{command} --force`.") from damage
        except OSError as error:
            raise NodeFault(
                f"Cannot put {competition.id} on this node: {error.strerror or error}; "
                "check the data folder, and the free space in MLEBENCH_RAY_NODE_DIR."
            ) from error
        yield public


def prefetch(competition: Competition, data: Store, edition: str = "official") -> None:
    """Fetch ahead of need. A failure is left for `staged` to meet and report."""
    with contextlib.suppress(MlebenchError), staged(competition, data, edition):
        pass


def cached_ids(data: Store) -> set[str]:
    """The competitions that this node can stage without fetching."""
    if data.is_local:
        return {public.parent.parent.name for public in Path(data.url).glob(f"*/{PREPARED}/public")}
    return cache.held_ids(data)


def _is_closed_to_sandbox(public: Path) -> bool:
    """Root's sandbox runs as another user, who cannot read a folder made under a strict umask."""
    with os.scandir(public) as children:
        sample = [public, *(Path(child.path) for child, _ in zip(children, range(100), strict=False))]
    return os.geteuid() == 0 and not all(path.stat().st_mode & stat.S_IROTH for path in sample)


def _cached(
    competition: Competition,
    data: Store,
    manifest: DataManifest | None,
    pin: contextlib.ExitStack,
    check_stop: Callable[[], None],
) -> Path:
    official = data / competition.id
    folder = data / competition.data_key(manifest.edition) if manifest else official
    key = manifest.index if manifest else None
    listed = {} if key else folder.list(f"{PREPARED}/public")
    listed.pop(Path(DESCRIPTION).name, None)
    copy = cache.Copy.of(data, competition.id, key or digest_of(listed))
    pin.enter_context(copy.pinned(check_stop))
    with locked(copy.lock("fill"), waiting=check_stop):
        if not copy.is_complete:
            index = _stored_index(folder, key) if key else _index_of(folder, listed)
            cache.reserve(
                copy, competition.id, index.total_bytes + index.file_count * BYTES_PER_FILE, check_stop
            )
            fill_layers(copy, folder, official, index, check_stop)
            if not key:
                _check_md5s(competition, manifest, copy)
            copy.mark_complete()
        _refresh_description(official, copy)
    return copy.public


def _linked(
    public: Path, description: bytes, pin: contextlib.ExitStack, check_stop: Callable[[], None]
) -> Path:
    with contextlib.ExitStack() as on_failure:
        copy = on_failure.enter_context(cache.scratch_copy())
        _link_tree(str(public), str(copy.public), check_stop)
        target = copy.folder / DESCRIPTION
        target.unlink(missing_ok=True)  # writing through the link would change the plain description
        target.write_bytes(description)
        target.chmod(0o644)
        pin.enter_context(on_failure.pop_all())
    return copy.public


def _link_tree(source: str, target: str, check_stop: Callable[[], None]) -> None:
    Path(target).mkdir()
    Path(target).chmod(0o755)
    with os.scandir(source) as children:
        for child in children:
            check_stop()
            if child.is_dir(follow_symlinks=False):
                _link_tree(child.path, f"{target}/{child.name}", check_stop)
            else:
                os.link(child.path, f"{target}/{child.name}", follow_symlinks=False)


def _stored_index(folder: Store, key: str) -> PackIndex:
    try:
        return read_index(folder, key)
    except (FileNotFoundError, ValidationError) as error:
        raise DamagedData("the index of its packs is lost") from error


def _index_of(folder: Store, listed: dict[str, FileInfo]) -> PackIndex:
    """For a folder that has no packs."""
    whole = [WholeFile(name=name, size=listed[name].size) for name in sorted(listed)]
    return PackIndex(
        file_count=len(whole),
        total_bytes=sum(file.size for file in whole),
        whole=whole,
        empty_folders=empty_folders(folder / f"{PREPARED}/public"),
    )


def _check_md5s(competition: Competition, manifest: DataManifest | None, copy: cache.Copy) -> None:
    if manifest:
        expected = {key: file.md5 for key, file in manifest.essentials.items() if key.startswith("public/")}
    else:
        official = competition.checksums.public.items()
        expected = {f"public/{name}": md5 for name, md5 in official if not name.endswith(".parquet")}
    fetched = Store(copy.folder)
    for key, md5 in expected.items():
        if not fetched.exists(key) or md5_of(fetched, key, fetched.info(key)) != md5:
            copy.remove()
            raise DamagedData(f"{key} is missing or has changed")


def _refresh_description(folder: Store, copy: cache.Copy) -> None:
    """A later `prepare` may have replaced the summary by the real description."""
    try:
        content = folder.read(f"{PREPARED}/{DESCRIPTION}")
    except FileNotFoundError:
        return
    target = copy.folder / DESCRIPTION
    if not target.exists() or target.read_bytes() != content:
        draft = copy.folder / "description.draft"
        draft.write_bytes(content)
        draft.chmod(0o644)
        draft.replace(target)
