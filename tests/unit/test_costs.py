"""What a verdict costs to fetch: requests, and rounds of them that follow each other."""

import json

from kubectl_plugins.actions.search import Search
from kubectl_plugins.cluster.gathering import widen
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Query
from tests.support.olm import world
from tests.support.recordings import final_state, load

HEALTHY = final_state(load("install-succeeds"))


def cost(objects, **search):
    cluster = world(objects)
    found = cluster.gather(lambda snapshot: Search(engine="olm", **search).find(snapshot, 4e9))
    assert {report.state for report in found} == {"Ready"}
    return len(found), [sorted(query.kind.plural for query in queries) for queries in cluster.rounds]


def in_namespaces(count):
    ours = [json.dumps(item) for item in HEALTHY if "demo" in (item.name, item.namespace)]
    copies = (Obj(json.loads(text.replace('"demo"', f'"team-{index}"'))) for index in range(count) for text in ours)
    return [*(item for item in HEALTHY if "demo" not in (item.name, item.namespace)), *copies]


def test_one_operator():
    assert cost(HEALTHY, name="widget", namespace="demo")[1] == [
        ["clusterserviceversions", "subscriptions"],
        [
            *("apiservices", "catalogsources", "customresourcedefinitions", "deployments", "installplans"),
            *("mutatingwebhookconfigurations", "operatorgroups", "validatingwebhookconfigurations"),
        ],
        ["pods"],
        ["events", "leases", "pods/log"],
    ]


def test_a_listing_costs_the_same_however_many_operators_there_are():
    (few, rounds), (many, later) = (cost(in_namespaces(count), name="", namespace="") for count in (6, 60))
    assert (few, many, later) == (6, 60, rounds)


def test_crds_are_fetched_by_name_until_there_are_very_many():
    def sent(count):
        return widen([Query(CRD, name=f"crd-{index}") for index in range(count)], {})

    assert (len(sent(12)), sent(100)) == (12, [Query(CRD)])
