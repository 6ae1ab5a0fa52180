"""Whether an operator fits its namespace: the OperatorGroup, and who else provides its APIs. Pure."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import (
    copies,
    declared_apis,
    originals,
    package_of,
    provided_apis,
    source_namespace,
)
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import (
    GLOBAL,
    Targets,
    annotated_targets,
    describe_targets,
    fitting_targets,
    missing_namespaces,
    modes_lacking,
    resolve_targets,
    supported_modes,
    target_flags,
)
from kubectl_plugins.engines.olm.api.packagemanifest import Channel
from kubectl_plugins.engines.olm.groups.faults import (
    api_conflict,
    bad_unpack_annotation,
    group_body,
    group_faults,
    set_targets_command,
    too_many_groups,
    unsupported_mode,
)
from kubectl_plugins.engines.olm.install.options import OlmOptions, install_command
from kubectl_plugins.engines.olm.status.resolution import orphaned_csv
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused, as_warning
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.safety.fixes import gated


@dataclass(frozen=True)
class Placement:
    new_group: Obj = field(default_factory=Obj)
    targets: Targets = frozenset()
    warnings: list[Finding] = field(default_factory=list)


def place(
    snapshot: Snapshot, options: OlmOptions, channel: Channel | None, *, is_new: bool, moves: bool, to_head: bool
) -> Placement:
    """The checks are for what would be installed. If nothing `moves`, the judge tells the present state instead."""
    groups = snapshot.list(OPERATOR_GROUP, options.namespace)
    if not groups.seen:
        message = (
            f"the OperatorGroups of namespace {options.namespace} cannot be listed, and a second one breaks them all"
        )
        advice = "Ask for permission to list and watch operatorgroups.operators.coreos.com there."
        raise Refused(CANNOT_CHECK.at(Ref(OPERATOR_GROUP.name, "", options.namespace), message, advice=advice))
    asked = GLOBAL if options.watch_all_namespaces else frozenset(options.target_namespaces or ())
    head = channel.head if channel else Obj()
    if not groups:
        targets = _targets_of_new_group(snapshot, options, asked, head)
        placement = Placement(group_body(options.namespace, targets), targets)
        misfit = _misfit_of_new_group(snapshot, options, head, targets)
    else:
        placement = Placement(targets=_check_group(snapshot, groups.items, asked, strictly=moves))
        misfit = unsupported_mode(snapshot.origin, options.package, head, groups.first, placement.targets)
        if not moves:
            return placement
    if misfit and head:
        if to_head:
            raise Refused(misfit)
        # Only the head's install modes can be known beforehand, and an older version's may differ.
        placement.warnings.append(
            as_warning(replace(misfit, message=f"for the channel's latest version, {misfit.message}"))
        )
    if is_new and (rivals := clashes(snapshot, options, channel, placement.targets)):
        raise Refused(*rivals)
    if not snapshot.list(OPERATOR_GROUP).seen and is_new:
        message = "other namespaces' OperatorGroups cannot be listed, so an overlap with them was not ruled out"
        placement.warnings.append(as_warning(CANNOT_CHECK.at(Ref(OPERATOR_GROUP.name, ""), message)))
    return placement


def _check_group(snapshot: Snapshot, groups: tuple[Obj, ...], asked: Targets, *, strictly: bool) -> Targets:
    origin, group = snapshot.origin, groups[0]
    if len(groups) > 1 and (strictly or asked):
        raise Refused(gated(snapshot, too_many_groups(origin, groups)))
    resolved = resolve_targets(snapshot, group)
    if asked and asked != resolved.targets:
        finding = codes.TARGETS_DIFFER.at(
            group,
            f"OperatorGroup {group.name} targets {describe_targets(resolved.targets)}, not {describe_targets(asked)}",
            advice="Install it in another namespace, or change the targets of every operator in this one:",
            fix=set_targets_command(origin, group, *target_flags(asked)),
        )
        raise Refused(finding)
    faults = [*group_faults(snapshot, group, resolved), *filter(None, [bad_unpack_annotation(origin, group)])]
    if strictly and faults:
        raise Refused(*faults)
    return resolved.targets


def _targets_of_new_group(snapshot: Snapshot, options: OlmOptions, asked: Targets, head: Obj) -> Targets:
    namespace, subject = options.namespace, Ref("Namespace", options.namespace)
    if namespace == "default" and not options.explicit_namespace:
        message = "namespace default has no OperatorGroup, and we create one there only if you name it"
        advice = "Give the operator a namespace with -n NAME --create-namespace. If you do mean default:"
        raise Refused(codes.NO_GROUP.at(subject, message, advice=advice, fix=install_command(snapshot, options)))
    # Operators whose group was deleted still run. A new group must not widen their permissions unasked.
    former = [annotated_targets(csv.annotations) for csv in originals(snapshot, namespace)]
    targets = next(filter(None, [asked, *former]), frozenset()) or fitting_targets(head, namespace)
    if not targets:
        modes = (
            f"it supports {listed(supported_modes(head)) or 'no mode'}" if head else "its install modes can't be seen"
        )
        message = f"namespace {namespace} has no OperatorGroup, and {options.package} needs its targets named: {modes}"
        advice = "Add --target-namespaces A,B" + ("." if head else " or --watch-all-namespaces.")
        raise Refused((codes.UNSUPPORTED_MODE if head else codes.NO_GROUP).at(subject, message, advice=advice))
    if missing := missing_namespaces(snapshot, targets, namespace):
        message = f"target namespace {listed(missing)} does not exist"
        fix = snapshot.origin.kubectl("create", "namespace", missing[0])
        finding = codes.TARGET_MISSING.at(
            Ref("Namespace", missing[0]), message, advice="Correct it, or create it:", fix=fix
        )
        raise Refused(finding)
    return targets


def _misfit_of_new_group(snapshot: Snapshot, options: OlmOptions, head: Obj, targets: Targets) -> Finding | None:
    if not (lacking := modes_lacking(head, targets, options.namespace)):
        return None
    plain = replace(options, target_namespaces=None, watch_all_namespaces=False)
    return codes.UNSUPPORTED_MODE.at(
        Ref("Namespace", options.namespace),
        f"watching {describe_targets(targets)} needs install mode {' and '.join(lacking)}; "
        f"{options.package} supports {listed(supported_modes(head)) or 'none'}",
        advice="Choose targets that fit:",
        fix=install_command(snapshot, plain, *target_flags(fitting_targets(head, options.namespace))),
    )


def clashes(snapshot: Snapshot, options: OlmOptions, channel: Channel | None, targets: Targets) -> list[Finding]:
    """Whoever has this package or its APIs here already."""
    origin, namespace, package = snapshot.origin, options.namespace, options.package
    apis = declared_apis(channel.head, "owned") if channel else set()
    names = channel.versions if channel else {}
    found: list[Finding | None] = []
    for copy in copies(snapshot, namespace):
        same = package_of(copy) == package or copy.name in names
        source = source_namespace(copy)
        if same or apis & provided_apis(copy):
            message = f"{copy.name}, installed in namespace {source}, already serves namespace {namespace}"
            message += "; OLM would take its copy here for an install" if same else " with the same APIs"
            fix = origin.plugin("op-status", copy.name, namespace=source)
            cause = codes.CSV_IS_A_COPY if same else codes.API_CONFLICT
            found.append(cause.at(copy, message, advice="Use that install. To see how it fares:", fix=fix))
    for csv in originals(snapshot, namespace):
        if (package_of(csv) == package or csv.name in names) and not csv.deleting:
            found.append(gated(snapshot, orphaned_csv(snapshot, Ref.to(csv))))
        elif (shared := apis & provided_apis(csv)) and not csv.deleting:
            message = f"{csv.name} in namespace {namespace} already provides {listed(sorted(shared))}"
            fix = origin.plugin("op-status", csv.name, namespace=namespace)
            found.append(codes.API_CONFLICT.at(csv, message, advice="Keep one of the two. To see that one:", fix=fix))
    found.append(api_conflict(snapshot, namespace, targets, apis))
    return list({finding.code: finding for finding in found if finding}.values())
