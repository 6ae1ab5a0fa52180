"""The ways in which a cluster drifts from its groups, and what would repair each."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.codes import info, warning
from kubectl_plugins.model.finding import Finding

# Whether OLM repairs one by itself can depend on the case, so it is the finding's `retried` that says so.
MEMBER_OUT_OF_DATE = warning("MemberOutOfDate", "a member has old targets")
COPY_MISSING = warning("CopyMissing", "a copy is missing")
COPY_BLOCKED = warning("CopyBlocked", "a copy's name is taken")
COPY_STALE = warning("StaleCopy", "a copy is left over")
COPY_OUTDATED = warning("OutdatedCopy", "a copy differs")
STALE_ACCESS = warning("StaleTargetAccess", "permissions in a former target")
LEFTOVER_CLUSTER_ACCESS = warning("LeftoverClusterAccess", "cluster-wide permissions left over")
ACCESS_EDITED = warning("EditedAccess", "copied permissions were edited")
REDUNDANT_ACCESS = info("RedundantTargetAccess", "redundant Roles")
UNUSED_GROUP_ROLE = info("UnusedGroupRole", "a group's role is left over")


class Drift(NamedTuple):
    """A finding, with what `repair` does about it. With nothing to do, it takes OLM or a person."""

    finding: Finding
    reconcile: tuple[Obj, ...] = ()
    delete: tuple[Obj, ...] = ()


def retried_by_olm(finding: Finding) -> Finding:
    return replace(finding, retried=True)
