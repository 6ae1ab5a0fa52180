"""op-install and op-status against a real OLM. Each stuck case follows the fix that we print, as it is printed."""

import json
import os
import time

import pytest

from kubectl_plugins.cluster.kinds import DEPLOYMENT
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def environment(user, name):
    container = user.cluster.get(DEPLOYMENT, name, user.namespace).parts("spec.template.spec.containers")[0]
    return {entry["name"]: entry.get("value") for entry in container["env"]}


def test_pinned_two_hops(user):
    user.group()
    report = user.install("gizmo", "--version=1.0.0")
    assert (report["version"], report["changed"]) == ("1.0.0", True)
    assert user.install("gizmo")["changed"] is False
    assert user.install("gizmo", "--version=1.2.0")["version"] == "1.2.0"
    assert codes(user.install("gizmo", "--version=1.1.0", expect=1)) == ["DowngradeRefused"]


def test_config_changes(user):
    user.group()
    user.install("widget")
    user.install("widget", "--env=LOG=debug", "--env=TRACE=1")
    assert environment(user, "widget")["LOG"] == "debug"
    user.install("widget", "--env=TRACE-")
    assert "TRACE" not in environment(user, "widget")
    config = "resources: {limits: {cpu: '0.5', memory: 1024Mi}}\ntolerations: [{key: a, operator: Exists}]"
    assert user.install("widget", "--config=-", stdin=config)["changed"] is True
    assert "LOG" not in environment(user, "widget")
    assert user.install("widget", "--config=-", stdin=config)["changed"] is False


def test_unpin_then_switch_channel(user):
    user.group()
    assert "Deprecated" in codes(user.install("lever", "--channel=old", "--version=1.0.0"))
    assert user.install("lever", "--channel=stable")["version"] == "1.0.0"
    user.sees("lever", "UpgradeAwaitsApproval")
    assert user.install("lever", "--approval=automatic")["version"] == "1.1.0"
    assert user.install("lever", "--channel=fast")["version"] == "2.0.0"
    assert codes(user.install("lever", "--channel=stable", expect=1)) == ["DowngradeRefused"]


def test_version_skipped(user):
    user.group()
    user.install("skipper", "--version=1.0.0")
    report = user.install("skipper", "--version=1.1.0", expect=3)
    assert codes(report) == ["VersionSkipped"]
    user.paste(report["findings"][0]["fix"])
    assert user.sees_ready("skipper") == "1.2.0"


def test_shared_plan(user):
    user.group()
    user.install("gizmo", "--version=1.0.0")
    user.sees("gizmo", "UpgradeAwaitsApproval")
    report = user.install("widget", "--approve", expect=5)
    assert codes(report) == ["SharedInstallPlan"]
    user.paste(report["findings"][0]["fix"])
    user.paste(user.sees("gizmo", "PinBreached")["fix"])
    assert (user.sees_ready("widget"), user.sees_ready("gizmo")) == ("1.0.0", "1.1.0")


def test_pin_with_dependency(user):
    user.group()
    assert user.install("gadget", "--version=1.0.0")["state"] == "Ready"
    assert user.sees_ready("cog") == "1.0.0"


def test_bundle_is_unpacked(user):
    user.group()
    assert user.install("parcel", "--version=1.0.0")["version"] == "1.0.0"
    assert user.install("parcel", "--version=1.1.0")["version"] == "1.1.0"


def test_bundle_cannot_be_pulled(user):
    user.group(annotations={"operatorframework.io/bundle-unpack-timeout": "25s"})
    user.subscribe("lostparcel")
    user.sees("lostparcel", "BundlePullFailed")
    user.paste(user.sees("lostparcel", "BundleUnpackFailed")["fix"])
    user.sees("lostparcel", "BundlePullFailed")  # of a new Job


def test_no_group(user):
    user.subscribe("doohickey")
    user.paste(user.sees("doohickey", "NoOperatorGroup")["fix"])
    assert user.sees_ready("doohickey") == "1.0.0"


