"""The Python in a script or a notebook."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mlebench_ray.documents import decoded
from mlebench_ray.results.findings import Passage
from mlebench_ray.units import MIB, format_size

MAX_FILE_BYTES = 64 * MIB  # a notebook holds its pictures too
MAX_CODE_CHARACTERS = 4 * MIB
MAX_PASSAGE_LINES = 60
MAX_LINE_CHARACTERS = 240

_FOREIGN_CELL = re.compile(r"\s*%%(bash|sh|script|html|javascript|js|latex|markdown|svg|sql|R)\b")


class Unreadable(Exception):
    """Its text completes a sentence that starts with the file's name."""


class NotPython(Unreadable):
    pass


@dataclass(frozen=True)
class Code:
    name: str
    cells: tuple[str, ...]  # a script is one cell; a notebook's other cells are empty, to keep its numbering
    is_notebook: bool = False

    @cached_property
    def text(self) -> str:
        return "\n".join(self.cells)

    def passage(self, first: int, last: int) -> Passage:
        """These lines of `text`, counted from 0."""
        shown = self.text.split("\n", last + 1)[first : last + 1]
        lines = [line[:MAX_LINE_CHARACTERS] for line in shown[:MAX_PASSAGE_LINES]]
        text = "\n".join(lines + ["..."] * (len(shown) > MAX_PASSAGE_LINES))
        cell = 0
        while first > (breaks := self.cells[cell].count("\n")):
            first, cell = first - breaks - 1, cell + 1
        return Passage(source=self.source_of(cell), first_line=first + 1, text=text)

    def source_of(self, cell: int) -> str:
        return f"{self.name}, cell {cell + 1}" if self.is_notebook else self.name


def is_code(name: str) -> bool:
    return name.lower().endswith((".py", ".ipynb"))


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable(f"is over the limit of {format_size(MAX_FILE_BYTES)}")


def code_of(name: str, text: str, is_notebook: bool) -> Code:
    code = Code(name, _cells(text) if is_notebook else (text,), is_notebook)
    if len(code.text) > MAX_CODE_CHARACTERS:
        raise Unreadable(f"holds more code than the limit of {format_size(MAX_CODE_CHARACTERS)}")
    return code


def code_in_file(name: str, content: bytes) -> Code:
    """Whatever the bytes: only strings and comments suffer from a wrong guess at the encoding."""
    return code_of(name, decoded(content), is_notebook=name.lower().endswith(".ipynb"))


def _cells(text: str) -> tuple[str, ...]:
    try:
        notebook = json.loads(text)
        metadata = notebook.get("metadata") or {}
        declared = (metadata.get("language_info") or {}).get("name")
        language = declared or (metadata.get("kernelspec") or {}).get("language") or "python"
        if "python" not in language.lower():
            raise NotPython(f"is in {language:.20}, not Python")
        # Before format 4, cells lay in worksheets and their code was called `input`.
        sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
        return tuple(_cell_code(cell) for sheet in sheets for cell in sheet["cells"]) or ("",)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable("is not a Jupyter notebook") from error


def _cell_code(cell: dict[str, Any]) -> str:
    source = "".join(cell.get("source") or cell.get("input") or "") if cell["cell_type"] == "code" else ""
    # JSON can spell half of a surrogate pair, which nothing else can hold.
    return "" if _FOREIGN_CELL.match(source) else decoded(source.encode(errors="replace")).rstrip("\n")
