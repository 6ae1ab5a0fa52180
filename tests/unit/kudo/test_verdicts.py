"""The judge on what the real KUDO did, event by event. No cluster."""

import contextlib
import copy
import datetime

import pytest

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.kudo import runs
from kubectl_plugins.engines.kudo.install.change import InstanceChange
from kubectl_plugins.engines.kudo.uninstall import plan_uninstall
from kubectl_plugins.health.assessment import Detail
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.support.errors import Error
from tests.support.damage import damaged
from tests.support.kudo import RECORDINGS, is_users
from tests.support.objects import cleared
from tests.support.recordings import World, before_step, final_state, load, states

NAMES = sorted(path.stem for path in RECORDINGS.glob("*.jsonl"))
LIFE = load("life-of-an-instance", RECORDINGS)
INSTALLED = final_state(before_step(LIFE, "GREETING"))
FAMILY = final_state(before_step(load("uninstall-with-a-child", RECORDINGS), "op-uninstall"))
MUCH_LATER = datetime.datetime(2100, 1, 1).timestamp()


def change_of(event):
    item = event.object
    identity = {"name": item.name, "namespace": "demo", "engine": "kudo", "uid": item.uid, "version": ""}
    run, earlier = runs.scheduled(item), runs.known_uids(event.before)
    return InstanceChange(**identity, resource_version="1", written_at=0, run=run, earlier=earlier)


def writes(events):
    return [
        e
        for e in events
        if e.object.kind == "Instance" and is_users(e) and not e.object.deleting and e.type != "DELETED"
    ]


def status(objects, name="shop-instance", hidden=None, version=None):
    world = World(objects, hidden)
    (report,) = Search(name=name, namespace="demo", engine="kudo", version=version).find(world, MUCH_LATER)
    return report


def verdict(report):
    return str(report.state), [finding.code for finding in report.findings]


def edited(objects, kind, patch):
    return [Obj(apply_merge_patch(each, patch)) if each.kind == kind else each for each in copy.deepcopy(objects)]


@pytest.mark.parametrize("name", NAMES)
def test_only_a_writes_own_run_makes_it_ready(name):
    events, change = load(name, RECORDINGS), None
    assert writes(events)
    for event, objects in states(events):
        change = change_of(event) if any(event is write for write in writes([event])) else change
        if change and change.assess(World(objects), 0).state == "Ready":
            instance = next(each for each in objects if each.uid == change.uid)
            entry = instance["status"]["planStatus"][change.run.plan]
            assert (entry["uid"], entry["status"]) == (change.run.uid, "COMPLETE")


def test_an_update_is_not_satisfied_by_the_previous_complete():
    """kudo#1465."""
    update = writes(LIFE)[1]
    assert update.object.text("status.planStatus.deploy.status") == "COMPLETE"
    assert update.object.condition("Ready", "True")
    objects = next(objects for event, objects in states(LIFE) if event is update)
    assert change_of(update).assess(World(objects), 0).state == status(objects).state == "Progressing"

    # Nor while the spec is cleared and the result is not recorded yet, nor if it never is.
    gap = World(edited(objects, "Instance", {"spec": {"planExecution": None}}))
    ended = update.object.time("metadata.creationTimestamp")
    assert verdict(change_of(update).assess(gap, ended)) == ("Progressing", [])
    assert verdict(change_of(update).assess(gap, MUCH_LATER)) == ("Unknown", ["OutcomeUnknown"])


def test_a_healthy_run_never_looks_bad():
    change, seen = None, set()
    for event, objects in states(LIFE):
        change = change_of(event) if writes([event]) else change
        if change:
            now = LIFE[1].object.time("metadata.creationTimestamp") + event.t
            seen.add(str(InstanceChange(**vars(change) | {"written_at": now}).assess(World(objects), now).state))
    assert seen == {"Progressing", "Ready"}


def test_an_instance_made_anew_is_not_ours():
    reborn = edited(INSTALLED, "Instance", {"metadata": {"uid": "another"}})
    assert verdict(change_of(writes(LIFE)[0]).assess(World(reborn), 0)) == ("Failed", ["Deleted"])


def not_ready(message):
    return {"status": {"conditions": [{"type": "Ready", "status": "False", "message": message}]}}


@pytest.mark.parametrize(
    ("kind", "patch", "expected"),
    [
        ("Instance", {}, ("Ready", [])),
        ("Deployment", {"status": {"availableReplicas": 0}}, ("Progressing", [])),
        ("Instance", not_ready('statefulset "x" is not healthy'), ("Progressing", ["ResourcesNotReady"])),
        ("Instance", not_ready("pod demo/job-x is not running yet: Succeeded"), ("Ready", [])),
        ("Instance", {"status": {"planStatus": {"deploy": {"status": "NOVEL"}}}}, ("Unknown", ["OutcomeUnknown"])),
        ("Instance", {"status": None, "metadata": {"generation": 1}}, ("Failed", ["WebhookMissing"])),
        ("OperatorVersion", {"metadata": {"name": "other"}}, ("Stuck", ["OperatorVersionMissing"])),
    ],
)
def test_status(kind, patch, expected):
    assert verdict(status(edited(INSTALLED, kind, patch))) == expected


