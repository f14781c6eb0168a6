"""Preparing one competition into a data folder."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from mlebench_ray.catalog.competition import OFFICIAL, Competition, check_edition
from mlebench_ray.datasets.layout.manifest import (
    MARKER,
    PREPARED,
    DataManifest,
    NotPrepared,
    added_files,
    require_corrected,
    require_prepared,
    write_manifest,
)
from mlebench_ray.datasets.options import PrepareOptions, PrepareProgress, PrepareResult, Report
from mlebench_ray.datasets.preparing.build import DOWNLOADS, SCRATCH, Build, build, remove_folder
from mlebench_ray.datasets.preparing.correcting import discard_corrected, make_corrected, share_description
from mlebench_ray.datasets.preparing.exclusive import exclusive
from mlebench_ray.datasets.preparing.existing import Existing, inspect
from mlebench_ray.datasets.preparing.originals import keep_originals
from mlebench_ray.datasets.preparing.publish import (
    add_packs,
    publish_in_bucket,
    publish_on_disk,
    remove_unused_packs,
)
from mlebench_ray.datasets.sources.assets import complete_assets
from mlebench_ray.errors import MlebenchError, NodeFault, StoreFault
from mlebench_ray.locations import node_folder
from mlebench_ray.store import Store

RAW = "raw"
UNVERIFIED = "its data is unverified, so scores on it may not be the official ones."


def prepare(
    competition: Competition,
    data: Store,
    options: PrepareOptions = PrepareOptions(),  # noqa: B008
    report: Report = lambda progress: None,
) -> PrepareResult:
    """Write `data/<id>/prepared`, and from it any other edition, unless they are there already.

    Several processes may call this at once.
    """
    options = options.model_copy(update={"edition": check_edition(options.edition)})
    if not competition.is_built_in and options.edition != OFFICIAL:
        _check_corrections(competition, options.edition)
    if is_read_only(competition, data):
        return _use_read_only(competition, data, options)
    try:
        waiting = PrepareProgress("waiting for another preparation")
        with exclusive(data, competition.id, lambda: report(waiting)) as check_lease:
            report(PrepareProgress("checking"))
            existing = inspect(competition, data, options)
            if existing.usable:
                manifest, warnings = _keep(competition, data, options, existing, existing.usable, report)
            else:
                manifest, warnings = _make(competition, data, options, existing, report, check_lease)
            is_new = not existing.usable
            if competition.has_own_data(options.edition):
                manifest, more_warnings, is_new = _correct(competition, data, options, report, check_lease)
                warnings += more_warnings
            share_description(competition, data)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise NodeFault(
            f"Cannot prepare {competition.id}: {error.strerror or error}{where}; "
            "check the path and the free space, then run the command again."
        ) from error
    return PrepareResult(
        competition_id=competition.id,
        outcome="prepared" if is_new else "skipped",
        manifest=manifest,
        warnings=warnings if manifest.verified else [*warnings, UNVERIFIED],
    )


def work_folder(competition: Competition, data: Store) -> Path:
    """On the data's own disk where it has one, so that the result is moved into place and not copied."""
    if data.is_local:
        return Path(data.url, competition.id, ".work")
    return node_folder("preparing") / hashlib.sha256(data.url.encode()).hexdigest()[:12] / competition.id


def is_read_only(competition: Competition, data: Store) -> bool:
    folders = [Path(data.url), Path(data.url, competition.id)] if data.is_local else []
    return any(folder.is_dir() and not os.access(folder, os.W_OK) for folder in folders)


def _check_corrections(competition: Competition, edition: str) -> None:
    """Before the download, which may take hours."""
    from mlebench_ray.datasets.recipes.correction import check_correction
    from mlebench_ray.grading.grader import check_declaration

    check_correction(competition)
    check_declaration(competition.in_edition(edition))


def _use_read_only(competition: Competition, data: Store, options: PrepareOptions) -> PrepareResult:
    if not inspect(competition, data, options).usable:
        raise MlebenchError(
            f"{data} is read-only and lacks a usable {competition.id}; give another --data-dir."
        )
    try:
        manifest = require_prepared(competition, data, options.edition)
    except NotPrepared as error:
        raise MlebenchError(
            f"{data} is read-only and lacks the {options.edition} edition of {competition.id}; "
            "give another --data-dir."
        ) from error
    is_complete = manifest.has_description and manifest.has_leaderboard
    warnings = [] if is_complete else [f"{data} is read-only, so no description or leaderboard was added."]
    return PrepareResult(
        competition_id=competition.id, outcome="skipped", manifest=manifest, warnings=warnings
    )


