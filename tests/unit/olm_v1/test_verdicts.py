"""The judge and the checks on what the real OLM v1 did. No cluster."""

import contextlib
import copy

import pytest

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm_v1.install.change import ExtensionChange
from kubectl_plugins.engines.olm_v1.install.options import OlmV1Options
from kubectl_plugins.engines.olm_v1.install.plan import plan_install
from kubectl_plugins.engines.olm_v1.uninstall import plan_uninstall
from kubectl_plugins.health.assessment import Detail
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.support.errors import Error
from tests.support.damage import damaged
from tests.support.objects import cleared
from tests.support.olm_v1 import RECORDINGS, is_users
from tests.support.recordings import World, before_step, final_state, load, states

LIFE = load("life-of-an-extension", RECORDINGS)
NAMESPACE = Obj(apiVersion="v1", kind="Namespace", metadata={"name": "demo"})
INSTALLED = [NAMESPACE, *final_state(before_step(LIFE, "--version=1.2.0"))]
WIDGET = next(each for each in INSTALLED if each.kind == "ClusterExtension")


def change_of(written, **fields):
    return ExtensionChange(name=written.name, namespace="demo", engine="olm-v1", written=written, **fields)


def edited(kind, patch, objects=INSTALLED):
    return [Obj(apply_merge_patch(each, patch)) if each.kind == kind else each for each in copy.deepcopy(objects)]


def without(kind):
    return [each for each in INSTALLED if each.kind != kind]


def verdict(report):
    return str(report.state), [finding.code for finding in report.findings]


def status(objects, hidden=None, version=None):
    world = World(objects, hidden)
    (report,) = Search(name="widget", namespace="demo", engine="olm-v1", version=version).find(world, 0)
    return verdict(report)


def test_only_the_version_asked_for_is_ever_ready():
    change, ready = None, set()
    for event, objects in states(LIFE):
        change = change_of(event.object) if event.object and is_users(event) else change
        if change and (report := change.assess(World(objects), 0)).state == "Ready":
            (deployment,) = (each for each in objects if each.kind == "Deployment")
            ready.add((report.target_version, report.version))
            assert deployment["status"]["availableReplicas"] == 1
    assert ready == {("1.0.0", "1.0.0"), ("1.1.x", "1.1.0")}


def progressing(reason, message, status="True"):
    condition = {"type": "Progressing", "status": status, "reason": reason, "message": message, "observedGeneration": 1}
    return edited("ClusterExtension", {"status": {"conditions": [condition, WIDGET.condition("Installed")]}})


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (INSTALLED, ("Ready", [])),
        (edited("ClusterExtension", {"metadata": {"generation": 2}}), ("Progressing", [])),
        (
            edited("ClusterExtension", {"spec": {"source": {"catalog": {"version": "2.x"}}}}),
            ("Stuck", ["VersionNotMet"]),
        ),
        (edited("Deployment", {"status": {"availableReplicas": 0}}), ("Progressing", [])),
        (without("ClusterCatalog"), ("Ready", ["CatalogNotFound"])),
        (progressing("RollingOut", ""), ("Progressing", [])),
        (progressing("Retrying", "unheard of"), ("Stuck", ["ExtensionRetrying"])),
        (progressing("Novel", ""), ("Stuck", ["ExtensionRetrying"])),
        (progressing("Blocked", "unheard of", "False"), ("Failed", ["ExtensionBlocked"])),
        (progressing("Retrying", "unsupported bundle: no such mode"), ("Stuck", ["UnsupportedBundle"])),
        (progressing("Retrying", 'namespaces "demo" not found'), ("Stuck", ["NamespaceNotFound"])),
    ],
)
def test_status(objects, expected):
    assert status(objects) == expected


def test_deployments_that_we_may_not_see_are_not_fine():
    assert status(INSTALLED, {"Deployment": Gap.FORBIDDEN}) == ("Unknown", ["NotVisible"])


def test_waiting_for_another_version():
    assert [status(INSTALLED, version=version)[0] for version in ("1.0", "1.1.0")] == ["Ready", "Progressing"]


def test_falling_back_on_the_installed_bundle_is_no_change_of_channel():
    report = change_of(WIDGET, needs_catalog=True).assess(World(without("ClusterCatalog")), 0)
    assert verdict(report) == ("Stuck", ["CatalogNotFound"])


