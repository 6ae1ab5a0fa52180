"""Helm's releases and plain manifests, as far as they need no Pod."""

import json
import os
import shlex
import subprocess
from functools import partial

import pytest

from kubectl_plugins import install
from kubectl_plugins.actions.status.action import list_operators
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.crds import fields_of
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import (
    CRD,
    DEPLOYMENT,
)
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import read_documents
from kubectl_plugins.terminal.output import as_list
from tests.support.backups import backups
from tests.support.charts import controller, crd
from tests.support.dev import write_tree
from tests.support.kudo import serving
from tests.support.replay import eventually
from tests.support.stages import codes, grant_documented_permissions

LOSE_A_VERB = [{"op": "remove", "path": "/rules/0/verbs/0"}]
SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {all: "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}", random: "{{ randAlpha 9 }}"}
"""


def settings(user):
    return user.report("get", "configmap", "settings").text("data.all")


def test_values_stay_new_defaults_apply_and_the_same_request_changes_nothing(user, tmp_path):
    def chart(default, version):
        return user.chart(
            [SETTINGS, *controller(user.group)], [crd(user.group)], version, dict.fromkeys("abc", default)
        )

    (tmp_path / "values.yaml").write_text("a: hunter2é\r\n", encoding="utf-16")
    first = ("op-install", chart("old", "1.0.0"), "--values", "values.yaml")
    assert [user.report(*first)["changed"] for _ in range(2)] == [True, False]
    assert "Release keeper configured" in user.run("op-install", chart("new", "2.0.0"), "--dry-run").stdout
    user.run("op-install", chart("new", "2.0.0"), "--set", "b=set")
    assert (settings(user), len(user.helm("history", "keeper").splitlines())) == ("hunter2é set new", 3)
    said = user.run("op-status", "keeper", "--dump", "dump.yaml", "-o=json", expect=4).stdout
    assert "hunter2" not in said + (tmp_path / "dump.yaml").read_text()
    assert (
        user.report("op-status", "keeper", "-f", "dump.yaml", expect=4)["components"] == json.loads(said)["components"]
    )


def test_a_chart_from_a_repository_keeps_its_version_unless_asked(user, tmp_path):
    for version in ("1.0.0", "2.0.0"):
        user.helm("package", user.chart(controller(user.group), [crd(user.group)], version), "-d", "repo")
    user.helm("repo", "index", "repo")
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        user.helm("repo", "add", "ours", url)
        asked = [("keeper", "--repo", url, "--version=1.0.0"), ("ours/keeper",), ("repo/keeper-2.0.0.tgz",)]
        assert [user.report("op-install", *words)["version"] for words in asked] == ["1.0.0", "1.0.0", "2.0.0"]
        assert codes(user.report("op-install", "ours/kepeer", expect=1)) == ["PackageNotFound"]


def test_what_would_lose_data_or_fail_is_refused_before_any_write(user, cluster):
    def refusal(*templates, crds=()):
        report = user.report("op-install", user.chart([*templates, *controller(user.group)], crds, "2.0.0"), expect=1)
        assert report["changed"] is False
        return report["findings"][0]

    user.run("op-install", user.chart([crd(user.group), *controller(user.group)]))
    user.make("a", finalizers=["example.com/tidy"])
    assert refusal(crd(user.group, "v2"))["code"] == "StoredVersionDropped"
    moved = refusal(crds=[crd(user.group)])
    assert refusal()["code"] == moved["code"] == "CustomResourcesRemain"
    user.shell(moved["fix"])
    assert refusal(crds=[crd(user.group, "v2")])["code"] == "StoredVersionDropped"
    assert refusal("{{ fail `no` }}")["code"] == "HelmRefuses"
    user.run("delete", "crd", user.crd_name, "--wait=false")
    assert refusal(crd(user.group))["code"] == "CRDNotEstablished"


def test_a_dump_knows_whether_a_crd_is_behind_its_chart(user):
    def chart(**deepest):
        definition, fields = crd(user.group), {"type": "object", "properties": deepest}
        for _ in range(3):
            fields = {"type": "object", "properties": {"spec": fields}}
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = fields
        return user.chart(controller(user.group), [definition])

    def is_behind():
        user.kubectl("op-status", "keeper", "-n=demo", "--dump", user.folder / "dump.json")
        return "is older than" in user.kubectl("op-status", "-f", user.folder / "dump.json").stdout

    user.helm("install", "keeper", chart(a={"type": "string"}))
    assert not is_behind()
    user.helm("upgrade", "keeper", chart(a={"type": "string"}, b={"type": "string"}))
    assert is_behind()


def test_an_install_leaves_a_newer_crd_alone(user, cluster):
    user.run("apply", "-f", "-", stdin=json.dumps(crd(user.group, fields=("size", "age"))))
    assert codes(user.report("op-install", user.chart(controller(user.group), [crd(user.group)]))) == ["NewerCRDKept"]
    assert "v1.spec.age" in fields_of(cluster.get(CRD, user.crd_name))


def test_a_release_whose_client_was_killed_is_pending_until_it_is_rolled_back(user, cluster):
    chart = user.chart(controller(user.group), [crd(user.group)])
    helm = subprocess.Popen(["helm", "install", "keeper", chart, "-n", "demo", "--wait"], env=user.kubectl.environment)
    eventually(lambda: cluster.get(DEPLOYMENT, "keeper", "demo"))
    helm.kill()
    helm.wait()
    assert codes(user.report("op-install", chart, expect=1)) == ["ReleasePending"]
    search = Search(name="keeper", namespace="demo", engine="")
    young, old = (gather(cluster, partial(search.one, now=cluster.now() + age)) for age in (0, 700))
    assert (young.state, old.state, old.cause.code) == ("Progressing", "Stuck", "ReleasePending")
    user.shell(old.cause.fix)
    user.run("op-install", chart)


def test_a_namespace_in_the_chart_goes_only_when_it_holds_nothing_else(user):
    space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "its-own"}}
    user.run("op-install", user.chart([space, *controller(user.group)], [crd(user.group)]))
    user.shell("kubectl create configmap mine -n its-own")
    assert "Namespace its-own (it holds ConfigMap mine)" in user.run("op-uninstall", "keeper", "--dry-run").stderr
    report = user.report("op-uninstall", "keeper", "--yes", "--force")
    assert [each["metadata"]["name"] for each in read_documents(report["backup"])] == ["its-own", "mine"]


def test_helm_gets_our_identity_and_no_other(user, control_plane, tmp_path):
    chart = user.chart(controller(user.group), [crd(user.group)])
    user.shell("kubectl create clusterrole reader --verb=list,get --resource='*.*'")
    user.shell("kubectl create clusterrolebinding reader --clusterrole=reader --user=dave")
    user.kubectl.environment |= {"KUBECONFIG": os.devnull, "HELM_KUBECONTEXT": "other", "HELM_NAMESPACE": "default"}
    flags = ("op-install", chart, "--kubeconfig", control_plane.kubeconfig)
    assert 'User "dave" cannot' in user.run(*flags, "--as=dave", expect=1).stderr
    assert user.report(*flags)["changed"] is True


def test_the_documented_permissions_are_enough_and_secrets_are_optional(user):
    user.run("op-install", user.chart(controller(user.group), [crd(user.group)]))
    grant_documented_permissions(user.kubectl, "helm")
    report = user.report("op-status", "keeper", "--as=op-status", expect=4)
    assert (report["engine"], "Secret" in {gap["kind"] for gap in report["notChecked"]}) == ("helm", True)


def test_plain_manifests_lose_only_their_operands(user, cluster):
    user.run("apply", "-f", "-", stdin=json.dumps(as_list([crd(user.group), *controller(user.group)])))
    user.make("a")
    assert user.run("op-status", "-o=name").stdout == "keeper.demo\n"
    user.shell(user.report("op-uninstall", "keeper", "--yes", expect=1)["findings"][0]["fix"] + " --yes")
    assert user.run("get", user.crd_name, "-o=name").stdout == "" and cluster.get(DEPLOYMENT, "keeper", "demo")
    user.make("b")
    user.run("delete", "deployment", "keeper")
    assert [each.object.name for each in list_operators(cluster, all_namespaces=True).findings] == [user.crd_name]


@pytest.mark.parametrize(
    ("files", "package", "words"),
    [
        ({"b/metadata/annotations.yaml": ""}, "./b", "it is an OLM bundle"),
        ({}, "registry.example.com/team/bundle:v1", "looks like a container image"),
        ({"b/README": ""}, "./b", "no operator.yaml or Chart.yaml"),
        ({"b/Chart.yaml": "name: b"}, "./b", "helm is not on PATH"),
    ],
)
def test_a_package_is_named_as_what_it_is(cluster, tmp_path, monkeypatch, files, package, words):
    write_tree(tmp_path, files)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Error, match=words):
        install(cluster, package, namespace="default")


def test_a_rule_that_the_release_shipped_and_someone_took_away(user):
    user.run("op-install", user.chart(controller(user.group), [crd(user.group)]))
    for damage in (
        "patch role keeper --type=json -p " + shlex.quote(json.dumps(LOSE_A_VERB)),
        "delete rolebindings --all",
    ):
        user.shell(f"kubectl -n demo {damage}")
        (finding,) = json.loads(user.kubectl("op-status", "keeper", "-n=demo", "-o=json").stdout)["findings"]
        assert finding["code"] == ("PermissionsRemoved" if "patch" in damage else "MissingPermission")
        user.shell(finding["fix"])
        assert codes(user.report("op-status", "keeper", expect=4)) == []


def test_crds_that_exist_are_listed_and_adopted_only_if_nobody_owns_them(user):
    user.run("create", "-f", "-", stdin=json.dumps(crd(user.group)))
    user.make("mine")
    chart = user.chart([crd(user.group, fields=("size", "colour")), *controller(user.group)])
    (finding,) = user.report("op-install", chart, expect=1)["findings"]
    assert (finding["code"], "--adopt" in finding["advice"]) == ("ObjectsExist", True)
    assert f"written by kubectl-create: CustomResourceDefinition {user.crd_name}" in finding["evidence"]
    assert user.report("op-install", chart, "--adopt", "--diff")["verdict"] == "Safe"
    user.run("op-install", chart, "--adopt")
    assert "v1.spec.colour" in fields_of(user.report("get", "crd", user.crd_name))
    assert user.report("get", user.crd_name, "mine")["spec"] == {"size": 1}
    (finding,) = user.report("op-install", chart, "--release=second", "--adopt", expect=1)["findings"]
    assert "Of Helm release keeper in demo" in finding["evidence"]


def test_the_crds_of_another_running_operator_are_not_adopted(user):
    user.apply(crd(user.group), *controller(user.group, "rival"))
    chart = user.chart([crd(user.group), *controller(user.group)])
    assert "Of the operator rival in demo" in user.run("op-install", chart, "--adopt", expect=1).stderr


def test_values_that_helm_takes_are_taken_and_no_error_quotes_one(user, tmp_path):
    (tmp_path / "values.yaml").write_text("a: first\na: second\nb: !Winter\nc: &x 1\nd: &x 2\n")
    user.run("op-install", user.chart([SETTINGS]), "--values=values.yaml")
    assert settings(user).startswith("second")
    (tmp_path / "values.yaml").write_text("a: *hunter2\n")
    failing = user.chart(['{{ fail (print "bad: " .Values.a) }}'])
    for flag in ("--values=values.yaml", "--set=a=hunter2", "--set=a=b,hunter2"):
        assert "hunter2" not in user.run("op-install", failing, flag, expect=1).stderr


def test_the_preview_says_what_changes_goes_and_stays(user):
    def settings_named(name, **annotations):
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}}

    maps = [settings_named("going"), settings_named("kept", **{"helm.sh/resource-policy": "keep"})]
    user.run("op-install", user.chart([*maps, *controller(user.group, replicas=1)], version="2.0.0"))
    diff = user.report("op-install", user.chart(controller(user.group, replicas=0)), "--diff")
    assert sorted(codes(diff)) == ["NoPodWanted", "OlderVersion"]
    assert [(item["subject"], item["detail"], item.get("effect")) for item in diff["differences"]] == [
        ("Deployment keeper", "spec.replicas: 1 → 0 (changed)", None),
        ("ConfigMap going", "", "Deleted"),
        ("ConfigMap kept", "", "Stays"),
    ]


def test_a_secret_that_an_install_hook_replaces_is_saved(user):
    user.run("create", "secret", "generic", "key", "--from-literal=a=precious")
    hook = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "key", "annotations": {"helm.sh/hook": "pre-install"}},
    }
    user.run("op-install", user.chart([hook, *controller(user.group)]))
    (backup,) = backups()
    assert "cHJlY2lvdXM=" in backup.read_text()
