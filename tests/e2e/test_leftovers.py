"""Why something won't go: each condition of a Terminating namespace, and each trap in the repair."""

import json

import pytest

from kubectl_plugins.cluster.kinds import API_SERVICE, VALIDATING_WEBHOOKS
from kubectl_plugins.support.files import read_documents
from tests.support.backups import backups
from tests.support.charts import GONE, controller, crd, dead_webhook
from tests.support.replay import eventually
from tests.support.stages import codes

pytestmark = pytest.mark.xdist_group("leftovers")  # a dead APIService holds up every namespace

FAST = ("--wait", "--fail-fast", "--grace=2s", "--timeout=120s")
FINALIZER = "kopf.zalando.org/KopfFinalizerMarker"


def delete_the_namespace(user):
    """Follows our advice until it is gone, and returns the first report."""
    user.run("delete", "namespace", user.namespace, "--wait=false")
    report = user.report("op-status", f"ns/{user.namespace}", *FAST, expect=3)
    user.shell(f"{report['findings'][0]['fix']} --yes --wait")
    if report["findings"][0]["object"]["kind"] == "CustomResourceDefinition":  # its finalizer is next
        (finding,) = user.report("op-status", f"{user.crd_name}/a", *FAST, expect=3)["findings"]
        user.shell(f"{finding['fix']} --yes --wait")
    user.run("wait", "--for=delete", f"namespace/{user.namespace}", "--timeout=120s")
    return report


def saved():
    return {(each["kind"], each["metadata"]["name"]) for path in backups() for each in read_documents(path)}


def test_a_finalizer_behind_a_dead_webhook(user):
    user.apply(crd(user.group))
    user.make("a", finalizers=[FINALIZER])
    user.apply(dead_webhook(user))
    listing = json.loads(user.kubectl("op-status", "-A", "-o=json").stdout)
    assert ("Leftover", user.namespace) in {(each["code"], each["object"]["name"]) for each in listing["findings"]}
    assert codes(user.report("op-status", f"validatingwebhookconfiguration/{user.namespace}", expect=3)) == ["Leftover"]
    (finding,) = delete_the_namespace(user)["findings"]
    assert (finding["code"], finding["object"]["name"], FINALIZER in finding["message"]) == (
        "FinalizerStuck",
        "a",
        True,
    )
    assert saved() == {("Thing", "a"), (VALIDATING_WEBHOOKS.name, user.namespace)}


def test_a_dead_conversion_webhook(user):
    user.apply(crd(user.group, "v1", "v2"))
    user.make("a", finalizers=[FINALIZER])
    conversion = {
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": GONE}},
    }
    user.run("patch", "crd", user.crd_name, "--type=merge", "-p", json.dumps({"spec": {"conversion": conversion}}))
    refused = user.run("op-uninstall", "--leftovers", f"crd/{user.crd_name}", "--yes", expect=1)
    assert "can drop fields" in refused.stderr  # while its resources are to stay
    assert codes(delete_the_namespace(user)) == ["Leftover"]
    assert ("Thing", "a") in saved()


def test_an_unavailable_api_service(user):
    spec = {"group": user.group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": GONE}
    name = f"v1.{user.group}"
    user.apply(
        {"apiVersion": API_SERVICE.api_version, "kind": API_SERVICE.name, "metadata": {"name": name}, "spec": spec},
    )
    try:
        user.run("wait", "--for=condition=Available=false", f"apiservice/{name}")
        (finding,) = delete_the_namespace(user)["findings"]
        assert (finding["code"], finding["object"]["name"]) == ("Leftover", name)
    finally:
        user.kubectl("delete", "apiservice", name)


def test_resources_of_a_namespace_that_was_forced_away(user):
    user.apply(crd(user.group))
    user.make("a", finalizers=[FINALIZER])
    user.run("delete", "namespace", user.namespace, "--wait=false")
    eventually(lambda: user.report("get", user.crd_name, "a").deleting, "the namespace controller")
    forced = json.dumps({"metadata": {"name": user.namespace}, "spec": {"finalizers": []}})
    user.run("replace", "--raw", f"/api/v1/namespaces/{user.namespace}/finalize", "-f", "-", stdin=forced)
    for code, flags in (("NamespaceGone", ""), ("FinalizerStuck", " --yes --wait")):
        finding = user.report("op-status", f"{user.crd_name}/a", expect=3)["findings"][0]
        assert finding["code"] == code
        user.shell(finding["fix"] + flags)
    assert user.run("get", user.crd_name, "-o=name").stdout == ""


def test_a_terminating_crd(user):
    user.apply(crd(user.group))
    user.make("a", finalizers=[FINALIZER])
    user.run("delete", "crd", user.crd_name, "--wait=false")
    chart = user.chart(controller(user.group), [crd(user.group)])
    assert codes(user.report("op-install", chart, expect=1)) == ["CRDNotEstablished"]
    finding = user.report("op-status", f"crd/{user.crd_name}", *FAST, expect=3)["findings"][0]
    user.shell(f"{finding['fix']} --yes --wait")
    user.run("wait", "--for=delete", f"crd/{user.crd_name}")


def test_only_the_absent_operators_finalizer_is_removed(user):
    user.group = f"{user.namespace}.example.org"  # other tests' operators may be there for example.com
    user.crd_name = f"things.{user.group}"
    user.apply(crd(user.group))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    metadata = {"name": "data", "finalizers": [f"{user.group}/backup", "kubernetes.io/pvc-protection", "kubernetes"]}
    user.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim})
    user.run("delete", "pvc", "data", "--wait=false")
    user.run("op-uninstall", "--leftovers", "pvc/data", "--yes", "--force")
    left = user.report("get", "pvc", "data").texts("metadata.finalizers")
    assert set(left) - {"kubernetes.io/pvc-protection"} == {"kubernetes"}
    user.run("patch", "pvc", "data", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')


def test_a_broken_operator_keeps_its_finalizer(user):
    user.apply(crd(user.group), *controller(user.group, replicas=0))
    user.make("a", finalizers=[FINALIZER])
    user.run("delete", user.crd_name, "a", "--wait=false")
    assert codes(user.report("op-status", f"{user.crd_name}/a", expect=3)) == ["ScaledToZero"]
    for flags in ((), ("--force",)):
        user.run("op-uninstall", "--leftovers", f"{user.crd_name}/a", "--yes", *flags, expect=1)
    user.run("delete", "deployment", "keeper")
    assert "began only" in user.run("op-uninstall", "--leftovers", f"{user.crd_name}/a", "--yes", expect=1).stderr
    user.run("op-uninstall", "--leftovers", f"{user.crd_name}/a", "--yes", "--wait", "--force")
