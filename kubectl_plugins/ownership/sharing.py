"""Sideways: which of the objects that are to go something else still needs. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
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
    SUPPORTING_KINDS,
    VOLUME,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.dependents import is_claim_of
from kubectl_plugins.ownership.rbac import Subject, service_account, subjects_of
from kubectl_plugins.ownership.registrations import REGISTRATIONS, services_of

_INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
_BINDINGS = (ROLE_BINDING, CLUSTER_ROLE_BINDING)
_RUNNERS = (*WORKLOADS, CRON_JOB, JOB, POD)
_RUNNER_NAMES = {kind.name for kind in _RUNNERS}
_POD_SPECS = ("spec.template.spec", "spec.jobTemplate.spec.template.spec", "spec")
# The key under which a Pod's spec names an object of each kind.
_REFERENCES = {
    "secret": SECRET.name,
    "secretRef": SECRET.name,
    "secretKeyRef": SECRET.name,
    "nodePublishSecretRef": SECRET.name,
    "azureFile": SECRET.name,
    "imagePullSecrets": SECRET.name,
    "configMap": CONFIG_MAP.name,
    "configMapRef": CONFIG_MAP.name,
    "configMapKeyRef": CONFIG_MAP.name,
    "persistentVolumeClaim": VOLUME_CLAIM.name,
}
_CLASSES = {"priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"}


def needed_by_others(
    snapshot: Snapshot, going: Sequence[tuple[Kind, Obj]], gone: Collection[str], changed: Sequence[Obj]
) -> dict[str, Obj]:
    """By uid, something that stays and needs it. `gone` has the uids of all that goes, or is replaced.

    What is `changed` counts as it is going to be. The caller has to check which of the queries had a gap.
    """
    places = {place for kind, item in going for place in _places_of_users(kind, item)}
    runners = [*_staying_runners(snapshot, places, gone), *(item for item in changed if item.kind in _RUNNER_NAMES)]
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
    roles = [item for kind, item in going if kind in (ROLE, CLUSTER_ROLE)]
    bindings = [snapshot.list(ROLE_BINDING, place) for place in sorted({role.namespace for role in roles})]
    if any(not role.namespace for role in roles):
        bindings.append(snapshot.list(CLUSTER_ROLE_BINDING))
    for binding in chain(*bindings):
        if binding.uid in needed or not _is_going(binding, gone):
            users[_role_of(binding)] = binding
    return needed | {role.uid: users[Ref.to(role)] for role in roles if Ref.to(role) in users}


def has_claims(runner: Obj) -> bool:
    is_named = any(reference.kind == VOLUME_CLAIM.name for reference in _references_of(runner))
    return is_named or bool(runner.parts("spec.volumeClaimTemplates"))


def mounts(runner: Obj, claim: Obj) -> bool:
    return Ref.to(claim) in _references_of(runner) or is_claim_of(runner, claim)


def can_be_named(kind: Kind) -> bool:
    """By a Pod's spec, or by a claim."""
    return (
        kind in (SECRET, CONFIG_MAP, SERVICE_ACCOUNT, VOLUME_CLAIM, VOLUME, STORAGE_CLASS)
        or kind.name in _CLASSES.values()
    )


def can_serve_a_workload(kind: Kind) -> bool:
    return kind in (*SUPPORTING_KINDS, *REGISTRATIONS)


def _places_of_users(kind: Kind, item: Obj) -> set[str]:
    if kind in _BINDINGS:
        groups = (subject.name.partition("system:serviceaccounts:")[2] for subject in subjects_of(item))
        return {*groups, *(subject.namespace for subject in subjects_of(item))} - {""}
    if kind in REGISTRATIONS:
        return {service.text("namespace") for service in services_of(item) if service}
    return set() if kind in (ROLE, CLUSTER_ROLE) else {item.namespace}


def _staying_runners(snapshot: Snapshot, places: Collection[str], gone: Collection[str]) -> list[Obj]:
    """Whatever has Pods made, and the Pods themselves, which may be of an earlier template."""
    listings = [snapshot.list(kind, place) for place in ([""] if "" in places else sorted(places)) for kind in _RUNNERS]
    return [item for item in chain(*listings) if not (_is_going(item, gone) or _has_finished(item))]


def _is_going(item: Obj, gone: Collection[str]) -> bool:
    return item.uid in gone or item.deleting or (bool(item.owner_uids) and all(uid in gone for uid in item.owner_uids))


def _has_finished(runner: Obj) -> bool:
    has_ended = runner.condition("Complete", "True") or runner.condition("Failed", "True")
    return bool(has_ended) or runner.text("status.phase") in ("Succeeded", "Failed")


def _other_users(
    snapshot: Snapshot, going: Sequence[tuple[Kind, Obj]], gone: Collection[str]
) -> Iterator[tuple[Ref, Obj]]:
    for namespace in {item.namespace for kind, item in going if kind == SECRET}:
        for ingress in (item for item in snapshot.list(_INGRESS, namespace) if item.uid not in gone):
            yield from (
                (Ref(SECRET.name, tls.text("secretName"), namespace), ingress) for tls in ingress.parts("spec.tls")
            )
        for account in (item for item in snapshot.list(SERVICE_ACCOUNT, namespace) if item.uid not in gone):
            yield from ((reference, account) for reference in _named_in(account, "", namespace))
    for volume in snapshot.list(VOLUME) if any(kind == SECRET for kind, _ in going) else ():
        keys = (Obj(value) for field, value in volume.part("spec.csi").items() if field.endswith("SecretRef"))
        if volume.uid not in gone:
            yield from ((Ref(SECRET.name, key.text("name"), key.text("namespace")), volume) for key in keys)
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
