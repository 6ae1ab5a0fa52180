"""The judge, on states that the real OLM produced, and on edits of them for each other kind of drift."""

import json

import pytest

from kubectl_plugins import check_groups, describe_group
from kubectl_plugins.cluster.dumps import Dump
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.engines.olm.groups.check import judge_group
from kubectl_plugins.engines.olm.groups.describe import actors_on
from kubectl_plugins.engines.olm.groups.repair import plan_repair
from kubectl_plugins.terminal.groups.describe import description_lines
from tests.support.groups import (
    CSV,
    GLOBAL,
    LISTED,
    NARROWED,
    ROLE,
    VERDICTS,
    WIDGET,
    check,
    copied_to,
    deletions,
    find,
    group_edit,
    namespace,
    repairing,
    state,
    targeting,
    variant,
)
from tests.support.olm import edited
from tests.support.recordings import World

PROMOTIONS = [("ClusterRoleBinding", ""), ("ClusterRole", "")]
SECRETS = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
STRANGER = {"subjects": [{"kind": "User", "name": "stranger"}]}
GOING = {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}


@pytest.mark.parametrize("recording", VERDICTS)
def test_recorded_verdict(recording, tmp_path):
    report = check(state(recording))
    assert sorted(finding.code for finding in report.findings) == sorted(VERDICTS[recording])
    assert report.ok == (not VERDICTS[recording])
    (tmp_path / "dump.json").write_text(json.dumps(state(recording)))
    dumped = check_groups(Dump([str(tmp_path / "dump.json")]), all_namespaces=True)
    assert {finding.code for finding in dumped.findings} - {"MissingTargetAccess"} == set(VERDICTS[recording]) - {
        "MissingTargetAccess"  # that recording has no ClusterRoleBinding, so its dump can't show that there is none
    }
    assert dumped.ok == report.ok


def with_rule(objects, kind, place):
    return edited(objects, kind, ROLE, {"rules": [*find(objects, kind, ROLE, place)["rules"], SECRETS]}, place)


def without_copies(objects):
    return [item for item in objects if not (item.kind == CSV and "olm.copiedFrom" in item.labels)]


def csv_edit(objects, patch):
    return edited(objects, CSV, WIDGET, patch, "demo")


def namesake_in(objects, place):
    labels = {"olm.copiedFrom": "elsewhere"}
    return edited(objects, CSV, WIDGET, {"metadata": {"labels": labels}}, place)