def test_two_groups(user):
    user.group()
    user.group("second")
    user.subscribe("widget")
    user.paste(user.sees("widget", "TooManyOperatorGroups")["fix"])
    assert user.sees_ready("widget") == "1.0.0"


def test_wrong_channel(user):
    user.group()
    user.subscribe("widget", channel="alpha")
    user.paste(user.sees("widget", "ChannelNotFound")["fix"])
    assert user.sees_ready("widget") == "1.0.0"


def test_wrong_catalog(user):
    user.group()
    user.subscribe("widget", source="elsewhere")
    user.sees("widget", "CatalogNotFound")
    assert user.install("widget", "--catalog=example")["state"] == "Ready"


def test_missing_secret(user):
    user.group()
    report = user.install("needy", expect=3)
    assert codes(report) == ["MissingSecretOrConfigMap"]
    user.paste(report["findings"][0]["fix"].replace("KEY=VALUE", "key=made-up"))
    assert user.sees_ready("needy") == "1.0.0"


def test_crash_loop(user):
    user.group()
    user.subscribe("crasher")
    assert "exit code 2" in user.sees("crasher", "CrashLoop")["message"]
    report = user.install("crasher", "--env=MODE=calm", expect=3)
    assert codes(report) == ["UpdateWithheld"]
    user.paste(report["findings"][0]["fix"])
    assert user.sees_ready("crasher") == "1.0.0"


def test_a_missing_variable_is_named_and_set(user):
    user.group()
    report = user.install("crasher", "--fail-fast", expect=3)
    assert "fatal: MODE is not set" in report["findings"][0]["evidence"]
    user.paste(report["findings"][0]["fix"])
    assert user.sees_ready("crasher") == "1.0.0"


def test_out_of_memory(user):
    if os.environ.get("CLUSTER_DIR"):
        pytest.skip("the node of tests/node has no cgroups, so it kills nothing for its memory")
    user.group()
    user.subscribe("hog", config={"resources": {"limits": {"memory": "32Mi"}}})
    user.sees("hog", "OutOfMemory")


def test_unschedulable_beside_a_working_pod(user):
    user.group()
    user.install("widget")
    report = user.install("widget", "--config=-", "--fail-fast", stdin="nodeSelector: {disk: ssd}", expect=3)
    assert codes(report) == ["Unschedulable"]
    report = user.install("widget", "--config=-", stdin="nodeSelector: {kubernetes.io/os: linux}", expect=3)
    assert codes(report) == ["UpdateWithheld"]
    user.paste(report["findings"][0]["fix"])
    assert user.sees_ready("widget") == "1.0.0"


def test_pods_refused(user):
    user.kubectl("label", "namespace", user.namespace, "pod-security.kubernetes.io/enforce=restricted")
    user.group()
    assert codes(user.install("widget", expect=3)) == ["PodsRefused"]


def test_immutable_selector(user):
    user.group()
    user.install("shifter", "--version=1.0.0")
    assert codes(user.install("shifter", "--version=1.1.0", expect=1))[0] == "ImmutableChange"
    user.approve_by_hand("shifter")
    user.plain_kubectl("op-install", "shifter", "--version=1.1.0", "-n", user.namespace)
    user.paste(user.sees("shifter", "InstallComponentFailed")["fix"])
    assert user.sees_ready("shifter") == "1.1.0"


def test_stricter_schema(user):
    user.kubectl("delete", "crd", "sticklers.example.com", "--ignore-not-found")
    user.group()
    user.install("stickler", "--version=1.0.0")
    user.create("example.com/v1", "Stickler", "plain", spec={"size": 1})
    assert codes(user.install("stickler", "--version=1.1.0", expect=1))[0] == "ResourcesRejected"
    user.approve_by_hand("stickler")
    report = user.install("stickler", "--version=1.1.0", expect=3)
    assert codes(report) == ["InstallPlanFailed"]
    assert not report["findings"][0]["fix"]  # the plan would also drop its size
    corrected = {"spec": {"colour": "red", "size": None}}
    user.kubectl("patch", "stickler", "plain", "--type=merge", "-p", json.dumps(corrected))
    user.paste(user.sees("stickler", "InstallPlanFailed")["fix"])
    assert user.sees_ready("stickler") == "1.1.0"


