"""HTTP with time-outs and bounded retries, and downloads that resume."""

import contextlib
import email.utils
import json
import re
import shutil
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import requests

from mlebench_ray.datasets.options import PrepareProgress, Report
from mlebench_ray.errors import MlebenchError, NodeFault
from mlebench_ray.units import KIB, format_duration, format_size

Result = TypeVar("Result")

TIMEOUT_S = (10, 60)  # to connect, and between two bytes
MAX_TRIES = 5  # in a row without getting further
FIRST_PAUSE_S = 0.5
MAX_RETRY_AFTER_S = 600.0
BLOCK_BYTES = 64 * KIB


class Unreachable(MlebenchError):
    """The service keeps failing, or wants a longer pause than we make."""


class Transient(Exception):
    """Worth another try. Its text never holds a URL, which may be signed."""

    def __init__(self, cause: str, retry_after_s: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


def raise_if_transient(status: int, reply: requests.Response) -> None:
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500:
        raise Transient(f"HTTP {status}", _seconds(reply.headers.get("Retry-After")))


def with_retries(
    service: str, operation: Callable[[], Result], report: Report, reached: Callable[[], int] = lambda: 0
) -> Result:
    """`reached` says how far the work has come; a try that got further than any before is not counted."""
    failures, furthest = 0, reached()
    while True:
        try:
            return operation()
        except Transient as error:
            cause, pause = str(error), error.retry_after_s
        except requests.Timeout:
            cause, pause = "no answer in time", None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            cause, pause = "no connection", None
        except requests.RequestException as error:
            raise Unreachable(f"Cannot ask {service}: {type(error).__name__}; check its address.") from None
        failures = 0 if reached() > furthest else failures + 1
        furthest = max(furthest, reached())
        if pause is not None and pause > MAX_RETRY_AFTER_S:
            raise Unreachable(
                f"{service} asks for a pause of {format_duration(pause)}; run this again after it."
            )
        if failures >= MAX_TRIES:
            raise Unreachable(
                f"{service} failed {MAX_TRIES} times ({cause}); check the network and run this again."
            )
        if pause:
            report(PrepareProgress(f"waiting {format_duration(pause)}, as {service} asks"))
        time.sleep(FIRST_PAUSE_S * 2 ** max(0, failures - 1) if pause is None else pause)


def download(
    service: str, locate: Callable[[], str], target: Path, report: Report, max_bytes: int | None = None
) -> None:
    """Fetch under a temporary name, which a later call resumes. `locate` gives a fresh URL for each try."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = _Partial(target, max_bytes)
    with_retries(service, lambda: partial.continue_from(locate(), report), report, lambda: partial.size)
    partial.path.rename(target)
    partial.discard()


class _Partial:
    def __init__(self, target: Path, max_bytes: int | None) -> None:
        self.path = target.with_name(f"{target.name}.partial")
        self._origin = target.with_name(f"{target.name}.origin.json")
        self._name = target.name
        self._max_bytes = max_bytes

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._origin.unlink(missing_ok=True)

    def continue_from(self, url: str, report: Report) -> None:
        version, total = self._read_origin()
        headers = {"Accept-Encoding": "identity"}
        if version and self.size:
            if self.size == total:
                return
            headers |= {"Range": f"bytes={self.size}-", "If-Range": version}
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as reply:
            raise_if_transient(reply.status_code, reply)
            if reply.status_code == HTTPStatus.OK:
                total = self._start(reply)
            elif reply.status_code not in (
                HTTPStatus.PARTIAL_CONTENT,
                HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
            ):
                raise MlebenchError(
                    f"The download of {self._name} got HTTP {reply.status_code}; try again later."
                )
            elif not self._is_continued_by(reply, version, total):
                self.discard()
                raise Transient("the file changed", retry_after_s=0)
            self._check_limit(total or 0)
            self._check_disk_space(total)
            with self.path.open("ab") as file:
                for block in reply.iter_content(BLOCK_BYTES):
                    file.write(block)
                    self._check_limit(file.tell())
                    report(PrepareProgress("downloading", file.tell(), total))
        if total is not None and self.size != total:
            raise Transient("the download was cut short")

    def _start(self, reply: requests.Response) -> int | None:
        self.discard()
        length = "" if "Content-Encoding" in reply.headers else reply.headers.get("Content-Length", "")
        total = int(length) if length.isdecimal() else None
        self._origin.write_text(json.dumps([_version_of(reply) if total else None, total]))
        return total

    def _is_continued_by(self, reply: requests.Response, version: str | None, total: int | None) -> bool:
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
        is_same = _version_of(reply) in (version, None)
        return span is not None and is_same and (int(span[1]), int(span[2])) == (self.size, total)

    def _check_limit(self, size: int) -> None:
        if self._max_bytes is not None and size > self._max_bytes:
            self.discard()
            raise MlebenchError(f"{self._name} is over the limit of {format_size(self._max_bytes)}.")

    def _check_disk_space(self, total: int | None) -> None:
        free = shutil.disk_usage(self.path.parent).free
        if total is not None and total - self.size > free:
            raise NodeFault(
                f"{self._name} needs {format_size(total - self.size)}, and {self.path.parent} has "
                f"{format_size(free)} free; make room."
            )

    def _read_origin(self) -> tuple[str | None, int | None]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            version, total = json.loads(self._origin.read_text())
            return version, total
        return None, None


def _version_of(reply: requests.Response) -> str | None:
    tag = reply.headers.get("ETag")
    return tag if tag and not tag.startswith("W/") else reply.headers.get("Last-Modified")


def _seconds(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds or a date."""
    if not retry_after:
        return None
    if retry_after.strip().isdecimal():
        return float(retry_after)
    try:
        return max(0.0, email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return None
