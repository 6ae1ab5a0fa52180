"""What we write for a package, beside what KUDO's own client writes."""

import json
import secrets
import shutil
import subprocess

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.kudo.api import INSTANCE
from tests.integration.kudo.test_real_packages import each_package, flags  # noqa: F401
from tests.support.kudo import KINDS


@each_package
def test_both_clients_write_the_same(folder, flags, require, cluster, kubectl):  # noqa: F811
    require(INSTANCE, "KUDO")
    if not shutil.which("kubectl-kudo"):
        pytest.skip("kubectl-kudo is not on PATH")
    ours, theirs = (f"op-{secrets.token_hex(3)}" for _ in range(2))

    def written(namespace):
        found = [item for kind in KINDS for item in cluster.fetch(Query(kind, namespace))]
        return {
            (item.kind, item.name): (item.labels, Obj(item["spec"], planExecution=None))
            for item in found
            if not item.at("metadata.ownerReferences")
        }

    try:
        command = ["kubectl-kudo", "install", str(folder), *flags, "-n", theirs, "--create-namespace"]
        subprocess.run(command, env=kubectl.environment, check=True)
        kubectl("op-install", folder, *flags, "-n", ours, "--create-namespace")
        expected, actual = written(theirs), written(ours)
        for key, (_, spec) in expected.items():
            for their, our in zip(spec.parts("parameters"), actual[key][1].parts("parameters"), strict=True):
                if their.get("default") != our.get("default"):  # kudo#1779: only we keep a number's digits
                    assert float(their["default"]) == float(our["default"])
                    spec["parameters"][spec["parameters"].index(their)]["default"] = our["default"]
        assert actual == expected

        # What KUDO's client wrote is no change to ours.
        again = kubectl("op-install", folder, *flags, "-n", theirs, "-o=json")
        assert json.loads(again.stdout)["changed"] is False
        assert json.loads(again.stdout)["state"] != "Refused"
    finally:
        kubectl("delete", "namespace", ours, theirs, "--wait=false")
