import pytest

from tests.support.olm import Stage


@pytest.fixture(scope="module")
def _stage(cluster):
    return Stage(cluster)


@pytest.fixture
def stage(_stage):
    """An API server with OLM's kinds and nothing in it."""
    yield _stage
    _stage.clear()
