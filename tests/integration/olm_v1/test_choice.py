"""Which engine an install goes to, on a real API server with no controllers."""

import pytest

from kubectl_plugins import install
from kubectl_plugins.cluster import kinds
from kubectl_plugins.engines.olm.api.kinds import PACKAGE_MANIFEST, SUBSCRIPTION
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support.errors import InvalidRequest
from tests.support.kudo import KINDS as KUDO_KINDS
from tests.support.kudo import write
from tests.support.olm_v1 import KINDS
from tests.support.replay import install_crds, put


@pytest.fixture(autouse=True)
def _no_repository(tmp_path, monkeypatch):
    """Settings that can't be read: any look at a KUDO repository fails the test, and reaches no host."""
    monkeypatch.setenv("KUDO_HOME", write(tmp_path, {"repository/repositories.yaml": "["}))


def engine_for(cluster, package, **options):
    try:
        return install(cluster, package, namespace="demo", **options).engine
    except Refused as refused:
        return refused.report.engine or refused.findings[0].code


def test_engines_as_they_are_added(cluster):
    def add(kind, name, **fields):
        metadata = {"name": name} | ({"namespace": "demo"} if kind.namespaced else {})
        put(cluster, {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields})

    add(kinds.NAMESPACE, "demo")
    assert engine_for(cluster, "widget") == "EngineNotFound"

    install_crds(cluster, "olm-v1", KINDS)
    assert engine_for(cluster, "widget") == "olm-v1"
    assert cluster.get(EXTENSION, "widget")["spec"]["source"]["catalog"]["packageName"] == "widget"

    install_crds(cluster, "olm", [SUBSCRIPTION, PACKAGE_MANIFEST])
    install_crds(cluster, "kudo", KUDO_KINDS)
    add(CATALOG, "example", spec={"source": {"type": "Image", "image": {"ref": "registry.example.com/catalog:v1"}}})
    for name in ("widget", "gadget"):
        offer = {"packageName": name, "catalogSource": "example", "catalogSourceNamespace": "olm"}
        add(PACKAGE_MANIFEST, name, status=offer)
    add(SUBSCRIPTION, "old", spec={"name": "old", "source": "example", "sourceNamespace": "olm"})

    assert {name: engine_for(cluster, name) for name in ("widget", "gadget", "old", "novel")} == {
        "widget": "olm-v1",
        "gadget": "olm",
        "old": "olm",
        "novel": "olm-v1",
    }
    with pytest.raises(InvalidRequest, match="engine olm does not take --service-account"):
        engine_for(cluster, "old", service_account="installer")
