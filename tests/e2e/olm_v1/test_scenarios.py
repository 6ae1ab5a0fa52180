"""The scenarios of the recordings, against the real OLM v1. They delete every ClusterExtension."""

import pytest

from kubectl_plugins.cluster import kinds
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION
from tests.integration.olm_v1 import test_scenarios as scenarios
from tests.support.olm_v1 import KINDS, RECORDINGS
from tests.support.stages import live, scenario_name, scenarios_in

globals().update(scenarios_in(scenarios))


def is_kept(item):
    return item.kind in (EXTENSION.name, CATALOG.name) or item.name.endswith("s.example.com")


@pytest.fixture
def stage(request, monkeypatch, tmp_path, require, cluster, kubectl):
    require(EXTENSION, "OLM v1")
    monkeypatch.chdir(tmp_path)
    with live(cluster, kubectl, RECORDINGS / f"{scenario_name(request)}.jsonl", (*KINDS, kinds.CRD), is_kept) as stage:
        name = stage.namespace
        for account in ("installer", "powerless"):
            kubectl("create", "serviceaccount", account, "-n", name, check=True)
        kubectl(
            "create", "clusterrolebinding", name, "--clusterrole=cluster-admin", f"--serviceaccount={name}:installer"
        )
        yield stage
        stage.end()
        kubectl("delete", EXTENSION.resource, "--all", "--cascade=foreground", check=True)
        kubectl("delete", CATALOG.resource, "--field-selector=metadata.name!=example", check=True)
        kubectl("delete", "clusterrolebinding", name)
