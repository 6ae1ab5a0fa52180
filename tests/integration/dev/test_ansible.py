"""The real ansible-operator. It has fixed ports, so all that needs them is in this one file."""

import fcntl
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.checking import SEEDS, assert_passes
from tests.support.dev import Greetings, as_in_a_pod, copy_example, edit, lines_of, save

real = pytest.mark.skipif(
    not (shutil.which("ansible-operator") and shutil.which("ansible-runner")),
    reason="ansible-operator and ansible-runner are not on PATH",
)
# It notes each run, and then waits or fails if a file beside the journal says so.
TASKS = """
- shell: |
    echo {{ leaving | default('run') }} {{ ansible_operator_meta.name }} >> $JOURNAL
    while test -e $JOURNAL.hold; do sleep 0.1; done
    test ! -e $JOURNAL.fail
"""
PRESERVE = "  preserveStatus: true\n  reconcilePeriod: 0\n"


@pytest.fixture(autouse=True)
def _the_only_ansible_operator():
    with open(Path(tempfile.gettempdir(), "kubectl-op-ansible-tests.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Rig:
    def __init__(self, op_dev, project, cluster, journal):
        copy_example("ansible", project)
        self.tasks, self.watches = project / "roles/greeting/tasks/main.yml", project / "watches.yaml"
        save(self.tasks, TASKS)
        self.greetings, self.journal, self._op_dev = Greetings(cluster, "ansible"), journal, op_dev

    def configure(self, lines):
        save(self.watches, self.watches.read_text() + lines)

    def start(self, *words, **options):
        self.journal.write_text("")
        flags = ("--apply-crds", "-n", self.greetings.namespace, "--args=--max-concurrent-reconciles=2")
        dev = self._op_dev(*flags, *words, **options)
        dev.expect("started in")
        return dev

    def succeeded(self, *names):
        return all(self.greetings.get(name).condition("Successful", "True") for name in names)

    def settle(self, *names):
        with self.start() as dev:
            for name in names:
                self.greetings.create(name)
            dev.until(lambda: self.succeeded(*names))

    @property
    def runs(self):
        return lines_of(self.journal)


@pytest.fixture
def rig(op_dev, project, cluster, journal):
    return Rig(op_dev, project, cluster, journal)


@real
def test_edits_take_effect_on_existing_resources(op_dev, project, cluster):
    copy_example("ansible", project)
    greetings = Greetings(cluster, "ansible")
    dev = op_dev("--apply-crds", "-n", greetings.namespace)
    dev.expect("started in")
    greetings.create("world")
    dev.until(lambda: greetings.message("world") == "Hello, world")
    edit(project / "roles/greeting/tasks/main.yml", "Hello", "{{ word | default('Howdy') }}")
    dev.until(lambda: greetings.message("world") == "Howdy, world")
    edit(project / "watches.yaml", "role: greeting", "role: nonesuch")
    assert "watches.yaml, line 4: the role nonesuch was not found" in dev.expect("The old process keeps running.")
    greetings.create("meanwhile")
    dev.until(lambda: greetings.message("meanwhile") == "Howdy, meanwhile")
    save(project / "playbooks/main.yml", "- {hosts: localhost, roles: [greeting]}")
    edit(project / "watches.yaml", "role: nonesuch", "playbook: /opt/ansible/playbooks/main.yml\n  vars: {word: Grüß}")
    dev.until(lambda: greetings.message("world") == "Grüß, world")


@real
def test_new_work_goes_first_and_the_postponed_all_run(rig):
    rig.configure("  markUnsafe: true\n")
    rig.settle("a", "b", "c", "d")
    rig.greetings.rename("d", "changed")
    rig.greetings.create("z")
    dev = rig.start()
    dev.expect("2 run now, 3 postponed, 0 left")
    assert (sorted(rig.runs[:2]), sorted(rig.runs[2:])) == (["run d", "run z"], ["run a", "run b", "run c"])
    dev.until(lambda: rig.succeeded(*"abcdz"))
    assert "Reconciler error" not in dev.output


@real
def test_a_waiting_resource_that_is_edited_or_deleted_runs_at_once(rig):
    rig.configure("  finalizer: {name: example.com/farewell, vars: {leaving: finalize}}\n")
    rig.settle("a", "b", "c", "d")
    rig.greetings.delete("d")
    with rig.start() as dev:
        dev.until(lambda: not rig.greetings.get("d"))
        dev.expect("1 run now, 3 postponed, 0 left")
    assert "finalize d" in rig.runs
    # As if each had taken ten minutes: only the first gets its turn during this test.
    for record in (rig.journal.parent / "home").glob("**/ansible/*.json"):
        edit(record, '"milliseconds": ', '"milliseconds": 600')
    dev = rig.start()
    dev.expect("0 run now, 3 postponed, 2 left")
    edited, deleted = (name for name in "abc" if f"run {name}" not in rig.runs)
    assert not rig.succeeded(edited)
    rig.greetings.rename(edited, "changed")
    rig.greetings.delete(deleted)
    dev.expect("0 left")
    dev.until(lambda: not rig.greetings.get(deleted))
    assert f"finalize {deleted}" in rig.runs
    dev.until(lambda: rig.succeeded(edited))
    assert f"run {edited}" in rig.runs


@real
def test_after_a_role_edit_nothing_is_skipped_and_the_latest_runs_first(rig):
    rig.configure(PRESERVE)
    rig.settle("a", "b", "c")
    dev = rig.start()
    dev.expect("0 left, 3 skipped")
    rig.greetings.rename("b", "changed")
    dev.until(lambda: rig.greetings.get("b").at("status.generation") == 2)
    edit(rig.tasks, "'run'", "'edited'")
    dev.expect("1 run now, 2 postponed, 0 left")
    assert rig.runs[:2] == ["run b", "edited b"]
    assert sorted(rig.runs[2:]) == ["edited a", "edited c"]


@real
def test_preserve_status_skips_with_no_local_records(rig, op_dev, tmp_path, project, control_plane):
    rig.configure(PRESERVE)
    rig.settle("a", "b")
    assert rig.greetings.get("a").at("status.generation") == 1
    rig.greetings.rename("b", "changed")
    elsewhere = shutil.copytree(project, tmp_path / "elsewhere")
    permissions = [("ansible.example.com", "greetings greetings/status", "get list watch update patch")]
    pod = as_in_a_pod(control_plane, rig.greetings.namespace, tmp_path / "pod", *permissions)
    rig.journal.write_text("")
    with op_dev(
        elsewhere,
        "--no-reload",
        "--allow-second-copy",
        "-n",
        rig.greetings.namespace,
        home=tmp_path / "new-machine",
        **pod,
    ) as dev:
        dev.expect("1 run now, 0 postponed, 0 left, 1 skipped")
        dev.until(lambda: rig.succeeded("a", "b") and rig.greetings.get("b").at("status.generation") == 2)
        assert rig.runs == ["run b"]
    for mode in ("defer", "all"):
        with rig.start("--resync", mode) as dev:
            dev.until(lambda: sorted(rig.runs) == ["run a", "run b"] and rig.succeeded("a", "b"))
            assert "skipped\n" not in dev.output


@real
@pytest.mark.parametrize("evidence", ["local", "cluster"])
def test_a_kill_in_mid_run_leads_to_a_rerun(rig, tmp_path, evidence):
    rig.configure(PRESERVE * (evidence == "cluster"))
    rig.settle("a", "b")
    hold = Path(f"{rig.journal}.hold")
    hold.touch()
    dev = rig.start("--resync", "defer")
    (interrupted,) = dev.until(lambda: rig.runs)
    family = psutil.Process(dev.process.pid).children(recursive=True)
    dev.stop(signal.SIGKILL)
    for process in family:
        if process.is_running() and process.name() != "sleep":
            process.kill()
    hold.unlink()
    if evidence == "cluster":
        shutil.rmtree(next((tmp_path / "home").glob("**/dev/*/ansible")))
    dev = rig.start(*["--resync", "skip"] * (evidence == "local"))
    dev.expect("1 run now, 0 postponed, 0 left, 1 skipped")
    dev.until(lambda: rig.succeeded("a", "b"))
    assert rig.runs == [interrupted]


@real
def test_a_failed_resource_is_not_skipped(rig):
    rig.configure(PRESERVE)
    fail = Path(f"{rig.journal}.fail")
    fail.touch()
    with rig.start() as dev:
        rig.greetings.create("a")
        dev.until(lambda: rig.greetings.get("a").condition("Failure", "True"))
    assert rig.greetings.get("a").at("status.generation") is None
    fail.unlink()
    rig.start().until(lambda: rig.succeeded("a"))
    assert rig.runs == ["run a"]


@real
def test_a_crd_that_would_prune_the_field_is_named(rig, project):
    rig.configure(PRESERVE)
    edit(project / "config/crd/bases/greetings.yaml", "x-kubernetes-preserve-unknown-fields: true", "")
    assert "preserveStatus has no effect on greetings.ansible.example.com" in rig.start().output


def test_report_the_proxy_port_cannot_be_moved(op_dev, project, stand_in_ansible):
    """https://github.com/operator-framework/operator-sdk/issues/5956"""
    copy_example("ansible", project)
    with socket.create_server(("127.0.0.1", 8888)):
        dev = op_dev("--args=--proxy-port=9999", "--env", f"PATH={stand_in_ansible()}")
        assert dev.wait() == 1
    assert "needs port 8888" in dev.output
    assert "cannot use another port" in dev.output
    assert "--proxy-port" not in dev.output


@real
@pytest.mark.timeout(1800)
@pytest.mark.usefixtures("control_plane_programs")
def test_the_example_passes_its_check_with_each_seed(project):
    for seed in SEEDS:
        assert_passes(copy_example("ansible", project), seed)
