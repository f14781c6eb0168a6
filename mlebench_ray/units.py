"""Durations and sizes as people write them."""

import re

from mlebench_ray.errors import UsageError

KIB, MIB, GIB, TIB = (1024**power for power in range(1, 5))

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_BYTES = {"t": TIB, "g": GIB, "m": MIB, "k": KIB}
# Few enough digits that no product overflows.
_NUMBER = r"(\d{1,18}(?:\.\d+)?|\.\d+)"


def _compact(value: str | float) -> str:
    """Drops the spaces around units, but keeps `1 5` from becoming 15."""
    return re.sub(r"\s*([a-z])\s*", r"\1", " ".join(str(value).lower().split()))


def parse_duration(value: str | float) -> float:
    """Seconds in `90s`, `30m` or `1h30m`. A bare number is seconds."""
    text = _compact(value)
    if re.fullmatch(_NUMBER, text):
        text += "s"
    if re.fullmatch(f"({_NUMBER}[dhms])+", text):
        parts = re.findall(f"{_NUMBER}([dhms])", text)
        if seconds := sum(float(number) * _SECONDS[unit] for number, unit in parts):
            return seconds
    raise UsageError(f"{value!r} is not a duration above zero; write it like 90s, 30m or 24h.")


def parse_size(value: str | float) -> int:
    """Bytes in `512M`, `16GB` or `16GiB`; every unit is a power of 1024. A bare number is bytes."""
    match = re.fullmatch(f"{_NUMBER}(?:([kmgt])i?)?b?", _compact(value))
    if match and (size := int(float(match[1]) * _BYTES.get(match[2], 1))):
        return size
    raise UsageError(f"{value!r} is not a size above zero; write it like 512M or 16G.")


def format_duration(seconds: float) -> str:
    """The two largest units, like `2h5m`."""
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m")] if hours else [(minutes, "m"), (rest, "s")]
    return "".join(f"{count}{unit}" for count, unit in parts if count)


def format_size(size: float) -> str:
    for unit, factor in _BYTES.items():
        if size >= factor:
            return f"{round(size / factor, 1):g}{unit.upper()}iB"
    return f"{size:.0f}B"
