"""The unit of judgement: one namespace's group, its members, and what OLM has made from them elsewhere."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    DEPLOYMENT,
    NAMESPACE,
    ROLE,
    ROLE_BINDING,
    Kind,
)
from kubectl_plugins.cluster.names import is_namespace_name
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing, Query
from kubectl_plugins.cluster.selectors import EVERYTHING, Requirement, Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import COPIED_FROM, is_copy, originals
from kubectl_plugins.engines.olm.api.kinds import CSV, OLM_CONFIG, OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, Resolved, Targets, resolve_targets, status_targets
from kubectl_plugins.engines.olm.groups.drift import Drift, retried_by_olm
from kubectl_plugins.engines.olm.groups.faults import group_faults
from kubectl_plugins.model.codes import Cause
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.report import NotChecked, not_checked
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.quoting import ShellCommand

OWNER, OWNER_KIND, OWNER_NAMESPACE = "olm.owner", "olm.owner.kind", "olm.owner.namespace"
_OWNED = Selector.parse(OWNER)


def labelled(key: str, value: str | None = None) -> Selector:
    """With a value, it still asks that the key exist, so that the answer without one covers it."""
    return Selector((Requirement(key, "Exists"), *([Requirement(key, "In", (value,))] if value else [])))


def is_owned_by(item: Obj, csv: Obj) -> bool:
    owner = tuple(map(item.labels.get, (OWNER_KIND, OWNER_NAMESPACE, OWNER)))
    return owner == (CSV.name, csv.namespace, csv.name)


class GroupScope:
    """A namespace with its group and operators, and what OLM has made from them elsewhere."""

    def __init__(self, snapshot: Snapshot, namespace: str, *, deep: bool = False) -> None:
        self.snapshot = snapshot.branch()
        self.aside = snapshot  # for what no finding depends on: a gap there leaves no check undone
        self.origin = snapshot.origin
        self.namespace = namespace
        self.deep = deep
        self.groups = self.snapshot.list(OPERATOR_GROUP, namespace)
        self.group = self.groups.first if len(self.groups) == 1 else Obj()
        self.members = originals(self.snapshot, namespace)
        self.namespaces = self.snapshot.list(NAMESPACE, metadata_only=True)
        self.resolved = resolve_targets(self.snapshot, self.group) if self.group else Resolved(frozenset())
        self.targets = self.resolved.targets

    @cached_property
    def faults(self) -> list[Finding]:
        return group_faults(self.snapshot, self.group, self.resolved) if self.group else []

    @cached_property
    def works(self) -> bool:
        """Whether OLM acts on the group at all. If not, whatever it made earlier stays frozen."""
        return bool(self.group) and all(fault.code == codes.TARGET_MISSING.code for fault in self.faults)

    @cached_property
    def is_current(self) -> bool:
        """Whether OLM works, and with the targets of the spec."""
        return self.works and self.agrees(status_targets(self.group))

    def agrees(self, targets: Targets | None) -> bool:
        return targets is not None and all(map(self.is_terminating, targets ^ self.targets))

    def is_terminating(self, namespace: str) -> bool:
        return self.namespaces.named(namespace).deleting

    def covers(self, namespace: str) -> bool:
        return self.targets == GLOBAL or namespace in self.targets

    def spelt_out(self, targets: Targets) -> list[str]:
        """The namespaces that these targets stand for, without those that are gone or going."""
        names = {namespace.name for namespace in self.namespaces} if targets == GLOBAL else targets
        return sorted(
            name
            for name in names
            if name and (self.namespaces.named(name) or not self.namespaces.seen) and not self.is_terminating(name)
        )

    @cached_property
    def other_targets(self) -> list[str]:
        """Where OLM owes copies and permissions."""
        return [name for name in self.spelt_out(self.targets) if name != self.namespace]

    def copied(self, kind: Kind) -> Listing:
        """The CSVs, Roles or RoleBindings that OLM has copied from here. A CSV's body is large, and there are many."""
        brief = kind == CSV and not self.deep
        return self.snapshot.list(kind, labels=labelled(COPIED_FROM, self.namespace), metadata_only=brief)

    @cached_property
    def copies(self) -> dict[str, dict[str, Obj]]:
        """By name, then by namespace."""
        found: dict[str, dict[str, Obj]] = defaultdict(dict)
        for copy in self.copied(CSV):
            found[copy.name][copy.namespace] = copy
        return dict(found)

    def owned(self, kind: Kind, csv: Obj) -> list[Obj]:
        """A member's objects in this namespace, or in none for a cluster-scoped kind."""
        labels = _OWNED if kind.namespaced else labelled(OWNER_NAMESPACE, self.namespace)
        return [item for item in self.snapshot.list(kind, self.namespace, labels=labels) if is_owned_by(item, csv)]

    def command(self, subcommand: str, *flags: str) -> ShellCommand:
        name = filter(None, [self.group.name])
        return self.origin.plugin("op-groups", subcommand, *name, *flags, namespace=self.namespace)

    def lagging(self, cause: Cause, subject: Obj | Ref, message: str, reconcile: Iterable[Obj]) -> Drift:
        """Drift that OLM repairs at its next resync, or as soon as it is asked to reconcile."""
        finding = cause.at(subject, message, advice="To have OLM reconcile it now:", fix=self.command("repair"))
        return Drift(retried_by_olm(finding), reconcile=tuple(reconcile))

    @property
    def not_checked(self) -> tuple[NotChecked, ...]:
        # An OLM that is too old to have an OLMConfig always copies.
        return tuple(
            gap for gap in not_checked(self.snapshot) if (gap.kind, gap.reason) != (OLM_CONFIG.name, Gap.NOT_SERVED)
        )


