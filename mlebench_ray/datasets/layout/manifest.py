"""Whether a competition is prepared: a marker is written before the data, and a manifest after it."""

import shlex

from pydantic import BaseModel, ConfigDict, ValidationError

from mlebench_ray.catalog.competition import CORRECTED, OFFICIAL, Competition
from mlebench_ray.catalog.leaderboards import LEADERBOARD, asset_key
from mlebench_ray.datasets.layout.inventory import DESCRIPTION, Inventory, digest_of, official_checksums
from mlebench_ray.datasets.layout.packs import PACKS, read_index
from mlebench_ray.documents import read_text
from mlebench_ray.errors import MlebenchError
from mlebench_ray.locations import default_data_dir
from mlebench_ray.store import Store

MANIFEST = "manifest.json"
MARKER = "preparing"
PREPARED = "prepared"
FORMAT = 1


class NotPrepared(MlebenchError):
    """The data is absent, unfinished or changed; `prepare` cures it."""


class DamagedManifest(NotPrepared):
    pass


class RecordedFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    size: int
    md5: str


class DataManifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    competition_id: str
    edition: str
    digest: str
    verified: bool
    public_bytes: int
    has_description: bool = False
    has_leaderboard: bool = False
    file_count: int
    essentials: dict[str, RecordedFile]
    layout: str
    recipe: str
    download: str | None = None  # the digest of the archive that it was made from
    index: str | None = None  # the key that lists a bucket's packs
    base: str | None = None  # the digest of the official data that a corrected edition was made from

    @classmethod
    def of(cls, inventory: Inventory, edition: str, *, verified: bool) -> "DataManifest":
        return cls(
            competition_id=inventory.competition.id,
            edition=edition,
            digest=inventory.digest,
            verified=verified,
            public_bytes=sum(inventory.public_sizes.values()),
            file_count=len(inventory.files),
            essentials={
                key: RecordedFile(size=inventory.files[key].size, md5=md5)
                for key, md5 in inventory.md5s.items()
            },
            layout=inventory.layout,
            recipe=recipe_digest(inventory.competition),
        )


def require_prepared(competition: Competition, data: Store, edition: str = OFFICIAL) -> DataManifest:
    """The manifest of data that is fit to use, else an error with the command that cures it."""
    manifest = read_manifest(competition, data)
    inventory = Inventory(competition, data / competition.id / PREPARED)
    if manifest is None:
        require_finished(competition, data, edition)
        if inventory.fault:
            problem = f"in {data} is not the official data: {inventory.fault}"
            raise not_prepared(competition, data, problem, edition)
        manifest = adopted(inventory)
    elif change := find_change(inventory, data, manifest):
        raise not_prepared(competition, data, f"in {data} cannot be used: {change}", edition)
    elif added_files(inventory, manifest):
        public_bytes = sum(inventory.public_sizes.values())
        manifest = manifest.model_copy(update={"digest": inventory.digest, "public_bytes": public_bytes})
    manifest = manifest.model_copy(update={"has_leaderboard": has_leaderboard(competition, data)})
    return require_corrected(competition, data, manifest) if competition.has_own_data(edition) else manifest


def require_corrected(competition: Competition, data: Store, official: DataManifest) -> DataManifest:
    """The corrected edition's manifest, if it fits today's correction and the `official` data."""
    manifest = require_manifest_of_corrected(competition, data)
    folder = data / competition.data_key(CORRECTED)
    inventory = Inventory(competition, folder / PREPARED)
    if manifest.base != official.digest:
        change: str | None = "the official data has changed since"
    elif added_files(inventory, manifest):
        change = "files were added to it"
    else:
        change = _find_other_files(inventory, folder, manifest)
    if change:
        problem = f"in {data} cannot be used in the corrected edition: {change}"
        raise not_prepared(competition, data, problem, CORRECTED)
    shared = official.model_dump(include={"verified", "has_description", "has_leaderboard"})
    return manifest.model_copy(update=shared)


def require_manifest_of_corrected(competition: Competition, data: Store) -> DataManifest:
    """The quick part of `require_corrected`, which looks at no data."""
    manifest = read_manifest(competition, data, CORRECTED)
    if manifest is None:
        raise not_prepared(
            competition, data, f"is not prepared in the corrected edition in {data}", CORRECTED
        )
    if manifest.recipe != correction_digest(competition):
        raise not_prepared(competition, data, f"in {data} was corrected by another recipe", CORRECTED)
    return manifest


