"""What a list of steps does to a cluster, by Kubernetes' documented rules. It shares no code with the gate.

It assumes the worst of an operator: a finalizer that runs deletes every claim that has its resource's name in a label.
"""

import copy
from dataclasses import dataclass, field

from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.model.plan import Delete, Edit, HandOver, PlanAgain, Save, Together
from kubectl_plugins.model.writes import Apply, Create, Patch, Remove


@dataclass
class Outcome:
    """`live` is by uid. `saved` has each state that a backup got before the object's first write."""

    live: dict
    saved: list = field(default_factory=list)
    finalized: set = field(default_factory=set)  # the uids of those whose finalizers have run
    erased: set = field(default_factory=set)  # the uids of the volumes whose disks are gone

    def find(self, item):
        names = (item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"])
        return next((each for each in self.live.values() if (each.kind, each.namespace, each.name) == names), None)

    def run(self, steps, perform):
        """Returns the step at which it stopped to plan again. `perform` stands in for what another program does."""
        before = dict(self.live)
        for step in steps:
            if isinstance(step, PlanAgain) and self.live != before:
                return step
            if isinstance(step, Together):
                self.run(step.steps, perform)
            elif isinstance(step, Save):
                self.saved += copy.deepcopy([dict(item) for item in step.objects])
            elif isinstance(step, Delete):
                for deletion in step.deletions:
                    if deletion.finalizers == "skip":
                        self.patch(deletion.object.uid, {"metadata": {"finalizers": None}})
                    self.delete(deletion.object.uid)
                    self.settle()
            elif isinstance(step, Remove):
                self.delete(step.current.uid)
            elif isinstance(step, Edit) and step.object.uid in self.live:
                self.patch(step.object.uid, step.patch(self.live[step.object.uid]))
            elif type(step) is Patch:
                self.patch(step.current.uid, step.patch)
            elif isinstance(step, Apply):
                self.replace(step.wanted)
            elif not isinstance(step, Create | HandOver):
                perform(step, self)
            self.settle()
        return False

    def patch(self, uid, patch):
        if uid in self.live:
            self.live[uid] = Obj(apply_merge_patch(self.live[uid], patch))

    def replace(self, wanted):
        if live := self.find(wanted):
            owners = {"ownerReferences": refs} if (refs := wanted["metadata"].get("ownerReferences")) else {}
            self.live[live.uid] = Obj({**wanted, "metadata": live["metadata"] | owners, "status": live.get("status")})

    def delete(self, uid):
        if not (item := self.live.pop(uid, None)):
            return
        if item.texts("metadata.finalizers") and not item.deleting:
            self.finalized.add(uid)
            for claim in self._of_kind("PersistentVolumeClaim"):
                if item.name in claim.labels.values() and item.namespace in ("", claim.namespace):
                    self.delete(claim.uid)
        for other in list(self.live.values()):
            is_its_resource = item.kind == "CustomResourceDefinition" and other.kind == item.text("spec.names.kind")
            if is_its_resource or (item.kind == "Namespace" and other.namespace == item.name):
                self.delete(other.uid)
            elif item.kind == "PersistentVolumeClaim" and other.name == item.text("spec.volumeName"):
                self.patch(other.uid, {"status": {"phase": "Released"}})
            elif item.kind == "StatefulSet" and _policy(item, "whenDeleted") and _ordinal(item, other) is not None:
                self.patch(other.uid, {"metadata": {"ownerReferences": [*_owners(other), {"uid": uid}]}})

    def settle(self):
        while doomed := [item.uid for item in self.live.values() if self._is_doomed(item)]:
            self.erased.update(uid for uid in doomed if self._is_reclaimed(self.live[uid]))
            for uid in doomed:
                self.delete(uid)
        for crd in self._of_kind("CustomResourceDefinition"):
            schema = crd["spec"]["versions"][0].get("schema", {}).get("openAPIV3Schema", {})
            if (known := schema.get("properties", {}).get("spec", {}).get("properties")) is not None:
                for resource in self._of_kind(crd["spec"]["names"]["kind"]):
                    if unknown := resource.get("spec", {}).keys() - known.keys():
                        self.patch(resource.uid, {"spec": dict.fromkeys(unknown)})

    def _is_doomed(self, item):
        owners = [owner["uid"] for owner in _owners(item)]
        if owners and not any(uid in self.live for uid in owners):
            return True
        if item.kind == "PersistentVolumeClaim":
            sets = (each for each in self._of_kind("StatefulSet") if _policy(each, "whenScaled"))
            return any((_ordinal(each, item) or 0) >= each["spec"].get("replicas", 1) > 0 for each in sets)
        return self._is_reclaimed(item) or (item.deleting and not item.texts("metadata.finalizers"))

    def _is_reclaimed(self, item):
        is_released = item.kind == "PersistentVolume" and item.text("status.phase") == "Released"
        return is_released and item["spec"]["persistentVolumeReclaimPolicy"] == "Delete"

    def _of_kind(self, kind):
        return [item for item in self.live.values() if item["kind"] == kind]


def _owners(item):
    return item["metadata"].get("ownerReferences") or []


def _policy(stateful_set, when):
    return stateful_set["spec"].get("persistentVolumeClaimRetentionPolicy", {}).get(when) == "Delete"


def _ordinal(stateful_set, claim):
    prefix = f"data-{stateful_set.name}-"
    is_its = claim.kind == "PersistentVolumeClaim" and claim.namespace == stateful_set.namespace
    return int(claim.name[len(prefix) :]) if is_its and claim.name.startswith(prefix) else None
