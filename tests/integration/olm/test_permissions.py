"""Each command, with exactly the permissions that examples/rbac gives it."""

import json
import re

import pytest

from kubectl_plugins.support.files import parse_document
from tests.support.olm import approves, edits_subscription, widget
from tests.support.programs import ROOT
from tests.support.recordings import final_state, load
from tests.support.replay import eventually, put

ROLES = [
    text for name in ("olm", "diagnosis") for text in (ROOT / f"examples/rbac/{name}.yaml").read_text().split("---\n")
]


def rules(command):
    name = re.sub("[ -]+", "-", command)
    texts = [text for text in ROLES if f"{{name: {name}}}" in text or f"{{name: olm-{name}}}" in text]
    assert texts, command
    for text in texts:
        role = parse_document(text.replace("[widgets]", "[widgets, gizmos, badimages]"), name)
        yield from (("namespace" if role["kind"] == "Role" else "cluster", rule) for rule in role["rules"])
        for also in re.findall(r"# with (\S+)", text):
            yield from rules(also)


@pytest.fixture
def user(stage, kubectl, request):
    """Grants the permissions of some commands in namespace demo, and gives a kubectl that has only those."""
    rbac = "rbac.authorization.k8s.io"

    def grant(*commands, without=()):
        name = f"user-{abs(hash((request.node.name, commands)))}"
        for where, role in (("cluster", "ClusterRole"), ("namespace", "Role")):
            granted = [rule for each in commands for scope, rule in rules(each) if scope == where]
            granted = [
                rule | {"verbs": verbs} for rule in granted if (verbs := sorted(set(rule["verbs"]) - set(without)))
            ]
            head = {
                "apiVersion": f"{rbac}/v1",
                "metadata": {"name": name} | ({"namespace": "demo"} if role == "Role" else {}),
            }
            put(stage.cluster, head | {"kind": role, "rules": granted})
            binding = {
                "roleRef": {"apiGroup": rbac, "kind": role, "name": name},
                "subjects": [{"kind": "User", "name": name}],
            }
            put(stage.cluster, head | {"kind": f"{role}Binding"} | binding)
        resource = f"{granted[0]['resources'][0]}.{granted[0]['apiGroups'][0]}"
        eventually(
            lambda: not kubectl("auth", "can-i", granted[0]["verbs"][0], resource, "-n=demo", "--as", name).returncode
        )
        return lambda *words: kubectl(*words, "-n", "demo", "--as", name)

    return grant


def report_of(done):
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_status_with_permissions_in_one_namespace(stage, user):
    stage.settle(final_state(load("install-succeeds")))
    run = user("op-status")
    report = report_of(run("op-status", "widget", "-o=json"))
    assert report["state"] == "Ready"
    assert {"kind": "CatalogSource", "namespace": "olm", "reason": "Forbidden"} in report["notChecked"]
    everywhere = run("op-status", "-A")
    assert everywhere.returncode == 0 and "widget" in everywhere.stdout
    assert re.search("Not checked: .*Subscriptions.*forbidden", everywhere.stderr)


def test_what_is_forbidden_is_not_reported_as_absent(stage, user):
    stage.settle(final_state(load("install-succeeds")))
    run = user("op-catalog search")
    for words in (["op-status"], ["op-status", "widget"], ["op-uninstall", "widget", "--yes", "--ignore-not-found"]):
        done = run(*words)
        assert done.returncode == 1 and "Forbidden" in done.stderr and "No operators" not in done.stderr
    assert run("op-status", "--wait", "--grace=0").returncode == 1


def test_full_diagnosis(stage, user):
    stage.settle(final_state(load("stuck-image-pull")))
    report = report_of(user("op-diagnosis", "op-status --wait")("op-status", "badimage", "-o=json"))
    assert (report["findings"][0]["code"], report["notChecked"]) == ("ImagePullFailed", [])


def test_diff(stage, user):
    stage.settle(final_state(load("upgrade-manual-step-by-step")))
    stage.offer("demo", "gizmo")
    assert user("op-status --wait")("op-install", "gizmo", "--diff").returncode == 1
    run = user("op-install --diff")
    eventually(lambda: report_of(run("op-install", "gizmo", "--diff", "-o=json"))["verdict"] == "Safe")


@pytest.mark.parametrize("without", [(), ("watch",)])
def test_install_and_wait(stage, user, without):
    replay = stage.prepare("install-succeeds", "widget")
    run = user("op-install", without=without)
    replay.start()
    report = report_of(run("op-install", "widget", "--wait", "-o=json"))
    assert report["state"] == "Ready"
    assert ("Polling" in [finding["code"] for finding in report["findings"]]) == bool(without)
    assert run("op-install", "widget", "--env=A=1").returncode == 0


def test_pin(stage, user):
    replay = stage.prepare("pinned-two-hops", "gizmo", also=[approves, edits_subscription])
    run = user("op-install --version")
    replay.start()
    done = run("op-install", "gizmo", "--version=1.0.0", "--wait")
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_install_that_may_not_subscribe_leaves_no_group(stage, user, kubectl):
    stage.prepare("stuck-no-operator-group", "widget")
    run = user("op-status --wait")
    kubectl("create", "role", "groups", "-n=demo", "--verb=create", "--resource=operatorgroups")
    kubectl("create", "rolebinding", "groups", "-n=demo", "--role=groups", "--group=system:authenticated")
    done = run("op-install", "widget")
    assert done.returncode == 1 and 'cannot create resource "subscriptions"' in done.stderr
    assert not kubectl("get", "operatorgroups", "-n=demo", "-o=name").stdout


@pytest.mark.parametrize(
    "flags", [(), ("--delete-group",), ("--delete-operands",), ("--delete-operands", "--delete-crds")]
)
def test_uninstall(stage, user, tmp_path, flags):
    stage.settle(final_state(load("install-succeeds")))
    widget(stage.cluster, "demo", "mine")
    run = user("op-uninstall", *(f"op-uninstall {flag}" for flag in flags))
    done = run("op-uninstall", "widget", "--yes", "--backup", tmp_path, *flags)
    assert done.returncode == 0, done.stderr


def test_catalogs(stage, user):
    stage.prepare("install-succeeds", "widget")
    run = user("op-catalog search", "op-catalog add", "op-catalog remove")
    assert run("op-catalog", "search", "--engine=olm", "-o=name").stdout == "widget\n"
    for address in ("127.0.0.1:1", "127.0.0.1:2"):
        assert run("op-catalog", "add", "mine", "--address", address).returncode == 0
    assert run("op-catalog", "list", "--engine=olm", "-o=name").stdout == "mine\n"
    assert run("op-catalog", "remove", "mine", "--yes").returncode == 0


def test_all_shipped_roles_can_be_applied_side_by_side(stage, kubectl):
    folder = ROOT / "examples/rbac"
    done = kubectl("create", "-n=default", "-f", folder, "--dry-run=server", "-o=name")
    names = done.stdout.split()
    assert done.returncode == 0 and len(set(names)) == len(names) > 20, done.stderr
