"""What only the sandbox can do: call webhooks, and find missing RBAC. Also samples and the debugger."""

import json
import re
import socket

import pytest

from kubectl_plugins.dev.sandbox.controlplane import free_ports
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.charts import controller, crd
from tests.support.checking import SEEDS, assert_passes
from tests.support.dev import copy_example, edit, lines_of, save, write_tree
from tests.support.programs import Kubectl, program

COLD_BUILD = 1500
pytestmark = pytest.mark.timeout(COLD_BUILD + 300)


@pytest.fixture
def sandbox(op_dev, control_plane_programs):
    def start(*words, until="started in"):
        dev = op_dev("--sandbox", *words, context=None)
        return dev, Kubectl(re.search(r"export KUBECONFIG=(\S+)", dev.expect(until, COLD_BUILD))[1])

    return start


def greet(kubectl, name, group="go"):
    greeting = {
        "apiVersion": f"{group}.example.com/v1",
        "kind": "Greeting",
        "metadata": {"name": name},
        "spec": {"name": name},
    }
    return kubectl("create", "-f", "-", stdin=json.dumps(greeting))


def test_go_with_its_webhooks_roles_samples_and_debugger(sandbox, project):
    program("go")
    program("make")
    program("dlv")
    copy_example("go", project)
    (port,) = free_ports(1)
    dev, kubectl = sandbox("--webhooks", "--samples", f"--debug={port}")
    assert "there is no greeting nobody" in greet(kubectl, "nobody").stderr
    dev.expect("✔ sample Greeting world applied")
    assert kubectl("get", "greetings.v1beta1.go.example.com", "world", "-o=jsonpath={.spec.who}").stdout == "world"
    assert "warning:" not in dev.output

    marker = "// +kubebuilder:rbac:groups=go.example.com,resources=greetings/status,verbs=patch"
    edit(project / "internal/controller/greeting.go", marker, "//")
    edit(project / "internal/webhook/greeting.go", "there is no greeting nobody", "greet somebody")
    edit(project / "internal/webhook/greeting.go", "name=validate.go", "name=check.go")
    dev.until(
        lambda: '"check.go.example.com" denied the request: greet somebody' in greet(kubectl, "nobody").stderr,
        COLD_BUILD,
    )
    dev.until(lambda: marker in dev.output)

    def stops_at_a_breakpoint():
        with socket.create_connection(("127.0.0.1", port), 60) as delve, delve.makefile("rw") as stream:

            def call(method, **parameters):
                print(
                    json.dumps({"method": f"RPCServer.{method}", "params": [parameters], "id": 1}),
                    file=stream,
                    flush=True,
                )
                return json.loads(stream.readline())["result"]

            call("Command", name="halt")
            call(
                "CreateBreakpoint",
                Breakpoint={"functionName": "example.com/greeter/internal/webhook.greetings.Default"},
            )
            creating = kubectl.start("create", "--dry-run=server", "-f", project / "config/samples/greeting.yaml")
            state = call("Command", name="continue")["State"]
            creating.kill()
            creating.communicate()
            return state["currentThread"]["file"]

    dev.until(
        lambda: (
            dev.output.rindex("reloaded in") > dev.output.rindex(": reloading") if "reloaded in" in dev.output else 0
        )
    )
    assert stops_at_a_breakpoint().endswith("internal/webhook/greeting.go")
    assert "30" in kubectl("get", "validatingwebhookconfigurations", "-o=jsonpath={..timeoutSeconds}").stdout
    assert dev.output.count(marker) == 1


VALIDATION = """

@kopf.on.validate(*GREETINGS)
def check(spec, **_):
    if spec["name"] == "nobody":
        raise kopf.AdmissionError("greet somebody")
"""


def test_kopf_with_its_webhook_and_debugger(sandbox, project):
    source = copy_example("kopf", project) / "greeter.py"
    save(source, source.read_text() + VALIDATION)
    (port,) = free_ports(1)
    dev, kubectl = sandbox("--webhooks", f"--debug={port}")
    dev.until(lambda: kubectl("get", "validatingwebhookconfigurations", "-o=jsonpath={..url}").stdout)
    dev.until(lambda: "greet somebody" in greet(kubectl, "nobody", "kopf").stderr)

    edit(source, "def check(", "def check((")
    assert re.search(r"greeter.py, line \d+: ", dev.expect("The old process keeps running."))
    edit(source, "def check((", "undefined\ndef other(")
    dev.expect("The old process keeps running.")
    save(source, "import kopf\nundefined\n")
    assert "reloaded in" not in dev.expect("as it started")
    save(source, "import kopf\n")
    dev.expect("reloaded in")
    socket.create_connection(("127.0.0.1", port)).close()


