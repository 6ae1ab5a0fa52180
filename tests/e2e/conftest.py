"""A throwaway cluster with a real node. docs/contributing/testing.md says how to get one."""

import fcntl
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from kubectl_plugins import connect
from kubectl_plugins.cluster.queries import Gap, Query
from tests.support import keeper
from tests.support.charts import HelmUser
from tests.support.greeter import EXAMPLE, IMAGE, Greeter, build
from tests.support.programs import IN_CI, Kubectl


@pytest.fixture(scope="session")
def kubeconfig():
    if not (path := os.environ.get("KUBECTL_OP_TEST_CLUSTER")):
        (pytest.fail if IN_CI else pytest.skip)("KUBECTL_OP_TEST_CLUSTER names no throwaway cluster: run make e2e")
    return path


@pytest.fixture(scope="session")
def cluster(kubeconfig):
    return connect(kubeconfig=kubeconfig)


@pytest.fixture(scope="session")
def kubectl(kubeconfig):
    return Kubectl(kubeconfig)


@pytest.fixture(scope="session")
def require(cluster):
    """Skips a test unless the cluster serves an engine's kind."""

    def check(kind, engine):
        if cluster.fetch(Query(kind, metadata_only=True)).gap is Gap.NOT_SERVED:
            pytest.skip(f"{engine} is not installed on the test cluster")

    return check


@pytest.fixture(scope="session")
def push_image():
    """Takes the arguments of tests/node/push-image."""
    if not (program := os.environ.get("KUBECTL_OP_TEST_PUSH")):
        pytest.skip("KUBECTL_OP_TEST_PUSH names no program that gets images onto the test cluster")
    return lambda *words: subprocess.run([program, *map(str, words)], check=True)


@pytest.fixture(scope="session")
def push_script(push_image):
    """Pushes an image that runs a shell script and then idles."""

    def push(image, script=":"):
        files = (f"{shutil.which('busybox')}=/bin/{name}" for name in ("sh", "sleep"))
        push_image(image, *files, "--", "sh", "-c", f"{script}; trap exit TERM; sleep inf & wait")

    return push


@pytest.fixture
def namespace(kubectl):
    name = f"op-{secrets.token_hex(3)}"
    kubectl("create", "namespace", name, check=True)
    yield name
    kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture(scope="session")
def _greeter_image(push_image, kubectl, tmp_path_factory):
    if not shutil.which("go"):
        (pytest.fail if IN_CI else pytest.skip)("go is not on PATH")
    files = [f"{shutil.which('busybox')}=/bin/{name}" for name in ("sh", "sleep")]
    push_image(IMAGE, f"{build(tmp_path_factory.mktemp('go'))}=/greeter", *files, "--", "/greeter")
    kubectl("apply", "--server-side", "-f", EXAMPLE / "config/crd/bases", check=True)


@pytest.fixture(scope="session")
def keeper_image(push_image, tmp_path_factory):
    if not shutil.which("go"):
        (pytest.fail if IN_CI else pytest.skip)("go is not on PATH")
    push_image(keeper.IMAGE, f"{keeper.build(tmp_path_factory.mktemp('go'))}=/keeper", "--", "/keeper")
    return keeper.IMAGE


@pytest.fixture
def greeter(_greeter_image, kubectl, kubeconfig, namespace, request):
    """All of them serve one CRD. A test that is marked `sole_greeter` runs while no other is deployed."""
    with open(kubeconfig) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("sole_greeter") else fcntl.LOCK_SH)
        deployed = Greeter(kubectl, namespace)
        yield deployed
        deployed.remove_webhooks()
        # Resources first, or the next test's copy would seem to have abandoned them.
        kubectl("delete", "greetings.go.example.com", "--all", "--wait=false", "-n", namespace)
        kubectl("delete", "deployments", "--all", "-n", namespace)


@pytest.fixture
def paste(kubectl):
    def run(fix):
        done = subprocess.run(fix, shell=True, env=kubectl.environment, capture_output=True, text=True, input="")
        assert fix and done.returncode == 0, done.stderr

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """An engine's tests share its CRDs and catalogs, so they take turns."""
    for item in items:
        if item.path.parent.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture
def user(kubeconfig, namespace, tmp_path):
    someone = HelmUser(kubeconfig, namespace, tmp_path)
    yield someone
    someone.kubectl("delete", "crd", someone.crd_name, "--ignore-not-found", "--wait=false")
