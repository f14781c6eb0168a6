"""The server behind `localhost:5000`. It says valid or invalid, and never more."""

import asyncio
import contextlib
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import IO

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from mlebench_ray.attempt.artifacts.collect import MAX_SUBMISSION_BYTES
from mlebench_ray.attempt.services.pacing import Pace, TokenBucket
from mlebench_ray.attempt.services.serving import serving, web_server
from mlebench_ray.units import KIB, MIB, format_size

BURST_CALLS = 60
CALLS_PER_S = 1  # once the burst is spent
MAX_FORM_FIELDS = 16
UPLOAD_STALL_S = 60

VALID = "Submission is valid."
UNAVAILABLE = "The validator is unavailable, which says nothing about the submission. Try again shortly."
TOO_OFTEN = "Too many calls, so the submission was not checked. Wait a second and try again."
NO_FILE = "Nothing was checked. Post the submission as the multipart form field 'file'."


class Validator:
    def __init__(
        self, validate: Callable[[Path], str | None], folder: Path, max_bytes: int = MAX_SUBMISSION_BYTES
    ) -> None:
        self.calls = 0
        self.refusals = 0
        self.faults = 0
        self._validate = validate
        self._folder = folder
        self._max_bytes = max_bytes
        self._one_at_a_time = asyncio.Lock()
        self._bucket = TokenBucket(BURST_CALLS, CALLS_PER_S)
        self._pace = Pace()

    def serving(self) -> contextlib.AbstractContextManager[Path]:
        """Gives the Unix socket that it listens on."""
        app = web.Application()
        app.add_routes([web.get("/health", _health), web.post("/validate", self._handle)])
        return serving(
            self._folder / "validator.sock", lambda listener: web_server(app, listener, self._pace)
        )

    def notes(self) -> list[str]:
        counts = {"refused for coming too fast": self.refusals, "that failed on our side": self.faults}
        notes = [f"Validator calls {what}: {count}." for what, count in counts.items() if count]
        return notes + self._pace.notes("validator")

    async def _handle(self, request: web.Request) -> web.Response:
        if self._bucket.left() < 1:
            self.refusals += 1
            await self._pace.before_refusal()
            return _reply(TOO_OFTEN, 429, {"Retry-After": "1"})
        self._bucket.spend(1)
        self.calls += 1
        async with self._one_at_a_time:
            try:
                with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".csv") as upload:
                    if (refusal := await self._receive(request, upload)) is not None:
                        return refusal
                    reason = await self._judge(Path(upload.name))
            except Exception:  # its text could hold something of the answers
                self.faults += 1
                return _reply(UNAVAILABLE, 503)
        return _reply(VALID if reason is None else f"Submission invalid! {reason}")

    async def _receive(self, request: web.Request, upload: IO[bytes]) -> web.Response | None:
        """Write the form's file to `upload`, or give the refusal."""
        too_large = _reply(
            f"Submission invalid! It is over the limit of {format_size(self._max_bytes)}.", 413
        )
        if (request.content_length or 0) > self._max_bytes + MIB:
            return too_large
        if request.content_type != "multipart/form-data":
            return _reply(NO_FILE, 400)
        received = 0
        with contextlib.suppress(
            ValueError, AssertionError, HttpProcessingError, ConnectionError, TimeoutError
        ):
            form = await request.multipart()
            for _ in range(MAX_FORM_FIELDS):
                part = await asyncio.wait_for(form.next(), UPLOAD_STALL_S)
                if not isinstance(part, BodyPartReader):
                    break
                while not part.at_eof():
                    chunk = await asyncio.wait_for(part.read_chunk(256 * KIB), UPLOAD_STALL_S)
                    received += len(chunk)
                    if received > self._max_bytes:
                        return too_large
                    if part.name == "file":
                        upload.write(chunk)
                if part.name == "file":
                    upload.flush()
                    return None
        return _reply(NO_FILE, 400)

    async def _judge(self, path: Path) -> str | None:
        """In a thread that nobody joins, so that the attempt's end never waits for a grader."""
        verdict: Future[str | None] = Future()
        verdict.set_running_or_notify_cancel()

        def judge() -> None:
            try:
                verdict.set_result(self._validate(path))
            except Exception as error:
                verdict.set_exception(error)

        threading.Thread(target=judge, daemon=True).start()
        return await asyncio.wrap_future(verdict)


async def _health(_: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


def _reply(result: str, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"result": result}, status=status, headers=headers)
