"""The commands on a real API server that has KUDO's CRDs, and neither its controller nor its webhook."""

import json
import secrets
import subprocess
import sys

import pytest

from kubectl_plugins import install
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR_VERSION
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support.files import parse_document
from tests.support.kudo import KINDS, PACKAGES, files_of, write
from tests.support.programs import Kubectl
from tests.support.stages import codes

SHOP = PACKAGES / "shop"


@pytest.fixture
def namespace(cluster, kudo_crds):
    return cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": f"n{secrets.token_hex(4)}"}}).name


@pytest.fixture
def run(control_plane, namespace):
    def run(*words, expect, stdin=""):
        done = Kubectl(control_plane.kubeconfig)(*words, "-n", namespace, "-o=json", stdin=stdin)
        assert done.returncode == expect, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def stored(cluster, namespace):
    return lambda: {item.name: item for kind in KINDS for item in cluster.fetch(Query(kind, namespace))}


@pytest.mark.parametrize("flags", [(), ("--server=https://127.0.0.1:1",)], ids=["no kubeconfig", "no answer"])
def test_a_client_dry_run_needs_no_cluster(control_plane_programs, repository, flags):
    words = ("op-install", SHOP, "-n", "demo", "-P", "-", "--dry-run=client", "-o", "yaml", *flags)
    done = Kubectl()(*words, stdin="GREETING: 1.10")
    assert (done.returncode, repository.requests) == (0, []), done.stderr
    assert "[NotCompared]" in done.stderr
    operator, version, instance = parse_document(done.stdout, "stdout")["items"]
    assert (operator["metadata"]["name"], version["metadata"]["name"]) == ("shop", "shop-5.10-1.0.0")
    assert instance["metadata"] == {
        "name": "shop-instance",
        "namespace": "demo",
        "labels": {"kudo.dev/operator": "shop"},
    }
    assert instance["spec"] == {"operatorVersion": {"name": "shop-5.10-1.0.0"}, "parameters": {"GREETING": "1.10"}}


def test_with_no_cluster_nothing_but_a_dry_run_works(control_plane_programs):
    for words in ((SHOP,), ("shop", "--dry-run")):
        done = Kubectl()("op-install", *words)
        assert (done.returncode, "no cluster to connect to" in done.stderr) == (1, True)


@pytest.mark.parametrize("mode", ["client", "server"])
def test_a_dry_run_writes_nothing(run, stored, mode):
    items = run("op-install", PACKAGES / "mall", f"--dry-run={mode}", expect=0)["items"]
    assert [item["kind"] for item in items] == [*["Operator", "OperatorVersion"] * 2, "Instance"]
    assert stored() == {}


def test_a_refusal_writes_nothing(run, stored, tmp_path):
    assert codes(run("op-install", SHOP, "-p", "REPLICAS=many", expect=1)) == ["InvalidParameter"]
    future = write(tmp_path, files_of("shop", **{"1.20.0": "1.999.0"}))
    assert codes(run("op-install", future, expect=1)) == ["KubernetesTooOld"]
    assert stored() == {}


def test_a_missing_webhook(run, stored):
    report = run("op-install", SHOP, "--wait", expect=3)
    assert (report["state"], codes(report)) == ("Failed", ["WebhookMissing"])
    before = stored()
    # Stored with no plan, a change would read as done for ever after.
    for flags in (("-p", "GREETING=hi"), ("--plan=backup",)):
        assert codes(run("op-install", "shop", *flags, expect=1)) == ["WebhookMissing"]
    assert stored() == before


def test_a_version_in_the_cluster_needs_no_repository(run, stored, repository):
    """kudo#1760."""
    run("op-install", SHOP, expect=3)
    assert codes(run("op-install", "shop", "--version=1.1.0", "--skip-instance", "--wait", expect=0)) == [
        "InstanceSkipped"
    ]
    assert stored()["shop-instance"].text("spec.operatorVersion.name") == "shop-5.10-1.0.0"
    repository.requests.clear()
    (patched,) = run("op-install", "shop", "--version=1.1.0", "--dry-run", expect=0)["items"]
    assert (patched["spec"]["operatorVersion"]["name"], repository.requests) == ("shop-5.10-1.1.0", [])


def test_a_stored_package_installs_by_name_unless_the_repository_has_it(cluster, namespace):
    for folder in (SHOP, PACKAGES / "mall"):
        install(cluster, str(folder), namespace=namespace, skip_instance=True)
    versions = [install(cluster, name, namespace=namespace, engine="kudo").version for name in ("shop", "mall")]
    assert versions == ["1.1.0", "0.1.0"]


def test_a_version_stored_under_an_older_name_is_kept(cluster, namespace, stored):
    install(cluster, str(SHOP), namespace=namespace)
    version = stored()["shop-5.10-1.0.0"] | {"metadata": {"name": "shop-1.0.0"}}
    cluster.request("POST", OPERATOR_VERSION.path(namespace), body=version)
    patch = {"spec": {"operatorVersion": {"name": "shop-1.0.0"}}}
    cluster.request("PATCH", INSTANCE.path(namespace, "shop-instance"), body=patch)
    assert install(cluster, "shop", namespace=namespace).changed is False


def test_running_it_again_finishes_an_interrupted_install(cluster, namespace, stored):
    install(cluster, str(PACKAGES / "mall/kiosk"), namespace=namespace, skip_instance=True)
    install(cluster, str(PACKAGES / "mall"), namespace=namespace)
    assert set(stored()) == {"kiosk", "kiosk-2.0.0-0.2.0", "mall", "mall-0.1.0", "mall-instance"}


def test_a_namespace_manifest(cluster, kudo_crds, tmp_path):
    files = files_of("shop", **{"tasks:\n  -": "namespaceManifest: ns.yaml\ntasks:\n  -"})
    write(tmp_path, files | {"templates/ns.yaml": "metadata: {name: other, labels: {team: sales}}"})
    with pytest.raises(Refused, match="namespace sales does not exist"):
        install(cluster, str(tmp_path), namespace="sales")
    install(cluster, str(tmp_path), namespace="sales", create_namespace=True)
    assert cluster.get(NAMESPACE, "sales").labels["team"] == "sales"


def test_catalog(run, namespace, repository):
    run("op-install", SHOP, expect=3)
    (found,) = run("op-catalog", "search", "made-up", expect=0)["items"]
    assert (found["name"], found["version"], found["catalog"]) == ("shop", "1.1.0", "local")
    assert namespace in found["installedIn"]

    shown = run("op-catalog", "show", "shop", expect=0)
    assert "upgrade" in shown["plans"]
    assert (shown["parameters"][2]["name"], shown["parameters"][2]["default"]) == ("RETENTION_MS", "432000000")
    assert shown["installCommand"] == f"kubectl op-install shop --repo local --wait -n {namespace} --context test"

    repository.entries = ["no map"]
    (catalog,) = run("op-catalog", "list", expect=0)["items"]
    assert (catalog["state"], codes(catalog)) == ("Stuck", ["RepositoryUnreachable"])


def test_choosing_an_engine_loads_no_package_reader(control_plane_programs):
    script = (
        "import sys; from kubectl_plugins.engines.api.registry import engines; engines();"
        "print(sorted(m.rpartition('.')[2] for m in sys.modules if '.kudo.' in m or '.olm_v1.' in m or m == 'tarfile'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['api', 'api', 'engine', 'engine']\n"
