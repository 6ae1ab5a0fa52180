"""No Helm upgrade, uninstall or migration loses data unasked."""

import json

import pytest

from kubectl_plugins.cluster.crds import fields_of
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.backups import saved, saved_objects
from tests.support.charts import CLAIM, GONE, controller, crd, owned_by, write_chart
from tests.support.dev import write_tree
from tests.support.stages import codes


def test_a_chart_that_cannot_be_rendered_yet_is_guarded_until_it_is_forced(user, cluster):
    user.helm("install", "keeper", user.chart([crd(user.group), *controller(user.group)]))
    user.make("a")
    other = f"new.{user.group}"
    default = {"apiVersion": f"{other}/v1", "kind": "Thing", "metadata": {"name": "default"}}
    chart = user.chart([default, *controller(user.group)], [crd(other)], "2.0.0")
    assert codes(user.report("op-install", chart, expect=1)) == ["CustomResourcesRemain"]
    assert not cluster.get(CRD, user.crd_name).deleting and not cluster.get(CRD, f"things.{other}")
    assert "To restore" in user.run("op-install", chart, "--force").stderr
    assert saved() == {user.crd_name, "a"}


def test_the_guard_compares_with_the_deployed_revision(user):
    user.helm("install", "keeper", user.chart([crd(user.group), CLAIM, *controller(user.group)]))
    user.make("a")
    hook = {"name": "Not a name", "annotations": {"helm.sh/hook": "pre-upgrade"}}
    failing = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": hook}
    user.helm("upgrade", "keeper", user.chart([failing, *controller(user.group)], version="2.0.0"), expect=1)
    (finding,) = user.report("op-install", user.chart([CLAIM, *controller(user.group)], version="3.0.0"), expect=1)[
        "findings"
    ]
    assert (finding["code"], finding["object"]["name"]) == ("CustomResourcesRemain", user.crd_name)
    user.run("op-install", user.chart([crd(user.group), *controller(user.group)], version="3.0.0"))
    assert not user.report("get", "pvc/data").deleting


