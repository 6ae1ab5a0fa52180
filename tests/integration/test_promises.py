"""Promises of the manual that no other test holds us to."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import kubectl_plugins as op
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, NAMESPACE, Kind
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.dev.projects.resync.kinds import WatchedKind
from kubectl_plugins.terminal.output import as_list
from tests.support.charts import controller, crd
from tests.support.dev import OpDev, create, eventually, is_alive, lines_of, save
from tests.support.fleets import context_of, write_kubeconfig
from tests.support.programs import HELM_VERSIONS, Kubectl

GROUP = "promises.example.com"
THING = Kind(f"{GROUP}/v1", "Thing", "things")


@pytest.fixture(scope="module")
def _operator(kubectl):
    thing = {"apiVersion": f"{GROUP}/v1", "kind": "Thing", "metadata": {"name": "first"}, "spec": {"size": 1}}
    kubectl("apply", "-f", "-", stdin=json.dumps(as_list([crd(GROUP), *controller(GROUP)])), check=True)
    kubectl("wait", "--for=condition=Established", "crd", f"things.{GROUP}", check=True)
    kubectl("create", "-f", "-", stdin=json.dumps(thing), check=True)


@pytest.mark.usefixtures("_operator")
@pytest.mark.parametrize(
    "line",
    [
        "op-status -A",
        "op-status keeper",
        "op-status keeper --operands",
        "op-status keeper --export",
        f"op-status things.{GROUP}/first",
        "op-install -f scaled.json --diff",
        "op-install -f scaled.json --dry-run=server",
    ],
)
def test_looking_and_previewing_store_nothing(proxy, tmp_path, line):
    (tmp_path / "scaled.json").write_text(json.dumps(as_list([crd(GROUP), *controller(GROUP, replicas=2)])))
    done = Kubectl(proxy.kubeconfig(tmp_path))(*line.split(), cwd=tmp_path)
    assert done.stdout and proxy.requests, done.stderr
    writes = [request for request in proxy.requests if request.is_write and not request.path.endswith("accessreviews")]
    assert not writes


@pytest.mark.usefixtures("_operator")
def test_a_server_dry_run_of_removing_manifests_deletes_and_saves_nothing(kubectl, tmp_path):
    (tmp_path / "all.json").write_text(json.dumps(as_list([crd(GROUP), *controller(GROUP)])))
    objects = (
        "get",
        f"crd,deployments,roles,things.{GROUP}",
        "-o=jsonpath={.items[*].metadata.uid}{..deletionTimestamp}",
    )
    before = kubectl(*objects, check=True).stdout
    flags = ("--delete-operands", "--delete-crds", "--dry-run=server")
    kubectl("op-uninstall", "-f", "all.json", *flags, cwd=tmp_path, check=True)
    assert kubectl(*objects, check=True).stdout == before
    assert [path.name for path in tmp_path.iterdir()] == ["all.json"]


@pytest.mark.usefixtures("control_plane_programs")
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_no_credential_is_sent_over_plain_http(tmp_path, scheme):
    logins = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = {
            "current-context": "plain",
            "clusters": [{"name": "plain", "cluster": {"server": f"{scheme}127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "plain", "user": {"token": "made-up"}}],
            "contexts": [{"name": "plain", "context": {"cluster": "plain", "user": "plain"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        Kubectl(tmp_path / "config")("op-status")
        server.shutdown()
    assert set(logins) == {None}


@pytest.mark.usefixtures("_operator")
def test_preserve_status_saves_the_generation_and_the_codes_digest(cluster):
    thing = create(cluster, THING, {"metadata": {"name": "preserved", "namespace": "default"}, "spec": {"size": 1}})
    WatchedKind(cluster, None, "today", [], THING, preserves=True).save(thing)
    assert cluster.get(THING, thing.name, thing.namespace)["status"] == {"generation": 1, "codeDigest": "today"}


def test_credential_plugins_that_never_prompt_run_at_once(control_plane, tmp_path):
    script = f"""
import json, os, time
os.chdir({str(tmp_path / "started")!r})
os.mkdir(str(os.getpid()))
while len(os.listdir()) < 2:
    time.sleep(0.02)
