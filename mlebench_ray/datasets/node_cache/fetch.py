"""Filling a copy in the node's cache: in parallel, piece by piece, each checked before it counts."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from xxhash import xxh3_64

from mlebench_ray.datasets.layout.manifest import PREPARED
from mlebench_ray.datasets.layout.packs import Pack, PackIndex, WholeFile, unpack
from mlebench_ray.datasets.node_cache.cache import Copy, note_in_journal, read_journal
from mlebench_ray.datasets.node_cache.streams import read_blocks
from mlebench_ray.datasets.parallel import in_parallel
from mlebench_ray.errors import StoreFault
from mlebench_ray.store import Store

FETCH_THREADS = 8
READS_OF_A_DAMAGED_PIECE = 3


class DamagedData(StoreFault):
    """The store answers, but not with what was prepared."""


def fill(copy: Copy, folder: Store, index: PackIndex, check_stop: Callable[[], None]) -> None:
    """Fetch the pieces of `index` that the copy's journal does not list yet."""
    tree = _Tree(copy.public)
    fetched = read_journal(copy)

    def run(number: int, piece: Callable[[], int]) -> None:
        check_stop()
        note_in_journal(copy, number, piece())

    pieces = enumerate(_pieces(folder, index, tree))
    in_parallel((partial(run, *piece) for piece in pieces if piece[0] not in fetched), FETCH_THREADS)
    for name in index.empty_folders:
        tree.make_folder(name)


class _Tree:
    """Writes files that any user can read, and none outside its root."""

    def __init__(self, root: Path) -> None:
        root.chmod(0o755)
        self._root = str(root)
        self._folders = {"", "."}

    def write(self, name: str, content: bytes | memoryview, offset: int = 0) -> None:
        descriptor = self._open(name)
        try:
            os.fchmod(descriptor, 0o644)
            written = os.pwrite(descriptor, content, offset)
            while written < len(content):
                written += os.pwrite(descriptor, memoryview(content)[written:], offset + written)
        finally:
            os.close(descriptor)

    def allocate(self, name: str, offset: int, size: int) -> None:
        """Writing into allocated blocks takes the kernel a third of the time."""
        descriptor = self._open(name)
        try:
            with contextlib.suppress(AttributeError, OSError):  # what matters fails again in `write`
                os.posix_fallocate(descriptor, offset, size)
        finally:
            os.close(descriptor)

    def _open(self, name: str) -> int:
        self.make_folder(name.rpartition("/")[0])
        return os.open(f"{self._root}/{name}", os.O_WRONLY | os.O_CREAT, 0o644)

    def make_folder(self, name: str) -> None:
        if name in self._folders:
            return
        if ".." in name.split("/"):
            raise DamagedData(f"the folder {name} lies outside the public data")
        self.make_folder(name.rpartition("/")[0])
        folder = Path(f"{self._root}/{name}")
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
        self._folders.add(name)


def _pieces(folder: Store, index: PackIndex, tree: _Tree) -> Iterator[Callable[[], int]]:
    def fetch_pack(pack: Pack) -> int:
        content = bytearray(pack.size)

        def keep(block: bytes, offset: int) -> None:
            content[offset : offset + len(block)] = block

        _read_checked(folder, pack.key, 0, pack.size, pack.xxh3, keep)
        for name, member in unpack(content):
            tree.write(name, member)
        return pack.size

    def fetch_range(file: WholeFile, start: int) -> int:
        if size := min(index.piece_bytes, file.size - start):
            xxh3 = file.xxh3s[start // index.piece_bytes] if file.xxh3s else None
            key = f"{PREPARED}/public/{file.name}"
            tree.allocate(file.name, start, size)
            _read_checked(folder, key, start, start + size, xxh3, partial(tree.write, file.name))
        else:
            tree.write(file.name, b"")
        return size

    for pack in index.packs:
        yield partial(fetch_pack, pack)
    # Writes to one file wait for each other in the kernel, so neighbouring pieces belong to different files.
    starts = [
        (start, file) for file in index.whole for start in range(0, max(file.size, 1), index.piece_bytes)
    ]
    for start, file in sorted(starts, key=lambda piece: piece[0]):
        yield partial(fetch_range, file, start)


def _read_checked(
    folder: Store, key: str, start: int, end: int, xxh3: str | None, keep: Callable[[bytes, int], None]
) -> None:
    """Hands each block and its offset to `keep`. They are good only if this returns."""
    for _ in range(READS_OF_A_DAMAGED_PIECE):
        checksum, offset = xxh3_64(), start
        for block in _blocks(folder, key, start, end):
            checksum.update(block)
            keep(block, offset)
            offset += len(block)
        if offset == end and xxh3 in (None, checksum.hexdigest()):
            return
    raise DamagedData(f"{key} has changed since it was prepared")


def _blocks(folder: Store, key: str, start: int, end: int) -> Iterator[bytes]:
    try:
        yield from read_blocks(folder, key, start, end)
    except FileNotFoundError as error:
        raise DamagedData(f"{key} is missing") from error
