"""The controllers of tests/e2e/controllers, deployed from plain manifests on a real node."""

import json
import os
import subprocess
import sys
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from tests.support.charts import controller, crd
from tests.support.greeter import EXAMPLE
from tests.support.programs import ROOT
from tests.support.replay import eventually

SOURCES = ROOT / "tests/e2e/controllers"
IMAGE = "library/keeper:1"


def build(folder):
    command = ["go", "build", "-ldflags=-s", "-o", folder / "keeper", SOURCES / "keeper.go"]
    subprocess.run(command, cwd=EXAMPLE, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    return folder / "keeper"


class Keeper:
    def __init__(self, user, framework):
        self.user, self.framework = user, framework
        self.role = f"{user.namespace}-keeper"

    def rules(self, child_verbs=("create", "update"), resources=("things", "things/status")):
        reading = ["get", "list", "watch"]
        rules = [
            {"apiGroups": [self.user.group], "resources": list(resources), "verbs": [*reading, "patch"]},
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": [*reading, *child_verbs]},
            {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
        ]
        if self.framework == "kopf":
            rules.append({"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": reading})
        return rules

    def grant(self, **options):
        head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": self.role}}
        account = {"kind": "ServiceAccount", "name": self.role, "namespace": self.user.namespace}
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self.role}
        binding = {"roleRef": reference, "subjects": [account]}
        role = head | {"kind": "ClusterRole", "rules": self.rules(**options)}
        self.user.apply(role, head | binding | {"kind": "ClusterRoleBinding"})

    def deploy(self, name="keeper", **variables):
        account, *_, deployment = controller(self.user.group, name)
        account["metadata"] = {"name": self.role}
        pod = deployment["spec"]["template"]["spec"]
        variables = {"GROUP": self.user.group, "USER": "keeper", **variables}
        container = {"name": "manager", "image": IMAGE, "ports": [{"name": "metrics", "containerPort": 8080}]}
        container["env"] = [{"name": key, "value": value} for key, value in variables.items()]
        pod |= {"serviceAccountName": self.role, "containers": [container], "terminationGracePeriodSeconds": 1}
        if self.framework == "kopf":
            run_this_python(pod, container, "keeper.py")
        self.user.apply(account, deployment)

    def install(self, **variables):
        self.user.apply(crd(self.user.group))
        self.user.run("wait", "--for=condition=Established", "crd", self.user.crd_name)
        self.grant()
        self.deploy(**variables)

    def reconciles(self, name):
        eventually(lambda: self.user.report("get", self.user.crd_name, name).text("status.phase"), name, timeout=120)

    def status(self, *words):
        return Obj(json.loads(self.user.kubectl("op-status", *words, "-n", self.user.namespace, "-o=json").stdout))

    def until(self, code, name="keeper", state=None):
        """The first report that starts with this finding, and has this state."""

        def look():
            report = self.status(name)
            is_first = [finding["code"] for finding in report["findings"]][:1] == [code]
            return report if is_first and state in (None, report["state"]) else None

        return eventually(look, code, timeout=120)

    def remove(self):
        self.user.kubectl("delete", "deployments", "--all", "-n", self.user.namespace)
        kinds = "clusterrole,clusterrolebinding,validatingadmissionpolicy,validatingadmissionpolicybinding"
        self.user.kubectl("delete", kinds, self.role, "--ignore-not-found")


def run_this_python(pod, container, source):
    """The node is this machine, so the Pod can borrow the tests' own Python."""
    folders = dict.fromkeys(["/usr", "/lib", "/lib64", sys.base_prefix, sys.prefix, str(SOURCES)])
    volumes = {f"host-{index}": folder for index, folder in enumerate(folders) if Path(folder).exists()}
    pod["volumes"] = [{"name": name, "hostPath": {"path": folder}} for name, folder in volumes.items()]
    container["volumeMounts"] = [
        {"name": name, "mountPath": folder, "readOnly": True} for name, folder in volumes.items()
    ]
    container["command"] = [sys.executable, "-m", "kopf", "run", "--standalone", "-A", str(SOURCES / source)]
