"""The writes that a command is going to make."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import PlannedWrite, Writer
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.report import Finding


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    """`main` is the write that a wait then follows, and `setup` is what has to exist before it."""

    setup: Sequence[PlannedWrite] = ()
    main: PlannedWrite
    warnings: Sequence[Finding] = ()
    diff: Diff | None = None  # what the writes themselves would change, to be checked before them
    try_main_first: bool = False  # as a server-side dry run, so that a refusal leaves no setup behind

    def apply(self, writer: Writer) -> Change:
        if self.try_main_first and writer.dry_run == "none":
            self.apply_main(Writer(writer.cluster, dry_run="server"))
        for write in self.setup:
            write.apply(writer)
        change = self.change(self.apply_main(writer))
        return replace(change, warnings=(*self.warnings, *change.warnings))

    def apply_main(self, writer: Writer) -> Obj:
        return self.main.apply(writer)

    @abstractmethod
    def change(self, written: Obj) -> Change:
        """What to wait for, given the server's answer to the main write."""
