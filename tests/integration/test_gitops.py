"""Writes to what Flux manages. KUBECTL_OP_TEST_FLUX_CRDS may name a folder with its real CRDs."""

import json
import os

import pytest

from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE, KUSTOMIZATION, SOURCES
from kubectl_plugins.cluster.kinds import CONFIG_MAP, NAMESPACE
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.terminal.output import as_list
from tests.support.backups import saved_objects
from tests.support.charts import HelmUser, controller, crd, write_chart
from tests.support.gitops import flux_labels, git_repository, helm_release, helm_repository, kustomization
from tests.support.kudo import serving
from tests.support.objects import definition, make
from tests.support.stages import codes
from tests.support.sweeper import Sweeper


@pytest.fixture
def user(control_plane, cluster, tmp_path, request):
    request.addfinalizer(Sweeper(control_plane).sweep)
    for name in ("demo", "flux-system"):
        cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": name}})
    someone = HelmUser(control_plane.kubeconfig, "demo", tmp_path)
    if folder := os.environ.get("KUBECTL_OP_TEST_FLUX_CRDS"):
        someone.run("op-install", "-f", folder)
        return someone
    crds = [as_manifest(definition(kind)) for kind in (HELM_RELEASE, KUSTOMIZATION, *SOURCES.values())]
    for item in crds:
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        item["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    someone.run("op-install", "-f", "-", stdin=json.dumps(as_list(crds)))
    return someone


def as_manifest(item):
    return item | {"metadata": {key: value for key, value in item["metadata"].items() if key != "uid"}}


def create(user, *objects):
    user.kubectl("create", "-f", "-", stdin=json.dumps(as_list(map(as_manifest, objects))), check=True)


def test_a_release_whose_record_flux_keeps_is_never_installed_over(user):
    chart = user.chart([crd(user.group), *controller(user.group)])
    user.run("op-install", chart)
    user.run("label", "deployment/keeper", *map("=".join, flux_labels(HELM_RELEASE, "keeper").items()))
    assert codes(user.report("op-install", chart))[-1] == "ManagedElsewhere"
    record = user.report("get", "secret/sh.helm.release.v1.keeper.v1")
    user.run("delete", "secret", record.name)
    for flags in ([], ["--adopt"]):
        assert codes(user.report("op-install", chart, *flags, expect=1)) == ["ReleaseRecordNotFound"]

    create(
        user,
        helm_release("keeper", "demo"),
        record | {"metadata": {"name": record.name, "namespace": "flux-system", "labels": record.labels}},
    )
    for words in (("op-install", chart), ("op-uninstall", "keeper", "--yes")):
        (finding,) = user.report(*words, expect=1)["findings"]
        assert (finding["code"], "--force" in finding["advice"]) == ("OwnerWouldUndo", False)
        user.run(*words, "--force", expect=1)


def test_a_release_that_flux_keeps_in_its_own_namespace_can_be_paused(user):
    user.run("op-install", user.chart([crd(user.group), *controller(user.group)]))
    user.run("label", "deployment/keeper", *map("=".join, flux_labels(HELM_RELEASE, "keeper").items()))
    release = helm_release("keeper", "demo", storageNamespace="demo")
    release["status"]["storageNamespace"] = "demo"
    create(user, release)
    (finding,) = user.report("op-uninstall", "keeper", "--yes", expect=1)["findings"]
    user.shell(finding["fix"])
    assert "OwnerSuspended" in codes(user.report("op-status", "keeper", expect=4))
    assert user.report("get", "deployment/keeper").number("metadata.generation") == 1


def test_manifests_of_a_kustomization_take_force(user):
    (user.folder / "in.json").write_text(json.dumps(as_list(controller(user.group, replicas=2))))
    user.apply(*controller(user.group))
    user.run("label", "deployment/keeper", *map("=".join, flux_labels(KUSTOMIZATION, "operators").items()))
    owner = kustomization(user.report("get", "deployment/keeper"))
    create(user, owner, git_repository())
    patch = ("patch", KUSTOMIZATION.resource, owner.name, "--subresource=status", "--type=merge", "-n", owner.namespace)
    user.kubectl(*patch, "-p", json.dumps({"status": owner["status"]}), check=True)
    for command in (("op-install",), ("op-uninstall", "--yes")):
        assert "path ./operators" in user.run(*command, "-f", "in.json", expect=1).stderr
        assert "will undo this" in user.run(*command, "-f", "in.json", "--force").stderr


def test_a_changed_helm_release_is_previewed_with_its_chart(user, tmp_path):
    data = "{size: '{{ .Values.size }}', url: '{{ .Values.url }}'}"
    settings = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {data}\n"
    values = {"size": 1, "url": "none"}
    marks = json.dumps(flux_labels(HELM_RELEASE, "keeper"))
    as_flux_stores_it = settings.replace("{name: a}", f"{{name: a, labels: {marks}}}")
    user.helm("install", "keeper", user.chart([as_flux_stores_it], crds=[crd(user.group)], values=values))
    chart = user.chart([settings], crds=[crd(user.group, fields=("size", "colour"))], values=values)
    user.helm("package", chart, "-d", "repo")
    user.helm("repo", "index", "repo")
    user.kubectl("create", "secret", "generic", "values", "-n=flux-system", "--from-literal=values.yaml=url: hunter2")
    release = helm_release(
        "keeper", "demo", storageNamespace="demo", values={"size": 2}, valuesFrom=[{"kind": "Secret", "name": "values"}]
    )
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url))
        done = user.kubectl("op-install", "-f", "-", "--diff", stdin=json.dumps(as_manifest(release)))
    assert (done.returncode, 'data.size: "1" → "2"' in done.stdout, "hunter2" in done.stdout) == (0, True, False), done
    assert "CreateReplace" in done.stdout and "metadata.labels" not in done.stdout
    assert user.kubectl("op-install", "-f", "-", "--diff", stdin=json.dumps(as_manifest(release))).returncode == 1


