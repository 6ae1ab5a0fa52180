"""The writes of an install, and what to wait for after them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.finding import Finding, Named
from kubectl_plugins.model.plan import Plan, PlannedWrite, Results, Step, TryOut

FindOperators = Callable[[Snapshot], Iterable[tuple[str, Named]]]  # each after the name of its engine


@dataclass(frozen=True, kw_only=True)
class Installation(ABC):
    """`main` is the write that a wait then follows, and `setup` is what has to exist before it."""

    setup: Sequence[Step] = ()
    main: PlannedWrite
    warnings: Sequence[Finding] = ()
    effects: Sequence[Effect] = ()  # what its engine's controller makes of the writes
    try_main_first: bool = False
    is_changing: bool = True  # False if it is known that neither it nor its wait writes
    is_offline: bool = False

    @property
    def last_step(self) -> PlannedWrite:
        """`main`, with whatever the engine adds to it, such as explaining a refusal."""
        return self.main

    @abstractmethod
    def change(self, written: Obj) -> Change:
        """What to wait for, given the server's answer to the main write."""

    def as_plan(self, label: str) -> ChangePlan:
        last = self.last_step
        trials = [TryOut(last)] if self.try_main_first else []
        return ChangePlan(
            steps=[*trials, *self.setup, last],
            effects=self.effects,
            warnings=self.warnings,
            label=label,
            is_changing=self.is_changing,
            is_offline=self.is_offline,
            change=lambda results: self.change(results[last]),
        )


@dataclass(frozen=True, kw_only=True)
class ChangePlan(Plan):
    change: Callable[[Results], Change]
    operators: FindOperators | None = None  # those that are there already, and whose resources it may affect
    is_changing: bool = True
