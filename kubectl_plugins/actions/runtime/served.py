"""Holds a plan until its CRDs can be used."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import served_versions
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import Discover
from kubectl_plugins.cluster.resource_types import served_types
from kubectl_plugins.cluster.retrying import attempts
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import CRD_NOT_ESTABLISHED
from kubectl_plugins.health.operators.crds import assess_crd
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.finding import Finding

_SECONDS = 60.0
_SECONDS_UNTIL_SUSPECT = 3.0  # a CRD can be a megabyte, so it is read only if it is late


def await_crds(cluster: Cluster, crds: Sequence[Obj]) -> None:
    """Only an established CRD is in discovery. That cannot be watched, so it is asked again and again."""
    started = time.monotonic()
    for _ in attempts(cluster, _SECONDS, longest_pause=1.0):
        late = gather(cluster, lambda snapshot: [crd for crd in crds if not _is_in_discovery(snapshot, crd)])
        if not late:
            return
        if time.monotonic() - started > _SECONDS_UNTIL_SUSPECT and (
            faults := gather(cluster, partial(_faults, late[0]))
        ):
            raise Refused(*faults)
    message = f"CRD {late[0].name} is not served yet, so what needs it was not applied"
    raise Refused(CRD_NOT_ESTABLISHED.at(late[0], message, advice="Run the same command again."))


def _is_in_discovery(snapshot: Snapshot, crd: Obj) -> bool:
    """Some operators ask for all groups at once, and others for one. The two answers change at different times."""
    group, plural = crd.text("spec.group"), crd.text("spec.names.plural")
    versions = [snapshot.probe(Discover(api=f"{group}/{version}")) for version in served_versions(crd)]
    is_listed = any(kind.resource == crd.name for kind in served_types(snapshot))
    return all(is_listed and plural in (item["name"] for item in found.first.parts("resources")) for found in versions)


def _faults(crd: Obj, snapshot: Snapshot) -> list[Finding]:
    assessment = Assessment(snapshot, 0.0, Detail.BRIEF)
    assess_crd(assessment, crd.name, 0, whole=True)
    return [finding for finding in assessment.findings if finding.code == CRD_NOT_ESTABLISHED.code]
