"""From a resource to whatever should make what it needs, whichever operator that belongs to."""

import json

import pytest

from kubectl_plugins import explain, list_operands, list_operators
from kubectl_plugins.actions.status.action import status
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import DryRunPatch, ReadLog
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.workloads import fault_of
from kubectl_plugins.terminal.problems import problem_lines
from tests.support.objects import account, controls, definition, granted, make, rule, workload
from tests.unit.test_resource_causes import DATABASE, MONITOR, OLD, READY_POD, cluster, database, with_a_pending_claim

COPY = kinds.Kind("vault.example.com/v1", "VaultCopy", "vaultcopies")
STORE = kinds.Kind("vault.example.com/v1", "Store", "stores")
REFERENCE = {"type": "object", "properties": {"name": {"type": "string"}}}


def running(name, replicas=1, args=()):
    deployment = workload(name, "ops")
    deployment["spec"]["replicas"] = replicas
    deployment["spec"]["template"]["spec"]["containers"] = [{"name": "main", "args": list(args)}]
    deployment["status"] = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), replicas)
    deployment["status"]["observedGeneration"] = 0
    pod = make(kinds.POD, f"{name}-1", "ops", metadata={"labels": {"app": name}}, status=READY_POD)
    return [deployment, pod] if replicas else [deployment]


def vault(replicas=1):
    parts = running("vault-operator", replicas)
    crds = [
        definition(kind, status={"conditions": [{"type": "Established", "status": "True"}]}) for kind in (COPY, STORE)
    ]
    spec = {"properties": {"storeRef": REFERENCE, "target": REFERENCE}}
    crds[0]["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"properties": {"spec": spec}}}
    return [*parts, *crds, *granted(account(parts[0]), [controls(COPY), controls(STORE)])]


def reporting(kind, name, error="", **spec):
    ready = {"type": "Ready", "status": str(not error), "reason": "Failed" if error else "Done", "message": error}
    return make(kind, name, "demo", metadata=OLD, spec=spec, status={"conditions": [ready]})


def waiting(name="main"):
    return reporting(DATABASE, name, 'Secret "db-root" not found', passwordSecretRef={"name": "db-root"})


def copy(error):
    return reporting(COPY, "db-pass", error, storeRef={"name": "vault"}, target={"name": "db-root"})


def test_the_producer_of_a_missing_secret_is_the_root():
    world = cluster(
        *vault(), waiting(), waiting("other"), reporting(STORE, "vault"), copy("there is no key db/pasword")
    )
    for target in ("database/main", "secret/db-root", "vaultcopy/db-pass"):
        cause = explain(world, target).cause
        assert (cause.object.name, "db/pasword" in cause.evidence, "create secret" in cause.fix) == (
            "db-pass",
            True,
            False,
        )
    heading, root, held_up = problem_lines(list_operators(world, all_namespaces=True).problems, wide=False)
    assert (heading, held_up) == ("1 problem:", "    holds up Database main, Database other")
    assert "demo/VaultCopy db-pass: " in root and "there is no key db/pasword" in root


def test_a_resource_inherits_the_cause_of_its_store():
    world = cluster(*vault(), waiting(), reporting(STORE, "vault", "the token has expired"), copy("store is not ready"))
    assert "the token has expired" in explain(world, "database/main").cause.evidence


def test_a_producer_leads_to_its_operator():
    untouched = make(COPY, "db-pass", "demo", metadata=OLD, spec={"target": {"name": "db-root"}})
    cause = explain(cluster(*vault(0), waiting(), untouched), "database/main").cause
    assert (cause.object.name, " scale " in cause.fix) == ("vault-operator", True)


def test_two_resources_that_wait_for_each_other_get_a_verdict():
    circular = reporting(
        COPY, "db-pass", "the store is not ready", storeRef={"name": "vault"}, target={"name": "token"}
    )
    store = reporting(STORE, "vault", 'Secret "token" not found', secretRef={"name": "token"})
    assert [operand.state for operand in list_operands(cluster(*vault(), circular, store))] == ["Stuck", "Stuck"]


@pytest.mark.parametrize(
    ("neighbour", "words", "fix"),
    [
        (make(kinds.SECRET, "db-roots", "demo"), "though db-roots does", '"value": "db-roots"'),
        (make(kinds.SECRET, "db-root", "ops"), "but in ops", "describe"),
        (make(kinds.SECRET, "unrelated", "demo"), "does not exist in namespace demo", "create secret"),
    ],
)
def test_what_is_missing_is_looked_for_next_door(neighbour, words, fix):
    cause = explain(cluster(waiting(), neighbour), "database/main").cause
    assert words in cause.message and fix in cause.fix


def test_a_secret_with_other_keys():
    managers = [{"manager": "kubectl", "fieldsV1": {"f:data": {"f:password": {}}}}]
    secret = make(kinds.SECRET, "db-root", "demo", metadata={"managedFields": managers})
    resource = reporting(DATABASE, "main", "no key pasword", passwordSecretRef={"name": "db-root", "key": "pasword"})
    cause = explain(cluster(resource, secret), "database/main").cause
    assert "has only password" in cause.message and "/spec/passwordSecretRef/key" in cause.fix


def test_a_claim_leads_to_its_provisioner():
    owner, store, pod, claim = with_a_pending_claim(database(), storageClassName="local")
    claim["metadata"]["annotations"] = {"volume.kubernetes.io/storage-provisioner": "example.com/local-disks"}
    storage_class = make(kinds.STORAGE_CLASS, "local", provisioner="example.com/local-disks")
    provisioner = running("local-disks-provisioner", 0, ["--provisioner-name=example.com/local-disks"])
    provisioner += granted(account(provisioner[0]), [rule("", ["persistentvolumes"], ["create"])])
    store["spec"]["selector"] = {"matchLabels": pod["metadata"].setdefault("labels", {"app": "main"})}
    pod["spec"] = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim.name}}]}
    world = cluster(owner, store, pod, claim, storage_class, *provisioner)
    of_a_workload = fault_of(Assessment(world, world.now()), store)  # as for an operator's own
    for cause in (explain(world, "database/main").cause, of_a_workload):
        assert (cause.object.name, " scale " in cause.fix) == ("local-disks-provisioner", True)


