import pytest

from tests.support.kudo import KINDS
from tests.support.replay import install_crds


@pytest.fixture(scope="module")
def kudo_crds(cluster):
    install_crds(cluster, "kudo", KINDS)


@pytest.fixture(autouse=True)
def _no_public_repository(repository):
    pass
