"""Nothing is written once a call has returned or raised."""

import json
import signal
import sys
import threading
import time

import pytest

from kubectl_plugins import Cancellation, Cancelled, Error, apply, connect, wait_for
from kubectl_plugins.cluster.kinds import CONFIG_MAP, DEPLOYMENT, Kind
from kubectl_plugins.dev.writing import write_to_sandbox
from kubectl_plugins.model.writes import Create
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.charts import controller, crd
from tests.support.replay import eventually
from tests.support.sweeper import Sweeper

THING = Kind("sloth.example.com/v1", "Thing", "things")


def running_threads():
    return [thread for thread in threading.enumerate() if thread.name == "kubectl-op request"]


@pytest.mark.parametrize("ending", [Cancelled, KeyboardInterrupt])
def test_an_apply_that_was_called_off_writes_no_more(control_plane, cluster, tmp_path, request, ending):
    request.addfinalizer(Sweeper(control_plane).sweep)
    thing = {"apiVersion": THING.api_version, "kind": THING.name, "metadata": {"name": "late"}}
    (tmp_path / "all.yaml").write_text("---\n".join(map(to_yaml, [crd(THING.group), *controller(THING.group), thing])))
    cancellation = Cancellation()

    def call_off():
        eventually(lambda: cluster.get(DEPLOYMENT, "keeper", "default"))
        time.sleep(1)
        if ending is Cancelled:
            cancellation.cancel()
        else:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    threading.Thread(target=call_off).start()
    with pytest.raises(ending):
        apply(cluster.cancelled_by(cancellation), tmp_path / "all.yaml", timeout=600)
    eventually(lambda: not running_threads(), "the end of its threads", timeout=30)
    assert not cluster.get(THING, "late", "default")


def test_a_wait_is_called_off_from_another_thread(cluster):
    threading.Timer(0.5, (cancellation := Cancellation()).cancel).start()
    with pytest.raises(Cancelled):
        wait_for(cluster.cancelled_by(cancellation), "never", timeout=3600)


def test_a_write_that_waited_for_its_credential_is_not_sent_after_the_timeout(control_plane, cluster, tmp_path):
    config, go = json.loads(control_plane.kubeconfig.read_text()), tmp_path / "go"
    api = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": api, "kind": "ExecCredential", "status": {"token": control_plane.token}})
    script = f"import os, time\nwhile not os.path.exists({str(go)!r}): time.sleep(0.05)\nprint({credential!r})"
    plugin = {"apiVersion": api, "command": sys.executable, "args": ["-c", script], "interactiveMode": "Never"}
    config["users"][0]["user"] = {"exec": plugin}
    (tmp_path / "config").write_text(json.dumps(config))
    slow = connect(kubeconfig=tmp_path / "config").until(time.monotonic() + 2)
    with pytest.raises(Error, match="in time"):
        write_to_sandbox(slow, Create(CONFIG_MAP, {"metadata": {"name": "late", "namespace": "default"}}))
    go.touch()
    eventually(lambda: not running_threads(), "the end of its threads", timeout=30)
    assert not cluster.get(CONFIG_MAP, "late", "default")
