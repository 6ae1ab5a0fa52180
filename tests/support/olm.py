"""OLM's recordings, and a stage on which to replay them."""

import json

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.olm.api import kinds as olm
from kubectl_plugins.engines.olm.api.subscription import pin_of
from tests.support.recordings import RECORDINGS, Event, World, load
from tests.support.replay import Replay, eventually, install_crds, put
from tests.support.sweeper import Sweeper

EXPECTED = json.loads((RECORDINGS / "expected.json").read_text())
MANIFESTS = json.loads((RECORDINGS / "packagemanifests.json").read_text())["items"]
OLM_KINDS = (
    olm.SUBSCRIPTION,
    olm.INSTALL_PLAN,
    olm.CSV,
    olm.CATALOG_SOURCE,
    olm.OPERATOR_GROUP,
    olm.OPERATOR,
    olm.OLM_CONFIG,
    olm.OPERATOR_CONDITION,
)
BUILT_IN_KINDS = (
    kinds.DEPLOYMENT,
    kinds.REPLICA_SET,
    kinds.JOB,
    kinds.POD,
    kinds.EVENT,
    kinds.SERVICE_ACCOUNT,
    kinds.ROLE,
    kinds.ROLE_BINDING,
    kinds.CLUSTER_ROLE,
    kinds.CLUSTER_ROLE_BINDING,
)


def manifests_in(namespace, packages=None):
    """The package server's recorded answer, as it gives it in `namespace`."""
    chosen = (each for each in MANIFESTS if packages is None or each["metadata"]["name"] in packages)
    return [Obj(each | {"metadata": each["metadata"] | {"namespace": namespace}}) for each in chosen]


def world(objects, hidden=None):
    """A snapshot of recorded objects, with the package server's answer for each namespace."""
    namespaces = [item.name for item in objects if item.kind == "Namespace"]
    return World([*objects, *(each for name in namespaces for each in manifests_in(name))], hidden)


def subscribes(package, namespace="demo"):
    def match(event):
        item = event.object
        return (event.type, item.kind, item.name, item.namespace) == ("ADDED", "Subscription", package, namespace)

    return match


def approves(event):
    was, now = (each.at("spec.approved") for each in (event.before, event.object))
    return event.object.kind == "InstallPlan" and was is False and now is True


def edits_subscription(event):
    before, after = event.before, event.object
    is_edit = after.kind == "Subscription" and bool(before)
    return is_edit and (before["spec"], pin_of(before)) != (after["spec"], pin_of(after))


def any_of(*matchers):
    return lambda event: any(match(event) for match in matchers)


class Stage:
    """An API server that serves OLM's kinds, with a CRD in the package server's place."""

    def __init__(self, plane):
        self.cluster = plane.connect()
        install_crds(self.cluster, "olm", (*OLM_KINDS, olm.PACKAGE_MANIFEST._replace(aggregated=False)))
        self._sweeper = Sweeper(plane)
        self._replays = []

    def replay(self, recording, **options):
        self._replays.append(
            Replay(self.cluster, load(recording) if isinstance(recording, str) else recording, **options)
        )
        return self._replays[-1]

    def settle(self, objects):
        """Puts a state in place, with no history."""
        self.replay([Event(0, "EXISTING", Obj(item)) for item in objects]).run()

    def offer(self, namespace, *packages):
        for manifest in manifests_in(namespace, packages or None):
            put(self.cluster, manifest)

    def prepare(self, recording, package, *, namespace="demo", also=(), speed=None):
        """Replays up to where the recorded user subscribed. Once started, the rest waits for that, and for `also`."""
        replay = self.replay(recording, users=any_of(subscribes(package, namespace), *also))
        replay.run(until=subscribes(package, namespace))
        replay.speed = speed
        self.offer(namespace, package)
        return replay

    def clear(self):
        try:
            while self._replays:
                self._replays.pop().stop()
        finally:
            self._sweeper.sweep()


def assert_verdict(report, expected):
    """`report` is a report's JSON, and `expected` a status entry of expected.json."""
    assert {key: report[key] for key in expected if key != "findings"} == {
        key: value for key, value in expected.items() if key != "findings"
    }, report["findings"]
    assert set(expected["findings"]) <= {finding["code"] for finding in report["findings"]}
    assert expected["findings"] or all(finding["severity"] == "info" for finding in report["findings"])


def edited(objects, kind, name, patch, namespace=None):
    """The objects, with one of them merge-patched, or removed if `patch` is None."""
    (target,) = [o for o in objects if (o.kind, o.name) == (kind, name) and namespace in (None, o.namespace)]
    others = [item for item in objects if item is not target]
    return others if patch is None else [*others, Obj(apply_merge_patch(target, patch))]


WIDGET = Kind("example.com/v1", "Widget", "widgets")


def widget(cluster, namespace, name, **metadata):
    """Creates a custom resource of the made-up operator `widget`, once its CRD is served."""
    eventually(lambda: cluster.fetch(Query(WIDGET)).seen, "widgets to be served")
    body = {"apiVersion": WIDGET.api_version, "kind": WIDGET.name, "spec": {"size": 3, "note": "1.10 ünï\nno"}}
    return put(cluster, body | {"metadata": {"name": name, "namespace": namespace, **metadata}})
