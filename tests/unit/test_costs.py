"""What a verdict costs to fetch: requests, and rounds of them that follow each other."""

import itertools
import json
from collections import Counter

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.gathering import widen
from kubectl_plugins.cluster.kinds import CRD, EVENT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from tests.support.olm import world
from tests.support.recordings import final_state, load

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
        ["events", "leases", "pods/log", "serviceaccounts"],
    ]


def test_only_the_logs_of_a_listing_grow_with_the_number_of_operators():
    (few, rounds), (many, later) = (cost(in_namespaces(count), name="", namespace="") for count in (30, 90))
    requests, more = (Counter(itertools.chain(*each)) for each in (rounds, later))
    assert (few, many, len(rounds)) == (30, 90, len(later))
    assert more - requests == {"pods/log": 60}


def test_the_events_of_many_stuck_operators_take_few_requests():
    cluster = world(in_namespaces(30, final_state(load("stuck-image-pull"))))
    found = cluster.gather(lambda snapshot: Search(name="", namespace="", engine="olm").find(snapshot, 4e9))
    assert [report.state for report in found] == ["Stuck"] * 30
    assert sum(query.kind == EVENT for queries in cluster.rounds for query in queries) <= 3


def test_crds_are_fetched_by_name_until_there_are_very_many():
    def sent(count):
        return widen([Query(CRD, name=f"crd-{index}") for index in range(count)], {})

    assert (len(sent(12)), sent(100)) == (12, [Query(CRD)])
