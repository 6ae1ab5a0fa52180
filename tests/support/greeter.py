"""examples/go, deployed on a real node: a controller with webhooks and leader election."""

import base64
import json
import os
import subprocess
from datetime import datetime, timedelta, timezone

import trustme

from kubectl_plugins.cluster.kinds import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from kubectl_plugins.support.files import parse_documents
from kubectl_plugins.terminal.output import as_list
from tests.support.programs import ROOT

EXAMPLE = ROOT / "examples/go"
CRD_NAME = "greetings.go.example.com"
IMAGE = "go-greeter:latest"


def build(folder):
    command = ["go", "build", "-ldflags=-s", "-o", folder / "greeter", "./cmd"]
    subprocess.run(command, cwd=EXAMPLE, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    return folder / "greeter"


def encoded(blob):
    return base64.b64encode(blob.bytes()).decode()


class Greeter:
    """The example's manifests, confined to one namespace so that several can run side by side. Edit them by kind."""

    def __init__(self, kubectl, namespace):
        self._kubectl, self.namespace = kubectl, namespace
        paths = (
            path for folder in ("rbac", "manager", "webhook") for path in (EXAMPLE / "config" / folder).glob("[!k]*")
        )
        texts = (
            path.read_text().replace("ClusterRole", "Role").replace("namespace: default", f"namespace: {namespace}")
            for path in paths
        )
        self.objects = {each["kind"]: each for text in texts for each in parse_documents(text, "example")}
        self._authority = trustme.CA()
        self.certify(days=365)
        for kind in (MUTATING_WEBHOOKS.name, VALIDATING_WEBHOOKS.name):
            self.objects[kind]["metadata"]["name"] = namespace
        for webhook in self.webhooks:
            webhook["clientConfig"]["caBundle"] = encoded(self._authority.cert_pem)
            webhook["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
        self.container["env"].append({"name": "WATCH_NAMESPACE", "value": namespace})
        self.objects["Deployment"]["metadata"] |= {
            "labels": {"example.com/operator": "greeter"},
            "annotations": {"example.com/crds": CRD_NAME},
        }

    def certify(self, days):
        """Gives its webhooks a certificate, and returns when that ends."""
        end = datetime.now(timezone.utc) + timedelta(days=days)
        pair = self._authority.issue_cert(f"go-greeter.{self.namespace}.svc", not_after=end)
        self.objects["Secret"] = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "go-greeter-certificate"},
            "data": {"tls.crt": encoded(pair.cert_chain_pems[0]), "tls.key": encoded(pair.private_key_pem)},
        }
        return end

    @property
    def webhooks(self):
        return [webhook for each in self.objects.values() for webhook in each.get("webhooks", ())]

    @property
    def container(self):
        return self.objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]

    def withhold(self, resource):
        role = self.objects["Role"]
        role["rules"] = [rule for rule in role["rules"] if resource not in rule["resources"]]

    def start_after(self, seconds):
        self.container["command"] = ["sh", "-c", f'sleep {seconds}; exec /greeter "$@"', "sh"]

    def apply(self):
        items = sorted(self.objects.values(), key=lambda each: each["kind"] == "Deployment")
        self._kubectl("apply", "-n", self.namespace, "-f", "-", stdin=json.dumps(as_list(items)), check=True)

    def greet(self, name="world", namespace=None):
        """What the next line of a user's script does."""
        greeting = {
            "apiVersion": "go.example.com/v1",
            "kind": "Greeting",
            "metadata": {"name": name},
            "spec": {"name": name},
        }
        return self._kubectl("create", "-n", namespace or self.namespace, "-f", "-", stdin=json.dumps(greeting))

    def remove_webhooks(self):
        self._kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", self.namespace)