def usual_queries(namespace: str | None, *, deep: bool = False) -> list[Query]:
    """What judging one scope, or all, nearly always reads. Asking for it at once saves rounds of requests."""
    queries = [
        *map(Query, (OPERATOR_GROUP, ROLE, ROLE_BINDING, CLUSTER_ROLE, CLUSTER_ROLE_BINDING)),
        Query(NAMESPACE, metadata_only=True),
        Query(CSV, labels=labelled(COPIED_FROM, namespace) if namespace else EVERYTHING, metadata_only=not deep),
        Query(DEPLOYMENT, namespace, labels=_OWNED),
    ]
    if namespace:
        return [*queries, Query(CSV, namespace, labels=Selector.parse(f"!{COPIED_FROM}"))]
    return [*queries, Query(SUBSCRIPTION, metadata_only=True), Query(OLM_CONFIG, name="cluster")]


def must_list_groups(snapshot: Snapshot, namespace: str | None) -> Listing:
    groups = snapshot.list(OPERATOR_GROUP, namespace)
    where = f"namespace {namespace}" if namespace else "all namespaces"
    if groups.gap is Gap.NOT_SERVED:
        fix = "Check that the context is the one you mean. OLM v1 and KUDO have no groups."
        raise Error(f"context {snapshot.origin.context} has no OperatorGroups: OLM is not installed there", fix=fix)
    if groups.gap is Gap.NOT_IN_DUMP:
        fix = f"Add the output of: kubectl get {OPERATOR_GROUP.resource} -A -o yaml"
        raise Error("the dump has no OperatorGroups" + (f" of {where}" if namespace else ""), fix=fix)
    if groups.gap is Gap.FORBIDDEN:
        fix = "Name a namespace of yours with -n, or ask an administrator for that permission."
        raise Error(f"you may not list OperatorGroups in {where}", fix=fix)
    if groups.gap:
        raise Error(f"the server fails to list OperatorGroups in {where}", fix="Try again once it has recovered.")
    return groups


def scope_namespaces(snapshot: Snapshot) -> list[str]:
    """Each namespace that has a group or operators, or had some and left traces. It may be gone itself."""
    names = {group.namespace for group in snapshot.list(OPERATOR_GROUP)}
    names |= {csv.namespace for csv in snapshot.list(CSV, metadata_only=True) if not is_copy(csv)}
    names |= {subscription.namespace for subscription in snapshot.list(SUBSCRIPTION, metadata_only=True)}
    for kind in (CSV, ROLE, ROLE_BINDING):
        copied = snapshot.list(kind, labels=labelled(COPIED_FROM), metadata_only=True)
        names |= {copy.labels[COPIED_FROM] for copy in copied}
    names |= {role.labels[OWNER_NAMESPACE] for role in snapshot.list(CLUSTER_ROLE, labels=labelled(OWNER_NAMESPACE))}
    return sorted(filter(is_namespace_name, names))