def _keep(
    competition: Competition,
    data: Store,
    options: PrepareOptions,
    existing: Existing,
    manifest: DataManifest,
    report: Report,
) -> tuple[DataManifest, list[str]]:
    folder = data / competition.id
    if not data.is_local and not manifest.index and existing.inventory:
        manifest = add_packs(existing.inventory, manifest, folder, report)
    if existing.stored is None:
        # First, or an interruption would leave the summary to be taken for the reference's description.
        write_manifest(folder, manifest)
    manifest, warnings = complete_assets(competition, data, folder / PREPARED, manifest, options.assets)
    if added := existing.inventory and added_files(existing.inventory, manifest):
        warnings.append(f"it holds {added} more files than were prepared; remove them, or pass --force.")
    if manifest != existing.stored:
        write_manifest(folder, manifest)
    if folder.exists(MARKER):
        remove_folder(work_folder(competition, data) / SCRATCH)
        folder.delete(MARKER)
    return manifest, warnings


def _make(
    competition: Competition,
    data: Store,
    options: PrepareOptions,
    existing: Existing,
    report: Report,
    check_lease: Callable[[], None],
) -> tuple[DataManifest, list[str]]:
    folder, work = data / competition.id, work_folder(competition, data)
    warnings = [f"it was prepared anew, as {existing.objection}."] if existing.objection else []
    was_unfinished = folder.exists(MARKER)
    folder.write(MARKER, b"This folder is complete only once manifest.json is there.\n")
    with _tidied(work, data):
        try:
            built = build(competition, options, work, report)
            manifest, missing_assets = complete_assets(
                competition, data, built.inventory.prepared, built.manifest, options.assets
            )
        except BaseException:
            if not was_unfinished:
                with contextlib.suppress(StoreFault):
                    folder.delete(MARKER)  # nothing was touched
            raise
        warnings += built.warnings + missing_assets
        check_lease()
        if discard_corrected(competition, data) and options.edition == OFFICIAL:
            warnings.append("its corrected edition went with the old data; prepare that again if you use it.")
        if data.is_local:
            warnings += publish_on_disk(built.inventory, Path(folder.url), existing.stored, work)
        else:
            manifest = publish_in_bucket(built.inventory, manifest, folder, report, check_lease)
        keep_originals(competition, built.raw, folder, work)
        write_manifest(folder, manifest)
        folder.delete(MARKER)
        warnings += _keep_raw(built, folder) if options.keep_raw else []
        remove_unused_packs(folder, manifest)
        remove_folder(work)
    return manifest, warnings


def _correct(
    competition: Competition,
    data: Store,
    options: PrepareOptions,
    report: Report,
    check_lease: Callable[[], None],
) -> tuple[DataManifest, list[str], bool]:
    """The corrected edition's manifest, warnings, and whether it had to be made."""
    official = require_prepared(competition, data)
    with contextlib.suppress(NotPrepared):
        return require_corrected(competition, data, official), [], False
    with _tidied(work := work_folder(competition, data), data):
        return *make_corrected(competition, data, official, options, work, report, check_lease), True


def _keep_raw(built: Build, folder: Store) -> list[str]:
    """Unpacked on a disk; in a bucket as the one archive, which costs one object."""
    if built.archive is None:
        return []
    key = RAW if folder.is_local else f"{RAW}.zip"
    if folder.list(key) if folder.is_local else folder.exists(key):
        return [f"{folder.locate(key)} exists already and was left as it is."]
    if folder.is_local:
        folder.delete(key)
        built.raw.rename(folder.locate(key))
    else:
        folder.upload(built.archive, key)
    return []


@contextlib.contextmanager
def _tidied(work: Path, data: Store) -> Iterator[None]:
    """Of the work folder, only an unfinished download stays."""
    try:
        yield
    finally:
        remove_folder(work / SCRATCH)
        for empty in (work / DOWNLOADS, work, work.parent) if data.is_local else (work / DOWNLOADS, work):
            with contextlib.suppress(OSError):
                empty.rmdir()
