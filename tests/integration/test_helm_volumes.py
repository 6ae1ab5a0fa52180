"""What is on a volume outlives a Helm install or upgrade, and the restore after it."""

import json

import pytest

from kubectl_plugins.cluster.kinds import CRD
from tests.support.backups import saved
from tests.support.charts import CLAIM, controller, crd, owned_by, restore
from tests.support.stages import codes

POLICY = "spec.persistentVolumeReclaimPolicy"
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
BOUND_CLAIM = CLAIM | {"spec": CLAIM["spec"] | {"volumeName": "disk", "storageClassName": ""}}


def volume(policy):
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/tmp/disk"}}
    spec["persistentVolumeReclaimPolicy"] = policy
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": spec}


def chart(user, version, *objects):
    return user.chart([*objects, *controller(user.group)], version=version)


def as_hook(item):
    return item | {"metadata": item["metadata"] | {"annotations": {"helm.sh/hook": "pre-install"}}}


def own_resource(user):
    return {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "default"}}


def patch(user, name, *flags, **content):
    user.run("patch", name, *flags, "--type=merge", "-p", json.dumps(content))


def as_deployer(user, *resources):
    """Someone who may do what Helm needs in the namespace, and nothing with claims or volumes."""
    kinds = ["secrets", "configmaps", "serviceaccounts", "pods", "deployments", "statefulsets", *resources]
    user.run("create", "role", "deployer", "--verb=*", f"--resource={','.join(kinds)}")
    user.run("create", "rolebinding", "deployer", "--role=deployer", "--user=deployer")
    return "--as=deployer"


def test_a_restored_volume_waits_for_its_claim_and_is_not_released(user):
    user.helm("install", "keeper", chart(user, "1.0.0", volume("Retain"), BOUND_CLAIM))
    holder = {"namespace": user.namespace, "name": "data"}
    patch(user, "pv/disk", spec={"claimRef": holder | {"uid": user.report("get", "pvc/data").uid}})
    for name in ("pv/disk", "pvc/data"):  # no controller is here to take their protection off
        patch(user, name, metadata={"finalizers": None})
    done = user.run("op-install", chart(user, "2.0.0"), "--delete-volumes")
    assert not user.report("get", "pv,pvc").parts("items")
    restore(user, done)
    assert user.report("get", "pv/disk").part("spec.claimRef") == holder


def test_a_claim_and_a_volume_that_a_chart_drops_stay_even_by_force(user):
    user.helm("install", "keeper", chart(user, "1.0.0", volume("Delete"), BOUND_CLAIM))
    assert "VolumesKept" in codes(user.report("op-install", chart(user, "2.0.0"), "--force"))
    assert [item.deleting for item in user.report("get", "pv,pvc").parts("items")] == [False, False]


@pytest.mark.parametrize(("phase", "exit_code", "policy"), [("Released", 1, "Retain"), ("Bound", 0, "Delete")])
def test_a_chart_may_not_have_a_released_volume_reclaimed(user, phase, exit_code, policy):
    user.apply(volume("Retain"))
    patch(user, "pv/disk", "--subresource=status", status={"phase": phase})
    user.run("op-install", chart(user, "1.0.0", volume("Delete")), "--adopt", expect=exit_code)
    assert user.report("get", "pv/disk").text(POLICY) == policy


def test_the_hooks_of_a_first_install_are_checked_once_its_crd_is_there(user):
    user.claim("data")
    first = user.chart([own_resource(user), as_hook(CLAIM), *controller(user.group)], [crd(user.group)])
    done = user.run("op-install", first, expect=1)
    assert "[VolumesWouldGo]" in done.stderr and "Nothing was written" not in done.stderr
    assert not user.report("get", "pvc/data").deleting


def test_the_hooks_of_a_first_install_are_checked_after_an_adoption(user):
    user.claim("data")
    user.apply(SETTINGS)
    refusal = user.report("op-install", chart(user, "1.0.0", SETTINGS, as_hook(CLAIM)), "--adopt", expect=1)
    assert codes(refusal) == ["VolumesWouldGo"]
    assert not user.report("get", "pvc/data").deleting


def test_a_first_install_adopts_although_it_needs_its_own_crd(user, cluster):
    user.apply(SETTINGS)
    other = SETTINGS | {"metadata": {"name": "from-crds", "namespace": user.namespace}}
    first = user.chart([own_resource(user), SETTINGS, *controller(user.group)], [crd(user.group), other])
    user.run("op-install", first, "--adopt")
    assert cluster.get(CRD, user.crd_name) and user.report("get", "configmap/from-crds")
    assert saved() == {"settings"}


def test_an_adopted_resource_is_called_overwritten_only_if_it_was(user):
    user.apply(crd(user.group))
    user.make("default", spec={"size": 7})
    report = user.report("op-install", chart(user, "1.0.0", own_resource(user) | {"spec": {"size": 1}}), "--adopt")
    was_overwritten = user.report("get", user.crd_name, "default").number("spec.size") == 1
    assert ("FieldOverwritten" in codes(report)) == was_overwritten


@pytest.mark.parametrize("command", ["op-install", "op-uninstall"])
def test_nothing_is_deleted_by_someone_who_may_not_see_claims(user, command):
    user.helm("install", "keeper", user.chart([SETTINGS]))
    user.apply(CLAIM | {"metadata": {"name": "data", **owned_by(user.report("get", "configmap/settings"))}})
    deployer = as_deployer(user)
    assert "CannotCheck" not in codes(user.report("op-install", user.chart([SETTINGS], version="2.0.0"), deployer))
    words = [user.chart([], version="3.0.0")] if command == "op-install" else ["keeper", "--engine=helm", "-y"]
    (finding,) = user.report(command, *words, deployer, expect=1)["findings"]
    assert 'resources: ["persistentvolumeclaims"], verbs: [list]' in finding["advice"]
    assert "NotSaved" in codes(user.report(command, *words, deployer, "--accept-data-loss"))


def test_a_claim_that_we_may_not_detach_stops_it_before_any_write(user):
    user.helm("install", "keeper", user.chart([SETTINGS]))
    user.apply(CLAIM | {"metadata": {"name": "data", **owned_by(user.report("get", "configmap/settings"))}})
    user.run("create", "role", "reader", "--verb=list", "--resource=*.*")
    user.run("create", "rolebinding", "reader", "--role=reader", "--user=deployer")
    refusal = user.report("op-install", user.chart([], version="2.0.0"), as_deployer(user), expect=1)
    assert (codes(refusal), refusal["changed"]) == (["CannotProtect"], False)
