"""Waits on a server that fails single kinds, or is slow."""

import json
import random

import pytest

import kubectl_plugins
from kubectl_plugins import install
from tests.support.olm import EXPECTED
from tests.support.programs import Kubectl
from tests.support.proxy import CUT, DROP, EXPIRE, HANG, LOSE_ANSWER, SLOW, SOAK_RUNS, STALL
from tests.support.recordings import final_state, load


def healthy(stage):
    stage.settle(final_state(load("install-succeeds")))
    stage.offer("demo", "widget")


def wait(cluster, **options):
    return kubectl_plugins.wait(cluster, install(cluster, "widget", namespace="demo"), **options)


@pytest.mark.parametrize("fault", [500, 429, HANG])
def test_events_that_fail_hold_nothing_up(stage, proxy, tmp_path, fault):
    healthy(stage)
    proxy.fault = lambda request: fault if request.path.endswith("/events") else None
    kubectl = Kubectl(proxy.kubeconfig(tmp_path))
    done = kubectl("op-install", "widget", "-n=demo", "--wait", "--timeout=1h", "-o=json", timeout=60)
    gaps = {(gap["kind"], gap["reason"]) for gap in json.loads(done.stdout)["notChecked"]}
    assert (done.returncode, ("Event", "Unavailable") in gaps, "connection lost" in done.stderr) == (0, True, False)


def test_pods_that_fail_make_it_unknown(stage, proxy, through):
    healthy(stage)
    proxy.fault = lambda request: 500 if request.path.endswith("/pods") else None
    report = wait(through, timeout=5)
    assert (report.state, report.cause.code) == ("Unknown", "NotVisible")


def test_a_confirming_read_may_take_long(stage, proxy, through, monkeypatch):
    healthy(stage)
    monkeypatch.setattr("kubectl_plugins.actions.runtime.wait_loop._CONFIRMATION", 0.3)
    proxy.fault = lambda request: SLOW if request.path.endswith("/deployments") and not request.is_watch else None
    assert wait(through, timeout=100).state == "Ready"


def test_running_out_of_time_on_a_slow_server_is_exit_4(stage, proxy, tmp_path):
    healthy(stage)
    proxy.fault, proxy.delay = lambda request: SLOW, 1.0
    done = Kubectl(proxy.kubeconfig(tmp_path))("op-install", "widget", "-n=demo", "--wait", "--timeout=6s")
    assert (done.returncode, "unable to connect" in done.stdout + done.stderr) == (4, False)


SOAKED = [
    "install-succeeds",
    "stuck-min-kube-version",
    "stuck-missing-dependency",
    "stuck-plan-failed-removed-api",
    "stuck-image-pull",
]


@pytest.mark.usefixtures("short_watches")
@pytest.mark.parametrize("seed", range(SOAK_RUNS // 2))
def test_soak_of_waits(stage, proxy, through, seed):
    chance = random.Random(seed)
    name, rate = chance.choice(SOAKED), chance.choice((0.0, 0.05, 0.1))
    broken = chance.choice(["events", "events", "pods", "leases", "deployments", "nothing"])
    rate = rate * 2 if broken == "nothing" else rate
    breakage, expected = chance.choice((500, 429, SLOW)), EXPECTED[name]["status"]
    is_needed = broken not in ("events", "nothing") and breakage != SLOW
    stage.prepare(name, expected["name"]).start()

    def at_random(request):
        if request.path.endswith(f"/{broken}"):
            return breakage
        faults = (DROP, CUT, STALL, EXPIRE, 429, 500) if request.is_watch else (DROP, LOSE_ANSWER, CUT, 429, 503)
        return chance.choice(faults) if chance.random() < rate else None

    proxy.fault, states = at_random, []
    change = install(through, expected["name"], namespace="demo", channel="stable", catalog="olm/example")
    options = {"timeout": 4 if is_needed else 90, "grace": 1.5, "fail_fast": name == "stuck-image-pull"}
    report = kubectl_plugins.wait(through, change, **options, on_progress=lambda each: states.append(each.state))
    assert change.changed and "Ready" not in (states if is_needed else states[:-1]), name
    assert is_needed or str(report.state) == expected["state"], (name, report.findings)
