"""From a request and the cluster's state to the writes that are needed, or a refusal. Pure."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.choosing import Choice, choose, install_command, names_catalog, version_not_found
from kubectl_plugins.engines.olm.config import is_same_config, requested_config
from kubectl_plugins.engines.olm.goal import Goal
from kubectl_plugins.engines.olm.kinds import OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.packages import catalog_of, manifests
from kubectl_plugins.engines.olm.placing import Placement, place
from kubectl_plugins.engines.olm.subscriptions import PIN, Install, awaits_approval, is_manual, pin_of
from kubectl_plugins.errors import InvalidRequest
from kubectl_plugins.plans import causes
from kubectl_plugins.plans.causes import Refused, listed
from kubectl_plugins.plans.installing import check_namespace_name, managed_elsewhere, must_create_namespace, must_list
from kubectl_plugins.plans.report import Finding, Ref
from kubectl_plugins.plans.requests import InstallRequest
from kubectl_plugins.versions import is_newer, is_same, parse_version


@dataclass(frozen=True)
class Prepared:
    create_namespace: bool
    placement: Placement
    present: Obj  # the Subscription as it is, if there is one
    wanted: Obj
    goal: Goal
    warnings: tuple[Finding, ...]


def check_request(request: InstallRequest) -> None:
    approval = (request.approval or "").lower()
    if approval not in ("", "automatic", "manual"):
        raise InvalidRequest(f'"{request.approval}" is not an approval', fix="Choose automatic or manual.")
    if request.version and approval == "automatic":
        raise InvalidRequest("--version pins and --approval automatic unpins", fix="Give one of them.")
    if request.watch_all_namespaces and request.target_namespaces is not None:
        raise InvalidRequest("--target-namespaces and --watch-all-namespaces contradict each other")
    # An unset shell variable must not pass for "the default", least of all for "every namespace".
    for option in ("version", "channel", "catalog", "target_namespaces"):
        if (value := getattr(request, option)) is not None and not value:
            raise InvalidRequest(f"--{option.replace('_', '-')} is empty")
    if isinstance(request.target_namespaces, str):
        raise InvalidRequest("target_namespaces takes a list of names, not one string")
    for name in request.target_namespaces or ():
        check_namespace_name(name)


def prepare(snapshot: Snapshot, request: InstallRequest, now: float) -> Prepared:
    # Read first, so that they are fetched together whichever check comes to need them.
    manifests(snapshot, request.namespace, request.package)
    snapshot.list(OPERATOR_GROUP, request.namespace)
    present = _present_subscription(snapshot, request)
    create_namespace = must_create_namespace(snapshot, request)
    install = Install.read(snapshot, present or Obj(metadata={"namespace": request.namespace}))
    switches = not present or _switches(request, present)
    moves = switches or bool(request.version and not is_same(request.version, pin_of(present)))
    choice = choose(snapshot, request, present, moves=moves)
    pin = _pin(snapshot, request, install, choice, moves)
    wanted = _wanted(request, install, choice, pin)
    goal = _goal(request, install, choice, pin, wanted, switches, now)
    if moves:
        _check_no_downgrade(snapshot, request, install, goal)
    _check_neighbours(snapshot, request, install, wanted)
    to_head = not (choice.channel and goal.csv != choice.channel.head_csv)
    placement = place(snapshot, request, choice.channel, is_new=not present, moves=moves, to_head=to_head)
    warnings = (*choice.warnings, *placement.warnings, *filter(None, [managed_elsewhere(present)]))
    return Prepared(create_namespace, placement, present, wanted, goal, warnings)


def _present_subscription(snapshot: Snapshot, request: InstallRequest) -> Obj:
    """The one for this package, whatever its name."""
    subscriptions = must_list(snapshot, SUBSCRIPTION, request.namespace, "OLM")
    ours = [each for each in subscriptions if each.text("spec.name") == request.package]
    if len(ours) > 1:
        message = f"Subscriptions {listed(each.name for each in ours)} are all for package {request.package}"
        newest = max(ours, key=lambda each: each.text("metadata.creationTimestamp"))
        fix = snapshot.origin.kubectl("delete", SUBSCRIPTION.resource, newest.name, namespace=request.namespace)
        raise Refused(codes.DUPLICATE_SUBSCRIPTION.at(newest, message, advice="Keep one. To drop the newest:", fix=fix))
    return ours[0] if ours else Obj()


def _switches(request: InstallRequest, present: Obj) -> bool:
    """Whether the request names another channel or catalog."""
    other_catalog = request.catalog and not names_catalog(request.catalog, catalog_of(present))
    return bool(other_catalog or request.channel not in (None, present.text("spec.channel")))


def _pin(snapshot: Snapshot, request: InstallRequest, install: Install, choice: Choice, moves: bool) -> Goal | None:
    """The version to stay on: the one asked for, else the one that was."""
    if (request.approval or "").lower() == "automatic":
        return None
    version, installed = request.version or pin_of(install.subscription), install.version_of(install.installed)
    if not version:
        return None
    if not request.version and is_newer(installed, version):  # someone approved a plan past it
        return Goal(csv=install.installed, version=installed, exact=True)
    if is_same(version, installed):  # whether or not the catalog still lists it
        return Goal(csv=install.installed, version=installed, exact=True)
    if choice.channel and (csv := choice.channel.csv_of(version)):
        return Goal(csv=csv, version=choice.channel.versions[csv], exact=True)
    if choice.channel and choice.channel.is_complete and moves and not is_newer(installed, version):
        raise Refused(version_not_found(snapshot, request, choice.channel, version))
    if not (parsed := parse_version(version)):
        raise InvalidRequest(f'"{version}" is not a version like 1.2.3')
    return Goal(version=str(parsed), exact=True)


def _wanted(request: InstallRequest, install: Install, choice: Choice, pin: Goal | None) -> Obj:
    present, approval = install.subscription, (request.approval or "").capitalize()
    spec: dict[str, object] = {
        "name": request.package,
        "sourceNamespace": choice.catalog[0],
        "source": choice.catalog[1],
    }
    metadata: dict[str, object] = {}
    if choice.channel_name:
        spec["channel"] = choice.channel_name
    if not present.name:
        # Its name may be taken by a Subscription to another package.
        taken = any(other.name == request.package for other in install.neighbours)
        metadata["name"] = f"{request.package}-{choice.catalog[1]}" if taken else request.package
        spec["installPlanApproval"] = "Automatic"
    if pin and request.version:
        approval, metadata["annotations"] = "Manual", {PIN: pin.version}
    elif PIN in present.annotations and approval and not pin:
        metadata["annotations"] = {PIN: None}
    if approval and (approval == "Manual") != is_manual(present):
        spec["installPlanApproval"] = approval
    if not install.installed and (request.version or (pin_of(present) and not pin)):
        spec["startingCSV"] = (pin and pin.csv) or None  # OLM heeds it only while nothing is installed
    wanted = Obj(apply_merge_patch(present, {"metadata": metadata, "spec": spec}))
    config = requested_config(present.part("spec.config"), request.config, request.env)
    if not is_same_config(config, present.part("spec.config")):
        wanted["spec"] = {key: value for key, value in (wanted["spec"] | {"config": config}).items() if value != {}}
    return wanted


def _goal(
    request: InstallRequest, install: Install, choice: Choice, pin: Goal | None, wanted: Obj, switches: bool, now: float
) -> Goal:
    channel, present = choice.channel, install.subscription
    pending = install.upcoming if awaits_approval(install.upcoming_plan) and not switches else ""
    approve = request.approve or (request.approve_shared and not pin)
    # Going automatic leaves an existing plan manual. Beside a manual neighbour, every plan stays so.
    frees = (request.approval or "").lower() == "automatic" and not any(map(is_manual, install.neighbours))
    if approve and pending and not request.version:
        goal = Goal(csv=pending, version=install.version_of(pending))
    elif pin:
        goal = pin
    elif is_manual(wanted) and not switches:
        goal = Goal()  # it goes nowhere by itself
    elif is_manual(wanted) and not install.installed and (start := wanted.text("spec.startingCSV")):
        goal = Goal(csv=start)
    elif channel:
        goal = Goal(csv=channel.head_csv, version=channel.head.text("version"))
    elif present.name:
        goal = Goal(follow_channel=True, since=now if switches or is_manual(present) else 0.0)
    else:
        goal = Goal()  # a first install goes straight to the head
    reconfigured = wanted.part("spec.config") != present.part("spec.config")
    return replace(
        goal,
        versions=channel.all_versions if channel else {},
        may_approve=bool(approve or pin or (frees and awaits_approval(install.upcoming_plan))),
        may_approve_shared=request.approve_shared,
        dropped_config=present.part("spec.config") if reconfigured else Obj(),
    )


def _check_no_downgrade(snapshot: Snapshot, request: InstallRequest, install: Install, goal: Goal) -> None:
    # A plan that is approved will be carried out, whatever the Subscription says afterwards.
    newest = install.upcoming if install.upcoming_plan.at("spec.approved") is True else install.installed
    version = goal.version_of(install, newest) if newest else ""
    if is_newer(version, goal.version):
        what = f"version {goal.version}" if goal.exact else f"that channel's latest version, {goal.version},"
        finding = causes.DOWNGRADE.at(
            install.subscription,
            f"{what} is older than the installed {version}; OLM cannot downgrade, and stored data may not fit",
            advice="If you are sure that it fits, uninstall, which keeps the data, then install that version:",
            fix=snapshot.origin.plugin("op-uninstall", request.package, namespace=request.namespace),
        )
        raise Refused(finding)


def _check_neighbours(snapshot: Snapshot, request: InstallRequest, install: Install, wanted: Obj) -> None:
    if not is_manual(wanted) or is_manual(install.subscription) or request.make_namespace_manual:
        return
    own = {each.name for each in install.own_dependencies}
    if automatic := [other.name for other in install.neighbours if not is_manual(other) and other.name not in own]:
        finding = codes.NAMESPACE_WOULD_BE_MANUAL.at(
            Ref("Namespace", request.namespace),
            f"one manual Subscription makes all of namespace {request.namespace} manual, "
            f"so {listed(automatic)} would no longer upgrade without approval",
            advice="Install it in a namespace of its own, or accept that:",
            fix=install_command(snapshot, request, "--make-namespace-manual"),
        )
        raise Refused(finding)
