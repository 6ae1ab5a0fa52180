"""A log in a bundle, as the server would have given it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import IO

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import LOG_LINES, MOST_LOG_BYTES, START_OF_A_LOG
from kubectl_plugins.support.durations import format_time

_BY_THE_KUBELET = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+)(?:Z|[+-]\d\d:\d\d) ")
_OWN_TIME = re.compile(
    r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T ](?P<clock>\d\d:\d\d:\d\d)"
    r"|^[IWEF](?P<klog_month>\d\d)(?P<klog_day>\d\d) (?P<klog_clock>\d\d:\d\d:\d\d)"
    r'|"(?:ts|time)": ?(?P<seconds>\d{10})\b'
)


def ends_of(stream: IO[bytes], size: int) -> bytes:
    """Its start and its last lines, which is all that a verdict reads, with a zero byte between them."""
    start = stream.read(START_OF_A_LOG)
    if size > START_OF_A_LOG + MOST_LOG_BYTES:
        stream.seek(size - MOST_LOG_BYTES)
        end = stream.read().partition(b"\n")[2]
    else:
        end = start + stream.read()
    return start.replace(b"\0", b"") + b"\0" + b"\n".join(end.rsplit(b"\n", LOG_LINES + 1)[-LOG_LINES - 1 :])


def lines_of(ends: bytes, now: float, *, start: bool) -> Iterator[Obj]:
    """A line with no time of its own has that of the one before it."""
    time = format_time(now)
    for line in ends.partition(b"\0")[0 if start else 2].decode(errors="replace").splitlines():
        if stamp := _BY_THE_KUBELET.match(line):
            time, line = f"{stamp[1]}Z", line[stamp.end() :]
        elif own := _OWN_TIME.search(line[:200]):
            time = _as_time(own, time[:4])
        yield Obj(time=time, text=line)


def _as_time(match: re.Match[str], this_year: str) -> str:
    if match["seconds"]:
        return format_time(int(match["seconds"]))
    month, day, clock = (match[part] or match[f"klog_{part}"] for part in ("month", "day", "clock"))
    return f"{match['year'] or this_year}-{month}-{day}T{clock}Z"
