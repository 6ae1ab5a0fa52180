"""Random packages, removed or upgraded under the real garbage collector. The files on their volumes have to stay."""

import json
import os
import random
from pathlib import Path

import pytest

from kubectl_plugins.cluster.kinds import VOLUME
from kubectl_plugins.cluster.queries import Query
from tests.support.backups import saved_objects
from tests.support.charts import controller, crd, owned_by
from tests.support.inventory import inventory
from tests.support.replay import eventually

CLUSTERS = int(os.environ.get("KUBECTL_OP_TEST_REAL_CLUSTERS", "8"))
DATA = ("Secret", "ConfigMap", "Thing")


def stateful_set(name, policy, **metadata):
    """With no Pod, since only what its controller does to claims matters."""
    spec = controller("", name)[-1]["spec"] | {"replicas": 0, "serviceName": name}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    spec["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": policy}
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name, **metadata}, "spec": spec}


def add_dependents(user, chance, owner, depth=2):
    for kind in chance.sample(["claim", "StatefulSet", *DATA], depth + 1):
        name = f"{owner.name}-{kind[:2].lower()}"
        if kind == "claim":
            add_claim(user, name, owner)
            continue
        if kind == "Thing":
            user.make(name, spec={"size": chance.randrange(999)}, **owned_by(owner))
        elif kind == "StatefulSet":
            user.apply(stateful_set(name, "Delete", **owned_by(owner)))
        else:
            metadata = {"name": name, **owned_by(owner)}
            user.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"key": "a2V5"}})
        child = user.report("get", user.crd_name if kind == "Thing" else kind, name)
        if kind == "StatefulSet":
            add_claim(user, f"data-{name}-0", child)
        elif depth > 1:
            add_dependents(user, chance, child, depth - 1)


def add_claim(user, name, owner):
    folder = Path("/tmp", user.claim(name, owner))
    folder.mkdir()
    (folder / "rows").write_text(name)


def volumes(user, cluster):
    return [volume for volume in cluster.fetch(Query(VOLUME)) if volume.name.startswith(user.namespace)]


def files(user):
    return {path: path.read_text() for path in Path("/tmp").glob(f"{user.namespace}-*/rows")}


def is_collected(user, cluster):
    """Nothing is left for the garbage collector or the volume controller to delete."""
    live, its_volumes = inventory(cluster, user.namespace).values(), volumes(user, cluster)
    uids = {item.uid for item in (*live, *its_volumes)}
    is_left = any(item.deleting or (item.owner_uids and not item.owner_uids & uids) for item in live)
    doomed = (volume for volume in its_volumes if volume.text("spec.persistentVolumeReclaimPolicy") == "Delete")
    return not is_left and all(volume.text("spec.claimRef.uid") in uids for volume in doomed)


@pytest.mark.parametrize("seed", range(CLUSTERS))
def test_files_stay_and_objects_are_saved(user, cluster, push_script, seed):
    push_script("library/busybox:1")
    chance, is_helm, is_upgrade = random.Random(seed), seed % 4 != 3, seed % 4 == 2
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    parts, definition = controller(user.group), crd(user.group)
    package = [settings, stateful_set("store", chance.choice(["Delete", "Retain"])), *parts]
    manifests = json.dumps({"apiVersion": "v1", "kind": "List", "items": [definition, *package]})
    if not is_helm:
        user.run("apply", "-f", "-", stdin=manifests)
    elif seed % 2:
        user.helm("install", "keeper", user.chart([definition, *package]))
    else:
        user.helm("install", "keeper", user.chart(package, [definition]))
    user.make("ledger")
    add_claim(user, "data-store-0", None)
    for owner in (f"{user.crd_name}/ledger", chance.choice(["configmap/settings", "statefulset/store"])):
        add_dependents(user, chance, user.report("get", owner))
    user.run("wait", "--for=jsonpath={.status.phase}=Bound", "pvc", "--all", "--timeout=60s")
    before, files_before = inventory(cluster, user.namespace), files(user)

    flags = ["--force", "--yes", "--wait"] + ["--delete-operands"] * (chance.random() < 0.7)
    if is_upgrade:
        user.run("op-install", user.chart(parts, [definition], "2.0.0"), "--force")
    else:
        user.run("op-uninstall", *(["keeper"] if is_helm else ["-f", "-"]), *flags, stdin=manifests)
    eventually(lambda: is_collected(user, cluster), "the garbage collector")

    after = inventory(cluster, user.namespace)
    copies = {(item.kind, item.name): item for item in saved_objects()}
    assert files(user) == files_before and before.keys() - after.keys()
    for ref in before.keys() - after.keys():
        assert ref.kind != "PersistentVolumeClaim"
        if ref.kind in DATA and (before[ref].owner_uids or ref.name == "ledger"):
            copy = copies[ref.kind, ref.name]
            assert (copy.get("data"), copy.get("spec")) == (before[ref].get("data"), before[ref].get("spec"))

    # The check can fail: once their claims go, the cluster does erase the files of volumes that are not retained.
    names = [volume.name for volume in volumes(user, cluster)]
    user.run("patch", "pv", *names, "-p", '{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}')
    user.run("delete", "pvc", "--all")
    eventually(lambda: not files(user), "the files to go")
