"""What a verdict costs to fetch: requests, and rounds of them that follow each other."""

import itertools
import json
from collections import Counter

import pytest

from kubectl_plugins import explain
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.cache import Cache
from kubectl_plugins.cluster.gathering import gather, widen
from kubectl_plugins.cluster.kinds import CRD, EVENT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import CRD_NAMES, Listing, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.record import read_record, read_whole
from tests.support.olm import world
from tests.support.recordings import final_state, load
from tests.unit.test_resource_causes import cluster as with_databases
from tests.unit.test_resource_causes import database

HEALTHY = final_state(load("install-succeeds"))


def cost(objects, **search):
    cluster = world(objects)
    found = cluster.gather(lambda snapshot: Search(engine="olm", **search).find(snapshot, 4e9))
    assert {report.state for report in found} == {"Ready"}
    return len(found), [sorted(query.kind.plural for query in queries) for queries in cluster.rounds]


def in_namespaces(count, objects=HEALTHY):
    ours = [json.dumps(item) for item in objects if "demo" in (item.name, item.namespace)]
    copies = (Obj(json.loads(text.replace('"demo"', f'"team-{index}"'))) for index in range(count) for text in ours)
    return [*(item for item in objects if "demo" not in (item.name, item.namespace)), *copies]


def test_one_operator():
    assert cost(HEALTHY, name="widget", namespace="demo")[1] == [
        ["clusterserviceversions", "subscriptions"],
        [
            *("apiservices", "catalogsources", "customresourcedefinitions", "deployments", "installplans"),
            *("mutatingwebhookconfigurations", "operatorgroups", "validatingwebhookconfigurations"),
        ],
        ["pods", "widgets"],
        ["events", "leases", "pods/log", "pods/log", "serviceaccounts"],
    ]


def test_only_the_logs_of_a_listing_grow_with_the_number_of_operators():
    (few, rounds), (many, later) = (cost(in_namespaces(count), name="", namespace="") for count in (30, 90))
    requests, more = (Counter(itertools.chain(*each)) for each in (rounds, later))
    assert (few, many, len(rounds)) == (30, 90, len(later))
    assert more - requests == {"pods/log": 2 * 60}  # both ends of each


def test_the_events_of_many_stuck_operators_take_few_requests():
    cluster = world(in_namespaces(30, final_state(load("stuck-image-pull"))))
    found = cluster.gather(lambda snapshot: Search(name="", namespace="", engine="olm").find(snapshot, 4e9))
    assert [report.state for report in found] == ["Stuck"] * 30
    assert sum(query.kind == EVENT for queries in cluster.rounds for query in queries) <= 3


def test_crds_are_fetched_by_name_until_there_are_very_many():
    def sent(count):
        return widen([Query(CRD, name=f"crd-{index}") for index in range(count)], {})

    assert (len(sent(12)), sent(100)) == (12, [Query(CRD)])


@pytest.mark.parametrize("trouble", ["none", "changed", "cut short", "edited", "a folder"])
def test_a_cached_crd_spares_a_request_and_never_changes_a_verdict(tmp_path, trouble):
    def look():
        return explain(cluster, "databases/main")

    cluster = with_databases(database("Ready"))
    cluster.origin, crd = cluster.origin._replace(cache=Cache(tmp_path)), cluster.by_kind[CRD.group, CRD.name][0]
    first = look()
    for path in tmp_path.iterdir():
        data = path.read_bytes()
        path.write_bytes({"cut short": data[:-9], "edited": data.replace(b"True", b"Nope")}.get(trouble, data))
        if trouble == "a folder":
            path.unlink()
            path.mkdir()
    crd["metadata"] |= {"resourceVersion": "2"} if trouble == "changed" else {}
    heads = {CRD_NAMES: cluster.fetch(CRD_NAMES)}
    assert Snapshot(cluster.origin, heads).list(CRD, name=crd.name).first == (crd if trouble == "none" else {})
    assert look() == first


def test_a_cached_release_counts_only_for_the_same_record_and_never_has_its_values(tmp_path):
    def read(reader, **metadata):
        revision = Obj(kind="Secret", metadata={"uid": "a", "resourceVersion": "1", **metadata})
        return gather(source, lambda snapshot: reader(snapshot, "shop", "db", revision))

    class Source:
        origin, fetches = Origin("lab", cache=Cache(tmp_path)), 0

        def fetch(self, query):
            self.fetches += 1
            return Listing((Obj(config="hunter2") if query.probe.is_private else Obj(revision=self.fetches),))

    source = Source()
    states = ({}, {}, {"resourceVersion": "2"}, {"uid": "b"})
    assert [read(read_record, **state).first["revision"] for state in states] == [1, 1, 2, 3]
    read(read_whole)
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.iterdir())
