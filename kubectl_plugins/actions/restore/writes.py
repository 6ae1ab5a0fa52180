"""Creates a saved object, and ties it to its owner again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.retrying import attempts, despite, despite_conflicts
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.model.effects import Creation, Effect, Update
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.support.errors import ApiError, Error

_SECONDS_TO_APPEAR = 180.0  # for a CRD, a webhook, or a new namespace's default ServiceAccount


@dataclass(eq=False)
class Recreate(PlannedWrite):
    kind: Kind
    saved: Obj
    result: Obj  # the live object, once there is one
    held_back: dict[str, str] = field(default_factory=dict)  # the labels that it gets only with a Link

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
        if self.held_back:
            body = Obj(apply_merge_patch(body, {"metadata": {"labels": dict.fromkeys(self.held_back)}}))
        try:
            self.result = despite(_may_pass, lambda: writer.create(self.kind, body), tries)
        except ApiError as error:
            if error.status != 422:
                raise
            fix = "Its schema or its operator's webhook refuses it. Correct that, and run this again for the rest."
            raise Error(error.message, fix=fix) from None
        return self.result


def _may_pass(error: Error) -> bool:
    failure = classify(error.message)
    is_absent = isinstance(error, ApiError) and (error.status == 404 or failure.lacks_an_object)
    return is_absent or failure.reason is Reason.WEBHOOK_FAILED


@dataclass(frozen=True, eq=False)
class LinkToOwner(PlannedWrite):
    """It follows the later of the two at once: some operators give up on a child that isn't theirs within a second."""

    child: Recreate
    owner: Recreate
    reference: Obj  # empty if only its labels name the other

    @property
    def effects(self) -> Sequence[Effect]:
        return [Update(self.child.kind, self.child.saved, self.child.saved)]  # it only gains an owner that exists

    def apply(self, writer: Writer) -> Obj:
        child, reference = self.child, {**self.reference, "uid": self.owner.result.uid}
        name = self.owner.saved.name
        if writer.dry_run != "none":
            return Obj()

        def link() -> Obj:
            current, child.result = child.result, Obj()
            current = current or writer.cluster.get(child.kind, child.saved.name, child.saved.namespace)
            owners = current.parts("metadata.ownerReferences")
            others = [owner for owner in owners if (owner.kind, owner.get("name")) != (self.reference.kind, name)]
            has_controller = reference.get("controller") and any(owner.get("controller") for owner in others)
            metadata: dict[str, Any] = (
                {} if child.held_back.items() <= current.labels.items() else {"labels": child.held_back}
            )
            if self.reference and reference["uid"] not in current.owner_uids and not has_controller:
                metadata["ownerReferences"] = [*others, reference]
            if metadata:
                note = f"tied to {self.owner.kind.name} {name} again"
                current = writer.patch(child.kind, current, {"metadata": metadata}, note)
            child.result = current
            return current

        try:
            return despite_conflicts(writer.cluster, link)
        except ApiError as error:
            if error.status != 404:
                raise
            return Obj()  # it was deleted meanwhile, and the next round makes it again
