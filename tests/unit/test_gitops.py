"""Operators that Flux or Argo CD manages: their owners, those owners' states, and advice that lasts."""

from pathlib import Path

import pytest

from kubectl_plugins import export, load_dump, save_dump, status
from kubectl_plugins.actions.status.explain.target import explain
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.gitops_kinds import APPLICATION, APPLICATION_SET, HELM_RELEASE, KUSTOMIZATION
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support.masking import masked
from tests.support.gitops import (
    REPOSITORY,
    application,
    condition,
    flux_labels,
    git_repository,
    helm_release,
    helm_repository,
    kustomization,
)
from tests.support.objects import account, controls, definition, discoverable, granted, make, release_record, workload
from tests.support.programs import ROOT
from tests.support.recordings import World

WIDGET = kinds.Kind("example.com/v1", "Widget", "widgets")
TRACKED = {"argocd.argoproj.io/tracking-id": "operators:apps/Deployment:demo/widget"}
RELEASED = {"meta.helm.sh/release-name": "widget", "meta.helm.sh/release-namespace": "demo"}
BY_KUSTOMIZE, BY_HELM = flux_labels(KUSTOMIZATION, "operators"), flux_labels(HELM_RELEASE, "widget")
SELF_HEAL = {"selfHeal": True}


def operator(replicas=1, **metadata):
    deployment = workload("widget", "demo", metadata=metadata)
    deployment["spec"]["replicas"] = replicas
    deployment["spec"]["template"]["spec"]["containers"] = [{"name": "manager", "image": "widget:1.2.3"}]
    deployment["status"] = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), replicas)
    deployment["status"]["observedGeneration"] = 0
    return deployment


def cluster(deployment, *owners, tools=(APPLICATION, HELM_RELEASE, KUSTOMIZATION), hidden=None):
    running = {"phase": "Running", "conditions": [condition("Ready")]}
    pod = make(kinds.POD, "widget-1", "demo", metadata={"labels": {"app": "widget"}}, status=running)
    crds = [definition(kind, status={"conditions": [condition("Established")]}) for kind in (WIDGET, *tools)]
    parts = [deployment, pod, *granted(account(deployment), [controls(WIDGET)])] if deployment else []
    return discoverable(World([*parts, *crds, make(kinds.NAMESPACE, "demo"), *owners], hidden, now=1.9e9))


def codes(report):
    return [finding.code for finding in report.findings]


def test_the_record_that_flux_keeps_in_its_own_namespace():
    report = status(load_dump(ROOT / "tests/data/dumps/flux-storage-namespace.json"), "widget", namespace="ops")
    assert (report.state, codes(report), "helm rollback" in report.cause.fix) == ("Failed", ["ReleaseFailed"], False)


def test_the_chain_from_a_release_up_to_git():
    deployment, release = operator(labels=BY_HELM, annotations=RELEASED), helm_release("widget", "demo")
    record = release_record("widget", "flux-system", [deployment])
    world = cluster(deployment, record, release, helm_repository(), kustomization(release), git_repository())
    report = status(world, "widget").to_dict()
    assert (report["state"], report["findings"], report["appVersion"]) == ("Ready", [], "1.2.3")
    assert [(owner["kind"], owner["confirmed"], owner["repository"], owner["path"]) for owner in report["owners"]] == [
        ("HelmRelease", True, "https://charts.example.com", "widget"),
        ("Kustomization", True, REPOSITORY, "./operators"),
        ("GitRepository", True, REPOSITORY, None),
    ]
    assert [item.kind for item in export(world, "widget").objects] == ["HelmRepository", "HelmRelease"]


