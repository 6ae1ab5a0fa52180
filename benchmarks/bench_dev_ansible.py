"""How long new work waits when an Ansible operator with 100 resources restarts, beside the stock operator."""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import figure
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.dev import Greetings, OpDev, copy_example, edit, eventually, lines_of, save
from tests.support.programs import environment, programs

OLD = [f"old-{number:03}" for number in range(100)]
ROUNDS = 3
TASK = "- shell: echo first {{ ansible_operator_meta.name }} >> $JOURNAL\n"
STOCK = ["ansible-operator", "run", "--metrics-bind-address=0", "--health-probe-bind-address=0"]


class Bench:
    def __init__(self, plane, folder):
        self.plane, self.folder = plane, folder
        self.project, self.journal = copy_example("ansible", folder / "project"), folder / "journal"
        self.tasks = self.project / "roles/greeting/tasks/main.yml"
        save(self.tasks, TASK)
        self.greetings = Greetings(plane.connect(), "ansible")

    def op_dev(self):
        self.journal.write_text("")
        words = ["--context", self.plane.context, "--apply-crds"]
        options = {"home": self.folder / "home", "kubeconfig": self.plane.kubeconfig, "JOURNAL": str(self.journal)}
        return OpDev(self.project, words, **options)

    def until(self, check):
        eventually(check, policy=3600, pause=0.05)

    def has_succeeded(self, name):
        return self.greetings.get(name).condition("Successful", "True")

    def fill(self):
        with self.op_dev() as dev:
            dev.expect("installed")
        for name in OLD:
            self.greetings.create(name)

    def handle_new(self, started):
        """A resource is made as soon as the operator has listed the others, so it is last in the queue."""
        self.greetings.create("new")
        self.until(lambda: self.has_succeeded("new"))
        took = time.perf_counter() - started
        self.greetings.delete("new")
        return took

    def stock(self):
        self.journal.write_text("")
        log = self.folder / "stock.log"
        variables = environment(self.plane.kubeconfig, JOURNAL=str(self.journal), ANSIBLE_GATHERING="explicit")
        started = time.perf_counter()
        with open(log, "w") as output:
            operator = subprocess.Popen(STOCK, cwd=self.project, env=variables, stdout=output, stderr=output)
        try:
            self.until(lambda: "Starting workers" in log.read_text())
            took = self.handle_new(started)
            self.until(lambda: len(lines_of(self.journal)) >= len(OLD))
            backlog = time.perf_counter() - started
            self.until(lambda: all(map(self.has_succeeded, reversed(OLD))))
            return took, backlog
        finally:
            operator.terminate()
            operator.wait()

    def restart(self):
        started = time.perf_counter()
        with self.op_dev() as dev:
            dev.expect("Starting workers")
            return self.handle_new(started)

    def edit_role(self, old, new):
        with self.op_dev() as dev:
            dev.expect(" left")
            started = time.perf_counter()
            edit(self.tasks, old, new)
            self.until(lambda: f"{new} old" in self.journal.read_text())
            return time.perf_counter() - started


def main():
    if not (shutil.which("ansible-operator") and shutil.which("ansible-runner")):
        print("skipped, since ansible-operator and ansible-runner are not on PATH")
        return
    with ControlPlane(programs()) as plane, tempfile.TemporaryDirectory() as folder:
        bench = Bench(plane, Path(folder))
        bench.fill()
        stock_new, backlog = bench.stock()
        our_new = statistics.median(bench.restart() for _ in range(ROUNDS))
        words = ["first", *(f"edit{number}" for number in range(ROUNDS))]
        our_edit = statistics.median(map(bench.edit_role, words, words[1:]))
    figure("from start until a new resource is handled, stock", stock_new, " s")
    figure("the same with op-dev", our_new, " s")
    figure("sooner by", stock_new / our_new, " times", at_least=8)
    figure("from start until stock is through its backlog", backlog, " s")
    figure("from saving a role until op-dev has run it", our_edit, " s")
    figure("sooner after an edit by", backlog / our_edit, " times", at_least=20)
