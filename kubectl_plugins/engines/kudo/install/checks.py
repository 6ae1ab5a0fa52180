"""What an install would write to a namespace, or why it is refused. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere, must_list
from kubectl_plugins.engines.api.install import must_create_namespace
from kubectl_plugins.engines.kudo import codes, runs
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR, OPERATOR_VERSION, operator_of, parents_of, version_of
from kubectl_plugins.engines.kudo.install.options import KudoOptions
from kubectl_plugins.engines.kudo.install.parameters import ParameterChange
from kubectl_plugins.engines.kudo.packages.package import KudoPackage, differences
from kubectl_plugins.engines.kudo.status import findings
from kubectl_plugins.model.codes import BEING_DELETED, DOWNGRADE, MANAGED_ELSEWHERE, NAME_TAKEN, Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed, near_matches
from kubectl_plugins.safety.fixes import gated
from kubectl_plugins.support.quoting import Joint
from kubectl_plugins.support.versions import is_newer


@dataclass
class Intent:
    package: KudoPackage
    create_namespace: bool
    missing: list[tuple[Kind, KudoPackage]]  # the Operators and OperatorVersions to create, in order
    instance: Obj = field(default_factory=Obj)  # as it is now
    changes: Mapping[str, str | None] = field(default_factory=dict)
    upgrading: bool = False
    plan: str = ""  # the one that the write is to start
    warnings: list[Finding] = field(default_factory=list)


def instance_name(options: KudoOptions, operator: str) -> str:
    return options.instance or f"{operator}-instance"


def check(
    snapshot: Snapshot, options: KudoOptions, packages: Sequence[KudoPackage], given: Mapping[str, str | None]
) -> Intent:
    """The last of `packages` is the one that was asked for."""
    kinds = (INSTANCE, OPERATOR, OPERATOR_VERSION)
    instances, operators, versions = (must_list(snapshot, kind, options.namespace, "KUDO") for kind in kinds)
    intent = Intent(packages[-1], must_create_namespace(snapshot, options), [])
    for package in packages:
        if not operators.named(package.name) and all(package.name != other.name for _, other in intent.missing):
            intent.missing.append((OPERATOR, package))
        if stored := versions.named(package.full_name):
            _check_unchanged(snapshot, package, stored)
        else:
            intent.missing.append((OPERATOR_VERSION, package))
    if not options.skip_instance:
        subject = Ref(INSTANCE.name, instance_name(options, intent.package.name), options.namespace)
        intent.instance = instances.named(subject.name)
        if intent.instance:
            _check_update(snapshot, options, intent, given)
        else:
            others = [other.name for other in instances if operator_of(snapshot, other) == intent.package.name]
            _check_creation(options, intent, subject, others, given)
    return intent


def _check_unchanged(snapshot: Snapshot, package: KudoPackage, stored: Obj) -> None:
    """KUDO's own client skips an edited package in silence, and reports success."""
    if parts := differences(package.spec, stored.part("spec")):
        message = f"OperatorVersion {stored.name} exists, and differs from {package.source} in {listed(parts, 4)}"
        advice = "Raise the package's operatorVersion. Or, if no Instance uses the stored one, delete it:"
        fix = snapshot.origin.kubectl("delete", OPERATOR_VERSION.resource, stored.name, namespace=stored.namespace)
        raise Refused(gated(snapshot, codes.PACKAGE_CHANGED.at(stored, message, advice=advice, fix=fix)))


def _check_creation(
    options: KudoOptions, intent: Intent, subject: Ref, others: list[str], given: Mapping[str, str | None]
) -> None:
    choice = f"For {listed(others)}, add --instance with that name." if others else ""
    if options.plan:
        message = f"there is no Instance {subject.name} in {subject.namespace} to run plan {options.plan} on"
        raise Refused(codes.INSTANCE_NOT_FOUND.at(subject, message, advice=choice or "Install it without --plan."))
    settings = ParameterChange(subject, intent.package.spec, given, Obj(), {})
    settings.check()
    intent.changes, intent.plan = settings.changes, "deploy"
    if others and not options.instance:
        message = f"{subject.name} is a new Instance of {intent.package.name}, beside {listed(others)}"
        intent.warnings.append(codes.OTHER_INSTANCES.at(subject, message, advice=choice))


