"""One admitted call: the reply is relayed as it comes, and read to its end whatever the agent does."""

import contextlib
import time

import aiohttp
from aiohttp import web

from mlebench_ray.attempt.services.gateway.admission import Call
from mlebench_ray.attempt.services.gateway.meter import Meter
from mlebench_ray.attempt.services.gateway.upstream import Upstream
from mlebench_ray.models.bodies import json_object
from mlebench_ray.models.error_replies import ErrorReply, own_error
from mlebench_ray.models.streams import StreamReader
from mlebench_ray.units import KIB, MIB

MAX_REPLY_BYTES = 128 * MIB


class Exchange:
    def __init__(self, request: web.Request, call: Call, upstream: Upstream, meter: Meter) -> None:
        self._request = request
        self._call = call
        self._upstream = upstream
        self._meter = meter
        self._is_with_provider = False
        self._status: int | None = None
        self._content = bytearray()
        self._stream: StreamReader | None = None
        self._is_whole = False
        self._is_delivered = False

    async def run(self) -> web.StreamResponse:
        began = time.monotonic()
        try:
            answer = await self._upstream.send(self._call, self._agent_listens, self._note_sending)
            self._status = answer.status
            if isinstance(answer, ErrorReply):
                self._content += answer.body
                return response_of(answer)
            async with answer:
                is_stream = answer.content_type == "text/event-stream"
                return await (self._relay_stream if is_stream else self._relay_plain)(answer)
        finally:  # also when the attempt ends first
            if self._status is not None or self._is_with_provider:
                self._record(time.monotonic() - began)

    async def _relay_plain(self, answer: aiohttp.ClientResponse) -> web.StreamResponse:
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            while len(self._content) <= MAX_REPLY_BYTES and (chunk := await answer.content.readany()):
                self._content += chunk
            self._is_whole = len(self._content) <= MAX_REPLY_BYTES
        self._content = bytearray(self._upstream.provider.masked(bytes(self._content)))
        if not self._is_whole:
            return response_of(own_error(502, "The provider's reply broke off or was too large."))
        response = web.Response(
            body=self._content, status=answer.status, headers=self._upstream.headers_of(answer)
        )
        # Sent here, so that the agent does not wait for the meter.
        with contextlib.suppress(ConnectionError):
            await response.prepare(self._request)
            await response.write_eof()
            self._is_delivered = True
        return response

    async def _relay_stream(self, answer: aiohttp.ClientResponse) -> web.StreamResponse:
        call, masked = self._call, self._upstream.provider.masked
        self._stream = stream = StreamReader(call.dialect, masked, call.hides_usage)
        response = web.StreamResponse(status=answer.status, headers=self._upstream.headers_of(answer))
        if transport := self._request.transport:
            # An agent that stops reading must not stall the stream before its count has come.
            transport.set_write_buffer_limits(high=2 * MAX_REPLY_BYTES)
        with contextlib.suppress(ConnectionError):
            await response.prepare(self._request)
        size = 0
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            while size <= MAX_REPLY_BYTES and (chunk := await answer.content.readany()):
                size += len(chunk)
                await self._write(response, stream.feed(chunk))
            self._is_whole = size <= MAX_REPLY_BYTES
        await self._write(response, stream.finish())
        if not self._is_whole and self._request.transport:
            self._request.transport.close()  # a proper end would pass half a reply off as a whole one
        return response

    async def _write(self, response: web.StreamResponse, events: bytes) -> None:
        if events and self._agent_listens():
            with contextlib.suppress(ConnectionError):
                await response.write(events)
                self._is_delivered = True

    def _agent_listens(self) -> bool:
        transport = self._request.transport
        return transport is not None and not transport.is_closing()

    def _note_sending(self, is_with_provider: bool) -> None:
        self._is_with_provider = is_with_provider

    def _record(self, seconds: float) -> None:
        if self._stream:
            reply, has_failed = self._stream.reply(), self._stream.partial.has_failed
        else:
            content = bytes(self._content)
            parsed = json_object(content)
            reply = parsed or {"text": content[: 4 * KIB].decode(errors="replace")}
            # Status 200 also comes with some providers' errors, and with a web page at a wrong URL.
            has_failed = not parsed or bool(parsed.get("error"))
        complete = None
        if self._status is None or self._status < 300:
            complete = self._is_whole and not has_failed
            self._upstream.note_reply(self._call, complete, self._is_delivered)
        self._meter.record(self._call, self._status, reply, seconds, complete)


def response_of(failure: ErrorReply) -> web.Response:
    # A redirect is no use to an agent that cannot follow it.
    status = failure.status if failure.status >= 400 else 502
    return web.Response(body=failure.body, status=status, headers=failure.headers)
