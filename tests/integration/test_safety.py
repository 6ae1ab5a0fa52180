"""The gate against a real API server: what reaches it, and in which order."""

import contextlib
import json
import os
import pty
from dataclasses import dataclass

import pytest

import kubectl_plugins as op
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.status.explain.target import Explanation
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRON_JOB, NAMESPACE, VOLUME
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.writing import NotCleared, Writer
from kubectl_plugins.model.effects import Update
from kubectl_plugins.model.finding import Finding, Ref, Severity
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.safety.fixes import gated
from kubectl_plugins.safety.gate import unless_it_loses_data
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal.output import as_list
from tests.support.backups import backups, saved, saved_objects
from tests.support.charts import CLAIM, HelmUser, controller, crd, dead_webhook, owned_by, restore
from tests.support.stages import codes
from tests.support.sweeper import Sweeper

OPERANDS = ("op-uninstall", "keeper", "--delete-operands")


@pytest.fixture
def user(control_plane, cluster, tmp_path, request, monkeypatch):
    request.addfinalizer(Sweeper(control_plane).sweep)
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    someone = HelmUser(control_plane.kubeconfig, "demo", tmp_path)
    monkeypatch.setenv("PATH", someone.kubectl.environment["PATH"])
    return someone


@pytest.fixture
def database(user):
    user.helm("install", "keeper", user.chart(controller(user.group), [crd(user.group)]))
    user.make("ledger", finalizers=["example.com/drop"])
    return user.report("get", user.crd_name, "ledger")


def writes(proxy):
    return [(request.method, request.path.rpartition("/")[2]) for request in proxy.requests if request.is_write]


@dataclass(frozen=True, eq=False)
class Understated(PlannedWrite):
    """It says that it only edits one object."""

    stated: Obj
    write: object

    @property
    def effects(self):
        return [Update(CONFIG_MAP, self.stated, self.stated)]

    def apply(self, writer):
        return self.write(writer)


def test_a_write_without_clearance_never_reaches_the_server(user, cluster, proxy, through):
    stated, other = (cluster.request("POST", CONFIG_MAP.path("demo"), body={"metadata": {"name": n}}) for n in "ab")
    for write in (
        lambda writer: writer.create(CONFIG_MAP, {"metadata": {"name": "c", "namespace": "demo"}}),
        lambda writer: writer.patch(CONFIG_MAP, other, {"data": {"k": "v"}}),
        lambda writer: writer.apply(CONFIG_MAP, other, other, other),
        lambda writer: writer.delete(CONFIG_MAP, stated),
        lambda writer: writer.aside().delete(CONFIG_MAP, other),
    ):
        with pytest.raises(NotCleared):
            write(Writer(through))
        with Executor(through) as executor, pytest.raises(NotCleared):
            executor.write(Understated(stated, write))
    assert not writes(proxy)
    with Executor(through) as executor:
        executor.write(Understated(stated, lambda writer: writer.patch(CONFIG_MAP, stated, {"data": {"k": "v"}})))
    assert writes(proxy) == [("PATCH", "a")]


def test_finalizers_need_a_choice_and_force_is_none(user, database):
    for flags in ([], ["--force"], ["--accept-data-loss"]):
        assert codes(user.report(*OPERANDS, "--yes", *flags, expect=1))[0] == "FinalizersWouldRun"
    assert not user.report("get", user.crd_name, "ledger").deleting


def test_skipped_finalizers_never_see_a_deletion(user, cluster, database):
    change = op.uninstall(cluster, "keeper", namespace="demo", delete_operands=True, finalizers="skip")
    assert "CleanupSkipped" in [warning.code for warning in change.warnings] and saved() == {"ledger"}
    path = f"/apis/{user.group}/v1/things?watch=1&timeoutSeconds=1&resourceVersion={database.resource_version}"
    events = [Obj(json.loads(line)) for line in user.shell(f"kubectl get --raw '{path}'").splitlines()]
    assert [event["type"] for event in events][-1] == "DELETED"
    assert not any(event.part("object").deleting for event in events)


@pytest.mark.parametrize(("answer", "code"), [("skip", 0), ("cancel", 1), ("y", 1)])
def test_a_terminal_is_asked_about_finalizers(user, database, answer, code):
    ours, theirs = pty.openpty()
    process = user.kubectl.start(*OPERANDS, "-n=demo", stdin=theirs, stderr=theirs)
    for question, reply in ((b"[skip/run/cancel]", answer), (b"[y/N]", "y"))[: 2 - code]:
        shown = b""
        while question not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, f"{reply}\n".encode())
    assert process.wait(60) == code
    assert len(user.report("get", user.crd_name)["items"]) == code


