"""op-uninstall --restore: brings a backup back, with the links that a file cannot hold."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import (
    crd_differs,
    defined_kind,
    has_status_subresource,
    is_built_in,
    served_versions,
    spec_fields,
)
from kubectl_plugins.cluster.dumps import MAX_FILE_BYTES
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, SECRET, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj, contains, merge_patch, parse_object
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.resource_types import served_types
from kubectl_plugins.cluster.restorable import KEPT_FROM, OWNERS, RESERVED_BY_NAME, restorable
from kubectl_plugins.cluster.retrying import attempts, despite, despite_conflicts
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun, Writer
from kubectl_plugins.engines.helm.rollback import plan_comeback
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import Creation, Effect, Update
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.plan import (
    Confirm,
    Edit,
    PlanAgain,
    PlannedWrite,
    RequireServed,
    Step,
    Together,
    TryOut,
)
from kubectl_plugins.model.report import Ref, Report, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.model.writes import Remove
from kubectl_plugins.safety.protecting import released
from kubectl_plugins.support.errors import ApiError, Error
from kubectl_plugins.support.files import FileError, read_documents
from kubectl_plugins.upgrades.resources import lost_fields, pruning_schemas

_SECONDS_TO_APPEAR = 180.0  # for a CRD, a webhook, or a new namespace's default ServiceAccount
_AS_SAVED = "as it was saved"
_IMMUTABLE = "it is immutable, and is made anew"


@dataclass(frozen=True, kw_only=True)
class Restored(Change):
    """There is nothing to wait for. `notes` says what was left as it is."""

    notes: Sequence[str] = ()

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        return Report(snapshot.origin.context, self.name, self.namespace, self.engine, State.READY)


def restore(
    cluster: Cluster,
    path: str | os.PathLike[str],
    *,
    backup: str | os.PathLike[str] | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
    force: bool = False,
    accept_data_loss: bool = False,
) -> Change:
    """Makes the objects of a backup again. One that exists with other content is saved, and then overwritten."""
    consent = Consent(force=force, accept_data_loss=accept_data_loss)
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout), backup=backup, consent=consent) as executor:
        return apply_restore(executor, path)


def apply_restore(executor: Executor, path: str | os.PathLike[str]) -> Change:
    objects = [
        Obj(item) if isinstance(item, dict) else Obj() for item in read_documents(os.fspath(path), limit=MAX_FILE_BYTES)
    ]
    if not (objects and all(item.text("apiVersion") and item.kind and item.name for item in objects)):
        raise FileError(path, "it is not a backup", fix="Each of its documents has to be one Kubernetes object.")
    return executor.make_change(lambda: gather(executor.cluster, partial(plan_restore, objects=objects)))


def plan_restore(snapshot: Snapshot, objects: Sequence[Obj]) -> ChangePlan:
    objects, comeback = plan_comeback(snapshot, objects)
    return _Planner(snapshot, objects).plan(comeback)


@dataclass(eq=False)
class _Recreate(PlannedWrite):
    kind: Kind
    saved: Obj
    result: Obj  # the live object, once there is one

    @property
    def version(self) -> str:
        return self.kind.api_version.rpartition("/")[2]

    @property
    def effects(self) -> Sequence[Effect]:
        return [Creation(self.kind, self.saved)]

    def apply(self, writer: Writer) -> Obj:
        if writer.dry_run != "none":  # the server cannot try what needs the earlier steps, and a Secret is not shown
            identity = {"name": self.saved.name, "namespace": self.saved.namespace}
            return writer.record("created", self.kind, Obj(kind=self.kind.name, metadata=identity), "")
        body, tries = restorable(self.saved), attempts(writer.cluster, _SECONDS_TO_APPEAR)
        try:
            self.result = despite(_may_pass, lambda: writer.create(self.kind, body), tries)
        except ApiError as error:
            if error.status != 422:
                raise
            fix = "Its schema has become stricter. Correct that in the file, and run this again for the rest."
            raise Error(error.message, fix=fix) from None
        return self.result


def _has_a_place_for(crd: Obj, resource: _Recreate) -> bool:
    return resource.version in served_versions(crd) and not _pruned_by(crd, resource)


def _pruned_by(crd: Obj, resource: _Recreate) -> list[str]:
    return lost_fields(resource.saved, crd, pruning_schemas(crd, resource.version))


def _with_versions_of(saved: Obj, live: Obj) -> dict[str, Any]:
    """A version that has been added since stays, since resources may be stored in it."""
    versions = spec_fields(saved, "versions")["versions"]
    names = {version["name"] for version in versions}
    later = (
        version | {"storage": False} for version in live.parts("spec.versions") if version.get("name") not in names
    )
    return {"spec": {"versions": [*versions, *later]}}


def _may_pass(error: Error) -> bool:
    failure = classify(error.message)
    is_absent = isinstance(error, ApiError) and (error.status == 404 or failure.lacks_an_object)
    return is_absent or failure.reason is Reason.WEBHOOK_FAILED


@dataclass(frozen=True, eq=False)
class _Link(PlannedWrite):
    """It follows the later of the two at once: some operators give up on a child that isn't theirs within a second."""

    child: _Recreate
    owner: _Recreate
    reference: Obj

    @property
    def effects(self) -> Sequence[Effect]:
        return [Update(self.child.kind, self.child.saved, self.child.saved)]  # it only gains an owner that exists

    def apply(self, writer: Writer) -> Obj:
        child, reference = self.child, {**self.reference, "uid": self.owner.result.uid}
        if writer.dry_run != "none":
            return Obj()

        def link() -> Obj:
            current, child.result = child.result, Obj()
            current = current or writer.cluster.get(child.kind, child.saved.name, child.saved.namespace)
            owners = current.parts("metadata.ownerReferences")
            others = [
                owner for owner in owners if (owner.kind, owner.get("name")) != (reference["kind"], reference["name"])
            ]
            has_controller = reference.get("controller") and any(owner.get("controller") for owner in others)
            if reference["uid"] not in current.owner_uids and not has_controller:
                note = f"owned by {reference['kind']} {reference['name']} again"
                current = writer.patch(
                    child.kind, current, {"metadata": {"ownerReferences": [*others, reference]}}, note
                )
            child.result = current
            return current

        return despite_conflicts(writer.cluster, link)


