"""Faults from public reports, as dumps. The right answers are model-labelled, from how each was set up."""

import itertools
import json
import re
from types import SimpleNamespace

import pytest

from kubectl_plugins import status
from kubectl_plugins.actions.install.action import strongest_claim
from kubectl_plugins.actions.status.dumps import load_dump
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Reply
from kubectl_plugins.engines.api.registry import installers
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.install.plan import plan_install
from kubectl_plugins.engines.olm_v1.install import plan as v1
from kubectl_plugins.engines.olm_v1.install.diff import diff_extension
from kubectl_plugins.engines.olm_v1.install.options import OlmV1Options
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators import restarts
from kubectl_plugins.health.operators.remedies import NO_REMEDIES
from kubectl_plugins.model.codes import Refused
from tests.support.olm import edited
from tests.support.programs import ROOT
from tests.support.recordings import World

DATA = ROOT / "tests/data"


def dump(name):
    return load_dump(DATA / f"dumps/{name}.json", namespace="demo")


def words(report):
    findings = (f"{each.code}: {each.message} {each.evidence} {each.advice} {each.fix}" for each in report.findings)
    return "\n".join([*findings, *(component.message for component in report.components)])


@pytest.mark.parametrize(
    ("name", "state", "pattern"),
    [
        ("slow-crash-loop", "Stuck", "^CrashLoop: .*57 restarts"),
        ("clock-skew", "Stuck", "^CrashLoop"),
        ("pods-rejected", "Stuck", "^PodsRejected: .*SysctlForbidden"),
        ("stale-failed-mount", "Progressing", "starting"),
        ("unpack-unschedulable", "Stuck", "^BundleUnpackStalled: .*untolerated taint"),
        ("catalog-starting", "Progressing", "^CatalogStarting"),
        (
            "policy-forbids-deployment",
            "Failed",
            "^InstallComponentForbidden: admission webhook validation.gatekeeper.sh",
        ),
        ("apiservice-down", "Progressing", "waiting for its APIService"),
        ("v1-boxcutter-bad-image", "Stuck", "^ImagePullFailed"),
    ],
)
def test_a_written_dump(name, state, pattern):
    report = status(dump(name), "widget")
    assert (report.state, bool(re.search(pattern, words(report)))) == (state, True), words(report)
    assert any(each.severity == "error" for each in report.findings) == (state != "Progressing")


@pytest.mark.parametrize(
    ("name", "state", "pattern"),
    [
        ("anvil", "Stuck", "^MissingPermission: .*may not list anvils.*create clusterrole"),
        ("chisel", "Ready", "^WatchesOtherNamespaces: .*--env WATCH_NAMESPACE=chisel-apps"),
        ("dowel", "Stuck", "^WebhookUnavailable: .*port is closed.*declare only 9443"),
        ("easel", "Stuck", "^MissingAPI: it watches Extra"),
        ("ferrule", "Stuck", "^CrashLoop: .*liveness probe fails"),
        ("hasp", "Stuck", "^ContainerCannotStart: .*runAsUser"),
        ("ingot", "Stuck", "^RolloutAwaitsLock: .*ConfigMap ingot-lock"),
        ("jig", "Failed", "^InstallPlanFailed: .*drops v1alpha1.*op-install jig --migrate-stored-versions"),
        ("lathe", "Failed", "^InstallPlanFailed: .*lacks the CRD servicemonitors.monitoring.coreos.com"),
        ("nozzle", "Stuck", "(?s)^CatalogUnreachable: .*catalog.json: permission denied"),
        ("oarlock", "Ready", "^ready\n"),
    ],
)
def test_what_a_real_node_showed(name, state, pattern):
    report = status(load_dump(DATA / f"node/{name}.json"), name, engine="olm")
    assert (report.state, bool(re.search(pattern, words(report)))) == (state, True), words(report)


def test_a_dump_from_kubectl_is_judged_by_its_own_time(tmp_path):
    saved = json.loads((DATA / "dumps/slow-crash-loop.json").read_text())
    (tmp_path / "plain.json").write_text(json.dumps(saved["items"]))
    assert status(load_dump(tmp_path / "plain.json"), "widget").cause.code == "CrashLoop"


@pytest.mark.parametrize(("name", "options"), [("", {"approve": True}), ("", {"version": "1.0.0-1"}), ("-auto", {})])
def test_the_upgrade_graph_outranks_semver(name, options):
    source = dump(f"upgrade-to-lower-semver{name}")
    asked = OlmOptions(package="widget", namespace="demo", **options)
    plan = gather(source, lambda snapshot: plan_install(snapshot, asked, source.now()))
    change = plan.change(plan.present)
    report, approval = gather(source, lambda seen: (change.report(seen, source.now()), change.due_write(seen, None)))
    assert (report.state != "Ready", report.target_version, bool(approval)) == (True, "1.0.0-1", not name)


