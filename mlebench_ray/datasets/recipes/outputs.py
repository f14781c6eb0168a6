"""Puts files into the prepared folder, or straight into archives there."""

import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from mlebench_ray.datasets.recipes.declaration import INSIDE, Recipe, is_output
from mlebench_ray.units import MIB

Add = Callable[[Path, str], object]


class Outputs(ExitStack):
    """Archives are complete once this is closed. No name is written twice, so no linked file can change."""

    def __init__(self, prepared: Path, scratch: Path, recipe: Recipe) -> None:
        super().__init__()
        self._prepared = prepared
        self._scratch = scratch
        self._recipe = recipe
        self._adders: dict[str, Add] = {}
        self._members: set[str] = set()
        self._folders: set[str] = set()

    def place(self, source: Path, name: str, without: Collection[str] = (), *, link: bool = True) -> None:
        if name.endswith(("/", INSIDE)):
            name += source.name
        if source.is_dir():
            self.folder(name)
            for entry in sorted(source.iterdir()):
                if entry.name not in without:
                    self.place(entry, f"{name}/{entry.name}", without, link=link)
        elif INSIDE in name:
            self._pack(source, name)
        else:
            target = self._fresh_path(name)
            if not (link and _linked(source, target)):
                shutil.copyfile(source, target)

    def folder(self, name: str) -> None:
        if INSIDE in name:
            self._pack(self._scratch, name)
        else:
            self._path(name).mkdir(exist_ok=True)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A path to write to, whose content becomes the output `name`."""
        if INSIDE in name:
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                path = Path(folder, Path(name.partition(INSIDE)[2]).name)
                yield path
                self._pack(path, name)
        else:
            yield self._fresh_path(name)

    def _fresh_path(self, name: str) -> Path:
        path = self._path(name)
        if path.exists():
            raise _taken(name)
        return path

    def _path(self, name: str) -> Path:
        folder = is_output(name).rpartition("/")[0]
        if folder not in self._folders:
            (self._prepared / folder).mkdir(parents=True, exist_ok=True)
            self._folders.add(folder)
        return self._prepared / name

    def _pack(self, source: Path, name: str) -> None:
        archive, _, member = is_output(name).partition(INSIDE)
        if name in self._members:
            raise _taken(name)
        self._members.add(name)
        if archive not in self._adders:
            with self.writing(archive) as path:
                self._adders[archive] = self._open(path, self._recipe.archive_format(archive))
        self._adders[archive](source, member)

    def _open(self, path: Path, kind: str) -> Add:
        if kind in ("7z", "stored_7z"):
            import py7zr

            filters = [{"id": py7zr.FILTER_COPY}] if kind == "stored_7z" else None
            return self.enter_context(py7zr.SevenZipFile(path, "w", filters=filters)).write
        if kind == "tar":
            return partial(_add_to_tar, self.enter_context(tarfile.TarFile(path, "w")))
        method = zipfile.ZIP_STORED if kind == "stored_zip" else zipfile.ZIP_DEFLATED
        return partial(_add_to_zip, self.enter_context(zipfile.ZipFile(path, "w", method)))


def _linked(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError:
        return False
    return True


# Members carry no time or owner: times would tell the order, and so the folders, of the originals.
def _add_to_tar(archive: tarfile.TarFile, source: Path, name: str) -> None:
    member = tarfile.TarInfo(name)
    if source.is_dir():
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(member)
        return
    member.size = source.stat().st_size
    with source.open("rb") as content:
        archive.addfile(member, content)


def _add_to_zip(archive: zipfile.ZipFile, source: Path, name: str) -> None:
    if source.is_dir():
        archive.mkdir(name, 0o755)
        return
    member = zipfile.ZipInfo(name)
    member.compress_type, member.file_size = archive.compression, source.stat().st_size
    member.external_attr = (stat.S_IFREG | 0o644) << 16
    with source.open("rb") as content, archive.open(member, "w") as packed:
        shutil.copyfileobj(content, packed, MIB)


def _taken(name: str) -> ValueError:
    return ValueError(f"two files would both become {name}")
