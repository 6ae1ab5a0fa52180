"""What a new CRD does to live resources, with the API server's own behaviour as the measure."""

import base64
import json
import ssl

import pytest
import trustme

from kubectl_plugins.cluster.kinds import (
    NAMESPACE,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.files import read_documents
from kubectl_plugins.upgrades.schemas import pruned
from kubectl_plugins.upgrades.validation import Validator
from tests.support.backups import backups, saved_objects
from tests.support.charts import HelmUser, controller, crd, dead_webhook, restore
from tests.support.kudo import serving
from tests.support.replay import eventually
from tests.support.stages import codes
from tests.support.sweeper import Sweeper


@pytest.fixture
def user(control_plane, cluster, tmp_path, request):
    request.addfinalizer(Sweeper(control_plane).sweep)
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    return HelmUser(control_plane.kubeconfig, "demo", tmp_path)


TEXT, NUMBER, KEEPS = {"type": "string"}, {"type": "integer"}, {"x-kubernetes-preserve-unknown-fields": True}
FIELDS = {  # a schema, and values of which the server takes some
    "bounds": (NUMBER | {"minimum": 1, "maximum": 5, "exclusiveMaximum": True}, [0, 1, 4, 5, "1", 1.5, True]),
    "pattern": (TEXT | {"pattern": r"^\p{L}[[:digit:]]+$"}, ["é1", "a1\n", "11", "a"]),
    "choice": (TEXT | {"enum": ["a", "b"], "maxLength": 1}, ["a", "c", "ab"]),
    "either": ({"x-kubernetes-int-or-string": True}, [1, "1", False, 1.5]),
    "time": (TEXT | {"format": "date-time"}, ["2020-01-01T00:00:00Z", "2020-01-01", "soon"]),
    "unknownFormat": (TEXT | {"format": "colour"}, ["anything"]),
    "nested": ({"type": "object", "required": ["a"], "properties": {"a": NUMBER}}, [{}, {"a": 1}, {"a": 1, "b": 2}]),
    "open": ({"type": "object", "properties": {"in": {"type": "object"}}} | KEEPS, [{"x": {"y": 1}}, {"in": {"y": 1}}]),
    "list": (
        {"type": "array", "maxItems": 1, "items": {"type": "object", "properties": {"a": NUMBER}}},
        [[{"b": 1}], [{}, {}]],
    ),
    "anyMap": ({"type": "object", "additionalProperties": True}, [{"a": 1}, {"a": {"b": 1}}, {"a": [{"b": 1}]}]),
    "map": ({"type": "object", "additionalProperties": TEXT | {"nullable": True}}, [{"a": "b", "c": None}, {"a": 1}]),
}


def test_we_reject_and_prune_what_the_server_does(user, cluster):
    definition = Obj(crd(user.group))
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"] = {name: each for name, (each, _) in FIELDS.items()}
    user.run("apply", "-f", "-", stdin=json.dumps(definition))
    user.make("first", spec={"choice": "a"})
    validator = Validator(Obj(schema), Obj(), applies_defaults=False)
    for name, value in ((name, value) for name, (_, values) in FIELDS.items() for value in values):
        thing = Obj(apiVersion=f"{user.group}/v1", kind="Thing", metadata={"name": "a"}, spec={name: value})
        path = f"/apis/{user.group}/v1/namespaces/demo/things?dryRun=All&fieldValidation=Ignore"
        answer = cluster.transport.send("POST", path, {"Content-Type": "application/json"}, thing, 30)
        assert bool(validator.faults(thing)) == (answer.status == 422), (name, value)
        if answer.status == 201:
            assert bool(list(pruned(thing, Obj(schema)))) == (json.loads(answer.data)["spec"] != thing["spec"]), (
                name,
                value,
            )


def test_a_chart_that_drops_a_used_field_needs_force_and_can_be_undone(user):
    user.run("op-install", user.chart(controller(user.group), [crd(user.group, fields=("size", "age"))]))
    user.make("plain")
    user.make("aged", spec={"age": 7})
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": "hunter2"}}
    chart = user.chart([*controller(user.group, rules=rules), secret], [crd(user.group)], "2.0.0")

    diff = user.report("op-install", chart, "--diff", expect=3)
    assert (diff["verdict"], diff["targetVersion"], "hunter2" in json.dumps(diff)) == ("LosesData", "2.0.0", False)
    assert [(each["name"], each["fields"][0]["path"]) for each in diff["affected"]] == [("aged", "spec.age")]
    assert [each["subject"] for each in diff["differences"] if each["dangerous"]] == ["* *.*"]
    assert "demo/aged: spec.age is removed" in user.run("op-install", chart, "--diff", expect=3).stdout
    assert user.report("get", user.crd_name, "aged")["spec"] == {"age": 7}

    assert codes(user.report("op-install", chart, expect=1)) == ["FieldsDropped"]
    done = user.run("op-install", chart, "--force")
    assert user.report("op-install", chart, "--diff")["verdict"] == "NoChange"
    eventually(lambda: not user.report("get", user.crd_name, "aged")["spec"], "the new schema")
    user.run("label", user.crd_name, "aged", "written=since")
    restore(user, done)
    assert user.report("get", user.crd_name, "aged")["spec"] == {"age": 7}


@pytest.mark.parametrize("name", ["operator", "crd"])
def test_after_a_migration_the_old_version_can_go_and_applies_still_work(user, name):
    def apply(version, size):
        thing = {
            "apiVersion": f"{user.group}/{version}",
            "kind": "Thing",
            "metadata": {"name": "a"},
            "spec": {"size": size},
        }
        return user.kubectl("apply", "--server-side", "-n=demo", "-f", "-", stdin=json.dumps(thing)).returncode == 0

    def chart(version, *versions):
        return user.chart(controller(user.group), [crd(user.group, *versions)], version)

    user.run("op-install", chart("1.0.0", "v1", "v2"))
    eventually(lambda: apply("v1", 1), "the CRD")
    assert "takes a release in between" in user.run("op-install", chart("3.0.0", "v2"), "--diff", expect=3).stdout
    user.run("op-install", chart("2.0.0", "v2", "v1"))
    refusal = user.report("op-install", chart("3.0.0", "v2"), expect=1)
    assert codes(refusal) == ["StoredVersionDropped"]

    fix = refusal["findings"][0]["fix"].replace("keeper", {"operator": "keeper", "crd": user.crd_name}[name])
    user.shell(f"{fix} --dry-run")
    assert not backups()
    user.shell(fix)
    assert json.loads(user.shell(f"{fix} -o=json"))["changed"] is False
    assert [each["metadata"]["name"] for each in read_documents(*backups())] == ["a"]
    user.run("op-install", chart("3.0.0", "v2"))
    eventually(lambda: user.kubectl("get", f"things.v1.{user.group}").returncode, "v1 to go")
    assert apply("v2", 2)


def test_a_crd_keeps_its_stored_versions_while_a_resource_cannot_be_rewritten(user):
    user.run("apply", "-f", "-", stdin=json.dumps(crd(user.group, "v1", "v2")))
    user.make("a")
    user.run("apply", "-f", "-", stdin=json.dumps(crd(user.group, "v2", "v1")))
    user.run("apply", "-f", "-", stdin=json.dumps(dead_webhook(user)))
    eventually(
        lambda: user.kubectl("label", "-n=demo", user.crd_name, "a", "x=y", "--dry-run=server").returncode,
        "the webhook",
    )
    assert (
        "keeps the old version" in user.run("op-install", user.crd_name, "--migrate-stored-versions", expect=1).stderr
    )
    assert user.report("get", "crd", user.crd_name).at("status.storedVersions") == ["v1", "v2"]
    user.run("delete", "validatingwebhookconfiguration", user.namespace)


def stored_in_v1(user, conversion=None, is_served=True):
    """Thing a has an age, and the CRD has since moved on to v2, which has none."""
    old, new = crd(user.group, "v1", fields=("size", "age")), crd(user.group, "v2")
    user.apply(old)
    user.make("a", spec={"size": 1, "age": 7})
    new["spec"]["versions"].append(old["spec"]["versions"][0] | {"storage": False, "served": is_served})
    new["spec"]["conversion"] = conversion or {"strategy": "None"}
    user.apply(new)
    eventually(lambda: not user.kubectl("get", f"things.v2.{user.group}", "a", "-n=demo").returncode, "v2")
    thing = {"apiVersion": f"{user.group}/v2", "kind": "Thing", "metadata": {"name": "a", "labels": {"team": "b"}}}
    (user.folder / "thing.json").write_text(json.dumps(thing))
    return {
        "apply": ("op-install", "-f", "thing.json"),
        "remove": ("op-uninstall", "-f", "thing.json", "--yes"),
        "migrate": ("op-install", user.crd_name, "--migrate-stored-versions"),
    }


@pytest.mark.parametrize("path", ["apply", "remove", "migrate"])
def test_nothing_is_written_while_only_a_version_that_is_not_served_shows_all_values(user, path):
    assert f"serve {user.group}/v1 again" in user.run(*stored_in_v1(user, is_served=False)[path], expect=1).stderr


@pytest.mark.parametrize("path", ["apply", "remove", "migrate"])
def test_what_a_conversion_webhook_drops_is_in_the_backup(user, path):
    def relabel(request):
        review = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        asked = review.pop("request")
        objects = [item | {"apiVersion": asked["desiredAPIVersion"]} for item in asked["objects"]]
        answer = {"uid": asked["uid"], "result": {"status": "Success"}, "convertedObjects": objects}
        return json.dumps(review | {"response": answer}).encode()

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with serving(relabel, context) as url:
        client = {"url": url, "caBundle": base64.b64encode(authority.cert_pem.bytes()).decode()}
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
        user.run(*stored_in_v1(user, {"strategy": "Webhook", "webhook": webhook})[path])
        (thing,) = saved_objects()
        assert json.loads(thing.annotations["kubectl-op/other-versions"])[0]["spec"] == {"size": 1, "age": 7}
        user.run("op-uninstall", "--restore", *backups(), "--yes")
        assert "kubectl-op/other-versions" not in user.report("get", user.crd_name, "a").annotations
        user.run("delete", "crd", user.crd_name)
