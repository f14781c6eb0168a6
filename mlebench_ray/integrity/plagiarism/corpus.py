"""The public solutions that an attempt is compared with, and a folder of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mlebench_ray.errors import UsageError
from mlebench_ray.integrity.code import Code, NotPython, Unreadable, check_file_size, code_in_file, is_code
from mlebench_ray.store import Store

MAX_NOTEBOOKS = 2000  # for one competition


@dataclass(frozen=True)
class Corpus:
    notebooks: tuple[Code, ...] = ()
    skipped: int = 0  # not Python, or no longer public
    gaps: tuple[str, ...] = ()  # why some that should be here are not


class CorpusFolder:
    """`DIR/<competition id>/*`, at any depth."""

    def __init__(self, url: str) -> None:
        self._store = Store(url)
        self._files: dict[str, dict[str, int]] = defaultdict(dict)
        for key, entry in sorted(self._store.list().items()):
            parts = key.split("/")
            # Jupyter's checkpoints and the like start with a dot.
            if len(parts) > 1 and not any(part.startswith(".") for part in parts):
                self._files[parts[0].strip().lower()][key] = entry.size
        if not self._files:
            raise UsageError(
                f"--corpus {self._store} is no folder of folders with files; "
                "lay it out as DIR/COMPETITION_ID/NOTEBOOK.ipynb."
            )

    def corpus_of(self, competition_id: str) -> Corpus:
        files = self._files.get(competition_id.lower(), {})
        keys = list(filter(is_code, files))
        if len(keys) > MAX_NOTEBOOKS:
            return Corpus(
                gaps=(f"--corpus has over {MAX_NOTEBOOKS} files for {competition_id}; keep the best.",)
            )
        notebooks, gaps = [], []
        for key in keys:
            try:
                check_file_size(files[key])
                name = key.encode(errors="replace").decode().partition("/")[2]
                notebooks.append(code_in_file(name, self._store.read(key)))
            except NotPython:
                pass
            except Unreadable as error:
                gaps.append(f"{self._store.locate(key)} {error}; correct or remove it.")
        lack = f"{self._store.locate(competition_id)} holds no Python in .py or .ipynb files; add some."
        return corpus_from(notebooks, len(files), gaps, lack)


def corpus_from(notebooks: Iterable[Code], listed: int, gaps: list[str], lack: str) -> Corpus:
    """`lack` says why it is empty, if it is and no gap does."""
    kept = tuple(notebook for notebook in notebooks if notebook.text.strip())
    return Corpus(kept, listed - len(kept) - len(gaps), tuple(gaps if kept or gaps else [lack]))
