"""A Helm upgrade names and saves what others have set in the chart's objects, before it overwrites that."""

import json
import subprocess

import pytest

from tests.support import stages
from tests.support.backups import backups
from tests.support.charts import controller, crd, dead_webhook, restore
from tests.support.replay import eventually

PRECIOUS = "cHJlY2lvdXM="
TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
FIELDS = {
    "whole": TEXTS | {"x-kubernetes-map-type": "atomic"},
    "items": {
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
        "items": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}, "note": TEXTS}},
    },
}


def codes(report):
    """Every edit by hand is drift too."""
    return [code for code in stages.codes(report) if code != "Drift"]


def secret(**content):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cert"}, **content}


def thing(user, **spec):
    return {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec}


def chart(user, version, *objects):
    definition = crd(user.group)
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] |= FIELDS
    return user.chart([*objects, *controller(user.group)], [definition], version)


def rotate(user):
    user.run("patch", "secret", "cert", "--field-manager=rotator", "-p", json.dumps({"data": {"key": PRECIOUS}}))


def is_server_side(user):
    return not user.helm("version", "--short").startswith("v3")


def test_a_field_that_helm_4_would_fail_at_is_named_before_any_write(user):
    user.run("op-install", chart(user, "1.0.0", secret(data={"key": ""})))
    rotate(user)
    user.run("set", "image", "deployment/keeper", "*=another:1")
    user.run("set", "env", "deployment/keeper", "ADDED=1")  # the chart doesn't set it, so it is no conflict
    newer = chart(user, "2.0.0", secret(data={"key": ""}))
    if not is_server_side(user):
        preview = user.report("op-install", newer, "--diff")
        assert (preview["verdict"], codes(preview)) == ("Safe", ["FieldOverwritten"])
        return
    preview = user.report("op-install", newer, "--diff", expect=3)
    assert (preview["verdict"], codes(preview)) == ("WillFail", ["FieldConflict"] * 2)
    said = user.run("op-install", newer, expect=1).stderr
    assert "data.key of Secret cert, which rotator has set" in said
    assert "].image of Deployment keeper, which kubectl-set has set" in said
    assert (len(user.helm("history", "keeper").splitlines()), backups()) == (2, [])
    command = ["helm", "upgrade", "keeper", newer, "-n", "demo"]
    by_helm = subprocess.run(command, env=user.kubectl.environment, capture_output=True, text=True)
    assert by_helm.stderr.count("Apply failed with 1 conflict") >= 2
    forced = user.report("op-install", newer, "--force")
    assert (forced["version"], codes(forced).count("FieldOverwritten")) == ("2.0.0", 2)


@pytest.mark.parametrize(
    ("content", "is_conflict"),
    [({"data": {"key": "YQ=="}}, True), ({"data": {"key": None}}, True), ({"stringData": {"key": "a"}}, False)],
    ids=["data", "null", "stringData"],
)
def test_a_rotated_key_is_named_saved_and_restored(user, content, is_conflict):
    user.run("op-install", chart(user, "1.0.0", secret(**content)))
    rotate(user)
    words = ("op-install", chart(user, "2.0.0", secret(**content)))
    if is_conflict and is_server_side(user):
        assert codes(user.report(*words, expect=1)) == ["FieldConflict"]
        words += ("--force",)
    assert "it overwrites data.key of Secret cert, which rotator has set" in user.run(*words).stderr
    assert user.report("get", "secret", "cert").text("data.key") != PRECIOUS
    user.run("op-uninstall", "--restore", *backups())
    assert user.report("get", "secret", "cert").text("data.key") == PRECIOUS


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ({"whole": {"a": "1"}}, "/spec/whole", {"whole": {"a": "2"}}),
        ({"items": [{"name": "a"}, {"name": "b"}]}, "/spec/items/1/note", {"items": [{"name": "a"}]}),
    ],
    ids=["a map that is replaced whole", "an item that the chart drops"],
)
def test_what_a_custom_resource_loses_is_saved(user, before, path, after):
    user.run("op-install", chart(user, "1.0.0", thing(user, **before)))
    edit = [{"op": "add", "path": path, "value": {"a": "precious"}}]
    user.run("patch", user.crd_name, "a", "--type=json", "-p", json.dumps(edit))
    done = user.run("op-install", chart(user, "2.0.0", thing(user, **after)), "--force")
    assert "[FieldOverwritten]" in done.stderr
    assert "precious" not in json.dumps(user.report("get", user.crd_name, "a")["spec"])
    restore(user, done)
    assert "precious" in json.dumps(user.report("get", user.crd_name, "a")["spec"])


