"""Waits and writes through a proxy that misbehaves."""

import itertools
import json
import threading
import time

import pytest

import kubectl_plugins
from kubectl_plugins.cluster import client
from kubectl_plugins.cluster.kinds import NAMESPACE, SERVICE_ACCOUNT
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP, SUBSCRIPTION
from tests.support.programs import Kubectl
from tests.support.proxy import CUT, DRIP, DROP, EXPIRE, HANG, LOSE_ANSWER, STALL
from tests.support.replay import eventually, put


def first(times, fault, when):
    """The fault for the first few requests to each path that `when` accepts."""
    seen, lock = {}, threading.Lock()

    def choose(request):
        with lock:
            seen[request.path] = count = seen.get(request.path, 0) + bool(when(request))
        return fault if when(request) and count <= times else None

    return choose


def watches(request):
    return request.is_watch


def reads(request):
    return request.method == "GET"


def empty_cluster(stage):
    stage.replay("install-succeeds").run(until=lambda event: event.type != "EXISTING")
    stage.offer("default", "widget")


@pytest.mark.usefixtures("short_watches")
@pytest.mark.parametrize(
    ("fault", "when"),
    [
        (DROP, watches),
        (CUT, watches),
        (STALL, watches),
        (EXPIRE, watches),
        (410, watches),
        (429, reads),
        (503, reads),
        (CUT, reads),
    ],
)
def test_a_wait_reaches_the_right_verdict(stage, proxy, through, fault, when):
    replay = stage.prepare("install-succeeds", "widget")
    change = kubectl_plugins.install(through, "widget", namespace="demo")
    proxy.fault, seen = first(2, fault, when), []

    def start_olm_once_we_watch(report):
        if not seen:
            replay.start()
        seen.append(report.state)

    started = time.monotonic()
    report = kubectl_plugins.wait(through, change, timeout=100, on_progress=start_olm_once_we_watch)
    assert (report.state, seen.count("Ready")) == ("Ready", 1)
    assert time.monotonic() - started < 100  # from its watches, not from the last look at the timeout


def test_a_stalled_watch_cannot_pass_off_an_old_success(stage, proxy, through, cluster):
    stage.replay("install-succeeds").run()
    stage.offer("demo", "widget")
    change = kubectl_plugins.install(through, "widget", namespace="demo")
    proxy.fault = lambda request: STALL if request.is_watch else None

    def scale_down(report):
        cluster.request("PATCH", "/apis/apps/v1/namespaces/demo/deployments/widget", body={"spec": {"replicas": 0}})

    report = kubectl_plugins.wait(through, change, timeout=8, stable_for=2, grace=100, on_progress=scale_down)
    assert report.state != "Ready"


def test_retry_after_is_honoured_for_writes_too(stage, proxy, through):
    stage.prepare("install-succeeds", "widget")
    times = []

    def throttle_twice(request):
        times.extend([time.monotonic()] if request.is_write else [])
        return 429 if request.is_write and len(times) < 3 else None

    proxy.fault = throttle_twice
    assert kubectl_plugins.install(through, "widget", namespace="demo").changed
    assert len(times) == 3 and times[2] - times[0] >= 2


def test_the_very_first_request_survives_dropped_connections(proxy, through):
    proxy.fault = first(3, DROP, reads)
    assert through.get(NAMESPACE, "default").name == "default"


