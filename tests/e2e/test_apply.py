"""op-install -f on an operator's plain manifests, on a real node."""

import json

from kubectl_plugins.terminal.output import as_list
from tests.support.charts import controller, crd

GREETING = {
    "apiVersion": "go.example.com/v1",
    "kind": "Greeting",
    "metadata": {"name": "world"},
    "spec": {"name": "world"},
}


def apply(user, objects, *flags, expect=0):
    return user.report("op-install", "-f", "-", "--wait", *flags, stdin=json.dumps(as_list(objects)), expect=expect)


def test_a_resource_waits_for_its_operators_late_webhook(user, greeter):
    greeter.start_after(15)
    objects = [GREETING, *greeter.objects.values()]
    assert [(each["name"], each["state"]) for each in apply(user, objects)["items"]] == [("go-greeter", "Ready")]
    user.run("op-status", "greeting/world", "--wait")
    assert apply(user, objects)["items"][0]["changed"] is False


def test_one_failure_hides_no_other_and_keeps_its_resources_back(user):
    thing = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "a"}}
    broken, other = (
        controller(user.group),
        controller("", "web", [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]),
    )
    broken[-1]["spec"]["template"]["spec"]["containers"][0]["command"] = ["sh", "-c", "exit 1"]
    result = apply(user, [crd(user.group), thing, *broken, *other], "--fail-fast", "--grace=1s", expect=3)
    assert {each["name"]: each["state"] for each in result["items"]} == {"keeper": "Stuck", "web": "Ready"}
    assert [each["code"] for each in result["findings"]] == ["NotApplied"]
    assert user.run("get", user.crd_name, "-o=name").stdout == ""


def test_a_crd_that_comes_only_after_its_operator_has_started_is_waited_for(user, tmp_path):
    thing = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "a"}}
    (tmp_path / "all.json").write_text(json.dumps(as_list([thing, *controller(user.group)])))
    process = user.kubectl.start("op-install", "-f", tmp_path / "all.json", "--wait", "-n", user.namespace)
    next(line for line in process.stderr if line.startswith("✔ Operator keeper"))
    user.run("apply", "-f", "-", stdin=json.dumps(crd(user.group)))
    assert (process.communicate(timeout=120)[0].count("Ready"), process.returncode) == (1, 0)
    user.run("get", user.crd_name, "a")
