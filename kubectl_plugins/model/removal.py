"""What an uninstall will delete, and in which order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.wording import listed


@dataclass(frozen=True, kw_only=True)
class UninstallOptions:
    name: str
    namespace: str
    delete_operands: bool = False
    delete_crds: bool = False
    delete_group: bool = False
    consent: Consent = Consent()  # noqa: RUF009
    engine: str | None = None  # if the user named one
    chosen: Collection[str] = ()  # by uid, what an interrupted run has shown to be the operator's
    seconds_for_operands: float | None = None  # or else all the time that is left

    @property
    def force(self) -> bool:
        return self.consent.force


@dataclass(frozen=True, kw_only=True)
class Removal(Plan):
    """What names the operator goes last, so that a second run finds the rest."""

    name: str
    namespace: str
    engine: str
    stragglers: Callable[[Snapshot], list[Deletion]] | None = None  # what its engine has made since; may raise Refused
    to_install_again: Sequence[Obj] = ()  # the manifests, where its engine has no export
    is_installing: bool = False  # so its engine may go on for a moment


# `plan_uninstall` in an engine's `uninstall` module. It gives None if no operator of the engine answers to the name.
Uninstaller = Callable[[Snapshot, UninstallOptions], Removal | None]


def census(crd_name: str, resources: Iterable[Obj]) -> str:
    """Such as `3 widgets.example.com in team-a, team-b`."""
    namespaces = [resource.namespace for resource in resources]
    where = listed(sorted(set(namespaces) - {""}), 4)
    return f"{len(namespaces)} {crd_name}" + (f" in {where}" if where else "")
