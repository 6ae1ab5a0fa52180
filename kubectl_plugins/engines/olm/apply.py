"""OLM's objects among a user's manifests. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.apply import Applier, Written
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.config import is_same_config
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, NAME, OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import resolve_targets
from kubectl_plugins.engines.olm.api.packagemanifest import Channel, catalog_of, source_of, subscribed_channel
from kubectl_plugins.engines.olm.api.subscription import PIN, Install, is_generated, is_manual, pin_of
from kubectl_plugins.engines.olm.catalog.catalogsources import CatalogSourceChange
from kubectl_plugins.engines.olm.groups.faults import unsupported_mode
from kubectl_plugins.engines.olm.groups.placement import clashes
from kubectl_plugins.engines.olm.install.change import SubscriptionChange
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.install.package import choose, version_not_found
from kubectl_plugins.engines.olm.install.subscription import check_no_downgrade
from kubectl_plugins.engines.olm.status.goal import Goal
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_CHECK, INVALID_MANIFEST, NAME_TAKEN, Refused, as_warning
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.versions import is_same, parse_version


class OlmApplier(Applier):
    engine, title, operator_kind, catalog_kind = NAME, "OLM", SUBSCRIPTION, CATALOG_SOURCE

    def identify(self, operator: Obj) -> tuple[str, str]:
        return operator.text("spec.name"), operator.namespace

    def check(self, snapshot: Snapshot, everything: Sequence[Manifest]) -> Iterator[Finding]:
        by_namespace = defaultdict(list)
        for manifest in everything:
            if manifest.is_a(SUBSCRIPTION, OPERATOR_GROUP):
                by_namespace[manifest.object.namespace].append(manifest)
        for namespace, manifests in by_namespace.items():
            yield from _check_groups(snapshot, namespace, manifests)
            subscriptions = [manifest for manifest in manifests if manifest.is_a(SUBSCRIPTION)]
            yield from _check_subscriptions(snapshot, namespace, subscriptions)

    def uses(self, operator: Obj, catalog: Obj) -> bool:
        return catalog_of(operator) == (catalog.namespace, catalog.name)

    def prepare(self, snapshot: Snapshot, operator: Obj, everything: Sequence[Manifest], now: float) -> Obj:
        live = snapshot.list(SUBSCRIPTION, operator.namespace).named(operator.name)
        install, options = Install.read(snapshot, live or operator), _as_options(operator)
        moves = not live or source_of(live) != source_of(operator)
        channel = choose(snapshot, options, live, now, moves=moves).channel
        goal, start = _goal(install, operator, channel), operator.text("spec.startingCSV")
        if channel and channel.is_complete:
            if goal.version and not goal.csv:
                raise Refused(version_not_found(snapshot, options, channel, goal.version))
            if start and start not in channel.versions and not install.installed:
                raise Refused(version_not_found(snapshot, options, channel, start))
        if pin_of(operator):  # a startingCSV only says where it began
            check_no_downgrade(snapshot, options, install, goal)
        if not live:
            _check_fit(snapshot, options, channel, goal, everything)
        spec = operator.part("spec")
        if (
            pin_of(operator)
            and not start
            and (first := live.text("spec.startingCSV") if install.installed else goal.csv)
        ):
            spec["startingCSV"] = first  # or OLM would offer the channel's head
        if spec.get("config") and is_same_config(spec.part("config"), live.part("spec.config")):
            spec["config"] = live.part("spec.config")
        return Obj(operator, spec=spec)

    def follow_catalog(self, written: Obj) -> Change:
        return CatalogSourceChange(name=written.name, namespace=written.namespace, written=written)

    def follow(self, snapshot: Snapshot, together: Sequence[Written], now: float) -> list[Change]:
        goals = {}
        makes_manual = any(is_manual(written.wanted) for written in together)
        for written in together:
            before, after = written.before, written.after
            goal = _goal(Install.read(snapshot, after), written.wanted, subscribed_channel(snapshot, after))
            is_new_source = source_of(before) != source_of(after)
            is_same_config = before.at("spec.config") == after.at("spec.config")
            goals[after.name] = replace(
                goal,
                may_approve=goal.exact or (not is_manual(written.wanted) and (makes_manual or is_manual(before))),
                since=now if is_new_source else 0.0,
                dropped_config=Obj() if is_same_config else before.part("spec.config"),
            )
        return [
            SubscriptionChange(
                name=written.after.text("spec.name"),
                namespace=written.after.namespace,
                written=written.after,
                goal=replace(goals[written.after.name], companions=goals),
            )
            for written in together
        ]

    def diff(self, snapshot: Snapshot, tried: Written, *, is_changed: bool) -> Diff:
        from kubectl_plugins.engines.olm.install.diff import diff_install

        goal = _goal(Install.read(snapshot, tried.before), tried.wanted, subscribed_channel(snapshot, tried.wanted))
        return diff_install(snapshot, replace(_as_options(tried.wanted), version=goal.version if goal.exact else None))


def _as_options(subscription: Obj) -> OlmOptions:
    return OlmOptions(
        package=subscription.text("spec.name"),
        namespace=subscription.namespace,
        catalog="/".join(catalog_of(subscription)),
        channel=subscription.text("spec.channel") or None,
    )


def _goal(install: Install, wanted: Obj, channel: Channel | None) -> Goal:
    """Its pin, or else its startingCSV; for an automatic one, the channel's head."""
    start, installed = wanted.text("spec.startingCSV"), install.version_of(install.installed)
    if pin := pin_of(wanted):
        if is_same(pin, installed):
            csv = install.installed
        elif channel:
            csv = channel.csv_of(pin)
        else:
            csv = ""
        goal = Goal(csv=csv, version=str(parse_version(pin)), exact=True)
    elif is_manual(wanted):
        version = install.version_of(start) or (channel.versions.get(start, "") if channel else "")
        goal = Goal(csv=start, version=version, exact=True) if start else Goal()
        if start and goal.within(channel).is_past(install, install.installed):  # someone has approved it further
            goal = Goal()
    elif channel:
        goal = Goal(csv=channel.head_csv, version=channel.head.text("version"))
    else:
        goal = Goal(follow_channel=bool(install.installed))
    return goal.within(channel)