def test_a_crd_gets_its_conversion_with_its_new_version(user, cluster):
    user.helm("install", "keeper", user.chart(controller(user.group), [crd(user.group)]))
    newer = crd(user.group, "v2", "v1")
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": GONE}}
    newer["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    user.kubectl("op-install", user.chart(controller(user.group), [newer], "2.0.0"), "-n=demo", cwd=user.folder)
    live = cluster.get(CRD, user.crd_name)
    assert (len(live.parts("spec.versions")), live.text("spec.conversion.strategy")) == (2, "Webhook")


def test_a_repeated_install_leaves_a_crd_that_another_team_has_upgraded(user, cluster):
    chart = user.chart(controller(user.group), [crd(user.group)])
    user.run("op-install", chart)
    user.apply(crd(user.group, fields=("size", "tls")))
    assert codes(user.report("op-install", chart)) == ["NewerCRDKept"]
    assert "v1.spec.tls" in fields_of(cluster.get(CRD, user.crd_name))
    user.run("op-install", chart, "--force")
    assert "v1.spec.tls" not in fields_of(cluster.get(CRD, user.crd_name))


def test_every_file_of_crds_is_read_and_a_disabled_subcharts_is_not(user, cluster):
    groups = [f"{word}.{user.group}" for word in ("one", "two", "on", "off")]
    chart = user.chart(controller(groups[0]), values={"on": {"enabled": True}, "off": {"enabled": False}})
    dependencies = [{"name": name, "version": "1.0.0", "condition": f"{name}.enabled"} for name in ("on", "off")]
    files = {f"crds/{group}.yaml": to_yaml(crd(group)) for group in groups[:2]}
    files["Chart.yaml"] = to_yaml(
        {"apiVersion": "v2", "name": "keeper", "version": "1.0.0", "dependencies": dependencies}
    )
    for name, group in zip(("on", "off"), groups[2:], strict=True):
        write_chart(user.folder / "chart/charts" / name, [], [crd(group, fields=("size", "age"))])
        files[f"charts/{name}/Chart.yaml"] = to_yaml({"apiVersion": "v2", "name": name, "version": "1.0.0"})
    write_tree(user.folder / "chart", files)
    user.apply(*(crd(group, fields=()) for group in groups))
    user.run("op-install", chart)
    updated = ["v1.spec.size" in fields_of(cluster.get(CRD, f"things.{group}")) for group in groups]
    assert updated == [True, True, True, False]


def test_a_kind_whose_name_ends_in_list_is_part_of_its_release(user):
    definition = crd(user.group)
    definition["spec"]["names"]["kind"] = "AllowList"
    resource = {"apiVersion": f"{user.group}/v1", "kind": "AllowList", "metadata": {"name": "default"}}
    user.run("op-install", user.chart([resource, *controller(user.group)], [definition]))
    user.run("op-uninstall", "keeper", "--yes")
    assert saved() == {"default"}


def test_of_two_upgrades_at_once_only_one_that_was_applied_succeeds(user):
    settings = '{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: "{{ .Values.colour }}"}}\n'
    chart = user.chart([settings, *controller(user.group)], [crd(user.group)])
    user.helm("install", "keeper", chart)
    # This helm lets another upgrade in just before its own, and then fails as the real one does.
    real = (user.folder / "bin/helm").resolve()
    (user.folder / "bin/helm").unlink()
    script = f"""#!/bin/sh
case "$*" in *--dry-run*) ;; *upgrade*)
  {real} upgrade keeper {chart} -n demo --set colour=blue >/dev/null
  echo 'Error: UPGRADE FAILED: release: already exists' >&2; exit 1;;
esac
exec {real} "$@"
"""
    (user.folder / "bin/helm").write_text(script)
    (user.folder / "bin/helm").chmod(0o755)
    user.run("op-install", chart, "--set", "colour=red", expect=1)
    assert user.report("get", "configmap", "settings").text("data.colour") == "blue"


@pytest.mark.parametrize("flags", [("--force",), ("--delete-volumes",)])
def test_a_charts_claim_goes_only_with_delete_volumes(user, flags):
    user.helm("install", "keeper", user.chart([CLAIM, *controller(user.group)], [crd(user.group)]))
    user.run("op-uninstall", "keeper", "--yes", *flags)
    assert (user.report("get", "pvc/data").deleting, user.helm("list", "-q")) == ("--delete-volumes" in flags, "")


def test_a_release_goes_while_its_crd_and_resources_stay_and_its_hooks_are_named(user):
    hook = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "tidy", "annotations": {"helm.sh/hook": "pre-delete"}},
    }
    user.helm("install", "keeper", user.chart([hook, crd(user.group), *controller(user.group)]))
    user.make("a", finalizers=["example.com/tidy"])
    report = user.report("op-uninstall", "keeper", "--yes", "--wait")
    assert (
        "ConfigMap tidy" in next(item for item in report["findings"] if item["code"] == "DeleteHooksSkipped")["message"]
    )
    assert not user.report("get", "deployments,roles,secrets,configmaps")["items"]
    assert not (user.report("get", user.crd_name, "a").deleting or user.report("get", "crd", user.crd_name).deleting)


def test_what_another_release_has_taken_over_or_a_workload_uses_stays(user):
    maps = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in ("taken", "used", "own")]
    user.helm("install", "keeper", user.chart([*maps, *controller(user.group)], [crd(user.group)]))
    user.run("annotate", "--overwrite", "configmap/taken", "meta.helm.sh/release-name=newer")
    user.run("create", "deployment", "app", "--image=busybox:1")
    envs = {
        "spec": {
            "template": {"spec": {"containers": [{"name": "busybox", "envFrom": [{"configMapRef": {"name": "used"}}]}]}}
        }
    }
    user.run("patch", "deployment/app", "-p", json.dumps(envs))
    user.run("op-uninstall", "keeper", "--yes")
    assert user.run("get", "configmaps", "-o=name").stdout.split() == ["configmap/taken", "configmap/used"]


def test_an_upgrade_takes_permissions_and_services_from_a_workload_that_stays(user):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics"}}
    service["spec"] = {"selector": {"app": "keeper"}, "ports": [{"port": 80}]}
    account, *_, deployment = parts = controller(user.group)
    user.helm("install", "keeper", user.chart([service, *parts], [crd(user.group)]))
    user.run("op-install", user.chart([account, deployment], [crd(user.group)], "2.0.0"))
    assert not user.report("get", "services,roles,rolebindings")["items"]


def test_a_generated_key_and_the_values_come_back_with_the_printed_command(user):
    generated = '{key: "{{ .Values.a }}{{ randAlphaNum 9 }}"}'
    key = f"{{apiVersion: v1, kind: Secret, metadata: {{name: key}}, stringData: {generated}}}\n"
    user.helm("install", "keeper", user.chart([key, *controller(user.group)], [crd(user.group)]), "--set=a=mine")
    before, said = user.report("get", "secret/key")["data"], user.run("op-uninstall", "keeper", "--yes").stderr
    assert [item["data"] for item in saved_objects()] == [before]
    command = said.partition("before its data:\n")[2].splitlines()[0]
    user.shell(command)
    assert (user.report("get", "secret/key")["data"], "mine" in user.helm("get", "values", "keeper")) == (before, True)
    assert user.shell(command) == "Nothing had to be restored\n"
    user.helm("uninstall", "keeper")
    user.helm("install", "keeper", user.chart([key]))
    user.shell(command, expect=1)


