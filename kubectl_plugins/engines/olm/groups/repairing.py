"""repair: plans what would mend a home, and carries out as much of the plan as still holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kubectl_plugins.cluster.backups import save_backup
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm.csvs import COPIED_FROM, TARGETS_ANNOTATION
from kubectl_plugins.engines.olm.groups.checking import choose_group, no_such_group
from kubectl_plugins.engines.olm.groups.drift import LEFTOVER_CLUSTER_ACCESS, Drift
from kubectl_plugins.engines.olm.groups.home import OWNER, Home, labelled, usual_queries
from kubectl_plugins.engines.olm.groups.judge import drift_of
from kubectl_plugins.engines.olm.groups.members import members_of
from kubectl_plugins.engines.olm.groups.waking import wake
from kubectl_plugins.engines.olm.kinds import CSV
from kubectl_plugins.errors import ApiError, Error
from kubectl_plugins.plans.causes import listed
from kubectl_plugins.plans.report import Finding, NotChecked, Severity

_DELETION_ORDER = (CLUSTER_ROLE_BINDING, ROLE_BINDING, CLUSTER_ROLE, ROLE, CSV)  # so that a role's proof goes last
_KINDS = {kind.name: kind for kind in _DELETION_ORDER}


@dataclass(frozen=True)
class Plan:
    namespace: str
    group: Obj
    drift: tuple[Drift, ...]
    not_checked: tuple[NotChecked, ...]
    narrowed: tuple[str, ...]  # the members that would lose cluster-wide rights
    deaf: tuple[str, ...]  # those of them whose pods are never told the targets

    @property
    def deletions(self) -> list[Obj]:
        order = list(_KINDS)
        found = _once(item for drift in self.drift for item in drift.delete)
        return sorted(found, key=lambda item: order.index(item.kind))

    @property
    def wakings(self) -> list[Obj]:
        return _once(item for drift in self.drift for item in drift.wake)

    @property
    def mended(self) -> list[Drift]:
        return [drift for drift in self.drift if drift.wake or drift.delete]

    @property
    def left(self) -> list[Finding]:
        """The problems that the plan does nothing about."""
        untouched = (drift.finding for drift in self.drift if not (drift.wake or drift.delete))
        return [finding for finding in untouched if finding.severity is not Severity.INFO]


def _once(items: Iterable[Obj]) -> list[Obj]:
    return list({(item.kind, item.namespace, item.name): item for item in items}.values())


def plan_repair(snapshot: Snapshot, name: str | None, namespace: str) -> Plan:
    group, home = choose_group(snapshot, name, namespace, or_none=True), Home(snapshot, namespace)
    members = members_of(home)
    drift = tuple(drift_of(home, members))
    if not (group or drift or home.not_checked):
        raise no_such_group(snapshot, name, namespace)
    losing = {
        d.delete[0].labels.get(OWNER) for d in drift if d.delete and d.finding.code == LEFTOVER_CLUSTER_ACCESS.code
    }
    narrowed = [member for member in members if member.name in losing]
    deaf = [member for member in narrowed if not any(map(_reads_targets, member.deployments))]
    return Plan(
        namespace, home.group, drift, home.not_checked, tuple(m.name for m in narrowed), tuple(m.name for m in deaf)
    )


def _reads_targets(deployment: Obj) -> bool:
    """Through the downward API: that one annotation in a variable, or all of them in a volume."""
    pod = str(deployment.part("spec.template.spec"))
    return TARGETS_ANNOTATION in pod or bool(re.search(r"metadata\.annotations(?!\[)", pod))


def look(cluster: Cluster, name: str | None, namespace: str) -> Plan:
    """A plan that rests on having seen everything."""
    plan = gather(cluster, lambda seen: plan_repair(seen, name, namespace), expecting=usual_queries(namespace))
    if plan.not_checked:
        unseen = listed(dict.fromkeys(f"{gap.kind}s ({gap.reason})" for gap in plan.not_checked))
        fix = "A repair has to see all of them across the cluster. Ask an administrator for those rights."
        raise Error(f"cannot tell what is safe to repair without listing {unseen}", fix=fix)
    return plan


def carry_out(plan: Plan, writer: Writer, backup: Path | None, on_saved: Callable[[Path], object]) -> None:
    """Deletes first, so that what OLM sees on waking is what it has to mend."""
    cluster = writer.cluster
    if doomed := _still_doomed(cluster, plan):
        if writer.dry_run == "none":
            on_saved(save_backup(_whole(cluster, doomed, plan.namespace), backup, f"repair-{plan.namespace}"))
        for item in doomed:
            try:
                writer.delete(_KINDS[item.kind], item, item.namespace and f"in {item.namespace}", if_unchanged=True)
            except ApiError as error:
                if error.status == 409:
                    raise _changed(item) from None
                raise
    for item in plan.wakings:
        wake(writer, item)


def _still_doomed(cluster: Cluster, plan: Plan) -> list[Obj]:
    """While the question was on the screen, someone may have widened the group again. No precondition sees that."""
    if not plan.deletions:
        return []
    fresh = {item.uid: item for item in look(cluster, None, plan.namespace).deletions}
    for item in plan.deletions:
        if item.uid not in fresh and cluster.get(_KINDS[item.kind], item.name, item.namespace).uid == item.uid:
            raise _changed(item)
    return [fresh[item.uid] for item in plan.deletions if item.uid in fresh]


def _changed(item: Obj) -> Error:
    message = f"{item.kind} {item.name}, or its group, has changed since it was listed, so it was not deleted"
    return Error(message, fix="Run the same command again.")


def _whole(cluster: Cluster, items: list[Obj], source: str) -> list[Obj]:
    """Of copies we have read only the metadata. One that is gone by now needs no saving."""

    def read(snapshot: Snapshot) -> list[Obj]:
        copies = [item for item in items if item.kind == CSV.name]
        listings = [snapshot.list(CSV, copy.namespace, labels=labelled(COPIED_FROM, source)) for copy in copies]
        if not all(listing.seen for listing in listings):
            raise Error("cannot read the copied CSVs to save them, so nothing was deleted", fix="Try again.")
        bodies = (listing.named(copy.name) for copy, listing in zip(copies, listings, strict=True))
        return [*(item for item in items if item.kind != CSV.name), *filter(None, bodies)]

    return gather(cluster, read)