@pytest.mark.parametrize("flag", ["--enable-database-reconciler=false", "--disable-controllers=database,backup"])
def test_a_kind_that_is_switched_off_is_no_reason_for_a_restart(flag):
    cause = explain(cluster(make(DATABASE, "main", "demo", metadata=OLD), args=[flag]), "database/main").cause
    assert flag in cause.message and "restart" not in cause.fix


def test_an_untouched_resource_is_no_evidence_of_a_stall():
    world = cluster(database("Ready"), make(DATABASE, "idle", "demo", metadata=OLD), make(MONITOR, "m", "demo"))
    assert [(report.state, report.findings) for report in list_operators(world, all_namespaces=True)] == [("Ready", ())]


def test_a_failing_part_of_a_ready_resource_is_a_warning():
    resource = reporting(DATABASE, "main")
    archiving = Obj(
        type="ContinuousArchiving", status="False", reason="ContinuousArchivingFailing", message="no bucket"
    )
    resource["status"]["conditions"].append(archiving)
    report = explain(cluster(resource), "database/main")
    assert (report.state, report.findings[0].code, report.findings[0].evidence) == ("Ready", "PartFailing", "no bucket")


@pytest.mark.parametrize("hidden", [{}, dict.fromkeys(["Deployment", "CustomResourceDefinition"], Gap.FORBIDDEN)])
def test_a_namespace_shows_its_resources_wherever_their_operator_runs(hidden):
    world = cluster(database("Failed"))
    world.hidden = hidden
    assert [(each.object.name, each.state) for each in list_operators(world).resources] == [("main", "Stuck")]


