"""Whether a CSV fits its group, and whether it has been told the group's targets."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from kubectl_plugins.cluster.kinds import DEPLOYMENT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import accounts, package_of, provided_apis
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import annotated_targets, describe_targets, group_apis
from kubectl_plugins.engines.olm.groups.drift import MEMBER_OUT_OF_DATE, Drift
from kubectl_plugins.engines.olm.groups.faults import api_conflict, unsupported_mode
from kubectl_plugins.engines.olm.groups.scope import GroupScope
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.rbac import Account
from kubectl_plugins.support.quoting import ShellCommand

CONFLICT_REASON = "InterOperatorGroupOwnerConflict"
_GROUP_REASONS = (
    "NoOperatorGroup",
    "TooManyOperatorGroups",
    "NoTargetNamespaces",
    "InvalidInstallModes",
    "UnsupportedOperatorGroup",
    "CannotModifyStaticOperatorGroupProvidedAPIs",
    CONFLICT_REASON,
)
_NOT_INSTALLING = ("RequirementsNotMet", "OwnerConflict", "InstallComponentFailed", "InstallComponentFailedNoRetry")


class Member:
    def __init__(self, scope: GroupScope, csv: Obj) -> None:
        self.scope = scope
        self.csv = csv
        self.name = csv.name
        self.phase, self.reason = csv.text("status.phase"), csv.text("status.reason")
        self.told = annotated_targets(csv.annotations)
        self.is_leaving = csv.deleting or self.phase in ("Replacing", "Deleting")

    @cached_property
    def accounts(self) -> list[Account]:
        return accounts(self.scope.snapshot, self.csv)

    @cached_property
    def deployments(self) -> list[Obj]:
        return self.scope.owned(DEPLOYMENT, self.csv)

    @cached_property
    def fault(self) -> Finding | None:
        """Why OLM fails it, or will once it looks. It comes from the specs, because a status can lag either way."""
        scope, csv, spec = self.scope, self.csv, self.csv.part("spec")
        if not scope.works or csv.deleting:
            return None
        modes = [mode.text("type") for mode in spec.parts("installModes")]
        if twice := sorted({mode for mode in modes if modes.count(mode) > 1}):
            advice = "Its author has to correct it. Remove it, and choose another version:"
            message = f"CSV {self.name} lists install mode {listed(twice)} twice"
            return codes.INVALID_CSV.at(csv, message, advice=advice, fix=self.uninstall_command)
        return (
            unsupported_mode(scope.origin, self.name, spec, scope.group, scope.targets)
            or self._conflict()
            or self._static_apis()
        )

    def _conflict(self) -> Finding | None:
        scope = self.scope
        conflict = api_conflict(scope.snapshot, scope.namespace, scope.targets, provided_apis(self.csv))
        if conflict or self.reason != CONFLICT_REASON or scope.snapshot.list(OPERATOR_GROUP).seen:
            return conflict
        return codes.API_CONFLICT.at(
            self.csv,
            f"OLM has failed {self.name}: an overlapping OperatorGroup provides its APIs",
            evidence=self.csv.text("status.message"),
            advice="Someone who may list every group can see which:",
            fix=scope.command("describe"),
        )

    def _static_apis(self) -> Finding | None:
        group = self.scope.group
        unlisted = sorted(provided_apis(self.csv) - group_apis(group))
        if not unlisted or group.at("spec.staticProvidedAPIs") is not True:
            return None
        return codes.STATIC_APIS.at(
            group,
            f"OperatorGroup {group.name} has static APIs, which lack {listed(unlisted)} of {self.name}",
            advice="Add them to olm.providedAPIs, or drop staticProvidedAPIs:",
            fix=self.scope.origin.kubectl("edit", OPERATOR_GROUP.resource, group.name, namespace=group.namespace),
        )

    @property
    def uninstall_command(self) -> ShellCommand:
        return self.scope.origin.plugin("op-uninstall", package_of(self.csv) or self.name, namespace=self.csv.namespace)

    @cached_property
    def is_informed(self) -> bool:
        """Whether OLM has given it the group's present targets."""
        of_this_group = self.csv.annotations.get("olm.operatorGroup") == self.scope.group.name
        return self.scope.is_current and of_this_group and self.scope.agrees(self.told)

    @cached_property
    def is_active(self) -> bool:
        """Whether OLM owes it copies and permissions."""
        hindered = self.fault or self.is_leaving or self.reason in _GROUP_REASONS
        return self.is_informed and bool(self.phase) and not hindered

    @cached_property
    def old_deployments(self) -> list[Obj]:
        """Those whose pods are still told other targets."""
        return [deployment for deployment in self.deployments if not self.scope.agrees(template_targets(deployment))]

    @property
    def to_reconcile(self) -> tuple[Obj, ...]:
        """What to touch so that OLM looks at it. Through its group, OLM finds only a CSV that provides an API."""
        return (self.scope.group,) if provided_apis(self.csv) else (self.scope.group, self.csv)

    def drift(self) -> Iterator[Drift]:
        scope, cause = self.scope, MEMBER_OUT_OF_DATE
        if self.fault:
            yield Drift(self.fault)
        elif self.is_leaving or not scope.is_current:
            return
        elif not self.is_informed:
            has = "no targets" if self.told is None else f"the targets {describe_targets(self.told)}"
            message = f"OLM has not brought {self.name} up to date with its group: it has {has}"
            yield scope.lagging(cause, self.csv, message, self.to_reconcile)
        elif self.reason in _GROUP_REASONS:
            message = f"{self.name} is still failed with {self.reason}, though the cause is gone"
            yield scope.lagging(cause, self.csv, message, self.to_reconcile)
        else:
            yield from map(self._old_deployment, self.old_deployments)

    def _old_deployment(self, deployment: Obj) -> Drift:
        old = describe_targets(template_targets(deployment) or frozenset())
        message = f"Deployment {deployment.name} still watches {old}"
        if self.reason not in _NOT_INSTALLING:
            return self.scope.lagging(MEMBER_OUT_OF_DATE, deployment, message, self.to_reconcile)
        fix = self.scope.origin.plugin("op-status", self.name, namespace=self.scope.namespace)
        message += f", and OLM won't update it while {self.name} has {self.reason}"
        return Drift(MEMBER_OUT_OF_DATE.at(deployment, message, advice="See why:", fix=fix))


def template_targets(deployment: Obj) -> frozenset[str] | None:
    return annotated_targets(deployment.part("spec.template").annotations)


def members_of(scope: GroupScope) -> list[Member]:
    return [Member(scope, csv) for csv in sorted(scope.members, key=lambda csv: csv.name)]
