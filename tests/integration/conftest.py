"""Each worker has one real API server, with no controllers. A test module finds it as the server came."""

import os

import pytest

import kubectl_plugins
from kubectl_plugins.cluster import live_view, watching
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane, MissingPrograms
from tests.support.charts import HelmUser
from tests.support.olm import Stage
from tests.support.programs import HELM_VERSIONS, IN_CI, Kubectl, programs
from tests.support.proxy import FaultProxy
from tests.support.sweeper import Sweeper


@pytest.fixture(scope="session")
def control_plane_programs():
    try:
        return programs()
    except MissingPrograms as error:
        return (pytest.fail if IN_CI else pytest.skip)(f"{error.message}. {error.fix}")


@pytest.fixture(scope="session")
def _server(control_plane_programs):
    # The workers fill the cores already, so a server's further threads and early collections only take from them.
    frugal = os.environ | {"GOMAXPROCS": "1", "GOGC": "400"}
    flags = ["--enable-priority-and-fairness=false"]
    with ControlPlane(control_plane_programs, context="test", flags=flags, environment=frugal) as plane:
        yield plane


@pytest.fixture(scope="module")
def control_plane(_server):
    sweeper = Sweeper(_server)
    yield _server
    sweeper.sweep()


@pytest.fixture(scope="module")
def cluster(control_plane):
    return control_plane.connect()


@pytest.fixture(scope="module")
def kubectl(control_plane):
    return Kubectl(control_plane.kubeconfig)


@pytest.fixture(scope="module")
def _stage(control_plane):
    return Stage(control_plane)


@pytest.fixture
def stage(_stage):
    """An API server with OLM's kinds and nothing in it."""
    yield _stage
    _stage.clear()


@pytest.fixture
def proxy(control_plane):
    with FaultProxy(control_plane) as running:
        yield running


@pytest.fixture
def through(proxy, tmp_path):
    return kubectl_plugins.connect(kubeconfig=proxy.kubeconfig(tmp_path))


@pytest.fixture
def short_watches(monkeypatch):
    monkeypatch.setattr(live_view, "BRISK", live_view.BRISK._replace(watch_seconds=1))
    monkeypatch.setattr(watching, "_STALL_MARGIN", 1.0)


@pytest.fixture(params=HELM_VERSIONS, ids="helm{}".format)
def user(control_plane, cluster, tmp_path, request):
    request.addfinalizer(Sweeper(control_plane).sweep)
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    return HelmUser(control_plane.kubeconfig, "demo", tmp_path, request.param)