def _check_update(snapshot: Snapshot, options: KudoOptions, intent: Intent, given: Mapping[str, str | None]) -> None:
    instance, package = intent.instance, intent.package
    stored = version_of(snapshot, instance).first
    if (operator := stored.text("spec.operator.name") or operator_of(snapshot, instance)) != package.name:
        message = f"Instance {instance.name} belongs to operator {operator or '(unknown)'}, not {package.name}"
        raise Refused(NAME_TAKEN.at(instance, message, advice="Choose another name with --instance."))
    if instance.deleting:
        message = f"Instance {instance.name} is being deleted"
        fix = snapshot.origin.plugin("op-status", instance.name, namespace=instance.namespace)
        raise Refused(BEING_DELETED.at(instance, message, advice="Wait until it is gone. To see why not:", fix=fix))
    intent.upgrading = _is_upgrade(instance, stored, package)
    present = instance.table("spec.parameters")
    old_spec = stored.part("spec") or package.spec
    settings = ParameterChange(Ref.to(instance), package.spec, given, old_spec, present, intent.upgrading)
    settings.check()
    intent.changes, intent.plan = settings.changes, settings.plan_started()
    if options.plan:
        _check_trigger(options.plan, intent)
        intent.plan = options.plan
    running = runs.scheduled(instance)
    if running and intent.plan and (intent.upgrading or intent.plan != running.plan):
        message = f"Instance {instance.name} is running plan {running.plan}, and KUDO starts no other meanwhile"
        wait = findings.wait_command(snapshot.origin, instance.name, instance.namespace)
        fix = wait.then(findings.give_up_command(snapshot.origin, instance), Joint.NEXT_LINE)
        advice = "Wait for it with the first command. If it can never end, give it up with the second:"
        raise Refused(codes.PLAN_IN_PROGRESS.at(instance, message, advice=advice, fix=fix))
    if intent.changes or intent.upgrading:
        intent.warnings += filter(None, [_managed_by_parent(instance) or managed_elsewhere(instance)])


def _is_upgrade(instance: Obj, stored: Obj, package: KudoPackage) -> bool:
    versions = (stored.text("spec.version"), stored.text("spec.appVersion"))
    if instance.text("spec.operatorVersion.name") == package.full_name:
        return False
    if not stored:
        raise Refused(findings.version_missing(instance))
    for label, old, new in zip(
        ("version", "app version"), versions, (package.version, package.app_version), strict=True
    ):
        if is_newer(old, new):
            message = f"Instance {instance.name} is at {label} {old}, and {new} is older"
            advice = "KUDO has no plan for going back. Make another Instance with --instance."
            raise Refused(DOWNGRADE.at(instance, message, advice=advice))
    return True


def _check_trigger(plan: str, intent: Intent) -> None:
    plans = [name for name in intent.package.spec.part("plans") if name != "cleanup"]
    if plan not in plans:
        near = near_matches(plan, plans)
        message = f"{intent.package.name} {intent.package.version} has no plan {plan}"
        if plan == "cleanup":
            message = "plan cleanup runs only when the Instance is deleted"
        advice = f"Did you mean {listed(near)}?" if near else f"You can run {listed(plans, 20)}."
        raise Refused(codes.PLAN_NOT_FOUND.at(intent.instance, message, advice=advice))
    if intent.upgrading or intent.changes:
        other = "upgrade" if intent.upgrading else f"change {listed(intent.changes)}"
        message = f"KUDO cannot {other} and run plan {plan} in one write"
        raise Refused(codes.PLAN_CONFLICT.at(intent.instance, message, advice="Run it without --plan first."))


def _managed_by_parent(instance: Obj) -> Finding | None:
    if not (parents := parents_of(instance)):
        return None
    message = f"Instance {listed(parents)} manages Instance {instance.name}, and may undo a change made here"
    return MANAGED_ELSEWHERE.at(instance, message, advice="Make the change there instead.")