def rotate_by_apply(user):
    rotated = json.dumps(secret(stringData={"key": "precious"}))
    user.run("apply", "--server-side", "--force-conflicts", "--field-manager=rotator", "-f=-", stdin=rotated)


def rotate_unrecorded(user):
    user.run("patch", "secret", "cert", "-p", '{"metadata": {"managedFields": [{}]}}')
    rotate(user)


@pytest.mark.parametrize("write", [rotate, rotate_by_apply, rotate_unrecorded])
@pytest.mark.parametrize(
    "content",
    [{}, {"data": None}, {"data": {"key": "YQ=="}}, {"stringData": {"key": "a"}}, {"data": {"key": PRECIOUS}}],
    ids=["nothing", "null", "data", "stringData", "the same"],
)
def test_a_key_is_saved_whenever_helm_overwrites_it(user, content, write):
    user.run("op-install", chart(user, "1.0.0", secret(**content)))
    write(user)
    done = user.run("op-install", chart(user, "2.0.0", secret(**content)), "--force")
    is_lost = user.report("get", "secret", "cert").text("data.key") != PRECIOUS
    assert "deployed" in user.helm("history", "keeper").splitlines()[-1]
    if is_lost:
        restore(user, done)
        assert user.report("get", "secret", "cert").text("data.key") == PRECIOUS
    else:
        assert ("[FieldOverwritten]" in done.stderr, backups()) == (False, [])


def test_a_resource_with_a_field_that_its_crd_is_about_to_get_is_checked_too(user):
    def with_new_field(version, size):
        return user.chart(
            [thing(user, size=size, age=1), *controller(user.group)], [crd(user.group, fields=("size", "age"))], version
        )

    user.run("op-install", user.chart([thing(user, size=1), *controller(user.group)], [crd(user.group)]))
    user.run("patch", user.crd_name, "a", "--type=merge", "-p", '{"spec": {"size": 7}}')
    expected = (3, ["FieldConflict"]) if is_server_side(user) else (0, ["FieldOverwritten"])
    assert codes(user.report("op-install", with_new_field("2.0.0", 2), "--diff", expect=expected[0])) == expected[1]
    assert codes(user.report("op-install", with_new_field("2.0.0", 7), "--diff")) == []


def test_a_key_that_the_chart_looks_up_is_no_conflict_while_a_crd_is_missing(user):
    kept = """
apiVersion: v1
kind: Secret
metadata: {name: cert}
data: {key: "{{ dig "data" "key" "YQ==" (lookup "v1" "Secret" .Release.Namespace "cert") }}"}
"""
    user.run("op-install", user.chart([kept, *controller(user.group)]))
    rotate(user)
    assert "FieldOverwritten" not in codes(user.report("op-install", chart(user, "2.0.0", kept, thing(user, size=1))))
    assert user.report("get", "secret", "cert").text("data.key") == PRECIOUS


def test_the_newest_revision_decides_how_helm_applies(user):
    if not is_server_side(user):
        pytest.skip("Helm 3 has only one method")
    user.helm("install", "keeper", chart(user, "1.0.0", secret(data={"key": ""})), "--server-side=false")
    rotate(user)
    newer = chart(user, "2.0.0", secret(data={"key": ""}))
    user.helm("upgrade", "keeper", newer, "--server-side=true", expect=1)
    assert codes(user.report("op-install", newer, expect=1)) == ["FieldConflict"]
    assert user.report("op-install", newer, "--force")["version"] == "2.0.0"


