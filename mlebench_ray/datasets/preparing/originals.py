"""The files of a download that the corrected edition needs and the official data lacks.

They are kept in one zip beside `prepared`, so they are whole or absent, and no node ever stages them.
"""

import zipfile
from pathlib import Path

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.datasets.options import PrepareOptions, Report
from mlebench_ray.datasets.preparing.build import DOWNLOADS, SCRATCH, remove_folder, unpack
from mlebench_ray.datasets.sources.archives import extract
from mlebench_ray.datasets.sources.origin import obtain_archive
from mlebench_ray.errors import InfraFault, MlebenchError
from mlebench_ray.store import Store

ORIGINALS = "originals.zip"


def keep_originals(competition: Competition, raw: Path, folder: Store, work: Path) -> None:
    """Replaces the kept files by those of the unpacked download `raw`."""
    if not competition.corrected.originals or _lacking(competition, raw):
        folder.delete(ORIGINALS)
        return
    packed = work / SCRATCH / ORIGINALS
    with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
        for name in competition.corrected.originals:
            for path in (raw / name, *sorted((raw / name).rglob("*"))):
                archive.write(path, path.relative_to(raw))
    folder.upload(packed, ORIGINALS)


def restore_originals(competition: Competition, folder: Store, raw: Path, work: Path) -> bool:
    """Whether the kept files are all that the correction needs. If so, they are now in `raw`."""
    if competition.corrected.originals and folder.exists(ORIGINALS):
        packed = Path(folder.locate(ORIGINALS)) if folder.is_local else work / SCRATCH / ORIGINALS
        if not folder.is_local:
            folder.download(ORIGINALS, packed)
        try:
            extract(packed, raw)
        except MlebenchError as error:
            raise MlebenchError(
                f"{error} If {folder.locate(ORIGINALS)} is damaged, remove it and run this again."
            ) from error
    if is_lacking := bool(_lacking(competition, raw)):
        remove_folder(raw)
    return not is_lacking


def fetch_originals(
    competition: Competition, options: PrepareOptions, raw: Path, work: Path, report: Report
) -> None:
    """Into `raw`, from `--from` or Kaggle: for data that was prepared without keeping them."""
    names = competition.corrected.originals
    need = f"The corrected edition of {competition.id} needs {', '.join(names)} of the download"
    try:
        archive = obtain_archive(competition, options, work / DOWNLOADS, report)
    except InfraFault:
        raise
    except MlebenchError as error:
        raise MlebenchError(f"{need}. {error}") from error
    unpack(archive, raw, work, report, only=names)
    if lacking := _lacking(competition, raw):
        raise MlebenchError(f"{need}, and {archive} lacks {lacking[0]}; give another zip with --from.")


def _lacking(competition: Competition, raw: Path) -> list[str]:
    return [name for name in competition.corrected.originals if not (raw / name).exists()]
