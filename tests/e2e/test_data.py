"""What goes with a resource, under the real garbage collector and volume controller, and what a restore gives."""

import json
import re

import pytest
import yaml

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, VOLUME
from tests.support.charts import controller, crd, owned_by
from tests.support.inventory import inventory
from tests.support.reference import shipped_roles
from tests.support.replay import eventually

EVERYTHING = ("op-uninstall", "keeper", "--delete-operands", "--yes", "--wait")


@pytest.fixture
def database(user, push_script):
    """A resource with a password, a claim and a Service. Gives the name of its volume."""
    push_script("library/busybox:1")
    makes = {"apiGroups": [""], "resources": ["secrets", "services", "persistentvolumeclaims"], "verbs": ["*"]}
    rules = [{"apiGroups": [user.group], "resources": ["things", "things/status"], "verbs": ["*"]}, makes]
    user.helm("install", "keeper", user.chart(controller(user.group, rules=rules), [crd(user.group)]))
    user.make("ledger")
    owner = user.report("get", user.crd_name, "ledger")
    child = {"apiVersion": "v1", "metadata": {"name": "ledger", **owned_by(owner)}}
    secret = child | {"kind": "Secret", "stringData": {"password": "hunter2"}}
    user.apply(secret, child | {"kind": "Service", "spec": {"ports": [{"port": 5432}]}})
    volume = user.claim("ledger-1", owner)
    user.run("wait", "--for=jsonpath={.status.phase}=Bound", "pvc/ledger-1")
    yield volume
    user.kubectl("delete", "pv", volume, "--wait=false")


def restore_command(said):
    return re.search(r"To restore:\n +(.*)", said)[1]


def test_the_claim_stays_and_a_restore_brings_the_rest_back(user, cluster, database):
    before = inventory(cluster, user.namespace)
    said = user.run(*EVERYTHING).stderr
    plan = said.partition("saved. To restore")[0]
    after = inventory(cluster, user.namespace)
    owned = [ref for ref, item in before.items() if ref.name.startswith("ledger") and ref not in after]
    assert {ref.kind for ref in owned} >= {"Secret", "Service", "Thing"}
    assert all(f"{ref.kind} {ref.name}" in plan for ref in owned if ref.kind != "Thing"), plan
    claim = user.report("get", "pvc", "ledger-1")
    assert (claim.deleting, claim.owner_uids, claim.text("status.phase")) == (False, set(), "Bound")

    user.run("delete", "pvc", "ledger-1")  # as some operators do while they finalize
    eventually(lambda: cluster.get(VOLUME, database).text("status.phase") == "Released", "the volume")
    user.shell(restore_command(said))
    user.run("wait", "--for=jsonpath={.status.phase}=Bound", "pvc/ledger-1", "--timeout=60s")
    secret, thing = user.report("get", "secret", "ledger"), user.report("get", user.crd_name, "ledger")
    assert (secret.text("data.password"), secret.owner_uids) == ("aHVudGVyMg==", {thing.uid})
    assert user.report("get", "pvc", "ledger-1").text("spec.volumeName") == database
    assert user.shell(restore_command(said)) == "Nothing had to be restored\n"


def test_the_printed_command_deletes_what_was_kept(user, cluster, database):
    (kept,) = [finding for finding in user.report(*EVERYTHING)["findings"] if finding["code"] == "VolumesKept"]
    user.shell(kept["fix"])
    eventually(lambda: not cluster.get(VOLUME, database), "the volume to go")


def test_delete_volumes_lets_them_go(user, cluster, database):
    assert f"PersistentVolume {database} (not saved)" in user.run(*EVERYTHING, "--delete-volumes").stderr
    eventually(lambda: not cluster.get(VOLUME, database), "the volume to go")


def test_what_it_may_not_protect_or_see(user, database):
    reading = shipped_roles("helm")[0]["rules"]
    own = {"apiGroups": [user.group], "resources": ["things"], "verbs": ["get", "list", "delete"]}
    releases = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}
    name, head = user.namespace, {"apiVersion": CLUSTER_ROLE.api_version, "metadata": {"name": user.namespace}}
    binding = {"subjects": [{"kind": "User", "name": name}]}
    binding["roleRef"] = {"apiGroup": CLUSTER_ROLE.group, "kind": "ClusterRole", "name": name}

    def dry_run(*rules, expect=0):
        user.apply(head | {"kind": "ClusterRole", "rules": [*reading, own, releases, *rules]})
        user.apply(head | binding | {"kind": "ClusterRoleBinding"})
        words = ("op-uninstall", "keeper", "--delete-operands", "--dry-run", f"--as={name}")
        return user.run(*words, expect=expect).stderr

    blind = dry_run(expect=1)
    assert "[CannotCheck]" in blind and "your data; saved first" not in blind
    printed = [yaml.safe_load(line.partition("- ")[2]) for line in blind.splitlines() if " - {" in line]
    assert {"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["get"]} in printed
    assert "set its reclaim policy to Retain" in dry_run(
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}
    )
    user.run("delete", "clusterrole,clusterrolebinding", name)


def test_the_backup_of_a_charts_namespace_restores(user):
    name = f"{user.namespace}-work"
    space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    user.helm("install", "keeper", user.chart([space, *controller(user.group)], [crd(user.group)]))
    user.shell(f"kubectl -n {name} create serviceaccount mine && kubectl -n {name} create job mine --image none")
    said = user.run("op-uninstall", "keeper", "--force", "--yes", "--wait").stderr
    user.run("wait", "--for=delete", f"namespace/{name}", "--timeout=120s")
    user.shell(restore_command(said))
    assert len(json.loads(user.shell(f"kubectl -n {name} get job/mine serviceaccount/mine -o json"))["items"]) == 2
    user.run("delete", "namespace", name, "--wait=false")
