"""No uninstall loses data, whatever others do meanwhile."""

import contextlib
import itertools
import json
import os
import random
import subprocess
import threading

import pytest

from kubectl_plugins import Error, list_operators, uninstall, wait
from kubectl_plugins.cluster.backups import Backup
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, SECRET
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.olm.api.kinds import CSV, INSTALL_PLAN, SUBSCRIPTION
from kubectl_plugins.engines.olm.uninstall.plan import plan_uninstall
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.support.errors import ApiError
from kubectl_plugins.support.files import read_documents
from tests.support.backups import backups
from tests.support.olm import WIDGET, edited, widget, world
from tests.support.programs import ROOT, Kubectl
from tests.support.proxy import DROP, LOSE_ANSWER, SOAK_RUNS
from tests.support.recordings import final_state, load
from tests.support.replay import eventually, put
from tests.support.stages import codes, result_of

STRINGS = json.loads((ROOT / "tests/data/strings.json").read_text())
HEALTHY = final_state(load("install-succeeds"))
CSV_NAME = "widget.v1.0.0"


@pytest.fixture(autouse=True)
def _backups_go_to_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(path):
    return {Obj(each).name: Obj(each) for each in read_documents(path)}


def before_each(proxy, method, plural, action, times=1):
    turns = itertools.count()

    def fault(request):
        if request.method == method and f"/{plural}/" in request.path and next(turns) < times:
            action()

    proxy.fault = fault


def edit(cluster, patch, name="a"):
    return lambda: cluster.request("PATCH", WIDGET.path("demo", name), body=patch() if callable(patch) else patch)


def remove_all(cluster, **options):
    return uninstall(cluster, "widget", namespace="demo", delete_operands=True, timeout=30, **options)


def test_backups_made_at_once_never_share_a_file(tmp_path):
    def save(index):
        backup = Backup.new(tmp_path, "widget")
        backup.save([Obj(apiVersion="v1", kind="Thing", metadata={"name": f"n{index}"})])
        return backup.path

    assert [list(saved(path)) for path in in_parallel(save, range(40))] == [[f"n{index}"] for index in range(40)]


def test_two_uninstalls_at_once_each_keep_their_backup(stage, proxy, cluster, tmp_path):
    namespaces = ("demo", "other")
    group = next(item.name for item in HEALTHY if (item.kind, item.namespace) == ("OperatorGroup", "demo"))
    for namespace in namespaces:
        targets = {side: {key: [namespace]} for side, key in (("spec", "targetNamespaces"), ("status", "namespaces"))}
        objects = edited(HEALTHY, "OperatorGroup", group, targets)
        objects = edited(objects, CSV.name, CSV_NAME, {"metadata": {"annotations": {"olm.targetNamespaces": "demo"}}})
        stage.settle(json.loads(json.dumps(objects).replace('"demo"', f'"{namespace}"')))
        widget(cluster, namespace, f"of-{namespace}")
    kubectl = Kubectl(proxy.kubeconfig(tmp_path))
    both = [kubectl.start("op-uninstall", "widget", "-n", each, "--yes", "--delete-operands") for each in namespaces]
    for process in both:
        result_of(process, 0)
    names = {path.name.partition("-backup-")[0]: list(saved(path)) for path in backups()}
    assert names == {"widget-demo": ["of-demo"], "widget-other": ["of-other"]}


def test_an_edit_just_before_the_delete_is_saved(stage, proxy, through, cluster):
    stage.settle(HEALTHY)
    widget(cluster, "demo", "a")
    before_each(proxy, "DELETE", "widgets", edit(cluster, {"spec": {"size": 99}}))
    backup = remove_all(through).backup
    assert (saved(backup)["a"].at("spec.size"), backup.name.startswith("widget-demo-backup-")) == (99, True)
    assert cluster.fetch(Query(WIDGET)).absent


def test_a_status_that_never_rests_neither_blocks_it_nor_hides_an_edit(stage, proxy, through, cluster):
    stage.settle(HEALTHY)
    widget(cluster, "demo", "a")
    turns = itertools.count()

    def status_and_at_last_an_edit():
        return {"status": {"turn": (turn := next(turns))}} | ({"spec": {"size": 99}} if turn == 8 else {})

    before_each(proxy, "DELETE", "widgets", edit(cluster, status_and_at_last_an_edit), times=100)
    assert saved(remove_all(through).backup)["a"].at("spec.size") == 99
    assert cluster.fetch(Query(WIDGET)).absent


