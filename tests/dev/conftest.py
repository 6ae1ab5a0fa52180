import contextlib
import venv

import pytest

from tests.dev.support import OpDev, write_program, write_tree


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def journal(tmp_path):
    """A file outside the project, which the programs of a test find in $JOURNAL."""
    return tmp_path / "journal"


@pytest.fixture
def op_dev(project, journal, tmp_path, control_plane):
    """Starts op-dev in the project, by default with the test control plane as its explicit context."""
    with contextlib.ExitStack() as stack:

        def start(*words, context="test", **options):
            defaults = {"home": tmp_path / "home", "kubeconfig": control_plane.kubeconfig, "JOURNAL": str(journal)}
            chosen = ["--context", context] if context else []
            return stack.enter_context(OpDev(project, [*chosen, *words], **defaults | options))

        yield start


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