@pytest.mark.parametrize(
    "change",
    [
        {"releaseName": "other"},
        {"targetNamespace": "flux-system"},
        {"storageNamespace": "flux-system"},
        {"chart": {"spec": {"chart": "other", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_helm_release_that_flux_would_uninstall_first_loses_data(user, change):
    user.helm("install", "keeper", user.chart([crd(user.group), *controller(user.group)]))
    user.make("ledger")
    release = helm_release("keeper", "demo", storageNamespace="demo")
    release["metadata"]["labels"] = {}
    create(user, release)
    changed = json.dumps(as_manifest(release | {"spec": release["spec"] | change}))
    preview = user.kubectl("op-install", "-f", "-", "--diff", stdin=changed)
    assert preview.returncode == 3 and "[ReleaseReplaced]" in preview.stdout, preview
    done = user.kubectl("op-install", "-f", "-", stdin=changed)
    assert done.returncode == 1 and "[CustomResourcesRemain]" in done.stderr, done


CLAIM = """{{ if .Values.disk }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
{{ end }}
"""


@pytest.mark.parametrize("path", ["adoption", "values", "restore"])
def test_a_claim_that_flux_would_drop_stops_every_write_that_sets_it_off(user, tmp_path, path):
    chart = user.chart([CLAIM], values={"disk": True})
    user.helm("install", "keeper", chart)
    user.helm("package", chart, "-d", "repo")
    user.helm("repo", "index", "repo")
    reads = [{"kind": "ConfigMap", "name": "values"}]
    release = helm_release("keeper", "demo", storageNamespace="demo", valuesFrom=reads)
    release["metadata"]["labels"] = {}
    values = make(CONFIG_MAP, "values", "flux-system", data={"values.yaml": "disk: false"})
    written = release if path == "adoption" else values
    (file := user.folder / "in.yaml").write_text(json.dumps(as_manifest(written)))
    words = ("op-uninstall", "--restore", str(file)) if path == "restore" else ("op-install", "-f", str(file))
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url), *([values] if path == "adoption" else [release, values | {"data": {}}]))
        done = user.kubectl(*words)
        assert done.returncode == 1 and "[VolumesWouldGo]" in done.stderr, done
        user.kubectl(*words, "--delete-volumes", check=True)


@pytest.mark.parametrize(("paused", "is_dropped"), [("release", True), ("release", False), ("source", True)])
def test_flux_is_not_resumed_if_it_would_drop_a_claim_that_was_added_by_hand(user, paused, is_dropped):
    chart = user.chart([CLAIM, *controller(user.group)], values={"disk": not is_dropped})
    user.helm("install", "keeper", chart)
    user.helm("upgrade", "keeper", chart, "--set=disk=true")
    objects = {"source": helm_repository(), "release": helm_release("keeper", "demo", storageNamespace="demo")}
    objects[paused]["spec"]["suspend"] = True
    create(user, *objects.values())
    status = {"lastAttemptedConfigDigest": "a", "history": [{"version": 1, "configDigest": "a"}]}
    words = (f"{HELM_RELEASE.resource}/keeper", "-n=flux-system")
    user.kubectl(
        "patch", *words, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}), check=True
    )
    findings = json.loads(user.kubectl("op-status", *words, "-o=json").stdout)["findings"]
    (suspended,) = (finding for finding in findings if finding["code"] == "OwnerSuspended")
    assert (bool(suspended["fix"]), "Claim data would be deleted" in suspended["advice"]) == (
        not is_dropped,
        is_dropped,
    )


@pytest.mark.parametrize("more", [{}, {"postRenderers": [{"kustomize": {}}]}])
def test_a_subcharts_crd_that_flux_would_replace_is_previewed(user, tmp_path, more):
    user.apply(crd(user.group, fields=("size", "age")))
    user.make("aged", spec={"age": 7})
    chart = user.chart([])
    write_chart(tmp_path / "chart/charts/keeper", [], [crd(user.group)])
    user.helm("package", chart, "-d", "repo")
    user.helm("repo", "index", "repo")
    release = helm_release("keeper", "demo", install={"crds": "CreateReplace"}, **more)
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url))
        done = user.kubectl("op-install", "-f", "-", stdin=json.dumps(as_manifest(release)))
    assert done.returncode == 1 and "[FieldsDropped]" in done.stderr, done


