"""The Subscription that the options ask for, and where it is meant to arrive. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.config import is_same_config, requested_config
from kubectl_plugins.engines.olm.api.installplan import awaits_approval
from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from kubectl_plugins.engines.olm.api.packagemanifest import catalog_of
from kubectl_plugins.engines.olm.api.subscription import PIN, Install, is_manual, pin_of
from kubectl_plugins.engines.olm.install.options import OlmOptions, install_command
from kubectl_plugins.engines.olm.install.package import Choice, names_catalog, version_not_found
from kubectl_plugins.engines.olm.status.goal import Goal, is_outdated
from kubectl_plugins.model.codes import DOWNGRADE, Refused
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.safety.fixes import gated
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.versions import is_newer, is_same, parse_version


def present_subscription(snapshot: Snapshot, options: OlmOptions) -> Obj:
    """The one for this package, whatever its name."""
    subscriptions = must_list(snapshot, SUBSCRIPTION, options.namespace, "OLM")
    ours = [subscription for subscription in subscriptions if subscription.text("spec.name") == options.package]
    if len(ours) > 1:
        message = (
            f"Subscriptions {listed(subscription.name for subscription in ours)} are all for package {options.package}"
        )
        newest = max(ours, key=lambda subscription: subscription.text("metadata.creationTimestamp"))
        fix = snapshot.origin.kubectl("delete", SUBSCRIPTION.resource, newest.name, namespace=options.namespace)
        finding = codes.DUPLICATE_SUBSCRIPTION.at(newest, message, advice="Keep one. To drop the newest:", fix=fix)
        raise Refused(gated(snapshot, finding))
    return ours[0] if ours else Obj()


def switches_source(options: OlmOptions, present: Obj) -> bool:
    """Whether the request names another channel or catalog."""
    other_catalog = options.catalog and not names_catalog(options.catalog, catalog_of(present))
    return bool(other_catalog or options.channel not in (None, present.text("spec.channel")))


def pin_to_keep(snapshot: Snapshot, options: OlmOptions, install: Install, choice: Choice, moves: bool) -> Goal | None:
    """The version to stay on: the one asked for, else the one that we approve, else the one that was."""
    version = options.version or pin_of(install.subscription)
    installed = install.version_of(install.installed)
    if not version or (options.approval or "").lower() == "automatic":
        return None
    if is_same(version, installed):  # whether or not the catalog still lists it
        pin = Goal(csv=install.installed, version=installed)
    elif choice.channel and (csv := choice.channel.csv_of(version)):
        pin = Goal(csv=csv, version=choice.channel.versions[csv])
    elif choice.channel and choice.channel.is_complete and moves and not is_newer(installed, version):
        raise Refused(version_not_found(snapshot, options, choice.channel, version))
    elif parsed := parse_version(version):
        pin = Goal(version=str(parsed))
    else:
        raise InvalidRequest(f'"{version}" is not a version like 1.2.3')
    pin = replace(pin, exact=True).within(choice.channel)
    plan = install.upcoming_plan
    upcoming = install.upcoming
    approves = (
        options.approve and not (options.version or moves) and awaits_approval(plan) and not is_outdated(install, pin)
    )
    if (
        approves
        and (options.approve_shared or not install.others_in(plan, upcoming))
        and pin.is_past(install, upcoming)
    ):
        return replace(pin, csv=upcoming, version=pin.version_of(install, upcoming) or pin.version)
    return pin


def wanted_subscription(options: OlmOptions, install: Install, choice: Choice, pin: Goal | None) -> Obj:
    present, approval = install.subscription, (options.approval or "").capitalize()
    spec: dict[str, object] = {
        "name": options.package,
        "sourceNamespace": choice.catalog[0],
        "source": choice.catalog[1],
    }
    metadata: dict[str, object] = {}
    if choice.channel_name:
        spec["channel"] = choice.channel_name
    if not present.name:
        # Its name may be taken by a Subscription to another package.
        taken = any(other.name == options.package for other in install.neighbours)
        metadata["name"] = f"{options.package}-{choice.catalog[1]}" if taken else options.package
        spec["installPlanApproval"] = "Automatic"
    if pin and (options.version or not is_same(pin.version, pin_of(present))):
        approval, metadata["annotations"] = "Manual", {PIN: pin.version}
    elif PIN in present.annotations and approval and not pin:
        metadata["annotations"] = {PIN: None}
    if approval and (approval == "Manual") != is_manual(present):
        spec["installPlanApproval"] = approval
    if not install.installed and (options.version or (pin_of(present) and not pin)):
        spec["startingCSV"] = (pin and pin.csv) or None  # OLM heeds it only while nothing is installed
    wanted = Obj(apply_merge_patch(present, {"metadata": metadata, "spec": spec}))
    config = requested_config(present.part("spec.config"), options.config, options.env)
    if not is_same_config(config, present.part("spec.config")):
        wanted["spec"] = {key: value for key, value in (wanted["spec"] | {"config": config}).items() if value != {}}
    return wanted


def goal_of(
    options: OlmOptions, install: Install, choice: Choice, pin: Goal | None, wanted: Obj, switches: bool, now: float
) -> Goal:
    channel, present = choice.channel, install.subscription
    pending = install.upcoming if awaits_approval(install.upcoming_plan) and not switches else ""
    approve = options.approve or (options.approve_shared and not pin)
    # Going automatic leaves an existing plan manual. Beside a manual neighbour, every plan stays so.
    frees = (options.approval or "").lower() == "automatic" and not any(map(is_manual, install.neighbours))
    if approve and pending and not options.version:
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
        goal.within(channel),
        may_approve=bool(approve or pin or (frees and awaits_approval(install.upcoming_plan))),
        may_approve_shared=options.approve_shared,
        dropped_config=present.part("spec.config") if reconfigured else Obj(),
    )


def check_no_downgrade(snapshot: Snapshot, options: OlmOptions, install: Install, goal: Goal) -> None:
    # A plan that is approved will be carried out, whatever the Subscription says afterwards.
    newest = install.upcoming if install.upcoming_plan.at("spec.approved") is True else install.installed
    if goal.is_past(install, newest):
        version = goal.version_of(install, newest)
        what = f"version {goal.version}" if goal.exact else f"that channel's latest version, {goal.version},"
        finding = DOWNGRADE.at(
            install.subscription,
            f"{what} is older than the installed {version}; OLM cannot downgrade, and stored data may not fit",
            advice="If you are sure that it fits, uninstall, which keeps the data, then install that version:",
            fix=snapshot.origin.plugin("op-uninstall", options.package, namespace=options.namespace),
        )
        raise Refused(finding)


def check_neighbours(snapshot: Snapshot, options: OlmOptions, install: Install, wanted: Obj) -> None:
    if not is_manual(wanted) or is_manual(install.subscription) or options.make_namespace_manual:
        return
    own = {dependency.name for dependency in install.own_dependencies}
    if automatic := [other.name for other in install.neighbours if not is_manual(other) and other.name not in own]:
        finding = codes.NAMESPACE_WOULD_BE_MANUAL.at(
            Ref("Namespace", options.namespace),
            f"one manual Subscription makes all of namespace {options.namespace} manual, "
            f"so {listed(automatic)} would no longer upgrade without approval",
            advice="Install it in a namespace of its own, or accept that:",
            fix=install_command(snapshot, options, "--make-namespace-manual"),
        )
        raise Refused(finding)
