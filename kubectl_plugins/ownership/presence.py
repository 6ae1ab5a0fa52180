"""Whether anything that is still in the cluster could be an object's operator. In doubt, it could."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from kubectl_plugins.cluster.crds import group_of, is_built_in
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import CRD, POD, SERVICE, SERVICE_ACCOUNT, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.ownership.controllers import Records, unseen_in
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.marks import installs_named_by, is_of_an_engine, release_of
from kubectl_plugins.ownership.rbac import Grant, Subject, account_of, role_of, service_account, subjects_of
from kubectl_plugins.ownership.registrations import api_groups_of, services_of
from kubectl_plugins.ownership.ties import CONTROLLER_NAME, WRITE

_BOOTSTRAPPED = "kubernetes.io/bootstrapping"  # the bindings of Kubernetes' own components
_OLM_ROLE = "system:controller:operator-lifecycle-manager"
_KUDO_ACCOUNT = service_account("kudo-system", "kudo-manager")
_PLAIN_WORDS = re.compile("com|org|net|dev|k8s|finalizers?|operator|webhook|service|example|controller|manager")


class Presence:
    def __init__(self, snapshot: Snapshot, engines: Sequence[Records]) -> None:
        self._snapshot = snapshot
        view = snapshot.branch()
        self._discovery = discover_operators(view, None)
        self._installs = {install for engine in engines for install in engine.installs(view)}
        self._used = {name for engine in engines for user in engine.crd_users(view) for name in user.crds}
        self.crds = view.list(CRD, metadata_only=True)
        self.unseen = unseen_in(view)
        self.is_complete = not self.unseen

    @cached_property
    def controlled(self) -> set[str]:
        """The CRDs of operators that are there, however broken."""
        groups = set(map(group_of, (*self._used, *self._discovery.controlled)))
        # One that has lost its RBAC has only its name to go by.
        namesakes = {
            word
            for workload in self._discovery.workloads
            if not workload.owner_uids and CONTROLLER_NAME.search(workload.name)
            for word in telling_words(workload.name)
        }
        return {
            crd.name
            for crd in self.crds
            if group_of(crd.name) in groups
            or self._is_marked(crd)
            or is_of_an_engine(crd.name)
            or namesakes & telling_words(group_of(crd.name))
        }

    def _is_marked(self, item: Obj) -> bool:
        """Whether its labels name an install that exists."""
        return not self._installs.isdisjoint(installs_named_by(item))

    def has_operator(self, registration: Obj) -> bool:
        """Of a webhook configuration, an APIService, or a CRD with a conversion webhook."""
        if self._is_marked(registration) or registration.name in self.controlled:
            return True
        groups = {group for webhook in registration.parts("webhooks") for group in api_groups_of(webhook)}
        if any(group_of(name) in groups for name in self.controlled):
            return True
        if "olm.owner" in registration.labels or release_of(registration):  # then its mark was all that could tell
            return False
        discovery = self._discovery
        controllers = {
            workload.uid for group in (*discovery.groups, *discovery.owned) for workload in group.controllers
        }
        return any(
            workload.uid in controllers
            or self._may_write_custom_resources(workload)
            or CONTROLLER_NAME.search(workload.name)
            or telling_words(workload.name) & telling_words(service.text("name"))
            for service in services_of(registration)
            for workload in discovery.workloads
            if workload.namespace == service.text("namespace")
        )

    def orphaned_finalizers(self, kind: Kind, item: Obj, *, is_named: bool = False) -> list[str]:
        """On a kind that isn't the absent operator's own, it takes the finalizer's domain to tell, or a person."""
        return [name for name in operator_finalizers(item) if self._is_orphaned(name, kind, item, is_named)]

    def _is_orphaned(self, finalizer: str, kind: Kind, item: Obj, is_named: bool) -> bool:
        domain, workloads = finalizer.partition("/")[0], self._discovery.workloads
        related = {crd.name for crd in self.crds if is_same_domain(domain, group_of(crd.name))}
        if related & self.controlled or any(
            telling_words(workload.name) & telling_words(domain) for workload in workloads
        ):
            return False
        if is_built_in(kind.group):
            return bool(related) or is_named
        if kind.resource in self.controlled:
            return bool(related)
        grants = (grant for workload in workloads for grant in self._grants(workload, kind.group))
        return not any(grant.place in ("", item.namespace) and grant.allows(WRITE, kind.plural) for grant in grants)

    def _grants(self, workload: Obj, group: str) -> list[Grant]:
        grants = self._discovery.rbac.grants_of(account_of(workload))
        return [grant for grant in grants if group in grant.rule.texts("apiGroups")]

    def _may_write_custom_resources(self, workload: Obj) -> bool:
        groups = {"*", *(group_of(crd.name) for crd in self.crds)}
        grants = self._discovery.rbac.grants_of(account_of(workload))
        return any(
            grant.allows(WRITE, *grant.rule.texts("resources")) and groups.intersection(grant.rule.texts("apiGroups"))
            for grant in grants
        )

    def candidate_for(self, kind: Kind, item: Obj) -> str:
        """Someone who may edit this object, and whom we cannot rule out as its controller."""
        rbac = self._discovery.rbac
        workloads = {account_of(workload): workload for workload in self._discovery.workloads}
        for subject in dict.fromkeys([*workloads, *rbac.subjects]):
            grants = [
                grant
                for grant in rbac.grants_of(subject)
                if grant.place in ("", item.namespace)
                and grant.is_for_group(kind.group)
                and grant.allows(WRITE, kind.plural, f"{kind.plural}/status", f"{kind.plural}/finalizers")
                and not _is_of_the_platform(grant.binding)
            ]
            if not grants:
                continue
            if subject.kind != SERVICE_ACCOUNT.name:
                # People administer everything. Whoever is given just this API is more likely a program.
                if any(grant.is_personal and grant.names_group(kind.group) for grant in grants):
                    return f"{subject.kind} {subject.name}"
            elif runner := workloads.get(subject):
                return f"{runner.kind} {runner.name} in {runner.namespace}"
            elif self._may_run_pods(subject):
                return f"ServiceAccount {subject.name} in {subject.namespace}"
        return ""

    def _may_run_pods(self, account: Subject) -> bool:
        """Under a kind of workload that we don't list. An uninstall often leaves an account and its role behind."""
        pods = self._snapshot.list(POD, account.namespace)
        running = (pod for pod in pods if pod.text("status.phase") not in ("Succeeded", "Failed") and not pod.deleting)
        return not pods.seen or any(account_of(pod) == account for pod in running)


