"""Each scenario runs against the real OLM v1 where there is one, and always against what the real one did.

The expected verdicts are model-labelled. docs/contributing/testing.md says how to record again.
"""

import json
from pathlib import Path

import pytest

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION
from tests.support.olm_v1 import RECORDINGS, is_users
from tests.support.replay import eventually
from tests.support.stages import codes, replayed, result_of, scenario_name

ACCOUNT = "--service-account=installer"
WIDGET = kinds.Kind("example.com/v1", "Widget", "widgets")


@pytest.fixture
def stage(request, monkeypatch, tmp_path, control_plane, olm_v1_crds):
    monkeypatch.chdir(tmp_path)
    with replayed(control_plane, RECORDINGS / f"{scenario_name(request)}.jsonl", is_users, "olm-v1") as stage:
        yield stage


def stuck(stage, package, code, *flags):
    """Installs, sees the cause, and checks that a wait ends on it."""
    stage.submit(package, *flags)
    finding = stage.sees(package, code)["findings"][0]
    policy = "--timeout=0" if finding["retried"] else "--grace=0"
    report = stage.install(package, policy, expect=3)
    assert (codes(report)[0], report["changed"]) == (code, False)
    return finding


def test_life_of_an_extension(stage):
    report = stage.install("widget", "--version=1.0.0", "--channel=stable", "--catalog=example", ACCOUNT)
    assert (report["state"], report["engine"], report["version"], report["changed"]) == (
        "Ready",
        "olm-v1",
        "1.0.0",
        True,
    )
    assert [part["kind"] for part in report["components"]] == [
        *("ClusterCatalog", "ClusterExtension", "Deployment", "Pod", "CustomResourceDefinition")
    ]

    report = stage.install("widget")
    assert (report["changed"], report["version"], report["channel"]) == (False, "1.0.0", "stable")

    finding = stuck(stage, "widget", "NoUpgradePath", "--version=1.2.0")
    assert "--version 1.0.0" in finding["fix"]
    assert stage.cluster.get(EXTENSION, "widget").condition("Installed", "True"), "the old version's, and no success"

    assert stage.install("widget", "--version=1.1.x")["version"] == "1.1.0"
    assert codes(stage.install("widget", "--version=<1.1", expect=1)) == ["DowngradeRefused"]
    assert stage.run("op-status", "--no-headers").split()[1:5] == ["widget", "1.1.0", "stable", "Ready"]


def test_installed_is_not_running(stage):
    stage.install("sour", "--version=1.0.0", ACCOUNT)
    first = stage.start("op-install", "sour", "--version=1.1.0", "--wait", "-o=json")
    stage.sees("sour", "ImagePullFailed")
    assert stage.cluster.get(EXTENSION, "sour").condition("Progressing")["reason"] == "Succeeded"
    stage.submit("sour", "--version=>=1.1.0")
    assert codes(json.loads(result_of(first, expect=3)))[0] == "Superseded"


def test_what_no_catalog_has(stage):
    stuck(stage, "nothing", "PackageNotFound", ACCOUNT)
    stuck(stage, "widget", "ChannelNotFound", "--channel=nightly", ACCOUNT)
    stuck(stage, "widget", "VersionNotFound", "--channel=stable", "--version=7.x")
    assert stage.install("widget", "--version=1.2")["version"] == "1.2.0"


def test_bundles_that_cannot_be_installed(stage):
    stuck(stage, "ownonly", "UnsupportedBundle", ACCOUNT)
    stuck(stage, "needy", "UnsupportedBundle", ACCOUNT)
    stuck(stage, "lostbundle", "BundlePullFailed", ACCOUNT)
    stuck(stage, "widget", "InstallerForbidden", "--service-account=powerless")