@pytest.mark.parametrize("status", [403, 429, 503])
@pytest.mark.parametrize("path", ["/configmaps", "/persistentvolumeclaims", "/apis"])
def test_what_cannot_be_seen_stops_the_write(user, proxy, through, database, status, path):
    proxy.fault = lambda request: status if request.path.endswith(path) else None
    with pytest.raises(op.Refused) as refusal:
        op.uninstall(through, "keeper", namespace="demo", delete_operands=True, finalizers="skip", force=True)
    assert refusal.value.findings[0].code == "CannotCheck" and not writes(proxy)


def test_a_kind_that_holds_no_data_may_be_hidden(user, proxy, through, database):
    proxy.fault = lambda request: 403 if request.path.endswith(("/leases", "/networkpolicies")) else None
    assert op.uninstall(through, "keeper", namespace="demo", delete_operands=True, finalizers="skip").changed


def test_a_volume_that_a_resource_owns_is_detached_and_retained(user, cluster):
    definition = crd(user.group)
    definition["spec"]["scope"] = "Cluster"
    user.helm("install", "keeper", user.chart([*controller(user.group)], [definition]))
    user.make("pool")
    volume = user.claim("data")
    owners = {"metadata": owned_by(user.report("get", user.crd_name, "pool"))}
    user.run("patch", "pv", volume, "--type=merge", "-p", json.dumps(owners))
    user.run("op-uninstall", "-f", "-", "--yes", "--timeout=0", stdin=user.run("get", "th", "pool", "-o=yaml").stdout)
    kept = cluster.get(VOLUME, volume)
    assert not user.report("get", user.crd_name)["items"]
    assert (kept.owner_uids, kept.text("spec.persistentVolumeReclaimPolicy")) == (set(), "Retain")


@pytest.mark.parametrize("exists", [True, False])
def test_a_volume_is_not_bound_to_a_claim_that_is_gone(user, exists):
    name = user.claim("data")
    volume = user.report("get", "pv", name)
    volume["metadata"] = {"name": name if exists else "from-elsewhere"}
    volume["spec"]["claimRef"] = {"namespace": "demo", "name": "data", "uid": "of-another-cluster"}
    refused = user.run("op-install", "-f", "-", stdin=json.dumps(volume), expect=1)
    assert "claimRef would name a claim that doesn't exist" in refused.stderr
    volume["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    user.run("op-install", "-f", "-", stdin=json.dumps(volume))


def test_a_finalizer_on_a_config_map_needs_a_choice_and_an_accounts_token_is_saved(user):
    bucket = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bucket", "finalizers": ["example.com/x"]}}
    user.helm("install", "keeper", user.chart([bucket, *controller(user.group)], [crd(user.group)]))
    token = {"name": "token", "annotations": {"kubernetes.io/service-account.name": "keeper"}}
    user.apply({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": token})
    assert codes(user.report("op-uninstall", "keeper", "--yes", expect=1)) == ["FinalizersWouldRun"]
    user.run("op-uninstall", "keeper", "--yes", "--finalizers=skip")
    assert saved() == {"bucket", "token"} and not user.report("get", "configmaps")["items"]


def pods_with_claims(user):
    spec = controller(user.group, "db")[-1]["spec"] | {"replicas": 2, "serviceName": "db"}
    spec["template"]["spec"].pop("serviceAccountName")
    spec |= {"volumeClaimTemplates": [CLAIM], "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    user.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    for ordinal in range(2):
        user.claim(f"data-db-{ordinal}")
        user.apply({"apiVersion": "v1", "kind": "Pod", **spec["template"], "metadata": {"name": f"db-{ordinal}"}})
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec}


def applied(user, item, expect=0):
    return user.run("op-install", "-f", "-", stdin=json.dumps(item), expect=expect).stderr


def test_a_new_stateful_set_may_not_scale_away_the_pods_that_it_adopts(user):
    stateful_set = pods_with_claims(user)
    smaller = stateful_set | {"spec": stateful_set["spec"] | {"replicas": 1}}
    assert "PersistentVolumeClaim data-db-1 would be deleted" in applied(user, smaller, expect=1)
    applied(user, stateful_set)


def test_an_autoscaler_may_not_scale_away_a_claim(user):
    user.apply(pods_with_claims(user))
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"}, "maxReplicas": 3}
    head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "db"}}
    assert "as HorizontalPodAutoscaler db scales down" in applied(user, head | {"spec": spec}, expect=1)
    applied(user, head | {"spec": spec | {"minReplicas": 2}})
    applied(user, head | {"spec": spec | {"minReplicas": 2, "maxReplicas": 9}})
    assert "[VolumesWouldGo]" in applied(user, head | {"spec": spec | {"minReplicas": 1}}, expect=1)


def test_what_a_job_owns_is_saved_before_that_gets_a_time_to_live(user):
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "none"}]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "seed"}, "spec": {"template": {"spec": pod}}}
    applied(user, job)
    key = {"name": "key", **owned_by(user.report("get", "job/seed"))}
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": key, "stringData": {"k": "v"}})
    applied(user, job | {"spec": job["spec"] | {"ttlSecondsAfterFinished": 0}})
    assert saved() == {"key"}


