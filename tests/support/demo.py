"""`make demo`: the real plugins and a real API server, with recordings in the place of OLM and of a node."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

from kubectl_plugins import Error
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support import record_chart, record_pair
from tests.support.charts import crd
from tests.support.olm import Stage
from tests.support.programs import Kubectl, programs
from tests.support.recordings import load
from tests.support.sweeper import Sweeper


def say(text):
    print(f"\n# {text}", flush=True)


def run(kubectl, line, expect):
    print(f"\n$ kubectl {line}", flush=True)
    code = kubectl.start(*shlex.split(line), stdout=None, stderr=None).wait()
    print(f"(exit {code})", flush=True)
    if code != expect:
        sys.exit(f"The demo expected exit {expect}.")


def catch_an_upgrade(plane, kubectl):
    sweeper = Sweeper(plane)
    thing = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "ledger"}, "spec": {"retention": 30}}
    kubectl("op-install", "-f=-", stdin=json.dumps(crd("example.com", fields=("size", "retention"))), check=True)
    kubectl("create", "-f=-", stdin=json.dumps(thing), check=True)
    with tempfile.TemporaryDirectory() as folder:
        (release := Path(folder, "v2.json")).write_text(json.dumps(crd("example.com")))
        run(kubectl, f"op-install -f {release} --diff", expect=3)
    sweeper.sweep()


def main():
    say("Starting a throwaway etcd and kube-apiserver on loopback (the first run may fetch them).")
    with ControlPlane(programs(), context="demo") as plane:
        stage, kubectl = Stage(plane), Kubectl(plane.kubeconfig)
        say("The API server and the plugins are real. OLM is not running: what it once did is replayed.")

        say("A dump from a real node: a typo in one operator's resource holds up another's.")
        run(kubectl, f"op-status -A -f {os.path.relpath(record_pair.DUMP)}", expect=0)

        say("An upgrade whose CRD has lost a field that a resource uses.")
        catch_an_upgrade(plane, kubectl)

        say("A good install.")
        stage.prepare("install-succeeds", "widget", speed=1).start()
        run(kubectl, "op-install widget -n demo --wait", expect=0)
        stage.clear()

        say("One whose image can't be pulled. Its Subscription reads AtLatestKnown all the same.")
        stage.prepare("stuck-image-pull", "badimage", speed=1).start()
        run(kubectl, "op-install badimage -n demo --wait --timeout 15s", expect=3)
        run(kubectl, "op-status -A", expect=0)
        run(kubectl, "op-status badimage -n demo", expect=3)
        stage.clear()

        say("A group that was narrowed from all namespaces. Every status of OLM's is green.")
        stage.replay("drift-global-narrowed").run()
        run(kubectl, "op-groups describe -n demo", expect=0)
        stage.clear()

        say("A chart that helm install --wait accepted on a real node, as it stood there. Its webhook is dead.")
        stage.replay(load(record_chart.NAME, record_chart.FOLDER)).run()
        run(kubectl, "op-status keeper -n shop", expect=3)
    say("The control plane is stopped and removed.")


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"error: {error.message}\n{error.fix}")
    except KeyboardInterrupt:
        sys.exit(130)