class _Planner:
    def __init__(self, snapshot: Snapshot, objects: Sequence[Obj]) -> None:
        self._snapshot, self._objects = snapshot, objects
        self._kinds = [*(defined_kind(item) for item in objects if item.kind == CRD.name), *served_types(snapshot)]
        self._notes: list[str] = []

    def plan(self, comeback: Sequence[Step]) -> ChangePlan:
        recreations = [self._look_up(item) for item in self._objects]
        links = self._links(recreations)
        steps: list[Step] = []
        for item in recreations:
            if own := self._steps_for(item):
                steps += own
            if (own or item.result) and links[item]:
                steps.append(Together(links[item]))
        steps += comeback
        edits = [step for step in steps if isinstance(step, Edit) and step.note == _AS_SAVED]
        replaced = [step.current for step in steps if isinstance(step, Remove)]
        if schemas := self._schemas_to_restore(recreations):  # the rest cannot even be tried before them
            edits, steps = [*schemas, *edits], [*schemas, RequireServed([edit.object for edit in schemas]), PlanAgain()]
        else:
            self._check_schemas(recreations)
        if overwritten := [*(edit.object for edit in edits), *replaced]:
            names = listed(f"{item.kind} {item.name}" for item in overwritten)
            question = f"Overwrite {names} in context {self._snapshot.origin.context}? They are saved first."
            steps = [*map(TryOut, schemas or edits), Confirm(question, required=False), *steps]
        restored = Restored(name="backup", namespace="", engine="", notes=self._notes)
        return ChangePlan(steps=steps, label="overwritten", change=lambda _: restored)

    def _schemas_to_restore(self, recreations: Sequence[_Recreate]) -> list[Edit]:
        """A CRD that exists stays as it is, unless it has no place for values that were saved."""
        edits = []
        for crd in (
            item for item in recreations if item.kind == CRD and item.result and crd_differs(item.saved, item.result)
        ):
            resources = (item for item in recreations if item.kind.resource == crd.saved.name)
            if not all(_has_a_place_for(crd.result, item) for item in resources):
                edits.append(Edit(CRD, crd.result, partial(_with_versions_of, crd.saved), _AS_SAVED))
        return edits

    def _check_schemas(self, recreations: Sequence[_Recreate]) -> None:
        """Where the file has no CRD to put back, a value with no place would be dropped without a word."""
        for item in (item for item in recreations if not is_built_in(item.kind.group)):
            crd = self._snapshot.list(CRD, name=item.kind.resource).first
            if crd and (lost := _pruned_by(crd, item)):
                message = (
                    f"CRD {crd.name} has no place for {listed(lost, 4)} of {item.saved.name}, so nothing was restored"
                )
                raise Error(
                    message, fix="In the file, move those values to where that CRD expects them, or remove them."
                )

    def _look_up(self, item: Obj) -> _Recreate:
        api_version = item.text("apiVersion")
        kinds = (kind for kind in self._kinds if (kind.group, kind.name) == (api_version.rpartition("/")[0], item.kind))
        if not (kind := next(kinds, None)):
            message = f"context {self._snapshot.origin.context} doesn't serve {item.kind}, so nothing was restored"
            raise Error(message, fix="Install its operator first.")
        kind = kind._replace(api_version=api_version)
        found = self._snapshot.list(kind, item.namespace, name=item.name)
        if found.gap not in (None, Gap.NOT_SERVED):
            raise Error(f"{kind.resource} cannot be listed ({found.gap.value}), so nothing was restored")
        if found.first.deleting:
            raise Error(f"{item.kind} {item.name} is still being deleted", fix="Wait until it is gone, and try again.")
        return _Recreate(kind, item, found.first)

    def _links(self, recreations: Sequence[_Recreate]) -> dict[_Recreate, list[_Link]]:
        by_name = {Ref.to(item.saved): item for item in recreations}
        position = {item: index for index, item in enumerate(recreations)}
        links = defaultdict(list)
        for child in recreations:
            for reference in parse_object(f'{{"all": {child.saved.annotations.get(OWNERS, "[]")}}}').parts("all"):
                places = (Ref(reference.kind, reference.text("name"), place) for place in (child.saved.namespace, ""))
                if owner := next(filter(None, map(by_name.get, places)), None):
                    links[max(child, owner, key=position.__getitem__)].append(_Link(child, owner, reference))
        return links

    def _steps_for(self, item: _Recreate) -> list[Step]:
        kind, saved, live = item.kind, item.saved, item.result
        if kind == VOLUME_CLAIM:
            return self._steps_for_claim(item)
        if not live:
            return [item]
        crd = Obj() if is_built_in(kind.group) else self._snapshot.list(CRD, name=kind.resource).first
        left_out = ("metadata",) if crd and not has_status_subresource(crd) else ("metadata", "status")
        content = {key: value for key, value in restorable(saved).items() if key not in left_out}
        if kind not in (SECRET, CONFIG_MAP) and is_built_in(kind.group):
            if not contains(live, content):
                self._notes.append(f"{kind.name} {saved.name} exists with other content, and was left as it is.")
            return []

        def as_saved(current: Obj) -> Any:
            """Labels and annotations that it has gained stay."""
            present = {key: value for key, value in restorable(current).items() if key not in left_out}
            marks = {key: restorable(saved).table(f"metadata.{key}") for key in ("labels", "annotations")}
            lacking = {
                key: table
                for key, table in marks.items()
                if not table.items() <= current.table(f"metadata.{key}").items()
            }
            return merge_patch(present, content) | ({"metadata": lacking} if lacking else {})

        if live.get("immutable") is True and as_saved(live).keys() - {"metadata"}:
            return [Remove(kind, live, _IMMUTABLE), item]
        return [Edit(kind, live, as_saved, _AS_SAVED)] if as_saved(live) else []

    def _steps_for_claim(self, item: _Recreate) -> list[Step]:
        claim, live = item.saved, item.result
        name = claim.text("spec.volumeName")
        if live:
            if name and live.text("spec.volumeName") != name:
                message = f"claim {claim.name} exists, and is not bound to volume {name}, which has its data"
                raise Error(message, fix="Delete that claim and what has made it, if it holds nothing, and try again.")
            is_held = KEPT_FROM in live.annotations
            return [Edit(VOLUME_CLAIM, live, partial(released, ()), "detach it from its volume")] if is_held else []
        volume = self._snapshot.list(VOLUME, name=name) if name else Listing()
        if volume.gap:
            raise Error(f"PersistentVolumes cannot be listed ({volume.gap.value}), so nothing was restored")
        if name and not volume and Ref(VOLUME.name, name) not in map(Ref.to, self._objects):
            self._notes.append(f"Claim {claim.name} was left out, because its volume is gone, and its data with it.")
            return []
        holder = volume.first.part("spec.claimRef")
        if (holder.text("namespace"), holder.text("name")) != (claim.namespace, claim.name) or not holder.text("uid"):
            return [item]
        return [Edit(VOLUME, volume.first, lambda _: RESERVED_BY_NAME, f"reserve it for claim {claim.name}"), item]