def _check_fit(
    snapshot: Snapshot, options: OlmOptions, channel: Channel | None, goal: Goal, everything: Sequence[Manifest]
) -> None:
    given = (
        manifest.object
        for manifest in everything
        if manifest.is_a(OPERATOR_GROUP) and manifest.object.namespace == options.namespace
    )
    group = next(given, snapshot.list(OPERATOR_GROUP, options.namespace).first)
    if not (group and channel and (targets := resolve_targets(snapshot, group).targets)):
        return
    is_known = goal.csv == channel.head_csv and not group.part("spec.selector")  # no other version is described
    misfit = unsupported_mode(snapshot.origin, options.package, channel.head, group, targets) if is_known else None
    if faults := [misfit] if misfit else clashes(snapshot, options, channel, targets):
        raise Refused(*faults)


def _check_groups(snapshot: Snapshot, namespace: str, manifests: list[Manifest]) -> Iterator[Finding]:
    given = [manifest for manifest in manifests if manifest.is_a(OPERATOR_GROUP)]
    live = snapshot.list(OPERATOR_GROUP, namespace)
    names = sorted({*(manifest.object.name for manifest in given), *(group.name for group in live)})
    last = (given or manifests)[-1]
    if live.gap not in (None, Gap.NOT_SERVED):
        message = f"the OperatorGroups of namespace {namespace} cannot be listed, and a second one breaks them all"
        yield last.located(CANNOT_CHECK.at(last.object, message))
    elif len(names) > 1:
        message = f"namespace {namespace} would have OperatorGroups {listed(names)}, and a second one breaks them all"
        advice = "Keep one. To change one that exists, give yours its name."
        yield last.located(codes.TOO_MANY_GROUPS.at(last.object, message, advice=advice))
    elif not names:
        message = f"namespace {namespace} has no OperatorGroup, so OLM would not install {last.title}"
        yield last.located(codes.NO_GROUP.at(last.object, message, advice="Add one to the manifests."))


def _check_subscriptions(snapshot: Snapshot, namespace: str, given: list[Manifest]) -> Iterator[Finding]:
    live = {subscription.name: subscription for subscription in snapshot.list(SUBSCRIPTION, namespace)}
    after = live | {manifest.object.name: manifest.object for manifest in given}
    for manifest in given:
        item, package = manifest.object, manifest.object.text("spec.name")
        twins = [name for name, subscription in after.items() if subscription.text("spec.name") == package]
        if fault := _malformed(item):
            yield manifest.located(INVALID_MANIFEST.at(item, f"{manifest.title} {fault}"))
        elif len(twins) > 1:
            message = f"Subscriptions {listed(twins)} would all be for package {package}"
            yield manifest.located(
                codes.DUPLICATE_SUBSCRIPTION.at(item, message, advice="Keep one, under the name that exists.")
            )
        elif (other := live.get(item.name, item).text("spec.name")) != package:
            yield manifest.located(NAME_TAKEN.at(item, f"{manifest.title} exists, and is for package {other}"))
    others = (
        subscription
        for subscription in live.values()
        if subscription is after[subscription.name] and not (is_manual(subscription) or is_generated(subscription))
    )
    manual = [manifest for manifest in given if is_manual(manifest.object)]
    if manual and not any(map(is_manual, live.values())) and (names := listed(neighbour.name for neighbour in others)):
        message = f"{manual[0].title} makes all of namespace {namespace} manual, so {names} will need approvals too"
        yield manual[0].located(as_warning(codes.NAMESPACE_WOULD_BE_MANUAL.at(manual[0].object, message)))


def _malformed(item: Obj) -> str:
    if lacking := [f"spec.{key}" for key in ("name", "source", "sourceNamespace") if not item.text(f"spec.{key}")]:
        return f"has no {listed(lacking)} as text"
    if not isinstance(item.at("spec.channel"), str | None):
        return "has a channel that is not text: put it in quotes"
    if item.at("spec.installPlanApproval") not in (None, "Manual", "Automatic"):
        return "has an installPlanApproval other than Manual or Automatic, which OLM would take for Automatic"
    if PIN in item.annotations and not is_manual(item):
        return f"has the annotation {PIN}, which holds only with installPlanApproval: Manual"
    if PIN in item.annotations and not parse_version(pin_of(item)):
        return "is pinned to something that is not a version like 1.2.3"
    return ""


APPLIER = OlmApplier()
