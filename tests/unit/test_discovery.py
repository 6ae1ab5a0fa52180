"""Which workloads are operators, and of which CRDs."""

import itertools

import pytest

from kubectl_plugins.actions.status.action import list_operators
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.kinds import CRD, SECRET
from kubectl_plugins.cluster.objects import apply_merge_patch
from kubectl_plugins.engines.manifests import uninstall as manifests
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.ownership.marks import RELEASE_NAME, RELEASE_NAMESPACE
from tests.support.charts import controller, crd
from tests.support.recordings import World

GROUP = "acme.example.com"
THINGS = f"things.{GROUP}"


def rule(resources, verbs, group=GROUP):
    return [{"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}]


def workload(name, rules=None, **metadata):
    objects = [apply_merge_patch(each, {"metadata": {"namespace": "demo"}}) for each in controller(GROUP, name, rules)]
    return [*objects[:-1], apply_merge_patch(objects[-1], {"metadata": metadata})]


RELEASED = {"annotations": {RELEASE_NAME: "bundle", RELEASE_NAMESPACE: "demo"}}
PROJECT = {"labels": {"app.kubernetes.io/part-of": "p"}}
NOTHING = rule("pods", "get", "")


@pytest.mark.parametrize(
    ("workloads", "expected"),
    [
        ([workload("a"), workload("reader", rule("things", "list watch"))], {"a": ["a"]}),
        ([workload("a"), workload("other-operator", rule("things", "watch update"))], {"a": ["a"]}),
        ([workload("a"), workload("greedy-operator", rule("*", "*"))], {"a": ["a"]}),
        ([workload("backup-controller", rule("*", "*", "*"))], {}),
        ([workload("dashboard", rule("things", "watch update"))], {}),
        ([workload("acme", rule("*", "*", "*"))], {"acme": ["acme"]}),
        ([workload("some-operator", rule("things", "watch update"))], {"some-operator": ["some-operator"]}),
        ([workload("a", ownerReferences=[{"kind": "Thing"}])], {}),
        ([workload("a", labels={"olm.owner": "x"})], {}),
        ([workload("a", **RELEASED), workload("web", NOTHING, **RELEASED)], {"bundle": ["a", "web"]}),
        ([workload("web", NOTHING, **RELEASED)], {}),
        ([workload("a", **PROJECT), workload("web", NOTHING, **PROJECT), workload("c", NOTHING)], {"a": ["a", "web"]}),
    ],
    ids=[
        "a reader",
        "a user",
        "all of a group",
        "an admin",
        "an app",
        "a namesake",
        "no status",
        "an operand",
        "OLM's",
        "a release",
        "an app's release",
        "a project",
    ],
)
def test_who_is_an_operator(workloads, expected):
    reports = list_operators(World([crd(GROUP), *itertools.chain(*workloads)]))
    assert {r.name: [c.object.name for c in r.components if c.object.kind == "Deployment"] for r in reports} == expected


def test_the_cost_of_a_listing_does_not_grow_and_takes_only_the_schemas_of_operators():
    def queries(count):
        releases = (
            workload(f"w{i}", annotations={RELEASE_NAME: f"r{i}", RELEASE_NAMESPACE: "demo"}) for i in range(count)
        )
        cluster = World([crd(GROUP), *(crd(f"g{i}.example.com") for i in range(count)), *itertools.chain(*releases)])
        assert len(cluster.gather(lambda seen: Search(name="", namespace="", engine="").all(seen, 0))) == count
        return [query for each in cluster.rounds for query in each]

    assert len(queries(60)) == len(many := queries(120))
    assert all(query.metadata_only or query.name == f"things.{GROUP}" for query in many if query.kind in (CRD, SECRET))


def test_operands_that_another_operator_serves_too_stay():
    thing = {"apiVersion": f"{GROUP}/v1", "kind": "Thing", "metadata": {"name": "t", "namespace": "demo", "uid": "1"}}
    options = UninstallOptions(name="a", namespace="demo", delete_operands=True)
    for others, going in (([], 1), (workload("b"), 0)):
        removal = manifests.plan_uninstall(World([crd(GROUP), thing, *workload("a"), *others]), options)
        assert len(removal.own_deletions) == going