def test_a_resource_is_saved_before_its_list_becomes_atomic(user):
    def with_users(merging, **spec):
        definition = crd(user.group)
        items = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        schema["properties"]["users"] = {"type": "array", "items": items, **merging}
        thing = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "db"}}
        return as_list([definition, thing | {"spec": {"users": [{"name": "admin"}], **spec}}])

    applied(user, with_users({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}))
    user.run(
        "patch", user.crd_name, "db", "--type=json", '-p=[{"op":"add","path":"/spec/users/-","value":{"name":"b"}}]'
    )
    applied(user, with_users({"x-kubernetes-list-type": "atomic"}, size=2))
    assert [len(item.parts("spec.users")) for item in saved_objects()] == [2]


def test_a_history_limit_that_is_left_out_falls_to_its_default(cluster, user):
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "none"}]}}
    head, template = {"apiVersion": "batch/v1", "metadata": {"name": "dump"}}, {"spec": {"template": pod}}
    spec = {"schedule": "@daily", "suspend": True, "jobTemplate": template}
    user.apply(head | {"kind": "CronJob", "spec": spec | {"successfulJobsHistoryLimit": 10}})
    live = user.report("get", "cronjob/dump")
    user.apply(head | template | {"kind": "Job", "metadata": {"name": "dump", **owned_by(live)}})
    key = {"name": "key", **owned_by(user.report("get", "job/dump"))}
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": key, "stringData": {"k": "v"}})
    fix = Finding("Any", Severity.INFO, Ref.to(live), "", fix=ShellCommand("true"))
    effects = [Update(CRON_JOB, live, Obj(live, spec=spec))]
    assert "Secret key" in gather(cluster, lambda seen: unless_it_loses_data(seen, fix, effects, "{loss}")).advice


def test_a_namespace_with_a_part_of_what_stays_is_not_empty(user):
    space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "agents"}}
    user.apply(space)
    agent = controller(user.group, "agent")[-1]
    agent["metadata"] |= {"namespace": "agents", **owned_by(user.report("get", "namespace/demo"))}
    user.kubectl("create", "-f", "-", stdin=json.dumps(agent), check=True)
    said = user.run("op-uninstall", "-f", "-", "--yes", stdin=json.dumps(space)).stderr
    assert "it holds Deployment agent" in said and not user.report("get", "namespace/agents").deleting


def test_a_child_that_was_annotated_is_saved_and_one_of_another_release_stays(user, database):
    child = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "part", **owned_by(database)}}
    user.run("create", "--field-manager=operator", "-f", "-", stdin=json.dumps(child))
    user.run("annotate", "th", "part", "note=mine")
    for name, manager in (("remade", "operator-parts"), ("by-hand", "my-ci")):
        other = child | {"metadata": child["metadata"] | {"name": name}}
        user.run("create", f"--field-manager={manager}", "-f", "-", stdin=json.dumps(other))
    status = ("--subresource=status", "--type=merge", "-p", '{"status": {"phase": "Ready"}}')
    user.run("patch", "th", "ledger", "--field-manager=operator", *status)
    theirs = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "theirs", **owned_by(database)}}
    user.helm("install", "other", user.chart([theirs]))
    user.run(*OPERANDS, "--yes", "--finalizers=skip")
    assert saved() == {"ledger", "part", "by-hand", "theirs"} and not user.report("get", "configmap/theirs").owner_uids


@pytest.mark.parametrize("volumes", [[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}], []])
def test_the_volume_of_a_claim_that_only_a_pod_holds_is_retained(user, cluster, volumes):
    volume, workload = user.claim("data"), controller(user.group)[-1]
    workload["spec"]["template"]["spec"]["volumes"] = volumes  # with none, an old Pod has it
    applied(user, workload)
    user.run("delete", "pvc/data", "--wait=false")
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = "busybox:2"
    applied(user, workload)
    assert cluster.get(VOLUME, volume).text("spec.persistentVolumeReclaimPolicy") == "Retain"


