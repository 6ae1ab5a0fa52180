import pytest

from kubectl_plugins.files import to_yaml
from tests.kudo.support import KINDS, Repository, serving, shop, write
from tests.support.replay import install_crds


@pytest.fixture(autouse=True)
def repository(tmp_path_factory, monkeypatch):
    """The user's current repository. Every test has it, so that none can reach the public one."""
    served, home = Repository(), tmp_path_factory.mktemp("kudo")
    with serving(served.answer) as served.url:
        settings = {"repoVersion": "v1", "context": "local", "repositories": [{"name": "local", "url": served.url}]}
        write(home, {"repository/repositories.yaml": to_yaml(settings)})
        monkeypatch.setenv("KUDO_HOME", str(home))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for version in ("1.0.0", "1.1.0"):
            served.add("shop", version, "5.10", shop(version), description="A made-up shop.")
        yield served


@pytest.fixture(scope="module")
def kudo_crds(cluster):
    install_crds(cluster, "kudo", KINDS)
