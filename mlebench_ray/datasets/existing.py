"""What a data folder already holds of a competition, and whether `prepare` can keep it."""

from dataclasses import dataclass

from pydantic import ValidationError

from mlebench_ray.catalog.competition import Competition, competition_ids
from mlebench_ray.datasets.inventory import DESCRIPTION, Inventory, official_checksums
from mlebench_ray.datasets.manifest import (
    MARKER,
    PREPARED,
    DamagedManifest,
    Manifest,
    find_change,
    read_manifest,
    recipe_digest,
)
from mlebench_ray.datasets.options import PrepareOptions
from mlebench_ray.datasets.packs import PACKS, read_index
from mlebench_ray.datasets.sources import archive_digest, given_archive
from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.store import Store


@dataclass(frozen=True)
class Existing:
    stored: Manifest | None = None  # the manifest that lies there
    usable: Manifest | None = None  # the manifest to go on with, if the data can stay
    objection: str | None = None  # why what lies there cannot stay
    inventory: Inventory | None = None


def inspect(competition: Competition, data: Store, options: PrepareOptions) -> Existing:
    """Reads, and writes nothing."""
    folder = data / competition.id
    inventory = Inventory(competition, folder / PREPARED)
    try:
        stored = read_manifest(competition, data)
    except DamagedManifest:
        return Existing(objection="its manifest is damaged")
    if stored is None:
        is_foreign = not folder.exists(MARKER) and inventory.files
        return _inspect_foreign(inventory, options) if is_foreign else Existing()

    is_namesake = not competition.is_built_in and competition.id in competition_ids()
    if is_namesake and stored.recipe != recipe_digest(competition) and not options.force:
        raise UsageError(
            f"{folder} holds other data of the same id; rename yours, or pass --force to replace it."
        )
    if options.force:
        return Existing(stored)
    objection = (
        find_change(competition, data, stored, options.edition, read_content=data.is_local)
        or _find_loss(folder, stored, inventory)
        or _find_other_wish(competition, stored, options)
    )
    if objection:
        return Existing(stored, objection=objection)
    return Existing(stored, usable=stored, inventory=inventory)


def _inspect_foreign(inventory: Inventory, options: PrepareOptions) -> Existing:
    is_usable_unverified = (
        options.skip_verification and not options.source and inventory.competition.answers in inventory.files
    )
    if not options.force and (not inventory.fault or is_usable_unverified):
        manifest = Manifest.of(inventory, options.edition, verified=not inventory.fault)
        has_description = inventory.prepared.exists(DESCRIPTION)
        return Existing(
            usable=manifest.model_copy(update={"has_description": has_description}), inventory=inventory
        )
    objection = inventory.fault or "--force was given"
    if not inventory.prepared.is_local:
        raise MlebenchError(
            f"{inventory.prepared} holds files of yours that would be replaced ({objection}); "
            "move them, or give another --data-dir."
        )
    return Existing(objection=objection)


def _find_loss(folder: Store, stored: Manifest, inventory: Inventory) -> str | None:
    if not stored.index:
        return None if inventory.layout == stored.layout else "files were added, lost or resized"
    try:
        index = read_index(folder, stored.index)
    except (FileNotFoundError, ValidationError):
        return "the index of its packs is lost"
    sizes = {f"{PACKS}/{name}": entry.size for name, entry in folder.list(PACKS).items()}
    lost = [pack.key for pack in index.packs if sizes.get(pack.key) != pack.size]
    lost += [file.name for file in index.whole if inventory.public_sizes.get(file.name) != file.size]
    return f"{lost[0]} is lost or resized" if lost else None


def _find_other_wish(competition: Competition, stored: Manifest, options: PrepareOptions) -> str | None:
    """How this call asks for other data than the one that made `stored`."""
    if not stored.verified and not options.skip_verification:
        return "it was prepared with --skip-verification"
    is_official = stored.verified and official_checksums(competition)
    if options.source and stored.download and not is_official:
        digest = archive_digest(*given_archive(competition, options.source))
        return None if digest == stored.download else "it was prepared from another archive"
    return None
