"""Start-up, as ratios to `kubectl get ns`: a fresh pip install, and the executables in dist/ if they are built."""

import os
import shutil
import subprocess
import tempfile
import venv
from pathlib import Path

from benchmarks.harness import figure, paired, seconds
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.olm import Stage
from tests.support.programs import ROOT, environment, programs
from tests.support.recordings import final_state, load

PEERS = {"kubectl-operator": "kubectl operator list -A", "kubectl-kudo": "kubectl kudo --help", "helm": "helm list -A"}


def main():
    with ControlPlane(programs()) as plane, tempfile.TemporaryDirectory() as folder:
        Stage(plane).settle(final_state(load("group-expands-then-contracts")))
        base = environment(plane.kubeconfig)

        def ratios(lines, env):
            measures = (lambda w=w: seconds(w.split(), env) for w in ("kubectl get ns", *lines))
            yardstick, *times = paired(*measures, runs=21)
            figure("kubectl get ns", yardstick * 1000, " ms")
            return [each / yardstick for each in times]

        venv.create(folder, with_pip=True)
        subprocess.run(
            [f"{folder}/bin/pip", "install", "--quiet", "--disable-pip-version-check", ROOT], env=base, check=True
        )
        ways = {"pip install": (Path(folder, "bin"), 1.3, 5)}
        if executables := [path for path in (ROOT / "dist").glob("kubectl-op_*") if not path.suffix]:
            links = Path(folder, "krew")
            links.mkdir()
            for path in executables:
                for name in (path.name, path.name.replace("kubectl-", "kubectl_complete-")):
                    (links / name).symlink_to(path)
            ways["single binary"] = (links, 3, 7)
            figure("largest executable", max(path.stat().st_size for path in executables) / 1e6, " MB", at_most=25)
        for way, (place, for_help, for_list) in ways.items():
            env = base | {"PATH": f"{place}{os.pathsep}{base['PATH']}"}
            # The targets are for our executables. Called through kubectl, each also waits for kubectl to start.
            targets = {
                "kubectl-op_install --help": for_help,
                "kubectl_complete-op_install --wa": for_help,
                "kubectl-op_groups list -n demo": for_list,
                "kubectl op-install --help": None,
                "kubectl __complete op-install --wa": None,
                "kubectl op-groups list -n demo": None,
            }
            for (line, target), ratio in zip(targets.items(), ratios(targets, env), strict=True):
                figure(f"{way}: {line}", ratio, "x", at_most=target)
        idle = Path(folder, "kubectl-nothing")
        idle.write_text("#!/bin/sh\n")
        idle.chmod(0o755)
        peers = ["kubectl nothing", *(line for program, line in PEERS.items() if shutil.which(program))]
        env = base | {"PATH": f"{folder}{os.pathsep}{base['PATH']}"}
        for line, ratio in zip(peers, ratios(peers, env), strict=True):
            figure(line, ratio, "x")