@pytest.mark.parametrize("policy", ["Retain", "Delete"])
def test_the_older_copy_is_stopped_only_if_its_claims_stay(policy):
    def installed(place, created):
        copy, pod = running("twin")
        copy["kind"], copy["status"]["readyReplicas"] = "StatefulSet", 1
        copy["spec"]["template"]["spec"]["containers"][0]["image"] = "twin:1"
        copy["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]
        copy["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenScaled": policy}
        for item in (copy, pod):
            item["metadata"] |= {"namespace": place, "creationTimestamp": created}
        claim = make(kinds.VOLUME_CLAIM, "data-twin-0", place)
        return [copy, pod, claim, *granted(account(copy), [controls(STORE)])]

    crd = definition(STORE, status={"conditions": [{"type": "Established", "status": "True"}]})
    world = cluster(crd, *installed("ops", "2019-01-01T00:00:00Z"), *installed("demo", "2020-01-01T00:00:00Z"))
    (finding,) = status(world, "twin").findings
    assert (finding.code, "-n ops scale" in finding.fix) == ("SecondCopy", policy == "Retain")


def test_a_store_that_its_operator_may_not_even_watch_is_switched_off():
    deployment, *rest = (item for item in vault() if item.kind not in ("ClusterRole", "ClusterRoleBinding"))
    deployment["spec"]["template"]["spec"]["containers"][0]["args"] = ["--enable-store-reconciler=false"]
    marks = OLD | {"finalizers": ["vault.example.com/cleanup"]}
    user = make(COPY, "db-pass", "demo", metadata=marks, spec={"storeRef": {"kind": "Store", "name": "vault"}})
    store, grants = make(STORE, "vault", "demo", metadata=OLD), granted(account(deployment), [controls(COPY)])
    world = cluster(deployment, *rest, *grants, store, user)
    for target in ("store/vault", "vaultcopy/db-pass"):
        assert "--enable-store-reconciler=false" in explain(world, target).cause.message
    assert status(world, "vault-operator", namespace="ops").state == "Ready"


def test_a_resource_that_waits_to_be_selected_does_not_stay_progressing():
    world = cluster(reporting(MONITOR, "selected"), make(MONITOR, "idle", "demo", metadata=OLD))
    world.by_kind[kinds.CRD.group, kinds.CRD.name][1]["spec"]["versions"][0]["subresources"] = {"status": {}}
    report = explain(world, "querymonitor/idle")
    assert (report.state, "until another resource selects it" in report.cause.message) == ("Unknown", True)


@pytest.mark.parametrize(("condition", "state"), [("NoWarnings", "Progressing"), ("NoMatchingInstances", "Stuck")])
def test_a_negated_condition_is_bad_news_only_if_something_good_is_missing(condition, state):
    resource = database()
    resource["status"]["conditions"] = [{"type": condition, "status": "True"}]
    assert explain(cluster(resource), "database/main").state == state


def test_a_long_error_ends_the_headline_and_is_quoted_whole():
    error = "1 error occurred:\n\t* " + "error reconciling a part: " * 20 + "the disk is full"
    cause = explain(cluster(reporting(DATABASE, "main", error)), "database/main").cause
    assert (cause.message.endswith(": the disk is full"), len(cause.message) < 300, cause.evidence) == (
        True,
        True,
        error,
    )


def test_no_patch_is_offered_for_a_field_that_cannot_change():
    world = cluster(waiting(), make(kinds.SECRET, "db-roots", "demo"))
    others, refusal = world.probes, Listing((Obj(error="spec.passwordSecretRef: Invalid value: field is immutable"),))
    world.probes = lambda probe: refusal if isinstance(probe, DryRunPatch) else others(probe)
    cause = explain(world, "database/main").cause
    assert (cause.fix, "cannot be changed" in cause.advice) == ("", True)


@pytest.mark.parametrize(
    ("error", "reference", "code"),
    [
        ('secrets "main-key" not found', "absent", "ReferenceNotFound"),
        ('secrets "main-x" is invalid', "absent", "ReferenceNotFound"),
        ('secrets "main-x" is invalid', "there", "ReconcileError"),
        ('databases.db.example.com "main" not found', "there", None),
    ],
)
def test_an_error_that_may_be_a_namesakes_does_not_hide_what_is_certain(error, reference, code):
    """cert-manager logs these with no namespace."""
    resource = database(secretName="main-key", passwordSecretRef={"name": reference})
    world = cluster(resource, make(kinds.SECRET, "there", "demo"))
    (pod,) = world.by_kind["", "Pod"]
    state = {"running": {"startedAt": OLD["creationTimestamp"]}}
    pod["status"] = {**READY_POD, "containerStatuses": [{"name": "manager", "ready": True, "state": state}]}
    text = f'E0913 12:26:00.0 1 controller.go:155] "re-queuing item due to error processing" err={json.dumps(error)}'
    lines = tuple(Obj(time=f"2020-09-13T12:26:{second}Z", text=text) for second in (10, 20, 30))
    world.probes = lambda probe: Listing(lines) if isinstance(probe, ReadLog) else Listing(gap=Gap.SKIPPED)
    cause = explain(world, "databases/main").cause
    assert (cause and cause.code) == code
    assert code != "ReferenceNotFound" or cause.object.name == "absent"
