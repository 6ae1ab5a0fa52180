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


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
def test_a_restored_volume_waits_for_its_claim_and_is_not_released(user, policy):
    user.helm("install", "keeper", chart(user, "1.0.0", volume(policy), BOUND_CLAIM))
    holder = {"namespace": user.namespace, "name": "data"}
    patch(user, "pv/disk", spec={"claimRef": holder | {"uid": user.report("get", "pvc/data").uid}})
    for name in ("pv/disk", "pvc/data"):  # no controller is here to take their protection off
        patch(user, name, metadata={"finalizers": None})
    done = user.run("op-install", chart(user, "2.0.0"), "--force")
    assert not user.report("get", "pv,pvc").parts("items")
    restore(user, done)
    assert user.report("get", "pv/disk").part("spec.claimRef") == holder
    assert user.report("get", "pvc/data").text("spec.volumeName") == "disk"


def test_a_chart_may_not_undo_a_policy_that_was_set_by_hand_as_the_claim_goes(user):
    user.helm("install", "keeper", chart(user, "1.0.0", volume("Delete"), BOUND_CLAIM))
    patch(user, "pv/disk", spec={"persistentVolumeReclaimPolicy": "Retain"})
    refusal = user.report("op-install", chart(user, "2.0.0", volume("Delete")), "--force", expect=1)
    assert codes(refusal) == ["CannotProtect"]
    user.run("op-install", chart(user, "2.0.0", volume("Retain")), "--force")
    assert user.report("get", "pv/disk").text(POLICY) == "Retain"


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
    assert "[CustomResourcesRemain]" in done.stderr and "Nothing was written" not in done.stderr
    assert not user.report("get", "pvc/data").deleting


def test_the_hooks_of_a_first_install_are_checked_after_an_adoption(user):
    user.claim("data")
    user.apply(SETTINGS)
    refusal = user.report("op-install", chart(user, "1.0.0", SETTINGS, as_hook(CLAIM)), "--adopt", expect=1)
    assert codes(refusal) == ["CustomResourcesRemain"]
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
def test_a_stateful_set_that_deletes_claims_which_we_cannot_see_stays(user, command):
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    store = controller(user.group, "store", volumeClaimTemplates=[CLAIM], **policy)[-1] | {"kind": "StatefulSet"}
    user.helm("install", "keeper", user.chart([store, SETTINGS]))
    words = [user.chart([SETTINGS], version="2.0.0")] if command == "op-install" else ["keeper", "--engine=helm", "-y"]
    words.append(as_deployer(user))
    (finding,) = user.report(command, *words, expect=1)["findings"]
    assert finding["code"] == "CannotProtect"
    user.shell(finding["fix"])
    user.run(command, *words)


def test_an_upgrade_says_that_it_cannot_see_what_a_dropped_object_owns(user):
    user.helm("install", "keeper", user.chart([SETTINGS]))
    user.apply(CLAIM | {"metadata": {"name": "data", **owned_by(user.report("get", "configmap/settings"))}})
    deployer = as_deployer(user)
    assert "NotSaved" not in codes(user.report("op-install", user.chart([SETTINGS], version="2.0.0"), deployer))
    assert "NotSaved" in codes(user.report("op-install", user.chart([], version="3.0.0"), deployer))


def test_an_upgrade_that_cannot_retain_a_volume_suggests_no_flag_of_the_uninstall(user):
    user.apply(volume("Delete"))
    user.helm("install", "keeper", user.chart([BOUND_CLAIM]))
    deployer = as_deployer(user, "persistentvolumeclaims")
    done = user.run("op-install", user.chart([], version="2.0.0"), "--force", deployer, expect=1)
    assert "delete the claims first" in done.stderr and "--delete-volumes" not in done.stderr
