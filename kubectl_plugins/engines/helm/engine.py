"""Helm's releases, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import UNINSTALLING
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, StatusOptions
from kubectl_plugins.engines.helm.api import NAME, newest, revisions, storage_of
from kubectl_plugins.health.gitops.commands import set_off_by
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser, as_crd_users
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.marks import InstallName


class HelmEngine(Engine[Discovered]):
    name = NAME
    title = "Helm"
    infers = True

    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Discovered]:
        found = discover_operators(snapshot, namespace).operators(releases=True)
        if found:
            revisions(snapshot, namespace)  # one list, from which each verdict then takes its part
        return found

    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Discovered]:
        return releases_named(snapshot, name, namespace)

    def judge(self, snapshot: Snapshot, operator: Discovered, now: float, options: StatusOptions) -> Report:
        from kubectl_plugins.engines.helm.status import judge_release

        return judge_release(snapshot, operator, now, options)

    def gated(self, snapshot: Snapshot, finding: Finding) -> Finding:
        for kind, ref, is_edited in set_off_by(snapshot.origin, finding.fix):
            from kubectl_plugins.engines.helm.reconciling import unless_reconciling_loses_data

            finding = unless_reconciling_loses_data(snapshot, finding, kind, ref, is_edited=is_edited)
        return finding

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        return as_crd_users(discover_operators(snapshot, namespace).operators(releases=True))

    def installs(self, snapshot: Snapshot) -> set[InstallName]:
        recorded = (
            revision for revision in revisions(snapshot, None) if revision.labels.get("status") != "uninstalled"
        )
        running = (group for group in discover_operators(snapshot, None).groups if group.is_release)
        return {
            *(InstallName(revision.namespace, revision.labels.get("name", "")) for revision in recorded),
            *(InstallName(release.namespace, release.name) for release in running),
        }


def releases_named(snapshot: Snapshot, name: str, namespace: str | None, *, any_kind: bool = False) -> list[Discovered]:
    """Unless `any_kind` will do, a release that is known to be an ordinary application doesn't answer."""
    discovery, stored = discover_operators(snapshot, namespace), revisions(snapshot, namespace)
    found = {group.namespace: group for group in discovery.groups if group.is_release and group.name == name}
    chosen = {
        place: release for place, release in found.items() if release.ties or any_kind or not discovery.is_complete
    }
    for place in {revision.namespace for revision in stored if revision.labels.get("name") == name} - found.keys():
        # With no workload here yet, only its state or its other namespaces can tell.
        latest = newest((revision for revision in stored if revision.namespace == place), name)
        status = "uninstalling" if UNINSTALLING in latest.annotations else latest.labels.get("status")
        if any(storage_of(snapshot, release) == place for release in found.values()):
            continue  # Flux's record of one that we have found
        elsewhere = discover_operators(snapshot, None).release(name, place) if namespace else None
        is_wanted = any_kind or status == "uninstalling" or (elsewhere.ties if elsewhere else status != "deployed")
        if not (is_wanted or elsewhere):
            is_wanted = _has_crds(snapshot, latest)
        if is_wanted and (elsewhere or status != "uninstalled"):
            chosen[place] = elsewhere or Discovered(name, place, is_release=True)
    return list(chosen.values())


def _has_crds(snapshot: Snapshot, revision: Obj) -> bool:
    from kubectl_plugins.engines.helm.record import read_record

    record = read_record(snapshot, revision.namespace, revision.labels.get("name", ""), revision).first
    return any(item.kind == CRD.name for item in (*record.parts("objects"), *record.parts("crds")))


ENGINE = HelmEngine()