def test_a_resource_that_keeps_being_edited_stays_with_its_operator(stage, proxy, through, cluster):
    stage.settle(HEALTHY)
    widget(cluster, "demo", "a")
    sizes = itertools.count(10)
    before_each(proxy, "DELETE", "widgets", edit(cluster, lambda: {"spec": {"size": next(sizes)}}), times=100)
    with pytest.raises(Error, match="keeps being edited"):
        remove_all(through)
    assert cluster.get(WIDGET, "a", "demo") and cluster.get(SUBSCRIPTION, "widget", "demo")


def test_a_resource_that_is_made_meanwhile_goes_before_the_operator(stage, proxy, through, cluster):
    stage.settle(HEALTHY)
    widget(cluster, "demo", "a")
    before_each(proxy, "DELETE", "widgets", lambda: widget(cluster, "demo", "late"))
    change = remove_all(through)
    assert cluster.fetch(Query(WIDGET)).absent and set(saved(change.backup)) == {"a", "late"}
    assert [write.result.name for write in change.writes][:3] == ["a", "late", "widget"]


def test_an_edit_of_a_crd_is_saved_too(stage, proxy, through, cluster):
    stage.settle(HEALTHY)
    patch = {"spec": {"names": {"shortNames": ["wd"]}}}
    before_each(
        proxy, "DELETE", CRD.plural, lambda: cluster.request("PATCH", CRD.path(name=WIDGET.resource), body=patch)
    )
    assert saved(remove_all(through, delete_crds=True).backup)[WIDGET.resource].at("spec.names.shortNames") == ["wd"]


def any_json(chance, depth, alphabet):
    def text():
        tricky = [
            *STRINGS[:8],
            "",
            "null",
            "~",
            "<<",
            "yes",
            "1:30",
            "a: b",
            "x\n---\ny\n",
            " a ",
            "2026-01-02",
            "=",
            "é😀",
        ]
        return chance.choice([chance.choice(tricky), "".join(chance.choices(alphabet, k=chance.choice((1, 3, 9))))])

    if depth and chance.random() < 0.7:
        values = [any_json(chance, depth - 1, alphabet) for _ in range(chance.randrange(5))]
        return values if chance.random() < 0.3 else {text(): value for value in values}
    return chance.choice([text(), text(), None, True, False, chance.getrandbits(63), -1, chance.random(), 1.5e-30])


@pytest.mark.parametrize("with_crds", [False, True])
@pytest.mark.parametrize("printable", [True, False])
def test_any_json_comes_back_through_the_printed_command(stage, kubectl, cluster, printable, with_crds):
    stage.settle(HEALTHY)
    chance, odd = random.Random(with_crds), "\0\x1b\x7f\x85\xa0\u2028\u202e\ufeff\ufffe\U0010ffff"
    alphabet = "0123456789xXoObeE_.+-:#'\"\\ \t\r\n{}[],&*!|>%@`" + odd * (not printable)
    specs = {f"w{index}": {"any": any_json(chance, 4, alphabet)} for index in range(60)}
    specs["known"] = {each: each for each in (STRINGS[:8] if printable else [*STRINGS, "k" * 2000])}
    widget(cluster, "demo", "first")
    for name, spec in specs.items():
        put(
            cluster,
            {
                "apiVersion": WIDGET.api_version,
                "kind": "Widget",
                "metadata": {"name": name, "namespace": "demo"},
                "spec": spec,
            },
        )
    before = {each.name: each["spec"] for each in cluster.fetch(Query(WIDGET))}
    said = kubectl(
        "op-uninstall", "widget", "-n=demo", "--yes", "--delete-operands", *["--delete-crds"] * with_crds
    ).stderr
    eventually(lambda: not cluster.fetch(Query(WIDGET)) and bool(cluster.get(CRD, WIDGET.resource)) != with_crds)
    command = said.partition("To restore:\n")[2].splitlines()[0]
    subprocess.run(command, shell=True, env=kubectl.environment | {"HOME": os.getcwd()}, check=True)
    assert {each.name: each["spec"] for each in cluster.fetch(Query(WIDGET))} == before


