"""Charts of our own, and the helm programs to try them with."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from kubectl_plugins.cluster.kinds import CRD, ROLE, VALIDATING_WEBHOOKS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.sandbox.controlplane import MissingPrograms
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.dev import write_tree
from tests.support.programs import HELM_VERSIONS, IN_CI, Kubectl, helm_folder

CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
}


def crd(group, *versions, fields=("size",), **metadata):
    """Of kind Thing. The first version is the stored one."""
    spec = {"type": "object", "properties": {name: {"type": "integer"} for name in fields}}
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}}
    versions = versions or ("v1",)
    served = [
        {"name": v, "served": True, "storage": v == versions[0], "schema": schema, "subresources": {"status": {}}}
        for v in versions
    ]
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Thing", "plural": "things", "shortNames": ["th"]},
        "versions": served,
    }
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": f"things.{group}", **metadata},
        "spec": definition,
    }


def controller(group, name="keeper", rules=None, **spec):
    """An idle Deployment, with an account that may do what a controller of Things does."""
    rules = rules or [
        {"apiGroups": [group], "resources": ["things", "things/status"], "verbs": ["list", "watch", "update"]}
    ]
    container = {"name": "manager", "image": "busybox:1", "command": ["sh", "-c", "trap exit TERM; sleep inf & wait"]}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name, "containers": [container]}}
    head, subject = (
        {"apiVersion": ROLE.api_version, "metadata": {"name": name}},
        {"kind": "ServiceAccount", "name": name},
    )
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
        head | {"kind": "Role", "rules": rules},
        head
        | {
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": ROLE.group, "kind": "Role", "name": name},
            "subjects": [subject],
        },
        head
        | {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": template, **spec},
        },
    ]


def write_chart(folder, templates, crds=(), version="1.0.0", values=None):
    def documents(objects):
        return "".join(f"---\n{each if isinstance(each, str) else to_yaml(each)}" for each in objects)

    files = {"Chart.yaml": to_yaml({"apiVersion": "v2", "name": "keeper", "version": version})}
    files |= {"values.yaml": to_yaml(values or {}), "templates/all.yaml": documents(templates)}
    shutil.rmtree(folder, ignore_errors=True)
    write_tree(folder, files | ({"crds/all.yaml": documents(crds)} if crds else {}))
    return str(folder)


class HelmUser:
    """Works in one namespace, with an API group of its own."""

    def __init__(self, kubeconfig, namespace, folder, helm_version=HELM_VERSIONS[-1]):
        try:
            helm = helm_folder(helm_version)
        except MissingPrograms as error:
            (pytest.fail if IN_CI else pytest.skip)(f"{error.message}. {error.fix}")
        # An earlier test's discovery may have other versions of the same kind.
        self.kubectl = Kubectl(kubeconfig, HOME=str(folder), KUBECACHEDIR=f"{folder}-cache")
        # Only helm is taken from that folder, which may hold another kubectl too.
        (folder / "bin").mkdir(exist_ok=True)
        (folder / "bin/helm").symlink_to(shutil.which("helm", path=helm))
        self.kubectl.environment["PATH"] = os.pathsep.join([str(folder / "bin"), self.kubectl.environment["PATH"]])
        self.namespace, self.folder = namespace, folder
        self.group = f"{namespace}.example.com"
        self.crd_name = f"things.{self.group}"

    def chart(self, *arguments, **options):
        return write_chart(self.folder / "chart", *arguments, **options)

    def shell(self, line, expect=0):
        done = subprocess.run(
            line, shell=True, env=self.kubectl.environment, cwd=self.folder, capture_output=True, text=True
        )
        assert line and done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    def helm(self, *words, expect=0):
        return self.shell(shlex.join(["helm", "-n", self.namespace, *words]), expect)

    def run(self, *words, expect=0, stdin=""):
        done = self.kubectl(*words, "-n", self.namespace, cwd=self.folder, stdin=stdin)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def report(self, *words, **options):
        return Obj(json.loads(self.run(*words, "-o=json", **options).stdout))

    def make(self, name, version="v1", spec=None, **metadata):
        thing = {
            "apiVersion": f"{self.group}/{version}",
            "kind": "Thing",
            "metadata": {"name": name, **metadata},
            "spec": spec or {"size": 1},
        }
        self.run("wait", "--for=condition=Established", "crd", self.crd_name)
        self.run("create", "-f", "-", stdin=json.dumps(thing))

    def apply(self, *objects):
        self.run("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def claim(self, name, owner=None, **metadata):
        """With a volume that goes when the claim does."""
        volume_name, size = f"{self.namespace}-{name}", {"storage": "1Mi"}
        common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        volume = common | {"capacity": size, "persistentVolumeReclaimPolicy": "Delete"}
        volume["hostPath"] = {"path": f"/tmp/{volume_name}"}
        claim = common | {"resources": {"requests": size}, "volumeName": volume_name}
        metadata = {"name": name, **metadata, **(owned_by(owner) if owner else {})}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume_name}, "spec": volume},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim},
        )
        return volume_name


def restore(user, done):
    user.shell(done.stderr.partition("To restore:\n")[2].splitlines()[0])


def owned_by(owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner.kind, "name": owner.name, "uid": owner.uid}
    return {"ownerReferences": [reference | {"controller": True}]}


GONE = {"namespace": "default", "name": "long-gone"}


def dead_webhook(user):
    rule = {"apiGroups": [user.group], "apiVersions": ["*"], "resources": ["things"], "operations": ["UPDATE"]}
    webhook = {"name": f"v.{user.group}", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule]}
    head = {"apiVersion": VALIDATING_WEBHOOKS.api_version, "kind": VALIDATING_WEBHOOKS.name}
    return head | {"metadata": {"name": user.namespace}, "webhooks": [webhook | {"clientConfig": {"service": GONE}}]}
