"""Whether a competition is prepared: a marker is written before the data, and a manifest after it."""

import shlex

from pydantic import BaseModel, ConfigDict, ValidationError

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.catalog.leaderboards import LEADERBOARD, asset_key
from mlebench_ray.datasets.inventory import DESCRIPTION, Inventory, digest_of, md5_of, official_checksums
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


class Manifest(BaseModel):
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

    @classmethod
    def of(cls, inventory: Inventory, edition: str, *, verified: bool) -> "Manifest":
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


def require_prepared(competition: Competition, data: Store, edition: str = "official") -> Manifest:
    """The manifest of data that is fit to use, else an error with the command that cures it."""
    folder = data / competition.id
    manifest = read_manifest(competition, data)
    if manifest is None:
        manifest = _manifest_of_foreign(competition, data, edition)
    elif fault := find_change(competition, data, manifest, edition, read_content=data.is_local):
        raise not_prepared(competition, data, f"in {folder} cannot be used: {fault}")
    has_leaderboard = (competition.folder / LEADERBOARD).is_file() or data.exists(
        asset_key(competition, LEADERBOARD)
    )
    return manifest.model_copy(update={"has_leaderboard": has_leaderboard})


def read_manifest(competition: Competition, data: Store) -> Manifest | None:
    folder = data / competition.id
    try:
        manifest = Manifest.model_validate_json(folder.read(MANIFEST))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise DamagedManifest(
            f"{folder.locate(MANIFEST)} is damaged; run `{prepare_command(competition, data)}`."
        ) from error
    if manifest.format > FORMAT:
        raise MlebenchError(f"{folder} was prepared by a newer mlebench-ray; upgrade this one.")
    return manifest


def require_finished(competition: Competition, data: Store) -> None:
    """For a folder with no manifest: it must have no marker either, and hold something."""
    folder = data / competition.id
    if folder.exists(MARKER):
        raise not_prepared(competition, data, f"in {data} is still being prepared, or that was interrupted")
    if not folder.exists(f"{PREPARED}/public"):
        raise not_prepared(competition, data, f"is not prepared in {data}")


def find_change(
    competition: Competition, data: Store, manifest: Manifest, edition: str, *, read_content: bool
) -> str | None:
    """How the declaration or the essential files differ from what the manifest recorded, if they do."""
    if manifest.edition != edition:
        return f"it holds the {manifest.edition} edition"
    if manifest.recipe != recipe_digest(competition):
        return "it was prepared by another recipe"
    prepared = data / competition.id / PREPARED
    for key, recorded in manifest.essentials.items():
        try:
            entry = prepared.entry(key)
        except FileNotFoundError:
            return f"{key} is missing"
        if entry.size != recorded.size or (read_content and md5_of(prepared, key, entry) != recorded.md5):
            return f"{key} has changed since it was prepared"
    return None


def recipe_digest(competition: Competition) -> str:
    """Checksums say what the data is. Without them, only the recipe does."""
    if official := official_checksums(competition):
        return digest_of(official)
    script = competition.folder / "prepare.py"
    code = read_text(script) if script.is_file() else None
    return digest_of([repr(competition.preparation), competition.answers, code])


def not_prepared(competition: Competition, data: Store, problem: str) -> NotPrepared:
    return NotPrepared(f"{competition.id} {problem}; run `{prepare_command(competition, data)}`.")


def prepare_command(competition: Competition, data: Store) -> str:
    name = competition.id if competition.is_built_in else str(competition.folder)
    where = [] if data.url == Store(default_data_dir()).url else ["--data-dir", data.url]
    return shlex.join(["mlebench-ray", "prepare", "-c", name, *where])


def _manifest_of_foreign(competition: Competition, data: Store, edition: str) -> Manifest:
    """For a folder that the reference prepared. Nothing is written there, as it may be read-only."""
    require_finished(competition, data)
    inventory = Inventory(competition, data / competition.id / PREPARED)
    if inventory.fault:
        raise not_prepared(competition, data, f"in {data} is not the official data: {inventory.fault}")
    manifest = Manifest.of(inventory, edition, verified=True)
    return manifest.model_copy(update={"has_description": inventory.prepared.exists(DESCRIPTION)})
