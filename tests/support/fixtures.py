"""Fixtures that need no server, and so serve every tier."""

import venv

import pytest

from kubectl_plugins.engines.api.registry import ENGINES
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.dev import write_program, write_tree
from tests.support.kudo import Repository, serving, shop, write


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def journal(tmp_path):
    """A file outside the project, which the programs of a test find in $JOURNAL."""
    return tmp_path / "journal"


class Transcript(list):
    """A Narrator that keeps what it is told."""

    def note(self, message, fix=""):
        self.append(f"{message}\n{fix}".strip())

    action = success = warning = failure = note


@pytest.fixture
def say():
    return Transcript()


@pytest.fixture
def stand_in_ansible(tmp_path):
    """Makes a Python environment that looks like Ansible's to the checks before a start, and returns its bin."""

    def make(plugin=True):
        venv.create(tmp_path / "ansible", symlinks=True)
        packages, programs = next(tmp_path.glob("ansible/lib/*/site-packages")), tmp_path / "ansible/bin"
        write_tree(packages, {"ansible_runner.py": "", "requests_unixsocket.py": ""})
        if plugin:
            entry = "[ansible_runner.plugins]\nhttp = ansible_runner_http\n"
            write_tree(packages / "http-1.dist-info", {"METADATA": "Name: http", "entry_points.txt": entry})
        for name in ("ansible-operator", "ansible-playbook", "ansible-runner"):
            write_program(programs / name, "")
        (programs / "ansible-runner").write_text(f"#!{programs}/python\n")
        return programs

    return make


@pytest.fixture
def repository(tmp_path_factory, monkeypatch):
    """The user's current repository. Each of KUDO's tests has it, so that none can reach the public one."""
    served, home = Repository(), tmp_path_factory.mktemp("kudo")
    with serving(served.answer) as served.url:
        settings = {"repoVersion": "v1", "context": "local", "repositories": [{"name": "local", "url": served.url}]}
        write(home, {"repository/repositories.yaml": to_yaml(settings)})
        monkeypatch.setenv("KUDO_HOME", str(home))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for version in ("1.0.0", "1.1.0"):
            served.add("shop", version, "5.10", shop(version), description="A made-up shop.")
        yield served


@pytest.fixture
def labelled_engine(monkeypatch):
    monkeypatch.setitem(ENGINES, "labelled", "tests.support.labelled")
