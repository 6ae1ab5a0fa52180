"""The five plugins for administration, on Windows' Python under Wine."""

import json
from functools import partial

import pytest

from tests.support.fleets import context_of, write_kubeconfig
from tests.support.olm import WIDGET, widget
from tests.support.recordings import final_state, load
from tests.support.windows import Windows, as_windows_path


@pytest.fixture(scope="module")
def windows():
    with Windows() as running:
        yield running


@pytest.fixture
def run(windows, control_plane, tmp_path):
    """With a list of two kubeconfigs, and a token from a credential plugin."""
    answer = {"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential"}
    (tmp_path / "login.py").write_text(f"print({json.dumps(answer | {'status': {'token': control_plane.token}})!r})")
    plugin = {
        "apiVersion": answer["apiVersion"],
        "command": windows.python,
        "args": [as_windows_path(tmp_path / "login.py")],
    }
    cluster, user = context_of(control_plane, exec=plugin)
    cluster["certificate-authority"] = as_windows_path(control_plane.certificate)
    (tmp_path / "first").write_bytes(b"current-context: windows\r\n")
    kubeconfigs = [tmp_path / "first", write_kubeconfig(tmp_path / "second", {"windows": (cluster, user)})]
    return partial(windows.run, kubeconfigs=kubeconfigs, cwd=tmp_path)


def test_a_failed_step_looks_different_from_a_good_one(run, stage):
    stage.settle(final_state(load("stuck-image-pull")))
    assert " Stuck " in run("status", "-A").stdout
    assert "demo" in run("groups", "list", "-A").stdout
    assert "example" in run("catalog", "list", "-A").stdout
    done = run("status", "badimage", "-n=demo", "--wait", "--fail-fast", "--grace=1s", expect=3)
    marks = {line.split()[0] for line in done.stdout.split("\n\n")[1].splitlines()}
    assert {"+", "x"} <= marks and "?" not in marks


def test_a_backup_restores(run, stage, tmp_path):
    stage.settle(final_state(load("install-succeeds")))
    stage.offer("demo", "widget")
    saved = widget(stage.cluster, "demo", "mine")
    assert run("install", "widget", "-n=demo", "--wait").stdout.splitlines()[0] == "widget 1.0.0 is ready in demo"
    backup = as_windows_path(tmp_path / "backup.yaml")
    run("uninstall", "widget", "-n=demo", "--delete-operands", "--yes", f"--backup={backup}")
    assert not stage.cluster.get(WIDGET, "mine", "demo")
    run("uninstall", f"--restore={backup}", "--yes")
    assert stage.cluster.get(WIDGET, "mine", "demo")["spec"] == saved["spec"]
