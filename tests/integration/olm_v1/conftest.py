import pytest

from tests.support.olm_v1 import KINDS
from tests.support.replay import install_crds


@pytest.fixture(scope="module")
def olm_v1_crds(cluster):
    install_crds(cluster, "olm-v1", KINDS)