def adopted(inventory: Inventory) -> DataManifest:
    """The manifest of a folder that the reference prepared."""
    manifest = DataManifest.of(inventory, OFFICIAL, verified=not inventory.fault)
    return manifest.model_copy(update={"has_description": inventory.prepared.exists(DESCRIPTION)})


def has_leaderboard(competition: Competition, data: Store) -> bool:
    return (competition.folder / LEADERBOARD).is_file() or data.exists(asset_key(competition, LEADERBOARD))


def write_manifest(folder: Store, manifest: DataManifest) -> None:
    folder.write(MANIFEST, manifest.model_dump_json(indent=2).encode())


def read_manifest(competition: Competition, data: Store, edition: str = OFFICIAL) -> DataManifest | None:
    folder = data / competition.data_key(edition)
    try:
        manifest = DataManifest.model_validate_json(folder.read(MANIFEST))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise DamagedManifest(
            f"{folder.locate(MANIFEST)} is damaged; run `{prepare_command(competition, data, edition)}`."
        ) from error
    if manifest.format > FORMAT:
        raise MlebenchError(f"{folder} was prepared by a newer mlebench-ray; upgrade this one.")
    return manifest


def require_finished(competition: Competition, data: Store, edition: str = OFFICIAL) -> None:
    """For a folder with no manifest: it must have no marker either, and hold something."""
    folder = data / competition.id
    if folder.exists(MARKER):
        problem = f"in {data} is still being prepared, or that was interrupted"
        raise not_prepared(competition, data, problem, edition)
    if not folder.exists(f"{PREPARED}/public"):
        raise not_prepared(competition, data, f"is not prepared in {data}", edition)


def find_change(inventory: Inventory, data: Store, manifest: DataManifest) -> str | None:
    """How the declaration or the files differ from what the manifest recorded, if they do."""
    if manifest.recipe != recipe_digest(inventory.competition):
        return "it was prepared by another recipe"
    return _find_other_files(inventory, data / manifest.competition_id, manifest)


def _find_other_files(inventory: Inventory, folder: Store, manifest: DataManifest) -> str | None:
    for key, recorded in manifest.essentials.items():
        if (entry := inventory.files.get(key)) is None:
            return f"{key} is missing"
        # Reading would download them all. A bucket's public files are checked when a node fetches them.
        if entry.size != recorded.size or (folder.is_local and inventory.md5s.get(key) != recorded.md5):
            return f"{key} has changed since it was prepared"
    if manifest.index:
        return _find_lost_piece(inventory, folder, manifest.index)
    is_whole = inventory.layout == manifest.layout or added_files(inventory, manifest)
    return None if is_whole else "files were lost or resized since it was prepared"


def added_files(inventory: Inventory, manifest: DataManifest) -> int:
    return 0 if manifest.index else max(0, len(inventory.files) - manifest.file_count)


def recipe_digest(competition: Competition) -> str:
    """Checksums say what the data is. Without them, only the recipe does."""
    if official := official_checksums(competition):
        return digest_of(official)
    script = competition.folder / "prepare.py"
    code = read_text(script) if script.is_file() else None
    return digest_of([repr(competition.preparation), competition.answers, code])


def correction_digest(competition: Competition) -> str:
    script = competition.folder / "correct.py"
    code = read_text(script) if script.is_file() else None
    return digest_of([repr(competition.corrected.preparation), code])


def not_prepared(competition: Competition, data: Store, problem: str, edition: str = OFFICIAL) -> NotPrepared:
    return NotPrepared(f"{competition.id} {problem}; run `{prepare_command(competition, data, edition)}`.")


def prepare_command(competition: Competition, data: Store, edition: str = OFFICIAL) -> str:
    name = competition.id if competition.is_built_in else str(competition.folder)
    where = [] if data.url == Store(default_data_dir()).url else ["--data-dir", data.url]
    which = [] if edition == OFFICIAL else ["--edition", edition]
    return shlex.join(["mlebench-ray", "prepare", "-c", name, *where, *which])


def _find_lost_piece(inventory: Inventory, folder: Store, index_key: str) -> str | None:
    try:
        index = read_index(folder, index_key)
    except (FileNotFoundError, ValidationError):
        return "the index of its packs is lost"
    sizes = {f"{PACKS}/{name}": entry.size for name, entry in folder.list(PACKS).items()}
    lost = [pack.key for pack in index.packs if sizes.get(pack.key) != pack.size]
    lost += [file.name for file in index.whole if inventory.public_sizes.get(file.name) != file.size]
    return f"{lost[0]} is lost or resized" if lost else None