print(json.dumps(json.loads(os.environ["KUBERNETES_EXEC_INFO"]) | {{"status": {{"token": {control_plane.token!r}}}}}))
"""
    (tmp_path / "started").mkdir()
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": sys.executable}
    contexts = {name: context_of(control_plane, exec=plugin | {"args": ["-c", script]}) for name in "ab"}
    fleet = op.connect_fleet("*", kubeconfig=write_kubeconfig(tmp_path / "config", contexts))
    assert [each.is_checked for each in op.survey(fleet, timeout=30).clusters] == [True, True]


def test_a_syntax_error_leaves_the_old_process(control_plane, project, journal, tmp_path):
    save(
        project / "main.py",
        f"import os, time\nopen({str(journal)!r}, 'a').write(f'{{os.getpid()}}\\n')\ntime.sleep(600)",
    )
    words = ["--context", "test", "--allow-second-copy", "--", sys.executable, "main.py"]
    with OpDev(project, words, home=tmp_path / "home", kubeconfig=control_plane.kubeconfig) as dev:
        dev.expect("started in")
        (pid,) = dev.until(lambda: lines_of(journal))
        save(project / "main.py", "def broken(:")
        assert "main.py, line 1" in dev.expect("The old process keeps running.")
        assert is_alive(pid)


def test_a_backup_that_cannot_be_written_takes_accept_data_loss(cluster, tmp_path):
    item = create(cluster, CONFIG_MAP, {"metadata": {"name": "unsaved", "namespace": "default"}, "data": {"a": "old"}})
    (tmp_path / "in.json").write_text(json.dumps(item | {"metadata": {"name": item.name}, "data": {"a": "new"}}))
    nowhere = tmp_path / "absent/saved.yaml"
    with pytest.raises(op.Error, match="cannot be written"):
        op.apply(cluster, tmp_path / "in.json", backup=nowhere, force=True)
    assert cluster.get(CONFIG_MAP, item.name, "default")["data"] == {"a": "old"}
    op.apply(cluster, tmp_path / "in.json", backup=nowhere, accept_data_loss=True)
    assert cluster.get(CONFIG_MAP, item.name, "default")["data"] == {"a": "new"}


def test_the_library_raises_if_what_it_restores_is_replaced(cluster, proxy, through, tmp_path):
    saved = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "replaced", "namespace": "default"}}
    (tmp_path / "saved.yaml").write_text(json.dumps(saved | {"data": {"a": "old"}}))

    def replace_it(request):
        if request.method == "GET" and "/configmaps" in request.path and cluster.get(CONFIG_MAP, "replaced", "default"):
            cluster.request("PATCH", CONFIG_MAP.path("default", "replaced"), body={"data": {"a": "new"}})

    proxy.fault = replace_it
    with pytest.raises(op.Error, match=r"differs from the backup in data\.a"):
        op.restore(through, tmp_path / "saved.yaml")


def test_leftovers_free_a_namespace_without_finalizing_it(cluster, proxy, through):
    kind, place = (
        Kind("gone.example.org/v1", "Thing", "things"),
        create(cluster, NAMESPACE, {"metadata": {"name": "held"}}),
    )
    create(cluster, CRD, crd(kind.group))
    eventually(lambda: cluster.fetch(Query(kind)).absent)
    create(cluster, kind, {"metadata": {"name": "a", "namespace": place.name, "finalizers": [f"{kind.group}/tidy"]}})
    for path in (kind.path(place.name, "a"), NAMESPACE.path("", place.name)):
        cluster.request("DELETE", path)
    op.remove_leftovers(through, f"namespace/{place.name}", force=True)
    assert {request.path for request in proxy.requests if request.is_write and "accessreviews" not in request.path} == {
        kind.path(place.name, "a")
    }
    assert not cluster.get(kind, "a", place.name)


@pytest.mark.parametrize("user", HELM_VERSIONS[-1:], indirect=True)
def test_a_preview_fails_for_a_kind_or_a_kubernetes_that_helm_refuses(user):
    unknown = {"apiVersion": "absent.example.org/v1", "kind": "Monitor", "metadata": {"name": "a"}}
    user.helm("install", "keeper", user.chart(controller(user.group)))
    for more, line, why in (([unknown], "", "Monitor"), ([], "kubeVersion: '>=1.999.0-0'\n", "1.999")):
        chart = user.chart([*controller(user.group), *more], version="2.0.0")
        with open(f"{chart}/Chart.yaml", "a") as file:
            file.write(line)
        preview = user.report("op-install", chart, "--diff", expect=3)
        assert (preview["verdict"], why in json.dumps(preview["findings"])) == ("WillFail", True)


@pytest.mark.parametrize("user", HELM_VERSIONS[-1:], indirect=True)
def test_a_rollback_that_would_delete_the_only_copy_of_a_key_is_not_suggested(user):
    key = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}}
    hook = key | {"metadata": {"name": "Not a name", "annotations": {"helm.sh/hook": "post-upgrade"}}}
    user.apply(crd(user.group))
    user.helm("install", "keeper", user.chart(controller(user.group)))
    user.helm("upgrade", "keeper", user.chart([key, hook, *controller(user.group)], version="2.0.0"), expect=1)
    assert "helm rollback keeper 1" in user.report("op-status", "keeper", expect=3)["findings"][0]["fix"]
    user.run("patch", "secret/key", "-p", '{"stringData": {"key": "generated"}}')
    finding = user.report("op-status", "keeper", expect=3)["findings"][0]
    assert ("helm rollback" in finding["fix"], "Secret key" in finding["advice"]) == (False, True)


@pytest.mark.parametrize("user", ["4"], indirect=True)
def test_operands_are_not_passed_over_for_lack_of_the_role_that_ties_them(user, proxy, tmp_path):
    account, role, binding, deployment = controller(user.group)
    role["kind"] = binding["roleRef"]["kind"] = "ClusterRole"
    user.apply(crd(user.group))
    user.helm("install", "keeper", user.chart([account, role, binding, deployment]))
    proxy.fault = lambda request: 403 if request.path.endswith("/clusterroles") else None
    done = Kubectl(proxy.kubeconfig(tmp_path))("op-uninstall", "keeper", "-n=demo", "--delete-operands", "--yes")
    assert (done.returncode, "[CannotCheck]" in done.stderr) == (1, True)
