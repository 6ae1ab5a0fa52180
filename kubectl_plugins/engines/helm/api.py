"""A release's revisions, by the labels of the Secrets that Helm keeps them in."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE
from kubectl_plugins.cluster.helm_records import number_of
from kubectl_plugins.cluster.kinds import SECRET, Kind
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.report import API_VERSION
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.gitops import owner_of, storage_namespace
from kubectl_plugins.ownership.marks import RELEASE_NAME, RELEASE_NAMESPACE

NAME = "helm"
RELEASE = Kind("helm.sh/v1", "Release", "releases")  # no API serves it: it names what helm writes
EXPORTED_RELEASE = Kind(API_VERSION, "Release", "releases")  # only in files
ROLLBACK_RESETS = "which also resets the fields of the chart that others have changed"
MANAGER = "helm"  # its name in managedFields
MANAGED_BY = "app.kubernetes.io/managed-by"
KEEPS_HISTORY = "--history-max=0"  # or a rollback deletes the oldest record, with its values
KEEP = "helm.sh/resource-policy"
RUN = "kubectl-op/run"  # on a revision: tells ours from one that someone else has made meanwhile
_SOURCE = "From "
_LIVE = Selector.parse("owner=helm,status!=superseded")


def revisions(snapshot: Snapshot, namespace: str | None) -> Listing:
    """Metadata only, since a release's values can hold passwords."""
    return snapshot.list(SECRET, namespace, labels=_LIVE, metadata_only=True)


def history(snapshot: Snapshot, namespace: str, name: str) -> Listing:
    """With the superseded revisions, of which Helm upgrades the last if it has no other."""
    return snapshot.list(SECRET, namespace, labels=Selector.parse(f"owner=helm,name={name}"), metadata_only=True)


def storage_of(snapshot: Snapshot, release: Discovered) -> str:
    """The namespace of its revisions. Flux keeps them with the HelmRelease, unless that says otherwise."""
    owners = (
        owner_of(snapshot, workload)
        for workload in release.workloads
        if f"{HELM_RELEASE.group}/name" in workload.labels
    )
    if not (owner := next(owners, None)):
        return release.namespace
    if owner.is_confirmed:
        return storage_namespace(owner.object)
    places = [place for place in (release.namespace, owner.ref.namespace) if place]
    return next((place for place in places if newest(revisions(snapshot, place), release.name)), release.namespace)


def newest(found: Iterable[Obj], name: str) -> Obj:
    return max((revision for revision in found if revision.labels.get("name") == name), key=number_of, default=Obj())


def _deployed(found: Iterable[Obj], name: str) -> Obj:
    return newest((revision for revision in found if revision.labels.get("status") == "deployed"), name)


def deployed_number(found: Iterable[Obj], name: str) -> int:
    """Of the revision to roll back to, or 0. The one before a failed revision may have failed too."""
    return number_of(_deployed(found, name))


def upgraded_from(found: Listing, name: str) -> Obj:
    """The revision that an upgrade compares with, and so deletes the objects of. A later failed one doesn't count."""
    last = newest(found, name)
    return Obj() if last.labels.get("status") == "uninstalled" else _deployed(found, name) or last


def as_description(source: Mapping[str, str]) -> str:
    """Helm itself doesn't record where a chart came from. `source` has its `chart`, and may have a `repo`."""
    return _SOURCE + json.dumps(source)


def source_in(description: str) -> dict[str, str]:
    source = parse_object(description.removeprefix(_SOURCE))
    return {key: source.text(key) for key in ("chart", "repo") if source.text("chart") and source.text(key)}


def release_marks(release: Ref) -> dict[str, Any]:
    """What Helm adds to each object of a release, as a merge patch."""
    annotations = {RELEASE_NAME: release.name, RELEASE_NAMESPACE: release.namespace}
    return {"metadata": {"labels": {MANAGED_BY: "Helm"}, "annotations": annotations}}


def release_object(release: Ref) -> Obj:
    metadata = {"name": release.name, "namespace": release.namespace}
    return Obj(apiVersion=RELEASE.api_version, kind=RELEASE.name, metadata=metadata)