def test_the_release_that_takes_anothers_place_is_previewed_too(user, tmp_path):
    wide, narrow = crd(user.group, fields=("size", "age")), crd(user.group)
    wide["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    user.helm("install", "keeper", user.chart([wide]))
    user.make("aged", spec={"age": 7})
    user.helm("package", user.chart([narrow], version="2.0.0"), "-d", "repo")
    user.helm("repo", "index", "repo")
    release = helm_release("keeper", "demo", storageNamespace="demo")
    release["metadata"]["labels"] = {}
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url), release)
        release["spec"]["releaseName"] = "other"
        done = user.kubectl("op-install", "-f", "-", stdin=json.dumps(as_manifest(release)))
    assert done.returncode == 1 and "[FieldsDropped]" in done.stderr, done


def test_a_helm_release_in_a_helm_releases_chart_is_previewed_too(user, tmp_path):
    user.apply(crd(user.group, fields=("size", "age")))
    user.make("aged", spec={"age": 7})
    inner = as_manifest(helm_release("inner", "demo"))
    inner["spec"]["chart"]["spec"] |= {"chart": "keeper", "version": "2.0.0"}
    outer = helm_release("keeper", "demo")
    outer["spec"]["chart"]["spec"]["version"] = "1.0.0"
    for objects, version in (([inner], "1.0.0"), ([crd(user.group)], "2.0.0")):
        user.helm("package", user.chart(objects, version=version), "-d", "repo")
    user.helm("repo", "index", "repo")
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url))
        done = user.kubectl("op-install", "-f", "-", stdin=json.dumps(as_manifest(outer)))
    assert done.returncode == 1 and "[FieldsDropped]" in done.stderr, done


def test_what_a_chart_takes_over_elsewhere_is_saved_although_flux_changes_its_objects(user, tmp_path):
    shared = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared", "namespace": "flux-system"}}
    user.kubectl("create", "configmap", "shared", "-n=flux-system", "--from-literal=a=mine", check=True)
    user.helm("package", user.chart([shared]), "-d", "repo")
    user.helm("repo", "index", "repo")
    release = helm_release("keeper", "demo", postRenderers=[{"kustomize": {}}])
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url))
        done = user.kubectl("op-install", "-f", "-", stdin=json.dumps(as_manifest(release)))
    assert "[CannotPreview]" in done.stdout + done.stderr
    assert [item["data"] for item in saved_objects() if item.name == "shared"] == [{"a": "mine"}]


