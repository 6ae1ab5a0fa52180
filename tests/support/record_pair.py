"""Records, for the demo, a dump of two operators where a typo in one's resource holds up the other's.

tests/node/with-cluster python -m tests.support.record_pair
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.charts import HelmUser, controller, crd
from tests.support.keeper import SOURCES, run_this_python
from tests.support.programs import ROOT
from tests.support.replay import eventually

DUMP = ROOT / "tests/data/dumps/two-operators.json"
TEXT = {"type": "string"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def operator(name, kind, spec):
    group, plural = f"{name}.example.com", f"{kind.lower()}s"
    definition = crd(group, name=f"{plural}.{group}")
    definition["spec"]["names"] = {"kind": kind, "plural": plural}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = spec
    rules = [
        {"apiGroups": [group], "resources": [plural, f"{plural}/status"], "verbs": ["list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["secrets", "events"], "verbs": ["get", "create"]},
        {"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["list", "watch"]},
    ]
    account, role, binding, deployment = controller(group, f"{name}-operator", rules)
    role["kind"], binding["kind"], binding["roleRef"]["kind"] = "ClusterRole", "ClusterRoleBinding", "ClusterRole"
    binding["subjects"][0]["namespace"] = "shop"
    (container,) = (pod := deployment["spec"]["template"]["spec"])["containers"]
    variables = {"GROUP": group, "PLURAL": plural, "USER": "operator"}
    container["env"] = [{"name": key, "value": value} for key, value in variables.items()]
    run_this_python(pod, container, "pair.py")
    return definition, account, role, binding, deployment


def record(user):
    subprocess.run(
        [os.environ["KUBECTL_OP_TEST_PUSH"], "library/busybox:1", f"{shutil.which('busybox')}=/sh"], check=True
    )
    user.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    user.apply(*operator("vault", "Password", fields(key=TEXT, secretName=TEXT)))
    user.apply(*operator("db", "Database", fields(passwordSecretRef=fields(name=TEXT))))
    user.run("op-status", "--wait", "--timeout=40s")
    password = {"kind": "Password", "spec": {"key": "db/pasword", "secretName": "db-root"}}
    database = {"kind": "Database", "spec": {"passwordSecretRef": {"name": "db-root"}}}
    user.apply(
        password | {"apiVersion": "vault.example.com/v1", "metadata": {"name": "db-pass"}},
        database | {"apiVersion": "db.example.com/v1", "metadata": {"name": "crm"}},
    )
    eventually(lambda: "db/pasword\n    holds up Database crm" in user.run("op-status").stdout, timeout=60)
    user.kubectl("op-status", "-A", "--dump", user.folder / "dump.json", "--with-logs")
    return (user.folder / "dump.json").read_text()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        text = record(HelmUser(os.environ["KUBECTL_OP_TEST_CLUSTER"], "shop", Path(scratch)))
    for folder in (SOURCES, sys.prefix, sys.base_prefix):
        text = text.replace(str(folder), "/opt")
    DUMP.write_text(json.dumps(json.loads(text), separators=(",", ":")) + "\n")