@pytest.mark.parametrize(
    ("metadata", "is_listed", "confirmed"),
    [
        ({"annotations": TRACKED}, True, [True]),
        ({"annotations": TRACKED}, False, [False]),
        (
            {"annotations": {key: value.replace("operators", "argocd_operators") for key, value in TRACKED.items()}},
            True,
            [True],
        ),
        ({"annotations": {key: f"{value}-parent" for key, value in TRACKED.items()}}, False, []),
        ({"labels": {"app.kubernetes.io/instance": "operators"}}, True, [True]),
        ({"labels": {"app.kubernetes.io/instance": "operators"}}, False, []),
    ],
)
def test_argos_marks_are_hints_that_its_status_confirms(metadata, is_listed, confirmed):
    deployment = operator(**metadata)
    world = cluster(deployment, application(deployment) if is_listed else application())
    assert [owner.is_confirmed for owner in status(world, "widget").owners] == confirmed


def test_a_cluster_with_neither_tool_takes_no_further_request():
    worlds = [cluster(operator(labels=labels), tools=()) for labels in ({}, {"app.kubernetes.io/instance": "widget"})]
    for world in worlds:
        status(world, "widget")
    assert len(worlds[0]._fetched) == len(worlds[1]._fetched) > 0


def test_an_owner_that_we_may_not_see_changes_no_verdict():
    report = status(cluster(operator(labels=BY_KUSTOMIZE), hidden={"Kustomization": Gap.FORBIDDEN}), "widget")
    assert (report.state, report.findings, report.owners[0].is_confirmed) == ("Ready", (), False)


def scaled_to_zero(owner):
    if owner.startswith("application"):
        deployment = operator(0, annotations=TRACKED)
        return cluster(deployment, application(deployment, automated=SELF_HEAL if "heal" in owner else {}))
    if owner.startswith("kustomization"):
        deployment = operator(0, labels=BY_KUSTOMIZE)
        return cluster(deployment, kustomization(deployment, suspend="suspended" in owner), git_repository())
    drift = {"mode": "enabled" if "drift" in owner else "warn"}
    release = helm_release("widget", "demo", driftDetection=drift)
    deployment = operator(0, labels=BY_HELM, annotations=RELEASED)
    return cluster(deployment, release, helm_repository(), kustomization(release), git_repository())


@pytest.mark.parametrize(
    ("owner", "fix"),
    [
        ("kustomization", "reconcile.fluxcd.io/requestedAt"),
        ("kustomization, suspended", " scale "),
        ("release", " scale "),
        ("release with drift detection", "reconcile.fluxcd.io/resetAt"),
        ("application that heals", '"operation"'),
        ("application", " scale "),
    ],
)
def test_a_hand_edit_is_advised_only_where_it_lasts(owner, fix):
    cause = status(scaled_to_zero(owner), "widget").cause
    assert (fix in cause.fix, REPOSITORY in cause.advice, "hunter2" in cause.advice) == (True, True, False)
    assert ("set spec.replicas to 1" in cause.advice) == (fix != " scale ")


@pytest.mark.parametrize(
    ("owner", "is_refused"),
    [
        ("kustomization", True),
        ("kustomization, suspended", False),
        ("release", True),
        ("application that heals", True),
        ("application", False),
    ],
)
def test_a_removal_that_would_be_undone_is_refused(owner, is_refused):
    world = scaled_to_zero(owner)
    workloads = list(world.list(kinds.DEPLOYMENT))
    (warning,) = check_owners(world, workloads, force=is_refused, removing=True, by_helm=True)
    assert "Pruning a CRD deletes all of its resources" in warning.advice
    if is_refused:
        with pytest.raises(Refused, match="would undo"):
            check_owners(world, workloads, force=False, removing=True, by_helm=True)


GAVE_UP = [
    condition("Stalled", reason="RetriesExceeded", message="Failed to install after 1 attempt(s)"),
    condition("Ready", "False", "RollbackSucceeded", "Helm rollback succeeded"),
    condition("Released", "False", "UpgradeFailed", "unknown field with hunter2"),
]


def test_a_release_that_gave_up_before_any_workload():
    release = helm_release("widget", "demo", GAVE_UP, values={"password": "hunter2"})
    world = cluster(None, release, helm_repository())
    report = explain(world, "helmrelease/widget", namespace="flux-system")
    assert (report.state, codes(report), report.cause.evidence) == ("Failed", ["OwnerGaveUp"], "unknown field with ***")
    assert "resetAt" in report.cause.fix


