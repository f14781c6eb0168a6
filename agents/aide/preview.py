"""Keeps AIDE's preview of the data short, and from failing on a file that it cannot parse."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from aide.utils import data_preview

MAX_CHARACTERS = 6000  # AIDE's own aim, which it misses on a competition with thousands of tables
MAX_FILES = 200


def make_safe() -> None:
    walk, tree, generate = data_preview._walk, data_preview.file_tree, data_preview.generate

    def first_text_files(folder: Path) -> Iterator[Path]:
        texts = (path for path in walk(folder) if path.suffix in data_preview.plaintext_files)
        return itertools.islice(texts, MAX_FILES)

    def unparsed(path: Path, name: str, **_: Any) -> str:
        return f"-> {name} is not plain {path.suffix[1:].upper()}."

    def size_only(path: Path) -> tuple[int, str]:
        return MAX_CHARACTERS, f"{path.stat().st_size} bytes"  # too long for AIDE to quote

    data_preview._walk = first_text_files
    # Half, so that a thousand subfolders leave room for the tables' columns.
    data_preview.file_tree = lambda *folder: tree(*folder)[: MAX_CHARACTERS // 2]
    data_preview.generate = lambda *folder, **options: generate(*folder, **options)[:MAX_CHARACTERS]
    data_preview.preview_csv = _or_else(data_preview.preview_csv, unparsed)
    data_preview.preview_json = _or_else(data_preview.preview_json, unparsed)
    data_preview.get_file_len_size = _or_else(data_preview.get_file_len_size, size_only)


def _or_else(function: Callable, fallback: Callable) -> Callable:
    def attempt(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except ValueError:  # JSON Lines in a .json file, a ragged table, another encoding
            return fallback(*arguments, **options)

    return attempt