OLD = {"metadata": {"annotations": {"olm.targetNamespaces": "team-a"}}}
listed, everywhere, narrowed = state(LISTED), state(GLOBAL), state(NARROWED)
DRIFT = {
    "status lags": (group_edit(listed, {"spec": {"targetNamespaces": ["team-a"]}}), {"TargetsOutOfDate": True}, []),
    "empty entry": (group_edit(listed, {"spec": {"targetNamespaces": [""]}}), {"InvalidOperatorGroup": False}, []),
    "bad selector": (
        group_edit(listed, {"spec": {"selector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}}),
        {"InvalidOperatorGroup": False},
        [],
    ),
    "no account": (
        group_edit(
            listed,
            {
                "spec": {"serviceAccountName": "x", "targetNamespaces": ["team-a"]},
                "status": {"conditions": [{"type": "OperatorGroupServiceAccount", "status": "True"}]},
            },
        ),
        {"GroupServiceAccountMissing": False},
        [],
    ),
    "annotation lags": (csv_edit(listed, OLD), {"MemberOutOfDate": True}, []),
    "pods lag": (edited(listed, "Deployment", "widget", {"spec": {"template": OLD}}), {"MemberOutOfDate": True}, []),
    "cause is gone": (
        csv_edit(listed, {"status": {"phase": "Failed", "reason": "TooManyOperatorGroups"}}),
        {"MemberOutOfDate": True},
        [],
    ),
    "static APIs": (
        group_edit(listed, {"spec": {"staticProvidedAPIs": True}, "metadata": {"annotations": None}}),
        {"StaticProvidedAPIs": False},
        [],
    ),
    "static APIs that fit": (group_edit(listed, {"spec": {"staticProvidedAPIs": True}}), {}, []),
    "mode twice": (
        csv_edit(listed, {"spec": {"installModes": [{"type": "SingleNamespace", "supported": True}] * 2}}),
        {"InvalidCSV": False},
        [],
    ),
    "copy missing": (without_copies(listed), {"CopyMissing": True}, []),
    "global copy missing": (without_copies(everywhere), {"CopyMissing": True}, []),
    "copies disabled": (
        edited(without_copies(everywhere), "OLMConfig", "cluster", {"spec": {"features": {"disableCopiedCSVs": True}}}),
        {},
        [],
    ),
    "disabling spares lists": (
        edited(without_copies(listed), "OLMConfig", "cluster", {"spec": {"features": {"disableCopiedCSVs": True}}}),
        {"CopyMissing": True},
        [],
    ),
    "name taken": (namesake_in(listed, "team-b"), {"CopyBlocked": False, "StaleCopy": True}, []),
    "former target": (
        [*listed, *copied_to("team-a")],
        {"StaleCopy": True, "StaleTargetAccess": True},
        [("RoleBinding", "team-a"), ("Role", "team-a"), (CSV, "team-a")],
    ),
    "ownerless Role": (
        [*listed, variant(find(copied_to("team-a"), "Role", ROLE, "team-a"), {}, ownerReferences=None)],
        {"StaleTargetAccess": False},
        [("Role", "team-a")],
    ),
    "Role cloned by hand": ([*listed, variant(find(listed, "Role", ROLE, "team-b"), {}, namespace="team-a")], {}, []),
    "source gone": (
        csv_edit(listed, None),
        {"StaleCopy": True, "StaleTargetAccess": True},
        [("RoleBinding", "team-b"), ("Role", "team-b"), (CSV, "team-b")],
    ),
    "former target is going": (edited([*listed, *copied_to("team-a")], "Namespace", "team-a", GOING), {}, []),
    "target is going": (edited([i for i in listed if i.namespace != "team-b"], "Namespace", "team-b", GOING), {}, []),
    "home is going": (edited(narrowed, "Namespace", "demo", GOING), {}, []),
    "Role missing": (edited(listed, "Role", ROLE, None, "team-b"), {"MissingTargetAccess": True}, []),
    "permissions by other means": (
        [
            *edited(listed, "Role", ROLE, None, "team-b"),
            variant(find(narrowed, "ClusterRole", ROLE), {}, name="admins", labels=None),
            variant(find(narrowed, "ClusterRoleBinding", ROLE), {"roleRef": {"name": "admins"}}, name="a", labels=None),
        ],
        {},
        [],
    ),
    "binding edited": (
        edited(listed, "RoleBinding", ROLE, STRANGER, "team-b"),
        {"MissingTargetAccess": False},
        [("RoleBinding", "team-b")],
    ),
    "extra rule": (with_rule(listed, "Role", "team-b"), {"EditedAccess": False}, []),
    "promotion has an extra rule": (with_rule(everywhere, "ClusterRole", ""), {"EditedAccess": False}, []),
    "promotion cut down": (
        edited(everywhere, "ClusterRole", ROLE, {"rules": [SECRETS]}),
        {"MissingTargetAccess": False},
        [("ClusterRole", "")],
    ),
    "promotion's name taken": (
        edited(everywhere, "ClusterRoleBinding", ROLE, STRANGER | {"metadata": {"labels": None}}),
        {"MissingTargetAccess": False},
        [],
    ),
    "source Role gone": (edited(listed, "Role", ROLE, None, "demo"), {"RequirementsNotMet": False}, []),
    "no group for a Subscription": (state("stuck-no-operator-group"), {"NoOperatorGroup": False}, []),
    "narrowed": (narrowed, {"LeftoverClusterAccess": False}, PROMOTIONS),
    "half deleted": (
        edited([*narrowed, *copied_to("team-a")[1:]], "ClusterRoleBinding", ROLE, None),
        {"LeftoverClusterAccess": False},
        PROMOTIONS[1:],
    ),
    "promoted role is shared": (
        [*narrowed, variant(find(narrowed, "ClusterRoleBinding", ROLE), STRANGER, name="theirs", labels=None)],
        {"LeftoverClusterAccess": False},
        PROMOTIONS[:1],
    ),
}


@pytest.mark.parametrize("case", DRIFT)
def test_drift(case):
    objects, expected, deleted = DRIFT[case]
    assert repairing(objects) == expected
    assert deletions(objects) == deleted


@pytest.mark.parametrize(
    "objects",
    [
        group_edit(narrowed, {"status": {"namespaces": [""]}}),
        edited(narrowed, "Deployment", "widget", {"spec": {"template": {"metadata": {"annotations": None}}}}),
        edited(narrowed, "Deployment", "widget", {"status": {"replicas": 2}}),
        csv_edit(narrowed, {"spec": {"installModes": [{"type": "AllNamespaces", "supported": True}]}}),
        targeting(narrowed, ["team-a", "typo"]),
        namesake_in(narrowed, "team-a"),
        edited(narrowed, "Role", ROLE, None, "demo"),
        edited(narrowed, "RoleBinding", ROLE, None, "demo"),
        with_rule(narrowed, "ClusterRole", ""),
    ],
)
def test_cluster_wide_permissions_stay_while_nothing_would_replace_them(objects):
    plan = plan_repair(World(objects), None, "demo")
    assert "LeftoverClusterAccess" in [finding.code for finding in plan.left]
    assert not plan.deletions


def test_harmless_leftovers_are_only_mentioned():
    widened = [*everywhere, namespace("team-b"), *copied_to("team-b")]
    assert [finding.code for finding in check(widened).findings] == ["RedundantTargetAccess"]
    role = next(item for item in listed if item.name.startswith("olm.og.group.admin"))
    for unused in (
        variant(role, {}, name="olm.og.x", labels={"olm.owner": "x"}),
        variant(role, {}, name="group-admin"),
    ):
        report = check([*listed, unused])
        assert ([finding.object.name for finding in report.findings], report.ok) == ([unused.name], True)


def test_only_a_deep_check_compares_bodies():
    objects = edited(listed, CSV, WIDGET, {"spec": {"description": "edited"}}, "team-b")
    assert (repairing(objects), repairing(objects, deep=True)) == ({}, {"OutdatedCopy": True})
    assert repairing(listed, deep=True) == {}


@pytest.mark.parametrize("kind", ["Namespace", CSV, "Deployment", "Role", "RoleBinding", "ClusterRole"])
def test_what_is_unseen_is_neither_absent_nor_fine(kind):
    report = check(listed, {kind: Gap.FORBIDDEN})
    assert (report.findings, report.ok, {gap.kind for gap in report.not_checked}) == ((), False, {kind})


def test_an_olm_too_old_for_a_config_copies():
    report = check(without_copies(everywhere), {"OLMConfig": Gap.NOT_SERVED})
    assert ([finding.code for finding in report.findings], report.not_checked) == (["CopyMissing"], ())
    assert not check(without_copies(everywhere), {"OLMConfig": Gap.FORBIDDEN}).findings


def test_description_of_two_thousand_targets_has_counts_then_exceptions():
    names = [f"t{number:04}" for number in range(2000)]
    made = [item for name in names[:-1] for item in copied_to(name)]
    objects = targeting([*(i for i in listed if i.namespace != "team-b"), *map(namespace, names), *made], names)
    report = judge_group(IndexedWorld(objects), None, "demo")
    lines = description_lines(report)
    assert len(lines) < 40 and max(map(len, lines)) < 200
    assert "  2000 of 2001 namespaces are as they should be." in lines
    (exception,) = (" ".join(line.split()) for line in lines if line.startswith("  t1"))
    assert exception == "t1999 copy missing, access missing"
    assert len(report.to_dict()["members"][0]["namespaces"]) == 2001


class IndexedWorld(World):
    def _answer(self, query):
        whole = Query(query.kind)
        return super()._answer(query) if query == whole else self.read(whole).narrowed(query)


def test_a_dump_needs_no_namespace(tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps(narrowed))
    report = describe_group(Dump([str(tmp_path / "dump.json")]))
    assert (report.namespace, report.name, report.members[0].cluster_wide_access) == ("demo", "group", "leftover")


@pytest.mark.parametrize(
    ("recording", "place", "expected"),
    [
        (LISTED, "team-b", [("list", "granted")]),
        (LISTED, "team-a", []),
        (LISTED, "demo", []),
        (GLOBAL, "late", [("all", "granted")]),
        (NARROWED, "default", [("leftover RBAC", "leftover")]),
        ("drift-selector-new-namespace", "team-b", [("selector", "missing")]),
        ("drift-selector-matches-nothing", "team-a", [("old targets", "leftover")]),
    ],
)
def test_who_acts_on_a_namespace(recording, place, expected):
    assert [(actor.through, actor.access) for actor in actors_on(World(state(recording)), place)] == expected
