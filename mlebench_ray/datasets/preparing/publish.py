"""Moving a finished build into the data folder. An earlier preparation stays until the last moment."""

import itertools
import os
import threading
from collections.abc import Callable
from pathlib import Path

from mlebench_ray.datasets.layout.inventory import DESCRIPTION, Inventory, digest_of, essential_keys
from mlebench_ray.datasets.layout.manifest import MANIFEST, PREPARED, DataManifest
from mlebench_ray.datasets.layout.packs import PACKS, PackIndex, read_index, whole_names, write_packs
from mlebench_ray.datasets.options import PrepareProgress, Report
from mlebench_ray.datasets.parallel import in_parallel
from mlebench_ray.datasets.preparing.build import SCRATCH
from mlebench_ray.store import Store

INCOMING = "incoming"
UPLOAD_THREADS = 4


def publish_on_disk(built: Inventory, folder: Path, earlier: DataManifest | None, work: Path) -> list[str]:
    """Gives warnings. A folder that holds more than we put there is set aside, never removed."""
    warnings = []
    target = folder / PREPARED
    held = Store(target).list().keys() - {DESCRIPTION}
    (folder / MANIFEST).unlink(missing_ok=True)
    if len(held) > (earlier.file_count if earlier else 0):
        names = (folder / f"{PREPARED}.old{number or ''}" for number in itertools.count())
        aside = target.rename(next(name for name in names if not os.path.lexists(name)))
        warnings.append(
            f"the folder that was there held files of yours and is now {aside}; remove it if unwanted."
        )
    elif os.path.lexists(target):
        target.rename(work / SCRATCH / "replaced")
    Path(built.prepared.url).rename(target)
    return warnings


def publish_in_bucket(
    inventory: Inventory,
    manifest: DataManifest,
    folder: Store,
    report: Report,
    check_lease: Callable[[], None],
    complete: Callable[[PackIndex], PackIndex] = lambda index: index,
) -> DataManifest:
    source = Path(inventory.prepared.url)
    sent = _counter(report, "uploading", sum(entry.size for entry in inventory.files.values()))
    index = _pack(inventory, folder, sent)
    keys = [key for key in inventory.files if key.startswith("private/")]
    keys += [DESCRIPTION, *(f"public/{file.name}" for file in index.whole)]

    # Over an earlier preparation, the slow upload goes elsewhere; a copy within the bucket replaces it.
    is_replacing = folder.exists(MANIFEST)
    landing = INCOMING if is_replacing else PREPARED

    def upload(key: str) -> None:
        folder.upload(source / key, f"{landing}/{key}")
        sent((source / key).stat().st_size)

    in_parallel(upload, keys, UPLOAD_THREADS)
    check_lease()
    if is_replacing:
        folder.delete(MANIFEST)
        in_parallel(lambda key: folder.copy(f"{INCOMING}/{key}", f"{PREPARED}/{key}"), keys, UPLOAD_THREADS)
    folder.delete(INCOMING)
    return _with_index(manifest, complete(index), folder)


def add_packs(inventory: Inventory, manifest: DataManifest, folder: Store, report: Report) -> DataManifest:
    """For a folder that was merely copied into the bucket. Its own files stay as they are."""
    sent = _counter(report, "packing small files", manifest.public_bytes)
    return _with_index(manifest, _pack(inventory, folder, sent), folder)


def remove_unused_packs(folder: Store, manifest: DataManifest) -> None:
    if manifest.index:
        used = {manifest.index, *(pack.key for pack in read_index(folder, manifest.index).packs)}
        for key in {f"{PACKS}/{name}" for name in folder.list(PACKS)} - used:
            folder.delete(key)


def _pack(inventory: Inventory, folder: Store, sent: Callable[[int], None]) -> PackIndex:
    competition, sizes = inventory.competition, inventory.public_sizes
    keys = [*essential_keys(competition), competition.sample_submission]
    named = {key.removeprefix("public/") for key in keys if key.startswith("public/")}
    return write_packs(inventory.prepared / "public", sizes, whole_names(sizes, named), folder, sent)


def _with_index(manifest: DataManifest, index: PackIndex, folder: Store) -> DataManifest:
    content = index.model_dump_json()
    key = f"{PACKS}/index-{digest_of(content)[:32]}.json"
    folder.write(key, content.encode())
    return manifest.model_copy(update={"index": key})


def _counter(report: Report, step: str, total: int) -> Callable[[int], None]:
    done, counting = 0, threading.Lock()

    def add(size: int) -> None:
        nonlocal done
        with counting:
            done += size
            report(PrepareProgress(step, min(done, total), total))

    add(0)
    return add
