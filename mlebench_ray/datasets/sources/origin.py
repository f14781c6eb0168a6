"""Where a competition's archive comes from: `--from`, or else Kaggle."""

import zipfile
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.datasets.layout.inventory import zip_digest
from mlebench_ray.datasets.options import PrepareOptions, PrepareProgress, Report
from mlebench_ray.errors import InfraFault, MlebenchError, UsageError
from mlebench_ray.store import Store
from mlebench_ray.units import GIB

MAX_EXTRA_BYTES = GIB


def given_archive(competition: Competition, source: str) -> tuple[Store, str]:
    """The folder and key of this competition's archive in `--from`."""
    given = Store(source)
    if is_single_archive(source):
        folder, _, name = given.url.rpartition("/")
        return Store(folder or "/"), name
    candidates = (
        f"{competition.id}.zip",
        f"{competition.id}/raw.zip",
        f"{competition.id}/{competition.id}.zip",
    )
    for key in candidates:
        if given.exists(key):
            return given, key
    if not given.exists():
        raise UsageError(f"--from {given} does not exist; give a zip, or a folder of zips.")
    raise MlebenchError(f"{given} holds neither {candidates[0]} nor {candidates[1]}; put the download there.")


def is_single_archive(source: str) -> bool:
    given = Store(source)
    return Path(given.url).is_file() if given.is_local else given.url.lower().endswith(".zip")


def archive_digest(folder: Store, key: str) -> str:
    try:
        return zip_digest(folder, key)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise MlebenchError(f"{folder.locate(key)} is not a whole zip file; download it again.") from error
    except OSError as error:
        cause = error.strerror or "it is not there"
        raise MlebenchError(f"Cannot read {folder.locate(key)}: {cause}; check --from.") from error


def obtain_archive(
    competition: Competition, options: PrepareOptions, downloads: Path, report: Report
) -> Path:
    """The archive on this machine: the user's own file, or one fetched into `downloads`."""
    if not options.source:
        from mlebench_ray.datasets.sources.kaggle import Kaggle

        archive = downloads / f"{competition.id}.zip"
        Kaggle(options.credentials, options.kaggle_url, report).download(competition.id, archive)
        return archive
    folder, key = given_archive(competition, options.source)
    if folder.is_local:
        return Path(folder.locate(key))
    report(PrepareProgress("fetching the archive"))
    folder.download(key, archive := downloads / "given.zip")
    return archive


def fetch_extras(extras: dict[str, str], raw: Path, downloads: Path, report: Report) -> None:
    """Add the files that a recipe takes from elsewhere than Kaggle, unless the archive held them."""
    for name, url in extras.items():
        if not (raw / name).exists():
            from mlebench_ray.datasets.sources.download import download

            fetched = downloads / "extras" / name
            try:
                download(urlsplit(url).netloc, partial(str, url), fetched, report, MAX_EXTRA_BYTES)
            except InfraFault:
                raise
            except MlebenchError as error:
                raise MlebenchError(f"{error} You can add {name} to a zip given with --from.") from error
            (raw / name).parent.mkdir(parents=True, exist_ok=True)
            fetched.rename(raw / name)
