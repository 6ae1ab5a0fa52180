"""States in which an uninstall once took what was another's. The dumps were written from sources, not recorded."""

import json
from datetime import datetime

import pytest

from kubectl_plugins.actions.uninstall.action import plan_uninstall
from kubectl_plugins.actions.uninstall.leftovers import plan_leftovers
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support.errors import NotFound
from tests.support.objects import account, cleared, controls, definition, discoverable, granted, make, rule, workload
from tests.support.programs import ROOT
from tests.support.recordings import World

TAKEN_AT = datetime.fromisoformat("2026-12-25T12:00:00+00:00").timestamp()
HERD = kinds.Kind("walrus.example.com/v1", "Herd", "herds")


def state(name):
    return json.loads((ROOT / f"tests/data/dumps/{name}.json").read_text())["items"]


def plan(objects, name, namespace, hidden=None, **flags):
    return cleared(World(objects, hidden), plan_uninstall, name=name, namespace=namespace, **flags)


@pytest.mark.parametrize("delete_volumes", [False, True])
@pytest.mark.parametrize(
    ("dump", "name", "namespace"),
    [("managed-snapshots", "csi-driver-nfs", "nfs"), ("shared-gateways", "edge-proxy", "edge")],
)
def test_the_resources_of_a_shared_api_stay(dump, name, namespace, delete_volumes):
    removal = plan(state(dump), name, namespace, delete_operands=True, delete_volumes=delete_volumes)
    assert not removal.own_deletions
    assert [kept.why for kept in removal.kept if kept.resources and kept.why not in ("", "your data")]


def test_a_delete_hook_is_named_and_the_resources_are_saved():
    removal = plan(state("helm-delete-hook"), "widget", "ops")
    assert (removal.warnings[0].code, "pre-delete" in removal.warnings[0].message) == ("DeleteHooksRun", True)
    assert {item.name for item in removal.saved} >= {"precious", "widgets.widgets.example.test"}


@pytest.mark.parametrize("days_later", [0, 30])
def test_a_node_that_its_provider_drains_keeps_its_finalizer(days_later):
    with pytest.raises(NotFound) as nothing:
        plan_leftovers(World(state("managed-nodeclaim-draining")), None, "", TAKEN_AT + days_later * 86400, force=False)
    assert "could be its operator" in nothing.value.fix


def herds(*more):
    operator = workload("keeper", "ops")
    return [definition(HERD), operator, *granted(account(operator), [controls(HERD)]), make(HERD, "a", "db"), *more]


def test_nothing_is_deleted_while_a_rival_could_be_out_of_sight():
    assert plan(herds(), "keeper", "ops", delete_operands=True).own_deletions
    with pytest.raises(Refused, match="StatefulSets cannot all be listed"):
        plan(herds(), "keeper", "ops", {"StatefulSet": Gap.FORBIDDEN}, delete_operands=True)


def test_an_operator_that_depends_on_it_is_named():
    queue, other = kinds.Kind("queues.example.com/v1", "Queue", "queues"), workload("broker", "db")
    rules = [controls(queue), rule(HERD.group, [HERD.plural], ["create"])]
    removal = plan(
        herds(definition(queue), other, *granted(account(other), rules)), "keeper", "ops", delete_operands=True
    )
    assert [warning.object.name for warning in removal.warnings if warning.code == "OtherOperatorDepends"] == ["broker"]


def held(kind, namespace, finalizer, **metadata):
    deleted = {"deletionTimestamp": "2026-12-25T11:00:00Z", "finalizers": [finalizer]}
    return make(kind, "held", namespace, metadata=deleted | metadata)


def test_a_finalizer_stays_for_a_fresh_status_or_a_fresh_deletion():
    def released(resource, now=TAKEN_AT, force=False):
        world = World([definition(HERD), make(kinds.NAMESPACE, "db"), resource])
        try:
            return bool(plan_leftovers(world, None, "", now, force=force).effects)
        except NotFound:
            return False

    status = {
        "manager": "keeper",
        "subresource": "status",
        "time": "2026-12-25T11:59:00Z",
        "fieldsV1": {"f:status": {}},
    }
    quiet, alive = held(HERD, "db", "tidy"), held(HERD, "db", "tidy", managedFields=[status])
    assert (released(quiet), released(quiet, now=TAKEN_AT - 3400)) == (True, False)
    assert (released(alive), released(alive, force=True)) == (False, True)


@pytest.mark.parametrize("target", [None, "persistentvolumes/held"])
def test_a_volume_keeps_the_finalizer_of_a_provisioner_that_runs(target):
    provisioner = workload("granite", "disks")
    volume = held(kinds.VOLUME, "", "external-provisioner.volume.kubernetes.io/finalizer")
    world = discoverable(
        World([provisioner, *granted(account(provisioner), [rule("", ["persistentvolumes"])]), volume])
    )
    with pytest.raises(NotFound, match="is a leftover"):
        plan_leftovers(world, target, "", TAKEN_AT, force=False)
