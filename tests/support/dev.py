"""Runs op-dev as a user does, and waits for what it says and does."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, NAMESPACE, SERVICE_ACCOUNT, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects.resync.deciding import inputs_of
from tests.support.programs import ROOT, environment

TIMEOUT = 120
LAUNCHER = (Path(sys.executable).with_name("kubectl-op_dev"),)


def eventually(check, explain=lambda: "", timeout=TIMEOUT, pause=0.03):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"it never happened\n{explain()}"
        time.sleep(pause)
    return result


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def save(path, text):
    """In one step, so that no test depends on how quickly a file is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.tmp")
    draft.write_bytes(text if isinstance(text, bytes) else text.encode())
    draft.replace(path)


def edit(path, old, new):
    assert old in path.read_text()
    save(path, path.read_text().replace(old, new))


def write_tree(root, files):
    for name, text in files.items():
        save(root / name, text)
    return root


def write_program(path, script):
    save(path, f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def copy_example(name, folder):
    return Path(shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True))


def create(cluster, kind, body):
    item = Obj({"apiVersion": kind.api_version, "kind": kind.name, **body})
    return cluster.request("POST", kind.path(item.namespace), body=item)


def patch(cluster, kind, item, changes, subresource=""):
    path = kind.path(item.namespace, item.name) + (subresource and f"/{subresource}")
    return cluster.request("PATCH", path, body=changes)


def new_namespace(cluster):
    return create(cluster, NAMESPACE, {"metadata": {"generateName": "dev-"}}).name


def grant(cluster, subject, *rules):
    """Gives exactly these permissions everywhere. A rule is a group, resources and verbs."""
    listed = [{"apiGroups": [group], "resources": what.split(), "verbs": verbs.split()} for group, what, verbs in rules]
    role = create(cluster, CLUSTER_ROLE, {"metadata": {"generateName": "dev-"}, "rules": listed})
    reference = {"apiGroup": CLUSTER_ROLE.group, "kind": role.kind, "name": role.name}
    binding = {"metadata": {"name": role.name}, "roleRef": reference, "subjects": [{"kind": "User", "name": subject}]}
    create(cluster, CLUSTER_ROLE_BINDING, binding)
    group, what, verbs = rules[0]
    asked = {
        "user": subject,
        "resourceAttributes": {"group": group, "resource": what.split()[0], "verb": verbs.split()[0]},
    }
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: cluster.request("POST", reviews, body={"spec": asked}).at("status.allowed"))


def as_in_a_pod(control_plane, namespace, folder, *rules):
    """Options that give op-dev no kubeconfig, and a real service account with these permissions."""
    cluster = control_plane.connect()
    create(cluster, SERVICE_ACCOUNT, {"metadata": {"name": "operator", "namespace": namespace}})
    grant(cluster, f"system:serviceaccount:{namespace}:operator", *rules)
    token = cluster.request("POST", SERVICE_ACCOUNT.path(namespace, "operator") + "/token", body={"spec": {}})
    files = {
        "token": token.text("status.token"),
        "ca.crt": control_plane.certificate.read_text(),
        "namespace": namespace,
    }
    script = (
        "import pathlib, kubectl_plugins.cluster.kubeconfig as k, kubectl_plugins.commands.dev as dev;"
        f"k.SERVICE_ACCOUNT_FOLDER = pathlib.Path({str(write_tree(folder, files))!r}); dev.main()"
    )
    address = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(control_plane.port)}
    return {"launcher": (sys.executable, "-c", script), "context": None, "kubeconfig": None, **address}


class Greetings:
    """The resources of an example operator, in a namespace of their own."""

    def __init__(self, cluster, example):
        self.cluster = cluster
        self.kind = Kind(f"{example}.example.com/v1", "Greeting", "greetings")
        self.namespace = new_namespace(cluster)

    def create(self, name):
        body = {"metadata": {"name": name, "namespace": self.namespace}, "spec": {"name": name}}
        return create(self.cluster, self.kind, body)

    def get(self, name):
        return self.cluster.get(self.kind, name, self.namespace)

    def rename(self, name, greeted):
        self.cluster.request("PATCH", self.kind.path(self.namespace, name), body={"spec": {"name": greeted}})

    def delete(self, name):
        self.cluster.request("DELETE", self.kind.path(self.namespace, name))

    def message(self, name):
        return self.get(name).text("status.message")


class OpDev:
    """One op-dev process. Its records go to `home`, and so does everything that it and the operator print."""

    def __init__(
        self,
        project,
        words,
        *,
        home,
        kubeconfig=None,
        stdin=subprocess.PIPE,
        stderr=None,
        launcher=LAUNCHER,
        **variables,
    ):
        home.mkdir(exist_ok=True)
        self.log = home / f"output-{time.monotonic_ns()}"
        self._position = 0
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                [*launcher, *map(str, words)],
                cwd=project,
                env=environment(kubeconfig, **{"XDG_STATE_HOME": str(home), **variables}),
                stdin=stdin,
                stdout=log,
                stderr=stderr or log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def expect(self, text, timeout=TIMEOUT):
        """Waits for this text, after what was last expected, and returns all that came up to its end."""

        def has_come():
            ended = self.process.poll() is not None
            found = text in self.output[self._position :]
            assert found or not ended, f"op-dev ended without saying {text!r}\n{self.output}"
            return found

        self.until(has_come, timeout)
        start, self._position = self._position, self.output.index(text, self._position) + len(text)
        return self.output[start : self._position]

    def until(self, check, timeout=TIMEOUT):
        return eventually(check, lambda: self.output[-6000:], timeout)

    def type(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def wait(self):
        return self.process.wait(TIMEOUT)

    def stop(self, number=15):
        self.process.send_signal(number)
        if self.process.stdin:
            with contextlib.suppress(OSError):
                self.process.stdin.close()
        try:
            return self.wait()
        finally:
            self.process.kill()


def lines_of(path):
    return path.read_text().splitlines() if os.path.exists(path) else []


SUCCESS = [{"type": "Successful", "status": "False", "reason": "Successful"}, {"type": "Failure", "status": "False"}]
FAILURE = [SUCCESS[0], {"type": "Failure", "status": "True"}]


def thing(name="a", metadata=(), spec="x", conditions=SUCCESS, **status):
    meta = {"name": name, "namespace": "default", "uid": f"uid-{name}", "generation": 2, **dict(metadata)}
    status = {"conditions": conditions, **status}
    return Obj(apiVersion="example.com/v1", kind="Thing", metadata=meta, spec={"secret": spec}, status=status)


SCAFFOLD = {"control-plane": "controller-manager"}


def deployment(name, namespace="system", labels=SCAFFOLD, container=(), annotations=(), **metadata):
    pod = {"containers": [{"name": "manager", "image": "controller:latest", **dict(container)}]}
    template = {"metadata": {"labels": labels, "annotations": dict(annotations)}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return Obj(kind="Deployment", metadata={"name": name, "namespace": namespace, **metadata}, spec=spec)


def record(result="succeeded", code="today"):
    return Obj(inputs=inputs_of(thing()), code=code, result=result)