def _is_of_the_platform(binding: Obj) -> bool:
    """Kubernetes, OLM and KUDO may edit anything, and run no finalizer of an operator's."""
    is_an_engines = role_of(binding).name == _OLM_ROLE or subjects_of(binding) == {_KUDO_ACCOUNT}
    return is_an_engines or _BOOTSTRAPPED in binding.labels


def telling_words(name: str) -> set[str]:
    words = re.split(r"[^a-z0-9]+", name.lower())
    return {word for word in words if len(word) > 2 and not _PLAIN_WORDS.fullmatch(word)}


def is_same_domain(one: str, other: str) -> bool:
    """Or one is a subdomain of the other."""
    return f".{one}".endswith(f".{other}") or f".{other}".endswith(f".{one}")


def is_abandoned(snapshot: Snapshot, engines: Sequence[Records], registration: Obj) -> bool:
    """Whether all its Services are gone, and its operator too."""
    references = services_of(registration)
    if not references or not all(reference.text("name") for reference in references):
        return False
    services = snapshot.list(SERVICE, metadata_only=True)
    queries = (Query(SERVICE, reference.text("namespace"), reference.text("name")) for reference in references)
    if not all(services.narrowed(query).absent for query in queries):
        return False
    presence = Presence(snapshot, engines)
    return presence.is_complete and not presence.has_operator(registration)
