"""Previews, manifests, exports and the approver Job, on a real OLM."""

import json
import re
import subprocess

import pytest

from kubectl_plugins.terminal.output import as_list
from tests.support.programs import ROOT


def manifests(user, **pins):
    head = {"apiVersion": "operators.coreos.com/v1", "kind": "OperatorGroup", "metadata": {"name": "group"}}
    objects = [head | {"spec": {"targetNamespaces": [user.namespace]}}]
    for package, pin in pins.items():
        spec = {"name": package, "source": "example", "sourceNamespace": "olm", "channel": "stable"}
        metadata = {"name": package, "annotations": {"kubectl-op/pinned-version": pin} if pin else {}}
        spec["installPlanApproval"] = "Manual" if pin else "Automatic"
        objects.append(
            {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": metadata, "spec": spec}
        )
    return objects


def apply(user, objects):
    result = json.loads(user.kubectl("op-install", "-f", "-", "--wait", "-o=json", stdin=json.dumps(as_list(objects))))
    return {each["name"]: each["version"] for each in result["items"]}


def test_operators_that_share_their_plans_keep_their_pins_and_get_their_resources(user):
    resource = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": 1}}
    objects = [resource, *manifests(user, gizmo="1.0.0", parcel="1.0.0", widget=None)]
    assert apply(user, objects) == apply(user, objects) == {"gizmo": "1.0.0", "parcel": "1.0.0", "widget": "1.0.0"}
    user.kubectl("get", "widgets.example.com", "a")


def test_an_unpacked_bundle_is_previewed(user):
    apply(user, manifests(user, parcel="1.0.0"))
    advice = user.sees("parcel", "UpgradeAwaitsApproval")["advice"]
    diff = json.loads(user.kubectl(*re.search(r"kubectl (op-install \S+ --diff)", advice)[1].split(), "-o=json"))
    assert (diff["verdict"], diff["targetVersion"], diff["differences"][0]["area"]) == ("Safe", "1.1.0", "image")


def test_the_printed_steps_bring_back_the_operator_and_its_data(user, tmp_path):
    apply(user, manifests(user, gizmo="1.1.0"))
    user.create("example.com/v1", "Gizmo", "kept", spec={"size": 2})
    words = ("op-uninstall", "gizmo", "-n", user.namespace, "--yes", "--wait", "--delete-operands", "--delete-group")
    said = user.plain_kubectl(*words, cwd=tmp_path, check=True).stderr
    data, operator = re.findall(r"(?m)^  (kubectl .*)", said)
    user.paste(f"{operator} && {data}")
    assert (user.sees_ready("gizmo"), user.kubectl("get", "gizmos.example.com", "-o=jsonpath={..size}")) == (
        "1.1.0",
        "2",
    )


def test_the_approver_job(user, push_image):
    if not (program := ROOT / "dist/kubectl-op_install").exists():
        pytest.skip("there are no executables: run make dist first")
    libraries = {*re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))}
    folder = next(each for each in libraries if "libc.so" in each).rpartition("/")[0]
    libraries |= {f"{folder}/lib{name}" for name in ("m.so.6", "util.so.1", "rt.so.1")}
    push_image("kubectl-op:1", f"{program}=/bin/{program.name}", *(f"{each}={each}" for each in libraries))
    job = (
        (ROOT / "examples/approver/approver.yaml")
        .read_text()
        .replace("namespace: demo", f"namespace: {user.namespace}")
    )
    user.kubectl("apply", "-f", "-", stdin=job)
    user.group()
    user.subscribe("gizmo", installPlanApproval="Manual", startingCSV="gizmo.v1.0.0")
    user.kubectl("wait", "job/approve-gizmo", "--for=condition=Complete", "--timeout=150s")
    assert "gizmo 1.1.0 is ready" in user.kubectl("logs", "job/approve-gizmo")
    subscription = user.kubectl(
        "get", "subscriptions.operators.coreos.com", "gizmo", "--show-managed-fields", "-o=json"
    )
    assert ("kubectl-op" in subscription, user.sees_ready("gizmo")) == (False, "1.1.0")
