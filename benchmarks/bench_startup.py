"""Start-up, as ratios to `kubectl get ns`: a fresh pip install, and the executables in dist/ if they are built."""

import os
import shutil
import subprocess
import tempfile
import venv
from pathlib import Path

from benchmarks.harness import figure, paired, seconds
from kubectl_plugins.dev.controlplane import ControlPlane
from tests.support.olm import Stage
from tests.support.programs import ROOT, environment, programs
from tests.support.recordings import final_state, load

PEERS = {"kubectl-operator": "operator list -A", "kubectl-kudo": "kudo --help"}


def main():
    with ControlPlane(programs()) as plane, tempfile.TemporaryDirectory() as folder:
        Stage(plane.connect()).settle(final_state(load("group-expands-then-contracts")))
        base = environment(plane.kubeconfig)

        def ratios(lines, env):
            measures = (lambda w=w: seconds([programs()["kubectl"], *w.split()], env) for w in ("get ns", *lines))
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
            figure("largest executable", max(path.stat().st_size for path in executables) / 1e6, " MB", at_most=18)
        for way, (place, for_help, for_list) in ways.items():
            env = base | {"PATH": f"{place}{os.pathsep}{base['PATH']}"}
            targets = {
                "op-install --help": for_help,
                "__complete op-install --wa": for_help,
                "op-groups list -n demo": for_list,
                "op-status -A": None,
            }
            for (line, target), ratio in zip(targets.items(), ratios(targets, env), strict=True):
                figure(f"{way}: kubectl {line}", ratio, "x", at_most=target)
        peers = [line for program, line in PEERS.items() if shutil.which(program)]
        for line, ratio in zip(peers, ratios(peers, base), strict=True):
            figure(f"kubectl {line}", ratio, "x")
