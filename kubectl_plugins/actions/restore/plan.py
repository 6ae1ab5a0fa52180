"""The steps that bring a backup back, with the links that a file cannot hold. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from kubectl_plugins.actions.restore.settling import Restored
from kubectl_plugins.actions.restore.writes import LinkToOwner, Recreate
from kubectl_plugins.cluster.crds import (
    crd_differs,
    defined_kind,
    has_status_subresource,
    is_built_in,
    resource_type_of,
    served_versions,
    spec_fields,
)
from kubectl_plugins.cluster.helm_records import is_helm_record
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, SECRET, VOLUME, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, contains, merge_patch, parse_object
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.resource_types import served_types
from kubectl_plugins.cluster.restorable import (
    KEPT_FROM,
    OWNERS,
    POLICY_BEFORE,
    RECLAIM_POLICY,
    RESERVED_BY_NAME,
    restorable,
)
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.rollback import plan_comeback
from kubectl_plugins.model.codes import VOLUME_TAKEN, Refused
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.plan import (
    Confirm,
    Edit,
    Plan,
    PlanAgain,
    RequireServed,
    Step,
    Together,
    TryOut,
)
from kubectl_plugins.model.wording import listed
from kubectl_plugins.model.writes import Remove
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.safety.data import is_custom, is_data, settings_of
from kubectl_plugins.safety.protecting import released
from kubectl_plugins.safety.reactions import generated_secrets
from kubectl_plugins.safety.repeats import has_run, is_temporary
from kubectl_plugins.support.errors import Error
from kubectl_plugins.upgrades.resources import lost_fields, pruning_schemas

_AS_SAVED = "as it was saved"
_IMMUTABLE = "it cannot be changed, and is made anew"


def plan_restore(snapshot: Snapshot, objects: Sequence[Obj]) -> ChangePlan:
    objects, comeback = plan_comeback(snapshot, objects)
    objects = [_storing_them_whole(item, objects) if item.kind == CRD.name else item for item in objects]
    return _Planner(snapshot, objects).plan(comeback)


def bystanders(snapshot: Snapshot, objects: Sequence[Obj]) -> list[Obj]:
    """The Secrets that are not in the file, and that have to stay as they are once its resources are back."""
    effects = plan_restore(snapshot, objects).own_effects
    saved = set(map(Ref.to, objects))
    return [
        *{Ref.to(item): item for item in generated_secrets(snapshot, effects) if Ref.to(item) not in saved}.values()
    ]


def _storing_them_whole(crd: Obj, objects: Sequence[Obj]) -> Obj:
    """A resource from before its CRD moved on may have a field that only its own version has a place for."""
    resources = [item for item in objects if item.type == resource_type_of(crd)]

    def holds_them(candidate: Obj) -> bool:
        versions = ((item, item.text("apiVersion").rpartition("/")[2]) for item in resources)
        return not any(lost_fields(item, candidate, pruning_schemas(candidate, version)) for item, version in versions)

    def storing(name: str) -> Obj:
        versions = [version | {"storage": version.get("name") == name} for version in crd.parts("spec.versions")]
        return Obj(crd, spec=crd.part("spec") | {"versions": versions})

    return next(filter(holds_them, [crd, *map(storing, served_versions(crd))]), crd)


def plan_reclaim_policies(snapshot: Snapshot, objects: Sequence[Obj]) -> Plan:
    """The volumes that were retained for the sake of these claims get back the policy that they had."""
    claims = (
        snapshot.list(VOLUME_CLAIM, item.namespace, name=item.name)
        for item in objects
        if item.kind == VOLUME_CLAIM.name
    )
    bound = [
        claim for found in claims for claim in found if claim.text("status.phase") == "Bound" and not claim.deleting
    ]
    edits = [
        Edit(VOLUME, volume, partial(_with_earlier_policy, claim), f"set its reclaim policy to {policy} again")
        for claim in bound
        for volume in snapshot.list(VOLUME, name=claim.text("spec.volumeName"))
        if (policy := volume.annotations.get(POLICY_BEFORE)) and _with_earlier_policy(claim, volume)
    ]
    return Plan(steps=edits)


def _with_earlier_policy(claim: Obj, volume: Obj) -> dict[str, Any]:
    """Nothing, unless it is bound to that claim."""
    if (volume.text("spec.claimRef.uid"), volume.text("status.phase")) != (claim.uid, "Bound"):
        return {}
    policy = volume.annotations.get(POLICY_BEFORE, "Retain")
    return {"metadata": {"annotations": {POLICY_BEFORE: None}}, "spec": {RECLAIM_POLICY: policy}}


def _has_a_place_for(crd: Obj, resource: Recreate) -> bool:
    return resource.version in served_versions(crd) and not _pruned_by(crd, resource)


def _pruned_by(crd: Obj, resource: Recreate) -> list[str]:
    return lost_fields(resource.saved, crd, pruning_schemas(crd, resource.version))


def _with_versions_of(saved: Obj, live: Obj) -> dict[str, Any]:
    """A version that has been added since stays, since resources may be stored in it."""
    versions = spec_fields(saved, "versions")["versions"]
    names = {version["name"] for version in versions}
    later = (
        version | {"storage": False} for version in live.parts("spec.versions") if version.get("name") not in names
    )
    return {"spec": {"versions": [*versions, *later]}}


class _Planner:
    def __init__(self, snapshot: Snapshot, objects: Sequence[Obj]) -> None:
        self._snapshot, self._objects = snapshot, objects
        self._kinds = [*(defined_kind(item) for item in objects if item.kind == CRD.name), *served_types(snapshot)]
        self._left_alone: list[str] = []

    def plan(self, comeback: Sequence[Step]) -> ChangePlan:
        recreations = [self._look_up(item) for item in self._objects]
        new = [item for item in recreations if is_custom(item.kind) and not item.result and self._loses_status(item)]
        over = {item: None for item in new if has_run(item.saved)}
        recreations = [item for item in recreations if item not in over]
        self._left_alone += (
            f"{item.kind.name} {item.saved.name} was left out, because it has run already and would run again. "
            "To have that, remove its status from the file."
            for item in over
        )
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
        made = set(steps)
        compared = (item for item in recreations if is_data(item.kind) or item.kind == VOLUME_CLAIM)
        expected = [
            (item.kind, item.saved)
            for item in compared
            if (item.result or item in made) and not (is_helm_record(item.saved) or is_temporary(item.saved))
        ]
        restored = Restored(name="backup", namespace="", engine="", left_alone=self._left_alone, expected=expected)
        return ChangePlan(steps=steps, label="overwritten", change=lambda _: restored)

    def _loses_status(self, resource: Recreate) -> bool:
        crd = self._crd_of(resource)
        return not crd or has_status_subresource(crd)

    def _crd_of(self, resource: Recreate) -> Obj:
        saved = (each for each in self._objects if Ref.to(each) == Ref(CRD.name, resource.kind.resource))
        return self._snapshot.list(CRD, name=resource.kind.resource).first or next(saved, Obj())

    def _schemas_to_restore(self, recreations: Sequence[Recreate]) -> list[Edit]:
        """A CRD that exists stays as it is, unless it has no place for values that were saved."""
        edits = []
        for crd in (
            item for item in recreations if item.kind == CRD and item.result and crd_differs(item.saved, item.result)
        ):
            resources = (item for item in recreations if item.kind.resource == crd.saved.name)
            if not all(_has_a_place_for(crd.result, item) for item in resources):
                edits.append(Edit(CRD, crd.result, partial(_with_versions_of, crd.saved), _AS_SAVED))
        return edits

    def _check_schemas(self, recreations: Sequence[Recreate]) -> None:
        """Where the file has no CRD to put back, a value with no place would be dropped without a word."""
        for item in (item for item in recreations if not is_built_in(item.kind.group)):
            if (crd := self._crd_of(item)) and (lost := _pruned_by(crd, item)):
                message = (
                    f"CRD {crd.name} has no place for {listed(lost, 4)} of {item.saved.name}, so nothing was restored"
                )
                raise Error(
                    message, fix="In the file, move those values to where that CRD expects them, or remove them."
                )

    def _look_up(self, item: Obj) -> Recreate:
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
        return Recreate(kind, item, found.first)

    def _links(self, recreations: Sequence[Recreate]) -> dict[Recreate, list[LinkToOwner]]:
        by_name = {(item.kind.group, Ref.to(item.saved)): item for item in recreations}
        position = {item: index for index, item in enumerate(recreations)}
        links = defaultdict(list)
        for child in recreations:
            for reference in parse_object(f'{{"all": {child.saved.annotations.get(OWNERS, "[]")}}}').parts("all"):
                group, name = reference.text("apiVersion").rpartition("/")[0], reference.text("name")
                places = ((group, Ref(reference.kind, name, place)) for place in (child.saved.namespace, ""))
                if owner := next(filter(None, map(by_name.get, places)), None):
                    links[max(child, owner, key=position.__getitem__)].append(LinkToOwner(child, owner, reference))
        self._hold_back_labels(recreations, links)
        return links

    def _hold_back_labels(self, recreations: Sequence[Recreate], links: dict[Recreate, list[LinkToOwner]]) -> None:
        """Some operators delete a Secret whose labels name a resource that isn't there, and then make up another."""
        absent = [item for item in recreations if is_custom(item.kind) and not item.result]
        by_name = {(item.saved.namespace, item.saved.name): item for item in absent}  # the last of that name
        order = {item: index for index, item in enumerate(absent)}
        for child in (item for item in recreations if item.kind in (SECRET, CONFIG_MAP) and not item.result):
            labels, place = child.saved.labels, child.saved.namespace
            places = {place, "", *labels.values()}
            named = {
                key: by_name[at]
                for key, value in labels.items()
                for where in places
                if (at := (where, value)) in by_name
            }
            if named:
                child.held_back, owner = {key: labels[key] for key in named}, max(named.values(), key=order.__getitem__)
                if not any(link.child is child for link in links[owner]):
                    links[owner].append(LinkToOwner(child, owner, Obj()))

    def _steps_for(self, item: Recreate) -> list[Step]:
        kind, saved, live = item.kind, item.saved, item.result
        if kind == VOLUME_CLAIM:
            return self._steps_for_claim(item)
        if not live:
            return [item]
        if is_of_an_engine(kind.resource):  # its version and its pin are up to the command that has installed it
            lost = merge_patch(settings_of(live), settings_of(saved))
            return [Edit(kind, live, lambda _: {"spec": lost}, _AS_SAVED)] if lost else []
        crd = Obj() if is_built_in(kind.group) else self._snapshot.list(CRD, name=kind.resource).first
        left_out = ("metadata",) if crd and not has_status_subresource(crd) else ("metadata", "status")
        content = {key: value for key, value in restorable(saved).items() if key not in left_out}
        if kind not in (SECRET, CONFIG_MAP) and is_built_in(kind.group):
            if not contains(live, content):
                self._left_alone.append(f"{kind.name} {saved.name} exists with other content, and was left as it is.")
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

        is_of_another_type = kind == SECRET and live.get("type", "Opaque") != saved.get("type", "Opaque")
        if is_of_another_type or (live.get("immutable") is True and as_saved(live).keys() - {"metadata"}):
            return [Remove(kind, live, _IMMUTABLE), item]
        with_nulls = {
            key: value for key, value in content.items() if live.get(key) != value != apply_merge_patch({}, value)
        }
        return [Edit(kind, live, as_saved, _AS_SAVED, verbatim=with_nulls)] if as_saved(live) or with_nulls else []

    def _steps_for_claim(self, item: Recreate) -> list[Step]:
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
            self._left_alone.append(
                f"Claim {claim.name} was left out, because its volume is gone, and its data with it."
            )
            return []
        holder = volume.first.part("spec.claimRef")
        if holder and (holder.text("namespace"), holder.text("name")) != (claim.namespace, claim.name):
            message = (
                f"volume {name} of claim {claim.name} now belongs to claim {holder.text('name')} "
                f"in {holder.text('namespace')}, so nothing was restored"
            )
            advice = f"Free that volume, or remove claim {claim.name} from the file to restore the rest without it."
            raise Refused(VOLUME_TAKEN.at(volume.first, message, advice=advice))
        if not holder.text("uid"):
            return [item]
        return [Edit(VOLUME, volume.first, lambda _: RESERVED_BY_NAME, f"reserve it for claim {claim.name}"), item]
