"""Finds the operators that OLM runs. An Operator object is no proof of one: it outlives an uninstall."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.restorable import UNINSTALLING
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import ORIGINALS, crd_names, latest, originals, package_of, predecessors
from kubectl_plugins.engines.olm.api.kinds import CSV, NAME, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import annotated_targets
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.controllers import CrdUser

_LONGEST_LABEL_NAME = 63


def operators_in(snapshot: Snapshot, namespace: str | None) -> list[Obj]:
    """Each Subscription, and each CSV that belongs to none and isn't being replaced."""
    subscriptions, csvs = snapshot.list(SUBSCRIPTION, namespace), snapshot.list(CSV, namespace, labels=ORIGINALS)
    found = snapshot.derived(
        (operators_in, namespace), [subscriptions, csvs], lambda: _among(subscriptions, originals(snapshot, namespace))
    )
    return list(found)


def _among(subscriptions: Listing, csvs: Listing) -> list[Obj]:
    claimed = {
        (subscription.namespace, name) for subscription in subscriptions for name in names_claimed_by(subscription)
    }
    by_namespace: dict[str, list[Obj]] = defaultdict(list)
    for csv in csvs:
        by_namespace[csv.namespace].append(csv)
    lone = (
        csv
        for neighbours in by_namespace.values()
        for csv in latest(neighbours)
        if (csv.namespace, csv.name) not in claimed and (csv.namespace, package_of(csv)) not in claimed
    )
    return [*subscriptions, *lone]


def names_claimed_by(subscription: Obj) -> set[str]:
    return set(map(subscription.text, ("spec.name", "status.installedCSV", "status.currentCSV"))) - {""}


def answering_to(snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
    """The operators that answer to a package, Subscription or CSV name, or else to `package.namespace`."""
    operators = operators_in(snapshot, namespace)
    found = [operator for operator in operators if name in _names(snapshot, operator)]
    if len(found) > 1 and len({operator.namespace for operator in found}) == 1:
        found = [operator for operator in found if operator.name == name] or found
    package, _, suffix = name.rpartition(".")
    if found or not (package and namespace and suffix != namespace and re.fullmatch("[a-z][-a-z0-9]*", suffix)):
        return found
    return [operator for operator in operators_in(snapshot, suffix) if package_name(operator) == package]


def package_name(operator: Obj) -> str:
    return operator.text("spec.name") if operator.kind == SUBSCRIPTION.name else package_of(operator) or operator.name


def _names(snapshot: Snapshot, operator: Obj) -> set[str]:
    package, namespace = package_name(operator), operator.namespace
    names = {
        operator.name,
        package,
        f"{package}.{namespace}",
        operator_name(package, namespace),
        *names_claimed_by(operator),
    }
    csvs = originals(snapshot, namespace)
    csv = csvs.named(operator.text("status.installedCSV") or operator.name)
    return names | {operator.annotations.get(UNINSTALLING, package)} | {older.name for older in predecessors(csv, csvs)}


def operator_name(package: str, namespace: str) -> str:
    """The name of its Operator object, which is cut to fit a label. Two operators can end up sharing it."""
    name = f"{package}.{namespace}"
    return name if len(name) <= _LONGEST_LABEL_NAME else name[:_LONGEST_LABEL_NAME].rstrip("._-")


def crd_users_among(csvs: Iterable[Obj]) -> list[CrdUser]:
    return [
        CrdUser(
            operator=Ref.to(csv),
            engine=NAME,
            crds=frozenset(crd_names(csv, side)),
            evidence=f"its CSV lists them as {side}",
            owns=side == "owned",
            targets=annotated_targets(csv.annotations),
            is_locked_out=csv.text("status.reason") == "InterOperatorGroupOwnerConflict",
        )
        for csv in csvs
        for side in ("owned", "required")
    ]
