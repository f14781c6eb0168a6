"""Finds the public files by the names that competitions commonly give them, and unpacks them."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

MAX_TABLE_BYTES = 512 * 2**20

_TABLE = r"[.](csv|tsv|json)([.](zip|7z))?$"
# The likeliest name first.
SAMPLE_NAMES = ("^sample.?submission[.]", "sample.?submission", "submission|prediction")
TRAIN_NAMES = ("^train[.]", "^(train.?)?labels[.]", "train")
TEST_NAMES = ("^test[.]", "test")


class NotUnderstood(Exception):
    """The data has a shape that this agent cannot model."""


def find_tables(data: Path, names: tuple[str, ...]) -> Iterator[Path]:
    tables = sorted(path for path in data.iterdir() if re.search(_TABLE, path.name) and path.is_file())
    return (path for name in names for path in tables if re.search(name, path.name, re.IGNORECASE))


def find_sample(data: Path) -> Path | None:
    return next((path for path in find_tables(data, SAMPLE_NAMES) if ".csv" in path.suffixes), None)


def read_unpacked(path: Path) -> bytes:
    """The file's content, or for an archive that of its largest member."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.read(max(archive.infolist(), key=lambda member: member.file_size))
    if path.suffix == ".7z":
        import py7zr

        with tempfile.TemporaryDirectory() as folder:
            py7zr.unpack_7zarchive(path, folder)
            members = [member for member in Path(folder).rglob("*") if member.is_file()]
            return max(members, key=lambda member: member.stat().st_size).read_bytes()
    return path.read_bytes()


def unpacked_size(path: Path) -> int:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    if path.suffix == ".7z":
        import py7zr

        with py7zr.SevenZipFile(path) as packed:
            return sum(member.uncompressed for member in packed.list())
    return path.stat().st_size


def replace(path: Path, content: bytes) -> None:
    """Writes `path` in one step, so that a snapshot never sees half of it."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
