"""What is wrong with a namespace's OperatorGroup. With most of these, OLM stops and says nothing."""

from __future__ import annotations

import json
from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import (
    GLOBAL,
    Resolved,
    Targets,
    describe_targets,
    fitting_targets,
    missing_namespaces,
    modes_lacking,
    rivals,
    selector_of,
    supported_modes,
    target_flags,
)
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.durations import parse_duration
from kubectl_plugins.support.quoting import Joint, ShellCommand

_DURATION_ANNOTATIONS = (
    "operatorframework.io/bundle-unpack-timeout",
    "operatorframework.io/bundle-unpack-min-retry-interval",
)


def group_body(namespace: str, targets: Targets) -> Obj:
    # Named after its namespace, so that of two installs at once only one can create it.
    spec = {} if targets == GLOBAL else {"targetNamespaces": sorted(targets)}
    return Obj(metadata={"name": namespace, "namespace": namespace}, spec=spec)


def no_group(origin: Origin, namespace: str, *, package: str = "", last_targets: Targets | None = None) -> Finding:
    if package:
        fix = origin.plugin(
            "op-install", package, *(target_flags(last_targets) if last_targets else ()), namespace=namespace
        )
    else:
        body = group_body(namespace, last_targets or frozenset({namespace}))
        manifest = json.dumps({"apiVersion": OPERATOR_GROUP.api_version, "kind": OPERATOR_GROUP.name, **body})
        fix = ShellCommand("echo", manifest).then(origin.kubectl("create", "-f", "-"), Joint.PIPE)
    message = f"namespace {namespace} has no OperatorGroup, and OLM does nothing there without one"
    return codes.NO_GROUP.at(Ref("Namespace", namespace), message, advice="Create one:", fix=fix)


def too_many_groups(origin: Origin, groups: Sequence[Obj]) -> Finding:
    oldest, *others = sorted(groups, key=lambda group: (group.text("metadata.creationTimestamp"), group.name))
    names = [group.name for group in others]
    return codes.TOO_MANY_GROUPS.at(
        others[-1],
        f"namespace {oldest.namespace} has {len(groups)} OperatorGroups ({listed([oldest.name, *names])}), "
        "and OLM needs exactly one",
        advice=f"Keep one. If that is the oldest, {oldest.name}:",
        fix=origin.kubectl("delete", OPERATOR_GROUP.resource, *names, namespace=oldest.namespace),
    )


def group_faults(snapshot: Snapshot, group: Obj, resolved: Resolved) -> list[Finding]:
    """The faults of a namespace's only group that keep its operators from working."""
    origin, namespace, who = snapshot.origin, group.namespace, f"OperatorGroup {group.name}"
    if resolved.invalid:
        fix = origin.kubectl("edit", OPERATOR_GROUP.resource, group.name, namespace=namespace)
        return [codes.INVALID_GROUP.at(group, f"OLM ignores {who}: {resolved.invalid}", advice="Correct it:", fix=fix)]
    faults = []
    if (account := group.text("spec.serviceAccountName")) and group.condition("OperatorGroupServiceAccount", "True"):
        message = f"{who} installs as ServiceAccount {account}, which does not exist"
        fix = origin.kubectl("create", "serviceaccount", account, namespace=namespace)
        advice = "Create it, then grant it the permissions that the operators need:"
        faults.append(codes.GROUP_ACCOUNT_MISSING.at(group, message, advice=advice, fix=fix))
    if not resolved.targets:
        message = f"the selector of {who} ({selector_of(group)}) matches no namespace"
        fix = set_targets_command(origin, group, *target_flags(frozenset({namespace})))
        faults.append(
            codes.NO_TARGETS.at(group, message, advice="Label a namespace to match, or name targets:", fix=fix)
        )
    elif group.texts("spec.targetNamespaces") and (
        missing := missing_namespaces(snapshot, resolved.targets, namespace)
    ):
        faults.append(_targets_missing(origin, group, missing, resolved.targets))
    return faults


def _targets_missing(origin: Origin, group: Obj, missing: list[str], targets: Targets) -> Finding:
    message = (
        f"OperatorGroup {group.name} targets {listed(missing)}, which {'does' if len(missing) == 1 else 'do'} not exist"
    )
    if len(missing) == len(targets):
        fix = origin.kubectl("create", "namespace", missing[0])
        return codes.TARGET_MISSING.at(group, message, advice="Correct the name, or create the namespace:", fix=fix)
    return codes.TARGET_MISSING.at(
        group,
        f"{message}, so OLM may grant no permissions in the others",
        advice="Create the namespace, or take it off the list:",
        fix=set_targets_command(origin, group, *(word for name in missing for word in ("--remove", name))),
    )


def bad_unpack_annotation(origin: Origin, group: Obj) -> Finding | None:
    """It stops resolution, and leaves running operators alone."""
    for key in _DURATION_ANNOTATIONS:
        try:
            parse_duration(group.annotations.get(key, "0"))
        except ValueError as error:
            fix = origin.kubectl("annotate", OPERATOR_GROUP.resource, group.name, f"{key}-", namespace=group.namespace)
            message = f"OLM resolves nothing in {group.namespace}, because of {key} on OperatorGroup {group.name}"
            return codes.INVALID_GROUP.at(group, f"{message}: {error}", advice="Correct or remove it:", fix=fix)
    return None


def set_targets_command(origin: Origin, group: Obj, *flags: str) -> ShellCommand:
    return origin.plugin("op-groups", "set-targets", group.name, *flags, namespace=group.namespace)


def unsupported_mode(origin: Origin, name: str, spec: Obj, group: Obj, targets: Targets) -> Finding | None:
    """`spec` is a CSV's, or a package's description."""
    if not (lacking := modes_lacking(spec, targets, group.namespace)):
        return None
    return codes.UNSUPPORTED_MODE.at(
        group,
        f"OperatorGroup {group.name} targets {describe_targets(targets)}, which needs install mode "
        f"{' and '.join(lacking)}; {name} supports {listed(supported_modes(spec)) or 'none'}",
        advice="Install it in another namespace, or change the targets of every operator in this one:",
        fix=set_targets_command(origin, group, *target_flags(fitting_targets(spec, group.namespace))),
    )


def api_conflict(snapshot: Snapshot, own: str, targets: Targets, apis: set[str]) -> Finding | None:
    for other, shared in rivals(snapshot.list(OPERATOR_GROUP), own, targets, apis) if apis else ():
        return codes.API_CONFLICT.at(
            other,
            f"OperatorGroup {other.namespace}/{other.name} overlaps with the targets of {own}, "
            f"and already provides {listed(shared)}",
            advice="Keep one install, or give the two groups targets that don't overlap. To see the other:",
            fix=snapshot.origin.plugin("op-groups", "describe", other.name, namespace=other.namespace),
        )
    return None
