"""Which cluster the operator gets, with what environment and CRDs, and the sandbox."""

import json
import os
import pty
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from kubectl_plugins.cluster.client import connect
from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from kubectl_plugins.dev.target import identify
from tests.support.dev import as_in_a_pod, copy_example, create, edit, lines_of, save

TOUCH = ("--no-reload", "--", "sh", "-c", 'echo ran >> "$JOURNAL"')
SHOW = ("--no-reload", "--", "sh", "-c", 'env > "$JOURNAL"')
IDLE = ("--", "sleep", "600")
MANAGER = """
kind: Deployment
metadata: {name: controller-manager}
spec:
  template:
    spec:
      containers:
        - {name: kube-rbac-proxy, env: [{name: OF_PROXY, value: x}]}
        - name: manager
          env:
            - {name: IMAGE, value: "memcached:1.4"}
            - {name: DERIVED, value: "$(IMAGE) $$(IMAGE) $(NONE)"}
            - {name: LEVEL, value: info}
            - {name: KUBECONFIG, value: /elsewhere}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: a, key: b}}}
            - {name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
"""


def answering(op_dev, answer, **options):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    status = op_dev(*TOUCH, context=None, stdin=theirs, stderr=theirs, **options).wait()
    os.close(ours), os.close(theirs)
    return status


def test_the_current_context_is_not_used_unasked(op_dev, journal):
    dev = op_dev(*TOUCH, context=None)
    assert dev.wait() == 1
    assert "context test (" in dev.output
    assert "--context" in dev.output
    assert answering(op_dev, b"\n") == 1
    assert not journal.exists()


def test_a_yes_holds_for_that_project_and_cluster_only(op_dev, journal, tmp_path, control_plane_programs):
    assert answering(op_dev, b"y\n") == 0
    assert op_dev(*TOUCH, context=None).wait() == 0
    (tmp_path / "another").mkdir()
    assert op_dev(tmp_path / "another", *TOUCH, context=None).wait() == 1
    with ControlPlane(control_plane_programs, context="test") as other:
        assert op_dev(*TOUCH, context=None, kubeconfig=other.kubeconfig).wait() == 1
    assert lines_of(journal) == ["ran", "ran"]


def test_a_cluster_is_known_by_what_it_is_and_not_by_its_address(cluster, control_plane):
    tunnel = connect(
        kubeconfig=control_plane.kubeconfig,
        server=f"https://localhost:{control_plane.port}",
        tls_server_name="127.0.0.1",
    )
    assert identify(tunnel) == identify(cluster)


