"""`kubectl op-status TYPE/NAME` for one of an operator's many resources."""

import json

import pytest

from kubectl_plugins.cluster.threads import in_parallel
from tests.support.olm import WIDGET, widget
from tests.support.recordings import final_state, load

COUNT = 105
FIRST, LAST = "widget-000", f"widget-{COUNT - 1}"


def set_ready(cluster, name, status="True", reason="Reconciled"):
    body = cluster.request("GET", WIDGET.path("demo", name))
    generation = body["metadata"]["generation"] + 1  # without the subresource, this write counts too
    condition = {"type": "Ready", "status": status, "reason": reason, "observedGeneration": generation}
    cluster.request("PUT", WIDGET.path("demo", name), body=body | {"status": {"conditions": [condition]}})


@pytest.fixture
def many_widgets(stage, cluster):
    def create(name):
        widget(cluster, "demo", name)
        set_ready(cluster, name)

    stage.settle(final_state(load("install-succeeds")))
    in_parallel(create, [f"widget-{number:03}" for number in range(COUNT)])


def asked(kubectl, *words):
    return json.loads(kubectl("op-status", *words, "-n=demo", "-o=json").stdout)


@pytest.mark.usefixtures("many_widgets")
def test_the_last_of_many_has_the_same_verdict_in_every_view(kubectl, cluster):
    set_ready(cluster, LAST, "False", "Failed")
    alone = asked(kubectl, "widget", LAST)
    assert (alone["state"], asked(kubectl, f"widget/{FIRST}")["state"]) == ("Stuck", "Ready")
    (listed,) = (item for item in asked(kubectl, "--operands")["items"] if item["name"] == LAST)
    assert (listed["state"], listed["findings"][0]) == ("Stuck", alone["findings"][0])
    assert [item["resources"] for item in asked(kubectl)["items"]] == [{"Ready": COUNT - 1, "Stuck": 1}]
