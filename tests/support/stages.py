"""One scenario, two stages: real controllers, which can be recorded, or that recording on a bare API server."""

import inspect
import json
import os
import re
import secrets
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from tests.support.programs import Kubectl
from tests.support.recordings import Recorder, load, save
from tests.support.reference import shipped_roles
from tests.support.replay import Replay
from tests.support.sweeper import Sweeper

WORKLOADS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.POD, kinds.STATEFUL_SET)


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def result_of(process, expect):
    stdout, stderr = process.communicate(timeout=170)
    print(stderr)
    assert process.returncode == expect, stdout + stderr
    return stdout


class Stage:
    """Each thing that the user does is a step. The controllers answer it before the next one begins."""

    def __init__(self, cluster, kubectl, namespace):
        self.cluster, self.namespace, self._kubectl = cluster, namespace, kubectl

    def _start(self, *words):
        return self._kubectl.start(*words, "-n", self.namespace)

    def start(self, *words):
        with self.step(" ".join(["kubectl", *words]), takes=3):
            return self._start(*words)

    def run(self, *words, expect=0):
        with self.step(" ".join(["kubectl", *words])):
            return result_of(self._start(*words), expect)

    def paste(self, fix):
        with self.step("paste the fix"):
            subprocess.run(fix, shell=True, env=self._kubectl.environment, check=True)

    def report(self, *words, expect=0):
        return Obj(json.loads(self.run(*words, "-o=json", expect=expect)))

    def install(self, *words, expect=0):
        return self.report("op-install", *words, "--wait", expect=expect)

    def submit(self, *words):
        """An install that doesn't wait. It exits 0 if it has seen no trouble yet, and only then."""
        with self.step(" ".join(["kubectl", "op-install", *words])):
            process = self._start("op-install", *words, "-o=json")
            state = json.loads(process.communicate(timeout=170)[0])["state"]
        assert (state, process.returncode) in {("Progressing", 0), ("Stuck", 3)}

    def sees(self, name, code):
        """Waits until this is op-status's first finding, for causes that no wait would end on."""
        with self.step(f"see {code}"):
            for _ in range(60):
                report = Obj(json.loads(self._start("op-status", name, "-o=json").communicate()[0]))
                if codes(report)[:1] == [code]:
                    return report
                time.sleep(0.5)
        return pytest.fail(json.dumps(report, indent=2))


class Live(Stage):
    def __init__(self, cluster, kubectl, namespace, recorder):
        super().__init__(cluster, kubectl, namespace)
        self._recorder = recorder

    def end(self):
        """What follows is tidying up, and no part of the recording."""
        self._recorder.__exit__()

    @contextmanager
    def step(self, note, takes=1.2):
        self._recorder.step(note)
        yield
        time.sleep(takes)  # also puts each step in a second of its own, which is as fine as timestamps go


class Replayed(Stage):
    def __init__(self, cluster, kubectl, events, users):
        super().__init__(cluster, kubectl, "demo")
        self.replay = Replay(cluster, events, users=users)
        self.users_writes = []
        self._events, self._users = events, users
        self._steps = [index for index, event in enumerate(events) if event.note] + [len(events)]
        self.replay.run(until=lambda event: event.note)

    def _start(self, *words):
        """Each plugin runs as a user of its own name, who has only the documented permissions."""
        return super()._start(*words, *[f"--as={words[0]}"] * words[0].startswith("op-"))

    def submit(self, *words):
        """Here the controllers answer only once the command has ended, so it cannot have seen trouble."""
        answer = self._begin(" ".join(["kubectl", "op-install", *words]))
        assert json.loads(result_of(self._start("op-install", *words, "-o=json"), 0))["state"] == "Progressing"
        answer().finish()

    @contextmanager
    def step(self, note, takes=None):
        self._begin(note)()
        yield
        self.replay.finish()

    def instead(self, *words, stdin="", expect=0):
        """An admin makes the next step's writes in another way, and the controllers answer as they did then."""
        self._begin(self._events[self._steps[0]].note)()
        done = self._kubectl(*words, stdin=stdin)
        assert done.returncode == expect, done.stdout + done.stderr
        self.replay.finish()
        return done.stdout

    def _begin(self, note):
        """Gives the function that starts the controllers' side of the step."""
        start = self._steps.pop(0)
        recorded = self._events[start]
        assert recorded.note == note, "the scenario has changed: record it again"
        self.users_writes = [e for e in self._events[start : self._steps[0]] if e.object and self._users(e)]
        return lambda: self.replay.start(until=lambda event: event.note and event is not recorded)


def scenarios_in(module):
    """The tests of a module that play on a stage, by name."""
    tests = {name: test for name, test in vars(module).items() if name.startswith("test_")}
    return {name: test for name, test in tests.items() if "stage" in inspect.signature(test).parameters}


def scenario_name(request):
    return request.node.originalname.removeprefix("test_").replace("_", "-")


@contextmanager
def live(cluster, kubectl, recording, watched, keep=lambda item: False):
    namespace = f"op-{secrets.token_hex(3)}"
    kubectl("create", "namespace", namespace, check=True)
    try:
        with Recorder(cluster, (*watched, *WORKLOADS), lambda i: i.namespace == namespace or keep(i)) as recorder:
            yield Live(cluster, kubectl, namespace, recorder)
        if os.environ.get("KUBECTL_OP_TEST_RECORD"):
            recording.parent.mkdir(exist_ok=True)
            save(recording, [replace(event, object=_trimmed(event.object)) for event in recorder.events])
            text = recording.read_text().replace(namespace, "demo")
            recording.write_text(re.sub(r"127\.0\.0\.1:\d+", "registry.example.com", text))
    finally:
        kubectl("delete", "namespace", namespace, "--wait=false")


def _trimmed(item):
    if not item:
        return item
    annotations = {key: value for key, value in item.annotations.items() if "last-applied" not in key}
    metadata = {key: value for key, value in item["metadata"].items() if key not in ("resourceVersion", "annotations")}
    return Obj(item | {"metadata": metadata | ({"annotations": annotations} if annotations else {})})


@contextmanager
def replayed(control_plane, recording, users, engine):
    cluster, kubectl = control_plane.connect(), Kubectl(control_plane.kubeconfig)
    sweeper = Sweeper(control_plane)
    cluster.request("POST", kinds.NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    grant_documented_permissions(kubectl, engine)
    stage = Replayed(cluster, kubectl, load(recording.stem, recording.parent), users)
    try:
        yield stage
    finally:
        try:
            stage.replay.stop()
        finally:
            sweeper.sweep()


def grant_documented_permissions(kubectl, engine):
    roles, items = shipped_roles(engine), []
    for role in roles:
        name, api = role["metadata"]["name"], {"apiVersion": kinds.ROLE.api_version}
        needing = roles if role is roles[0] else [role]
        users = [each["metadata"]["name"].removeprefix(f"{engine}-") for each in needing]
        reference = {"apiGroup": kinds.ROLE.group, "kind": role["kind"], "name": name}
        binding = {"kind": f"{role['kind']}Binding", "roleRef": reference}
        binding["subjects"] = [{"apiGroup": kinds.ROLE.group, "kind": "User", "name": user} for user in users]
        items += [api | role, api | binding | {"metadata": {"name": name}}]
    stdin = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    done = kubectl("apply", "-n", "demo", "-f", "-", stdin=stdin)
    assert done.returncode == 0, done.stderr
