"""Promises of the manual that no other test holds us to."""

import json
import os
import ssl
import sys
import tempfile
from types import SimpleNamespace

import pytest

from kubectl_plugins import Cancelled, Error, NotFound, Refused, State, export, load_dump, save_dump
from kubectl_plugins.actions.restore.plan import plan_restore
from kubectl_plugins.actions.rollback.action import diff_rollback
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.recording import Sighting
from kubectl_plugins.cluster.restorable import as_backup
from kubectl_plugins.cluster.tls import cluster_context
from kubectl_plugins.commands.status import op_status
from kubectl_plugins.dev.check import procedures
from kubectl_plugins.dev.check.cases import Case, Check, Procedure
from kubectl_plugins.dev.check.result import Coverage
from kubectl_plugins.engines.kudo.packages.sources import PackageSources, Wanted
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.operators.churn import History, findings_on
from kubectl_plugins.health.operators.log_entries import LoggedError
from kubectl_plugins.health.resources.reported import reported_errors
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.support.files import parse_documents
from kubectl_plugins.terminal.text import paint
from tests.support import write_paths as paths
from tests.support.groups import NARROWED, ROLE, deletions, find, state, variant
from tests.support.kudo import files_of, tgz
from tests.support.objects import definition, discoverable, make
from tests.support.programs import ROOT
from tests.support.random_clusters import FOREIGN
from tests.support.recordings import World
from tests.support.transcripts import Terminal
from tests.unit import test_gate_table as gate
from tests.unit.test_gitops import scaled_to_zero


def test_the_exporter_may_change_nothing_and_may_list_every_resource():
    documents = parse_documents((ROOT / "examples/monitoring/rbac.yaml").read_text(), "rbac.yaml")
    rules = [rule for document in documents for rule in document.get("rules", ())]
    allowed = {(resource, verb) for rule in rules for resource in rule["resources"] for verb in rule["verbs"]}
    assert {pair for pair in allowed if pair[1] not in ("get", "list", "watch")} == {("subjectaccessreviews", "create")}
    assert {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]} in rules


def test_metrics_are_served_on_loopback_unless_a_host_is_given():
    (option,) = (param for param in op_status.params if "--serve-metrics" in param.opts)
    assert option.type.convert("9797", option, None) == ("127.0.0.1", 9797)


@pytest.mark.parametrize(("no_color", "is_painted"), [("", True), ("1", False)])
def test_a_terminal_gets_no_colour_under_no_color(monkeypatch, no_color, is_painted):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    with Terminal(80) as terminal:
        assert ("\x1b" in paint("failed", "red", terminal.stream)) == is_painted


def test_a_dump_keeps_only_the_names_in_a_resources_spec_and_all_of_its_status(tmp_path):
    dump = json.loads((ROOT / "tests/data/dumps/available-but-not-reconciled.json").read_text())
    widget = dump["items"][-1]
    widget["spec"] = {"password": "hunter2", "secretName": "login", "replicas": 3}
    (tmp_path / "in.json").write_text(json.dumps(dump))
    save_dump(load_dump(tmp_path / "in.json"), tmp_path / "out.json", "widget-operator", namespace="ops")
    (saved,) = (item for item in json.loads((tmp_path / "out.json").read_text())["items"] if item["kind"] == "Widget")
    assert (saved["spec"], saved["status"]) == ({"secretName": "login", "replicas": 3}, widget["status"])


def test_the_librarys_refusals_are_errors():
    assert all(issubclass(each, Error) for each in (Refused, NotFound, Cancelled))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no file in memory")
def test_a_client_key_is_loaded_from_memory(monkeypatch):
    loaded = []
    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", lambda _, path, **__: loaded.append(os.path.realpath(path)))
    cluster_context(Obj({"insecure-skip-tls-verify": True}), b"made-up")
    assert [path.partition(":")[0] for path in loaded] == ["/memfd"]


def test_a_kudo_archive_is_read_with_no_place_to_unpack_it(tmp_path, monkeypatch):
    (tmp_path / "shop.tgz").write_bytes(tgz(files_of("shop")))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    monkeypatch.chdir(tmp_path)
    (package,) = PackageSources(None, float("inf")).resolve("./shop.tgz", Wanted())
    assert package.spec["templates"] and os.listdir(tmp_path) == ["shop.tgz"]


