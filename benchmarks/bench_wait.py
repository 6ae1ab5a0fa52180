"""How soon a wait ends after the deciding write, what an idle one asks of the server, and how well --timeout holds."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import figure, paired
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from kubectl_plugins.engines.olm.api.kinds import INSTALL_PLAN
from tests.support.olm import Stage
from tests.support.programs import Kubectl, programs
from tests.support.proxy import DRIP, HANG, FaultProxy
from tests.support.recordings import final_state, load

WAIT = ("op-install", "widget", "-n", "demo", "--wait")


def main():
    with ControlPlane(programs()) as plane, FaultProxy(plane) as proxy, tempfile.TemporaryDirectory() as folder:
        cluster, objects = plane.connect(), final_state(load("install-succeeds"))
        stage, kubectl = Stage(plane), Kubectl(plane.kubeconfig)
        stage.settle(objects)
        stage.offer("demo", "widget")
        plan = next(item.name for item in objects if item.kind == "InstallPlan")

        def set_phase(phase):
            cluster.request("PATCH", INSTALL_PLAN.path("demo", plan) + "/status", body={"status": {"phase": phase}})

        def latency(*words):
            set_phase("Installing")
            process = kubectl.start(*words)
            time.sleep(2)
            assert process.poll() is None
            written = time.perf_counter()
            set_phase("Complete")
            assert process.wait() == 0
            return time.perf_counter() - written

        theirs = ("wait", "installplan", plan, "-n", "demo", "--for=jsonpath={.status.phase}=Complete")
        ours, kubectls = paired(lambda: latency(*WAIT), lambda: latency(*theirs))
        figure("deciding write to exit", ours * 1000, " ms", at_most=100)
        figure("the same for kubectl wait, on that one field", kubectls * 1000, " ms")

        set_phase("Installing")
        proxied = Kubectl(proxy.kubeconfig(Path(folder)))
        process = proxied.start(*WAIT)
        time.sleep(5)
        proxy.requests.clear()
        time.sleep(45)
        idle = list(proxy.requests)
        process.kill()
        figure("watches renewed in 45 idle seconds", sum(request.is_watch for request in idle))
        others = [request.path for request in idle if not request.is_watch]
        figure(
            "reads of a running Pod's log in that time",
            logs := sum(path.endswith("/log") for path in others),
            at_most=15,
        )
        figure("other requests in that time", len(others) - logs, at_most=0)

        def overrun(fault, healthy_for):
            started = time.perf_counter()
            proxy.fault = lambda request: fault if time.perf_counter() - started > healthy_for else None
            proxied(*WAIT, "--timeout=4s")
            return time.perf_counter() - started - 4

        worst = max(overrun(fault, healthy_for) for fault in (HANG, DRIP, 429, 503) for healthy_for in (0, 2))
        figure("longest overrun of --timeout, start-up included", worst, " s", at_most=1)