def test_what_others_have_only_added_is_neither_named_nor_saved(user):
    ports = [{"name": "tcp", "port": 53}]
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": {"ports": ports}}
    objects = (service, secret(data={"other": "YQ=="}), thing(user, size=1))
    user.run("op-install", chart(user, "1.0.0", *objects))
    rotate(user)
    port = {"op": "add", "path": "/spec/ports/-", "value": {"name": "udp", "port": 53, "protocol": "UDP"}}
    user.run("patch", "service", "dns", "--type=json", "-p", json.dumps([port]))
    user.run("patch", user.crd_name, "a", "--type=merge", "-p", '{"spec": {"whole": {"a": "b"}}}')
    report = user.report("op-install", chart(user, "2.0.0", *objects))
    assert ({"FieldOverwritten", "CannotPreview"} & set(codes(report)), backups()) == (set(), [])
    assert user.report("get", "secret", "cert").text("data.key") == PRECIOUS


def test_an_object_that_cannot_be_tried_out_is_saved_in_case(user):
    user.run("op-install", chart(user, "1.0.0", secret(data={"key": "YQ=="})))
    rotate(user)
    webhook = dead_webhook(user)
    webhook["webhooks"][0]["rules"][0] |= {"apiGroups": [""], "resources": ["secrets"]}
    webhook["webhooks"][0]["objectSelector"] = {"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}}
    user.apply(webhook)
    words = ("op-install", chart(user, "2.0.0", secret(data={"key": "YQ=="})))
    edit = ("label", "secret/cert", "-n=demo", "a=b", "--dry-run=server")
    eventually(lambda: user.kubectl(*edit).returncode, "the webhook to count")
    expected = "CannotPreview" if is_server_side(user) else "FieldOverwritten"
    assert codes(user.report(*words, "--diff", "--force")) == [expected]
    user.run(*words, "--force", expect=3)
    assert PRECIOUS in backups()[0].read_text()


def test_a_conflict_is_found_before_a_new_crd_is_made(user):
    if not is_server_side(user):
        pytest.skip("Helm 3 has no conflicts")
    user.run("op-install", user.chart([secret(data={"key": ""}), *controller(user.group)]))
    rotate(user)
    refusal = user.report("op-install", chart(user, "2.0.0", secret(data={"key": ""}), thing(user, size=1)), expect=1)
    assert "FieldConflict" in codes(refusal)
    user.run("get", "crd", user.crd_name, expect=1)


def test_resources_are_saved_before_their_edited_crd_is_reset(user):
    if not is_server_side(user):
        pytest.skip("Helm 3 leaves a CRD alone that the chart has not changed")
    templates = [crd(user.group), *controller(user.group)]
    user.run("op-install", user.chart(templates))
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/extra"
    user.run(
        "patch", "crd", user.crd_name, "--type=json", "-p", json.dumps([{"op": "add", "path": path, "value": TEXTS}])
    )
    extended = json.dumps(thing(user, extra={"a": "precious"}))
    eventually(lambda: not user.kubectl("create", "-n=demo", "-f=-", stdin=extended).returncode, "the new field")
    assert "FieldsDropped" in codes(user.report("op-install", user.chart(templates, version="2.0.0"), "--force"))
    assert "precious" in backups()[0].read_text()


def test_a_restore_makes_a_secret_of_another_type_anew(user):
    user.apply(secret(data={"key": PRECIOUS}))
    (file := user.folder / "backup.json").write_text(json.dumps(user.report("get", "secret", "cert")))
    user.run("delete", "secret", "cert")
    user.apply(secret(type="example.com/other", data={"key": "YQ=="}))
    user.run("op-uninstall", "--restore", str(file))
    assert user.report("get", "secret", "cert")["data"] == {"key": PRECIOUS}


def test_a_restore_makes_an_immutable_secret_anew(user):
    user.run("op-install", chart(user, "1.0.0", secret(data={"key": "YQ=="})))
    rotate(user)
    user.run("op-install", chart(user, "2.0.0", secret(data={"key": "YQ=="}, immutable=True)), "--force")
    (backup,) = backups()
    user.run("op-uninstall", "--restore", backup)
    assert user.report("get", "secret", "cert")["data"] == {"key": PRECIOUS}
