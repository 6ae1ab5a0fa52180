"""The real OLM, with the made-up packages of tests/data/catalog as CatalogSource olm/example."""

import base64
import json
import os
import re
import secrets
from pathlib import Path

import pytest

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from kubectl_plugins.support.files import read_documents
from tests.support.dev import write_tree
from tests.support.olm import BUILT_IN_KINDS, OLM_KINDS
from tests.support.programs import ROOT
from tests.support.real_olm import User
from tests.support.recordings import Recorder, save

RECORD_INTO = os.environ.get("KUBECTL_OP_TEST_RECORD")
SCRIPTS = {
    "crasher": '[ -n "$MODE" ] || { echo "fatal: MODE is not set"; exit 2; }',
    "hog": "held=x; while [ ${#held} -lt 100000000 ]; do held=$held$held; done",
}


@pytest.fixture(scope="session")
def _olm(require):
    require(SUBSCRIPTION, "OLM")


@pytest.fixture(scope="session")
def _images(_olm, push_image, push_script, tmp_path_factory):
    """Every image that the catalog names, except no-such-image."""
    for path in (ROOT / "tests/data/catalog").iterdir():
        for bundle in (Obj(each) for each in read_documents(path) if each["schema"] == "olm.bundle"):
            properties = (each for each in bundle.parts("properties") if each["type"] == "olm.bundle.object")
            manifests = [base64.b64decode(each["value"]["data"]).decode() for each in properties]
            for image in re.findall(r'"registry.example.com/((?!no-such)[^"]+)"', "".join(manifests)):
                push_script(image, SCRIPTS.get(bundle["package"], ":"))
            if bundle.text("image") and "no-such" not in bundle["image"]:
                annotations = {"operators.operatorframework.io.bundle.manifests.v1": "manifests/"}
                files = {f"manifests/{index}.json": text for index, text in enumerate(manifests)}
                files["metadata/annotations.yaml"] = json.dumps({"annotations": annotations})
                write_tree(folder := tmp_path_factory.mktemp("bundle"), files)
                push_image(
                    bundle["image"].partition("/")[2], f"{folder}/manifests=/manifests", f"{folder}/metadata=/metadata"
                )


@pytest.fixture
def user(_images, cluster, kubectl, request):
    namespace = f"op-{secrets.token_hex(3)}"
    watched = (kinds.NAMESPACE, kinds.CRD, *OLM_KINDS, *BUILT_IN_KINDS)

    def ours(item):
        if item.kind == "Event":
            return item.get("type") == "Warning" and item.namespace == namespace
        if item.kind in ("Namespace", "CatalogSource", "Job") and "olm" in (item.name, item.namespace):
            return True
        return item.name.endswith("s.example.com") or namespace in str(item)

    with Recorder(cluster, watched if RECORD_INTO else (), ours) as recorder:
        someone = User(cluster, kubectl, namespace, recorder)
        someone.kubectl("create", "namespace", namespace)
        yield someone
    if RECORD_INTO:
        path = Path(RECORD_INTO, request.node.name.removeprefix("test_").replace("_", "-") + ".jsonl")
        save(path, recorder.events)
        path.write_text(path.read_text().replace(namespace, "demo"))
    someone.kubectl("delete", "subscriptions.operators.coreos.com,clusterserviceversions", "--all")
    someone.kubectl("delete", "namespace", namespace, "--wait=false")
