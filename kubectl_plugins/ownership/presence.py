"""Whether anything that is still in the cluster could be an object's operator. In doubt, it could. Pure."""

from __future__ import annotations

import re
from functools import cached_property

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import (
    API_SERVICE,
    CRD,
    LEASE,
    MUTATING_WEBHOOKS,
    POD,
    SERVICE,
    VALIDATING_WEBHOOKS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Listing, Query, Snapshot
from kubectl_plugins.engines.api.registry import by_certainty, engines, is_of_an_engine
from kubectl_plugins.engines.helm.api import revisions
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.health.operators.leader import holding_pod, is_lease_held
from kubectl_plugins.health.resources.reconcile import status_written_at
from kubectl_plugins.model.report import not_checked
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.grants import Grant, account_of
from kubectl_plugins.ownership.ties import release_of

_OLM_LABEL = "operators.coreos.com/"
_SECONDS_OF_A_FRESH_WRITE = 60.0
_CONTROLLER = re.compile("operator|controller")
_PLAIN_WORDS = re.compile("com|org|net|dev|k8s|finalizers?|operator|webhook|service|example|controller|manager")


class Presence:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = view = snapshot.branch()
        self._discovery = discover_operators(view, None)
        declared = by_certainty(engines())[0]
        self._operators = [(engine, each) for engine in declared for each in engine.operators(view, None)]
        self._used = {name for engine in declared for user in engine.crd_users(view) for name in user.crds}
        self._releases = {
            (each.namespace, each.labels.get("name", ""))
            for each in revisions(view, None)
            if each.labels.get("status") != "uninstalled"
        }
        self._releases |= {(each.namespace, each.name) for each in self._discovery.groups if each.is_release}
        self.crds = view.list(CRD, metadata_only=True)
        self.unseen = [gap for gap in not_checked(view) if gap.reason != Gap.NOT_SERVED]
        self.is_complete = not self.unseen

    @cached_property
    def controlled(self) -> set[str]:
        """The CRDs of operators that are there, however broken."""
        groups = {name.partition(".")[2] for name in (*self._used, *self._discovery.controlled)}
        # One that has lost its RBAC has only its name to go by.
        controllers = (each for each in self._discovery.workloads if not each.parts("metadata.ownerReferences"))
        namesakes = {word for each in controllers if _CONTROLLER.search(each.name) for word in _words(each.name)}
        return {
            crd.name
            for crd in self.crds
            if crd.name.partition(".")[2] in groups
            or self._is_marked(crd)
            or is_of_an_engine(crd.name)
            or namesakes & _words(crd.name.partition(".")[2])
        }

    @cached_property
    def _installs(self) -> set[tuple[str | None, str]]:
        return {
            (engine.namespace_of(each), name)
            for engine, each in self._operators
            for name in (each.name, *map(each.text, _NAMES))
        }

    def _is_marked(self, item: Obj) -> bool:
        """Whether its labels name an install that exists."""
        labels, names = item.labels, self._installs
        marks: set[tuple[str | None, ...]] = {(labels.get("olm.owner.namespace"), labels.get("olm.owner"))}
        marks |= {
            tuple(reversed(key.removeprefix(_OLM_LABEL).rsplit(".", 1))) for key in labels if key.startswith(_OLM_LABEL)
        }
        anywhere = {labels.get(key) for key in ("olm.operatorframework.io/owner-name", "kudo.dev/instance")}
        return bool(marks & names or anywhere & {name for _, name in names}) or release_of(item) in self._releases

    def has_operator(self, registration: Obj) -> bool:
        """Of a webhook configuration, an APIService, or a CRD with a conversion webhook."""
        if self._is_marked(registration) or registration.name in self.controlled:
            return True
        rules = (rule for entry in registration.parts("webhooks") for rule in entry.parts("rules"))
        groups = {group for rule in rules for group in rule.texts("apiGroups")}
        if any(name.partition(".")[2] in groups for name in self.controlled):
            return True
        if "olm.owner" in registration.labels or release_of(registration):  # then its mark was all that could tell
            return False
        controllers = {
            each.uid for group in (*self._discovery.groups, *self._discovery.owned) for each in group.controllers
        }
        return any(
            workload.uid in controllers
            or _CONTROLLER.search(workload.name)
            or _words(workload.name) & _words(endpoint.name)
            for endpoint in endpoints_of(registration)
            for workload in self._discovery.workloads
            if workload.namespace == endpoint.namespace
        )

    def orphaned_finalizers(self, kind: Kind, item: Obj, *, is_named: bool = False) -> list[str]:
        """On a kind that isn't the absent operator's own, it takes the finalizer's domain to tell, or a person."""
        return [each for each in operator_finalizers(item) if self._is_orphaned(each, kind, item, is_named)]

    def _is_orphaned(self, finalizer: str, kind: Kind, item: Obj, is_named: bool) -> bool:
        domain = finalizer.partition("/")[0]
        related = {crd.name for crd in self.crds if _is_within(domain, crd.name.partition(".")[2])}
        if related & self.controlled or any(_words(each.name) & _words(domain) for each in self._discovery.workloads):
            return False
        if is_built_in(kind.group):
            return bool(related) or is_named
        if kind.resource in self.controlled:
            return bool(related)
        grants = (grant for each in self._discovery.workloads for grant in self._grants(each, kind.group))
        return not any(
            each.place in ("", item.namespace) and each.allows(("update", "patch"), kind.plural) for each in grants
        )

    def _grants(self, workload: Obj, group: str) -> list[Grant]:
        return self._discovery.grants.get(account_of(workload), {}).get(group, [])

    @property
    def administrators(self) -> list[Obj]:
        """The workloads that may edit anything, and so could be the operator of anything."""
        return [
            each
            for each in self._discovery.workloads
            if any(grant.allows(("update", "patch")) for grant in self._grants(each, "*"))
        ]


_NAMES = ("spec.name", "status.installedCSV", "status.currentCSV")


def _words(name: str) -> set[str]:
    return {
        word for word in re.split(r"[^a-z0-9]+", name.lower()) if len(word) > 2 and not _PLAIN_WORDS.fullmatch(word)
    }


def _is_within(domain: str, group: str) -> bool:
    return f".{domain}".endswith(f".{group}") or f".{group}".endswith(f".{domain}")


def endpoints_of(registration: Obj) -> list[Endpoint]:
    """One with no name stands for a URL, or for the API server itself."""
    if registration.kind == API_SERVICE.name:
        return [Endpoint.of(registration.part("spec.service"))]
    entries = registration.parts("webhooks") or filter(None, [registration.part("spec.conversion.webhook")])
    return [Endpoint.of(entry.part("clientConfig.service")) for entry in entries]


def is_abandoned(snapshot: Snapshot, registration: Obj) -> bool:
    """Whether all its Services are gone, and its operator too."""
    endpoints = endpoints_of(registration)
    services = snapshot.list(SERVICE, metadata_only=True) if any(each.name for each in endpoints) else Listing()
    if not endpoints or not all(
        each.name and services.narrowed(Query(SERVICE, each.namespace, each.name)).absent for each in endpoints
    ):
        return False
    presence = Presence(snapshot)
    return presence.is_complete and not presence.has_operator(registration)


def signs_of_life(snapshot: Snapshot, kind: Kind, resource: Obj, now: float) -> str:
    """That this kind's operator runs outside the cluster, as under op-dev."""
    written, deleted = status_written_at(resource), resource.time("metadata.deletionTimestamp") or 0.0
    if written > deleted and now - written < _SECONDS_OF_A_FRESH_WRITE:
        return "its status was written just now"
    for configuration in (each for kinds in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS) for each in snapshot.list(kinds)):
        for entry in (each for each in configuration.parts("webhooks") if each.text("clientConfig.url")):
            if any(kind.group in rule.texts("apiGroups") for rule in entry.parts("rules")) and not is_built_in(
                kind.group
            ):
                return f"webhook {entry.text('name')} for it has a URL"
    for lease in leases_held_outside(snapshot, now):
        if _is_within(lease.name, kind.group) or _is_within(lease.name.partition(".")[2], kind.group):
            return f"{lease.text('spec.holderIdentity')} holds Lease {lease.namespace}/{lease.name}"
    return ""


def leases_held_outside(snapshot: Snapshot, now: float) -> list[Obj]:
    leases = (each for each in snapshot.list(LEASE) if not each.namespace.startswith(("kube-", "openshift-")))
    held = [each for each in leases if is_lease_held(each, now)]
    pods = list(snapshot.list(POD, metadata_only=True)) if held else []
    return [each for each in held if not holding_pod(each, pods)]
