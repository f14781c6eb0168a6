"""What one reply says that it took."""

from dataclasses import dataclass, field
from typing import Any

BYTES_PER_TOKEN = 3  # fewer than in most text, so that a guess errs towards the limit


@dataclass(frozen=True)
class TokenCounts:
    """`input` is the whole prompt, in every dialect; the cache's counts are parts of it."""

    input: int
    output: int
    cached: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # a part of `cache_write`
    web_searches: int = 0
    service: dict[str, str] = field(default_factory=dict)  # the tier or speed, which has its own price

    @classmethod
    def guessed(cls, request: bytes, reply: bytes) -> "TokenCounts":
        return cls(len(request) // BYTES_PER_TOKEN, len(reply) // BYTES_PER_TOKEN)


def tokens_of(dialect: str, reply: dict[str, Any]) -> TokenCounts | None:
    """None if the reply does not say."""
    usage = reply.get("usage")
    names = ("prompt_tokens", "completion_tokens") if dialect == "chat" else ("input_tokens", "output_tokens")
    if not isinstance(usage, dict) or not all(_is_count(usage.get(name)) for name in names):
        return None
    service = {"service_tier": reply.get("service_tier"), "speed": usage.get("speed")}
    service = {key: value for key, value in service.items() if isinstance(value, str)}
    tokens = _of_messages(usage, service) if dialect == "messages" else _of_openai(reply, *names, service)
    return tokens if tokens.input else None  # no prompt is empty, so a zero only stands in for a count


def _of_openai(
    reply: dict[str, Any], input_name: str, output_name: str, service: dict[str, Any]
) -> TokenCounts:
    usage = reply["usage"]
    whole, details = usage[input_name], usage.get(f"{input_name}_details")
    cached = min(_count(details, "cached_tokens"), whole)
    return TokenCounts(
        input=whole,
        # Some providers leave reasoning out of the output, but not out of the total or the bill.
        output=max(usage[output_name], _count(usage, "total_tokens") - whole),
        cached=cached,
        cache_write=min(_count(details, "cache_write_tokens"), whole - cached),
        web_searches=len(_of_type(reply.get("output"), "web_search_call")),
        service=service,
    )


def _of_messages(usage: dict[str, Any], service: dict[str, Any]) -> TokenCounts:
    # A compaction is billed, but is not in the top-level counts.
    parts = [usage, *_of_type(usage.get("iterations"), "compaction")]
    fresh, cached, written, output = (
        sum(_count(part, name) for part in parts)
        for name in (
            "input_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
            "output_tokens",
        )
    )
    for_an_hour = sum(_count(part.get("cache_creation"), "ephemeral_1h_input_tokens") for part in parts)
    return TokenCounts(
        input=fresh + cached + written,
        output=output,
        cached=cached,
        cache_write=written,
        cache_write_1h=min(for_an_hour, written),
        web_searches=_count(usage.get("server_tool_use"), "web_search_requests"),
        service=service,
    )


def _of_type(items: Any, kind: str) -> list[dict[str, Any]]:
    listed = items if isinstance(items, list) else []
    return [item for item in listed if isinstance(item, dict) and item.get("type") == kind]


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**40


def _count(holder: Any, name: str) -> int:
    return holder[name] if isinstance(holder, dict) and _is_count(holder.get(name)) else 0
