"""examples/monitoring, with a real Prometheus and a real controller."""

import json
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from kubectl_plugins.cluster.kubeconfig import Flags, resolve
from kubectl_plugins.dev.sandbox.controlplane import free_ports
from kubectl_plugins.support.files import read_document
from tests.support.fleets import MONITORING, Exporter, Metrics, get, write_kubeconfig
from tests.support.programs import Kubectl, program
from tests.support.proxy import Relay
from tests.support.replay import eventually


@pytest.fixture
def exporters_token(kubectl):
    kubectl("create", "namespace", "kubectl-op")
    kubectl("apply", "-k", MONITORING, "--dry-run=server", check=True)
    kubectl("apply", "-f", MONITORING / "rbac.yaml", check=True)
    eventually(
        lambda: (
            kubectl(
                "auth", "can-i", "watch", "leases", "--as=system:serviceaccount:kubectl-op:kubectl-op-exporter"
            ).returncode
            == 0
        ),
        "its role",
    )
    yield kubectl("create", "token", "kubectl-op-exporter", "-n", "kubectl-op", check=True).stdout.strip()
    kubectl("delete", "-f", MONITORING / "rbac.yaml")


@contextmanager
def prometheus(folder, exporter):
    """Yields a function that gives the alerts that fire."""
    config, (port,) = read_document(MONITORING / "prometheus.yaml"), free_ports(1)
    config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [urlsplit(exporter.url).netloc]}]
    (folder / "prometheus.json").write_text(json.dumps(config))
    command = [program("prometheus"), "--config.file=prometheus.json", f"--web.listen-address=127.0.0.1:{port}"]

    def alerts():
        found = json.loads(get(f"http://127.0.0.1:{port}/api/v1/alerts"))["data"]["alerts"]
        return {
            (alert["labels"]["alertname"], alert["labels"].get("name")) for alert in found if alert["state"] == "firing"
        }

    with open(folder / "prometheus.log", "w") as log, subprocess.Popen(command, cwd=folder, stderr=log) as process:
        try:
            eventually(lambda: "ready to receive" in (folder / "prometheus.log").read_text(), "Prometheus")
            yield alerts
        finally:
            process.kill()


def test_alerts_fire_for_a_dead_webhook_and_a_lost_server(greeter, exporters_token, kubectl, kubeconfig, tmp_path):
    greeter.apply()
    kubectl("op-status", "go-greeter", "-n", greeter.namespace, "--wait", check=True)
    cluster = resolve(Flags(kubeconfig=kubeconfig)).cluster
    with Relay(urlsplit(cluster["server"]).port) as relay:
        contexts = {"e2e": (cluster | {"server": f"https://127.0.0.1:{relay.port}"}, {"token": exporters_token})}
        user = Kubectl(write_kubeconfig(tmp_path / "config", contexts))
        exporter = Exporter(user, tmp_path / "log", "--context=e2e", "-n", greeter.namespace)
        with exporter, prometheus(tmp_path, exporter) as alerts:
            exporter.until(lambda metrics: metrics.states() == {"go-greeter": "Ready"}, "a healthy operator")
            assert alerts() == set()

            # Its Pod stays ready, so only a probe can tell.
            port = greeter.objects["Service"]["spec"]["ports"][0]
            right, port["targetPort"], died = port["targetPort"], 9444, time.monotonic()
            greeter.apply()
            eventually(lambda: alerts() == {("OperatorBroken", "go-greeter")}, "the alert", timeout=120)
            assert time.monotonic() - died < 60
            assert exporter.scrape().value("operator_finding", code="WebhookUnavailable") == 1
            port["targetPort"] = right
            greeter.apply()
            eventually(lambda: not alerts(), "the alert to clear", timeout=120)

            relay.is_cut = True
            eventually(lambda: alerts() == {("OperatorClusterUnreachable", None)}, "the other alert", timeout=120)
            assert exporter.scrape().states() == {}


def test_the_expiry_of_a_webhooks_certificate_is_a_metric(greeter, kubectl):
    end = greeter.certify(days=2)
    greeter.apply()
    kubectl("op-status", "go-greeter", "-n", greeter.namespace, "--wait", check=True)
    metrics = Metrics(kubectl("op-status", "-n", greeter.namespace, "-o=prometheus", check=True).stdout)
    assert metrics.value("webhook_certificate_expiry_timestamp_seconds", name="go-greeter") == int(end.timestamp())
