"""The decision at an Ansible operator's start, and the shim that carries it out. No operator is needed."""

import http.server
import json
import os
import socketserver
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects.watches import Watch
from kubectl_plugins.dev.resync.calls import read_call
from kubectl_plugins.dev.resync.deciding import Action, Case, decide, inputs_of
from kubectl_plugins.dev.resync.kinds import WatchedKind, keeps_saved_fields, latest_of
from kubectl_plugins.dev.resync.scheduler import Scheduler
from kubectl_plugins.dev.resync.shim import Shim
from tests.dev.support import lines_of, save, write_program, write_tree

RUN, POSTPONE, SKIP = Action
SUCCESS = [{"type": "Successful", "status": "False", "reason": "Successful"}, {"type": "Failure", "status": "False"}]
FAILURE = [SUCCESS[0], {"type": "Failure", "status": "True"}]


def thing(name="a", metadata=(), spec="x", conditions=SUCCESS, **status):
    meta = {"name": name, "namespace": "default", "uid": f"uid-{name}", "generation": 2, **dict(metadata)}
    status = {"conditions": conditions, **status}
    return Obj(apiVersion="example.com/v1", kind="Thing", metadata=meta, spec={"secret": spec}, status=status)


def record(result="succeeded", code="today"):
    return Obj(inputs=inputs_of(thing()), code=code, result=result)


SAVED = {"generation": 2, "codeDigest": "today"}
# The case, and what happens by default, with --resync skip, and with preserveStatus.
TABLE = {
    "deleting": (Case(thing(metadata={"deletionTimestamp": "now"}, **SAVED), "today", record()), RUN, RUN, RUN),
    "new": (Case(thing(conditions=[]), "today"), RUN, RUN, RUN),
    "spec changed": (Case(thing(spec="y"), "today", record()), RUN, RUN, RUN),
    "label changed": (Case(thing(metadata={"labels": {"a": "b"}}), "today", record()), RUN, RUN, RUN),
    "failed": (Case(thing(), "today", record("failed")), RUN, RUN, RUN),
    "interrupted": (Case(thing(**SAVED), "today", record("running")), RUN, RUN, RUN),
    "interrupted elsewhere": (Case(thing(codeDigest="today"), "today", record()), RUN, RUN, RUN),
    "failure condition": (Case(thing(conditions=FAILURE, **SAVED), "today", record()), RUN, RUN, RUN),
    "damaged record": (Case(thing(**SAVED), "today", Obj()), RUN, RUN, RUN),
    "code changed": (Case(thing(**SAVED), "today", record(code="old")), POSTPONE, POSTPONE, POSTPONE),
    "code changed, latest": (Case(thing(), "today", record(code="old"), latest=True), RUN, RUN, RUN),
    "saved digest differs": (Case(thing(generation=2, codeDigest="old"), "today"), POSTPONE, POSTPONE, POSTPONE),
    "edited, no digest": (Case(thing(generation=2), "today", edited=True), POSTPONE, POSTPONE, POSTPONE),
    "edited, no digest, latest": (Case(thing(), "today", edited=True, latest=True), RUN, RUN, RUN),
    "settled": (Case(thing(), "today", record(), latest=True), POSTPONE, SKIP, POSTPONE),
    "settled and saved": (Case(thing(**SAVED), "today", record()), POSTPONE, SKIP, SKIP),
    "has a timer": (Case(thing(codeDigest="today"), "today", record("requeued")), POSTPONE, POSTPONE, POSTPONE),
    "no record, succeeded": (Case(thing(), "today"), POSTPONE, POSTPONE, POSTPONE),
    "no record, observed": (Case(thing(observedGeneration="2"), "today"), POSTPONE, SKIP, POSTPONE),
    "no record, observed another": (Case(thing(observedGeneration=1), "today"), RUN, RUN, RUN),
    "no record, role's generation": (Case(thing(generation=2), "today"), POSTPONE, SKIP, SKIP),
    "no record, no success known": (Case(thing(conditions=[], generation=2), "today"), RUN, RUN, RUN),
    "no record, saved": (Case(thing(conditions=[], **SAVED), "today"), POSTPONE, SKIP, SKIP),
    "no record, saved another": (Case(thing(generation=1, codeDigest="today"), "today"), RUN, RUN, RUN),
    "a later call": (Case(thing(**SAVED), "today", record(), first_call=False), RUN, RUN, RUN),
}