def test_the_records_that_an_upgrade_forgets_are_saved(user):
    user.kubectl.environment["HELM_MAX_HISTORY"] = "+2"
    for version in "123":
        user.run("op-install", user.chart(controller(user.group), version=f"{version}.0.0"))
    assert [item.labels["version"] for item in saved_objects("*.release.yml")] == ["1"]
    assert [line.split()[0] for line in user.helm("history", "keeper").splitlines()[1:]] == ["2", "3"]


def test_a_rollback_that_would_delete_resources_is_not_advised(user):
    hook = {"name": "Not a name", "annotations": {"helm.sh/hook": "post-upgrade"}}
    user.helm("install", "keeper", user.chart(controller(user.group)))
    failing = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": hook}, crd(user.group), *controller(user.group)]
    user.helm("upgrade", "keeper", user.chart(failing, version="2.0.0"), expect=1)
    assert "helm rollback keeper 1" in user.report("op-status", "keeper", expect=3)["findings"][0]["fix"]
    user.make("a")
    finding = user.report("op-status", "keeper", expect=3)["findings"][0]
    assert (finding["fix"], f"1 {user.crd_name} in demo would be deleted" in finding["advice"]) == ("", True)


def test_resources_that_a_rival_serves_are_not_called_removed(user):
    user.apply(crd(user.group), *controller(user.group), *controller(user.group, "second"))
    user.make("a")
    done = user.run("op-uninstall", "keeper", "--delete-operands", "--yes")
    assert done.stdout == "nothing of keeper was deleted, and 1 resource stays\n"
    assert "kubectl op-uninstall -f" in done.stderr


def test_a_migration_from_an_unserved_version_with_open_fields_is_refused(user):
    older, newer = crd(user.group), crd(user.group, "v2")
    schema = older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["x-kubernetes-preserve-unknown-fields"] = True
    user.apply(older)
    user.make("a", spec={"recipe": "secret"})
    newer["spec"]["versions"].append(older["spec"]["versions"][0] | {"storage": False, "served": False})
    user.apply(newer)
    (finding,) = user.report("op-install", user.crd_name, "--migrate-stored-versions", expect=1)["findings"]
    assert (finding["code"], f"serve {user.group}/v1 again" in finding["advice"]) == ("CannotCheck", True)
    assert user.report("get", "crd", user.crd_name).texts("status.storedVersions") == ["v1", "v2"]


def test_a_migration_that_would_erase_a_field_is_refused(user):
    user.apply(crd(user.group))
    user.make("a", spec={"size": 7})
    newer = crd(user.group, "v2", fields=("replicas",))
    newer["spec"]["versions"].append(crd(user.group)["spec"]["versions"][0] | {"storage": False})
    user.apply(newer)
    (finding,) = user.report("op-install", user.crd_name, "--migrate-stored-versions", expect=1)["findings"]
    assert "lacks spec.size, so storing demo/a" in finding["message"]
    user.run("op-install", user.crd_name, "--migrate-stored-versions", "--force", expect=1)
    assert json.loads(user.shell(f"kubectl get things.v1.{user.group} a -n demo -o json"))["spec"] == {"size": 7}


@pytest.mark.parametrize("command", ["op-install", "op-uninstall"])
def test_what_a_charts_deployment_owns_is_saved_or_kept(user, command):
    extra = controller(user.group, "extra")[-1]
    user.helm("install", "keeper", user.chart([extra, *controller(user.group)], [crd(user.group)]))
    owner = user.report("get", "deployment", "extra")
    user.claim("data", owner)
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", **owned_by(owner)}})
    without = user.chart(controller(user.group), [crd(user.group)], "2.0.0")
    user.run(*(("op-install", without) if command == "op-install" else ("op-uninstall", "keeper", "--yes")))
    assert (saved(), user.report("get", "pvc", "data").owner_uids) == ({"data", "key"}, set())


def test_a_hook_that_helm_replaces_is_guarded_like_any_object(user):
    hook = {"name": "default", "annotations": {"helm.sh/hook": "post-install,post-upgrade"}}
    templates = [{"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": hook}, *controller(user.group)]
    user.run("op-install", user.chart(templates, [crd(user.group)]))
    user.claim("data", user.report("get", user.crd_name, "default"))
    user.run("op-install", user.chart(templates, [crd(user.group)], "2.0.0"))
    assert user.report("get", "pvc/data").owner_uids == set()


