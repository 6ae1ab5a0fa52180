"""set-targets: works out what a change of targets would do, and refuses one that would do harm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import provided_apis
from kubectl_plugins.engines.olm.api.kinds import CSV, OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import (
    GLOBAL,
    Resolved,
    Targets,
    describe_targets,
    group_apis,
    missing_namespaces,
    overlap,
    resolve_targets,
    status_targets,
)
from kubectl_plugins.engines.olm.groups.check import choose_group, valid_namespace
from kubectl_plugins.engines.olm.groups.describe import chosen_by
from kubectl_plugins.engines.olm.groups.faults import too_many_groups, unsupported_mode
from kubectl_plugins.engines.olm.groups.grants import promotions
from kubectl_plugins.engines.olm.groups.members import Member, members_of
from kubectl_plugins.engines.olm.groups.scope import GroupScope
from kubectl_plugins.model.codes import CANNOT_CHECK, as_warning
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.report import NotChecked
from kubectl_plugins.model.wording import listed, near_matches
from kubectl_plugins.safety.fixes import gated
from kubectl_plugins.support.errors import Error, InvalidRequest

_FOR_ALL = "If you mean that, use --watch-all-namespaces."


@dataclass(frozen=True)
class TargetOptions:
    """One way to name targets."""

    add: Sequence[str] = ()
    remove: Sequence[str] = ()
    names: Sequence[str] = ()
    selector: str | None = None
    watch_all_namespaces: bool = False

    def __post_init__(self) -> None:
        ways = (self.add or self.remove, self.names, self.selector is not None, self.watch_all_namespaces)
        if sum(map(bool, ways)) != 1:
            raise InvalidRequest("give one of --add/--remove, --target-namespaces, --selector, --watch-all-namespaces")
        if any(isinstance(names, str) for names in (self.add, self.remove, self.names)):
            raise InvalidRequest("namespaces are given as a list of names, not as one string")
        for name in (*self.add, *self.names):  # whatever is on the list may come off it
            valid_namespace(name)
        if both := sorted(set(self.add) & set(self.remove)):
            raise InvalidRequest(f"{listed(both)} cannot be both added and removed")
        if self.selector is not None and not self._parsed_selector():
            raise Error("an empty selector means every namespace", fix=_FOR_ALL)

    def _parsed_selector(self) -> Selector:
        try:
            return Selector.parse(self.selector or "")
        except ValueError as error:
            raise InvalidRequest(f"--selector: {error}") from None

    def spec_for(self, group: Obj, old: Resolved) -> Obj:
        spec = group.part("spec")
        if self.add or self.remove:
            return Obj(spec, targetNamespaces=self._edited_list(group, old))
        rest = {key: value for key, value in spec.items() if key not in ("targetNamespaces", "selector")}
        if self.names:
            listed_now = spec.texts("targetNamespaces")
            return Obj(rest, targetNamespaces=listed_now if set(listed_now) == set(self.names) else list(self.names))
        return Obj(rest, selector=self._parsed_selector().to_object()) if self.selector else Obj(rest)

    def _edited_list(self, group: Obj, old: Resolved) -> list[str]:
        who = f"OperatorGroup {group.name}"
        instead = "Name all its targets with --target-namespaces."
        if old.invalid:
            raise Error(f"{who} has no list to edit: {old.invalid}", fix=instead)
        if chosen_by(group) == "all":
            raise Error(f"{who} targets all namespaces, so it has no list to add to or remove from", fix=instead)
        if chosen_by(group) == "selector":
            fix = f"Change the namespace's labels, or the selector with --selector. Or: {instead}"
            raise Error(f"{who} chooses its targets by a selector, so it has no list to edit", fix=fix)
        names = [
            name
            for name in dict.fromkeys((*group.texts("spec.targetNamespaces"), *self.add))
            if name not in self.remove
        ]
        if not names:
            raise Error(f"that would remove the last target of {who}, and none means every namespace", fix=_FOR_ALL)
        return names


@dataclass(frozen=True)
class TargetsDiff:
    """What the change would do. Any of `objections` stops it, unless it is forced."""

    group: Obj
    patch: dict[str, Any]
    old: Targets
    new: Targets
    gained: list[str]
    lost: list[str]
    not_targets: list[str]  # those that were to be removed, and are no targets
    restarts: list[str]
    promoted: list[str]  # the members that would keep the cluster-wide permissions of a global group
    declared: list[str]  # those that ask for cluster-wide permissions whatever their targets
    objections: list[Finding]
    warnings: list[Finding]
    not_checked: tuple[NotChecked, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "oldTargets": sorted(self.old),
            "newTargets": sorted(self.new),
            "gained": self.gained,
            "lost": self.lost,
            "restarts": self.restarts,
            "leftoverClusterAccess": self.promoted,
        }


def diff_targets(snapshot: Snapshot, options: TargetOptions, name: str | None, namespace: str) -> TargetsDiff:
    group, scope = choose_group(snapshot, name, namespace), GroupScope(snapshot, namespace)
    members = [member for member in members_of(scope) if not member.csv.deleting]
    old = resolve_targets(scope.snapshot, group)
    spec = options.spec_for(group, old)
    patch = merge_patch(group.part("spec"), spec)
    if options.selector and not scope.namespaces.seen:
        fix = "Ask an administrator for permission to list namespaces, or name the targets with --target-namespaces."
        raise Error("cannot tell which namespaces the selector matches", fix=fix)
    new = resolve_targets(scope.snapshot, Obj(spec=spec)).targets
    harms = dict(_harms(scope, group, members, new))
    known = dict(_harms(scope, group, members, old.targets))
    # What is broken already is no reason to refuse: the change may be a step towards the cure.
    objections = [finding for key, finding in harms.items() if patch and key not in known]
    warnings = [as_warning(finding) for finding in harms.values() if finding not in objections]
    if len(scope.groups) > 1:
        warnings.append(gated(scope.aside, as_warning(too_many_groups(scope.origin, scope.groups.items))))
    if patch:
        objections = list(_blind_spots(scope, options)) or objections
        warnings += filter(None, [managed_elsewhere(group)])
    before, after = set(scope.spelt_out(old.targets)), set(scope.spelt_out(new))
    narrow = [] if new == GLOBAL else members
    return TargetsDiff(
        group=group,
        patch={"spec": patch} if patch else {},
        old=old.targets,
        new=new,
        gained=[] if old.targets == GLOBAL else sorted(after - before),
        lost=[] if new == GLOBAL else sorted(before - after),
        not_targets=[name for name in options.remove if name not in old.targets],
        restarts=[
            member.name
            for member in members
            if new and member.told != new and (member.name,) not in harms and member.deployments
        ],
        promoted=[member.name for member in narrow if promotions(scope, member.csv)],
        declared=[
            member.name
            for member in narrow
            if before - after and member.csv.parts("spec.install.spec.clusterPermissions")
        ],
        objections=objections,
        warnings=warnings,
        not_checked=scope.not_checked,
    )


def _harms(scope: GroupScope, group: Obj, members: list[Member], targets: Targets) -> Iterator[tuple[object, Finding]]:
    """Each with a key that stays the same while the harm does, whatever the targets."""
    if not targets:
        finding = codes.NO_TARGETS.at(
            group,
            "the selector matches no namespace, so OLM would fail the group's operators and leave them running",
            advice="Label a namespace to match first.",
        )
        yield finding.code, finding
        return
    for name in missing_namespaces(scope.snapshot, targets, scope.namespace):
        guesses = near_matches(name, (namespace.name for namespace in scope.namespaces))
        finding = codes.TARGET_MISSING.at(
            group,
            f"namespace {name} does not exist, and with such a target OLM may grant no permissions in the others",
            advice=(f"Did you mean {' or '.join(guesses)}? " if guesses else "") + "To create it:",
            fix=scope.origin.kubectl("create", "namespace", name),
        )
        yield name, finding
    for member in members:
        if unfit := unsupported_mode(scope.origin, member.name, member.csv.part("spec"), group, targets):
            message = unfit.message.replace(f"OperatorGroup {group.name} targets", "OLM fails a member that targets", 1)
            yield (member.name,), replace(unfit, message=message, advice="Targets that it fits:")
    yield from _collisions(scope, group, members, targets)


def _collisions(
    scope: GroupScope, group: Obj, members: list[Member], targets: Targets
) -> Iterator[tuple[object, Finding]]:
    apis = group_apis(group).union(*(provided_apis(member.csv) for member in members))
    for other in scope.snapshot.list(OPERATOR_GROUP) if apis else ():
        if other.namespace == scope.namespace or not (shared := sorted(apis & group_apis(other))):
            continue
        theirs = (status_targets(other), resolve_targets(scope.snapshot, other).targets)  # its status may lag
        if any(overlap(targets, scope.namespace, their_targets, other.namespace) for their_targets in theirs):
            finding = codes.API_CONFLICT.at(
                other,
                f"targeting {describe_targets(targets)} overlaps with OperatorGroup {other.namespace}/{other.name}, "
                f"which also provides {listed(shared)}; OLM deletes the Deployments of one of the two",
                advice="Choose targets that don't overlap. To see the other:",
                fix=scope.origin.plugin("op-groups", "describe", other.name, namespace=other.namespace),
            )
            yield Ref.to(other), finding


def _blind_spots(scope: GroupScope, options: TargetOptions) -> Iterator[Finding]:
    """What the objections rest on. Not seeing the rest only makes the effect less complete."""
    needed = {
        OPERATOR_GROUP.name,
        CSV.name,
        *([NAMESPACE.name] if options.add or not options.remove else []),
    }
    if kinds := sorted({gap.kind for gap in scope.not_checked} & needed):
        message = f"cannot tell whether the change is safe without listing {listed(f'{kind}s' for kind in kinds)}"
        yield CANNOT_CHECK.at(Ref(kinds[0], ""), message, advice="Ask an administrator for that permission.")
