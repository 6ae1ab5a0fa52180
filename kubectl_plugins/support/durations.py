"""Durations as Go and kubectl write them."""

import re
import time

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)"
_LONGEST = 2**63 / 1e9  # Go counts nanoseconds in an int64


def parse_duration(text: str) -> float:
    """Seconds in `text`, such as `1m30s`. Raises ValueError where Go would refuse it."""
    unsigned = text[1:] if text[:1] in ("+", "-") else text
    if unsigned == "0":
        return 0.0
    if not re.fullmatch(f"(?:{_PART})+", unsigned):
        raise ValueError(f'"{text}" is not a duration; write it with a unit, like 30s, 5m or 1m30s')
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, unsigned))
    if seconds > _LONGEST:
        raise ValueError(f'"{text}" is too long for a duration')
    return -seconds if text.startswith("-") else seconds


def format_duration(seconds: float) -> str:
    """Whole seconds in the form that `parse_duration` reads: `41s`, `4m12s`, `5m`, `1h`."""
    minutes, rest = divmod(max(0, int(seconds)), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def format_time(seconds_since_epoch: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds_since_epoch))
