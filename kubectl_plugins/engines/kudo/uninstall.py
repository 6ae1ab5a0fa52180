"""Removes an Instance. Whatever its plans made in its namespace goes with it, child Instances included. Pure."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, JOB, POD, SERVICE, STATEFUL_SET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere, must_list
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.kudo import codes
from kubectl_plugins.engines.kudo.api import (
    CLEANUP_FINALIZER,
    INSTANCE,
    INSTANCE_LABEL,
    MADE_BY_KUDO,
    NAME,
    OPERATOR_LABEL,
    OPERATOR_VERSION,
    answering_to,
    as_owner_of,
    children_named_by,
    family_of,
    operator_of,
    parents_of,
    version_of,
)
from kubectl_plugins.engines.kudo.status.findings import why_it_stays
from kubectl_plugins.model.codes import (
    STILL_NEEDED,
    Refused,
    as_warning,
)
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.plan import Delete, Kept
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import CrdUser, CrdUsers
from kubectl_plugins.safety.data import is_custom
from kubectl_plugins.safety.operands import Data, Installed, plan_data
from kubectl_plugins.support.errors import Error


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal | None:
    found = answering_to(snapshot, options.name, options.namespace)
    if len(found) > 1:
        names = listed(item.name for item in found)
        raise Error(f"{options.name} has {len(found)} Instances: {names}", fix="Name one of those.")
    return _InstancePlan(snapshot, options, found[0]).removal() if found else None


@dataclass
class _InstancePlan:
    snapshot: Snapshot
    options: UninstallOptions
    instance: Obj
    kept: list[Kept] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    def removal(self) -> Removal:
        self._check_dependants()
        apis = self._own_apis()
        self.kept += apis.kept
        # Its parameters are the user's, and with its OperatorVersion they are enough to bring it back.
        itself = Deletion(INSTANCE, self.instance, is_only_copy=not self.instance.deleting, explain=why_it_stays)
        cleaning = [
            instance.name for instance in self.family if CLEANUP_FINALIZER in instance.texts("metadata.finalizers")
        ]
        if cleaning and self.options.consent.runs_finalizers:
            message = f"the cleanup plan of {listed(cleaning)} runs first, and what that deletes is not listed here"
            self.warnings.append(codes.CLEANUP_RUNS.at(self.instance, message))
        self.kept += (
            Kept(f"OperatorVersion {name}", "the package, which runs nothing")
            for name in dict.fromkeys(instance.text("spec.operatorVersion.name") for instance in self.family)
            if self.snapshot.list(OPERATOR_VERSION, self.options.namespace).named(name)
        )
        is_asked = self.options.delete_operands or self.instance.deleting
        workloads = self._workloads()
        return Removal(
            name=self.instance.name,
            namespace=self.options.namespace,
            engine=NAME,
            steps=apis.around([], [Delete([itself])], [gone for gone in workloads if gone.kind != SERVICE]),
            effects=[*(Deletion(INSTANCE, child, explain=why_it_stays) for child in self.family[1:]), *workloads],
            is_to_stay=lambda kind: is_custom(kind) and not is_asked,
            kept=tuple(self.kept),
            warnings=tuple(filter(None, [*self.warnings, *apis.warnings, managed_elsewhere(self.instance)])),
        )

    @cached_property
    def family(self) -> list[Obj]:
        return family_of(self.snapshot, self.instance)

    @cached_property
    def templates(self) -> str | None:
        """Those of each stored version, since what an earlier one made is still owned. None if some are unknown."""
        if not all(version_of(self.snapshot, instance) for instance in self.family):
            return "" if self.snapshot.missing else None  # don't ask for every CRD before we know that we must
        operators = {version_of(self.snapshot, instance).first.text("spec.operator.name") for instance in self.family}
        stored = self.snapshot.list(OPERATOR_VERSION, self.options.namespace)
        versions = [claim for claim in stored if claim.text("spec.operator.name") in operators]
        versions += (version_of(self.snapshot, instance).first for instance in self.family)
        return "\n".join(
            f"{version.at('spec.tasks')}\n" + "\n".join(version.table("spec.templates").values())
            for version in versions
        )

    def _is_labelled(self, item: Obj) -> bool:
        return any(item.labels.get(INSTANCE_LABEL) == instance.name for instance in self.family)

    def _check_dependants(self) -> None:
        going = {instance.name for instance in self.family}
        for other in self.snapshot.list(INSTANCE, self.options.namespace):
            version = version_of(self.snapshot, other).first
            named = {name for plan in version.part("spec.plans") for name in children_named_by(other, version, plan)}
            needed = (named & going) | ({self.instance.name} if other.name in parents_of(self.instance) else set())
            if needed and other.name not in going and not other.deleting:
                fix = self.snapshot.origin.plugin("op-uninstall", other.name, namespace=other.namespace)
                message = f"Instance {other.name} depends on Instance {listed(sorted(needed))}"
                finding = STILL_NEEDED.at(other, message, advice="Add --force, or remove that instead:", fix=fix)
                if not self.options.force:
                    raise Refused(finding)
                self.warnings.append(as_warning(finding))

    def _own_apis(self) -> Data:
        """CRDs that it made have no owner, and stay. It is taken to serve their resources in its own namespace."""
        crds = [crd for crd in self._candidate_crds() if self._is_labelled(crd)]
        installed = Installed(
            operator=Ref.to(self.instance),
            engine=engines(NAME)[0],
            engines=engines(),
            controls=[_serving_at_home(self.instance, crds)],
            peers=lambda: self._peers(crds),
            own_crds=[crd.name for crd in crds],
            is_collected=lambda resource: _is_owned(resource, self.family),
        )
        return plan_data(self.snapshot, self.options, installed)

    def _candidate_crds(self) -> Listing:
        if self.templates is not None and CRD.name not in self.templates:
            return Listing()
        is_needed = self.options.delete_operands or self.options.delete_crds
        return must_list(self.snapshot, CRD, None, "Kubernetes") if is_needed else self.snapshot.list(CRD)

    def _peers(self, crds: list[Obj]) -> CrdUsers:
        """The other Instances of the operators that made these CRDs."""
        peers = []
        for other in must_list(self.snapshot, INSTANCE, None, "KUDO"):
            if other not in self.family:
                operator = operator_of(self.snapshot, other)
                peers.append(
                    _serving_at_home(other, [crd for crd in crds if crd.labels.get(OPERATOR_LABEL) == operator])
                )
        return CrdUsers(peers)

    def _workloads(self) -> list[Deletion]:
        return [
            Deletion(kind, item)
            for kind in (DEPLOYMENT, STATEFUL_SET, JOB, SERVICE, POD)
            for item in self.snapshot.list(kind, self.options.namespace, labels=MADE_BY_KUDO, metadata_only=True)
            if self._is_labelled(item) and item.parts("metadata.ownerReferences")
        ]


def _is_owned(item: Obj, owners: list[Obj]) -> bool:
    return any(owner.uid in item.owner_uids for owner in owners)


def _serving_at_home(instance: Obj, crds: list[Obj]) -> CrdUser:
    return as_owner_of(instance, crds, targets=frozenset({instance.namespace}))
