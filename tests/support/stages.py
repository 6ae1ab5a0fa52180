"""One scenario, two stages: real controllers, which can be recorded, or that recording on a bare API server."""

import json
import os
import re
import secrets
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from kubectl_plugins import connect
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.files import parse_documents
from tests.support import kubelet
from tests.support.programs import ROOT, Kubectl
from tests.support.recordings import Recorder, load, save
from tests.support.replay import Replay, Sweeper

WORKLOADS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.POD, kinds.Kind("apps/v1", "StatefulSet", "statefulsets"))


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def result_of(process, expect):
    """`expect` is None for an install that doesn't wait, and so may or may not see trouble already."""
    stdout, stderr = process.communicate(timeout=170)
    print(stderr)
    assert process.returncode in ((0, 3) if expect is None else (expect,)), stdout + stderr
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

    def report(self, *words, expect=0):
        return Obj(json.loads(self.run(*words, "-o=json", expect=expect)))

    def install(self, *words, expect=0):
        return self.report("op-install", *words, "--wait", expect=expect)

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
        """Each plugin runs as a user of its own name, who has only the documented rights."""
        return super()._start(*words, *[f"--as={words[0]}"] * words[0].startswith("op-"))

    @contextmanager
    def step(self, note, takes=None):
        start = self._steps.pop(0)
        recorded = self._events[start]
        assert recorded.note == note, "the scenario has changed: record it again"
        self.users_writes = [e for e in self._events[start : self._steps[0]] if e.object and self._users(e)]
        self.replay.start(until=lambda event: event.note and event is not recorded)
        yield
        self.replay.finish()


def scenario_name(request):
    return request.node.originalname.removeprefix("test_").replace("_", "-")


@contextmanager
def live(setting, recording, watched, keep=lambda item: False):
    """`setting` names the kubeconfig of a throwaway cluster with the real controllers, and no node."""
    if not (kubeconfig := os.environ.get(setting)):
        pytest.skip(f"{setting} names no kubeconfig of a throwaway cluster with the real controllers")
    cluster, kubectl, stopped = connect(kubeconfig=kubeconfig), Kubectl(kubeconfig), threading.Event()
    namespace = f"op-{secrets.token_hex(3)}"
    threading.Thread(target=kubelet.run, args=(cluster, stopped), daemon=True).start()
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
        stopped.set()
        kubectl("delete", "namespace", namespace, "--wait=false")


def _trimmed(item):
    if not item:
        return item
    annotations = {key: value for key, value in item.annotations.items() if "last-applied" not in key}
    metadata = {key: value for key, value in item["metadata"].items() if key not in ("resourceVersion", "annotations")}
    return Obj(item | {"metadata": metadata | ({"annotations": annotations} if annotations else {})})


@contextmanager
def replayed(control_plane, recording, watched, users, page):
    cluster, kubectl = control_plane.connect(), Kubectl(control_plane.kubeconfig)
    sweeper = Sweeper(cluster, (*watched, *WORKLOADS))
    cluster.request("POST", kinds.NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    _grant_documented_rights(kubectl, page)
    stage = Replayed(cluster, kubectl, load(recording.stem, recording.parent), users)
    try:
        yield stage
    finally:
        try:
            stage.replay.stop()
        finally:
            sweeper.sweep()


def _grant_documented_rights(kubectl, page):
    block = re.search(r"## Least rights.*?```yaml(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]
    roles, items = list(parse_documents(block, page)), []
    for role in roles:
        name, api = role["metadata"]["name"], {"apiVersion": kinds.ROLE.api_version}
        users = [each["metadata"]["name"] for each in roles] if role is roles[0] else [name]
        reference = {"apiGroup": kinds.ROLE.group, "kind": role["kind"], "name": name}
        binding = {"kind": f"{role['kind']}Binding", "roleRef": reference}
        binding["subjects"] = [{"apiGroup": kinds.ROLE.group, "kind": "User", "name": user} for user in users]
        items += [api | role, api | binding | {"metadata": {"name": name}}]
    stdin = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    done = kubectl("apply", "-n", "demo", "-f", "-", stdin=stdin)
    assert done.returncode == 0, done.stderr