@pytest.mark.parametrize("row", TABLE)
def test_the_decision(row):
    case, *wanted = TABLE[row]
    assert [decide(case), decide(replace(case, mode="skip")), decide(replace(case, preserves=True))] == wanted
    assert decide(replace(case, mode="defer", preserves=True)) == wanted[0]


junk = st.sampled_from([None, "", 0, 2, "2", True, [], {}, [None], "today", "old"])
statuses = st.fixed_dictionaries(
    {"conditions": st.just(SUCCESS) | junk},
    optional={"generation": st.just(2) | junk, "observedGeneration": junk, "codeDigest": st.just("today") | junk},
)
cases = st.builds(
    Case,
    resource=statuses.map(lambda status: thing(**status)),
    code=st.just("today"),
    record=st.none() | st.just(record()) | st.builds(record, junk, junk),
    mode=st.sampled_from(["auto", "defer", "skip"]),
    preserves=st.booleans(),
    latest=st.booleans(),
    edited=st.booleans(),
)


@given(cases)
def test_a_deleting_changed_or_failed_resource_always_runs(case):
    status = case.resource["status"]
    spoilt = [
        replace(case, resource=thing(metadata={"deletionTimestamp": "now"}, **status)),
        replace(case, resource=thing(metadata={"generation": 3}, **status | {"generation": 2})),
        replace(case, resource=thing(spec="y", **status), record=record()),
        replace(case, resource=thing(**status | {"conditions": FAILURE})),
        replace(case, record=record("failed")),
        replace(case, record=record("running")),
    ]
    assert {decide(each) for each in spoilt} == {RUN}


@given(cases)
def test_nothing_is_skipped_once_the_code_has_changed(case):
    assert decide(replace(case, code="tomorrow", edited=True)) is not SKIP


def test_the_latest_is_the_one_that_a_user_changed_last():
    def written(name, *writes, **metadata):
        return thing(name, {"creationTimestamp": "1", "managedFields": list(writes), **metadata})

    things = [
        written("status", {"time": "9", "subresource": "status"}, {"time": "9", "manager": "ansible-operator"}),
        written("earlier", {"time": "5"}, resourceVersion="99"),
        written("edited", {"time": "5"}, resourceVersion="100"),
        written("leaving", {"time": "7"}, deletionTimestamp="8"),
    ]
    assert latest_of(things) == "uid-edited"


OPEN = {"x-kubernetes-preserve-unknown-fields": True}
DECLARED = {"generation": {"type": "integer"}, "codeDigest": {"type": "string"}}


@pytest.mark.parametrize(
    ("schema", "keeps"),
    [
        (OPEN, True),
        ({"properties": {"status": OPEN}}, True),
        ({"properties": {"status": {"properties": DECLARED}}}, True),
        ({"properties": {"status": {"properties": {"generation": DECLARED["generation"]}}}}, False),
        ({"properties": {"status": {**OPEN, "properties": {"generation": {"type": "string"}}}}}, False),
        ({**OPEN, "properties": {"status": {"type": "object"}}}, False),
    ],
)
def test_which_crds_keep_what_is_saved(schema, keeps):
    assert keeps_saved_fields(Obj(schema={"openAPIV3Schema": schema}, subresources={"status": {}})) is keeps
    assert not keeps_saved_fields(Obj(schema={"openAPIV3Schema": schema}))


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


def test_the_postponed_take_turns_and_leave_a_worker_free(stage):
    def admit(resource):
        return stage.scheduler.admit(read_call(stage.arguments(resource)))

    assert [admit(thing(name)) for name in "bcd"] == [None] * 3
    delays = [float(event.text("event_data.res.period")[:-1]) for event in stage.events]
    assert delays == sorted(delays)
    new = admit(thing("new", conditions=[]))
    assert admit(thing("b")) is None
    stage.scheduler.finish(new, exited_well=True)
    first = admit(thing("b"))
    assert first
    assert admit(thing("c")) is None
    assert admit(thing("d", spec="edited"))
    stage.scheduler.finish(first, exited_well=True)
    assert admit(thing("c"))
