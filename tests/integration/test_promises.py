"""Promises of the manual that no other test holds us to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kubectl_plugins.terminal.output import as_list
from tests.support.charts import controller, crd
from tests.support.programs import Kubectl

GROUP = "promises.example.com"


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
