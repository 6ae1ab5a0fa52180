"""A rollback, as advice and as a write. It deletes and overwrites objects as an upgrade does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.helm_records import (
    decode_release,
    encode_release,
    is_helm_record,
    number_of,
    record_to_restore,
)
from kubectl_plugins.cluster.kinds import SECRET, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.helm.api import KEEPS_HISTORY, RELEASE, newest, release_object, revisions
from kubectl_plugins.engines.helm.effects import dropped, of_hooks, updated
from kubectl_plugins.engines.helm.program import Program
from kubectl_plugins.engines.helm.record import ReadWhole, objects_in, read_record, read_whole
from kubectl_plugins.engines.helm.updates import ReleaseObjects
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.model.effects import Creation, Effect
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.plan import RunProgram, Step
from kubectl_plugins.safety.gate import unless_it_loses_data
from kubectl_plugins.safety.repeats import run_again
from kubectl_plugins.support.errors import Cancelled, Error
from kubectl_plugins.support.quoting import NO_COMMAND
from kubectl_plugins.support.yaml_writing import to_yaml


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
    try:
        manifests = ReleaseObjects(old, new, namespace, finding.fix.has_flag("--force-conflicts"), is_rollback=True)
        effects = _effects(snapshot, release, manifests, present, goal)
    except Cancelled:
        raise
    except Error as error:  # discovery is down, which must not cost the whole report
        return replace(finding, advice=f"Whether a rollback is safe cannot be told: {error.message}", fix=NO_COMMAND)
    instead = (
        "Don't roll it back, since {loss}. Remove the cause, and install the chart with op-install, "
        "which keeps or saves what is at stake."
    )
    return unless_it_loses_data(snapshot, finding, effects, instead)


def effects_of_rollback(snapshot: Snapshot, release: Ref, present: Obj, goal: Obj, helm: int = 4) -> list[Effect]:
    """`helm` is the major version of the one that will run."""
    old, new = (objects_in(record.text("manifest"), "the release") for record in (present, goal))
    manifests = ReleaseObjects(old, new, release.namespace, _is_server_side(goal, helm), is_rollback=True)
    return _effects(snapshot, release, manifests, present, goal)


def run_rollback(cluster: Cluster, release: Ref, goal: Obj) -> None:
    helm = Program(cluster, release.namespace)
    helm.hide(goal.part("config"))
    flags = [KEEPS_HISTORY, "--force-conflicts"] if _is_server_side(goal, helm.major) else [KEEPS_HISTORY]
    helm.run("rollback", release.name, str(goal.number("version")), *helm.time_limit, *flags)


def _is_server_side(record: Obj, helm: int) -> bool:
    return helm >= 4 and record.get("apply_method") == "ssa"


def _effects(snapshot: Snapshot, release: Ref, manifests: ReleaseObjects, present: Obj, goal: Obj) -> list[Effect]:
    effects = [
        *dropped(snapshot, release, manifests),
        *updated(snapshot, release, manifests),
        *of_hooks(snapshot, release, present, goal, "rollback", is_server_side=manifests.is_server_side),
    ]
    return [*effects, *run_again(effects)]


def plan_comeback(snapshot: Snapshot, saved: Sequence[Obj]) -> tuple[list[Obj], list[Step]]:
    """The objects of a backup that are to be restored, and the step that then installs the release that they record."""
    if not (goal := record_to_restore(saved)):
        return list(saved), []
    saved = [_with_grown_claims(snapshot, item) if item is goal else item for item in saved]
    release = Ref(RELEASE.name, goal.labels.get("name", ""), goal.namespace)
    live, last = revisions(snapshot, release.namespace), max(filter(is_helm_record, saved), key=number_of)
    present, wanted = (decode_release(record.text("data.release")) for record in (last, goal))
    if latest := newest(live, release.name):
        present = read_whole(snapshot, release.namespace, release.name, latest).first
        if not (present or snapshot.missing):
            message = (
                f"the record of release {release.name} cannot be read, so we can't tell what a rollback would delete"
            )
            raise Refused(CANNOT_CHECK.at(latest, message, advice="Try again."))
        if present and present.text("info.first_deployed") != wanted.text("info.first_deployed"):
            message = f"release {release.name} has been installed anew, so nothing was restored"
            uninstall = snapshot.origin.plugin("op-uninstall", release.name, namespace=release.namespace)
            raise Error(message, fix=f"To have the saved one in its place, first run: {uninstall}")
    stored = snapshot.list(SECRET, release.namespace, metadata_only=True)
    missing = [item for item in saved if not (is_helm_record(item) and stored.named(item.name))]
    if number_of(latest) > number_of(last) and latest.labels.get("status") == "deployed":
        return missing, []
    effects = effects_of_rollback(snapshot, release, present, wanted)
    return missing, [_Rollback(release, wanted, effects)]


def _with_grown_claims(snapshot: Snapshot, record: Obj) -> Obj:
    """A claim that has stayed may have been expanded by hand, and Helm would fail to shrink it."""
    release = decode_release(record.text("data.release"))

    def grown(document: str) -> str:
        items = objects_in(document, "the release") if VOLUME_CLAIM.name in document else []
        if [item.kind for item in items] != [VOLUME_CLAIM.name]:
            return document
        live = snapshot.list(VOLUME_CLAIM, items[0].namespace or record.namespace, name=items[0].name).first
        sized = apply_merge_patch(items[0], {"spec": {"resources": live.part("spec.resources")}})
        return to_yaml(sized) if live and sized != items[0] else document

    manifest = "\n---\n".join(map(grown, release.text("manifest").split("\n---\n")))
    if manifest == release.text("manifest"):
        return record
    return Obj(record, data={"release": encode_release(Obj(release, manifest=manifest))})


@dataclass(frozen=True, eq=False)
class _Rollback(RunProgram):
    release: Ref
    goal: Obj = field(repr=False)  # the record
    changes: Sequence[Effect]

    @property
    def summary(self) -> str:
        return f"release {self.release.name}, by helm rollback"

    @property
    def effects(self) -> Sequence[Effect]:
        return [Creation(RELEASE, release_object(self.release)), *self.changes]

    def apply(self, writer: Writer) -> Obj:
        release = release_object(self.release)
        writer.require_permit(RELEASE, release)
        if writer.dry_run == "none":
            run_rollback(writer.cluster, self.release, self.goal)
        else:
            Program(writer.cluster, release.namespace)  # it may be missing
        return writer.record("configured", RELEASE, release, f"rolled back to revision {self.goal.number('version')}")
