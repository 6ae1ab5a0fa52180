"""Which workload is a StorageClass's provisioner. No field says so."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import VOLUME
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.marks import programs_of
from kubectl_plugins.ownership.rbac import account_of
from kubectl_plugins.ownership.scope import settings_of

_COMMON_WORDS = {"io", "com", "org", "k8s", "csi", "kubernetes", "provisioner"}


def provisioners_named(snapshot: Snapshot, name: str) -> list[Obj]:
    """Of those that may create volumes, the ones that have most of that name in their own, or in their settings."""
    discovery, wanted = discover_operators(snapshot, None), _words(name) - _COMMON_WORDS
    scores = [
        (
            len(
                wanted
                & _words(workload.name, workload.namespace, *programs_of(workload), *settings_of(workload).values())
            ),
            workload,
        )
        for workload in discovery.workloads
        if any(
            grant.is_personal
            and VOLUME.plural in grant.rule.texts("resources")
            and grant.allows(("create",), VOLUME.plural)
            for grant in discovery.rbac.grants_of(account_of(workload))
        )
    ]
    best = max((score for score, _ in scores), default=0)
    return [workload for score, workload in scores if score == best > 0]


def _words(*texts: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", " ".join(texts).lower()))
