"""An uninstall is killed at each of its writes in turn, run again, and undone with the commands that it prints."""

import itertools
import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.backups import backups
from tests.support.charts import controller, crd, owned_by

KILLED_AT_A_WRITE = """
import itertools, os, sys
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.commands.uninstall import main

request, writes, last = Cluster.request, itertools.count(1), int(sys.argv.pop())

def counted(self, method, path, **options):
    answer = request(self, method, path, **options)
    if method != "GET" and not (options.get("params") or {}).get("dryRun") and next(writes) == last:
        os._exit(9)
    return answer

Cluster.request = counted
main()
"""


def state(user, volume):
    secret, thing, claim, disk = (
        user.report("get", name)
        for name in ("secret/ledger", f"{user.crd_name}/ledger", "pvc/ledger-1", f"pv/{volume}")
    )
    assert user.report("get", "deployment/keeper")
    return [
        *(secret["data"], secret.owner_uids == {thing.uid}, thing["spec"], thing.at("metadata.finalizers")),
        *(claim.text("spec.volumeName"), claim.owner_uids, disk.text("spec.persistentVolumeReclaimPolicy")),
        [key for item in (claim, disk) for key in item.annotations if key.startswith("kubectl-op/")],
    ]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("engine", ["helm", "manifests"])
def test_the_next_run_finishes_it_with_the_same_backup(user, push_script, engine, request):
    push_script("library/busybox:1")
    rules = [{"apiGroups": [user.group], "resources": ["things", "things/status"], "verbs": ["*"]}]
    objects = [crd(user.group), *controller(user.group, rules=rules)]
    if engine == "helm":
        user.helm("install", "keeper", user.chart(objects), "--set=only=here")
        words = ["keeper", "--finalizers=skip"]
    else:
        (user.folder / "all.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        user.run("op-install", "-f", "all.json")
        words = ["-f", "all.json"]
    words += ["--delete-operands", "--delete-crds", "--yes", "--wait"]
    user.make("ledger", finalizers=["example.com/drop"] if engine == "helm" else [])
    metadata = {"name": "ledger", **owned_by(user.report("get", user.crd_name, "ledger"))}
    user.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": "a"}})
    volume = user.claim("ledger-1")
    request.addfinalizer(lambda: user.kubectl("delete", "pv", volume, "--wait=false"))
    user.run("wait", "--for=jsonpath={.status.phase}=Bound", "pvc/ledger-1")
    before = state(user, volume)

    for last in itertools.count(1):
        adoption = json.dumps({"metadata": owned_by(user.report("get", user.crd_name, "ledger"))})
        user.run("patch", "pvc/ledger-1", "--type=merge", "-p", adoption)
        command = [sys.executable, "-c", KILLED_AT_A_WRITE, *words, "-n", user.namespace, str(last)]
        done = subprocess.run(command, env=user.kubectl.environment, cwd=user.folder, capture_output=True, text=True)
        if not (is_finished := done.returncode == 0):
            assert done.returncode == 9, done.stderr
            done = user.run("op-uninstall", *words)
        assert not user.report("get", "pvc/ledger-1").owner_uids and len(backups()) == 1, (last, done.stderr)
        assert not user.run("get", "crd", user.crd_name, "--ignore-not-found").stdout, (last, done.stderr)
        for line in re.findall(r"^  (kubectl op-\w+ (?:-f|--restore) .*)", done.stderr, re.MULTILINE):
            user.shell(line if "--wait" in line else f"{line} --timeout=8s")
        assert state(user, volume) == before, (last, done.stderr)
        assert engine != "helm" or "only: here" in user.helm("get", "values", "keeper")
        shutil.rmtree(backups()[0].parent)
        user.run("delete", "secrets", "-l=owner=helm,status!=deployed")  # or each round would have one more write
        if is_finished:
            break
    assert last > 8
