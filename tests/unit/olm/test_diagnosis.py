"""Causes that no recording has: a recorded state, with the one status changed that OLM's source says it would write."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_plugins import Error
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.api.kinds import CSV, SUBSCRIPTION
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.install.plan import plan_install
from kubectl_plugins.engines.olm.uninstall.plan import plan_uninstall
from kubectl_plugins.health.assessment import Detail
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import Update
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.safety.gate import clear
from tests.support.damage import damaged
from tests.support.olm import EXPECTED, edited, world
from tests.support.recordings import final_state, load

NOW = Obj(at="2026-12-25T12:00:00Z").time("at")
HEALTHY, UNRESOLVED = final_state(load("install-succeeds")), final_state(load("stuck-wrong-channel"))
POD = next(item.name for item in HEALTHY if item.kind == "Pod")
PLAN = next(item.name for item in HEALTHY if item.kind == "InstallPlan")


def judge(objects, hidden=None, name="widget", **options):
    search = Search(name=name, namespace="demo", engine="olm", **options)
    return world(objects, hidden).gather(lambda snapshot: search.one(snapshot, NOW))


def verdict(objects, hidden=None):
    report = judge(objects, hidden)
    return str(report.state), *(finding.code for finding in report.findings)


def condition(type_, reason, message="", status="True"):
    return {"type": type_, "status": status, "reason": reason, "message": message}


LONE_CSV = Obj(apiVersion=CSV.api_version, kind=CSV.name, metadata={"name": "w.v0", "namespace": "demo"})


def unresolved(*conditions):
    return edited(UNRESOLVED, "Subscription", "widget", {"status": {"conditions": list(conditions)}})


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("no operators found in package widget in the catalog referenced by subscription widget", "PackageNotFound"),
        ("no operators found from catalog example in namespace olm referenced by subscription widget", "ResolutionNotRetried"),
        ("clusterserviceversion w.v0 exists and is not referenced by a subscription", "OrphanedCSV"),
        ("subscription widget exists, subscription w2 exists, a/w.v1 and b/w.v2 originate from package widget", "DuplicateSubscription"),
        ("subscription widget exists, subscription b exists, a/w.v1 and a/b.v1 provide Widget (example.com/v1)", "APIConflict"),
        ("bundle widget.v1.0.0 requires an operator with package: cog and with version in range: >2, subscription widget exists", "DependencyNotFound"),
        ("subscription widget exists, bundle widget.v1.0.0 is deprecated", "ResolutionFailed"),
        ("subscription other exists, subscription other requires something", "BlockedByNeighbour"),
        ("words that a later OLM might write", "ResolutionFailed"),
    ],
)  # fmt: skip
def test_unsatisfiable_constraints(message, code):
    report = judge([*unresolved(condition("ResolutionFailed", "ConstraintsNotSatisfiable", message)), LONE_CSV])
    assert (report.state, report.cause.code, report.cause.evidence) == ("Stuck", code, message)


@pytest.mark.parametrize(
    ("type_", "reason", "message", "expected"),
    [
        ("ResolutionFailed", "ErrorPreventedResolution", "no channel heads (entries not replaced)", ("Stuck", "BrokenUpgradeGraph")),
        ("ResolutionFailed", "ErrorPreventedResolution", "failed to populate resolver cache from source example/olm: rpc error", ("Stuck", "ResolutionNotRetried")),
        ("ResolutionFailed", "ErrorPreventedResolution", "error using catalogsource olm/example: rpc error", ("Stuck", "ResolutionNotRetried")),
        ("ResolutionFailed", "SomethingNew", "", ("Stuck", "ResolutionFailed")),
        ("BundleUnpacking", "UnpackingInProgress", "", ("Progressing",)),
        ("BundleUnpackFailed", "ErrorPreventedUnpacking", "no csv in bundle", ("Failed", "BundleUnusable")),
        ("BundleUnpackFailed", "EnsureInstallPlanFailed", "etcd is full", ("Stuck", "InstallPlanRetrying")),
        ("CatalogSourcesUnhealthy", "CatalogSourcesAdded", "", ("Progressing",)),
    ],
)  # fmt: skip
def test_subscription_conditions(type_, reason, message, expected):
    assert verdict(unresolved(condition(type_, reason, message))) == expected


@pytest.mark.parametrize(
    ("is_retrying", "expected"), [(True, ("Progressing",)), (False, ("Stuck", "BundleUnpackFailed"))]
)
def test_an_unpack_failure_is_stale_while_olm_runs_another_job(is_retrying, expected):
    labels = {"operatorframework.io/bundle-unpack-ref": "abc"}
    job = Obj(apiVersion="batch/v1", kind="Job", metadata={"name": "abc", "namespace": "olm", "labels": labels})
    conditions = [condition("BundleUnpackFailed", "BundleUnpackFailed", "DeadlineExceeded")]
    conditions += [condition("BundleUnpacking", "UnpackingInProgress", "")] * is_retrying
    assert verdict([*unresolved(*conditions), job]) == expected


def test_a_failure_about_an_earlier_channel_is_stale():
    assert verdict(edited(UNRESOLVED, "Subscription", "widget", {"spec": {"channel": "stable"}})) == ("Progressing",)


def test_a_catalog_that_gets_no_pod():
    status = {"connectionState": None, "reason": "RegistryServerError", "message": 'pods "x" violates PodSecurity'}
    report = judge(edited(unresolved(), "CatalogSource", "example", {"status": status}))
    assert report.cause.code == "CatalogUnreachable" and "securityContextConfig" in report.cause.fix


@pytest.mark.parametrize(
    "patch",
    [
        {"metadata": {"annotations": {"operatorframework.io/bundle-unpack-timeout": "10"}}},
        {"spec": {"targetNamespaces": ["demo", ""]}},
        {"spec": {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}},
    ],
)
def test_a_group_that_olm_silently_cannot_read(patch):
    assert verdict(edited(unresolved(), "OperatorGroup", "group", patch)) == ("Stuck", "InvalidOperatorGroup")


@pytest.mark.parametrize(
    ("phase", "reason", "expected"),
    [
        ("Failed", "InvalidInstallModes", ("Failed", "InvalidCSV")),
        ("Failed", "InvalidInstallStrategy", ("Failed", "InvalidCSV")),
        ("Failed", "InvalidWebhookDescription", ("Failed", "InvalidCSV")),
        ("Failed", "InstallComponentFailedNoRetry", ("Failed", "InstallComponentForbidden")),
        ("Failed", "InstallComponentFailed", ("Stuck", "InstallComponentFailed")),
        ("Failed", "CannotModifyStaticOperatorGroupProvidedAPIs", ("Stuck", "StaticProvidedAPIs")),
        ("Failed", "OwnerConflict", ("Stuck", "OwnerConflict")),
        ("Failed", "TooManyOperatorGroups", ("Stuck", "TooManyOperatorGroups")),
        ("Failed", "InstallCheckFailed", ("Stuck", "CSVUnhealthy")),
        ("Failed", "ComponentUnhealthy", ("Stuck", "CSVUnhealthy")),
        ("Failed", "APIServiceInstallFailed", ("Stuck", "CSVUnhealthy")),
        ("Pending", "OperatorConditionNotUpgradeable", ("Stuck", "NotUpgradeable")),
        ("Pending", "NeedsReinstall", ("Progressing",)),
        ("Pending", "NeedsCertRotation", ("Progressing",)),
        ("Installing", "InstallSucceeded", ("Progressing",)),
        ("Replacing", "BeingReplaced", ("Progressing",)),
    ],
)
def test_csv_phases(phase, reason, expected):
    status = {"phase": phase, "reason": reason}
    assert verdict(edited(HEALTHY, "ClusterServiceVersion", "widget.v1.0.0", {"status": status})) == expected


def test_an_unknown_phase_is_quoted_and_never_healthy():
    status = {"phase": "Pondering", "reason": "Novel", "message": "its very words"}
    cause = judge(edited(HEALTHY, "ClusterServiceVersion", "widget.v1.0.0", {"status": status})).cause
    assert (cause.message, cause.evidence) == ("CSV widget.v1.0.0 is Pondering: Novel", "its very words")


def test_a_failure_that_goes_round_through_pending_stays_the_cause():
    round_ = [{"phase": "Failed", "reason": "OwnerConflict"}, {"phase": "Pending", "reason": "NeedsReinstall"}]
    for history, expected in ((round_, ("Progressing",)), (round_ * 2, ("Stuck", "OwnerConflict"))):
        status = {"phase": "Pending", "reason": "NeedsReinstall", "conditions": history}
        assert verdict(edited(HEALTHY, "ClusterServiceVersion", "widget.v1.0.0", {"status": status})) == expected


@pytest.mark.parametrize(
    ("phase", "lookup", "expected"),
    [
        ("Installing", condition("BundleLookupPending", "JobIncomplete"), ("Progressing",)),
        ("Installing", condition("BundleLookupPending", "JobIncomplete", "Reason: ErrImagePull"), ("Stuck", "BundlePullFailed")),
        ("Failed", condition("BundleLookupFailed", "DeadlineExceeded", "Job was active too long"), ("Failed", "InstallPlanFailed")),
    ],
)  # fmt: skip
def test_an_older_olm_unpacks_inside_the_plan(phase, lookup, expected):
    status = {"phase": phase, "conditions": None, "plan": None, "bundleLookups": [{"conditions": [lookup]}]}
    objects = edited(HEALTHY, "InstallPlan", PLAN, {"status": status})
    objects = edited(objects, "Subscription", "widget", {"status": {"installedCSV": None}})
    assert verdict(edited(objects, "ClusterServiceVersion", "widget.v1.0.0", None)) == expected


def test_requirements_count_only_once_the_plan_has_ended():
    unmet = [
        {
            "kind": "CustomResourceDefinition",
            "name": "cogs.example.com",
            "status": "NotPresent",
            "message": "CRD is not present",
        }
    ]
    status = {"phase": "Pending", "reason": "RequirementsNotMet", "requirementStatus": unmet}
    objects = edited(HEALTHY, "ClusterServiceVersion", "widget.v1.0.0", {"status": status})
    assert (judge(objects).cause.code, judge(objects).cause.evidence) == (
        "RequirementsNotMet",
        "CustomResourceDefinition cogs.example.com: CRD is not present",
    )
    assert verdict(edited(objects, "InstallPlan", PLAN, {"status": {"phase": "Installing"}})) == ("Progressing",)


def test_a_channel_that_lacks_the_installed_version_is_pointed_out():
    objects = edited(HEALTHY, "Subscription", "widget", {"spec": {"name": "lever", "channel": "fast"}})
    report = judge(objects, waiting=True)
    assert (report.state, report.cause.code, report.target_version) == ("Progressing", "NotInChannel", "2.0.0")


def test_a_pruned_plan_is_no_fault():
    assert verdict(edited(HEALTHY, "InstallPlan", PLAN, None)) == ("Ready",)


def container(**status):
    return edited(HEALTHY, "Pod", POD, {"status": {"containerStatuses": [{"name": "manager", **status}]}})


def restarted(at):
    return container(
        ready=True, restartCount=4, state={"running": {"startedAt": at}}, lastState={"terminated": {"exitCode": 1}}
    )


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (container(state={"waiting": {"reason": "InvalidImageName"}}), ("Stuck", "ImagePullFailed")),
        (container(state={"terminated": {"exitCode": 137, "reason": "OOMKilled"}}), ("Stuck", "OutOfMemory")),
        (container(state={"waiting": {"reason": "CreateContainerConfigError", "message": 'configmap "x" not found'}}), ("Stuck", "MissingSecretOrConfigMap")),
        (container(state={"waiting": {"reason": "CreateContainerConfigError", "message": "couldn't find key k in Secret demo/s"}}), ("Stuck", "MissingSecretOrConfigMap")),
        (container(state={"waiting": {"reason": "SomethingNew"}}), ("Stuck", "ContainerCannotStart")),
        (restarted("2026-12-25T11:59:57Z"), ("Stuck", "CrashLoop")),
        (restarted("2026-12-25T11:58:00Z"), ("Ready", "CrashLoop")),
        (restarted("2026-12-24T12:00:00Z"), ("Ready",)),
        (edited(HEALTHY, "Pod", POD, {"status": {"conditions": []}}), ("Progressing",)),
        (edited(HEALTHY, "Deployment", "widget", {"spec": {"replicas": 0}}), ("Stuck", "ScaledToZero")),
        (edited(HEALTHY, "Deployment", "widget", {"metadata": {"generation": 9}}), ("Progressing",)),
        (edited(HEALTHY, "Deployment", "widget", None), ("Progressing",)),
        (edited(HEALTHY, "Deployment", "widget", {"status": {"availableReplicas": 0, "conditions": [condition("Progressing", "ProgressDeadlineExceeded", status="False")]}}), ("Stuck", "RolloutStalled")),
        (edited(HEALTHY, "CustomResourceDefinition", "widgets.example.com", {"status": {"conditions": [condition("NamesAccepted", "Conflict", status="False")]}}), ("Stuck", "CRDNotEstablished")),
    ],
)  # fmt: skip
def test_a_succeeded_csv_does_not_vouch_for_its_workload(objects, expected):
    assert verdict(objects) == expected


def test_a_volume_that_cannot_be_mounted_shows_only_in_an_event():
    event = Obj(apiVersion="v1", kind="Event", type="Warning", reason="FailedMount", count=3)
    event |= {"metadata": {"name": "e", "namespace": "demo"}, "involvedObject": {"kind": "Pod", "name": POD}}
    event["message"] = 'MountVolume.SetUp failed for volume "tls" : secret "webhook-tls" not found'
    pending = {"status": {"phase": "Pending", "conditions": [], "containerStatuses": []}}
    report = judge([*edited(HEALTHY, "Pod", POD, pending), event])
    assert (report.cause.code, report.cause.retried) == ("MissingSecretOrConfigMap", True)
    assert [event.count for component in report.components for event in component.events] == [3]


def test_permissions_in_the_targets_count_however_they_are_granted():
    objects = final_state(load("group-expands-then-contracts"))
    stripped = [item for item in objects if (item.kind, item.namespace) != ("RoleBinding", "team-b")]
    assert verdict(stripped) == ("Stuck", "MissingTargetAccess")
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "all"}}
    role = Obj(rbac, kind="ClusterRole", rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
    binding = Obj(rbac, kind="ClusterRoleBinding", roleRef={"kind": "ClusterRole", "name": "all"})
    binding["subjects"] = [{"kind": "Group", "name": "system:serviceaccounts:demo"}]
    assert verdict([*stripped, role, binding]) == ("Ready",)
    assert verdict(objects, {"RoleBinding": Gap.FORBIDDEN}) == ("Unknown", "NotVisible")


def test_a_selector_that_olm_lags_behind_is_not_ready():
    assert verdict(final_state(load("drift-selector-new-namespace"))) == ("Progressing", "TargetsOutOfDate")


@pytest.mark.parametrize("kind", ["ClusterServiceVersion", "Deployment", "OperatorGroup"])
def test_what_the_verdict_depends_on_is_never_assumed(kind):
    report = judge(HEALTHY, {kind: Gap.FORBIDDEN})
    assert (report.state, [gap.kind for gap in report.not_checked if gap.reason != "Skipped"]) == ("Unknown", [kind])


def test_with_no_package_server_a_wait_needs_calm_before_it_is_ready():
    hidden = {"PackageManifest": Gap.UNAVAILABLE}
    assert judge(HEALTHY, hidden, waiting=True).state == "Ready"
    fresh = edited(
        HEALTHY, "ClusterServiceVersion", "widget.v1.0.0", {"status": {"lastTransitionTime": "2026-12-25T11:59:58Z"}}
    )
    assert judge(fresh, hidden, waiting=True).state == "Progressing"


@settings(max_examples=250)
@given(st.sampled_from(sorted(name for name, entry in EXPECTED.items() if "status" in entry)), st.integers())
def test_nothing_raises_on_missing_null_or_unknown_fields(name, seed):
    expected = EXPECTED[name]["status"]
    who = {"name": expected["name"], "namespace": expected["namespace"]}
    snapshot = world(damaged(final_state(load(name)), seed))
    for search in (
        Search(**who, engine="olm", detail=Detail.EVERYTHING, waiting=True),
        Search(name="", namespace="", engine="olm"),
    ):
        assert json.dumps([report.to_dict() for report in search.find(snapshot, NOW)])
    for job in (
        lambda: plan_install(
            snapshot, OlmOptions(package=who["name"], namespace=who["namespace"], version="1.0.0"), NOW
        ),
        lambda: plan_uninstall(snapshot, UninstallOptions(**who, delete_operands=True, delete_crds=True)),
    ):
        try:
            job()
        except Error as refusal:
            assert refusal.message


@pytest.mark.parametrize("config", [None, {"env": [{"name": "LICENCE", "value": "only here"}]}])
def test_a_subscription_with_settings_is_not_deleted_by_a_pasted_fix(config):
    objects = edited(
        [each for each in HEALTHY if each.kind != CSV.name], "Subscription", "widget", {"spec": {"config": config}}
    )
    cause = judge(objects).cause
    assert (cause.code, "delete" in cause.fix, "spec.config" in cause.advice) == (
        "CSVMissing",
        not config,
        bool(config),
    )


@pytest.mark.parametrize(("env", "is_saved"), [([], True), ([{"name": "LICENCE", "value": "only here"}], False)])
def test_settings_that_a_write_takes_from_a_subscription_are_saved(env, is_saved):
    settings = {"spec": {"config": {"env": [{"name": "LICENCE", "value": "only here"}]}}}
    objects = edited(HEALTHY, "Subscription", "widget", settings)
    live = next(each for each in objects if each.kind == "Subscription")
    after = Obj(apply_merge_patch(live, {"spec": {"channel": "other", "config": {"env": env}}}))
    plan = Plan(steps=(), effects=[Update(SUBSCRIPTION, live, after)])
    assert bool(world(objects).gather(lambda snapshot: clear(snapshot, plan, Consent())).plan.saved) == is_saved
