"""Why a ClusterServiceVersion isn't Succeeded, from its own status. It never names a Pod's problem."""

from __future__ import annotations

import re
from dataclasses import replace

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import crd_names, package_of, provided_apis
from kubectl_plugins.engines.olm.api.kinds import CSV, OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import Targets, annotated_targets
from kubectl_plugins.engines.olm.groups.faults import api_conflict, no_group, unsupported_mode
from kubectl_plugins.engines.olm.status.remedies import reinstall_command
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.admission import refusal_in
from kubectl_plugins.model.codes import Cause
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_INVALID = ("InvalidInstallStrategy", "InvalidInstallModes", "InvalidWebhookDescription")
# With a lasting cause, OLM goes round through Pending for ever, so these are rarely the present reason.
_FLAPPING = ("InstallComponentFailed", "OwnerConflict", "InvalidWebhookDescription")
_GROUP_REASONS = {
    "TooManyOperatorGroups": (codes.TOO_MANY_GROUPS, "its namespace has more than one OperatorGroup"),
    "NoTargetNamespaces": (codes.NO_TARGETS, "its OperatorGroup has no targets"),
    "UnsupportedOperatorGroup": (codes.UNSUPPORTED_MODE, "it doesn't support the targets of its OperatorGroup"),
    "InterOperatorGroupOwnerConflict": (codes.API_CONFLICT, "an overlapping OperatorGroup provides its APIs"),
}


def csv_fault(
    assessment: Assessment, csv: Obj, group: Obj, targets: Targets | None, *, plan_running: bool
) -> Finding | None:
    status = _lasting_failure(csv) or csv.part("status")
    phase, reason, evidence = status.text("phase"), status.text("reason"), status.text("message")
    if phase == "Succeeded":
        return None
    if reason == "NoOperatorGroup" or reason in _GROUP_REASONS:
        return _group_fault(assessment, csv, group, targets)
    if reason == "RequirementsNotMet":
        return _too_old(assessment, csv) or (
            None if plan_running or _is_met_by_now(assessment, csv) else _unmet(assessment, csv)
        )

    def finding(cause: Cause, message: str, advice: str, fix: ShellCommand = NO_COMMAND) -> Finding:
        fix = fix or assessment.origin.kubectl("describe", CSV.resource, csv.name, namespace=csv.namespace)
        return cause.at(csv, message, evidence=evidence, advice=advice, fix=fix)

    origin, namespace = assessment.origin, csv.namespace
    if reason in _INVALID:
        advice = "Its author has to correct it. Remove it, and choose another version:"
        return finding(codes.INVALID_CSV, f"CSV {csv.name} is invalid: {reason}", advice, _uninstall(assessment, csv))
    if reason == "CannotModifyStaticOperatorGroupProvidedAPIs":
        message = f"its OperatorGroup has static APIs, which don't allow {listed(sorted(provided_apis(csv)))}"
        fix = origin.kubectl("edit", OPERATOR_GROUP.resource, *filter(None, [group.name]), namespace=namespace)
        return finding(codes.STATIC_APIS, message, "Add them to olm.providedAPIs, or drop staticProvidedAPIs:", fix)
    if reason == "OwnerConflict":
        message = f"another CSV in namespace {namespace}, perhaps a copy, owns an API of {csv.name}"
        fix = origin.kubectl("get", CSV.resource, namespace=namespace)
        return finding(codes.OWNER_CONFLICT, message, "Uninstall one of the two. To list them:", fix)
    if reason.startswith("InstallComponentFailed") and (refused := _component_refused(assessment, csv, group, status)):
        return refused
    if reason == "InstallComponentFailed":
        if immutable := re.search(r'Deployment\.apps "([^"]+)" is invalid.*field is immutable', evidence, re.DOTALL):
            message = f"{csv.name} changes a field of Deployment {immutable[1]} that cannot be changed"
            fix = origin.kubectl("delete", "deployment", immutable[1], namespace=namespace)
            return finding(codes.COMPONENT_FAILED, message, "Delete the Deployment, and OLM creates it anew:", fix)
        message = f"the API server refuses a component of {csv.name}"
        return finding(
            codes.COMPONENT_FAILED, message, "Correct the Subscription's config, or the policy. For details:"
        )
    if reason == "OperatorConditionNotUpgradeable":
        older = csv.text("spec.replaces")
        fix = origin.kubectl("describe", "operatorconditions.operators.coreos.com", older, namespace=namespace)
        return finding(
            codes.NOT_UPGRADEABLE, f"{older} says that it can't be upgraded now", "See what it waits for:", fix
        )
    if phase in ("", "Pending", "InstallReady", "Installing", "Replacing", "Deleting"):
        return None
    return finding(codes.CSV_UNHEALTHY, f"CSV {csv.name} is {phase}: {reason or 'no reason given'}", "See its history:")


def _component_refused(assessment: Assessment, csv: Obj, group: Obj, status: Obj) -> Finding | None:
    """OLM gives up on any 403, and tries again by itself only when RBAC changes."""
    origin, namespace, evidence = assessment.origin, csv.namespace, status.text("message")
    gave_up = status.text("reason").endswith("NoRetry")
    refusal = refusal_in(origin, namespace, evidence)
    if refusal and not gave_up:
        message = f"{refusal.by} refuses a component of {csv.name}"
        return codes.COMPONENT_FAILED.at(csv, message, evidence=evidence, advice=f"{refusal.advice}:", fix=refusal.fix)
    if not gave_up:
        return None
    if not refusal and (account := group.text("spec.serviceAccountName")):
        message = f"the group's ServiceAccount {account} may not create the components of {csv.name}"
        advice = "Grant it permission; OLM then tries again. For details:"
        fix = origin.kubectl("describe", CSV.resource, csv.name, namespace=namespace)
    else:
        message = f"{refusal.by if refusal else 'the API server'} refuses a component of {csv.name}"
        advice = f"{refusal.advice if refusal else 'Remove the cause'}. Then have OLM try again:"
        fix = reinstall_command(origin, csv)
    return codes.COMPONENT_FORBIDDEN.at(csv, message, evidence=evidence, advice=advice, fix=fix)