@pytest.mark.parametrize(
    ("package", "hidden", "content", "engine"),
    [
        ("widget", {}, None, "olm"),
        ("wigdet", {}, None, "olm"),
        ("sprocket", {}, None, "olm-v1"),
        ("sprocket", {"PackageManifest": Gap.UNAVAILABLE}, ["sprocket"], "olm"),
        ("sprocket", {}, ["cog"], "olm"),
        ("widgets", {}, ["widgets"], "olm-v1"),
    ],
)
def test_with_both_olms_nothing_falls_through_in_doubt(package, hidden, content, engine):
    objects = [Obj(each) for each in json.loads((DATA / "dumps/both-olms.json").read_text())["items"]]
    cluster = World(edited(objects, "ClusterCatalog", "main", SERVED), hidden | {"Instance": Gap.NOT_SERVED})
    cluster.probes = lambda probe: catalogd(probe, content)
    assert cluster.gather(lambda seen: strongest_claim(seen, installers(), package, "demo", set())).engine == engine


SERVED = {"status": {"urls": {"base": "https://catalogd-service.olmv1-system.svc/catalogs/main"}}}


def catalogd(probe, packages):
    """Each has 1.0.0 in its default channel, and 2.0.0 in a nightly one."""
    assert probe.request()[0].endswith("/services/https:catalogd-service:443/proxy/catalogs/main/api/v1/all")
    blobs = [{"schema": "olm.package", "name": name, "defaultChannel": "stable"} for name in packages or ()]
    for name, (channel, version) in itertools.product(packages or (), [("stable", "1.0.0"), ("nightly", "2.0.0")]):
        properties = [{"type": "olm.package", "value": {"version": version}}]
        blobs.append({"schema": "olm.channel", "package": name, "name": channel, "entries": [{"name": version}]})
        blobs.append({"schema": "olm.bundle", "package": name, "name": version, "properties": properties})
    return probe.answer(Reply(200 if packages else 403, "\n".join(map(json.dumps, blobs)).encode()))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (["widget"], {}, ["stable"]),
        (["widget"], {"version": "2.0.0"}, []),
        (["widget"], {"channel": "nightly"}, ["nightly"]),
        (None, {}, ["DefaultChannelUnknown"]),
        (["gadget"], {}, ["PackageNotFound"]),
        (["widget"], {"channel": "fast"}, ["ChannelNotFound"]),
        (["widget"], {"channel": "stable", "version": "2.x"}, ["VersionNotFound"]),
    ],
)
def test_olm_v1_is_checked_against_its_catalogs(content, options, expected):
    objects = [Obj(each) for each in json.loads((DATA / "dumps/both-olms.json").read_text())["items"]]
    cluster = World(edited(objects, "ClusterCatalog", "main", SERVED))
    cluster.probes = lambda probe: catalogd(probe, content)
    try:
        plan = cluster.gather(
            lambda seen: v1.plan_install(seen, OlmV1Options(package="widget", namespace="demo", **options))
        )
    except Refused as refusal:
        assert [each.code for each in refusal.findings] == expected
    else:
        assert [
            *Obj(plan.main.body).texts("spec.source.catalog.channels"),
            *(w.code for w in plan.warnings),
        ] == expected


@pytest.mark.parametrize(
    ("options", "verdict", "version"),
    [({"channel": "stable"}, "NoChange", None), ({"channel": "nightly"}, "Unknown", "2.0.0")],
)
def test_a_diff_on_olm_v1_shows_what_catalogd_knows_and_is_never_safe(options, verdict, version):
    objects = [Obj(each) for each in json.loads((DATA / "dumps/both-olms.json").read_text())["items"]]
    extension = {
        "apiVersion": "olm.operatorframework.io/v1",
        "kind": "ClusterExtension",
        "metadata": {"name": "widget"},
        "spec": {"namespace": "demo", "source": {"catalog": {"packageName": "widget"}}},
        "status": {"install": {"bundle": {"version": "1.0.0"}}},
    }
    cluster = World([*edited(objects, "ClusterCatalog", "main", SERVED), extension])
    cluster.probes = lambda probe: catalogd(probe, ["widget"])
    diff = cluster.gather(
        lambda seen: diff_extension(seen, OlmV1Options(package="widget", namespace="demo", **options))
    )
    assert (diff.verdict, diff.version, diff.target_version) == (verdict, "1.0.0", version)


@pytest.mark.parametrize(("said", "state"), [("leader election lost", "Ready"), ("out of ideas", "Stuck")])
def test_an_operator_that_lost_its_election_twice_has_recovered(monkeypatch, said, state):
    monkeypatch.setattr(restarts, "last_run_log", lambda *_: SimpleNamespace(last_errors=lambda: [said]))
    monkeypatch.setattr(restarts, "fatal_complaints", lambda *_: [])
    ended = {"exitCode": 1, "startedAt": "1970-01-01T00:01:00Z", "finishedAt": "1970-01-01T00:05:00Z"}
    running = {"running": {"startedAt": "1970-01-01T00:05:20Z"}}
    container = Obj(name="manager", ready=True, restartCount=2, state=running, lastState={"terminated": ended})
    pod = Obj(kind="Pod", metadata={"name": "a", "namespace": "demo"})
    assessment = Assessment(World([]), 400.0)
    assert (
        restarts.ContainerRestarts(assessment, pod, container, NO_REMEDIES).verdict(runs_for_ever=True).state == state
    )
