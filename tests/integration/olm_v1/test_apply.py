"""op-install -f and op-status --export, against what the real OLM v1 did with the same ClusterExtension."""

import json

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.support.files import parse_documents
from tests.support.olm_v1 import RECORDINGS, is_users
from tests.support.stages import codes, replayed

MANIFEST = """
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata: {name: widget}
spec:
  namespace: demo
  serviceAccount: {name: installer}
  source: {sourceType: Catalog, catalog: {packageName: widget, channels: [stable], version: 1.0.0}}
"""


def test_an_extension_is_applied_exported_and_previewed(control_plane, kubectl, olm_v1_crds):
    def run(manifests, *flags, expect=0):
        done = kubectl("op-install", "-f", "-", *flags, "-o=json", stdin=manifests)
        assert done.returncode == expect, done.stdout + done.stderr
        return json.loads(done.stdout)

    with replayed(control_plane, RECORDINGS / "life-of-an-extension.jsonl", is_users, "olm-v1") as stage:
        (report,) = json.loads(stage.instead("op-install", "-f", "-", "--wait", "-o=json", stdin=MANIFEST))["items"]
        assert (report["engine"], report["state"], report["version"]) == ("olm-v1", "Ready", "1.0.0")

        exported = kubectl("op-status", "-A", "--export", check=True).stdout
        objects = {each["kind"]: Obj(each) for each in parse_documents(exported, "export")}
        assert set(objects) == {"Namespace", "ClusterCatalog", "ServiceAccount", "ClusterExtension"}
        before = stage.cluster.get(EXTENSION, "widget")
        assert objects["ClusterExtension"]["spec"] == before["spec"]
        assert [each["changed"] for each in run(exported, "--wait")["items"]] == [False]

        later = run(MANIFEST.replace("1.0.0", "1.1.0"), "--diff", expect=1)["items"][-1]
        assert (later["verdict"], codes(later)) == ("Unknown", ["CannotPreview"])
        assert codes(run(MANIFEST.replace("1.0.0", "0.9.0"), expect=1)) == ["DowngradeRefused"]
        assert stage.cluster.get(EXTENSION, "widget")["spec"] == before["spec"]
