"""A user at a real OLM. See docs/testing.md for the cluster that this needs."""

import json
import os
import secrets
import subprocess
import threading
from pathlib import Path

import pytest

from kubectl_plugins import connect
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from tests.support import kubelet
from tests.support.olm import BUILT_IN_KINDS, OLM_KINDS
from tests.support.programs import Kubectl
from tests.support.recordings import Recorder, save

KUBECONFIG = os.environ.get("KUBECTL_OP_TEST_OLM")
RECORD_INTO = os.environ.get("KUBECTL_OP_TEST_RECORD")


class User:
    """Works in a namespace of its own. What it does becomes the steps of a recording."""

    def __init__(self, cluster, namespace, recorder):
        self.cluster, self.namespace, self.recorder = cluster, namespace, recorder
        self._kubectl = Kubectl(KUBECONFIG)

    def kubectl(self, *words, stdin="", expect=0):
        self.recorder.step(" ".join(["kubectl", *words]))
        done = self._kubectl(*words, "-n", self.namespace, stdin=stdin)
        print("$ kubectl", *words, f"\n{done.stderr}")
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    def create(self, api_version, kind, name, annotations=None, **body):
        item = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": annotations}, **body}
        self.kubectl("create", "-f", "-", stdin=json.dumps(item))

    def group(self, name="group", annotations=None, **spec):
        spec = spec or {"targetNamespaces": [self.namespace]}
        self.create("operators.coreos.com/v1", "OperatorGroup", name, annotations, spec=spec)

    def subscribe(self, package, name=None, **spec):
        spec = {"name": package, "source": "example", "sourceNamespace": "olm", "channel": "stable", **spec}
        self.create("operators.coreos.com/v1alpha1", "Subscription", name or package, spec=spec)

    def install(self, package, *flags, expect=0, stdin=""):
        words = ("op-install", package, *flags, "--wait", "--grace=5s", "-o=json")
        report = Obj(json.loads(self.kubectl(*words, expect=expect, stdin=stdin)))
        self.recorder.step(f"observed: {package} {report['state']}")
        return report

    def sees(self, package, code):
        """Waits until op-status gives this finding, and returns it."""

        def finding():
            done = self._kubectl("op-status", package, "-n", self.namespace, "-o", "json")
            findings = json.loads(done.stdout or "{}").get("findings", [])
            return next((each for each in findings[:1] if each["code"] == code), None)

        for _ in range(60):
            if found := finding():
                self.recorder.step(f"observed: {package} {code}")
                print(self._kubectl("op-status", package, "-n", self.namespace).stdout)
                return found
            threading.Event().wait(2)
        pytest.fail(self._kubectl("op-status", package, "-n", self.namespace).stdout)

    def paste(self, fix):
        self.recorder.step("paste the fix")
        done = subprocess.run(fix, shell=True, env=self._kubectl.environment, capture_output=True, text=True, input="")
        print("$", fix, f"\n{done.stderr}{done.stdout}")
        assert done.returncode == 0

    def sees_ready(self, package):
        report = json.loads(self.kubectl("op-status", package, "--wait", "--timeout=150s", "-o=json"))
        self.recorder.step(f"observed: {package} Ready")
        return report["version"]


@pytest.fixture(scope="module")
def real_cluster():
    if not KUBECONFIG:
        pytest.skip("KUBECTL_OP_TEST_OLM names no kubeconfig of a throwaway cluster with a real OLM")
    cluster, stopped = connect(kubeconfig=KUBECONFIG), threading.Event()
    threading.Thread(target=kubelet.run, args=(cluster, stopped), daemon=True).start()
    yield cluster
    stopped.set()


@pytest.fixture
def user(real_cluster, request):
    namespace = f"op-{secrets.token_hex(3)}"
    watched = (kinds.NAMESPACE, kinds.CRD, *OLM_KINDS, *BUILT_IN_KINDS)

    def ours(item):
        if item.kind == "Event":
            return item.get("type") == "Warning" and item.namespace == namespace
        if item.kind in ("Namespace", "CatalogSource", "Job") and "olm" in (item.name, item.namespace):
            return True
        return item.name.endswith("s.example.com") or namespace in str(item)

    with Recorder(real_cluster, watched if RECORD_INTO else (), ours) as recorder:
        someone = User(real_cluster, namespace, recorder)
        someone.kubectl("create", "namespace", namespace)
        yield someone
    if RECORD_INTO:
        path = Path(RECORD_INTO, request.node.name.removeprefix("test_").replace("_", "-") + ".jsonl")
        save(path, recorder.events)
        path.write_text(path.read_text().replace(namespace, "demo"))
    someone.kubectl("delete", "subscriptions.operators.coreos.com,clusterserviceversions", "--all")
    someone.kubectl("delete", "namespace", namespace, "--wait=false")
