"""Kubeconfigs with many contexts, and an exporter to scrape."""

import json
import re
import socket
import subprocess
import urllib.request
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import ROOT
from tests.support.replay import eventually

MONITORING = ROOT / "examples/monitoring"


def context_of(plane, *, port=None, **user):
    cluster = {"server": f"https://127.0.0.1:{port or plane.port}", "certificate-authority": str(plane.certificate)}
    return cluster, user or {"token": plane.token}


def write_kubeconfig(path, contexts):
    """`contexts` has a cluster and a user for each name. None of them is the current one."""
    config = {
        "clusters": [{"name": name, "cluster": cluster} for name, (cluster, _) in contexts.items()],
        "users": [{"name": name, "user": user} for name, (_, user) in contexts.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
    }
    path.write_text(json.dumps(config))
    return path


@contextmanager
def hanging_port():
    """It takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        yield listener.getsockname()[1]


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as answer:
        return answer.read().decode()


class Metrics:
    def __init__(self, text):
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def matching(self, metric, **labels):
        named = (sample for sample in self.samples if sample.name in (metric, f"kubectl_op_{metric}"))
        return [sample for sample in named if labels.items() <= sample.labels.items()]

    def value(self, metric, **labels):
        return next((sample.value for sample in self.matching(metric, **labels)), None)

    def states(self, **labels):
        current = (sample for sample in self.matching("operator_state", **labels) if sample.value)
        return {sample.labels["name"]: sample.labels["state"] for sample in current}


class Exporter:
    def __init__(self, kubectl, log, *words):
        self.log = log
        with open(log, "w") as output:
            self.process = kubectl.start(
                "op-status", "--serve-metrics=0", *words, stdout=subprocess.DEVNULL, stderr=output
            )

    def __enter__(self):
        self.url = eventually(lambda: re.search(r"at (http\S+)", self.log.read_text()), "its address")[1]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def scrape(self):
        return Metrics(get(self.url))

    def until(self, check, what, timeout=90):
        return eventually(lambda: check(metrics := self.scrape()) and metrics, what, timeout)