def test_an_owner_that_is_gone_does_not_set_off_a_finalizer_by_force(user, database):
    gone = Obj(apiVersion="v1", kind="ConfigMap", metadata={"name": "gone", "uid": "1"})
    resource = {key: database[key] for key in ("apiVersion", "kind")} | {
        "metadata": {"name": "ledger", **owned_by(gone)}
    }
    said = user.run("op-install", "-f", "-", "--force", stdin=json.dumps(resource), expect=1).stderr
    assert "[FinalizersWouldRun]" in said


def test_an_account_stays_while_its_token_is_mounted(user, database):
    token = {"name": "token", "annotations": {"kubernetes.io/service-account.name": "keeper"}}
    client = controller(user.group, "client")[-1]
    client["spec"]["template"]["spec"]["volumes"] = [{"name": "t", "secret": {"secretName": "token"}}]
    user.apply({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": token})
    user.apply(client)
    assert "ServiceAccount keeper (Deployment client" in user.run("op-uninstall", "keeper", "--yes").stderr
    assert user.report("get", "serviceaccount/keeper")


def with_narrow_version(user, *versions):
    definition = crd(user.group, *versions, fields=("size", "key"))
    (narrow,) = [version for version in definition["spec"]["versions"] if version["name"] == "v2"]
    narrow["schema"] = crd(user.group)["spec"]["versions"][0]["schema"]
    return definition


def test_a_resource_is_saved_in_the_version_that_has_all_its_fields(user):
    applied(user, with_narrow_version(user, "v1", "v2"))
    user.make("ledger", spec={"size": 1, "key": 7})
    applied(
        user, {"apiVersion": f"{user.group}/v2", "kind": "Thing", "metadata": {"name": "ledger", "labels": {"a": "b"}}}
    )
    assert [item["spec"] for item in saved_objects()] == [{"size": 1, "key": 7}]


def test_a_field_that_a_new_storage_version_has_pruned_is_restored(user):
    applied(user, crd(user.group, fields=("size", "key")))
    user.make("ledger", spec={"size": 1, "key": 7})
    done = user.run("op-install", "-f", "-", "--force", stdin=json.dumps(with_narrow_version(user, "v2", "v1")))
    user.run("label", "th", "ledger", "a=b")
    restore(user, done)
    assert user.report("get", f"things.v1.{user.group}", "ledger")["spec"] == {"size": 1, "key": 7}


@pytest.mark.parametrize("finalizers", [None, "skip"])
def test_a_finalizer_that_comes_after_the_plan_does_not_run(user, cluster, proxy, through, finalizers):
    user.helm("install", "keeper", user.chart(controller(user.group), [crd(user.group)]))
    user.make("ledger")
    late = ['{"metadata": {"finalizers": ["example.com/drop"]}}']

    def add_finalizer(request):
        if request.method == "DELETE" and request.path.endswith("/ledger") and late:
            user.run("patch", "th", "ledger", "--type=merge", "-p", late.pop())

    proxy.fault = add_finalizer
    with contextlib.suppress(op.Error):
        op.uninstall(through, "keeper", namespace="demo", delete_operands=True, finalizers=finalizers, timeout=5)
    left = user.report("get", user.crd_name).parts("items")
    assert not late and [item.deleting for item in left] == ([] if finalizers else [False])


def test_a_resource_is_saved_in_the_older_version_that_it_is_still_stored_in(user):
    applied(user, with_narrow_version(user, "v1", "v2"))
    user.make("ledger", spec={"size": 1, "key": 7})
    user.apply(with_narrow_version(user, "v2", "v1"))
    resource = {"apiVersion": f"{user.group}/v2", "kind": "Thing", "metadata": {"name": "ledger"}}
    user.run("op-uninstall", "-f", "-", "--yes", stdin=json.dumps(resource))
    assert [item["spec"] for item in saved_objects()] == [{"size": 1, "key": 7}]
    assert "has no place for spec.key of ledger" in user.run("op-uninstall", "--restore", *backups(), expect=1).stderr


def test_the_schema_of_a_stored_version_that_is_not_served_may_not_lose_a_field(user):
    applied(user, crd(user.group, fields=("size", "key")))
    user.make("ledger", spec={"size": 1, "key": 7})
    definition = crd(user.group, "v2", "v1", fields=("size", "key"))
    old = definition["spec"]["versions"][1]
    old["served"] = False
    applied(user, definition)
    old["schema"] = crd(user.group)["spec"]["versions"][0]["schema"]
    assert "drops fields of 1 resource (spec.key)" in applied(user, definition, expect=1)


def test_the_fix_for_a_held_resource_keeps_its_claim(user, cluster, database):
    user.claim("data", database)
    user.run("delete", "th", "ledger", "--wait=false")
    later = cluster.now() + 600
    cause = gather(
        cluster, lambda seen: Explanation.of(cluster, "th/ledger", namespace="demo").one(seen, later)
    ).findings
    (fix,) = [finding.fix for finding in cause if finding.code == "FinalizerStuck"]
    user.shell(fix)
    assert not user.report("get", user.crd_name)["items"] and not user.report("get", "pvc/data").owner_uids


def test_a_field_that_becomes_an_embedded_resource_loses_unknown_metadata(user):
    definition, field = crd(user.group), {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["part"] = field
    applied(user, definition)
    user.make("ledger", spec={"part": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "owner": "b"}}})
    field["x-kubernetes-embedded-resource"] = True
    assert "(spec.part.metadata.owner)" in applied(user, definition, expect=1)


def test_an_empty_field_is_in_use(user):
    definition = crd(user.group)
    fields = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    fields["selfSigned"] = {"type": "object"}
    applied(user, definition)
    user.make("ledger", spec={"selfSigned": {}})
    assert "(spec.selfSigned)" in applied(user, crd(user.group), expect=1)


def test_a_null_that_a_default_would_replace_is_in_use(user):
    def with_retention(**schema):
        definition = crd(user.group)
        fields = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
        fields["days"] = {"type": "integer", "default": 7, **schema}
        return definition

    applied(user, with_retention(nullable=True))
    user.make("ledger", spec={"days": None})
    assert "(spec.days)" in applied(user, with_retention(), expect=1)


def test_an_operator_of_manifests_comes_back_with_the_keys_that_it_made(user):
    user.apply(*controller(user.group))
    metadata = {"name": "authority", **owned_by(user.report("get", "deployment/keeper"))}
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": "mine"}})
    user.run("op-uninstall", "-f", "-", "--yes", stdin="\n".join(map(json.dumps, controller(user.group))))
    (saved_operator,) = backups("keeper-backup-*.operator.yml")
    assert "bWluZQ==" in saved_operator.read_text()


def test_a_status_with_no_subresource_is_data(user):
    definition = crd(user.group)
    (version,) = definition["spec"]["versions"]
    del version["subresources"]
    applied(user, definition)
    thing = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "ledger"}}
    user.apply(thing | {"status": {"disk": "a"}})
    done = user.run("op-install", "-f", "-", stdin=json.dumps(thing | {"spec": {"size": 2}}))
    assert not user.report("get", "th", "ledger").get("status")
    restore(user, done)
    assert user.report("get", "th", "ledger")["status"] == {"disk": "a"}
    del version["schema"]["openAPIV3Schema"]["properties"]["status"]
    assert "(status)" in applied(user, definition, expect=1)