def test_unhealthy_predecessor(user):
    user.group()
    user.subscribe("phoenix", startingCSV="phoenix.v1.0.0")
    user.paste(user.sees("phoenix", "PreviousVersionUnhealthy")["fix"])
    assert user.sees_ready("phoenix") == "1.1.0"


def test_csv_deleted(user):
    user.group()
    user.install("widget")
    time.sleep(10)  # OLM may apply a finished plan once more, which would bring the CSV back
    user.kubectl("delete", "clusterserviceversion", "widget.v1.0.0")
    user.paste(user.sees("widget", "CSVMissing")["fix"])
    assert user.sees_ready("widget") == "1.0.0"


def test_orphaned_csv(user):
    user.group()
    user.install("widget")
    user.kubectl("delete", "subscriptions.operators.coreos.com", "widget")
    user.sees("widget", "NoSubscription")
    assert codes(user.install("widget", expect=1)) == ["OrphanedCSV"]
    user.subscribe("widget")
    done = user.plain_kubectl("op-status", "widget", "-n", user.namespace, "--wait", "--grace=5s", "-o=json")
    if done.returncode:  # some releases of OLM adopt the CSV instead
        user.paste(user.sees("widget", "OrphanedCSV")["fix"])
    assert user.sees_ready("widget") == "1.0.0"


def test_outdated_plan(user):
    user.group()
    user.subscribe("gizmo", installPlanApproval="Manual")
    user.sees("gizmo", "ApprovalRequired")
    report = user.install("gizmo", "--version=1.1.0", expect=3)
    assert codes(report) == ["InstallPlanOutdated"]
    user.paste(report["findings"][0]["fix"])
    assert user.install("gizmo")["version"] == "1.1.0"


def test_scoped_account(user):
    user.group(targetNamespaces=[user.namespace], serviceAccountName="installer")
    user.subscribe("widget")
    user.paste(user.sees("widget", "GroupServiceAccountMissing")["fix"])
    user.sees("widget", "InstallPlanForbidden")


def test_broken_neighbour(user):
    user.group()
    user.subscribe("orphan")
    user.sees("orphan", "DependencyNotFound")
    assert codes(user.install("widget", expect=3)) == ["BlockedByNeighbour"]


def life(user, package, code, timeout="150s"):
    user.group()
    assert package in user.kubectl("op-catalog", "search", package, "-o=name").split()
    assert f"op-install {package} " in user.kubectl("op-catalog", "show", package)
    first = user.install(package, f"--timeout={timeout}", expect=code)
    user.kubectl("op-uninstall", package, "--yes", "--wait")
    assert user.kubectl("get", "subscriptions.operators.coreos.com,csv,deployments,pods", "-o=name").count(package) == 0
    assert codes(user.install(package, f"--timeout={timeout}", expect=code)) == codes(first)
    return codes(first)


def test_life_of_a_healthy_one(user):
    assert life(user, "widget", 0) == []


def test_life_of_a_failed_plan(user):
    assert life(user, "relic", 3) == ["InstallPlanFailed"]


def test_life_of_a_bad_image(user):
    assert life(user, "badimage", 3, timeout="25s") == ["ImagePullFailed"]


def test_catalog_added_and_removed(user):
    address = user.cluster.get(CATALOG_SOURCE, "example", "olm").text("status.connectionState.address")
    user.group()
    user.kubectl("op-catalog", "add", "mirror", "--address", address, "--wait")
    assert user.kubectl("op-catalog", "search", "widget", "-o=name") == "widget\nwidget\n"
    assert codes(user.install("widget", expect=1)) == ["AmbiguousCatalog"]
    user.kubectl("op-catalog", "add", "mirror", "--address=127.0.0.1:9", "--wait", "--timeout=10s", expect=3)
    user.subscribe("widget")
    user.paste(user.sees("widget", "CatalogUnreachable")["fix"] + " --yes")
    assert user.sees_ready("widget") == "1.0.0"