@pytest.mark.parametrize("is_taken_over", [True, False])
def test_resources_are_saved_since_flux_may_delete_their_crd(user, tmp_path, is_taken_over):
    definition = crd(user.group)
    user.helm("install", "keeper", user.chart(*(([], [definition]) if is_taken_over else ([definition],))))
    user.make("mine")
    user.helm("package", user.chart([definition], version="2.0.0"), "-d", "repo")
    user.helm("repo", "index", "repo")
    release = helm_release("keeper", "demo", storageNamespace="demo")
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url))
        user.kubectl("op-install", "-f", "-", stdin=json.dumps(as_manifest(release)))
    assert any(item.name == "mine" for item in saved_objects())


@pytest.mark.parametrize("has_hooks", [True, False])
def test_a_hook_that_would_have_flux_delete_a_namespace_is_refused(user, tmp_path, has_hooks):
    marks = {"helm.sh/hook": "pre-install, pre-upgrade"}
    name = user.group.replace(".", "-")
    hook = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": marks}}
    user.kubectl("create", "namespace", name, check=True)
    user.kubectl("create", "configmap", "mine", "-n", name, "--from-literal=a=b", check=True)
    user.helm("package", user.chart([hook]), "-d", "repo")
    user.helm("repo", "index", "repo")
    release = json.dumps(as_manifest(helm_release("keeper", "demo", install={"disableHooks": not has_hooks})))
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url))
        for flags in (["--diff"], []):
            done = user.kubectl("op-install", "-f", "-", *flags, stdin=release)
            assert ("ConfigMap mine would be deleted" in done.stdout + done.stderr) == has_hooks, done


@pytest.mark.parametrize("change", [{}, {"values": {"crds": False}}, {"chart": {"spec": {"version": "2.0.0"}}}])
def test_flux_is_not_resumed_with_a_spec_that_it_has_yet_to_try(user, change):
    user.helm("install", "keeper", user.chart([crd(user.group), *controller(user.group)], version="1.0.0"))
    user.make("mine")
    release = helm_release("keeper", "demo", storageNamespace="demo", suspend=True)
    release["spec"]["chart"]["spec"]["version"] = "1.0.0"
    create(user, helm_repository(), Obj(apply_merge_patch(release, {"spec": change})))
    status = {"lastAttemptedConfigDigest": "a", "lastAttemptedRevision": "1.0.0"}
    patch = json.dumps({"status": status | {"history": [{"version": 1, "configDigest": "a"}]}})
    words = (f"{HELM_RELEASE.resource}/keeper", "-n=flux-system")
    user.kubectl("patch", *words, "--subresource=status", "--type=merge", "-p", patch, check=True)
    findings = json.loads(user.kubectl("op-status", *words, "-o=json").stdout)["findings"]
    assert [bool(finding["fix"]) for finding in findings if finding["code"] == "OwnerSuspended"] == [not change]


def test_flux_is_not_resumed_if_its_rollback_would_delete_a_crd(user):
    user.helm("install", "keeper", user.chart(controller(user.group)))
    user.helm("upgrade", "keeper", user.chart([crd(user.group), *controller(user.group)], version="2.0.0"))
    user.helm("rollback", "keeper", "1")
    user.apply(crd(user.group))
    user.make("mine")
    spec = {"storageNamespace": "demo", "suspend": True, "upgrade": {"remediation": {"retries": 1}}}
    create(user, helm_repository(), helm_release("keeper", "demo", **spec))
    history = [
        {"version": number, "configDigest": "a", "chartVersion": f"{major}.0.0"} for number, major in ((3, 1), (2, 2))
    ]
    status = {"lastAttemptedConfigDigest": "a", "lastAttemptedRevision": "2.0.0", "history": history}
    words = (f"{HELM_RELEASE.resource}/keeper", "-n=flux-system")
    user.kubectl(
        "patch", *words, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}), check=True
    )
    findings = json.loads(user.kubectl("op-status", *words, "-o=json").stdout)["findings"]
    (suspended,) = (finding for finding in findings if finding["code"] == "OwnerSuspended")
    assert (suspended["fix"], f"1 {user.crd_name} in demo would be deleted" in suspended["advice"]) == ("", True)
