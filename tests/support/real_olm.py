"""A user at a real OLM. See docs/contributing/testing.md for the cluster that this needs."""

import json
import subprocess
import threading

import pytest

from kubectl_plugins.cluster.objects import Obj


class User:
    """Works in a namespace of its own. What it does becomes the steps of a recording."""

    def __init__(self, cluster, kubectl, namespace, recorder):
        self.cluster, self.namespace, self.recorder = cluster, namespace, recorder
        self.plain_kubectl = kubectl

    def kubectl(self, *words, stdin="", expect=0):
        self.recorder.step(" ".join(["kubectl", *words]))
        done = self.plain_kubectl(*words, "-n", self.namespace, stdin=stdin)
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

    def approve_by_hand(self, package):
        path = "-o=jsonpath={.status.installPlanRef.name}"
        plan = self.kubectl("get", "subscriptions.operators.coreos.com", package, path)
        self.kubectl("patch", "installplan", plan, "--type=merge", "-p", '{"spec": {"approved": true}}')

    def sees(self, package, code):
        """Waits until op-status gives this finding, and returns it."""

        def finding():
            done = self.plain_kubectl("op-status", package, "-n", self.namespace, "-o", "json")
            findings = json.loads(done.stdout or "{}").get("findings", [])
            return next((each for each in findings[:1] if each["code"] == code), None)

        for _ in range(60):
            if found := finding():
                self.recorder.step(f"observed: {package} {code}")
                print(self.plain_kubectl("op-status", package, "-n", self.namespace).stdout)
                return found
            threading.Event().wait(2)
        pytest.fail(self.plain_kubectl("op-status", package, "-n", self.namespace).stdout)

    def paste(self, fix):
        self.recorder.step("paste the fix")
        done = subprocess.run(
            fix, shell=True, env=self.plain_kubectl.environment, capture_output=True, text=True, input=""
        )
        print("$", fix, f"\n{done.stderr}{done.stdout}")
        assert done.returncode == 0

    def sees_ready(self, package):
        report = json.loads(self.kubectl("op-status", package, "--wait", "--timeout=150s", "-o=json"))
        self.recorder.step(f"observed: {package} Ready")
        return report["version"]
