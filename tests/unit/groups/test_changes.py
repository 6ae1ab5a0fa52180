"""What set-targets foresees and refuses, and when a wait is over."""

import pytest

from kubectl_plugins import Error
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.groups.change import GroupChange
from kubectl_plugins.engines.olm.groups.set_targets import TargetOptions, diff_targets
from kubectl_plugins.model.finding import State
from tests.support.groups import (
    CSV,
    GLOBAL,
    LISTED,
    NARROWED,
    ROLE,
    WIDGET,
    find,
    state,
    targeting,
    variant,
)
from tests.support.olm import edited
from tests.support.recordings import World, load, states

listed, everywhere = state(LISTED), state(GLOBAL)


def diff(objects, hidden=None, **options):
    return diff_targets(
        World(objects, hidden), TargetOptions(**options or {"watch_all_namespaces": True}), None, "demo"
    )


def test_the_diff_of_narrowing():
    found = diff(everywhere, names=["late"])
    assert (found.gained, found.lost) == ([], ["default", "demo", "olm", "operators"])
    assert (found.restarts, found.promoted, found.objections) == ([WIDGET], [WIDGET], [])


def test_a_patch_replaces_the_old_way_of_choosing():
    selecting = state("drift-selector-new-namespace")
    assert diff(selecting, names=["team-a"]).patch == {"spec": {"selector": None, "targetNamespaces": ["team-a"]}}
    assert diff(selecting).patch == {"spec": {"selector": None}}
    assert diff(selecting, selector="a=b").patch == {"spec": {"selector": {"matchLabels": {"team": None, "a": "b"}}}}
    for same in ({"add": ["team-b"]}, {"remove": ["team-a"]}, {"names": ["team-b"]}):
        assert diff(listed, **same).patch == {}


single_only = edited(
    listed, CSV, WIDGET, {"spec": {"installModes": [{"type": "SingleNamespace", "supported": True}]}}, "demo"
)


def rival(objects, **spec):
    group = find(objects, "OperatorGroup", "group", "demo")
    return [*objects, variant(group, {"spec": spec, "status": {"namespaces": ["olm"]}}, namespace="default")]


@pytest.mark.parametrize(
    ("objects", "options", "codes"),
    [
        (listed, {"add": ["taem-a"]}, ["TargetNamespaceMissing"]),
        (listed, {"selector": "team=nobody"}, ["NoTargetNamespaces"]),
        (single_only, {}, ["UnsupportedInstallMode"]),
        (rival(listed, targetNamespaces=["olm"]), {"add": ["olm"]}, ["APIConflict"]),
        (rival(listed, targetNamespaces=["olm"]), {"add": ["default"]}, ["APIConflict"]),
        (rival(listed, targetNamespaces=["olm"]), {}, ["APIConflict"]),
        (rival(listed, targetNamespaces=["team-a"]), {"add": ["team-a"]}, ["APIConflict"]),
        (rival(listed, targetNamespaces=["olm"]), {"add": ["team-a"]}, []),
        (targeting(listed, ["team-b", "x", "y"]), {"remove": ["x"]}, []),
        (state("stuck-unsupported-install-mode"), {}, []),
        (state("stuck-unsupported-install-mode"), {"names": ["olm", "default"]}, []),
        (state("drift-selector-matches-nothing"), {"names": ["demo"]}, []),
    ],
)
def test_only_new_harm_is_an_objection(objects, options, codes):
    assert [finding.code for finding in diff(objects, **options).objections] == codes


def test_not_seeing_the_members_is_an_objection():
    assert [f.code for f in diff(listed, {CSV: Gap.FORBIDDEN}, add=["team-a"]).objections] == ["CannotCheck"]


def test_unseen_namespaces_do_not_pass_for_none():
    hidden = {"Namespace": Gap.FORBIDDEN}
    assert (diff(everywhere, hidden, names=["late"]).gained, diff(listed, hidden).lost) == ([], [])
    with pytest.raises(Error, match="which namespaces the selector matches"):
        diff(listed, hidden, selector="a=b")


@pytest.mark.parametrize(
    ("recording", "options", "words"),
    [
        (LISTED, {"remove": ["team-b"]}, "last target"),
        (LISTED, {"selector": " "}, "empty selector"),
        (LISTED, {"selector": "a b"}, "not a selector term"),
        (LISTED, {"add": ["Team_A"]}, "cannot be the name"),
        (LISTED, {"add": ["a"], "remove": ["a"]}, "both added and removed"),
        (GLOBAL, {"add": ["late"]}, "targets all namespaces"),
        (GLOBAL, {"remove": ["late"]}, "targets all namespaces"),
        ("drift-selector-new-namespace", {"add": ["demo"]}, "by a selector"),
        ("stuck-two-operator-groups", {}, "has 2 OperatorGroups"),
        ("drift-group-deleted", {}, "has no OperatorGroup"),
    ],
)
def test_what_force_cannot_override(recording, options, words):
    with pytest.raises(Error, match=words):
        diff(state(recording), **options)


def settling(objects, group):
    change = GroupChange(name="group", namespace="demo", engine="olm", group=group)
    return change.conclude(change.assess(World(objects), 0))


@pytest.mark.parametrize("recording", [LISTED, "drift-global-narrowed-then-repaired"])
def test_a_wait_is_ready_only_when_everything_matches(recording):
    seen = set()
    for _, objects in states(load(recording)):
        group = next((i for i in objects if (i.kind, i.namespace) == ("OperatorGroup", "demo")), None)
        if not (group and group.number("metadata.generation") > 1):
            continue
        verdict, targets = settling(objects, group).state, set(group["spec"]["targetNamespaces"])
        seen.add(verdict)
        if verdict is State.READY:
            for kind in (CSV, "Role", "RoleBinding"):
                assert {i.namespace for i in objects if i.kind == kind and "olm.copiedFrom" in i.labels} == targets
            running = [i for i in objects if i.kind == "Pod" and not i.deleting and i.at("status.phase") == "Running"]
            assert {pod.annotations["olm.targetNamespaces"] for pod in running} == {",".join(sorted(targets))}
            assert not any(item.name == ROLE and not item.namespace for item in objects)
    assert verdict is State.READY and State.PROGRESSING in seen
    assert (State.STUCK in seen) == (recording != LISTED)


def test_a_wait_is_for_our_change_only():
    ours = find(listed, "OperatorGroup", "group", "demo")
    assert settling(listed, variant(ours, {})).cause.code == "Deleted"
    assert settling(targeting(listed, ["demo"]), ours).cause.code == "Superseded"


def test_a_step_that_waiting_cannot_finish_is_not_ticked():
    objects = state(NARROWED)
    report = settling(objects, find(objects, "OperatorGroup", "group", "demo"))
    assert [(c.object.kind, c.state) for c in report.components[-2:]] == [("Copies", "Ready"), ("Permissions", "Stuck")]
    assert (report.state, report.cause.code) == (State.STUCK, "LeftoverClusterAccess")
