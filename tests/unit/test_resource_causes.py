"""From a resource down to its cause, and from a Pod up to its resource."""

import io
from functools import partial

import pytest

from kubectl_plugins.actions.status.action import list_operators
from kubectl_plugins.actions.status.dumps import save_dump
from kubectl_plugins.actions.status.explain.target import Explanation, explain
from kubectl_plugins.actions.status.operands import list_operands
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.dumps import Dump
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.causes import selection
from kubectl_plugins.health.causes.references import references_of
from kubectl_plugins.health.operators.log_entries import LoggedError
from kubectl_plugins.health.resources.reported import reported_errors
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.support.errors import Error
from kubectl_plugins.terminal.reports import report_lines
from tests.support.objects import account, controls, definition, discoverable, granted, make, rule, workload
from tests.support.recordings import World

DATABASE = kinds.Kind("db.example.com/v1", "Database", "databases")
MONITOR = kinds.Kind("db.example.com/v1", "QueryMonitor", "querymonitors")
NAMED = {"type": "object", "properties": {"name": {"type": "string"}}}
FIELDS = {
    "passwordSecretRef": NAMED,
    "secretName": {"type": "string", "description": "The Secret that will be created for its certificate."},
    "storageClassName": {"type": "string"},
    "queryMonitorSelector": {"type": "object", "properties": {"matchLabels": {"type": "object"}}},
}
OLD = {"creationTimestamp": "2020-01-01T00:00:00Z"}
NOW = 1.6e9
READY_POD = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def cluster(*objects, args=()):
    operator = workload("db-operator", "ops")
    operator["spec"]["template"]["spec"]["containers"] = [{"name": "manager", "args": list(args)}]
    operator["status"] = {"observedGeneration": 0, "updatedReplicas": 1, "availableReplicas": 1, "replicas": 1}
    pod = make(kinds.POD, "db-operator-1", "ops", metadata={"labels": {"app": "db-operator"}}, status=READY_POD)
    established = {"conditions": [{"type": "Established", "status": "True"}]}
    crds = [definition(kind, status=established) for kind in (DATABASE, MONITOR)]
    crds[0]["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"properties": {"spec": {"properties": FIELDS}}}}
    del crds[1]["spec"]["versions"][0]["subresources"]
    makes = [rule("apps", ["statefulsets"], ["create"]), rule("", ["pods"], ["create"])]
    grants = granted(account(operator), [controls(DATABASE), controls(MONITOR), *makes])
    spaces = [make(kinds.NAMESPACE, name) for name in ("ops", "demo")]
    return discoverable(World([operator, pod, *crds, *grants, *spaces, *objects], now=NOW))


def database(phase="Creating", name="main", **spec):
    return make(DATABASE, name, "demo", metadata=OLD, spec=spec, status={"phase": phase})


def with_a_pending_claim(owner, **claim_spec):
    templates = {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    store = make(
        kinds.STATEFUL_SET, owner.name, "demo", owners=[owner], spec=templates, status={"observedGeneration": 0}
    )
    unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    pod = make(kinds.POD, f"{owner.name}-0", "demo", owners=[store], status={"conditions": [unplaced]})
    claim = make(
        kinds.VOLUME_CLAIM, f"data-{owner.name}-0", "demo", metadata=OLD, spec=claim_spec, status={"phase": "Pending"}
    )
    return [owner, store, pod, claim]


def test_an_unbound_claim_is_the_cause_from_wherever_one_starts(tmp_path):
    world = cluster(*with_a_pending_claim(database()), make(kinds.STORAGE_CLASS, "fast"))
    for target in ("databases/main", "pods/main-0", "persistentvolumeclaims/data-main-0"):
        report = explain(world, target)
        assert (report.state, report.cause.code, report.operator.name) == ("Stuck", "ClaimUnbound", "db-operator")
    assert "annotate storageclass fast" in report.cause.fix
    assert [operand.state for operand in list_operands(world, all_namespaces=True)] == ["Stuck"]
    assert [str(each.resources) for each in list_operators(world, all_namespaces=True)] == ["1 Stuck"]
    save_dump(world, tmp_path / "dump.json", "databases/main")
    assert (
        explain(Dump([str(tmp_path / "dump.json")]), "databases/main").components
        == explain(world, "databases/main").components
    )


def test_a_sick_child_of_a_ready_resource_is_a_warning_unless_it_is_asked_about():
    world = cluster(*with_a_pending_claim(database("Ready")))
    report = explain(world, "databases/main")
    assert (report.state, [finding.severity for finding in report.findings]) == ("Ready", ["warning"])
    assert explain(world, "pods/main-0").state == "Stuck"


@pytest.mark.parametrize(
    ("spec", "absent"),
    [
        ({"passwordSecretRef": {"name": "pw"}}, "Secret"),
        ({"passwordSecretRef": {"name": "pw", "optional": True}}, None),
        ({"passwordSecretRef": {"name": "there"}}, None),
        ({"secretName": "tls"}, None),
        ({"storageClassName": "fast"}, "StorageClass"),
        ({"unknownSecretRef": {"name": "pw"}}, None),
    ],
)
def test_what_its_spec_refers_to(spec, absent):
    cause = explain(cluster(database(**spec), make(kinds.SECRET, "there", "demo")), "databases/main").cause
    assert (cause and cause.object.kind) == absent


@pytest.mark.parametrize(("team", "state"), [("blue", "Unknown"), ("red", "Stuck")])
def test_a_selector_of_another_resource_leaves_it_out(team, state):
    monitor = make(MONITOR, "slow", "demo", metadata={"labels": {"team": team}})
    report = explain(
        cluster(database("Ready", queryMonitorSelector={"matchLabels": {"team": "blue"}}), monitor),
        "querymonitors/slow",
    )
    assert (report.state, "team=blue --overwrite" in report.cause.fix) == (state, state == "Stuck")


@pytest.mark.parametrize(
    ("flag", "is_left_out"),
    [
        ("--watch-label-selector=shard=a", True),
        ("--namespaces=shop,web", True),
        ("--deny-namespaces=demo", True),
        ("--namespaces=shop,demo", False),
        ("--secret-label-selector=a=b", False),
    ],
)
def test_a_setting_of_its_operator_leaves_it_out(flag, is_left_out):
    report = explain(cluster(make(MONITOR, "slow", "demo"), args=[flag]), "querymonitors/slow")
    assert (report.cause.code == "NotSelected") is is_left_out


def many_children(count, status):
    owner = database()
    return cluster(
        owner, *(make(kinds.POD, f"worker-{index}", "demo", owners=[owner], status=status) for index in range(count))
    )


@pytest.mark.parametrize(
    "status", [READY_POD, {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}]
)
def test_500_children_fit_on_a_screen_and_take_no_more_requests(status):
    few, many = many_children(50, status), many_children(500, status)
    reports = [world.gather(partial(Explanation.of(world, "databases/main").one, now=NOW)) for world in (few, many)]
    assert len(reports[1].components) > 500 and len(report_lines(reports[1], io.StringIO())) < 24
    assert list(map(len, few.rounds)) == list(map(len, many.rounds))


def test_many_resources_are_all_traced_with_one_look_at_each_schema(monkeypatch):
    looks, look = [], selection._selector_field
    monkeypatch.setattr(selection, "_selector_field", lambda *given: looks.append(given) or look(*given))
    monitors = [make(MONITOR, f"monitor-{index}", "demo") for index in range(200)]
    world = cluster(database("Ready", queryMonitorSelector={"matchLabels": {"team": "blue"}}), *monitors)
    operands = list_operands(world, "db-operator", namespace="ops")
    assert sum("nothing selects" in operand.message for operand in operands) == len(monitors)
    assert len(looks) < 20


@pytest.mark.parametrize(
    ("finalizer", "code"), [("db.example.com/drop", "MissingPermission"), ("backups.test/hold", "FinalizerStuck")]
)
def test_an_operator_needs_no_permission_for_anothers_finalizer(finalizer, code):
    held = database()
    held["metadata"] |= {"deletionTimestamp": OLD["creationTimestamp"], "finalizers": [finalizer]}
    world = cluster(held)
    (role,) = world.by_kind[kinds.CLUSTER_ROLE.group, "ClusterRole"]
    role["rules"] = [
        rule(DATABASE.group, ["databases"], ["get", "list", "watch"]),
        rule(DATABASE.group, ["databases/status"], ["update"]),
    ]
    assert explain(world, "databases/main").cause.code == code


def test_a_quota_is_blamed_only_where_it_is():
    here, there = (make(DATABASE, "main", place, metadata=OLD) for place in ("demo", "ops"))
    world = World([make(kinds.QUOTA, "limits", "ops")], now=NOW)
    text = 'secrets "main-x" is forbidden: exceeded quota: limits, requested: count/secrets=1'
    errors = [LoggedError(NOW - age, text, text, (), True) for age in (30, 20, 10)]
    waiting = [Judged(DATABASE, item, Verdict(State.PROGRESSING, "")) for item in (here, there)]
    assert list(reported_errors(Assessment(world, NOW), waiting, (), errors, 0)[0]) == [Ref.to(there)]


def test_a_key_is_not_the_name_of_a_secret():
    resource = database(secretKey="password", configMapKeyName="mode", secretKeyRef={"name": "login", "key": "a"})
    assert [found.need.name for found in references_of(definition(DATABASE), resource, (), ())] == ["login"]


def test_of_two_types_with_one_name_it_takes_the_one_that_has_the_object():
    other = DATABASE._replace(api_version="other.example.com/v1")
    assert explain(cluster(database("Ready"), definition(other)), "database/main").state == "Ready"
    with pytest.raises(Error, match="several API groups"):
        explain(cluster(database("Ready"), definition(other), make(other, "main", "demo")), "database/main")


@pytest.mark.parametrize(("policy", "is_deleted"), [("Delete", True), ("Retain", True), ("Delete", False)])
def test_a_fix_first_retains_the_volume_that_only_the_operators_pod_keeps(policy, is_deleted):
    going = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if is_deleted else {}
    claim = make(kinds.VOLUME_CLAIM, "data", "ops", metadata=going, spec={"volumeName": "disk"})
    volume = make(kinds.VOLUME, "disk", spec={"persistentVolumeReclaimPolicy": policy})
    world = cluster(make(DATABASE, "main", "demo", metadata=OLD), claim, volume)
    (operator,), (pod,) = (world.by_kind[kind.group, kind.name] for kind in (kinds.DEPLOYMENT, kinds.POD))
    operator.at("spec.template.spec.containers")[0]["env"] = [{"name": "WATCH_NAMESPACE", "value": "ops"}]
    pod["spec"] = {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}
    fix = explain(world, "databases/main").cause.fix
    assert "set env" in fix
    assert ("patch pv disk" in fix.partition(" && ")[0]) == (policy == "Delete" and is_deleted)


@pytest.mark.parametrize("name", ["notes.yaml", "notes.json", "must-gather.tar.gz"])
def test_a_dump_replaces_only_an_earlier_one(tmp_path, name):
    path, world = tmp_path / name, cluster(database())
    path.write_text("kind: List")
    with pytest.raises(Error, match="is not a dump"):
        save_dump(world, path)
    assert path.read_text() == "kind: List"
    path.write_text("")
    save_dump(world, path)
    save_dump(world, path, "databases/main")
    assert explain(Dump([str(path)]), "databases/main").name == "databases/main"
