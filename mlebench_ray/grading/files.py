"""A CSV file's bytes, looked at block by block so that a regular file is never held whole."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from mlebench_ray.units import KIB

# Small enough to stay in the processor's cache between the searches.
BLOCK_BYTES = 256 * KIB


@dataclass
class Survey:
    """What one pass over the file found."""

    is_utf8: bool = True
    has_nul: bool = False
    has_quote: bool = False
    has_x: bool = False  # past the header, or its first KiB
    has_odd_return: bool = False  # a carriage return before a blank or a comma


class CsvFile:
    def __init__(self, source: Path | bytes) -> None:
        self._source = source
        self.size = len(source) if isinstance(source, bytes) else source.stat().st_size
        self.head = self.read(0, BLOCK_BYTES)

    def open(self) -> BinaryIO:
        return io.BytesIO(self._source) if isinstance(self._source, bytes) else self._source.open("rb")

    def open_for_arrow(self) -> pa.NativeFile:
        """Given a path, Arrow would decompress the file by its name."""
        source = self._source
        return pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(bytes(source))

    def read(self, start: int = 0, size: int = -1) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(size)

    @cached_property
    def survey(self) -> Survey:
        found, decoder, last = Survey(), codecs.getincrementaldecoder("utf-8")(), b""
        try:
            for block in self._blocks():
                if not (block.isascii() and last.isascii()):
                    decoder.decode(block)
                found.has_nul = found.has_nul or b"\0" in block
                found.has_quote = found.has_quote or b'"' in block
                start = 0 if last else len(re.split(rb"[\r\n]", block[:KIB])[0])
                found.has_x = found.has_x or block.find(b"x", start) >= 0 or block.find(b"X", start) >= 0
                if not found.has_odd_return and (last == b"\r" or b"\r" in block):
                    found.has_odd_return = bool(re.search(rb"\r[ \t,]", last + block))
                last = block[-1:]
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            found.is_utf8 = False
        return found

    @cached_property
    def has_hex_prefix(self) -> bool:
        """The search for one letter is far quicker than for two."""
        last = b""
        for block in self._blocks() if self.survey.has_x else ():
            if b"0x" in (joined := last + block) or b"0X" in joined:
                return True
            last = block[-1:]
        return False

    def count_most(self, *characters: bytes) -> int:
        """How often the most frequent of these occurs. Several times as fast as `bytes.count`."""
        counts = dict.fromkeys(characters, 0)
        for block in self._blocks():
            for character in characters:
                if character in block:
                    matches = np.frombuffer(block, np.uint8) == ord(character)
                    counts[character] += int(np.count_nonzero(matches))
        return max(counts.values())

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.read(BLOCK_BYTES):
                yield block