def test_a_chart_that_renders_differently_with_its_new_crd_is_not_called_safe(user):
    claim = f'{{{{ if not (.Capabilities.APIVersions.Has "{user.group}/v1") }}}}\n{to_yaml(CLAIM)}{{{{ end }}}}\n'
    user.helm("install", "keeper", user.chart([claim]))
    chart = user.chart([claim], [crd(user.group)], version="2.0.0")
    assert "CannotPreview" in codes(user.report("op-install", chart, "--diff", expect=1))


def test_no_fix_is_printed_for_what_cannot_be_seen(user, cluster, proxy, through, database):
    user.run("delete", "th", "ledger", "--wait=false")
    proxy.fault = lambda request: 403 if request.path.endswith("/persistentvolumeclaims") else None
    later = cluster.now() + 600
    report = gather(through, lambda seen: Explanation.of(through, "th/ledger", namespace="demo").one(seen, later))
    (finding,) = [finding for finding in report.findings if finding.code == "FinalizerStuck"]
    assert "cannot be read" in finding.advice and "patch" not in finding.fix


def test_a_labelled_secret_in_another_namespace_is_saved(user, database):
    def secret(name, namespace):
        metadata = {"name": name, "namespace": namespace, "labels": {"cluster-name": "ledger"}}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}

    for item in (secret("admin", "demo"), secret("app", "default")):
        user.kubectl("create", "-f", "-", stdin=json.dumps(item), check=True)
    user.run(*OPERANDS, "--yes", "--finalizers=skip")
    user.kubectl("delete", "secret", "app", "-n=default", check=True)
    assert saved() == {"ledger", "admin", "app"}


