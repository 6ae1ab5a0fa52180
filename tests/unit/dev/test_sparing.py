"""What op-dev leaves alone."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.upgrading import at_revision
from kubectl_plugins.dev.sandbox.own_certificate import Mount, linked
from kubectl_plugins.dev.settings import Settings
from tests.support.dev import write_tree
from tests.support.programs import program


@pytest.fixture
def link():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder, "certs")


@pytest.mark.parametrize(
    ("target", "is_replaced"),
    [("/absent/my-certs", False), ("/absent/op-dev-x/tmp/k8s-webhook-server/serving-certs", True)],
)
def test_only_a_link_of_a_killed_run_is_replaced(link, tmp_path, target, is_replaced):
    link.symlink_to(target)
    with linked(Mount(Obj(), str(link)), tmp_path):
        assert link.readlink() == (tmp_path if is_replaced else Path(target))
    assert link.is_symlink() != is_replaced


def test_what_has_taken_the_links_place_stays(link, tmp_path):
    with linked(Mount(Obj(), str(link)), tmp_path):
        link.unlink()
        link.write_text("mine")
    assert link.read_text() == "mine"


def test_an_earlier_revision_cannot_build_into_the_working_tree(tmp_path):
    root = write_tree(tmp_path / "project", {"main.py": "old", "bin/manager": "built", ".gitignore": "bin"})
    for words in (["init"], ["add", "."], ["-c", "user.name=x", "-c", "user.email=x@example.com", "commit", "-m", "x"]):
        subprocess.run([program("git"), *words], cwd=root, check=True, capture_output=True)
    then = at_revision(Settings(root), "HEAD", tmp_path / "then")
    assert sorted(path.name for path in then.root.iterdir()) == [".gitignore", "main.py"]
    assert then.environment["PYTHONPATH"].startswith(str(then.root))
