"""Rollbacks, values, drift, exports and previews that know the resources, as far as they need no Pod."""

import json
import re
import shlex

import pytest

from kubectl_plugins.support.files import parse_documents
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.backups import backups, saved_objects
from tests.support.charts import controller, crd, dead_webhook, restore
from tests.support.kudo import serving
from tests.support.programs import HELM_VERSIONS, helm_folder
from tests.support.stages import codes

SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {level: "{{ .Values.log.level }}", size: "{{ .Values.size }}"}
"""
DEFAULTS = {"log": {"level": "info"}, "size": 1}
on_one_helm = pytest.mark.parametrize("user", HELM_VERSIONS[-1:], indirect=True)


def settings(user):
    return user.report("get", "configmap", "settings")["data"]


def with_settings(user, args=(), **variables):
    objects = controller(user.group)
    container = objects[-1]["spec"]["template"]["spec"]["containers"][0]
    container |= {"args": list(args), "env": [{"name": name, "value": value} for name, value in variables.items()]}
    return objects


def manifests(user, *objects):
    (user.folder / "all.json").write_text("\n".join(map(json.dumps, objects)))
    return "-f", "all.json"


def test_values_that_a_file_leaves_out_need_a_decision(user):
    chart, values = user.chart([SETTINGS], values=DEFAULTS), user.folder / "values.yaml"
    values.write_text("log: {level: debug}\nsize: 2\n")
    user.run("op-install", chart, "--values", values.name, "--set=db.password=hunter2hunter2")
    values.write_text("size: 2\n")
    for flags in ([], ["--diff"]):
        said = user.run("op-install", chart, "--values", values.name, *flags, expect=1).stderr
        assert 'db.password="***", log.level="debug"' in said and "hunter2" not in said
    user.run("op-install", chart, "--values", values.name, "--set=log.level=warn,db.password=x")
    user.run("op-install", chart, "--set=size=3")
    user.run("op-install", chart, "--values", values.name, "--reuse-values")
    assert settings(user) == {"level": "warn", "size": "2"}
    user.run("op-install", chart, "--values", values.name, "--reset-values")
    assert settings(user) == {"level": "info", "size": "2"}


def test_a_rollback_keeps_crds_and_data_and_never_returns_to_what_it_left(user):
    def chart(version, *more):
        return user.chart([*controller(user.group), SETTINGS, *more], version=version, values=DEFAULTS)

    key = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"a": "b"}}
    user.run("op-install", chart("1.0.0"))
    rollback = ("op-install", "keeper", "--rollback", "--engine=helm")
    user.run("op-install", chart("2.0.0"), "--set=size=2")
    user.run("op-install", chart("3.0.0", crd(user.group), key, dead_webhook(user)), "--set=size=3")
    user.make("mine")
    preview = user.run(*rollback, "--diff").stdout
    assert "3.0.0 → 2.0.0" in preview and "Secret key (it is dropped from the release, and stays)" in preview
    assert user.report(*rollback)["version"] == "2.0.0"
    assert settings(user)["size"] == "2"
    user.run("get", "secret/key", f"{user.crd_name}/mine")
    user.run("get", "validatingwebhookconfiguration", user.namespace, expect=1)
    assert user.report(*rollback)["version"] == "1.0.0"
    assert codes(user.report(*rollback, expect=1)) == ["CannotRollBack"]


@on_one_helm
def test_a_rollback_puts_back_what_manifests_replaced(user):
    def config(**data):
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data}

    def container():
        return user.report("get", "deployment", "keeper").parts("spec.template.spec.containers")[0]

    user.run("op-install", *manifests(user, crd(user.group), *with_settings(user, A="1"), config(a="1")))
    assert codes(user.report("op-install", "keeper", "--rollback", expect=1)) == ["CannotRollBack"]
    before = container()
    newer = [crd(user.group, fields=("size", "age")), *with_settings(user, B="2"), config(b="2"), dead_webhook(user)]
    user.run("op-install", *manifests(user, *newer))
    user.make("mine", spec={"age": 3})
    user.run("set", "env", "deployment/keeper", "B=3")
    assert "has changed since" in user.run("op-install", "keeper", "--rollback", expect=1).stderr
    user.run("set", "env", "deployment/keeper", "B=2")
    user.run("set", "image", "deployment/keeper", "*=other")
    assert "has changed since" in user.run("op-install", "keeper", "--rollback", expect=1).stderr
    user.run("set", "image", "deployment/keeper", f"*={before['image']}")
    assert "ValidatingWebhookConfiguration" in user.run("op-install", "keeper", "--rollback", "--diff").stdout
    user.run("op-install", "keeper", "--rollback")
    assert (container()["env"][0], settings(user)) == (before["env"][0], {"a": "1"})
    assert any('"b": "2"' in path.read_text() for path in backups())
    assert user.report("get", user.crd_name, "mine")["spec"] == {"age": 3}
    user.run("get", "validatingwebhookconfiguration", user.namespace, expect=1)


@pytest.mark.parametrize(
    ("args", "variables", "replicas", "why"),
    [
        ((), {"WATCH_NAMESPACE": "elsewhere"}, 1, "WATCH_NAMESPACE=elsewhere"),
        (["--enable-thing-controller=false"], {}, 1, "--enable-thing-controller=false"),
        (["--class=blue"], {}, 1, "--class=blue"),
        ((), {}, 0, "0 replicas"),
    ],
)
@on_one_helm
def test_a_preview_names_the_resources_that_a_change_abandons(user, args, variables, replicas, why):
    user.run("op-install", *manifests(user, crd(user.group), *with_settings(user)))
    user.make("mine")
    changed = with_settings(user, args, **variables)
    changed[-1]["spec"]["replicas"] = replicas
    (diff,) = user.report("op-install", *manifests(user, *changed), "--diff", expect=3).parts("items")
    assert (diff["verdict"], [each["name"] for each in diff["affected"]]) == ("AbandonsResources", ["mine"])
    assert diff["findings"][0]["message"].startswith(f"with {why}, Deployment keeper no longer looks after Thing")
    user.run("op-install", *manifests(user, *with_settings(user, LOG="debug")), "--diff")


def test_a_preview_shows_drift_and_force_puts_it_back(user):
    objects = controller(user.group, replicas=1)
    objects[-1]["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": 0.5}}
    user.run("op-install", chart := user.chart(objects, [crd(user.group)]))
    assert user.report("op-install", chart, "--diff")["verdict"] == "NoChange"
    user.run("scale", "deployment/keeper", "--replicas=0")
    assert "~ Deployment keeper\n      ~ spec.replicas: 1 → 0\n" in user.run("op-install", chart, "--diff").stdout
    user.run("op-install", chart, "--force")
    assert user.report("get", "deployment", "keeper")["spec"]["replicas"] == 1


@on_one_helm
def test_a_preview_has_every_crd_and_permissions_once(user):
    def release(version, verbs, fields):
        crds = [crd(f"{letter}.{user.group}", fields=fields) for letter in "abcdefg"]
        rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]
        return user.chart(controller(user.group, rules=rules), crds, version)

    user.run("op-install", release("1.0.0", ["get"], ["size"]))
    shown = user.run("op-install", release("2.0.0", ["get", "list"], ["size", "age"]), "--diff").stdout
    assert (shown.count("adds spec.age"), "+ list pods" in shown, "rules[" in shown) == (7, True, False)
    user.kubectl("delete", "crd", *(f"things.{letter}.{user.group}" for letter in "abcdefg"))


def test_an_exported_release_installs_again(user, tmp_path):
    chart = user.chart([*controller(user.group), SETTINGS], [crd(user.group)], values=DEFAULTS)
    user.run("op-install", chart, "--set=size=5,token=hunter2hunter2")
    local = user.run("op-status", "keeper", "--export").stdout
    assert "op-install keeper --repo=URL --version=1.0.0" in local and "#   size: 5" in local and "hunter2" not in local
    user.helm("package", chart, "--version=1.1.0", "--destination=repo")
    with serving(lambda request: (user.folder / f"repo{request.path}").read_bytes()) as url:
        user.helm("repo", "index", "repo", "--url", url)
        user.run("op-install", "keeper", "--repo", url, "--version=1.1.0", "--set=size=6", "--reset-values")
        exported = user.run("op-status", "keeper", "--export").stdout
        spec = list(parse_documents(exported, "export"))[-1]["spec"]
        assert spec == {"chart": "keeper", "repo": url, "version": "1.1.0", "values": {"size": 6}}
        assert "removed by its name" in user.run("op-uninstall", "-f", "-", "--yes", stdin=exported, expect=1).stderr
        user.helm("uninstall", "keeper")
        user.run("op-install", "-f", "-", "--diff", stdin=exported)
        user.run("op-install", "-f", "-", stdin=exported)
    assert settings(user)["size"] == "6"
    edited = user.chart([*controller(user.group), SETTINGS, dead_webhook(user)], version="1.1.0", values=DEFAULTS)
    user.run("op-install", edited)
    assert url not in user.run("op-status", "keeper", "--export").stdout
    user.helm("uninstall", "keeper")


@on_one_helm
def test_a_release_of_crds_alone_is_found_by_name(user):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": user.group}}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "keeper"}}
    done = user.run("op-install", user.chart([crd(user.group), role, account]), expect=1)
    assert "has no workload" in done.stdout and "--wait" not in done.stdout + done.stderr
    user.run("op-install", user.chart([crd(user.group), role]), "--wait")
    assert user.report("op-status", "keeper")["state"] == "Ready"
    user.run("op-uninstall", "keeper", "--delete-crds", "--yes", "--wait")
    user.run("get", "crd", user.crd_name, expect=1)


@on_one_helm
def test_empty_values_are_saved_before_they_go(user):
    def config(**data):
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data}

    user.apply(config(a="1", blocked=""))
    restore(user, user.run("op-install", *manifests(user, config(a="1"))))
    assert settings(user) == {"a": "1", "blocked": ""}


@on_one_helm
def test_a_field_that_only_an_old_version_has_comes_back(user):
    old, new = crd(user.group, "v1alpha1", fields=("size", "age")), crd(user.group, "v1")
    user.apply(old)
    user.make("mine", "v1alpha1", spec={"age": 3})
    new["spec"]["versions"].append(old["spec"]["versions"][0] | {"storage": False})
    user.apply(new)
    thing = {"apiVersion": f"{user.group}/v1alpha1", "kind": "Thing", "metadata": {"name": "mine"}}
    restore(
        user,
        user.run("op-uninstall", *manifests(user, new, thing), "--yes", "--delete-operands", "--delete-crds", "--wait"),
    )
    assert user.report("get", f"things.v1alpha1.{user.group}", "mine")["spec"] == {"age": 3}


def test_a_release_comes_back_with_its_own_resource_and_the_key_that_it_kept(user):
    thing = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "own"}, "spec": {"size": 1}}
    kept = {"name": "settings", "annotations": {"helm.sh/resource-policy": "keep"}}
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": kept, "data": {"key": "first"}}
    user.run("op-install", user.chart([*controller(user.group), thing, config], [crd(user.group)]))
    user.run("patch", "configmap", "settings", "-p", '{"data": {"key": "rotated"}}')
    done = user.run("op-uninstall", "keeper", "--yes", "--delete-operands", "--delete-crds", "--wait")
    for command in re.findall("kubectl op-uninstall --restore .*", done.stderr):
        user.shell(command)
    assert (settings(user), user.report("get", user.crd_name, "own")["spec"]) == ({"key": "rotated"}, {"size": 1})


def test_a_null_removes_a_default_and_other_values_stay_as_they_were(user):
    chart, values = user.chart([SETTINGS], values=DEFAULTS), user.folder / "values.yaml"
    odd = {
        "words": ["yes", "0123", "1e3", "2020-01-01", "\U0001f600\x85"],
        "big": 12345678901,
        "small": 1e-7,
        "none": {},
    }
    values.write_text(to_yaml({"size": 2, "odd": odd, "list": [{"a": 1}, {"a": 2}]}))
    user.run("op-install", chart, "--values", values.name)
    values.write_text("size: null\n")
    again = ("op-install", chart, "--values", values.name, "--reuse-values", "--set=list[0].b=3")
    user.run(*again)
    assert settings(user)["size"] == ""
    stored = json.loads(user.helm("get", "values", "keeper", "--output=json"))
    assert stored == {"size": None, "odd": odd, "list": [{"b": 3}]}
    assert user.report(*again)["changed"] is False


def test_a_rollback_that_failed_is_tried_again(user):
    def chart(version):
        fixed = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"v": version}}
        return user.chart([*controller(user.group), fixed], [crd(user.group)], version)

    rollback = ("op-install", "keeper", "--rollback", "--engine=helm")
    user.run("op-install", chart("1.0.0"))
    user.run("op-install", chart("2.0.0"))
    user.run("patch", "configmap", "settings", "-p", '{"immutable": true}')
    user.run(*rollback, expect=3)
    user.run("delete", "configmap", "settings")
    user.run(*rollback)
    assert settings(user) == {"v": "1.0.0"}


def keys(*, is_kept=False, **data):
    marks = {"annotations": {"helm.sh/resource-policy": "keep"}} if is_kept else {}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys", **marks}} | (
        {"data": data} if data else {}
    )


def with_helm(user, version, *words):
    user.shell(shlex.join([f"{helm_folder(version)}/helm", "-n", user.namespace, *words]))


def has_or_saved_its_own_key(user):
    return "bWluZQ==" in [item.text("data.own") for item in (*saved_objects(), user.report("get", "secret/keys"))]


@on_one_helm
def test_a_rollback_saves_an_object_that_it_takes_back(user):
    with_helm(
        user,
        "3",
        "install",
        "keeper",
        user.chart([*controller(user.group), keys(is_kept=True, a="YQ==")], [crd(user.group)]),
    )
    user.run("patch", "secret", "keys", "-p", '{"stringData": {"own": "mine"}}')
    user.helm("upgrade", "keeper", user.chart(controller(user.group), [crd(user.group)]))
    user.run("op-install", "keeper", "--rollback", "--engine=helm")
    assert has_or_saved_its_own_key(user)


@on_one_helm
def test_an_install_saves_what_helm_3_left_in_a_kept_secret(user):
    with_helm(user, "3", "install", "keeper", user.chart([keys(is_kept=True, a="YQ==", own="bWluZQ==")]))
    with_helm(user, "3", "uninstall", "keeper")
    user.run("op-install", user.chart([*controller(user.group), keys(is_kept=True, a="YQ==")]))
    assert has_or_saved_its_own_key(user)


@pytest.mark.parametrize("user", ["3"], indirect=True)
def test_helm_3_rolls_back_client_side_whoever_installed(user):
    with_helm(user, "4", "install", "keeper", user.chart([*controller(user.group), keys()], [crd(user.group)]))
    with_helm(user, "4", "upgrade", "keeper", user.chart([*controller(user.group), keys(a="YQ==")], [crd(user.group)]))
    user.run("patch", "secret", "keys", "-p", '{"stringData": {"own": "mine"}}')
    user.run("op-install", "keeper", "--rollback", "--engine=helm")
    assert has_or_saved_its_own_key(user)


@on_one_helm
def test_any_release_can_be_rolled_back_once_helm_is_named(user):
    chart = user.chart([SETTINGS], values=DEFAULTS)
    for size in (2, 3):
        user.run("op-install", chart, f"--set=size={size}")
    user.run("op-install", "keeper", "--engine=helm", "--rollback")
    assert settings(user)["size"] == "2"
    assert 'no release "nothing"' in user.run("op-install", "nothing", "--engine=helm", "--rollback", expect=1).stderr
