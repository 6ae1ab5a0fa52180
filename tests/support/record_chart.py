"""Records, for the demo, a chart that `helm install --wait` accepts although its webhook is dead.

tests/node/with-cluster python -m tests.support.record_chart
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import trustme

from kubectl_plugins import connect
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from tests.support.charts import HelmUser, controller, crd, dead_webhook
from tests.support.greeter import encoded
from tests.support.programs import ROOT
from tests.support.recordings import Event, Recorder, final_state, save

FOLDER, NAME = ROOT / "tests/data/helm", "dead-webhook"
KINDS = (
    *(kinds.NAMESPACE, kinds.CRD, kinds.SECRET, kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING),
    *(kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.POD, kinds.SERVICE, kinds.ENDPOINT_SLICE, kinds.VALIDATING_WEBHOOKS),
)


def templates(user):
    """The Service has a typo in its selector."""
    spec = {"selector": {"app": "kepeer"}, "ports": [{"port": 443, "targetPort": 9443}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "keeper"}, "spec": spec}
    configuration = dead_webhook(user)
    (webhook,) = configuration["webhooks"]
    webhook["rules"][0]["operations"] = ["CREATE"]
    webhook["clientConfig"] = {
        "service": {"namespace": user.namespace, "name": "keeper"},
        "caBundle": encoded(trustme.CA().cert_pem),
    }
    return [*controller(user.group), service, configuration]


def record(kubeconfig, folder):
    files = (f"{shutil.which('busybox')}=/bin/{name}" for name in ("sh", "sleep"))
    subprocess.run([os.environ["KUBECTL_OP_TEST_PUSH"], "library/busybox:1", *files], check=True)
    user = HelmUser(kubeconfig, "shop", folder)
    user.helm("install", "keeper", user.chart(templates(user), [crd(user.group)]), "--create-namespace", "--wait")
    user.run("op-status", "keeper", "--wait", "--grace=1s", expect=3)
    with Recorder(connect(kubeconfig=kubeconfig), KINDS, lambda item: "shop" in item.name + item.namespace) as recorder:
        return final_state(recorder.events)


def portable(item):
    """Another cluster has other addresses."""
    addresses = {"spec": {"clusterIP": None, "clusterIPs": None}}
    return Obj(apply_merge_patch(item, addresses)) if item.kind == "Service" else item


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        objects = record(os.environ["KUBECTL_OP_TEST_CLUSTER"], Path(scratch))
    FOLDER.mkdir(exist_ok=True)
    save(FOLDER / f"{NAME}.jsonl", [Event(0, "EXISTING", portable(each)) for each in objects])
