"""op-uninstall --restore, over whatever it finds."""

import contextlib
import json
from pathlib import Path

import pytest

import kubectl_plugins as op
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.support.files import read_documents
from tests.support.backups import backups, saved_objects
from tests.support.charts import HelmUser, controller, crd, owned_by
from tests.support.programs import Kubectl
from tests.support.stages import codes
from tests.support.sweeper import Sweeper


@pytest.fixture
def user(control_plane, cluster, tmp_path, request):
    request.addfinalizer(Sweeper(control_plane).sweep)
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    someone = HelmUser(control_plane.kubeconfig, "demo", tmp_path)
    someone.apply(crd(someone.group, fields=("size", "age")), *controller(someone.group))
    return someone


def uninstall(user):
    return user.report("op-uninstall", "keeper", "--delete-operands", "--yes")["backup"]


def test_a_resource_that_differs_is_saved_and_overwritten(user):
    user.make("a", spec={"size": 0}, labels={"team": "blue"})
    backup = uninstall(user)
    user.make("a", spec={"age": 3})
    user.run("op-uninstall", "--restore", backup)
    restored = user.report("get", user.crd_name, "a")
    assert (restored["spec"], restored.labels) == ({"size": 0}, {"team": "blue"})
    assert [item["spec"] for item in read_documents(*backups("overwritten*"))] == [{"age": 3}]
    assert user.run("op-uninstall", "--restore", backup).stdout == "Nothing had to be restored\n"


def test_a_child_that_a_person_wrote_is_saved_also_after_a_restore(user):
    user.make("parent")
    user.make("child")
    link = json.dumps({"metadata": owned_by(user.report("get", user.crd_name, "parent"))})
    user.run("patch", user.crd_name, "child", "--type=merge", "--field-manager=keeper", "-p", link)
    user.run("op-uninstall", "--restore", uninstall(user))
    assert user.report("get", user.crd_name, "child").owner_uids
    assert {item["metadata"]["name"] for item in read_documents(uninstall(user))} == {"parent", "child"}


def test_what_cannot_be_overwritten_is_saved_and_made_anew(user):
    def secret(name, value, **more):
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": "demo"},
            "data": {"a": value},
            **more,
        }

    user.apply(secret("first", "bmV3"), secret("second", "bmV3", immutable=True))
    (user.folder / "old.yaml").write_text(
        "\n---\n".join(json.dumps(secret(name, "b2xk")) for name in ("first", "second"))
    )
    user.run("op-uninstall", "--restore", "old.yaml")
    assert [item.text("data.a") for item in user.report("get", "secrets").parts("items")] == ["b2xk"] * 2
    assert [item.text("data.a") for item in saved_objects()] == ["bmV3"] * 2


def test_what_a_leftover_owns_is_kept(user):
    user.make("a", finalizers=["tidy"])
    user.claim("data", user.report("get", user.crd_name, "a"))
    user.run("delete", "deployment", "keeper")
    user.run("delete", user.crd_name, "a", "--wait=false")
    user.run("op-uninstall", "--leftovers", "--force", "--yes")
    assert not user.report("get", "pvc", "data").owner_uids


@pytest.fixture
def with_a_password(user):
    """The backup of a resource with a Secret that only a label ties to it."""
    user.make("a")
    user.run("create", "secret", "generic", "a", "--from-literal=password=old")
    user.run("label", "secret", "a", "example.com/cluster=a", "team=blue")
    backup = uninstall(user)
    user.run("delete", "secret", "a")
    return backup


def test_no_label_names_a_resource_before_that_is_there(user, proxy, through, with_a_password):
    seen = []

    def look(request):
        if request.is_write and request.path.endswith("/things"):
            seen.append(user.report("get", "secret/a").labels)

    proxy.fault = look
    op.restore(through, with_a_password, timeout=8)
    assert seen == [{"team": "blue"}] and user.report("get", "secret/a").labels["example.com/cluster"] == "a"


def test_a_child_that_is_collected_meanwhile_is_made_again(user, proxy, through):
    user.make("a")
    metadata = {"name": "a", **owned_by(user.report("get", user.crd_name, "a"))}
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": "b2xk"}})
    backup = uninstall(user)

    def collect(request):
        if request.is_write and request.path.endswith("/things"):
            user.run("delete", "secret", "a")

    proxy.fault = collect
    op.restore(through, backup, timeout=12)
    secret = user.report("get", "secret/a")
    assert (secret["data"], secret.owner_uids) == ({"password": "b2xk"}, {user.report("get", user.crd_name, "a").uid})


