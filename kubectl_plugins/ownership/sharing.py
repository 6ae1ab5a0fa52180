"""Sideways: which of the objects that are to go something else still needs. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    CRON_JOB,
    JOB,
    POD,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    STORAGE_CLASS,
    VOLUME,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.report import Ref
from kubectl_plugins.ownership.dependents import is_claim_of
from kubectl_plugins.ownership.rbac import Subject, service_account, subjects_of
from kubectl_plugins.ownership.registrations import REGISTRATIONS, services_of

_INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
_BINDINGS = (ROLE_BINDING, CLUSTER_ROLE_BINDING)
_POD_SPECS = ("spec.template.spec", "spec.jobTemplate.spec.template.spec", "spec")
# The key under which a Pod's spec names an object of each kind.
_REFERENCES = {
    "secret": SECRET.name,
    "secretRef": SECRET.name,
    "secretKeyRef": SECRET.name,
    "nodePublishSecretRef": SECRET.name,
    "imagePullSecrets": SECRET.name,
    "configMap": CONFIG_MAP.name,
    "configMapRef": CONFIG_MAP.name,
    "configMapKeyRef": CONFIG_MAP.name,
    "persistentVolumeClaim": VOLUME_CLAIM.name,
}
_CLASSES = {"priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"}


def needed_by_others(snapshot: Snapshot, going: Sequence[tuple[Kind, Obj]], gone_too: set[str]) -> dict[str, Obj]:
    """By uid, something that stays and needs it. `gone_too` are the uids of whatever else goes.

    It reads all namespaces. The caller has to check that none of its queries had a gap.
    """
    gone = gone_too | {item.uid for _, item in going}
    runners = _staying_runners(snapshot, gone)
    users = {reference: runner for runner in runners for reference in _references_of(runner)}
    users |= _other_users(snapshot, going, gone)
    if any(kind in (STORAGE_CLASS, VOLUME) for kind, _ in going):
        for claim in snapshot.list(VOLUME_CLAIM):
            if claim.uid not in gone or Ref.to(claim) in users:
                users[Ref(STORAGE_CLASS.name, claim.text("spec.storageClassName"))] = claim
                users[Ref(VOLUME.name, claim.text("spec.volumeName"))] = claim
    accounts = {_account_of(runner): runner for runner in runners}
    accounts |= {Subject("Group", f"system:serviceaccounts:{runner.namespace}"): runner for runner in runners}
    needed: dict[str, Obj] = {}
    for kind, item in going:
        if kind in _BINDINGS:
            user = next((accounts[subject] for subject in subjects_of(item) if subject in accounts), None)
        elif kind == SERVICE:
            user = next((runner for runner in runners if _selects(item, runner)), None)
        elif kind in REGISTRATIONS:
            user = _server_of(snapshot, item, runners)
        else:
            user = users.get(Ref.to(item))
        if user:
            needed[item.uid] = user
    for binding in (binding for kind in _BINDINGS for binding in snapshot.list(kind)):
        if binding.uid in needed or (binding.uid not in gone and not binding.owner_uids & gone):
            users[_role_of(binding)] = binding
    roles = (item for kind, item in going if kind in (ROLE, CLUSTER_ROLE))
    return needed | {role.uid: users[Ref.to(role)] for role in roles if Ref.to(role) in users}


def _staying_runners(snapshot: Snapshot, gone: set[str]) -> list[Obj]:
    """Whatever has Pods made, and the Pods themselves, which may be of an earlier template."""
    runners = (item for kind in (*WORKLOADS, CRON_JOB, JOB, POD) for item in snapshot.list(kind))
    staying = (item for item in runners if not (item.uid in gone or item.deleting))
    return [item for item in staying if not (item.owner_uids and item.owner_uids <= gone)]


def _other_users(snapshot: Snapshot, going: Sequence[tuple[Kind, Obj]], gone: set[str]) -> Iterator[tuple[Ref, Obj]]:
    for namespace in {item.namespace for kind, item in going if kind == SECRET}:
        for ingress in (item for item in snapshot.list(_INGRESS, namespace) if item.uid not in gone):
            yield from (
                (Ref(SECRET.name, tls.text("secretName"), namespace), ingress) for tls in ingress.parts("spec.tls")
            )
        for account in (item for item in snapshot.list(SERVICE_ACCOUNT, namespace) if item.uid not in gone):
            yield from ((reference, account) for reference in _named_in(account, "", namespace))
    for claim in (item for kind, item in going if kind == VOLUME_CLAIM):
        for stateful_set in snapshot.list(STATEFUL_SET, claim.namespace):
            if stateful_set.uid not in gone and is_claim_of(stateful_set, claim):
                yield Ref.to(claim), stateful_set


def _pod_spec(runner: Obj) -> Obj:
    return next(filter(None, map(runner.part, _POD_SPECS)), Obj())


def _account_of(runner: Obj) -> Subject:
    return service_account(runner.namespace, _pod_spec(runner).text("serviceAccountName"))


def _references_of(runner: Obj) -> Iterator[Ref]:
    spec = _pod_spec(runner)
    yield Ref(SERVICE_ACCOUNT.name, _account_of(runner).name, runner.namespace)
    yield from (Ref(kind, spec.text(key)) for key, kind in _CLASSES.items())
    yield from _named_in(spec, "", runner.namespace)


def _named_in(node: Any, key: str, namespace: str) -> Iterator[Ref]:
    if isinstance(node, list):
        for item in node:
            yield from _named_in(item, key, namespace)
    elif isinstance(node, dict):
        if key in _REFERENCES:
            yield Ref(
                _REFERENCES[key], node.get("name") or node.get("secretName") or node.get("claimName") or "", namespace
            )
        for inner, child in node.items():
            yield from _named_in(child, inner, namespace)


def _selects(service: Obj, runner: Obj) -> bool:
    selector = service.table("spec.selector")
    labels = runner.labels if runner.kind == POD.name else runner.table("spec.template.metadata.labels")
    return bool(selector) and service.namespace == runner.namespace and selector.items() <= labels.items()


def _server_of(snapshot: Snapshot, registration: Obj, runners: Sequence[Obj]) -> Obj | None:
    """A second copy of an operator points the one configuration at its own Service."""
    for reference in filter(None, services_of(registration)):
        for service in snapshot.list(SERVICE, reference.text("namespace"), name=reference.text("name")):
            if server := next((runner for runner in runners if _selects(service, runner)), None):
                return server
    return None


def _role_of(binding: Obj) -> Ref:
    role = binding.part("roleRef")
    return Ref(role.kind, role.text("name"), binding.namespace if role.kind == ROLE.name else "")