@pytest.mark.parametrize(
    ("cause", "counts"),
    [("the object has been modified; please apply your changes to the latest version", False), ("it is locked", True)],
)
def test_update_conflicts_never_count(cause, counts):
    text, now = f'Operation cannot be fulfilled on secrets "main-key": {cause}', 1.6e9
    errors = [LoggedError(now - age, text, text, (), True) for age in (30, 20, 10)]
    waiting = Judged(FOREIGN, make(FOREIGN, "main", "demo"), Verdict(State.PROGRESSING, ""))
    assert any(reported_errors(Assessment(World([]), now), [waiting], (), errors, 0)) == counts


@pytest.mark.parametrize(
    ("values", "writers", "code"), [(30, 1, "HotLoop"), (2, 1, "FieldFight"), (2, 2, "FieldFight")]
)
def test_a_field_that_never_settles_is_named_without_its_value(values, writers, code):
    item = make(kinds.CONFIG_MAP, "first", "shop")
    history = History([item.uid])
    for second in range(30):
        metadata = item["metadata"] | {"managedFields": [{"manager": f"writer{second % writers}"}]}
        history.add(Sighting(second, Obj(item, metadata=metadata, data={"at": f"plum{second % values}"})))
    (finding,) = findings_on(history.churn(0, 30), ())
    assert (finding.code, "data.at" in finding.message, "plum" in repr(finding)) == (code, True, False)


def test_an_export_with_a_literal_credential_needs_show_secrets():
    world = scaled_to_zero("release")
    world.by_kind[HELM_RELEASE.group, HELM_RELEASE.name][0]["spec"]["values"] = {"password": "hunter2"}
    with pytest.raises(Refused, match=r"literal credential in spec\.values\.password"):
        export(world, "widget")
    assert export(world, "widget", show_secrets=True).objects[-1].at("spec.values") == {"password": "hunter2"}


@pytest.mark.parametrize("owner", ["kustomization", "release", "application"])
def test_a_rollback_under_a_gitops_owner_is_refused(owner):
    with pytest.raises(Refused, match="would undo a rollback") as refusal:
        diff_rollback(scaled_to_zero(owner), "widget", "demo", None)
    assert refusal.value.findings[0].advice.startswith("Revert the change in ")


@pytest.mark.parametrize(
    ("make_path", "instead"),
    [(paths.olm_uninstall, "op-uninstall"), (paths.olm_v1_uninstall, "SelfCertified"), (paths.kudo_uninstall, "-p")],
)
def test_a_rollback_is_refused_by_an_engine_that_has_none(make_path, instead):
    with pytest.raises(Refused, match="cannot roll keeper back") as refusal:
        diff_rollback(discoverable(World(gate.Case(make_path).cluster.objects)), paths.NAME, paths.HOME, None)
    assert instead in refusal.value.findings[0].advice


@pytest.mark.parametrize("kind", ["Role", "RoleBinding"])
def test_no_resource_is_deleted_while_a_namespaces_rbac_is_out_of_sight(kind):
    case = gate.Case(paths.helm_uninstall)
    case.cluster.add(make(paths.OWN, "main", paths.HOME))
    case.cluster.hidden[kind] = Gap.FORBIDDEN
    assert f"{kind}s cannot all be listed" in case.refusal().message


@pytest.mark.parametrize(("kind", "place"), [("ClusterRoleBinding", None), ("RoleBinding", "default")])
def test_a_repair_leaves_a_role_that_another_binding_uses(kind, place):
    binding = find(state(NARROWED), "ClusterRoleBinding", ROLE)
    theirs = variant(binding, {"kind": kind}, name="theirs", namespace=place, labels=None, ownerReferences=None)
    assert ("ClusterRole", "") in deletions(state(NARROWED))
    assert ("ClusterRole", "") not in deletions([*state(NARROWED), theirs])


