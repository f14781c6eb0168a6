"""Reads a streamed reply event by event, and puts it together in the shape of a plain one."""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

from mlebench_ray.attempt.services.gateway.admission import Call

_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_TEXTS = (
    "content",
    "reasoning",
    "reasoning_content",
    "refusal",
    "arguments",
    "text",
    "thinking",
    "partial_json",
)


def json_object(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content, parse_constant=lambda _: None)  # NaN has no place in a transcript
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class StreamReader:
    def __init__(self, call: Call, masked: Callable[[bytes], bytes]) -> None:
        self.has_failed = False  # the provider ended it with an error
        takers = {"chat": self._chat, "responses": self._responses, "messages": self._messages}
        self._take = takers[call.dialect]
        self._hides_usage = call.hides_usage
        self._masked = masked
        self._held = bytearray()
        self._reply: dict[str, Any] = {}
        self._has_finished = False
        self._is_counted = False

    def feed(self, chunk: bytes) -> bytes:
        """The whole events so far that are for the agent. No client can use half of one."""
        searched = max(len(self._held) - 3, 0)
        self._held += chunk
        ends = [match.end() for match in _END_OF_EVENT.finditer(self._held, searched)]
        events = [
            self._masked(bytes(self._held[start:end])) for start, end in zip([0, *ends], ends, strict=False)
        ]
        del self._held[: ends[-1] if ends else 0]
        return b"".join(event for event in events if self._read(event))

    def finish(self) -> bytes:
        rest, self._held = self._masked(bytes(self._held)), bytearray()
        return rest if self._read(rest) else b""

    def reply(self) -> dict[str, Any]:
        """It has `usage` only if the stream came as far as the final count."""
        reply = {key: value for key, value in self._reply.items() if key != "usage" or self._is_counted}
        with contextlib.suppress(RecursionError):  # it repeats a request that nests very deeply
            return _joined(reply)
        return reply

    def _read(self, event: bytes) -> bool:
        data = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        if not (found := json_object(data)):
            return True
        if found.get("error") or found.get("type") in ("error", "response.failed"):
            self.has_failed = True
            self._reply["error"] = found.get("error") or found.get("message")
        try:
            self._take(found)
        except (AttributeError, KeyError, TypeError):  # an event of another shape is still the agent's
            return True
        return not (self._hides_usage and found.get("usage") and not found.get("choices"))

    def _chat(self, chunk: dict[str, Any]) -> None:
        choices = chunk.get("choices") or []
        self._reply |= {key: value for key, value in chunk.items() if value and key != "choices"}
        self._has_finished |= any(choice.get("finish_reason") for choice in choices)
        # Some servers send a running total with every chunk, and some a blank choice with the last.
        if chunk.get("usage") and (self._has_finished or not choices):
            self._is_counted = True
        for choice in choices:
            whole = _at_index(self._reply.setdefault("choices", []), choice.get("index", 0))
            _merge(whole, {"message": choice.get("delta"), "finish_reason": choice.get("finish_reason")})

    def _responses(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            closing = event["response"]
            self._reply = closing | {"output": closing.get("output") or self._reply.get("output", [])}
            self._is_counted = True
        elif kind == "response.output_item.done":
            self._reply.setdefault("output", []).append(event["item"])
        elif kind.endswith(".delta"):
            _merge(self._reply, {"text": event["delta"]})

    def _messages(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind == "message_start":
            self._reply = event["message"] | {"content": []}
        elif kind == "content_block_start":
            _merge(_at_index(self._reply["content"], event["index"]), event["content_block"])
        elif kind == "content_block_delta":
            _merge(_at_index(self._reply["content"], event["index"]), event["delta"] | {"type": None})
        elif kind == "message_delta":
            totals = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
            self._reply["usage"] = (self._reply.get("usage") or {}) | totals
            self._is_counted = self._is_counted or "output_tokens" in totals
            self._reply |= event["delta"]


class _Pieces(list[str]):
    """A text that is still growing. Joined at the end, since adding to a string takes quadratic time."""


def _at_index(items: list[dict[str, Any]], index: int) -> dict[str, Any]:
    for item in reversed(items):
        if item["index"] == index:
            return item
    items.append({"index": index})
    return items[-1]


def _merge(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    for key, value in delta.items():
        if isinstance(value, str) and key in _TEXTS:
            whole.setdefault(key, _Pieces()).append(value)
        elif isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif key == "tool_calls":
            for call in value or []:
                _merge(_at_index(whole.setdefault(key, []), call.get("index", 0)), call)
        elif value is not None:
            whole[key] = value


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(map(str, value))
    if isinstance(value, list):
        return [_joined(item) for item in value]
    return {key: _joined(item) for key, item in value.items()} if isinstance(value, dict) else value