def test_of_plans_that_end_in_the_same_second_a_failure_counts():
    when = next(each for each in INSTALLED if each.kind == "Instance").at(
        "status.planStatus.deploy.lastUpdatedTimestamp"
    )
    doom = {"status": {"planStatus": {"doom": {"status": "FATAL_ERROR", "uid": "u", "lastUpdatedTimestamp": when}}}}
    assert verdict(status(edited(INSTALLED, "Instance", doom))) == ("Failed", ["PlanFailed"])


def test_another_version_is_not_arrival():
    assert [status(INSTALLED, version=version).state for version in ("1.0.0", "1.1.0")] == ["Ready", "Progressing"]


def test_workloads_that_we_may_not_see_are_said_to_be_unchecked():
    report = status(INSTALLED, hidden={"Deployment": Gap.FORBIDDEN})
    assert (report.state, [gap.kind for gap in report.not_checked]) == ("Ready", ["Deployment"])


def test_a_child_that_is_gone():
    without = [each for each in FAMILY if each.name != "mall-instance-kiosk"]
    assert verdict(status(without, "mall")) == ("Stuck", ["ChildInstanceMissing"])


def owned(api_version, kind, name, owner=None, **fields):
    references = [{"uid": each.uid} for each in INSTALLED if each.kind == owner]
    labels = {"heritage": "kudo", "kudo.dev/instance": "shop-instance", "kudo.dev/operator": "shop"}
    metadata = {"name": name, "namespace": "demo", "uid": name, "labels": labels, "ownerReferences": references}
    return Obj(apiVersion=api_version, kind=kind, metadata=metadata, **fields)


CRD_SPEC = {
    "group": "example.com",
    "names": {"kind": "Till", "plural": "tills"},
    "versions": [{"name": "v1", "served": True}],
}
TILLS = owned("apiextensions.k8s.io/v1", "CustomResourceDefinition", "tills.example.com", spec=CRD_SPEC)


def removal(*objects, template="", hidden=None, **flags):
    world = World([*edited(INSTALLED, "OperatorVersion", {"spec": {"templates": {"x": template}}}), *objects], hidden)
    try:
        planned = cleared(world, plan_uninstall, name="shop", namespace="demo", finalizers="run", **flags)
    except Refused as refused:
        return refused.findings[0].code
    kept = (each.what for each in planned.kept)
    return {
        "saved": sorted(each.name for each in planned.saved),
        "kept": [what for what in kept if "OperatorVersion" not in what],
    }


def test_data_that_the_instance_owns_needs_the_flag():
    claim, till = (
        owned("v1", "PersistentVolumeClaim", "disk", "Instance"),
        owned("example.com/v1", "Till", "t", "Instance"),
    )
    assert removal(claim) == {"saved": ["disk", "shop-instance"], "kept": ["1 persistentvolumeclaims in demo"]}
    assert removal(TILLS, till) == "CustomResourcesRemain"
    assert removal(TILLS, till, delete_operands=True)["saved"] == ["shop-instance", "t"]
    assert removal(TILLS, hidden={"Till": Gap.FORBIDDEN}, delete_operands=True) == "CannotCheck"


def test_a_statefulsets_claims_stay_and_its_secrets_are_saved():
    store = owned(
        "apps/v1", "StatefulSet", "db", "Instance", spec={"volumeClaimTemplates": [{"metadata": {"name": "disk"}}]}
    )
    objects = store, owned("v1", "PersistentVolumeClaim", "disk-db-0"), owned("v1", "Secret", "password", "Instance")
    found = removal(*objects)
    assert ({"password", "shop-instance"} <= set(found["saved"]), found["kept"]) == (
        True,
        ["1 persistentvolumeclaims in demo"],
    )
    assert removal(*objects, hidden={"Secret": Gap.FORBIDDEN}) == "CannotCheck"


def test_crds_that_it_made():
    ours, theirs = owned("example.com/v1", "Till", "ours"), owned("example.com/v1", "Till", "theirs")
    theirs["metadata"]["namespace"] = "other"
    rival = owned("kudo.dev/v1beta1", "Instance", "rival")
    rival["metadata"]["namespace"] = "other"

    def planned(*objects, **flags):
        return removal(TILLS, *objects, template="kind: CustomResourceDefinition", **flags)

    assert planned(ours)["kept"] == ["CRD tills.example.com", "1 tills.example.com in demo"]
    assert planned(ours, theirs, delete_operands=True)["saved"] == ["ours", "shop-instance"]
    assert planned(ours, delete_crds=True) == "CustomResourcesRemain"
    assert planned(ours, theirs, delete_crds=True, delete_operands=True) == "CustomResourcesRemain"
    assert planned(rival, delete_crds=True) == "StillNeeded"
    assert planned(ours, delete_crds=True, delete_operands=True)["saved"] == ["ours", "shop-instance", TILLS.name]


@pytest.mark.parametrize("name", NAMES)
def test_damaged_objects_never_raise(name):
    events, judged = load(name, RECORDINGS), 0
    for seed, (_, objects) in enumerate(list(states(events)) * 3):
        world = World(damaged(objects, seed))
        change_of(writes(events)[0]).assess(world, 0)
        for report in Search(name="", namespace="", engine="kudo").find(world, 0):
            judged += len(
                Search(
                    name=report.name, namespace="", engine="kudo", detail=Detail.CHAIN, waiting=True, version="1"
                ).find(world, 0)
            )
            with contextlib.suppress(Error):
                plan_uninstall(world, UninstallOptions(name=report.name, namespace="demo", delete_operands=True))
    assert judged
