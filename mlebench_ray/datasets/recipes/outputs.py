"""Puts files into the prepared folder, or straight into archives there."""

import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mlebench_ray.datasets.recipes.declaration import INSIDE, Recipe, is_output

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

    def place(self, source: Path, name: str, without: Collection[str] = ()) -> None:
        """Links a file, or a folder's files except those named in `without`.

        A name that ends in `/` or `!` is completed by the source's own.
        """
        if name.endswith(("/", INSIDE)):
            name += source.name
        if source.is_dir():
            self.folder(name)
            for entry in sorted(source.iterdir()):
                if entry.name not in without:
                    self.place(entry, f"{name}/{entry.name}", without)
        elif INSIDE in name:
            self._pack(source, name)
        else:
            try:
                os.link(source, self._path(name))
            except FileExistsError:
                raise _taken(name) from None
            except OSError:
                shutil.copyfile(source, self._path(name))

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
        elif self._path(name).exists():
            raise _taken(name)
        else:
            yield self._path(name)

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
        if kind == "7z":
            import py7zr

            return self.enter_context(py7zr.SevenZipFile(path, "w")).write
        if kind == "tar":
            tar = self.enter_context(tarfile.TarFile(path, "w", dereference=True))
            return lambda source, member: tar.add(source, member, recursive=False)
        method = zipfile.ZIP_STORED if kind == "stored_zip" else zipfile.ZIP_DEFLATED
        return self.enter_context(zipfile.ZipFile(path, "w", method, strict_timestamps=False)).write


def _taken(name: str) -> ValueError:
    return ValueError(f"two files would both become {name}")
