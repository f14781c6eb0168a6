"""Just enough of TFRecord files and protocol buffers to tell a shard's images, and to drop their labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import google_crc32c

from mlebench_ray.datasets.recipes.job import Job

_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_UNLABELLED = (b"image", b"image_name")


def image_names(shards: Sequence[Path]) -> list[str]:
    return [_first_bytes(record, b"image_name").decode() for shard in shards for record in _records(shard)]


def place_shards(job: Job, shards: Sequence[Path], prefix: str) -> None:
    """Numbers shards named like `train07-2071.tfrec` anew from 00, keeping the count in each name."""
    for number, shard in enumerate(shards):
        job.place(shard, f"{prefix}{number:02}-{shard.name.rpartition('-')[2]}")


def unlabel_shards(job: Job, folder: str, pattern: str) -> None:
    """Rewrites shards under their own names, with only the features that Kaggle's test shards have."""
    for shard in job.listing(folder, pattern):
        with job.opened(f"{folder}/{shard.name}", binary=True) as file:
            _copy_unlabelled(shard, file)


def _copy_unlabelled(shard: Path, target: IO[bytes]) -> None:
    for record in _records(shard):
        entries = (entry for _, entry in _fields(dict(_fields(record))[1]))
        kept = b"".join(_first_field(entry) for entry in entries if dict(_fields(entry))[1] in _UNLABELLED)
        example = _first_field(kept)
        for piece in (len(example).to_bytes(_LENGTH_BYTES, "little"), example):
            target.write(piece + _checksum(piece))


def _checksum(content: bytes) -> bytes:
    """TensorFlow refuses a record unless this masked CRC-32C is right."""
    crc = google_crc32c.value(content)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(_CHECKSUM_BYTES, "little")


def _first_field(content: bytes) -> bytes:
    """`content` as field 1 of a message."""
    length, head = len(content), bytearray([1 << 3 | 2])
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content


def _records(path: Path) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        while head := file.read(_LENGTH_BYTES + _CHECKSUM_BYTES):
            length = int.from_bytes(head[:_LENGTH_BYTES], "little")
            if file.tell() + length + _CHECKSUM_BYTES > size:
                raise ValueError(f"{path.name} ends in the middle of a record")
            yield file.read(length + _CHECKSUM_BYTES)[:length]


def _first_bytes(example: bytes, feature: bytes) -> bytes:
    # Example.features is a map, whose entries hold a key (1) and a Feature (2) with a list of bytes (1).
    for _, entry in _fields(dict(_fields(example))[1]):
        fields = dict(_fields(entry))
        if fields[1] == feature:
            return next(_fields(dict(_fields(fields[2]))[1]))[1]
    raise KeyError(feature.decode())


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and content of each field. On the way to a list of bytes, all carry a length."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        length, at = _varint(message, at)
        yield tag >> 3, message[at : at + length]
        at += length


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] & 0x80:
        value |= (message[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | message[at] << shift, at + 1