def test_an_unsafe_upgrade_and_warnings(stage):
    stage.install("unsafe", "--version=1.0.0", ACCOUNT)
    stuck(stage, "unsafe", "UnsafeCRDUpgrade", "--version=1.1.0")
    assert "Deprecated" in codes(stage.install("oldie", ACCOUNT))
    assert "NoDeployments" in codes(stage.install("bare", ACCOUNT, expect=1))


def test_uninstall_and_restore(stage):
    stage.install("widget", "--version=1.0.0", ACCOUNT)
    eventually(lambda: stage.cluster.fetch(Query(WIDGET)).seen, "its CRD")
    body = {"apiVersion": WIDGET.api_version, "kind": WIDGET.name, "metadata": {"name": "mine"}, "spec": {"size": 3}}
    stage.cluster.request("POST", WIDGET.path(stage.namespace), body=body)

    assert codes(stage.report("op-uninstall", "widget", "--yes", expect=1)) == ["CustomResourcesRemain"]
    assert not stage.cluster.get(EXTENSION, "widget").deleting
    assert stage.cluster.get(WIDGET, "mine", stage.namespace)

    stage.run("op-uninstall", "widget", "--delete-operands", "--yes", "--wait", "--backup=saved.yaml")
    assert not stage.cluster.get(kinds.CRD, WIDGET.resource)
    assert stage.cluster.fetch(Query(kinds.POD, stage.namespace)).absent
    assert Path("saved.yaml").stat().st_mode & 0o777 == 0o600

    stage.install("widget", "--version=1.0.0", ACCOUNT)
    eventually(lambda: stage.cluster.fetch(Query(WIDGET)).seen, "its CRD")
    stage.run("apply", "--server-side", "-f", "saved.yaml")
    assert stage.cluster.get(WIDGET, "mine", stage.namespace)["spec"] == {"size": 3}


def test_uninstall_what_never_ran(stage):
    stuck(stage, "badimage", "ImagePullFailed", ACCOUNT)
    stuck(stage, "needy", "UnsupportedBundle", ACCOUNT)
    for name in ("badimage", "needy"):
        stage.run("op-uninstall", name, "--yes", "--wait")
    assert stage.cluster.fetch(Query(EXTENSION)).absent


def test_catalogs_come_and_go(stage):
    registry = stage.cluster.get(CATALOG, "example").text("spec.source.image.ref").partition("/")[0]
    stage.run("op-catalog", "add", "mirror", f"{registry}/lost-catalog:latest")
    stage.submit("twin", ACCOUNT)
    assert stage.sees("twin", "CatalogUnreachable")["findings"][0]["object"]["name"] == "mirror"
    listed = stage.report("op-catalog", "list")["items"]
    assert {each["name"]: each["state"] for each in listed} == {"example": "Ready", "mirror": "Stuck"}

    stage.run("op-catalog", "add", "mirror", f"{registry}/mirror-catalog:latest", "--wait")
    assert "--catalog example" in stage.sees("twin", "AmbiguousCatalog")["findings"][0]["fix"]
    assert stage.install("twin", "--catalog=mirror")["state"] == "Ready"

    stage.run("op-catalog", "remove", "mirror", "--yes", "--wait")
    report = stage.report("op-status", "twin", expect=3)
    assert "CatalogNotFound" in codes(report)


def test_extensions_that_someone_else_wrote(stage):
    stage.install("widget", "--version=1.0.0", ACCOUNT)
    for name, account, code in [
        ("again", "installer", "OwnedByAnother"),
        ("anon", "nobody", "InstallerAccountMissing"),
    ]:
        spec = stage.cluster.get(EXTENSION, "widget")["spec"] | {"serviceAccount": {"name": account}}
        body = {"apiVersion": EXTENSION.api_version, "kind": EXTENSION.name, "metadata": {"name": name}, "spec": spec}
        with stage.step(f"create {name}"):
            stage.cluster.request("POST", EXTENSION.path(), body=body)
        finding = stage.sees(name, code)["findings"][0]
    assert finding["fix"].endswith("create serviceaccount nobody")