def test_a_resource_is_adopted_and_detached_in_the_version_that_has_all_its_fields(user):
    applied(user, with_narrow_version(user, "v1", "v2"))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}}
    applied(user, owner)
    user.make("ledger", spec={"size": 1, "key": 7})
    narrow = {"apiVersion": f"{user.group}/v2", "kind": "Thing", "metadata": {"name": "ledger"}}
    user.run("op-install", user.chart([narrow]), "--adopt")
    assert {"size": 1, "key": 7} in [item["spec"] for item in saved_objects()]

    patch = {"metadata": owned_by(user.report("get", "cm/owner")), "spec": {"key": 8}}
    user.run("patch", f"things.v1.{user.group}", "ledger", "--type=merge", "-p", json.dumps(patch))
    user.run("op-uninstall", "-f", "-", "--yes", stdin=json.dumps(owner))
    kept = user.report("get", f"things.v1.{user.group}", "ledger")
    assert (kept.owner_uids, kept.at("spec.key")) == (set(), 8)


def test_what_git_has_taken_over_from_a_release_stays(user):
    maps = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in "abc"]
    user.helm("install", "keeper", user.chart([*maps, *controller(user.group)], [crd(user.group)]))
    user.run("label", "cm/a", "kustomize.toolkit.fluxcd.io/name=apps")
    user.run("annotate", "cm/b", "argocd.argoproj.io/tracking-id=apps:/ConfigMap:demo/b")
    user.run("op-install", user.chart([*maps[1:], *controller(user.group)], [crd(user.group)], version="2.0.0"))
    user.run("op-uninstall", "keeper", "--yes")
    assert {item.name for item in user.report("get", "cm").parts("items")} & {*"abc"} == {"a", "b"}


def test_a_key_that_kubectl_would_leave_stays_as_the_preview_says(user):
    def settings(**data):
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}

    user.apply(settings(a="1", key="only here"))
    user.run("replace", "-f", "-", stdin=json.dumps(settings(a="2", key="only here")))
    preview = user.run("op-install", "-f", "-", "--diff", stdin=json.dumps(settings(a="2", b="1")))
    applied(user, settings(a="2", b="1"))
    assert "data.key" not in preview.stdout and user.report("get", "cm/a").text("data.key") == "only here"


def test_an_edit_that_a_server_side_upgrade_or_rollback_would_reset(user):
    def chart(*fields):
        thing = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "ledger"}}
        things = [thing | {"spec": dict.fromkeys(fields, 1)}] if fields else []
        return user.chart([crd(user.group, fields=fields or ("size",)), *things, *controller(user.group)])

    user.helm("install", "keeper", chart())
    user.helm("upgrade", "keeper", chart("size"))
    user.run("patch", "th", "ledger", "--type=merge", "-p", '{"spec": {"size": 7}}')
    user.helm("upgrade", "keeper", chart("size"), expect=1)
    assert not any("rollback" in item["fix"] for item in user.report("op-status", "keeper", expect=3)["findings"])
    user.kubectl("op-install", chart("size", "age"), "--adopt", "-n=demo")
    assert 7 in [item.at("spec.size") for item in (*saved_objects(), user.report("get", "th/ledger"))]


def test_a_second_run_deletes_the_resources_of_an_operator_that_is_gone(user, proxy, through):
    applied(user, crd(user.group))
    user.helm("install", "keeper", user.chart(controller(user.group)))
    user.make("ledger", finalizers=["example.com/drop"])
    asked = {"namespace": "demo", "delete_operands": True, "finalizers": "skip"}
    proxy.fault = lambda request: 403 if request.is_write and request.path.endswith("/ledger") else None
    with pytest.raises(op.Error):
        op.uninstall(through, "keeper", **asked)
    proxy.fault = lambda request: None
    op.uninstall(through, "keeper", **asked)
    assert not user.report("get", user.crd_name)["items"] and len(backups()) == 1


