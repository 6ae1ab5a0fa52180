"""The advice to roll a release back. That deletes and overwrites objects as an upgrade does. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import newest, number_of, revisions
from kubectl_plugins.engines.helm.effects import dropped, replaced_hooks, updated
from kubectl_plugins.engines.helm.record import ReadWhole, objects_in, read_record
from kubectl_plugins.engines.helm.updates import Manifests
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.safety.gate import unless_it_loses_data


def unless_rollback_loses_data(
    snapshot: Snapshot, finding: Finding, release: Ref, storage: str, revision: int
) -> Finding:
    """`finding` has the rollback to that revision as its fix."""
    name, namespace = release.name, release.namespace
    latest = newest(revisions(snapshot, storage), name)
    present, goal = (
        snapshot.probe(ReadWhole(namespace=storage, release=name, revision=number, state=latest.resource_version)).first
        for number in (number_of(latest), revision)
    )
    if snapshot.missing:
        return finding
    old, new = (objects_in(record.text("manifest"), "the release") for record in (present, goal))
    if not (present and goal) and revision != number_of(latest):
        # A dump has only the names of the newest revision's objects, so any of them may be dropped.
        old, new = read_record(snapshot, storage, name, latest).first.parts("objects"), []
    manifests = Manifests(old, new, namespace, is_server_side=False)
    effects = [
        *dropped(snapshot, release, manifests),
        *updated(snapshot, release, manifests),
        *replaced_hooks(snapshot, release, present, goal, {"pre-rollback", "post-rollback"}),
    ]
    instead = (
        "Don't use helm rollback, since {loss}. Remove the cause, and install the chart with op-install, "
        "which keeps or saves what is at stake."
    )
    return unless_it_loses_data(snapshot, finding, effects, instead)
