import pytest

from tests.support.programs import Kubectl


@pytest.fixture(autouse=True)
def kubectl(kubeconfig, repository):
    """One for each test, since it must start after `repository` has taken the public one's place."""
    return Kubectl(kubeconfig)
