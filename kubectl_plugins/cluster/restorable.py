"""An object as it has to be sent to be made again: without what the cluster gave to the one that is gone. Pure."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from typing import Any

from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    CRD,
    JOB,
    NAMESPACE,
    POD,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    VOLUME,
    VOLUME_CLAIM,
)
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj, apply_merge_patch

# No ownerReferences: their uids will be gone, and the garbage collector would delete what was restored.
_KEPT_METADATA = ("name", "generateName", "namespace", "labels", "annotations", "finalizers")
OWNERS = "kubectl-op/owners"  # its references to owners in the same backup, without their uids
OTHER_VERSIONS = "kubectl-op/other-versions"  # in a backup: as the other versions that it may be stored in have it
RECLAIM_POLICY = "persistentVolumeReclaimPolicy"
KEPT_FROM = "kubectl-op/kept-from"  # on a claim, while an uninstall runs: the uid of the owner that is going
UNINSTALLING = "kubectl-op/uninstalling"  # it leads a second run to the rest, and to what we changed for the time being
POLICY_BEFORE = "kubectl-op/reclaim-policy"  # on a volume that we have retained: the policy that it had
_DROPPED_ANNOTATIONS = (
    UNINSTALLING,
    OWNERS,
    OTHER_VERSIONS,
    KEPT_FROM,
    LAST_APPLIED,
    "kubernetes.io/service-account.uid",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
)
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
# What others need comes first. An operator that finds a resource without its Secret makes up another password.
_FIRST = [kind.name for kind in (CRD, NAMESPACE, SERVICE_ACCOUNT, SECRET, CONFIG_MAP, VOLUME, VOLUME_CLAIM)]
# A volume whose claimRef has the uid of a claim that is gone counts as released, and may be deleted with its data.
RESERVED_BY_NAME = {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}}


def as_backup(objects: Iterable[Obj]) -> list[Obj]:
    ordered = sorted(objects, key=lambda item: _FIRST.index(item.kind) if item.kind in _FIRST else len(_FIRST))
    saved = {item.uid for item in ordered}
    return [_with_notes(item, saved) for item in ordered]


def _with_notes(item: Obj, saved: Collection[str]) -> Obj:
    """No owners for a claim: it is to outlive its owner, and an operator that wants it back adopts it."""
    owners = [
        {key: value for key, value in owner.items() if key != "uid"}
        for owner in item.parts("metadata.ownerReferences")
        if owner.get("uid") in saved and item.kind != VOLUME_CLAIM.name
    ]
    marks = {OWNERS: owners and json.dumps(owners), OTHER_VERSIONS: item.annotations.get(OTHER_VERSIONS)}
    return annotated(restorable(item), {key: value for key, value in marks.items() if value})


def annotated(item: Obj, annotations: dict[str, Any]) -> Obj:
    return Obj(apply_merge_patch(item, {"metadata": {"annotations": annotations}})) if annotations else item


def restorable(item: Obj) -> Obj:
    annotations = {key: value for key, value in item.annotations.items() if key not in _DROPPED_ANNOTATIONS}
    metadata = item.part("metadata") | {"annotations": annotations}
    clean = {**item, "metadata": {key: metadata[key] for key in _KEPT_METADATA if metadata.get(key)}}
    return Obj(apply_merge_patch(clean, _assigned_fields(item)))


def _assigned_fields(item: Obj) -> dict[str, Any]:
    """As a merge patch that removes them."""
    identity = item.text("apiVersion"), item.kind
    if identity == JOB[:2] and not item.at("spec.manualSelector"):
        labels = {"labels": dict.fromkeys(_JOB_LABELS)}
        return {"metadata": labels, "spec": {"selector": None, "template": {"metadata": labels}}}
    if identity == POD[:2]:
        return {"spec": {"nodeName": None, "ephemeralContainers": None}}
    if identity == SERVICE[:2] and item.text("spec.clusterIP") != "None":
        return {"spec": {"clusterIP": None, "clusterIPs": None}}
    if identity == VOLUME[:2] and item.part("spec.claimRef"):
        return RESERVED_BY_NAME
    if identity == SECRET[:2] and item.text("type") == "kubernetes.io/service-account-token":
        return {"data": dict.fromkeys(("token", "ca.crt", "namespace"))}
    return {}
