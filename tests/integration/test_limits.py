"""Little address space, an old encoding, and a command that was killed."""

import json
import resource
import subprocess
import sys

from kubectl_plugins.support.private_folders import PREFIX
from kubectl_plugins.terminal.output import as_list
from tests.support.programs import Kubectl

HOLDER = """
from kubectl_plugins.support.private_folders import private_folder
with private_folder() as folder:
    (folder / "kubeconfig").write_text("secret")
    print(flush=True)
    input()
"""


def test_a_hundred_objects_fit_into_a_gigabyte_of_address_space(control_plane):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1_000_000 * 1024,) * 2)

    objects = (
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"map-{number}"}} for number in range(100)
    )
    options = {"env": Kubectl(control_plane.kubeconfig).environment, "capture_output": True, "text": True}
    done = subprocess.run(
        ["kubectl-op_install", "-f=-"], input=json.dumps(as_list(objects)), preexec_fn=limit, **options
    )
    assert (done.returncode, "100 objects" in done.stderr) == (0, True), done.stderr


def test_the_next_command_removes_a_killed_ones_kubeconfig_and_no_other(control_plane, tmp_path):
    kubectl = Kubectl(control_plane.kubeconfig, TMPDIR=str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], env=kubectl.environment, **pipes) as holder:
        holder.stdout.readline()
        kubectl("op-status", check=True)
        assert len(list(tmp_path.glob(f"{PREFIX}*/kubeconfig"))) == 1
        holder.kill()
    (users := tmp_path / f"{PREFIX}notes").mkdir()
    (users / "lock").write_text("mine")
    kubectl("op-status", check=True)
    assert list(tmp_path.iterdir()) == [users]