@pytest.mark.parametrize("times", [1, 99])
def test_what_is_replaced_is_put_back_or_named(user, proxy, through, with_a_password, tmp_path, times):
    left = [times]

    def replace_it(request):
        if request.is_watch and request.path.endswith("/secrets") and not request.accept.count("Metadata") and left[0]:
            left[0] -= 1
            user.run("patch", "secret", "a", "-p", '{"stringData": {"password": "new"}}')

    proxy.fault = replace_it
    done = Kubectl(proxy.kubeconfig(tmp_path))("op-uninstall", "--restore", with_a_password, "-o=json")
    result = json.loads(done.stdout)
    if times == 1:
        assert (done.returncode, user.report("get", "secret/a").text("data.password")) == (0, "b2xk")
        assert "bmV3" in Path(result["backup"]).read_text()
    else:
        assert (done.returncode, codes(result)) == (3, ["NotRestored"])
        assert result["findings"][0]["message"] == "Secret a differs from the backup in data.password"


def test_a_volume_that_has_another_claim_is_refused(user):
    user.make("a")
    volume = user.claim("data", user.report("get", user.crd_name, "a"))
    backup = uninstall(user)
    user.run("delete", "pvc", "data", "--wait=false")
    user.kubectl("patch", "pvc", "data", "-n=demo", "-p", '{"metadata": {"finalizers": null}}')
    user.run("patch", "pv", volume, "-p", '{"spec": {"claimRef": {"namespace": "demo", "name": "rescue"}}}')
    assert "[VolumeTaken]" in user.run("op-uninstall", "--restore", backup, expect=1).stderr
    assert not user.report("get", user.crd_name)["items"]


def test_backups_are_listed(user):
    assert "no backups" in user.run("op-uninstall", "--restore").stderr
    user.make("a")
    backup = uninstall(user)
    assert [(item["path"], item["holds"]) for item in user.report("op-uninstall", "--restore")["items"]] == [
        (backup, "data")
    ]


def test_a_backup_in_a_folder_of_manifests_is_not_applied(user):
    (folder := user.folder / "deploy").mkdir()
    (folder / "a.json").write_text(json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}))
    user.make("a")
    user.run("op-uninstall", "keeper", "--delete-operands", "--yes", "--backup", "deploy/saved.yaml")
    of_an_earlier_release = (folder / "saved.yaml").read_text().partition("\n")[2]
    (folder / "keeper-demo-backup-20260102-030405.yaml").write_text(of_an_earlier_release)
    assert "1 object created" in user.run("op-install", "-f", "deploy").stderr
    assert not user.report("get", user.crd_name)["items"]


def test_an_install_names_its_backup(user):
    for value in "ab":
        item = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": value}}
        result = user.report("op-install", "-f", "-", stdin=json.dumps(item))
    assert [result["backup"]] == list(map(str, backups()))


def test_an_operator_that_stays_silent_is_no_success_however_often_it_is_asked(user):
    user.make("a")
    user.run("patch", user.crd_name, "a", "--subresource=status", "--type=merge", "-p", '{"status": {"phase": "Up"}}')
    backup = uninstall(user)
    user.apply(*controller(user.group))
    for _ in range(2):
        done = user.run("op-uninstall", "--restore", backup, "--timeout=7s", expect=4)
        assert "the operator to report on Thing a" in done.stdout
    user.run("patch", user.crd_name, "a", "--subresource=status", "--type=merge", "-p", '{"status": {"phase": "Up"}}')
    user.run("op-uninstall", "--restore", backup)


def of_kind(user, kind, spec, status):
    """A resource named db, and the file that has it."""
    definition, plural = crd(user.group), f"{kind.lower()}s"
    definition["metadata"]["name"] = f"{plural}.{user.group}"
    definition["spec"]["names"] = {"kind": kind, "plural": plural}
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    user.apply(definition)
    user.run("wait", "--for=condition=Established", f"crd/{plural}.{user.group}")
    resource = {"apiVersion": f"{user.group}/v1", "kind": kind, "metadata": {"name": "db"}, "spec": spec}
    user.apply(resource)
    user.run("patch", f"{plural}.{user.group}/db", "--subresource=status", "--type=merge", "-p", json.dumps(status))
    return json.dumps(resource)


def removed(user, manifest):
    return user.report("op-uninstall", "-f", "-", "--yes", "--timeout=0", stdin=manifest)["backup"]


COMPLETE = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "comes_back"),
    [
        ("DbRestore", {}, {"status": {"state": "ready"}}, False),
        ("Backup", {}, COMPLETE, False),
        ("SqlJob", {}, {"status": {"phase": "Failed"}}, False),
        ("Backup", {"schedule": {"cron": "@daily"}}, COMPLETE, True),
        ("StreamJob", {}, {"status": {"phase": "Running"}}, True),
        ("Installation", {}, {"status": {"phase": "Completed"}}, True),
    ],
)
def test_work_that_is_over_is_not_set_off_again(user, kind, spec, status, comes_back):
    said = user.run("op-uninstall", "--restore", removed(user, of_kind(user, kind, spec, status))).stderr
    assert len(user.report("get", f"{kind.lower()}s.{user.group}")["items"]) == comes_back
    assert ("would run again" in said) != comes_back