def test_deleted_while_waiting():
    assert verdict(change_of(WIDGET).assess(World(without("ClusterExtension")), 0)) == ("Failed", ["Deleted"])


def outcome(attempt):
    try:
        return attempt()
    except Refused as refused:
        return refused.findings[0].code


def checked(objects, package="widget", namespace="demo", **options):
    return outcome(lambda: plan_install(World(objects), OlmV1Options(package=package, namespace=namespace, **options)))


def schema(**spec):
    versions = [{"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}]
    metadata = {"name": "clusterextensions.olm.operatorframework.io"}
    return Obj(
        apiVersion="apiextensions.k8s.io/v1",
        kind="CustomResourceDefinition",
        metadata=metadata,
        spec={"versions": versions},
    )


def test_the_served_schema_decides_about_the_service_account():
    account = Obj(apiVersion="v1", kind="ServiceAccount", metadata={"name": "sa", "namespace": "demo"})
    required = [NAMESPACE, account, schema(required=["serviceAccount"], properties={"serviceAccount": {}})]
    assert checked(required) == checked(required, service_account="other") == "InstallerAccountMissing"
    assert checked(required, service_account="sa").main.body["spec"]["serviceAccount"] == {"name": "sa"}

    dropped = checked([NAMESPACE, schema(properties={})], service_account="sa")
    assert ("serviceAccount" in dropped.main.body["spec"], dropped.warnings[0].code) == (
        False,
        "InstallerAccountIgnored",
    )


def test_what_cannot_be_asked_of_an_installed_extension():
    assert checked(INSTALLED, namespace="other") == checked(INSTALLED, service_account="other") == "ImmutableField"
    assert checked(INSTALLED, namespace="default", explicit_namespace=False).main.patch == {}
    assert checked(INSTALLED, catalog="exampel") == "CatalogNotFound"
    assert checked(INSTALLED, version="0.9") == "DowngradeRefused"
    renamed = edited("ClusterExtension", {"metadata": {"name": "gadget"}})
    assert checked(renamed, "gadget") == "NameTaken"
    assert checked(renamed, channel="fast").main.current.name == "gadget"


def removal(*objects, hidden=None, base=INSTALLED, **flags):
    request = dict(name="widget", namespace="demo", **flags)
    return outcome(
        lambda: [each.name for each in cleared(World([*base, *objects], hidden), plan_uninstall, **request).saved]
    )


def test_what_keeps_an_extension_from_being_removed():
    resource = Obj(
        apiVersion="example.com/v1", kind="Widget", metadata={"name": "mine", "namespace": "other", "uid": "mine"}
    )
    assert removal(resource) == "CustomResourcesRemain"
    assert removal(resource, delete_operands=True) == ["mine", "widgets.example.com"]
    for kind in ("Widget", "CustomResourceDefinition"):
        assert removal(hidden={kind: Gap.FORBIDDEN}, delete_operands=True) == "CannotCheck"
    narrow = edited("ClusterExtension", {"spec": {"config": {"inline": {"watchNamespace": "demo"}}}})
    assert removal(resource, base=narrow, delete_operands=True) == "CustomResourcesRemain"

    def csv(side):
        spec = {"customresourcedefinitions": {side: [{"name": "widgets.example.com"}]}}
        return Obj(apiVersion="operators.coreos.com/v1alpha1", kind="ClusterServiceVersion", spec=spec)

    assert removal(csv("required")) == removal(csv("owned"), force=True) == "StillNeeded"
    assert removal(csv("required"), force=True) == ["widgets.example.com"]


@pytest.mark.parametrize("name", sorted(path.stem for path in RECORDINGS.glob("*.jsonl")))
def test_damaged_objects_never_raise(name):
    judged = 0
    for seed, (_, objects) in enumerate(list(states(load(name, RECORDINGS))) * 3):
        world = World(damaged(objects, seed))
        for report in Search(name="", namespace="", engine="olm-v1").find(world, 0):
            judged += len(
                Search(
                    name=report.name, namespace="", engine="olm-v1", detail=Detail.EVERYTHING, waiting=True, version="1"
                ).find(world, 0)
            )
            change_of(WIDGET).assess(world, 0)
            with contextlib.suppress(Error):
                plan_uninstall(world, UninstallOptions(name=report.name, namespace="demo", delete_operands=True))
            with contextlib.suppress(Error):
                plan_install(world, OlmV1Options(package=report.name, namespace="demo", version="1"))
    assert judged