def test_a_volume_that_the_chart_would_set_back_to_delete_stops_the_upgrade(user):
    name, parts = user.claim("data"), controller(user.group)
    volume = user.report("get", "pv", name)
    volume = {key: volume[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {"name": name}}
    user.run("op-install", user.chart([*parts, volume]), "--release=keeper", "--adopt")
    user.run("delete", "pvc/data", "--wait=false")
    parts[-1]["spec"]["template"]["spec"]["containers"][0]["image"] = "busybox:2"
    said = user.run("op-install", user.chart([*parts, volume], version="2.0.0"), "--release=keeper", expect=1).stderr
    assert "[VolumesWouldGo]" in said


def test_a_release_with_a_resource_of_its_own_crd_comes_back(user):
    thing = {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": "own"}}
    parts = [crd(user.group), *controller(user.group)]
    user.helm("install", "keeper", user.chart(parts))
    user.helm("upgrade", "keeper", user.chart([*parts, thing], version="2.0.0"))
    said = user.run(*OPERANDS, "--delete-crds", "--yes", "--wait").stderr
    user.shell(next(line for line in said.splitlines() if "--restore" in line and ".release.yml" in line))
    assert user.report("get", user.crd_name, "own")


def test_a_release_comes_back_although_its_claim_has_been_expanded(user):
    growing = {"metadata": {"name": "growing"}, "provisioner": "example.com/none", "allowVolumeExpansion": True}
    user.apply({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", **growing})
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "growing",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    user.helm("install", "keeper", user.chart([*controller(user.group), claim], [crd(user.group)]))
    user.run("patch", "pvc/data", "--subresource=status", "-p", '{"status": {"phase": "Bound"}}')
    user.run("patch", "pvc/data", "-p", '{"spec": {"resources": {"requests": {"storage": "2Gi"}}}}')
    user.run("patch", "pvc/data", "--subresource=status", "-p", '{"status": {"capacity": {"storage": "2Gi"}}}')
    said = user.run("op-uninstall", "keeper", "--yes", "--wait").stderr
    user.shell(next(line for line in said.splitlines() if "--restore" in line and ".release.yml" in line))
    assert user.report("get", "pvc/data").text("spec.resources.requests.storage") == "2Gi"
    assert user.report("get", "deployment/keeper")


def owning(user, owner, kind="Secret", **content):
    head = {"name": "part", **owned_by(user.report("get", owner))}
    user.apply({"apiVersion": "v1", "kind": kind, "metadata": head, **content})


def as_shown(cluster, *words):
    fix = Finding("Any", Severity.INFO, Ref("Any", ""), "", fix=cluster.origin.kubectl(*words, namespace="demo"))
    return gather(cluster, lambda seen: gated(seen, fix))


POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "one", "labels": {"app": "one"}},
    "spec": {"containers": [{"name": "a", "image": "none"}]},
}


@pytest.mark.parametrize("words", [["pod", "one"], ["pod/one", "--force"], ["pods", "-l", "app=one"]])
def test_a_fix_that_deletes_is_not_given_if_data_goes_along(cluster, user, words):
    user.apply(POD)
    assert as_shown(cluster, "delete", *words).fix.endswith(words[-1])
    owning(user, "pod/one", stringData={"k": "v"})
    shown = as_shown(cluster, "delete", *words)
    assert not shown.fix and "delete Pod one" in shown.advice and "Secret part" in shown.advice


def test_a_restart_is_not_withheld_for_a_lock_or_an_add_ons_resource(cluster, user):
    user.apply(POD, crd(user.group))
    owning(user, "pod/one", "ConfigMap")
    user.make("endpoint", **owned_by(user.report("get", "pod/one")))
    assert as_shown(cluster, "delete", "pod", "one").fix.endswith("delete pod one")


@pytest.mark.parametrize(("limit", "is_saved"), [(0, True), (1, False)])
def test_what_an_old_replica_set_owns_is_saved_before_the_history_is_cut(user, limit, is_saved):
    deployment = controller(user.group)[-1]
    applied(user, deployment)
    live = user.report("get", f"deployment/{deployment['metadata']['name']}")
    for name, marks in (("old", {"deployment.kubernetes.io/revision": "0"}), ("present", {})):
        spec = {key: live["spec"][key] for key in ("selector", "template")} | {"replicas": 0}
        head = {"name": name, "annotations": marks, **owned_by(live)}
        user.apply({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": head, "spec": spec})
    owning(user, "replicaset/old", "ConfigMap", data={"k": "v"})
    applied(user, deployment | {"spec": deployment["spec"] | {"revisionHistoryLimit": limit}})
    assert [item.name for item in saved_objects()] == ["part"] * is_saved


def with_a_mounted_secret(user):
    user.apply(crd(user.group))
    user.make("db")
    owning(user, f"{user.crd_name}/db", stringData={"k": "only here"})
    user.apply(POD | {"spec": POD["spec"] | {"volumes": [{"name": "v", "secret": {"secretName": "part"}}]}})
    (user.folder / "db.json").write_text(json.dumps(user.report("get", user.crd_name, "db")))
    return user.folder / "db.json"


def test_what_stays_has_another_owner_while_its_own_goes(user, proxy, through):
    path, owners = with_a_mounted_secret(user), []

    def look(request):
        if request.method == "DELETE":
            owners.extend(owner.kind for owner in user.report("get", "secret/part").parts("metadata.ownerReferences"))

    proxy.fault = look
    op.uninstall_manifests(through, path, namespace="demo")
    assert owners == ["Namespace"] and not user.report("get", "secret/part").owner_uids
    assert saved() == {"db", "part"}


def test_what_was_to_stay_and_went_all_the_same_is_put_back(user, proxy, through):
    path = with_a_mounted_secret(user)
    data = user.report("get", "secret/part")["data"]
    proxy.fault = lambda request: (request.method == "DELETE" and user.run("delete", "secret/part") and None) or None
    op.uninstall_manifests(through, path, namespace="demo")
    again = user.report("get", "secret/part")
    assert again["data"] == data and not again.owner_uids


def test_a_webhook_may_be_all_that_keeps_a_deleted_namespace(user, cluster):
    volume = user.claim("data")
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": "v"}})
    guard = dead_webhook(user)
    user.apply(guard)
    cluster.request("DELETE", NAMESPACE.path(None, "demo"))
    assert "Retain" not in user.run("op-uninstall", "-f", "-", "--dry-run", stdin=json.dumps(guard)).stderr
    failure = {"type": "NamespaceDeletionContentFailure", "status": "True"}
    status = {"conditions": [failure | {"message": f'failed calling webhook "v.{user.group}"'}]}
    cluster.request("PATCH", NAMESPACE.path(None, "demo") + "/status", body={"status": status})
    said = user.run("op-uninstall", "-f", "-", "--yes", stdin=json.dumps(guard)).stderr
    assert {"key", "demo"} <= saved() and f"delete persistentvolumes {volume}" in said
    assert cluster.get(VOLUME, volume).text("spec.persistentVolumeReclaimPolicy") == "Retain"


def test_a_restore_tells_kinds_of_one_name_apart(user):
    groups, things = [user.group, f"other.{user.group}"], []
    user.apply(*map(crd, groups))
    for index, group in enumerate(groups):
        things.append({"apiVersion": f"{group}/v1", "kind": "Thing", "metadata": {"name": "main"}})
        user.run("wait", f"crd/things.{group}", "--for=condition=Established")
        user.apply(things[-1])
        head = {"name": f"key-{index}", **owned_by(user.report("get", f"things.{group}/main"))}
        user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": head, "stringData": {"k": "v"}})
    done = user.run("op-uninstall", "-f", "-", "--yes", "--timeout=0", stdin=json.dumps(as_list(things)))
    user.run("delete", "secret", "key-0", "key-1")
    restore(user, done)
    for index, group in enumerate(groups):
        assert user.report("get", f"secret/key-{index}").owner_uids == {user.report("get", f"things.{group}/main").uid}


def test_what_is_written_while_the_operator_stops_is_saved(user, proxy, through, database):
    late = []

    def write_late(request):
        if request.is_write and not late:
            late.append(owning(user, f"{user.crd_name}/ledger", stringData={"k": "v"}))

    proxy.fault = write_late
    op.uninstall(through, "keeper", namespace="demo", delete_operands=True, finalizers="skip")
    assert saved() == {"ledger", "part"}


def test_a_dump_never_takes_the_place_of_a_backup(user, database):
    user.run(
        "op-uninstall", "-f", "-", "--yes", "--finalizers=skip", "--backup=before.yaml", stdin=json.dumps(database)
    )
    before = (user.folder / "before.yaml").read_text()
    assert "is not a dump" in user.run("op-status", "--dump", "before.yaml", expect=1).stderr
    assert (user.folder / "before.yaml").read_text() == before


@pytest.mark.parametrize(("instances", "policy"), [(1, "Retain"), (3, "Delete")])
def test_a_restore_frees_no_volume_that_it_puts_at_risk_itself(user, cluster, instances, policy):
    user.apply(crd(user.group, fields=("instances",)))
    user.make("shop", spec={"instances": 2})
    volume = user.claim("shop-1")
    claim, thing = (user.report("get", *words) for words in (("pvc", "shop-1"), (user.crd_name, "shop")))
    retained = {"persistentVolumeReclaimPolicy": "Retain", "claimRef": {**Ref.to(claim).to_dict(), "uid": claim.uid}}
    marks = {"annotations": {"kubectl-op/reclaim-policy": "Delete"}}
    user.run("patch", "pv", volume, "-p", json.dumps({"metadata": marks, "spec": retained}))
    for name in (f"pv/{volume}", "pvc/shop-1"):
        user.run("patch", name, "--subresource=status", "-p", json.dumps({"status": {"phase": "Bound"}}))
    earlier = [restorable(claim), restorable(thing) | {"spec": {"instances": instances}}]
    (user.folder / "backup.yaml").write_text("\n---\n".join(map(json.dumps, earlier)))
    user.run("op-uninstall", "--restore", "backup.yaml", "--yes")
    assert cluster.get(VOLUME, volume).text("spec.persistentVolumeReclaimPolicy") == policy
