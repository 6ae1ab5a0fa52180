"""Whether a release is ours to write. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import WORKLOADS
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import MANAGER, storage_of
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.marks import release_of


def check_release_is_ours(
    snapshot: Snapshot, release: Ref, *, has_record: bool, force: bool, adopts: bool, previews: bool
) -> list[Finding]:
    """With no record, Helm would see a first install, and put the chart's default values over what runs."""
    workloads = [
        workload
        for kind in WORKLOADS
        for workload in snapshot.list(kind, release.namespace, with_managers=True)
        if release_of(workload) == (release.namespace, release.name) and not (workload.owner_uids or workload.deleting)
    ]
    storage = storage_of(snapshot, Discovered(release.name, release.namespace, True, workloads))
    is_here = has_record or storage == release.namespace
    warnings = check_owners(snapshot, workloads, force=force or previews, by_helm=True, force_would_help=is_here)
    if has_record or not workloads:
        return warnings
    message = (
        f"release {release.name} has {workloads[0].kind} {workloads[0].name}, and no record in {release.namespace}"
    )
    if not is_here:
        advice = warnings[0].advice if warnings else ""
        raise Refused(codes.RECORD_NOT_FOUND.at(release, f"{message}: Flux keeps that in {storage}", advice=advice))
    managers = {entry.text("manager") for item in workloads for entry in item.parts("metadata.managedFields")}
    is_being_adopted = adopts and MANAGER not in managers  # that marks them before there is a record
    if not (force or is_being_adopted):
        advice = "An install would reset its values to the chart's defaults. Give all of its values, and add --force."
        raise Refused(codes.RECORD_NOT_FOUND.at(release, message, advice=advice))
    return warnings
