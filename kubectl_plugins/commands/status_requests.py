"""What op-status can be asked: a request for each mode. A flag goes with a mode if it is a field of its request."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import click

_TABLES_AND_DOCUMENTS = ("json", "yaml", "wide", "name")
FORMATS = (*_TABLES_AND_DOCUMENTS, "junit", "prometheus")


@dataclass(kw_only=True)
class Request:
    formats: ClassVar[Sequence[str]] = FORMATS

    name: str | None
    all_namespaces: bool
    engine: str | None
    all_components: bool
    version: str | None
    health_rules: str | None
    no_probe: bool
    output: str | None
    no_headers: bool
    timeout: float
    grace: float
    stable_for: float
    fail_fast: bool

    @property
    def scope(self) -> dict[str, Any]:
        """As keywords of the library's `status`."""
        return {key: getattr(self, key) for key in ("all_namespaces", "engine", "all_components", "version")}


@dataclass(kw_only=True)
class FleetRequest(Request):
    """A mode that many clusters can be asked in."""

    contexts: str | None
    all_contexts: bool
    expect: str | None
    nodes: bool

    @property
    def scope(self) -> dict[str, Any]:
        return super().scope | ({"nodes": True} if self.nodes else {})

    @property
    def patterns(self) -> list[str]:
        if self.contexts is not None:
            return [pattern.strip() for pattern in self.contexts.split(",")]
        return ["*"] if self.all_contexts else []

    @property
    def is_for_a_fleet(self) -> bool:
        return bool(self.patterns) or self.expect is not None or self.output == "prometheus"


@dataclass(kw_only=True)
class Look(FleetRequest):
    dumps: Sequence[str]
    dump: str | None
    with_logs: bool


@dataclass(kw_only=True)
class ListOperands(Look):
    formats = (*_TABLES_AND_DOCUMENTS, "junit")


@dataclass(kw_only=True)
class WaitRequest(FleetRequest):
    dump: str | None
    with_logs: bool


@dataclass(kw_only=True)
class WatchRequest(FleetRequest):
    formats = _TABLES_AND_DOCUMENTS


@dataclass(kw_only=True)
class Serve(FleetRequest):
    formats = ()

    serve_metrics: tuple[str, int]


@dataclass(kw_only=True)
class Observe(Request):
    formats = (*_TABLES_AND_DOCUMENTS, "junit")

    observe: float
    dump: str | None
    with_logs: bool


@dataclass(kw_only=True)
class ExportRequest(Request):
    formats = _TABLES_AND_DOCUMENTS

    dumps: Sequence[str]
    show_secrets: bool


_MODES: Mapping[str, type[Request]] = {
    "export": ExportRequest,
    "serve_metrics": Serve,
    "observe": Observe,
    "operands": ListOperands,
    "wait": WaitRequest,
    "watch": WatchRequest,
}
_SOURCES = ("contexts", "all_contexts", "dumps")


def request_of(flags: Mapping[str, Any]) -> Request:
    given = [flag for flag, value in flags.items() if value not in (None, False, ())]
    switch = next((flag for flag in _MODES if flag in given), "")
    mode = _MODES.get(switch, Look)
    own = [field.name for field in fields(mode)]
    for flag in (flag for flag in given if flag not in (switch, *own)):
        if switch:
            raise _conflict(switch, flag)
        needed = next(name for name, other in _MODES.items() if flag in (field.name for field in fields(other)))
        raise click.UsageError(f"{_spelt(flag)} needs {_spelt(needed)}")
    if "with_logs" in given and "dump" not in given:
        raise click.UsageError("--with-logs needs --dump")
    if switch == "operands" and "nodes" in given:
        raise _conflict(switch, "nodes")
    if (output := flags["output"]) and output not in mode.formats:
        raise _conflict(switch, f"-o {output}")
    if len(sources := [flag for flag in _SOURCES if flag in given]) > 1:
        raise _conflict(*sources[:2])
    request = mode(**{flag: flags[flag] for flag in own})
    if isinstance(request, FleetRequest) and request.is_for_a_fleet and "dump" in given:
        raise _conflict(next((flag for flag in (*_SOURCES[:2], "expect") if flag in given), "-o prometheus"), "dump")
    return request


def _conflict(first: str, second: str) -> click.UsageError:
    return click.UsageError(f"{_spelt(first)} and {_spelt(second)} don't go together")


def _spelt(flag: str) -> str:
    return flag if flag.startswith("-") else "-f" if flag == "dumps" else f"--{flag.replace('_', '-')}"