def test_the_operators_own_cause_comes_before_its_owners():
    release = helm_release("widget", "demo", GAVE_UP)
    world = cluster(
        operator(0, labels=BY_HELM, annotations=RELEASED),
        release,
        helm_repository(),
        kustomization(release),
        git_repository(),
    )
    for report in (
        status(world, "widget"),
        *(explain(world, name, namespace="flux-system") for name in ("helmrelease/widget", "kustomization/operators")),
    ):
        assert (report.state, codes(report)) == ("Stuck", ["ScaledToZero", "OwnerGaveUp"])


@pytest.mark.parametrize(
    ("source", "options", "state", "expected"),
    [
        ({}, {}, "Ready", []),
        ({}, {"suspend": True}, "Ready", ["OwnerSuspended"]),
        ({"conditions": [condition("Ready", "False", "GitOperationFailed")]}, {}, "Stuck", ["SourceUnavailable"]),
        (
            {"revision": "main@sha1:bbb"},
            {"conditions": [condition("Ready", "False", "BuildFailed")]},
            "Stuck",
            ["OwnerFailing", "GitIsAhead"],
        ),
        ({"revision": "main@sha1:bbb"}, {}, "Progressing", ["OwnerWaits"]),
    ],
)
def test_a_kustomizations_trouble_leaves_a_working_operator_ready(source, options, state, expected):
    deployment = operator(labels=BY_KUSTOMIZE)
    world = cluster(deployment, kustomization(deployment, **options), git_repository(**source))
    of_operator, of_owner = status(world, "widget"), explain(world, "kustomization/operators", namespace="flux-system")
    assert (of_operator.state, codes(of_operator)) == ("Ready", expected)
    assert (of_owner.state, codes(of_owner)) == (state, expected)


BEHIND = {"sync": {"status": "OutOfSync"}}


@pytest.mark.parametrize(
    ("reported", "state", "expected"),
    [
        ({}, "Ready", []),
        (BEHIND, "Stuck", ["GitIsAhead"]),
        (BEHIND | {"operationState": {"phase": "Failed"}}, "Failed", ["OwnerGaveUp"]),
        (BEHIND | {"operationState": {"phase": "Running"}}, "Progressing", ["OwnerWaits"]),
        ({"conditions": [{"type": "ComparisonError", "message": "no such path"}]}, "Stuck", ["SourceUnavailable"]),
        ({"conditions": [{"type": "SyncError", "message": "it would prune all"}]}, "Stuck", ["OwnerFailing"]),
        ({"conditions": [{"type": "SharedResourceWarning", "message": "a CRD"}]}, "Ready", ["OwnersShareObject"]),
        ({"health": {"status": "Degraded"}}, "Stuck", ["OwnerFailing"]),
    ],
)
def test_an_applications_states(reported, state, expected):
    deployment = operator(annotations=TRACKED)
    report = explain(
        cluster(deployment, application(deployment, **reported)), "application/operators", namespace="argocd"
    )
    assert (report.state, codes(report)) == (state, expected)


@pytest.mark.parametrize(
    ("tried", "automated", "expected"),
    [("new", SELF_HEAL, "OwnerGaveUp"), ("old", SELF_HEAL, "OwnerWaits"), ("old", None, "GitIsAhead")],
)
def test_a_failed_sync_counts_only_until_git_has_a_new_commit(tried, automated, expected):
    deployment = operator(annotations=TRACKED)
    failed = {"phase": "Failed", "syncResult": {"revision": tried}}
    owner = application(
        deployment, automated=automated, sync={"status": "OutOfSync", "revision": "new"}, operationState=failed
    )
    owner["status"]["resources"][0]["status"] = "OutOfSync"
    assert codes(explain(cluster(deployment, owner), "application/operators", namespace="argocd")) == [expected]


