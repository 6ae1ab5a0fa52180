"""Who is told what an action does, and asked for consent."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import OnProgress, Outcome, Wait
from kubectl_plugins.cluster.writing import Write
from kubectl_plugins.model.plan import Plan

if TYPE_CHECKING:
    from kubectl_plugins.cluster.backups import Backup


class Observer:
    """Is told what an action does. This one, which the library uses, says nothing and consents to everything."""

    asks_first = False

    def planned(self, plan: Plan) -> None:
        """What the action is about to do, before any question."""

    def confirm(self, question: str, *, required: bool = True) -> None:
        """Raises Error without consent. If that isn't `required`, having nobody to ask is no obstacle."""

    def offer(self, question: str) -> bool:
        """Asks about a step that can be left out."""
        return True

    def saved(self, backup: Backup) -> None: ...

    def wrote(self, write: Write) -> None: ...

    def follow(self, wait: Wait, timeout: Timeout) -> Outcome:
        return wait.outcome(wait.run(timeout.left))

    def progress(self, timeout: Timeout) -> AbstractContextManager[OnProgress]:
        """For several waits at once, which make one report between them."""
        return nullcontext(lambda report: None)
