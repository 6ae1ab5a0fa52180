"""What Helm does beyond a chart's templates: to the objects of hooks and of crds/, and in a rollback."""

import json

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.helm.api import upgraded_from
from tests.support.backups import saved, saved_objects
from tests.support.charts import CLAIM, controller, crd
from tests.support.stages import codes

KEY = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "data": {"k": "Zmlyc3Q="}}


def marked(item, **annotations):
    marks = {f"helm.sh/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return item | {"metadata": item["metadata"] | {"annotations": marks}}


def install(user, *templates):
    user.helm("install", "keeper", user.chart([*templates, *controller(user.group)], [crd(user.group)]))


def upgrade(user, *templates, crds=(), expect=0):
    chart = user.chart([*templates, *controller(user.group)], [crd(user.group), *crds], "2.0.0")
    return user.report("op-install", chart, expect=expect)


def rotate(user):
    user.run("patch", "secret/key", "-p", '{"data": {"k": "bmV3"}}')


def saved_keys():
    return [item.text("data.k") for item in saved_objects()]


def test_a_delete_hook_does_not_replace_a_claim(user):
    install(user, marked(CLAIM, hook="pre-install,pre-delete"))
    before = user.report("get", "pvc/data").uid
    assert "DeleteHooksSkipped" in codes(user.report("op-uninstall", "keeper", "--yes"))
    claim = user.report("get", "pvc/data")
    assert (claim.uid, claim.deleting) == (before, False)


def test_a_key_that_a_delete_hook_replaces_is_saved(user):
    install(user, marked(KEY, hook="pre-install,post-delete"))
    rotate(user)
    user.run("op-uninstall", "keeper", "--yes")
    assert "bmV3" in saved_keys()


def test_a_key_that_a_hook_is_applied_over_is_saved(user):
    key = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": "first"}}
    hook = marked(key, hook="pre-install,pre-upgrade", hook_delete_policy="hook-failed")
    install(user, hook)
    rotate(user)
    chart = user.chart([hook, *controller(user.group)], [crd(user.group)], "2.0.0")
    user.kubectl("op-install", chart, "-n=demo")  # Helm 3 fails at an object that exists
    assert saved_keys() == ["bmV3"]


def test_a_crd_that_is_a_hook_may_not_drop_a_field(user):
    user.helm("install", "keeper", user.chart([marked(crd(user.group), hook="pre-install"), *controller(user.group)]))
    user.make("ledger")
    narrowed = marked(crd(user.group, fields=("colour",)), hook="pre-upgrade")
    refused = user.report("op-install", user.chart([narrowed, *controller(user.group)], [], "2.0.0"), expect=1)
    assert codes(refused) == ["FieldsDropped"]


def test_a_hook_may_not_replace_another_releases_object(user):
    user.helm("install", "other", user.chart([KEY]))
    refused = user.report("op-install", user.chart([marked(KEY, hook="pre-install")]), expect=1)
    assert "it belongs to Helm release other" in refused["findings"][0]["message"]


def test_a_hook_may_replace_its_own_object_whatever_tool_that_names(user):
    hook = marked(KEY, hook="pre-install,pre-upgrade")
    hook["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "keeper"}
    install(user, hook)
    upgrade(user, hook)
    assert not saved()


def test_what_the_crds_folder_is_applied_over_is_saved(user):
    user.apply(KEY | {"data": {"k": "bmV3"}})
    key = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": "first"}}
    user.run("op-install", user.chart(controller(user.group), [crd(user.group), key]))
    assert saved_keys() == ["bmV3"]


def test_the_chart_is_rendered_again_once_its_crds_are_there(user):
    claim = json.dumps(CLAIM, indent=1)
    unless_served = f'{{{{ if not (.Capabilities.APIVersions.Has "new.example.com/v1") }}}}\n{claim}\n{{{{ end }}}}\n'
    install(user, unless_served)
    assert "VolumesKept" in codes(upgrade(user, unless_served, crds=[crd("new.example.com")]))
    assert not user.report("get", "pvc/data").deleting


@pytest.mark.parametrize("is_claim", [False, True])
def test_bringing_a_release_back_passes_the_gate(user, is_claim):
    install(user, marked(CLAIM, hook="pre-install,pre-rollback") if is_claim else marked(KEY, resource_policy="keep"))
    if not is_claim:
        rotate(user)
    said = user.run("op-uninstall", "keeper", "--yes").stderr
    user.shell(said.partition("before its data:\n")[2].splitlines()[0], expect=int(is_claim))
    if is_claim:
        assert not user.report("get", "pvc/data").deleting
    else:
        assert "bmV3" in saved_keys() and user.report("get", "deployment/keeper")
        assert user.report("get", "secret", KEY["metadata"]["name"]).text("data.k") == "bmV3"


def test_a_first_install_is_rendered_again_once_its_crds_are_there(user):
    user.apply(CLAIM)
    hook = json.dumps(marked(CLAIM, hook="pre-install"), indent=1)
    lookup = f'lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "{user.crd_name}"'
    chart = user.chart([f"{{{{ if {lookup} }}}}\n{hook}\n{{{{ end }}}}\n", *controller(user.group)], [crd(user.group)])
    assert codes(user.report("op-install", chart, expect=1)) == ["VolumesWouldGo"]


@pytest.mark.parametrize(
    "head",
    [{"kind": "List", "metadata": {"name": "storage"}}, {"kind": "PersistentVolumeClaimList"}],
    ids=["named", "typed"],
)
def test_a_claim_in_any_sort_of_list_stays(user, head):
    bare = {key: CLAIM[key] for key in ("metadata", "spec")}
    install(user, {"apiVersion": "v1", **head, "items": [CLAIM if head["kind"] == "List" else bare]})
    assert "VolumesKept" in codes(upgrade(user)) and not user.report("get", "pvc/data").deleting


def test_a_secret_stays_while_pods_that_are_not_replaced_use_it(user):
    workload = controller(user.group, "db", updateStrategy={"type": "OnDelete"}, serviceName="db")[-1]
    workload["kind"] = "StatefulSet"
    with_key = json.loads(json.dumps(workload))
    with_key["spec"]["template"]["spec"]["volumes"] = [{"name": "key", "secret": {"secretName": "key"}}]
    install(user, KEY, with_key)
    assert "ObjectKept" in codes(upgrade(user, workload)) and user.report("get", "secret/key")


def as_hook(*items, **annotations):
    return marked(
        {"apiVersion": "v1", "kind": "List", "metadata": {}, "items": items},
        hook="pre-install,pre-upgrade",
        **annotations,
    )


def test_helm_deletes_a_hooks_crd_if_that_is_in_a_list(user):
    templates = [as_hook(crd(user.group)), *controller(user.group)]
    user.helm("install", "keeper", user.chart(templates))
    user.make("ledger")
    assert codes(user.report("op-install", user.chart(templates, [], "2.0.0"), expect=1)) == ["CustomResourcesRemain"]


def test_a_hook_that_fails_takes_all_of_its_list_along(user):
    hook = as_hook(CLAIM, hook_delete_policy="hook-failed")
    install(user, hook)
    assert codes(upgrade(user, hook, expect=1)) == ["VolumesWouldGo"]


def test_a_secret_stays_for_a_workload_that_is_new(user):
    workload = controller(user.group, "new")[-1]
    workload["spec"]["template"]["spec"]["volumes"] = [{"name": "key", "secret": {"secretName": "key"}}]
    install(user, KEY)
    assert "ObjectKept" in codes(upgrade(user, workload)) and user.report("get", "secret/key")


def test_a_volume_that_a_hooks_claim_names_is_retained(user):
    volume = user.claim("data")
    user.run("delete", "pvc/data", "--wait=false")
    user.run("patch", "pvc/data", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    claim = CLAIM | {"spec": CLAIM["spec"] | {"volumeName": volume}}
    # With no controller to let the claim go, Helm 3 would wait for ever under hook-succeeded.
    user.run("op-install", user.chart([marked(claim, hook="pre-install")]))
    assert user.report("get", "pv", volume).text("spec.persistentVolumeReclaimPolicy") == "Retain"


@pytest.mark.parametrize("annotations", [{}, {"hook": "post-install"}])
def test_an_autoscaler_may_not_scale_away_claims_that_a_new_stateful_set_finds(user, annotations):
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    workload = controller(user.group, "db", replicas=2, volumeClaimTemplates=[CLAIM], **policy)[-1]
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"}, "maxReplicas": 1}
    autoscaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "db"}}
    user.claim("data-db-1")
    chart = user.chart([workload | {"kind": "StatefulSet"}, marked(autoscaler | {"spec": spec}, **annotations)])
    assert codes(user.report("op-install", chart, expect=1)) == ["VolumesWouldGo"]


def test_a_first_install_adopts_a_workload(user):
    user.apply(*controller(user.group))
    user.run("op-install", user.chart(controller(user.group), [crd(user.group)]), "--adopt")
    assert "deployed" in user.helm("list")


def test_a_release_with_only_superseded_records_is_upgraded(user):
    install(user, KEY)
    user.helm("upgrade", "keeper", user.chart([KEY, *controller(user.group)], [crd(user.group)], "1.1.0"))
    rotate(user)
    user.run("delete", "secret/sh.helm.release.v1.keeper.v2")
    upgrade(user)
    assert "bmV3" in saved_keys()


def test_a_release_that_was_uninstalled_after_a_failure_is_installed_anew(user):
    hook = marked(KEY, hook="pre-install")
    install(user, hook)
    user.helm("uninstall", "keeper", "--keep-history")
    record = user.report("get", "secret/sh.helm.release.v1.keeper.v1")
    earlier = {"name": "sh.helm.release.v1.keeper.v0", "labels": record.labels | {"status": "deployed", "version": "0"}}
    assert not upgraded_from([Obj(metadata=earlier), record], "keeper")
    rotate(user)
    upgrade(user, hook)
    assert "bmV3" in saved_keys()