def test_an_application_set_would_undo_a_pause_and_a_dump_has_no_values(tmp_path):
    deployment, parent = operator(annotations=TRACKED), make(APPLICATION_SET, "fleet", "argocd")
    child = application(deployment, automated=SELF_HEAL)
    child["metadata"]["ownerReferences"] = make(APPLICATION, "", owners=[parent])["metadata"]["ownerReferences"]
    child["spec"]["source"]["helm"] = {"values": "password: hunter2"}
    world = cluster(deployment, child, parent)
    with pytest.raises(Refused) as refusal:
        check_owners(world, [deployment], force=False)
    assert "ApplicationSet argocd/fleet, which would resume it" in refusal.value.findings[0].advice
    save_dump(world, tmp_path / "dump.json", "widget")
    assert "hunter2" not in (tmp_path / "dump.json").read_text()
    assert (
        status(load_dump(tmp_path / "dump.json"), "widget", namespace="demo").owners == status(world, "widget").owners
    )


def test_an_owners_error_keeps_its_ports_and_loses_its_passwords():
    ports = """unable to list 'http://git:8901/fleet': Get "http://git:8901/fleet/info": dial http://git:8901 failed"""
    assert masked(ports) == ports
    for password in ("hunter2", "1234", "12-34", "12/34"):
        assert masked(f"Get https://bot:{password}@git/fleet") == "Get https://bot:***@git/fleet"


def in_dump(name):
    return load_dump(Path(__file__).parents[1] / f"data/dumps/{name}.json")


def test_a_release_leads_to_the_chart_that_cannot_be_had():
    report = explain(in_dump("flux-chart-version-absent"), "helmrelease/widget", namespace="flux-system")
    assert (report.state, report.cause.object.kind) == ("Stuck", "HelmChart")
    assert "9.9.9" in report.cause.evidence and "spec.chart.spec" in report.cause.advice


def test_an_owner_whose_first_apply_failed_has_no_inventory_yet():
    assert "OwnerFailing" in codes(status(in_dump("flux-first-apply-failed"), "widget-operator", namespace="ops"))


def test_a_resource_set_undoes_an_edit():
    cause = status(in_dump("resourceset-owner"), "widget-operator", namespace="ops").cause
    assert "the spec of ResourceSet flux-system/operators" in cause.advice and " scale " not in cause.fix


def test_pruning_alone_is_a_warning_with_no_command_that_deletes():
    report = explain(in_dump("argo-only-prunes"), "application/operators", namespace="argocd")
    (warning,) = (finding for finding in report.findings if "only pruning" in finding.message)
    assert (warning.state, warning.fix) == ("Ready", "")


@pytest.mark.parametrize(
    ("needed", "cause"), [("first", "OwnerGaveUp"), ("absent", "OwnerFailing"), ("second", "OwnerFailing")]
)
def test_a_release_leads_to_what_it_depends_on(needed, cause):
    waiting = [condition("Ready", "False", "DependencyNotReady")]
    second = helm_release("second", "demo", waiting, dependsOn=[{"name": needed}])
    world = cluster(None, helm_release("first", "demo", GAVE_UP), second, helm_repository())
    found = explain(world, "helmrelease/second", namespace="flux-system").cause
    assert found.code == cause and needed in found.message


@pytest.mark.parametrize(
    ("rule", "options", "advice"),
    [
        ({"jsonPointers": ["/spec/replicas"]}, ["RespectIgnoreDifferences=true"], "Scale it up"),
        ({"jqPathExpressions": [".spec.replicas"]}, [], "when it next applies"),
        ({"jsonPointers": ["/spec/replicas"], "name": "other"}, [], "undoes an edit in the cluster"),
        ({"jsonPointers": ["/spec/template"]}, ["RespectIgnoreDifferences=true"], "undoes an edit in the cluster"),
    ],
)
def test_a_field_that_its_owner_ignores_may_be_edited(rule, options, advice):
    owner = application(deployment := operator(0, annotations=TRACKED), automated=SELF_HEAL)
    owner["spec"]["ignoreDifferences"] = [{"group": "apps", "kind": "Deployment", **rule}]
    owner["spec"]["syncPolicy"]["syncOptions"] = options
    cause = status(cluster(deployment, owner), "widget").cause
    assert advice in cause.advice and ("undoes" in cause.advice) == (advice != "Scale it up")
