import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from kubectl_plugins.dev.controlplane import ControlPlane, MissingPrograms
from tests.support.programs import IN_CI, Kubectl, programs

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_cluster_of_the_users():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", os.devnull)
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _children_hear_hangups():
    """Under nohup they would inherit its deafness. A handler of ours is not inherited."""
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(scope="session")
def control_plane_programs():
    try:
        return programs()
    except MissingPrograms as error:
        return (pytest.fail if IN_CI else pytest.skip)(f"{error.message}. {error.fix}")


@pytest.fixture(scope="module")
def control_plane(control_plane_programs):
    """A real API server with no controllers, of this test module's own."""
    with ControlPlane(control_plane_programs, context="test") as plane:
        yield plane


@pytest.fixture(scope="module")
def cluster(control_plane):
    return control_plane.connect()


@pytest.fixture(scope="module")
def kubectl(control_plane):
    return Kubectl(control_plane.kubeconfig)
