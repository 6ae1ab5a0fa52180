"""From the options and the cluster's state to the writes that are needed, or a refusal. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere
from kubectl_plugins.engines.api.install import must_create_namespace, new_namespace
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import describe_targets
from kubectl_plugins.engines.olm.api.subscription import Install, is_manual, pin_of
from kubectl_plugins.engines.olm.groups.placement import Placement, place
from kubectl_plugins.engines.olm.install.change import SubscriptionChange
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.install.package import choose
from kubectl_plugins.engines.olm.install.subscription import (
    check_neighbours,
    check_no_downgrade,
    goal_of,
    pin_to_keep,
    present_subscription,
    switches_source,
    wanted_subscription,
)
from kubectl_plugins.engines.olm.status.goal import Goal
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.support.versions import is_same


@dataclass(frozen=True, kw_only=True)
class SubscriptionPlan(Installation):
    present: Obj  # the Subscription as it is, if there is one
    wanted: Obj
    placement: Placement
    goal: Goal

    def change(self, written: Obj) -> Change:
        package, namespace = self.wanted.text("spec.name"), self.wanted.namespace
        return SubscriptionChange(name=package, namespace=namespace, written=written, goal=self.goal)


def plan_install(snapshot: Snapshot, options: OlmOptions, now: float) -> SubscriptionPlan:
    present = present_subscription(snapshot, options)
    create_namespace = must_create_namespace(snapshot, options)
    install = Install.read(snapshot, present or Obj(metadata={"namespace": options.namespace}))
    switches = not present or switches_source(options, present)
    moves = switches or bool(options.version and not is_same(options.version, pin_of(present)))
    choice = choose(snapshot, options, present, now, moves=moves)
    pin = pin_to_keep(snapshot, options, install, choice, moves)
    wanted = wanted_subscription(options, install, choice, pin)
    goal = goal_of(options, install, choice, pin, wanted, switches, now)
    if moves or options.version:
        check_no_downgrade(snapshot, options, install, goal)
    check_neighbours(snapshot, options, install, wanted)
    to_head = not (choice.channel and goal.csv != choice.channel.head_csv)
    placement = place(snapshot, options, choice.channel, is_new=not present, moves=moves, to_head=to_head)
    effects: Sequence[Effect] = ()
    if not switches and not snapshot.missing and goal.plan_to_approve(install):
        from kubectl_plugins.engines.olm.install.preview import diff_plan

        diff = diff_plan(snapshot, install)  # before a pin moves to a version that cannot come
        diff.check()
        effects = diff.plan.effects if diff.plan else ()
    setup = [new_namespace(options.namespace)] if create_namespace else []
    if placement.new_group:
        note = f"the namespace had none; it targets {describe_targets(placement.targets)}"
        setup.append(Create(OPERATOR_GROUP, placement.new_group, note))
    return SubscriptionPlan(
        setup=setup,
        main=_subscribe(present, wanted),
        effects=effects,
        try_main_first=bool(placement.new_group) and not create_namespace,
        warnings=(*choice.warnings, *placement.warnings, *filter(None, [managed_elsewhere(present)])),
        present=present,
        wanted=wanted,
        placement=placement,
        goal=goal,
    )


def _subscribe(present: Obj, wanted: Obj) -> PlannedWrite:
    terms = _terms(wanted)
    if not present:
        return Create(SUBSCRIPTION, wanted, ", ".join(terms))
    patch = merge_patch(present, wanted)
    changes = [term for term in terms if term not in _terms(present)]
    changes += [f"no longer to {old}"] if (old := pin_of(present)) and pin_of(wanted) not in ("", old) else []
    changes += ["new config"] if "config" in patch.get("spec", {}) else []
    return Patch(SUBSCRIPTION, present, patch, ", ".join(changes))


def _terms(subscription: Obj) -> list[str]:
    approval = f"{'manual' if is_manual(subscription) else 'automatic'} approval"
    return [
        f"channel {subscription.text('spec.channel') or '(default)'}",
        f"catalog {subscription.text('spec.sourceNamespace')}/{subscription.text('spec.source')}",
        f"pinned to {pin}" if (pin := pin_of(subscription)) else approval,
    ]