GROUP = "acme.example.com"
OWNED = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {
        "name": "child",
        "ownerReferences": [
            {"apiVersion": f"{GROUP}/v1", "kind": "Thing", "name": "a", "uid": "1", "blockOwnerDeletion": True}
        ],
    },
}
SCRIPT = """for call in "get things" "get secrets" "get secrets" "create -f child.json"; do
  kubectl $call >/dev/null 2>&1; echo $? >> "$JOURNAL"
done; echo "$MODE" >> "$JOURNAL"; exec sleep 600"""


@pytest.fixture
def shell_operator(project):
    rules = [{"apiGroups": [GROUP, ""], "resources": ["things", "configmaps"], "verbs": ["list", "create"]}]
    patch = [
        {"op": "add", "path": "/spec/template/spec/containers/0/env", "value": [{"name": "MODE", "value": "patched"}]}
    ]
    patches = [{"target": {"kind": "Deployment"}, "patch": json.dumps(patch)}]
    kustomization = {"namePrefix": "acme-", "namespace": "acme", "resources": ["../manager"], "patches": patches}
    files = {
        "config/crd/bases/things.yaml": to_yaml(crd(GROUP)),
        "config/manager/manager.yaml": "---\n".join(map(to_yaml, controller(GROUP, "manager", rules))),
        "config/manager/kustomization.yaml": "resources: [manager.yaml]",
        "config/default/kustomization.yaml": to_yaml(kustomization),
        "child.json": json.dumps(OWNED),
    }
    write_tree(project, files)


@pytest.mark.usefixtures("shell_operator")
@pytest.mark.parametrize(("flags", "statuses"), [([], "0000"), (["--enforce-rbac"], "0111")])
def test_each_missing_rule_is_named_once(sandbox, journal, flags, statuses):
    dev, kubectl = sandbox(*flags, "--", "sh", "-c", SCRIPT)
    kubectl("get", "pods", check=True)
    dev.until(lambda: len(lines_of(journal)) == 5)
    dev.stop()
    assert lines_of(journal) == [*statuses, "patched"]
    assert re.findall(r"(?m)^  (- \{.*)", dev.output) == [
        '- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}',
        f'- {{apiGroups: ["{GROUP}"], resources: [things/finalizers], verbs: [update]}}',
    ]


@pytest.mark.usefixtures("shell_operator")
def test_on_a_cluster_it_takes_the_deployed_account_and_asks_before_samples(op_dev, project, kubectl, journal):
    sample = {"apiVersion": f"{GROUP}/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"size": "large"}}
    save(project / "config/samples/a.yaml", to_yaml(sample))
    words = (
        "--apply-crds",
        "--enforce-rbac",
        "--samples",
        "--",
        "sh",
        "-c",
        'kubectl auth whoami >> "$JOURNAL"; exec sleep 600',
    )
    unasked = op_dev(*words)
    assert (unasked.wait(), "will create Thing a in default" in unasked.output) == (1, True)

    dev = op_dev("--yes", *words)
    dev.expect("Deploy the operator's RBAC there first")
    kubectl("create", "namespace", "acme")
    kubectl("create", "serviceaccount", "acme-manager", "-n", "acme", check=True)
    dev.type("r\n")
    dev.expect("sample Thing a was not applied")
    edit(project / "config/samples/a.yaml", "large", "3")
    dev.until(lambda: kubectl("get", f"things.{GROUP}", "a").returncode == 0)
    assert (
        dev.until(lambda: journal.exists() and journal.read_text().count("system:serviceaccount:acme:acme-manager"))
        == 1
    )


@pytest.mark.usefixtures("shell_operator")
def test_plain_files_do_where_rendering_fails(op_dev, project):
    save(project / "config/manager/kustomization.yaml", "resources: [absent.yaml]")
    dev = op_dev("--no-reload", "--", "sh", "-c", 'echo "mode=$MODE."')
    assert (dev.wait(), "The plain files are used instead" in dev.output, "mode=." in dev.output) == (0, True, True)


@pytest.mark.timeout(1800)
@pytest.mark.usefixtures("control_plane_programs")
def test_the_go_example_passes_its_check_with_each_seed(project):
    program("go")
    for seed in SEEDS:
        assert_passes(copy_example("go", project), seed)
