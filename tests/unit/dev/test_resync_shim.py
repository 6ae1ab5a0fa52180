"""The shim that carries out the decision at an Ansible operator's start. No operator is needed."""

import http.server
import json
import os
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects.resync import scheduler
from kubectl_plugins.dev.projects.resync.calls import read_call
from kubectl_plugins.dev.projects.resync.kinds import WatchedKind
from kubectl_plugins.dev.projects.resync.scheduler import Scheduler
from kubectl_plugins.dev.projects.resync.shim import Shim
from kubectl_plugins.dev.projects.watches import Watch
from tests.support.dev import lines_of, record, save, thing, write_program, write_tree


class Stage:
    """Plays the operator's side: its input folder, its event socket, and the call to ansible-runner."""

    def __init__(self, folder, say):
        self.folder, self.say, self.events = folder, say, []
        stage = self

        class Events(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                stage.events.append(Obj(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
                self.send_response_only(204)
                self.end_headers()

        self.server = socketserver.UnixStreamServer(str(folder / "events"), Events)
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        script = f"""echo "$PATH" >> {folder}/runs; mkdir -p "$2/artifacts/$4/job_events"
            echo "$EVENT" > "$2/artifacts/$4/job_events/1.json"; exit $STATUS"""
        self.runner = str(write_program(folder / "real" / "ansible-runner", script))
        self.shim = None

    def restart(self, mode="auto"):
        if self.shim:
            self.shim.close()
        watch = Watch(Obj(group="example.com", version="v1", kind="Thing"), Path(), {})
        kinds = [WatchedKind(None, watch, "today", [], None)]
        self.scheduler = Scheduler(kinds, self.folder / "records", self.say, mode=mode, slots=1, edited=False)
        self.shim = Shim(self.folder / "shim", sys.executable, self.runner, self.scheduler)
        self.shim.open()

    def arguments(self, resource, events="events"):
        meta = {"name": resource.name, "namespace": resource.namespace}
        variables = {"ansible_operator_meta": meta, "_example_com_thing": resource, "_example_com_thing_spec": {}}
        settings = {"runner_http_url": str(self.folder / events), "runner_http_path": "/events/"}
        write_tree(self.folder / "in/env", {"extravars": json.dumps(variables), "settings": json.dumps(settings)})
        return ["run", str(self.folder / "in"), "-i", "1"]

    def call(self, resource=None, *, arguments=None, status=0, event=None):
        """What became of the call: "ran", or the event that the operator got."""
        runs, events = len(lines_of(self.folder / "runs")), len(self.events)
        event = json.dumps(event or {"event": "playbook_on_stats"})
        environment = self.shim.environment({"PATH": os.defpath, "STATUS": str(status), "EVENT": event})
        done = subprocess.run(["ansible-runner", *(arguments or self.arguments(resource or thing()))], env=environment)
        ran = lines_of(self.folder / "runs")[runs:]
        assert (ran, done.returncode) in [([os.defpath], status), ([], 0)]
        (outcome,) = ["ran"] * len(ran) + [each["event"] for each in self.events[events:]]
        return outcome


@pytest.fixture
def stage(say):
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket's name
        stage = Stage(Path(folder), say)
        stage.restart()
        assert stage.call(thing(conditions=[])) == "ran"
        yield stage
        stage.shim.close()
        stage.server.shutdown()
        stage.server.server_close()


def test_the_shim_postpones_or_skips_only_the_first_call(stage):
    stage.restart()
    assert [stage.call(), stage.call()] == ["runner_on_ok", "ran"]
    assert stage.events[0].text("event_data.res.period") == "1.000s"
    stage.restart("skip")
    assert [stage.call(), stage.call()] == ["playbook_on_stats", "ran"]


@pytest.mark.parametrize(
    ("run", "afterwards"),
    [
        ({"status": 2}, "ran"),
        ({"event": {"event": "verbose"}}, "ran"),
        (
            {
                "event": {
                    "event": "playbook_on_stats",
                    "event_data": {"task_action": "requeue_after", "res": {"period": "1s"}},
                }
            },
            "runner_on_ok",
        ),
    ],
)
def test_only_a_finished_success_can_be_skipped(stage, run, afterwards):
    assert stage.call(**run) == "ran"
    stage.restart("skip")
    assert stage.call() == afterwards


def test_records_hold_digests_and_a_format(stage):
    (path,) = (stage.folder / "records").iterdir()
    stored = json.loads(path.read_text())
    assert stored.pop("milliseconds") >= 0
    assert stored == {"format": 1, **record()}


@pytest.mark.parametrize("damage", ["", "{", "[]", json.dumps({"format": 2, **record()})])
def test_a_damaged_record_means_a_run(stage, damage):
    save(next((stage.folder / "records").iterdir()), damage)
    stage.restart("skip")
    assert stage.call() == "ran"


@pytest.mark.parametrize("doubt", ["arguments", "variables", "socket", "op-dev is gone"])
def test_any_doubt_means_a_run(stage, doubt):
    stage.restart("skip")
    arguments = stage.arguments(thing(), "nobody" if doubt == "socket" else "events")
    if doubt == "arguments":
        arguments[0] = "start"
    elif doubt == "variables":
        save(stage.folder / "in/env/extravars", '{"resource": {}}')
    elif doubt == "op-dev is gone":
        stage.shim.close()
    assert stage.call(arguments=arguments) == "ran"


def test_the_postponed_take_turns_and_leave_a_worker_free(stage, monkeypatch):
    # Turns are only milliseconds apart here, so time that passes between the calls would reorder the delays.
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=partial(float, time.monotonic())))

    def admit(resource):
        return stage.scheduler.admit(read_call(stage.arguments(resource)))

    assert [admit(thing(name)) for name in "bcd"] == [None] * 3
    delays = [float(event.text("event_data.res.period")[:-1]) for event in stage.events]
    assert delays[0] < delays[1] < delays[2]
    new = admit(thing("new", conditions=[]))
    assert admit(thing("b")) is None
    stage.scheduler.finish(new, exited_well=True)
    first = admit(thing("b"))
    assert first
    assert admit(thing("c")) is None
    assert admit(thing("d", spec="edited"))
    stage.scheduler.finish(first, exited_well=True)
    assert admit(thing("c"))
