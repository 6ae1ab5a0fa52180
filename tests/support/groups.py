"""Recorded states, and the edits that turn them into other scenarios."""

from functools import cache

from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.engines.olm.groups.check import judge_groups
from kubectl_plugins.engines.olm.groups.repair import plan_repair
from tests.support.olm import EXPECTED, edited
from tests.support.recordings import World, final_state, load

VERDICTS = {name: entry["groups"] for name, entry in EXPECTED.items() if "groups" in entry}
LISTED = "group-expands-then-contracts"  # demo/group targets team-b, and no longer team-a
GLOBAL = "group-global-new-namespace"
NARROWED = "drift-global-narrowed"  # to team-a
WIDGET = "widget.v1.0.0"
CSV = "ClusterServiceVersion"


@cache
def state(recording):
    return tuple(final_state(load(recording)))


ROLE = next(item.name for item in state(NARROWED) if item.kind == "ClusterRoleBinding")


def find(objects, kind, name, namespace=""):
    return next(item for item in objects if (item.kind, item.name, item.namespace) == (kind, name, namespace))


def variant(item, patch, **metadata):
    """Another object like this one."""
    changed = Obj(apply_merge_patch(apply_merge_patch(item, patch), {"metadata": metadata}))
    return Obj(apply_merge_patch(changed, {"metadata": {"uid": f"{changed.kind}/{changed.namespace}/{changed.name}"}}))


def namespace(name, **metadata):
    return Obj(apiVersion="v1", kind="Namespace", metadata={"name": name, "uid": name, **metadata})


def copied_to(place, objects=None):
    """The copy, Role and binding that OLM made in a target, as it would have made them in `place`."""
    made = [item for item in objects or state(LISTED) if item.namespace == "team-b" and "olm.copiedFrom" in item.labels]
    return [
        variant(item, {}, namespace=place, labels={} if item.kind == CSV else {"olm.owner.namespace": place})
        for item in made
    ]


def targeting(objects, targets):
    """As if the group, its status, the CSV and the pod template all had these targets."""
    told = {"metadata": {"annotations": {"olm.targetNamespaces": ",".join(sorted(targets))}}}
    spec = {"targetNamespaces": None if targets == [""] else targets}
    objects = edited(objects, "OperatorGroup", "group", {"spec": spec, "status": {"namespaces": targets}}, "demo")
    return edited(edited(objects, CSV, WIDGET, told, "demo"), "Deployment", "widget", {"spec": {"template": told}})


def group_edit(objects, patch):
    return edited(objects, "OperatorGroup", "group", patch, "demo")


def check(objects, hidden=None, deep=False):
    return World(objects, hidden).gather(lambda snapshot: judge_groups(snapshot, None, deep=deep))


def repairing(objects, **options):
    """Each problem's code, and whether OLM repairs it by itself."""
    return {finding.code: finding.retried for finding in check(objects, **options).problems}


def deletions(objects):
    return [(item.kind, item.namespace) for item in plan_repair(World(objects), None, "demo").deletions]
