"""What the user asked of op-dev, and how op-dev answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

SAMPLES = "config/samples"
ResyncMode = Literal["auto", "all", "defer", "skip"]


@dataclass(frozen=True)
class Settings:
    root: Path
    programs_root: Path | None = None  # where its bin and .venv are, if not in `root`
    type: str | None = None
    command: Sequence[str] = ()
    arguments: Sequence[str] = ()
    build: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    reload: bool = True
    ignore: Sequence[str] = ()
    watch_paths: Sequence[Path] = ()
    poll: bool = False
    debounce: float = 0.05
    grace: float = 10.0
    connection: Mapping[str, Any] = field(default_factory=dict, repr=False)  # keywords for `connect`
    all_namespaces: bool = False
    sandbox: bool = False
    apply_crds: bool = False
    take_over: bool = False
    named_copy: str = ""  # NAMESPACE/NAME of the Deployment to take over
    allow_second_copy: bool = False
    webhooks: bool | None = False  # None has them on in a sandbox, if the operator is sure to serve them
    enforce_rbac: bool = False
    samples: Path | None = None  # a file or a folder
    debug: int | None = None  # the port, where 0 means the debugger's usual one
    yes: bool = False
    resync: ResyncMode = "auto"
    how_to_save: str = ""  # said after the first start

    def argument(self, flag: str) -> str | None:
        """The last value that `--args` gives the operator's flag, written with one dash or two."""
        found = None
        for word, following in zip(self.arguments, [*self.arguments[1:], ""], strict=False):
            name, equals, value = word.partition("=")
            if name in (f"-{flag}", f"--{flag}"):
                found = value if equals else following
        return found


class Narrator(Protocol):
    def note(self, message: str) -> None: ...
    def action(self, message: str) -> None: ...
    def success(self, message: str) -> None: ...
    def warning(self, message: str, fix: str = "") -> None: ...
    def failure(self, message: str, fix: str = "") -> None: ...

    def ask(self, question: str) -> bool | None:
        """None if there is nobody to ask."""
