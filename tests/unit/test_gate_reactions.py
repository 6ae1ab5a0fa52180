"""What an operator may do about a resource whose spec changes, on each path that changes one."""

import contextlib

import pytest

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import Creation
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.safety.fixes import unless_it_overwrites
from kubectl_plugins.safety.gate import clear
from kubectl_plugins.safety.repeats import run_again
from tests.support import write_paths as paths
from tests.support.objects import as_manifest, discoverable, make
from tests.support.random_clusters import FOREIGN
from tests.support.recordings import World
from tests.support.write_paths import HOME
from tests.unit.test_gate_table import Case, saved

INGRESS, TLS = kinds.Kind("networking.k8s.io/v1", "Ingress", "ingresses"), {"tls": [{"secretName": "key"}]}
JOB_SET = kinds.Kind("jobs.example.org/v1", "JobSet", "jobsets")
PATHS = (paths.helm_upgrade, paths.files_apply, paths.restore, paths.op_dev)
each_path = pytest.mark.parametrize("make_path", PATHS, ids=lambda path: path.__name__)


def changing(make_path, before, after):
    def change(cluster):
        live = cluster.add_data(make(FOREIGN, "db", HOME, spec=before))
        return live, Obj(as_manifest(live), spec=after)

    return Case(make_path, change)


def volume_of(case, claim, **options):
    spec = {"persistentVolumeReclaimPolicy": "Delete"}
    case.cluster.add(make(kinds.VOLUME_CLAIM, claim, HOME, spec={"volumeName": claim}, **options))
    return case.cluster.add(make(kinds.VOLUME, claim, spec=spec))


@each_path
@pytest.mark.parametrize(
    ("before", "after", "is_saved"),
    [
        ({"size": 1}, {"size": 1, "target": {"name": "key"}}, True),
        ({"target": {"name": "key"}}, {"target": {"name": "other"}}, True),
        ({"secretName": "key", "bits": 1}, {"secretName": "key", "bits": 2}, True),
        ({"a": 1}, {"a": 1, "data": [{"match": {"remoteRef": {"remoteKey": "key"}}}]}, True),
        ({"secretName": "key"}, {"secretName": "key"}, False),
        ({"size": 1}, {"size": 1, "passwordSecretRef": {"name": "key"}}, True),
        ({"size": 1}, {"size": 1, "passwordSecretRef": {"name": "other"}}, False),
    ],
)
def test_the_secret_that_a_changed_resource_makes_is_saved_first(make_path, before, after, is_saved):
    case = changing(make_path, before, after)
    secret = case.cluster.add(make(kinds.SECRET, "key", HOME, data={"key": "by hand"}))
    assert (secret.uid in saved(case.run())) == is_saved


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
@pytest.mark.parametrize("gap", [Gap.FORBIDDEN, Gap.UNAVAILABLE])
def test_a_resource_is_not_changed_where_its_outputs_cannot_be_seen(kind, gap):
    case = changing(paths.files_apply, {"a": 1}, {"a": 2})
    case.cluster.hidden[kind] = gap
    assert case.codes() == ["CannotCheck"]
    case.run(accept_data_loss=True)


@each_path
@pytest.mark.parametrize(
    ("before", "after", "policy"),
    [
        ({"instances": 3}, {"instances": 1}, "Retain"),
        ({"nodeSets": [{"name": "hot", "count": 1}]}, {"nodeSets": [{"name": "warm", "count": 1}]}, "Retain"),
        ({"a": 1, "walStorage": {"size": "1Gi"}}, {"a": 1, "walStorage": None}, "Retain"),
        ({"a": 1}, {"a": 1, "replicas": 0}, "Retain"),
        ({"storage": {"class": "a"}}, {"storage": {"class": "b"}}, "Retain"),
        ({"instances": 1}, {"instances": 3}, "Delete"),
        (
            {"sets": [{"name": "b", "count": 2}]},
            {"sets": [{"name": "a", "count": 1}, {"name": "b", "count": 2}]},
            "Delete",
        ),
        ({"timeout": 9, "env": [{"name": "A"}]}, {"timeout": 1, "env": []}, "Delete"),
    ],
)
def test_the_volumes_of_a_resource_that_shrinks_are_retained(make_path, before, after, policy):
    case = changing(make_path, before, after)
    its, other = volume_of(case, "data-db-2"), volume_of(case, "data-dbase-2")

    def policies(**consent):
        live = case.run(**consent).live
        return [live[volume.uid]["spec"]["persistentVolumeReclaimPolicy"] for volume in (its, other)]

    assert policies() == [policy, "Delete"]
    assert policies(delete_volumes=True) == ["Delete", "Delete"]


def test_claims_that_a_stateful_set_takes_along_are_at_risk_from_any_change():
    case = changing(paths.files_apply, {"a": 1}, {"a": 2})
    volume = volume_of(case, "data-db-0", owners=[case.cluster.add(make(kinds.STATEFUL_SET, "db", HOME, spec={}))])
    assert case.run().live[volume.uid]["spec"]["persistentVolumeReclaimPolicy"] == "Retain"