def test_an_expired_page_starts_the_list_over(stage, proxy, through, cluster, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    for index in range(5):
        cluster.request("POST", SERVICE_ACCOUNT.path("default"), body={"metadata": {"name": f"account-{index}"}})
    for failures in (1, 100):
        proxy.fault = first(failures, 410, lambda request: "continue" in request.query)
        assert [item.name for item in through.fetch(Query(SERVICE_ACCOUNT, "default"))] == [
            f"account-{i}" for i in range(5)
        ]


def test_a_wait_outlives_a_restart_of_the_api_server(stage, control_plane, kubectl):
    replay = stage.prepare("install-succeeds", "widget")
    process = kubectl.start("op-install", "widget", "-n", "demo", "--wait")
    next(line for line in process.stderr if "not resolved yet" in line)
    control_plane.stop("kube-apiserver")
    try:
        assert any("the connection to the cluster is lost" in line for line in process.stderr)
    finally:
        control_plane.start_api_server()
    replay.run()
    assert any("the connection is back" in line for line in process.stderr)
    assert (process.communicate(timeout=100)[0], process.returncode) == ("widget 1.0.0 is ready in demo\n", 0)


def test_a_broken_package_server_does_not_stop_a_full_request(stage, proxy, tmp_path):
    stage.prepare("install-succeeds", "widget").start()
    proxy.fault = lambda request: 503 if "packages.operators" in request.path else None
    words = ("op-install", "widget", "-n", "demo", "--channel=stable", "--catalog=olm/example", "--wait")
    done = Kubectl(proxy.kubeconfig(tmp_path))(*words)
    assert done.returncode == 0 and "[PackageServerUnavailable]" in done.stderr


@pytest.mark.parametrize("fault", [HANG, DRIP, 429])
@pytest.mark.parametrize("from_the_start", [True, False])
def test_the_timeout_ends_it_whatever_the_server_does(stage, proxy, tmp_path, fault, from_the_start):
    """How closely it holds is in the benchmark. Here the server would hold it up for ever."""
    stage.prepare("install-succeeds", "widget")
    written = threading.Event()

    def choose(request):
        broken = from_the_start or written.is_set()
        if request.is_write:
            written.set()
        return fault if broken else None

    proxy.fault = choose
    done = Kubectl(proxy.kubeconfig(tmp_path))(
        "op-install", "widget", "-n", "demo", "--wait", "--timeout=3s", timeout=25
    )
    assert done.returncode == 1 and "unexpected" not in done.stderr


@pytest.mark.parametrize("fault", [LOSE_ANSWER, CUT, DROP])
def test_a_write_whose_answer_was_lost_counts_once(stage, proxy, through, cluster, fault):
    empty_cluster(stage)
    for options in ({"create_namespace": True}, {"env": {"A": "1"}}):
        proxy.fault = first(1, fault, lambda request: request.is_write)
        assert kubectl_plugins.install(through, "widget", namespace="fresh", **options).changed is True
    assert [group.name for group in cluster.fetch(Query(OPERATOR_GROUP, "fresh"))] == ["fresh"]
    (subscription,) = cluster.fetch(Query(SUBSCRIPTION, "fresh"))
    assert (subscription.at("metadata.generation"), subscription.at("spec.config.env")) == (
        2,
        [{"name": "A", "value": "1"}],
    )


def test_two_installs_at_once_make_one_group(stage, proxy, through, cluster):
    empty_cluster(stage)
    put(cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "fresh"}})
    stage.offer("fresh", "widget", "cog")
    both_have_looked = threading.Barrier(2, timeout=60)
    creates = itertools.count()

    def hold_until_both_create(request):
        if request.is_write and request.path.endswith("operatorgroups") and next(creates) < 2:
            both_have_looked.wait()

    proxy.fault = hold_until_both_create
    changes = in_parallel(lambda name: kubectl_plugins.install(through, name, namespace="fresh"), ["widget", "cog"])
    assert [change.changed for change in changes] == [True, True]
    assert (len(cluster.fetch(Query(OPERATOR_GROUP, "fresh"))), len(cluster.fetch(Query(SUBSCRIPTION, "fresh")))) == (
        1,
        2,
    )


def test_an_install_killed_at_any_write_is_finished_by_running_it_again(stage, proxy, kubectl, cluster, tmp_path):
    words = ("op-install", "widget", "-n", "fresh", "--create-namespace", "--env=A=1")
    outcomes = []
    for survived in range(4):
        empty_cluster(stage)
        writes, reached = itertools.count(), threading.Event()

        def hang_at(request, survived=survived, writes=writes, reached=reached):
            if request.is_write and next(writes) == survived:
                reached.set()
                return HANG
            return None

        proxy.fault = hang_at
        process = Kubectl(proxy.kubeconfig(tmp_path)).start(*words)
        eventually(lambda process=process, reached=reached: reached.is_set() or process.poll() is not None)
        process.kill()
        process.communicate()
        if cluster.get(NAMESPACE, "fresh"):
            stage.offer("fresh", "widget")
        assert kubectl(*words).returncode == 0
        found = (item for kind in (OPERATOR_GROUP, SUBSCRIPTION) for item in cluster.fetch(Query(kind, "fresh")))
        outcomes.append(json.dumps([(item.name, item["spec"]) for item in found]))
        stage.clear()
    assert len(set(outcomes)) == 1 and '"A"' in outcomes[0]


def test_an_idle_wait_only_renews_its_watches(stage, proxy, through, short_watches):
    stage.replay("stuck-image-pull").run()
    stage.offer("demo", "badimage")
    change = kubectl_plugins.install(through, "badimage", namespace="demo")
    idle_from = []
    kubectl_plugins.wait(through, change, timeout=8, on_progress=lambda _: idle_from.append(len(proxy.requests)))
    # The lists at the very end are the last look.
    later = list(itertools.dropwhile(lambda request: not request.is_watch, reversed(proxy.requests[idle_from[0] :])))
    assert len(later) > 10 and sum(not request.is_watch for request in later[len(later) // 2 :]) == 0
