"""Who is told what an action does, and asked for consent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import OnProgress, Outcome, Wait
from kubectl_plugins.cluster.writing import Write
from kubectl_plugins.model.consent import Finalizers
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.errors import Error

if TYPE_CHECKING:
    from kubectl_plugins.cluster.backups import Backup


class Observer:
    """Is told what an action does. This one, which the library uses, says nothing and answers yes."""

    asks_first = False

    def __init__(self, on_progress: OnProgress | None = None) -> None:
        self._on_progress = on_progress

    def planned(self, plan: Plan) -> None:
        """What the action is about to do, before any question."""

    def confirm(self, question: str, *, required: bool = True) -> None:
        """Raises Error without consent. If that isn't `required`, having nobody to ask is no obstacle."""

    def offer(self, question: str) -> bool:
        """Asks about a step that can be left out."""
        return True

    def choose_finalizers(self, finding: Finding) -> Finalizers | None:
        """None if there is nobody to ask."""
        return None

    def saved(self, backup: Backup) -> None: ...

    def not_saved(self, why: Error) -> None: ...

    def wrote(self, write: Write) -> None: ...

    def rolling_back(self, failed: Report) -> None: ...

    def follow(self, wait: Wait, timeout: Timeout) -> Outcome:
        return wait.outcome(wait.run(timeout.left, self._on_progress))