def test_what_a_default_uninstall_would_harm_is_named_and_saved(stage, kubectl, cluster):
    webhook = {"type": "ConversionWebhook", "conversionCRDs": [WIDGET.resource], "generateName": "c"}
    webhook |= {"admissionReviewVersions": ["v1"], "sideEffects": "None"}
    stage.settle(edited(HEALTHY, CSV.name, CSV_NAME, {"spec": {"webhookdefinitions": [webhook]}}))
    widget(cluster, "demo", "a", finalizers=["example.com/tidy"])
    owner = {
        "apiVersion": CSV.api_version,
        "kind": CSV.name,
        "name": CSV_NAME,
        "uid": cluster.get(CSV, CSV_NAME, "demo").uid,
    }
    for kind in (CONFIG_MAP, SECRET):
        metadata = {"name": f"its-{kind.plural}", "namespace": "demo", "ownerReferences": [owner]}
        put(cluster, {"apiVersion": "v1", "kind": kind.name, "metadata": metadata, "data": {"k": "ZWRpdGVk"}})
    done = kubectl("op-uninstall", "widget", "-n=demo", "--yes", "-o=json")
    report = json.loads(done.stdout)
    assert sorted(codes(report)) == ["ConversionTurnedOff", "FinalizersLeft"]
    assert set(saved(report["backup"])) == {"a", "its-configmaps", "its-secrets"}
    assert not cluster.get(WIDGET, "a", "demo").deleting


def test_a_subscriptions_settings_are_saved(stage, through):
    config = {"env": [{"name": "REGION", "value": "only here"}]}
    stage.settle(edited(HEALTHY, SUBSCRIPTION.name, "widget", {"spec": {"config": config}}))
    change = uninstall(through, "widget", namespace="demo")
    assert saved(change.backup)["widget"].at("spec.config") == config
    assert "only here" in backups("*.operator.yml")[0].read_text()


def test_a_cluster_extension_that_owns_the_crd_keeps_it():
    labels = {"olm.operatorframework.io/owner-kind": EXTENSION.name, "olm.operatorframework.io/owner-name": "other"}
    extension = Obj(apiVersion=EXTENSION.api_version, kind=EXTENSION.name, metadata={"name": "other", "uid": "1"})
    objects = [*edited(HEALTHY, CRD.name, WIDGET.resource, {"metadata": {"labels": labels}}), extension]
    with pytest.raises(Refused, match=r"other in .* also owns widgets"):
        plan_uninstall(world(objects), UninstallOptions(name="widget", namespace="demo", delete_crds=True))


def test_a_csv_that_comes_after_the_uninstall_goes_too(stage, cluster, through):
    stage.settle([item for item in HEALTHY if item.kind not in (CSV.name, INSTALL_PLAN.name)])
    change = uninstall(through, "widget", namespace="demo")
    late = [
        apply_merge_patch(item, {"metadata": {"finalizers": None}})
        for item in HEALTHY
        if (item.kind, item.name) == (CSV.name, CSV_NAME)
    ]
    report = wait(through, change, timeout=30, on_progress=lambda _: late and put(cluster, late.pop()))
    assert (report.state, late, list_operators(through, namespace="demo")) == ("Ready", [], [])


def test_a_refusal_is_a_removal_report(stage, kubectl):
    stage.settle(final_state(load("install-with-dependency")))
    assert json.loads(kubectl("op-uninstall", "cog", "-n=demo", "--yes", "-o=json").stdout)["kind"] == "RemovalReport"


@pytest.mark.parametrize("seed", range(SOAK_RUNS // 2))
def test_soak_of_uninstalls_that_race_with_edits(stage, proxy, through, cluster, tmp_path, seed):
    stage.settle(HEALTHY)
    chance, lock = random.Random(seed), threading.Lock()
    latest = {name: widget(cluster, "demo", name)["spec"] for name in "abcd"}
    rate = chance.choice((0.1, 0.3, 0.5))

    def meddle(request):
        with lock, contextlib.suppress(ApiError):
            if request.is_write and chance.random() < rate:
                name, number = chance.choice([*latest, f"new{len(latest)}"]), chance.getrandbits(30)
                patch = chance.choice([{"spec": {"size": number}}, {"status": {"seen": number}}])
                latest[name] = (edit(cluster, patch, name)() if name in latest else widget(cluster, "demo", name))[
                    "spec"
                ]
            return (
                chance.choice((DROP, LOSE_ANSWER, 429, 500))
                if not request.is_watch and chance.random() < 0.04
                else None
            )
        return None

    proxy.fault = meddle
    with contextlib.suppress(Error):  # giving up is allowed
        remove_all(through, backup=tmp_path / "saved.yaml")
    with lock:
        proxy.fault = lambda request: 500
        kept = saved(tmp_path / "saved.yaml") if (tmp_path / "saved.yaml").exists() else {}
        kept |= {each.name: each for each in cluster.fetch(Query(WIDGET))}
        assert {name: each["spec"] for name, each in kept.items()} == latest
