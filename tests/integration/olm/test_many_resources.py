"""`kubectl op-status TYPE/NAME` for one of an operator's many resources."""

import json

import pytest

import kubectl_plugins
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.health.operators.reconciling import SAMPLE_SIZE
from tests.support.olm import WIDGET, widget
from tests.support.recordings import final_state, load

COUNT = SAMPLE_SIZE + 5
FIRST, SECOND, LAST = "widget-000", "widget-001", f"widget-{COUNT - 1}"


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


def explained(kubectl, name, *flags):
    report = json.loads(kubectl("op-status", f"widget/{name}", "-n=demo", "-o=json", *flags).stdout)
    return report, [finding["code"] for finding in report["findings"]]


@pytest.mark.usefixtures("many_widgets")
def test_a_ready_resource_costs_one_short_page_and_the_report_says_so(kubectl, proxy, through):
    report, codes = explained(kubectl, LAST)
    assert (report["state"], codes) == ("Ready", ["ResourcesSampled"])
    assert not report["operator"].get("resources")  # a count of the sample would mislead
    assert f"only the first {SAMPLE_SIZE}" in kubectl("op-status", f"widget/{LAST}", "-n=demo").stdout

    kubectl_plugins.explain(through, f"widget/{LAST}", namespace="demo")
    lists = [request.query for request in proxy.requests if request.path == WIDGET.path(None)]
    assert [query["limit"] for query in lists] == [[str(SAMPLE_SIZE)]]


@pytest.mark.usefixtures("many_widgets")
def test_all_are_read_at_any_sign_of_trouble_and_by_a_wait_or_a_dump(kubectl, cluster, tmp_path):
    def resources_seen(name, *flags):
        report, codes = explained(kubectl, name, *flags)
        assert "ResourcesSampled" not in codes
        return report["operator"]["resources"]

    explained(kubectl, FIRST, "--dump", tmp_path / "dump.json")
    assert resources_seen(FIRST, "-f", tmp_path / "dump.json") == {"Ready": COUNT}
    assert resources_seen(FIRST, "--wait", "--timeout=30s") == {"Ready": COUNT}

    set_ready(cluster, LAST, "False", "Failed")  # the one asked about, outside the sample
    assert resources_seen(LAST) == {"Ready": COUNT - 1, "Stuck": 1}

    set_ready(cluster, SECOND, "False", "Failed")  # another, inside it
    assert resources_seen(FIRST) == {"Ready": COUNT - 2, "Stuck": 2}
