"""op-dev's reload: its delay beside watchexec's, a huge ignored tree, and what 200 reloads leave behind."""

import os
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import figure, paired
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.dev import OpDev, write_tree
from tests.support.programs import programs

OPERATOR = ["sh", "-c", "echo > ../started; sleep 600 & exec sleep 600"]
RELOADS = 200


class Workspace:
    """A project of 300 files, whose operator says on a pipe that it has started."""

    def __init__(self, folder):
        self.folder = folder
        self.project = write_tree(folder / "project", {f"src/{n // 10}/{n}.txt": str(n) for n in range(300)})
        os.mkfifo(folder / "started")
        self._pipe = os.open(folder / "started", os.O_RDWR)

    def op_dev(self, plane):
        words = ["--context", plane.context, "--", *OPERATOR]
        return OpDev(self.project, words, home=self.folder / "home", kubeconfig=plane.kubeconfig)

    def await_start(self):
        if not select.select([self._pipe], [], [], 60)[0]:
            raise RuntimeError(f"nothing started in {self.project}")
        os.read(self._pipe, 100)

    def reload(self, rest=0.3):
        time.sleep(rest)
        started = time.perf_counter()
        (self.project / "src/0/0.txt").write_text(str(started))
        self.await_start()
        return time.perf_counter() - started


def beside_watchexec(plane, folder):
    if not shutil.which("watchexec"):
        print("reload delay: skipped, since watchexec is not on PATH")
        return
    ours, theirs = Workspace(folder / "ours"), Workspace(folder / "theirs")
    command = ["watchexec", "--restart", "--quiet", "--shell=none", "--", *OPERATOR]
    with ours.op_dev(plane), subprocess.Popen(command, cwd=theirs.project, stdin=subprocess.DEVNULL) as watchexec:
        try:
            ours.await_start(), theirs.await_start()
            our_time, their_time = paired(ours.reload, theirs.reload, runs=41)
        finally:
            watchexec.terminate()
    figure("from save to start, op-dev", our_time * 1000, " ms")
    figure("from save to start, watchexec -r", their_time * 1000, " ms")
    figure("op-dev over watchexec", our_time / their_time, at_most=1.5)


def huge_tree(plane, folder):
    workspace = Workspace(folder / "huge")
    (workspace.project / ".gitignore").write_text("cache/\n")
    for number in range(5000):
        (workspace.project / f"cache/{number}").mkdir(parents=True)
        for name in "0123456789":
            (workspace.project / f"cache/{number}/{name}").touch()
    started = time.perf_counter()
    with workspace.op_dev(plane) as dev:
        workspace.await_start()
        figure("ready among 50,000 ignored files", time.perf_counter() - started, " s", at_most=2)
        time.sleep(1)
        process, idle = psutil.Process(dev.process.pid), 20
        before = sum(process.cpu_times()[:2])
        time.sleep(idle)
        figure("idle there", (sum(process.cpu_times()[:2]) - before) / idle * 100, "% of a core", at_most=1)


def endurance(plane, folder):
    workspace = Workspace(folder / "long")

    def after(reloads):
        for _ in range(reloads):
            workspace.reload(rest=0.02)
        time.sleep(1)
        running = [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(workspace.project)]
        return len(running) + len(process.children()), process.num_fds(), process.memory_info().rss / 2**20

    with workspace.op_dev(plane) as dev:
        process = psutil.Process(dev.process.pid)
        workspace.await_start()
        processes, descriptors, memory = (late - early for early, late in zip(after(20), after(RELOADS), strict=True))
    figure(f"more processes after {RELOADS} reloads", processes, at_most=0)
    figure("more descriptors", descriptors, at_most=0)
    figure("more memory", memory, " MiB", at_most=1)


def main():
    with ControlPlane(programs()) as plane, tempfile.TemporaryDirectory() as folder:
        for measure in (beside_watchexec, huge_tree, endurance):
            measure(plane, Path(folder).resolve())