def test_the_operator_keeps_its_context_when_the_user_switches(op_dev, journal, control_plane, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    save(kubeconfig, control_plane.kubeconfig.read_text())
    script = 'kubectl auth whoami -o jsonpath="{.status.userInfo.username}{\'\\n\'}" >> "$JOURNAL"; exec sleep 600'
    dev = op_dev("--as", "jo", "--as-group", "system:masters", "--", "sh", "-c", script, kubeconfig=kubeconfig)
    dev.until(lambda: lines_of(journal) == ["jo"])
    save(kubeconfig, json.dumps({"current-context": "production"}))
    dev.type("r\n")
    dev.until(lambda: lines_of(journal) == ["jo", "jo"])


def test_a_service_account_needs_no_confirmation(op_dev, control_plane, tmp_path):
    pod = as_in_a_pod(control_plane, "default", tmp_path / "pod", ("apps", "deployments", "list"))
    dev = op_dev("--no-reload", "--", "kubectl", "auth", "whoami", **pod)
    assert dev.wait() == 0
    assert "system:serviceaccount:default:operator" in dev.output


def variables(dev, journal):
    assert dev.wait() == 0, dev.output
    return dict(line.split("=", 1) for line in lines_of(journal) if "=" in line)


def test_the_environment_comes_from_the_deployment_and_the_flags(op_dev, project, journal, control_plane):
    save(project / "config/manager/manager.yaml", MANAGER)
    dev = op_dev("--env", "LEVEL=a=b", *SHOW, K8S_AUTH_CONTEXT="production", IMAGE="mine")
    got = variables(dev, journal)
    assert (got["IMAGE"], got["LEVEL"], got["WATCH_NAMESPACE"]) == ("mine", "a=b", "default")
    assert "your shell's IMAGE overrides" in dev.output
    assert got["DERIVED"] == "memcached:1.4 $(IMAGE) $(NONE)"
    assert not got.keys() & {"OF_PROXY", "PASSWORD", "K8S_AUTH_CONTEXT"}
    assert "only a pod can get PASSWORD" in dev.output
    assert got["KUBECONFIG"] != "/elsewhere"
    assert not os.path.exists(got["KUBECONFIG"])
    assert control_plane.token not in dev.output
    assert variables(op_dev(*SHOW), journal)["IMAGE"] == "memcached:1.4"
    assert variables(op_dev("-n", "mine", *SHOW), journal)["WATCH_NAMESPACE"] == "mine"
    assert variables(op_dev("-A", *SHOW), journal)["WATCH_NAMESPACE"] == ""


@pytest.mark.parametrize(
    "words",
    [
        ["--sandbox"],
        ["--env", "KUBECONFIG=other"],
        ["--env", "NAME"],
        ["--args=--kubeconfig other"],
        ["--take-over", "--allow-second-copy"],
        ["--resync", "skip", "--", "true"],
    ],
)
def test_wrong_usage(op_dev, words):
    assert op_dev(*words).wait() == 2


def test_crds_are_applied_only_when_asked(op_dev, project, cluster):
    copy_example("kopf", project)
    source, name = project / "config/crd/bases/greetings.yaml", "greetings.kopf.example.com"

    def fields():
        (version,) = cluster.get(CRD, name).parts("spec.versions")
        return set(version.part("schema.openAPIV3Schema.properties.spec.properties"))

    def warnings():
        dev = op_dev(*TOUCH)
        assert dev.wait() == 0
        return [line for line in dev.output.split("\n") if line.startswith("warning")]

    assert warnings() == [f"warning: CRD {name} is not installed in context test"]
    assert not cluster.get(CRD, name)
    with op_dev("--apply-crds", *IDLE) as dev:
        dev.expect(f"CRD {name} installed")
        edit(
            source,
            "name: {type: string}",
            "name: {type: string}\n                loud: {type: boolean, nullable: false}",
        )
        dev.expect(f"CRD {name} updated")
        dev.expect("reloaded")
        edit(source, "type: boolean", "type: nonsense")
        assert "could not be applied" in dev.expect("The old process keeps running.")
    edit(source, "type: nonsense", "type: boolean")
    assert warnings() == []
    edit(source, "loud: {type: boolean, nullable: false}", "")
    assert warnings() == [f"warning: CRD {name} differs from the one in context test"]
    assert fields() == {"name", "loud"}
    resource = {"metadata": {"name": "a", "namespace": "default"}, "spec": {"name": "a", "loud": True}}
    create(cluster, defined_kind(cluster.get(CRD, name)), resource)
    dev = op_dev("--apply-crds", *TOUCH)
    assert dev.wait() == 1 and "drops fields of 1 resource (spec.loud)" in dev.output
    assert fields() == {"name", "loud"}


def test_the_sandbox_is_real_private_and_leaves_nothing(op_dev, project, control_plane_programs):
    copy_example("kopf", project)
    assets = str(Path(control_plane_programs["etcd"]).parent)
    dev = op_dev("--sandbox", "-n", "mine", *IDLE, context=None, kubeconfig=None, KUBEBUILDER_ASSETS=assets)
    dev.expect("no pod will run")
    dev.expect("export KUBECONFIG=")
    kubeconfig = Path(dev.expect("\n").strip())
    dev.expect("started")
    sandbox = connect(kubeconfig=kubeconfig)
    assert sandbox.get(CRD, "greetings.kopf.example.com").condition("Established", "True")
    assert sandbox.request("GET", "/api/v1/namespaces/mine")
    address = urlsplit(sandbox.connection.server)
    assert address.hostname == "127.0.0.1"
    assert kubeconfig.stat().st_mode & 0o077 == 0
    dev.stop()
    assert not kubeconfig.parent.parent.exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((address.hostname, address.port))
