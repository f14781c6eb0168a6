"""Saves what the agent left. None of it is trusted, and none of its processes runs any longer."""

import contextlib
import itertools
import os
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_ray.artifact_keys import LOG_KEY, SUBMISSION_KEY
from mlebench_ray.attempt.artifacts.redaction import Redactor
from mlebench_ray.attempt.contract import KEPT_FOLDERS
from mlebench_ray.attempt.workspace import Workspace
from mlebench_ray.store import Store
from mlebench_ray.units import GIB, MIB, format_size

MAX_SUBMISSION_BYTES = 4 * GIB  # the most that any competition's grader takes
MAX_FILE_BYTES = 256 * MIB
# For each of submission/, code/ and logs/:
MAX_FOLDER_BYTES = 1 * GIB
MAX_FILES = 5000
MAX_ENTRIES_SEEN = 50_000
MAX_KEY_BYTES = 512
PARALLEL_UPLOADS = 16


@dataclass
class Collected:
    submission_saved: bool = False
    submission_problem: str | None = None
    notes: list[str] = field(default_factory=list)


def collect(workspace: Workspace, artifacts: Store, secrets: Sequence[str], *, free_space: bool) -> Collected:
    """`free_space` first deletes all that is not saved, since the store may be on the same full disk."""
    home = workspace.home
    home.chmod(0o700)
    collected = Collected()
    uploads = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        collected.submission_problem = _submission_problem(home)
        if collected.submission_problem is None:
            collected.submission_saved = True
            uploads[SUBMISSION_KEY] = home / SUBMISSION_KEY
    for name in KEPT_FOLDERS:
        skipped: Counter[str] = Counter()
        uploads.update(_select(home, name, skipped))
        if skipped:
            causes = ", ".join(f"{count} {cause}" for cause, count in skipped.items())
            collected.notes.append(f"Not saved from {name}/: {causes}.")

    if free_space:
        workspace.keep_only(uploads.values())

    def save(key: str) -> None:
        redactor = Redactor(secrets if key != SUBMISSION_KEY else ())
        with _redacted(uploads[key], redactor, workspace.private) as path:
            artifacts.upload(path, key)

    with ThreadPoolExecutor(PARALLEL_UPLOADS) as pool:
        list(pool.map(save, uploads))  # a failure cancels those that have not begun
    return collected


def _submission_problem(home: Path) -> str | None:
    path = home / SUBMISSION_KEY
    if stat.S_ISLNK(_unlock(path.parent).st_mode):
        return "The submission folder is a symbolic link, and links are not followed."
    found = _unlock(path)
    if stat.S_ISLNK(found.st_mode):
        return "submission.csv is a symbolic link, and links are not followed."
    if not stat.S_ISREG(found.st_mode):
        return "submission.csv is not a regular file."
    if found.st_size > MAX_SUBMISSION_BYTES:
        return f"submission.csv is over the limit of {format_size(MAX_SUBMISSION_BYTES)}."
    return None


def _select(home: Path, name: str, skipped: Counter[str]) -> Iterator[tuple[str, Path]]:
    files = size = 0
    for seen, (key, found) in enumerate(_walk(home, name, skipped)):
        if seen == MAX_ENTRIES_SEEN:
            skipped[f"or more past the first {MAX_ENTRIES_SEEN} entries"] += 1
            return
        if stat.S_ISDIR(found.st_mode) or key == SUBMISSION_KEY:
            continue
        if not stat.S_ISREG(found.st_mode):
            skipped["links or special files"] += 1
        elif found.st_size > MAX_FILE_BYTES:
            skipped[f"over {format_size(MAX_FILE_BYTES)}"] += 1
        elif files == MAX_FILES or size + found.st_size > MAX_FOLDER_BYTES:
            skipped[f"past the limit of {MAX_FILES} files or {format_size(MAX_FOLDER_BYTES)}"] += 1
        else:
            files += 1
            size += found.st_size
            yield _aside_from_our_log(key, home), home / key


def _walk(home: Path, name: str, skipped: Counter[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Shallow entries first, so that a limit drops a nested cache rather than the solution."""
    keys = [name] if os.path.lexists(home / name) else []
    for key in keys:
        if not _is_usable(key):
            skipped["with unusable names"] += 1
            continue
        found = _unlock(home / key)
        if key == name and stat.S_ISREG(found.st_mode):
            skipped["file in place of the folder"] += 1
            return
        yield key, found
        if stat.S_ISDIR(found.st_mode) and key != SUBMISSION_KEY:
            with os.scandir(home / key) as entries:
                room = max(MAX_ENTRIES_SEEN + 1 - len(keys), 0)
                keys += sorted(f"{key}/{entry.name}" for entry in itertools.islice(entries, room))


def _is_usable(key: str) -> bool:
    # s3fs cuts a key at "?versionId=", so such a file would replace another.
    is_plain = key.isprintable() and "\\" not in key and "?versionId=" not in key
    return is_plain and len(key.encode()) <= MAX_KEY_BYTES


def _aside_from_our_log(key: str, home: Path) -> str:
    if key != LOG_KEY and not key.startswith(f"{LOG_KEY}/"):
        return key
    names = (f"{LOG_KEY}.{number}" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(home / name)) + key.removeprefix(LOG_KEY)


def _unlock(path: Path) -> os.stat_result:
    """`lstat`, after giving ourselves back any read permission that the agent took away."""
    found = path.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_mode & 0o500 != 0o500:
        path.chmod(0o700)
    elif stat.S_ISREG(found.st_mode) and not found.st_mode & 0o400:
        path.chmod(0o600)
    return found


@contextlib.contextmanager
def _redacted(path: Path, redactor: Redactor, scratch: Path) -> Iterator[Path]:
    if not redactor:
        yield path
        return
    with path.open("rb") as source, tempfile.NamedTemporaryFile(dir=scratch) as copy:
        while chunk := source.read(MIB):
            copy.write(redactor.feed(chunk))
        copy.write(redactor.finish())
        copy.flush()
        yield Path(copy.name)
