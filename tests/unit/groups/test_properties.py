"""Seeded properties. Each oracle is written from OLM's rules, and shares no code with the judge."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_plugins import Error
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import resolve_targets
from kubectl_plugins.engines.olm.groups.change import GroupChange
from kubectl_plugins.engines.olm.groups.check import judge_group
from kubectl_plugins.engines.olm.groups.describe import actors_on
from kubectl_plugins.engines.olm.groups.repair import plan_repair
from kubectl_plugins.engines.olm.groups.set_targets import TargetOptions, diff_targets
from kubectl_plugins.terminal.groups.describe import check_lines, description_lines
from tests.support.damage import damaged
from tests.support.groups import (
    CSV,
    LISTED,
    NARROWED,
    ROLE,
    VERDICTS,
    WIDGET,
    check,
    copied_to,
    find,
    namespace,
    repairing,
    state,
    targeting,
    variant,
)
from tests.support.olm import edited
from tests.support.recordings import World

PLACES = ["demo", "default", "team-a", "olm"]
MODES = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"]
keys, values = st.sampled_from("ab"), st.sampled_from("xy")
labels = st.dictionaries(keys, values)
expressions = st.fixed_dictionaries(
    {"key": keys, "operator": st.sampled_from(["In", "NotIn"]), "values": st.lists(values, min_size=1, max_size=2)}
) | st.fixed_dictionaries({"key": keys, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
targets = st.just([""]) | st.lists(st.sampled_from(PLACES), min_size=1, unique=True)


def satisfies(its, term):
    value, among = its.get(term["key"]), term.get("values")
    if among:
        return value in among if term["operator"] == "In" else value not in among
    return (value is not None) == (term["operator"] == "Exists")


@given(
    st.fixed_dictionaries(dict.fromkeys(PLACES, labels)),
    st.lists(st.sampled_from([*PLACES, "absent"]), max_size=3),
    labels,
    st.lists(expressions, max_size=2),
)
def test_target_resolution(namespaces, names, match_labels, terms):
    selector = {"matchLabels": match_labels, "matchExpressions": terms}
    matching = {
        name
        for name, its in namespaces.items()
        if match_labels.items() <= its.items() and all(satisfies(its, term) for term in terms)
    }
    world = World(namespace(name, labels=its) for name, its in namespaces.items())
    resolved = resolve_targets(world, Obj(spec={"targetNamespaces": names, "selector": selector}))
    assert resolved.targets == (set(names) or (matching if match_labels or terms else {""}))


@given(targets, st.fixed_dictionaries({}, optional=dict.fromkeys(MODES, st.booleans())))
def test_install_modes(wanted, modes):
    own, single, multi, every = (modes.get(mode, False) for mode in MODES)
    if len(wanted) > 1:
        fits = multi and (own or "demo" not in wanted)
    else:
        fits = {"": every, "demo": own}.get(wanted[0], single)
    spec = {"installModes": [{"type": mode, "supported": supported} for mode, supported in modes.items()]}
    objects = edited(targeting(state(LISTED), wanted), CSV, WIDGET, {"spec": spec}, "demo")
    assert ("UnsupportedInstallMode" not in repairing(objects)) == fits


@given(targets, targets, st.sampled_from(PLACES[1:]), st.sampled_from(["v1", "v2"]))
def test_overlap(ours, theirs, their_home, version):
    objects = targeting(state(LISTED), ours)
    other = variant(
        find(objects, "OperatorGroup", "group", "demo"),
        {"spec": {"targetNamespaces": [name for name in theirs if name]}, "status": {"namespaces": theirs}},
        namespace=their_home,
        annotations={"olm.providedAPIs": f"Widget.{version}.example.com"},
    )
    overlapping = "" in ours + theirs or bool({*ours, "demo"} & {*theirs, their_home})
    report = judge_group(World([*objects, other]), None, "demo")
    assert (their_home in [each.namespace for each in report.overlaps]) == overlapping
    assert ("APIConflict" in [finding.code for finding in report.findings]) == (overlapping and version == "v1")


def lookalikes():
    """Originals, each with some of the marks of a copy or a promotion."""
    objects = state(NARROWED)
    promoted, binding = (find(objects, kind, ROLE) for kind in ("ClusterRole", "ClusterRoleBinding"))
    csv, role = find(objects, CSV, WIDGET, "demo"), find(objects, "Role", ROLE, "demo")
    declared = f"{WIDGET}-declared"
    return [
        variant(promoted, {}, name=declared),
        variant(binding, {"roleRef": {"name": declared}}, name=declared),
        variant(role, {}, name="shipped"),
        variant(promoted, {"rules": role["rules"]}, name="shipped"),
        variant(binding, {"roleRef": {"name": "shipped"}}, name="shipped"),
        variant(promoted, {}, name=f"{WIDGET}-shipped-alone"),
        variant(promoted, {}, name="foreign", labels={"olm.owner.namespace": "elsewhere"}),
        variant(csv, {}, namespace="default", labels={"olm.copiedFrom": "demo"}),
        variant(csv, {}, namespace="olm", annotations={"olm.operatorNamespace": "olm"}),
        variant(csv, {}, namespace="operators", finalizers=None, annotations={"olm.targetNamespaces": None}),
        variant(role, {}, namespace="default", labels={"olm.copiedFrom": "demo"}),
        variant(role, {}, name="own", labels={"olm.copiedFrom": "demo"}),
    ]


@settings(max_examples=150)
@given(targets, st.sets(st.integers(0, len(lookalikes()) - 1)), st.booleans(), st.data())
def test_repair_never_selects_an_original(wanted, chosen, source_is_gone, data):
    extras = [item for index, item in enumerate(lookalikes()) if index in chosen]
    objects = targeting(state(NARROWED), wanted)
    promoted = find(objects, "ClusterRole", ROLE)
    if extras and extras[0].name.endswith("declared"):
        declared = {"clusterPermissions": [{"serviceAccountName": "widget", "rules": promoted["rules"]}]}
        objects = edited(objects, CSV, WIDGET, {"spec": {"install": {"spec": declared}}}, "demo")
    objects = edited(objects, CSV, WIDGET, None, "demo") if source_is_gone else objects
    objects = [*objects, namespace("team-b"), *copied_to("team-b"), *extras]
    dropped = data.draw(st.sets(st.sampled_from([item.uid for item in objects if "Role" in item.kind]), max_size=3))
    derived = {item.uid for item in state(NARROWED) if item.name == ROLE and not item.namespace}
    derived |= {item.uid for item in (*copied_to("team-b"), find(objects, CSV, WIDGET, "team-a"))}
    deletions = plan_repair(World(item for item in objects if item.uid not in dropped), None, "demo").deletions
    assert {item.uid for item in deletions} <= derived
    assert wanted == [""] or (CSV, "team-b") in [(item.kind, item.namespace) for item in deletions]


JOBS = {
    "describe": lambda world: description_lines(judge_group(world, None, "demo")),
    "repair": lambda world: plan_repair(world, None, "demo"),
    "set-targets": lambda world: diff_targets(world, TargetOptions(names=["team-a"]), only_group(world), "demo"),
}


def only_group(world):
    return world.list(OPERATOR_GROUP, "demo").first.name or None


@pytest.mark.parametrize("recording", VERDICTS)
def test_damaged_objects_never_make_a_judge_raise(recording):
    group = next(
        (item for item in state(recording) if item.kind == "OperatorGroup" and item.namespace == "demo"), Obj()
    )
    finished = set()
    for seed in range(15):
        world = World(objects := damaged(state(recording), seed))
        report = check(objects, deep=bool(seed % 2))
        assert json.dumps(report.to_dict()) and check_lines(report)
        list(actors_on(world, "team-a"))
        change = GroupChange(name="group", namespace="demo", engine="olm", group=group)
        change.due_write(world, change.assess(world, 0))
        for name, job in JOBS.items():
            with contextlib.suppress(Error):  # a refusal is a fair answer to a damaged object
                job(world)
                finished.add(name)
    assert finished == set(JOBS) - (set() if group else {"set-targets"})
