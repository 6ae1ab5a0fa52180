"""What to delete to remove an OLM operator, however broken it is. Pure."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, POD
from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.restorable import UNINSTALLING
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere, must_list
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.olm.api.csv import (
    OWNED,
    crd_names,
    dependencies,
    is_owned_by,
    latest,
    originals,
    package_of,
    predecessors,
    providers,
)
from kubectl_plugins.engines.olm.api.kinds import CSV, INSTALL_PLAN, NAME, OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operator import (
    answering_to,
    crd_users_among,
    operator_name,
    operators_in,
    package_name,
)
from kubectl_plugins.engines.olm.api.operatorgroup import Targets, annotated_targets
from kubectl_plugins.engines.olm.api.subscription import Install, is_generated
from kubectl_plugins.engines.olm.uninstall.conversion import unconverted
from kubectl_plugins.engines.olm.uninstall.stragglers import Stragglers, is_installing
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.model.codes import (
    CANNOT_CHECK,
    STILL_NEEDED,
    Refused,
    as_warning,
)
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.plan import Delete, Edit, Kept, Step
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import CrdUsers
from kubectl_plugins.safety.operands import Installed, plan_data
from kubectl_plugins.support.errors import Error


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal | None:
    found = [
        operator
        for operator in answering_to(snapshot, options.name, options.namespace)
        if operator.namespace == options.namespace
    ]
    if len(found) > 1:
        names = listed(f"{operator.kind} {operator.name}" for operator in found)
        raise Error(f'{len(found)} operators answer to "{options.name}": {names}', fix="Name one of those.")
    if not found and not (options.delete_crds and _labelled_crds(snapshot, options.name, options.namespace)):
        return None
    must_list(snapshot, SUBSCRIPTION, options.namespace, "OLM")
    return _Plan(snapshot, options, found[0] if found else Obj()).removal()


def _labelled_crds(snapshot: Snapshot, package: str, namespace: str) -> list[str]:
    """OLM's label outlives the CSV. One that was cut short may be another operator's, so it proves nothing."""
    name = operator_name(package, namespace)
    if name != f"{package}.{namespace}" or not is_object_name(name):
        return []
    return [
        crd.name
        for crd in snapshot.list(CRD, labels=Selector.parse(f"operators.coreos.com/{name}"), metadata_only=True)
    ]


def _served(csv: Obj) -> Targets:
    return annotated_targets(csv.annotations) or frozenset()


@dataclass
class _Plan:
    snapshot: Snapshot
    options: UninstallOptions
    operator: Obj  # a Subscription or a CSV; empty if only CRDs are left

    def removal(self) -> Removal:
        if not self.neighbours.seen:
            raise self._cannot_check(f"the CSVs of namespace {self.options.namespace}")
        warnings = [*self._check_dependants(), *filter(None, [managed_elsewhere(self.operator)])]
        data = plan_data(self.snapshot, self.options, self._installed())
        at_risk, conversions = unconverted(self.snapshot, self.csvs, {operand.object.uid for operand in data.operands})
        group, running = Delete(self._group(data.kept)), self._workloads()
        # The Subscription goes before the CSV, or OLM could install again. Whichever of them is last is the anchor.
        if self.csvs:
            steps = data.around(
                self._unsubscribe(), [group, Delete([Deletion(CSV, csv) for csv in self.csvs])], running
            )
        else:
            steps = data.around([], [group, *self._unsubscribe()], running)
        return Removal(
            name=self.package,
            namespace=self.options.namespace,
            engine=NAME,
            steps=steps,
            effects=[*running, *at_risk],
            is_to_stay=data.is_to_stay,
            kept=(*data.kept, *self._unused_dependencies()),
            warnings=(*warnings, *data.warnings, *conversions),
            stragglers=Stragglers.of(self.snapshot, self.subscription),
            is_installing=bool(self.subscription) and is_installing(Install.read(self.snapshot, self.subscription)),
        )

    @cached_property
    def package(self) -> str:
        return package_name(self.operator) or self.options.name

    @cached_property
    def subscription(self) -> Obj:
        return self.operator if self.operator.kind == SUBSCRIPTION.name else Obj()

    @cached_property
    def neighbours(self) -> Listing:
        return originals(self.snapshot, self.options.namespace)

    @cached_property
    def csvs(self) -> list[Obj]:
        """Its own, the newest last. Never a copy, and never one that another Subscription has too."""
        named = map(self.subscription.text, ("status.installedCSV", "status.currentCSV"))
        heads = [self.neighbours.named(name) for name in named] if self.subscription else [self.operator]
        heads += [csv for csv in self.neighbours if self.subscription and package_of(csv) == self.package]
        others = (
            subscription
            for subscription in self.snapshot.list(SUBSCRIPTION, self.options.namespace)
            if subscription.name != self.subscription.name
        )
        if any(other.text("spec.name") == self.package for other in others):
            return []
        chains = (csv for head in heads if head for csv in (*reversed(predecessors(head, self.neighbours)), head))
        return list({csv.name: csv for csv in chains}.values())

    @cached_property
    def others(self) -> Listing:
        """Every other operator that we can see. With a gap, those of this namespace only."""
        everywhere, own = originals(self.snapshot, None), {csv.uid for csv in self.csvs}
        return Listing(
            tuple(csv for csv in (everywhere if everywhere.seen else self.neighbours) if csv.uid not in own),
            everywhere.gap,
        )

    @property
    def _runs(self) -> bool:
        return any(csv.text("status.phase") == "Succeeded" for csv in self.csvs)

    def _cannot_check(self, what: str) -> Refused:
        message = f"{what} cannot be listed, so we can't tell what is safe to delete"
        return Refused(
            CANNOT_CHECK.at(Ref("Operator", self.package), message, advice="Ask for permission to list them.")
        )

    def _check_dependants(self) -> list[Finding]:
        namespace = self.options.namespace
        served = frozenset().union(*map(_served, self.csvs)) | {namespace}
        dependants = [
            other
            for other in self.others
            if ("" in served or other.namespace in served)
            and providers(other, self.csvs)
            and not other.deleting
            and (
                other.namespace == namespace
                or not providers(other, (peer for peer in self.others if peer.namespace == other.namespace))
            )
        ]
        if not dependants:
            unseen = "other namespaces' operators cannot be listed, and one of them may need it"
            return (
                [as_warning(CANNOT_CHECK.at(Ref(CSV.name, ""), unseen))] if self.others.gap and len(served) > 1 else []
            )
        names = listed(f"{dependant.name} in {dependant.namespace}" for dependant in dependants)
        message = f"{names} requires {self.package}"
        fix = self.snapshot.origin.plugin(
            "op-uninstall", package_name(dependants[0]), namespace=dependants[0].namespace
        )
        if not self.options.force:
            raise Refused(STILL_NEEDED.at(dependants[0], message, advice="Add --force, or remove that first:", fix=fix))
        return [as_warning(STILL_NEEDED.at(dependants[0], f"{message}; it may break, or OLM may install this again"))]

    def _installed(self) -> Installed:
        names = {name for csv in self.csvs for name in crd_names(csv)}
        return Installed(
            operator=Ref("Operator", self.package, self.options.namespace),
            engine=engines(NAME)[0],
            engines=engines(),
            controls=[user for user in crd_users_among(self.csvs) if user.owns],
            peers=self._peers,
            own_crds=names or _labelled_crds(self.snapshot, self.package, self.options.namespace),
            is_running=self._runs,
        )

    def _peers(self) -> CrdUsers:
        # OLM lets only one owner of an API succeed among overlapping targets, so a running one has no rival.
        if self.others.gap and (self.options.delete_crds or not self._runs):
            raise self._cannot_check("the operators of other namespaces")
        return CrdUsers(crd_users_among(self.others))

    def _group(self, kept: list[Kept]) -> list[Deletion]:
        namespace = self.options.namespace
        groups = self.snapshot.list(OPERATOR_GROUP, namespace)
        if not self.options.delete_group:
            kept += (Kept(f"OperatorGroup {group.name}") for group in groups)
            return []
        if groups.gap:
            raise self._cannot_check("its OperatorGroups")
        if others := [
            operator for operator in operators_in(self.snapshot, namespace) if operator.uid != self.operator.uid
        ]:
            message = f"{listed(map(package_name, others))} in namespace {namespace} still needs the OperatorGroup"
            raise Refused(STILL_NEEDED.at(others[0], message, advice="Leave out --delete-group."))
        return [Deletion(OPERATOR_GROUP, group) for group in groups]

    def _unfinished_plans(self) -> list[Deletion]:
        """A plan that is running would go on creating things. One that a neighbour needs too is left alone."""
        install = Install.read(self.snapshot, self.subscription)
        plan = install.plans.named(self.subscription.text("status.installPlanRef.name"))
        shared = install.others_in(plan, install.upcoming or install.installed)
        return [Deletion(INSTALL_PLAN, plan)] if plan and plan.text("status.phase") != "Complete" and not shared else []

    def _unsubscribe(self) -> list[Step]:
        if not self.subscription:
            return []
        steps: list[Step] = []
        name, csv = self.options.name, self.csvs[-1] if self.csvs else Obj()
        # Once the Subscription is gone, its name must still lead a second run to the CSV.
        if csv and name not in (csv.name, package_of(csv), csv.annotations.get(UNINSTALLING)):
            steps.append(Edit(CSV, csv, lambda _: {"metadata": {"annotations": {UNINSTALLING: name}}}))
        return [*steps, Delete([Deletion(SUBSCRIPTION, self.subscription), *self._unfinished_plans()])]

    def _workloads(self) -> list[Deletion]:
        deployments = self.snapshot.list(DEPLOYMENT, self.options.namespace, labels=OWNED)
        ours = [deployment for deployment in deployments if any(is_owned_by(deployment, csv) for csv in self.csvs)]
        pods = (pod for own in ours for pod in pods_of(self.snapshot, own))
        return [*(Deletion(DEPLOYMENT, own) for own in ours), *(Deletion(POD, pod) for pod in pods)]

    def _unused_dependencies(self) -> list[Kept]:
        namespace = self.options.namespace
        remaining = latest(csv for csv in self.others if csv.namespace == namespace)
        needed = {dependency.name: dependency for csv in self.csvs for dependency in dependencies(csv, remaining)}
        users = [csv for csv in self.others if csv.namespace != namespace or csv.name not in needed]
        in_use = {dependency.name for csv in users for dependency in dependencies(csv, remaining)}
        generated = {
            subscription.text("status.installedCSV")
            for subscription in self.snapshot.list(SUBSCRIPTION, namespace)
            if is_generated(subscription)
        }
        return [
            Kept(
                f"operator {package_name(csv)}",
                f"a dependency{' that OLM installed' if name in generated else ''}, now unused: "
                + self.snapshot.origin.plugin("op-uninstall", package_name(csv), namespace=namespace),
            )
            for name, csv in needed.items()
            if name not in in_use
        ]