DELETING = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}


def with_store(user, version, **spec):
    store = controller(user.group, "store", volumeClaimTemplates=[CLAIM], **spec)[-1] | {"kind": "StatefulSet"}
    return user.chart([store, *controller(user.group)], [crd(user.group)], version)


@pytest.mark.parametrize(
    ("before", "by_hand", "after"),
    [
        ({"replicas": 2, **DELETING}, {}, {"replicas": 1, **DELETING}),
        ({"replicas": 2, **DELETING}, {}, DELETING),
        ({"replicas": 2, **DELETING}, {}, {"replicas": 2, "ordinals": {"start": 2}, **DELETING}),
        ({"replicas": 2}, DELETING, {"replicas": 1}),
    ],
    ids=["fewer replicas", "no replicas", "other ordinals", "a policy that the chart lacks"],
)
def test_a_scale_down_that_deletes_a_claim_is_refused(user, before, by_hand, after):
    user.helm("install", "keeper", with_store(user, "1.0.0", **before))
    user.run("patch", "statefulset/store", "-p", json.dumps({"spec": by_hand}))
    user.claim("data-store-1")
    words = ("op-install", with_store(user, "2.0.0", **after), "--force")
    assert codes(user.report(*words, expect=1)) == ["VolumesWouldGo"]
    assert "VolumeNotSaved" in codes(user.report(*words, "--delete-volumes"))


@pytest.mark.parametrize(
    ("spec", "version"), [({}, "2.0.0"), ({"replicas": 1}, "1.0.0")], ids=["not in the chart", "no upgrade"]
)
def test_replicas_that_helm_leaves_alone_are_no_scale_down(user, spec, version):
    user.run("op-install", with_store(user, "1.0.0", **spec, **DELETING))
    user.run("scale", "statefulset/store", "--replicas=2")
    user.claim("data-store-1")
    user.run("op-install", with_store(user, version, **spec, **DELETING))
    assert user.report("get", "statefulset/store").number("spec.replicas") == 2


@pytest.mark.parametrize(
    ("kind", "content"), [("ConfigMap", {"data": {"a": "b"}}), ("Service", {"spec": {"ports": [{"port": 80}]}})]
)
@pytest.mark.parametrize("command", ["op-install", "op-uninstall"])
def test_what_any_object_of_a_chart_owns_is_saved_or_kept(user, command, kind, content):
    anchor = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "anchor"}, **content}
    user.helm("install", "keeper", user.chart([anchor, *controller(user.group)], [crd(user.group)]))
    owner = user.report("get", kind, "anchor")
    user.claim("data", owner)
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", **owned_by(owner)}})
    without = user.chart(controller(user.group), [crd(user.group)], "2.0.0")
    user.run(*(("op-install", without) if command == "op-install" else ("op-uninstall", "keeper", "--yes")))
    assert {"data", "key"} <= saved()
    assert user.report("get", "pvc", "data").owner_uids == set()


@pytest.mark.parametrize("edit", [{"metadata": {"annotations": {"note": "precious"}}}, {"data": {"a": "b"}}])
def test_a_dropped_object_is_saved_unless_the_record_has_all_of_it(user, edit):
    maps = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in ("edited", "untouched")]
    user.helm("install", "keeper", user.chart([*maps, *controller(user.group)], [crd(user.group)]))
    user.run("patch", "configmap/edited", "-p", json.dumps(edit))
    user.run("op-install", user.chart(controller(user.group), [crd(user.group)], "2.0.0"))
    assert saved() == {"edited"}


def test_a_mark_to_keep_inside_a_list_keeps_nothing(user):
    kept = crd(user.group, annotations={"helm.sh/resource-policy": "keep"})
    user.helm(
        "install",
        "keeper",
        user.chart([{"apiVersion": "v1", "kind": "List", "items": [kept]}, *controller(user.group)]),
    )
    user.make("a")
    user.run("op-uninstall", "keeper", "--yes")
    assert not user.report("get", "crd", user.crd_name).deleting


def test_a_secret_that_was_filled_in_by_an_apply_is_saved(user):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}}
    user.helm("install", "keeper", user.chart([secret, *controller(user.group)], [crd(user.group)]))
    user.run("apply", "--server-side", "-f", "-", stdin=json.dumps(secret | {"stringData": {"a": "b"}}))
    user.run("op-uninstall", "keeper", "--yes")
    assert saved() == {"key"}