@pytest.mark.parametrize("make_path", PATHS[1:], ids=lambda path: path.__name__)
def test_what_a_resource_owns_is_saved_before_it_gets_another_label(make_path):
    def change(cluster):
        live = cluster.add_data(make(FOREIGN, "db", HOME, spec={"a": 1}))
        return live, Obj(as_manifest(live), metadata={"name": "db", "namespace": HOME, "labels": {"chart": "2"}})

    case = Case(make_path, change)
    secret = case.cluster.add(make(kinds.SECRET, "generated", HOME, owners=[case.changes[0][0]], data={"a": "b"}))
    assert secret.uid in saved(case.run())


@pytest.mark.parametrize(
    ("kind", "name", "body", "is_saved"),
    [
        (FOREIGN, "key", {"spec": {"a": 1}}, True),
        (INGRESS, "web", {"spec": TLS, "metadata": {"annotations": {"cert-manager.io/issuer": "ca"}}}, True),
        (INGRESS, "web", {"spec": TLS}, False),
    ],
)
def test_a_secret_that_a_new_object_may_make_is_saved(kind, name, body, is_saved):
    world = discoverable(World([make(kinds.SECRET, "key", HOME, data={"a": "by hand"})]))
    plan = clear(world, Plan(steps=[Create(kind, make(kind, name, HOME, **body))]), Consent()).plan
    assert bool(plan.saved) == is_saved


@pytest.mark.parametrize(("manager", "is_given"), [("kubectl-create", False), ("Terraform", False), ("operator", True)])
def test_no_patch_is_suggested_that_has_a_persons_secret_overwritten(manager, is_given):
    reporter = {"managedFields": [{"manager": "operator-status", "fieldsV1": {"f:status": {}}}]}
    resource = make(FOREIGN, "db", HOME, metadata=reporter, spec={"target": {"name": "key"}})
    world = World([make(kinds.SECRET, "key", HOME, metadata={"managedFields": [{"manager": manager}]})])
    finding = CANNOT_CHECK.at(resource, "", fix=world.origin.kubectl("patch", FOREIGN.resource, "db"))
    assert bool(unless_it_overwrites(world, finding, FOREIGN, resource).fix) == is_given


@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {"meta.helm.sh/release-name": "db"}},
        {"managedFields": [{"operation": "Apply", "fieldsV1": {"f:spec": {"f:persistentVolumeReclaimPolicy": {}}}}]},
    ],
)
def test_a_volume_whose_manifest_would_undo_retaining_it_stops_the_change(metadata):
    case = changing(paths.files_apply, {"instances": 2}, {"instances": 1})
    volume_of(case, "data-db-1")["metadata"] |= metadata
    assert case.codes() == ["VolumesWouldGo"]
    case.run(delete_volumes=True)


@pytest.mark.parametrize("policy", ["Retain", "Delete"])
def test_such_a_volume_can_be_retained_by_the_same_change(policy):
    resource, field = make(FOREIGN, "db", HOME, spec={"instances": 2}), "persistentVolumeReclaimPolicy"
    volume = make(kinds.VOLUME, "disk", spec={field: "Delete"})
    world = discoverable(World([resource, volume, make(kinds.VOLUME_CLAIM, "db-1", HOME, spec={"volumeName": "disk"})]))
    steps = [
        Patch(FOREIGN, resource, {"spec": {"instances": 1}}),
        Patch(kinds.VOLUME, volume, {"spec": {field: policy}}),
    ]
    with contextlib.nullcontext() if policy == "Retain" else pytest.raises(Refused):
        assert clear(world, Plan(steps=steps), Consent()).plan.saved


def test_a_resource_is_saved_with_the_claims_that_only_its_old_spec_uses():
    case = changing(paths.files_apply, {"a": 1}, {"a": 1, "replicas": 0})
    volume_of(case, "data-db-0")
    assert {item["kind"] for item in case.run().saved} == {FOREIGN.name, kinds.VOLUME_CLAIM.name}


@pytest.mark.parametrize(
    ("name", "claim", "annotations", "is_stopped"),
    [
        ("load", {"claimName": "data"}, {}, True),
        ("db-restore", None, {}, True),
        ("report", {"claimName": "data", "readOnly": True}, {}, False),
        ("load", {"claimName": "data"}, {"helm.sh/hook": "pre-rollback"}, False),
    ],
)
@pytest.mark.parametrize("kind", [kinds.JOB, kinds.POD, JOB_SET], ids=lambda kind: kind.name)
def test_a_rollback_runs_no_job_again_that_may_write_over_data(kind, name, claim, annotations, is_stopped):
    pod = {"restartPolicy": "Never", "volumes": [{"persistentVolumeClaim": claim}]}
    spec = pod if kind == kinds.POD else {"jobs": [{"template": {"spec": pod}}]}
    job = make(kind, name, HOME, metadata={"annotations": annotations}, spec=spec)
    assert any(run_again([Creation(kind, job)])) == is_stopped


def test_a_resource_that_gets_a_time_to_live_is_saved_and_leaves_its_claim():
    case = changing(paths.files_apply, {"a": 1}, {"a": 1, "ttlSecondsAfterFinished": 1})
    claim = case.cluster.add(make(kinds.VOLUME_CLAIM, "work", HOME, spec={}, owners=[resource := case.changes[0][0]]))
    outcome = case.run()
    assert resource.uid in saved(outcome) and not outcome.live[claim.uid].owner_uids
