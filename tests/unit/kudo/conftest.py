import pytest


@pytest.fixture(autouse=True)
def _no_public_repository(repository):
    pass