@pytest.mark.parametrize(
    ("spec", "is_refused"),
    [
        ({"bootstrapFrom": {"backupRef": "first"}}, True),
        ({"bootstrap": {"recovery": {"source": "old"}}}, True),
        (
            {
                "bootstrap": {"initdb": {"owner": "app"}},
                "galera": {"recovery": {"enabled": True}},
                "recoveryTimeout": "1m",
            },
            False,
        ),
    ],
)
def test_first_data_is_not_loaded_over_a_kept_volume(user, spec, is_refused):
    manifest = of_kind(user, "Database", spec, {"status": {"phase": "Ready"}})
    user.claim("storage-db-0", labels={"instance": "db"})
    backup = removed(user, manifest)
    if is_refused:
        assert codes(user.report("op-uninstall", "--restore", backup, "--force", expect=1)) == ["VolumeAtRisk"]
        assert not user.report("get", f"databases.{user.group}")["items"]
    user.run("op-uninstall", "--restore", backup, *["--accept-data-loss"] * is_refused)
    assert user.report("get", f"databases.{user.group}/db")["spec"] == spec


def test_a_generated_secret_that_stayed_is_put_back_if_it_is_replaced(user, proxy, through):
    key = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": "first"}}
    user.run("create", "--field-manager=keeper", "-f", "-", stdin=json.dumps(key))
    backup = removed(user, of_kind(user, "Generator", {"target": {"name": "key"}}, {"status": {}}))
    first = user.report("get", "secret/key")["data"]

    def replace_it(request):
        if request.method == "POST" and request.path.endswith("/generators"):
            user.run("patch", "secret/key", "-p", '{"stringData": {"k": "second"}}')

    proxy.fault = replace_it
    op.restore(through, backup)
    assert user.report("get", "secret/key")["data"] == first
    assert first in [item.get("data") for item in saved_objects()]


@pytest.mark.parametrize("named", ["generateName", "name"])
def test_only_a_secret_with_a_random_name_may_be_deleted_again(user, proxy, through, named):
    user.make("pending")
    head = {named: "key", **owned_by(user.report("get", user.crd_name, "pending"))}
    user.run("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": head}))
    backup = uninstall(user)
    user.run("delete", "secrets", "--all")

    def delete_it(request):
        if request.method == "GET" and request.path.endswith("/demo/secrets"):
            user.run("delete", "secrets", "--all")

    proxy.fault = delete_it
    with contextlib.nullcontext() if named == "generateName" else pytest.raises(op.Error, match="deleted again"):
        assert op.restore(through, backup).changed


@pytest.mark.parametrize("path", ["manifests", "chart", "rollback"])
def test_every_path_that_makes_a_resource_again_gets_the_same_answer(user, path):
    spec = {"bootstrapFrom": {"claimName": "db-dump"}, "secret": "key"}
    manifest, other = of_kind(user, "Database", spec, {"status": {}}), controller(user.group, "other")
    user.run("delete", "-f", "-", stdin=manifest)
    user.claim("db-dump")
    words = ("-f", "-") if path == "manifests" else (user.chart([*other, json.loads(manifest)]),)
    user.run("op-install", *words, stdin=manifest)  # the first time, only its source is there
    user.claim("storage-db-0")
    key = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": "first"}}
    user.run("create", "--field-manager=operator", "-f", "-", stdin=json.dumps(key))
    if path == "manifests":
        user.run("delete", "-f", "-", stdin=manifest)
    else:
        user.run("op-install", user.chart(other, version="2.0.0"), "--force")
        again = user.chart([*other, json.loads(manifest)], version="3.0.0")
        words = (again,) if path == "chart" else ("keeper", "--engine=helm", "--rollback")
    assert "VolumeAtRisk" in user.run("op-install", *words, stdin=manifest, expect=1).stderr
    assert "key" not in [item.name for item in saved_objects()]
    user.run("op-install", *words, "--accept-data-loss", stdin=manifest)
    assert "key" in [item.name for item in saved_objects()]


def test_a_source_of_first_data_is_not_added_to_a_database_that_has_data(user):
    manifest = json.loads(of_kind(user, "Database", {"size": 1}, {"status": {}}))
    user.claim("storage-db-0")
    loading = manifest | {"spec": {"size": 1, "bootstrapFrom": {"backupRef": "first"}}}
    assert "VolumeAtRisk" in user.run("op-install", "-f", "-", stdin=json.dumps(loading), expect=1).stderr
    user.apply(loading)
    loading["spec"]["size"] = 2
    user.run("op-install", "-f", "-", stdin=json.dumps(loading))


def test_a_null_comes_back_over_a_resource_that_exists(user):
    spec = {"values": {"default": None, "size": 1}}
    manifest = json.loads(of_kind(user, "Database", spec, {"status": {}}))
    (user.folder / "saved.yaml").write_text(json.dumps(manifest))
    user.run("patch", f"databases.{user.group}/db", "--type=merge", "-p", '{"spec": {"values": {"default": 2}}}')
    user.run("op-uninstall", "--restore", "saved.yaml")
    assert user.report("get", f"databases.{user.group}/db")["spec"] == spec
