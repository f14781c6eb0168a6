"""A folder on a disk or in a bucket, in which a reader never sees half a file."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from mlebench_ray.errors import StoreFault, UsageError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Entry:
    size: int
    version: str  # changes whenever the file is replaced


class Store:
    """Files under a path or an fsspec URL, named by keys like `attempts/a.parquet`.

    A missing key raises `FileNotFoundError`. Any other failure is tried again for `patience_s`
    seconds and then raises `StoreFault`.
    """

    def __init__(self, url: str | Path, patience_s: float = 0) -> None:
        text = str(url).removeprefix("file://")
        self.is_local = "://" not in text
        self.url = os.path.abspath(Path(text).expanduser()) if self.is_local else text.rstrip("/")  # noqa: PTH100
        self.patience_s = patience_s

    def __reduce__(self) -> tuple[type["Store"], tuple[str, float]]:
        return Store, (self.url, self.patience_s)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, key: str) -> "Store":
        return Store(self.locate(key), self.patience_s)

    def locate(self, key: str = "") -> str:
        return f"{self.url}/{key}" if key else self.url

    @cached_property
    def fs(self) -> Any:
        import fsspec

        # A cached listing hides what other nodes wrote.
        options = {} if self.is_local else {"use_listings_cache": False}
        try:
            return fsspec.url_to_fs(self.url, **options)[0]
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"Cannot open {self.url}: {error}; use a path or a URL like s3://bucket/folder."
            ) from error

    def exists(self, key: str = "") -> bool:
        def check() -> bool:
            # `fs.exists` would answer False during an outage.
            try:
                Path(self.locate(key)).stat() if self.is_local else self.fs.info(self.locate(key))
            except (FileNotFoundError, NotADirectoryError):
                return False
            return True

        return self._patiently("read", key, check)

    def read(self, key: str, start: int | None = None, end: int | None = None) -> bytes:
        """The file, or a range of it; a negative `start` counts from the end."""
        return self._patiently("read", key, lambda: self.fs.cat_file(self.locate(key), start=start, end=end))

    def entry(self, key: str) -> Entry:
        def look() -> Entry:
            path = self.locate(key)
            return _local_entry(Path(path).stat()) if self.is_local else _remote_entry(self.fs.info(path))

        return self._patiently("read", key, look)

    def list(self, prefix: str = "") -> dict[str, Entry]:
        """Every file below `prefix`, by its key relative to `prefix`."""
        folder = self.locate(prefix)
        return self._patiently(
            "list", prefix, lambda: dict(_walk(folder) if self.is_local else self._find(folder))
        )

    def write(self, key: str, content: bytes) -> None:
        """Create or replace the file in one step."""
        if self.is_local:
            self._patiently(
                "write", key, lambda: self._publish(key, lambda draft: draft.write_bytes(content))
            )
        else:
            self._patiently("write", key, lambda: self.fs.pipe_file(self.locate(key), content))

    def create(self, key: str, content: bytes) -> bool:
        """Write the file only if there is none. True if it now holds `content`."""

        def attempt() -> bool:
            try:
                if self.is_local:
                    self._publish(key, lambda draft: draft.write_bytes(content), os.link)
                else:
                    self.fs.pipe_file(self.locate(key), content, mode="create")
            except OSError as error:
                if not isinstance(error, FileExistsError) and "PreconditionFailed" not in str(
                    error.__cause__
                ):
                    raise
                # The first request may have succeeded with only its reply lost.
                return self.fs.cat_file(self.locate(key)) == content
            return True

        return self._patiently("write", key, attempt)

    def upload(self, source: Path, key: str) -> None:
        if self.is_local:
            self._patiently(
                "write", key, lambda: self._publish(key, lambda draft: shutil.copyfile(source, draft))
            )
        else:
            self._patiently("write", key, lambda: self.fs.put_file(str(source), self.locate(key)))

    def copy(self, source_key: str, key: str) -> None:
        """Within a bucket, the bytes do not pass through this machine."""
        if self.is_local:
            self.upload(Path(self.locate(source_key)), key)
        else:
            self._patiently("write", key, lambda: self.fs.cp_file(self.locate(source_key), self.locate(key)))

    def download(self, key: str, destination: Path) -> None:
        destination.parent.mkdir(parents=True, exist_ok=True)
        self._patiently("read", key, lambda: self.fs.get_file(self.locate(key), str(destination)))

    @contextlib.contextmanager
    def local_copy(self, key: str) -> Iterator[Path]:
        """A path to read the file at: the file itself on a disk, else a temporary download."""
        if self.is_local:
            yield Path(self.locate(key))
            return
        import tempfile

        with tempfile.TemporaryDirectory(prefix="mlebench-ray-") as folder:
            self.download(key, path := Path(folder, Path(key).name))
            yield path

    def delete(self, key: str) -> None:
        """Remove a file or a folder, if it is there."""
        with contextlib.suppress(FileNotFoundError):
            self._patiently("delete", key, lambda: self.fs.rm(self.locate(key), recursive=True))

    def _publish(
        self, key: str, fill: Callable[[Path], object], place: Callable[[Path, Path], object] = os.replace
    ) -> None:
        target = Path(self.locate(key))
        target.parent.mkdir(parents=True, exist_ok=True)
        # Parquet readers skip names that start with a dot.
        draft = target.with_name(f"{_DRAFT}{uuid.uuid4().hex}")
        try:
            fill(draft)
            _sync(draft)
            place(draft, target)
            _sync(target.parent)
        finally:
            draft.unlink(missing_ok=True)

    def _find(self, folder: str) -> Iterator[tuple[str, Entry]]:
        root = self.fs._strip_protocol(folder).rstrip("/") + "/"
        for name, info in self.fs.find(folder, detail=True).items():
            if name.startswith(root) and info["type"] == "file" and not name.endswith("/"):
                yield name.removeprefix(root), _remote_entry(info)

    def _patiently(self, verb: str, key: str, operation: Callable[[], Result]) -> Result:
        def attempt() -> Result:
            try:
                return operation()
            except UsageError:
                raise
            except Exception as error:  # each back end has its own exception types
                if isinstance(error, FileNotFoundError) and verb != "write":
                    raise
                cause = " ".join(str(error).split()) or type(error).__name__
                cure = (
                    "check the path and the free space"
                    if self.is_local
                    else "check the bucket and your access"
                )
                raise StoreFault(f"Cannot {verb} {self.locate(key)}: {cause}; {cure}.") from error

        return Retrying(
            retry=retry_if_exception_type(StoreFault),
            stop=stop_after_delay(self.patience_s),
            wait=wait_exponential(multiplier=0.2, max=5),
            reraise=True,
        )(attempt)


_DRAFT = ".draft-"
_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "LastModified", "created")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _walk(folder: str, prefix: str = "") -> Iterator[tuple[str, Entry]]:
    try:
        children = list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    for child in children:
        if child.is_dir(follow_symlinks=False):
            yield from _walk(child.path, f"{prefix}{child.name}/")
        elif not child.name.startswith(_DRAFT):
            with contextlib.suppress(FileNotFoundError):
                yield prefix + child.name, _local_entry(child.stat())


def _local_entry(stat: os.stat_result) -> Entry:
    # The inode tells two files apart that were written within one tick of the clock.
    return Entry(stat.st_size, f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ino}")


def _remote_entry(info: dict[str, Any]) -> Entry:
    stamp = next((info[field] for field in _VERSION_FIELDS if info.get(field)), "")
    return Entry(info["size"], f"{info['size']}-{stamp}")