def _lasting_failure(csv: Obj) -> Obj:
    """The last failure, if it has come twice and the CSV hasn't got as far as Installing since."""
    failures = []
    for entry in reversed(csv.parts("status.conditions")):
        if entry.text("phase") in ("Installing", "Succeeded", "Replacing"):
            break
        if entry.text("phase") == "Failed":
            failures.append(entry)
    repeats = len(failures) > 1 and failures[0].text("reason") == failures[1].text("reason")
    going_round = csv.text("status.phase") in ("Pending", "InstallReady", "Failed")
    return failures[0] if repeats and going_round and failures[0].text("reason") in _FLAPPING else Obj()


def _uninstall(assessment: Assessment, csv: Obj) -> ShellCommand:
    return assessment.origin.plugin("op-uninstall", package_of(csv) or csv.name, namespace=csv.namespace)


def _group_fault(assessment: Assessment, csv: Obj, group: Obj, targets: Targets | None) -> Finding:
    """In the group's own terms where we can see it, else in OLM's."""
    reason, evidence, finding = csv.text("status.reason"), csv.text("status.message"), None
    if group and targets and reason == "UnsupportedOperatorGroup":
        finding = unsupported_mode(assessment.origin, csv.name, csv.part("spec"), group, targets)
    elif targets and reason == "InterOperatorGroupOwnerConflict":
        finding = api_conflict(assessment.snapshot, csv.namespace, targets, provided_apis(csv))
    elif reason == "NoOperatorGroup" and not group:
        finding = no_group(assessment.origin, csv.namespace, last_targets=annotated_targets(csv.annotations))
    if finding:
        return replace(finding, evidence=evidence)
    cause, why = _GROUP_REASONS.get(reason, (codes.NO_GROUP, "its namespace had no OperatorGroup"))
    fix = assessment.origin.plugin("op-groups", "describe", namespace=csv.namespace)
    return cause.at(csv, f"OLM has failed {csv.name}: {why}", evidence=evidence, advice="See the group:", fix=fix)


def _requirement_title(requirement: Obj) -> str:
    return f"{requirement.text('kind')} {requirement.text('name')}"


def _unmet_requirements(csv: Obj) -> list[Obj]:
    return [
        requirement for requirement in csv.parts("status.requirementStatus") if requirement.text("status") != "Present"
    ]


def _too_old(assessment: Assessment, csv: Obj) -> Finding | None:
    for requirement in _unmet_requirements(csv):
        evidence = requirement.text("message")
        if versions := re.search(r"minKubeVersion \((.+?)\) > server version \((.+?)\)", evidence):
            message = f"{csv.name} needs Kubernetes {versions[1]}, and this cluster runs {versions[2]}"
            advice = "Upgrade the cluster, or remove this install and choose an older version:"
            return codes.KUBERNETES_TOO_OLD.at(
                csv, message, evidence=evidence, advice=advice, fix=_uninstall(assessment, csv)
            )
    return None


def _is_met_by_now(assessment: Assessment, csv: Obj) -> bool:
    """In an upgrade, OLM looks at the CRDs before the plan has marked them as the new CSV's, and again only later."""
    unmet = _unmet_requirements(csv)
    return bool(unmet) and all(
        "installed alongside" in requirement.text("message")
        and f"{csv.namespace}/{csv.name}"
        in assessment.snapshot.list(CRD, name=requirement.text("name")).first.annotations.values()
        for requirement in unmet
    )


def _unmet(assessment: Assessment, csv: Obj) -> Finding:
    unmet = _unmet_requirements(csv)
    lines = [
        f"{_requirement_title(requirement)}: {requirement.text('message') or requirement.text('status')}"
        for requirement in unmet
    ]
    lines += (
        dependent.text("message")
        for requirement in unmet
        for dependent in requirement.parts("dependents")
        if dependent.get("status") == "NotSatisfied"
    )
    wanted = listed(
        f"{'the permissions of ' if requirement.parts('dependents') else ''}{_requirement_title(requirement)}".strip()
        for requirement in unmet
    )
    advice = "Restore them, or uninstall it and install it again; its data stays:"
    fix = _uninstall(assessment, csv)
    ours = set(crd_names(csv))
    if foreign := [
        requirement
        for requirement in unmet
        if requirement.text("kind") != "ServiceAccount" and requirement.text("name") not in ours
    ]:
        advice = "Install what provides that API. To look for it:"
        wanted_api = foreign[0].text("name") or foreign[0].text("kind")
        fix = assessment.origin.plugin("op-catalog", "search", wanted_api, namespace=csv.namespace)
    evidence = "\n".join(lines) or csv.text("status.message")
    message = f"{csv.name} lacks {wanted or 'something that it requires'}"
    return codes.REQUIREMENTS_NOT_MET.at(csv, message, evidence=evidence, advice=advice, fix=fix)