def test_a_snapshot_stays_until_its_flag_is_given():
    kind, case = (
        kinds.Kind("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "volumesnapshots"),
        gate.Case(paths.operands),
    )
    case.cluster.add(definition(kind))
    snapshot = case.owned(kind)
    assert snapshot.uid in case.run(force=True).live
    assert snapshot.uid not in case.run(delete_volumes=True).live


@pytest.mark.parametrize("kind", [kinds.SECRET, kinds.CONFIG_MAP], ids=lambda kind: kind.name)
def test_what_names_a_resource_in_a_label_is_saved_before_its_finalizer_runs(kind):
    case = gate.Case(paths.operands)
    case.path.deletes["metadata"]["finalizers"] = ["tidy"]
    named, other = (make(kind, name, case.place, metadata={"labels": {"of": name}}) for name in ("main", "other"))
    case.cluster.add(named, other)
    assert gate.saved(case.run(finalizers="run")) & {named.uid, other.uid} == {named.uid}


@pytest.mark.parametrize(
    ("name", "generation", "is_saved"),
    [("Part", 1, False), ("Part", 2, True), ("PartBackup", 1, True), ("PartSnapshot", 1, True)],
)
def test_what_a_controller_makes_again_is_saved_only_if_it_has_changed_or_is_a_backup(name, generation, is_saved):
    kind, case = kinds.Kind("parts.example.org/v1", name, f"{name.lower()}s"), gate.Case(paths.operands)
    case.cluster.add(definition(kind))
    case.path.deletes["metadata"]["managedFields"] = [{"manager": "keeper", "fieldsV1": {"f:status": {}}}]
    written = {"manager": "keeper", "fieldsV1": {"f:spec": {}, "f:metadata": {"f:ownerReferences": {}}}}
    child = case.owned(kind, metadata={"managedFields": [written], "generation": generation})
    child["metadata"]["ownerReferences"][0]["controller"] = True
    outcome = case.run()
    assert (child.uid in outcome.live, child.uid in gate.saved(outcome)) == (False, is_saved)


@pytest.mark.parametrize("kind", [kinds.DEPLOYMENT, kinds.SERVICE], ids=lambda kind: kind.name)
def test_a_workload_or_a_service_is_saved_only_if_it_goes_with_its_namespace(kind):
    case = gate.Case(paths.olm_v1_uninstall)
    owned, bystander = case.owned(kind), case.cluster.add(make(kind, "theirs", case.owned(kinds.NAMESPACE).name))
    outcome, both = case.run(force=True), {owned.uid, bystander.uid}
    assert (both & outcome.live.keys(), both & gate.saved(outcome)) == (set(), {bystander.uid})


def test_an_accounts_token_is_not_saved():
    data = {"token": "b2xk", "added": "a2VwdA=="}
    (saved,) = as_backup([make(kinds.SECRET, "token", "ops", type="kubernetes.io/service-account-token", data=data)])
    assert saved["data"] == {"added": "a2VwdA=="}


def test_a_restore_is_refused_if_a_claim_of_that_name_has_another_volume():
    saved, live = (make(kinds.VOLUME_CLAIM, "data", "ops", spec={"volumeName": name}) for name in ("old", "new"))
    with pytest.raises(Error, match="claim data exists, and is not bound to volume old"):
        plan_restore(discoverable(World([live])), [saved])


def test_a_restore_with_no_crd_is_refused_if_the_clusters_would_prune_a_field():
    saved = make(FOREIGN, "main", "ops", spec={"size": 1, "age": 3})
    with pytest.raises(Error, match=r"has no place for spec\.age of main"):
        plan_restore(discoverable(World([definition(FOREIGN, ["size"])])), [saved])


@pytest.mark.parametrize("refuser", ["server", "operator", None])
def test_an_edit_that_changes_no_child_is_a_bug_unless_it_was_refused(monkeypatch, refuser):
    class Deaf:
        """The trial of an operator that makes its child once, and never updates it."""

        refusal, activity = "", SimpleNamespace(is_awaited=False, written=())

        def __init__(self, _lab, _case, resource):
            self.resource = resource
            children, self.said = {"ConfigMap a": Obj(kind="ConfigMap", data=resource["spec"])}, set()
            self.state, self.errors = lambda: children, lambda: self.said
            self.spec, self.symptoms = lambda: {"size": "2"}, lambda *_: ()

        def edit(self, _edited):
            self.refusal = "size is immutable" if refuser == "server" else ""
            self.said = {"size cannot be changed"} if refuser == "operator" else set()

    monkeypatch.setattr(procedures, "Trial", Deaf)
    case = Case(Procedure.EDIT, Obj(spec={"size": "1"}), edited=Obj(spec={"size": "2"}))
    run = procedures.CaseRun(None, case, procedures.Usual(), 0, careful=False)
    list(run.steps())
    assert [symptom.check for symptom in run.outcome.symptoms] == ([] if refuser else [Check.EDIT])


def test_each_field_is_covered_refused_or_not_covered():
    coverage = Coverage("Thing", planned={"a", "b", "c"}, covered={"a"}, refused={"a", "b"}).to_dict()
    assert [coverage[key] for key in ("covered", "refused", "notCovered")] == [["a"], ["b"], ["c"]]
