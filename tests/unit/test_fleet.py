"""Which operators are one, what --expect accepts, and what stays text in XML and metrics."""

import threading
import time
from xml.etree import ElementTree

import pytest

from kubectl_plugins import to_junit, to_prometheus
from kubectl_plugins.actions.status.fleet.expectations import Expectation, read_expectations
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.model.codes import CLUSTER_UNREACHABLE, EXPECTED_MISSING
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.fleet import ClusterReport, FleetReport
from kubectl_plugins.model.identity import fleet_operators
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.files import FileError
from tests.support.fleets import Metrics


def report(name, crds="", state=State.READY, **fields):
    return Report("c", name, "ns", "helm", state, crds=frozenset(crds.split()), **fields)


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        ("a.x.io", "a.x.io b.x.io c.x.io", True),
        ("a.x.io b.x.io", "a.x.io b.x.io c.new.io", True),
        ("a.x.io", "b.x.io", False),
        ("a.x.io", "a.x.io b.other.io c.other.io", False),
        ("a.one.io routes.shared.io", "a.two.io routes.shared.io", False),
        ("", "a.x.io", False),
    ],
)
def test_operators_are_told_apart_by_their_apis(first, second, are_one):
    assert len(fleet_operators([report("one", first), report("two", second)])) == (1 if are_one else 2)


def test_a_name_counts_only_where_there_is_no_api():
    assert len(fleet_operators([report("manager", "a.x.io"), report("manager", "a.y.io")])) == 2
    (operator,) = fleet_operators([report("it", "a.x.io", version="v1.10.0"), report("it", version="1.9.0")])
    assert (operator.newest, list(operator.versions)) == ("1.10.0", ["1.10.0", "1.9.0"])


@pytest.mark.parametrize(
    ("expected", "installed", "code"),
    [
        ("1.20", {"version": "v1.20.3"}, None),
        ("1.20", {"version": "1.2.0"}, "UnexpectedVersion"),
        (">=2 <3", {"version": "0.5.0", "app_version": "2.1.0"}, None),
        ("0.5.0", {"version": "0.5.0", "app_version": "2.1.0"}, None),
        ("nightly", {"version": "nightly"}, None),
        ("1.0.0", {}, "ExpectationUnknown"),
    ],
)
def test_a_version_is_compared_with_the_charts_and_the_applications(expected, installed, code):
    finding = Expectation("it", version=expected).wrong_version(report("it", **installed))
    assert (finding and finding.code) == code


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no list of operators"),
        ("operators: []", "no list of operators"),
        ("operator: [a]", "no field operator"),
        ("- {name: a, versions: 1}", "entry 1 has no field versions"),
        ("- a\n- {version: 1}", "entry 2 has neither a name nor an apiGroup"),
        ("- {name: a, version: }", "has an empty version"),
        ("- {name: a, version: '>= x y'}", "no version or range"),
        ("- {name: a, contexts: [{}]}", "not a list of patterns"),
        ("- {name: [a]}", "not text"),
    ],
)
def test_a_wrong_file_of_expectations_names_the_cause(tmp_path, text, cause):
    (tmp_path / "file").write_text(text)
    with pytest.raises(FileError, match=cause):
        read_expectations(tmp_path / "file")


def test_what_we_could_not_see_fails_even_a_listing():
    lost = ClusterReport("lost", findings=(CLUSTER_UNREACHABLE.at(Ref("Context", "lost"), "no"),), is_checked=False)
    lacking = ClusterReport("lacking", findings=(EXPECTED_MISSING.at(Ref("Operator", "it"), "no"),))
    stuck = ClusterReport("c", (report("it", state=State.STUCK),))
    assert [FleetReport(clusters).exit_code for clusters in ((stuck,), (stuck, lost), (lost, lacking))] == [0, 1, 3]
    assert FleetReport((stuck,), is_listing=False).exit_code == 3


def test_a_clusters_text_stays_text_in_xml_and_in_metrics():
    hostile = 'a"}\n<b>&\x00\x1b[2J\ufffe\udc80]]>é'
    finding = EXPECTED_MISSING.at(Ref("Pod", hostile), hostile, evidence=hostile)
    twins = (report(hostile, state=State.STUCK, findings=(finding,)), report(hostile))
    fleet = FleetReport((ClusterReport("c", twins),))
    failed, _ = ElementTree.fromstring(to_junit(fleet)).iter("testcase")
    assert failed.get("name").startswith('a"}\\n<b>&\\x00') and failed[0].get("message").endswith("]]>é")
    metrics = Metrics(to_prometheus(fleet))
    assert (list(metrics.states().values()), len(metrics.matching("operator_state"))) == (["Stuck"], 6)


def test_a_slow_job_holds_up_no_other_and_none_starts_after_a_failure():
    last_done, started = threading.Event(), []
    jobs = [lambda: last_done.wait(30), *[lambda: True] * 9, lambda: last_done.set() or True]
    assert in_parallel(lambda job: job(), jobs, at_once=2) == [True] * 11
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: started.append(number) or 1 / number, [2, 0, 1], at_once=1)
    time.sleep(0.1)
    assert started == [2, 0]
