"""Unpacks archives from elsewhere: only plain files and folders, only inside the target, within limits."""

import shutil
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import IO

from mlebench_ray.errors import MlebenchError
from mlebench_ray.text import one_line
from mlebench_ray.units import GIB, KIB, MIB, format_size

# An archive may unpack to this many times its own size, or to the allowance if that is more.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = GIB
# Every member counts this much on top of its content, which also bounds their number.
MEMBER_OVERHEAD = 4 * KIB
MAX_TAR_HEADER = MIB

_PLAIN_TYPES = (0, stat.S_IFREG, stat.S_IFDIR)
_EXTENDED_HEADERS = (b"x", b"X", b"g", b"K", b"L")  # pax attributes, and GNU's long names


def extract(archive: Path, into: Path, only: Collection[str] = ()) -> None:
    """Unpacks a zip, 7z or tar archive, known by its content. A refused or broken one leaves no file.

    Of a zip, `only` these files and folders are unpacked, if any are named.
    """
    try:
        with archive.open("rb") as file:
            magic = file.read(4)
        unpack = {b"PK\x03\x04": _unzip, b"PK\x05\x06": _unzip, b"7z\xbc\xaf": _un7z}.get(magic, _untar)
        into.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=into) as staging:
            unpack(_Unpacking(archive, Path(staging), only))
            _merge(Path(staging), into)
    except MlebenchError:
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        if isinstance(error, OSError) and error.errno:
            problem = f"{error.strerror}; check the path, the archive and the disk"
        else:
            detail = (str(error) or type(error).__name__).splitlines()[0].rstrip(":")
            problem = f"it is not an intact zip, 7z or tar archive ({detail:.100}); download it again"
        raise MlebenchError(one_line(f"Cannot unpack {archive}: {problem}.")) from error


class _Unpacking:
    """One archive on its way into a fresh folder, where no link can lie in wait."""

    def __init__(self, archive: Path, folder: Path, only: Collection[str]) -> None:
        self.archive = archive
        self.folder = folder
        self.prefixes = tuple(f"{name}/" for name in only) or ("",)
        self.limit = max(EXPANSION_ALLOWANCE, MAX_EXPANSION * archive.stat().st_size)
        self.free = shutil.disk_usage(folder).free
        self.size = 0

    def admit(self, name: str, size: int, *, is_plain: bool) -> None:
        path = PurePosixPath(name.replace("\\", "/"))
        self.size += size + MEMBER_OVERHEAD
        if path.is_absolute() or ".." in path.parts:
            problem = f"its member {name!r:.100} leads outside the folder; use an archive without it"
        elif not is_plain:
            problem = f"its member {name!r:.100} is a link or a special file; use an archive without it"
        elif self.size > self.limit:
            problem = (
                f"it expands beyond the limit of {format_size(self.limit)} ({MAX_EXPANSION} times its size, "
                f"at least {format_size(EXPANSION_ALLOWANCE)}); check that it is the right file"
            )
        elif self.size > self.free:
            problem = (
                f"it needs more than the {format_size(self.free)} free in {self.folder.parent}; make room"
            )
        else:
            return
        raise MlebenchError(one_line(f"Cannot unpack {self.archive}: {problem}."))

    def write(self, name: str, content: IO[bytes] | None) -> None:
        """Writes a file, or a folder if there is no content."""
        target = self.folder / name
        if content is None:
            target.mkdir(parents=True, exist_ok=True)
            return
        if not target.parent.is_dir():
            target.parent.mkdir(parents=True)
        with content, target.open("wb") as file:
            shutil.copyfileobj(content, file, MIB)


def _unzip(unpacking: _Unpacking) -> None:
    with zipfile.ZipFile(unpacking.archive) as archive:
        members = [each for each in archive.infolist() if f"{each.filename}/".startswith(unpacking.prefixes)]
        for member in members:
            is_plain = stat.S_IFMT(member.external_attr >> 16) in _PLAIN_TYPES
            unpacking.admit(member.filename, member.file_size, is_plain=is_plain)
        for member in members:
            unpacking.write(member.filename, None if member.is_dir() else archive.open(member))


class _BoundedTarInfo(tarfile.TarInfo):
    """tarfile reads an extended header into memory whole, before we see its member."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:  # its hook for subclasses
        if self.type in _EXTENDED_HEADERS and self.size > MAX_TAR_HEADER:
            raise ValueError(f"a header is longer than {format_size(MAX_TAR_HEADER)}")
        return super()._proc_member(archive)  # type: ignore[misc]


def _untar(unpacking: _Unpacking) -> None:
    # A tar has no index, so each member is judged by its header as it comes.
    with tarfile.open(unpacking.archive, tarinfo=_BoundedTarInfo) as archive:
        for member in archive:
            unpacking.admit(member.name, member.size, is_plain=member.isfile() or member.isdir())
            unpacking.write(member.name, archive.extractfile(member))
        # tarfile takes a damaged header for the end. Reading on also checks the compression's checksum.
        if stream := archive.fileobj:
            rest = stream.read(MIB)
            if any(rest) or stream.tell() < archive.offset + tarfile.BLOCKSIZE:
                raise tarfile.ReadError("it does not end as a tar does")


def _un7z(unpacking: _Unpacking) -> None:
    import py7zr

    with py7zr.SevenZipFile(unpacking.archive) as archive:
        for member in archive.files:
            is_plain = (member.st_fmt or 0) in _PLAIN_TYPES and not (member.is_symlink or member.is_junction)
            unpacking.admit(member.filename, member.uncompressed or 0, is_plain=is_plain)
        archive.extractall(unpacking.folder)
    # py7zr restores the stored modes, which could hide files from an agent's unprivileged user.
    for path in unpacking.folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)


def _merge(source: Path, into: Path) -> None:
    for entry in list(source.iterdir()):
        target = into / entry.name
        if target.is_symlink():
            target.unlink()
        if entry.is_dir() and target.is_dir():
            _merge(entry, target)
        else:
            entry.replace(target)
