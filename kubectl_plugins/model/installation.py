"""The writes of an install, and what to wait for after them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import PlannedWrite
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.plan import Plan, Results, Safeguard, Step, TryOut
from kubectl_plugins.model.report import Finding


@dataclass(frozen=True, kw_only=True)
class Installation(ABC):
    """`main` is the write that a wait then follows, and `setup` is what has to exist before it."""

    setup: Sequence[Step] = ()
    main: PlannedWrite
    warnings: Sequence[Finding] = ()
    diff: Diff | None = None  # what the writes themselves would change, to be checked before them
    try_main_first: bool = False

    @property
    def last_step(self) -> PlannedWrite:
        """`main`, with whatever the engine adds to it, such as explaining a refusal."""
        return self.main

    @abstractmethod
    def change(self, written: Obj) -> Change:
        """What to wait for, given the server's answer to the main write."""

    def as_plan(self) -> ChangePlan:
        last = self.last_step
        steps: list[Step] = [Safeguard(self.diff)] if self.diff else []
        if self.try_main_first:
            steps.append(TryOut(last))
        return ChangePlan(
            steps=[*steps, *self.setup, last], warnings=self.warnings, change=lambda results: self.change(results[last])
        )


@dataclass(frozen=True, kw_only=True)
class ChangePlan(Plan):
    change: Callable[[Results], Change]
